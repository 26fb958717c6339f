"""Where a smooth function changes sign, and what must be assumed of its parameters to say so."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy as sp

from hmmsym.analysis.scales import sign_changes
from hmmsym.errors import InputError
from hmmsym.symbolic import algebra
from hmmsym.symbolic.special import Phi, logcosh, sigmoid, softplus

# The arguments at which each function takes the value v; those that are not real are dropped.
_INVERSES: dict[Any, Callable[[sp.Expr], list[sp.Expr]]] = {
    sp.exp: lambda v: [sp.log(v)],
    sp.log: lambda v: [sp.exp(v)],
    sp.tanh: lambda v: [sp.atanh(v)],
    sp.atanh: lambda v: [sp.tanh(v)],
    sp.sinh: lambda v: [sp.asinh(v)],
    sp.asinh: lambda v: [sp.sinh(v)],
    sp.cosh: lambda v: [-sp.acosh(v), sp.acosh(v)],
    sp.atan: lambda v: [sp.tan(v)],
    sp.erf: lambda v: [sp.erfinv(v)],
    sp.erfc: lambda v: [sp.erfinv(1 - v)],
    Phi: lambda v: [sp.sqrt(2) * sp.erfinv(2 * v - 1)],
    sigmoid: lambda v: [sp.log(v / (1 - v))],
    softplus: lambda v: [sp.log(sp.exp(v) - 1)],
    logcosh: lambda v: [-sp.acosh(sp.exp(v)), sp.acosh(sp.exp(v))],
}
# The open range of each that is not onto the real line.
_RANGES = {
    **dict.fromkeys((sp.exp, softplus, logcosh), (0, sp.oo)),
    **dict.fromkeys((sp.tanh, sp.erf), (-1, 1)),
    **dict.fromkeys((Phi, sigmoid), (0, 1)),
    sp.cosh: (1, sp.oo),
    sp.erfc: (0, 2),
    sp.atan: (-sp.pi / 2, sp.pi / 2),
}


class Case:
    """One case of the symbolic parameters: that in which they are small, positive and increasing.

    A sign that the symbols' assumptions leave open is read off at one such point, and the
    inequality is recorded in `conditions`. Whatever is derived holds wherever they all do.
    """

    def __init__(self, symbols: Iterable[sp.Symbol]) -> None:
        self.conditions: list[Any] = []
        self.point = {}
        for index, symbol in enumerate(sorted(symbols, key=str)):
            size = index + 1 if symbol.is_integer else sp.Rational(sp.prime(index + 26), 997)
            self.point[symbol] = sp.S(-size if symbol.is_nonpositive else size)

    def at(self, expr: sp.Expr) -> sp.Expr:
        """Put in the parameters' trial values."""
        return sp.S(expr).xreplace(self.point)

    def trial_sign(self, expr: sp.Expr) -> int:
        value = self.at(expr)
        if not (value.is_Rational or value.is_infinite):
            value = sp.N(value, 20, maxn=200)
            if value.is_Float and value._prec < 10:  # every digit cancelled
                return 0
        if not value.is_extended_real:
            raise InputError("a value is not real; check each root and logarithm")
        return 1 if value > 0 else -1 if value < 0 else 0

    def sign(self, expr: sp.Expr) -> int:
        """The sign of a constant, on a condition if need be."""
        expr = sp.S(expr)
        sign = self.trial_sign(expr)
        if expr.free_symbols and not expr.has(sp.oo, -sp.oo):
            bare = sp.factor_terms(sp.expand(expr)).as_independent(*self.point, as_Add=False)[1]
            constant, rest = sp.expand(bare).as_independent(*self.point, as_Add=True)
            if rest != 0:
                size, rest = rest.as_content_primitive()
                compare = (sp.Eq, sp.Gt, sp.Lt)[self.trial_sign(bare)]
                relation = compare(rest, -constant / size).canonical
                if relation is not sp.true and relation not in self.conditions:
                    self.conditions.append(relation)
        return sign

    def less(self, left: sp.Expr, right: sp.Expr) -> bool:
        if left == right or left == sp.oo or right == -sp.oo:
            return False
        return left == -sp.oo or right == sp.oo or self.sign(right - left) > 0

    def between(self, points: Iterable[sp.Expr], lo: sp.Expr, hi: sp.Expr) -> list[sp.Expr]:
        """The distinct points strictly inside an interval, in order."""
        inside: list[sp.Expr] = []
        for point in sorted(points, key=lambda p: sp.N(self.at(p), 40)):
            if self.less(inside[-1] if inside else lo, point) and self.less(point, hi):
                inside.append(point)
        return inside


def strongest(conditions: Iterable[Any]) -> tuple[Any, ...]:
    """Drop repeats, and bounds that a tighter one implies."""
    distinct = list(dict.fromkeys(conditions))

    def implies(first: Any, second: Any) -> bool:
        alike = first.func == second.func != sp.Eq and first.lhs == second.lhs
        return alike and first.func(first.rhs, second.rhs) is sp.true

    return tuple(c for c in distinct if not any(implies(other, c) for other in distinct))


def interior(lo: sp.Expr, hi: sp.Expr, share: sp.Expr = sp.Rational(377, 1009)) -> sp.Expr:  # noqa: B008
    """A point inside an interval, unlikely to be special."""
    if lo.is_infinite:
        return share if hi.is_infinite else hi - share
    return lo + share if hi.is_infinite else lo + (hi - lo) * share


def _polynomial_zeros(g: sp.Expr, var: sp.Symbol, case: Case) -> list[sp.Expr] | None:
    poly = sp.Poly(g, var)
    if poly.is_zero or not case.sign(poly.LC()):
        return []
    (lowest,), poly = poly.terms_gcd()
    found = [sp.S.Zero] if lowest else []
    if poly.degree() == 1:
        found.append(sp.expand(-poly.nth(0) / poly.nth(1)))
    elif poly.degree() == 2:
        a, b, c = poly.all_coeffs()
        square = algebra.factor((b**2 - 4 * a * c) / (4 * a**2))
        root = sp.sqrt(square).replace(sp.Abs, lambda e: e)  # both signs are taken anyway
        if square == 0 or case.sign(square) > 0:
            found += [sp.expand(-b / (2 * a) + s * root) for s in (-1, 1)]
    elif poly.degree() > 2:
        if not (poly.domain.is_QQ or poly.domain.is_ZZ) or poly.degree() > 24:
            return None
        found += poly.real_roots()
    return found


def _inverted(g: sp.Expr, var: sp.Symbol, case: Case) -> list[sp.Expr] | None:
    """For g = c f(inner) + d, functions whose zeros are those of g, with f peeled off."""
    constant, rest = g.as_independent(var, as_Add=True)
    factor, outer = sp.factor_terms(rest).as_independent(var, as_Add=False)
    level = -constant / factor
    if outer.is_Pow and not outer.base.has(var):
        outer = sp.exp(outer.exp * sp.log(outer.base), evaluate=False)
    if outer.is_Pow and not outer.exp.has(var):
        case.sign(factor)
        sign = case.sign(level)
        root = (sign * level) ** (1 / outer.exp)
        if outer.exp.is_odd:
            return [outer.base - sign * root, outer.base]
        roots = [] if sign < 0 else [root, -root] if outer.exp.is_even else [root]
        return [outer.base - r for r in roots]
    if outer.func not in _INVERSES:
        return None
    case.sign(factor)
    lo, hi = map(sp.S, _RANGES.get(outer.func, (-sp.oo, sp.oo)))
    if not (case.less(lo, level) and case.less(level, hi)):
        return []
    return [outer.args[0] - value for value in _INVERSES[outer.func](level)]


def _periodic(g: sp.Expr, var: sp.Symbol, lo: sp.Expr, hi: sp.Expr) -> list[sp.Expr] | None:
    """The zeros of c sin(a x + b) + d, or the same with a cosine, in a short interval."""
    constant, rest = g.as_independent(var, as_Add=True)
    factor, wave = rest.as_independent(var, as_Add=False)
    if not isinstance(wave, sp.sin | sp.cos):
        return None
    level, slope = -constant / factor, wave.args[0].diff(var)
    if abs(level) > 1:
        return []
    if slope.has(var) or not abs(slope) * (hi - lo) < 200:
        return None
    phase = wave.args[0].subs(var, 0) - (sp.pi / 2 if isinstance(wave, sp.sin) else 0)
    turns = sorted(int(float((slope * end + phase) / (2 * sp.pi))) for end in (lo, hi))
    return [
        (2 * sp.pi * turn + side * sp.acos(level) - phase) / slope
        for turn in range(turns[0] - 2, turns[1] + 3)
        for side in (-1, 1)
    ]


def _searched(g: sp.Expr, var: sp.Symbol, lo: sp.Expr, hi: sp.Expr) -> list[sp.Expr] | None:
    """Search every scale of g for its zeros, and accept them if all are exactly fractions."""
    places = sign_changes(g, var, lo, hi)
    guesses = [sp.Rational(place).limit_denominator(1000) for place in places]
    near = all(abs(guess - place) < 1e-9 for guess, place in zip(guesses, places, strict=True))
    return guesses if near and all(g.subs(var, guess) == 0 for guess in guesses) else None


def zeros(g: sp.Expr, var: sp.Symbol, lo: sp.Expr, hi: sp.Expr, case: Case) -> list[sp.Expr]:
    """Points, among them all those inside (lo, hi) where the smooth function g changes sign."""

    def of_all(parts: Iterable[sp.Expr]) -> list[sp.Expr]:
        return [point for part in parts for point in zeros(part, var, lo, hi, case)]

    if not g.has(var):
        case.sign(g)
        return []
    if g.is_Mul:
        return of_all(g.args)
    if g.is_Pow:
        return of_all([g.base])
    if g.is_positive or g.is_negative:
        return []
    if g.is_polynomial(var) and (found := _polynomial_zeros(g, var, case)) is not None:
        return found
    if (parts := _inverted(g, var, case)) is not None:
        return of_all(parts)
    if (product := algebra.factor(g) if g.is_rational_function(var) else sp.factor_terms(g)) != g:
        factors = [f for f in sp.Mul.make_args(product) if f.has(var)]
        if len(factors) > 1 or (factors and not factors[0].is_Add):
            return of_all([product])
    if g.free_symbols == {var} and not (lo.free_symbols or hi.free_symbols):
        for search in (_periodic, _searched):
            if (found := search(g, var, lo, hi)) is not None:
                return found
    if g.has(sp.sin, sp.cos, sp.tan) and (lo.is_infinite or hi.is_infinite):
        raise InputError(
            f"{g} may change sign infinitely often; use a formula with finitely many breaks"
        )
    raise InputError(
        f"cannot find exactly where {g} changes sign; "
        "state the break yourself, as in 'a if x < 1.5 else b'"
    )
