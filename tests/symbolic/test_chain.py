"""A chain of steps behaves as the formula that it would expand to."""

import pytest
import sympy as sp

from hmmsym.gaussian.implicit import Root
from hmmsym.symbolic.chain import Chain

a, b, t, u = sp.symbols("a b t u", real=True)
CHAIN = Chain((a, t**3 + t), (b, a * sp.exp(t) + a))
EXPANDED = (t**3 + t) * (sp.exp(t) + 1)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_values_and_slopes(order):
    ours, half = CHAIN.diff(t, order), sp.Rational(1, 2)
    expected = EXPANDED.diff(t, order).subs(t, half)
    assert abs(ours.subs(t, half).evalf(40) - expected) < 1e-38
    for module in ("numpy", "mpmath"):
        assert float(sp.lambdify(t, ours, module)(0.5)) == pytest.approx(float(expected), rel=1e-14)


def test_its_names_are_its_own():
    assert CHAIN.free_symbols == {t} and CHAIN.subs(a, 1) == CHAIN and sp.latex(CHAIN) == "b"


def test_the_slope_of_its_root():
    ours, plain = (Root(sp.Lambda(t, f - u), 0, 9).diff(u).subs(u, 3) for f in (CHAIN, EXPANDED))
    assert abs(ours.evalf(30) - plain.evalf(30)) < 1e-28
