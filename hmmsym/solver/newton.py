"""Newton's method over a batch of points, each on a path that ignores the others."""

from typing import NamedTuple

import numpy as np

from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.numerics.quadrature import RULES, Rule
from hmmsym.solver.residual import Points, System

TOLERANCE = 2e-10
"""The largest relative error in an unknown that counts as solved."""


class Outcome(NamedTuple):
    """States in columns, with the residual, the averages and the estimated error of each."""

    state: np.ndarray
    residual: np.ndarray
    averages: np.ndarray
    error: np.ndarray
    level: np.ndarray  #: the index of the rule that gave them

    @classmethod
    def blank(cls, count: int) -> "Outcome":
        unknown = np.full((2, count), np.inf)
        return cls(
            np.ones((6, count)), unknown[0], np.ones((4, count)), unknown[1], np.full(count, 2)
        )

    @property
    def promising(self) -> np.ndarray:
        """Near a solution, or as near as floats can tell: a start for mpmath."""
        return (self.error < 1e-2) | ((self.residual < 1e-7) & np.isfinite(self.error))

    def take(self, where: np.ndarray | slice) -> "Outcome":
        return Outcome(*(a[..., where] for a in self))

    def put(self, where: np.ndarray, other: "Outcome") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[..., where] = theirs


def take(at: Points, where: np.ndarray | slice) -> Points:
    return Points(*(a[where] for a in at))


def _inverse(matrices: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        singular = ~(abs(np.linalg.slogdet(matrices)[1]) < np.inf)
        return np.linalg.inv(np.where(singular[:, None, None], -1e-100 * np.eye(4), matrices))


def _size(vectors: np.ndarray) -> np.ndarray:
    return abs(vectors).max(axis=1)


def iterate(
    system: System,
    state: np.ndarray,
    at: Points,
    rule: Rule,
    *,
    tolerance: float,
    limit: int,
    stride: float = 3.0,
) -> Outcome:
    """Step until Newton's step is below `tolerance`; the last step is taken too.

    A long step is damped in proportion to the residual (pseudo-transient continuation), so that
    far from the solution it follows the plain iteration, which is slow but heads the right way.
    """
    count = state.shape[1]
    found = Outcome.blank(count)
    active, reach = np.arange(count), np.full(count, stride)
    before, previous = state, np.zeros((count, 4))
    for _ in range(limit):
        here = system.linearise(state, at, rule)
        residual, jacobian = here.residual, here.jacobian
        inverse = _inverse(jacobian)
        step = -(inverse @ residual[:, :, None])[:, :, 0]
        size, miss = _size(step), _size(residual)
        broken = ~np.isfinite(size + miss)
        error = np.where(broken, np.inf, np.maximum(size, miss / 100))
        found.residual[active], found.averages[:, active] = miss, here.after(step)
        found.error[active] = error + 4e-16 * abs(inverse).sum(axis=2).max(axis=1)
        long = size > reach / 3
        if long.any():
            damped = jacobian[long] - (miss / reach)[long, None, None] * np.eye(4)
            step[long] = -(_inverse(damped) @ residual[long, :, None])[:, :, 0]
            step *= np.minimum(1, reach / _size(step))[:, None]
        # Shorten the stride of a point that turns back on itself, and retrace a step into NaN.
        back = ((step + 0.5 * previous) * previous).sum(axis=1) < 0
        reach = np.where(back | broken, reach / 2, np.minimum(stride, reach * 1.3))
        if broken.any():
            state = np.where(broken, before, state)
            step[broken] = previous[broken] / 4
        before, previous = state, step
        state = system.move(state, step, FLOAT)
        found.state[:, active] = state
        going = (error > tolerance) & (reach > 1e-3) & (state[2] < 1e25)
        if not going.all():
            active, reach, previous = active[going], reach[going], previous[going]
            state, before, at = state[:, going], before[:, going], take(at, going)
            if not active.size:
                break
    return found


def start(system: System, at: Points) -> np.ndarray:
    """A first guess, from one update of the features against a channel of unit stiffness."""
    stiffness = np.full(len(at.lam), 0.1)
    seen = system.features.resolvent(at.lam / stiffness, at.alpha, at.d_over_n)
    v = np.clip(seen.df / stiffness, 1e-300, 1e3)
    size = np.minimum(2, v + seen.h)
    sigma = size * 0.5
    m = size * 0.5 * (seen.h > 0) * system.free[1]
    b = 0 * v
    if not system.channel.task.binary:  # real labels set the scale and the centre of the field
        mean, slope, _ = map(FLOAT.number, system.channel.label_moments)
        scale = (system.channel.label_variance**0.5 or 1) / 2
        m, sigma, b = m * np.copysign(scale, slope), sigma * scale, b + mean * system.free[3]
    return system.anchored(np.array([v, m, sigma, b, 0 * v, 0 * v]), FLOAT)


def polish(system: System, state: np.ndarray, at: Points) -> Outcome:
    """Converge on each rule in turn until the next one agrees without a further step."""
    found = iterate(system, state, at, RULES[1], tolerance=6e-6, limit=40)
    active = np.flatnonzero(np.isfinite(found.error))
    hopeless = found.residual > 1e-3
    found.error[hopeless] = np.inf
    active = active[~hopeless[active]]
    for level, rule in enumerate(RULES[2:], 2):
        if not active.size:
            break
        check = iterate(
            system, found.state[:, active], take(at, active), rule, tolerance=0, limit=1
        )
        check.level[:] = level
        found.put(active, check)
        # No finer rule helps a point whose residual is already rounding noise.
        active = active[~((check.error <= TOLERANCE) | (check.residual < 2e-15))]
        if active.size:
            here = found.state[:, active], take(at, active)
            again = iterate(system, *here, rule, tolerance=1e-7, limit=12)
            found.state[:, active] = again.state
            active = active[again.residual < 1e-3]
    return found


def follow(system: System, at: Points) -> np.ndarray:
    """Reach each point along a path from an easy one, in steps that adapt."""
    count = len(at.lam)
    goal = np.array([at.alpha, at.d_over_n, np.maximum(at.lam, 1e-12)])
    ratio = np.array([goal[1], 1 / goal[1], 1 / goal[2]])  # to n = d and lambda = 1, at this gamma

    def along(share: np.ndarray, where: np.ndarray) -> Points:
        return Points(*(goal[:, where] * ratio[:, where] ** (1 - share)))

    share, pace, active = np.zeros(count), np.full(count, 0.1), np.arange(count)
    first = along(share, active)
    state = iterate(
        system, start(system, first), first, RULES[1], tolerance=1e-3, limit=150, stride=1.0
    ).state
    for _ in range(60):
        trial = np.minimum(1, share[active] + pace[active])
        found = iterate(
            system, state[:, active], along(trial, active), RULES[1], tolerance=1e-3, limit=50
        )
        good = found.error < 1e-2
        state[:, active[good]], share[active[good]] = found.state[:, good], trial[good]
        pace[active] *= np.where(good, 1.5, 0.3)
        active = active[(share[active] < 1) & (pace[active] > 1e-3)]
        if not active.size:
            break
    return state


def solve(system: System, at: Points, *, persist: bool = True) -> Outcome:
    """Solve from a cold start; with `persist`, try slower routes where that fails."""
    rough = iterate(system, start(system, at), at, RULES[0], tolerance=0.05, limit=70)
    found = polish(system, rough.state, at)
    for attempt in range(2 * persist):
        lost = np.flatnonzero(~(found.error < 1e-3))
        if lost.size:
            here = take(at, lost)
            if attempt:
                state = iterate(
                    system,
                    start(system, here),
                    here,
                    RULES[1],
                    tolerance=1e-3,
                    limit=400,
                    stride=0.7,
                ).state
            else:
                state = follow(system, here)
            found.put(lost, polish(system, state, here))
    return found
