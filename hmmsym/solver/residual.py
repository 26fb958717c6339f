"""The fixed-point equations as four residuals and their Jacobian, in either arithmetic."""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hmmsym.features.base import Features
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.numerics.quadrature import Rule
from hmmsym.solver.averages.base import Channel, Field
from hmmsym.symbolic.symbols import V
from hmmsym.theory import scaled

# One unknown at a time, and for a difference in mpmath, none.
_DIRECTIONS = np.eye(4, 5, dtype=int)[:, :, None]
_IDENTITY = np.eye(4, dtype=int)


class Points(NamedTuple):
    """Where to solve. The kernel limit is alpha = 0."""

    alpha: Array
    d_over_n: Array
    lam: Array


class Linearised(NamedTuple):
    """Residuals (point, equation), slopes (point, equation, unknown) and averages (point, 4)."""

    residual: Array
    jacobian: Array
    averages: Array
    slopes: Array  #: of the averages: (point, average, unknown)

    def after(self, step: Array) -> Array:
        """The averages once a short step is taken, in columns."""
        return (self.averages + (self.slopes @ step[:, :, None])[:, :, 0]).T


@cache
def _updates(names: tuple[str, ...], ar: Arithmetic) -> Any:
    arguments = [V, scaled.m, scaled.A, scaled.B, scaled.G, *scaled.RESOLVENT]
    return ar.compile(arguments, [scaled.updates()[name] for name in names])


@cache
def _penalty(ar: Arithmetic) -> Any:
    return ar.compile([V, scaled.A], scaled.updates()["w"])


def least_V(lam: Array, ar: Arithmetic) -> Array:
    """A term added to V's equation, far below rounding unless V = 0 is the solution.

    It gives the degenerate phases a fixed point at a finite log V, where the ratios of the
    vanishing quantities have their limiting values.
    """
    return ar.tiny(1.75) / np.maximum(lam, 1)


def least_sigma(v: Array, ar: Arithmetic) -> Array:
    """The same for sigma."""
    return ar.tiny(1.75) * v / (1 + v)


class System:
    """The unknowns are log V, m, log sigma and b; m and b move in units of their own size."""

    def __init__(self, features: Features, channel: Channel, intercept: bool) -> None:
        self.features, self.channel, self.intercept = features, channel, intercept
        self.free = np.array([True, not channel.even, True, intercept and not channel.symmetric])

    @cached_property
    def _anchors(self) -> list[list[sp.Expr]]:
        slopes, offsets = self.channel.anchors()
        groups = (slopes if self.free[1] else [], offsets if self.free[3] else [])
        return [list(dict.fromkeys([sp.S.Zero, *group])) for group in groups]

    def anchored(self, state: np.ndarray, ar: Arithmetic) -> np.ndarray:
        """Measure m and b from an anchor that they are close to, and otherwise from zero."""
        for anchors, small, large in zip(self._anchors, (1, 3), (4, 5), strict=True):
            if len(anchors) > 1:
                values = np.array([ar.number(a) for a in anchors], ar.dtype)
                moved = (state[large] - values[:, None]) + state[small]
                far = abs(moved) > abs(values[:, None]) / 10
                nearest = np.argmin(np.where(far, np.inf, abs(moved)), axis=0)
                state[small], state[large] = (
                    moved[nearest, np.arange(len(nearest))],
                    values[nearest],
                )
        return state

    def converted(self, state: np.ndarray, ar: Arithmetic) -> np.ndarray:
        """The same state in another arithmetic or precision, with its anchors exact."""
        state = ar.array(state).copy()
        for anchors, large in zip(self._anchors, (4, 5), strict=True):
            values = np.array([ar.number(a) for a in anchors], ar.dtype)
            state[large] = values[np.argmin(abs(state[large] - values[:, None]), axis=0)]
        return state

    def update(
        self, names: tuple[str, ...], v: Array, m: Array, means: Any, at: Points, ar: Arithmetic
    ) -> list[Array]:
        """The named right-hand sides of the equations."""
        a, b, g, _ = means
        a = a + at.lam * v * ar.tiny(2)  # u may be astronomically large, but not infinite
        resolvent = self.features.resolvent(at.lam * _penalty(ar)(v, a), at.alpha, at.d_over_n, ar)
        return _updates(names, ar)(v, m, a, b, g, *resolvent)

    def linearise(self, state: np.ndarray, at: Points, rule: Rule) -> Linearised:
        """The channel's slopes come from SymPy; a complex step carries them through df and h."""
        ar, field = rule.arithmetic, Field(*state)
        table = self.channel.averages(field, rule)
        sqrt, log = ar["sqrt"], ar["log"]
        units = np.array([field.V, *state[1:4]])
        units[1::2] = sqrt(units[1::2] ** 2 + field.sigma**2)
        table[2:] *= units[1:, None]
        step = ar.tiny(0.5) if ar.exact else 1e-25j
        nudge = _DIRECTIONS[:, : 4 + ar.exact] * step
        v, dm, sigma, _ = state[:4, None] + nudge * units[:, None]
        slopes = np.concatenate([table[1:], 0 * table[:1]]) if ar.exact else table[1:]
        means = table[0][:, None] + step * slopes.transpose(1, 0, 2)
        if self.free[3]:
            # Near E = 0, take out of G the part that only repeats the intercept's equation.
            near = (table[0, 3] ** 2 < 1e-8 * table[0, 1]) & (table[4, 3] != 0)
            means[2] -= near * table[4, 2] / np.where(near, table[4, 3], 1) * means[3]
        names = ("V", "gain", "loss", "sigma2")
        new_v, gain, loss, new_variance = self.update(names, v, field.m0 + dm, means, at, ar)
        floor = least_sigma(v, ar) ** 2
        # The equation for m stays linear, scaled to order one and blind to a common rescaling.
        weight = abs(gain[-1]) + abs(loss[-1]) if ar.exact else abs(gain[0]) + abs(loss[0])
        weight = weight / field.sigma + field.sigma / units[1]
        residual = np.array(
            [
                log((new_v + least_V(at.lam, ar)) / v),
                (gain - loss) / (weight * sigma),
                log((new_variance + floor) / (sigma * sigma)) / 2,
                means[3] / sqrt(means[1] + floor),
            ]
        )
        if ar.exact:
            value, jacobian = residual[:, 4], (residual[:, :4] - residual[:, 4:]) / step
        else:
            value, jacobian = residual[:, 0].real, residual.imag / step.imag
        value, jacobian = value.T, jacobian.transpose(2, 0, 1)
        held = ~self.free[None]
        if self.free[3]:
            held = np.repeat(held, len(value), axis=0)
            # Rounding noise must not move an intercept that has no finer scale to matter on.
            coarse = self.flat(state, table[0]) | (not self.channel.task.binary)
            held[:, 3] = coarse & (abs(value[:, 3]) < 500 * ar.epsilon)
        either = held[:, :, None] | held[:, None, :]
        jacobian = np.where(either, -_IDENTITY, jacobian)
        return Linearised(np.where(held, 0, value), jacobian, table[0].T, table[1:].T)

    def move(self, state: np.ndarray, step: Array, ar: Arithmetic) -> np.ndarray:
        """Take a step along straight lines in log V, log sigma and asinh(dm/sigma)."""
        step, state = step.T, state.copy()
        growth = ar["exp"](step[::2])
        unit = ar["sqrt"](state[1:4:2] ** 2 + state[2] ** 2)
        turn = step[1::2] - step[2] * state[1:4:2] / unit
        state[1:4:2] = growth[1] * (state[1:4:2] * ar["cosh"](turn) + unit * ar["sinh"](turn))
        state[0:3:2] *= growth
        return self.anchored(state, ar)

    def flat(self, state: np.ndarray, means: Array) -> np.ndarray:
        """Whether the intercept would still wander by the problem's whole scale at n = 10**6.

        Its standard deviation in a fit is sqrt(B/n)/A.
        """
        field = Field(*state)
        scale = self.channel.label_variance + field.m**2 + field.sigma**2 + field.b**2
        return np.asarray(means[1] >= 1e6 * scale * means[0] ** 2, bool)

    def vanished(self, state: np.ndarray, means: Array, lam: Array, ar: Arithmetic) -> tuple:
        """Whether V, and whether sigma, is held away from zero by its floor alone.

        V vanishes only as the field closes on a kink that holds a share A of the samples.
        """
        v, sigma = state[0], state[2]
        no_v = (v * ar.tiny(0.8) < least_V(lam, ar)) & (means[0] > 1e9 * v) & (sigma < 1e-10)
        no_v = np.asarray(no_v, bool) & any(graph.kinks for graph in self.channel.graphs)
        return no_v, no_v | np.asarray(sigma < 1e6 * least_sigma(v, ar), bool)
