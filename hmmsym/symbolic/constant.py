"""A positive number under a name of its own."""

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
        digits, known = prec_to_dps(prec) + 1, _best(self.value)
        if known[0] < digits:  # SymPy asks at many precisions, so keep some digits in hand
            known[:] = digits + 5, self.value.evalf(digits + 5)
        return sp.Float(known[1], precision=prec)

    def _sympystr(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(self.name))

    _latex = _pretty = _sympystr


@lru_cache(maxsize=1024)
def _best(value: sp.Expr) -> list[Any]:
    """The most digits found so far, and the value."""
    return [0, None]
