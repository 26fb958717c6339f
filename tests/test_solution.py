"""The hats of a solution, and its digits through pickles and copies."""

import copy
import inspect
import pickle
import tomllib
from math import inf, isnan
from pathlib import Path

import joblib
import mpmath
import numpy as np
import pytest

import hmmsym as hs
from hmmsym.results.report import Check, Report

RIDGE = hs.Model("erf", noise=0.25)
POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}
HATS = ("V_hat", "q_hat", "m_hat", "u")


def hats(solution):
    return [getattr(solution, name) for name in HATS]


def test_the_hats_of_ridge_to_forty_digits():
    s = RIDGE.solve(**POINT, digits=40)
    with mpmath.workdps(50):
        stiffness = 2 / (1 + s.V)
        by_hand = [stiffness, stiffness * s.test_error / (1 + s.V), stiffness, 1 / (10 * stiffness)]
        assert max(abs(a / b - 1) for a, b in zip(hats(s), by_hand, strict=True)) < 1e-39
    assert hats(RIDGE.solve(**POINT)) == pytest.approx([float(a) for a in by_hand], rel=1e-12)
    assert tuple(s.to_dict())[-5:] == ("regime", *HATS)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")
@pytest.mark.parametrize(
    ("loss", "teacher", "limit", "near"),
    [
        ("square", "linear", {"lam": 0}, {"lam": 1e-10}),
        ("square", "linear", {"alpha": 0.5, "lam": 0}, {"alpha": 0.5, "lam": 1e-10}),
        ("square", "linear", {"alpha": 1, "lam": 0}, {"alpha": 1, "lam": 1e-18}),
        ("square", "relu", {"lam": inf}, {"lam": 1e10}),
        ("absolute", "linear", {"lam": inf}, {"lam": 1e10}),
        ("hinge", "sign", {"alpha": 1, "lam": 0}, {"alpha": 1, "lam": 1e-10}),
        ("hinge", "sign(x - 0.7)", {"lam": inf}, {"lam": 1e10}),
        ("logistic", "sign(x - 0.7)", {"alpha": 9, "lam": 0}, {"alpha": 9, "lam": 1e-10}),
    ],
)
def test_the_hats_at_a_limit_are_the_limit_of_the_hats(loss, teacher, limit, near):
    model = hs.Model("relu", loss=loss, teacher=teacher, noise=0.1)
    exact, close = (hats(model.solve(**POINT | point)) for point in (limit, near))
    close = [inf if value > 1e8 else value for value in close]
    assert exact == pytest.approx(close, rel=1e-6, abs=1e-7)


def test_the_hats_vanish_in_the_kernel_limit():
    assert hats(RIDGE.solve(p_over_n=inf, n_over_d=2, lam=0.1)) == [0, 0, 0, inf]


def test_the_forces_are_not_unique_in_exact_recovery():
    model = hs.Model("identity", projection="orthogonal", loss="absolute")
    s = model.solve(alpha=5, gamma=1, lam=0.1)
    assert (s.regime, s.V_hat, s.m_hat, s.u) == ("exact recovery", inf, inf, 0)
    assert isnan(s.q_hat)


@pytest.mark.slow
def test_a_stiffness_in_the_far_tail_is_right_or_zero():
    model = hs.Model("erf", loss="hinge", teacher="sign")
    point = {"alpha": 1, "gamma": 0.5, "lam": [5, 8, 9, 9.5, 10, 12]}
    fast, exact = model.solve(**point), model.solve(**point, digits=14).V_hat.astype(float)
    assert fast.V_hat == pytest.approx(np.where(fast.V_hat == 0, 0, exact), rel=1e-8, abs=0)
    assert exact[fast.V_hat == 0].max() < 1e-14 and fast.u[-1] == inf


def through_a_worker(value):
    return joblib.Parallel(2)(joblib.delayed(copy.copy)(value) for _ in range(2))[0]


@pytest.mark.parametrize(
    "again",
    [
        copy.copy,
        copy.deepcopy,
        lambda value: pickle.loads(pickle.dumps(value)),
        pytest.param(through_a_worker, marks=pytest.mark.slow),
    ],
)
def test_digits_survive(again):
    with mpmath.workdps(40):
        third = mpmath.mpf(1) / 3
    results = [
        RIDGE.solve(**POINT, digits=30),
        RIDGE.solve(alpha=[0.5, 2], gamma=0.5, lam=0, digits=30),
        hs.mei_montanari("relu", psi1=2, psi2=3, lam=0.01, digits=30),
        hs.mei_montanari("relu", psi1=[1, 2], psi2=3, lam=0.01, digits=30),
    ]
    report = Report((Check("a third", third, third, 30, ""),))
    *copies, other, model = again([*results, report, RIDGE.replace(noise=third)])
    for before, after in zip(results, copies, strict=True):
        for name, column in before.to_dict().items():
            assert list(after.to_dict()[name]) == list(column), name
    assert other.checks[0].ours == third
    assert model.noise == RIDGE.replace(noise=third).noise
    assert not copies[1].V.flags.writeable


def test_an_argument_keeps_its_digits():
    with mpmath.workdps(50):
        third = mpmath.mpf(1) / 3
    given, exact = (RIDGE.solve(**POINT | {"lam": lam}, digits=30) for lam in (third, "1/3"))
    assert mpmath.nstr(given.V, 30) == mpmath.nstr(exact.V, 30)


def test_what_comes_with_the_plain_import():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert hs.__version__ == project["project"]["version"]
    assert hs.Simulation is hs.experiments.Simulation
    assert RIDGE.channel.V_hat.free_symbols == {hs.symbols.alpha, hs.symbols.V}


@pytest.mark.parametrize("name", ["solve", "iterate", "simulate", "bayes_error"])
def test_signatures_name_the_ratios(name):
    assert {"alpha", "p_over_d"} < inspect.signature(getattr(RIDGE, name)).parameters.keys()
