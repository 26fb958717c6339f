"""The channel for labels +-1: one integral over the student's field for each label."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.scales import bends, extent
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule
from hmmsym.solver import floors
from hmmsym.solver.averages.arcs import LOSS, Integrator, Rows, integrator
from hmmsym.solver.averages.base import NO_LOSS, ChannelAverages, confirmed, whole_line
from hmmsym.solver.averages.likelihood import LabelWeight, Likelihood
from hmmsym.solver.state import State
from hmmsym.symbolic import symbols as s
from hmmsym.theory import scaled, theorem
from hmmsym.theory.graph import Graph, t
from hmmsym.theory.labels import chance
from hmmsym.threads import cached_property

LABELS = (1, -1)

_RARE = 1e-6  # a class rarer than this is confirmed as if it had this share


@cache
def _geometry(ar: Arithmetic) -> Callable[..., Any]:
    """sqrt(Q); and given xi, the slope of the teacher's noisy field in it, and its deviation."""
    slope, variance = scaled.teacher_given_student()
    outputs = [sp.sqrt(scaled.m**2 + scaled.sigma**2), slope, sp.sqrt(variance + s.Delta)]
    return ar.compile_rows([scaled.m, scaled.sigma, s.rho, s.Delta], outputs)


@cache
def _from_sums(ar: Arithmetic) -> Callable[..., Any]:
    """The channel's rows, from means against xi and the teacher's standardised deviation zeta.

    n and z are xi and a normal across it, turned by the angle to the teacher. `share` is the
    correlation of zeta with that normal, which noise lowers.
    """
    cos, sin, share = sp.symbols("cos sin share", real=True)
    directions = [(cos, sin), (share * sin, -share * cos)]
    given, moments = scaled.moments_in(sp.S.Zero, sp.S.One, directions)
    sums = sp.symarray("H", (len(scaled.FACTORS), len(given)), real=True)
    table = [
        moment.xreplace(dict(zip(given, row, strict=True))) for row in sums for moment in moments
    ]
    rows = scaled.from_table().xreplace(dict(zip(scaled.TABLE, table, strict=True)))
    return ar.compile([scaled.sigma, cos, sin, share, *sums.flat], list(rows))


class BinaryAverages(ChannelAverages):
    """`graphs` holds the loss for the labels +1 and -1."""

    @cached_property
    def readout(self) -> tuple[Piece, ...]:
        return pieces(self.task.readout, s.x)

    @cached_property
    def likelihoods(self) -> list[Likelihood]:
        deviation = float(sp.sqrt(self.task.rho + self.task.noises.field))
        return [Likelihood(self.task.teacher, label, deviation) for label in LABELS]

    @cached_property
    def field_size(self) -> float:
        """How far from zero the loss bends, to the nearest power of ten."""
        arcs = [arc for graph in self.graphs for arc in graph.arcs]
        reaches = [abs(float(arc.anchor)) for arc in arcs]
        reaches += [extent(arc.value, t) for arc in arcs if bends(arc.value, t)]
        return 10.0 ** round(math.log10(max(reaches) or 1))

    def anchors(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        return [], [kink for graph in self.graphs for kink in graph.kinks]

    def quadratic(self) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        plus, minus = map(whole_line, self.graphs)
        if plus is None or minus is None or plus[0] != minus[0]:
            return None
        return plus[0], (plus[1] + minus[1]) / 2, (plus[1] - minus[1]) / 2

    def _geometry(self, state: State, ar: Arithmetic) -> tuple[Array, Array, Array]:
        rho, noise = ar.number(self.task.rho), ar.number(self.task.noises.field)
        scale, slope, spread = _geometry(ar)(state.m, state.sigma, rho, noise)
        return scale, slope, spread

    def _rows(self, k: int, state: State, geometry: tuple, count: int) -> Rows:
        scale, slope, spread = geometry
        weight = LabelWeight(self.likelihoods[k], slope, spread, count)
        return Rows(state.V, 0 * scale, state.b0, state.db, scale, weight)

    @cached_property
    def _integrators(self) -> list[list[Integrator]]:
        return [[integrator(arc, scaled.FACTORS) for arc in graph.arcs] for graph in self.graphs]

    def integrated(self, state: State, rule: Rule) -> np.ndarray:
        ar = rule.arithmetic
        scale, _, spread = geometry = self._geometry(state, ar)
        # By symmetry the label -1 mirrors the label +1 in every average that is used.
        labels = 1 if self.symmetric else 2
        rows = [self._rows(k, state, geometry, 6) for k in range(labels)]
        sums: Array = (2 // labels) * sum(
            along(rows[k], rule) for k in range(labels) for along in self._integrators[k]
        )

        def turned(m: Array, sigma: Array, scale: Array, spread: Array, sums: Array) -> list[Array]:
            cos, sin = m / scale, sigma / scale
            share = ar["sqrt"](ar.number(self.task.rho)) * sin / spread
            return _from_sums(ar)(sigma, cos, sin, share, *sums.T)

        table = sums.reshape(len(scale), -1)
        return ar.in_rows(turned)(state.m, state.sigma, scale, spread, table)

    @cached_property
    def _wrong(self) -> list[list[Piece]]:
        """For each label, the ranges of the field that cost an error, each with that cost."""
        parts = self.readout
        if any(limit.escapes for limit in self.limits):  # a diverging field sees only the ends
            zero = sp.S.Zero
            parts = (Piece(-sp.oo, zero, parts[0].expr), Piece(zero, sp.oo, parts[-1].expr))
        costs = [
            [Piece(p.lo, p.hi, theorem.error(label, p.expr, binary=True)) for p in parts]
            for label in LABELS
        ]
        return [[part for part in row if part.expr != 0] for row in costs]

    @cached_property
    def _mirrored(self) -> bool:
        """Whether the errors on the label -1 mirror those on the label +1."""
        plus, minus = ([(p.lo, p.hi) for p in wrong] for wrong in self._wrong)
        return self.symmetric and plus == [(-hi, -lo) for lo, hi in minus[::-1]]

    def _error_rows(self, state: State, ar: Arithmetic) -> list[Rows]:
        geometry = self._geometry(state, ar)
        return [self._rows(k, state, geometry, 1) for k in range(1 if self._mirrored else 2)]

    def _mistakes(self, graphs: tuple[Graph, ...], rows: list[Rows], rule: Rule) -> Array:
        """The error of the proximal under these losses."""
        ar, total = rule.arithmetic, 0 * rows[0].V
        for row, loss, wrong in zip(rows, graphs, self._wrong, strict=False):
            for part in wrong:
                graph, window = loss, (ar.number(part.lo), ar.number(part.hi))
                if len(graph.arcs) == 1 and not graph.arcs[0].straight:
                    # The proximal increases, so a window on eta is one on omega.
                    along = integrator(graph.arcs[0], (LOSS, sp.S.One))
                    lo, hi = (along.field_at(end, row.V, ar) for end in window)
                    graph, window = NO_LOSS, (lo, hi)
                for arc in graph.arcs:
                    total = total + integrator(arc, (part.expr,))(row, rule, window)[:, 0, 0]
        return (2 // len(rows)) * total

    def test_error(self, state: State, rule: Rule) -> Array:
        ar = rule.arithmetic
        if self._mirrored and self._one_step_at_zero:
            return self._error_by_angle(*self._geometry(state, ar)[1:], ar)
        return self._mistakes((NO_LOSS, NO_LOSS), self._error_rows(state, ar), rule)

    @cached_property
    def _shares(self) -> list[sp.Expr]:
        return [chance(label, self.label_moments[0]) for label in LABELS]

    @cached_property
    def rarer_share(self) -> float:
        return min(map(FLOAT.number, self._shares))

    def training_errors(self, state: State, rule: Rule) -> dict[str, Array]:
        ar = rule.arithmetic
        rows = self._error_rows(state, ar)
        train = self._mistakes(self.graphs, rows, rule)
        if ar.exact and 0 < train.min() < 1e-3:  # its digits lie further out in the tail
            reach = (rule.radius**2 - 2 * float(ar["log"](train.min()))) ** 0.5
            wider = Rule(int(rule.order * reach / rule.radius) + 8, reach, ar)
            train = self._mistakes(self.graphs, rows, wider)
        losses, masses = self._losses_and_masses(rows, rule)
        errors = {"train_error": train, "data_loss": (2 // len(rows)) * sum(losses)}
        for share, mass in zip(self._shares, masses, strict=False):
            errors = confirmed(errors, mass + _RARE, ar.number(share) + _RARE)
        return errors

    def _losses_and_masses(self, rows: list[Rows], rule: Rule) -> np.ndarray:
        """Each label's part of the mean loss, and its share as the quadrature finds it."""
        means = [
            sum(integrator(arc, (LOSS, sp.S.One))(row, rule)[:, :, 0] for arc in graph.arcs)
            for row, graph in zip(rows, self.graphs, strict=False)
        ]
        return np.array(means).transpose(2, 0, 1)

    def loses_a_class(self, state: State, rule: Rule) -> Array:
        if self.closed is not None or self.rarer_share > _RARE:  # `training_errors` sees to these
            return False
        _, masses = self._losses_and_masses(self._error_rows(state, rule.arithmetic), rule)
        least = max(self.rarer_share / 2, rule.arithmetic.tiny(floors.FLOOR))
        return np.asarray(masses.min(axis=0) < least, bool)

    @cached_property
    def _one_step_at_zero(self) -> bool:
        """Whether the teacher and the readout both rise in one step, at zero."""
        steps, windows = self.likelihoods[0].steps, [(p.lo, p.hi) for p in self._wrong[0]]
        return len(steps) == 1 and bool(steps[0].size > 0) and windows == [(-sp.oo, 0)]

    def _error_by_angle(self, slope: Array, spread: Array, ar: Arithmetic) -> Array:
        """Two centred Gaussian fields differ in sign with the probability angle/pi (Sheppard)."""
        law, (wrong,) = self.likelihoods[0], self._wrong[0]
        size, _, blur = map(ar.number, law.steps[0])
        angle = ar["atan2"](ar["sqrt"](spread * spread + blur), slope)
        return ar.number(wrong.expr) * (ar.number(law.start) + size * angle / ar.number(sp.pi))
