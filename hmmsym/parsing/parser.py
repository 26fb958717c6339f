"""From what a user types or passes to exact SymPy. Text is read against a whitelist, never run."""

import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp
from sympy.core.function import AppliedUndef

from hmmsym.errors import InputError, mention, message_of, prefixed
from hmmsym.parsing.grammar import Reader, normalise, unknown_symbol
from hmmsym.parsing.vocabulary import (
    CONSTANTS,
    FUNCTIONS,
    MAX_LENGTH,
    Call,
    check_size,
    within_limits,
)
from hmmsym.symbolic import symbols
from hmmsym.symbolic.symbols import x

Params = Mapping[Any, Any] | None
"""Names, each with a number, or with None or a SymPy symbol to stay symbolic."""


def quoted(text: object) -> str:
    """Quote an input on one short line."""
    line = " ".join(str(text).split())
    return repr(line if len(line) <= 60 else line[:57] + "...")


@lru_cache(maxsize=1024)
def _remembered(text: str, values: tuple[Any, ...], functions: tuple[Any, ...]) -> sp.Expr:
    return Reader(text, dict(values), dict(functions)).read()


def _read(text: str, values: Mapping[str, sp.Expr], functions: Mapping[str, Call]) -> sp.Expr:
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is too long: the limit is {MAX_LENGTH} characters")
        return _remembered(text, tuple(values.items()), tuple(functions.items()))
    except InputError as error:
        raise InputError(f"cannot read {quoted(text)}: " + message_of(error)) from None
    except (TypeError, ValueError, ArithmeticError, RecursionError) as error:
        # SymPy's own refusals, as of a comparison between values that are not real.
        raise InputError(f"cannot read {quoted(text)}: a value is not a real number") from error


def parse_number(text: str) -> sp.Expr:
    """Read a constant such as ``0.1``, ``1/3``, ``1e-3``, ``sqrt(2)`` or ``inf``, exactly."""
    word = normalise(text[: MAX_LENGTH + 1]).lower()
    if word.removeprefix("+").removeprefix("-") in ("inf", "infinity", "oo", "∞"):
        return -sp.oo if word.startswith("-") else sp.oo
    return _read(text, CONSTANTS, FUNCTIONS)


def _decimal(value: Any) -> str:
    """The shortest decimal that a floating-point number stands for."""
    if isinstance(value, sp.Float):
        return repr(float(value)) if value._prec == 53 else str(value)
    if isinstance(value, mpmath.mpf):
        digits = mpmath.libmp.prec_to_dps(value._mpf_[3])
        return mpmath.nstr(value, max(mpmath.mp.dps, digits))
    return str(value)


def exact(value: Any, name: str) -> sp.Expr:
    """Turn a real number of any type into an exact one, so that 0.1 is one tenth.

    `name` is what an error message calls the value. Infinities pass; NaN does not.
    """
    if getattr(value, "shape", None) == () and not isinstance(value, numbers.Number | str):
        value = value[()]
    if isinstance(value, sp.Expr):
        value = _rationalised(value)
        if value.is_number and value.is_extended_real:
            return value
    elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    elif isinstance(value, str):
        with prefixed(mention(name) + ": "):
            return parse_number(value)
    elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        decimal = Decimal(_decimal(value))
        if decimal.is_infinite():
            return sp.oo if decimal > 0 else -sp.oo
        if not decimal.is_nan():
            return sp.Rational(*decimal.as_integer_ratio())
    raise InputError(mention(name) + f" must be a real number, not {quoted(value)}")


def _rationalised(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({f: sp.Rational(_decimal(f)) for f in expr.atoms(sp.Float)})


def _symbolic(symbol: sp.Symbol) -> sp.Symbol:
    symbol = symbol if symbol.is_real else sp.Symbol(symbol.name, real=True)
    if any(isinstance(own, sp.Symbol) and own == symbol for own in vars(symbols).values()):
        raise InputError(
            f"the equations use the symbol {symbol.name!r}; give the parameter another name"
        )
    return symbol


def parameters(params: Params) -> dict[str, sp.Expr]:
    """Give each declared parameter its exact value, or a real symbol if it has none."""
    if params is None:
        return {}
    if not isinstance(params, Mapping):
        raise InputError(
            f"params must be a dict such as {{'a': 2}}, not {quoted(params)}", argument="params"
        )
    values = {}
    for key, value in params.items():
        name = normalise(str(key))
        if not name.isidentifier() or name in ("x", "y"):
            raise InputError(f"{quoted(key)} cannot name a parameter; use a name such as 'a'")
        if value is None:
            values[name] = _symbolic(key if isinstance(key, sp.Symbol) else sp.Symbol(name))
        elif isinstance(value, sp.Expr) and value.free_symbols:
            values[name] = _rationalised(value).xreplace(
                {s: _symbolic(s) for s in value.free_symbols}
            )
        else:
            values[name] = exact(value, f"parameter {name}")
            if values[name].is_infinite:
                raise InputError(f"parameter {name} must be finite")
    return values


def _adopt(expr: sp.Expr, values: Mapping[str, sp.Expr]) -> sp.Expr:
    """Put the package's symbols, and exact numbers, into a user's expression."""
    with prefixed("cannot use the expression: "):  # it may be too large even to quote
        check_size(expr)
    if undefined := expr.atoms(AppliedUndef):
        raise InputError(f"{quoted(undefined.pop())} has no definition; write out its formula")
    replacements = {}
    for symbol in sorted(expr.free_symbols, key=str):
        name = str(symbol)
        if name not in values:
            raise unknown_symbol(name, f" in {quoted(expr)}", values)
        # A parameter left symbolic keeps what its owner assumed of it, such as its sign.
        keep = name not in ("x", "y") and symbol.is_real and str(values[name]) == name
        replacements[symbol] = _symbolic(symbol) if keep else values[name]
    try:
        # SymPy leaves a derivative such as that of |x| undone until it knows that x is real.
        real = _rationalised(expr).xreplace(replacements)
        return within_limits(real.replace(lambda e: e.is_Derivative, lambda e: e.doit(deep=False)))
    except InputError as error:
        raise InputError(f"cannot use {quoted(expr)}: {error}") from None


def parse(
    formula: Any,
    *,
    variables: Sequence[sp.Symbol] = (x,),
    params: Params = None,
    functions: Mapping[str, Call] | None = None,
) -> sp.Expr:
    """Read a formula, given as text or as SymPy.

    Parameters
    ----------
    formula
        Text such as ``"1/(1+e^-x)"``, ``"max(0, 1 - yx)"`` or ``"x if x > 0 else 0"``, a SymPy
        expression, or a number. Decimals become exact fractions.
    variables
        The symbols that it may use.
    params
        Further names. One with a value is replaced by it; one with None becomes a real symbol.
    functions
        Functions that it may call, besides the usual ones.
    """
    values = parameters(params) | {v.name: v for v in variables}
    if isinstance(formula, str):
        return _read(formula, CONSTANTS | values, {**(functions or {}), **FUNCTIONS})
    if isinstance(formula, sp.Lambda) and len(formula.variables) <= len(variables):
        formula = formula(*variables[: len(formula.variables)])
    if isinstance(formula, sp.FunctionClass) and 1 in formula.nargs:
        formula = formula(variables[0])
    if isinstance(formula, numbers.Real):
        formula = exact(formula, "a formula")
    if isinstance(formula, sp.Expr) and not isinstance(formula, sp.Lambda) and formula.is_scalar:
        return _adopt(formula, values)
    kind = "a Python function" if callable(formula) else quoted(formula)
    raise InputError(f"a formula must be text, such as 'tanh(x)', or SymPy, not {kind}")
