"""The penalty with the least test error: a scan over decades, both limits, then a refinement."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from hmmsym.errors import ConvergenceError
from hmmsym.solver.phases import Solver
from hmmsym.solver.residual import Points
from hmmsym.solver.sweep import solve_floats

_DECADES = np.array([-10.0, -8, *range(-6, 7), 8, 10])
_FURTHER = np.array([-24.0, -20, -16, -13, 13, 16])
_NOISE = 1e-11  # a relative gain too small to tell from rounding


def best_penalty(solver: Solver, alpha: np.ndarray, d_over_n: np.ndarray) -> np.ndarray:
    """The best lambda at each point, or NaN. A tie goes to the limit, and to infinity before 0."""
    from scipy.optimize.elementwise import find_minimum

    def error(decade: np.ndarray, point: np.ndarray) -> np.ndarray:
        decade, point = np.broadcast_arrays(decade, point.astype(int))
        at = Points(alpha[point].ravel(), d_over_n[point].ravel(), 10.0 ** decade.ravel())
        return solve_floats(solver, at, rescue=False)["test_error"].reshape(decade.shape)

    points = np.arange(len(alpha))
    decades = np.sort(np.concatenate([_DECADES, _FURTHER, [-np.inf, np.inf]]))
    further = np.isin(decades, _FURTHER)
    table = np.full((len(points), len(decades)), np.nan)
    table[:, ~further] = error(decades[~further], points[:, None])

    def choice() -> np.ndarray:
        scores = np.where(np.isnan(table), np.inf, table)
        good = scores <= scores.min(axis=1, keepdims=True) * (1 + _NOISE) + 1e-15
        return np.where(good[:, -1], len(decades) - 1, np.where(good[:, 0], 0, scores.argmin(1)))

    outer = np.flatnonzero(np.isin(decades[choice()], _DECADES[[0, -1]]))
    if outer.size:
        table[np.ix_(outer, further)] = error(decades[further], outer[:, None])
    index = choice()
    best = decades[index]
    inner = np.flatnonzero(np.isfinite(best))
    if inner.size:
        bracket = [decades[index[inner] + k] for k in (-1, 0, 1)]
        tolerances = {"xatol": 3e-7, "xrtol": 0, "frtol": 1e-15}
        found = find_minimum(error, bracket, args=(inner,), tolerances=tolerances)
        best[inner] = np.where(found.success, found.x, np.nan)
    # A scan with many holes proves nothing, unless it found an error of zero.
    unseen = (np.isnan(table[:, ~further]).sum(axis=1) > 3) & (table[points, index] > 0)
    return np.where(unseen, np.nan, 10.0**best)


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
    raise ConvergenceError("the test error is too flat in lam to place its minimum precisely")
