"""The names that a typed formula may use, and the limits on what it may compute."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import sympy as sp

from hmmsym.errors import InputError
from hmmsym.symbolic.special import Phi, logcosh, phi, sigmoid, softplus

MAX_LENGTH = 1000
"""Characters in a formula."""
MAX_DEPTH = 25
"""Levels of brackets, signs and powers."""
MAX_EXPONENT = 100
"""The size of a number in an exponent."""
MAX_DECADES = 300
"""A constant other than 0 lies between 10 to the minus this and 10 to this."""


@dataclass(frozen=True)
class Call:
    """A function that a formula may call. `most` is None if it takes any number of arguments."""

    build: Callable[..., sp.Expr]
    least: int = 1
    most: int | None = 1


def _check_exponent(exponent: sp.Expr) -> None:
    numbers = {exponent} if exponent.is_number else exponent.atoms(sp.Rational)
    if any(abs(n) > MAX_EXPONENT for n in numbers):
        raise InputError(f"an exponent is too large: the limit is {MAX_EXPONENT}")


def exponential(argument: sp.Expr) -> sp.Expr:
    if argument.has(sp.log):  # SymPy turns exp(n*log(c)) into c**n and computes it
        for term in sp.Add.make_args(argument):
            if term.has(sp.log):
                _check_exponent(term.as_coeff_Mul()[0])
    return sp.exp(argument)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Raise to a power, unless exact arithmetic would take too long over it."""
    if base is sp.E or isinstance(base, sp.exp):
        return exponential(base.as_base_exp()[1] * exponent)
    _check_exponent(exponent)
    for inner in base.atoms(sp.exp):
        exponential(inner.exp * exponent)
    if exponent.is_Rational and exponent.q > 1000 and abs(base.as_coeff_Mul()[0]) not in (0, 1):
        raise InputError("a number's exponent has too many digits: give it at most three decimals")
    return base**exponent


def within_limits(value: sp.Expr) -> sp.Expr:
    """Return `value` if it is defined, real where constant, and of a size fit to work with."""
    outside = value.xreplace(dict.fromkeys(value.atoms(sp.Integral), sp.Dummy(positive=True)))
    if outside.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise InputError("a value is infinite or undefined, as after a division by zero")
    if value.has(sp.I, sp.re, sp.im, sp.arg):
        raise InputError("a value is not real; check each root and logarithm")
    for inner in value.atoms(sp.Pow):
        _check_exponent(inner.exp)
    if any(max(abs(n.p), n.q).bit_length() > 4000 for n in value.atoms(sp.Rational)):
        raise InputError(f"a number is out of range: the limits are 1e±{MAX_DECADES}")
    if value.is_number:
        size = sp.N(value, 20, chop=False)
        if size.is_extended_real is False:
            raise InputError("a value is not real; check each root and logarithm")
        bound = sp.Float(10, 20) ** MAX_DECADES * 1.001
        if size.is_Float and size != 0 and not 1 / bound < abs(size) < bound:
            raise InputError(f"a number is out of range: the limits are 1e±{MAX_DECADES}")
    return value


def _log(a: sp.Expr, base: sp.Expr = sp.E) -> sp.Expr:
    return sp.log(a) / sp.log(base)


_CALLS = {
    "abs fabs absolute": Call(sp.Abs),
    "sign sgn": Call(sp.sign),
    "heaviside step": Call(sp.Heaviside, 1, 2),
    "max maximum": Call(sp.Max, 2, None),
    "min minimum": Call(sp.Min, 2, None),
    "clip clamp": Call(lambda a, lo, hi: sp.Max(lo, sp.Min(hi, a)), 3, 3),
    "relu": Call(lambda a: sp.Max(0, a)),
    "exp": Call(exponential),
    "expm1": Call(lambda a: exponential(a) - 1),
    "log ln": Call(_log, 1, 2),
    "log1p": Call(lambda a: sp.log(1 + a)),
    "log2": Call(lambda a: _log(a, 2)),
    "log10": Call(lambda a: _log(a, 10)),
    "logaddexp": Call(lambda a, c: a + softplus(c - a), 2, 2),
    "sqrt": Call(sp.sqrt),
    "cbrt": Call(lambda a: sp.sign(a) * sp.cbrt(abs(a))),
    "square": Call(lambda a: a**2),
    "pow power": Call(power, 2, 2),
    "sin": Call(sp.sin),
    "cos": Call(sp.cos),
    "tan": Call(sp.tan),
    "asin arcsin": Call(sp.asin),
    "acos arccos": Call(sp.acos),
    "atan arctan": Call(sp.atan),
    "sinh": Call(sp.sinh),
    "cosh": Call(sp.cosh),
    "tanh": Call(sp.tanh),
    "sech": Call(lambda a: 1 / sp.cosh(a)),
    "asinh arcsinh arsinh": Call(sp.asinh),
    "acosh arccosh arcosh": Call(sp.acosh),
    "atanh arctanh artanh": Call(sp.atanh),
    "erf": Call(sp.erf),
    "erfc": Call(sp.erfc),
    "Phi Φ ndtr": Call(Phi),
    "phi φ": Call(phi),
    "sigmoid expit": Call(sigmoid),
    "softplus": Call(softplus),
    "logcosh": Call(logcosh),
}
FUNCTIONS = {name: call for names, call in _CALLS.items() for name in names.split()}
CONSTANTS = {"e": sp.E, "E": sp.E, "pi": sp.pi, "Pi": sp.pi, "π": sp.pi}
MODULES = ("np", "numpy", "math", "sp", "sympy", "scipy", "special", "torch", "jnp", "nn", "F")
"""Prefixes that are dropped, as in np.tanh."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " (did you mean ...?)" if a known name is close to `name`, else nothing."""
    spelt = {k.lower(): k for k in known}
    near = difflib.get_close_matches(name.lower(), spelt, n=5, cutoff=0.65)
    near.sort(key=lambda k: sorted(k) != sorted(name.lower()))  # swapped letters first
    return f" (did you mean {spelt[near[0]]!r}?)" if near else ""
