"""An unevaluated Gaussian integral that evaluates itself to any precision."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import count, pairwise
from typing import Any

import mpmath
import sympy as sp
from sympy.printing.precedence import PRECEDENCE_TRADITIONAL

from hmmsym.analysis.pieces import Piece, conditions, pieces
from hmmsym.analysis.probing import compiled, frozen, hazards, number, regular_pieces
from hmmsym.analysis.scales import bends
from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import MP
from hmmsym.numerics.quadrature import REACH, Rule
from hmmsym.symbolic.constant import remembered
from hmmsym.symbolic.lambdified import Lambdified, PythonLambda
from hmmsym.symbolic.special import phi
from hmmsym.symbolic.stable import stable

_EVALUATIONS_PER_DIGIT = 1500
_DIGITS = 28  # the fewest that are computed: enough for a float, and for what SymPy asks next
_LONGEST_WALK = 2000  # standard deviations
_GENTLE = 8  # the steepest argument for which one uniform grid beats panels


class _Bound(sp.Symbol):
    """A variable of integration, equal to no symbol of a user's."""


class GaussianIntegral(Lambdified, sp.Integral):
    """The integral of f(z) φ(z), for an f that the rules cannot close.

    SymPy's own integration, which may never return, is not tried on it.
    """

    def runtime_call(self) -> tuple[Any, ...]:
        integrand = self.function
        *inner, (variable, lo, hi) = self.limits  # SymPy merges an integral of an integral
        if inner:
            integrand = self.func(integrand, *inner)
        return "integral", PythonLambda(variable, integrand), lo, hi

    def doit(self, **hints: Any) -> sp.Expr:
        return self

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self

    def _eval_expand_basic(self, **hints: Any) -> sp.Expr:
        return self  # the terms of a sum need not converge on their own

    def _eval_factor(self, **hints: Any) -> sp.Expr:
        return self

    def _eval_is_real(self) -> bool:
        return True

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_is_extended_positive(self) -> bool | None:
        if self.free_symbols:
            whole = self.limits[0][1:] == (-sp.oo, sp.oo)
            return True if whole and self.function.is_positive else None
        return bool(self._eval_evalf(20) > 0)

    def _eval_evalf(self, prec: int) -> Any:
        if self.free_symbols:
            return None
        definition = self.function, *self.limits[0]
        return remembered(self, prec, lambda digits: _evaluate(*definition, digits=digits), _DIGITS)


# LaTeX brackets go by the name of the class; without them a squared integral would end in dz².
PRECEDENCE_TRADITIONAL[GaussianIntegral.__name__] = PRECEDENCE_TRADITIONAL["Integral"]


def bound_variable(*exprs: sp.Expr) -> sp.Symbol:
    """A variable of integration whose name appears in none of `exprs`."""
    taken = {symbol.name for expr in exprs for symbol in expr.atoms(sp.Symbol)}
    names = (f"z_{k}" if k else "z" for k in count())
    return _Bound(next(name for name in names if name not in taken), real=True)


def pieces_to_integrate(expr: sp.Expr, var: sp.Symbol, variance: sp.Expr = sp.S.One) -> list[Piece]:
    """The smooth pieces of a formula, cut again inside each bend that is narrow for this variance.

    Lambdified code sees only the values of an integrand, and a bump may lie between all its nodes.
    But the ends of a range are nodes, and it closes in on whatever differs there.
    """
    deviation, found = float(variance) ** 0.5 if variance.is_number else 1, []
    for piece in pieces(expr, var):
        calls = (c for c in piece.expr.atoms(sp.Function, sp.Pow) if c.free_symbols == {var})
        # A cut is off the centre, where an odd bump is zero.
        cuts = {
            sp.Rational(str(round(centre + 0.73 * width, 2 - math.floor(math.log10(width)))))
            for call in calls
            for centre, width in bends(frozen(call, 25), var)
            if width < max(deviation / 16, abs(centre) / 4) and abs(centre) < REACH * deviation
        }
        ends = (piece.lo, piece.hi)
        inside = [c for c in cuts if all(e.is_number for e in ends) and piece.lo < c < piece.hi]
        found += [Piece(*e, piece.expr) for e in pairwise([piece.lo, *sorted(inside), piece.hi])]
    return found


def unevaluated(expr: sp.Expr, var: sp.Symbol, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """E[expr] as an integral over a standard normal variable.

    A `Piecewise` gets one integral for each piece: SymPy would lift it out of the integral sign,
    variable and all, as soon as the result was put inside another integral or a sum.
    """
    z = bound_variable(expr.xreplace({var: sp.Dummy(real=True)}), mean, variance)
    deviation, total = sp.sqrt(variance), sp.S.Zero
    parts = pieces(expr, var) if expr.has(sp.Piecewise) else [Piece(-sp.oo, sp.oo, expr)]
    if sp.Tuple(expr, mean, variance).free_symbols - {var}:  # then `lambdify` cannot use `evalf`
        cut = pieces_to_integrate(expr, var, variance)
        if len(parts) > 1 or (any(p.lo != 0 for p in cut[1:]) and not conditions(expr, var)):
            parts = cut
    for piece in parts:
        integrand = piece.expr.xreplace({var: mean + deviation * z})
        factor, integrand = integrand.as_independent(z, as_Add=False)
        ends = (e if e.is_infinite else (e - mean) / deviation for e in (piece.lo, piece.hi))
        if piece.expr != 0:
            total += factor * GaussianIntegral(integrand * phi(z), (z, *ends))
    return total


def features(expr: sp.Expr, var: sp.Symbol) -> tuple[list[float], float]:
    """Where a smooth formula may change quickly, and the steepest slope of an argument in it."""
    found = bends(expr, var)
    centres = {float(f"{bend.centre:.14g}") for bend in found}
    return sorted(centres), max((1 / bend.width for bend in found), default=0.0)


class _Quadrature:
    """Sums that are refined until two agree: equal steps on the line, or panels around each bend.

    Each method returns the integral and that of the absolute value, which scales the tolerance.
    """

    def __init__(self, piece: Piece, var: sp.Symbol, digits: int) -> None:
        self.piece, self.var, self.function = piece, var, compiled(piece.expr, var)
        self.singular = bool(hazards(piece.expr, var))
        self.even = piece.expr.xreplace({var: -var}) == piece.expr
        self.centres, self.steepest = features(piece.expr, var)
        self.tolerance = mpmath.mpf(10) ** -digits
        self.budget = _EVALUATIONS_PER_DIGIT * digits * (1 + len(self.edges()) // 10)
        self.levels = 2 + digits.bit_length()
        self.peak = mpmath.mp.zero
        # Beyond a hundred digits the nodes of Gauss-Legendre rules cost more than they save.
        self.orders = [5, 8, digits // 2 + 4, digits // 2 + 10] if digits <= 100 else []

    def failure(self) -> ConvergenceError:
        return ConvergenceError(
            f"the integral of {self.piece.expr} did not converge: "
            "it is singular, oscillates too fast or is infinite"
        )

    def value(self, point: Any) -> Any:
        self.budget -= 1 + mpmath.mp.dps // 300
        try:
            value = self.function(point)
        except (ArithmeticError, TypeError):
            raise self.failure() from None
        if self.budget < 0 or isinstance(value, mpmath.mpc):
            raise self.failure()
        return value

    def reach(self, start: Any, end: Any, direction: int) -> Any:
        """Walk from `start` towards `end` until the integrand is negligible for good."""
        beyond = max((c * direction for c in self.centres if abs(c) < 100), default=0)
        quiet = 0
        for step in range(_LONGEST_WALK):
            point = start + direction * (step + mpmath.euler)
            if direction * (point - end) >= 0:
                return end
            size = abs(self.value(point))
            self.peak = max(self.peak, size)
            quiet = quiet + 1 if size <= self.peak * self.tolerance / 1000 else 0
            if quiet >= 3 and point * direction > beyond:
                return point
        raise self.failure()

    def refine(self, sweep: Callable[[Any, int], list[Any]], levels: int, floor: Any) -> Any:
        """`sweep(h, stride)` gives the terms at multiples of h: all, or with stride 2 the odd."""
        step, total, mass, previous = +mpmath.euler, mpmath.mp.zero, mpmath.mp.zero, None
        for level in range(levels):
            terms = sweep(step, 2 if level else 1)
            total = total / 2 + step * mpmath.fsum(terms)
            mass = mass / 2 + step * mpmath.fsum(terms, absolute=True)
            if level > 1 and abs(total - previous) <= self.tolerance * max(mass, floor):
                return total, mass
            step, previous = step / 2, total
        return None

    def line(self, lo: Any, hi: Any) -> Any:
        def sweep(step: Any, stride: int) -> list[Any]:
            nodes = [k for k in range(int(lo / step), int(hi / step) + 1) if stride == 1 or k % 2]
            if self.even:
                return [(2 if k else 1) * self.value(k * step) for k in nodes if k >= 0]
            return [self.value(k * step) for k in nodes]

        return self.refine(sweep, self.levels, 0)

    def smooth_panel(self, lo: Any, hi: Any, floor: Any, depth: int = 0) -> tuple[Any, Any]:
        """Gauss-Legendre rules of rising order until two agree, and then the same on each half."""
        previous = None
        for order in self.orders:
            nodes, weights = (part.ravel() for part in Rule(order, 0, MP).nodes())
            values = [self.value(lo + (hi - lo) * node) for node in nodes] * weights * (hi - lo)
            total, mass = mpmath.fsum(values), mpmath.fsum(values, absolute=True)
            if previous is not None and abs(total - previous) <= self.tolerance * max(mass, floor):
                return total, mass
            previous = total
        return self.halves(self.smooth_panel, lo, hi, floor, depth)

    def halves(self, method: Any, lo: Any, hi: Any, floor: Any, depth: int) -> tuple[Any, Any]:
        if depth > 40:
            raise self.failure()
        middle = lo + (hi - lo) / 2
        left, right = (method(*ends, floor, depth + 1) for ends in ((lo, middle), (middle, hi)))
        return left[0] + right[0], left[1] + right[1]

    def panel(self, lo: Any, hi: Any, floor: Any, depth: int = 0) -> tuple[Any, Any]:
        """Equal steps after the tanh-sinh map, which crowds them towards a singular end."""
        width = hi - lo

        def term(t: Any, end: Any, inward: int) -> Any:
            share, weight = _tanh_sinh(t, mpmath.mp.prec)
            if not self.singular:
                return width * weight * self.value(end + inward * width * share)
            # Keep the distance from a singularity, and what cancels there, from being rounded away.
            lost = -mpmath.mag(share)
            if lost > 6 * mpmath.mp.prec:
                raise self.failure()
            with mpmath.extraprec(3 * lost):
                return width * weight * self.value(end + inward * width * share)

        def sweep(step: Any, stride: int) -> list[Any]:
            terms = [term(mpmath.mp.zero, lo, 1)] if stride == 1 else []
            for end, inward in ((lo, 1), (hi, -1)):
                largest = floor
                for k in count(1, stride):
                    terms.append(term(k * step, end, inward))
                    largest = max(largest, abs(terms[-1]))
                    close = _tanh_sinh(k * step, mpmath.mp.prec)[0] < self.tolerance
                    if close and abs(terms[-1]) <= largest * self.tolerance / 100:
                        break
            return terms

        if (result := self.refine(sweep, self.levels, floor)) is not None:
            return result
        return self.halves(self.panel, lo, hi, floor, depth)

    def edges(self) -> set[float]:
        """Each bend, and around a narrow one, steps that grow from its width to the Gaussian's."""
        found = {0.0, *self.centres}
        for centre, width in bends(self.piece.expr, self.var):
            while width < 1 / _GENTLE:
                width *= 4
                found |= {float(f"{centre + side * width:.14g}") for side in (-1, 1)}
        return found

    def run(self) -> tuple[Any, Any]:
        with mpmath.extraprec(7 * mpmath.mp.prec if self.singular else 0):
            ends = number(self.piece.lo), number(self.piece.hi)
        start = min(max(mpmath.mp.zero, ends[0]), ends[1])
        lo, hi = self.reach(start, ends[0], -1), self.reach(start, ends[1], 1)
        gentle = self.steepest <= _GENTLE and not self.singular
        if gentle and lo != ends[0] and hi != ends[1] and (result := self.line(lo, hi)):
            return result
        inner = {mpmath.mpf(edge) for edge in self.edges() if lo + 1e-13 < edge < hi - 1e-13}
        spans = list(pairwise([lo, *sorted(inner), hi]))
        # A rough total, so that a panel far out in a tail is not asked for digits of its own.
        samples = [(a + (b - a) * share, b - a) for a, b in spans for share in (0.13, 0.53, 0.89)]
        floor = sum(abs(self.value(point)) * width for point, width in samples) / 100
        total = mass = mpmath.mp.zero
        method = self.smooth_panel if self.orders and not self.singular else self.panel
        for span in spans:
            part, size = method(*span, floor=max(floor, mass))
            total, mass = total + part, mass + size
        return total, mass


@lru_cache(maxsize=1 << 15)
def _tanh_sinh(t: Any, prec: int) -> tuple[Any, Any]:
    """A node's distance from the nearer end of a unit interval, and its weight."""
    share = 1 / (1 + mpmath.exp(mpmath.pi * mpmath.sinh(t)))
    return share, mpmath.pi * mpmath.cosh(t) * share * (1 - share)


def _evaluate(integrand: sp.Expr, var: sp.Symbol, lo: sp.Expr, hi: sp.Expr, *, digits: int) -> Any:
    """Integrate to `digits` of the result, however much of it cancels."""
    powers = [int(p.exp) for p in integrand.atoms(sp.Pow) if p.base == var and p.exp.is_Integer]
    guard = 12 + max([0, *powers])  # a polynomial of high degree cancels
    spare = 3
    if lo > hi:
        return mpmath.fneg(_evaluate(integrand, var, hi, lo, digits=digits), exact=True)
    for end, inward in ((lo, 1), (hi, -1)):
        if not end.is_infinite:
            integrand *= sp.Heaviside(inward * (var - end))
    while True:
        parts = regular_pieces(stable(frozen(integrand, digits + spare)), var)
        with mpmath.workdps(digits + spare + guard):
            sums = [_Quadrature(p, var, digits + spare).run() for p in parts if p.expr != 0]
            total, mass = (mpmath.fsum(s[k] for s in sums) for k in (0, 1))
            if abs(total) * 10**spare >= mass:
                return total
            if spare > 100:  # zero, to a hundred digits more than were asked for
                return mpmath.mp.zero
            lost = int(mpmath.log10(mass / abs(total))) if total else digits + spare
            spare = lost + 3
