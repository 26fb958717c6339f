"""Formulas laid out to fit a page or a terminal."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter
from sympy.printing.pretty.pretty import PrettyPrinter
from sympy.printing.pretty.stringpict import prettyForm

from hmmsym.display import prose
from hmmsym.threads import exclusive

COLUMNS = 100
"""The width of the terminal."""

_PAGE = 74  # terminal columns that fit on a printed line

_GLYPHS = {"kappa_star": "κ⋆", "ell": "ℓ", "Ecal": "𝓔", "Mcal": "𝓜", "epsilon_test": "ε_test"}


def _primed(derivative: sp.Derivative) -> sp.Expr | None:
    """The first derivative of f(u), as a call to a function named with a prime."""
    call = derivative.expr
    if isinstance(call, AppliedUndef) and call.args == derivative.variables and len(call.args) == 1:
        return sp.Function(f"{call.name}′")(*call.args)
    return None


def _is_partial(derivative: sp.Derivative) -> bool:
    return isinstance(derivative.expr, AppliedUndef) and derivative.derivative_count == 1


def _ordered(total: sp.Expr) -> list[sp.Expr]:
    """The terms of a sum in SymPy's order, but with the negative ones last."""
    return sorted(total.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())


class _Textbook:
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return _ordered(expr)

    def _print_Rational(self, expr: sp.Rational) -> Any:
        """A fraction with many digits, which came from a decimal, is shown as that decimal."""
        decimal = repr(float(expr)) if expr.q > 1000 and 1e-4 <= abs(expr) < 1e15 else None
        if decimal and sp.Rational(decimal) == expr and not math.log2(expr.q).is_integer():
            return self._print(sp.Symbol(decimal))  # type: ignore[attr-defined]
        return super()._print_Rational(expr)  # type: ignore[misc]


class _Latex(_Textbook, LatexPrinter):
    def __init__(self) -> None:
        super().__init__({"inv_trig_style": "full", "diff_operator": "rd"})

    def _print_Integral(self, expr: sp.Integral) -> str:
        return super()._print_Integral(expr).replace(r"\int\limits", r"\int")

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        name = super()._print_Symbol(expr, style).replace(r"\epsilon", r"\varepsilon")
        name = name if name.isascii() else prose.commands(name)
        return name.replace("_{star}", r"_{\star}").replace("_{test}", r"_{\mathrm{test}}")

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        if (primed := _primed(expr)) is not None:
            return self._print(primed)
        if not _is_partial(expr):
            return super()._print_Derivative(expr)
        return rf"\partial_{{{self._print(expr.variables[0])}}} {self._print(expr.expr)}"

    def _print_Function(self, expr: sp.Function, exp: str | None = None) -> str:
        name = expr.func.__name__
        if not name.endswith("′"):
            return super()._print_Function(expr, exp)
        call = rf"{self._hprint_Function(name[:-1])}'\left({self._print(expr.args[0])}\right)"
        return call if exp is None else f"{call}^{{{exp}}}"


class _Pretty(_Textbook, PrettyPrinter):
    def __init__(self) -> None:
        super().__init__({"use_unicode": True, "wrap_line": False})

    def _print_Symbol(self, e: sp.Symbol, bold_name: bool = False) -> prettyForm:
        if e.name in _GLYPHS:
            return prettyForm(_GLYPHS[e.name])
        return super()._print_Symbol(e, bold_name)

    def _print_Derivative(self, deriv: sp.Derivative) -> prettyForm:
        if (primed := _primed(deriv)) is not None:
            return self._print(primed)
        if not _is_partial(deriv):
            return super()._print_Derivative(deriv)
        above = prettyForm(*self._print(deriv.expr).left("∂"))
        return above / prettyForm(*self._print(deriv.variables[0]).left("∂"))

    def _print_Max(self, expr: sp.Max | sp.Min) -> prettyForm:
        return self._helper_print_function(expr.func, expr.args, func_name=str(expr.func).lower())

    _print_Min = _print_Max


@lru_cache(maxsize=4096)
def _width(expr: sp.Basic) -> int:
    return _Pretty()._print(expr).width()


def _names(taken: set[str]) -> Iterator[sp.Symbol]:
    return (sp.Symbol(name) for name in map("X_{}".format, count(1)) if name not in taken)


def _shorten(expr: Any, room: int, names: Iterator[sp.Symbol], named: list[sp.Eq]) -> Any:
    """Name the widest parts of `expr` until it fits, and list them in `named`."""
    while _width(expr) > room:
        parts = [
            part
            for part in sp.preorder_traversal(expr)
            if part != expr and isinstance(part, sp.Expr) and part.args and _width(part) > 8
        ]
        if not parts:
            break
        part = max(parts, key=lambda part: (part.is_Add and _width(part) > room / 4, _width(part)))
        named.append(sp.Eq(next(names), part, evaluate=False))
        expr = expr.xreplace({part: named[-1].lhs})
    return expr


def _terms(expr: Any) -> list[Any]:
    """The terms of a sum, or of a short factor times a sum."""
    if expr.is_Mul:
        widest = max(expr.args, key=_width)
        rest = sp.Mul(*(factor for factor in expr.args if factor != widest))
        if widest.is_Add and _width(rest) <= 12:
            return [rest * term for term in _ordered(widest)]
    return _ordered(expr) if expr.is_Add else [expr]


def _layout(formulas: Iterable[Any], width: int) -> list[tuple[Any, list[Any]]]:
    """Split each formula into a left side (or None) and rows of terms, none too wide."""
    queue = list(formulas)
    names = _names({s.name for formula in queue for s in formula.atoms(sp.Symbol)})
    found: list[tuple[Any, list[Any]]] = []
    while queue:
        formula = queue.pop(0)
        named: list[sp.Eq] = []
        left, right = formula.args if isinstance(formula, sp.Eq) else (None, formula)
        if left is not None and _width(formula) > width:
            left = _shorten(left, width // 2, names, named)
        room = width - (0 if left is None else _width(left) + 3)
        rows: list[Any] = []
        for term in _terms(right) if _width(right) > room else [right]:
            term = _shorten(term, room - 2, names, named)
            if rows and _width(rows[-1]) + _width(term) + 5 <= room:
                rows[-1] += term
            else:
                rows.append(term)
        found.append((left, rows))
        queue[:0] = named
    return found


@exclusive
def latex(formulas: Iterable[Any]) -> list[str]:
    """The mathematics of each displayed formula, without delimiters."""
    printer, found = _Latex(), []
    for left, rows in _layout(formulas, _PAGE):
        first, *rest = map(printer.doprint, rows)
        start = "" if left is None else printer.doprint(left)
        relation = "" if left is None else " = "
        if rest:
            more = "".join(
                r" \\ &\quad " + (row if row.startswith("-") else "+ " + row) for row in rest
            )
            found.append(rf"\begin{{aligned}}{start} &{relation}{first}{more}\end{{aligned}}")
        else:
            found.append(start + relation + first)
    return found


def gathered(formulas: Iterable[Any], definitions: Iterable[Any] = ()) -> str:
    """Several formulas as one notebook display."""
    rows = latex(formulas)
    if where := latex(definitions):
        rows += [r"\text{where}", *where]
    return r"$$\begin{gathered}" + r" \\[1ex] ".join(rows) + r"\end{gathered}$$"


@exclusive
def pretty(formulas: Iterable[Any], indent: int = 0) -> str:
    """Formulas drawn for a terminal, with a blank line after each."""
    printer, blocks = _Pretty(), []
    for left, rows in _layout(formulas, COLUMNS - indent):
        lead = prettyForm("") if left is None else prettyForm(*printer._print(left).right(" = "))
        for index, row in enumerate(rows):
            picture = printer._print(row)
            if index:
                negative = _ordered(row)[0].could_extract_minus_sign()
                lead = prettyForm(" " * lead.width())
                if negative and not row.is_Add:  # or a fraction takes the sign into its numerator
                    picture = prettyForm(*printer._print(-row).left("- "))
                elif not negative:
                    picture = prettyForm(*picture.left("+ "))
            lines = lead.right(picture)[0].splitlines()
            blocks.append("\n".join((" " * indent + line).rstrip() for line in lines))
    return "\n\n".join(blocks)
