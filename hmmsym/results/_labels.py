"""Gaussian averages over a binary teacher, however sharp it is."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT, Array
from hmmsym.symbolic.pieces import pieces
from hmmsym.symbolic.special import Phi, sigmoid, stable
from hmmsym.symbolic.symbols import x

REACH = 38.0
"""The normal density underflows beyond this."""

_GRID = np.concatenate([np.arange(-REACH, -10), np.arange(-10, 10, 0.5), np.arange(10, REACH + 1)])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_PROBES = np.cos(np.pi * np.arange(17) / 16)
_LAST_COEFFICIENTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(_PROBES, 16))[-2:].T


def legendre(edges: Array) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights, a row for each panel between the edges."""
    edges = np.asarray(edges, dtype=float)
    half = np.diff(edges)[..., None] / 2
    return edges[..., :-1, None] + half * (1 + _NODES), half * _WEIGHTS


def normal_rule(*edges: Array, reach: float = REACH) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal mean, with panels split at the given edges."""
    nodes, weights = legendre(np.unique(np.clip(np.concatenate([_GRID, *edges]), -reach, reach)))
    return nodes.ravel(), (weights * FLOAT["phi"](nodes)).ravel()


def around(centre: float, width: float) -> np.ndarray:
    """Edges that resolve a Gaussian step of this width."""
    steps = np.array([1.5, 3, 4.5, 6, 9, 14])
    return centre + width * np.concatenate([-steps, [0], steps])


def refine(function: Callable[[Array], Array], edges: Iterable[float], tolerance: float) -> Array:
    """Halve panels until a function of size one is a polynomial on each."""
    found = np.unique(list(edges))
    low, high = found[:-1], found[1:]
    while low.size:
        if found.size > 5000:
            raise ConvergenceError("the teacher varies too quickly to integrate; use a simpler one")
        middle, half = (high + low) / 2, (high - low) / 2
        blur = 8e-16 * np.maximum(abs(low), abs(high))  # of the argument, by rounding
        values = function(middle[:, None] + (half - blur)[:, None] * _PROBES * (1 - 1e-15))
        noise = np.ptp(values, axis=1) * blur / half
        rough = abs(values @ _LAST_COEFFICIENTS).max(axis=1) > tolerance + noise
        rough &= half > 1e-30 + 10 * blur
        low, middle, high = low[rough], middle[rough], high[rough]
        found = np.concatenate([found, middle])
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
    return np.sort(found)


def _chance(mean: sp.Expr, label: int) -> sp.Expr:
    """(1 + label * mean)/2, written where possible so that a rare label keeps its digits."""
    chance = (1 + label * stable(mean)) / 2
    chance = chance.replace(sp.tanh, lambda a: 2 * sigmoid(2 * a) - 1)
    chance = chance.replace(sp.erf, lambda a: 2 * Phi(sp.sqrt(2) * a) - 1)
    mirrored = chance.xreplace({e: 1 - e.func(-e.args[0]) for e in chance.atoms(sigmoid, Phi)})
    forms = [sp.expand_mul(form, deep=False) for form in (chance, mirrored)]
    return min(forms, key=lambda form: abs(form.as_coeff_Add()[0]))


class Labels:
    """The law of y = +-1 given s, the teacher's noisy field divided by its standard deviation."""

    def __init__(self, mean: sp.Expr, variance: sp.Expr) -> None:
        scale = float(sp.sqrt(variance))
        parts = pieces(mean, x)
        self.breaks = [float(part.hi) / scale for part in parts[:-1]]
        self.certain = all(part.expr in (1, -1) for part in parts)
        self._scale = scale
        self._chances = {
            y: FLOAT.function([x], sp.Piecewise(*((_chance(p.expr, y), x < p.hi) for p in parts)))
            for y in (1, -1)
        }
        within = np.clip(self.breaks, -REACH, REACH)
        edges = refine(partial(self.chance, 1), [*_GRID, *within], 1e-14)
        self.edges = np.setdiff1d(edges, _GRID)

    @property
    def symmetric(self) -> bool:
        """Whether changing the sign of s only swaps the labels."""
        s, weights = normal_rule(self.edges, -self.edges)
        return bool(weights @ abs(self.chance(1, s) - self.chance(-1, -s)) < 1e-12)

    def chance(self, y: int, s: Array) -> Array:
        return self._chances[y](self._scale * s)

    def rule(self, *edges: Array) -> tuple[Array, Array, Array]:
        """Nodes s, labels y and weights for a mean over both."""
        s, weights = normal_rule(self.edges, *edges)
        chances = np.array([self.chance(1, s), self.chance(-1, s)])
        s, y, weights = np.broadcast_arrays(s, [[1.0], [-1.0]], weights * chances)
        if np.isnan(weights).any():
            raise ConvergenceError("the teacher overflows in floats; write it with tanh or sigmoid")
        possible = weights > 0
        return s[possible], y[possible], weights[possible]


labels = lru_cache(maxsize=64)(Labels)
