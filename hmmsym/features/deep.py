"""Features made by several random layers (Schröder, Cui, Dmitriev and Loureiro)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.arguments import flag
from hmmsym.definitions.activations import Activation, Kappas, activation, kappas
from hmmsym.errors import InputError
from hmmsym.features.base import Features, StepParts, bends
from hmmsym.features.resolvent import Resolvent, through_layer
from hmmsym.features.stack import Level, through_stack
from hmmsym.gaussian.implicit import Root
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.parsing.parser import Params, exact
from hmmsym.symbolic import symbols as s
from hmmsym.symbolic.constant import Constant


def _centred(sigma: Activation, numbers: Kappas) -> tuple[Activation, Kappas]:
    """Subtract the mean at the layer's own input variance."""
    if numbers.k0 == 0:
        return sigma, numbers
    variance = numbers.second_moment - numbers.k0**2
    expr = sigma.expr - numbers.k0
    shifted = replace(numbers, k0=sp.S.Zero, second_moment=variance, _expr=expr)
    return Activation(f"centred {sigma.name}", expr), shifted


def _listed(name: str, values: Any, example: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray):
        raise InputError(f"{name} must be a list, such as {example}, not {values!r:.40}")
    return list(np.atleast_1d(values) if isinstance(values, np.ndarray) else values)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Deep(Features):
    """x_l = sigma_l(W_l x_(l-1)) from x_0 = c, with Gaussian W_l of variance 1/p_(l-1).

    The features are the last layer, of width p. The recursion for df and h assumes Gaussian
    equivalence at every layer, which is proved only in part.

    Parameters
    ----------
    activations : list
        One name or formula for each layer, from the latent vector outwards.
    hidden : list of float
        p_l/d for each layer but the last.
    centre : bool
        Subtract its mean from each inner layer. The recursion needs that mean to be zero, so an
        inner activation such as "relu" is refused without it.
    params : mapping, optional
        Values of other symbols in the activations.

    Attributes
    ----------
    layer_kappas, variances
        Each layer's kappas, and the variance of its input at which they are taken.

    Examples
    --------
    >>> Deep(["tanh", "tanh"], hidden=[2])
    Deep(tanh, tanh; hidden widths 2 d)
    """

    activations: tuple[Activation, ...]
    hidden: tuple[sp.Expr, ...]
    layer_kappas: tuple[Kappas, ...]
    variances: tuple[sp.Expr, ...]

    def __init__(
        self, activations: Any, *, hidden: Any = (), centre: bool = False, params: Params = None
    ) -> None:
        specs = _listed("activations", activations, "['tanh', 'relu']")
        widths = [exact(value, "hidden") for value in _listed("hidden", hidden, "[2.0]")]
        if not specs:
            raise InputError("activations is empty; give at least one layer")
        if len(widths) != len(specs) - 1:
            raise InputError(
                f"hidden must have length {len(specs) - 1}, not {len(widths)}: one p_l/d for each "
                "layer but the last, whose width is p"
            )
        if not all(width.is_positive and width.is_finite for width in widths):
            raise InputError("each width in hidden must be positive and finite")
        centre = flag("centre", centre)
        layers, variances = [], [sp.S.One]
        for depth, spec in enumerate(specs, 1):
            sigma = activation(spec, params=params)
            numbers = kappas(sigma, variance=variances[-1])
            if depth < len(specs):
                if numbers.k0 != 0 and not centre:
                    raise InputError(
                        f"layer {depth} ({sigma.name}) has a mean that is not zero, which the "
                        "recursion does not cover in an inner layer; pass centre=True to remove it"
                    )
                if numbers.k1 == 0 and numbers.k_star_squared == 0:
                    raise InputError(f"layer {depth} ({sigma.name}) is constant; remove it")
                sigma, numbers = _centred(sigma, numbers)
                variance = numbers.second_moment
                nested = variance.is_number and not variance.is_Rational
                variances.append(Constant(f"r_{depth}", variance) if nested else variance)
            layers.append((sigma, numbers))
        vars(self._fill(layers, widths, variances))["_typed"] = tuple(specs)

    def _fill(self, layers: Any, hidden: Any, variances: Any) -> "Deep":
        sigmas, numbers = zip(*layers, strict=True)
        vars(self).update(
            activations=sigmas, layer_kappas=numbers, hidden=(*hidden,), variances=(*variances,)
        )
        return self

    def __repr__(self) -> str:
        widths = ", ".join(f"{float(width):g} d" for width in self.hidden)
        names = ", ".join(sigma.name for sigma in self.activations)
        return f"Deep({names}; hidden widths {widths})" if widths else f"Deep({names})"

    def _repr_latex_(self) -> str:
        rows = [
            rf"x_{{{i}}} &= \sigma_{{{i}}}(W_{{{i}}} x_{{{i - 1}}}), & "
            rf"\sigma_{{{i}}}(x) &= {sp.latex(sigma.expr)}, & p_{{{i}}} &= {sp.latex(width)}"
            for i, (sigma, width) in enumerate(
                zip(self.activations, self._widths(), strict=True), 1
            )
        ]
        return r"$\displaystyle \begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}$"

    def _widths(self) -> list[sp.Expr]:
        return [*(width * sp.Symbol("d") for width in self.hidden), sp.Symbol("p")]

    @property
    def kappas(self) -> Kappas:
        raise InputError("kappas describe one random layer; see features.layer_kappas")

    @property
    def typed(self) -> tuple[Any, ...]:
        return (*(sigma.name for sigma in self.activations), *vars(self).get("_typed", ()))

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set().union(*(sigma.expr.free_symbols for sigma in self.activations)) - {s.x}

    @property
    def uncentred(self) -> bool:
        return bool(self.layer_kappas[-1].k0 != 0)

    @property
    def uneven_means(self) -> bool:
        return bends(self.layer_kappas[-1])

    def centred(self) -> "Deep":
        *inner, last = zip(self.activations, self.layer_kappas, strict=True)
        return object.__new__(Deep)._fill([*inner, _centred(*last)], self.hidden, self.variances)

    def equations(self) -> list[sp.Eq]:
        depth = len(self.activations)
        u = [*(sp.Symbol(f"u_{i}", positive=True) for i in range(depth)), s.u]
        df = [*(sp.Symbol(f"df_{i}") for i in range(depth)), s.df(s.u)]
        widths = [sp.S.One, *self.hidden, 1 / s.gamma]
        base = self._base
        if base:
            star = _symbols(base)[2] ** 2
            rows = [(df[base], star / (star + u[base]))]
        else:
            rows = [(df[0], 1 / (1 + u[0]))]
        for i in range(base + 1, depth + 1):
            _, k1, k_star = _symbols(i)
            ratio, star = widths[i] / widths[i - 1], k_star**2
            share = df[i - 1] / ratio
            rows.append((u[i - 1], (u[i] + star) / (k1**2 * (ratio - df[i - 1]))))
            rows.append((df[i], share + (1 - share) * star / (star + u[i])))
        rows.append((s.h(s.u), sp.S.Zero if base else s.rho / (1 + u[0])))
        return [sp.Eq(left, right, evaluate=False) for left, right in rows]

    def definitions(self) -> list[sp.Eq]:
        """The recursion from the lowest penalty upwards, which is the root of u_L = u."""
        depth, base = len(self.activations), self._base
        rows = []
        for i in range(max(base, 1), depth + 1):
            numbers, (_, k1, k_star) = self.layer_kappas[i - 1], _symbols(i)
            rows += [(k1, numbers.k1), (k_star**2, numbers.k_star_squared)]
        values = [sp.Eq(left, right, evaluate=False) for left, right in rows]
        lowest, *_, h = recursion = self.equations()
        if base == depth:
            return values + recursion
        u = [sp.Symbol(f"u_{i}", positive=True) for i in range(depth)]
        df = [*(sp.Symbol(f"df_{i}") for i in range(depth)), s.df(s.u)]
        widths, t = [sp.S.One, *self.hidden, 1 / s.gamma], sp.Symbol("t", positive=True)
        rows, u_t, df_t = [], t, lowest.rhs.xreplace({u[base]: t})
        for i in range(base + 1, depth + 1):
            _, k1, k_star = _symbols(i)
            ratio = widths[i] / widths[i - 1]
            star = 0 if self.layer_kappas[i - 1].k_star_squared == 0 else k_star**2
            if i < depth:
                rows.append((u[i], k1**2 * u[i - 1] * (ratio - df[i - 1]) - star))
            rows.append((df[i], (df[i - 1] + star / (k1**2 * u[i - 1])) / ratio))
            free = ratio - df_t if i == base + 1 else sp.Max(ratio - df_t, 0, evaluate=False)
            u_t, df_t = k1**2 * u_t * free - star, (df_t + star / (k1**2 * u_t)) / ratio
        root = sp.Eq(u[base], Root(sp.Lambda(t, u_t - s.u), 0, sp.oo), evaluate=False)
        return [*values, root, lowest, *(sp.Eq(*row, evaluate=False) for row in rows), h]

    def steps(self) -> list[StepParts]:
        found: list[StepParts] = []
        for i, (sigma, numbers) in enumerate(
            zip(self.activations, self.layer_kappas, strict=True), 1
        ):
            r, k1, k_star = _symbols(i)
            rows = [
                (sp.Function(f"sigma_{i}")(s.x), sigma.expr),
                (k1, numbers.k1),
                (k_star**2, numbers.k_star_squared),
                (r, k1**2 * self.variances[i - 1] + k_star**2),
            ]
            source = "the variance of the layer below" if i > 1 else "variance 1"
            found.append(
                (
                    f"Layer {i}: {sigma.name}",
                    f"Its input is Gaussian with {source}, so it acts as its linear part and "
                    "independent noise.",
                    [sp.Eq(left, right, evaluate=False) for left, right in rows],
                )
            )
        recursion: StepParts = (
            "The recursion over the layers",
            "A Gaussian layer under a penalty acts on the layer below as another penalty, so $df$ "
            "and $h$ pass up from the latent vector.",
            list(self.equations()),
        )
        return [*found, recursion]

    @cached_property
    def _base(self) -> int:
        """The last layer with no linear part, which hides all below it; 0 if there is none."""
        return max((i for i, k in enumerate(self.layer_kappas, 1) if k.k1 == 0), default=0)

    @cached_property
    def _constants(self) -> list[tuple[sp.Expr, ...]]:
        """From the base up: width/d (not of the last), kappa_1**2, kappa_star**2, rank below/d."""
        rows, rank = [(sp.S.One, sp.S.Zero, sp.S.One, sp.S.One)], sp.S.One
        for width, k in zip([*self.hidden, sp.S.One], self.layer_kappas, strict=True):
            rows.append((width, k.k1**2, k.k_star_squared, rank))
            rank = min(rank, width) if k.k_star_squared == 0 else width
        return rows[self._base :]

    def evaluate(
        self, w: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> Resolvent:
        w, alpha, d_over_n = np.broadcast_arrays(w, alpha, d_over_n)
        shape, one = w.shape, arithmetic.number(1)
        w, alpha, d_over_n = w.ravel(), alpha.ravel(), d_over_n.ravel()
        levels = []
        for i, row in enumerate(self._constants, 1):
            width, linear, star, rank = map(arithmetic.number, row)
            if i < len(self._constants):
                a, q = 1 / (d_over_n * width), rank / width
            else:
                a, q = alpha, alpha * d_over_n * rank
                # A square layer is singular or not by the last bit, so rounding must not move it.
                q = np.where(abs(q - 1) < 8 * arithmetic.epsilon, one, q)
            crowding = a * (1 - 1 / np.maximum(q, one))
            levels.append(Level(a, linear, star, np.minimum(q, one), crowding))
        if len(levels) > 1:
            found = through_stack(levels, w, signal=not self._base, arithmetic=arithmetic)
        else:
            zero = 0 * w
            nothing = Resolvent(zero, zero, zero, zero, zero + 1, zero, zero)
            top = {"w": w, "alpha": alpha, "star": levels[0].star, "arithmetic": arithmetic}
            found = through_layer(nothing, v=1, room=1, gaussian=False, **top)
        return Resolvent(*(np.reshape(field, shape) for field in found))


def _symbols(layer: int) -> tuple[sp.Symbol, sp.Symbol, sp.Symbol]:
    """A layer's variance, kappa_1 and kappa_star."""
    return (
        sp.Symbol(f"r_{layer}", positive=True),
        sp.Symbol(f"kappa_1^({layer})", real=True),
        sp.Symbol(f"kappa_star^({layer})", nonnegative=True),
    )
