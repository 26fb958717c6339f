"""The split of a formula into smooth pieces, against the formula's own values."""

from itertools import pairwise

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hmmsym.analysis.pieces import Piece, conditions, pieces
from hmmsym.errors import InputError
from hmmsym.parsing.parser import parse
from hmmsym.symbolic.symbols import x, y

R = sp.Rational
a = sp.Symbol("a", real=True)
KINKED = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Heaviside, sp.Piecewise)


def check(expr):
    found = pieces(expr, x)
    assert (found[0].lo, found[-1].hi) == (-sp.oo, sp.oo)
    for left, right in pairwise(found):
        assert left.lo < left.hi == right.lo and left.expr != right.expr
    for piece in found:
        assert not piece.expr.has(*KINKED)
        lo, hi = (R(max(-9.0, min(9.0, float(end)))) for end in (piece.lo, piece.hi))
        for share in (R(1, 9973), R(17, 101), R(59, 101), R(9972, 9973)) if lo < hi else ():
            point = {x: lo + (hi - lo) * share}
            assert abs(sp.N(piece.expr.xreplace(point) - expr.subs(point), 30)) < 1e-25
    return [piece.lo for piece in found[1:]]


@pytest.mark.parametrize(
    "text, breaks",
    [
        ("tanh(x)", []),
        ("max(0, x) + min(0, x)", []),
        ("max(0, x^2)", []),
        ("sign(x - 0.7)", [R(7, 10)]),
        ("Heaviside(1 - 2x)", [R(1, 2)]),
        ("||x| - 1|", [-1, 0, 1]),
        ("max(0, x, 2x - 1)", [0, 1]),
        ("x^2/2 if x^2 < 1 else |x| - 1/2", [-1, 1]),
        ("sign(x^2 - 2)", [-sp.sqrt(2), sp.sqrt(2)]),
        ("sign(x^3 - 2)", [sp.cbrt(2)]),
        ("|x|^(3/2)", [0]),
        ("sqrt(abs(x))", [0]),
        ("sqrt(x^2 - 2x + 1)", [1]),
        ("max(0, 1/x - 1)", [0, 1]),
        ("min(exp(x), 5)", [sp.log(5)]),
        ("min(2^x, 8)", [3]),
        ("clip(tanh(x), -2, 1/2)", [sp.atanh(R(1, 2))]),
        ("sign(sigmoid(2x) - 1/2)", [0]),
        ("max(x, tanh(x))", [0]),
        ("max(0, x*sigmoid(x))", [0]),
        ("max(0, log(x)) if x > 1/2 else 0", [1]),
        ("|sin(x)| if |x| < 4 else 0", [-4, -sp.pi, 0, sp.pi, 4]),
        ("1 if x == 0 else x", []),
    ],
)
def test_breaks_are_exact(text, breaks):
    assert check(parse(text)) == breaks


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.recursive(
        st.sampled_from(["x", "1 - x", "2x + 1", "x^2 - 2", "1/2"]),
        lambda e: st.builds(
            str.format,
            st.sampled_from(
                ["max({}, {})", "min({}, {})", "abs({}) - ({})", "sign({})*({})"]
                + ["({} if x^2 > 1 else {})"]
            ),
            e,
            e,
        ),
        max_leaves=5,
    )
)
def test_nested_kinks_keep_their_values(text):
    check(parse(text))


def test_a_parameter_carries_its_condition():
    leaky = sp.Max(x, a * x)
    assert pieces(leaky, x) == (Piece(-sp.oo, 0, a * x), Piece(0, sp.oo, x))
    assert conditions(leaky, x) == (a < 1,)
    assert conditions(sp.sign(x - a), x) == ()
    c = sp.Symbol("c", negative=True)
    assert conditions(sp.Max(x, c * x), x) == ()


def test_a_residual_loss_breaks_beside_its_label():
    tube = sp.Max(0, abs(y - x) - a)
    assert [piece.hi for piece in pieces(tube, x)] == [y - a, y + a, sp.oo]
    assert conditions(tube, x) == (a > 0,)


@pytest.mark.parametrize(
    "expr, reason",
    [
        (sp.sign(sp.sin(x)), "infinitely"),
        (sp.floor(x), "infinitely"),
        (sp.Max(x + 2, sp.exp(x)), "cannot find exactly"),
        (sp.Max(x + 1 + R(1, 10**8), sp.exp(x)), "cannot find exactly"),
        (sp.Piecewise((x, x > 0)), "no value"),
        (sp.Max(0, 1 - y * x), "depends on y"),
    ],
    ids=str,
)
def test_refusals(expr, reason):
    with pytest.raises(InputError, match=reason):
        pieces(expr, x)
