"""A kernel with no closed form, in floats: its Hermite series, or quadrature where that is slow."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.probing import frozen, hazards, regular_pieces
from hmmsym.errors import ConvergenceError, marked
from hmmsym.gaussian.expectation import average
from hmmsym.gaussian.integral import features
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.numerics.quadrature import Rule, panels
from hmmsym.runtime.in_numpy import phi
from hmmsym.symbolic.symbols import x
from hmmsym.threads import cached_property

_TOLERANCE = 1e-12  # of K(1)
_MEAN_TOLERANCE = 1e-6  # of E|σ|, far below the scatter of any fit that is centred by it
_TERMS = 2048
_HALVINGS = 8
_ORDERS = (16, 24)  # nodes to a panel; the two results must agree


def _graded(points: Iterable[float], finest: float) -> Any:
    """Panel edges that close in on each point by factors of 3, down to a width of `finest`."""
    widths = 3.0 ** -np.arange(max(0, np.ceil(-np.log(finest) / np.log(3))) + 1)
    return np.add.outer(list(points), [0, *widths, *-widths]).ravel()


class KernelSums:
    """Evaluates K(r) = E σ(a) σ(b) for |r| < 1, and the mean of σ at any scale."""

    def __init__(self, sigma: sp.Expr) -> None:
        self.name, self.power = str(sigma), float(average(sigma**2, x).value)
        sigma = frozen(sigma, 25)
        self.sigma = FLOAT.function([x], sigma)
        parts = regular_pieces(sigma, x)
        shapes = [features(piece.expr, x) for piece in parts]
        self.points = sorted(
            {float(piece.lo) for piece in parts[1:]}.union(*(centres for centres, _ in shapes))
        )
        finest = 1 / max(1, *(steepest for _, steepest in shapes))
        if len(parts) > 1 and any(hazards(piece.expr, x) for piece in parts):
            finest = 1e-12
        self.edges = _graded(self.points, finest)
        grid = np.arange(-37.0, 38) + np.euler_gamma
        probes = np.append(grid, self.edges[abs(self.edges) < 37])  # a far bump may be narrow
        mass = self._weighted(probes, np.exp(-(probes**2) / 4))
        matters = abs(mass) >= 1e-13 * min(abs(mass).max(), np.sqrt(self.power))
        self.reach = min(37.0, 2 + abs(probes[matters]).max())

    @cached_property
    def _series(self) -> Any:
        """The squared Hermite coefficients, or none if the two rules disagree on them."""
        coarse, fine = map(self._hermite_squares, _ORDERS)
        return fine if abs(coarse - fine).sum() <= _TOLERANCE * self.power else fine[:0]

    def _nodes(self, width: float, extra: Any, order: int) -> tuple[Any, Any, Any]:
        """`panels` of this width under the normal density, cut again at each row of `extra`."""
        grid = np.linspace(-self.reach, self.reach, int(2 * self.reach / width) + 1)
        extra = np.atleast_2d(extra)
        edges = np.hstack([np.tile(grid, (len(extra), 1)), extra])
        reach = np.full(len(extra), self.reach)
        row, z, weights = panels(edges, -reach, reach, Rule(order, self.reach))
        return row, z, weights * phi(z)

    def _weighted(self, points: Any, weights: Any) -> Any:
        """A node may round onto a singularity, but only in a panel of no width to speak of."""
        return weights * np.nan_to_num(self.sigma(points), posinf=0, neginf=0)

    def _hermite_squares(self, order: int) -> Any:
        _, z, weights = self._nodes(0.2, self.edges, order)
        previous, current = np.zeros_like(z), self._weighted(z, weights)
        coefficients = np.empty(_TERMS)
        for n in range(_TERMS):
            coefficients[n] = current.sum()
            previous, current = current, (z * current - np.sqrt(n) * previous) / np.sqrt(n + 1)
        return coefficients**2

    def _quadrature(self, r: float, order: int) -> float:
        """Write b = r a + s t. The mean over t is σ smoothed on the scale s."""
        s = np.sqrt((1 - r) * (1 + r))
        smoothed = _graded([p / r for p in self.points if r], s)
        _, a, outer = self._nodes(1, np.concatenate([self.edges, smoothed]), order)
        means = []
        for block in np.array_split(a.ravel(), 1 + a.size // 128):
            row, t, inner = self._nodes(1, (self.edges - r * block[:, None]) / s, order)
            means.append(np.bincount(row, self._weighted(r * block[row] + s * t, inner).sum(0)))
        return float(self._weighted(a, outer).ravel() @ np.concatenate(means))

    def _confirmed(self, r: float) -> float:
        coarse = self._quadrature(r, _ORDERS[0])
        for order in (_ORDERS[1], 4 * _ORDERS[0]):
            fine = self._quadrature(r, order)
            if abs(fine - coarse) <= _TOLERANCE * self.power:
                return fine
            coarse = fine
        raise ConvergenceError(f"the kernel of {self.name} did not converge at r = {r}")

    def means(self, scales: Any) -> Any:
        """E σ(s z) for each scale s, on panels split at the kinks and halved until it settles."""
        scales, coarse = np.maximum(scales, _TOLERANCE), np.full(len(scales), np.inf)
        for width in 0.5 ** np.arange(_HALVINGS):
            row, z, weights = self._nodes(width, self.edges / scales[:, None], _ORDERS[0])
            terms = self._weighted(scales[row] * z, weights)
            fine, sizes = (np.bincount(row, values.sum(0)) for values in (terms, abs(terms)))
            if np.all(abs(fine - coarse) <= _MEAN_TOLERANCE * sizes.max()):
                return fine
            coarse = fine
        remedy = marked("use `equivalent=True`")
        raise ConvergenceError(f"the mean of {self.name} did not converge; " + remedy)

    def __call__(self, r: Any) -> Any:
        result, left, squares = np.empty(r.shape), np.ones(r.shape, bool), self._series
        # What the series lacks at r = 1 after each term, which bounds what it lacks elsewhere.
        tails = np.maximum(self.power - np.cumsum(squares), 0)
        for terms in 2 ** np.arange(4, len(squares).bit_length()):
            now = left & (tails[terms - 1] * abs(r) ** terms <= _TOLERANCE * self.power / 10)
            if now.any():
                result[now] = np.polynomial.polynomial.polyval(r[now], squares[:terms])
            left &= ~now
        distinct, places = np.unique(r[left], return_inverse=True)
        result[left] = np.array([self._confirmed(value) for value in distinct])[places]
        return result


kernel_sums = lru_cache(maxsize=256)(KernelSums)
