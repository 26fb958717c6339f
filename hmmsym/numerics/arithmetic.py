"""Two arithmetics behind one interface: NumPy floats, and NumPy arrays of mpmath numbers."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pycode import PythonCodePrinter

from hmmsym.errors import InputError
from hmmsym.runtime import in_mpmath, in_numpy, special
from hmmsym.symbolic.special import Phi, phi
from hmmsym.symbolic.stable import stable
from hmmsym.threads import exclusive

Array = Any
"""An array or a scalar, of floats or of mpmath numbers."""

# Each SymPy function by name: its float form and its mpmath form.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    **{
        name: (getattr(np, name), getattr(mpmath, name))
        for name in (
            *("exp", "expm1", "log", "log1p", "sqrt", "sign", "floor"),
            *("sin", "cos", "tan", "asin", "acos", "atan"),
            *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
        )
    },
    "Abs": (np.abs, abs),
    "atan2": (np.atan2, mpmath.atan2),
    "sech": (lambda a: 1 / np.cosh(a), mpmath.sech),
    "erf": (special.erf, mpmath.erf),
    "erfc": (special.erfc, mpmath.erfc),
    **{
        name: (getattr(in_numpy, name), getattr(in_mpmath, name))
        for name in ("Phi", "phi", "sigmoid", "softplus", "logcosh", "WrightOmega", "OwenT")
    },
}
_FAR_TAIL = 100  # deviations, beyond which a tail is below 1e-2000
_ARITY = {"atan2": 2, "OwenT": 2}
_SHARED = {
    "where": np.where,
    "square": np.square,
    "power": np.power,
    "Max": lambda *a: reduce(np.maximum, a),
    "Min": lambda *a: reduce(np.minimum, a),
}


def where(condition: Array, chosen: Array, otherwise: Array) -> Array:
    """Like NumPy's `where`, but scalars stay scalars; see `Arithmetic.in_rows`."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


class _Printer(PythonCodePrinter):
    """Prints calls by their SymPy names, and constants so that no precision is lost."""

    def __init__(self, exact: bool) -> None:
        super().__init__()
        self.exact = exact

    def _print(self, expr: Any, **kwargs: Any) -> str:
        if isinstance(expr, sp.Expr) and expr.is_number and not expr.is_Integer:
            if not self.exact:
                return f"({float(expr)!r})"
            if expr.is_Rational:
                return f"(mpf({expr.p})/{expr.q})"
            if expr.is_Float or expr.is_infinite:
                return f"mpf({str(float(expr))!r})"
            if expr.is_NumberSymbol:
                return f"(+{str(expr).lower()})"
        if isinstance(expr, sp.Piecewise):
            code = "nan"
            for value, condition in reversed(expr.args):
                chosen = f"where({self._print(condition)}, {self._print(value)}, {code})"
                code = self._print(value) if condition is sp.true else chosen
            return code
        if isinstance(expr, sp.And | sp.Or):
            return "(" + " |&"[1 + isinstance(expr, sp.And)].join(map(self._print, expr.args)) + ")"
        if isinstance(expr, sp.Heaviside):
            return self._print(expr.rewrite(sp.Piecewise))
        if isinstance(expr, sp.Function | sp.Max | sp.Min):
            name = type(expr).__name__
            if name not in _FUNCTIONS and name not in _SHARED:
                raise InputError(
                    f"{name} has no numerical form here; write the formula with: "
                    + ", ".join(_FUNCTIONS)
                )
            return f"{name}({', '.join(map(self._print, expr.args))})"
        return str(super()._print(expr, **kwargs))

    def _print_Relational(self, expr: Any) -> str:
        return f"({self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)})"

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        base = self.parenthesize(expr.base, PRECEDENCE["Pow"])
        if expr.exp.is_Rational and expr.exp < 0:
            return f"(1/({self._print(expr.base**-expr.exp)}))"
        if expr.exp == sp.S.Half:
            return f"sqrt({self._print(expr.base)})"
        if expr.base.is_Symbol and expr.exp in (2, 3, 4):  # NumPy's general power is slow
            return "(" + "*".join([base] * int(expr.exp)) + ")"
        # On a scalar, the operator ** may round otherwise than on an array.
        if expr.exp == 2:
            return f"square({base})"
        return f"power({base}, {self._print(expr.exp)})"


def _shared_parts(expr: Any) -> Any:
    """Name common subexpressions as real, or SymPy may never settle whether tanh of one is."""
    return sp.cse(expr, sp.numbered_symbols("_part", real=True), list=False)


class Arithmetic:
    """Evaluates SymPy expressions elementwise. `MP` works at mpmath's current precision."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.dtype = object if exact else float
        #: converts an exact constant
        self.number: Callable[[Any], Any] = _precise if exact else _rounded
        self._names: dict[str, Any] = {"nan": np.nan, "inf": np.inf, **_SHARED}
        self._names |= {"mpf": mpmath.mpf, "pi": mpmath.pi, "e": mpmath.e}
        for name, (fast, precise) in _FUNCTIONS.items():
            self._names[name] = np.frompyfunc(precise, _ARITY.get(name, 1), 1) if exact else fast

    def __getitem__(self, name: str) -> Callable[..., Array]:
        """The elementwise function that SymPy calls `name`."""
        return self._names[name]

    @property
    def digits(self) -> int:
        return mpmath.mp.dps if self.exact else 16

    @property
    def epsilon(self) -> Any:
        return +mpmath.eps if self.exact else 2.0**-52

    def tiny(self, power: float) -> Any:
        """The rounding error raised to `power`: a stand-in for zero where 0/0 must be avoided."""
        exponent = -round(power * self.digits)
        return mpmath.mpf(10) ** exponent if self.exact else 10.0**exponent

    def real(self, values: Array) -> Array:
        return np.frompyfunc(mpmath.re, 1, 1)(values) if self.exact else np.real(values)

    def imag(self, values: Array) -> Array:
        return np.frompyfunc(mpmath.im, 1, 1)(values) if self.exact else np.imag(values)

    @exclusive
    def compile(self, args: Sequence[sp.Symbol], expr: Any) -> Callable[..., Any]:
        """Lambdify an expression or a list of them. Constants come back as scalars."""
        printer = _Printer(self.exact)
        return sp.lambdify(args, expr, [self._names], printer, cse=_shared_parts, docstring_limit=0)

    def compile_rows(
        self, args: Sequence[sp.Symbol], formulas: Iterable[sp.Expr]
    ) -> Callable[..., np.ndarray]:
        """`compile`, and then `in_rows`."""
        return self.in_rows(self.compile(args, list(formulas)))

    def in_rows(self, function: Callable[..., Sequence[Array]]) -> Callable[..., np.ndarray]:
        """Return an elementwise function's values as rows, with a column for each point.

        The first argument holds a value or a row for each point. Any other may also be a named
        tuple of such arrays, or a constant. A single point is computed on scalars, which take a
        sixth of the time of arrays.
        """

        def evaluate(*values: Array) -> np.ndarray:
            points = len(values[0])
            if points != 1:
                return self.stack(function(*values), (points,))
            return np.fromiter(function(*_scalars(values)), self.dtype)[:, None]

        return evaluate

    @exclusive
    def function(self, args: Sequence[sp.Symbol], expr: sp.Expr) -> Callable[..., Array]:
        """Compile one formula in its stable form; the result has its arguments' shape."""
        if not self.exact:  # common subexpressions must not be taken from under an integral sign
            expr = expr.xreplace({c: sp.N(c, 20) for c in expr.atoms(sp.Integral) if c.is_number})
        compiled = self.compile(args, stable(expr))

        def evaluate(*values: Array) -> Array:
            with np.errstate(all="ignore"):  # every branch of a piecewise formula runs everywhere
                return compiled(*values) + np.zeros(np.broadcast(*values).shape, self.dtype)

        return evaluate

    def stack(self, values: Sequence[Array], shape: tuple[int, ...]) -> np.ndarray:
        """Stack a compiled list's values, of which some may be constants, as arrays of `shape`."""
        result = np.empty((len(values), *shape), self.dtype)
        for k, value in enumerate(values):
            result[k] = value
        return result

    def array(self, values: Array) -> Array:
        """Convert floats, or numbers of either arithmetic."""
        if self.exact:
            return np.frompyfunc(mpmath.mpf, 1, 1)(np.asarray(values))
        return np.asarray(values, dtype=float)


def _scalars(values: Iterable[Any]) -> list[Any]:
    """The one entry or row of each array, within named tuples too."""
    return [value[0] if type(value) is np.ndarray else _within(value) for value in values]


def _within(value: Any) -> Any:
    return type(value)(*_scalars(value)) if isinstance(value, tuple) else value


def _evaluated(value: Any, digits: int) -> Any:
    """Far tails become numbers first: SymPy would carry millions of digits to add one to 1."""
    value = sp.sympify(value)
    tails = [f for f in value.atoms(Phi, phi) if f.is_number and abs(f.args[0]) > _FAR_TAIL]
    return sp.N(value.xreplace({f: sp.N(f, digits + 100) for f in tails}), digits)


@cache
@exclusive
def _rounded(value: Any) -> float:
    return float(_evaluated(value, 20))


def _precise(value: Any) -> Any:
    return _with_digits(value, mpmath.mp.dps)


@cache
def _with_digits(value: Any, digits: int) -> Any:
    value = _evaluated(value, digits + 5)
    return mpmath.mpf(value if value.is_Float else float(value))


FLOAT = Arithmetic(exact=False)
MP = Arithmetic(exact=True)
