"""The student's field on a new sample, and the metrics that any kind of label has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import sympy as sp

from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import RULES, Rule, panels, sum_by
from hmmsym.solver import floors
from hmmsym.solver.newton import TOLERANCE
from hmmsym.solver.state import State, Where
from hmmsym.symbolic import symbols as s
from hmmsym.theory import metrics, scaled

_NO_COMPLIANCE = 12  # a power of the rounding error: at this V, training does not move a field
_SMALL = 1e-4  # a metric below this is confirmed as a share of it


@cache
def compiled(arguments: tuple[sp.Symbol, ...], formula: sp.Expr, ar: Arithmetic) -> Any:
    return ar.compile(arguments, formula)


def normal_nodes(
    edges: np.ndarray,
    rule: Rule,
    lo: Array = -np.inf,
    hi: Array = np.inf,
    even: np.ndarray | None = None,
) -> tuple[np.ndarray, Array, Array]:
    """The row, the place and the standard normal mass of each node, on the terms of `panels`."""
    ar = rule.arithmetic
    lo, hi = ar.array(ar.stack([lo, hi], (len(edges),)))
    edges = np.clip(edges, -rule.radius, rule.radius) if even is None else edges
    row, xi, width = panels(edges, lo, hi, rule, even)
    return np.repeat(row, rule.order), xi.T.ravel(), (ar["phi"](xi) * width).T.ravel()


@dataclass(frozen=True)
class Field:
    """omega = b + m n + sigma z at some points. One that diverges or vanishes has a stand-in size.

    A method that takes a rule is one estimate, for `confirmed` to compare with the next.
    """

    channel: Any
    state: State
    digits: int | None
    ar: Arithmetic = FLOAT

    def __len__(self) -> int:
        return len(self.state.V)

    def take(self, where: Where) -> Self:
        return replace(self, state=self.state.take(where))

    def with_variance_times(self, factor: Array) -> Self:
        """The field with this multiple of its variance across the teacher."""
        sigma = self.state.sigma * self.ar["sqrt"](factor + self.ar.tiny(6))
        return replace(self, state=self.state._replace(sigma=sigma))

    @property
    def diverges(self) -> np.ndarray:
        state = self.state
        return np.asarray(self.reported(state.b**2 + state.m**2 + state.sigma**2) == np.inf, bool)

    def reported(self, values: Array) -> Array:
        """A second moment, with zero and infinity in place of their stand-ins."""
        ar = self.ar
        no_spread = self.state.sigma**2 < ar.tiny(floors.FLOOR + 1)
        values = np.where(no_spread & (values < ar.tiny(floors.ZERO_ERROR)), ar.number(0), values)
        return np.where(values > 1 / ar.tiny(floors.DIVERGED), ar.number(np.inf), values)

    def confirmed(self, estimate: Callable[[Self, Rule, Where], Array]) -> Array:
        """The value on which two rules agree at each point, or NaN.

        `estimate` is given the field at some of the points, a rule, and which points those are.
        """
        rules, tolerance = list(RULES[1:]), TOLERANCE
        if self.digits:
            rules = [Rule.precise(max(self.digits, 14) + extra) for extra in (3, 8, 20, 45)]
            tolerance = self.ar.number(sp.Rational(1, 10 ** (self.digits + 1)))
        found = np.full(len(self), self.ar.number(np.nan), self.ar.dtype)
        for start in range(0, len(self), self.channel.batch):
            where, before = np.arange(start, min(start + self.channel.batch, len(self))), np.nan
            for rule in rules:
                now = estimate(self.take(where), rule, where)
                close = abs(now - before) <= tolerance * np.maximum(abs(before), _SMALL)
                agree = np.asarray((now == before) | (close & (abs(before) < np.inf)), bool)
                found[where[agree]] = now[agree]
                where, before = where[~agree], now[~agree]
                if not where.size:
                    break
        return found

    def part(self, share: Array) -> Array:
        """This share of the variance across the teacher."""
        return self.reported(share * self.state.sigma**2)

    def variance(self) -> Array:
        return self.reported(self.state.m**2 + self.state.sigma**2)

    def excess(self) -> Array:
        state, root = self.state, self.ar.number(sp.sqrt(self.channel.task.rho))
        formula = compiled((s.b, metrics.tilt, scaled.sigma), metrics.excess, self.ar)
        return self.reported(formula(state.b, root - state.m0 - state.dm, state.sigma))

    def test_mse(self) -> Array:
        return self.reported(self.channel.mean_square(self.state, self.ar))

    def test_error(self) -> Array:
        if self.channel.task.readout == s.x:
            return self.test_mse()
        return self.reported(self._untrained(self.channel.test_error))

    def test_loss(self) -> Array:
        """A convex loss grows on at least one side, so a field that diverges costs infinity."""
        found = np.full(len(self), self.ar.number(np.inf), self.ar.dtype)
        finite = ~self.diverges
        found[finite] = self.take(finite)._finite_loss()
        return found

    def _finite_loss(self) -> Array:
        loss = self._untrained(lambda *given: self.channel.training_errors(*given)["data_loss"])
        return np.where(loss > 1, loss, self.reported(loss))

    def _untrained(self, mean: Callable[[State, Rule], Array]) -> Array:
        """A new sample is a training sample that cannot move its field."""

        def estimate(field: Field, rule: Rule, _: Where) -> Array:
            rigid = field.state._replace(V=0 * field.state.V + self.ar.tiny(_NO_COMPLIANCE))
            return mean(rigid, rule)

        return self.confirmed(estimate)

    @property
    def boundaries(self) -> list[sp.Expr]:
        """The fields at which the predicted class changes."""
        return [sp.S.Zero]

    def disagreement(self, common: Array, own: Array) -> Array:
        """How often two fields predict different classes, given their `Split`."""
        ar, state = self.ar, self.state
        ends = self.boundaries
        same = np.asarray(own == 0, bool)
        scale = ar["sqrt"](state.m**2 + (common + ar.tiny(6)) * state.sigma**2)
        width = ar["sqrt"](np.where(same, 1, own)) * state.sigma / scale
        steps = ar.stack([(ar.number(e) - state.b0 - state.db) / scale for e in ends], scale.shape)
        signs = (-1) ** np.arange(len(ends))[:, None]

        def estimate(_: Field, rule: Rule, where: Where) -> Array:
            at, blur = steps[:, where], width[where]
            around = FLOAT.array(at[:, :, None] + blur[:, None] * rule.envelope)
            edges = np.hstack([np.tile(rule.envelope, (len(blur), 1)), *around])
            row, xi, mass = normal_nodes(edges, rule)
            # The chance that a field is past an odd number of the boundaries.
            odd = (signs * ar["Phi"]((xi - at[:, row]) / blur[row])).sum(axis=0)
            return sum_by(row, 2 * odd * (1 - odd) * mass, len(blur))

        return np.where(same, ar.number(0), self.confirmed(estimate))

    def label_variances(self) -> tuple[Any, Any]:
        """E Var(y | nu), and the variance of E[y | nu] that is not linear in nu."""
        task = self.channel.task
        curved = task.teacher_kappas().k_star_squared
        return self.ar.number(task.noises.label), self.ar.number(curved)

    def bias(self) -> Array:
        """E(E[y | nu] - omega)**2."""
        gap, tilt, _ = self.channel.misfit(self.state, self.ar)
        formula = compiled((s.b, metrics.tilt, scaled.sigma), metrics.excess, self.ar)
        return self.reported(formula(gap, tilt, self.state.sigma) + self.label_variances()[1])
