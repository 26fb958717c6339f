"""The fixed-point equations as four residuals and their Jacobian, in either arithmetic.

The unknowns and their equations come in the order log V, m, log sigma, b.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hmmsym.features.base import Features
from hmmsym.numerics.arithmetic import Arithmetic, Array, where
from hmmsym.numerics.quadrature import Rule
from hmmsym.problem import Problem
from hmmsym.solver import floors, mismatch
from hmmsym.solver.averages.base import ChannelAverages
from hmmsym.solver.state import Means, Points, State
from hmmsym.symbolic.symbols import V, b
from hmmsym.theory import scaled
from hmmsym.threads import cached_property

UNKNOWNS = 4
_INTERCEPT = 3  # its place among the unknowns

_HELD = 0, 0, 0, -1  # the slopes of an equation that keeps the intercept as it is
_COMPLEX_STEP = 1e-25  # so small that its square is lost, which makes the slope exact
_BALANCED = 1e-8  # E[F]**2 over E[F**2], below which the intercept's equation all but holds
_LARGE_SAMPLE = 1e6  # an intercept that this many samples would not pin down is undetermined


class Linearised(NamedTuple):
    """The equations near one state of each point."""

    residual: Array  #: (point, equation)
    jacobian: Array  #: its slopes in a step: (point, equation, unknown)
    by_means: Array  #: its slopes in the means: (point, equation, mean)
    means: Array  #: (point, mean)
    slopes: Array  #: of the means: (point, mean, unknown)

    def after(self, change: Array) -> Array:
        """The means after each point's small change in log V, m, sigma and b."""
        return self.means + times(self.slopes, change)


def times(matrices: Array, vectors: Array) -> Array:
    """Each point's matrix times its vector, rounded alike in any batch."""
    return np.vecdot(matrices, np.ascontiguousarray(vectors)[:, None])


class InterceptUpdate(NamedTuple):
    """S, and the right-hand sides in `scaled.intercept_updates`."""

    S: Array
    new_b: Array
    sigma2: Array
    norm: Array


@cache
def _norm(ar: Arithmetic) -> Any:
    arguments = [V, scaled.m, scaled.A, scaled.B, scaled.G, *scaled.RESOLVENT]
    return ar.compile(arguments, scaled.updates()["norm"])


@cache
def _intercept_updates(ar: Arithmetic) -> Any:
    arguments = [b, scaled.A, scaled.mean_F, *scaled.MEAN_TERM]
    return ar.compile(
        arguments, [scaled.intercept_updates()[k] for k in InterceptUpdate._fields[1:]]
    )


@cache
def _penalty(ar: Arithmetic) -> Any:
    return ar.compile([V, scaled.A], scaled.updates()["w"])


@cache
def least_squares(ar: Arithmetic) -> Any:
    return ar.compile(*scaled.least_squares())


@cache
def _moved(ar: Arithmetic) -> Any:
    step = in_V, in_m, in_sigma, in_b = sp.symbols("in_V in_m in_sigma in_b", real=True)
    _, m_unit, sigma, b_unit = mismatch.UNITS

    def moved(difference: sp.Expr, unit: sp.Expr, change: sp.Expr) -> sp.Expr:
        turn = change - in_sigma * difference / unit
        return sp.exp(in_sigma) * (difference * sp.cosh(turn) + unit * sp.sinh(turn))

    dm, db = moved(mismatch.dm, m_unit, in_m), moved(mismatch.db, b_unit, in_b)
    new_sigma = sigma * sp.exp(in_sigma)
    change = [in_V, dm - mismatch.dm, new_sigma - sigma, db - mismatch.db]
    rows = [V * sp.exp(in_V), dm, new_sigma, db, *change]
    return ar.compile_rows([V, mismatch.dm, sigma, mismatch.db, *step], rows)


class Residuals:
    """The equations of one channel and one kind of features, each of this `variance`."""

    def __init__(
        self, features: Features, channel: ChannelAverages, problem: Problem, variance: float
    ) -> None:
        self.features, self.channel = features, channel
        self.intercept, self.penalised = problem.has_intercept, problem.penalised_intercept
        #: a penalty of natural size, to the nearest factor of a thousand
        self.unit = 1000.0 ** round(math.log(variance, 1000))
        # Symmetry holds m or b at zero.
        self.m_is_free = not channel.even
        self.b_is_free = (self.intercept and not channel.symmetric) or self.penalised
        self.b_is_unpenalised = self.b_is_free and not self.penalised
        self._free = True, self.m_is_free, True, self.b_is_free

    def norm(self, state: State, means: Means, at: Points, ar: Arithmetic) -> Array:
        """q_w/alpha, but for a penalised intercept's share."""

        def formula(V: Array, m: Array, means: Means, at: Points) -> list[Array]:
            A, w = self._stiffness_and_penalty(V, means, at, ar)
            resolvent = self.features.resolvent(w, at.alpha, at.d_over_n, ar)
            return [_norm(ar)(V, m, A, means.B, means.G, *resolvent)]

        return ar.in_rows(formula)(state.V, state.m, means, at)[0]

    def update_intercept(
        self, V: Array, b: Array, means: Means, at: Points, ar: Arithmetic
    ) -> InterceptUpdate:
        """What a penalised intercept adds to the equations."""
        A, w = self._stiffness_and_penalty(V, means, at, ar)
        term = self.features.mean_term(w, at.alpha, at.d_over_n, ar)
        return InterceptUpdate(term.S, *_intercept_updates(ar)(b, A, means.F, *term))

    def _stiffness_and_penalty(
        self, V: Array, means: Means, at: Points, ar: Arithmetic
    ) -> tuple[Array, Array]:
        A = means.A + self._least_A_over_V(at, ar) * V
        return A, at.lam * _penalty(ar)(V, A)

    def _least_A_over_V(self, at: Points, ar: Arithmetic) -> Array:
        return at.lam * (ar.tiny(floors.LEAST_STIFFNESS) / self.unit)

    def linearise(self, state: State, at: Points, rule: Rule) -> Linearised:
        """The residuals, and by the chain rule their slopes in a step of each unknown."""
        ar = rule.arithmetic
        found = self.channel.averages(state, rule)
        means, slopes = found.value.T, np.ascontiguousarray(found.by_unknown.T)
        table = ar.in_rows(self._mismatch)(means, slopes, state, at, ar)
        table = np.ascontiguousarray(table.T)  # so that a product rounds alike in any batch
        units, residual = table[:, None, :UNKNOWNS], table[:, UNKNOWNS : 2 * UNKNOWNS]
        partial = table[:, 2 * UNKNOWNS :].reshape(-1, UNKNOWNS, len(mismatch.VARIABLES))
        direct, by_means = partial[:, :, :UNKNOWNS], partial[:, :, UNKNOWNS:]
        jacobian = direct + by_means @ slopes * units
        if self.b_is_unpenalised:
            held = self._settled(state, Means(*found.value), residual[:, _INTERCEPT], ar)
            residual[held, _INTERCEPT] = by_means[held, _INTERCEPT] = 0
            jacobian[held, _INTERCEPT] = jacobian[held, :, _INTERCEPT] = _HELD
        return Linearised(residual, jacobian, by_means, means, slopes)

    def _mismatch(
        self, values: Array, slopes: Array, state: State, at: Points, ar: Arithmetic
    ) -> list[Array]:
        means = Means(*values.T)
        repeated = _repeated(means, Means(*slopes.T[_INTERCEPT])) if self.b_is_unpenalised else 0
        _, w = self._stiffness_and_penalty(state.V, means, at, ar)
        fields, by_log_w = _with_slopes(lambda w: self._fields(w, at, ar), w, ar)
        return mismatch.compiled(self.penalised, self._free, ar)(
            *(state.V, state.m, state.sigma, state.b, *means, state.dm, state.db),
            *(ar.tiny(floors.FLOOR), self.least_V(at.lam, ar), self._least_A_over_V(at, ar)),
            *(repeated, *fields, *by_log_w),
        )

    def _fields(self, w: Array, at: Points, ar: Arithmetic) -> list[Array]:
        """All that the equations need of the features."""
        mean_term = self.features.mean_term(w, at.alpha, at.d_over_n, ar) if self.penalised else ()
        return [*self.features.resolvent(w, at.alpha, at.d_over_n, ar), *mean_term]

    def _settled(self, state: State, means: Means, imbalance: Array, ar: Arithmetic) -> np.ndarray:
        """Rounding noise must not move an intercept that has no finer scale to matter on."""
        coarse = self.flat(state, means) | (not self.channel.task.binary)
        # A rare class bounds the whole imbalance by the root of its share, and so the noise.
        noise = ar.epsilon * min(500, 1e5 * abs(self.channel.rarer_share) ** 0.5)
        return np.asarray(coarse & (abs(imbalance) < noise))

    def move(self, state: State, step: Array, ar: Arithmetic) -> tuple[State, Array]:
        """Step along straight lines in log V, log sigma and asinh(dm/sigma).

        Returns the new state, and each point's change in log V, m, sigma and b.
        """
        rows = _moved(ar)(state.V, state.dm, state.sigma, state.db, *step.T)
        (V, dm, sigma, db), change = rows[:UNKNOWNS], rows[UNKNOWNS:].T
        return self.anchored(State(V, dm, sigma, db, state.m0, state.b0), ar), change

    @cached_property
    def _anchors(self) -> list[list[sp.Expr]]:
        slopes, offsets = self.channel.anchors()
        groups = (slopes if self.m_is_free else [], offsets if self.b_is_free else [])
        return [list(dict.fromkeys([sp.S.Zero, *group])) for group in groups]

    def anchored(self, state: State, ar: Arithmetic) -> State:
        """Measure m and b from an anchor that they are close to, and otherwise from zero."""
        m0, dm = _from_nearest(self._anchors[0], state.m0, state.dm, ar)
        b0, db = _from_nearest(self._anchors[1], state.b0, state.db, ar)
        return State(state.V, dm, state.sigma, db, m0, b0)

    def converted(self, state: State, ar: Arithmetic) -> State:
        """The same state in another arithmetic or precision, with its anchors exact."""

        def exact(anchors: list[sp.Expr], rounded: Array) -> Array:
            values = np.array([ar.number(anchor) for anchor in anchors], ar.dtype)
            return values[np.argmin(abs(rounded - values[:, None]), axis=0)]

        state = State(*map(ar.array, state))
        return state._replace(
            m0=exact(self._anchors[0], state.m0), b0=exact(self._anchors[1], state.b0)
        )

    def least_V(self, lam: Array, ar: Arithmetic) -> Array:
        return floors.least_V(lam / self.unit, ar)

    def flat(self, state: State, means: Means) -> np.ndarray:
        """Whether the intercept would still wander by the problem's whole scale in a large fit.

        Its standard deviation in a fit is sqrt(B/n)/A.
        """
        scale = self.channel.label_variance + state.m**2 + state.sigma**2 + state.b**2
        return np.asarray(_LARGE_SAMPLE * scale * means.A**2 <= means.B, bool)

    def vanished(self, state: State, means: Means, lam: Array, ar: Arithmetic) -> tuple:
        """Whether V, and whether sigma, is held away from zero by its floor alone.

        V vanishes only as the field closes on a kink that holds a share A of the samples.
        """
        on_floor = state.V * ar.tiny(floors.ON_THE_FLOOR) < self.least_V(lam, ar)
        on_kink = (means.A > 1e9 * state.V) & (state.sigma < 1e-10)
        no_V = np.asarray(on_floor & on_kink, bool) & any(g.kinks for g in self.channel.graphs)
        no_sigma = state.sigma < 1e6 * floors.least_sigma(state.V, ar.tiny(floors.FLOOR))
        return no_V, no_V | np.asarray(no_sigma, bool)


def _repeated(means: Means, by_b: Means) -> Array:
    """Near E[F] = 0, the multiple of it in G, which only repeats the intercept's equation."""
    near = (means.F * means.F < _BALANCED * means.B) & (by_b.F != 0)
    return near * by_b.G / where(near, by_b.F, 1)


def _with_slopes(
    fields: Callable[[Array], list[Array]], w: Array, ar: Arithmetic
) -> tuple[list[Array], list[Array]]:
    """The features' fields, and their slopes in log w."""
    if ar.exact:
        step = ar.tiny(0.5)
        values, moved = fields(w), fields(w * (1 + step))
        return values, [(new - old) / step for old, new in zip(values, moved, strict=True)]
    moved = fields(w * (1 + _COMPLEX_STEP * 1j))
    return [field.real for field in moved], [field.imag / _COMPLEX_STEP for field in moved]


def _from_nearest(
    anchors: list[sp.Expr], anchor: Array, difference: Array, ar: Arithmetic
) -> tuple[Array, Array]:
    """Write anchor + difference from an anchor within a tenth of it, or else from the first."""
    if len(anchors) == 1:
        return anchor, difference
    values = np.array([ar.number(value) for value in anchors], ar.dtype)
    moved = (anchor - values[:, None]) + difference
    far = abs(moved) > abs(values[:, None]) / 10
    nearest = np.argmin(np.where(far, np.inf, abs(moved)), axis=0)
    return values[nearest], moved[nearest, np.arange(len(nearest))]
