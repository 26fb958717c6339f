"""The functions in our formulas, on arrays of floats.

An exported solver holds a copy of those that it uses, so they need only NumPy and SciPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from hmmsym.errors import ConvergenceError


def Phi(a: Any) -> Any:
    """The standard normal distribution function."""
    return special.ndtr(a)


def phi(a: Any) -> Any:
    """The standard normal density."""
    return np.exp(-0.5 * a * a - np.log(2 * np.pi) / 2)


def sigmoid(a: Any) -> Any:
    """1/(1 + exp(-a)), without overflow."""
    return 1 / (1 + np.exp(np.minimum(-a, 709)))


def softplus(a: Any) -> Any:
    """log(1 + exp(a)), without overflow."""
    return np.maximum(a, 0) + np.log1p(np.exp(-abs(a)))


def logcosh(a: Any) -> Any:
    """log(cosh(a)), without overflow or cancellation."""
    near = np.log1p(2 * np.sinh(np.minimum(abs(a), 20) / 2) ** 2)
    return np.where(abs(a) < 20, near, abs(a) - np.log(2))


def WrightOmega(a: Any) -> Any:
    """The root w of w + log w = a."""
    return special.wrightomega(a)


def OwenT(height: Any, slope: Any) -> Any:
    """Owen's T function."""
    return special.owens_t(height, slope)


def root(f: Callable[[Any], Any], lo: Any, hi: Any) -> Any:
    """Where the increasing function f crosses zero between lo and hi, by bisection of arcsinh x."""
    lo, hi = (np.arcsinh(np.clip(end, -1e30, 1e30)) for end in (lo, hi))
    width = hi - lo
    with np.errstate(all="ignore"):
        for _ in range(64):
            width = width / 2
            x = np.sinh(lo + width)
            value = f(x)
            lo = lo + width * (np.where(np.isnan(value), x, value) < 0)  # f may overflow far out
    return np.where(np.isnan(value), np.nan, x)[()]


def integral(f: Callable[[Any], Any], lo: Any, hi: Any) -> Any:
    """The integral of an f that holds a standard normal density, to 1e-12 of that of |f|.

    Gauss-Legendre panels in arcsinh x are halved until their halves agree with them. Limits and
    values may be arrays, so the integrals nest.
    """
    nodes, weights = special.roots_sh_legendre(20)
    lo, hi = (np.arcsinh(np.clip(end, -38, 38)) for end in (lo, hi))  # the density underflows there

    def on_panels(starts: np.ndarray, width: float) -> np.ndarray:
        """The integrals of f and of |f| on panels, which are given as shares of the range."""
        share = (starts + width * nodes[:, None]).reshape(len(nodes), -1, *[1] * len(shape))
        s = lo + (hi - lo) * share
        values = f(np.sinh(s)) * np.cosh(s) * (hi - lo) * width
        values = np.where(np.isfinite(values) | (abs(np.sinh(s)) < 20), values, 0)  # inf * 0
        return np.array([np.tensordot(weights, part, 1) for part in (values, abs(values))])

    with np.errstate(all="ignore"):
        shape = np.broadcast(f(np.sinh((lo + hi) / 2)), lo, hi).shape
        starts, width, total = np.arange(4) / 4, 1 / 4, np.zeros((2, *shape))
        coarse = on_panels(starts, width)[0]
        while width > 1e-15 and len(starts) < 1000 and coarse.size < 1e6:
            width /= 2
            halves = on_panels(np.append(starts, starts + width), width)
            fine = halves[:, : len(starts)] + halves[:, len(starts) :]
            size = total[1] + fine[1].sum(axis=0)
            rough = (abs(fine[0] - coarse) > 1e-12 * size + 1e-300).reshape(len(starts), -1)
            rough = rough.any(axis=1) | (width > 0.01 and not size.any())  # a peak may be hiding
            total += fine[:, ~rough].sum(axis=1)
            if not rough.any():
                return total[0]
            starts = np.append(starts[rough], starts[rough] + width)
            coarse = halves[0, np.append(rough, rough)]
    raise ConvergenceError("an integral did not converge: its integrand cancels, or is too rough")
