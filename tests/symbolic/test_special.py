"""Each stable form equals its plain form, in both arithmetics and after differentiating."""

import mpmath
import numpy as np
import pytest
import sympy as sp

from hmmsym.numerics.arithmetic import FLOAT, MP
from hmmsym.symbolic import special
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import x

POINTS = [-800, -37, -1.5, 1e-9, 0.25, 37, 800]


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize(
    "formula",
    [
        sp.log(1 + sp.exp(-x)),
        sp.log(3 * sp.exp(x) + sp.exp(-2 * x)),
        1 / (5 + sp.exp(-x)) ** 2,
        special.Phi(x),
        special.phi(x),
        special.WrightOmega(x),
    ],
    ids=str,
)
def test_stable_forms(formula, order):
    written = stable(formula).diff(x, order)
    plain = sp.lambdify(x, special.plain(formula).diff(x, order), "mpmath")
    with mpmath.workdps(1200):
        expected = [mpmath.re(plain(mpmath.mpf(point))) for point in POINTS]
    found = FLOAT.function([x], written)(np.array(POINTS))
    assert found == pytest.approx(np.array(expected, float), rel=1e-12, abs=1e-300)
    with mpmath.workdps(50):
        for a, b in zip(MP.function([x], written)(MP.array(POINTS)), expected, strict=True):
            assert (
                abs(a - b) <= 1e-40 * abs(b) + mpmath.mpf(10) ** -1100
            )  # the reference's own floor


def test_log_cosh_keeps_its_digits_near_zero_and_far_from_it():
    with mpmath.workdps(60):
        expected = [float(mpmath.log(mpmath.cosh(point))) for point in POINTS]
    found = FLOAT.function([x], sp.log(sp.cosh(x)))(np.array(POINTS))
    assert found == pytest.approx(expected, rel=1e-14, abs=0)


def test_owens_t_at_a_slope_of_one():
    value = special.OwenT(sp.Rational(3, 4), 1)
    normal = special.Phi(sp.Rational(3, 4))
    assert abs((value - normal * (1 - normal) / 2).evalf(30)) < 1e-28
    assert FLOAT.function([x], special.OwenT(x, 1))(0.75) == pytest.approx(float(value), rel=1e-14)


def test_constants_are_not_rounded_to_floats():
    with mpmath.workdps(60):
        value = MP.compile([x], x / 3 + sp.sqrt(2) * sp.pi)(mpmath.mpf(1))
        assert abs(value - (1 / mpmath.mpf(3) + mpmath.sqrt(2) * mpmath.pi)) < 1e-58
