"""A convex loss as the graph of its slope, which makes the proximal explicit.

If g is a slope of the loss at eta, then eta is the proximal of omega = eta + V g. So an average
over omega is an integral along the graph, with no root to find, and a kink is an upright arc.
"""

from dataclasses import dataclass
from functools import cached_property

import mpmath
import sympy as sp
from sympy.solvers.solveset import invert_real

from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import MP
from hmmsym.symbolic import algebra
from hmmsym.symbolic.pieces import Piece, pieces
from hmmsym.symbolic.special import plain, stable
from hmmsym.symbolic.symbols import x, y

t = sp.Symbol("t", real=True)
_LABELS = (-2, sp.S.Half, 3)  # at which to judge a formula that holds y


def _derivative(expr: sp.Expr, leftward: bool) -> sp.Expr:
    """d/dt. Left of zero, SymPy would write the slope of (-t)**p with a 0/0 in it."""
    return -expr.subs(t, -t).diff(t).subs(t, -t) if leftward else expr.diff(t)


@dataclass(frozen=True)
class Arc:
    """The points (eta, slope) with eta = anchor + run * t, for t from lo to hi.

    t is zero at the point nearest the loss's minimum, or at a kink, because at extreme V all
    the mass gathers there and only small numbers keep their digits.
    """

    anchor: sp.Expr
    run: int  #: 1 on a smooth piece, 0 at a kink
    lo: sp.Expr
    hi: sp.Expr
    slope: sp.Expr
    value: sp.Expr

    @cached_property
    def curvature(self) -> sp.Expr:
        second = _derivative(self.slope, self.hi == 0)
        if second.has(sp.tanh):  # 1 - tanh**2 cancels
            squares = {f**2: 1 - sp.sech(f.args[0]) ** 2 for f in second.atoms(sp.tanh)}
            second = sp.expand_mul(second.xreplace(squares))
        return second

    @cached_property
    def straight(self) -> bool:
        return not self.curvature.has(t)


@dataclass(frozen=True)
class Graph:
    """The arcs of a loss, as a function of the student's field minus `shift`(y)."""

    arcs: tuple[Arc, ...]
    shift: sp.Expr = sp.S.Zero

    @property
    def residual(self) -> bool:
        """Whether the loss is a function of x - y alone."""
        parts = [e for a in self.arcs for e in (a.lo, a.hi, a.slope, a.value)]
        return self.shift == y and not any(e.has(y) for e in parts)

    @property
    def kinks(self) -> list[sp.Expr]:
        return [arc.anchor for arc in self.arcs if not arc.run]


@dataclass(frozen=True)
class Limit:
    """What a loss becomes as V grows: a constraint to lie in the interval [lo, hi]."""

    graph: Graph
    lo: sp.Expr
    hi: sp.Expr
    escapes: bool  #: the minimum is at infinity, and [lo, hi] is in units of a diverging margin


def _at(expr: sp.Expr, point: sp.Expr, side: str) -> sp.Expr:
    value = sp.nan if point.is_infinite else expr.subs(x, point)
    if value.has(sp.nan, sp.zoo):
        value = sp.limit(plain(expr), x, point, side)
    return sp.expand(value)


def _root(piece: Piece) -> sp.Expr | None:
    """Where the slope of a piece vanishes, if that is one point and the same for every y."""
    slope = piece.expr.diff(x)
    if not slope.has(x):
        return None
    guesses = [piece.lo, piece.hi, sp.S.Zero, sp.S.One, -sp.S.One]
    if not slope.diff(x).has(x):
        guesses.append(algebra.cancel(-slope.subs(x, 0) / slope.diff(x)))
    for point in guesses:
        inside = point.is_finite and not point.has(y) and piece.lo <= point <= piece.hi
        if inside and sp.expand(slope.subs(x, point)) == 0:
            return point
    if slope.has(y):
        return None
    function = MP.compile([x], slope)
    with mpmath.workdps(30):
        lo, hi = MP.number(max(piece.lo, -(10**6))), MP.number(min(piece.hi, 10**6))
        nudge = (hi - lo) / 10**25
        if not function(lo + nudge) < 0 < function(hi - nudge):
            return None
        for _ in range(75):
            middle = (lo + hi) / 2
            lo, hi = (middle, hi) if function(middle) < 0 else (lo, middle)
    with mpmath.workdps(1000):
        return sp.Rational(str(mpmath.findroot(function, (lo, hi), verify=False)))


def _smooth_arcs(piece: Piece, kinks: set[sp.Expr]) -> list[Arc]:
    """One arc for each point of the piece that needs t = 0 to itself."""
    curved = piece.expr.diff(x, 2).has(x)
    ends = [end for end in (piece.lo, piece.hi) if end.is_finite]
    anchors = {end for end in ends if end in kinks or curved}
    if (root := _root(piece)) is not None:
        anchors.add(root)
    points = sorted(anchors) or ends[:1] or [sp.S.Zero]
    cuts = [piece.lo, *((a + b) / 2 for a, b in zip(points, points[1:], strict=False)), piece.hi]
    arcs = []
    for anchor, lo, hi in zip(points, cuts, cuts[1:], strict=False):
        value = piece.expr.subs(x, anchor + t)
        value = sp.expand(value) if value.is_polynomial(t) else value
        slope = _derivative(value, hi == anchor)
        arcs.append(Arc(anchor, 1, lo - anchor, hi - anchor, slope, value))
    return arcs


def _arcs(parts: tuple[Piece, ...]) -> tuple[Arc, ...]:
    parts = tuple(Piece(p.lo, p.hi, stable(p.expr)) for p in parts)
    upright = []
    for left, right in zip(parts, parts[1:], strict=False):
        lo, hi = _at(left.expr.diff(x), left.hi, "-"), _at(right.expr.diff(x), left.hi, "+")
        if any(abs(sp.N((hi - lo).subs(y, label), 60)) > 1e-55 for label in _LABELS):
            upright.append(Arc(left.hi, 0, lo, hi, t, _at(left.expr, left.hi, "-")))
    kinks = {arc.anchor for arc in upright}
    return (*(arc for part in parts for arc in _smooth_arcs(part, kinks)), *upright)


def _fixed_pieces(expr: sp.Expr) -> tuple[Piece, ...] | None:
    """The pieces in x, if their ends do not move with y."""
    try:
        parts = pieces(expr, x)
    except InputError:
        return None
    return None if any(part.hi.has(y) for part in parts) else parts


def graph(loss: sp.Expr) -> Graph:
    """The graph of a loss in x: for one label, or for every real y at once."""
    if not loss.has(y):
        return Graph(_arcs(pieces(loss, x)))
    shifts = [y, sp.S.Zero]
    for inner in sp.preorder_traversal(loss):  # a loss of x - s(y) has s(y) inside it
        if inner.is_Add and inner.has(y) and (rate := inner.diff(x)).is_number and rate != 0:
            shifts.append(sp.expand(x - inner / rate).as_independent(y, as_Add=True)[1])
    found = []
    for shift in dict.fromkeys(shifts):
        if parts := _fixed_pieces(loss.subs(x, x + shift)):
            found.append(Graph(_arcs(parts), shift))
            if found[-1].residual:
                break
    if not found:
        raise InputError(
            "the kinks of this loss move with y in different ways; "
            "write it so that they all lie at fixed values of x, or of x - s(y)"
        )
    return min(found, key=lambda g: sum(a.curvature.has(y) + a.slope.has(y) for a in g.arcs))


def _minimisers(arcs: tuple[Arc, ...]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The ends of the set where the loss is least, each with that least value."""
    found = []
    for arc in arcs:
        if arc.run and arc.slope == 0:
            found += [(arc.anchor + arc.lo, arc.value), (arc.anchor + arc.hi, arc.value)]
        elif arc.run:
            slope = arc.slope.subs(t, 0)
            if slope.is_number and abs(slope.evalf(30, maxn=1200, chop=1e-300)) < 1e-300:
                found.append((arc.anchor, arc.value.subs(t, 0)))
        elif all((arc.lo * arc.hi).subs(y, label) <= 0 for label in _LABELS):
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


def limit(loss: Graph) -> Limit | None:
    """The constraint that the loss imposes as the penalty vanishes, where that is known."""
    found, shift = _minimisers(loss.arcs), loss.shift
    if not found and (root := _moving_minimiser(loss)) is not None:
        found = [(loss.arcs[0].anchor, loss.arcs[0].value.subs(t, root))]
        shift = sp.expand(shift + root)
    if found:
        lo, hi, least = found[0][0], found[-1][0], found[0][1]
    else:
        falling = [a for a in loss.arcs if a.run and not a.slope.has(y)]
        tails = [(a, 1) for a in falling if a.hi == sp.oo and a.slope.subs(t, 1) < 0]
        tails += [(a, -1) for a in falling if a.lo == -sp.oo and a.slope.subs(t, -1) > 0]
        if not tails:
            return None
        arc, side = tails[0]
        # Only a tail that falls faster than every power leads to the largest margin.
        slope = MP.compile([t], arc.slope)
        with mpmath.workdps(60):
            far = [mpmath.log(abs(slope(side * mpmath.mpf(10) ** k))) for k in (6, 9)]
        if far[1] > 3 * min(far[0], 0) - 100:
            return None
        lo, hi = (sp.S.One, sp.oo) if side > 0 else (-sp.oo, -sp.S.One)
        least = arc.value.subs(t, side * sp.oo)
        if not least.is_finite:
            least = sp.limit(plain(arc.value), t, side * sp.oo)
    walls = [Arc(lo, 0, -sp.oo, sp.oo, t, least)]
    if lo != hi:
        walls = [Arc(lo, 0, -sp.oo, sp.S.Zero, t, least), Arc(hi, 0, sp.S.Zero, sp.oo, t, least)]
        walls = [wall for wall in walls if wall.anchor.is_finite]
        walls += _smooth_arcs(Piece(lo, hi, least), {wall.anchor for wall in walls})
    return Limit(Graph(tuple(walls), shift), lo, hi, escapes=not found)
