"""The fitter against scikit-learn, linear programming and the definition of a minimum."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import linprog, nnls
from scipy.special import erf
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import SVC, SVR

import hmmsym as hs
from hmmsym.definitions.losses import LOSSES, loss
from hmmsym.experiments import draw_projection, fit, is_separable
from hmmsym.symbolic.special import plain
from hmmsym.symbolic.symbols import x, y

SHAPES = [(90, 25), (40, 70)]


def sample(n, p, binary, d=12, activation=erf):
    rng = np.random.default_rng(n + p)
    latent = rng.standard_normal((n, d))
    labels = latent[:, 0] + 0.4 + 0.7 * rng.standard_normal(n)
    X = activation(latent @ rng.standard_normal((d, p)) / np.sqrt(d))
    return X, np.sign(labels) if binary else labels


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("n, p", SHAPES)
def test_smooth_fits_match_scikit_learn(n, p, intercept):
    ridge = Ridge(alpha=0.01, fit_intercept=intercept)
    logistic = LogisticRegression(C=100, fit_intercept=intercept, solver="newton-cg", tol=1e-11)
    for name, theirs in (("square", ridge), ("logistic", logistic)):
        X, labels = sample(n, p, name == "logistic")
        ours = fit(X, labels, loss=name, lam=0.01, intercept=intercept)
        theirs.fit(X / np.sqrt(p), labels)
        assert ours.w == pytest.approx(np.ravel(theirs.coef_), abs=1e-6)
        assert ours.b == pytest.approx(np.ravel(theirs.intercept_)[0], abs=1e-6)


@pytest.mark.parametrize("n, p", SHAPES)
def test_kinked_fits_match_libsvm(n, p):
    options = {"C": 5, "kernel": "linear", "tol": 1e-9}
    for name, theirs in (("hinge", SVC(**options)), ("epsilon_insensitive", SVR(**options))):
        X, labels = sample(n, p, name == "hinge")
        ours = fit(X, labels, loss=name, lam=0.2, intercept=True)
        theirs.fit(X / np.sqrt(p), labels)
        assert ours.w == pytest.approx(theirs.coef_[0], abs=1e-4)  # libsvm's kernel is float32


MARGIN = ["logistic", "hinge", "squared_hinge", "exponential"]
TYPED_MARGIN = ["max(0, 1 - y*x)^3", "max(0, 1 - y*x) + exp(-y*x)", "max(0, 1 - y*x, y - 2*y*x)"]
TYPED = ["(y - x)^4", "log(cosh(y - x))", "abs(y - x)^(3/2)", "huber(delta=0.01)"]


@pytest.mark.slow
@pytest.mark.parametrize("spec", [*LOSSES, *TYPED_MARGIN, *TYPED])
def test_no_step_lowers_the_objective(spec):
    binary = spec in MARGIN + TYPED_MARGIN
    value = sp.lambdify([x, y], plain(loss(spec, binary=binary).expr), "numpy")
    rng = np.random.default_rng(0)
    for (n, p), activation in zip([*SHAPES, (40, 70)], [erf, erf, lambda a: a + 1], strict=True):
        X, labels = sample(n, p, binary, activation=activation)
        for lam in (1e-6, 0.3):
            found = fit(X, labels, loss=spec, lam=lam, intercept=True)
            best = np.append(found.w, found.b)
            sizes = np.geomspace(1e-6, 1e-1, 200)[:, None]
            steps = [rng.standard_normal((200, p + 1)) * sizes, sizes * best, -sizes * best]
            points = best + np.concatenate([[0 * best], *steps])
            fields = points[:, :-1] @ X.T / np.sqrt(p) + points[:, -1:]
            with np.errstate(all="ignore"):
                totals = value(fields, labels + 0 * fields).sum(axis=1)
            totals += lam / 2 * np.sum(points[:, :-1] ** 2, axis=1)
            assert totals[0] == pytest.approx(n * found.train_loss, rel=1e-8)
            assert totals.min() >= totals[0] * (1 - 1e-8)


@pytest.mark.parametrize("activation", [erf, lambda a: a])
@pytest.mark.parametrize("n, p", [*SHAPES, (40, 40)])
def test_no_penalty_is_the_pseudoinverse(n, p, activation):
    X, labels = sample(n, p, False, activation=activation)
    expected = np.linalg.pinv(X / np.sqrt(p), 1e-10) @ labels
    assert fit(X, labels, lam=0).w == pytest.approx(expected, abs=1e-6)


def hard_margin(rows, margins):
    """Lawson and Hanson's reduction of the least |w| with rows.w >= margins."""
    matrix, target = np.vstack([rows.T, margins]), np.append(np.zeros(rows.shape[1]), 1)
    residual = matrix @ nnls(matrix, target)[0] - target
    return -residual[:-1] / residual[-1]


@pytest.mark.parametrize("spec", MARGIN)
@pytest.mark.parametrize("n, p", [(40, 70), (50, 35)])
def test_no_penalty_on_separable_data_is_the_hard_margin(spec, n, p):
    X, labels = sample(n, p, True)
    found = fit(X, labels, loss=spec, lam=0)
    assert found.w == pytest.approx(hard_margin(labels[:, None] * X / p**0.5, np.ones(n)), abs=1e-5)
    assert found.diverges == (spec in ("logistic", "exponential"))
    assert found.train_loss == pytest.approx(0, abs=1e-9)


def test_a_faster_tail_earns_a_smaller_margin():
    X, labels = sample(40, 70, True)
    found = fit(X, labels, loss="exp(-y*x*(3 + y)/2)", lam=0)
    expected = hard_margin(labels[:, None] * X / np.sqrt(70), np.where(labels > 0, 1, 2))
    assert found.w == pytest.approx(expected, abs=1e-5)
    with pytest.raises(hs.InputError, match="more slowly than an exponential"):
        fit(X, labels, loss="sqrt(1 + x^2) - y*x", lam=0)


def test_no_penalty_on_overlapping_classes_is_the_plain_fit():
    X, labels = sample(200, 10, True)
    theirs = LogisticRegression(C=1e30, solver="newton-cg", tol=1e-11).fit(X / 10**0.5, labels)
    found = fit(X, labels, loss="logistic", lam=0, intercept=True)
    assert found.w == pytest.approx(theirs.coef_[0], abs=1e-6) and not found.diverges


def test_least_absolute_deviations_match_a_linear_programme():
    X, labels = sample(90, 25, False)
    dual = linprog(-labels, A_eq=X.T, b_eq=np.zeros(25), bounds=(-1, 1))
    assert 90 * fit(X, labels, loss="absolute", lam=0).data_loss == pytest.approx(-dual.fun, 1e-8)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"lam": -1}, "not negative"),
        ({"lam": [1, 2]}, "one number"),
        ({"y": [1, 2]}, "length n"),
        ({"y": [1, 2, np.nan]}, "NaN"),
        ({"loss": "logistic"}, "margin loss"),
        ({"loss": "a*(y - x)^2", "params": {"a": None}}, "a has no value"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(hs.InputError, match=message):
        fit(**{"X": np.eye(3), "y": [1, 2, 3], "lam": 1} | change)


def test_separability_of_small_sets():
    corners = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert not is_separable(corners, [1, -1, -1, 1], intercept=True)
    assert not is_separable(corners, [1, -1, -1, -1])
    assert is_separable(corners, [1, -1, -1, -1], intercept=True)
    assert not is_separable([[1], [0]], [1, 1])


@pytest.mark.parametrize("name", ["orthogonal", "hadamard", "fourier"])
@pytest.mark.parametrize("d, p", [(24, 64), (64, 24), (64, 64)])
def test_orthogonal_projections_have_equal_singular_values(name, d, p):
    F = draw_projection(name, d=d, p=p)
    assert F.shape == (d, p)
    assert np.linalg.svd(F, compute_uv=False) == pytest.approx(8)


def test_a_spectrum_is_drawn_exactly():
    F = draw_projection([0, 0.5, 2.5], d=6, p=5)
    assert np.linalg.eigvalsh(F @ F.T / 5) == pytest.approx([0, 0, 0.5, 0.5, 2.5, 2.5], abs=1e-12)


@pytest.mark.parametrize("intercept", [False, True])
def test_overlapping_classes_need_no_linear_programme(monkeypatch, intercept):
    X, labels = sample(200, 8, binary=True)
    monkeypatch.setattr("hmmsym.experiments.fitting.perfect_fit", None)
    found = fit(X, labels, loss="logistic", lam=0, intercept=intercept)
    other = LogisticRegression(C=1e14, fit_intercept=intercept, solver="newton-cholesky", tol=1e-12)
    assert not found.diverges
    assert found.w == pytest.approx(other.fit(X / np.sqrt(8), labels).coef_[0], rel=1e-7)
    assert fit(X, labels, loss="hinge", lam=0, intercept=intercept).data_loss > 0.1


def test_partly_separable_classes_are_named():
    X, labels = [[1, 0], [1, 0], [1, 0], [0, 1]], [1, 1, -1, 1]
    with pytest.raises(hs.ConvergenceError, match="no minimiser"):
        fit(X, labels, loss="logistic", lam=0)


def test_poisson_regression_on_counts():
    X, field = sample(80, 5, binary=False)
    counts = np.random.default_rng(0).poisson(np.exp(field / 2))
    found = fit(X, counts, loss="exp(x) - y*x", lam=0.5, intercept=True)
    other = PoissonRegressor(alpha=0.5 / 80, solver="newton-cholesky", tol=1e-12)
    assert found.w == pytest.approx(other.fit(X / np.sqrt(5), counts).coef_, rel=1e-7)
