"""Whether one random layer of a finite size acts as its Gaussian equivalent.

Gaussian equivalence takes the nonlinear part of the features for noise. If two columns of F
overlap by 1/D in mean square, the quadratic part spans about D**2/2 directions, and it passes for
noise while either n or p is well below that. An error matters in proportion to epsilon, the share
of the label's field that the student leaves unexplained. So the criterion is

    B = min(n, p)/(D**2 epsilon).

The argument is heuristic. The thresholds were measured, on ridge and logistic fits.
"""

from typing import Any

import numpy as np

from hmmsym.analysis.properties import is_affine
from hmmsym.definitions.activations import Activation
from hmmsym.errors import InputError, Message, marked
from hmmsym.features.base import Features
from hmmsym.features.layer.projections import Projection
from hmmsym.features.layer.spectra import Spectrum
from hmmsym.numerics.arithmetic import FLOAT, Array
from hmmsym.threads import exclusive

DOUBTFUL = 0.3
"""Below this B, 99 predictions in 100 were within 5% of real fits."""

UNUSABLE = 3
"""Above this B, a quarter or more of the predictions for ridge regression were off by over 15%."""


def overlap(spectrum: Spectrum, *, p: Array, d: Array) -> Array:
    """1/D, the mean square overlap of two columns of F. It is 1/d for a Gaussian F."""
    gamma = d / p
    return np.maximum(spectrum.second_moment(gamma) - gamma, 0) / d


def unexplained(result: Any) -> Array:
    """epsilon, for a solution or a simulation. The cosine stays finite where Q and M do not."""
    rho, noise = FLOAT.number(result.model.rho), FLOAT.number(result.model.noise)
    explained = _column(result.cosine) ** 2 * rho / (rho + noise)
    return np.maximum(1 - explained, FLOAT.epsilon)


def criterion(spectrum: Spectrum, *, n: Array, p: Array, d: Array, epsilon: Array) -> Array:
    """B. In the kernel limit p is infinite."""
    return np.minimum(n, p) * overlap(spectrum, p=p, d=d) ** 2 / epsilon


def doubt_of_solution(activation: Activation, projection: Projection, solution: Any) -> str | None:
    """Judge a prediction for one matrix, at that matrix's size. A limit has no size to doubt."""
    spectrum = projection.spectrum
    if (d := spectrum.length) is None:
        return None
    n, p = d * _column(solution.n_over_d), d * _column(solution.p_over_d)
    B = criterion(spectrum, n=n, p=p, d=d, epsilon=unexplained(solution))
    if (k := _worst(B, activation)) is None:
        return None
    D = 1 / overlap(spectrum, p=p[k], d=d)
    cause = f"the columns of F overlap as if they had only D = {D:.3g} dimensions"
    verdict = "should not be used" if B[k] > UNUSABLE else "may be off by several per cent or more"
    message = _finding(B, k, solution) + f": {cause}, so the prediction {verdict}; "
    if projection.shape:
        return message + marked("`simulate()` gives real fits with this F")
    return message + marked(
        f"a list stands for one matrix, which `simulate()` fits at `d={d}`; for a limiting "
        "spectrum, give `projection={value: weight, ...}`"
    )


def doubt_of_simulation(features: Features, simulation: Any) -> str | None:
    """Judge whether fits were large enough to stand for the limit, by their own cosine."""
    if simulation.equivalent:
        return None
    try:
        activation, projection = features.single_layer("the criterion")
    except InputError:  # it has not been measured for other features
        return None
    n, p, d = map(_column, (simulation.n, simulation.p, simulation.d))
    B = criterion(projection.spectrum, n=n, p=p, d=d, epsilon=unexplained(simulation))
    if (k := _worst(B, activation)) is None:
        return None
    cause = f"d = {d[k]:.0f} is small beside n = {n[k]:.0f} and p = {p[k]:.0f}"
    verdict = "should not be used for them" if B[k] > UNUSABLE else "may miss them"
    message = _finding(B, k, simulation) + (
        f": {cause} for this projection. The fits are right, but the prediction {verdict}; "
    )
    if projection.shape:
        return message + marked("`equivalent=True` fits the features that it describes")
    enough = np.ceil(np.nanmax(d * B) / DOUBTFUL)  # at fixed ratios, B falls as 1/d
    return message + marked(f"to compare the two, raise `d` above {enough:.0f}")


def _column(values: Any) -> np.ndarray:
    return np.asarray(values, float).ravel()


@exclusive
def _worst(B: np.ndarray, activation: Activation) -> int | None:
    """The point with the largest B, if it is in doubt. B is NaN at a point that failed."""
    if not np.any(B > DOUBTFUL) or is_affine(activation.expr):  # such features are Gaussian
        return None
    return int(np.nanargmax(B))


def _finding(B: np.ndarray, k: int, result: Any) -> Message:
    """Where equivalence is in doubt, and the figure."""
    names = (*result.given, "lam")
    place = ", ".join(f"`{name}={_column(getattr(result, name))[k]:.6g}`" for name in names)
    count = np.count_nonzero(B > DOUBTFUL)
    among = f"{count} of {B.size} points, and most at " * int(count > 1)
    return marked(
        f"Gaussian equivalence is in doubt at {among}{place}, where B = {B[k]:.3g} is above "
        f"{UNUSABLE if B[k] > UNUSABLE else DOUBTFUL}"
    )
