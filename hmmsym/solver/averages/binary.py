"""The channel for labels +-1: one integral over the student's field for each label."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import sympy as sp

from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule, panels, resolve, sum_by
from hmmsym.solver.averages.arcs import LOSS, Rows, integrator
from hmmsym.solver.averages.base import NO_LOSS, Channel, Field, whole_line
from hmmsym.solver.averages.cuts import shape_of
from hmmsym.symbolic.pieces import Piece
from hmmsym.symbolic.symbols import x
from hmmsym.theory.graph import Arc, Graph
from hmmsym.theory.scaled import FACTORS

LABELS = (1, -1)


class Likelihood:
    """The probability of one label when the teacher's noisy field is Gaussian."""

    def __init__(self, teacher: list[Piece], label: int, deviation: float) -> None:
        self.parts = [Piece(p.lo, p.hi, (1 + label * p.expr) / 2) for p in teacher]
        self.breaks = np.array([float(p.hi) for p in self.parts[:-1]])
        self.stepped = not any(p.expr.has(x) for p in self.parts)
        self.functions = cache(lambda ar: [ar.function([x], p.expr) for p in self.parts])
        self.jumps = [
            (left.hi, right.expr - left.expr)
            for left, right in zip(self.parts, self.parts[1:], strict=False)
        ]
        marks = [np.empty(0)]
        if self.stepped:
            self.floor = self.parts[0].expr + sum(min(jump, 0) for _, jump in self.jumps)
        else:
            for part, function in zip(self.parts, self.functions(FLOAT), strict=True):
                lo, hi = max(float(part.lo), -40 * deviation), min(float(part.hi), 40 * deviation)
                if lo < hi:
                    marks.append(resolve(function, lo, hi))
        self.marks = np.concatenate(marks)
        self.side = 0  # +1 or -1 if the label occurs only above, or only below, a single step
        if self.stepped and len(self.jumps) == 1 and self.floor == 0:
            self.side = int(sp.sign(self.jumps[0][1]))

    def moments(self, mean: Array, spread: Array, rule: Rule) -> list[Array]:
        """The means of P(mean + spread z) times 1, z and z**2 - 1."""
        ar = rule.arithmetic
        if not self.stepped:
            flat = mean.ravel(), np.broadcast_to(spread, mean.shape).ravel()
            method = self._trapezoid if len(self.parts) == 1 else self._panels
            parts = [slice(k, k + 500) for k in range(0, max(mean.size, 1), 500)]
            table = np.concatenate([method(flat[0][k], flat[1][k], rule) for k in parts])
            return list(table.T.reshape(3, *mean.shape))
        plain, first, second = ar.number(self.floor), 0, 0
        for position, jump in self.jumps:
            size = ar.number(jump)
            above = (mean - ar.number(position)) / spread
            density = size * ar["phi"](above)
            plain = plain + abs(size) * ar["Phi"](above if size > 0 else -above)
            first, second = first + density, second - above * density
        return [plain, first, second]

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


@dataclass(frozen=True)
class _Weight:
    """Given xi, the teacher's noisy field has the mean `slope` xi and the deviation `spread`."""

    likelihood: Likelihood
    slope: Array
    spread: Array
    count: int

    @cached_property
    def _step(self) -> tuple[np.ndarray, np.ndarray]:
        """The xi per unit of the teacher's field, and the width in xi of a step of the teacher."""
        stretch = 1 / (FLOAT.array(self.slope)[:, None] + 1e-200)
        return stretch, FLOAT.array(self.spread)[:, None] * abs(stretch)

    def _trimmed(self, edges: np.ndarray, rule: Rule) -> np.ndarray:
        """Leave out the far side of a single step, where this label does not occur."""
        law, (stretch, width) = self.likelihood, self._step
        if not law.side:
            return edges
        side = np.sign(stretch) * law.side
        end = np.minimum(side * law.breaks[0] * stretch - rule.radius * width, 0)
        return side * np.maximum(side * edges, end)

    def span(self, rule: Rule) -> tuple[np.ndarray, Array]:
        ends = self._trimmed(np.array([-rule.radius, rule.radius]), rule)
        return ends, 1 / np.hypot(1, 1 / self._step[1])

    def edges(self, rule: Rule) -> tuple[np.ndarray, Array]:
        law, radius, (stretch, width) = self.likelihood, rule.radius, self._step
        groups = [rule.envelope + 0 * width]
        # A step about as wide as the Gaussian needs no panels of its own.
        sharp = width < 0.8
        if sharp.any():
            steps = [k * stretch + width * rule.envelope for k in law.breaks]
            groups.append(np.where(sharp, np.hstack([*steps, law.marks * stretch]), radius))
        edges = np.minimum(np.maximum(np.concatenate(groups, axis=1), -radius), radius)
        edges.sort(axis=1)
        return self._trimmed(edges, rule), np.minimum(width, 1)

    def values(self, row: np.ndarray, at: Array, density: Array, rule: Rule) -> list[Array]:
        mean, spread = self.slope[row] * at, self.spread[row]
        plain, first, second = self.likelihood.moments(mean, spread, rule)
        plain = plain * density
        if self.count == 1:
            return [plain]
        first = first * density
        return [plain, plain * at, plain * (at * at - 1), first, first * at, second * density]


def _field_at(arc: Arc, eta: Array, V: Array, ar: Arithmetic) -> Array:
    """The omega whose proximal is `eta`, on a smooth arc."""
    if abs(eta) == np.inf:
        return eta
    return eta + V * shape_of(arc).local(ar)(eta - ar.number(arc.anchor), 0)[0]


class BinaryChannel(Channel):
    """`graphs` holds the loss for the labels +1 and -1."""

    @cached_property
    def likelihoods(self) -> list[Likelihood]:
        deviation = float(sp.sqrt(self.task.rho + self.task.noise))
        return [Likelihood(self.teacher, label, deviation) for label in LABELS]

    def anchors(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        return [], [kink for graph in self.graphs for kink in graph.kinks]

    def quadratic(self) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        plus, minus = map(whole_line, self.graphs)
        if plus is None or minus is None or plus[0] != minus[0]:
            return None
        return plus[0], (plus[1] + minus[1]) / 2, (plus[1] - minus[1]) / 2

    def _geometry(self, field: Field, ar: Arithmetic) -> tuple[Array, ...]:
        """sqrt(Q), the cosine and sine of the angle to the teacher, and the teacher's spread."""
        scale = ar["sqrt"](field.m**2 + field.sigma**2)
        cos, sin = field.m / scale, field.sigma / scale
        spread = ar["sqrt"](ar.number(self.task.rho) * sin * sin + ar.number(self.task.noise))
        return scale, cos, sin, spread

    def _rows(self, k: int, field: Field, geometry: tuple, count: int, ar: Arithmetic) -> Rows:
        scale, cos, _, spread = geometry
        slope = ar["sqrt"](ar.number(self.task.rho)) * cos
        weight = _Weight(self.likelihoods[k], slope, spread, count)
        return Rows(field.V, 0 * scale, field.b0, field.db, scale, weight)

    def table(self, field: Field, rule: Rule) -> np.ndarray:
        ar = rule.arithmetic
        _, c, s, spread = geometry = self._geometry(field, ar)
        # By symmetry the label -1 mirrors the label +1 in every average that is used.
        labels = 1 if self.symmetric else 2
        rows = [self._rows(k, field, geometry, 6, ar) for k in range(labels)]
        sums = (2 // labels) * sum(
            integrator(arc, FACTORS)(rows[k], rule)
            for k in range(labels)
            for arc in self.graphs[k].arcs
        )
        # With xi' normal to xi: n = c xi + s xi', z = s xi - c xi', and k xi' is the part of the
        # teacher's standardised spread that is not label noise.
        k = ar["sqrt"](ar.number(self.task.rho)) * s / spread
        cc, ss, cs, o = c * c, s * s, c * s, 0 * c
        turn = np.array(
            [
                [o + 1, o, o, o + 1, o, o],
                [o, c, s, o, o, o],
                [o, o, o, cc, cs, ss],
                [o, s * k, -c * k, o, o, o],
                [o, o, o, 2 * cs * k, (ss - cc) * k, -2 * cs * k],
                [o, o, o, ss * k * k, -cs * k * k, cc * k * k],
            ]
        )
        return sums @ turn.transpose(2, 0, 1)

    @cached_property
    def _wrong(self) -> list[list[Piece]]:
        """For each label, where the readout gives the other."""
        parts = self.readout
        if any(limit.escapes for limit in self.limits):  # a diverging field sees only the ends
            zero = sp.S.Zero
            parts = (Piece(-sp.oo, zero, parts[0].expr), Piece(zero, sp.oo, parts[-1].expr))
        return [[part for part in parts if part.expr != label] for label in LABELS]

    @cached_property
    def _mirrored(self) -> bool:
        """Whether the errors on the label -1 mirror those on the label +1."""
        plus, minus = ([(p.lo, p.hi) for p in wrong] for wrong in self._wrong)
        return self.symmetric and plus == [(-hi, -lo) for lo, hi in minus[::-1]]

    def errors(self, field: Field, rule: Rule) -> dict[str, Array]:
        ar = rule.arithmetic
        geometry = self._geometry(field, ar)
        labels = 1 if self._mirrored else 2
        rows = [self._rows(k, field, geometry, 1, ar) for k in range(labels)]
        wrong = [(k, part) for k in range(labels) for part in self._wrong[k]]

        def mistakes(graphs: tuple[Graph, ...], rule: Rule = rule) -> Array:
            total = 0 * field.V
            for k, part in wrong:
                graph, window = graphs[k], (ar.number(part.lo), ar.number(part.hi))
                if len(graph.arcs) == 1 and not graph.arcs[0].straight:
                    # The proximal increases, so a window on eta is one on omega.
                    lo, hi = (_field_at(graph.arcs[0], end, field.V, ar) for end in window)
                    graph, window = NO_LOSS, (lo, hi)
                for arc in graph.arcs:
                    total = total + integrator(arc, (sp.S.One,))(rows[k], rule, window)[:, 0, 0]
            return (2 // labels) * total

        if self._mirrored and self._orthant is not None:
            first, jump = map(ar.number, self._orthant)
            slope = geometry[1] * ar["sqrt"](ar.number(self.task.rho))
            test = first + jump * ar["atan2"](geometry[3], slope) / ar.number(sp.pi)
        else:
            test = mistakes((NO_LOSS, NO_LOSS))
        train = mistakes(self.graphs)
        if ar.exact and 0 < train.min() < 1e-3:  # its digits lie further out in the tail
            reach = (rule.radius**2 - 2 * float(ar["log"](train.min()))) ** 0.5
            wider = Rule(int(rule.order * reach / rule.radius) + 8, reach, ar)
            train = mistakes(self.graphs, wider)
        loss = sum(
            integrator(arc, (LOSS,))(rows[k], rule)[:, 0, 0]
            for k in range(labels)
            for arc in self.graphs[k].arcs
        )
        return {"test_error": test, "train_error": train, "data_loss": (2 // labels) * loss}

    @cached_property
    def _orthant(self) -> tuple[sp.Expr, sp.Expr] | None:
        """If teacher and readout both rise in one step at zero, the error is affine in an angle."""
        law, windows = self.likelihoods[0], [(p.lo, p.hi) for p in self._wrong[0]]
        if law.stepped and len(law.jumps) == 1 and law.jumps[0][1] > 0 and windows == [(-sp.oo, 0)]:
            return law.floor, law.jumps[0][1]
        return None
