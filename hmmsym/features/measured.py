"""Features known through their measured covariances (Loureiro et al.)."""

import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.arguments import positive, whole
from hmmsym.definitions.losses import Loss
from hmmsym.errors import InputError
from hmmsym.features import samples as reading
from hmmsym.features.base import Features, StepParts
from hmmsym.features.resolvent import Resolvent
from hmmsym.features.samples import FeatureMap, Moments, real_array
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.parsing.parser import exact
from hmmsym.symbolic import algebra
from hmmsym.symbolic import symbols as s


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
    d: int | None = None  #: the latent dimension, where it is known
    has_teacher: bool = True
    classes: tuple | None = None  #: the labels that were read as -1 and +1
    rows: np.ndarray | None = None
    targets: np.ndarray | None = None
    function: FeatureMap | None = None
    direction: np.ndarray | None = None
    intercept: bool | None = None  #: as in `Model`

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
        self._with(moments=moments, d=d if d > 1 else None)._spectrum  # noqa: B018

    def _with(self, **values: Any) -> "Measured":
        vars(self).setdefault("_decompositions", {})
        vars(self).update(values)
        return self

    @classmethod
    def from_samples(
        cls, X: Any, y: Any = None, *, field: Any = None, labels: str | None = None
    ) -> "Measured":
        """Measure the covariances on N samples, which biases the errors by a share of order p/N.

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
        """
        if (y is None) == (field is None):
            raise InputError("give exactly one of the labels y and a known teacher's field")
        rows = real_array("X", X, 2)
        _check_count(*rows.shape)
        if y is None:
            targets, classes = real_array("field", reading.column("field", field, X), 1), None
            if labels is not None:
                raise InputError("labels describes y; with field, give it to the model")
            if len(np.unique(targets)) < 3 or abs(targets.mean()) > targets.std() * (
                0.1 + 5 / np.sqrt(len(rows))
            ):
                raise InputError("field must be Gaussian with mean zero; pass labels as y")
        else:
            targets, classes = reading.read_labels(reading.column("y", y, X), labels)
        moments = reading.measure(reading.blocks(rows, targets))
        return object.__new__(cls)._with(
            moments=moments, rows=rows, targets=targets, has_teacher=y is None, classes=classes
        )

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
        d, batch, seed = whole("d", d), whole("batch", batch), whole("seed", seed, 0)
        direction = None
        if theta is not None:
            theta = real_array("theta", theta, 1)
            if len(theta) != d or not theta.any():
                raise InputError(f"theta must hold d = {d} numbers, not all of them zero")
            direction = theta / np.linalg.norm(theta)
        features, p = reading.batched(function, d)
        count = max(100 * p, 20_000) if samples is None else whole("samples", samples)
        _check_count(count, p)
        options: dict[str, Any] = {"batch": batch, "seed": seed, "progress": progress}
        drawn = reading.draws(features, d=d, direction=direction, samples=count, **options)
        return object.__new__(cls)._with(
            moments=reading.measure(drawn), d=d, function=features, direction=direction
        )

    def __repr__(self) -> str:
        source = f" on {self.moments.samples} samples" if self.moments.samples < np.inf else ""
        classes = ", with {!r} as -1 and {!r} as +1".format(*self.classes) if self.classes else ""
        return f"{self.p} features measured{source}{classes}"

    @property
    def p(self) -> int:
        return len(self.mean)

    @property
    def gamma(self) -> float:
        """d/p. Where there are no latent vectors, d plays no part and is taken to be p."""
        return (self.d or self.p) / self.p

    @property
    def mean(self) -> np.ndarray:
        return self.moments.mean

    @property
    def shift(self) -> np.ndarray:
        """What is subtracted from each sample."""
        return self.mean * (self.intercept is False)

    @property
    def target_mean(self) -> float:
        """What is subtracted from the labels or the field to give nu."""
        return self.moments.target_mean if self.has_teacher or self.intercept else 0.0

    @property
    def target_variance(self) -> float:
        """E[nu^2], which is rho if there is no teacher."""
        return self.moments.variance + (self.moments.target_mean - self.target_mean) ** 2

    def with_intercept(self, intercept: bool | None) -> "Measured":
        """The features as a model with this `intercept` sees them."""
        centred = intercept is None and self.intercept is False
        found = copy(self)._with(intercept=False if centred else intercept)
        vars(found).pop("_spectrum", None)
        return found

    def own_labels(self) -> tuple[sp.Expr, float]:
        return s.x + exact(self.target_mean, "y"), self.target_variance

    def check(self, loss: Loss, rho: sp.Expr) -> None:
        if not self.has_teacher:
            if algebra.cancel(loss.expr.diff(s.x) / (s.x - s.y)).has(s.x, s.y):
                self.require_teacher(f"the loss {loss.name}")
        elif self.d is None and rho.is_number:
            mismatch = abs(self.target_variance / float(rho) - 1)
            if mismatch > 1e-9 + 5 * np.sqrt(2 / self.moments.samples):
                raise InputError(
                    f"these features were measured with a field of variance "
                    f"{self.target_variance:.6g}, but the model has rho = {float(rho):g}; "
                    "make them agree"
                )

    @property
    def withheld(self) -> tuple[str, ...]:
        return ("test_error", "train_error") if self.classes else ()

    def centred(self) -> "Measured":
        return self.with_intercept(False)

    @property
    def _raw(self) -> bool:
        """The square loss sees second moments alone, so it takes any mean as part of them."""
        return not self.has_teacher and self.intercept is None

    @property
    def uncentred(self) -> bool:
        if self._raw or self.intercept is False or not self.mean.any():
            return False
        if self.intercept:
            return True
        # The mean is an intercept if it stands far out of the noise, and nothing if lost in it.
        values, along, _ = self._decomposition()
        scale = values.mean() + 1e-300
        if np.sum(along**2 / (values + scale)) > 5:
            return True
        chance = (self.p + 5 * np.sqrt(2 * self.p) + 10) / self.moments.samples
        if np.sum(along**2 / (values + 1e-3 * scale)) < 0.02 + chance:
            return False
        raise InputError(
            "the features' mean is too large to ignore and too small to act as a free intercept; "
            "pass intercept=True to fit one, or intercept=False to centre them"
        )

    def _decomposition(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Omega's eigenvalues; along its eigenvectors, the mean and the squares of Phi."""
        known = vars(self)["_decompositions"]
        if self._raw not in known:
            mean, omega, phi, target_mean, *_ = self.moments
            if self._raw:
                omega, phi = omega + np.outer(mean, mean), phi + mean[:, None] * target_mean
            values, vectors = np.linalg.eigh(omega)
            if values[0] < -1e-7 * max(values[-1], 0) - 1e-28 * (mean @ mean):
                raise InputError(
                    f"covariance is not positive semi-definite: it has the eigenvalue "
                    f"{values[0]:.3g}; pass E[x x^T], computed on the same samples throughout"
                )
            rounding = max(1e-14 * values[-1] + 1e-28 * (mean @ mean), -4 * values[0])
            values = np.where(values > rounding, values, 0)
            known[self._raw] = values, mean @ vectors, np.sum((vectors.T @ phi) ** 2, axis=1)
        return known[self._raw]

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, float]:
        values, _, squares = self._decomposition()
        if not values[-1] > 0:
            raise InputError(
                "every feature is constant, so there is nothing to fit; check the data"
            )
        total = self.target_variance
        shares = squares[values > 0] / (values[values > 0] * total)
        outside = squares[values == 0].sum() / (values[-1] * total)
        if self.moments.samples == np.inf and (shares.sum() > 1 + 1e-6 or outside > 1e-7):
            raise InputError(
                "the joint covariance of the features and the teacher's field is not positive "
                "semi-definite: cross is too large for this covariance; check it, and rho"
            )
        unseen = 1 - shares.sum()
        return values[values > 0], shares, unseen if unseen > 1e-12 else 0.0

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

    def equations(self) -> list[sp.Eq]:
        i = sp.Symbol("i", integer=True)
        value, over = sp.IndexedBase("e")[i], (i, 0, len(self.eigenvalues) - 1)
        kept, share = value / (value + s.u), sp.IndexedBase("a")[i]
        return [
            sp.Eq(s.df(s.u), sp.Sum(kept, over) / self.p, evaluate=False),
            sp.Eq(s.h(s.u), s.rho * sp.Sum(share * kept, over), evaluate=False),
        ]

    def tables(self) -> dict[sp.IndexedBase, np.ndarray]:
        return {sp.IndexedBase("e"): self.eigenvalues, sp.IndexedBase("a"): self.shares}

    def steps(self) -> list[StepParts]:
        reason = (
            "One eigendecomposition of the covariance gives each eigenvalue $e$ and the share $a$ "
            "of the target's variance that its eigenvector explains."
        )
        return [("Two functions from the measured covariances", reason, list(self.equations()))]

    def evaluate(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> Resolvent:
        w, alpha = np.broadcast_arrays(w, alpha, d_over_n)[:2]
        values, shares, unseen = map(arithmetic.array, self._spectrum)
        total = shares.sum() + unseen
        shares, unseen = shares / total, unseen / total

        def sums(w: Array, alpha: Array) -> list[Array]:
            inverse = 1 / (w[:, None] + alpha[:, None] * values)
            trace, lost = values * inverse, w[:, None] * inverse
            kept, slope = alpha[:, None] * trace, trace * inverse
            h, missed = kept @ shares, unseen + lost @ shares
            near_one = np.asarray(arithmetic.real(h) > 0.5, bool)[:, None]
            deviation = np.where(near_one, missed[:, None] - lost, kept - h[:, None])
            traces = [part.sum(axis=1) / self.p for part in (trace, trace * kept, slope)]
            spread = deviation**2 @ shares + unseen * h * h
            return [*traces, h, missed, spread, alpha * (slope @ shares)]

        rows = max(1, 2**16 // len(values))
        starts = range(0, max(w.size, 1), rows)
        parts = [sums(w.flat[k : k + rows], alpha.flat[k : k + rows]) for k in starts]
        return Resolvent(*(np.concatenate(p).reshape(w.shape) for p in zip(*parts, strict=True)))


def _check_count(count: int, p: int) -> None:
    if count <= p + 1:
        raise InputError(
            f"{count} samples are too few to measure the covariance of {p} features; give several "
            "times as many samples as features, one sample to a row"
        )
    if count < 5 * p:
        warnings.warn(
            f"with {count} samples of {p} features, predicted errors can be too low by "
            f"{p / count:.0%}; give more samples",
            stacklevel=3,
        )
