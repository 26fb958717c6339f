"""The kappas and Hermite coefficients of activations."""

import mpmath
import numpy as np
import pytest
import sympy as sp

from hmmsym.definitions.activations import ACTIVATIONS, activation, kappas
from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.symbolic.symbols import x

R = sp.Rational
a = sp.Symbol("a", real=True)

# κ₀, κ₁, κ⋆² to 30 digits from an independent program's adaptive quadrature, and whether a closed
# form is known.
TABLE = {
    "identity": ("0", "1.00000000000000000000000000000", "0", True),
    "sign": ("0", "0.797884560802865355879892119869", "0.363380227632418656924464946510", True),
    "heaviside": (
        "0.500000000000000000000000000000",
        "0.398942280401432677939946059934",
        "0.0908450569081046642311162366275",
        True,
    ),
    "relu": (
        "0.398942280401432677939946059934",
        "0.500000000000000000000000000000",
        "0.0908450569081046642311162366275",
        True,
    ),
    "leaky_relu": (
        "0.394952857597418351160546599335",
        "0.505000000000000000000000000000",
        "0.0890372402756333814129170235186",
        True,
    ),
    "abs": ("0.797884560802865355879892119869", "0", "0.363380227632418656924464946510", True),
    "erf": ("0", "0.651470015870559895448512830451", "0.0401458728191524164591757057908", True),
    "tanh": ("0", "0.605705509602158825583540227556", "0.0274153260354302571560236101086", False),
    "sigmoid": (
        "0.500000000000000000000000000000",
        "0.206620964141907037262350828718",
        "0.000686813035161729042449865785458",
        False,
    ),
    "softplus": (
        "0.806059183347439784528228831504",
        "0.500000000000000000000000000000",
        "0.0215145018005587318394939382301",
        False,
    ),
    "gelu": (
        "0.282094791773878143474039725780",
        "0.500000000000000000000000000000",
        "0.0956440110243510070341125346992",
        True,
    ),
    "silu": (
        "0.206620964141907037262350828718",
        "0.500000000000000000000000000000",
        "0.0630832969944209225355949868372",
        False,
    ),
    "elu": (
        "0.160520572266556049621789896780",
        "0.761578291865123371681843836846",
        "0.0391770687319421803140378187402",
        True,
    ),
    "sin": ("0", "0.606530659712633423603799534991", "0.0644529172102513324574764823523", True),
    "hard_tanh": (
        "0",
        "0.682689492137085897170465091264",
        "0.0499936082873210333862089698082",
        True,
    ),
}


def selu(t):
    """With the constants that PyTorch uses."""
    alpha = mpmath.mpf("1.6732632423543772848170429916717")
    scale = mpmath.mpf("1.0507009873554804934193349852946")
    return scale * (t if t > 0 else alpha * mpmath.expm1(t))


DEFINITIONS = {
    "selu": selu,
    "x/(1 + |x|)": lambda t: t / (1 + abs(t)),
    "x*tanh(softplus(x))": lambda t: t * mpmath.tanh(mpmath.log1p(mpmath.exp(t))),
    "max(0, x - 1)^2": lambda t: max(0, t - 1) ** 2,
    "exp(-x^2) + sin(2x)": lambda t: mpmath.exp(-t * t) + mpmath.sin(2 * t),
    "gelu(2x)": lambda t: 2 * t * mpmath.ncdf(2 * t),
    "min(cos(1), erf(x))": lambda t: min(mpmath.cos(1), mpmath.erf(t)),
    "cbrt(x)": lambda t: mpmath.sign(t) * mpmath.cbrt(abs(t)),
}


def mean(f):
    edges = [-16, -4, 0, mpmath.erfinv(mpmath.cos(1)), 1, 4, 16]
    return mpmath.quad(lambda z: f(z) * mpmath.npdf(z), edges)


def three(k):
    return k.k0, k.k1, k.k_star_squared


def assert_close(values, expected, tolerance):
    for value, target in zip(values, expected, strict=True):
        assert abs(sp.N(value, 40) - sp.Float(target, 40)) < tolerance


def test_every_catalogue_entry_is_tested():
    assert set(ACTIVATIONS) <= set(TABLE) | set(DEFINITIONS)


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE)
def test_the_table_holds_to_thirty_digits(name):
    *expected, closed = TABLE[name]
    k = kappas(name)
    assert k.closed_form == closed
    for value, text in zip(three(k), expected, strict=True):
        if text == "0":
            assert value is sp.S.Zero
        else:
            last_place = R(1, 10 ** len(text.partition(".")[2]))
            assert abs(R(sp.N(value, 45)) - R(text)) <= last_place / 2
    assert_close([k.k_star**2, k.second_moment - k.k0**2 - k.k1**2], [expected[2]] * 2, 1e-30)


@pytest.mark.slow
@pytest.mark.parametrize("text", DEFINITIONS)
def test_other_activations_against_quadrature(text):
    f = DEFINITIONS[text]
    with mpmath.workdps(24):
        k0, k1 = mean(f), mean(lambda z: z * f(z))
        expected = k0, k1, mean(lambda z: f(z) ** 2) - k0**2 - k1**2
    assert_close(three(kappas(text)), expected, 1e-20)


def test_forms_worked_by_hand():
    pi = sp.pi
    assert three(kappas("sign")) == (0, sp.sqrt(2 / pi), 1 - 2 / pi)
    assert three(kappas(" ReLU ")) == (1 / sp.sqrt(2 * pi), R(1, 2), R(1, 4) - 1 / (2 * pi))
    assert kappas("erf").second_moment == 2 * sp.asin(R(2, 3)) / pi
    selu = kappas("selu")
    assert (selu.k0, selu.second_moment, selu.closed_form) == (0, 1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["erf(a*x)", "leaky_relu(slope=a)", "max(x, a*x)", "elu(a)", "tanh(a*x)", "|x|^a"]
)
def test_a_symbolic_parameter_gives_what_its_value_gives(text):
    general, special = kappas(text, params={"a": None}), kappas(text, params={"a": 0.7})
    assert all(condition.subs(a, R(7, 10)) for condition in general.conditions)
    expected = [sp.N(k, 30) for k in three(special)]
    assert_close([k.subs(a, R(7, 10)) for k in three(general)], expected, 1e-28)


def test_conditions_are_carried_and_shown():
    k = kappas("max(x, a*x)", params={"a": None})
    assert k.conditions == (a < 1,) and "a < 1" in repr(k) and "a < 1" in k._repr_latex_()
    assert kappas("exp(a*x^2)", params={"a": None}).conditions == (a < R(1, 4),)
    assert kappas("leaky_relu", params={"slope": None}).conditions == ()


@pytest.mark.parametrize("order", [2, 3, 8])
@pytest.mark.parametrize(
    "text, f",
    [
        ("sign", mpmath.sign),
        ("relu", lambda t: max(0, t)),
        ("erf", mpmath.erf),
        ("elu", lambda t: t if t > 0 else mpmath.expm1(t)),
        ("tanh", mpmath.tanh),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hermite_coefficients_against_quadrature(text, f, order):
    def hermite(z):
        previous, current = 0, 1
        for n in range(order):
            previous, current = current, z * current - n * previous
        return current

    with mpmath.workdps(18):
        expected = mean(lambda z: f(z) * hermite(z)) / mpmath.sqrt(mpmath.factorial(order))
    assert_close([kappas(text).hermite(order)], [expected], 1e-15)


def test_hermite_coefficients_of_high_order():
    # sin has the derivatives of its generating function; sign has the arcsine's series.
    assert kappas("sin").hermite(101) == sp.exp(-R(1, 2)) / sp.sqrt(sp.factorial(101))
    arcsine = sp.binomial(60, 30) / (4**30 * 61)
    assert kappas("sign").hermite(61) ** 2 == 2 * arcsine / sp.pi
    assert kappas("tanh").hermite(20) is sp.S.Zero
    for order in (-1, 1.5, 10**6):
        with pytest.raises(InputError, match="order"):
            kappas("sign").hermite(order)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("3", (3, 0, 0)),
        ("2x + 1", (1, 2, 0)),
        ("x^3 - 3x", (0, 0, 6)),
        ("softplus(x) - softplus(-x)", (0, 1, 0)),
        ("relu(x) - relu(-x)", (0, 1, 0)),
    ],
)
def test_degenerate_activations_are_exact(text, expected):
    assert three(kappas(text)) == expected


@pytest.mark.slow
def test_zeros_are_exact_without_a_closed_form_and_small_numbers_are_not_zeros():
    assert kappas("(e^(2x) - 1)/(e^(2x) + 1)").k0 == kappas("sigmoid(x) - 1/2").k0 == 0
    assert kappas("log(cosh(x))").k1 == 0
    tiny = kappas("x + 1e-20*tanh(x)").k_star_squared
    assert_close([tiny * 10**40], [TABLE["tanh"][2]], 1e-30)
    assert 0 < kappas("relu(x - 40)").k0.evalf() < sp.Float("1e-300")


@pytest.mark.slow
@pytest.mark.parametrize("text", ["relu", "elu", "softplus", "cosh(x/2)/(1 + cosh(x/2))"])
def test_centring_removes_only_the_mean(text):
    before = activation(text)
    after = before.centred()
    assert three(after.kappas) == (0, *three(before.kappas)[1:])
    assert kappas(after.expr).k0 is sp.S.Zero
    shift = FLOAT.function([x], before.expr)(np.ones(1)) - FLOAT.function([x], after.expr)(1.0)
    assert shift == pytest.approx(float(before.kappas.k0), rel=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text, f", [("gelu", lambda t: t * mpmath.ncdf(t)), ("tanh", mpmath.tanh)], ids=["gelu", "tanh"]
)
def test_an_input_of_another_variance(text, f):
    variance = kappas("tanh").second_moment
    k = kappas(text, variance=variance)
    with mpmath.workdps(24):
        r = mpmath.mpf(variance.evalf(24))
        s = mpmath.sqrt(r)
        k0, k1 = mean(lambda z: f(s * z)), mean(lambda z: s * z * f(s * z)) / r
        expected = k0, k1, mean(lambda z: f(s * z) ** 2) - k0**2 - r * k1**2
        expected += (mean(lambda z: f(s * z) * (z**3 - 3 * z)) / mpmath.sqrt(6),)
    assert_close([*three(k), k.hermite(3)], expected, 1e-20)


@pytest.mark.slow
def test_variances_can_be_chained_through_many_layers():
    exact, rounded = 1, 1.0
    for _ in range(8):
        exact = kappas("erf", variance=exact).second_moment
        rounded = 2 / np.pi * np.arcsin(2 * rounded / (1 + 2 * rounded))
    assert float(exact) == pytest.approx(rounded, rel=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text, reason",
    [
        ("1/x", "blows up at x = 0"),
        ("1/sqrt(|x - 1|)", "blows up at x = 1"),
        ("1/(1 + sin(x))", "blows up"),
        ("tan(x)", "blows up"),
        ("exp(x**2)", "grows too fast"),
        ("exp(x^2/4)", "grows too fast"),
        ("exp(exp(x))", "grows too fast"),
        ("log(x)", "not real"),
        ("sqrt(x^2 - 1e-6)", "not real"),
        ("relu(sin(x))", "infinitely"),
        ("rleu", "did you mean 'relu'"),
        ("a*x", "unknown symbol 'a'"),
    ],
)
def test_refusals_name_the_cause(text, reason):
    with pytest.raises(InputError, match=reason):
        kappas(text)


@pytest.mark.parametrize("variance", [0, -1, float("inf"), "wide"])
def test_a_variance_must_be_positive(variance):
    with pytest.raises(InputError, match="variance"):
        kappas("erf", variance=variance)
