"""The penalty with the least error: the test error, or the metric that is tuned for.

The error is a function of the decade, log10(lambda). It may have several minima, and it may be
exactly flat: with the hinge, every small penalty gives the same fit, and the minimum is often a
narrow dip at the edge of that plateau. So the search has three stages:

1. scan both limits and the decades, outwards until the curve has settled on each limit;
2. halve every gap that borders a plateau, or could hide an error below the least one seen, but
   in a smooth bowl go straight to its bottom;
3. close in on each local minimum with parabolas.

All the points of a batch go through them together, in rounds. A trial starts from the states
that earlier rounds found at the penalties around it.
"""

import math
from collections.abc import Callable
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import mpmath
import numpy as np

from hmmsym.errors import ConvergenceError
from hmmsym.solver.guesses import Guesses
from hmmsym.solver.phases import Solver
from hmmsym.solver.state import Guess, Points
from hmmsym.solver.sweep import Columns, solve_floats

SCAN = (-math.inf, -6, -4, -3, -2, -1, 0, 1, 2, 4, math.inf)
"""The first decades to try, counted from the variance of one feature, which is lambda's unit."""
_COLD = (-math.inf, -4, -2, 0, 2, math.inf)  # these go first, and give the rest their guesses
_TAILS = {-math.inf: (-4, -6, -8, -10), math.inf: (2, 4, 6, 10)}  # the scan's way on to each limit
_REACH = 30  # the scan goes on towards a limit, four decades at a time, as far as this
_MOST_FAILURES = 3  # a first scan with more holes than this proves nothing
_FINEST_GAP = 1 / 16  # in decades; a dip that is narrower than this is too shallow to measure
_WIDEST_BOWL = 1.5  # in decades; five trials that span more may step over a dip
_HOPELESS = 1e6  # no dip lies between two errors that are both this many times the least
_FINEST_BRACKET = 5e-4  # a parabola misses by about the square of this: six digits in lambda
_ROUNDING = 1e-11  # a relative gain too small to tell from rounding
_TEST_ERROR = itemgetter("test_error")


class Trial(NamedTuple):
    decade: float
    error: float


class Gap(NamedTuple):
    """How far apart two neighbouring trials are, in decades and in error."""

    width: float
    change: float
    slope: float  #: the change over a decade, or over the whole of a wider gap


_NO_GAP = Gap(math.inf, 0, 0)  # beyond a limit


def best_penalty(
    solver: Solver,
    alpha: np.ndarray,
    d_over_n: np.ndarray,
    measure: Callable[..., Any] = _TEST_ERROR,
) -> np.ndarray:
    """The best lambda at each point, or NaN. A tie goes to the limit, and to infinity before 0."""
    unit = 10.0 ** round(math.log10(solver.variance))
    errors: list[dict[float, float]] = [{} for _ in alpha]  # at each point, by decade
    guesses, searching = Guesses(len(alpha)), list(range(len(alpha)))
    while wanted := [(k, decade) for k in searching for decade in _untried(errors[k])]:
        points, decades = map(np.array, zip(*wanted, strict=True))
        at = Points(alpha[points], d_over_n[points], unit * 10.0**decades)
        found = _trials(solver, at, guesses.at(points, decades))
        guesses.note(points, decades, found)
        for (k, decade), error in zip(wanted, measure(found).tolist(), strict=True):
            errors[k][decade] = error
        searching = np.unique(points).tolist()
    return unit * 10.0 ** np.array([_best_decade(seen) for seen in errors])


def _trials(solver: Solver, at: Points, guess: Guess) -> Columns:
    """Solve a round, in batches that memory allows."""
    order, size = np.argsort(at.lam), solver.regular.channel.batch  # a limit's trials stay together
    parts = (order[start : start + size] for start in range(0, len(order), size))
    found = [solve_floats(solver, at.take(k), trial=True, guess=guess.take(k)) for k in parts]
    back = np.argsort(order)
    return {name: np.concatenate([part[name] for part in found])[back] for name in found[0]}


def _untried(seen: dict[float, float]) -> list[float]:
    """The decades to try next at one point: none, once its search is over."""
    if not seen:
        return list(_COLD)
    if len(seen) < len(SCAN):
        return [decade for decade in SCAN if decade not in seen]
    if decades := _outwards(seen):
        return decades
    if trials := _solved(seen):
        for stage in (_halve_gaps, _close_in):
            if decades := [decade for decade in stage(trials) if decade not in seen]:
                return decades
    return []


def _outwards(seen: dict[float, float]) -> list[float]:
    """The next decade towards each limit, unless the curve has already settled on that limit.

    It has if its last two trials are far nearer to the limit than that is to the least error.
    """
    least = min(filter(math.isfinite, seen.values()), default=math.nan)
    decades: list[float] = []
    for limit, tail in _TAILS.items():
        if tail[-1] not in seen:
            k = sum(decade in seen for decade in tail)
            before, last = (abs(seen[decade] - seen[limit]) for decade in tail[k - 2 : k])
            if not 10 * before + 1000 * last < seen[limit] - least < math.inf:
                decades.append(tail[k])
    return decades


def _solved(seen: dict[float, float]) -> list[Trial]:
    """The trials that converged, in order; or none, if too few did to place a minimum."""
    holes = sum(math.isnan(seen.get(decade, 0)) for decade in {*SCAN, *chain(*_TAILS.values())})
    if holes > _MOST_FAILURES and 0 not in seen.values():
        return []
    return [Trial(*pair) for pair in sorted(seen.items()) if not math.isnan(pair[1])]


def _least(trials: list[Trial]) -> tuple[float, float]:
    """The least error seen, and how far from it another must be to count as different."""
    least = min(trial.error for trial in trials)
    return least, _ROUNDING * least + 1e-15


def _halve_gaps(trials: list[Trial]) -> list[float]:
    """A decade inside each gap that may hide a dip."""
    least, tie = _least(trials)
    gaps = [_NO_GAP, *map(_gap, trials, trials[1:]), _NO_GAP]
    decades = []
    if bowl := _bowl(trials):  # its gaps hide nothing but its own vertex
        below = math.floor(_vertex(*bowl[1:4]) / _FINEST_GAP)
        decades = [below * _FINEST_GAP, (below + 1) * _FINEST_GAP]
    for k, (left, right) in enumerate(pairwise(trials)):
        before, gap, after = gaps[k : k + 3]
        if gap.width <= _FINEST_GAP or min(left.error, right.error) > _HOPELESS * (least + tie):
            continue
        if bowl and bowl[0].decade <= left.decade < bowl[-1].decade:
            continue
        # The hinge's dips reach about a hundredth of the change across the next gap. Much larger
        # shares than these would also halve, again and again, every smooth approach to a limit.
        depth = gap.change / 4 + max(before.change, after.change) / 30
        promising = min(left.error, right.error) - depth < least - tie
        if gap.width < math.inf:
            # At the edge of a plateau the curve flattens faster than lambda^2 does.
            edge = gap.slope > 3 * 100**gap.width * min(before.slope, after.slope)
            if promising or (edge and gap.change > 100 * tie):
                decades.append((left.decade + right.decade) / 2)
        elif promising:
            decades.append(right.decade - 4 if left.decade == -math.inf else left.decade + 4)
    return [decade for decade in decades if abs(decade) <= _REACH]


def _bowl(trials: list[Trial]) -> list[Trial]:
    """The five trials at whole quarters around the least, if all bend upwards about equally."""
    quarters = [trial for trial in trials if trial.decade % 0.25 == 0]
    k = min(range(len(quarters)), key=lambda j: quarters[j].error, default=0)
    five = quarters[max(k - 2, 0) : k + 3]
    if len(five) < 5 or five[-1].decade - five[0].decade > _WIDEST_BOWL:
        return []
    slopes = [(b.error - a.error) / (b.decade - a.decade) for a, b in pairwise(five)]
    bends = [(slopes[j + 1] - slopes[j]) / (five[j + 2].decade - five[j].decade) for j in range(3)]
    return five if 0 < max(bends) < 2 * min(bends) else []


def _gap(left: Trial, right: Trial) -> Gap:
    width, change = right.decade - left.decade, abs(right.error - left.error)
    if not change < math.inf:  # the interpolation peak, which hides no dip and is no plateau
        return Gap(width, 0, math.inf)
    return Gap(width, change, change / min(width, 1))


def _close_in(trials: list[Trial]) -> list[float]:
    """A narrower bracket about each local minimum that could turn out to be the lowest."""
    least, tie = _least(trials)
    decades = []
    for k in range(1, len(trials) - 1):
        left, middle, right = trials[k - 1 : k + 2]
        if not left.error >= middle.error <= right.error:
            continue
        higher, width = max(left.error, right.error), right.decade - left.decade
        promising = middle.error - (higher - middle.error) < least - tie
        if promising and _FINEST_BRACKET < width < math.inf:
            aim, step = _vertex(left, middle, right), width / 32
            # In a smooth bowl, whose sides the finest bracket can tell from rounding, go to that.
            shift = _shift(aim, trials[max(k - 3, 0) : k + 4])
            if abs(shift) < step and (higher - middle.error) * (_FINEST_BRACKET / width) ** 2 > tie:
                aim, step = aim + shift, min(step, _FINEST_BRACKET / 2.1)
            # Whole steps from the middle, since two trials almost at one place differ by noise.
            centre = round((aim - middle.decade) / step)
            decades += [middle.decade + (centre + j) * step for j in (-1, 0, 1)]
    return decades


def _vertex(left: Trial, middle: Trial, right: Trial) -> float:
    """The lowest point of the parabola through three trials, of which the middle is the lowest."""
    back, forth = middle.decade - left.decade, right.decade - middle.decade
    fall, rise = (left.error - middle.error) / back, (right.error - middle.error) / forth
    if not 0 < fall + rise < math.inf:
        return middle.decade
    return middle.decade + (fall * forth - rise * back) / (2 * (fall + rise))


def _shift(vertex: float, trials: list[Trial]) -> float:
    """From a parabola's vertex to that of the polynomial through seven trials that lie apart."""
    decades, errors = np.transpose(trials)
    apart = np.diff(decades).min() > _FINEST_BRACKET
    if not (len(trials) == 7 and apart and np.isfinite(decades + errors).all()):
        return math.nan
    _, slope, bend, *_ = np.linalg.solve(np.vander(decades - vertex, increasing=True), errors)
    return float(-slope / (2 * bend))


def _best_decade(seen: dict[float, float]) -> float:
    """The outcome of a finished search, or NaN if failed trials leave the minimum in doubt."""
    if not (trials := _solved(seen)):
        return math.nan
    least, tie = _least(trials)
    for limit in (math.inf, -math.inf):
        if seen[limit] <= least + tie:
            return limit
    k = [trial.error for trial in trials].index(least)
    if not 0 < k < len(trials) - 1:
        return math.nan
    left, middle, right = trials[k - 1 : k + 2]
    narrow = right.decade - left.decade <= _FINEST_BRACKET
    flat = max(left.error, right.error) <= least + tie
    if math.isinf(right.decade - left.decade) or not (narrow or flat):
        return math.nan
    return _vertex(left, middle, right)


def best_penalty_precisely(error: Callable[[Any, int], Any], guess: float, digits: int) -> Any:
    """Newton's method on central differences of error(lambda, digits), from a float minimiser."""
    lam, known = mpmath.mpf(guess), 5
    for _ in range(12):
        aim = min(2 * known, digits + 3)
        with mpmath.workdps(2 * aim + 20):
            h = mpmath.mpf(10) ** -(aim // 2 + 1)
            below, here, above = (error(lam * (1 + k * h), 3 * aim // 2 + 8) for k in (-1, 0, 1))
            if not below + above > 2 * here:
                break
            step = h * (below - above) / (2 * (below + above - 2 * here))
            lam *= 1 + step
            known = min(aim, int(-2 * mpmath.log10(abs(step) + h**4)) - 2)
        if known > digits:
            return lam
        known = max(known, 5)
    raise ConvergenceError("the metric is too flat in lam to place its minimum precisely")
