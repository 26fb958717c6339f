"""Numbers that are costly to evaluate, and a name for one."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps

from hmmsym.symbolic.lambdified import Lambdified


class Constant(Lambdified, sp.AtomicExpr):
    """Prints as `name` and evaluates as `value`, so that formulas built on it do not nest."""

    is_number = is_positive = is_commutative = True
    name: str
    value: sp.Expr

    def __new__(cls, name: str, value: sp.Expr) -> "Constant":
        self = super().__new__(cls)
        self.name, self.value = name, value
        return self

    def __getnewargs__(self) -> tuple[str, sp.Expr]:
        return self.name, self.value

    _hashable_content = __getnewargs__

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return remembered(self.value, prec, self.value.evalf)

    def _sympystr(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(self.name))

    _latex = _pretty = _sympystr


def remembered(number: sp.Expr, prec: int, evaluate: Callable[[int], Any], least: int = 0) -> Any:
    """A costly number to `prec` bits, where `evaluate` gives it to a number of digits.

    SymPy asks again for a few more digits each time that a sum cancels, so keep some in hand.
    """
    digits, known = prec_to_dps(prec) + 1, _best(number)
    if known[0] < digits:
        digits = max(digits + 6, least)
        known[:] = digits, evaluate(digits)
    return sp.Float(known[1], precision=prec)


@lru_cache(maxsize=4096)
def _best(number: sp.Expr) -> list[Any]:
    """The most digits found so far, and the value."""
    return [0, None]
