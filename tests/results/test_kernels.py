"""The kernel of an activation, against published forms and plain quadrature."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

from hmmsym.definitions.activations import kappas
from hmmsym.errors import InputError
from hmmsym.results.kernels import kernel, r

PUBLISHED = {
    "sign": 2 * sp.asin(r) / sp.pi,
    "erf": 2 * sp.asin(2 * r / 3) / sp.pi,  # Williams
    "relu": (sp.sqrt(1 - r**2) + r * (sp.pi - sp.acos(r))) / (2 * sp.pi),  # Cho and Saul
}
# Each with its breaks, and whether the rules close its kernel.
OTHERS = {
    "gelu": (lambda t: t * math.erfc(-t / math.sqrt(2)) / 2, [], True),
    "sin": (math.sin, [], True),
    "hard_tanh": (lambda t: max(-1, min(1, t)), [-1, 1], True),
    "sign(x - 0.7)": (lambda t: math.copysign(1, t - 0.7), [0.7], True),
    "tanh": (math.tanh, [], False),
    "elu": (lambda t: t if t > 0 else math.expm1(t), [0], False),
    "tanh(x) + (x > 1)": (lambda t: math.tanh(t) + (t > 1), [1], False),
}


def mean(f, points):
    def weighted(t):
        return f(t) * math.exp(-t * t / 2) / math.sqrt(2 * math.pi)

    points = sorted({0, *(p for p in points if abs(p) < 9)})
    return quad(weighted, -9, 9, points=points, epsabs=1e-13, epsrel=1e-12, limit=200)[0]


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_kernels_are_derived(name):
    k = kernel(name)
    assert k.closed_form
    assert sp.expand(k.expr - PUBLISHED[name].rewrite(sp.asin)) == 0
    points = np.array([-1, -1 + 1e-15, -0.4, 0, 0.9, 1 - 1e-9, 1])
    expected = [float(PUBLISHED[name].subs(r, sp.Rational(p)).evalf(30)) for p in points]
    assert k(points) == pytest.approx(expected, abs=1e-15, rel=0)


@pytest.mark.slow
@pytest.mark.parametrize("text", OTHERS)
def test_other_kernels_against_quadrature(text):
    f, breaks, closed = OTHERS[text]
    k = kernel(text)
    assert k.closed_form == closed
    for rho in (-0.6, 0.999):
        s = math.sqrt(1 - rho**2)

        def smoothed(a, rho=rho, s=s):
            return mean(lambda t: f(rho * a + s * t), [(b - rho * a) / s for b in breaks])

        expected = mean(lambda a, g=smoothed: f(a) * g(a), breaks)
        assert k(rho) == pytest.approx(expected, abs=1e-11, rel=0)
    ends = [mean(lambda a, e=e: f(a) * f(e * a), breaks + [-b for b in breaks]) for e in (-1, 1)]
    assert k([-1, 1]) == pytest.approx(ends, abs=1e-12, rel=0)
    assert k([-1 + 1e-16, 1 - 1e-16]) == pytest.approx(ends, abs=1e-7, rel=0)


@pytest.mark.slow
def test_the_series_starts_with_the_kappas_and_is_the_taylor_series():
    k = kappas("softplus")
    assert kernel("softplus").series(1) == k.k0**2 + k.k1**2 * r
    assert kernel("relu").series(6) == PUBLISHED["relu"].series(r, 0, 7).removeO().expand()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tanh", "elu"])
def test_the_terms_of_the_displayed_series_are_the_squared_coefficients(name):
    series = kernel(name).expr
    term = series.function.subs({series.variables[0]: 3, r: 1})
    assert float(term) == pytest.approx(float(kappas(name).hermite(3) ** 2), rel=1e-14)


def test_a_symbolic_parameter_stays_in_the_formula():
    a = sp.Symbol("a", real=True)
    k = kernel("erf(a*x)", params={"a": None})
    assert k.expr == 2 * sp.asin(2 * a**2 * r / (1 + 2 * a**2)) / sp.pi
    with pytest.raises(InputError, match="a has no value"):
        k(0.5)


def test_random_features_converge_to_it():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((6, 4))
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    features = np.tanh(inputs @ rng.standard_normal((4, 200_000)))
    gram = kernel("tanh")(inputs @ inputs.T)
    assert gram.shape == (6, 6) and abs(gram - features @ features.T / 200_000).max() < 4e-3


@pytest.mark.parametrize("bad", [1.001, [0, -2], np.nan, "high", 1j, None])
def test_what_is_not_a_correlation_is_refused(bad):
    with pytest.raises(InputError, match="correlation"):
        kernel("erf")(bad)


def test_a_long_decimal_in_an_exponent_does_not_hang():
    rate, r = 1.31159, 0.4
    expected = np.exp(-(rate**2)) * np.sinh(rate**2 * r)
    found = kernel("sin(1.31159*x)")
    assert float(found.expr.subs(found.r, r)) == pytest.approx(expected, rel=1e-13)
