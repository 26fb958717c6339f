"""What the solver needs of a loss and a teacher: four averages, their slopes, and the errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.properties import is_even
from hmmsym.definitions.activations import Kappas, kappas
from hmmsym.definitions.noises import Law
from hmmsym.errors import ConvergenceError, InputError
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule
from hmmsym.problem import is_symmetric
from hmmsym.solver.state import Slopes, State
from hmmsym.symbolic import algebra
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import x, y
from hmmsym.theory import scaled
from hmmsym.theory.graph import Arc, Graph, t
from hmmsym.theory.labels import Noises, noises
from hmmsym.theory.limits import Limit
from hmmsym.threads import cached_property

NO_LOSS = Graph((Arc(sp.S.Zero, 1, -sp.oo, sp.oo, sp.S.Zero, sp.S.Zero),))
"""Under this loss eta = omega, so a training average becomes a test average."""

_MISSED = 1e-8  # of a known mean: far above the error of a rule that sees every bend


@dataclass(frozen=True)
class Task:
    """A loss, a teacher and a readout, as formulas with no free parameter."""

    loss: sp.Expr
    teacher: sp.Expr
    readout: sp.Expr
    binary: bool
    rho: sp.Expr
    noise: sp.Expr
    law: Law | None = None  #: of the noise, if that is not Gaussian; `noise` is then its variance

    @cached_property
    def noises(self) -> Noises:
        return noises(self.noise, binary=self.binary)

    def teacher_kappas(self, field_noise: sp.Expr = sp.S.Zero) -> Kappas:
        """The teacher's mean, slope and curved part, read as those of an activation."""
        try:
            return kappas(self.teacher, variance=self.rho + field_noise)
        except InputError:
            raise InputError(
                "the teacher's labels have no finite variance at this rho; lower it"
            ) from None
        except ConvergenceError:
            raise ConvergenceError(
                "the variance of the teacher's labels did not converge: the teacher is singular "
                "or oscillates too fast; use a smoother one, or lower rho"
            ) from None


@cache
def _compiled_quadratic(arithmetic: Arithmetic) -> Any:
    return arithmetic.compile_rows(*scaled.for_quadratic())


class ChannelAverages(ABC):
    """Averages over the teacher's labels and the student's field."""

    batch = 500  #: points to a call, which bounds the memory
    nesting = 1  #: how many integrals lie one inside another
    needs_check = False  #: whether the errors have breaks that the equations do not

    def __init__(self, task: Task, graphs: tuple[Graph, ...], limits: tuple[Limit, ...]) -> None:
        self.task, self.graphs, self.limits = task, graphs, limits
        self.teacher = [Piece(p.lo, p.hi, stable(p.expr)) for p in pieces(task.teacher, x)]
        # Each is a shortcut, taken only on a proof: M = 0 if even, and b = 0 if symmetric.
        self.even = bool(is_even(task.teacher))
        self.symmetric = is_symmetric(task.loss, task.teacher, binary=task.binary, law=task.law)

    @abstractmethod
    def integrated(self, state: State, rule: Rule) -> np.ndarray:
        """The rows of `scaled.from_table`, by quadrature, with a column for each point."""

    @abstractmethod
    def test_error(self, state: State, rule: Rule) -> Array: ...

    @abstractmethod
    def training_errors(self, state: State, rule: Rule) -> dict[str, Array]:
        """The training error and the mean loss, or NaN where the quadrature loses mass."""

    def loses_a_class(self, state: State, rule: Rule) -> Array:
        """Whether a class is so rare that the quadrature misses it, or a floor hides it."""
        return False

    @property
    @abstractmethod
    def field_size(self) -> float:
        """The size of the student's field that a first guess should have."""

    @abstractmethod
    def anchors(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        """The values that m0 and b0 may take, besides zero."""

    @abstractmethod
    def quadratic(self) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        """(c, a, k) if the loss is (x - a - k y)**2/(2c) plus a function of y."""

    @cached_property
    def closed(self) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
        return self.quadratic()

    @cached_property
    def label_moments(self) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """The label's mean, its slope in n, and the variance that is left."""
        task = self.task
        k = task.teacher_kappas(task.noises.field)
        slope = sp.sqrt(task.rho) * k.k1
        return (
            k.k0 + (task.law.mean if task.law else 0),
            slope,
            1 - k.k0**2 - slope**2 if task.binary else k.k_star_squared + task.noises.label,
        )

    @cached_property
    def label_variance(self) -> float:
        """With a finite stand-in for that of a heavy-tailed noise."""
        task = self.task
        if task.binary:
            return 1.0
        if task.law:
            k = task.teacher_kappas()
            return FLOAT.number(task.rho * k.k1**2 + k.k_star_squared + task.law.usual_square)
        _, slope, rest = map(FLOAT.number, self.label_moments)
        return slope**2 + rest

    @cached_property
    def rarer_share(self) -> float:
        """The share of the rarer class, or 1 for real labels."""
        return 1.0

    @cached_property
    def signal(self) -> float:
        """The correlation of the label with the teacher's field."""
        return FLOAT.number(self.label_moments[1]) / (self.label_variance**0.5 or 1)

    def misfit(self, state: State, ar: Arithmetic, target: Any = (0, 1)) -> tuple[Array, ...]:
        """The mean, the slope in n and the free variance of a + k y - omega, for (a, k)."""
        mean, slope, rest = _target_moments(self.label_moments, tuple(target))
        return (
            ar.number(mean) - state.b0 - state.db,
            ar.number(slope) - state.m0 - state.dm,
            ar.number(rest),
        )

    def mean_square(self, state: State, ar: Arithmetic) -> Array:
        """E (y - omega)**2."""
        gap, tilt, rest = self.misfit(state, ar)
        return gap * gap + tilt * tilt + state.sigma**2 + rest

    def averages(self, state: State, rule: Rule) -> Slopes:
        """The four means and their slopes."""
        ar = rule.arithmetic
        if self.closed is not None:
            misfit = self.misfit(state, ar, self.closed[1:])
            compliance = ar.number(self.closed[0])
            values = _compiled_quadratic(ar)(state.V, state.sigma, compliance, *misfit)
        else:
            values = self.integrated(state, rule)
        return Slopes(values[:4], values[4:].reshape(4, 4, -1))


def confirmed(errors: dict[str, Array], found: Array, exact: Array) -> dict[str, Array]:
    """The errors, or NaN at the points where the quadrature misses a mean that is known exactly.

    Two rules that both step over a narrow bend agree with each other, but lose its mass.
    """
    missed = np.asarray(abs(found - exact) > _MISSED * abs(exact), bool)
    return {name: np.where(missed, np.nan, values) for name, values in errors.items()}


@cache
def _target_moments(label: tuple[sp.Expr, ...], target: tuple[Any, Any]) -> tuple[sp.Expr, ...]:
    return target[0] + target[1] * label[0], target[1] * label[1], target[1] ** 2 * label[2]


def whole_line(graph: Graph) -> tuple[sp.Expr, sp.Expr] | None:
    """The compliance and the minimiser, if the graph is one straight line."""
    arc = graph.arcs[0]
    if len(graph.arcs) > 1 or not arc.straight or arc.curvature.has(y) or arc.curvature == 0:
        return None
    root = arc.anchor - arc.run * arc.slope.subs(t, 0) / arc.curvature
    return arc.run / arc.curvature, algebra.expand(graph.shift + root)
