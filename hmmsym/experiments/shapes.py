"""A convex loss at given labels, as the smooth pieces that the minimisers work on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import pieces
from hmmsym.analysis.scales import extent
from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import x, y
from hmmsym.threads import exclusive

Rows = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Shape:
    """One row for each piece and one column for each sample.

    `edges` has one row more, from -inf to inf. `slope` and `curvature` take a point of each piece.
    """

    edges: np.ndarray
    slope: Rows
    curvature: Rows
    flat: np.ndarray  #: whether the piece is constant

    def slope_at(self, fields: np.ndarray) -> np.ndarray:
        """The loss's slope at each sample's field."""
        piece = np.sum(fields >= self.edges[1:-1], axis=0)
        return self.slope(np.broadcast_to(fields, self.flat.shape))[piece, np.arange(len(fields))]


@lru_cache(maxsize=64)
@exclusive
def _compiled(expr: sp.Expr) -> tuple[Callable, Callable, Callable, list[bool]]:
    parts = pieces(stable(expr), x)
    points = [sp.Dummy(real=True) for _ in parts]
    slopes = [stable(p.expr).diff(x).xreplace({x: z}) for p, z in zip(parts, points, strict=True)]
    curvatures = [slope.diff(z) for slope, z in zip(slopes, points, strict=True)]
    return (
        FLOAT.compile([y], [part.hi for part in parts[:-1]]),
        FLOAT.compile([*points, y], slopes),
        FLOAT.compile([*points, y], curvatures),
        [slope == 0 for slope in slopes],
    )


@lru_cache(maxsize=64)
@exclusive
def for_class(expr: sp.Expr, label: int) -> sp.Expr:
    """The loss of one class, which may have a form that cancels less than the general one."""
    return stable(expr.xreplace({y: sp.Integer(label)}))


def is_binary(labels: np.ndarray) -> bool:
    return bool(np.all(abs(labels) == 1))


def shape(expr: sp.Expr, labels: np.ndarray) -> Shape:
    """Split the loss `expr` at each label."""
    if not is_binary(labels):
        return _shape(expr, labels)
    plus, minus = (_shape(for_class(expr, s), labels) for s in (1, -1))
    count = max(len(plus.flat), len(minus.flat))
    plus, minus, positive = _padded(plus, count), _padded(minus, count), labels > 0
    return Shape(
        np.where(positive, plus.edges, minus.edges),
        lambda z: np.where(positive, plus.slope(z), minus.slope(z)),
        lambda z: np.where(positive, plus.curvature(z), minus.curvature(z)),
        np.where(positive, plus.flat, minus.flat),
    )


def _shape(expr: sp.Expr, labels: np.ndarray) -> Shape:
    knots, slopes, curvatures, flat = _compiled(expr)
    zero = np.zeros(len(labels))

    def rows(function: Callable) -> Rows:
        def evaluate(z: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                return np.array([row + zero for row in function(*z, labels)])

        return evaluate

    edges = np.array([edge + zero for edge in (-np.inf, *knots(labels), np.inf)])
    return Shape(edges, rows(slopes), rows(curvatures), np.array(flat)[:, None] & (zero == 0))


def _padded(short: Shape, count: int) -> Shape:
    """Cut the last piece until there are `count`, so that both labels have as many."""
    own = len(short.flat)
    if own == count:
        return short
    last = short.edges[-2] if own > 1 else np.zeros_like(short.edges[0])
    cuts = last + np.arange(1, count - own + 1)[:, None]

    def rows(function: Rows) -> Rows:
        return lambda z: np.array(
            [*function(z[:own]), *(function(np.array([*z[: own - 1], r]))[-1] for r in z[own:])]
        )

    edges = np.concatenate([short.edges[:-1], cuts, short.edges[-1:]])
    flat = short.flat[np.minimum(np.arange(count), own - 1)]
    return Shape(edges, rows(short.slope), rows(short.curvature), flat)


def distance(lo: np.ndarray, hi: np.ndarray) -> Shape:
    """The distance of the field from [lo, hi]: a point, an interval or a half-line."""
    if np.all(lo == hi):
        knots, slopes = [lo], [-np.ones_like(lo), np.ones_like(lo)]
    elif np.all(np.isinf(lo) | np.isinf(hi)):
        knots, slopes = [np.where(np.isinf(lo), hi, lo)], [-1.0 * np.isfinite(lo), np.isfinite(hi)]
    else:
        knots = [np.where(np.isinf(lo), hi - 1, lo), np.where(np.isinf(hi), lo + 1, hi)]
        slopes = [-1.0 * np.isfinite(lo), np.zeros_like(lo), np.isfinite(hi)]
    far, table = np.full_like(lo, np.inf), np.array(slopes, float)
    return Shape(np.array([-far, *knots, far]), lambda z: table, np.zeros_like, table == 0)


def bottom(loss: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The interval on which each sample's loss is least. Both ends are infinite if it has none."""
    slope, right = loss.slope_at, np.full(loss.edges.shape[1], 1e12)
    left = -right
    # An overflow gives NaN, and happens only on a side where the loss rises.
    falls_right, falls_left = slope(right) <= 1e-300, slope(left) >= -1e-300
    for _ in range(110):
        middle = (left + right) / 2
        value = slope(middle)
        past = np.where(np.isnan(value), middle > 0, value > 0)
        left, right = np.where(past, left, middle), np.where(past, middle, right)
    point = np.where(falls_right, np.inf, np.where(falls_left, -np.inf, right))
    level = loss.flat.any(axis=0)
    lo = np.where(loss.flat, loss.edges[:-1], np.inf).min(axis=0)
    hi = np.where(loss.flat, loss.edges[1:], -np.inf).max(axis=0)
    return np.where(level, lo, point), np.where(level, hi, point)


def far_out(expr: sp.Expr, label: int, side: int) -> tuple[sp.Expr, sp.Expr]:
    """The last piece of a class's loss on one side, and a field beyond all of its bends."""
    last = pieces(for_class(expr, label), x)[-1 if side > 0 else 0]
    return last.expr, side * 10**4 * sp.Rational(f"{extent(last.expr, x, last.lo, last.hi):.3g}")


@lru_cache(maxsize=64)
@exclusive
def tail_margin(expr: sp.Expr, label: int, side: int) -> float:
    """The margin that a class is given as lam -> 0, if its loss falls like exp(-(x/margin)**k)."""
    tail, far = far_out(expr, label, side)
    a, b, c = (
        float(sp.log(abs(tail.diff(x).evalf(20, subs={x: k * far}, maxn=4000)))) for k in (1, 2, 4)
    )
    power = np.log2((b - c) / (a - b))
    if not power > 0.2:
        raise InputError(
            "this loss falls more slowly than an exponential, so on separable data lam = 0 is "
            "not the hard-margin classifier; give a small positive lam"
        )
    return float(abs(far) * (a - b) ** (-1 / power))
