"""Which form of the equations holds at each point, and its solution in floats.

Every limit is the same system under a substitution. The kernel limit is alpha = 0. At lambda = 0
either V stays finite, and the equations hold as they are, or the data can be fitted exactly: the
loss then turns into a constraint, and lambda V takes the place of V, as if lambda were fixed.
"""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hmmsym.analysis.properties import is_affine
from hmmsym.definitions.activations import activation
from hmmsym.errors import InputError
from hmmsym.features.layer.projections import projection
from hmmsym.features.layer.random_layer import RandomLayer
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic
from hmmsym.problem import Problem
from hmmsym.solver import floors, newton
from hmmsym.solver.averages.base import ChannelAverages, Task
from hmmsym.solver.averages.binary import LABELS, BinaryAverages
from hmmsym.solver.averages.real import RealAverages
from hmmsym.solver.newton import CLOSE, Outcome
from hmmsym.solver.residual import Residuals
from hmmsym.solver.state import Guess, Points
from hmmsym.symbolic.symbols import y
from hmmsym.theory.graph import graph
from hmmsym.theory.limits import limits
from hmmsym.theory.tails import require_solution
from hmmsym.threads import cached_property

LABEL_VARIANCES = 1e-12, 1e16
"""The range of the variance of real labels over which the floors leave every digit."""

_OVERWHELMING = 1e80  # a penalty far above the variance of any features
_TOO_RARE = 1e-12  # a class with a smaller share is lost in the rounding of the other
_LEAST_V = floors.least_V(1, FLOAT)  # of the constrained system
# On the separability threshold its V vanishes and its sigma diverges.
_V_ON_THRESHOLD, _SIGMA_ON_THRESHOLD = 1e-7, 1e9
_JUST_BELOW = 1 - 2.0**-30  # one sample in a billion fewer


class Phase(IntEnum):
    REGULAR = 0  #: the equations as they stand
    CONSTRAINED = 1  #: lambda = 0, and many weights fit the data exactly
    INTERPOLATION_THRESHOLD = 2  #: lambda = 0, and just one does
    CAPACITY_THRESHOLD = 3  #: lambda = 0, at the largest alpha that can meet inequality constraints
    HEAVY = 4  #: lambda is infinite, or the features are constant


class Located(NamedTuple):
    phase: np.ndarray
    outcome: Outcome


@lru_cache(maxsize=128)
def _channel(task: Task) -> ChannelAverages:
    if task.binary:
        return BinaryAverages(task, tuple(graph(task.loss.subs(y, k)) for k in LABELS), ())
    return RealAverages(task, (graph(task.loss),), ())


@lru_cache(maxsize=128)
def _constrained_channel(task: Task) -> ChannelAverages | None:
    channel = _channel(task)
    # A fit through every label follows the noise, so it needs that to have a variance.
    found = limits(channel.graphs) if task.noise.is_finite else None
    return type(channel)(task, tuple(limit.graph for limit in found), found) if found else None


def _met(outcome: Outcome) -> np.ndarray:
    """Whether the constrained system has a solution that its floor does not hold up."""
    return (outcome.error < CLOSE / 10) & (outcome.state.V > 1e10 * _LEAST_V)


class Solver:
    """One problem's equations, compiled."""

    def __init__(self, problem: Problem) -> None:
        formulas = (problem.loss.expr, problem.teacher.expr, problem.readout.expr)
        self.task = Task(*formulas, problem.teacher.binary, problem.rho, problem.noise, problem.law)
        require_solution(problem.law, problem.loss.expr, problem.readout.expr)
        self.problem, self.features = problem, problem.features
        # Under an overwhelming penalty w, df is the variance of one feature over w.
        at = np.ones(1), np.full(1, self.features.gamma or 1e-6)
        seen = self.features.resolvent(np.full(1, _OVERWHELMING), *at)
        variance = _OVERWHELMING * seen.df[0]
        self.no_signal = variance > 0 and seen.h[0] == 0  #: the features are noise to the teacher
        self.constant, self.variance = not variance > 0, variance or 1.0
        if self.constant:  # these teach nothing, like features of pure noise with no weight on them
            self.features = RandomLayer(activation("abs"), projection("gaussian"))
        channel = _channel(self.task)
        least, most = LABEL_VARIANCES
        if channel.label_variance and not least <= channel.label_variance <= most:
            raise InputError(
                f"the labels have variance {channel.label_variance:.3g}, outside the solver's "
                f"range of {least:g} to {most:g}; change their units"
            )
        self.regular = self._system(channel)

    def _system(self, channel: ChannelAverages) -> Residuals:
        return Residuals(self.features, channel, self.problem, self.variance)

    @cached_property
    def constrained(self) -> Residuals | None:
        channel = _constrained_channel(self.task)
        return None if channel is None else self._system(channel)

    def form(self, phase: int, at: Points, ar: Arithmetic) -> tuple[Residuals, Points]:
        """The system to solve in a phase, and the penalty to solve it at."""
        if self.no_signal:
            least = ar.tiny(floors.KERNEL_ALPHA)
            at = at._replace(alpha=np.where(at.alpha == 0, least, at.alpha))
        if phase == Phase.REGULAR:
            return self.regular, at
        ones = ar.array(np.ones(len(at.lam)))
        if phase == Phase.HEAVY:
            return self.regular, at._replace(
                lam=ones * self.variance / ar.tiny(floors.HEAVY_PENALTY)
            )
        assert self.constrained is not None
        lam = 0 if phase == Phase.INTERPOLATION_THRESHOLD else self.constrained.unit
        return self.constrained, at._replace(lam=ones * lam)

    def obstacle(self, lam: float) -> str | None:
        """Why a point at this penalty may have failed, where the model itself says."""
        if lam == 0 and not self.task.noise.is_finite:
            return "under this noise a fit through every label has infinite error; use lam > 0"
        if lam == 0 and self.constrained is None:
            return "where the data can be fitted exactly, this loss needs lam > 0"
        if (rarer := self.regular.channel.rarer_share) < _TOO_RARE:
            return f"one class has a share of {rarer:.2g}; move the teacher's threshold inwards"
        if self.variance / FLOAT.tiny(floors.HEAVY_PENALTY) < lam < np.inf:
            return "so large a penalty is lost in rounding; use lam=inf for its limit"
        if lam == 0 and self.features.obstacle_without_penalty:
            return self.features.obstacle_without_penalty
        if self.regular.channel.needs_check and not is_affine(self.task.readout):
            return (
                "the readout may be too steep for so wide or so narrow a field; try a smoother one"
            )
        return None

    def locate(self, at: Points, guess: Guess | None = None) -> Located:
        """Solve every point. The caller must compare each error with the tolerance.

        A `guess` at the regular phase may save time.
        """
        count = len(at.lam)
        found = Located(np.full(count, int(Phase.REGULAR)), Outcome.blank(count))
        heavy = (at.lam == np.inf) | self.constant
        vanishing = (at.lam == 0) & ~heavy
        regular = ~(heavy | vanishing)
        if (
            guess is not None
            and (warm := np.flatnonzero(regular & np.isfinite(guess.state.V))).size
        ):
            system, points = self.form(Phase.REGULAR, at.take(warm), FLOAT)
            found.outcome.put(warm, newton.resume(system, guess.take(warm), points))
            regular &= ~(found.outcome.error <= newton.TOLERANCE)
        self._attempt(found, at, regular.nonzero()[0], Phase.REGULAR)
        self._attempt(found, at, heavy.nonzero()[0], Phase.HEAVY)
        if vanishing.any():
            self._vanishing(found, at, np.flatnonzero(vanishing))
        return found

    def _attempt(
        self, found: Located, at: Points, where: np.ndarray, phase: Phase, persist: bool = True
    ) -> None:
        if where.size:
            found.phase[where] = int(phase)
            system, points = self.form(phase, at.take(where), FLOAT)
            found.outcome.put(where, newton.solve(system, points, persist=persist))

    def _vanishing(self, found: Located, at: Points, where: np.ndarray) -> None:
        if self.constrained is None:
            self._attempt(found, at, where, Phase.REGULAR)
            return
        here = at.take(where)
        rank = self.features.resolvent(0 * here.lam, here.alpha, here.d_over_n).df  # over n
        if all(limit.lo == limit.hi for limit in self.constrained.channel.limits):
            edge = abs(rank - 1) < 1e-15
            self._attempt(found, at, where[(rank > 1) & ~edge], Phase.CONSTRAINED)
            self._attempt(found, at, where[(rank < 1) & ~edge], Phase.REGULAR)
            found.phase[where[edge]] = Phase.INTERPOLATION_THRESHOLD
            if self.constrained.channel.closed is not None:  # or the limit there is not known
                found.outcome.error[where[edge]] = found.outcome.residual[where[edge]] = 0
            return
        # Inequalities can be met beyond the rank. Each system has a solution only in its phase.
        self._attempt(found, at, where[rank >= 1], Phase.CONSTRAINED)
        where, outcome = where[rank < 1], found.outcome
        for persist in (False, True):
            self._attempt(found, at, where, Phase.CONSTRAINED, persist)
            state = outcome.state.take(where)
            met = _met(outcome.take(where))
            edge = met & (state.sigma > _SIGMA_ON_THRESHOLD) & (state.V < _V_ON_THRESHOLD)
            found.phase[where[edge]], outcome.error[where[edge]] = Phase.CAPACITY_THRESHOLD, 0
            # On the threshold the system is singular. Just past it, V sinks towards its floor.
            near = ~met & (outcome.residual[where] < 1e-6) & (state.V > 1e3 * _LEAST_V)
            met[near] = self._on_threshold(found, at, where[near])
            where = where[~met]
            self._attempt(found, at, where, Phase.REGULAR, persist)
            where = where[~(outcome.error[where] < CLOSE)]

    def _on_threshold(self, found: Located, at: Points, where: np.ndarray) -> np.ndarray:
        """Mark the points that are separable with one sample in a billion fewer."""
        if not where.size:
            return np.zeros(0, bool)
        system, (alpha, d_over_n, lam) = self.form(Phase.CONSTRAINED, at.take(where), FLOAT)
        below = Points(alpha * _JUST_BELOW, d_over_n / _JUST_BELOW, lam)
        fewer = newton.solve(system, below, persist=False)
        met = _met(fewer) & (fewer.state.V < _V_ON_THRESHOLD)
        found.outcome.put(where[met], fewer.take(met))
        found.phase[where[met]], found.outcome.error[where[met]] = Phase.CAPACITY_THRESHOLD, 0
        return met
