"""Small models that cover the catalogue and each kind of features, and regular points for them."""

import numpy as np

import hmmsym as hs


def _measured():
    root = np.random.default_rng(0).standard_normal((9, 9))
    joint = root @ root.T
    joint /= joint[-1, -1]
    return {"features": hs.Measured(joint[:-1, :-1], joint[:-1, -1])}


def _layer(projection):
    return lambda: {"activation": "erf", "projection": projection}


FEATURES = {
    **{n: _layer(n) for n in ("gaussian", "orthogonal", "hadamard", "fourier", "rademacher")},
    "matrix": _layer(np.random.default_rng(1).choice([-1.0, 1.0], (60, 90))),
    "spectrum": _layer([0, 0.5, 2.5, 1] * 10),
    "law": _layer({0: 1, 0.5: 1, 1.75: 2}),
    "law, in tables": _layer({k / 5: 1 for k in range(11)} | {0: 4, 2: 4}),
    "no closed kappas": lambda: {"activation": "tanh"},
    "no linear part": lambda: {"activation": "abs"},
    "no noise part": lambda: {"activation": "identity"},
    "deep": lambda: {"features": hs.Deep(["sign", "erf", "erf"], hidden=[0.7, 3])},
    "measured": _measured,
}


def with_features(kind, intercept):
    labels = {"loss": "squared_hinge", "teacher": "sign(x - 0.7)"}
    return hs.Model(**FEATURES[kind](), **labels, intercept=intercept)


def labelled(loss, teacher):
    """The teachers that are not odd get an intercept."""
    activation = "relu" if teacher in ("relu", "sign(x - 0.7)") else "erf"
    return hs.Model(activation, loss=loss, teacher=teacher, rho=1.5, noise=0.1)


def points(model):
    """One on each side of the interpolation threshold, and of gamma = 1 where that is free."""
    fixed = model.features.gamma
    return [
        {"alpha": 2, "gamma": fixed or 0.5, "lam": 0.1},
        {"alpha": 0.6, "gamma": fixed or 1.25, "lam": 0.02},
    ]
