"""What real fits measured."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hmmsym import ratios


@dataclass(frozen=True, eq=False)
class Measurements:
    """The fields that a solution predicts. Q and M are those of the field less its mean."""

    test_error: Any
    train_error: Any
    test_mse: Any
    train_loss: Any
    data_loss: Any
    Q: Any
    M: Any
    q_w: Any
    cosine: Any
    intercept: Any


MEASURED = tuple(field.name for field in fields(Measurements))
_SETTINGS = (*ratios.NAMES, "lam", "n", "p", "d")


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Measurements):
    """Means over real fits, in the shape of the arguments.

    Attributes
    ----------
    stderr : Measurements
        The standard error of each mean, as in ``stderr.test_error``. It is infinite where a fit
        diverges, as logistic regression does on separable data at lam = 0, and for a single seed.
    alpha, gamma, n_over_d, p_over_n, p_over_d, lam
        As requested.
    n, p, d
        The sizes used, whose ratios are within 2% of those requested.
    """

    stderr: Measurements
    alpha: Any
    gamma: Any
    n_over_d: Any
    p_over_n: Any
    p_over_d: Any
    lam: Any
    n: Any
    p: Any
    d: Any
    seeds: int
    equivalent: bool
    model: Any
    given: tuple[str, ...]

    def to_dict(self) -> dict[str, np.ndarray]:
        """Flat columns, ready for pandas. Standard errors end in ``_stderr``."""
        columns = {name: getattr(self, name) for name in _SETTINGS}
        for name in MEASURED:
            columns |= {name: getattr(self, name), f"{name}_stderr": getattr(self.stderr, name)}
        return {name: np.ravel(values) for name, values in columns.items()}

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """Draw the means with error bars; see `hmmsym.plot.simulation`."""
        from hmmsym.figures import curves

        return curves.simulation(self, *args, **kwargs)

    def __repr__(self) -> str:
        kind = "Gaussian-equivalent fit" if self.equivalent else "fit"
        count = f"Means of {self.seeds} {kind}s" if self.seeds > 1 else f"One {kind}"
        head = f"{count}: {self.model}"
        if np.ndim(self.lam):
            errors = np.array2string(self.test_error, precision=4, threshold=20)
            return f"{head}\n  shape {np.shape(self.lam)}, test_error {errors}"
        rows = [
            f"  {name:<12}{getattr(self, name):.5g} ± {getattr(self.stderr, name):.2g}"
            for name in MEASURED
        ]
        sizes = f"  n = {self.n}, p = {self.p}, d = {self.d}, lam = {self.lam:g}"
        return "\n".join([head, sizes, *rows])
