"""Trial values for symbolic parameters, at which a formula can be checked."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import TypeVar

import sympy as sp

from hmmsym.errors import InputError
from hmmsym.symbolic.symbols import x, y

T = TypeVar("T")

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
