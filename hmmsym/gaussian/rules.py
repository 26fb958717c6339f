"""The rules that close a Gaussian integral over one interval.

Completing the square absorbs exponentials and densities, and Stein's lemma removes polynomials.
What is left is a product of Φ's, which is the probability of an orthant, or a single wave or power.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import sympy as sp
from sympy.simplify.fu import TR8

from hmmsym.analysis.signs import Case
from hmmsym.gaussian.terms import NoRule, coefficients, neat, polynomial, polynomials
from hmmsym.gaussian.truncated import owen_term
from hmmsym.symbolic.special import OwenT, Phi, phi

_MAX_FACTORS = 8


@dataclass(frozen=True)
class Gaussian:
    """The density N(var; mean, deviation²) on the interval from `lo` to `hi`."""

    var: sp.Symbol
    mean: sp.Expr
    deviation: sp.Expr
    lo: sp.Expr
    hi: sp.Expr
    case: Case

    @property
    def variance(self) -> sp.Expr:
        return self.deviation**2

    @property
    def whole(self) -> bool:
        return bool(self.lo.is_infinite and self.hi.is_infinite)

    def standard(self, point: sp.Expr) -> sp.Expr:
        return point if point.is_infinite else neat(point - self.mean) / self.deviation

    def tilted(self, shift: sp.Expr, narrowing: sp.Expr) -> "Gaussian":
        mean = neat((self.mean + shift * self.variance) / narrowing)
        return replace(self, mean=mean, deviation=self.deviation / sp.sqrt(narrowing))


def _factors(product: sp.Expr) -> list[sp.Expr]:
    found = []
    for factor in sp.Mul.make_args(product):
        repeated = factor.is_Pow and factor.exp.is_Integer and factor.exp > 0
        found += [factor.base] * int(factor.exp) if repeated else [factor]
    return [factor for factor in found if factor != 1]


def _complete_the_square(factor: sp.Expr, law: Gaussian) -> tuple[sp.Expr, Gaussian]:
    """An exponential or a density, times a Gaussian, is a constant times another Gaussian."""
    m, v = law.mean, law.variance
    if isinstance(factor, phi):
        b, a = coefficients(factor.args[0], law.var, 1)
        narrowing = neat(1 + a**2 * v)
        weight = phi(neat(a * m + b) / sp.sqrt(narrowing))
        return weight / sp.sqrt(narrowing), law.tilted(-a * b, narrowing)
    c, b, a = coefficients(factor.exp, law.var, 2)
    narrowing = neat(1 - 2 * a * v)
    if law.case.sign(narrowing) <= 0:
        raise NoRule
    weight = sp.exp(neat(c + (a * m**2 + b * m + b**2 * v / 2) / narrowing))
    return weight / sp.sqrt(narrowing), law.tilted(b, narrowing)


def _bivariate(h: sp.Expr, k: sp.Expr, r: sp.Expr) -> sp.Expr:
    """P(X < h, Y < k) for standard normals of correlation r, by Owen's formula."""
    root = sp.sqrt(neat(1 - r**2))
    if h == 0 or k == 0:
        return Phi(h + k) / 2 + OwenT(h + k, neat(r / root))
    if neat(h - k) == 0:
        return Phi(h) - 2 * OwenT(h, neat((1 - r) / root))
    if neat(h + k) == 0:
        return 2 * OwenT(h, neat((1 + r) / root))
    if not ((h * k).is_positive or (h * k).is_negative):
        raise NoRule  # the formula changes with the signs
    total = owen_term(h, k, r, root) + owen_term(k, h, r, root)
    return total.replace(OwenT, lambda height, slope: OwenT(height, neat(slope)))


def _orthant(events: list[tuple[sp.Expr, sp.Expr, int]], law: Gaussian) -> sp.Expr:
    """The probability that a x + b + c ζ > 0 for every (b, a, c), each ζ a new standard normal."""
    spreads = [sp.sqrt(neat(c + a**2 * law.variance)) for _, a, c in events]
    heights = [neat(a * law.mean + b) / s for (b, a, _), s in zip(events, spreads, strict=True)]
    loadings = [a * law.deviation / s for (_, a, _), s in zip(events, spreads, strict=True)]
    correlations = [neat(p * q) for p, q in combinations(loadings, 2)]
    if len(events) == 1:
        return Phi(heights[0])
    if len(events) <= 3 and all(height == 0 for height in heights):  # Sheppard's arcsine law
        arcs = sp.Add(*map(sp.asin, correlations))
        return (1 + 2 * arcs / sp.pi) / 2 ** len(events)
    if len(events) == 2:
        return _bivariate(heights[0], heights[1], correlations[0])
    raise NoRule


def _probability(steps: list[sp.Expr], law: Gaussian) -> sp.Expr:
    """The integral of a product of Φ(a x + b), each the chance that a x + b + ζ > 0."""
    if not steps:
        lo, hi = law.standard(law.lo), law.standard(law.hi)
        return Phi(-lo) if hi.is_infinite else Phi(hi) - Phi(lo)
    events = []
    for step in steps:
        b, a = coefficients(step.args[0], law.var, 1)
        events.append((b, a, 1))
    if law.whole:
        return _orthant(events, law)
    if law.hi.is_infinite:
        return _orthant([*events, (-law.lo, sp.S.One, 0)], law)
    below = [
        sp.S.Zero if end.is_infinite else _orthant([*events, (end, -sp.S.One, 0)], law)
        for end in (law.lo, law.hi)
    ]
    return below[1] - below[0]


def _wave(wave: sp.Expr, law: Gaussian) -> sp.Expr:
    """The characteristic function."""
    b, a = coefficients(wave.args[0], law.var, 1)
    return sp.exp(neat(-(a**2) * law.variance / 2)) * wave.func(neat(a * law.mean + b))


def _powers(row: list[sp.Expr], powers: list[sp.Expr], law: Gaussian) -> sp.Expr:
    """Powers of |x| over half the line, which give the gamma function."""
    side = {(0, sp.oo): 1, (-sp.oo, 0): -1}.get((law.lo, law.hi))
    if side is None or law.mean != 0:
        raise NoRule
    size = sp.Dummy(positive=True)
    product = sp.powsimp(sp.expand_power_base(sp.Mul(*powers).xreplace({law.var: side * size})))
    scale, power = product.as_independent(size, as_Add=False)
    base, exponent = power.as_base_exp()
    if base != size or exponent.has(size):
        raise NoRule
    total = sp.S.Zero
    for degree, c in enumerate(row):
        p = exponent + degree
        if c != 0:
            if law.case.sign(p + 1) <= 0:
                raise NoRule
            moment = (sp.sqrt(2) * law.deviation) ** p * sp.gamma((p + 1) / 2)
            total += c * side**degree * moment / (2 * sp.sqrt(sp.pi))
    return scale * total


def _stein(
    row: list[sp.Expr], g: sp.Expr, plain: sp.Expr, law: Gaussian
) -> tuple[sp.Expr, list[sp.Expr]]:
    """Integrate P g, given `plain`, the integral of g. Return it without its end terms, and R.

    Write P = c + (x - m) R - v R'. By parts, the integral is c ∫g + v ∫R g' - v [R g N].
    """
    rest = [sp.S.Zero] * (len(row) + 2)  # c, then the coefficients of R
    for k in reversed(range(len(row))):
        step = row[k] + law.mean * rest[k + 1] + law.variance * (k + 1) * rest[k + 2]
        rest[k] = sp.expand_mul(step, deep=False) if step.is_number else neat(step)
    total, remainder = rest[0] * plain, rest[1 : len(row)]
    if remainder:
        for function, (slope,) in polynomials(g.diff(law.var), law.var).items():
            total += law.variance * slope * integrate(remainder, function, law)
    return total, remainder


def _waves(row: list[sp.Expr], waves: list[sp.Expr], law: Gaussian) -> sp.Expr:
    """Sines and cosines over the whole line; a product of two is a sum."""
    if len(waves) == 1:
        return _stein(row, waves[0], _wave(waves[0], law), law)[0]
    fewer = polynomials(TR8(waves[0] * waves[1]) * sp.Mul(*waves[2:]), law.var)
    if any(len(c) > 1 or len(_factors(f)) >= len(waves) for f, c in fewer.items()):
        raise NoRule
    return sp.Add(*(c[0] * integrate(row, f, law) for f, c in fewer.items()))


def integrate(row: list[sp.Expr], function: sp.Expr, law: Gaussian) -> sp.Expr:
    """Integrate a polynomial, given by its coefficients, times `function` against a Gaussian."""
    factors = _factors(function)
    if len(factors) > _MAX_FACTORS:
        raise NoRule
    exponent = sp.Add(*(f.exp for f in factors if isinstance(f, sp.exp)))
    absorbed = [f for f in factors if isinstance(f, phi)]
    weight, tilted = sp.S.One, law
    for factor in absorbed + ([sp.exp(exponent, evaluate=False)] if exponent != 0 else []):
        constant, tilted = _complete_the_square(factor, tilted)
        weight *= constant
    others = [f for f in factors if not isinstance(f, sp.exp | phi)]
    if others and all(f.is_Pow for f in others):
        return weight * _powers(row, others, tilted)
    if others and law.whole and all(isinstance(f, sp.sin | sp.cos) for f in others):
        return weight * _waves(row, others, tilted)
    if not all(isinstance(f, Phi) for f in others):
        raise NoRule
    inside, remainder = _stein(row, sp.Mul(*others), _probability(others, tilted), tilted)
    total = weight * inside
    for end, sign in ((law.lo, 1), (law.hi, -1)):
        if remainder and not end.is_infinite:
            # The density is written as it was before the square was completed, which is shorter.
            density = function.xreplace({law.var: end}) * phi(law.standard(end)) / law.deviation
            total += sign * tilted.variance * polynomial(remainder, end) * density
    return total
