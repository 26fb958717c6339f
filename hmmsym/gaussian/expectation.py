"""Gaussian expectations: in closed form where the rules reach, and as an integral elsewhere."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp

from hmmsym.analysis.pieces import Piece, conditions, pieces
from hmmsym.analysis.probing import check_integrable
from hmmsym.analysis.properties import is_zero_on, with_parity_shown
from hmmsym.analysis.signs import Case, strongest
from hmmsym.errors import InputError
from hmmsym.gaussian.integral import unevaluated
from hmmsym.gaussian.rules import Gaussian, integrate
from hmmsym.gaussian.terms import NoRule, polynomial, polynomials, tidy
from hmmsym.symbolic.stable import stable

# Stand-ins for a mean and a variance that are long expressions.
_MEAN = sp.Dummy("m", real=True)
_VARIANCE = sp.Dummy("v", positive=True)


@dataclass(frozen=True)
class Average:
    """An expectation, and the inequalities between its parameters under which it holds."""

    value: sp.Expr
    conditions: tuple[Any, ...] = ()


def _by_rules(piece: Piece, law: Gaussian) -> tuple[sp.Expr, Piece]:
    """The integral of the terms that have a rule, and the terms that have none."""
    closed = left = sp.S.Zero
    for function, row in polynomials(piece.expr, law.var).items():
        try:
            closed += integrate(row, function, law)
        except NoRule:
            left += polynomial(row, law.var) * function
    return closed, Piece(piece.lo, piece.hi, left)


def _by_parity(
    left: list[Piece], var: sp.Symbol, mean: sp.Expr, deviation: sp.Expr, case: Case
) -> sp.Expr:
    """Fold the line at the mean: the odd part drops out, and the even part may have a rule."""
    if mean.free_symbols:
        raise NoRule
    branches = [(p.expr, var < p.hi) for p in left[:-1]] + [(left[-1].expr, True)]
    whole = with_parity_shown(sp.Piecewise(*branches))
    folded = sp.Add(*(whole.xreplace({var: mean + side * var}) for side in (1, -1)))
    total, zero = sp.S.Zero, sp.S.Zero
    for piece in pieces(folded, var):
        if case.less(zero, piece.hi):
            half = Piece(piece.lo if case.less(zero, piece.lo) else zero, piece.hi, piece.expr)
            closed, rest = _by_rules(half, Gaussian(var, zero, deviation, half.lo, half.hi, case))
            if is_zero_on(rest, var):
                total += closed
            elif not is_zero_on(half, var):
                raise NoRule
    case.conditions += conditions(folded, var)
    return total


@lru_cache(maxsize=4096)
def _closed(expr: sp.Expr, var: sp.Symbol, mean: sp.Expr, variance: sp.Expr) -> Average | None:
    case = Case((expr.free_symbols | mean.free_symbols | variance.free_symbols) - {var})
    case.conditions += conditions(expr, var)
    deviation = sp.sqrt(variance)
    total, left = sp.S.Zero, []
    try:
        for piece in pieces(expr, var):
            law = Gaussian(var, mean, deviation, piece.lo, piece.hi, case)
            closed, rest = _by_rules(Piece(piece.lo, piece.hi, stable(piece.expr)), law)
            total += closed
            left.append(rest)
        if any(piece.expr != 0 for piece in left):
            check_integrable(expr, var, mean=mean, variance=variance)  # or E[1/x] would be 0
            total += _by_parity(left, var, mean, deviation, case)
    except (NoRule, InputError):
        return None
    return Average(tidy(total), strongest(case.conditions))


def closed_form(expr: sp.Expr, var: sp.Symbol, mean: Any = 0, variance: Any = 1) -> Average | None:
    """The expectation if the rules close it, and None if not."""
    expr, mean, variance = map(sp.S, (expr, mean, variance))
    if variance.is_zero:
        return Average(expr.xreplace({var: mean}))
    if not expr.has(_MEAN, _VARIANCE):
        m = mean if mean.is_Atom else _MEAN
        v = (
            variance
            if variance.is_Rational or variance.is_Symbol and variance.is_positive
            else _VARIANCE
        )
        general = _closed(expr, var, m, v)
        if general and not any(c.has(_MEAN, _VARIANCE) for c in general.conditions):
            value = general.value.xreplace({_MEAN: mean, _VARIANCE: variance})
            return Average(value, general.conditions)
        if general is None and m == mean and v != variance and not variance.is_number:
            return None
    return _closed(expr, var, mean, variance)


def _summands(expr: sp.Expr, var: sp.Symbol) -> list[sp.Expr]:
    """Parts of a formula that may close although the whole does not."""
    found = []
    for term in sp.Add.make_args(expr):
        if term.has(sp.Piecewise) and not conditions(term, var):
            found += [
                sp.Piecewise((p.expr, sp.And(p.lo < var, var < p.hi)), (0, True))
                for p in pieces(term, var)
            ]
        else:
            found.append(term)
    return found


@lru_cache(maxsize=4096)
def average(expr: sp.Expr, var: sp.Symbol, mean: Any = 0, variance: Any = 1) -> Average:
    """Like `expectation`, with the conditions kept apart from the value."""
    expr, mean, variance = map(sp.S, (expr, mean, variance))
    if variance.is_negative:
        raise InputError(f"a variance cannot be negative, as {variance} is")
    if (closed := closed_form(expr, var, mean, variance)) is not None:
        return closed
    try:
        check_integrable(expr, var, mean=mean, variance=variance)
    except InputError as error:
        raise InputError(f"{expr} has no Gaussian expectation: {error}") from None
    total, left = sp.S.Zero, sp.S.Zero
    for term in _summands(expr, var):
        part = None if term == expr else closed_form(term, var, mean, variance)
        if part is None or part.conditions:
            left += term
        else:
            total += part.value
    assumed = conditions(expr, var) if expr.has(sp.Piecewise) else ()
    return Average(total + unevaluated(left, var, mean, variance), assumed)


def expectation(expr: sp.Expr, var: sp.Symbol, mean: Any = 0, variance: Any = 1) -> sp.Expr:
    """E[expr] for var ~ N(mean, variance).

    The result is in closed form, written with Φ and φ, or else holds an unevaluated integral that
    `evalf` computes to any precision. One that is true only for some values of its symbolic
    parameters is a `Piecewise` with that one branch.
    """
    result = average(expr, var, mean, variance)
    return sp.Piecewise((result.value, sp.And(*result.conditions)))
