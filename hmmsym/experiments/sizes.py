"""Turns ratios into whole numbers of samples, features and dimensions, or says why it cannot."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hmmsym.errors import InputError
from hmmsym.experiments.ensembles import check_projection
from hmmsym.features.base import Features, RandomLayer
from hmmsym.features.deep import Deep
from hmmsym.features.measured import Measured

DISTORTION = 0.02
"""The most by which rounding may change a ratio."""

BATCH = 2**20
"""The number of test features held at once."""


@dataclass(frozen=True)
class Sizes:
    """n samples, p features (0 stands for the kernel limit), d dimensions, and inner widths."""

    n: int
    p: int
    d: int
    hidden: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"n = {self.n}, p = {self.p or 'inf'}, d = {self.d}"

    @property
    def memory(self) -> float:
        """Bytes that one fit needs, with its temporary arrays."""
        n, widths = float(self.n), [self.d, *self.hidden, self.p]
        weights = sum(a * float(b) for a, b in zip(widths, widths[1:], strict=False))
        rank = min(n, self.p or n)
        return 8 * (4 * n * max(*widths, rank) + 4 * rank**2 + 4 * weights + 40 * n + 6 * BATCH)

    @property
    def seconds(self) -> float:
        """A rough time for one fit, which decides whether to show progress and to share work."""
        width = self.p or self.n
        return (self.n + 4000.0) * width * 2e-8 + float(self.n) * width * min(self.n, width) * 1e-10


def memory() -> float:
    """The bytes that fits may use: most of the machine's, or of its container's."""
    total = 8e9
    with suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(ValueError, OSError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return 0.8 * total


def check(features: Features, sizes: Sizes) -> Sizes:
    """Refuse sizes that do not suit the features or the machine."""
    if sizes.memory > memory():
        raise InputError(
            f"a fit at {sizes} needs about {sizes.memory / 1e9:.3g} GB, and there are "
            f"{memory() / 1e9:.3g}; lower d or narrow the range of ratios"
        )
    if isinstance(features, RandomLayer):
        if sizes.p:
            check_projection(features.projection, sizes.d, sizes.p)
        elif features.projection.law == "empirical":
            raise InputError("kernel fits need a named projection; give a finite p_over_n")
    if isinstance(features, Measured):
        if (sizes.p, sizes.d) != (features.p, features.d or features.p):
            fixed = f"p = {features.p}" + (f" and d = {features.d}" if features.d else "")
            raise InputError(f"these features have {fixed}; leave the sizes out")
        if features.rows is not None and sizes.n > 0.9 * len(features.rows):
            raise InputError(
                f"a fit at n = {sizes.n} leaves under a tenth of the {len(features.rows)} samples "
                f"to test on; keep alpha <= {0.9 * len(features.rows) / sizes.p:.3g}"
            )
    return sizes


def inner_widths(features: Features, d: int) -> tuple[int, ...]:
    return tuple(max(1, round(float(ratio) * d)) for ratio in _hidden(features))


def fixed_d(features: Features) -> int | None:
    """The latent dimension, where the features have one. Without latent vectors, p stands in."""
    if isinstance(features, Measured):
        return features.d or features.p
    if isinstance(features, RandomLayer) and features.projection.matrix is not None:
        return len(features.projection.matrix)
    return None


def _hidden(features: Features) -> tuple[float, ...]:
    return tuple(map(float, features.hidden)) if isinstance(features, Deep) else ()


def choose(features: Features, *, n_over_d: float, p_over_d: float, d: int | None) -> Sizes:
    """The sizes at one point. Without `d` it is near 200, or what keeps every size reasonable."""
    wanted = np.array([1, n_over_d, *_hidden(features), p_over_d])
    wanted = wanted[wanted < np.inf]

    hadamard = isinstance(features, RandomLayer) and features.projection.name == "hadamard"

    def distortion(d: int) -> float:
        found = sizes(d)
        shares = np.array([d, found.n, *found.hidden, found.p][: len(wanted)], float) / (wanted * d)
        return float(shares.max() / shares.min() - 1)

    def sizes(d: int) -> Sizes:
        p = max(1, round(p_over_d * d)) if p_over_d < np.inf else 0
        if hadamard and p > d and abs((power := 2 ** round(np.log2(p))) / p - 1) < DISTORTION / 2:
            p = power
        return Sizes(max(1, round(n_over_d * d)), p, d, inner_widths(features, d))

    if wanted.max() / wanted.min() > 1e12:
        raise InputError("these ratios are too extreme for real fits; bring them closer to 1")
    fixed = fixed_d(features)
    d = d or fixed or min(_candidates(features, wanted), key=lambda d: max(distortion(d), 1e-3))
    if distortion(d) > DISTORTION:
        remedy = f"use d >= {np.ceil(1 / DISTORTION / wanted.min()):.0f}, or leave d out"
        raise InputError(
            f"rounding to {sizes(d)} changes a ratio by {distortion(d):.1%}; "
            + ("choose alpha so that alpha * p is a whole number" if fixed else remedy)
        )
    return check(features, sizes(d))


def _candidates(features: Features, wanted: np.ndarray) -> list[int]:
    """Values of d to try, the most convenient first."""
    least = 50 / wanted.min()
    d = int(np.ceil(max(min(200, 2000 / wanted.max()), least)))
    if isinstance(features, RandomLayer):
        kind, side = features.projection, max(wanted[-1], 1)
        if kind.name == "hadamard" and len(wanted) == 3:
            power = max(np.rint(np.log2(d * side)), np.ceil(np.log2(least * side)))
            return [round(2**power / side)]
        if kind.eigenvalues is not None and len(kind.eigenvalues) <= 4 * d:
            return [len(kind.eigenvalues) * int(np.ceil(d / len(kind.eigenvalues)))]
    return list(range(d, d + min(d // 4, 100) + 1))
