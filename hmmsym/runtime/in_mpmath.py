"""The functions in our formulas, on numbers at mpmath's working precision."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import mpmath

from hmmsym.errors import ConvergenceError

_GUARD_BITS = 40
_MOST_PANELS = 2000

CONSTANTS: list[Any] = []
"""SymPy numbers that lambdified code names by their place here, as no literal has every digit."""


def constant(place: int) -> Any:
    return mpmath.mpf(CONSTANTS[place].evalf(mpmath.mp.dps + 3))


def exp(a: Any) -> Any:
    """mpmath has no overflow: given exp(exp(1e12)) it would work until memory ran out."""
    return mpmath.exp(mpmath.sign(a) * 10**100 if mpmath.mag(a) > 333 else a)


def Phi(a: Any) -> Any:
    return mpmath.ncdf(a)


def phi(a: Any) -> Any:
    return exp(a * a / -2) / _root_two_pi(mpmath.mp.prec)


@lru_cache(maxsize=64)
def _root_two_pi(prec: int) -> Any:
    return mpmath.sqrt(2 * mpmath.pi)


def sigmoid(a: Any) -> Any:
    return 1 / (1 + exp(-a))


def softplus(a: Any) -> Any:
    return max(a, 0) + mpmath.log1p(exp(-abs(a)))


def logcosh(a: Any) -> Any:
    if abs(a) < 1:
        return mpmath.log1p(2 * mpmath.sinh(a / 2) ** 2)
    return abs(a) - mpmath.ln2 + softplus(-2 * abs(a))


def WrightOmega(a: Any) -> Any:
    return mpmath.lambertw(exp(a)).real


def OwenT(height: Any, slope: Any) -> Any:
    height, slope = mpmath.mpf(height), mpmath.mpf(slope)
    return mpmath.sign(slope) * _owen(abs(height), abs(slope), mpmath.mp.prec)


@lru_cache(maxsize=256)
def _owen(height: Any, slope: Any, prec: int) -> Any:
    """Owen's T for positive arguments. His reflection formula keeps the integrand gentle."""
    with mpmath.workprec(prec + _GUARD_BITS):
        if slope > 1:
            near, far = Phi(-height), Phi(-height * slope)
            return (near + far) / 2 - near * far - _owen(height * slope, 1 / slope, prec)
        end = min(slope, mpmath.sqrt(2 * mpmath.mp.prec) / height) if height else slope
        mean = mpmath.quad(lambda t: phi(height * end * t) / (1 + (end * t) ** 2), [0, 1])
        return end * mean * phi(height)


def root(f: Callable[[Any], Any], lo: Any, hi: Any) -> Any:
    """Where the increasing function f crosses zero between lo and hi.

    It takes secant steps, which are quick, and bisects, which is sure, after one that gains little.
    """
    eps, gaining = +mpmath.eps, True
    best: list[tuple[Any, Any]] = []  # the two points at which f is least in size, with f there
    with mpmath.extraprec(_GUARD_BITS):
        lo, hi = mpmath.mpf(max(lo, -(10**30))), mpmath.mpf(min(hi, 10**30))
        while hi - lo > 4 * eps * max(abs(lo), eps):
            x = lo
            if gaining and len(best) == 2 and best[0][1] != best[1][1]:
                (x, value), (other, other_value) = best
                x -= value * (x - other) / (value - other_value)
                x += (1 if value < 0 else -1) * eps * max(abs(x), eps)  # past it, to close in
            if bisecting := not lo < x < hi:
                x = mpmath.sinh((mpmath.asinh(lo) + mpmath.asinh(hi)) / 2)
            if mpmath.isnan(value := f(x)):
                return value
            lo, hi = (x, hi) if value < 0 else (lo, x)
            gaining = bisecting or abs(value) < abs(best[0][1]) / 4
            best = sorted([*best, (x, value)], key=lambda pair: abs(pair[1]))[:2]
    return (lo + hi) / 2


@lru_cache(maxsize=16)
def _lobatto(prec: int) -> list[tuple[Any, Any]]:
    """Nodes and weights on (0, 1). The two end nodes are moved off any singularity there."""
    with mpmath.workprec(prec):
        count, inset = prec // 5, mpmath.eps * 2 ** (_GUARD_BITS // 2)
        inner = zip(*mpmath.mp.gauss_quadrature(count - 2, "jacobi", 1, 1), strict=True)
        ends = [(t, mpmath.mpf(1) / (count * (count - 1))) for t in (inset, 1 - inset)]
        return ends + [((1 + x) / 2, weight / (1 - x * x) / 2) for x, weight in inner]


def integral(f: Callable[[Any], Any], lo: Any, hi: Any) -> Any:
    """The integral of an f that holds a standard normal density, by the method of `in_numpy`."""

    def panel(start: Any, end: Any) -> tuple[Any, Any, Any]:
        nodes = ((start + (end - start) * t, weight) for t, weight in _lobatto(mpmath.mp.prec))
        total = mpmath.fsum(weight * f(mpmath.sinh(s)) * mpmath.cosh(s) for s, weight in nodes)
        return start, end, total * (end - start)

    eps, reach = +mpmath.eps, 38 + mpmath.mp.dps // 4
    with mpmath.extraprec(_GUARD_BITS):
        ends = (mpmath.asinh(min(max(end, -reach), reach)) for end in (lo, hi))
        rough = [panel(*span) for span in pairwise(mpmath.linspace(*ends, 5))]
        settled: list[tuple[Any, Any, Any]] = []
        while rough:
            if len(rough) + len(settled) > _MOST_PANELS:
                raise ConvergenceError("an integral did not converge; ask for fewer digits")
            start, end, coarse = rough.pop(0)
            halves = [panel(start, (start + end) / 2), panel((start + end) / 2, end)]
            size = sum(abs(value) for *_, value in (*halves, *rough, *settled))
            miss = abs(halves[0][2] + halves[1][2] - coarse)
            (rough if miss > eps * size else settled).extend(halves)
    return mpmath.fsum(value for *_, value in settled)
