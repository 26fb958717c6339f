"""A value that is reached in steps, each written in the names of those before it."""

from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps

_GUARD_DIGITS = 20  # for what the steps lose by cancellation


class Chain(sp.Expr):
    """``Chain((a, f), (b, g), ...)``: let a = f, then b = g, and so on. It equals the last name.

    Substituted into one formula, a recursion would double in length at every step. A chain is
    typeset as its last name, so its steps are to be shown beside it.
    """

    is_commutative = is_real = True

    def __new__(cls, *steps: Any) -> "Chain":
        return sp.Expr.__new__(cls, *(sp.Tuple(*step) for step in steps))

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(*self.args).free_symbols - {name for name, _ in self.args}

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> "Chain | None":
        """Its names are its own, like the variable of an integral."""
        return self if any(old == name for name, _ in self.args) else None

    def _eval_derivative(self, symbol: sp.Symbol) -> "Chain":
        """Follow each step with its slope, by the chain rule."""
        steps, slopes = [], {symbol: sp.S.One}
        for name, value in self.args:
            used = value.free_symbols & slopes.keys()
            slope = sp.Add(*(value.diff(inner) * slopes[inner] for inner in used))
            slopes[name] = sp.Dummy(f"d{name.name}", real=True)
            steps += [(name, value), (slopes[name], slope)]
        return Chain(*steps)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        known: dict[sp.Symbol, sp.Expr] = {}
        for name, value in self.args:
            used = {inner: known[inner] for inner in value.free_symbols}
            known[name] = value.subs(used).evalf(prec_to_dps(prec) + _GUARD_DIGITS)
        return sp.Float(known[name], precision=prec)

    def _latex(self, printer: Any) -> Any:
        return printer._print(self.args[-1][0])

    def _numpycode(self, printer: Any) -> str:
        steps = (f"{printer._print(name)} := {printer._print(value)}" for name, value in self.args)
        return f"(lambda: [{', '.join(steps)}][-1])()"

    _pretty, _mpmathcode = _latex, _numpycode
