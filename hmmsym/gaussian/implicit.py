"""Roots and Gaussian integrals that have no closed form, but that `evalf` can evaluate.

It runs the same code as `sympy.lambdify` does: that of `hmmsym.runtime`.
"""

from functools import lru_cache, partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.evalf import evalf_table
from sympy.core.function import AppliedUndef
from sympy.printing.pretty.stringpict import prettyForm

from hmmsym.analysis.probing import number
from hmmsym.errors import ConvergenceError
from hmmsym.gaussian.integral import GaussianIntegral
from hmmsym.runtime import in_mpmath, in_numpy
from hmmsym.symbolic.chain import Chain
from hmmsym.symbolic.constant import remembered
from hmmsym.symbolic.lambdified import Lambdified, PythonLambda

_FLOAT_BITS = 44  # what an integral in floats can confirm
_GUARD_BITS = 45
_SMALL_ROOT = 2.0**-15  # a root is confirmed to its own digits, or to those of this
_ROUGH = 1e-3, 1e-4, 1e-5  # accuracies for an integral over kinks whose places are unknown


def _is_number(expr: sp.Expr) -> bool:
    return not (expr.free_symbols or expr.has(AppliedUndef))


class Root(Lambdified, sp.Expr):
    """``Root(Lambda(x, g), lo, hi)``: where the increasing function g crosses zero."""

    is_commutative = True
    is_real = True
    is_number = property(_is_number)

    def __new__(cls, function: sp.Lambda, lo: Any, hi: Any) -> "Root":
        return sp.Expr.__new__(cls, function, sp.sympify(lo), sp.sympify(hi))

    @property
    def variable(self) -> sp.Symbol:
        return self.args[0].variables[0]

    @property
    def expr(self) -> sp.Expr:
        return self.args[0].expr

    def runtime_call(self) -> tuple[Any, ...]:
        return "root", PythonLambda(self.variable, self.expr), *self.args[1:]

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return (-self.expr.diff(symbol) / self.expr.diff(self.variable)).subs(self.variable, self)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _root(self, prec) if self.is_number else None

    def _latex(self, printer: Any) -> str:
        variable, expr = map(printer._print, (self.variable, self.expr))
        return rf"\operatorname{{root}}_{{{variable}}}\left[{expr}\right]"

    def _pretty(self, printer: Any) -> prettyForm:
        inside = prettyForm(*printer._print_seq((self.expr, self.variable)).parens())
        return prettyForm(*inside.left("root"))


class NestedIntegral(GaussianIntegral):
    """An integral over one variable whose integrand holds its standard normal density.

    The integrand may hold roots and other such integrals, and the limits may be finite. A double
    integral is evaluated in floats, so `evalf` returns at most 12 digits. It never returns
    digits that it could not confirm.
    """

    is_number = property(_is_number)
    has_every_digit = False

    def runtime_call(self) -> tuple[Any, ...]:
        """Find a root once at each node, however often the integrand holds it."""
        name, integrand, lo, hi = super().runtime_call()
        body = integrand.expr
        roots = {r: sp.Dummy() for r in body.atoms(Root) if r.free_symbols <= body.free_symbols}
        if roots and not body.has(sp.Piecewise):  # a root need not exist outside its branch
            steps = ((symbol, root) for root, symbol in roots.items())
            body = Chain(*steps, (sp.Dummy(), body.xreplace(roots)))
        return name, PythonLambda(integrand.variables, body), lo, hi

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        if any(root.has(sp.Piecewise, sp.Heaviside, sp.sign) for root in self.atoms(Root)):
            return _roughly(self)
        if prec <= _FLOAT_BITS or self.function.has(sp.Integral) or len(self.limits) > 1:
            return sp.Float(_in_floats(self, 2.0**-_FLOAT_BITS), precision=_FLOAT_BITS)
        return remembered(self, prec, partial(_in_mpmath, self))

    def _eval_is_extended_positive(self) -> None:
        return None


def _with_accuracy(integral: NestedIntegral, prec: int, options: dict[str, Any]) -> Any:
    """Tell `evalf` how many bits are right: by default it would assume all that it asked for."""
    if "subs" in options:
        integral = integral.subs(options["subs"])
    value = integral._eval_evalf(prec)
    if value is None:
        raise NotImplementedError
    return (value._mpf_, None, min(prec, value._prec), None) if value else (None,) * 4


evalf_table[NestedIntegral] = _with_accuracy


@lru_cache(maxsize=256)
def _root(root: Root, prec: int) -> sp.Float:
    """The runtime's root, if the function is seen to change sign there."""
    with mpmath.workprec(prec + _GUARD_BITS):
        function = sp.lambdify(root.variable, root.expr, "mpmath", docstring_limit=0)
        found = in_mpmath.root(function, *map(number, root.args[1:]))
        gap = max(abs(found), _SMALL_ROOT) * mpmath.mpf(2) ** -prec
        if not function(found - gap) <= 0 <= function(found + gap):
            raise _unconfirmed()
    is_zero = abs(found) < gap and root.expr.subs(root.variable, 0) == 0
    return sp.Float(0 if is_zero else found, precision=prec)


def _roughly(integral: NestedIntegral) -> sp.Float:
    """A few digits, where closing in on the kinks inside a root would take minutes."""
    *coarse, value = (_in_floats(integral, accuracy) for accuracy in _ROUGH)
    error = 8 * max(_ROUGH[-1] * abs(value), *(abs(value - other) for other in coarse))
    if not error < abs(value) / 100:
        raise _unconfirmed()
    return sp.Float(value, precision=int(np.log2(abs(value) / error)))


def _in_mpmath(integral: NestedIntegral, digits: int) -> Any:
    with mpmath.workdps(digits):
        return sp.lambdify((), integral, "mpmath", docstring_limit=0)()


@lru_cache(maxsize=256)
def _in_floats(integral: NestedIntegral, accuracy: float) -> float:
    # NumPy cannot take the root of a huge integer, such as a substituted decimal leaves.
    numbers = {e: sp.N(e, 20) for e in integral.atoms(sp.Pow, sp.CRootOf) if e.is_number}
    modules = [{"integral": partial(in_numpy.integral, accuracy=accuracy)}, "scipy"]
    value = sp.lambdify((), integral.xreplace(numbers), modules, docstring_limit=0)()
    if not np.isfinite(value):
        raise _unconfirmed()
    return float(value)


def _unconfirmed() -> ConvergenceError:
    return ConvergenceError(
        "an integral or root of the channel could not be confirmed at these values; "
        "ask evalf for fewer digits, or use Model.solve"
    )
