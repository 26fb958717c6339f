"""Which form of the equations holds at each point, and its solution in floats.

Every limit is the same system under a substitution. The kernel limit is alpha = 0. At lambda = 0
either V stays finite, and the equations hold as they are, or the data can be fitted exactly: the
loss then turns into a constraint, and lambda V takes the place of V, as if lambda were 1.
"""

from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from hmmsym.definitions.activations import activation
from hmmsym.errors import InputError
from hmmsym.features.layer import RandomLayer
from hmmsym.features.projections import projection
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic
from hmmsym.problem import Problem
from hmmsym.solver import newton
from hmmsym.solver.averages.base import Channel, Task
from hmmsym.solver.averages.binary import LABELS, BinaryChannel
from hmmsym.solver.averages.real import RealChannel
from hmmsym.solver.newton import Outcome, take
from hmmsym.solver.residual import Points, System, least_V
from hmmsym.symbolic.symbols import y
from hmmsym.theory.graph import graph
from hmmsym.theory.limits import limits


class Phase(IntEnum):
    PLAIN = 0
    CONSTRAINED = 1  #: lambda = 0, and many weights fit the data exactly
    INTERPOLATION_THRESHOLD = 2  #: lambda = 0, and just one does
    CAPACITY_THRESHOLD = 3  #: lambda = 0, at the largest alpha that can meet inequality constraints
    HEAVY = 4  #: lambda is infinite, or the features are constant


class Located(NamedTuple):
    phase: np.ndarray
    outcome: Outcome


@lru_cache(maxsize=128)
def _channel(task: Task, constrained: bool = False) -> Channel | None:
    kind = BinaryChannel if task.binary else RealChannel
    losses = [task.loss.subs(y, label) for label in LABELS] if task.binary else [task.loss]
    graphs = tuple(map(graph, losses))
    if not constrained:
        return kind(task, graphs, ())
    found = limits(graphs)
    return kind(task, tuple(limit.graph for limit in found), found) if found else None


def _met(outcome: Outcome) -> np.ndarray:
    """Whether the constrained system has a solution that its floor does not hold up."""
    return (outcome.error < 1e-4) & (outcome.state[0] > 1e10 * least_V(1, FLOAT))


class Solver:
    """One model's equations, compiled."""

    def __init__(self, problem: Problem) -> None:
        formulas = (problem.loss.expr, problem.teacher.expr, problem.readout.expr)
        task = Task(*formulas, problem.teacher.binary, problem.rho, problem.noise)
        features, intercept = problem.features, problem.has_intercept
        self.problem, self.task, self.intercept = problem, task, intercept
        probe = np.full(1, 1e60), np.ones(1), np.full(1, features.gamma or 1e-6)
        variance = 1e60 * features.resolvent(*probe).df[0]  # of one feature
        self.constant, self.variance = not variance > 0, variance or 1.0
        if self.constant:  # these teach nothing, like features of pure noise with no weight on them
            features = RandomLayer(activation("abs"), projection("gaussian"))
        self.features = features
        channel = _channel(task)
        assert channel is not None
        if channel.label_variance and not 1e-12 <= channel.label_variance <= 1e16:
            raise InputError(
                f"the labels have variance {channel.label_variance:.3g}, outside the solver's "
                "range of 1e-12 to 1e16; change their units"
            )
        self.plain = System(features, channel, intercept)

    @cached_property
    def constrained(self) -> System | None:
        channel = _channel(self.task, constrained=True)
        return None if channel is None else System(self.features, channel, self.intercept)

    def form(self, phase: int, at: Points, ar: Arithmetic) -> tuple[System, Points]:
        """The system to solve in a phase, and the penalty to solve it at."""
        if phase == Phase.PLAIN:
            return self.plain, at
        ones = ar.array(np.ones(len(at.lam)))
        if phase == Phase.HEAVY:  # corrections are of order 1/lambda, far below rounding
            return self.plain, at._replace(lam=ones * self.variance / ar.tiny(1.5))
        assert self.constrained is not None
        return self.constrained, at._replace(lam=ones * int(phase != Phase.INTERPOLATION_THRESHOLD))

    def locate(self, at: Points) -> Located:
        """Solve every point. The caller must compare each error with the tolerance."""
        count = len(at.lam)
        phase = np.where((at.lam == np.inf) | self.constant, Phase.HEAVY, Phase.PLAIN)
        found = Located(phase, Outcome.blank(count))
        vanishing = (at.lam == 0) & (phase == Phase.PLAIN)
        for kind, chosen in ((Phase.PLAIN, ~vanishing), (Phase.HEAVY, True)):
            self._attempt(found, at, np.flatnonzero((phase == kind) & chosen), kind)
        if vanishing.any():
            self._vanishing(found, at, np.flatnonzero(vanishing))
        return found

    def _attempt(
        self, found: Located, at: Points, where: np.ndarray, phase: Phase, persist: bool = True
    ) -> None:
        if where.size:
            found.phase[where] = phase
            system, points = self.form(phase, take(at, where), FLOAT)
            found.outcome.put(where, newton.solve(system, points, persist=persist))

    def _vanishing(self, found: Located, at: Points, where: np.ndarray) -> None:
        if self.constrained is None:
            self._attempt(found, at, where, Phase.PLAIN)
            return
        rank = self.features.resolvent(0 * at.lam[where], *take(at, where)[:2]).df  # over n
        if all(limit.lo == limit.hi for limit in self.constrained.channel.limits):
            edge = abs(rank - 1) < 1e-15
            self._attempt(found, at, where[(rank > 1) & ~edge], Phase.CONSTRAINED)
            self._attempt(found, at, where[(rank < 1) & ~edge], Phase.PLAIN)
            found.phase[where[edge]] = Phase.INTERPOLATION_THRESHOLD
            if self.constrained.channel.closed is not None:  # or the limit there is not known
                found.outcome.error[where[edge]] = found.outcome.residual[where[edge]] = 0
            return
        # Inequalities can be met beyond the rank. Each system has a solution only in its phase.
        self._attempt(found, at, where[rank >= 1], Phase.CONSTRAINED)
        where, outcome = where[rank < 1], found.outcome
        for persist in (False, True):
            self._attempt(found, at, where, Phase.CONSTRAINED, persist)
            v, _, sigma = outcome.state[:3, where]
            met = _met(outcome.take(where))
            edge = met & (sigma > 1e9) & (v < 1e-7)
            found.phase[where[edge]], outcome.error[where[edge]] = Phase.CAPACITY_THRESHOLD, 0
            # On the threshold the system is singular. Just past it, V sinks towards its floor.
            near = ~met & (outcome.residual[where] < 1e-6) & (v > 1e3 * least_V(1, FLOAT))
            met[near] = self._on_threshold(found, at, where[near])
            where = where[~met]
            self._attempt(found, at, where, Phase.PLAIN, persist)
            where = where[~(outcome.error[where] < 1e-3)]

    def _on_threshold(self, found: Located, at: Points, where: np.ndarray) -> np.ndarray:
        """Mark the points that are separable with one sample in a billion fewer."""
        if not where.size:
            return np.zeros(0, bool)
        system, (alpha, d_over_n, lam) = self.form(Phase.CONSTRAINED, take(at, where), FLOAT)
        share = 1 - 2.0**-30
        fewer = newton.solve(system, Points(alpha * share, d_over_n / share, lam), persist=False)
        met = _met(fewer) & (fewer.state[0] < 1e-7)
        found.outcome.put(where[met], fewer.take(met))
        found.phase[where[met]], found.outcome.error[where[met]] = Phase.CAPACITY_THRESHOLD, 0
        return met
