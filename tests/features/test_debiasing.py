"""The correction for a finite sample, against reference values, known populations and real fits."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.special import erf
from sklearn.datasets import load_digits

import hmmsym as hs
from hmmsym.experiments import draw_projection
from hmmsym.features.measured.debiasing import Population, t_N, u_N, without_bias
from hmmsym.features.measured.spectrum import EIGENVALUES, SHARES
from hmmsym.features.resolvent import Resolvent
from hmmsym.symbolic import symbols as s

PIXELS, DIGIT = load_digits(return_X_y=True)
ODD = np.where(DIGIT % 2, 1.0, -1.0)
pytestmark = pytest.mark.filterwarnings("ignore:.*by chance")  # many cases here are tiny
uneven = pytest.mark.filterwarnings("ignore::hmmsym.EquivalenceWarning")

# From an independent implementation, on the first N digits. Each row has N, n, lam and the
# intercept; u, df and G = rho - h at u_N = 0.05; the debiased error and the plain one.
REFERENCE = [
    (1797, 32, 0.1, None, 0.0506032537, 0.334726146, 0.428271826, 0.552879952, 0.549018064),
    (1797, 128, 1e-3, None, 0.0506032537, 0.334726146, 0.428271826, 0.475760120, 0.461307755),
    (300, 128, 0.01, None, 0.0534461819, 0.302247550, 0.319334382, 0.265332329, 0.226609915),
    (300, 128, 0.01, True, 0.0533899361, 0.296635635, 0.319616758, 0.265142893, 0.226342649),
    (40, 20, 0.01, None, 0.0840024702, 0.252987130, 0.357280906, 0.444904055, 0.258396246),
    (40, 39, 0.1, None, 0.0840024702, 0.252987130, 0.357280906, 0.367680717, 0.264314676),
]


def ridge(X, y, intercept=None, **options):
    return hs.Model(features=hs.Measured.from_samples(X, y, **options), intercept=intercept)


def draw(N, p, seed=0):
    """Gaussian samples with eigenvalues 1/i, and labels with a mean and noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N, p)) / np.sqrt(np.arange(1, p + 1))
    return X, X[:, :4].sum(axis=1) + 0.5 + rng.standard_normal(N) / 2


@uneven
@pytest.mark.parametrize("N, n, lam, intercept, u, df, G, debiased, plain", REFERENCE)
def test_the_reference_values(N, n, lam, intercept, u, df, G, debiased, plain):
    X, y, point = PIXELS[:N] / 16, ODD[:N], {"alpha": n / 64, "lam": lam}
    model = ridge(X, y, intercept)
    found = model.features.resolvent(u, 1.0, 1.0)
    assert (found.df, float(model.rho) * found.unseen) == pytest.approx((df, G), rel=1e-8)
    assert model.solve(**point).test_mse == pytest.approx(debiased, rel=1e-8)
    shown = {row.lhs: row.rhs for row in model.features.equations()}
    root = sp.lambdify([EIGENVALUES, s.u], shown[u_N])(model.features.tables()[EIGENVALUES], u)
    assert root == pytest.approx(0.05, rel=1e-8)

    joint = np.column_stack([X, y])
    joint = np.cov(joint.T) if intercept else joint.T @ joint / N
    exact = hs.Measured(joint[:-1, :-1], joint[:-1, -1], rho=joint[-1, -1])
    models = [hs.Model(features=exact, rho=joint[-1, -1])]
    if N > 5 * 64:  # with fewer, debias=False warns or refuses
        models.append(ridge(X, y, debias=False))
    for model in models:
        assert model.solve(**point).test_mse == pytest.approx(plain, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("rank", [1, 2])
def test_the_stable_form_equals_the_shown_one(rank):
    """On two samples: with one eigenvalue above zero, and at full rank."""
    (e0, e1, a, v), alpha, p = sp.symbols("e0 e1 a v", positive=True), s.alpha, 3
    e0 = e0 if rank == 2 else 0
    tables = {EIGENVALUES[rank - 1 - k]: value for k, value in enumerate([e1, e0][:rank])}
    tables |= {SHARES[rank - 1 - k]: value for k, value in enumerate([a, 1 - a][:rank])}
    rows = Population(np.ones(rank), np.ones(rank), 0, p, 2).equations()
    root, left, df, h = (row.rhs for row in rows)
    u = (root.expr + s.u).subs(root.variable, u_N)
    u, df, h = (
        sp.cancel(e.subs({t_N: left, s.rho: 1}).doit().xreplace(tables).subs(u_N, v - e0))
        for e in (u, df, h)
    )
    shown = Resolvent.plain(df / alpha, h, alpha * u, lambda e: e.diff(v) / (alpha * u.diff(v)))

    kept = (e1 - e0) / (e1 - e0 + v)
    labels, noise = (
        Resolvent.plain(kept / (p * alpha), share * kept, alpha * v, lambda e: e.diff(v) / alpha)
        for share in (a, sp.S.Half)
    )
    stable = without_bias(labels, noise, e0 / u, alpha * u, 2 / (alpha * p))
    assert [sp.factor(mine - theirs) for mine, theirs in zip(stable, shown, strict=True)] == [0] * 7


@pytest.mark.slow
@pytest.mark.parametrize("N, p, intercept", [(60, 8, None), (60, 8, False), (12, 20, True)])
def test_every_evaluator_agrees(N, p, intercept):
    model, point = ridge(*draw(N, p), intercept), {"alpha": 0.5, "lam": 0.02}
    solution = model.solve(**point)
    assert solution.check() >= 10
    assert float(model.solve(**point, digits=25).Q) == pytest.approx(solution.Q, rel=1e-10)
    *_, last = model.iterate(**point, damping=0.3)
    assert last.test_error == pytest.approx(solution.test_error, rel=1e-9)
    module = {}
    exec(model.to_python(), module)
    found = module["solve"](gamma=1, **point)
    assert found["test_error"] == pytest.approx(solution.test_error, rel=1e-7)
    assert "u_{N}" in model.derivation().latex() and "u_N" in repr(model.equations)
    if p > N:
        with pytest.raises(ValueError, match="beyond the reach"):
            module["solve"](2, 1, 1e-3)


@pytest.mark.parametrize("N, p", [(50, 10), (50, 49), (30, 60)])
def test_n_equal_to_N_is_generalised_cross_validation(N, p):
    X, y = draw(N, p)
    model, lams = ridge(X, y), np.geomspace(1e-4, 100, 61)

    def cross_validation(lam):
        residual = np.linalg.inv(X @ X.T + p * lam * np.eye(N))
        return np.mean((residual @ y) ** 2) / (np.trace(residual) / N) ** 2

    expected = np.array([cross_validation(lam) for lam in lams])
    assert model.solve(alpha=N / p, lam=lams).test_mse == pytest.approx(expected, rel=1e-8)
    least, most = model.solve(alpha=N / p, lam=[0, np.inf]).test_mse
    assert least == pytest.approx(model.solve(alpha=N / p, lam=1e-14).test_mse, rel=1e-6)
    assert most == pytest.approx(np.mean(y**2))
    best = model.solve(alpha=N / p, lam="optimal").test_mse
    assert 0.995 * expected.min() < best <= expected.min()
    if p > N:
        assert least == pytest.approx(cross_validation(0), rel=1e-8)


@pytest.mark.slow
def test_pure_noise_is_not_predicted_to_be_learnt():
    rng, N, p = np.random.default_rng(0), 300, 50
    grid = {"alpha": [0.3, 2, 6], "lam": [[0], [0.1], [10]]}
    draws = [(rng.standard_normal((N, p)), rng.standard_normal(N)) for _ in range(20)]
    errors = np.array([ridge(X, y).solve(**grid).test_mse / np.mean(y**2) for X, y in draws])
    scatter = errors.std(axis=0, ddof=1)
    assert np.all(errors > 1 - 3 * scatter)
    white = hs.Model(features=hs.Measured(np.eye(p), np.zeros(p)))
    assert np.all(abs(errors.mean(axis=0) - white.solve(**grid).test_mse) < 3 * scatter / 20**0.5)
    plain = [ridge(X, y, debias=False).solve(**grid).test_mse / np.mean(y**2) for X, y in draws]
    assert np.any(np.mean(plain, axis=0) < 1 - 3 * np.std(plain, axis=0, ddof=1))


@pytest.mark.slow
def test_the_digits_against_held_out_fits():
    pixels = PIXELS - PIXELS.mean(axis=0)
    X = erf(pixels / pixels.std() @ draw_projection(d=64, p=150) / 8)
    grid = {"alpha": [0.2, 0.5, 0.8, 1.25, 2, 4], "lam": [[0.1], [1e-3]]}
    rng, repeats, fits = np.random.default_rng(0), 500, np.zeros((2, 6))
    penalties = 150 * np.array(grid["lam"])[:, :, None] * np.eye(150)
    for _, j in np.ndindex(repeats, 6):
        train, test = np.split(rng.permutation(len(X)), [round(150 * grid["alpha"][j])])
        weights = np.linalg.solve(X[train].T @ X[train] + penalties, X[train].T @ ODD[train])
        fits[:, j] += np.mean((weights @ X.T - ODD)[:, test] ** 2, axis=1) / repeats
    debiased, plain = (ridge(X, ODD, debias=d).solve(**grid).test_mse for d in (True, False))
    assert debiased == pytest.approx(fits, rel=0.06)
    assert np.all(np.max(1 - plain / fits, axis=1) > 0.06)
    once = ridge(X, ODD).simulate(alpha=2, lam=0.1, seeds=2, n_jobs=1)
    assert once.test_error < once.test_mse


@uneven  # one Gaussian field in fifty is doubted
@pytest.mark.slow
@pytest.mark.parametrize("N, p", [(200, 40), (100, 120)])
def test_a_field_gives_the_population_s_error_for_another_loss(N, p):
    values, rng = 1 / np.arange(1, p + 1), np.random.default_rng(0)
    theta = values**0.5 * np.sqrt(0.6 / values.sum())

    def error(features):
        model = hs.Model(features=features, loss="logistic", teacher="sign")
        return model.solve(alpha=0.8 * N / p, lam=0.01).test_error

    debiased, plain = [], []
    for _ in range(12):
        latent = rng.standard_normal((N, p))
        X, nu = latent * values**0.5, latent @ theta + 0.4**0.5 * rng.standard_normal(N)
        X, nu = X - X.mean(axis=0), (nu - nu.mean()) / nu.std()
        debiased.append(error(hs.Measured.from_samples(X, field=nu)))
        plain.append(error(hs.Measured(X.T @ X / N, X.T @ nu / N)))
    truth = error(hs.Measured(np.diag(values), theta * values**0.5))
    allowed = 3 * np.std(debiased, ddof=1) / 12**0.5
    assert abs(np.mean(debiased) - truth) < allowed < truth - np.mean(plain)


@pytest.mark.parametrize("intercept", [None, False])
def test_samples_that_the_user_centred_count_as_one_fewer(intercept):
    """Otherwise the direction that centring removes would pass for one that is fitted exactly."""
    X, y = draw(30, 60)
    point = {"alpha": 29 / 60, "lam": 1e-6}
    centred = ridge(X - X.mean(axis=0), y - y.mean(), intercept).solve(**point).test_mse
    assert centred == pytest.approx(ridge(X, y, True).solve(**point).test_mse * 29 / 30)


@pytest.mark.slow
def test_a_point_beyond_the_reach_of_the_samples_is_refused():
    model = ridge(*draw(30, 60))
    for options in ({"lam": 1e-4}, {"lam": 0}, {"lam": 1e-4, "digits": 18}):
        with pytest.raises(hs.InputError, match=r"alpha=0\.6.* reach .*30 samples.*below 0\.5,"):
            model.solve(alpha=0.6, **options)
    marked = model.solve(alpha=[0.5, 0.6], lam=[[1e-4], [1]], on_failure="mark")
    assert np.isnan(marked.test_mse).tolist() == [[False, True], [False, False]]
    assert marked.regime[0, 1] == "failed"
    X, _ = draw(20, 60)
    best = ridge(X, X[:, 0]).solve(alpha=[0.3, 3], lam="optimal", on_failure="mark")
    assert np.isnan(best.lam).tolist() == np.isnan(best.test_mse).tolist() == [False, True]
    X, _ = draw(30, 60)
    field = hs.Measured.from_samples(X, field=X[:, 0] / X[:, 0].std())
    with pytest.raises(hs.InputError, match="separability is beyond the reach"):
        hs.Model(features=field, teacher="sign", intercept=False).separability()


def test_below_full_rank_a_larger_n_is_in_reach_unless_a_variance_is_negative():
    X, y = draw(200, 20)
    floor = np.linalg.lstsq(X, y)[1][0] / (200 - 20)
    assert ridge(X, y).solve(alpha=1e9, lam=0).test_mse == pytest.approx(floor, rel=1e-8)
    # Labels that are further from the features than chance would put them.
    model = ridge(X, y - X @ np.linalg.lstsq(X, y)[0])
    assert np.all(model.solve(alpha=9, lam=[0, 1, 100]).Q > 0)
    with pytest.raises(hs.InputError, match="beyond the reach"):
        model.solve(alpha=100, lam=0)
    assert model.solve(alpha=100, lam=np.inf).test_mse == pytest.approx(float(model.rho))


@pytest.mark.slow
def test_a_variance_of_exactly_zero_is_solved_or_marked():
    """At n = N, labels with no part along any feature leave the student's field no spread."""
    X, y = draw(200, 20)
    model = ridge(X, y - X @ np.linalg.lstsq(X, y)[0])
    found = model.solve(alpha=10, lam=[0, 1, 100], on_failure="mark")
    solved = found.regime != "failed"
    assert np.isnan(found.Q[~solved]).all()
    assert found.Q[solved] == pytest.approx(found.M[solved] ** 2 / float(model.rho))


def test_about_as_many_samples_as_features_warn_of_the_scatter():
    with pytest.warns(UserWarning, match="58 samples of 50 features.* 50% by chance"):
        ridge(*draw(58, 50))


@pytest.mark.parametrize("debias", [True, False])
def test_a_pickle_keeps_the_choice(debias):
    model = ridge(*draw(60, 8), debias=debias)
    expected = model.solve(alpha=2, lam=0.1).test_mse
    assert pickle.loads(pickle.dumps(model)).solve(alpha=2, lam=0.1).test_mse == expected
