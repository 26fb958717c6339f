"""Gaussian averages over a binary teacher, however sharp it is."""

from functools import lru_cache

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import pieces
from hmmsym.analysis.properties import is_odd
from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT, Array
from hmmsym.solver.averages.likelihood import Likelihood
from hmmsym.symbolic.symbols import x

REACH = 38.0
"""The normal density underflows beyond this."""

_GRID = np.concatenate([np.arange(-REACH, -10), np.arange(-10, 10, 0.5), np.arange(10, REACH + 1)])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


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


class Labels:
    """The law of y = +-1 given s, the teacher's noisy field divided by its standard deviation."""

    def __init__(self, mean: sp.Expr, variance: sp.Expr) -> None:
        self._scale = float(sp.sqrt(variance))
        self._laws = {y: Likelihood(mean, y, self._scale) for y in (1, -1)}
        parts = pieces(mean, x)
        self.breaks = [float(part.hi) / self._scale for part in parts[:-1]]
        self.certain = all(part.expr in (1, -1) for part in parts)
        self.symmetric = bool(is_odd(mean))
        self.edges = np.union1d(self.breaks, self._laws[1].marks / self._scale)

    def chance(self, y: int, s: Array) -> Array:
        return self._laws[y].at(self._scale * s)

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
