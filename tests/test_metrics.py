"""The metrics beyond the test error: reference values, brute quadrature, limits and real fits."""

import pickle
from math import inf
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import hmmsym as hs
from hmmsym.solver.metrics import TUNABLE
from tests.fits import BIAS

POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}
OF_CLASSES = ("test_loss", "auc", "class_errors", "calibration_error", "balanced_error")
SHIFTED_LOGIT = {"teacher": "sigmoid(x - 1)", "labels": "binary", "rho": 4}
LOGISTIC = {"loss": "logistic", "teacher": "sign"}
UNBALANCED = hs.Model("relu", loss="logistic", teacher="sign(x - 0.7)")

# From a solver that shares no code with this one: the loss, AUC, each class's error, calibration.
REFERENCE = [
    (
        {"activation": "erf", "intercept": True, "loss": "logistic", **SHIFTED_LOGIT},
        (2, 0.5, 0.03),
        (0.587476432, 0.759032915, 0.464914025, 0.185538802, 0.0856536664),
    ),
    (
        {"activation": "erf", "intercept": True, "loss": "hinge", "teacher": "sign(x - 0.5)"}
        | {"noise": 0.25},
        (2, 0.5, 0.3),
        (0.536315303, 0.827938399, 0.460687572, 0.114661724, 0.0662874871),
    ),
    (
        {"activation": "erf", **LOGISTIC, "noise": 0.2},
        (2, 0.5, 0.1),
        (0.482379027, 0.848909545, 0.236308593, 0.236308593, 0.0228857415),
    ),
    (
        {"activation": "sign", "projection": "orthogonal", "loss": "logistic", "teacher": "logit"},
        (4, 1.5, 1),
        (0.694676545, 0.572169141, 0.448843774, 0.448843774, 0.0538972743),
    ),
    (
        {"activation": "relu", "loss": "logistic", "teacher": "sign(x - 0.7)"},
        (1, 0.25, 0.01),
        (0.341299617, 0.896913131, 0.426166156, 0.0652202746, 0.0325619427),
    ),
    (
        {"activation": "sign", "projection": "orthogonal", "teacher": "sign"},
        (3, 0.5, 0.1),
        (0.354306594, 0.848559043, 0.236621388, 0.236621388, 0.114701828),
    ),
]


def read(result, names=OF_CLASSES):
    return np.hstack([getattr(result, name) for name in names])


@pytest.mark.parametrize(("model", "point", "expected"), REFERENCE)
def test_reference_values(model, point, expected):
    solution = hs.Model(**model).solve(**dict(zip(POINT, point, strict=True)))
    balanced = (expected[2] + expected[3]) / 2
    assert read(solution) == pytest.approx([*expected, balanced], abs=2e-9)


def test_the_curves_by_brute_quadrature():
    s = UNBALANCED.solve(**POINT)
    field, spread = stats.norm(s.intercept, s.Q**0.5), (1 - s.M**2 / s.Q) ** 0.5

    def plus(omega):
        return special.ndtr((s.M * (omega - s.intercept) / s.Q - 0.7) / spread)

    share, thresholds = special.ndtr(-0.7), np.array([-inf, -2, 0.5, inf])
    hits = np.array(
        [integrate.quad(lambda w: plus(w) * field.pdf(w), t, inf)[0] for t in (-2, 0.5)]
    )
    false, true = s.roc(thresholds)
    assert true == pytest.approx([1, *hits / share, 0], abs=1e-8)
    assert false == pytest.approx([1, *(field.sf([-2, 0.5]) - hits) / (1 - share), 0], abs=1e-8)
    confidence = np.array([0.01, 0.5, 0.9])
    assert s.calibration(confidence) == pytest.approx(plus(special.logit(confidence)), abs=1e-12)


def test_the_classes_errors_follow_the_readout():
    s = UNBALANCED.replace(readout="sign(x + 1)").solve(**POINT)
    (false, true), share = s.roc(-1), special.ndtr(-0.7)
    assert s.class_errors == pytest.approx((1 - true, false), abs=1e-12)
    assert s.test_error == pytest.approx(share * (1 - true) + (1 - share) * false, abs=1e-10)


def test_real_labels_by_hand():
    s = hs.Model("relu", loss="pinball(tau=0.9)", noise=0.25).solve(**POINT)
    assert s.excess == pytest.approx(s.test_mse - 0.25, abs=1e-12)
    miss = stats.norm(-s.intercept, (s.test_mse - s.intercept**2) ** 0.5)
    by_hand = 0.9 * miss.expect(lb=0) - 0.1 * miss.expect(ub=0)
    assert s.test_loss == pytest.approx(by_hand, abs=1e-9)
    for name in ("auc", "class_errors", "balanced_error", "calibration_error"):
        assert not hasattr(s, name)
        with pytest.raises(hs.InputError, match=f"{name} needs labels"):
            getattr(s, name)
    with pytest.raises(hs.InputError, match="roc needs labels"):
        s.roc(0)


@pytest.mark.slow
def test_a_loss_whose_mass_is_far_out():
    model = hs.Model("erf", loss="exponential", teacher="sign")
    s = model.solve(alpha=1.5, gamma=0.5, lam=[0.1, 1e-3, 1e-5, 1e-7, 1e-16])
    with np.errstate(over="ignore"):
        by_hand = 2 * np.exp(s.Q / 2 + special.log_ndtr(-s.M))
    assert s.Q[-2] > 400 and by_hand[-1] == inf
    assert s.test_loss == pytest.approx(by_hand, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("activation", "alpha", "gamma"), [("identity", 3, 1), ("erf", 4, 0.1)])
def test_a_loss_whose_mass_lies_beyond_its_last_bend(activation, alpha, gamma):
    model = hs.Model(activation, loss="exponential", teacher="sign")
    s = model.solve(alpha=alpha, gamma=gamma, lam=[1e-5, 1e-8, 1e-9, 1e-10])
    with np.errstate(over="ignore"):
        by_hand = 2 * np.exp(s.Q / 2 + special.log_ndtr(-s.M))
    assert s.test_loss == pytest.approx(by_hand, rel=1e-9)


def test_arrays_broadcast_and_failures_stay_nan():
    model = hs.Model("erf", loss="logistic", teacher="sign")
    s = model.solve(alpha=[[1], [2]], gamma=0.5, lam=[0.1, 1, 10])
    one = model.solve(**POINT)
    assert s.auc.shape == (2, 3) and s.auc[1, 0] == pytest.approx(one.auc, abs=1e-10)
    assert s.roc(np.zeros((4, 1, 1)))[0].shape == (4, 2, 3)
    assert not s.auc.flags.writeable and isinstance(one.auc, float)
    with pytest.raises(hs.InputError, match="do not broadcast"):
        s.calibration([0.1, 0.2])
    with pytest.raises(hs.InputError, match="confidence must lie"):
        s.calibration(1)
    fading = model.replace(loss="sqrt(1 + x^2) - y*x")
    marked = fading.solve(alpha=1, gamma=0.5, lam=[0, 1], on_failure="mark")
    for values in (marked.auc, marked.ensemble(2).test_error, marked.bias_variance().bias):
        assert np.isnan(values).tolist() == [True, False]
    lone = fading.solve(alpha=1, gamma=0.5, lam=0, on_failure="mark")
    assert np.isnan([lone.auc, *lone.bias_variance().terms.values()]).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")
@pytest.mark.parametrize(
    ("loss", "limit", "near"),
    [
        ("hinge", {"alpha": 1, "lam": 0}, {"alpha": 1, "lam": 1e-9}),
        ("logistic", {"alpha": 9, "lam": 0}, {"alpha": 9, "lam": 1e-10}),
        ("logistic", {"lam": inf}, {"lam": 1e9}),
        ("square", {"alpha": 0.5, "lam": 0}, {"alpha": 0.5, "lam": 1e-10}),
        (
            "logistic",
            {"alpha": None, "gamma": None, "n_over_d": 3, "p_over_n": inf},
            {"p_over_n": 1e9},
        ),
    ],
)
def test_a_metric_at_a_limit_is_the_limit_of_the_metric(loss, limit, near):
    model = UNBALANCED.replace(loss=loss, noise=0.1)
    exact, close = model.solve(**POINT | limit), model.solve(**POINT | limit | near)
    names = (*OF_CLASSES, "excess")
    assert read(exact, names) == pytest.approx(read(close, names), abs=1e-6)
    names = ("test_error", "auc", "disagreement", "Q")
    assert read(exact.ensemble(3), names) == pytest.approx(read(close.ensemble(3), names), abs=1e-4)


def test_a_field_that_diverges():
    point = {"alpha": 1, "gamma": 0.5, "lam": 0}
    s, hinge = UNBALANCED.solve(**point), UNBALANCED.replace(loss="hinge").solve(**point)
    assert s.test_loss == s.excess == inf
    assert read(s, OF_CLASSES[1:3]) == pytest.approx(read(hinge, OF_CLASSES[1:3]), abs=1e-9)
    assert s.calibration_error == pytest.approx(s.test_error, abs=1e-9)  # it is always certain
    peak = UNBALANCED.replace(loss="square").solve(**point)
    assert (peak.test_loss, peak.excess, peak.auc) == (inf, inf, pytest.approx(0.5))


def test_fields_with_no_spread():
    model = hs.Model("identity", projection="orthogonal", loss="absolute")
    exact = model.solve(alpha=5, gamma=1, lam=0.1)
    assert (exact.regime, exact.excess, exact.test_loss) == ("exact recovery", 0, 0)
    s = hs.Model("relu", loss="hinge", teacher="sign(x - 2)").solve(alpha=8, gamma=8, lam=1)
    blind = hs.Model("abs", **LOGISTIC, intercept=False).solve(n_over_d=2, p_over_n=inf, lam=1)
    assert s.class_errors == pytest.approx((1, 0), abs=1e-9)
    assert read(blind) == pytest.approx([np.log(2), 0.5, 0.5, 0.5, 0, 0.5], abs=1e-12)


def test_a_good_student_keeps_its_digits():
    model = hs.Model("identity", projection="orthogonal", noise=1e-6)
    s = model.solve(alpha=1e8, gamma=1, lam=0)
    assert s.excess == pytest.approx(1e-6 / (1e8 - 1), rel=1e-8, abs=0)


@pytest.mark.slow
def test_digits():
    model = hs.Model("erf", teacher="sign", noise=0.25)
    s = model.solve(**POINT, digits=30)
    with mpmath.workdps(45):
        auc = 0.5 + 2 / mpmath.pi * mpmath.asin(s.M / mpmath.sqrt(2 * s.Q * 1.25))
        by_hand = [auc, s.test_mse / 2, 1 + s.Q - 2 * s.M, s.test_error]
        found = [s.auc, s.test_loss, s.excess, s.balanced_error]
        assert max(abs(a - b) for a, b in zip(found, by_hand, strict=True)) < 1e-30
    assert pickle.loads(pickle.dumps(s)).auc == s.auc
    with pytest.raises(hs.InputError, match="calibration_error has at most 20 digits"):
        s.calibration_error  # noqa: B018
    fewer = model.solve(**POINT, digits=15).calibration_error
    assert float(fewer) == pytest.approx(model.solve(**POINT).calibration_error, abs=1e-11)


def test_the_first_release_s_solutions_have_them():
    stored = pickle.loads((Path(__file__).parent / "released/634e534.pickle").read_bytes())
    for old in (stored["solution"], stored["curve"], stored["precise"]):
        assert np.asarray(old.excess, float) == pytest.approx(
            np.asarray(1 + old.Q - 2 * old.M + old.intercept**2, float)
        )
    old = stored["solution"]
    assert old.ensemble(1).test_error == pytest.approx(old.test_error)


def test_labels_alone_do_not_give_them():
    X = np.random.default_rng(0).standard_normal((200, 10))
    model = hs.Model(features=hs.Measured.from_samples(X, np.sign(X[:, 0])))
    s = model.solve(alpha=2, lam=0.1)
    for ask in (lambda: s.auc, lambda: s.excess, s.bias_variance):
        with pytest.raises(hs.InputError, match="needs a known teacher"):
            ask()


@pytest.mark.slow
def test_real_fits_have_them_and_reject_a_student_with_no_intercept():
    model = UNBALANCED.replace(noise=0.1)
    point = {"alpha": 2, "gamma": 0.5, "lam": 0.01}
    fits = model.simulate(**point, d=100, seeds=30, n_jobs=1)
    names = (*OF_CLASSES, "excess")
    measured, error = read(fits, names), read(fits.stderr, names)
    right, wrong = (read(m.solve(**point), names) for m in (model, model.replace(intercept=False)))
    allowed = 3 * error + BIAS / fits.d * right
    assert np.all(abs(measured - right) < allowed)
    assert np.sum(abs(measured - wrong) > allowed) >= 6  # the balanced error hardly moves
    assert list(fits.to_dict())[-2:] == ["calibration_error", "calibration_error_stderr"]


def test_what_fits_measure_at_the_edges():
    options = {"alpha": 1, "gamma": 0.5, "d": 50, "seeds": 3, "n_jobs": 1}
    margin = UNBALANCED.simulate(lam=0, n_test=10, **options)
    assert margin.test_loss == margin.excess == margin.stderr.test_loss == inf
    assert 0 <= margin.auc <= 1
    real = hs.Model("erf").simulate(lam=0.1, **options)
    assert real.test_loss == pytest.approx(real.test_mse / 2) and not hasattr(real, "auc")


@pytest.mark.slow
@pytest.mark.parametrize("name", TUNABLE)
def test_the_tuned_penalty_beats_a_grid(name):
    model, ratios = UNBALANCED.replace(noise=0.25), {"alpha": [1, 4], "gamma": 0.5}
    sign = -1 if name == "auc" else 1
    best = model.solve(**ratios, lam="optimal", tune=name)
    grid = model.solve(**ratios, lam=np.geomspace(1e-4, 100, 61)[:, None])
    gain = np.min(sign * getattr(grid, name), axis=0) - sign * getattr(best, name)
    assert np.all(gain > -1e-12) and np.all(gain < 5e-3)


@pytest.mark.slow
def test_tuning_with_digits():
    """Bayes's penalty for linear regression is Delta/rho, whatever the sizes."""
    model = hs.Model(features=hs.Inputs(), noise=0.25)
    best = model.solve(alpha=2, lam="optimal", tune="excess", digits=20)
    assert abs(best.lam - 0.25) < 1e-20


def test_a_bad_tune():
    ridge, ratios = hs.Model("erf"), {"alpha": 2, "gamma": 0.5}
    for tune, words in [("auc", "needs labels"), ("loss", "one of test_error"), ([1], "one of")]:
        with pytest.raises(hs.InputError, match=words):
            ridge.solve(**ratios, lam="optimal", tune=tune)
    with pytest.raises(hs.InputError, match="needs lam='optimal'"):
        ridge.solve(**POINT, tune="excess")
