"""A convex loss as the graph of its slope, which makes the proximal explicit.

If g is a slope of the loss at eta, then eta is the proximal of omega = eta + V g. So an average
over omega is an integral along the graph, with no root to find, and a kink is an upright arc.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import mpmath
import sympy as sp

from hmmsym.analysis.pieces import Piece
from hmmsym.analysis.scales import bends, sign_changes
from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import MP
from hmmsym.symbolic import algebra
from hmmsym.symbolic.symbols import eta, x, y
from hmmsym.theory.proximal import kink_between, smooth_pieces
from hmmsym.threads import cached_property

t = sp.Symbol("t", real=True)

ROOT_DIGITS = 1000  # of a constant with no closed form: more than a solution may ask for
_WIDTHS_IN_REACH = 8  # panels are cut on a logarithmic grid in t, which blurs a bend further out


def _derivative(expr: sp.Expr, leftward: bool) -> sp.Expr:
    """d/dt. Left of zero, SymPy would write the slope of (-t)**p with a 0/0 in it."""
    return -expr.subs(t, -t).diff(t).subs(t, -t) if leftward else expr.diff(t)


@dataclass(frozen=True)
class Arc:
    """The points (eta, slope) with eta = anchor + run * t, for t from lo to hi.

    t is zero at the loss's minimum, a kink or a bend, because at extreme V all the mass gathers
    there, and only small numbers keep their digits.
    """

    anchor: sp.Expr
    run: int  #: 1 on a smooth piece, 0 at a kink
    lo: sp.Expr
    hi: sp.Expr
    slope: sp.Expr
    value: sp.Expr
    at_minimum: bool = False  #: whether the slope of a smooth arc is zero at t = 0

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

    def slope(self, *, greatest: bool) -> sp.Expr:
        """One formula in eta: at a kink the least or the `greatest` slope, and off the arcs 0."""
        within = sp.Lt if greatest else sp.Le
        smooth = [
            (arc.slope.subs(t, eta - arc.anchor), within(eta, arc.anchor + arc.hi))
            for arc in self.arcs
            if arc.run
        ]
        return sp.Piecewise(*smooth, (0, True))


def _minimiser(piece: Piece) -> sp.Expr | None:
    """Where the slope of a piece vanishes, if that is one point and the same for every y."""
    slope = piece.expr.diff(x)
    if not slope.has(x) or slope.is_positive or slope.is_negative:
        return None
    guesses = [piece.lo, piece.hi, sp.S.Zero, *_bend_points(piece)]
    if not slope.diff(x).has(x):
        guesses.append(algebra.cancel(-slope.subs(x, 0) / slope.diff(x)))
    for point in guesses:
        inside = point.is_finite and not point.has(y) and piece.lo <= point <= piece.hi
        if inside and sp.expand(slope.subs(x, point)) == 0:
            return point
    if slope.has(y) or not (places := sign_changes(slope, x, piece.lo, piece.hi)):
        return None
    if sp.expand(slope.subs(x, short := sp.Rational(f"{places[0]:.12g}"))) == 0:
        return short
    function = MP.compile([x], slope)
    with mpmath.workdps(ROOT_DIGITS):
        start = mpmath.mpf(places[0])
        root = mpmath.findroot(function, (start, start * (1 + 1e-12)), verify=False)
        margin = abs(root) / mpmath.mpf(10) ** (ROOT_DIGITS - 50)
        found = function(root - margin) < 0 < function(root + margin)
        return sp.Rational(str(root)) if found else None


def _bend_points(piece: Piece) -> dict[sp.Expr, float]:
    """The places inside a piece where it bends, as short decimals, each with its width."""
    found = () if piece.expr.has(y) else bends(piece.expr, x)
    points = {sp.Rational(f"{bend.centre:.15g}"): bend.width for bend in found}
    return {point: width for point, width in points.items() if piece.lo < point < piece.hi}


def smooth_arcs(piece: Piece, kinks: set[sp.Expr]) -> list[Arc]:
    """One arc for each point of the piece that needs t = 0 to itself."""
    curved = piece.expr.diff(x, 2).has(x)
    ends = [end for end in (piece.lo, piece.hi) if end.is_finite]
    anchors = {end for end in ends if end in kinks or curved}
    if (root := _minimiser(piece)) is not None:
        anchors.add(root)
    anchors = anchors or set(ends[:1]) or {sp.S.Zero}
    for point, width in _bend_points(piece).items():
        if all(abs(point - anchor) > _WIDTHS_IN_REACH * width for anchor in anchors):
            anchors.add(point)
    points = sorted(anchors)
    cuts = [piece.lo, *((a + b) / 2 for a, b in pairwise(points)), piece.hi]
    arcs = []
    for anchor, (lo, hi) in zip(points, pairwise(cuts), strict=True):
        value = piece.expr.subs(x, anchor + t)
        value = algebra.expand(value) if value.is_polynomial(t) else value
        slope = _derivative(value, hi == anchor)
        arcs.append(Arc(anchor, 1, lo - anchor, hi - anchor, slope, value, anchor == root))
    return arcs


def _arcs(parts: tuple[Piece, ...]) -> tuple[Arc, ...]:
    kinks = [kink for pair in pairwise(parts) if (kink := kink_between(*pair))]
    smooth = (arc for part in parts for arc in smooth_arcs(part, {kink.at for kink in kinks}))
    return (*smooth, *(Arc(kink.at, 0, kink.lo, kink.hi, t, kink.value) for kink in kinks))


def _fixed_pieces(expr: sp.Expr) -> tuple[Piece, ...] | None:
    """The pieces in x, if their ends do not move with y."""
    try:
        parts = smooth_pieces(expr)
    except InputError:
        return None
    return None if any(part.hi.has(y) for part in parts) else parts


@lru_cache(maxsize=128)
def graph(loss: sp.Expr) -> Graph:
    """The graph of a loss in x: for one label, or for every real y at once."""
    if not loss.has(y):
        return Graph(_arcs(smooth_pieces(loss)))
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
