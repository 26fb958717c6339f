"""The proximal operator of a convex function, piece by piece.

The minimiser eta of (x - omega)^2/(2V) + loss(x) solves omega = eta + V loss'(eta). The right
side increases, so each smooth piece of the loss, and each kink, takes one interval of omega.
The branches here solve that condition for eta, to be shown; graph.py reads it forwards.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.properties import is_zero
from hmmsym.errors import InputError
from hmmsym.gaussian.implicit import Root
from hmmsym.symbolic import algebra
from hmmsym.symbolic.special import WrightOmega
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import eta, omega, x, y
from hmmsym.theory.theorem import force, move


@dataclass(frozen=True)
class Branch:
    """The proximal `value` for omega from `lo` to `hi`.

    `force` is (eta - omega)/V and `stiffness` is minus its slope in omega. Unless the value is
    linear in omega, both are written in the symbol eta, which stands for it. The stiffness is
    None if the branch has kinks of its own.
    """

    lo: sp.Expr
    hi: sp.Expr
    value: sp.Expr
    force: sp.Expr
    stiffness: sp.Expr | None


@dataclass(frozen=True)
class Kink:
    """A point `at` which the loss, of this `value`, has every slope from `lo` to `hi`."""

    at: sp.Expr
    lo: sp.Expr
    hi: sp.Expr
    value: sp.Expr


def smooth_pieces(loss: sp.Expr) -> tuple[Piece, ...]:
    """The pieces of a loss in x, each in a form that floats can evaluate."""
    return tuple(Piece(p.lo, p.hi, stable(p.expr)) for p in pieces(stable(loss), x))


def kink_between(left: Piece, right: Piece) -> Kink | None:
    """The kink where two pieces meet, unless their slopes are proved to agree there."""
    lo, hi = (algebra.expand(piece.slope(x).at_end(x, left.hi)) for piece in (left, right))
    if is_zero(sp.expand(hi - lo), y):
        return None
    return Kink(left.hi, lo, hi, algebra.expand(left.at_end(x, left.hi)))


def _field(piece: Piece, end: sp.Expr) -> sp.Expr:
    """The omega whose proximal reaches an end of the piece."""
    return end if end.is_infinite else algebra.expand(end - move(piece.slope(x).at_end(x, end)))


def _condition(slope: sp.Expr) -> sp.Expr:
    """An increasing function of x, which is zero at the proximal."""
    return x - move(slope) - omega


def _exponential_root(slope: sp.Expr) -> sp.Expr | None:
    """Solve the condition, if the slope is a line plus one exponential."""
    slope = sp.powsimp(sp.expand(slope))
    calls = [call for call in slope.atoms(sp.exp) if call.has(x)]
    if len(calls) != 1:
        return None
    rate, weight = calls[0].exp.diff(x), slope.coeff(calls[0])
    line = sp.expand(slope - weight * calls[0])
    if any(part.has(x) for part in (rate, weight, line.diff(x))) or (rate * weight).is_negative:
        return None
    scale = _condition(line).diff(x)
    start = -_condition(line).subs(x, 0) / scale
    height = sp.log(-move(rate * weight) / scale) + calls[0].exp.subs(x, start)
    return start - WrightOmega(height) / rate


def _derivative(expr: sp.Expr) -> sp.Expr:
    """The slope in x, with (-x)**(3/2)/x, as SymPy leaves it, made one power."""
    return expr.diff(x).replace(
        lambda e: e.is_Mul and any(f.is_Pow and not f.exp.is_integer for f in e.args),
        lambda e: sp.powsimp(e, combine="exp"),
    )


def _smooth(piece: Piece) -> Branch:
    lo, hi = _field(piece, piece.lo), _field(piece, piece.hi)
    slope = _derivative(piece.expr)
    curvature = _derivative(slope).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    if piece.expr.is_polynomial(x) and not (constant := sp.expand(curvature)).has(x):
        scale = 1 - move(constant)  # d omega / d eta
        value = -_condition(slope).subs(x, 0) / scale
        parts = (-slope.subs(x, omega) / scale, constant / scale)
        return Branch(
            lo, hi, algebra.factor(value) if constant else value, *map(algebra.factor, parts)
        )
    value = _exponential_root(slope)
    if value is None:
        value = Root(sp.Lambda(x, _condition(slope)), piece.lo, piece.hi)
    curvature = curvature.subs(x, eta)
    return Branch(lo, hi, value, -slope.subs(x, eta), curvature / (1 - move(curvature)))


@lru_cache(maxsize=256)
def branches(loss: sp.Expr) -> tuple[Branch, ...]:
    """The proximal of a function of x, as branches in increasing order of omega."""
    try:
        parts = smooth_pieces(loss)
    except InputError:
        # The order of the kinks depends on the label: one root serves for every omega.
        value = Root(sp.Lambda(x, _condition(stable(loss).diff(x))), -sp.oo, sp.oo)
        return (Branch(-sp.oo, sp.oo, value, force, None),)
    found = [_smooth(parts[0])]
    for left, right in pairwise(parts):
        after = _smooth(right)
        if kink := kink_between(left, right):
            held = force.subs(eta, kink.at)
            found.append(Branch(found[-1].hi, after.lo, kink.at, held, -held.diff(omega)))
        found.append(after)
    return tuple(found)


def proximal(loss: sp.Expr, *, binary: bool = False) -> sp.Expr:
    """The minimiser over x of (x - omega)^2/(2V) + loss, for a convex loss in x and y.

    It is closed for a piecewise-quadratic or exponential loss, and otherwise holds a `Root`.
    """
    if not binary or is_residual(loss):
        return _cases([(part.value, omega < part.hi) for part in branches(loss)])
    plus, minus = (loss.xreplace({y: sp.Integer(label)}) for label in (1, -1))
    if not is_margin(loss):
        return sp.Piecewise((proximal(plus), sp.Eq(y, 1)), (proximal(minus), True))
    margin = {omega: y * omega}
    return _cases(
        [
            (
                sp.expand_mul(y * part.value.xreplace(margin), deep=False).subs(y**2, 1),
                y * omega < part.hi,
            )
            for part in branches(plus)
        ]
    )


def _cases(rows: list[tuple[sp.Expr, Any]]) -> sp.Expr:
    return sp.Piecewise(*rows[:-1], (rows[-1][0], True))


def is_residual(loss: sp.Expr) -> bool:
    """Whether the loss depends on y - x alone."""
    return not sp.expand(loss.xreplace({x: x + y})).has(y)


def is_margin(loss: sp.Expr) -> bool:
    """Whether, for labels +-1, the loss depends on y x alone."""
    plus, minus = (pieces(loss.xreplace({x: s * x, y: sp.Integer(s)}), x) for s in (1, -1))
    return len(plus) == len(minus) and all(
        a.hi == b.hi and sp.expand(a.expr - b.expr) == 0 for a, b in zip(plus, minus, strict=True)
    )


def convexity(loss: sp.Expr) -> list[Any]:
    """What a function of x needs of its symbolic parameters to be convex and bounded below."""
    parts = smooth_pieces(loss)
    needed = [part.expr.diff(x, 2) for part in parts]
    needed += [kink.hi - kink.lo for pair in pairwise(parts) if (kink := kink_between(*pair))]
    tails = (-parts[0].expr.diff(x), parts[-1].expr.diff(x))
    needed += [slope for slope in tails if not slope.has(x)]
    symbolic = (algebra.factor(e) for e in needed if e.free_symbols - {x, y})
    signs = (sp.Mul(*(f for f in sp.Mul.make_args(e) if not f.is_positive)) for e in symbolic)
    return [e >= 0 for e in signs if not e.is_nonnegative]
