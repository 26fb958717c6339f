"""The outer integral of real labels: the teacher's pieces, and where to cut them into panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hmmsym.analysis.scales import bends, turning_points
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import REACH, Rule, crossings, pad, smooth_edges
from hmmsym.solver.averages.cuts import cuts_of
from hmmsym.solver.state import State
from hmmsym.symbolic.symbols import V, eta, x, y
from hmmsym.theory.graph import Graph
from hmmsym.theory.theorem import move
from hmmsym.threads import cached_property

_OfRowAndN = Callable[[np.ndarray, np.ndarray], np.ndarray]

_TRAVEL = 2  # deviations by which the inner Gaussian may move across one outer panel
_MOST_PARTS = 20  # further panels, beyond which cuts at the bends of the loss need fewer
_FURTHEST_TURN = 6  # deviations; a teacher's turn further out has too little mass to matter


class Stretch:
    """A smooth piece of the teacher in a standard normal x: constant + slope x + curve(x)."""

    def __init__(self, lo: sp.Expr, hi: sp.Expr, expr: sp.Expr, size: float = 1) -> None:
        self.lo, self.hi, self._expr = lo, hi, expr
        self.affine = not expr.diff(x).has(x)
        zero = sp.S.Zero
        self.constant, self.slope = (expr.subs(x, 0), expr.diff(x)) if self.affine else (zero, zero)
        self.curve = cache(lambda ar: ar.function([x], zero if self.affine else expr))
        self.span = max(float(lo), -REACH), min(float(hi), REACH)
        self.marks = np.empty(0)
        if not self.affine:
            self.marks = smooth_edges(self.curve(FLOAT), *self.span, bends(expr, x), size)

    @cached_property
    def turns(self) -> np.ndarray:
        """Where this piece stops rising or falling, as far out as that matters."""
        lo, hi = np.clip(self.span, -_FURTHEST_TURN, _FURTHEST_TURN)
        grid = np.union1d(self.marks.clip(lo, hi), np.linspace(lo, hi, 1001))
        return turning_points(self._expr, x, grid)

    def reach(self, size: float) -> float:
        """The deviations out to which this piece adds to the variance of labels of this size."""
        at = (
            np.union1d(self.marks, np.linspace(*self.span, 161))
            if self.span[0] < self.span[1]
            else np.zeros(0)
        )
        matters = abs(self.label(at, FLOAT)) * np.exp(-(at**2) / 4) > 1e-9 * size
        return abs(at[matters]).max(initial=0)

    def label(self, at: Array, ar: Arithmetic) -> Array:
        return ar.number(self.constant) + ar.number(self.slope) * at + self.curve(ar)(at)


class Inner(NamedTuple):
    """What places the inner Gaussian of each row, in floats; `scale` is its deviation."""

    state: State
    jitter: np.ndarray
    scale: np.ndarray
    seen: float

    def take(self, where: np.ndarray) -> "Inner":
        return Inner(self.state.take(where), self.jitter[where], self.scale[where], self.seen)


@dataclass(frozen=True)
class Outer:
    """The integral over one stretch of the teacher, of an inner mean along `graph`."""

    stretch: Stretch
    graph: Graph
    label_breaks: np.ndarray  #: labels at which the inner mean changes sharply
    further: float  #: deviations to go beyond a rule's radius

    def centre(
        self, state: State, jitter: Array, seen: Any, n: Array, ar: Arithmetic
    ) -> tuple[Array, Array, Array]:
        """The label, and the mean of omega - shift(y) in an exact and a small part."""
        label = self.stretch.label(n, ar) + jitter
        if self.graph.shift == y and self.stretch.affine:
            tilt = state.m0 * seen - ar.number(self.stretch.slope) + state.dm * seen
            return label, state.b0 - ar.number(self.stretch.constant), state.db + tilt * n - jitter
        shift = compiled_shift(self.graph.shift, ar)(label) if self.graph.shift != 0 else 0
        return label, state.b0, state.db + state.m * seen * n - shift

    def _position(self, inner: Inner, row: Array, n: Array, anchor: float = 0) -> np.ndarray:
        """The mean of the inner Gaussian, measured from an anchor of the loss."""
        here, jitter = inner.state.take(row), inner.jitter[row]
        _, base, rest = self.centre(here, jitter, inner.seen, n, FLOAT)
        return np.where(abs(base - anchor) < 1e-15 * abs(anchor), 0, base - anchor) + rest

    def edges(
        self, inner: Inner, rule: Rule, labelled: bool, places: Sequence[float]
    ) -> np.ndarray:
        """The panels of the outer integral for each row, if a readout breaks at these `places`."""
        count = len(inner.scale)
        outer = Rule(rule.order, rule.radius + self.further) if self.further else rule
        lo, hi = max(self.stretch.span[0], -outer.radius), min(self.stretch.span[1], outer.radius)
        fixed = np.concatenate([outer.envelope, self.stretch.marks])
        fixed = np.unique(np.clip(fixed, lo, max(lo, hi)))
        groups, sharp = [np.tile(fixed, (count, 1))], np.arange(count)
        if len(fixed) < 2:
            return groups[0]
        quarters = np.interp(np.arange(4 * len(fixed) - 3) / 4, np.arange(len(fixed)), fixed)
        if not labelled:
            # The inner mean is a Gaussian blur, and so is smooth on the scale of that Gaussian
            # whatever the loss. Where it is wide, a few equal parts of each panel resolve it.
            path = self._position(inner, sharp[:, None], quarters)
            travel = 4 * abs(np.diff(path)).reshape(count, -1, 4).max(axis=2)
            parts = np.maximum(np.ceil(travel / (_TRAVEL * inner.scale[:, None])), 1)
            wide = (parts - 1).sum(axis=1) <= _MOST_PARTS
            shares = np.arange(1, parts[wide].max(initial=1)) / parts[:, :, None]
            shares = np.where((shares < 1) & wide[:, None, None], shares, 0)
            groups.append((fixed[:-1, None] + np.diff(fixed)[:, None] * shares).reshape(count, -1))
            sharp = sharp[~wide]
        if sharp.size:
            found = self._crossings(inner.take(sharp), quarters, rule)
            groups.append(np.full((count, found.shape[1]), fixed[-1]))
            groups[-1][sharp] = found
        groups += [self.around(place, inner, quarters, rule) for place in places]
        return np.hstack(groups)

    def _crossings(self, inner: Inner, fine: np.ndarray, rule: Rule) -> np.ndarray:
        """Where the inner Gaussian passes a bend of the loss, within a `fine` grid of n."""
        state, jitter, scale, _ = inner
        count, groups = len(scale), [np.empty((len(scale), 0))]
        position, grid = partial(self._position, inner), np.tile(fine, (count, 1))
        if not self.stretch.affine or self.graph.shift not in (0, y):
            groups.append(_turns(position, grid, rule))
            grid = np.sort(np.hstack([grid, groups[-1]]), axis=1)
        if self.label_breaks.size:
            levels = self.label_breaks - jitter[:, None]
            groups.append(_cuts(lambda _, n: self.stretch.label(n, FLOAT), grid, levels, rule))
        compliance = state.V[:, None]
        for anchor, corners, curves in _landmarks(self.graph):
            ends, bends = (at + compliance * slope for at, slope in (corners, curves))
            sharp = ends[:, :, None] + scale[:, None, None] * rule.envelope
            levels = np.hstack([sharp.reshape(count, -1), bends])
            groups.append(_cuts(partial(position, anchor=anchor), grid, levels, rule))
        return np.hstack(groups)

    def around(self, place: float, inner: Inner, fine: np.ndarray, rule: Rule) -> np.ndarray:
        """Where the trained field passes a `place`, within a `fine` grid of n.

        A large V or a small sigma leaves that field little spread, so it passes abruptly.
        """
        shift, before = compiled_shift(self.graph.shift, FLOAT), untrained_field(self.graph, FLOAT)

        def label(row: Array, n: Array) -> np.ndarray:
            return self.stretch.label(n, FLOAT) + inner.jitter[row]

        def on_graph(row: Array, n: Array) -> np.ndarray:
            return place - shift(label(row, n))

        def beyond(row: Array, n: Array) -> np.ndarray:
            """The inner mean, less the untrained field that training would bring to `place`."""
            state = inner.state.take(row)
            return state.b + state.m * inner.seen * n - before(place, label(row, n), state.V)

        marks = [a + np.append(ends[0], bends[0]) for a, ends, bends in _landmarks(self.graph)]
        kinks = [float(kink) for kink in self.graph.kinks]  # that of an exact fit has no ends
        joints = np.tile(np.concatenate([kinks, *marks]), (len(inner.scale), 1))
        grid = np.tile(fine, (len(inner.scale), 1))
        found: list[np.ndarray] = []  # each search needs the turns and the cuts of those before
        for function, levels in (on_graph, joints), (beyond, np.outer(inner.scale, rule.envelope)):
            found.append(_turns(function, np.sort(np.hstack([grid, *found])), rule))
            found.append(_cuts(function, np.sort(np.hstack([grid, *found])), levels, rule))
        return np.hstack(found)


def _cuts(function: _OfRowAndN, grid: np.ndarray, levels: np.ndarray, rule: Rule) -> np.ndarray:
    """Each row's `crossings`, filled up with the end of the grid."""
    row, found = crossings(function, grid, levels)
    # Each rule rounds differently, so that two cannot agree on a misplaced cut.
    return pad(row, found * (1 + rule.order % 7 * 3e-16), len(grid), grid[0, -1])


def _turns(function: _OfRowAndN, grid: np.ndarray, rule: Rule) -> np.ndarray:
    """Where a function stops rising or falling."""
    lo, hi = grid[0, [0, -1]]

    def rise(row: np.ndarray, n: np.ndarray) -> np.ndarray:
        return function(row, np.minimum(n + 1e-6, hi)) - function(row, np.maximum(n - 1e-6, lo))

    return _cuts(rise, grid, np.zeros((len(grid), 1)), rule)


@cache
def untrained_field(graph: Graph, ar: Arithmetic, greatest: bool = False) -> Callable[..., Array]:
    """The least or the `greatest` omega whose proximal is x, given x, y and V."""
    slope = graph.slope(greatest=greatest).xreplace({eta: x - graph.shift})
    return ar.function([x, y, V], x - move(slope))


@cache
def compiled_shift(shift: sp.Expr, ar: Arithmetic) -> Any:
    return ar.function([y], shift)


@cache
def _landmarks(graph: Graph) -> list[tuple[float, np.ndarray, np.ndarray]]:
    """For each anchor: the (eta - anchor, slope) of the arcs' ends, and of their landmarks."""
    found: dict[float, tuple[set, set]] = {}
    for arc in graph.arcs:
        corners, curves = found.setdefault(float(arc.anchor), (set(), set()))
        cuts = cuts_of(arc)
        ends = [end for end in cuts.ends(FLOAT)(1.0) if np.isfinite(end)]
        marks = np.empty(0)
        if not arc.straight:
            marks, sizes = cuts.landmarks
            marks = marks[(sizes > 1e-2) & ((abs(marks) > 1e-8) | (marks == 0))]
        for points, group in ((ends, corners), (marks, curves)):
            group |= {
                (arc.run * p, float(cuts.local(FLOAT)(np.float64(p), 1.0)[0])) for p in points
            }
    return [
        (anchor, *(np.array(sorted(group)).reshape(-1, 2).T for group in groups))  # type: ignore[misc]
        for anchor, groups in found.items()
        if any(groups)
    ]
