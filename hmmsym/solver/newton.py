"""Newton's method over a batch of points, each on a path that ignores the others.

`solve` starts on a rough quadrature rule, and accepts a point once two finer rules agree on it.
"""

from typing import NamedTuple

import numpy as np

from hmmsym.numerics.arithmetic import FLOAT, Array
from hmmsym.numerics.quadrature import RULES, Rule
from hmmsym.solver.residual import UNKNOWNS, Linearised, Residuals, least_squares, times
from hmmsym.solver.state import Guess, Points, State, Where

TOLERANCE = 2e-10
"""The largest relative error in an unknown that counts as solved."""

CLOSE = 1e-3
"""An error or a residual below this shows that a solution is near."""

_ROUGH, _WORKING, _FIRST_CHECK = 0, 1, 2  # places in RULES
_ROUNDING = 4e-16  # of a residual
_LAST_STEP = 6e-6  # a step squares the error, so after one this short it is within the tolerance
_LAST_BUT_ONE = 6e-4  # and after one this short, the step that confirms it can be the last
_RUNAWAY = 1e25  # a sigma beyond this is diverging, as on separable data with no penalty
_USUAL_STIFFNESS, _ENLARGED = 0.15, 2.5  # a start with these needs the fewest steps, over losses


class Outcome(NamedTuple):
    """States, with the residual, the means and the estimated error of each."""

    state: State
    residual: np.ndarray
    means: np.ndarray
    error: np.ndarray
    level: np.ndarray  #: the index of the rule that confirmed them
    change: np.ndarray  #: in the unknowns, over the last step
    midway: np.ndarray  #: the means half way along that step, as their slopes before it predict

    @classmethod
    def blank(cls, count: int) -> "Outcome":
        state = State(*np.ones((len(State._fields), count)))
        residual, error = np.full((2, count), np.inf)
        means, change, midway = np.ones((3, count, UNKNOWNS))
        return cls(state, residual, means, error, np.full(count, _FIRST_CHECK), change, midway)

    @property
    def promising(self) -> np.ndarray:
        """Near a solution, or as near as floats can tell: a start for mpmath."""
        return (self.error < 10 * CLOSE) | ((self.residual < 1e-7) & np.isfinite(self.error))

    def take(self, where: Where) -> "Outcome":
        return Outcome(self.state.take(where), *(values[where] for values in self[1:]))

    def put(self, where: Where, other: "Outcome") -> None:
        self.state.put(where, other.state)
        for mine, theirs in zip(self[1:], other[1:], strict=True):
            mine[where] = theirs


def solve(system: Residuals, at: Points, *, persist: bool = True) -> Outcome:
    """Solve from a cold start; with `persist`, try slower routes where that fails."""
    found = polish(system, approach(system, start(system, at), at), at)
    for route in (follow, creep) if persist else ():
        lost = np.flatnonzero(~(found.error < CLOSE))
        if lost.size:
            here = at.take(lost)
            found.put(lost, polish(system, route(system, here), here))
    return found


def resume(system: Residuals, guess: Guess, at: Points) -> Outcome:
    """Solve from a guess, and give up soon where it is a poor one."""
    state, rough = system.anchored(guess.state, FLOAT), guess.is_rough
    if rough.any():
        state.put(rough, approach(system, state.take(rough), at.take(rough), limit=5))
    return polish(system, state, at, limit=5)


def approach(system: Residuals, state: State, at: Points, limit: int = 70) -> State:
    """Come within about a thousandth of the solution, on the rough rule."""
    return iterate(system, state, at, RULES[_ROUGH], tolerance=0.07, limit=limit).state


def start(system: Residuals, at: Points) -> State:
    """A first guess: ridge regression on enlarged labels, under a channel of fixed stiffness."""
    channel = system.channel
    signal, size = channel.signal * system.m_is_free, _ENLARGED * channel.field_size
    centred = system.b_is_free and system.intercept and not channel.task.binary
    b = FLOAT.number(channel.label_moments[0]) if centred else 0

    def ridge(alpha: Array, d_over_n: Array, lam: Array) -> State:
        seen = system.features.resolvent(lam / _USUAL_STIFFNESS, alpha, d_over_n)
        V = np.minimum(np.maximum(seen.df / _USUAL_STIFFNESS, 1e-300), 1e3)
        m, variance = least_squares(FLOAT)(signal, abs(1 - signal**2 * seen.h), *seen)
        sigma = np.maximum(np.sqrt(variance), abs(m) / 10)  # from nearer, it would climb for long
        return State(V, size * m, size * sigma, b, 0, 0)

    return system.anchored(State(*FLOAT.in_rows(ridge)(*at)), FLOAT)


def iterate(
    system: Residuals,
    state: State,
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
    count, found = len(at.lam), None
    active, reach = np.arange(count), np.full(count, stride)
    before, previous = state, np.zeros((count, UNKNOWNS))
    for left in reversed(range(limit)):
        here = system.linearise(state, at, rule)
        residual, jacobian = here.residual, here.jacobian
        inverse = _inverse(jacobian)
        step = -times(inverse, residual)
        size, miss = _size(step), _size(residual)
        error = np.maximum(size, miss / 100)
        long = size > reach / 3
        if long.any():
            damped = jacobian[long] - (miss / reach)[long, None, None] * np.eye(UNKNOWNS)
            step[long] = -times(_inverse(damped), residual[long])
            step *= np.minimum(1, reach / _size(step))[:, None]
        # Shorten the stride of a point that turns back on itself, and retrace a step into NaN.
        back, broken = np.vecdot(step + 0.5 * previous, previous) < 0, ~np.isfinite(error)
        reach = np.where(back | broken, reach / 2, np.minimum(stride, reach * 1.3))
        if broken.any():
            state = State(*np.where(broken, before, state))
            step[broken], error[broken] = previous[broken] / 4, np.inf
        before, previous = state, step
        state, change = system.move(state, step, FLOAT)
        going = (error > tolerance) & (reach > CLOSE) & (state.sigma < _RUNAWAY)
        if left and going.all():
            continue
        latest = _outcome(here, state, change, miss, error + _rounding(inverse), _FIRST_CHECK)
        if found is None:
            found = latest
        else:
            found.put(active, latest)
        if not (left and going.any()):
            break
        active, reach, previous = active[going], reach[going], previous[going]
        state, before, at = state.take(going), before.take(going), at.take(going)
    assert found is not None
    return found


def polish(system: Residuals, state: State, at: Points, limit: int = 40) -> Outcome:
    """Converge on each rule in turn until the next one confirms it."""
    found = iterate(system, state, at, RULES[_WORKING], tolerance=_LAST_BUT_ONE, limit=limit)
    found.error[np.minimum(found.residual, found.error) > CLOSE] = np.inf
    active = np.flatnonzero(np.isfinite(found.error))
    for level, rule in enumerate(RULES[_FIRST_CHECK:], _FIRST_CHECK):
        if not active.size:
            break
        check = confirm(system, found.take(active), at.take(active), level)
        found.put(active, check)
        # No finer rule helps a point whose residual is already rounding noise.
        active = active[~((check.error <= TOLERANCE) | (check.residual < 5 * _ROUNDING))]
        if (far := active[~(found.error[active] < _LAST_STEP)]).size:
            here = found.state.take(far), at.take(far)
            again = iterate(system, *here, rule, tolerance=1e-7, limit=12)
            found.state.put(far, again.state)
            found.midway[far] = np.nan
            active = np.setdiff1d(active, far[~(again.residual < CLOSE)])
    return found


def confirm(system: Residuals, found: Outcome, at: Points, level: int) -> Outcome:
    """Take one more step on a finer rule, and estimate the error that it leaves.

    A step has two parts. One is what Newton's method had still to do, and the next step would be
    shorter again by the same factor or more. The other is where the two rules disagree. They are
    compared half way along the step before, where curvature misleads both alike.
    """
    here = system.linearise(found.state, at, RULES[level])
    inverse = _inverse(here.jacobian)
    step, miss = -times(inverse, here.residual), _size(here.residual)
    distance = np.maximum(_size(step), miss / 100)
    shrinking = distance / found.error
    disagreement = times(here.by_means, here.after(-found.change / 2) - found.midway)
    error = np.fmin(distance, _size(times(inverse, disagreement)) + shrinking * distance)
    error = np.fmin(error + _rounding(inverse), np.inf)
    miss = np.fmin(miss, _size(disagreement) + shrinking * miss)
    state, change = system.move(found.state, np.where(distance[:, None] < 1, step, 0), FLOAT)
    return _outcome(here, state, change, miss, error, level)


def _outcome(
    here: Linearised, state: State, change: Array, miss: Array, error: Array, level: int
) -> Outcome:
    means = here.after(change)
    levels, midway = np.full(len(miss), level), (here.means + means) / 2
    return Outcome(state, miss, means, error, levels, change, midway)


def follow(system: Residuals, at: Points) -> State:
    """Reach each point along a path from an easy one, in steps that adapt."""
    count, rule = len(at.lam), RULES[_WORKING]
    goal = at._replace(lam=np.maximum(at.lam, 1e-12 * system.unit))
    # From the goal to n = d and a penalty of natural size, at the same gamma.
    factors = np.array([goal.d_over_n, 1 / goal.d_over_n, system.unit / goal.lam])

    def along(share: np.ndarray, where: np.ndarray) -> Points:
        return Points(*(goal.take(where) * factors[:, where] ** (1 - share)))

    share, pace, active = np.zeros(count), np.full(count, 0.1), np.arange(count)
    easy = along(share, active)
    state = iterate(
        system, start(system, easy), easy, rule, tolerance=CLOSE, limit=150, stride=1
    ).state
    for _ in range(60):
        trial = np.minimum(1, share[active] + pace[active])
        here = state.take(active), along(trial, active)
        found = iterate(system, *here, rule, tolerance=CLOSE, limit=50)
        good = found.error < 10 * CLOSE
        state.put(active[good], found.state.take(good))
        share[active[good]] = trial[good]
        pace[active] *= np.where(good, 1.5, 0.3)
        active = active[(share[active] < 1) & (pace[active] > CLOSE)]
        if not active.size:
            break
    return state


def creep(system: Residuals, at: Points) -> State:
    """Start again, with many short steps."""
    first, rule = start(system, at), RULES[_WORKING]
    return iterate(system, first, at, rule, tolerance=CLOSE, limit=400, stride=0.7).state


def _inverse(matrices: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:  # a singular one gets an enormous inverse, and so a damped step
        singular = ~(abs(np.linalg.slogdet(matrices)[1]) < np.inf)
        tiny = -1e-100 * np.eye(UNKNOWNS)
        return np.linalg.inv(np.where(singular[:, None, None], tiny, matrices))


def _rounding(inverse: np.ndarray) -> np.ndarray:
    """The error in the unknowns that the rounding of the residuals may cause."""
    return _ROUNDING * abs(inverse).sum(axis=2).max(axis=1)


def _size(vectors: np.ndarray) -> np.ndarray:
    return abs(vectors).max(axis=1)
