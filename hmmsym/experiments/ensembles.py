"""Draws the projection F."""

from typing import Any

import numpy as np

from hmmsym.arguments import whole
from hmmsym.errors import InputError
from hmmsym.features.projections import Projection, projection


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    """A generator from a seed, or the one given."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(whole("seed", seed, 0))


def _gaussian(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((rows, columns))


def _rademacher(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1.0, 1.0], (rows, columns))


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((columns, rows)))
    return (q * np.sign(r.diagonal())).T * np.sqrt(columns)


def _hadamard(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of H D3 H D2 H D1, by the fast Walsh-Hadamard transform."""
    matrix = np.eye(rows, columns)
    for signs in _rademacher(3, columns, rng):
        for level in range(columns.bit_length() - 1):
            halves = matrix.reshape(rows, -1, 2, 2**level)
            first, second = halves[:, :, 0], halves[:, :, 1]
            matrix = np.stack([first + second, first - second], axis=2)
        matrix = matrix.reshape(rows, columns) * signs
    return matrix / columns


def _fourier(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Random rows of the real Fourier (Hartley) matrix, cos + sin."""
    turns = np.outer(rng.choice(columns, rows, replace=False), np.arange(columns)) % columns
    angles = 2 * np.pi * np.arange(columns) / columns
    return (np.cos(angles) + np.sin(angles))[turns]


# Each draws no more rows than columns, with entries of mean square 1.
ENSEMBLES = {
    "gaussian": _gaussian,
    "orthogonal": _orthogonal,
    "hadamard": _hadamard,
    "fourier": _fourier,
    "rademacher": _rademacher,
}


def _quantiles(eigenvalues: np.ndarray, d: int) -> np.ndarray:
    """d values that follow the given spectrum, largest first."""
    ranks = (np.arange(d) + 0.5) * len(eigenvalues) / d
    return np.sort(eigenvalues)[::-1][ranks.astype(int)]


def check_projection(kind: Projection, d: int, p: int) -> None:
    """Refuse a size at which the projection does not exist."""
    side = max(d, p)
    if kind.name == "hadamard" and side & (side - 1):
        raise InputError(
            f"a Hadamard projection needs the larger of d and p to be a power of two, but d = {d} "
            f"and p = {p}; leave d out to have it chosen, or use projection='fourier'"
        )
    if kind.matrix is not None:
        if kind.matrix.shape != (d, p):
            raise InputError(
                f"the given F is {kind.matrix.shape[0]} x {kind.matrix.shape[1]}, not {d} x {p}; "
                "leave the sizes out"
            )
    elif kind.eigenvalues is not None:
        values = _quantiles(kind.eigenvalues, d)
        if np.count_nonzero(values) > p + 1:
            raise InputError(
                f"this spectrum has too few zeros for d = {d} and p = {p}: F has rank at most p; "
                "lower gamma"
            )
        if abs(values.mean() / kind.eigenvalues.mean() - 1) > 0.02:
            raise InputError(
                f"d = {d} eigenvalues cannot represent this spectrum; use a multiple of "
                f"d = {len(kind.eigenvalues)}"
            )


def draw_projection(
    kind: Any = "gaussian", *, d: int, p: int, seed: int | np.random.Generator = 0
) -> np.ndarray:
    """Draw a d x p matrix F whose entries have mean square 1.

    Parameters
    ----------
    kind : str or array_like
        "gaussian"; "rademacher", with entries +-1; "orthogonal", from the Haar measure;
        "hadamard", rows of H D3 H D2 H D1; "fourier", random rows of the real Fourier matrix; or
        the eigenvalues of F F^T / p, which get random eigenvectors. If d > p, rows become columns.
    d, p : int
    seed : int or numpy.random.Generator
    """
    kind, d, p, rng = projection(kind), whole("d", d), whole("p", p), generator(seed)
    check_projection(kind, d, p)
    if kind.matrix is not None:
        return kind.matrix
    rank = min(d, p)
    if kind.eigenvalues is not None:
        roots = np.sqrt(_quantiles(kind.eigenvalues, d)[:rank] / d)
        return (_orthogonal(rank, d, rng).T * roots) @ _orthogonal(rank, p, rng)
    matrix = ENSEMBLES[kind.name](rank, max(d, p), rng)
    return matrix if d <= p else matrix.T
