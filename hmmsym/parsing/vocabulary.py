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
MAX_SIZE = 1000
"""Symbols, numbers and operations in a formula written out. gelu(u) is u*Phi(u), which holds u
twice, so a short text can stand for a formula too large to work with."""
MAX_KINKS = 8
"""Levels of abs, max, min, sign and step inside one another. Each can double the work."""
MAX_CASES = 3
"""Levels of a function by cases, such as elu, applied to another. Each can square the work."""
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
    takes_none: bool = False  #: whether None may stand for an argument after the first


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


def nesting(value: sp.Basic, kinds: tuple[type, ...]) -> int:
    """The most functions of these kinds that lie one inside the next."""
    return isinstance(value, kinds) + max((nesting(part, kinds) for part in value.args), default=0)


def check_size(value: sp.Basic) -> None:
    """Count the formula's parts, level by level, and stop as soon as there are too many."""
    level, size = [value], 0
    for _ in range(4 * MAX_DEPTH):  # one bracket can hold a function of a sum of products of powers
        size += len(level)
        if size > MAX_SIZE:
            raise InputError(
                f"it is too large: written out, it has over {MAX_SIZE} symbols, numbers and "
                "operations; nest fewer functions"
            )
        level = [argument for part in level for argument in part.args]
    if level:
        raise InputError(f"it is nested too deeply: the limit is {MAX_DEPTH} levels")
    if nesting(value, (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside)) > MAX_KINKS:
        raise InputError(
            f"it is nested too deeply: the limit is {MAX_KINKS} levels of abs, max, min, sign "
            "and step; write it by cases"
        )


def within_limits(value: sp.Expr) -> sp.Expr:
    """Return `value` if it is defined, real where constant, and of a size fit to work with."""
    check_size(value)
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


def _clip(a: sp.Expr, lo: sp.Expr | None, hi: sp.Expr | None) -> sp.Expr:
    capped = a if hi is None else sp.Min(hi, a)
    return capped if lo is None else sp.Max(lo, capped)


_CALLS = {
    "abs fabs absolute": Call(sp.Abs),
    "sign sgn": Call(sp.sign),
    "heaviside step": Call(sp.Heaviside, 1, 2),
    "max maximum": Call(sp.Max, 2, None),
    "min minimum": Call(sp.Min, 2, None),
    "clip clamp": Call(_clip, 3, 3, takes_none=True),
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
MODULES = (
    *("np", "numpy", "math", "sp", "sympy", "scipy", "special"),
    *("torch", "nn", "functional", "F", "jax", "jnp", "lax"),
)
"""Prefixes that are dropped, as in np.tanh."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " (did you mean ...?)" if a known name is close to `name`, else nothing."""
    # A slip of the fingers changes a letter or two. Anything further is another function.
    spelt = {k.lower(): k for k in known if abs(len(k) - len(name)) <= 2}
    near = difflib.get_close_matches(name.lower(), spelt, n=5, cutoff=0.75)
    near.sort(key=lambda k: sorted(k) != sorted(name.lower()))  # swapped letters first
    return f" (did you mean {spelt[near[0]]!r}?)" if near else ""
