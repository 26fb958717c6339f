"""The cost of deep and of measured features. Run: python -m tests.benchmarks.features"""

import resource
import sys
from functools import partial

import numpy as np

import hmmsym as hs
from tests.benchmarks.timing import in_turn, seconds


def curve(model):
    job = partial(model.solve, n_over_d=3, p_over_n=np.linspace(0.05, 5, 100), lam=1e-3)
    job()  # the first call compiles
    return job


def deep():
    for loss, teacher in (("square", "linear"), ("logistic", "sign")):
        model = hs.Model("tanh", loss=loss, teacher=teacher)
        layered = model.replace(features=hs.Deep(["tanh"] * 5, hidden=[2] * 4))
        one, five = in_turn([(curve(model), curve(layered))] * 60)
        print(
            f"100 points, {loss} loss: one layer {1e3 * one:.1f} ms, five {1e3 * five:.1f} ms, "
            f"ratio {five / one:.1f} (target 10)"
        )


def measured():
    X = np.random.default_rng(0).standard_normal((50_000, 2000))
    y, alpha = X[:, 0] + X[:, 1] ** 2, np.linspace(0.05, 5, 100)
    ours = seconds(
        lambda: hs.Model(features=hs.Measured.from_samples(X, y)).solve(alpha=alpha, lam=0.1)
    )
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    plain = seconds(lambda: np.linalg.eigh(np.cov(X, rowvar=False)))
    print(
        f"50,000 samples of 2,000 features, to a 100-point curve: {ours:.1f} s, NumPy's cov and "
        f"eigh {plain:.1f} s, ratio {ours / plain:.2f} (target 2); peak {peak:.2f} GB (target 3)"
    )


if __name__ == "__main__":
    deep()
    measured()
