"""Measured and learned features against matrix algebra, the main theorem and real fits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import erf

import hmmsym as hs
from hmmsym.experiments import draw_data, draw_projection, train_first_layer
from tests.fits import FIELDS, agree

F = draw_projection(d=60, p=120)
POINT = {"alpha": 2, "lam": 0.1}
RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, 20))
Y = X[:, 0] + RNG.standard_normal(400)


def mse(X, y, intercept=None, **options):
    model = hs.Model(features=hs.Measured.from_samples(X, y, **options), intercept=intercept)
    return model.solve(**POINT).test_mse


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["erf", "identity"])
def test_the_equivalent_covariances_give_the_main_theorem(activation):
    model = hs.Model(activation, loss="logistic", teacher="logit", rho=2, projection=F)
    k1, star = float(model.kappas.k1), float(model.kappas.k_star_squared)
    features = hs.Measured(k1**2 * F.T @ F / 60 + star * np.eye(120), k1 * F.T / np.sqrt(60))
    grid = {"alpha": [0.3, 9], "lam": [[0], [0.1]]}
    measured = model.replace(features=features)
    ours, theirs = measured.solve(**grid), model.solve(**grid)
    for name in FIELDS:
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-9)
    assert measured.separability() == pytest.approx(model.separability(), rel=1e-9)


def test_df_and_h_by_matrix_inversion():
    found = hs.Measured.from_samples(X + 1, Y + 2, debias=False).resolvent(0.6, 2, 1)
    omega, phi = (X + 1).T @ (X + 1) / 400, (X + 1).T @ (Y + 2) / 400
    inverse = np.linalg.inv(omega + 0.3 * np.eye(20))
    assert 2 * found.df == pytest.approx(np.trace(omega @ inverse) / 20, rel=1e-12)
    assert found.h == pytest.approx(phi @ inverse @ phi / np.mean((Y + 2) ** 2), rel=1e-12)


@pytest.mark.slow
def test_given_covariances_against_gaussian_fits():
    values = 1 / np.arange(1, 101)
    features = hs.Measured(np.diag(values), values, rho=6)
    model = hs.Model(features=features, loss="huber", rho=6)
    agree(model, alpha=2, lam=0.01)
    assert model.replace(loss="square").solve(**POINT).check() >= 10


@pytest.mark.parametrize("activation", [erf, lambda a: np.maximum(a, 0)])
def test_a_function_against_fresh_fits(activation):
    features = hs.Measured.from_function(lambda c: activation(c @ F / np.sqrt(60)), d=60)
    model = hs.Model(features=features, loss="logistic", teacher="sign(x - 0.5)")
    assert model.has_intercept == (activation is not erf)
    agree(model, **POINT)


def test_samples_with_a_known_teacher():
    data = draw_data(hs.Model("erf"), n=10_000, p=80, d=60)
    features = hs.Measured.from_samples(data.X, field=data.nu)
    agree(hs.Model(features=features, loss="hinge", teacher="sign"), **POINT)
    with pytest.raises(hs.InputError, match="rho = 4"):
        hs.Model(features=features, rho=4)


@pytest.mark.parametrize(
    "one, rows",
    [
        (lambda c: np.tanh(X[:5, :3] @ c), lambda c: np.tanh(c @ X[:5, :3].T)),
        (lambda c: c / np.linalg.norm(c), lambda c: c / np.linalg.norm(c, axis=1)[:, None]),
    ],
)
def test_a_function_may_take_one_vector_or_a_batch(one, rows):
    first = hs.Measured.from_function(one, d=3, samples=500, batch=70)
    second = hs.Measured.from_function(rows, d=3, samples=500)
    assert first.eigenvalues == pytest.approx(second.eigenvalues, rel=1e-10)
    assert first.unseen == pytest.approx(second.unseen, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [None, True, False])
def test_uncentred_constant_and_duplicate_columns(intercept):
    data = draw_data(hs.Model("relu", teacher="x + 1", noise=0.3), n=10_000, p=60, d=60)
    columns = np.column_stack([data.X, data.X[:, :10], np.full(10_000, 0.1), np.zeros(10_000)])
    model = hs.Model(features=hs.Measured.from_samples(columns, data.y), intercept=intercept)
    agree(model, alpha=2.5, lam=0.1)
    agree(model, ["test_error", "train_error"], alpha=2.5, lam=0)


def test_an_intercept_absorbs_any_shift():
    assert mse(X + 1e6, Y - 50, True) == pytest.approx(mse(X, Y, True), rel=1e-8)


def test_every_spelling_of_two_classes_is_read_alike():
    positive = Y > 0.3
    expected = mse(X, np.where(positive, 1, -1))
    words = np.where(positive, "yes", "no")
    for labels in (positive, positive * 1, positive * 1.0, words, list(words), words[:, None]):
        assert mse(X, labels) == expected
    assert mse(pd.DataFrame(X), pd.Series(words, dtype="category")) == pytest.approx(expected)
    assert mse(X, positive + 3, labels="binary") == expected
    assert mse(X, positive * 1, labels="real") != pytest.approx(expected)


def test_what_needs_a_teacher_is_refused_by_name():
    features = hs.Measured.from_samples(X, Y > 0)
    model = hs.Model(features=features)
    solution = model.solve(alpha=2, lam="optimal")
    assert "test_error" not in solution.to_dict() and "test_mse" in repr(solution)
    requests = {
        "test_error": lambda: solution.test_error,
        "logistic": lambda: model.replace(loss="logistic"),
        "teacher=": lambda: model.replace(teacher="sign"),
        "noise=": lambda: model.replace(noise=0.1),
        "separability": model.separability,
        "bayes_error": lambda: model.bayes_error(alpha=2),
    }
    for name, request in requests.items():
        with pytest.raises(hs.InputError, match=f"{name} needs a known teacher"):
            request()


def half_centred():
    features = hs.Measured.from_function(lambda c: c + 0.3, d=10)
    return hs.Model(features=features)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: mse(np.where(X > 3, np.nan, X), Y), "NaN"),
        (lambda: mse(X, np.where(Y > 2, np.nan, Y)), "NaN"),
        (lambda: mse(X, Y[1:]), "400 rows"),
        (lambda: mse(X[:15], Y[:15], debias=False), "too few"),
        (lambda: mse(X[:2], Y[:2], labels="real"), "too few"),
        (lambda: mse(X, Y, debias="no"), "debias must be True or False"),
        (lambda: mse(pd.DataFrame(X).assign(name="1"), Y), "real numbers"),
        (lambda: mse(pd.DataFrame(X), pd.Series(Y).sort_values()), "indices"),
        (lambda: mse(X, np.arange(400) % 10), "may be classes"),
        (lambda: mse(X, np.arange(400) % 2 + 1), "two values"),
        (lambda: mse(X, list("abcd") * 100), "4 classes"),
        (lambda: mse(X, ["a", None] * 200), "missing"),
        (lambda: mse(X, np.ones(400)), "every label"),
        (lambda: mse(0 * X, Y), "constant"),
        (lambda: hs.Measured([[1, 2], [2, 1]], [0, 0]), "not positive semi-definite"),
        (lambda: hs.Measured(np.eye(2), [1, 1]), "too large"),
        (lambda: hs.Measured(np.ones((2, 2)), [0.1, -0.1]), "too large"),
        (lambda: hs.Measured([[1, 0.5], [0, 1]], [0, 0]), "symmetric"),
        (lambda: hs.Measured(np.eye(2), [0, 0, 0]), "shapes"),
        (lambda: hs.Measured.from_function(lambda c: c @ F, d=5), "raised ValueError"),
        (half_centred, "intercept=True"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hs.InputError, match=message):
        call()


def test_a_gradient_step_helps_and_the_theory_follows():
    model = hs.Model("erf", noise=0.1)
    errors = []
    for step in (0, 6):
        layer = train_first_layer(model, p=100, d=100, n=1000, step=step)
        errors.append(agree(model.replace(features=layer.measure()), **POINT).test_error)
    assert layer.alignment > 3 / 100 and errors[1] < errors[0] / 2


def test_the_step_follows_the_gradient():
    """On many samples, a linear network's gradient is that of |W a/p - theta/sqrt(d)|^2/2."""
    start, moved = (
        train_first_layer(hs.Model("identity"), p=1, d=4, n=200_000, step=step) for step in (0, 1)
    )
    assert abs(moved.F[:, 0] @ start.theta) == pytest.approx(4, rel=0.02)
    assert moved.alignment == pytest.approx(1, abs=1e-3)
    with pytest.raises(hs.InputError, match="no slope"):
        train_first_layer(hs.Model("sign"), p=5, d=5, n=5, step=1)
