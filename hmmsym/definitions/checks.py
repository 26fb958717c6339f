"""Tests of a typed formula at sample points, shared by the checks on losses and teachers."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import TypeVar

import numpy as np
import sympy as sp

from hmmsym.errors import InputError
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.symbolic.pieces import pieces
from hmmsym.symbolic.special import stable
from hmmsym.symbolic.symbols import x, y

T = TypeVar("T")

GRID = np.sinh(np.linspace(-9, 9, 2001) + 0.003217)
"""Points out to about 4000, dense near the origin, that avoid round numbers."""

_TRIALS = tuple(map(sp.Rational, ("1/3", "7/3", "-1/3", "-7/3")))


def parameters(*formulas: sp.Expr) -> list[sp.Symbol]:
    """The symbols left without a value, by name."""
    return sorted({s for formula in formulas for s in formula.free_symbols} - {x, y}, key=str)


def trials(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The formula at a few values of its symbolic parameters."""
    names = parameters(expr)
    choices = [
        [v for v in _TRIALS if not (s.is_nonnegative if v < 0 else s.is_nonpositive)] for s in names
    ]
    for values in islice(product(*choices), 32):
        yield expr.xreplace(dict(zip(names, values, strict=True)))


def for_some_parameters(check: Callable[[sp.Expr], T], expr: sp.Expr) -> T:
    """Run `check` until some values of the symbolic parameters pass it."""
    refusals = []
    for trial in trials(expr):
        try:
            return check(trial)
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _vanishes(expr: sp.Expr, lo: sp.Expr, hi: sp.Expr) -> bool:
    """Whether a smooth function has a zero in [lo, hi]."""
    if expr.is_positive or expr.is_negative:
        return False
    if any(
        end.is_finite and expr.subs(x, end).is_zero
        for end in (lo, hi, sp.S.Zero)
        if lo <= end <= hi
    ):
        return True
    if expr.is_polynomial(x) and (poly := sp.Poly(expr, x)).domain in (sp.ZZ, sp.QQ):
        return any(lo <= root <= hi for root in poly.real_roots())
    values = FLOAT.function([x], expr)(GRID[(float(lo) < GRID) & (float(hi) > GRID)])
    return bool((values < 0).any() and (values > 0).any())


def has_pole(expr: sp.Expr) -> bool:
    """Whether a function of x divides by zero, or takes the logarithm of zero, somewhere."""

    def divisors(e: sp.Expr) -> set[sp.Expr]:
        found = {power.base for power in e.atoms(sp.Pow) if power.exp.is_negative}
        found |= {call.args[0] for call in e.atoms(sp.log)}
        found |= {sp.cos(call.args[0]) for call in e.atoms(sp.tan)}
        return {divisor for divisor in found if divisor.has(x)}

    expr = stable(expr)
    return bool(divisors(expr)) and any(
        _vanishes(divisor, piece.lo, piece.hi)
        for piece in pieces(expr, x)
        for divisor in divisors(piece.expr)
    )
