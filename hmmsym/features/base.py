"""Features, which enter the equations only through the two functions df and h."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.definitions.activations import Activation, Kappas
from hmmsym.definitions.losses import Loss
from hmmsym.errors import InputError, NeedsTeacherError, UndeterminedInterceptWarning
from hmmsym.features.projections import Projection
from hmmsym.features.resolvent import Resolvent, through_layer
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.symbolic import symbols as s
from hmmsym.symbolic.special import phi

StepParts = tuple[str, str, list[sp.Basic]]


class Features(ABC):
    """With covariance Omega and Phi = E[x nu]:

    df(u) = Tr Omega (Omega + u)^-1 / p,    h(u) = Phi^T (Omega + u)^-1 Phi.
    """

    has_teacher = True
    """False for features measured with their labels, whose rule is unknown."""

    @property
    def withheld(self) -> tuple[str, ...]:
        """The fields of a solution that cannot be predicted for want of a teacher."""
        return ()

    def require_teacher(self, what: str) -> None:
        if not self.has_teacher:
            fits = ", simulate()," if what in self.withheld else ""
            raise NeedsTeacherError(
                f"{what} needs a known teacher; from samples and labels alone the theory gives the "
                f"square loss's test_mse, so use that{fits} or from_samples(X, field=...)"
            )

    def own_labels(self) -> tuple[sp.Expr, float]:
        """Without a teacher, the labels stand in for its field: a linear teacher, and its rho."""
        raise NotImplementedError

    def check(self, loss: Loss, rho: sp.Expr) -> None:  # noqa: B027
        """Refuse a loss or a rho that these features cannot go with."""

    def with_intercept(self, intercept: bool | None) -> "Features":
        """The features as a model with this `intercept` sees them."""
        return self.centred() if intercept is False and self.uncentred else self

    @property
    def kappas(self) -> Kappas:
        raise InputError("kappas describe one random layer; these features have no activation")

    @property
    def typed(self) -> tuple[Any, ...]:
        """The activations as the user gave them, in which to look for a parameter's name."""
        return ()

    def _repr_latex_(self) -> str | None:
        return None

    @property
    def gamma(self) -> float | None:
        """d/p where the features fix it, so that one more ratio is enough."""
        return None

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """Parameters that have no value, and so prevent solving."""
        return set()

    @property
    @abstractmethod
    def uncentred(self) -> bool:
        """Whether the features' mean acts as an unpenalised intercept."""

    @property
    def uneven_means(self) -> bool:
        """Whether the units' means, though zero on average, are large enough to act together.

        The input variance of each unit is off by order d**-1/2. If E sigma'' is not zero, so is
        its mean, and p such means make a vector of norm of order one: a penalised intercept.
        """
        return False

    def warn_of_uneven_means(self, stacklevel: int) -> None:
        """Call this where the labels are not symmetric and nothing settles the intercept."""
        if self.uneven_means:
            warnings.warn(
                "this activation has mean zero but is not odd, and the labels are not symmetric: "
                "its units' small means then act as a partial intercept, which the theorem leaves "
                "out; pass intercept=True to fit one, or intercept=False to centre every unit",
                UndeterminedInterceptWarning,
                stacklevel=stacklevel + 1,
            )

    @abstractmethod
    def centred(self) -> "Features":
        """The same features with their mean removed."""

    @abstractmethod
    def steps(self) -> list[StepParts]:
        """Title, reason and formulas of each step from the definition to df and h."""

    @abstractmethod
    def equations(self) -> list[sp.Eq]:
        """df(u) and h(u), after the quantities that they are written in."""

    def definitions(self) -> list[sp.Eq]:
        """All that df(u) and h(u) need, in an order in which it can be evaluated.

        Each right side is in u, gamma, rho, the `tables` and earlier left sides, which `xreplace`
        finds as they stand: a left side may be kappa_star**2 or g(-z). The last two are df and h.
        """
        return self.equations()

    def tables(self) -> dict[sp.IndexedBase, np.ndarray]:
        """The array that each indexed symbol in the definitions stands for, counted from 0."""
        return {}

    def resolvent(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic = FLOAT
    ) -> Resolvent:
        """df and h at u = w/alpha, for rho = 1; `w = 0` gives the limit from above."""
        return self.evaluate(w + arithmetic.tiny(5), alpha, d_over_n, arithmetic)

    @abstractmethod
    def evaluate(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> Resolvent:
        """`resolvent` at w > 0, analytic in w: the solver differentiates by a complex step."""


def bends(kappas: Kappas) -> bool:
    """Whether an activation's mean moves with the variance of its input."""
    return bool(abs(FLOAT.number(kappas.hermite(2))) > 1e-12)


@dataclass(frozen=True, eq=False)
class RandomLayer(Features):
    """x = sigma(F^T c / sqrt(d))."""

    activation: Activation
    projection: Projection

    def __str__(self) -> str:
        return f"{self.activation.name} features, {self.projection.name} projection"

    def _repr_latex_(self) -> str:
        return self.activation._repr_latex_()

    @property
    def typed(self) -> tuple[Any, ...]:
        return (self.activation.name,)

    @property
    def kappas(self) -> Kappas:
        return self.activation.kappas

    @property
    def gamma(self) -> float | None:
        return self.projection.gamma

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.activation.expr.free_symbols - {s.x}

    @property
    def uncentred(self) -> bool:
        return bool(self.kappas.k0 != 0)

    @cached_property
    def uneven_means(self) -> bool:
        return not self.projection.equal_columns and bends(self.kappas)

    def centred(self) -> "RandomLayer":
        return RandomLayer(self.activation.centred(), self.projection)

    def equations(self) -> list[sp.Eq]:
        k, g = sp.Symbol("k"), sp.Function("g")(-s.z)
        star = s.kappa_star**2
        if self.kappas.k1 == 0:
            rows = [(s.df(s.u), star / (star + s.u)), (s.h(s.u), sp.S.Zero)]
        else:
            noise = (1 - s.gamma * k) * star / (star + s.u)
            rows = [
                (s.z, s.gamma * (s.u + star) / s.kappa1**2),
                (g, self.projection.stieltjes()),
                (k, 1 - s.z * g),
                (s.df(s.u), s.gamma * k + noise),
                (s.h(s.u), s.rho * k),
            ]
        return [sp.Eq(left, right, evaluate=False) for left, right in rows]

    def definitions(self) -> list[sp.Eq]:
        values = {s.kappa1: self.kappas.k1, s.kappa_star**2: self.kappas.k_star_squared}
        return [*(sp.Eq(*row, evaluate=False) for row in values.items()), *self.equations()]

    def tables(self) -> dict[sp.IndexedBase, np.ndarray]:
        values = self.projection.eigenvalues
        return {} if values is None else {sp.IndexedBase("t"): values}

    def steps(self) -> list[StepParts]:
        sigma, kappas = sp.Function("sigma")(s.x), self.kappas

        def mean(integrand: sp.Expr) -> sp.Expr:
            return sp.Integral(integrand * phi(s.x), (s.x, -sp.oo, sp.oo))

        def equal(*rows: tuple[sp.Expr, sp.Expr]) -> list[sp.Basic]:
            return [sp.Eq(left, right, evaluate=False) for left, right in rows]

        star = s.kappa_star**2
        return [
            (
                "Three numbers for the activation",
                "By Gaussian equivalence a feature acts as its mean, its linear part and "
                "independent noise of the remaining variance.",
                equal(
                    (s.kappa0, mean(sigma)),
                    (s.kappa1, mean(s.x * sigma)),
                    (star, mean(sigma**2) - s.kappa0**2 - s.kappa1**2),
                ),
            ),
            (
                "Their values",
                "The Gaussian means are taken on each smooth piece of the activation"
                + ("." if kappas.closed_form else "; those with no closed form stay integrals."),
                equal(
                    (sigma, self.activation.expr),
                    (s.kappa0, kappas.k0),
                    (s.kappa1, kappas.k1),
                    (star, kappas.k_star_squared),
                )
                + list(kappas.conditions),
            ),
            (
                "Two functions for the features",
                "The features' covariance enters only through the degrees of freedom $df$ and the "
                "explained signal $h$ at an effective penalty $u$.",
                list(self.equations()),
            ),
        ]

    @cached_property
    def _squares(self) -> tuple[sp.Expr, sp.Expr]:
        return self.kappas.k1**2, self.kappas.k_star_squared

    def evaluate(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> Resolvent:
        linear, star = map(arithmetic.number, self._squares)
        if linear == 0:
            zero = 0 * w
            below, v, room = Resolvent(zero, zero, zero, zero, zero + 1, zero, zero), 1, 1
        else:
            shift = d_over_n * (w + alpha * star) / linear
            below, v, room = self.projection.linear_part(shift, alpha, d_over_n, arithmetic)
        gaussian = self.projection.law == "gaussian"
        return through_layer(
            below,
            v=v,
            room=room,
            w=w,
            alpha=alpha,
            star=star,
            gaussian=gaussian,
            arithmetic=arithmetic,
        )
