"""The law of a binary label in numbers, as a weight in the averages over the student's field."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.scales import bends
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array, where
from hmmsym.numerics.quadrature import REACH, Rule, panels, smooth_edges, sum_by
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import omega0, x
from hmmsym.theory.labels import Jump, chance, jumps, label_chance
from hmmsym.threads import cached_property


@lru_cache(maxsize=256)
def _closed_form(teacher: sp.Expr, label: int, ar: Arithmetic, count: int) -> Callable[..., Any]:
    """By Stein's lemma, the means against z and z**2 - 1 are slopes in the mean."""
    spread = sp.Symbol("spread", positive=True)
    Z = stable(label_chance(teacher, sp.S(label), omega0, spread))
    return ar.compile([omega0, spread], [Z.diff(omega0, k) * spread**k for k in range(count)])


def _in_xi(slope: Array, spread: Array, blur: float) -> tuple[Array, Array]:
    """A unit of the teacher's field, and the width of a step of the teacher that has this blur."""
    stretch = 1 / (slope + 1e-200)
    return stretch, (np.hypot(spread, blur**0.5) if blur else spread) * abs(stretch)


class Likelihood:
    """The probability of one label when the teacher's noisy field is Gaussian.

    A teacher made of steps has the closed form that is shown. Any other is integrated, on panels
    cut at its `marks`. `deviation` is that of the teacher's noisy field.
    """

    def __init__(self, teacher: sp.Expr, label: int, deviation: float) -> None:
        self.teacher, self.label, self.deviation = teacher, label, deviation
        self.parts = [Piece(p.lo, p.hi, stable(chance(label, p.expr))) for p in pieces(teacher, x)]
        self.functions = cache(lambda ar: [ar.function([x], p.expr) for p in self.parts])
        found = jumps(label * teacher)
        self.closed = found is not None
        self.start, self.steps = (found.start, found.steps) if found else (sp.nan, ())
        breaks = self.steps or [Jump(sp.nan, part.hi, sp.S.Zero) for part in self.parts[:-1]]
        self.breaks = [(float(jump.threshold), float(jump.blur)) for jump in breaks]
        self.side = 0  # +1 or -1 if the label occurs only above, or only below, a single step
        if len(self.steps) == 1 and 0 in (self.start, self.start + self.steps[0].size):
            self.side = int(sp.sign(self.steps[0].size))
        self.least_blur = min((blur for _, blur in self.breaks), default=0)
        self.span = FLOAT.in_rows(self._span)

    def _span(self, slope: Array, spread: Array, radius: float) -> tuple[Array, Array, Array]:
        """The range of xi where the label occurs, and the least width of its density there."""
        stretch, width = _in_xi(slope, spread, self.least_blur)
        finest = 1 / np.hypot(1, 1 / width)
        if not self.side:
            return -radius, radius, finest
        # Beyond a single step, its tail and the density multiply to a Gaussian of width `finest`.
        centre = self.side * self.breaks[0][0] * abs(stretch) / (1 + width * width)
        kept = np.minimum(np.maximum(radius * finest - centre, 0), radius)
        if_above = self.side * stretch > 0
        return -where(if_above, kept, radius), where(if_above, radius, kept), finest

    @cached_property
    def marks(self) -> np.ndarray:
        """Edges of panels in the teacher's field, on each of which the chance is nearly flat."""
        found, reach = [np.empty(0)], REACH * self.deviation
        for part, function in zip(self.parts, self.functions(FLOAT), strict=True):
            if part.expr.has(x):
                lo, hi = np.clip([float(part.lo), float(part.hi)], -reach, reach)
                found.append(smooth_edges(function, lo, hi, bends(part.expr, x)))
        return np.concatenate(found)

    def at(self, field: np.ndarray) -> np.ndarray:
        """The chance of the label at given values of the teacher's noisy field."""
        before = [field < float(part.hi) for part in self.parts]
        return np.select(before, [function(field) for function in self.functions(FLOAT)])

    def moments(self, mean: Array, spread: Array, rule: Rule, count: int) -> list[Array]:
        """The means of P(mean + spread z) times the first `count` of 1, z and z**2 - 1."""
        if self.closed:
            return _closed_form(self.teacher, self.label, rule.arithmetic, count)(mean, spread)
        flat = mean.ravel(), np.broadcast_to(spread, mean.shape).ravel()
        method = self._trapezoid if len(self.parts) == 1 else self._panels
        parts = [slice(k, k + 500) for k in range(0, max(mean.size, 1), 500)]
        table = np.concatenate([method(flat[0][k], flat[1][k], rule) for k in parts])
        return list(table.T.reshape(3, *mean.shape)[:count])

    def _trapezoid(self, mean: Array, spread: Array, rule: Rule) -> np.ndarray:
        """For a smooth teacher equal steps converge geometrically, with fewer nodes than panels."""
        ar = rule.arithmetic
        finest = 2.5 * np.diff(self.marks).min() / rule.order / FLOAT.array(spread)
        counts = 4 * np.ceil(rule.radius / np.minimum(finest, 5 / rule.radius) / 4).astype(int)
        table = np.empty((len(mean), 3), ar.dtype)
        for count in np.unique(counts):
            chosen = counts == count
            if count > 20 * rule.order:
                table[chosen] = self._panels(mean[chosen], spread[chosen], rule)
                continue
            step = ar.number(rule.radius) / int(count)
            z = ar.array(np.arange(-count, count + 1)) * step
            density = ar["phi"](z) * step
            values = self.functions(ar)[0](mean[chosen, None] + spread[chosen, None] * z)
            table[chosen] = values @ np.array([density, density * z, density * (z * z - 1)]).T
        return table

    def _panels(self, mean: Array, spread: Array, rule: Rule) -> np.ndarray:
        ar, table = rule.arithmetic, 0
        marks = (self.marks - FLOAT.array(mean)[:, None]) / FLOAT.array(spread)[:, None]
        edges = np.hstack([np.tile(rule.envelope, (len(mean), 1)), marks])
        edges = np.clip(edges, -rule.radius, rule.radius)
        for part, function in zip(self.parts, self.functions(ar), strict=True):
            lo, hi = ((ar.number(end) - mean) / spread for end in (part.lo, part.hi))
            row, z, width = panels(edges, lo, hi, rule)
            mass = function(mean[row] + spread[row] * z) * ar["phi"](z) * width
            sums = np.array([mass, mass * z, mass * (z * z - 1)]).sum(axis=1).T
            table = table + sum_by(row, sums, len(mean))
        return np.asarray(table)


class LabelWeight:
    """Given xi, the teacher's noisy field has the mean `slope` xi and the deviation `spread`.

    There are `count` weights: the chance of the label alone, or with five of its moments.
    """

    def __init__(self, likelihood: Likelihood, slope: Array, spread: Array, count: int) -> None:
        self.likelihood, self.slope, self.spread, self.count = likelihood, slope, spread, count

    def span(self, rule: Rule) -> np.ndarray:
        return self.likelihood.span(FLOAT.array(self.slope), FLOAT.array(self.spread), rule.radius)

    def edges(self, rule: Rule) -> tuple[np.ndarray, Array]:
        law, radius = self.likelihood, rule.radius
        slope, spread = (FLOAT.array(a)[:, None] for a in (self.slope, self.spread))
        stretch, width = _in_xi(slope, spread, law.least_blur)
        groups = [rule.envelope + 0 * width]
        # A step about as wide as the Gaussian needs no panels of its own.
        sharp = width < 0.8
        if sharp.any():
            steps = [
                at * stretch + _in_xi(slope, spread, blur)[1] * rule.envelope
                for at, blur in law.breaks
            ]
            marks = [] if law.closed else [law.marks * stretch]
            groups.append(np.where(sharp, np.hstack([radius + 0 * width, *steps, *marks]), radius))
        lo, hi, _ = self.span(rule)[:, :, None]
        edges = np.minimum(np.maximum(np.concatenate(groups, axis=1), lo), hi)
        edges.sort(axis=1)
        return edges, np.minimum(width, 1)

    def values(self, row: Array, at: Array, density: Array, rule: Rule) -> list[Array]:
        mean, spread = self.slope[row] * at, self.spread[row]
        if self.count == 1:
            return [self.likelihood.moments(mean, spread, rule, 1)[0] * density]
        plain, first, second = self.likelihood.moments(mean, spread, rule, 3)
        plain, first = plain * density, first * density
        return [plain, plain * at, plain * (at * at - 1), first, first * at, second * density]
