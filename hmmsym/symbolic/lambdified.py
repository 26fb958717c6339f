"""How `sympy.lambdify` prints our own kinds of expression: as calls into `hmmsym.runtime`."""

import re
from typing import Any

import sympy as sp

from hmmsym.runtime.in_mpmath import CONSTANTS


class Lambdified:
    """An expression that a function of the runtime evaluates; or `evalf`, if it is a number."""

    has_every_digit = True  #: whether `evalf` gives as many as it is asked for

    def runtime_call(self: Any) -> tuple[Any, ...]:
        """That function's name, and its arguments."""
        return type(self).__name__, *self.args

    def _numpycode(self: Any, printer: Any) -> str:
        if self.is_number and self.has_every_digit:
            return f"({float(sp.N(self, 20))!r})"
        return _call(printer, "in_numpy", *self.runtime_call())

    def _mpmathcode(self: Any, printer: Any) -> str:
        if self.is_number and self.has_every_digit:
            if self not in CONSTANTS:
                CONSTANTS.append(self)
            return _call(printer, "in_mpmath", "constant", CONSTANTS.index(self))
        return _call(printer, "in_mpmath", *self.runtime_call())


class PythonLambda(sp.Lambda):
    """A `Lambda` that is lambdified as Python's own, which SymPy's is not."""

    def _numpycode(self, printer: Any) -> str:
        # A parameter may share a name with a variable, and must not be captured by it.
        taken = {symbol.name for symbol in self.free_symbols}
        variables = [sp.Dummy(real=True) if v.name in taken else v for v in self.variables]
        body = self.expr.xreplace(dict(zip(self.variables, variables, strict=True)))
        code = printer._print(body)
        for name in ("logical_and", "logical_or"):  # SymPy's code for these does not broadcast
            if f"{name}.reduce(" in code:
                reduce = printer._module_format("functools.reduce")
                code = re.sub(rf"((?:numpy\.)?{name})\.reduce\(", rf"{reduce}(\1, ", code)
        return f"lambda {', '.join(map(printer._print, variables))}: {code}"

    _mpmathcode = _numpycode


def _call(printer: Any, module: str, name: str, *arguments: Any) -> str:
    """A function that the caller of lambdify supplies goes first, as it does for SymPy's own."""
    if name not in printer._settings["user_functions"]:
        # Import the module and not the function, as mpmath has a `phi` and a `root` of its own.
        name = f"{printer._module_format(f'hmmsym.runtime.{module}')}.{name}"
    return f"{name}({', '.join(map(printer._print, arguments))})"
