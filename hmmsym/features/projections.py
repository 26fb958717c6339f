"""The projection F, which the theory sees only through the spectrum of F F^T / p."""

import difflib
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.errors import InputError
from hmmsym.features.resolvent import Resolvent, white
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.symbolic.symbols import gamma, z

# Each named projection, and the law that its spectrum follows.
PROJECTIONS = {
    "gaussian": "gaussian",
    "orthogonal": "orthogonal",
    "hadamard": "orthogonal",
    "fourier": "orthogonal",
    "rademacher": "gaussian",
}


@dataclass(frozen=True, eq=False)
class Projection:
    """A named ensemble, a given d x p matrix, or a given spectrum of F F^T / p."""

    name: str
    law: str
    matrix: np.ndarray | None = None
    eigenvalues: np.ndarray | None = None

    @property
    def gamma(self) -> float | None:
        """d/p, where a matrix fixes it."""
        return None if self.matrix is None else self.matrix.shape[0] / self.matrix.shape[1]

    @property
    def equal_columns(self) -> bool:
        """Whether every column of F has one length, so that all units have one input variance."""
        if self.matrix is None:
            return self.name == "rademacher"
        return bool(np.ptp(np.mean(self.matrix**2, axis=0)) < 1e-6)

    def stieltjes(self) -> sp.Expr:
        """g(-z), the mean of 1/(t + z) over the eigenvalues t."""
        if self.law == "gaussian":
            shift = z + 1 - gamma  # the positive root of gamma z g**2 + shift g = 1
            return 2 / (shift + sp.sqrt(shift**2 + 4 * gamma * z))
        if self.law == "orthogonal":
            tall = 1 / (gamma * (gamma + z)) + (1 - 1 / gamma) / z
            return sp.Piecewise((1 / (1 + z), gamma <= 1), (tall, True))
        assert self.eigenvalues is not None
        i, d = sp.Symbol("i", integer=True), len(self.eigenvalues)
        return sp.Sum(1 / (sp.IndexedBase("t")[i] + z), (i, 0, d - 1)) / d

    def linear_part(
        self, shift: Array, alpha: Array, d_over_n: Array, arithmetic: Arithmetic
    ) -> tuple[Resolvent, Array, Array]:
        """The arguments `below`, `v` and `room` of `through_layer`, at z = `shift`."""
        ratio = alpha * d_over_n
        # A square F is singular or not by the last bit, so rounding must not move it.
        ratio = np.where(abs(ratio - 1) < 5 * arithmetic.epsilon, arithmetic.number(1), ratio)
        if self.law == "gaussian":
            gap = 1 - ratio - shift
            root = arithmetic["sqrt"](gap * gap + 4 * shift)
            above = arithmetic.real(gap) > 0
            size = root + np.where(above, gap, -gap)
            v = np.where(above, 2 * shift / size, size / 2)
            return white(v, d_over_n), v, shift / v
        if self.law == "orthogonal":  # one eigenvalue, with the mass `filled`, and zeros
            value = np.maximum(ratio, arithmetic.number(1))
            filled, inverse = 1 / value, 1 / (value + shift)
            h, missed, slope = inverse, filled * shift * inverse, inverse * inverse
            square, spread = value * slope, (value - 1) * slope
        else:
            assert self.eigenvalues is not None
            values = arithmetic.array(self.eigenvalues[self.eigenvalues > 0])
            mass = arithmetic.number(1) / len(self.eigenvalues)
            filled = arithmetic.number(sp.Rational(len(values), len(self.eigenvalues)))
            if np.any(ratio * filled > 1 + 1e-9):
                raise InputError(
                    f"this spectrum has too few zeros for gamma = {float(np.max(ratio)):g}: "
                    f"F has rank at most p, so use gamma <= {float(1 / filled):g}"
                )
            inverse = 1 / (values + np.asarray(shift)[..., None])
            kept, lost = values * inverse, np.asarray(shift)[..., None] * inverse
            terms = (kept, lost, kept * inverse, kept * kept)
            h, missed, slope, square = (np.asarray(mass * a.sum(axis=-1)) for a in terms)
            near_one = np.asarray(arithmetic.real(h) > 0.5)[..., None]
            about = (1 - filled + missed[..., None]) - lost, kept - h[..., None]
            spread = mass * (np.where(near_one, *about) ** 2).sum(axis=-1) + (1 - filled) * h * h
        traces = d_over_n * h, d_over_n * square, d_over_n * slope
        below = Resolvent(*traces, h, 1 - filled + missed, spread, slope)
        free = 1 - ratio * filled
        return below, shift, free * (free > 5 * arithmetic.epsilon) + ratio * missed


def projection(spec: Any) -> Projection:
    """Read a name, a d x p matrix F, or the eigenvalues of F F^T / p."""
    if isinstance(spec, Projection):
        return spec
    if isinstance(spec, str):
        name = spec.strip().lower()
        if name not in PROJECTIONS:
            near = difflib.get_close_matches(name, PROJECTIONS, n=1)
            hint = f" (did you mean {near[0]}?)" if near else ""
            raise InputError(
                f"unknown projection {spec!r}{hint}; use {', '.join(PROJECTIONS)}, "
                "a matrix or a spectrum"
            )
        return Projection(name, PROJECTIONS[name])
    try:
        values = np.array(spec).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim not in (1, 2) or not values.size or not np.isfinite(values).all():
        raise InputError(
            "projection must be a name, a real and finite d x p matrix F, "
            "or the d eigenvalues of F F^T / p"
        )
    values.flags.writeable = False
    if values.ndim == 2:
        _check_columns(values)
        d, p = values.shape
        spectrum = np.zeros(d)
        spectrum[: min(d, p)] = np.linalg.svd(values, compute_uv=False) ** 2 / p
        return Projection("matrix", "empirical", values, _cleaned(spectrum))
    if values.min() < -1e-10 or abs(values.mean() - 1) > 0.05:
        raise InputError(
            "the eigenvalues of F F^T / p must be non-negative with mean 1, but these have least "
            f"value {values.min():.3g} and mean {values.mean():.3g}; divide them by their mean"
        )
    return Projection("spectrum", "empirical", None, _cleaned(values))


def _cleaned(spectrum: np.ndarray) -> np.ndarray:
    """Set to zero the eigenvalues that differ from it by rounding alone."""
    return np.where(spectrum > 1e-14 * spectrum.max(), spectrum, 0.0)


def _check_columns(matrix: np.ndarray) -> None:
    """The kappas assume unit variance in every column; equivalence, that no two are alike."""
    d, p = matrix.shape
    variances = np.mean(matrix**2, axis=0)
    chance = np.sqrt(2 / d)
    if abs(variances.mean() - 1) > 0.02 + 4 * chance / np.sqrt(p) or variances.std() > 2 * chance:
        raise InputError(
            f"each column of F must have mean square near 1, but they run from "
            f"{variances.min():.3g} to {variances.max():.3g}; pass F / sqrt((F**2).mean(axis=0))"
        )
    unit = matrix / np.sqrt(d * np.maximum(variances, 1e-300))
    overlap = np.sum((unit[:, :: 1 + p // 200].T @ unit) ** 4, axis=1).mean() - 1
    if overlap > 0.1 + 10 * p / d**2:
        warnings.warn(
            "some columns of F are nearly parallel, so Gaussian equivalence fails and the theory "
            "will not match real fits; compare with simulate()",
            stacklevel=4,
        )
