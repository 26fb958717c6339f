"""What the first release pickled opens, whole, and still works."""

import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest

POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(Path(__file__).with_name("634e534.pickle").read_bytes())


def test_a_model_solves_to_its_stored_solution(stored):
    again = stored["model"].solve(**POINT)
    assert stored["solution"].test_error == pytest.approx(0.19440362995, abs=1e-11)
    for name, values in stored["solution"].to_dict().items():
        if name not in ("regime", "residual"):
            assert again.to_dict()[name] == pytest.approx(values, rel=1e-9), name


def test_solutions_keep_their_columns_and_their_model(stored):
    curve = stored["curve"]
    given = {name: getattr(curve, name) for name in (*curve.given, "lam")}
    np.testing.assert_allclose(curve.model.solve(**given).test_error, curve.test_error, rtol=1e-9)
    assert all(len(column) == 3 for column in curve.to_dict().values())
    assert "shape (3,)" in repr(curve)


def test_a_simulation_is_drawn_again(stored):
    fits = stored["simulation"]
    given = {name: getattr(fits, name) for name in (*fits.given, "lam")}
    again = fits.model.simulate(**given, d=fits.d, seeds=fits.seeds)
    assert again.test_error == pytest.approx(fits.test_error)
    assert pytest.approx(fits.stderr.Q) == again.stderr.Q


def test_deep_features_solve(stored):
    assert stored["deep"].solve(**POINT).test_error == pytest.approx(0.36187945734, abs=1e-11)
    assert len(stored["deep"].derivation()) > 5


@pytest.mark.parametrize(
    "name, test_mse", [("measured", 1.2088505082635), ("samples", 0.2145267867532)]
)
def test_measured_features_solve_and_simulate(stored, name, test_mse):
    assert stored[name].solve(alpha=2, lam=0.1).test_mse == pytest.approx(test_mse, rel=1e-10)
    assert stored[name].simulate(alpha=4, lam=0.1, seeds=2).test_mse > 0


def test_old_solutions_gain_their_hats(stored):
    for old in (stored["solution"], stored["curve"], stored["precise"]):
        given = {name: getattr(old, name) for name in (*old.given, "lam")}
        new = old.model.solve(**{name: np.asarray(given[name], float) for name in given})
        assert list(old.to_dict()) == list(new.to_dict())
        for name in ("V_hat", "q_hat", "m_hat", "u"):
            assert np.shape(getattr(old, name)) == np.shape(old.V)
            assert np.asarray(getattr(old, name), float) == pytest.approx(getattr(new, name))


def test_digits_are_kept(stored):
    precise = stored["precise"]
    assert mpmath.nstr(precise.test_error, 28) == "0.4504270301360300136935661075"
    assert precise.check() == precise.digits == 30
