"""The first two moments of features and a target, and their eigendecomposition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hmmsym.errors import InputError, marked
from hmmsym.threads import cached_property

_BLOCK = 2**23  # entries of the samples held at once
_ROUNDING = 1e-14  # of the largest eigenvalue, below which an eigenvalue is zero
_SINGLE_PRECISION = 1e-7  # by which a covariance that was computed in float32 may be indefinite


@dataclass(frozen=True, eq=False)
class Moments:
    """Of features x and of k targets t, whose variances add up to `variance`."""

    mean: np.ndarray
    covariance: np.ndarray
    cross: np.ndarray  #: the p x k covariance of x and t
    target_mean: float
    variance: float
    samples: float  #: their number; infinite if the moments are exact

    @cached_property
    def about_zero(self) -> "Moments":
        """With E[x x^T] and E[x t] in place of the two covariances."""
        return replace(
            self,
            covariance=self.covariance + np.outer(self.mean, self.mean),
            cross=self.cross + self.mean[:, None] * self.target_mean,
        )

    @cached_property
    def decomposition(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The eigenvalues; and along the eigenvectors, the mean and the squares of `cross`."""
        values, vectors = np.linalg.eigh(self.covariance)
        from_centring = _ROUNDING**2 * (self.mean @ self.mean)
        if values[0] < -_SINGLE_PRECISION * max(values[-1], 0) - from_centring:
            raise InputError(
                f"covariance is not positive semi-definite: it has the eigenvalue "
                f"{values[0]:.3g}; pass E[x x^T], computed on the same samples throughout"
            )
        rounding = max(_ROUNDING * values[-1] + from_centring, -4 * values[0])
        values = np.where(values > rounding, values, 0)
        return values, self.mean @ vectors, np.sum((vectors.T @ self.cross) ** 2, axis=1)

    def spectrum(self, total: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The eigenvalues above zero, the share of `total` that each explains, and the rest."""
        values, _, squares = self.decomposition
        if not values[-1] > 0:
            raise InputError(
                "every feature is constant, so there is nothing to fit; check the data"
            )
        shares = squares[values > 0] / (values[values > 0] * total)
        outside = squares[values == 0].sum() / (values[-1] * total)
        unseen = 1 - shares.sum()
        impossible = unseen < -10 * _SINGLE_PRECISION or outside > _SINGLE_PRECISION
        if self.samples == np.inf and impossible:
            raise InputError(
                "the joint covariance of the features and the teacher's field is not positive "
                "semi-definite: cross is too large for this covariance; check it, and rho"
            )
        return values[values > 0], shares, unseen if unseen > 100 * _ROUNDING else 0.0

    @property
    def centred(self) -> bool:
        """Whether the features' mean is zero to rounding, as after standardising them."""
        return bool(
            self.mean @ self.mean <= (10 * _SINGLE_PRECISION) ** 2 * self.covariance.trace()
        )

    def mean_is_intercept(self) -> bool:
        """The mean is an intercept if it stands far out of the noise, and nothing if lost in it."""
        if not self.mean.any():
            return False
        (values, along, _), p = self.decomposition, len(self.mean)
        scale = values.mean() + 1e-300
        if np.sum(along**2 / (values + scale)) > 5 * max(1, p / self.samples):
            return True
        chance = (p + 5 * np.sqrt(2 * p) + 10) / self.samples
        if np.sum(along**2 / (values + 1e-3 * scale)) < 0.02 + chance:
            return False
        raise InputError(
            "the features' mean is too large to ignore and too small to act as a free intercept; "
            + marked("pass `intercept=True` to fit one, or `intercept=False` to centre them")
        )


def blocks(X: np.ndarray, targets: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rows = max(1, _BLOCK // X.shape[1])
    for start in range(0, len(X), rows):
        yield X[start : start + rows], targets[start : start + rows, None]


def measure(batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> Moments:
    """Accumulate over batches of features and targets, about the first batch's mean."""
    count, origin = 0, None
    for X, targets in batches:
        if origin is None:
            origin, target_origin = X.mean(axis=0), targets.mean(axis=0)
            total, target_total, variance = 0 * origin, 0 * target_origin, 0.0
            square, cross = np.zeros((len(origin),) * 2), np.outer(total, target_total)
        X, targets = X - origin, targets - target_origin
        count += len(X)
        total += X.sum(axis=0)
        target_total += targets.sum(axis=0)
        with np.errstate(all="ignore"):
            square += X.T @ X
            cross += X.T @ targets
            variance += np.sum(targets**2)
    if not (np.isfinite(square.trace()) and np.isfinite(variance)):
        raise InputError("the squares of the data overflow; scale them to order 1")
    mean, target_mean = total / count, target_total / count
    return Moments(
        origin + mean,
        square / count - np.outer(mean, mean),
        cross / count - np.outer(mean, target_mean),
        float(np.mean(target_origin + target_mean)),
        float(variance / count - target_mean @ target_mean),
        count,
    )
