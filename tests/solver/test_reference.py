"""Values that other code computed, or that others published.

The tables in `data/` come from an independent solver, with adaptive quadrature and spectral
averages, which agrees with the authors' public GCMProject code to about 1e-8.
"""

import csv
import math
from pathlib import Path

import mpmath
import numpy as np
import pytest

import hmmsym as hs
from tests.benchmarks import baseline

FIELDS = ("test_error", "train_loss", "V", "Q", "M", "q_w", "intercept")
LOGISTIC = {"activation": "sign", "loss": "logistic", "teacher": "sign"}


def table(name):
    with (Path(__file__).parents[1] / "data" / name).open() as file:
        rows = list(csv.DictReader(file))
    return pytest.mark.parametrize("row", rows, ids=lambda row: "-".join([*row.values()][:7]))


def solve(row, **options):
    names = ("activation", "loss", "teacher", "projection", "rho", "noise")
    model = hs.Model(**{name: row[name] for name in names if name in row})
    return model.solve(**{name: float(row[name]) for name in ("alpha", "gamma", "lam")}, **options)


@table("fixed_points.csv")
def test_fixed_points(row):
    solution = solve(row)
    for name in FIELDS:
        assert getattr(solution, name) == pytest.approx(float(row[name]), rel=1e-8, abs=1e-14), name
    assert solution.regime == "regular"
    assert solution.residual < 1e-8


@pytest.mark.slow
@table("high_precision.csv")
def test_thirty_three_digits(row):
    solution = solve(row, digits=34)
    with mpmath.workdps(40):
        for name in FIELDS[:5]:
            assert abs(getattr(solution, name) / mpmath.mpf(row[name]) - 1) < 1e-33, name


def test_the_curve_of_gerace_et_al():
    """Read from the vector figure reprinted in Loureiro's habilitation thesis, to 5e-5."""
    errors = {
        0.14001: 0.3847,
        0.30001: 0.35188,
        0.38001: 0.35198,
        0.85001: 0.27831,
        4.65999: 0.17732,
    }
    losses = {
        0.27001: 0.37613,
        0.37001: 0.21993,
        0.50001: 0.07096,
        1.22001: 0.02461,
        3.60999: 0.01825,
    }
    for name, points in (("test_error", errors), ("train_loss", losses)):
        curve = hs.Model(**LOGISTIC).solve(n_over_d=3, p_over_n=list(points), lam=1e-3)
        assert getattr(curve, name) == pytest.approx(list(points.values()), abs=6e-5)


def test_the_stored_ridge_runs_of_d_ascoli_sagun_and_biroli():
    """From the repository sdascoli/triple-descent-paper, at kappa_1^2 = kappa_star^2 = 1/2."""
    model = hs.Model("x/sqrt(2) + (x^2 - 1)/2", noise=0.5)
    width = np.array([10, 10, 1])
    solution = model.solve(p_over_d=width, n_over_d=[1, 10, 10], lam=0.1 / width)
    risks = [0.6554050212, 2.0643605549, 0.7386218130]
    assert solution.test_error - 0.5 == pytest.approx(risks, rel=1e-7)
    assert solution.q_w == pytest.approx([0.1493038654, 3.6530700893, 0.4821710317], rel=1e-7)


def test_limits():
    ridge = hs.Model("relu", noise=0.1).solve(alpha=[0.5, 2], gamma=0.25, lam=0)
    assert ridge.test_error == pytest.approx([0.5449222, 0.4095524], abs=5e-8)
    for loss in ("logistic", "hinge", "squared_hinge", "exponential"):
        margin = hs.Model("sign", loss=loss, teacher="sign").solve(alpha=1, gamma="1/3", lam=0)
        assert margin.test_error == pytest.approx(0.27548678, abs=5e-9)
    kernel = hs.Model("erf", noise=0.1).solve(n_over_d=2, p_over_n=math.inf, lam=0.05)
    assert kernel.test_error == pytest.approx(0.1929570, abs=5e-8)


def test_best_penalty():
    best = hs.Model("erf", noise=0.25).solve(alpha=2, gamma=0.5, lam="optimal")
    assert best.lam == pytest.approx(0.125413, abs=5e-7)
    assert best.test_error == pytest.approx(0.44911641, abs=5e-9)


@pytest.mark.slow
def test_the_benchmark_baseline_solves_the_same_problem():
    solution = hs.Model(**LOGISTIC, projection="orthogonal").solve(alpha=0.5, gamma=0.2, lam=3)
    assert solution.test_error == pytest.approx(baseline.solve(0.5, 0.2, 3), abs=1e-7)
