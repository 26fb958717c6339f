"""The Rademacher complexity, the bounds, and the worst case against the typical one."""

from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import hmmsym as hs
from hmmsym.experiments import default_logistic
from hmmsym.experiments.rademacher import _most_by_enumeration, estimate_rademacher
from hmmsym.plot.bound_against_fits import worst_case as draw
from hmmsym.results.comparison import worst_case
from hmmsym.results.margin import margin_bound, margin_distribution
from hmmsym.results.rademacher import _one_step_functional, generalisation_bound


def test_published_values():
    # Read from the figure of Abbara, Aubin, Krzakala and Zdeborova, good to 3e-5.
    assert hs.rademacher([4, 19.1836], method="rs") == pytest.approx([0.87599, 0.56257], abs=3e-5)
    expected = [0.84527, 0.65127, 0.07464]
    assert hs.rademacher([4, 8.14284, 926.4871]) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize("alpha", [2.01, 3, 50, 1e5])
def test_defining_equations(alpha):
    normal = stats.norm
    s = normal.ppf((1 + hs.rademacher(alpha, method="rs")) / 2)
    assert alpha * (normal.cdf(s) - 0.5 - s * normal.pdf(s)) == pytest.approx(1, rel=1e-9)
    errors = (1 - hs.rademacher(alpha, method="counting")) / 2
    entropies = stats.bernoulli.entropy([errors, 1 / alpha])
    assert entropies.sum() == pytest.approx(np.log(2), rel=1e-12)


@pytest.mark.parametrize("alpha, q, W, chi", [(3, 0.8, 15, 0.4), (500, 0.85, 4000, 1e-4)])
def test_one_step_functional_against_nested_quadrature(alpha, q, W, chi):
    def inner(xi):
        mean, sd, depth = np.sqrt(q) * xi, np.sqrt(1 - q), np.sqrt(2 * chi)
        between = integrate.quad(
            lambda v: np.exp(-W * v * v / 2 - (v - mean) ** 2 / (2 * sd**2)), -depth, 0
        )[0] / (sd * np.sqrt(2 * np.pi))
        positive, far = stats.norm.cdf([mean / sd, (-depth - mean) / sd])
        return np.log(positive + between + far * np.exp(-W * chi)) * stats.norm.pdf(xi)

    A, mean = 1 + W * (1 - q), integrate.quad(inner, -9, 9, epsabs=1e-12, epsrel=1e-12)[0]
    total = np.log(A) / (2 * W * chi) + q / (2 * chi * A) + alpha * mean / (W * chi)
    found = _one_step_functional(np.log([[q / (1 - q), W, chi]]), alpha)
    assert found[0] == pytest.approx(1 + 2 * total / alpha, abs=1e-11)


@pytest.mark.parametrize("alpha, start", [(2.05, (3, 2, 1)), (3, (1, 2, -1)), (300, (1, 8, -8))])
def test_one_step_minimum_against_a_plain_minimiser(alpha, start):
    found = optimize.minimize(
        lambda point: _one_step_functional(point[None], alpha)[0],
        start,
        method="Nelder-Mead",
        options={"fatol": 1e-14},
    )
    assert hs.rademacher(alpha) == pytest.approx(found.fun, abs=1e-10)


@pytest.mark.slow
def test_the_three_curves_are_ordered():
    alpha = 2 + np.geomspace(1e-6, 9e7, 50)
    one_step, symmetric, counting = (
        hs.rademacher(alpha, method=m) for m in ("1rsb", "rs", "counting")
    )
    assert np.all(np.diff(one_step) < 0)
    assert np.all(one_step <= symmetric + 1e-11) and np.all(one_step < counting)
    assert np.array_equal(counting < symmetric, alpha > 95.25)
    assert hs.rademacher([[0.1], [2]]).tolist() == [[1], [1]]


def test_generalisation_bound():
    found = generalisation_bound(4, n=[400, np.inf], delta=np.exp(-4))
    assert found == pytest.approx(hs.rademacher(4) + np.array([0.1, 0]))


@pytest.mark.parametrize(
    "call, word",
    [
        (lambda: hs.rademacher(-1), "positive"),
        (lambda: hs.rademacher(np.inf), "finite"),
        (lambda: hs.rademacher(1e9), "counting"),
        (lambda: hs.rademacher(3, method="2rsb"), "1rsb, rs, counting"),
        (lambda: generalisation_bound(3, n=10, delta=1), "delta"),
        (lambda: generalisation_bound(3, n=0.5), "at least 1"),
        (lambda: estimate_rademacher(200, d=50, exact=True), "lower bound"),
        (lambda: estimate_rademacher(2.5, d=2), "whole"),
        (lambda: default_logistic.default_logistic(1e6, d=1000), "GB"),
        (lambda: draw(3), "at least two"),
    ],
)
def test_refusals(call, word):
    with pytest.raises(hs.InputError, match=word):
        call()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_enumeration_against_linear_programming(d):
    points = np.random.default_rng(d).standard_normal((8, d))
    for signs in sorted(product((1, -1), repeat=8), key=sum, reverse=True):
        sides = -np.array(signs)[:, None] * points
        if optimize.linprog(np.zeros(d), sides, -np.ones(8), bounds=(None, None)).success:
            break
    assert _most_by_enumeration(points) == signs.count(1)


@pytest.mark.slow
def test_monte_carlo_says_when_it_is_a_lower_bound():
    exact, searched = (estimate_rademacher(16, d=4, seeds=10, exact=e) for e in (None, False))
    assert exact.exact and "lower bound" not in str(exact)
    assert exact.value - 0.03 <= searched.value <= exact.value
    large = estimate_rademacher(200, d=50, seeds=5)
    assert not large.exact and "lower bound" in str(large)
    assert hs.rademacher(4) - 0.08 < large.value < hs.rademacher(4)
    assert estimate_rademacher(3, d=5, seeds=2).value == 1


def test_exact_error_of_a_fit_against_a_test_set():
    inputs, weights = np.random.default_rng(0).standard_normal((200_000, 3)), np.array([2, 1, -1])
    counted = np.mean(np.sign(inputs @ weights + 1.5) != np.sign(inputs[:, 0]))
    assert default_logistic._test_error(weights, 1.5) == pytest.approx(counted, abs=3e-3)


@pytest.mark.slow
def test_default_scikit_learn_lies_on_the_theorem_far_below_the_bound():
    ratios = [1, 4, 20]
    theory, fits = worst_case(ratios), default_logistic.default_logistic(ratios, seeds=20)
    assert np.all(abs(fits.test_error - theory.test_error) < 3 * fits.test_error_stderr)
    assert np.all(abs(fits.gap - theory.gap) < 3 * fits.gap_stderr)
    assert np.all(theory.bound > 3 * theory.gap)


@pytest.mark.slow
def test_the_figure_draws_the_data():
    ax = Figure().subplots()
    assert draw([8, 1, 4], d=20, seeds=3, ax=ax) is ax
    expected = worst_case([1, 4, 8], d=20)
    assert ax.lines[0].get_ydata() == pytest.approx(expected.bound)
    assert ax.lines[1].get_ydata() == pytest.approx(expected.test_error)
    assert len(ax.get_legend().get_texts()) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss, teacher, shift, fitter",
    [
        ("logistic", "sign(x - 0.5)", 0.5, LogisticRegression(C=0.5, tol=1e-8)),
        ("hinge", "sign", 0, LinearSVC(C=0.5, loss="hinge", fit_intercept=False, max_iter=10**5)),
    ],
)
def test_margins_against_a_real_fit(loss, teacher, shift, fitter):
    d, p, n = 100, 200, 20_000
    rng = np.random.default_rng(0)
    latent, frame = rng.standard_normal((n, d)), np.linalg.qr(rng.standard_normal((p, d)))[0]
    frame /= np.linalg.norm(frame, axis=1, keepdims=True)
    features, labels = np.tanh(latent @ frame.T) / np.sqrt(p), np.sign(latent[:, 0] - shift)
    margins = labels * fitter.fit(features, labels).decision_function(features)
    model = hs.Model(
        activation="tanh",
        projection="orthogonal",
        loss=loss,
        teacher=teacher,
        intercept=bool(shift),
    )
    solution = model.solve(alpha=n / p, gamma=d / p, lam=2)
    grid = np.array([0, 0.5, 1.1, 2, 4])
    shares = np.mean(margins[:, None] <= grid, axis=0)
    assert margin_distribution(solution, margin=grid) == pytest.approx(shares, abs=0.015)
    assert margin_distribution(solution, margin=0) == pytest.approx(solution.train_error, rel=1e-9)

    best = margin_bound(solution)
    complexity = np.linalg.norm(fitter.coef_) * np.linalg.norm(features) / n
    reported = np.clip(1 - margins / best.margin, 0, 1).mean() + 2 * complexity / best.margin
    assert best.complexity == pytest.approx(complexity, rel=0.02)
    assert best.bound == pytest.approx(reported, rel=0.02)
    others = margin_bound(solution, margin=best.margin * np.array([0.5, 0.99, 1.01, 2]))
    assert solution.test_error < best.bound < others.bound.min()


def test_margin_bound_over_a_sweep():
    model = hs.Model(activation="erf", loss="hinge", teacher="sign")
    solution = model.solve(alpha=[0.3, 3, 300], gamma=0.2, lam=[0, 0.1, 0.1])
    found = margin_bound(solution, n=50, delta=np.exp(-1))
    assert found.margin[0] == np.inf and found.bound[0] == pytest.approx(1.1)
    assert np.all(found.bound > solution.test_error) and found.bound[2] < 1
    assert margin_distribution(solution, margin=0.999)[0] == 0


def test_margin_refusals():
    model = hs.Model(activation="erf", loss="logistic", teacher="sign")
    for changes, point, word in [
        ({}, {"p_over_n": 2, "lam": 0}, "finite solution"),
        ({}, {"p_over_n": np.inf, "lam": 1}, "finite p/n"),
        ({"readout": "sign(x - 1)"}, {"p_over_n": 2, "lam": 1}, "read-out"),
    ]:
        with pytest.raises(hs.InputError, match=word):
            margin_bound(model.replace(**changes).solve(n_over_d=3, **point))
    regression = hs.Model(activation="erf", loss="square", teacher="linear")
    with pytest.raises(hs.InputError, match="labels"):
        margin_bound(regression.solve(alpha=1, gamma=1, lam=1))
