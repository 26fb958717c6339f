"""Writes a smooth formula as a sum of polynomials, each times a product of other functions."""

from collections import defaultdict
from collections.abc import Iterable

import sympy as sp

from hmmsym.symbolic import algebra
from hmmsym.symbolic.special import Phi

Terms = dict[tuple[sp.Expr, int], sp.Expr]
"""The coefficient of each product g(x) x**n, by (g, n)."""

_MAX_PRODUCTS = 20_000
_MAX_FUNCTIONS = 200


class NoRule(Exception):
    """The rules do not reach this expectation."""


def _gathered(items: Iterable[tuple[tuple[sp.Expr, int], sp.Expr]]) -> Terms:
    groups = defaultdict(list)
    for key, coefficient in items:
        groups[key].append(coefficient)
    return {key: total for key, group in groups.items() if (total := sp.Add(*group)) != 0}


def _product(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > _MAX_PRODUCTS:
        raise NoRule
    result = _gathered(
        ((g * f, n + m), c * d) for (g, n), c in left.items() for (f, m), d in right.items()
    )
    if len({g for g, _ in result}) > _MAX_FUNCTIONS:
        raise NoRule
    return result


def _rewritten(expr: sp.Expr) -> sp.Expr | None:
    """The same function in terms of those that have rules: Φ and the exponential."""
    if isinstance(expr, sp.erf):
        return 2 * Phi(sp.sqrt(2) * expr.args[0]) - 1
    if isinstance(expr, sp.erfc):
        return 2 * Phi(-sp.sqrt(2) * expr.args[0])
    if isinstance(expr, sp.sinh | sp.cosh):
        return expr.rewrite(sp.exp, deep=False)
    return None


def terms(expr: sp.Expr, var: sp.Symbol) -> Terms:
    """Multiply out, leaving constants and the insides of functions as they are."""
    one = sp.S.One
    if not expr.has(var):
        return {(one, 0): expr} if expr != 0 else {}
    if expr == var:
        return {(one, 1): one}
    if expr.is_Add:
        return _gathered(item for term in expr.args for item in terms(term, var).items())
    if expr.is_Pow and expr.base == var and expr.exp.is_Integer and expr.exp > 0:
        return {(one, int(expr.exp)): one}
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0):
        result: Terms = {(one, 0): one}
        for factor in expr.args if expr.is_Mul else [expr.base] * int(expr.exp):
            result = _product(result, terms(factor, var))
        return result
    if expr.is_Pow and expr.base.is_positive and not expr.base.has(var):
        return {(sp.exp(expr.exp * sp.log(expr.base)), 0): one}
    if (rewritten := _rewritten(expr)) is not None:
        return terms(rewritten, var)
    if isinstance(expr, sp.Function) and len(expr.args) == 1:
        expr = expr.func(sp.expand_mul(expr.args[0]))
    coefficient, function = expr.as_independent(var, as_Add=False)
    return {(function, 0): coefficient}


def polynomials(expr: sp.Expr, var: sp.Symbol) -> dict[sp.Expr, list[sp.Expr]]:
    """For each product of functions in `expr`, its polynomial's coefficients, the lowest first."""
    result: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for (function, degree), coefficient in terms(expr, var).items():
        row = result[function]
        row += [sp.S.Zero] * (degree + 1 - len(row))
        row[degree] = coefficient
    return dict(result)


def polynomial(coefficients: list[sp.Expr], at: sp.Expr) -> sp.Expr:
    return sp.Add(*(c * at**degree for degree, c in enumerate(coefficients)))


def coefficients(expr: sp.Expr, var: sp.Symbol, degree: int) -> list[sp.Expr]:
    """Those of a polynomial of at most this degree, the lowest first."""
    rows = polynomials(expr, var)
    row = rows.pop(sp.S.One, [])
    if rows or len(row) > degree + 1:
        raise NoRule
    return row + [sp.S.Zero] * (degree + 1 - len(row))


def neat(expr: sp.Expr) -> sp.Expr:
    """Factor an algebraic expression, unless it is so long that this would be slow."""
    if not expr.free_symbols:
        return sp.expand_mul(expr)
    return algebra.factor(expr) if sp.count_ops(expr) < 400 else expr


def _one_sided(expr: sp.Expr) -> sp.Expr:
    """Use Φ(a) + Φ(-a) = 1 where both appear, and the small tail where Φ is all but 1."""
    calls, flips = expr.atoms(Phi), {}
    for call in calls:
        a = call.args[0]
        mirrors = [m for m in calls if sp.expand_mul(m.args[0] + a) == 0]
        if a.is_number and abs(a) > 3:
            if a > 0:
                flips[call] = 1 - (mirrors[0] if mirrors else Phi(-a))
        elif mirrors and (a < 0 if a.is_number else sp.expand_mul(a).could_extract_minus_sign()):
            flips[call] = 1 - mirrors[0]
    return expr.xreplace(flips)


def tidy(expr: sp.Expr) -> sp.Expr:
    """Collect a result by its transcendental functions, with a factored coefficient for each."""

    def collected(e: sp.Expr) -> Terms:
        if not e.has(sp.Function, sp.Integral):
            return {(sp.S.One, 0): e}
        if e.is_Add:
            return _gathered(item for term in e.args for item in collected(term).items())
        if e.is_Mul or (e.is_Pow and e.exp == 2):
            result: Terms = {(sp.S.One, 0): sp.S.One}
            for factor in e.args if e.is_Mul else [e.base] * 2:
                result = _product(result, collected(factor))
            return result
        return {(e, 0): sp.S.One}

    def coefficient(c: sp.Expr) -> sp.Expr:
        if not c.free_symbols:
            return sp.expand(c)
        return min(neat(c), c, key=lambda form: sp.count_ops(form) - 2 * (form is not c))

    try:
        groups = collected(_one_sided(expr))
    except NoRule:
        return expr
    return sp.Add(*(coefficient(c) * function for (function, _), c in groups.items()))
