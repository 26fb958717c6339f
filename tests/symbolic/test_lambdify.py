"""`sympy.lambdify` on what a user is shown, against `evalf` and against routes of its own."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import optimize
from sympy.core.function import AppliedUndef

import hmmsym as hs
from hmmsym.gaussian.implicit import NestedIntegral
from hmmsym.gaussian.truncated import Argument
from hmmsym.symbolic import special
from hmmsym.symbolic import symbols as s

VALUES = {s.V: 0.7, s.Q: 1.3, s.M: 0.6, s.b: -0.2, s.alpha: 2, s.y: 1, s.omega: 0.4, s.gamma: 0.5}
# SymPy evaluates every branch of a Piecewise, and NumPy warns of those that it then drops.
pytestmark = pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning")


def assert_lambdifies(expr, modules=(None, "numpy", "scipy", "mpmath")):
    names = sorted(expr.free_symbols, key=str)
    point = [VALUES.get(name, 0.3 + k / 16) for k, name in enumerate(names)]
    exact = dict(zip(names, (sp.Rational(str(value)) for value in point), strict=True))
    wanted = float(expr.doit(integrals=False).xreplace(exact).evalf(12))
    for module in modules:
        found = sp.lambdify(names, expr, module)(*point)
        assert float(found) == pytest.approx(wanted, rel=1e-10, abs=1e-14), (module, expr)
    if names:
        pair = sp.lambdify(names, expr)(np.full((2, 1), point[0]), *point[1:])
        assert pair == pytest.approx(np.full((2, 1), wanted), rel=1e-10, abs=1e-14)


@pytest.mark.parametrize("name", ["Phi", "phi", "sigmoid", "softplus", "logcosh", "WrightOmega"])
def test_a_special_function_is_its_plain_form(name):
    call = getattr(special, name)(s.x)
    fast, precise = sp.lambdify(s.x, call), sp.lambdify(s.x, call, "mpmath")
    for point in ("-30", "-1/1000", "3/2", "800"):
        wanted = special.plain(call).subs(s.x, sp.Rational(point)).evalf(60)
        assert fast(float(sp.Rational(point))) == pytest.approx(float(wanted), rel=1e-12, abs=0)
        with mpmath.workdps(40):
            assert abs(precise(mpmath.mpf(point)) / mpmath.mpf(wanted) - 1) < 1e-34


@pytest.mark.parametrize(("height", "slope"), [(0.3, 0.5), (-2, -7), (1e-6, 1e8), (30, 0.9)])
def test_owens_t_in_mpmath_is_scipys(height, slope):
    forms = [sp.lambdify((s.x, s.y), special.OwenT(s.x, s.y), m) for m in ("scipy", "mpmath")]
    assert float(forms[1](height, slope)) == pytest.approx(
        forms[0](height, slope), rel=1e-12, abs=0
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("activation", "loss", "teacher"),
    [
        ("relu", "hinge", "sign(x - 0.7)"),
        ("erf", "logistic", "sign"),
        ("erf", "exponential", "flipped"),
        ("erf", "squared_hinge", "logit"),
        ("relu", "absolute", "tanh"),
    ],
)
def test_every_attribute_of_a_channel(activation, loss, teacher):
    channel = hs.Model(activation, loss=loss, teacher=teacher, noise=0.1).channel
    for name in ("prox", "likelihood", "V_hat", "q_hat", "m_hat", "test_error"):
        assert_lambdifies(getattr(channel, name))
    if channel.intercept_condition is not None:
        assert_lambdifies(channel.intercept_condition.lhs)


@pytest.mark.slow
def test_a_double_integral_gives_the_solvers_hat():
    model = hs.Model("erf", loss="logistic", teacher="logit")
    at = model.solve(alpha=[1, 2, 3], gamma=0.5, lam=0.1)
    q_hat = sp.lambdify((s.alpha, s.V, s.Q, s.M), model.channel.q_hat)
    assert q_hat(at.alpha, at.V, at.Q, at.M) == pytest.approx(at.q_hat, rel=1e-10)


@pytest.mark.slow
def test_mpmath_gives_every_digit_of_an_integral_over_a_root():
    model = hs.Model("erf", loss="logistic", teacher="sign")
    at = model.solve(alpha=2, gamma=0.5, lam=0.1, digits=25)
    q_hat = sp.lambdify((s.alpha, s.V, s.Q, s.M), model.channel.q_hat, "mpmath")
    with mpmath.workdps(25):
        assert abs(q_hat(2, at.V, at.Q, at.M) / at.q_hat - 1) < 1e-24


@pytest.mark.parametrize("module", [None, "mpmath"])
def test_an_implicit_proximal_minimises(module):
    prox = hs.Model("erf", loss="logistic", teacher="sign").channel.prox
    function = sp.lambdify((s.y, s.omega, s.V), prox, module)
    for y, omega, V in [(1, 0.4, 0.7), (-1, 30, 1e4), (1, -1e3, 2)]:

        def objective(x, y=y, omega=omega, V=V):
            return (x - omega) ** 2 / (2 * V) + np.logaddexp(0, -y * x)

        best = optimize.minimize_scalar(objective, tol=1e-12).x
        assert float(function(y, omega, V)) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("module", [None, "mpmath"])
@pytest.mark.parametrize(("centre", "width"), [(0, 1e-5), (0.3, 1e-3), (-6, 0.1)])
def test_a_narrow_peak_is_not_missed(module, centre, width):
    peak = special.phi((s.xi - s.b) / s.V) / s.V
    mean = sp.lambdify(
        (s.b, s.V), NestedIntegral(peak * special.phi(s.xi), (s.xi, -sp.oo, sp.oo)), module
    )
    variance = 1 + width**2
    wanted = np.exp(-(centre**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    assert float(mean(centre, width)) == pytest.approx(wanted, rel=1e-10, abs=0)


def test_mass_far_out_is_found_unless_it_overflows():
    integral = NestedIntegral(sp.exp(s.b * s.xi) * special.phi(s.xi), (s.xi, -sp.oo, sp.oo))
    mean = sp.lambdify(s.b, integral)
    assert mean(np.array([1, 12])) == pytest.approx(np.exp([0.5, 72]), rel=1e-11)
    assert not np.isfinite(mean(np.array([25, 30, 36]))).any()


def test_a_parameter_may_share_the_name_of_a_variable_of_integration():
    variable, parameter = Argument("t"), sp.Symbol("t", real=True)
    integrand = sp.cos(parameter * variable) * special.phi(variable)
    mean = sp.lambdify(parameter, NestedIntegral(integrand, (variable, -sp.oo, sp.oo)))
    assert mean(2) == pytest.approx(np.exp(-2), rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["tanh", "selu", "gelu", "softplus", "tanh(a*x)"])
def test_kappas_and_hermite_coefficients(activation):
    kappas = hs.kappas(activation, params={"a": None} if "a*" in activation else None)
    for value in (kappas.k0, kappas.k1, kappas.k_star, kappas.hermite(3)):
        assert_lambdifies(value)


def test_a_constant_has_the_precision_of_the_call():
    k1 = hs.kappas("tanh").k1
    function = sp.lambdify((), k1, "mpmath")
    with mpmath.workdps(45):
        assert abs(function() / mpmath.mpf(k1.evalf(50)) - 1) < 1e-44


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["relu", "sign(x - 1)", "tanh", "3*elu(x)"])
def test_a_kernel(activation):
    kernel, points = hs.kernel(activation), np.array([-0.9, 0, 0.5])
    assert sp.lambdify(kernel.r, kernel.expr)(points) == pytest.approx(kernel(points), abs=1e-10)
    if kernel.closed_form:
        assert float(sp.lambdify(kernel.r, kernel.expr, "mpmath")(0.5)) == pytest.approx(
            kernel(0.5)
        )


def as_symbols(expr):
    """Make an argument of each name such as df(u), its slope, or G(t)."""
    slopes = {d for d in expr.atoms(sp.Derivative) if d.has(AppliedUndef)}
    calls = sp.ordered(slopes | expr.atoms(AppliedUndef))
    return expr.xreplace({call: sp.Symbol(f"call{k}") for k, call in enumerate(calls)})


@pytest.mark.slow
def test_the_equations_their_definitions_and_the_papers_form():
    layer = hs.Model("tanh", loss="hinge", teacher="sign").equations
    deep = hs.Model(features=hs.Deep(["selu", "tanh"], hidden=[2])).equations
    for system in (layer, layer.paper_form(), deep):
        for row in (*system, *system.definitions):
            assert_lambdifies(as_symbols(row.rhs), (None, "mpmath"))


@pytest.mark.slow
def test_a_proximal_whose_kinks_move_with_the_label():
    prox = hs.Model("erf", loss="max(abs(y - x), 2*abs(x))", noise=0.1).channel.prox
    function = sp.lambdify((s.y, s.omega, s.V), prox)
    assert function(1.0, np.array([-3, 0.2, 5]), 0.5) == pytest.approx([-2, 1 / 3, 4])
