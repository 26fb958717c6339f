"""Losses: the catalogue, and the checks that any loss must pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from hmmsym.definitions.activations import ACTIVATIONS
from hmmsym.definitions.checks import GRID, for_some_parameters, has_pole
from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import FLOAT, MP
from hmmsym.parsing.catalogue import Entry, as_functions, resolve
from hmmsym.symbolic.pieces import pieces
from hmmsym.symbolic.symbols import x, y

LOSSES = {
    "square": Entry("(y - x)^2/2"),
    "logistic": Entry("log(1 + exp(-y*x))"),
    "hinge": Entry("max(0, 1 - y*x)"),
    "squared_hinge": Entry("max(0, 1 - y*x)^2/2"),
    "exponential": Entry("exp(-y*x)"),
    "absolute": Entry("abs(y - x)"),
    "huber": Entry(
        "Piecewise(((y - x)^2/2, abs(y - x) <= delta), (delta*(abs(y - x) - delta/2), True))",
        {"delta": "1"},
    ),
    "pinball": Entry("max(tau*(y - x), (tau - 1)*(y - x))", {"tau": "3/4"}),
    "epsilon_insensitive": Entry("max(0, abs(y - x) - epsilon)", {"epsilon": "1/10"}),
}

_FUNCTIONS = as_functions(ACTIVATIONS)
_REAL_LABELS = tuple(map(sp.Rational, ("7/10", "-13/10", "-1/20", "1/5", "-9/2", "11/2")))


@dataclass(frozen=True)
class Loss:
    """A loss `expr` of the label y and the student's field x, convex in x and bounded below."""

    name: str
    expr: sp.Expr

    def _repr_latex_(self) -> str:
        return rf"$\ell(y, x) = {sp.latex(self.expr)}$"


def loss(
    spec: Any,
    *,
    params: Mapping[str, Any] | None = None,
    binary: bool,
    teacher: sp.Expr | None = None,
) -> Loss:
    """Read a loss, and check that the theory covers it.

    Parameters
    ----------
    spec : str or sympy.Expr
        A name from `LOSSES`, such as ``"huber(delta=2)"``, or a formula in x and y.
    params : mapping, optional
        Values of other symbols. A formula with a symbol left as None must pass the checks for
        some value of it; `Channel.conditions` then says for which.
    binary : bool
        Whether the labels are +1 and -1.
    teacher : sympy.Expr, optional
        The formula of a noiseless teacher. A loss such as Poisson's, exp(x) - y x, then need only
        have a minimum for the labels that this teacher gives.
    """
    name, expr = resolve(
        spec, LOSSES, kind="loss", variables=(x, y), params=params, functions=_FUNCTIONS
    )
    try:
        labels = (sp.S.One, sp.S.NegativeOne) if binary else _real_labels(teacher)
        for_some_parameters(lambda trial: _check(trial, binary, labels), expr)
    except InputError as refusal:
        raise InputError(f"the loss {name} {refusal}") from None
    return Loss(name, expr)


def _real_labels(teacher: sp.Expr | None) -> tuple[sp.Expr, ...]:
    """Labels to check a loss at: within the teacher's range, if that lies on one side of zero."""
    if teacher is None or teacher.free_symbols != {x}:
        return _REAL_LABELS
    values = FLOAT.function([x], teacher)(GRID[abs(GRID) < 20])
    lo, hi = np.clip([values.min(), values.max()], -100, 100)
    if not (lo * hi >= 0 and lo < hi):
        return _REAL_LABELS
    shares = (0.07, 0.013, 0.999, 0.001, 0.45, 0.8)
    return tuple(sp.Rational(f"{lo + (hi - lo) * share:.9g}") for share in shares)


@lru_cache(maxsize=256)
def _check(expr: sp.Expr, binary: bool, labels: tuple[sp.Expr, ...]) -> None:
    function = FLOAT.function([x, y], expr)
    column = np.array(labels, dtype=float)[:, None]
    values = function(GRID, column)
    central = values[:, abs(GRID) < 3]
    if np.isnan(values[:, abs(GRID) < 20]).any() or not np.isfinite(central).any(axis=1).all():
        raise InputError("is not a finite real number for every x and y; define it everywhere")
    finite = values[:, np.isfinite(values).all(axis=0)]
    if finite.size and (finite == finite[:, :1]).all():
        raise InputError("does not depend on the prediction x; check the formula's parameters")
    if not binary and np.allclose(function(2 * GRID, column / 2), values, 1e-12, 0, True):
        raise InputError(
            "is a margin loss, which needs labels +1 and -1, but the labels are real; give "
            "such labels, as the teacher 'sign' does, or use a regression loss such as 'square'"
        )
    for label, row in zip(labels, values, strict=True):
        _check_curvature(row, label)
    for label in labels[:2]:
        _check_knots(expr.xreplace({y: label}), label)
    rises = np.array([_rises(expr, *pair) for pair in zip(labels, values, strict=True)])
    change, size = np.diff(finite / 4), abs(finite).max(axis=0)
    if finite.size and (abs(change - change[0]) <= 1e-14 * (size[1:] + 1e-3)).all():
        raise InputError("does not depend on the label y; write it in x and y, as in '(y - x)^2'")
    if not rises.any(axis=0).all():
        raise InputError(
            "has no minimum to aim at: whatever the label, it never rises on one side; penalise "
            "predictions that are too high and too low (a quantile lies strictly between 0 and 1)"
        )


def _not_convex(where: Any, label: sp.Expr, how: str) -> InputError:
    return InputError(
        f"is not convex in x: it {how} at x = {float(where):.3g} for y = {float(label):g}; "
        "the theorem needs a convex loss, so check the formula and its parameters"
    )


def _check_curvature(values: np.ndarray, label: sp.Expr) -> None:
    """Chords must grow steeper from left to right, to within rounding."""
    with np.errstate(all="ignore"):
        slopes = np.diff(values) / np.diff(GRID)
        rounding = 1e-12 * (abs(values[1:]) + GRID[1:] ** 2 + 1e-3) / np.diff(GRID)
        bent = np.diff(slopes) < -rounding[1:] - rounding[:-1]
    if bent.any():
        raise _not_convex(min(GRID[1:-1][bent], key=abs), label, "bends downwards")


def _check_knots(expr: sp.Expr, label: sp.Expr) -> None:
    """Where two pieces meet, even a jump or a kink too small for the grid is found."""
    if has_pole(expr):
        raise InputError("is not a finite real number for every x and y; define it everywhere")
    for left, right in pairwise(pieces(expr, x)):
        gap = right.expr - left.expr
        jump, kink = (sp.N(e.subs(x, left.hi), 30, chop=True) for e in (gap, gap.diff(x)))
        if jump.is_nonzero:
            raise _not_convex(left.hi, label, "jumps")
        if kink.is_negative:
            raise _not_convex(left.hi, label, "has a downward kink")


def _rises(expr: sp.Expr, label: sp.Expr, values: np.ndarray) -> list[bool]:
    """Whether a convex loss rises to the left and to the right. It may not fall for ever."""
    found = []
    for side, tail in ((-1, values[::-1]), (1, values)):
        rises = not np.isfinite(tail[-1]) or tail[-1] - tail[-100] > 1e-7 * (1 + abs(tail[-1]))
        if not rises:
            with mpmath.workdps(220):
                far = MP.compile([x], expr.xreplace({y: label}))
                a, b, c = (far(side * mpmath.mpf(10) ** power) + 0 for power in (20, 40, 80))
                if b - c > max((a - b) / 2, 1e-30):
                    raise InputError(
                        f"has no minimum: it falls without bound as x goes to {side * sp.oo} for "
                        f"y = {float(label):g}; use a loss that is bounded below, and check its "
                        "parameters"
                    )
                rises = c - b > 1e-30
        found.append(bool(rises))
    return found
