"""A Monte Carlo estimate of the Rademacher complexity of sign(x . theta)."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from hmmsym.arguments import whole
from hmmsym.errors import InputError, must_be
from hmmsym.experiments.running import count_seeds
from hmmsym.features.sampling import count

_CHEAP, _AFFORDABLE = 2e6, 5e7  # multiplications for one draw


@dataclass(frozen=True)
class RademacherEstimate:
    """The mean over draws of the best correlation with random labels that was found."""

    value: float
    stderr: float
    exact: bool  #: if False the search may miss the best classifier, so `value` is a lower bound
    n: int
    d: int

    def __str__(self) -> str:
        kind = "exhaustive search" if self.exact else "lower bound, from a local search"
        return f"R = {self.value:.4f} ± {self.stderr:.4f} at n = {self.n}, d = {self.d} ({kind})"


def _most_by_enumeration(points: np.ndarray) -> int:
    """The most points in one open half-space through the origin.

    A best hyperplane can be turned until it meets d - 1 points, and then tilted to win them all.
    """
    n, d = points.shape
    if n <= d:
        return n
    subsets = np.array(list(combinations(range(n), d - 1)), dtype=int)
    normals = np.linalg.qr(points[subsets].transpose(0, 2, 1), mode="complete")[0][..., -1]
    sides = np.sign(normals @ points.T)
    np.put_along_axis(sides, subsets, 0, axis=1)
    return int(n + d - 1 + abs(sides.sum(axis=1)).max()) // 2


def _most_by_search(points: np.ndarray, rng: np.random.Generator, starts: int = 16) -> int:
    """Anneal a smoothed count from several starts, keeping the best half-space met on the way."""
    n, d = points.shape
    points = points / np.linalg.norm(points, axis=1, keepdims=True) * np.sqrt(d)
    theta, velocity = rng.standard_normal((d, starts)), np.zeros((d, starts))
    most = 0
    for width in np.geomspace(0.6, 0.01, 800):
        theta /= np.linalg.norm(theta, axis=0)
        margins = points @ theta
        most = max(most, int((margins > 0).sum(axis=0).max()))
        if most == n:
            break
        scaled = margins / width  # a point that is lost keeps pulling, from far away too
        gradient = points.T @ np.where(scaled < 0, 4 / (4 + scaled**2), np.exp(-2 * abs(scaled)))
        gradient -= theta * (theta * gradient).sum(axis=0)
        gradient /= np.linalg.norm(gradient, axis=0) + 1e-300
        velocity = 0.8 * velocity + gradient + rng.normal(0, 0.5 / np.sqrt(d), (d, starts))
        theta += 0.35 * width * velocity
    return most


def estimate_rademacher(
    n: int, *, d: int, seeds: int = 50, seed: int = 0, exact: bool | None = None
) -> RademacherEstimate:
    """E max over theta of the mean of y sign(x . theta), for Gaussian x and random labels y.

    Parameters
    ----------
    n, d
        The numbers of samples and of dimensions.
    seeds, seed
        The number of draws, and the seed of the first.
    exact
        True tries every classifier, which only small sizes allow. False searches locally, and so
        gives a lower bound. By default the search is exhaustive where that is quick.
    """
    n, d, seeds = count("n", n), count("d", d), count_seeds(seeds, least=2)
    if exact not in (None, True, False):
        raise must_be("exact", "True, False or None", exact)
    if n * max(d, 100) > _AFFORDABLE:
        raise InputError(f"n = {n} by d = {d} is too large to search; use a smaller size")
    work = comb(n, d - 1) * (n + d * d) * d if n > d else 0
    if exact and work > _AFFORDABLE:
        raise InputError(
            f"n = {n} points in d = {d} dimensions have too many half-spaces to try; "
            "use a smaller size, or exact=False for a lower bound"
        )
    exhaustive = work <= _CHEAP if exact is None else bool(exact)
    found, parent = [], np.random.default_rng(whole("seed", seed, 0))
    for _ in range(seeds):
        (rng,) = parent.spawn(1)
        points = rng.standard_normal((n, d))  # a label times its input is Gaussian too
        most = _most_by_enumeration(points) if exhaustive else _most_by_search(points, rng)
        found.append(2 * most / n - 1)
    stderr = np.std(found, ddof=1) / np.sqrt(seeds)
    return RademacherEstimate(float(np.mean(found)), float(stderr), exhaustive, n, d)
