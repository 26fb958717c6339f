"""Roots and Gaussian integrals that have no closed form, but that `evalf` can evaluate."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.evalf import evalf_table
from sympy.core.function import AppliedUndef
from sympy.printing.pretty.stringpict import prettyForm

from hmmsym.errors import ConvergenceError
from hmmsym.gaussian.integral import GaussianIntegral
from hmmsym.numerics.arithmetic import FLOAT, MP, Arithmetic, Array
from hmmsym.symbolic.chain import Chain
from hmmsym.symbolic.lambdified import Lambdified, PythonLambda

_REACH = 40  # standard deviations, beyond which the normal density is below 1e-347
_FLOAT_BITS = 44
_MOST_NODES = {FLOAT: 3e6, MP: 5e3}

Values = dict[sp.Symbol, Array]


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
        return _evalf(self, prec) if self.is_number else None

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

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        return _evalf(self, _FLOAT_BITS if self.function.has(sp.Integral) else prec)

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
def _evalf(expr: sp.Expr, prec: int) -> sp.Float:
    """Refine every rule at once until two results agree, relative to the integral of |f|."""
    arithmetic = FLOAT if prec <= _FLOAT_BITS and not isinstance(expr, Root) else MP
    with mpmath.workprec(prec + 30), np.errstate(all="ignore"):
        if isinstance(expr, Root):
            return sp.Float(_root(expr, {}, MP, confirm=True)[()], precision=prec)
        totals = [mpmath.inf]
        with suppress(ConvergenceError):  # the nodes ran out
            for level in range(13):
                terms = _terms(expr, {}, arithmetic, int(24 * 1.5**level))
                totals.append(terms.sum())
                if abs(totals[-1] - totals[-2]) <= mpmath.mpf(2) ** -prec * abs(terms).sum():
                    return sp.Float(totals[-1], precision=prec)
        # A kink inside the range: give the few digits on which the last three results agree.
        error = 8 * max(abs(total - totals[-1]) for total in totals[-3:])
        if not error < abs(totals[-1]) / 100:
            raise _unconfirmed()
        return sp.Float(totals[-1], precision=int(mpmath.log(abs(totals[-1]) / error, 2)))


def _unconfirmed() -> ConvergenceError:
    return ConvergenceError(
        "an integral or root of the channel could not be confirmed at these values; "
        "ask evalf for fewer digits, or use Model.solve"
    )


@lru_cache(maxsize=256)
def _compiled(expr: sp.Expr, names: tuple[sp.Symbol, ...], arithmetic: Arithmetic) -> Any:
    return arithmetic.function(names, expr) if names else lambda: arithmetic.number(expr)


def _evaluate(expr: sp.Expr, values: Values, arithmetic: Arithmetic, nodes: int = 0) -> Array:
    """Evaluate on broadcast arrays, the roots and integrals inside first."""
    inner: dict[sp.Expr, sp.Symbol] = {}
    known = dict(values)
    walk = sp.preorder_traversal(expr)
    for part in walk:
        if isinstance(part, Root | NestedIntegral | Chain):
            walk.skip()
            if part not in inner:
                inner[part] = sp.Symbol(f"_inner{len(inner)}", real=True)
                used = {name: values[name] for name in part.free_symbols}
                known[inner[part]] = _implicit(part, used, arithmetic, nodes)
    expr = expr.xreplace(inner)
    names = tuple(sorted(expr.free_symbols, key=str))
    return _compiled(expr, names, arithmetic)(*(known[name] for name in names))


def _implicit(part: sp.Expr, values: Values, arithmetic: Arithmetic, nodes: int) -> Array:
    if isinstance(part, Root):
        return _root(part, values, arithmetic)
    if isinstance(part, NestedIntegral):
        return _terms(part, values, arithmetic, nodes).sum(axis=-1)
    for name, value in part.args:
        values[name] = _evaluate(value, values, arithmetic, nodes)
    return values[name]


def _terms(integral: sp.Integral, values: Values, arithmetic: Arithmetic, nodes: int) -> Array:
    """The terms of a trapezoidal rule, along a new last axis.

    The variable is 2 sinh(s), which spends few nodes on the tails. Where the range has a finite
    end, the tanh-sinh map crowds the nodes there.
    """
    sinh, cosh, asinh, tanh = (arithmetic[name] for name in ("sinh", "cosh", "asinh", "tanh"))
    ((variable, *ends),) = integral.limits
    whole = all(end.is_infinite for end in ends)
    nodes *= 1 if whole else 3
    if 2 * nodes * np.broadcast(0, *values.values()).size > _MOST_NODES[arithmetic]:
        raise _unconfirmed()
    reach = _REACH + arithmetic.digits // 4
    limits = (arithmetic.array(_evaluate(end, values, arithmetic)) for end in ends)
    lo, hi = (np.asarray(asinh(np.clip(end, -reach, reach) / 2))[..., None] for end in limits)
    t = arithmetic.array(np.arange(-nodes, nodes + 1)) / nodes
    weight = (hi - lo) / (2 * nodes)
    if not whole:
        span = float(np.arcsinh(0.8 * arithmetic.digits))
        angle = 1.5 * sinh(span * t)
        t, weight = tanh(angle), weight * 1.5 * span * cosh(span * t) / cosh(angle) ** 2
    s = (hi + lo) / 2 + (hi - lo) / 2 * t
    point, weight = 2 * sinh(s), 2 * cosh(s) * weight
    inside = {name: np.asarray(value)[..., None] for name, value in values.items()}
    terms = weight * _evaluate(
        integral.function, {**inside, variable: point}, arithmetic, nodes // (1 if whole else 3)
    )
    if arithmetic.exact:
        return terms
    negligible = weight * np.exp(-(point**2) / 2) < 1e-15
    return np.where(negligible & ~np.isfinite(terms), 0, terms)


def _root(root: Root, values: Values, arithmetic: Arithmetic, confirm: bool = False) -> Array:
    """Bisect in floats, then polish by Newton's method if more digits are wanted."""
    variable, expr = root.variable, root.expr
    rough = {name: FLOAT.array(value) for name, value in values.items()}
    ends = [np.clip(_evaluate(end, rough, FLOAT), -1e30, 1e30) for end in root.args[1:]]
    lo, hi = map(np.arcsinh, ends)
    for _ in range(72):
        middle = (lo + hi) / 2
        value = _evaluate(expr, {**rough, variable: np.sinh(middle)}, FLOAT)
        above = np.where(np.isnan(value), middle, value) > 0
        lo, hi = np.where(above, lo, middle), np.where(above, middle, hi)
    start = found = np.asarray(arithmetic.array(np.sinh((lo + hi) / 2)))
    if not arithmetic.exact:
        return found
    slope = expr.diff(variable).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    lo, hi = (_evaluate(end, values, MP) for end in root.args[1:])
    for _ in range(int(np.ceil(np.log2(MP.digits / 12))) + confirm):
        at = {**values, variable: found}
        new = found - _evaluate(expr, at, MP) / _evaluate(slope, at, MP)
        near = abs(new - start) < 1e-9 * (1 + abs(start))
        found = np.where(near & (lo < new) & (new < hi), new, found)
    if confirm:
        gap = max(abs(found[()]), mpmath.mpf(2) ** -15) * mpmath.eps * 2**25
        before, after = (_evaluate(expr, {variable: found[()] + d}, MP) for d in (-gap, gap))
        if not before <= 0 <= after:
            raise _unconfirmed()
    return found
