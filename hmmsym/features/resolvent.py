"""What one random layer does to df and h, in a form that loses no digits."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from hmmsym.numerics.arithmetic import Arithmetic, Array


class Resolvent(NamedTuple):
    """df, h and their slopes at the penalty w = alpha u, for a teacher with rho = 1.

    Traces are divided by n and not by p, so that the kernel limit is the plain value alpha = 0.
    Primes are derivatives in w. Each field is non-negative, and is supplied as a sum of
    non-negative terms: the differences that define some of them would cancel in floats.
    """

    df: Array  #: df(u)/alpha
    df2: Array  #: df + w df', the trace of the square
    df_slope: Array  #: -df'
    h: Array
    unseen: Array  #: 1 - h
    spread: Array  #: h + w h' - h**2
    h_slope: Array  #: -h'


def white(v: Array, d_over_n: Array) -> Resolvent:
    """The latent vector itself, whose covariance is the identity, at the penalty v."""
    kept = 1 / (1 + v)
    square = kept * kept
    trace = d_over_n * square
    return Resolvent(d_over_n * kept, trace, trace, kept, v * kept, 0 * kept, square)


@cache
def _step(arithmetic: Arithmetic) -> Callable[..., Any]:
    """Differentiate a layer's df and h, and write the results without subtraction."""
    below = Resolvent(*sp.symbols("T T2 T1 k a s k1", positive=True))
    w, alpha, star, total, v, room, pull, slack = sp.symbols("w al st S v c p q", positive=True)

    def slope(e: sp.Expr) -> sp.Expr:
        along_v = -below.df_slope * e.diff(below.df) - below.h_slope * e.diff(below.h)
        return e.diff(total) + along_v * v * pull / total

    df = below.df + (1 - alpha * below.df) * star / total
    df_slope = sp.expand(-slope(df)).subs(below.df, (1 - room) / alpha)
    df = below.df + room * star / total
    df2 = df.subs(below.df, below.df2 + v * below.df_slope) - w * df_slope
    spread = below.spread + v * below.h_slope + w * slope(below.h)

    def positive(e: sp.Expr) -> sp.Expr:
        e = e.subs(pull, pull / (pull + slack)) * (pull + slack) * total**2
        terms = sp.collect(sp.expand(sp.cancel(e.subs(total, w + alpha * star))), below, sp.factor)
        return terms.subs({w + alpha * star: total}).subs(pull + slack, 1) / total**2

    fields = [df, positive(df2), positive(df_slope), positive(spread), -slope(below.h)]
    return arithmetic.compile([*below, w, alpha, star, total, v, room, pull, slack], fields)


def through_layer(
    below: Resolvent,
    *,
    v: Array,
    room: Array,
    w: Array,
    alpha: Array,
    star: Array,
    gaussian: bool,
    arithmetic: Arithmetic,
) -> Resolvent:
    """The resolvent above a layer, from the one `below` it at the penalty `v`.

    Parameters
    ----------
    w, alpha, star
        The penalty times alpha, the samples per unit of this layer, and its kappa_star**2.
    room
        1 - alpha * below.df: the share of the layer's units that the linear part leaves free.
    gaussian
        True if the weights are Gaussian, so that v * room is proportional to w + alpha * star.
        False if `below` already holds the weights' spectrum, so that v alone is.
    """
    # pull is d log v / d log(w + alpha * star), and slack is 1 - pull.
    pull, slack = 1, 0
    if gaussian:
        rest = alpha * v * below.df_slope
        pull, slack = room / (room + rest), rest / (room + rest)
    df, df2, df_slope, spread, h_slope = _step(arithmetic)(
        *below, w, alpha, star, w + alpha * star, v, room, pull, slack
    )
    return Resolvent(df, df2, df_slope, below.h, below.unseen, spread, h_slope)
