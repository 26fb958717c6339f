"""df and h above a stack of Gaussian layers, with the penalties of all levels found together.

Level l has a_l = n/p_l, the penalty w_l = a_l u_l and the trace T_l = df_l/a_l. With k = kappa_1**2
and s = kappa_star**2 of layer l, the recursion is

    T_l = T_(l-1) + s/(k w_(l-1)),      E_l = w_l/(k w_(l-1)),      a_l T_l + E_l = 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmsym.errors import ConvergenceError
from hmmsym.features.resolvent import Resolvent, through_layer, white
from hmmsym.numerics.arithmetic import Arithmetic, Array


class Level(NamedTuple):
    """A layer's a = n/p, kappa_1**2 and kappa_star**2. The lowest level is white, of variance star.

    With q the rank of the level below over this level's width, `share` is min(q, 1) and `crowding`
    is a (1 - 1/max(q, 1)).
    """

    a: Array
    linear: Array
    star: Array
    share: Array
    crowding: Array


def _guess(levels: Sequence[Level], w: Array, arithmetic: Arithmetic) -> list[Array]:
    """The penalties if every level were white, which is exact for one layer."""
    variances = [levels[0].star]
    for level in levels[1:]:
        variances.append(level.linear * variances[-1] + level.star)
    found = [w]
    for i in range(len(levels) - 1, 0, -1):
        a, linear, star, *_ = levels[i]
        unit = levels[i - 1].a * variances[i - 1]
        shift = (found[0] + a * star) / (linear * unit)
        gap = 1 - a / levels[i - 1].a - shift
        above = arithmetic.real(gap) > 0
        size = arithmetic["sqrt"](gap * gap + 4 * shift) + np.where(above, gap, -gap)
        found.insert(0, unit * np.where(above, 2 * shift / size, size / 2))
    return found


def _newton_steps(levels: Sequence[Level], w: list[Array], arithmetic: Arithmetic) -> list[Array]:
    """Newton's step in each log w but the last, by elimination from the lowest level up.

    Each equation is written as two sums of positive terms, in the T and E of the level that limits
    the rank below it. Their changes are carried as t0 + t1 * step and e0 + e1 * step, in the step
    of the level just below.
    """
    a, variance = levels[0].a, levels[0].star
    total = w[0] + a * variance
    trace, free = variance / total, w[0] / total
    t0, t1, e0, e1 = 0, -trace * free, 0, free * a * trace
    links = []
    for level, below, own in zip(levels[1:], w, w[1:], strict=False):
        a, linear, star, share, crowding = level
        inverse = 1 / (linear * below)
        noise, passed = star * inverse, own * inverse
        room = passed + a * noise
        left, right = room + crowding * trace, 1 - share + share * free
        crowding, share = crowding / left, share / right
        pivot = room / left - crowding * t1 + share * e1
        offset = (arithmetic["log"](left / right) + crowding * t0 - share * e0) / pivot
        slope = passed / (left * pivot)
        links.append((offset, slope))
        if len(links) == len(levels) - 1:
            break
        trace, t1 = trace + noise, t1 - noise
        t0, t1 = t0 + t1 * offset, t1 * slope
        if star != 0 or np.any(level.crowding != 0):
            free, e0, e1 = passed, -passed * offset, passed * (1 - slope)
        else:
            e0, e1 = e0 + e1 * offset, e1 * slope
    steps: list[Array] = [0]
    for offset, slope in reversed(links):
        steps.insert(0, offset + slope * steps[0])
    return steps[:-1]


def _penalties(levels: Sequence[Level], w: Array, arithmetic: Arithmetic) -> list[Array]:
    found = _guess(levels, w, arithmetic)
    tolerance = arithmetic.epsilon**0.5 / 10
    for count in range(300):
        steps = np.array(_newton_steps(levels, found, arithmetic))
        size = abs(arithmetic.real(steps)).max(axis=0)
        # The equations are nearly piecewise linear in the logarithms, so full steps could cycle.
        reach = max(8 / (1 + count / 10), 1)
        factors = arithmetic["exp"](steps / np.maximum(size / reach, 1))
        found = [*(old * factor for old, factor in zip(found, factors, strict=False)), w]
        if not np.any(size > tolerance):
            return found
    raise ConvergenceError("the recursion over the layers did not converge")


def through_stack(
    levels: Sequence[Level], w: Array, *, signal: bool, arithmetic: Arithmetic
) -> Resolvent:
    """The resolvent at the top. `signal` says whether the lowest level is the latent vector."""
    penalties = _penalties(levels, w, arithmetic)
    v = penalties[0] / (levels[0].a * levels[0].star)
    found = white(v, 1 / levels[0].a)
    if not signal:
        found = found._replace(h=0 * v, unseen=0 * v + 1, h_slope=0 * v)
    for (a, linear, star, *_), below, own in zip(
        levels[1:], penalties, penalties[1:], strict=False
    ):
        room = (own + a * star) / (linear * below)
        found = through_layer(
            found, v=v, room=room, w=own, alpha=a, star=star, gaussian=True, arithmetic=arithmetic
        )
        v = own
    return found
