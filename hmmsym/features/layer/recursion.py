"""What a random layer does to df and h: the formulas, and then the forms that lose no digits.

By Gaussian equivalence a layer is a linear map, times kappa_1, plus noise of variance
kappa_star**2. Here `linear` is kappa_1**2 and `star` is kappa_star**2.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from hmmsym.features.resolvent import Resolvent, shrinkage
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.symbolic import symbols as s


def layer_df(used: Any, star: sp.Expr, u: sp.Expr) -> sp.Expr:
    """df of a layer whose linear part uses a share of its units. The rest hold only noise."""
    return used + (1 - used) * shrinkage(star, u)


def layer_h(k: Any) -> sp.Expr:
    """h of a layer whose linear part explains the share k. The noise explains nothing."""
    return s.rho * k


def penalty_below(u: Any, star: Any, linear: Any, widening: Any, df_below: Any) -> Any:
    """The penalty that Gaussian weights pass down to a layer `widening` times narrower."""
    return (u + star) / (linear * (widening - df_below))


class LinearPart(NamedTuple):
    """A layer without its noise, at a `penalty` that is proportional to u + kappa_star**2."""

    resolvent: Resolvent
    penalty: Array
    unused: Array  #: the share of the layer's units that it leaves, 1 - alpha * resolvent.df


def no_linear_part(zero: Array) -> LinearPart:
    return LinearPart(Resolvent(zero, zero, zero, zero, zero + 1, zero, zero), penalty=1, unused=1)


def through_gaussian_weights(
    below: Resolvent, v: Array, *, penalty: Array, unused: Array, alpha: Array
) -> LinearPart:
    """The linear part, from the layer `below` at the penalty v that `penalty_below` gives it.

    df and h keep their values. As v * unused is proportional to the penalty, the chain rule
    multiplies their slopes by d log v / d log penalty = unused/(unused + feedback).
    """
    feedback = alpha * v * below.df_slope
    scale = v / (unused + feedback)
    rate, lag = scale * unused / penalty, scale * feedback  # dv/dpenalty, and v - penalty * rate
    resolvent = below._replace(
        df2=below.df2 + lag * below.df_slope,
        df_slope=rate * below.df_slope,
        spread=below.spread + lag * below.h_slope,
        h_slope=rate * below.h_slope,
    )
    return LinearPart(resolvent, penalty, unused)


@cache
def _compiled(arithmetic: Arithmetic) -> Callable[..., Any]:
    """Differentiate `layer_df` and `layer_h`, and write the results without subtraction."""
    part = Resolvent(*sp.symbols(Resolvent._fields))
    z, unused, w, alpha, star = sp.symbols("z unused w alpha star")

    def slope_in_z(e: sp.Expr) -> sp.Expr:
        in_df = e.diff(part.df) - alpha * e.diff(unused)
        return -part.df_slope * in_df - part.h_slope * e.diff(part.h)

    def slope_in_w(e: sp.Expr) -> sp.Expr:
        return e.diff(w) + slope_in_z(e) * z / (w + alpha * star)

    used = alpha * part.df
    df = layer_df(used, alpha * star, w).xreplace({1 - used: unused}) / alpha
    after = Resolvent.plain(df, layer_h(part.h).subs(s.rho, 1), w, slope_in_w)
    before = Resolvent.plain(part.df, part.h, z, slope_in_z)
    # A field is the linear part's, which has all its digits, plus the change in its definition.
    fields = [
        sp.collect(sp.expand(known + new - old), [*part, unused], sp.factor)
        for known, new, old in zip(part, after, before, strict=True)
    ]
    return arithmetic.compile([*part, z, unused, w, alpha, star], fields)


def with_noise(
    part: LinearPart, w: Array, alpha: Array, star: Array, arithmetic: Arithmetic
) -> Resolvent:
    """The whole layer at the penalty w = alpha u, where alpha is the samples per unit."""
    return Resolvent(
        *_compiled(arithmetic)(*part.resolvent, part.penalty, part.unused, w, alpha, star)
    )
