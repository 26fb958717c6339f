"""What is accepted as a loss, a teacher or a readout, and why the rest is refused."""

import pytest
import sympy as sp

from hmmsym.definitions.losses import LOSSES, loss
from hmmsym.definitions.teachers import readout, teacher
from hmmsym.errors import InputError
from hmmsym.symbolic.symbols import x, y

MARGIN = {"logistic", "hinge", "squared_hinge", "exponential"}


@pytest.mark.parametrize("name", LOSSES)
def test_only_margin_losses_need_binary_labels(name):
    assert loss(name, binary=True).name == name
    if name in MARGIN:
        with pytest.raises(InputError, match="margin loss"):
            loss(name, binary=False)
    else:
        assert loss(name, binary=False).expr.free_symbols == {x, y}


def test_parameters_reach_the_formula():
    assert loss("huber(delta=2)", binary=False).expr.subs({y: 5, x: 0}) == 8
    assert loss("pinball(tau=0.9)", binary=False).expr.subs({y: 10, x: 0}) == 9
    assert loss("epsilon_insensitive(2)", binary=False).expr.subs({y: 0, x: 5}) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula, binary",
    [
        ("(y-x)^2/(1+y^2)", False),
        ("(y-x)^4", False),
        ("cosh(y-x)", False),
        ("exp((y-x)^2)", False),
        ("sqrt(1 + (y-x)^2)", False),
        ("abs(y-x)^1.5", False),
        ("abs(y-x) + abs(x)/2", False),
        ("1e-9*(y-x)^2", False),
        ("1e6 + (y-x)^2", False),
        ("x^2/2 - y*x", False),
        ("(100*y - x)^2", False),
        ("max(0, abs(y-x) - 10)", False),
        ("sqrt(1 + 9*x^2) - 3*y*x", True),
        ("log(1 + exp(x)) - (1+y)*x/2", True),
        ("log(1 + exp(-50*y*x))", True),
        ("-log(Phi(y*x))", True),
        ("max(0, -y*x)", True),
        ("max(0, 5 - y*x)", True),
    ],
)
def test_convex_losses_in_no_catalogue_are_accepted(formula, binary):
    assert loss(formula, binary=binary).name == formula


@pytest.mark.parametrize(
    "formula, binary, cause",
    [
        ("1 - tanh(y*x)", True, "not convex"),
        ("Heaviside(-y*x)", True, "not convex"),
        ("min(1, max(0, 1 - y*x))", True, "not convex"),
        ("log(1 + (y-x)^2)", False, "not convex"),
        ("sqrt(abs(y-x))", False, "not convex"),
        ("min((y-x)^2, 10000)", False, "not convex"),
        ("(y-x)^2 - abs(y-x)/10^6", False, "downward kink"),
        ("(y-x)^2 + Heaviside(y-x)/10^9", False, "jumps"),
        ("y*(y-x)^2", False, "not convex"),
        ("huber(delta=-1)", False, "not convex"),
        ("huber(delta=0)", False, "does not depend on the prediction"),
        ("-y*x", True, "no minimum"),
        ("max(-y*x, -y*x/1000)", True, "no minimum"),
        ("Piecewise((-y*x, y*x < 0), (-log(1 + y*x), True))", True, "no minimum"),
        ("exp(x) - y*x", False, "no minimum"),
        ("pinball(tau=1.5)", False, "no minimum"),
        ("pinball(tau=1)", False, "no minimum"),
        ("pinball(tau=0)", True, "no minimum"),
        ("y^2", False, "does not depend on the prediction"),
        ("x^2", False, "does not depend on the label"),
        ("x^2 + y", True, "does not depend on the label"),
        ("-log(y*x)", True, "finite real"),
        ("sqrt(y-x)", False, "finite real"),
        ("(y-x)^2/(1+y)", True, "finite real"),
        ("1/(y-x)^2", False, "not convex|finite real"),
        ("(1 - y*x)^2", False, "margin loss"),
        ("(y - z)^2", False, "unknown symbol"),
        ("hinje", True, "hinge"),
    ],
)
def test_a_bad_loss_is_refused_by_its_cause(formula, binary, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        loss(formula, binary=binary)
    assert "\n" not in str(refusal.value)


def test_a_symbolic_loss_must_be_convex_for_some_value():
    assert loss("-a*(y-x)^2", params={"a": None}, binary=False).expr.has(x, y)
    with pytest.raises(InputError, match="not convex"):
        loss("a*sin(y-x)", params={"a": None}, binary=False)


@pytest.mark.parametrize(
    "spec, labels, binary, mean",
    [
        ("linear", None, False, x),
        ("tanh", None, False, sp.tanh(x)),
        ("x^2", None, False, x**2),
        ("exp(x)", None, False, sp.exp(x)),
        ("sign", None, True, sp.sign(x)),
        ("sign", "real", False, sp.sign(x)),
        ("sign(x - 0.7)", None, True, sp.sign(x - sp.Rational(7, 10))),
        ("logit", None, True, sp.tanh(x / 2)),
        ("flipped(p=0.25)", None, True, sp.sign(x) / 2),
        ("flipped(p=0.5)", None, True, 0),
        ("flipped(p=1)", None, True, -sp.sign(x)),
        ("tanh", "binary", True, sp.tanh(x)),
        ("Heaviside(x)", "real", False, sp.Heaviside(x)),
        ("Heaviside(x)", "binary", True, 2 * sp.Heaviside(x) - 1),
    ],
)
def test_labels_are_inferred_from_the_formula(spec, labels, binary, mean):
    found = teacher(spec, labels=labels)
    assert (found.binary, found.expr) == (binary, mean)


def test_a_probability_becomes_the_mean_label():
    for found in (teacher("sigmoid(2*x)", labels="binary"), teacher("sigmoid(2*y*x)")):
        assert found.binary
        assert float(found.expr.subs(x, 0.3)) == pytest.approx(float(sp.tanh(0.3)))


@pytest.mark.parametrize(
    "spec, labels, cause",
    [
        ("Heaviside(x)", None, "labels='binary'"),
        ("flipped(p=1.5)", None, r"outside \[0, 1\]"),
        ("flipped(p=-0.1)", None, r"outside \[0, 1\]"),
        ("linear", "binary", r"leaves \[-1, 1\]"),
        ("logit", "real", "labels"),
        ("sign", "classes", "labels must be"),
        ("x*y", None, "add up to 1"),
        ("exp(x^2)", None, "variance"),
        ("1/x", None, "finite real"),
        ("1/(x - 0.3)^2", None, "finite real"),
        ("tan(x)", None, "finite real"),
        ("log(x)", None, "finite real"),
        ("sqrt(x)", None, "finite real"),
    ],
)
def test_a_bad_teacher_is_refused_by_its_cause(spec, labels, cause):
    with pytest.raises(InputError, match=cause):
        teacher(spec, labels=labels)


def test_readouts():
    assert readout(None, binary=True).expr == sp.sign(x)
    assert readout(None, binary=False).expr == x
    assert readout("relu", binary=False).expr == sp.Max(0, x)
    assert readout("sign(x - 1)", binary=True).expr == sp.sign(x - 1)
    with pytest.raises(InputError, match=r"\+1 and -1"):
        readout("tanh(x)", binary=True)
    with pytest.raises(InputError, match="finite real"):
        readout("1/x", binary=False)


def test_any_formula_may_call_an_activation():
    assert float(teacher("gelu").expr.subs(x, 1)) == pytest.approx(0.8413447460685429, rel=1e-14)
    assert [teacher("hard_tanh(2x)").expr.subs(x, sp.Rational(k, 4)) for k in (1, -3)] == [
        sp.Rational(1, 2),
        -1,
    ]
    assert readout("leaky_relu(0.5)", binary=False).expr.subs(x, -2) == -1
    assert loss("leaky_relu(1 - y*x, 0)", binary=True).expr.subs({x: -2, y: 1}) == 3
    with pytest.raises(InputError, match="not convex"):
        loss("gelu(y - x)", binary=False)
