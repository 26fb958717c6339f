"""Where the samples of measured features come from."""

import numpy as np

from hmmsym.features.samples import FeatureMap
from hmmsym.features.sampling import Batch, Request, Sampler


class GaussianFeatures(Sampler):
    """Gaussian features with a given spectrum, in the basis of their eigenvectors."""

    omits_mean = True

    def __init__(
        self, request: Request, values: np.ndarray, shares: np.ndarray, unseen: float
    ) -> None:
        self.request, self.deviations = request, np.sqrt(values)
        self.theta = np.sqrt(request.rho * np.append(shares, unseen))

    def sample(self, n: int) -> Batch:
        latent = self.request.rng.standard_normal((n, len(self.theta)))
        X = np.zeros((n, self.request.sizes.p))
        X[:, : len(self.deviations)] = latent[:, :-1] * self.deviations
        return Batch(X, latent @ self.theta)


class FreshLatents(Sampler):
    """New latent vectors through the user's own function, less `shift`."""

    def __init__(
        self,
        request: Request,
        function: FeatureMap,
        direction: np.ndarray | None,
        mean: np.ndarray,
        shift: np.ndarray,
    ) -> None:
        self.rng, self.function, self.mean, self.shift = request.rng, function, mean - shift, shift
        self.theta = request.teacher() if direction is None else direction * np.sqrt(request.rho)

    def sample(self, n: int) -> Batch:
        latent = self.rng.standard_normal((n, len(self.theta)))
        return Batch(self.function(latent) - self.shift, latent @ self.theta)


class ShuffledRows(Sampler):
    """The user's own samples in a random order, less `shift`. None is given twice."""

    def __init__(
        self,
        request: Request,
        rows: np.ndarray,
        nu: np.ndarray,
        y: np.ndarray | None,
        mean: np.ndarray,
        shift: np.ndarray,
    ) -> None:
        self.rows, self.nu, self.y, self.mean, self.shift = rows, nu, y, mean - shift, shift
        self.order, self.remaining = request.rng.permutation(len(rows)), len(rows)

    def sample(self, n: int) -> Batch:
        taken, self.order = self.order[:n], self.order[n:]
        self.remaining = len(self.order)
        y = None if self.y is None else self.y[taken]
        return Batch(self.rows[taken] - self.shift, self.nu[taken], y)
