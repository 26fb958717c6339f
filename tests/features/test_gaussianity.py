"""Samples that do not act as Gaussian ones are doubted, and Gaussian ones are not."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer

import hmmsym as hs
from hmmsym.features.measured.gaussianity import Leverage, distance_from_gaussian

X, Y = load_breast_cancer(return_X_y=True)
X, Y = stats.zscore(X), 2.0 * Y - 1
POINT = {"alpha": 2, "lam": 1e-3}
pytestmark = pytest.mark.filterwarnings("error::hmmsym.EquivalenceWarning")


def test_the_breast_cancer_data_have_uneven_leverage():
    model = hs.Model(features=hs.Measured.from_samples(X, Y))
    with pytest.warns(hs.EquivalenceWarning, match=r"leverage.* 0\.75 at alpha=2,.*simulate"):
        predicted = model.solve(**POINT).test_mse
    fits = model.simulate(seeds=100, n_jobs=1, **POINT)
    assert predicted < 0.8 * (fits.test_mse - 3 * fits.stderr.test_mse)
    model.solve(alpha=2, lam=[1e3, np.inf])  # no sample moves such a fit, so nothing is in doubt


@pytest.mark.parametrize("options", [{"lam": [0, 1]}, {"lam": "optimal"}, {"lam": 1, "digits": 18}])
def test_any_kind_of_solution_is_doubted_once(options):
    with pytest.warns(hs.EquivalenceWarning, match="leverage") as caught:
        hs.Model(features=hs.Measured.from_samples(X, Y)).solve(alpha=0.5, **options)
    assert len(caught) == 1


def test_the_table_of_leverage_by_matrix_inversion():
    leverage = Leverage.of(X + 5, hs.Measured.from_samples(X + 5, Y).moments)
    for u in (0, 3e-3, 0.7, 40):
        inverse = np.linalg.inv(X.T @ X / len(X) + u * np.eye(30))
        tau, kept = np.sum(X @ inverse * X, axis=1), np.eye(30) - u * inverse
        excess = tau.var() / tau.mean() ** 2 - 2 * np.sum(kept**2) / kept.trace() ** 2
        expected = kept.trace() / 30 / 2 * excess
        assert leverage.unevenness(2, u) == pytest.approx(expected, rel=3e-3)


def test_a_field_that_is_not_gaussian():
    nu = stats.zscore(X @ np.linalg.lstsq(X, Y)[0])
    distance = stats.kstest(nu, "norm").statistic
    assert distance_from_gaussian(3 * nu) == pytest.approx(distance)
    model = hs.Model(features=hs.Measured.from_samples(X, field=nu), teacher="sign")
    with pytest.warns(hs.EquivalenceWarning, match=f"not Gaussian.* {distance:.3f}.* 0.042,"):
        model.solve(**POINT)


@pytest.mark.slow
@pytest.mark.parametrize("N, p", [(569, 30), (2000, 60), (100, 150)])
def test_gaussian_samples_are_not_doubted(N, p):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((N, p)) / np.arange(1, p + 1) ** 0.5
    grid = {"alpha": np.geomspace(0.05, 0.9 * N / p, 8), "lam": [[0], [0.1], [np.inf]]}
    for target in ({"y": np.sign(A[:, 0])}, {"field": A[:, 0]}):
        model = hs.Model(features=hs.Measured.from_samples(A + 1, **target))
        assert model.features.doubt(model.solve(**grid)) is None
