"""Units whose means are zero only on average: reference values, real fits and every evaluator."""

from math import inf

import numpy as np
import pytest
import sympy as sp
from scipy.special import erf

import hmmsym as hs
from hmmsym.symbolic import symbols as s
from tests.fits import agree

pytestmark = pytest.mark.filterwarnings("error")

RELU0 = "max(0, x) - 1/sqrt(2*pi)"
POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}
CLASSES = {"teacher": "sign(x - 0.7)"}


def ridge(**changes):
    return hs.Model(RELU0, teacher="relu").replace(**changes)


def deep(*activations, hidden=(2,), **changes):
    return hs.Model(
        features=hs.Deep(activations, hidden=hidden, centre=True), teacher="relu"
    ).replace(**changes)


MODELS = {
    "ridge": ridge,
    "orthogonal": lambda: ridge(projection="orthogonal"),
    "selu": lambda: hs.Model("selu", loss="logistic", **CLASSES),
    "deep": lambda: deep("relu", "erf(2*x)"),
    "hinge": lambda: ridge(loss="hinge", **CLASSES),
    "quantile": lambda: ridge(loss="pinball(0.9)", teacher="linear", noise=0.25),
    "no linear part": lambda: ridge(activation="x^2 - 1"),
    "deep, no linear part": lambda: deep("abs", "erf"),
}


@pytest.mark.parametrize(
    "name, expected",
    [
        ("ridge", [0.315507704, 0.154796291, 0.247935781, 0.860164678]),
        ("orthogonal", [0.333336821, 0.0910486751, 0.271687528, 0.798057692]),
        ("selu", [0.281963948, -0.0684516821, 3.37148952, 2.66948316]),
        ("deep", [0.403044025, 0.113439490, 0.258292555, 0.729198648]),
    ],
)
def test_values_from_an_independent_solver(name, expected):
    found = MODELS[name]().solve(**POINT)
    assert [found.test_error, found.intercept, found.Q, found.q_w] == pytest.approx(
        expected, rel=1e-8
    )


def test_S_is_that_of_a_drawn_layer():
    """For x^2 - 1 + x, the means and the covariance of the units are exact in the Gram matrix."""
    d, p, u = 400, 800, 0.3
    F = np.random.default_rng(0).standard_normal((d, p))
    gram = F.T @ F / d
    means, covariance = gram.diagonal() - 1, gram + 2 * gram**2
    measured = means @ np.linalg.solve(covariance + u * np.eye(p), means)
    features = hs.Model("x^2 - 1 + x").features
    (S,) = features.mean_term(np.array([u]), np.ones(1), np.array([d / p])).S
    assert measured == pytest.approx(S, rel=0.1)


def assert_fits_reject_b_of_zero(model, point, **options):
    fits = agree(model, ("test_error", "Q", "M", "intercept"), d=100, **point, **options)
    published = model.replace(intercept=False).solve(**point)
    assert published.intercept == 0 and abs(fits.intercept) > 6 * fits.stderr.intercept
    assert abs(fits.test_error - published.test_error) > 4 * fits.stderr.test_error


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("selu", "quantile")])
def test_real_fits_agree_and_reject_the_published_theorem(name):
    assert_fits_reject_b_of_zero(MODELS[name](), POINT)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, point, equivalent",
    [
        ("ridge", POINT, True),
        ("deep", POINT, True),
        ("hinge", {"alpha": 1.5, "gamma": 0.5, "lam": 0}, False),
        ("ridge", {"alpha": 0.3, "gamma": 0.2, "lam": 0}, False),
        ("ridge", {"n_over_d": 3, "p_over_n": inf, "lam": 0.1}, False),
        ("ridge", {"n_over_d": 3, "p_over_n": inf, "lam": 0.1}, True),
    ],
)
def test_so_do_the_limits_and_the_gaussian_equivalents(name, point, equivalent):
    assert_fits_reject_b_of_zero(MODELS[name](), point, equivalent=equivalent)


@pytest.mark.slow
def test_a_loss_that_is_not_symmetric_uses_the_means_too():
    fits = agree(MODELS["quantile"](), ("test_error", "Q", "intercept"), d=100, **POINT)
    assert fits.intercept > 6 * fits.stderr.intercept


def test_plain_least_squares_on_a_deep_network_agree():
    d, n, rng, errors = 100, 400, np.random.default_rng(0), []
    for _ in range(10):
        W1, W2 = rng.normal(0, d**-0.5, (d, 200)), rng.normal(0, 200**-0.5, (200, 200))
        c = rng.standard_normal((n + 2000, d))
        X = erf(2 * (np.maximum(c @ W1, 0) - (2 * np.pi) ** -0.5) @ W2) / np.sqrt(200)
        y = np.maximum(c[:, 0], 0)
        w = np.linalg.solve(X[:n].T @ X[:n] + 0.1 * np.eye(200), X[:n].T @ y[:n])
        errors.append(np.mean((X[n:] @ w - y[n:]) ** 2))
    model = MODELS["deep"]()
    assert np.mean(errors) == pytest.approx(model.solve(**POINT).test_error, abs=0.02)
    assert np.mean(errors) < model.replace(intercept=False).solve(**POINT).test_error - 0.05


def test_the_separability_threshold_moves():
    model = MODELS["hinge"]()
    threshold = model.separability(gamma=0.5)
    assert threshold == pytest.approx(3.34544724, rel=1e-8)
    either_side = model.solve(alpha=[0.999 * threshold, 1.001 * threshold], gamma=0.5, lam=0)
    assert list(either_side.regime) == ["max margin", "unpenalised"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "orthogonal", "hinge", "deep", "deep, no linear part"])
def test_every_evaluator_gives_the_same(name):
    model, exported = MODELS[name](), {}
    found = model.solve(**POINT)
    exec(model.to_python(), exported)
    *_, last = model.iterate(**POINT)
    for field in ("test_error", "Q", "intercept"):
        assert getattr(last, field) == pytest.approx(getattr(found, field), rel=1e-9)
        assert exported["solve"](**POINT)[field] == pytest.approx(getattr(found, field), rel=1e-7)
    assert found.check() >= 10 and model.solve(**POINT, digits=30).check() == 30


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "hinge", "deep"])
def test_each_limit_is_approached(name):
    model = MODELS[name]()
    for limit, near in (
        ({"p_over_n": 3, "lam": 0}, {"p_over_n": 3, "lam": 1e-10}),
        ({"p_over_n": 0.05, "lam": 0}, {"p_over_n": 0.05, "lam": 1e-10}),
        ({"p_over_n": 3, "lam": inf}, {"p_over_n": 3, "lam": 1e8}),
        ({"p_over_n": inf, "lam": 0.1}, {"p_over_n": 1e7, "lam": 0.1}),
    ):
        at, beside = (model.solve(n_over_d=2, **point).test_error for point in (limit, near))
        assert at == pytest.approx(beside, rel=1e-6)


def test_the_intercept_stays_finite_on_the_interpolation_threshold():
    at, beside = (ridge().solve(alpha=1, gamma=0.5, lam=lam) for lam in (0, 1e-12))
    assert at.test_error == inf and at.intercept == pytest.approx(beside.intercept, rel=1e-5)


def test_orthogonal_columns_have_one_length_and_so_no_intercept():
    model, point = MODELS["orthogonal"](), {"alpha": 2, "gamma": 1.5, "lam": 0.1}
    found, published = (m.solve(**point) for m in (model, model.replace(intercept=False)))
    assert found.intercept == 0 and found.check() >= 10
    assert found.test_error == pytest.approx(published.test_error, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "hinge", "selu", "quantile", "deep"])
def test_the_whole_range_solves(name):
    rng = np.random.default_rng(0)
    alpha, gamma, lam = 10 ** rng.uniform([-3, -3, -10], [3, 3, 4], (200, 3)).T
    assert np.isfinite(MODELS[name]().solve(alpha=alpha, gamma=gamma, lam=lam).test_error).all()


def test_the_derivation_shows_the_term_only_where_it_acts():
    def titles(model):
        return [step.title for step in model.derivation()]

    assert "The units' means" in titles(ridge())
    assert "The units' means" not in titles(ridge(teacher="linear"))
    condition = ridge().channel.intercept_condition
    assert condition.lhs == s.b and condition.rhs.has(s.S)
    assert sp.Eq(s.b, s.b_hat * s.S(s.u) / s.V_hat) in list(ridge().equations)
    with pytest.raises(hs.InputError, match="penalised intercept"):
        ridge().equations.paper_form()
