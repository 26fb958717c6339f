"""Features known through their measured covariances (Loureiro et al.)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.arguments import positive, whole
from hmmsym.definitions.losses import Loss
from hmmsym.errors import InputError, must_be
from hmmsym.features.base import Features, StepParts, require_variance
from hmmsym.features.measured import gaussianity, reading
from hmmsym.features.measured.debiasing import Population
from hmmsym.features.measured.moments import Moments, blocks, measure
from hmmsym.features.measured.reading import FeatureMap, real_array
from hmmsym.features.measured.spectrum import Spectrum
from hmmsym.features.resolvent import Resolvent
from hmmsym.features.sampling import Batch, Request, Sampler, Sizes, count, require_memory
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.parsing.parser import exact
from hmmsym.progress import bar
from hmmsym.symbolic import algebra
from hmmsym.symbolic import symbols as s
from hmmsym.threads import cached_property

MAX_LATENT = 10**6
"""The largest d of a feature map, which is tried on a few vectors before p is known."""

_TRAINING_SHARE = 0.9  # of the user's samples, at most; the rest are tested on
_FEWEST_SAMPLES = 3  # centring takes one, and a spread needs two
_MOST_SCATTER = 0.25  # of a debiased error from one set of samples to the next, without a warning


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Measured(Features):
    """df(u) = Tr Omega (Omega + u)^-1 / p and h(u) = Phi^T (Omega + u)^-1 Phi, from data.

    One eigendecomposition serves every point of a curve. The number of features is fixed, so
    ``solve(alpha=, lam=)`` is enough. The predictions hold as far as the features act as Gaussian
    ones with the same covariances; `simulate` shows how far that is.

    Parameters
    ----------
    covariance : array_like
        Omega = E[x x^T], p x p, of centred features.
    cross : array_like
        Phi = E[x nu], for the teacher's field nu; or the p x d matrix E[x c^T], for a teacher that
        points in a random direction.
    rho : float
        The variance of nu. The model must have the same.

    See Also
    --------
    from_samples, from_function
    """

    moments: Moments
    d: int | None  #: the latent dimension, where it is known

    def __init__(self, covariance: Any, cross: Any, *, rho: Any = 1) -> None:
        omega, phi = real_array("covariance", covariance, 2), real_array("cross", cross, 1, 2)
        if omega.shape != (len(phi),) * 2:
            raise InputError(
                f"covariance must be p x p and cross must have p rows, but their shapes are "
                f"{omega.shape} and {phi.shape}"
            )
        if abs(omega - omega.T).max() > 1e-6 * abs(omega).max():
            raise InputError("covariance is not symmetric; pass E[x x^T]")
        variance = positive("rho", rho)
        if variance.ndim or (phi.ndim == 2 and phi.shape[1] > 1 and variance != 1):
            raise InputError("rho must be one number, and goes with a vector cross = E[x nu]")
        phi = phi.reshape(len(phi), -1)
        total, d = float(variance) * phi.shape[1], phi.shape[1]
        moments = Moments(np.zeros(len(phi)), (omega + omega.T) / 2, phi, 0.0, total, np.inf)
        moments.spectrum(total)  # refuses what is not a covariance
        object.__setattr__(self, "moments", moments)
        object.__setattr__(self, "d", d if d > 1 else None)

    @classmethod
    def from_samples(
        cls,
        X: Any,
        y: Any = None,
        *,
        field: Any = None,
        labels: str | None = None,
        debias: bool = True,
    ) -> "Measured":
        """Estimate df and h from N samples.

        Parameters
        ----------
        X : array_like or DataFrame
            One sample to a row. Constant and duplicate columns count in p, as they do in a fit.
        y : array_like, optional
            The labels. With no known teacher, the theory covers the square loss and its
            `test_mse`. Booleans, 0 and 1, or two strings become -1 and +1, in sorted order.
        field : array_like, optional
            In place of `y`: the Gaussian field nu of a known teacher on each sample. The model's
            `teacher`, `rho` and `noise` then make the labels, and every loss is covered.
        labels : {"binary", "real"}, optional
            Needed where `y` could be read either way.
        debias : bool
            By default, correct for N being finite. Every n <= N (N - 1, if the samples are centred)
            is then in reach, even with p > N, and `solve` refuses a larger n where the samples
            cannot tell. False takes the samples' moments as exact, which needs N > p + 1 and makes
            the errors too low by a share of order p/N. Either way `eigenvalues`, `shares`, `unseen`
            and ``simulate(equivalent=True)`` are those of the samples' own moments.
        """
        if not isinstance(debias, bool | np.bool_):
            raise must_be("debias", "True or False", debias)
        if (y is None) == (field is None):
            raise InputError("give exactly one of the labels y and a known teacher's field")
        rows = real_array("X", X, 2)
        _check_count(*rows.shape, debias=debias)
        kind: Any = {"d": None, "rows": rows, "debias": bool(debias)}
        if y is not None:
            targets, classes = reading.read_labels(reading.column("y", y, X), labels)
            moments = measure(blocks(rows, targets))
            return LabelledSamples(moments, targets=targets, classes=classes, **kind)
        nu = real_array("field", reading.column("field", field, X), 1)
        if labels is not None:
            raise InputError("labels describes y; with field, give it to the model")
        if len(np.unique(nu)) < 3 or abs(nu.mean()) > nu.std() * (0.1 + 5 / np.sqrt(len(nu))):
            raise InputError("field must be Gaussian with mean zero; pass labels as y")
        return Samples(measure(blocks(rows, nu)), targets=nu, **kind)

    @classmethod
    def from_function(
        cls,
        function: Any,
        *,
        d: int,
        theta: Any = None,
        samples: int | None = None,
        batch: int = 2000,
        seed: int = 0,
        progress: bool | None = None,
    ) -> "Measured":
        """Measure the covariances of x = function(c) on draws of c ~ N(0, I_d).

        Parameters
        ----------
        function : callable
            Takes one latent vector or, which is much quicker, a batch of them in rows.
        d : int
        theta : array_like, optional
            The teacher's direction, if the features depend on it. By default it is random.
        samples : int, optional
            By default 100 p, and at least 20,000. The errors are biased by about p/samples.
        batch, seed : int
        progress : bool, optional
            By default, a bar appears on standard error after three seconds.
        """
        d, seed = count("d", d, most=MAX_LATENT), whole("seed", seed, 0)
        direction = None
        if theta is not None:
            theta = real_array("theta", theta, 1)
            if len(theta) != d or not theta.any():
                raise InputError(f"theta must hold d = {d} numbers, not all of them zero")
            direction = theta / np.linalg.norm(theta)
        features, p = reading.batched(function, d)
        samples = max(100 * p, 20_000) if samples is None else count("samples", samples)
        batch = min(whole("batch", batch), samples)
        _check_count(samples, p)
        require_memory(f"the covariance of {p} features with d = {d}", 4 * p * d, "lower d")
        require_memory(f"a batch of {batch}", 4 * batch * (p + d), "lower batch")

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            rng = np.random.default_rng(seed)
            with bar(samples, "sample", progress) as shown:
                for start in range(0, samples, batch):
                    c = rng.standard_normal((min(batch, samples - start), d))
                    yield features(c), c if direction is None else c @ direction[:, None]
                    shown.update(len(c))

        return Mapped(measure(batches()), d, function=features, direction=direction)

    def __repr__(self) -> str:
        source = f" on {self.moments.samples} samples" if self.moments.samples < np.inf else ""
        return f"{self.p} features measured{source}"

    @property
    def p(self) -> int:
        return len(self.moments.mean)

    @property
    def shape(self) -> tuple[int, int]:
        """Where there are no latent vectors, d plays no part and is taken to be p."""
        return self.d or self.p, self.p

    def check(self, loss: Loss, rho: sp.Expr) -> None:
        if self.d is None and rho.is_number:
            mismatch = abs(self.moments.variance / float(rho) - 1)
            if mismatch > 1e-9 + 5 * np.sqrt(2 / self.moments.samples):
                raise InputError(
                    f"these features were measured with a field of variance "
                    f"{self.moments.variance:.6g}, but the model has rho = {float(rho):g}; "
                    "make them agree"
                )

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, float]:
        return self.moments.spectrum(self.moments.variance)

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalues of Omega that are not zero, in increasing order."""
        return self._spectrum[0].copy()

    @property
    def shares(self) -> np.ndarray:
        """The share of the variance of nu that each eigenvector explains."""
        return self._spectrum[1].copy()

    @property
    def unseen(self) -> float:
        """The share that none does."""
        return self._spectrum[2]

    @cached_property
    def _estimate(self) -> Spectrum:
        """What df and h are read from."""
        values, shares, unseen = self._spectrum
        return Spectrum(values, shares, unseen, self.p)

    def equations(self) -> list[sp.Eq]:
        return self._estimate.equations()

    def tables(self) -> dict[sp.IndexedBase, np.ndarray]:
        return self._estimate.tables()

    def steps(self) -> list[StepParts]:
        title = "Two functions from the measured covariances"
        return [(title, self._estimate.reason(), self.equations())]

    @cached_property
    def _solvable(self) -> Spectrum:
        require_variance("this covariance", self._estimate.eigenvalues.sum() / self.p)
        return self._estimate

    def evaluate(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> Resolvent:
        w, alpha, _ = np.broadcast_arrays(w, alpha, d_over_n)
        return self._solvable.resolvent(w, alpha, arithmetic)

    def check_sizes(self, sizes: Sizes) -> None:
        if (sizes.d, sizes.p) != self.shape:
            fixed = f"p = {self.p}" + (f" and d = {self.d}" if self.d else "")
            raise InputError(f"these features have {fixed}; leave the sizes out")

    def sampler(self, request: Request) -> Sampler:
        """Gaussian features with this spectrum, in the basis of their eigenvectors."""
        values, shares, unseen = self._spectrum
        theta = np.sqrt(request.rho * np.append(shares, unseen))

        def sample(n: int) -> Batch:
            latent, X = request.rng.standard_normal((n, len(theta))), np.zeros((n, self.p))
            X[:, : len(values)] = latent[:, :-1] * np.sqrt(values)
            return Batch(X, latent @ theta)

        return Sampler(sample, omits_mean=True)


@dataclass(frozen=True, eq=False, repr=False)
class Estimated(Measured):
    """Features measured on draws. They have a mean, and can be fitted as they really are."""

    intercept: bool | None = None  #: as in `Model`

    def with_intercept(self, intercept: bool | None) -> "Estimated":
        stays_centred = intercept is None and self.intercept is False
        return self if stays_centred else replace(self, intercept=intercept)

    @property
    def uncentred(self) -> bool:
        return self.moments.mean_is_intercept() if self.intercept is None else self.intercept

    @property
    def shift(self) -> np.ndarray:
        """What is subtracted from each sample."""
        return self.moments.mean * (self.intercept is False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mapped(Estimated):
    """The user's function of a latent vector."""

    function: FeatureMap
    direction: np.ndarray | None  #: the teacher's, if it is not random

    thread_safe = False

    def sampler(self, request: Request) -> Sampler:
        if request.equivalent:
            return super().sampler(request)
        theta = request.teacher(self.direction)

        def sample(n: int) -> Batch:
            latent = request.rng.standard_normal((n, len(theta)))
            return Batch(self.function(latent) - self.shift, latent @ theta)

        return Sampler(sample, mean=self.moments.mean - self.shift)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Samples(Estimated):
    """The user's samples, with a known teacher's field on each."""

    rows: np.ndarray
    targets: np.ndarray
    debias: bool = False  #: as it was for samples that were pickled without it

    @property
    def target_mean(self) -> float:
        """What is subtracted from the targets to give nu."""
        return self.moments.target_mean

    @property
    def target_variance(self) -> float:
        """E[nu^2]."""
        return self.moments.variance + (self.moments.target_mean - self.target_mean) ** 2

    @property
    def _centred(self) -> bool:
        """Whether the spectrum is that of centred samples, which are worth one fewer."""
        return True

    @cached_property
    def _population(self) -> Population:
        samples = len(self.rows) - self._centred
        if self._centred:
            values, shares, unseen = self.moments.spectrum(self.moments.variance)
            values = values * (len(self.rows) / samples)
            offset = 1 - self.moments.variance / self.target_variance
        else:
            (values, shares, unseen), offset = self._spectrum, 0.0
        if len(values) >= samples:  # anything beyond the full rank is rounding
            values, shares, unseen = values[-samples:], shares[-samples:], 0.0
        total = shares.sum() + unseen
        return Population(values, shares / total, unseen / total, self.p, samples, offset)

    @cached_property
    def _estimate(self) -> Spectrum:
        return self._population if self.debias else super()._estimate

    @property
    def largest_alpha(self) -> float:
        return self._population.samples / self.p if self.debias else np.inf

    @property
    def least_penalty(self) -> float:
        return self._population.least_penalty if self.debias else 0.0

    def unreachable(self, alpha: np.ndarray, u: np.ndarray) -> np.ndarray:
        if self.debias:
            return self._population.unreachable(alpha, u)
        return super().unreachable(alpha, u)

    @cached_property
    def _leverage(self) -> gaussianity.Leverage:
        return gaussianity.Leverage.of(self.rows, self.moments)

    @cached_property
    def _doubt_of_field(self) -> str | None:
        return gaussianity.doubt_of_field(self.targets) if self.has_teacher else None

    def doubt(self, solution: Any) -> str | None:
        alpha, u = (np.ravel(np.asarray(values, float)) for values in (solution.alpha, solution.u))
        return self._doubt_of_field or self._leverage.doubt(alpha, u)

    def check_sizes(self, sizes: Sizes) -> None:
        super().check_sizes(sizes)
        if sizes.n > (most := _TRAINING_SHARE * len(self.rows)):
            raise InputError(
                f"a fit at n = {sizes.n} leaves under a tenth of the {len(self.rows)} samples "
                f"to test on; keep alpha <= {most / sizes.p:.3g}"
            )

    def sampler(self, request: Request) -> Sampler:
        if request.equivalent:
            return super().sampler(request)
        nu = (self.targets - self.target_mean) * np.sqrt(request.rho / self.target_variance)
        order = iter(request.rng.permutation(len(self.rows)))

        def sample(n: int) -> Batch:
            taken = list(islice(order, n))  # so that no row is given twice
            y = None if self.has_teacher else self.targets[taken]
            return Batch(self.rows[taken] - self.shift, nu[taken], y)

        remaining = len(self.rows) - request.sizes.n
        return Sampler(sample, mean=self.moments.mean - self.shift, remaining=remaining)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledSamples(Samples):
    """The user's samples and labels. The labels stand in for the field of a linear teacher."""

    classes: tuple | None  #: the labels that were read as -1 and +1

    has_teacher = False

    def __repr__(self) -> str:
        classes = ", with {!r} as -1 and {!r} as +1".format(*self.classes) if self.classes else ""
        return super().__repr__() + classes

    @property
    def withheld(self) -> tuple[str, ...]:
        return ("test_error", "train_error") if self.classes else ()

    @property
    def uncentred(self) -> bool:
        return bool(self.intercept)

    @property
    def target_mean(self) -> float:
        return self.moments.target_mean if self.intercept else 0.0

    def own_labels(self) -> tuple[sp.Expr, float]:
        N = len(self.rows)
        correction = N / (N - 1) if self.debias and self.intercept else 1  # Bessel's
        return s.x + exact(self.target_mean, "y"), self.target_variance * correction

    @property
    def _centred(self) -> bool:
        return self.intercept is not None or self.moments.centred

    def check(self, loss: Loss, rho: sp.Expr) -> None:
        if algebra.cancel(loss.expr.diff(s.x) / (s.x - s.y)).has(s.x, s.y):
            self.require_teacher(f"the loss {loss.name}")

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The square loss sees second moments alone, so it can take any mean as part of them."""
        moments = self.moments.about_zero if self.intercept is None else self.moments
        return moments.spectrum(self.target_variance)


def _check_count(samples: int, p: int, *, debias: bool = False) -> None:
    if samples < (_FEWEST_SAMPLES if debias else p + 2):
        raise InputError(
            f"{samples} samples are too few to measure the covariance of {p} features; give "
            "several times as many samples as features, one sample to a row"
        )
    require_memory(f"the covariance of {p} features", 6 * p * p, "use fewer features")
    # At a small penalty, a debiased error is in effect a mean of |N - p| squares.
    scatter = np.sqrt(2 / max(abs(samples - p), 1))
    if debias and scatter > _MOST_SCATTER:
        warnings.warn(
            f"with {samples} samples of {p} features, errors predicted at a small lam can be off "
            f"by {scatter:.0%} by chance; give more samples",
            stacklevel=3,
        )
    if not debias and samples < 5 * p:
        warnings.warn(
            f"with {samples} samples of {p} features, predicted errors can be too low by "
            f"{p / samples:.0%}; give more samples",
            stacklevel=3,
        )
