"""What a loss becomes as the penalty vanishes, where the data can be fitted exactly.

V then grows without bound, and the loss turns into a constraint: the field must lie where the loss
is least. A loss that never reaches its least value asks for a margin, in units that diverge.
"""

from dataclasses import dataclass
from typing import Any

import mpmath
import sympy as sp
from sympy.solvers.solveset import invert_real

from hmmsym.analysis.pieces import Piece
from hmmsym.analysis.properties import is_zero
from hmmsym.analysis.scales import extent
from hmmsym.numerics.arithmetic import MP
from hmmsym.symbolic import algebra
from hmmsym.symbolic.special import plain
from hmmsym.symbolic.symbols import y
from hmmsym.theory.graph import ROOT_DIGITS, Arc, Graph, smooth_arcs, t


@dataclass(frozen=True)
class Limit:
    """The constraint to lie in the interval [lo, hi], and its graph."""

    graph: Graph
    lo: sp.Expr
    hi: sp.Expr
    escapes: bool  #: the minimum is at infinity, and [lo, hi] is in units of a diverging margin


def limits(losses: tuple[Graph, ...]) -> tuple[Limit, ...] | None:
    """The constraints for both classes, or for all real labels; None where they are not known."""
    reached = [limit for loss in losses if (limit := _at_the_minimum(loss))]
    if reached:
        return tuple(reached) if len(reached) == len(losses) else None
    tails = [tail for loss in losses if (tail := _falling_tail(loss))]
    margins = _margins(tails) if len(tails) == len(losses) == 2 else None
    if margins is None:
        return None
    found = []
    for (arc, side), margin in zip(tails, margins, strict=True):
        lo, hi = (margin, sp.oo) if side > 0 else (-sp.oo, -margin)
        least = arc.value.subs(t, side * sp.oo)
        if not least.is_finite:
            least = sp.limit(plain(arc.value), t, side * sp.oo)
        found.append(Limit(Graph(_walls(lo, hi, least)), lo, hi, escapes=True))
    return tuple(found)


def _walls(lo: sp.Expr, hi: sp.Expr, least: sp.Expr) -> tuple[Arc, ...]:
    """The graph of a loss that is `least` on [lo, hi], and infinite outside."""
    if lo == hi:
        return (Arc(lo, 0, -sp.oo, sp.oo, t, least),)
    walls = [Arc(lo, 0, -sp.oo, sp.S.Zero, t, least), Arc(hi, 0, sp.S.Zero, sp.oo, t, least)]
    walls = [wall for wall in walls if wall.anchor.is_finite]
    return (*walls, *smooth_arcs(Piece(lo, hi, least), {wall.anchor for wall in walls}))


def _at_the_minimum(loss: Graph) -> Limit | None:
    found, shift = _minimisers(loss.arcs), loss.shift
    if not found and (root := _moving_minimiser(loss)) is not None:
        found = [(loss.arcs[0].anchor, loss.arcs[0].value.subs(t, root))]
        shift = algebra.expand(shift + root)
    if not found:
        return None
    (lo, least), (hi, _) = found[0], found[-1]
    return Limit(Graph(_walls(lo, hi, least), shift), lo, hi, escapes=False)


def _minimisers(arcs: tuple[Arc, ...]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The ends of the set where the loss is least, each with that least value."""
    found = []
    for arc in arcs:
        if arc.run and arc.slope == 0:
            found += [(arc.anchor + arc.lo, arc.value), (arc.anchor + arc.hi, arc.value)]
        elif arc.at_minimum:
            found.append((arc.anchor, arc.value.subs(t, 0)))
        elif not arc.run and sp.factor(arc.lo * arc.hi).is_nonpositive:
            found.append((arc.anchor, arc.value))
    return sorted(found, key=lambda pair: pair[0])


def _moving_minimiser(loss: Graph) -> sp.Expr | None:
    """The t at which a smooth loss is least, if that depends on y and its slope can be inverted."""
    arc = loss.arcs[0]
    if len(loss.arcs) > 1 or not arc.slope.has(y):
        return None
    for slope in (arc.slope, plain(arc.slope)):
        left, roots = invert_real(slope, 0, t)
        roots = roots.atoms(sp.FiniteSet)
        if left == t and len(roots) == 1 and len(root := roots.pop()) == 1:
            return root.args[0]
    return None


def _falling_tail(loss: Graph) -> tuple[Arc, int] | None:
    """The arc and the side on which a loss falls faster than every power of the field.

    Only such a tail leads to the largest margin.
    """
    for arc in loss.arcs:
        for side, end in ((1, arc.hi), (-1, arc.lo)):
            if not (arc.run and end.is_infinite) or arc.slope.has(y):
                continue
            slope, size = MP.compile([t], -side * arc.slope), mpmath.mpf(extent(arc.slope, t))
            with mpmath.workdps(60):
                near, middle, far = (slope(side * size * 10**k) for k in (3, 6, 9))
                # Each step shrinks a power by the same factor, and such a tail by far more.
                if min(near, middle, far) > 0 and far / middle < (middle / near) ** 2:
                    return arc, side
    return None


def _margins(tails: list[tuple[Arc, int]]) -> list[sp.Expr] | None:
    """Classes whose losses fall as exp(-(x/margin)**k) keep margins in that proportion."""
    rates = [(-side * arc.curvature / arc.slope).subs(t, side * t) for arc, side in tails]
    if is_zero(rates[0] - rates[1], t):
        return [sp.S.One, sp.S.One]
    size = max(extent(rate, t) for rate in rates)
    with mpmath.workdps(ROOT_DIGITS):
        far = [mpmath.mpf(size) * 10**k for k in (20, 40)]
        first, second = ([MP.compile([t], rate)(at) for at in far] for rate in rates)
        ratios = [a / b for a, b in zip(first, second, strict=True)]
        ratio = _settled(*ratios)
        power = _settled(1 + mpmath.log(first[1] / first[0]) / mpmath.log(far[1] / far[0]))
    if ratio is None or power is None:
        return None  # the classes decay in different ways, and one margin vanishes beside the other
    return [sp.S.One, ratio ** (1 / power)]


def _settled(*values: Any) -> sp.Expr | None:
    """The positive number that a sequence has reached: to every digit, or as a short fraction."""
    last = sp.Rational(str(values[-1]))
    short = last.limit_denominator(10**7)
    if short > 0 and all(abs(value / short.p * short.q - 1) < 1e-18 for value in values):
        return short
    reached = len(values) > 1 and abs(values[0] / values[1] - 1) < mpmath.mpf(10) ** (
        50 - ROOT_DIGITS
    )
    return last if reached else None
