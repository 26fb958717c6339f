"""Random matrices with no more rows than columns, whose entries have mean square 1."""

import numpy as np


def gaussian(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((rows, columns))


def rademacher(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1.0, 1.0], (rows, columns))


def orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((columns, rows)))
    return (q * np.sign(r.diagonal())).T * np.sqrt(columns)


def hadamard(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of H D3 H D2 H D1, by the fast Walsh-Hadamard transform."""
    matrix = np.eye(rows, columns)
    for signs in rademacher(3, columns, rng):
        for level in range(columns.bit_length() - 1):
            halves = matrix.reshape(rows, -1, 2, 2**level)
            first, second = halves[:, :, 0], halves[:, :, 1]
            matrix = np.stack([first + second, first - second], axis=2)
        matrix = matrix.reshape(rows, columns) * signs
    return matrix / columns


def fourier(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Random rows of the real Fourier (Hartley) matrix, cos + sin."""
    turns = np.outer(rng.choice(columns, rows, replace=False), np.arange(columns)) % columns
    angles = 2 * np.pi * np.arange(columns) / columns
    return (np.cos(angles) + np.sin(angles))[turns]
