"""Formulas as people type them, and what must be refused."""

from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hmmsym.errors import InputError
from hmmsym.parsing.catalogue import Entry, resolve
from hmmsym.parsing.parser import exact, parse, parse_number
from hmmsym.parsing.vocabulary import FUNCTIONS
from hmmsym.symbolic.special import Phi, phi, sigmoid, softplus
from hmmsym.symbolic.symbols import x, y

R = sp.Rational
ELU = sp.Piecewise((x, x > 0), (sp.exp(x) - 1, True))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("ReLU(x)", sp.Max(0, x)),
        ("  max( 0 ,x )\n", sp.Max(0, x)),
        ("x^2", x**2),
        ("-x**2", -(x**2)),
        ("2^3^2", 512),
        ("x/2/3", x / 6),
        ("1 - x - y", 1 - x - y),
        ("2x", 2 * x),
        ("2x^2", 2 * x**2),
        ("yx^2", y * x**2),
        ("1 - 2yx", 1 - 2 * y * x),
        ("xtanh(x)", x * sp.tanh(x)),
        ("x(1 - x)", x * (1 - x)),
        ("1/2 (y - x)^2", (y - x) ** 2 / 2),
        ("1/(1+e^-x)", 1 / (1 + sp.exp(-x))),
        ("e^x sin(x)", sp.exp(x) * sp.sin(x)),
        ("e^{-yx}", sp.exp(-y * x)),
        ("2e-3x", x / 500),
        ("2e-x", 2 * sp.E - x),
        ("np.tanh(x)", sp.tanh(x)),
        ("scipy.special.erf(x)", sp.erf(x)),
        ("1 − x²·π", 1 - sp.pi * x**2),
        ("0.1x + .5", x / 10 + R(1, 2)),
        ("|x|", abs(x)),
        ("2|y - x| + ||x| - 1|", 2 * abs(y - x) + abs(abs(x) - 1)),
        ("softplus(-y*x)", softplus(-y * x)),
        ("sigmoid(2x)", sigmoid(2 * x)),
        ("Phi(x) + phi(x)", Phi(x) + phi(x)),
        ("clip(x, -1, 1)", sp.Max(-1, sp.Min(1, x))),
        ("np.clip(x, 0, None)", sp.Max(0, x)),
        ("torch.clamp(x, None, 1)", sp.Min(1, x)),
        ("jax.nn.relu(x)", sp.Max(0, x)),
        ("torch.nn.functional.relu(x)", sp.Max(0, x)),
        ("log(8, 2)", sp.log(8) / sp.log(2)),
        ("x if x > 0 else e^x - 1", ELU),
        ("np.where(x > 0, x, np.exp(x) - 1)", ELU),
        ("Piecewise((x, x > 0), (exp(x) - 1, True))", ELU),
        ("x*(x ≥ 0)", x * sp.Piecewise((1, x >= 0), (0, True))),
        ("1 if -1 < x < 1 else 0", sp.Piecewise((1, (x > -1) & (x < 1)), (0, True))),
        ("(x < 0) | (x > 1)", sp.Piecewise((1, (x < 0) | (x > 1)), (0, True))),
    ],
)
def test_text_is_read_as_it_is_meant(text, expected):
    assert parse(text, variables=(x, y)) == expected


@pytest.mark.parametrize(
    "text, reason",
    [
        ("", "empty"),
        ("0,5", "decimal mark"),
        ("tanh(0,5*x)", "decimal mark"),
        ("1/2x", "ambiguous"),
        ("e^2x", "ambiguous"),
        ("x 2", "operator"),
        ("1.2.3", "operator"),
        ("tahn(x)", "did you mean 'tanh'"),
        ("sigmod(x)", "did you mean 'sigmoid'"),
        ("sin x", r"write sin\(x\)"),
        ("max(x)", "needs 2"),
        ("a*x", "params="),
        ("y*x", "unknown symbol 'y'"),
        ("(x", r"expected '\)'"),
        ("|x", "closing"),
        ("x if x > 0", "else"),
        ("x if x else 0", "comparison"),
        ("f(x) = x", "right-hand side"),
        (r"\tanh(x)", "LaTeX"),
        ("x/0", "division by zero"),
        ("sqrt(-1)", "not real"),
        ("asin(2)", "not real"),
        ("9**9**9", "exponent is too large"),
        ("((x^100)^100)^100", "exponent is too large"),
        ("exp(1e200*log(2))", "exponent is too large"),
        ("12^0.123456789", "too many digits"),
        ("1e999999999", "out of range"),
        ("exp(exp(exp(100)))", "out of range"),
        ("(" * 400 + "x" + ")" * 400, "nested too deeply"),
        ("-" * 900 + "x", "nested too deeply"),
        ("x+" * 600 + "x", "too long"),
        ("max(x, None)", "bound of clip"),
        ("clip(None, 0, 1)", "bound of clip"),
        ("x if None else 0", "comparison"),
        ("jax.nn.gelu(x)", "approximation"),
        ("x.real", "no meaning"),
        ("lambda x: x", "no meaning"),
    ],
    ids=lambda value: value[:25],
)
def test_refusals_say_why_on_one_line(text, reason):
    with pytest.raises(InputError, match=reason) as caught:
        parse(text)
    assert "\n" not in str(caught.value)


def test_text_is_never_run(tmp_path):
    marker = tmp_path / "marker"
    for text in (f"open({str(marker)!r}, 'w')", "print(1)", "eval(1)", "__import__(x)"):
        with pytest.raises(InputError):
            parse(text)
    assert not marker.exists()


WORDS = [*FUNCTIONS, *"xxxyae012(((())),,+-*/^|<>&.", "**", "==", " ", "0.5", "1e300", "pi", "99"]
WORDS += [" if ", " else ", " and ", " not ", "where", "Piecewise", "True", "None"]
LEAVES = st.sampled_from(["x", "y", "a", "0", "1", "-2", "0.5", "99", "1e300", "e"])


def _grown(parts):
    forms = ["({}+{})", "({}*{})", "({}/{})", "({})^({})", "max({},{})", "({} if {}>0 else 1)"]
    return st.builds(str.format, st.sampled_from(forms), parts, parts) | st.builds(
        "{}({})".format, st.sampled_from(sorted(FUNCTIONS)), parts
    )


@pytest.mark.slow
@seeded
@given(
    st.text(max_size=30)
    | st.lists(st.sampled_from(WORDS), max_size=12).map("".join)
    | st.recursive(LEAVES, _grown, max_leaves=6)
)
def test_any_text_gives_an_exact_expression_or_an_input_error(text):
    try:
        _, expr = resolve(text, LOSSES, kind="loss", variables=(x, y), params={"a": None})
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert isinstance(expr, sp.Expr) and not expr.has(sp.Float, sp.I, sp.nan, sp.zoo)
        assert {s.name for s in expr.free_symbols} <= {"x", "y", "a"}


@pytest.mark.slow
@seeded
@given(
    st.recursive(
        st.sampled_from([x, y, R(2), R(-3, 7), sp.pi]),
        lambda e: (
            st.builds(sp.Add, e, e)
            | st.builds(sp.Mul, e, e)
            | st.builds(lambda a, c: a - c / (1 + x**2), e, e)
            | st.builds(sp.tanh, e)
        ),
        max_leaves=6,
    )
)
def test_what_sympy_prints_is_read_back(expr):
    point = {x: R(3, 11), y: R(-5, 13)}
    assert abs(sp.N((parse(str(expr), variables=(x, y)) - expr).subs(point), 30)) < 1e-25


def test_parameters_take_values_or_stay_symbolic():
    a = sp.Symbol("a", real=True)
    assert parse("erf(ax)", params={"a": 0.1}) == sp.erf(x / 10)
    assert parse("erf(a*x)", params={"a": None}) == sp.erf(a * x)
    for params in ({"x": 1}, {"a": "one"}, {"a": float("inf")}, {"b": None}, [1]):
        with pytest.raises(InputError):
            parse("x", params=params)


def test_sympy_input_gets_the_package_symbols_and_exact_numbers():
    plain_x, a = sp.Symbol("x"), sp.Symbol("a", positive=True)
    assert parse(0.1 * plain_x + sp.tanh(plain_x)) == x / 10 + sp.tanh(x)
    assert parse(a * plain_x, params={"a": None}) == a * x
    assert parse(sp.tanh) == sp.tanh(x)
    for bad in (a * plain_x, sp.Function("f")(plain_x), np.tanh, None, plain_x > 0, sp.I * x):
        with pytest.raises(InputError):
            parse(bad)


@pytest.mark.parametrize(
    "value",
    [0.1, np.float32(0.1), np.array(0.1), Fraction(1, 10), Decimal("0.1"), sp.Float(0.1)]
    + [mpmath.mpf("0.1"), "0.1", "1/10", "1e-1", " 10^-1 "],
    ids=repr,
)
def test_every_way_of_writing_a_tenth_is_one_tenth(value):
    assert exact(value, "lam") == R(1, 10)


def test_numbers_keep_their_digits_and_their_infinities():
    digits = "0." + "1234567890" * 4 + "1"
    with mpmath.workdps(50):
        assert exact(mpmath.mpf(digits), "lam") == R(digits)
    assert parse_number("inf") == exact(np.inf, "lam") == -parse_number("−∞") == sp.oo


@pytest.mark.parametrize("value", [np.nan, True, None, 1j, [1], "nan", "x", x], ids=repr)
def test_what_is_not_a_number_is_refused_by_name(value):
    with pytest.raises(InputError, match="^lam"):
        exact(value, "lam")


LOSSES = {"squared_hinge": Entry("max(0, 1 - yx)^2/2"), "tube": Entry("|y - x| - w", {"w": "1"})}


@pytest.mark.parametrize(
    "spec, name, expr",
    [
        (" Squared hinge ", "squared_hinge", sp.Max(0, 1 - y * x) ** 2 / 2),
        ("tube", "tube", abs(y - x) - 1),
        ("tube(w=1/4)", "tube(w=0.25)", abs(y - x) - R(1, 4)),
        ("tube(2)", "tube(w=2)", abs(y - x) - 2),
        ("y - x", "y - x", y - x),
    ],
)
def test_a_catalogue_name_is_only_a_formula(spec, name, expr):
    assert resolve(spec, LOSSES, kind="loss", variables=(x, y)) == (name, expr)


@pytest.mark.parametrize(
    "spec, reason",
    [
        ("tueb", "did you mean 'tube'.*squared_hinge, tube"),
        ("tube(v=1)", "takes only w"),
        ("tube(w=0,5)", "decimal mark"),
        ("tube(1, w=2)", "twice"),
        ("squared_hinge(w=1)", "no parameters"),
        ("squared_hinge(y - x)", "without"),
    ],
)
def test_catalogue_refusals(spec, reason):
    with pytest.raises(InputError, match=reason):
        resolve(spec, LOSSES, kind="loss", variables=(x, y))
