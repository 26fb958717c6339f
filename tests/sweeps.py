"""Seeded points over the whole supported range, for the tests and for the long sweep."""

import numpy as np

import hmmsym as hs
from hmmsym.definitions.losses import LOSSES
from hmmsym.definitions.teachers import TEACHERS


def points(count, seed=0):
    """Log-uniform in alpha and gamma from 1e-3 to 1e3, and in lam from 1e-10 to 1e4."""
    rng = np.random.default_rng(seed)
    ranges = {"alpha": (-3, 3), "gamma": (-3, 3), "lam": (-10, 4)}
    return {name: 10 ** rng.uniform(*ends, count) for name, ends in ranges.items()}


def pairs():
    """Every catalogue loss with every catalogue teacher that it admits, and a threshold."""
    for loss in LOSSES:
        for teacher in (*TEACHERS, "sign(x - 0.7)"):
            try:
                hs.Model("sign", loss=loss, teacher=teacher)
            except hs.InputError as refusal:
                assert "margin loss" in str(refusal)
            else:
                yield loss, teacher


def excess(model, point):
    """The float test error's distance from mpmath's, as a share of what is promised."""
    fast, exact = model.solve(**point).test_error, model.solve(**point, digits=14).test_error
    return float(abs(fast - exact) / max(1e-9 * exact, 1e-13))
