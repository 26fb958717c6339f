"""Is a formula zero, constant, odd, even, linear, non-negative? The one place that says.

Each answer is True, False, or None for unknown, as SymPy's own are. True is a proof, and only True
allows a shortcut. False rests on a point at which the property is seen to fail, beyond rounding.
Samples never give True: a steep tanh is flat at almost all of them.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.probing import equals
from hmmsym.analysis.scales import bends, sign_at, telling_values
from hmmsym.analysis.signs import Case, interior
from hmmsym.errors import InputError
from hmmsym.symbolic.special import Phi, logcosh, phi, plain, sigmoid, softplus
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import x

Answer = bool | None

_LONGEST_PROOF = 400  # operations; SymPy's algebra may take minutes on more
_HIGHEST_POWER = 24  # of one exponential, for the same reason


def all_of(answers: Iterable[Answer]) -> Answer:
    """Whether several properties hold together."""
    found: Answer = True
    for answer in answers:
        if answer is False:
            return False
        found = found and answer
    return found


@lru_cache(maxsize=4096)
def is_zero(expr: sp.Expr, var: sp.Symbol = x) -> Answer:
    """Whether a formula vanishes for every value of its symbols, its breaks aside."""
    if expr.is_number:
        return expr == 0 or equals(expr)
    try:
        parts = pieces(expr, var)
    except InputError:
        return _reduces_to_zero(expr) or None
    return all_of(is_zero_on(piece, var) for piece in parts)


def is_zero_on(piece: Piece, var: sp.Symbol = x) -> Answer:
    """Whether a smooth formula vanishes throughout its piece."""
    if piece.expr.is_number:
        return is_zero(piece.expr)
    case = Case(sp.Tuple(piece.lo, piece.hi, piece.expr).free_symbols - {var})
    lo, hi, trial = map(case.at, (piece.lo, piece.hi, piece.expr))
    near = [sp.Rational(bend.centre + 0.37 * bend.width) for bend in bends(trial, var)[:4]]
    for point in [point for point in near if lo < point < hi] or [interior(lo, hi)]:
        if sign_at(trial, var, point):
            return False
    return _reduces_to_zero(piece.expr) or None


def is_odd(expr: sp.Expr) -> Answer:
    return is_zero(expr + expr.xreplace({x: -x}))


def is_even(expr: sp.Expr) -> Answer:
    return is_zero(expr - expr.xreplace({x: -x}))


def is_constant(expr: sp.Expr) -> Answer:
    """Whether a formula is the same at every x."""
    try:
        parts = pieces(expr, x)
    except InputError:
        return None
    flat = all_of(is_zero_on(p.slope(x)) for p in parts)
    return flat and all_of(is_zero(p.expr - parts[0].expr) for p in parts[1:])


def is_affine(expr: sp.Expr) -> Answer:
    """Whether a formula is a + b x, even in disguise, as softplus(x) - softplus(-x) is."""
    first, *others = pieces(expr, x)
    straight = is_zero_on(first.slope(x).slope(x))
    return straight and all_of(is_zero(p.expr - first.expr) for p in others)


def is_nonnegative(expr: sp.Expr) -> Answer:
    """Whether a formula in x alone is never below zero."""
    parts = pieces(expr, x)
    if all(stable(piece.expr).is_nonnegative for piece in parts):
        return True
    return False if any(negative_point(piece) is not None for piece in parts) else None


def negative_point(piece: Piece) -> float | None:
    """A point of the piece at which its formula in x is certainly negative, if one is found."""
    expr = stable(piece.expr)
    if expr.is_nonnegative:
        return None
    values = telling_values(expr, x, piece.lo, piece.hi)
    suspects = sorted((point for point in values if values[point] < 0), key=values.__getitem__)
    return next((point for point in suspects if sign_at(expr, x, sp.Rational(point)) < 0), None)


def has_root(piece: Piece) -> Answer:
    """Whether a smooth formula in x is zero somewhere in its piece, the ends included."""
    expr, lo, hi = piece.expr, piece.lo, piece.hi
    if expr.is_positive or expr.is_negative:
        return False
    ends = [end for end in (lo, hi, sp.S.Zero) if end.is_finite and lo <= end <= hi]
    if any(expr.subs(x, end).is_zero for end in ends):
        return True
    if expr.is_polynomial(x) and (poly := sp.Poly(expr, x)).domain in (sp.ZZ, sp.QQ):
        return any(lo <= root <= hi for root in poly.real_roots())
    sides = (negative_point(Piece(lo, hi, side * expr)) for side in (1, -1))
    return all(point is not None for point in sides) or None


def is_undefined_somewhere(expr: sp.Expr) -> Answer:
    """Whether a formula in x divides by zero, or leaves the domain of a root or a logarithm."""
    if expr.has(sp.nan, sp.zoo, sp.I):
        return True
    answer: Answer = False
    for piece in pieces(stable(expr), x):
        nonzero, nonnegative = _domain(piece.expr)
        for g in nonzero | nonnegative:
            part = Piece(piece.lo, piece.hi, g)
            if (g in nonzero and has_root(part)) or (
                g in nonnegative and negative_point(part) is not None
            ):
                return True
            if not g.is_positive:
                answer = None
    return answer


def _domain(expr: sp.Expr) -> tuple[set[sp.Expr], set[sp.Expr]]:
    """What must not be zero, and what must not be negative, for a smooth formula to be real."""
    powers, logs = expr.atoms(sp.Pow), {call.args[0] for call in expr.atoms(sp.log)}
    logs |= {1 - call.args[0] ** 2 for call in expr.atoms(sp.atanh)}
    nonzero = logs | {power.base for power in powers if power.exp.is_negative}
    nonzero |= {sp.cos(call.args[0]) for call in expr.atoms(sp.tan)}
    nonnegative = logs | {power.base for power in powers if not power.exp.is_integer}
    nonnegative |= {1 - call.args[0] ** 2 for call in expr.atoms(sp.asin, sp.acos)}
    nonnegative |= {call.args[0] - 1 for call in expr.atoms(sp.acosh)}
    return nonzero, nonnegative


def with_parity_shown(expr: sp.Expr) -> sp.Expr:
    """Write sigmoid and softplus, which have no parity, as sums of an even and an odd part."""
    expr = expr.replace(sigmoid, lambda a: (1 + sp.tanh(a / 2)) / 2)
    return expr.replace(softplus, lambda a: sp.log(2) + logcosh(a / 2) + a / 2)


def _reduces_to_zero(expr: sp.Expr) -> bool:
    """Whether algebra alone, with the functions' symmetries, turns the formula into 0."""
    if sp.count_ops(expr) > _LONGEST_PROOF:
        return False
    expr = with_parity_shown(stable(expr)).replace(Phi, lambda a: (1 + sp.erf(a / sp.sqrt(2))) / 2)
    expr = sp.expand(expr.replace(sp.erfc, lambda a: 1 - sp.erf(a)))
    if expr == 0 or sp.count_ops(expr) > _LONGEST_PROOF:
        return bool(expr == 0)
    if expr.has(sp.log):  # the formula is real, so what its logarithms take is positive
        expr = sp.logcombine(expr, force=True).replace(sp.log, lambda a: sp.log(sp.expand(a)))
    expr = expr.replace(lambda e: isinstance(e, logcosh | phi), plain)
    expr = expr.rewrite([sp.tanh, sp.sinh, sp.cosh, sp.sin, sp.cos], sp.exp)
    return bool(sp.cancel(_exponentials_as_powers(sp.expand_power_exp(expr))) == 0)


def _exponentials_as_powers(expr: sp.Expr) -> sp.Expr:
    """Write exp(2a) and exp(-a) as powers of one new symbol."""
    rates: dict[sp.Expr, dict[sp.Expr, sp.Expr]] = defaultdict(dict)
    for call in expr.atoms(sp.exp):
        rate, direction = call.exp.as_coeff_Mul()
        rates[direction][call] = rate
    powers = {}
    for calls in rates.values():
        unit = sp.gcd_list(list(calls.values()))
        symbols: dict[sp.Expr, sp.Symbol] = defaultdict(sp.Dummy)
        for call, rate in calls.items():
            base = abs(unit) if abs(rate / unit) <= _HIGHEST_POWER else abs(rate)
            powers[call] = symbols[base] ** (rate / base)
    return expr.xreplace(powers)
