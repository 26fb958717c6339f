"""Sizes that are too large are refused by name, before anything large is made."""

import tracemalloc

import numpy as np
import pytest

import hmmsym as hs
from hmmsym import experiments
from hmmsym.experiments.default_logistic import default_logistic
from hmmsym.experiments.rademacher import estimate_rademacher
from hmmsym.features import sampling

MODEL = hs.Model("erf", loss="hinge", teacher="sign")
RATIOS = {"alpha": 2, "gamma": 0.5}

# Each function, arguments with which it works, and those of them that have a limit.
CALLS = {
    "simulate": (MODEL.simulate, {**RATIOS, "lam": 1}, "d seeds n_test n_jobs"),
    "separable_fraction": (
        experiments.separable_fraction,
        {"model": MODEL, **RATIOS},
        "d seeds n_jobs",
    ),
    "draw_data": (experiments.draw_data, {"model": MODEL, "n": 9, "p": 9, "d": 9}, "n p d n_test"),
    "draw_projection": (experiments.draw_projection, {"d": 9, "p": 9}, "d p"),
    "train_first_layer": (
        experiments.train_first_layer,
        {"model": MODEL, "n": 9, "p": 9, "d": 9, "step": 1},
        "n p d steps",
    ),
    "estimate_rademacher": (estimate_rademacher, {"n": 9, "d": 3}, "n d seeds"),
    "default_logistic": (default_logistic, {"n_over_d": 2}, "d seeds"),
    "from_function": (hs.Measured.from_function, {"function": np.tanh, "d": 3}, "d samples"),
}


@pytest.fixture(autouse=True)
def little_is_allocated(monkeypatch):
    monkeypatch.setattr(sampling, "memory", lambda: 4e9)
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("power", [10, 400])
@pytest.mark.parametrize(
    "call, name", [(call, name) for call in CALLS for name in CALLS[call][2].split()]
)
def test_each_count_has_a_limit(call, name, power):
    function, arguments, _ = CALLS[call]
    with pytest.raises(hs.InputError, match=f"^{name} must be (at most|from 1 to) "):
        function(**arguments | {name: 10**power})


@pytest.mark.parametrize(
    "call, changes, message",
    [
        ("simulate", {"seeds": 10**4, "lam": np.ones(101)}, "fits; lower seeds"),
        ("simulate", {"n_test": 10**8}, "GB.*lower n_test"),
        ("simulate", {"d": 10**5}, "GB.*lower d"),
        ("separable_fraction", {"d": 10**5}, "GB.*lower d"),
        ("draw_data", {"n": 10**8}, "GB"),
        ("draw_data", {"n_test": 10**8}, "GB.*lower n_test"),
        ("draw_projection", {"d": 10**5, "p": 10**5}, "GB.*lower d or p"),
        ("train_first_layer", {"p": 10**8}, "GB"),
        ("estimate_rademacher", {"n": 10**8}, "too large"),
        ("default_logistic", {"d": 10**5}, "GB"),
        ("default_logistic", {"n_over_d": np.ones(101), "seeds": 10**4}, "fits; lower seeds"),
        ("from_function", {"d": 10**5}, "covariance of 100000 features.*GB"),
        ("from_function", {"samples": 10**9, "batch": 10**400}, "GB.*lower batch"),
    ],
)
def test_sizes_that_do_not_fit_together(call, changes, message):
    function, arguments, _ = CALLS[call]
    with pytest.raises(hs.InputError, match=message):
        function(**arguments | changes)
