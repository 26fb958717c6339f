"""Limits, degenerate phases and the best penalty."""

import math

import mpmath
import numpy as np
import pytest
from scipy import optimize, stats

import hmmsym as hs
from hmmsym.solver.observables import FIELDS
from tests import sweeps

INF = math.inf
QUIET = pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")


def fields(solution, names=FIELDS):
    return {name: getattr(solution, name) for name in names}


@pytest.mark.slow
@QUIET
@pytest.mark.parametrize(("loss", "teacher"), list(sweeps.pairs()))
def test_no_limit_gives_nan(loss, teacher):
    model = hs.Model("relu", loss=loss, teacher=teacher)
    widths = np.array([0.1, 1, 2, INF])[:, None]
    s = model.solve(n_over_d=3, p_over_n=widths, lam=[0, INF])
    assert not np.isnan(list(fields(s).values())).any()
    assert "regular" not in s.regime


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "teacher", "alpha", "regime"),
    [
        ("square", "linear", 0.5, "minimum norm"),
        ("square", "sign", 3, "unpenalised"),
        ("absolute", "relu", 0.7, "minimum norm"),
        ("pinball", "linear", 2, "unpenalised"),
        ("epsilon_insensitive(0.6)", "linear", 1.5, "minimum norm"),
        ("epsilon_insensitive(0.6)", "linear", 9, "unpenalised"),
        ("abs(y - x)^(3/2)", "linear", 0.5, "minimum norm"),
        ("hinge", "sign(x - 0.7)", 2, "max margin"),
        ("squared_hinge", "sign", 2, "max margin"),
        ("logistic", "sign", 9, "unpenalised"),
    ],
)
def test_lam_zero_is_the_limit_from_above(loss, teacher, alpha, regime):
    model = hs.Model("relu", loss=loss, teacher=teacher, noise=0.1)
    limit, near = (model.solve(alpha=alpha, gamma=0.5, lam=lam) for lam in (0, 1e-9))
    names = [name for name in FIELDS if name != "V" or regime == "unpenalised"]
    assert limit.regime == regime
    assert fields(limit, names) == pytest.approx(fields(near, names), rel=1e-5, abs=1e-6)
    assert (limit.V == INF) == (regime != "unpenalised")


def test_the_logistic_limit_has_a_direction_but_no_size():
    model = hs.Model("relu", loss="logistic", teacher="sign(x - 0.7)")
    s, hinge = (m.solve(alpha=1, gamma=1, lam=0) for m in (model, model.replace(loss="hinge")))
    assert (s.Q, s.M, s.q_w, s.test_mse, s.intercept) == (INF, INF, INF, INF, -INF)
    assert (s.train_error, s.train_loss) == (0, 0)
    assert (s.cosine, s.test_error) == pytest.approx((hinge.cosine, hinge.test_error), rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["2^(-y*x)", "-log(Phi(y*x))", "(3 + y)*exp(-1.31159*y*x)"])
def test_every_fast_tail_leads_to_the_same_margin(loss):
    s = hs.Model("sign", loss=loss, teacher="sign").solve(alpha=1, gamma="1/3", lam=0)
    assert s.test_error == pytest.approx(0.27548678, abs=5e-9)


@pytest.mark.slow
def test_a_loss_with_a_power_tail_is_not_passed_off_as_max_margin():
    model = hs.Model("erf", loss="sqrt(1 + x^2) - y*x", teacher="sign")
    assert model.solve(alpha=20, gamma=0.5, lam=0).regime == "unpenalised"
    with pytest.raises(hs.ConvergenceError, match="needs lam > 0"):
        model.solve(alpha=1, gamma=0.5, lam=0)


def test_on_the_interpolation_threshold():
    ridge = hs.Model("erf", noise=0.1).solve(n_over_d=3, p_over_n=1, lam=0)
    assert (ridge.test_error, ridge.Q, ridge.cosine) == (INF, INF, 0)
    assert ridge.regime == "interpolation threshold"
    labels = hs.Model("erf", teacher="sign").solve(alpha=1, gamma=0.5, lam=0)
    assert labels.test_error == pytest.approx(0.5, abs=1e-14)


@pytest.mark.parametrize(("projection", "error"), [("orthogonal", 0), ("gaussian", 1 / 3)])
def test_the_threshold_with_nothing_left_unexplained(projection, error):
    model = hs.Model("identity", projection=projection)
    limit, near = model.solve(alpha=1, gamma=1, lam=[0, 1e-12]).test_error
    assert limit == pytest.approx(error, abs=1e-14)
    assert near == pytest.approx(error, abs=1e-3)


@pytest.mark.slow
def test_either_side_of_the_separability_threshold():
    model = hs.Model("erf", loss="logistic", teacher="sign")
    alpha = model.separability(gamma=0.5) * np.array([1 - 2e-4, 1, 1 + 2e-4])
    s = model.solve(alpha=alpha, gamma=0.5, lam=0)
    assert list(s.regime) == ["max margin", "separability threshold", "unpenalised"]
    assert s.test_error == pytest.approx(s.test_error[1], abs=2e-3)
    cover = model.replace(activation="abs").solve(alpha=2, gamma=1, lam=0)
    assert (cover.test_error, cover.Q) == (0.5, INF)


@pytest.mark.slow
@pytest.mark.parametrize("gamma", [0.1, 0.5])
@pytest.mark.parametrize(("activation", "teacher"), [("erf", "sign"), ("relu", "sign(x - 0.7)")])
def test_rounding_does_not_matter_on_the_separability_threshold(activation, teacher, gamma):
    model = hs.Model(activation, loss="logistic", teacher=teacher)
    threshold = model.separability(gamma=gamma)
    shifts = np.array([-1e-12, -1e-15, -2e-16, 0, 2e-16, 1e-15, 1e-13, 1e-10])
    s = model.solve(alpha=threshold * (1 + shifts), gamma=gamma, lam=0)
    assert set(s.regime) == {"separability threshold"}
    far, near = model.solve(
        alpha=threshold * (1 - np.array([2e-4, 1e-4])), gamma=gamma, lam=0
    ).test_error
    assert s.test_error == pytest.approx(2 * near - far, rel=2e-8)


@pytest.mark.parametrize(("loss", "teacher"), [("huber", "relu"), ("logistic", "sign(x - 0.7)")])
def test_the_kernel_limit_is_the_limit_of_wide_layers(loss, teacher):
    model = hs.Model("relu", loss=loss, teacher=teacher)
    limit, wide = (model.solve(n_over_d=2, p_over_n=p, lam=0.05) for p in (INF, 1e9))
    assert fields(limit) == pytest.approx(fields(wide), abs=1e-7)
    assert (limit.alpha, limit.gamma, limit.q_w, limit.regime) == (0, 0, 0, "kernel limit")


@pytest.mark.parametrize(
    ("loss", "teacher"), [("logistic", "sign"), ("logistic", "sign(x - 0.7)"), ("pinball", "tanh")]
)
def test_an_infinite_penalty_is_the_limit_of_large_ones(loss, teacher):
    model = hs.Model("relu", loss=loss, teacher=teacher)
    limit, large = (model.solve(alpha=2, gamma=0.5, lam=lam) for lam in (INF, 1e7))
    assert fields(limit) == pytest.approx(fields(large), abs=1e-6)
    assert (limit.V, limit.Q, limit.M, limit.q_w) == (0, 0, 0, 0)


@pytest.mark.parametrize("lam", [0, 1e-6, 1, 1e3])
def test_the_constant_predictor(lam):
    model = hs.Model("erf", loss="hinge", teacher="sign(x - 0.7)", intercept=True)
    s = model.solve(alpha=20, gamma=5, lam=lam)
    assert "constant predictor" in s.regime
    assert (s.Q, s.M, s.q_w, s.intercept) == (0, 0, 0, -1)
    rare = stats.norm.sf(0.7)
    assert (s.test_error, s.train_error, s.train_loss) == pytest.approx((rare, rare, 2 * rare))


@pytest.mark.parametrize("digits", [None, 30])
def test_exact_recovery(digits):
    model = hs.Model("identity", loss="absolute", projection="orthogonal")
    s = model.solve(alpha=5, gamma=1, lam=0.1, digits=digits)
    assert (s.regime, s.test_error, s.V, s.Q, s.M) == ("exact recovery", 0, 0, 1, 1)
    assert float(s.train_loss) == pytest.approx(0.1 / (2 * 5), rel=1e-14)


def test_an_undetermined_intercept_warns():
    model = hs.Model("relu", loss="hinge", teacher="sign")
    with pytest.warns(hs.UndeterminedInterceptWarning, match="lam=30"):
        s = model.solve(alpha=2, gamma=0.5, lam=[0.1, 30])
    assert list(s.regime) == ["regular", "undetermined intercept"]
    assert model.replace(intercept=False).solve(alpha=2, gamma=0.5, lam=30).regime == "regular"


def test_degenerate_activations_and_teachers():
    point = {"alpha": 2, "gamma": 0.5, "lam": 0.1}
    blind = hs.Model("abs", loss="logistic", teacher="sign").solve(**point)
    assert (blind.M, blind.test_error) == (0, 0.5)
    constant = hs.Model("2", teacher="relu").solve(**point)
    assert constant.regime == "constant predictor"
    assert constant.intercept == pytest.approx((2 * math.pi) ** -0.5, rel=1e-13)
    assert constant.test_error == pytest.approx(0.5 - 1 / (2 * math.pi), rel=1e-13)
    assert hs.Model("0", teacher="relu").solve(**point).test_error == pytest.approx(0.5, rel=1e-13)
    assert hs.Model("relu", teacher="3").solve(**point).intercept == 3
    with pytest.raises(hs.InputError, match="one class"):
        hs.Model("relu", loss="logistic", teacher="1")


@pytest.mark.slow
def test_the_best_penalty_of_plain_ridge_is_the_noise_over_the_signal():
    model = hs.Model("identity", projection="orthogonal", noise=0.3, rho=2)
    assert model.solve(alpha=[0.1, 1, 30], gamma=1, lam="optimal").lam == pytest.approx(0.15, 2e-6)
    precise = model.solve(alpha=2, gamma=1, lam="optimal", digits=30)
    with mpmath.workdps(40):
        assert abs(precise.lam - mpmath.mpf("0.15")) < 1e-30


def test_the_best_penalty_against_a_plain_minimiser():
    model = hs.Model("sign", loss="logistic", teacher="sign")
    point = {"n_over_d": 3, "p_over_n": 0.4}
    plain = optimize.minimize_scalar(
        lambda decade: model.solve(**point, lam=10**decade).test_error, (-2, 0, 2)
    )
    best = model.solve(**point, lam="optimal")
    assert best.lam == pytest.approx(10**plain.x, rel=1e-4)
    assert best.test_error == pytest.approx(plain.fun, rel=1e-11)


@pytest.mark.slow
def test_the_best_penalty_at_either_end():
    point = {"alpha": [0.5, 2], "gamma": 1, "lam": "optimal"}
    assert list(hs.Model("identity", projection="orthogonal").solve(**point).lam) == [0, 0]
    blind = hs.Model("abs", noise=0.5).solve(**point)
    assert list(blind.lam) == [INF, INF]
    assert blind.test_error == pytest.approx(1.5)
    shifted = hs.Model("erf", teacher="2*x + 1", intercept=True).solve(**point)
    assert shifted.lam == pytest.approx(hs.Model("erf").solve(**point).lam, rel=1e-5)


def test_a_loss_whose_minimiser_moves_with_the_label_interpolates_that_minimiser():
    """Poisson's loss is least at log y, so its fit of least norm is least squares on log y."""
    point = {"alpha": 0.5, "gamma": 0.5, "lam": 0}
    poisson = hs.Model("tanh", loss="exp(x) - y*x", teacher="exp(x/2)").solve(**point)
    ridge = hs.Model("tanh", teacher="x/2").solve(**point)
    assert poisson.regime == "minimum norm"
    found, expected = ([s.Q, s.M, s.q_w] for s in (poisson, ridge))
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("lam", [0.1, 0])
@pytest.mark.parametrize(
    "loss, teacher",
    [("square", "sign"), ("logistic", "sign(x - 0.5)"), ("hinge", "sign"), ("huber", "linear")],
)
def test_a_kernel_with_no_linear_part_still_fits_the_training_set(loss, teacher, lam):
    model = hs.Model("abs", loss=loss, teacher=teacher)
    limit, wide = (model.solve(n_over_d=3, p_over_n=p, lam=lam) for p in (np.inf, 1e7))
    assert limit.Q == 0 and "constant" not in limit.regime
    for name in ("test_error", "train_error", "train_loss"):
        assert getattr(limit, name) == pytest.approx(getattr(wide, name), abs=1e-6)
