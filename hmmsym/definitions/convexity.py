"""What the theorem asks of a loss: it is finite, convex in x, and has a minimum to aim at.

No general way goes round convexity. SymPy proves it where it can. Otherwise the loss is accepted
if a search over its own scales, at labels that occur, finds no point where it bends downwards.
"""

from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.probing import compiled, frozen
from hmmsym.analysis.properties import is_constant, is_undefined_somewhere, is_zero, negative_point
from hmmsym.analysis.scales import bends, extent
from hmmsym.errors import InputError
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import x, y

_USUAL_RANGE = (-5.0, 5.0)
_SHARES = (0.57, 0.37, 0.495, 0.93, 0.001, 0.999)  # of the way through the range of real labels


@lru_cache(maxsize=256)
def check_loss(expr: sp.Expr, binary: bool, label_range: tuple[float, float] | None) -> None:
    """Raise, with the bare cause, unless the theorem covers this loss of y and x."""
    if not binary:
        _check(expr, _real_labels(expr, label_range), binary=False)
        return
    labels = (sp.S.One, sp.S.NegativeOne)
    try:
        _check(expr, labels, binary=True)
    except InputError:
        if _suits_zero_and_one(expr):
            raise InputError(
                "is written for the labels 0 and 1, but here they are -1 and +1; put (1 + y)/2 in "
                "place of y, or use 'logistic', which is the cross-entropy"
            ) from None
        raise


def _suits_zero_and_one(expr: sp.Expr) -> bool:
    """Whether the labels 0 and 1 mirror each other under this loss, as -1 and +1 should."""
    with suppress(InputError):
        one, zero = (stable(expr.xreplace({y: label})) for label in (sp.S.One, sp.S.Zero))
        if is_zero(one - zero.xreplace({x: -x})):
            _check(expr, (sp.S.One, sp.S.Zero), binary=True)
            return True
    return False


def _real_labels(expr: sp.Expr, label_range: tuple[float, float] | None) -> tuple[sp.Expr, ...]:
    """Labels across the range, and at the loss's own bends in y."""
    lo, hi = label_range if label_range and label_range[0] < label_range[1] else _USUAL_RANGE
    if not sp.expand_mul(expr.xreplace({x: x + y})).has(y):  # every label gives the same shape
        return (sp.S.Zero,)
    labels = [lo + (hi - lo) * share for share in _SHARES]
    with suppress(InputError):
        for piece in pieces(expr.xreplace({x: sp.Rational(f"{labels[0]:.3g}")}), y):
            near = (bend.centre + bend.width / 7 for bend in bends(piece.expr, y)[:4])
            labels += [label for label in near if lo < label < hi]
    # Short decimals keep the algebra quick, where they still tell the labels apart.
    digits = 4 if hi - lo > abs(hi + lo) / 2 else 15
    return tuple(sp.Rational(f"{label:.{digits}g}") for label in labels)


def _check(expr: sp.Expr, labels: tuple[sp.Expr, ...], *, binary: bool) -> None:
    rows = {label: stable(expr.xreplace({y: label})) for label in labels}
    if any(map(is_undefined_somewhere, rows.values())):
        raise InputError("is not a finite real number for every x and y; define it everywhere")
    if all(map(is_constant, rows.values())):
        raise InputError("does not depend on the prediction x; check the formula's parameters")
    if not binary and not sp.expand(expr.xreplace({x: x / y})).has(y):
        raise InputError(
            "is a margin loss, which needs labels +1 and -1, but the labels are real; give "
            "such labels, as the teacher 'sign' does, or use a regression loss such as 'square'"
        )
    shapes = {label: pieces(row, x) for label, row in rows.items()}
    for label, parts in shapes.items():
        _check_convex(parts, label)
    left = [_rises(parts[0], -1, label) for label, parts in shapes.items()]
    right = [_rises(parts[-1], 1, label) for label, parts in shapes.items()]
    other = labels[1] if binary else y
    if is_constant(expr.xreplace({y: labels[0]}) - expr.xreplace({y: other})):
        raise InputError("does not depend on the label y; write it in x and y, as in '(y - x)^2'")
    if not (any(left) and any(right)):
        raise InputError(
            "has no minimum to aim at: whatever the label, it never rises on one side; penalise "
            "predictions that are too high and too low (a quantile lies strictly between 0 and 1)"
        )


def _check_convex(parts: tuple[Piece, ...], label: sp.Expr) -> None:
    def refusal(how: str, where: Any) -> InputError:
        return InputError(
            f"is not convex in x: it {how} at x = {float(where):.3g} for y = {float(label):g}; "
            "the theorem needs a convex loss, so check the formula and its parameters"
        )

    for piece in parts:
        if (point := negative_point(piece.slope(x).slope(x))) is not None:
            raise refusal("bends downwards", point)
    for left, right in pairwise(parts):
        knot = left.hi
        if not is_zero(right.at_end(x, knot) - left.at_end(x, knot)):
            raise refusal("jumps", knot)
        kink = right.slope(x).at_end(x, knot) - left.slope(x).at_end(x, knot)
        if kink.is_infinite or (not is_zero(kink) and kink < 0):
            raise refusal("has a downward kink", knot)


def _rises(tail: Piece, side: int, label: sp.Expr) -> bool:
    """Whether a convex loss rises on its last piece to one side. It may not fall for ever."""
    slope = tail.expr.diff(x)
    if negative_point(Piece(tail.lo, tail.hi, -side * slope)) is not None:
        return True
    with mpmath.workdps(220):
        function = compiled(frozen(tail.expr, 220), x)
        start = side * mpmath.mpf(extent(tail.expr, x, tail.lo, tail.hi))
        a, b, c = (function(start * 10**power) + 0 for power in (20, 40, 80))
        if b - c > max((a - b) / 2, abs(function(2 * start)) / 10**30):
            raise InputError(
                f"has no minimum: it falls without bound as x goes to {side * sp.oo} for "
                f"y = {float(label):g}; use a loss that is bounded below, and check its parameters"
            )
    return False
