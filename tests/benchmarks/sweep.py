"""Convergence and accuracy over the whole range. Run: python -m tests.benchmarks.sweep"""

import sys
import warnings

import numpy as np

import hmmsym as hs
from hmmsym.definitions.losses import LOSSES
from tests import sweeps

COUNT = 2000


def worst_conditioned(model, points, count):
    """The points at which the test error or Q responds most to a change in alpha."""
    here, moved = (
        model.solve(**points | {"alpha": points["alpha"] * k}, on_failure="mark", progress=False)
        for k in (1, 1 + 1e-7)
    )
    response = sum(
        abs(getattr(moved, name) - getattr(here, name)) / (getattr(here, name) + 1e-13)
        for name in ("test_error", "Q")
    )
    return np.argsort(-response)[:count], np.sum(here.regime == "failed")


def main():
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", hs.UndeterminedInterceptWarning)
    admitted, good = set(sweeps.pairs()), True
    for seed, loss in enumerate(LOSSES):
        teacher = "linear" if (loss, "linear") in admitted else "sign"
        for model in (
            hs.Model("sign", loss=loss, teacher=teacher),
            hs.Model("identity", loss=loss, teacher=teacher, projection="orthogonal"),
            hs.Model("relu", loss=loss, teacher="sign(x - 0.7)", noise=0.1),
        ):
            points = sweeps.points(COUNT, seed)
            hardest, failures = worst_conditioned(model, points, 2)
            sample = [{name: values[k] for name, values in points.items()} for k in (*hardest, 0)]
            excess = max(sweeps.excess(model, point) for point in sample)
            print(f"{failures} failed, error {excess:.1e} of the promise: {model}", flush=True)
            good &= failures == 0 and excess < 1
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
