"""The channel for real labels: an outer mean over the teacher, an inner one along the loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import pieces
from hmmsym.analysis.scales import graded_edges
from hmmsym.definitions.noises import Gaussians
from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import RULES, Rule, panels, sum_by
from hmmsym.solver.averages.arcs import LOSS, Rows, integrator
from hmmsym.solver.averages.base import NO_LOSS, ChannelAverages, Task, confirmed, whole_line
from hmmsym.solver.averages.noise import OverNoise
from hmmsym.solver.averages.outer import Inner, Outer, Stretch, compiled_shift
from hmmsym.solver.averages.readout import ReadoutPieces
from hmmsym.solver.state import Slopes, State
from hmmsym.symbolic.symbols import x, y
from hmmsym.theory import theorem
from hmmsym.theory.graph import Graph, t
from hmmsym.theory.limits import Limit
from hmmsym.theory.scaled import FACTORS, TABLE, from_table, moments_in, sigma
from hmmsym.theory.tails import growth
from hmmsym.threads import cached_property

_USUAL_REACH = 10  # deviations; a teacher that grows no faster than a line needs no more
_ROWS = 8000  # inner means at a time, so that their temporaries stay in the cache
_UNRESOLVED = 0.75  # a power of the rounding error: a field this small is lost beside its label
_PLAIN = ReadoutPieces(x, 1)


@dataclass(frozen=True)
class _Mixture:
    """Gaussian rows, each with a mass and the point that it belongs to.

    In a row, n has the mean `mean` and the variance `variance`; its covariance with the
    standardised field is `along`, and that of z is `across`.
    """

    point: np.ndarray
    mass: Array
    rows: Rows
    mean: Array
    variance: Array
    along: Array
    across: Array

    def total(self, values: np.ndarray, count: int) -> np.ndarray:
        return sum_by(self.point, (values.T * self.mass).T, count)


class RealAverages(ChannelAverages):
    """`graphs` holds the loss for all labels at once."""

    def __init__(self, task: Task, graphs: tuple[Graph, ...], limits: tuple[Limit, ...]) -> None:
        super().__init__(task, graphs, limits)
        (self.graph,), root = graphs, sp.sqrt(task.rho)
        size = self.label_variance**0.5
        self.stretches = [
            Stretch(p.lo / root, p.hi / root, p.expr.subs(x, root * x), size) for p in self.teacher
        ]
        size = np.hypot(size, FLOAT.number(self.label_moments[0]))
        reach = max(stretch.reach(size) for stretch in self.stretches)
        #: how much further out than usual the teacher's large labels lie, in deviations
        self.further = reach - RULES[1].radius if reach > _USUAL_REACH else 0
        self.noise = task.noises.label
        first = self.stretches[0]
        self.gaussian = len(self.stretches) == 1 and first.affine
        self.residual = self.graph.residual
        self.size = size
        self.readout = ReadoutPieces(task.readout, size)
        self.plain_readout = task.readout == x
        self._error = theorem.error(y, x, binary=False)
        simple = self.residual and self.plain_readout
        self.nesting = 2 - (simple and self.gaussian)
        self.nesting += not (simple or self.gaussian or self.noise == 0)
        self.needs_check = not self.plain_readout
        straight = all(arc.straight for arc in self.graph.arcs)  # the inner mean is then closed
        self.batch = (500, 500 if straight and simple else 100, 1)[self.nesting - 1]
        #: the powers of a far outlier at which its loss and its squared move grow, at most
        self.loss_power, self.move_power = sp.S(2), sp.S(2)
        if task.law and not task.law.few:
            self.batch = (50, 1)[self.nesting - 1]
            if not limits:
                self.loss_power = growth(task.loss)
                self.move_power = 2 * (self.loss_power - 1)

    @property
    def field_size(self) -> float:
        return (self.label_variance**0.5 or 1) / 2

    def anchors(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        lines = [s for s in self.stretches if s.affine and self.graph.shift == y]
        kinks = [arc.anchor for arc in self.graph.arcs]
        return [s.slope for s in lines], [s.constant + k for s in lines for k in kinks]

    def quadratic(self) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        line = whole_line(self.graph)
        if line is None or line[1].diff(y).has(y):
            return None
        return line[0], line[1].subs(y, 0), line[1].diff(y)

    def _gaussians(self, rule: Rule, power: Any) -> Gaussians:
        """The components of the noise, for a mean of what grows at this power of it."""
        law, ar = self.task.law, rule.arithmetic
        if law is None:
            return Gaussians(*np.array([[ar.number(v)] for v in (1, 0, self.noise)], ar.dtype))
        straight = all(arc.straight for arc in self.graph.arcs)
        if ar.exact and not (law.few or (self.gaussian and straight)):
            raise ConvergenceError(
                "this noise adds an integral, which is too slow beyond floats; leave out digits, "
                "or use a linear teacher and a loss of quadratic pieces, such as 'huber'"
            )
        return law.gaussians(rule, self.move_power if power is None else power)

    def _mixtures(
        self,
        state: State,
        rule: Rule,
        graph: Graph,
        labelled: bool,
        power: Any = None,
        places: Sequence[float] = (),
    ) -> Iterator[Any]:
        """The law of omega - shift(y). Unless `labelled`, the noise in y is merged into it.

        `places` are the fields at which the readout breaks, if the mean is of that.
        """
        ar, noise = rule.arithmetic, self._gaussians(rule, power)
        if self.gaussian and not labelled:
            point, state, (mass, jitter, variance) = _repeated(state, noise)
            line, zero = self.stretches[0], 0 * state.V
            tilt = state.m0 - ar.number(line.slope) + state.dm
            scale = ar["sqrt"](tilt * tilt + state.sigma**2 + variance)
            base = state.b0 - ar.number(line.constant)
            rows = Rows(state.V, zero, base, state.db - jitter, scale)
            yield _Mixture(point, mass, rows, zero, 1, tilt / scale, state.sigma / scale)
        elif self.gaussian and self.noise:  # integrate over y itself
            for k, (stretch, *shares) in enumerate(self._merged):
                weight = noise.weights[k : k + 1]
                part = Gaussians(weight, 0 * weight, 0 * weight)
                yield from self._along(
                    state, rule, graph, [stretch], part, True, places, *map(ar.number, shares)
                )
        else:
            if labelled and self.noise:
                over_noise = OverNoise(self.stretches, graph, self._label_breaks, places)
                noise = over_noise.nodes(noise, state, rule)
            yield from self._along(state, rule, graph, self.stretches, noise, labelled, places)

    def _along(
        self,
        state: State,
        rule: Rule,
        graph: Graph,
        stretches: list[Stretch],
        noise: Gaussians,
        labelled: bool,
        places: Sequence[float],
        seen: Any = 1,
        hidden: Any = 0,
    ) -> Iterator[_Mixture]:
        """A row for each node of the outer integral, and each component of the noise."""
        ar = rule.arithmetic
        point, state, (mass, jitter, variance) = _repeated(state, noise)
        scale = ar["sqrt"](state.sigma**2 + state.m**2 * hidden + variance)
        rough = Inner(
            State(*map(FLOAT.array, state)), FLOAT.array(jitter), FLOAT.array(scale), float(seen)
        )
        for stretch in stretches:
            outer = Outer(stretch, graph, self._label_breaks, self.further)
            edges = outer.edges(rough, rule, labelled, places)
            lo, hi = (np.full(len(point), ar.number(e), ar.dtype) for e in (stretch.lo, stretch.hi))
            row, nodes, width = panels(edges, lo, hi, rule)
            row, nodes = np.repeat(row, rule.order), nodes.T.ravel()
            weight = ar["phi"](nodes) * width.T.ravel() * mass[row]
            for start in range(0, len(row), _ROWS):
                at, n = row[start : start + _ROWS], nodes[start : start + _ROWS]
                here = state.take(at)
                label, base, rest = outer.centre(here, jitter[at], seen, n, ar)
                yield _Mixture(
                    point[at],
                    weight[start : start + _ROWS],
                    Rows(here.V, label, base, rest, scale[at]),
                    seen * n,
                    hidden,
                    here.m * hidden / scale[at],
                    here.sigma / scale[at],
                )

    @cached_property
    def _merged(self) -> list[tuple[Stretch, sp.Expr, sp.Expr]]:
        """A linear teacher in its standardised label; that label's correlation r with n; 1 - r².

        There is one of these for each component of the noise.
        """
        line, law, found = self.stretches[0], self.task.law, []
        for _, mean, variance in law.components if law else [(1, 0, self.noise)]:
            size = sp.sqrt(line.slope**2 + variance)
            shares = (line.slope / size, variance / size**2) if size else (sp.S.One, sp.S.Zero)
            found.append((Stretch(-sp.oo, sp.oo, line.constant + mean + size * x), *shares))
        return found

    @cached_property
    def _label_breaks(self) -> np.ndarray:
        """Labels at which the loss changes sharply in y."""
        found: set[float] = set()
        for arc in self.graph.arcs:
            for part in (self.graph.shift, arc.value.subs(t, 1), arc.lo, arc.hi):
                if part.has(y):
                    for piece in pieces(part, y):
                        found |= {float(piece.hi), *graded_edges(piece.expr, y, self.size)}
        return np.array(sorted(found - {np.inf}))

    def integrated(self, state: State, rule: Rule) -> np.ndarray:
        total = 0
        for part in self._mixtures(state, rule, self.graph, labelled=not self.residual):
            sums = sum(integrator(arc, FACTORS)(part.rows, rule) for arc in self.graph.arcs)
            law = part.mean, part.variance, part.along, part.across
            moments = _moments(rule.arithmetic)(*law, *np.transpose(sums))
            total = total + part.total(np.array(moments).T, len(state.V))
        table = np.reshape(total, (len(state.V), -1)).T
        return _from_table(rule.arithmetic)(state.sigma, *table)

    def averages(self, state: State, rule: Rule) -> Slopes:
        found = super().averages(state, rule)
        # A field with next to no spread crosses a kink between two floats of the outer integral.
        # The averages do not mind, but their slopes in b must then come from a difference.
        sharp = np.flatnonzero(abs(state.db) > 1e12 * (state.V + state.sigma))
        if sharp.size and self.nesting > 1 and self.closed is None:
            near = state.take(sharp)
            step = near.db / 10**8
            moved = super().averages(near._replace(db=near.db + step), rule)
            *_, by_b = found.by_unknown
            by_b[:, sharp] = (moved.value - found.value[:, sharp]) / step
        return found

    def _mean(
        self,
        state: State,
        rule: Rule,
        graph: Graph,
        factors: tuple[sp.Expr, ...],
        power: Any = None,
    ) -> np.ndarray:
        """Means of factors, in which x stands for the readout of eta."""
        ar, total = rule.arithmetic, 0
        readout = self.readout if any(f.has(x) for f in factors) else _PLAIN
        terms = readout.terms(factors, graph)
        in_y = any(f.has(y) for term in terms for f in term.factors)
        labelled = in_y or bool(readout.places) or not self.residual
        for part in self._mixtures(state, rule, graph, labelled, power, readout.places):
            shift = compiled_shift(graph.shift, ar)(part.rows.y) if graph.shift != 0 else 0
            for arc, form, piece in terms:
                window = None
                if piece is not None:
                    window = ar.number(piece.lo) - shift, ar.number(piece.hi) - shift
                sums = integrator(arc, form)(part.rows, rule, window)[:, :, 0]
                total = total + part.total(sums, len(state.V))
        return np.transpose(total)

    def _of_tail(self, state: State, rule: Rule, factor: sp.Expr, power: Any) -> Array:
        """The mean of a factor that grows at this power of the noise, or infinity."""
        if self.task.law and power >= self.task.law.tail:
            return 0 * state.V + rule.arithmetic.number(sp.oo)
        return self._mean(state, rule, self.graph, (factor,), power)[0]

    def test_error(self, state: State, rule: Rule) -> Array:
        error, ar = self._error, rule.arithmetic
        if self.plain_readout:  # the error is then a multiple of the square of y - omega
            return self.mean_square(state, ar) * ar.number(error.diff(y, 2) / 2)
        return self._mean(state, rule, NO_LOSS, (error,))[0]

    def training_errors(self, state: State, rule: Rule) -> dict[str, Array]:
        error = self._error
        if self.readout.is_step and not self.limits:
            train = self._step_error(state, rule)
            loss, mass = self._mean(state, rule, self.graph, (LOSS, sp.S.One))
        elif self.task.law is None or self.task.law.few:
            train, loss, mass = self._mean(state, rule, self.graph, (error, LOSS, sp.S.One))
            if self.readout.jumps and not self.limits:
                near = np.flatnonzero(self._vanishes_at_a_jump(state, rule.arithmetic))
                if near.size:
                    train[near] = self._step_error(state.take(near), rule)
        else:
            powers = {error: 2, LOSS: self.loss_power, sp.S.One: 0}
            train, loss, mass = (self._of_tail(state, rule, *pair) for pair in powers.items())
        return confirmed({"train_error": train, "data_loss": loss}, mass, 1)

    def _step_error(self, state: State, rule: Rule) -> Array:
        total = 0
        for part in self._mixtures(state, rule, self.graph, True, places=self.readout.places):
            here = state.take(part.point)
            mean = here.b + here.m * part.mean
            errors = self.readout.step_error(mean, part.rows, self.graph, rule.arithmetic)
            total = total + part.total(errors, len(state.V))
        return total

    def _vanishes_at_a_jump(self, state: State, ar: Arithmetic) -> np.ndarray:
        """Whether every field lies so near a jump of the readout that it sees only a step."""
        spread = abs(state.m) + state.sigma + state.V * self.size
        distances = [abs(state.b - ar.number(jump)) + spread for jump in self.readout.jumps]
        return np.asarray(np.min(distances, axis=0) < self.size * ar.tiny(_UNRESOLVED), bool)


def _repeated(state: State, noise: Gaussians) -> tuple[np.ndarray, State, Gaussians]:
    """A row for each point and each component of the noise: the point's index, and the two."""
    count = len(state.V)
    if len(noise.weights) == 1:
        return np.arange(count), state, Gaussians(*(column.repeat(count) for column in noise))
    point = np.repeat(np.arange(count), len(noise.weights))
    return point, state.take(point), Gaussians(*(np.tile(column, count) for column in noise))


@cache
def _from_table(ar: Arithmetic) -> Any:
    return ar.compile_rows([sigma, *TABLE], from_table())


@cache
def _moments(ar: Arithmetic) -> Any:
    """Turn a row's means against the standardised field into those against n and z."""
    law = mean, variance, along, across = sp.symbols("mean variance along across", real=True)
    given, moments = moments_in(mean, variance, [(along, across)])
    return ar.compile([*law, *given], moments)
