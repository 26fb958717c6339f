"""Gaussian expectations, against mpmath's quadrature of their definitions."""

import pickle

import mpmath
import pytest
import sympy as sp
from mpmath import erf, exp, ncdf, tanh

from hmmsym.errors import InputError
from hmmsym.gaussian.expectation import expectation
from hmmsym.parsing.parser import parse
from hmmsym.symbolic.special import Phi, phi
from hmmsym.symbolic.symbols import x

R = sp.Rational
m, a = sp.symbols("m a", real=True)
v = sp.Symbol("v", positive=True)


def assert_is_mean(value, f, mean=0, variance=1, digits=18, cuts=(-1, 0, 1)):
    with mpmath.workdps(digits + 4):
        mean, deviation = (mpmath.mpf(sp.N(e, digits + 4)) for e in (mean, sp.sqrt(variance)))
        edges = sorted({-24, -6, *cuts, 6, 24})
        expected = mpmath.quad(lambda t: f(t) * mpmath.npdf(t, mean, deviation), edges)
        assert abs(mpmath.mpf(sp.N(value, digits + 4)) - expected) < mpmath.mpf(10) ** -digits


ANY_MEAN = {
    "x^5 - 2x": lambda t: t**5 - 2 * t,
    "max(0, x)^3": lambda t: max(0, t) ** 3,
    "x*sign(x - 1)": lambda t: t * mpmath.sign(t - 1),
    "clip(x, -1, 1)^2": lambda t: min(1, t * t),
    "x^2 exp(x) if x < 1 else 0": lambda t: t * t * exp(t) * (t < 1),
    "x^3 exp(x - x^2) if |x| < 1 else 1": lambda t: t**3 * exp(t - t * t) if abs(t) < 1 else 1,
    "x^2 phi(2x - 1) (x > 0)": lambda t: t * t * mpmath.npdf(2 * t - 1) * (t > 0),
    "x^3 erf(2x + 1)": lambda t: t**3 * erf(2 * t + 1),
    "erfc(x)*cosh(x)": lambda t: mpmath.erfc(t) * mpmath.cosh(t),
    "x^2 Phi(1 - x)^2": lambda t: (t * ncdf(1 - t)) ** 2,
    "Phi(x)*Phi(-x)": lambda t: ncdf(t) * ncdf(-t),
    "x^2 sin(2x + 1)": lambda t: t * t * mpmath.sin(2 * t + 1),
    "x sin(x)^2 cos(x)*exp(-x)": lambda t: t * mpmath.sin(t) ** 2 * mpmath.cos(t) * exp(-t),
    "x*2^x": lambda t: t * 2**t,
}
ZERO_MEAN = {
    "erf(x)*erf(3x)": lambda t: erf(t) * erf(3 * t),
    "Phi(x)^3": lambda t: ncdf(t) ** 3,
    "x^2 Phi(x)^2 (x < 0)": lambda t: (t * ncdf(t)) ** 2 * (t < 0),
    "x Phi(2x + 1) (x > 0)": lambda t: t * ncdf(2 * t + 1) * (t > 0),
    "Phi(x - 2) (|x| < 1)": lambda t: ncdf(t - 2) * (abs(t) < 1),
    "Phi(x + 1)*Phi(2 - 3x)": lambda t: ncdf(t + 1) * ncdf(2 - 3 * t),
    "|x|^(3/2)": lambda t: abs(t) ** 1.5,
    "x*cbrt(x)*exp(-x^2)": lambda t: abs(t) * mpmath.cbrt(abs(t)) * exp(-t * t),
    "sigmoid(3x)": lambda t: mpmath.sigmoid(3 * t),
    "x^3 log(1 + e^x)": lambda t: t**3 * mpmath.log(1 + exp(t)),
    "tanh(x + 1) + tanh(x - 1) + cos(x)": lambda t: tanh(t + 1) + tanh(t - 1) + mpmath.cos(t),
}
OPEN = {
    "tanh(x)^2": lambda t: tanh(t) ** 2,
    "tanh(60(x - 1))": lambda t: tanh(60 * (t - 1)),
    "x/(1 + |x|)": lambda t: t / (1 + abs(t)),
    "tanh(x) if x > 1 else x": lambda t: tanh(t) if t > 1 else t,
    "sqrt(|x - 1|)": lambda t: mpmath.sqrt(abs(t - 1)),
    "log(|x|)": lambda t: mpmath.log(abs(t)),
    "(e^x - 1)/x": lambda t: mpmath.expm1(t) / t,
    "1/(1 + 10000x^2)": lambda t: 1 / (1 + 10000 * t * t),
}


@pytest.mark.parametrize("text", ANY_MEAN)
def test_closed_forms_for_any_mean_and_variance(text):
    value = expectation(parse(text), x, m, v)
    assert not value.has(sp.Integral, sp.Piecewise, sp.erf, sp.erfc)
    mean, variance = R(-2, 3), R(7, 5)
    assert_is_mean(value.subs({m: mean, v: variance}), ANY_MEAN[text], mean, variance)


@pytest.mark.parametrize("text", ZERO_MEAN)
def test_closed_forms_at_zero_mean(text):
    value = expectation(parse(text), x, 0, R(7, 5))
    assert not value.has(sp.Integral)
    assert_is_mean(value, ZERO_MEAN[text], 0, R(7, 5))


@pytest.mark.slow
@pytest.mark.parametrize("text", OPEN)
def test_what_has_no_rule_is_an_integral_that_evaluates(text):
    value = expectation(parse(text), x, R(1, 3), 2)
    assert value.has(sp.Integral) and value.doit().has(sp.Integral)
    cuts = (-1, -0.05, 0, 0.05, 0.9, 1, 1.1, 2)
    assert_is_mean(value, OPEN[text], R(1, 3), 2, cuts=cuts)


def test_results_read_as_in_a_textbook():
    s = sp.Symbol("s", positive=True)
    assert expectation(sp.Max(0, x), x, m, s**2) == m * Phi(m / s) + s * phi(m / s)
    assert expectation(Phi(x), x, m, v) == Phi(m / sp.sqrt(1 + v))
    assert expectation(sp.tanh(x), x, m, 0) == sp.tanh(m)


@pytest.mark.slow
def test_an_integral_is_right_to_a_hundred_digits():
    # Stein's lemma: E z tanh(z) = E tanh'(z) = 1 − E tanh(z)².
    total = expectation(x * sp.tanh(x), x) + expectation(sp.tanh(x) ** 2, x)
    assert abs(total.evalf(100) - 1) < sp.Float("1e-99")
    known = -(sp.EulerGamma + sp.log(2)) / 2
    assert abs(expectation(sp.log(abs(x)), x).evalf(60) - known.evalf(60)) < sp.Float("1e-59")


def test_an_integral_that_nearly_cancels_keeps_its_digits():
    shift = R(1, 10**30)
    ratio = expectation(sp.tanh(x), x, shift) / (shift * expectation(x * sp.tanh(x), x))
    assert abs(ratio.evalf(40) - 1) < 1e-39


def test_mass_far_out_in_the_tail_is_found():
    # Tilting by exp(60 z) moves the mean to 60, where tanh is 1 to fifty digits.
    value = expectation(sp.exp(60 * x) * sp.tanh(x), x) / sp.exp(1800)
    assert abs(value.evalf(30) - 1) < 1e-29


@pytest.mark.slow
def test_a_variance_may_itself_be_an_integral():
    inner = expectation(parse("tanh(x)^2 if x > 0 else x^2"), x)
    assert_is_mean(expectation(sp.tanh(x) ** 2, x, 0, inner), lambda t: tanh(t) ** 2, 0, inner)
    assert_is_mean(expectation(sp.erf(x) ** 2, x, 0, inner), lambda t: erf(t) ** 2, 0, inner)


def test_an_integral_takes_values_for_its_parameters_and_prints():
    value = expectation(sp.tanh(a * x) ** 2, x)
    assert_is_mean(value.subs(a, 2), lambda t: tanh(2 * t) ** 2)
    assert sp.simplify(value) == pickle.loads(pickle.dumps(value)) == value
    assert sp.latex(value**2).endswith(r"dz\right)^{2}")


def test_a_conditional_result_has_no_value_outside_its_condition():
    value = expectation(sp.exp(a * x**2), x)
    assert value.subs(a, R(3, 8)) == 2
    assert value.subs(a, 1) is sp.nan


@pytest.mark.parametrize("text", ["1/x", "x*exp(x^2)", "tan(x)", "sqrt(x)", "1/(x - 1)^2"])
def test_parity_does_not_hide_an_expectation_that_does_not_exist(text):
    with pytest.raises(InputError, match="no Gaussian expectation"):
        expectation(parse(text), x)
