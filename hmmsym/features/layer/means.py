"""What a random layer's unit means add to S(u) = m^T (Omega + u)^-1 m, the penalised intercept.

Each unit's input variance is off by order 1/sqrt(d). Unless kappa_2 = E sigma''/sqrt(2) is zero, so
is its mean, and p such means make a vector m whose norm is of order one. It points in a random
direction, so it sees the mean of 1/(eigenvalue + u).
"""

from typing import Any

import sympy as sp

from hmmsym.features.layer.recursion import LinearPart
from hmmsym.features.resolvent import MeanTerm, Resolvent
from hmmsym.numerics.arithmetic import Array


def layer_S(squared_norm: Any, df: Any, u: Any) -> sp.Expr:
    """S of means with this squared norm, in a layer whose degrees of freedom are `df`."""
    return squared_norm * (1 - df) / u


def own_means(
    weight: Array, part: LinearPart, layer: Resolvent, w: Array, alpha: Array, star: Array
) -> MeanTerm:
    """`layer_S` without its cancellation. `weight` is alpha times the squared norm of the means."""
    total = w + alpha * star
    freed = alpha * part.penalty * part.resolvent.df_slope  # the slope of `unused` in log(total)
    return MeanTerm(
        weight * part.unused / total,
        weight * alpha * layer.df_slope,
        weight * (part.unused - freed) / total**2,
    )
