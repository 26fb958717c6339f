"""Learns about a smooth formula from its values in mpmath: is it integrable?"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.signs import Case, interior, zeros
from hmmsym.errors import InputError
from hmmsym.runtime import in_mpmath
from hmmsym.symbolic.constant import Constant
from hmmsym.symbolic.stable import stable


def _clamped(function: Callable[[Any], Any], decades: int) -> Callable[[Any], Any]:
    """mpmath has no overflow: given exp(exp(1e12)) it would work until memory ran out."""
    limit = mpmath.mpf(10) ** decades

    def clamped(a: Any) -> Any:
        return function(a if abs(a) < limit else limit * mpmath.sign(a))

    return clamped


_NAMES = {
    "exp": in_mpmath.exp,
    **{name: _clamped(getattr(mpmath, name), 100) for name in ("sin", "cos", "sinh", "cosh")},
    **{name: _clamped(getattr(mpmath, name), 9) for name in ("tanh", "erf", "erfc")},
    "Phi": _clamped(in_mpmath.Phi, 9),
}
# The arguments at which a function stops being smooth or real.
_EDGES = {sp.log: (0,), sp.acosh: (1,), **dict.fromkeys((sp.asin, sp.acos, sp.atanh), (-1, 1))}
_OTHERS = {"log", "tan", "atan", "asinh", "acosh", "asin", "acos", "atanh"}
_OTHERS |= {"phi", "sigmoid", "softplus", "logcosh", "WrightOmega"}


def number(value: sp.Expr) -> Any:
    """A constant at mpmath's working precision."""
    return (
        mpmath.mpf(sp.N(value, mpmath.mp.dps + 3)) if value.is_finite else mpmath.mpf(float(value))
    )


def frozen(expr: sp.Expr, digits: int) -> sp.Expr:
    """Replace each constant that mpmath cannot compute in line by a fraction close to it."""
    if not expr.has(sp.Integral, sp.CRootOf, sp.erfinv, Constant):
        return expr
    if isinstance(expr, sp.Expr) and expr.is_number:
        return sp.Rational(sp.N(expr, digits))
    return expr.func(*(frozen(argument, digits) for argument in expr.args))


@lru_cache(maxsize=512)
def compiled(expr: sp.Expr, var: sp.Symbol) -> Callable[[Any], Any]:
    """A smooth formula as a function of one mpmath number, at whatever precision is current."""
    expr = stable(expr)
    for call in expr.atoms(sp.Function):
        if call.has(var) and type(call).__name__ not in {*_NAMES, *_OTHERS}:
            raise InputError(f"{type(call).__name__} is not supported; use elementary functions")
    expr = expr.replace(
        lambda e: e.is_Pow and e.exp.has(var),
        lambda e: sp.exp(e.exp * sp.log(e.base), evaluate=False),
    )
    return sp.lambdify(var, expr, [_NAMES, "mpmath"], docstring_limit=0)


def hazards(expr: sp.Expr, var: sp.Symbol) -> list[sp.Expr]:
    """Functions at whose zeros the formula may blow up or stop being real."""
    found = [p.base for p in expr.atoms(sp.Pow) if not (p.exp.is_integer and p.exp.is_nonnegative)]
    for call in expr.atoms(*_EDGES):
        found += [call.args[0] - edge for edge in _EDGES[call.func]]
    found += [sp.cos(call.args[0]) for call in expr.atoms(sp.tan)]
    return sorted({g for g in found if g.has(var) and not g.is_positive}, key=sp.default_sort_key)


def regular_pieces(expr: sp.Expr, var: sp.Symbol) -> list[Piece]:
    """The smooth pieces of a formula without parameters, cut again at their singular points."""
    result, case = [], Case(())
    for piece in pieces(expr, var):
        points = []
        for g in hazards(piece.expr, var):
            with suppress(InputError):  # then quadrature meets the singularity, and says so
                points += zeros(g, var, piece.lo, piece.hi, case)
        cuts = [piece.lo, *case.between(points, piece.lo, piece.hi), piece.hi]
        result += [Piece(lo, hi, piece.expr) for lo, hi in pairwise(cuts)]
    return result


def _samples(piece: Piece) -> list[Any]:
    shares = [sp.Rational(k, 1009) for k in (131, 467, 883)]
    points = [number(interior(piece.lo, piece.hi, share)) for share in shares]
    further = [sign * mpmath.euler * size for size in (3, 11, 47) for sign in (-1, 1)]
    return points + [t for t in further if number(piece.lo) < t < number(piece.hi)]


def equals(value: sp.Expr, less: Any = 0) -> bool:
    """Whether a constant is `less`, by an identity that SymPy misses.

    No general way avoids this question: a kappa_0 that is not zero, however small, means an
    intercept. What is left of a zero is rounding error, which shrinks as the precision grows.
    """
    value = Case(value.free_symbols).at(value)

    def gap(digits: int) -> sp.Expr:
        # Each function is computed once, where SymPy would do so at every cancellation.
        calls = {
            call: sp.N(call, digits)
            for call in value.atoms(sp.Function, sp.Integral)
            if call.is_number
        }
        return sp.N(value.xreplace(calls) - less, digits, maxn=digits)

    rough, coarse = gap(10), gap(20)
    if rough != 0 and abs(rough - coarse) < abs(coarse) / 1000:
        return False
    if coarse == 0 and value.has(sp.Integral):  # an integral is 0 only after many more digits
        return True
    fine, finer = (gap(digits) for digits in ((60, 90) if value.has(sp.Integral) else (200, 240)))
    return bool(finer == 0 or abs(finer) < abs(fine) / 1e20)


def _decays(mass: Callable[[Any], Any], scales: tuple[Any, Any]) -> bool:
    """Whether the mass per e-fold of distance falls at least as a small power of it."""
    try:
        first, second = map(mass, scales)
    except (ArithmeticError, ValueError):
        return False
    return bool(second <= first * mpmath.mpf("0.9") or second < mpmath.mpf("1e-1000"))


def _check_piece(piece: Piece, var: sp.Symbol, power: int, mean: Any, variance: Any) -> None:
    if piece.expr.has(sp.I):
        raise InputError("it is not real")
    function = compiled(piece.expr, var)
    for point in _samples(piece):
        try:
            real = mpmath.im(function(point)) == 0
        except TypeError:
            real = False
        if not real:
            raise InputError(f"it is not real at {var} = {mpmath.nstr(point, 3)}")
    # Far out, only the size of an oscillation matters.
    waves = {w: sp.Rational(3 + isinstance(w, sp.cos), 5) for w in piece.expr.atoms(sp.sin, sp.cos)}
    envelope = compiled(piece.expr.xreplace(waves), var)
    ten = mpmath.mpf(10)
    far = ten**12 * mpmath.sqrt(variance), ten**24 * mpmath.sqrt(variance)
    for end, inward in ((piece.lo, 1), (piece.hi, -1)):

        def tail(t: Any, inward: int = inward) -> Any:
            density = in_mpmath.exp(-t * t / (2 * variance))
            return t * abs(envelope(mean - inward * t)) ** power * density

        def near(t: Any, end: sp.Expr = end, inward: int = inward) -> Any:
            return t * abs(function(number(end) + inward * t)) ** power

        if end.is_infinite:
            if not _decays(tail, far) or tail(far[1]) > ten**100:
                raise InputError(f"it grows too fast as {var} tends to {end}")
        elif hazards(piece.expr, var) and (
            near(ten**-40) > ten**1000
            or not any(_decays(near, (k * ten**-20, k * ten**-40)) for k in (1, 3, 7))
        ):
            raise InputError(f"it blows up at {var} = {end}")


def check_integrable(
    expr: sp.Expr, var: sp.Symbol, *, power: int = 1, mean: Any = 0, variance: Any = 1
) -> None:
    """Raise, with the bare cause, unless E|expr|^power is real and finite for a Gaussian `var`.

    Symbolic parameters are given their trial values.
    """
    expr, mean, variance = map(sp.S, (expr, mean, variance))
    case = Case((expr.free_symbols | mean.free_symbols | variance.free_symbols) - {var})
    expr, mean, variance = (frozen(case.at(e), 25) for e in (expr, mean, variance))
    with mpmath.workdps(250):
        for piece in regular_pieces(stable(expr), var):
            _check_piece(piece, var, power, number(mean), number(variance))
            if any(g.has(sp.sin, sp.cos) for g in hazards(piece.expr, var)):
                # Singular points that recur for ever cannot be listed; those near 0 stand for all.
                window = sp.Piecewise(
                    (piece.expr, (var > sp.Max(piece.lo, -5)) & (var < sp.Min(piece.hi, 5))),
                    (0, True),
                )
                for part in regular_pieces(window, var):
                    _check_piece(part, var, power, number(mean), number(variance))
