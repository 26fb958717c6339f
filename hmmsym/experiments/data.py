"""Draws a teacher, features and labelled samples from a model's definition."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy as sp

from hmmsym.arguments import flag, instance, require_values, whole
from hmmsym.definitions.activations import Activation, Kappas
from hmmsym.errors import InputError
from hmmsym.experiments import sizes as sizing
from hmmsym.experiments.ensembles import draw_projection, generator
from hmmsym.experiments.fitting import function
from hmmsym.experiments.sizes import BATCH, Sizes
from hmmsym.features.base import RandomLayer
from hmmsym.features.deep import Deep
from hmmsym.features.measured import Measured
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.results.kernels import Kernel
from hmmsym.symbolic.symbols import x

if TYPE_CHECKING:
    from hmmsym.model import Model


class Batch(NamedTuple):
    X: np.ndarray
    nu: np.ndarray
    y: np.ndarray


class Population(ABC):
    """One draw of the teacher and the feature map, from which samples are taken."""

    mean: np.ndarray | float = 0.0  #: of each feature

    def __init__(self, model: "Model", sizes: Sizes, rng: np.random.Generator) -> None:
        self.model, self.sizes, self.rng = model, sizes, rng
        self.rho, self.noise = FLOAT.number(model.rho), FLOAT.number(model.noise)
        self.intercept = model.intercept is True  #: whether a fit adds one to the features

    @abstractmethod
    def sample(self, n: int) -> Batch:
        """n samples that have not been seen."""

    def tests(self, n: int) -> Iterator[Batch]:
        rows = max(1, BATCH // max(self.sizes.p or self.sizes.n, self.sizes.d, *self.sizes.hidden))
        for start in range(0, n, rows):
            yield self.sample(min(rows, n - start))

    def direction(self) -> np.ndarray:
        """theta0/sqrt(d), uniform on the sphere of radius sqrt(rho)."""
        theta = self.rng.standard_normal(self.sizes.d)
        return theta * np.sqrt(self.rho) / np.linalg.norm(theta)

    def label(self, X: np.ndarray, nu: np.ndarray) -> Batch:
        teacher = function(self.model.teacher.expr)
        noise = np.sqrt(self.noise) * self.rng.standard_normal(len(nu))
        if not self.model.teacher.binary:
            return Batch(X, nu, teacher(nu) + noise)
        positive = self.rng.uniform(-1, 1, len(nu)) < teacher(nu + noise)
        return Batch(X, nu, np.where(positive, 1.0, -1.0))


def _numbers(kappas: Kappas) -> tuple[float, float, float]:
    k0, k1, star = map(FLOAT.number, (kappas.k0, kappas.k1, kappas.k_star_squared))
    return k0, k1, np.sqrt(star)


_NORMAL = np.linspace(-8, 8, 4000)
_MASSES = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()


def _is_odd(activation: Activation) -> bool:
    values = function(activation.expr)(_NORMAL)
    return np.allclose(values, -values[::-1])


class Layers(Population):
    """Gaussian latent vectors through random layers, or through their Gaussian equivalents."""

    def __init__(
        self, model: "Model", sizes: Sizes, rng: np.random.Generator, equivalent: bool
    ) -> None:
        super().__init__(model, sizes, rng)
        features, self.equivalent = model.features, equivalent
        self.layers: list[tuple[Activation, Kappas]]
        if isinstance(features, Deep):
            self.layers = list(zip(features.activations, features.layer_kappas, strict=True))
            kind, self.variance = "gaussian", FLOAT.number(features.variances[-1])
        else:
            assert isinstance(features, RandomLayer)
            self.layers = [(features.activation, features.kappas)]
            kind, self.variance = features.projection, 1.0  # type: ignore[assignment]
        self.theta = self.direction()
        widths = [sizes.d, *sizes.hidden, *[sizes.p] * bool(sizes.p)]
        self.weights = [
            draw_projection(kind, d=below, p=above, seed=rng) / np.sqrt(below)
            for below, above in zip(widths, widths[1:], strict=False)
        ]
        self.mean = _numbers(self.layers[-1][1])[0]
        self.offsets = self._offsets()

    def _offsets(self) -> list[np.ndarray]:
        """The means that remain in the units of the layers that should be centred.

        A unit's input variance is off by order 1/sqrt(d), and so is its mean unless the activation
        is odd. Together those means have a norm of order 1, and would act as part of an intercept.
        """
        centred = len(self.layers) - (self.model.intercept is not False)
        layers = list(zip(self.weights, self.layers[:centred], strict=False))
        found = [np.zeros(weights.shape[1]) for weights in self.weights]
        if self.equivalent or all(_is_odd(activation) for _, (activation, _) in layers):
            return found
        covariance = np.eye(self.sizes.d)
        for i, (weights, (activation, kappas)) in enumerate(layers):
            product = covariance @ weights
            scales = np.sqrt(np.sum(weights * product, axis=0))
            nodes = np.linspace(scales.min(), scales.max(), 40)
            means = function(activation.expr)(nodes[:, None] * _NORMAL) @ _MASSES
            found[i] = np.interp(scales, nodes, means)
            if i + 1 < len(layers):
                _, k1, star = _numbers(kappas)
                covariance = k1**2 * weights.T @ product + star**2 * np.eye(len(scales))
        return found

    def sample(self, n: int) -> Batch:
        """In the kernel limit, X holds the last layer's inputs, scaled to length 1."""
        X = self.rng.standard_normal((n, self.sizes.d))
        nu = X @ self.theta
        layers = zip(self.weights, self.offsets, self.layers, strict=False)
        for weights, offsets, (activation, kappas) in layers:
            if self.equivalent:
                k0, k1, star = _numbers(kappas)
                X = k0 + k1 * (X @ weights) + star * self.rng.standard_normal((n, weights.shape[1]))
            else:
                X = function(activation.expr)(X @ weights)
                X -= offsets
        if not self.sizes.p:
            X /= np.linalg.norm(X, axis=1, keepdims=True) + 1e-300
        return self.label(X, nu)

    def kernel(self, X: np.ndarray, others: np.ndarray) -> np.ndarray:
        """x.x'/p as p -> inf, between each row of `X` and each of `others`."""
        r = np.clip(X @ others.T, -1, 1)
        activation, kappas = self.layers[-1]
        k0, k1, star = _numbers(kappas)
        if self.equivalent:
            values = k0**2 + k1**2 * self.variance * r
        else:
            scaled = activation.expr.xreplace(
                {x: x * sp.sqrt(sp.Rational(f"{self.variance:.12g}"))}
            )
            kernel = Kernel(Activation(activation.name, scaled))
            values = kernel(r)
            if self.model.intercept is False and len(others) > 1:
                # The even part has a mean of order 1/d, which n samples would use as an intercept.
                pairs = np.clip(others[:200] @ others[:200].T, -1, 1)
                pairs = pairs[np.triu_indices(len(pairs), 1)]
                values -= np.mean(kernel(pairs) + kernel(-pairs)) / 2
        if X is others:
            np.fill_diagonal(values, k0**2 + k1**2 * self.variance + star**2)
        return values


class Moments(Population):
    """Gaussian features with measured second moments, in the basis of their eigenvectors."""

    def __init__(self, model: "Model", sizes: Sizes, rng: np.random.Generator) -> None:
        super().__init__(model, sizes, rng)
        assert isinstance(model.features, Measured)
        self.features = model.features
        self.intercept = model.has_intercept

    def sample(self, n: int) -> Batch:
        features, rank = self.features, len(self.features.eigenvalues)
        latent = self.rng.standard_normal((n, rank + 1))
        nu = latent @ np.sqrt(self.rho * np.append(features.shares, features.unseen))
        X = np.zeros((n, features.p))
        X[:, :rank] = latent[:, :rank] * np.sqrt(features.eigenvalues)
        return self.label(X, nu)


class Mapped(Population):
    """Fresh latent vectors through the user's own function."""

    def __init__(self, model: "Model", sizes: Sizes, rng: np.random.Generator) -> None:
        super().__init__(model, sizes, rng)
        assert isinstance(model.features, Measured)
        self.features = features = model.features
        self.mean = features.mean - features.shift
        fixed = features.direction
        self.theta = self.direction() if fixed is None else fixed * np.sqrt(self.rho)

    def sample(self, n: int) -> Batch:
        assert self.features.function is not None
        latent = self.rng.standard_normal((n, self.sizes.d))
        nu = latent @ self.theta
        return self.label(self.features.function(latent) - self.features.shift, nu)


class Rows(Population):
    """The user's own samples in a random order. Those not trained on are tested on."""

    def __init__(self, model: "Model", sizes: Sizes, rng: np.random.Generator) -> None:
        super().__init__(model, sizes, rng)
        assert isinstance(model.features, Measured) and model.features.rows is not None
        self.features = model.features
        self.mean = self.features.mean - self.features.shift
        self.unseen = rng.permutation(len(model.features.rows))

    def sample(self, n: int) -> Batch:
        features = self.features
        assert features.rows is not None and features.targets is not None
        taken, self.unseen = self.unseen[:n], self.unseen[n:]
        X, targets = features.rows[taken] - features.shift, features.targets[taken]
        nu = (targets - features.target_mean) * np.sqrt(self.rho / features.target_variance)
        return self.label(X, nu) if features.has_teacher else Batch(X, nu, targets)

    def tests(self, n: int) -> Iterator[Batch]:
        return super().tests(min(n, len(self.unseen)))


def population(
    model: "Model", sizes: Sizes, rng: np.random.Generator, equivalent: bool = False
) -> Population:
    """Draw whatever is random in the model, short of the samples."""
    features = model.features
    if not isinstance(features, Measured):
        return Layers(model, sizes, rng, equivalent)
    if equivalent or (features.rows is None and features.function is None):
        return Moments(model, sizes, rng)
    return (Mapped if features.rows is None else Rows)(model, sizes, rng)


def require_numbers(model: "Model") -> None:
    """Refuse a model that cannot be sampled."""
    instance("model", model, "Model")
    if not isinstance(model.features, RandomLayer | Deep | Measured):
        raise InputError(f"there is no way to sample {model.features}; use hs.Measured")
    parts = (model.loss.expr, model.teacher.expr, model.readout, model.rho, model.noise)
    require_values(*model.features.free_symbols, *parts)


@dataclass(frozen=True, eq=False)
class Data:
    """A training set and a test set: features `X`, labels `y` and the teacher's field `nu`."""

    X: np.ndarray
    y: np.ndarray
    nu: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    nu_test: np.ndarray


def draw_data(
    model: "Model",
    *,
    n: int,
    p: int | None = None,
    d: int | None = None,
    n_test: int = 1000,
    seed: int | np.random.Generator = 0,
    equivalent: bool = False,
) -> Data:
    """Draw F, the teacher and then a data set, as the model defines them.

    Parameters
    ----------
    model : Model
    n, p, d, n_test : int
        Samples, features, latent dimensions and test samples. Omit those that the features fix.
    seed : int or numpy.random.Generator
    equivalent : bool
        Draw the Gaussian equivalent of the features. A seed gives the same F and teacher for both.
    """
    require_numbers(model)
    features, fixed = model.features, sizing.fixed_d(model.features)
    if fixed and features.gamma:
        p, d = round(fixed / features.gamma) if p is None else p, fixed if d is None else d
    n, p, d, n_test = whole("n", n), whole("p", p), whole("d", d), whole("n_test", n_test)
    hidden = sizing.inner_widths(features, d)
    sizes = sizing.check(features, Sizes(n, p, d, hidden))
    if 8.0 * n_test * max(p, d, *hidden) * 4 > sizing.memory():
        raise InputError(f"{n_test} test samples do not fit in memory; lower n_test")
    source = population(model, sizes, generator(seed), flag("equivalent", equivalent))
    train, test = source.sample(n), source.sample(n_test)
    return Data(train.X, train.y, train.nu, test.X, test.y, test.nu)
