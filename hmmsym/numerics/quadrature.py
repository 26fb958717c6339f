"""Panels of quadrature nodes, laid out afresh for each point around its own features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import mpmath
import numpy as np
from numpy.polynomial import legendre

from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT, MP, Arithmetic, Array
from hmmsym.threads import cached_property

REACH = 40
"""Standard deviations beyond which the normal density underflows."""

_MOST_PANELS = 1000  # to halve at once; a wave needs that many, and may then stay a little rough


@cache
def _legendre(order: int, digits: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]. NumPy's own lose a few digits, so all are polished."""
    with mpmath.workdps((digits or 16) + 10):
        nodes = MP.array(legendre.leggauss(order)[0])[:, None]
        for _ in range(2 + int(np.log2((digits or 16) / 10))):
            before, value = 1, nodes
            for k in range(2, order + 1):
                before, value = value, ((2 * k - 1) * nodes * value - (k - 1) * before) / k
            slope = order * (before - nodes * value) / (1 - nodes**2)
            nodes = nodes - value / slope
        pair = (nodes + 1) / 2, 1 / ((1 - nodes**2) * slope**2)
    return pair if digits else (FLOAT.array(pair[0]), FLOAT.array(pair[1]))


@cache
def _midpoints(order: int, arithmetic: Arithmetic, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally spaced nodes and their weights on [0, 1], at the present number of `digits`."""
    step = np.full((1, 1), arithmetic.number(1) / order)
    return np.arange(0.5, order)[:, None] * step, step


@dataclass(frozen=True)
class Rule:
    """Nodes to a panel, and the standard deviations beyond which a Gaussian is dropped.

    A rule with a `stride` may space its nodes equally, in panels that many deviations wide.
    """

    order: int
    radius: float
    arithmetic: Arithmetic = FLOAT
    stride: float = 0

    @classmethod
    def precise(cls, digits: int) -> "Rule":
        return cls(int(0.75 * digits) + 5, float(np.sqrt(4.61 * digits)) + 2, MP, stride=11)

    @cached_property
    def envelope(self) -> np.ndarray:
        """Panel edges for a standard normal."""
        half = np.append(np.arange(0, self.radius - 1, 2.5), self.radius)
        return np.concatenate([-half[:0:-1], half])

    def even_nodes(self) -> tuple[np.ndarray, Array]:
        return _midpoints(self.order, self.arithmetic, self.arithmetic.digits)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return _legendre(self.order, mpmath.mp.dps if self.arithmetic.exact else None)


# Each rule is checked by the next.
RULES = (
    *(Rule(4, 6, stride=7), Rule(11, 8, stride=9.3), Rule(14, 10.5, stride=10.2)),
    *(Rule(20, 13, stride=12), Rule(32, 17.5), Rule(64, 25)),
)


def panels(
    edges: np.ndarray, lo: Array, hi: Array, rule: Rule, even: np.ndarray | None = None
) -> tuple[np.ndarray, Array, Array]:
    """Cover the part of [lo, hi] that each row of float `edges` spans.

    Returns the row of each panel, and its nodes and weights in a column. The ends lo and hi
    are kept exactly, in the rule's arithmetic. Rows marked in `even` get equally spaced nodes.
    """
    low, high = FLOAT.array(lo)[:, None], FLOAT.array(hi)[:, None]
    edges = np.minimum(np.maximum(edges, low), high)
    edges.sort(axis=1)
    row, column = (edges[:, 1:] > edges[:, :-1]).nonzero()
    if rule.arithmetic.exact:
        inner = np.where(edges >= high, hi[:, None], MP.array(edges))
        edges = np.where(edges <= low, lo[:, None], inner)
    left = edges[row, column]
    width = edges[row, column + 1] - left
    if even is None:
        nodes, weights = rule.nodes()
    elif even.all():
        nodes, weights = rule.even_nodes()
    else:
        pairs = zip(rule.even_nodes(), rule.nodes(), strict=True)
        nodes, weights = (np.where(even[row], spaced, gauss) for spaced, gauss in pairs)
    return row, left + width * nodes, width * weights


def equal_panels(
    first: np.ndarray, width: np.ndarray, counts: np.ndarray, rule: Rule
) -> tuple[np.ndarray, Array, Array]:
    """The same for `counts` panels of one width in each row, with equally spaced nodes."""
    row = np.arange(len(counts)).repeat(counts)
    place = np.arange(len(row)) - row.searchsorted(row)
    first, width = rule.arithmetic.array(first[row]), rule.arithmetic.array(width[row])
    nodes, weights = rule.even_nodes()
    return row, first + width * (place + nodes), width * weights


def sum_by(row: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Add up the leading axis of `values` within each of `count` sorted groups."""
    if count == 1 and row.size:  # a single point, whose time is all in the number of calls
        return np.add.reduceat(values, [0])
    bounds = row.searchsorted(np.arange(count + 1))
    filled = bounds[1:] > bounds[:-1]
    if count and filled.all():
        return np.add.reduceat(values, bounds[:-1])
    total = np.zeros((count, *values.shape[1:]), values.dtype)
    if row.size:
        total[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return total


def truncated_moments(lo: Array, hi: Array, count: int, arithmetic: Arithmetic) -> list[Array]:
    """The integrals of x**k phi(x) from lo to hi, for k below `count`."""
    cdf, pdf = arithmetic["Phi"], arithmetic["phi"]
    far = 10 * arithmetic.digits
    lo, hi = (np.minimum(np.maximum(end, -far), far) for end in (lo, hi))
    side = np.where(lo > 0, -1, 1)  # a difference of upper tails keeps its digits
    at_lo, at_hi = pdf(lo), pdf(hi)
    moments = [side * (cdf(side * hi) - cdf(side * lo)), at_lo - at_hi]
    for k in range(2, count):
        at_lo, at_hi = at_lo * lo, at_hi * hi
        moments.append((k - 1) * moments[-2] + at_lo - at_hi)
    return moments


def smooth_edges(
    function: Callable[[Array], Array],
    lo: float,
    hi: float,
    bends: Iterable[tuple[float, float]],
    size: float = 1,
) -> np.ndarray:
    """Edges that cut [lo, hi] into panels on which `function` is nearly a low polynomial.

    Panels are halved down to each of the `bends`, given by centre and width, whatever their nodes
    see: a narrow bump lies between all nodes. Values far below `size` need fewer digits.
    """
    if not lo < hi:
        return np.empty(0)
    nodes = legendre.leggauss(16)[0]
    tail = np.linalg.inv(legendre.legvander(nodes, 15))[10:].T
    centres, widths = np.reshape(list(bends), (-1, 2)).T[:, :, None]
    start = np.linspace(lo, hi, 5)
    left, width, edges = start[:-1], np.diff(start), [start]
    for _ in range(80):
        values = function(left[:, None] + width[:, None] * (nodes + 1) / 2)
        roughness = abs(values @ tail).max(axis=1) / np.maximum(abs(values).max(axis=1), size / 100)
        rough = roughness > 1e-7
        beside = abs(left + width / 2 - centres) < 0.6 * width
        rough |= (beside & (width > 8 * widths)).any(axis=0)
        rough &= width > 1e-14 * abs(left)  # floats cannot place a finer edge
        if rough.sum() >= _MOST_PANELS and roughness.max() > 0.1:
            raise ConvergenceError("the teacher varies too quickly to integrate; use a simpler one")
        if not 0 < rough.sum() < _MOST_PANELS:
            break
        left, width = left[rough], width[rough] / 2
        edges.append(left + width)
        left, width = np.concatenate([left, left + width]), np.tile(width, 2)
    return np.unique(np.concatenate(edges))


def crossings(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray], grid: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and points at which function(row, point) crosses any of that row's `levels`.

    Each row of `grid` must cut the function into monotone stretches.
    """
    above = function(np.arange(len(grid))[:, None], grid)[:, :, None] > levels[:, None, :]
    row, cell, which = np.nonzero(above[:, 1:] != above[:, :-1])
    left, right = grid[row, cell], grid[row, cell + 1]
    level, falling = levels[row, which][:, None], above[row, cell, which][:, None]
    inner = np.arange(1, 16)
    for _ in range(13):
        width = (right - left) / 16
        trial = left[:, None] + width[:, None] * inner
        left = left + width * np.sum((function(row[:, None], trial) > level) == falling, axis=1)
        right = left + width
    return row, left


def pad(row: np.ndarray, values: np.ndarray, count: int, fill: float) -> np.ndarray:
    """Spread `values` with sorted row numbers into a rectangle."""
    column = np.arange(len(row)) - np.searchsorted(row, row)
    table = np.full((count, column.max(initial=-1) + 1), fill, float)
    table[row, column] = values
    return table
