"""scikit-learn's logistic regression, as it comes, on Gaussian inputs with sign labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import owens_t

from hmmsym.arguments import Table, positive, unwrap, whole
from hmmsym.errors import InputError
from hmmsym.experiments.running import count_seeds
from hmmsym.features.sampling import count


@dataclass(frozen=True, eq=False)
class DefaultFits(Table):
    """Means over the seeds and their standard errors, at the ratios left by rounding n."""

    n_over_d: Any
    test_error: Any
    train_error: Any
    gap: Any
    test_error_stderr: Any
    train_error_stderr: Any
    gap_stderr: Any


def _test_error(weights: np.ndarray, intercept: float) -> float:
    """P(sign(w . x + b) != sign(x_1)) for standard normal x: two orthants, by Owen's T."""
    cotangent = weights[0] / np.linalg.norm(weights[1:])
    return 0.5 - 2 * owens_t(intercept / np.linalg.norm(weights), cotangent)


def _fit(n: int, d: int, rng: np.random.Generator) -> tuple[float, float, float]:
    from sklearn.linear_model import LogisticRegression

    inputs = rng.standard_normal((n, d))
    while abs(np.sign(inputs[:, 0]).sum()) == n:  # scikit-learn needs both classes
        inputs = rng.standard_normal((n, d))
    labels = np.sign(inputs[:, 0])  # the inputs are isotropic, so any teacher will do
    fit = LogisticRegression().fit(inputs, labels)
    test, train = _test_error(fit.coef_[0], fit.intercept_[0]), 1 - fit.score(inputs, labels)
    return test, train, test - train


def default_logistic(n_over_d: Any, *, d: int = 100, seeds: int = 10, seed: int = 0) -> DefaultFits:
    """Fit `LogisticRegression()` to unscaled standard normal inputs with labels sign(x . theta).

    The test error of each fit is computed exactly from its weights, with no test set.
    """
    d, seed = count("d", d, 2), whole("seed", seed, 0)
    sizes = np.rint(positive("n_over_d", n_over_d) * d)
    seeds = count_seeds(seeds, sizes.size, least=2)
    if sizes.min() < 2:
        raise InputError(f"a fit needs two samples; raise d, or keep n_over_d >= {2 / d:g}")
    if sizes.max() * d > 1e8:
        raise InputError(
            f"{sizes.max():.0f} samples of {d} inputs need {sizes.max() * d / 1.25e8:.1f} GB; "
            "lower d or n_over_d"
        )
    fits = [
        [_fit(int(n), d, np.random.default_rng([seed, int(n), k])) for k in range(seeds)]
        for n in sizes.flat
    ]
    errors = np.moveaxis(np.reshape(fits, (*sizes.shape, seeds, 3)), -1, 0)
    means, stderrs = errors.mean(axis=-1), errors.std(axis=-1, ddof=1) / np.sqrt(seeds)
    return DefaultFits(*map(unwrap, (sizes / d, *means, *stderrs)))
