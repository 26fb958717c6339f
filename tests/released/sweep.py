"""A wide sweep of models and points, whose outputs at the first release are stored beside it.

``python -m tests.released.sweep`` writes them again. Do that only to correct a wrong result.
"""

import json
import warnings
from math import inf
from pathlib import Path

import numpy as np

import hmmsym as hs

STORED = Path(__file__).with_name("sweep.json")
FIELDS = (
    *("test_error", "train_error", "test_mse", "train_loss", "data_loss"),
    *("V", "Q", "M", "q_w", "cosine", "intercept"),
)
MARGIN = ("logistic", "hinge", "squared_hinge", "exponential")
REGRESSION = ("square", "absolute", "huber", "pinball", "epsilon_insensitive")

REGULAR = {
    "alpha": [2, 0.3, 1.1, 7, 0.02, 40],
    "gamma": [0.5, 0.1, 2, 0.25, 0.01, 3],
    "lam": [0.1, 1e-3, 0.02, 3, 1e-5, 100],
}
LIMITS = {
    "n_over_d": [2, 2, 3, 12, 2],
    "p_over_n": [inf, 3, 1, 0.05, 0.5],
    "lam": [0.1, 0, 0, 0, inf],
}
SHORT = {name: values[:3] for name, values in REGULAR.items()}
FIXED_GAMMA = {"alpha": [0.5, 2, 9], "lam": [0.01, 0.1, 1]}


def _measured():
    rng = np.random.default_rng(0)
    root = rng.standard_normal((9, 9))
    joint = root @ root.T / 9
    joint /= joint[-1, -1]
    return hs.Measured(joint[:-1, :-1], joint[:-1, -1])


def _matrix():
    return np.random.default_rng(1).choice([-1.0, 1.0], (60, 90))


def cases():
    """Each case by name: a function that builds the model, and the points to solve it at."""
    found = {}

    def add(name, points, activation=None, features=None, **arguments):
        def build():
            return hs.Model(activation, features=features and features(), **arguments)

        found[name] = build, points

    for loss in (*MARGIN, *REGRESSION):
        add(f"{loss}, sign", REGULAR, "sign", loss=loss, teacher="sign")
        add(f"{loss}, threshold", REGULAR, "relu", loss=loss, teacher="sign(x - 0.7)", noise=0.1)
        add(f"{loss}, logit", SHORT, "erf", loss=loss, teacher="logit", rho=4)
    for loss in REGRESSION:
        add(f"{loss}, linear", REGULAR, "erf", loss=loss, noise=0.25)
        add(f"{loss}, relu", SHORT, "relu", loss=loss, teacher="relu", noise=0.1)
        add(f"{loss}, tanh", SHORT, "tanh", loss=loss, teacher="tanh")
    for loss in ("square", "logistic", "hinge"):
        labels = {"loss": loss, "teacher": "linear" if loss == "square" else "sign", "noise": 0.1}
        add(f"{loss}, limits", LIMITS, "erf", **labels)
        add(f"{loss}, orthogonal", REGULAR, "gelu", projection="orthogonal", **labels)
        add(f"{loss}, no linear part", SHORT, "abs", **labels)
        add(f"{loss}, no feature map", REGULAR, "identity", projection="orthogonal", **labels)
        add(f"{loss}, matrix", FIXED_GAMMA, "erf", projection=_matrix(), **labels)
        add(f"{loss}, measured", FIXED_GAMMA, features=_measured, **labels)
        spectrum = {**SHORT, "gamma": [0.5, 0.1, 1]}
        add(f"{loss}, spectrum", spectrum, "tanh", projection=[0.5, 1.5] * 200, **labels)
        for layers, hidden in ((["erf", "sign"], [2]), (["sign", "erf", "erf"], [0.7, 3])):

            def deep(layers=layers, hidden=hidden):
                return hs.Deep(layers, hidden=hidden)

            add(f"{loss}, {len(layers)} layers", REGULAR, features=deep, **labels)
    add("flipped labels", REGULAR, "erf", loss="logistic", teacher="flipped")
    add("log cosh", SHORT, "erf", loss="log(cosh(y - x))", noise=0.25)
    add("probit", SHORT, "erf", loss="-log(Phi(y*x))", teacher="sign")
    add("readout", SHORT, "erf", teacher="tanh", readout="tanh")
    add("forced intercept", REGULAR, "erf", loss="hinge", teacher="sign(x - 0.7)", intercept=True)
    recovery = {"alpha": [5, 1.5], "gamma": [1, 1], "lam": [0.1, 0.1]}
    add("exact recovery", recovery, "identity", loss="absolute", projection="orthogonal")
    return found


def outputs(name):
    """The regime and every field of one case, as lists."""
    build, points = cases()[name]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        solution = build().solve(**points, progress=False)
    return {field: getattr(solution, field).tolist() for field in (*FIELDS, "regime")}


if __name__ == "__main__":
    rows = (f"{json.dumps(name)}: {json.dumps(outputs(name))}" for name in cases())
    STORED.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
