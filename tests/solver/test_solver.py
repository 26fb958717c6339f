"""The solver over its whole range: convergence, accuracy, and what it does when it fails."""

import mpmath
import numpy as np
import pytest

import hmmsym as hs
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.numerics.quadrature import RULES
from hmmsym.solver import newton
from hmmsym.solver.state import Points, State
from tests import sweeps

pytestmark = pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")
LOGISTIC = hs.Model("sign", loss="logistic", teacher="sign")
CORNERS = {
    "alpha": np.array([1e-3, 1, 1e3])[:, None, None],
    "gamma": np.array([1e-3, 1, 1e3])[:, None],
    "lam": np.array([1e-10, 1e4]),
}


@pytest.mark.parametrize(("loss", "teacher"), list(sweeps.pairs()))
def test_every_catalogue_pair_converges(loss, teacher):
    count = 4 if teacher in ("logit", "relu", "tanh") else 40
    for features in (
        {"activation": "relu"},
        {"activation": "identity", "projection": "orthogonal"},
    ):
        s = hs.Model(**features, loss=loss, teacher=teacher).solve(**sweeps.points(count))
        assert (s.residual < 1e-7).all()
        assert (s.train_loss >= s.data_loss).all() and (s.data_loss >= 0).all()
        assert (abs(s.cosine) <= 1).all() and (s.test_error >= 0).all()


@pytest.mark.parametrize("loss", ["square", "logistic", "hinge", "exponential"])
@pytest.mark.parametrize("activation", ["sign", "identity"])
def test_the_corners_of_the_range(activation, loss):
    errors = hs.Model(activation, loss=loss, teacher="sign").solve(**CORNERS).test_error
    assert ((errors > 0) & (errors < 0.5)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "alpha", "gamma", "lam"),
    [
        ({"activation": "relu", "noise": 0.1}, 1, 0.5, 1e-10),
        ({"activation": "identity"}, 1e3, 1e-3, 1e-10),
        ({"activation": "identity", "noise": 1}, 1e-3, 1e-3, 1e-10),
        ({"activation": "erf", "loss": "absolute", "noise": 1}, 1, 1e3, 1e-10),
        ({"activation": "identity", "loss": "absolute", "projection": "orthogonal"}, 1, 1, 1e-10),
        ({"activation": "erf", "loss": "hinge", "teacher": "sign"}, 6.444516, 0.5, 1e-10),
        ({"activation": "erf", "loss": "logistic", "teacher": "sign"}, 6.444516, 0.5, 1e-10),
        ({"activation": "identity", "loss": "squared_hinge", "teacher": "sign"}, 1e3, 1e-3, 1e-10),
        ({"activation": "relu", "loss": "exponential", "teacher": "sign(x - 0.7)"}, 1e-3, 1e3, 1e4),
    ],
)
def test_the_hardest_points_agree_with_mpmath(arguments, alpha, gamma, lam):
    assert sweeps.excess(hs.Model(**arguments), {"alpha": alpha, "gamma": gamma, "lam": lam}) < 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"loss": "logistic", "teacher": "sign(x - 0.7)", "noise": 0.1},
        {"loss": "hinge", "teacher": "tanh(x - 1)", "labels": "binary"},
        {"loss": "huber", "teacher": "relu", "noise": 0.2},
        {"loss": "pinball", "noise": 0.2},
        {"loss": "square", "teacher": "relu"},
    ],
)
def test_the_derived_slopes_match_differences(arguments):
    channel = hs.Model("relu", **arguments)._solver.regular.channel

    def averages(V, m, sigma, b):
        with np.errstate(all="ignore"):
            field = State(*np.array([[np.exp(V), m, sigma, b, 0, 0]]).T)
            return channel.averages(field, RULES[3])

    centre = np.array([0.3, 0.8, 0.6, -0.2])
    for k, step in enumerate(1e-5 * np.eye(4)):
        difference = (averages(*centre + step).value - averages(*centre - step).value) / 2e-5
        assert averages(*centre).by_unknown[k] == pytest.approx(difference, abs=1e-8)


def test_a_point_does_not_depend_on_its_neighbours():
    points = sweeps.points(30, seed=3)
    together = LOGISTIC.solve(**points).test_error
    backwards = LOGISTIC.solve(**{k: v[::-1] for k, v in points.items()}).test_error
    alone = [LOGISTIC.solve(**{k: v[i] for k, v in points.items()}).test_error for i in range(30)]
    assert together == pytest.approx(alone, rel=1e-13)
    assert together == pytest.approx(backwards[::-1], rel=1e-13)


@pytest.mark.parametrize(
    "arguments",
    [
        {"activation": "relu", "projection": "orthogonal"},
        {"activation": "erf", "projection": {0.5: 0.5, 1.5: 0.5}},
        {"activation": "selu", "teacher": "sign(x - 0.7)"},
        {"features": hs.Deep(["tanh", "erf"], hidden=[2])},
        {"features": hs.Inputs()},
    ],
)
def test_a_point_alone_is_as_in_an_array_for_each_kind_of_features(arguments):
    model = hs.Model(**{"loss": "logistic", "teacher": "sign"} | arguments)
    rest = {} if isinstance(arguments.get("features"), hs.Inputs) else {"gamma": 0.5}
    together, alone = (model.solve(alpha=alpha, lam=0.01, **rest) for alpha in ([0.5, 3], 3))
    for name in ("test_error", "train_error", "train_loss", "q_w"):
        assert getattr(alone, name) == pytest.approx(getattr(together, name)[1], rel=1e-13)


@pytest.mark.parametrize(
    "arguments",
    [
        {"activation": "relu", "loss": "logistic", "teacher": "sign(x - 0.7)"},
        {"activation": "selu", "loss": "hinge", "teacher": "sign(x - 0.7)"},
        {"activation": "relu", "loss": "huber", "teacher": "relu", "noise": 0.2},
    ],
)
def test_one_newton_step_squares_the_error(arguments):
    """A wrong entry of the Jacobian would leave an error in proportion to the first."""
    system = hs.Model(**arguments)._solver.regular
    at = Points(*np.array([[2], [0.25], [0.1]]))
    with np.errstate(all="ignore"):
        solved = newton.solve(system, at).state
        for push in 1e-5 * np.eye(4)[:, None]:
            near = system.move(solved, push, FLOAT)[0]
            again = newton.iterate(system, near, at, RULES[3], tolerance=0, limit=1).state
            assert np.array(again) == pytest.approx(np.array(solved), rel=2e-9, abs=2e-9)


def test_a_point_that_converged_on_too_coarse_a_rule_is_not_confirmed():
    system, at = LOGISTIC._solver.regular, Points(*np.array([[2], [0.25], [0.1]]))
    with np.errstate(all="ignore"):
        first = newton.start(system, at)
        coarse = newton.iterate(system, first, at, RULES[0], tolerance=1e-3, limit=20)
        fine = newton.iterate(system, first, at, RULES[1], tolerance=1e-4, limit=20)
        assert newton.confirm(system, coarse, at, 2).error > 100 * newton.TOLERANCE
        assert newton.confirm(system, fine, at, 2).error < newton.TOLERANCE


def test_the_slope_of_the_objective_in_lam_is_half_the_squared_norm():
    lam = 0.3 * np.array([1 - 1e-5, 1, 1 + 1e-5])
    s = hs.Model("relu", loss="hinge", teacher="sign(x - 0.7)").solve(alpha=2, gamma=1, lam=lam)
    slope = (s.train_loss[2] - s.train_loss[0]) / (lam[2] - lam[0])
    assert 2 * slope == pytest.approx(s.q_w[1] / 2, rel=1e-6)


def test_scaling_the_loss_and_the_labels_changes_only_the_units():
    plain = hs.Model("erf", loss="absolute", noise=0.3).solve(alpha=2, gamma=0.5, lam=0.1)
    large = hs.Model("erf", loss="1000*abs(y - x)", rho=1e8, noise=0.3e8)
    assert large.solve(alpha=2, gamma=0.5, lam=0.01).test_error == pytest.approx(
        1e8 * plain.test_error, rel=1e-9
    )


@pytest.mark.slow
def test_extreme_scales_give_the_right_answer_or_none():
    point = {"alpha": 2, "gamma": 0.5, "lam": 0}
    for loss in ("(y - x)^2", "abs(y - x)"):
        plain = hs.Model("erf", loss=loss).solve(**point)
        for factor in (1e14, 1e20, 1e40):
            s = hs.Model("erf", loss=f"{factor}*{loss}").solve(**point, on_failure="mark")
            if factor == 1e14 or s.regime != "failed":
                assert (s.Q, factor * s.V) == pytest.approx((plain.Q, plain.V), rel=1e-9)
    with pytest.raises(hs.InputError, match="change their units"):
        hs.Model("erf", rho=1e-60).solve(**point)


def test_the_slow_route_reaches_the_same_point():
    system, at = LOGISTIC._solver.regular, Points(*np.array([[30.0, 1e-3, 1e-7]]).T)
    with np.errstate(all="ignore"):
        followed = newton.polish(system, newton.follow(system, at), at)
        assert np.array(followed.state) == pytest.approx(
            np.array(newton.solve(system, at).state), rel=1e-9
        )


def test_a_failure_names_the_point_or_is_marked():
    point = {"alpha": [1, 1e300], "gamma": 1, "lam": [1, 1e-300]}
    with pytest.raises(hs.ConvergenceError, match=r"alpha=1e\+300, gamma=1, lam=1e-300"):
        LOGISTIC.solve(**point)
    marked = LOGISTIC.solve(**point, on_failure="mark")
    assert list(marked.regime) == ["regular", "failed"]
    assert marked.test_error[0] == LOGISTIC.solve(alpha=1, gamma=1, lam=1).test_error
    assert np.isnan(marked.test_error[1])


def test_digits_read_decimals_exactly_and_leave_mpmath_as_it_was():
    """Plain ridge with no noise has a closed form at alpha = 1."""
    model = hs.Model("identity", projection="orthogonal")
    found = model.solve(alpha=1, gamma=1, lam=[0.1, "1/3"], digits=120)
    assert mpmath.mp.dps == 15
    with mpmath.workdps(130):
        for lam, error in zip(
            (1 / mpmath.mpf(10), 1 / mpmath.mpf(3)), found.test_error, strict=True
        ):
            assert abs(error / mpmath.sqrt(lam / (lam + 4)) - 1) < mpmath.mpf(10) ** -120


@pytest.mark.slow
def test_a_tiny_training_error_gets_its_digits_too():
    """A sample is misfitted where omega < -V, as the hinge's slope is -1 at zero."""
    s = hs.Model("sign", loss="hinge", teacher="sign").solve(alpha=1, gamma=1, lam=0.012, digits=25)
    with mpmath.workdps(40):
        edge, slope = s.V / mpmath.sqrt(s.Q), s.cosine / mpmath.sqrt(1 - s.cosine**2)

        def density(t):
            return 2 * mpmath.npdf(edge + t) * mpmath.ncdf(-slope * (edge + t)) / s.train_error

        assert s.train_error < 1e-20
        assert abs(mpmath.quad(density, [0, 0.25, 0.5, 1, 2, 4, 9]) - 1) < 1e-24


def test_check_counts_the_digits_that_are_right():
    solution = hs.Model("erf", noise=0.25).solve(alpha=2, gamma=0.5, lam=0.1)
    assert 13 <= solution.check() <= 16
    object.__setattr__(solution, "Q", solution.Q * (1 + 3e-7))
    assert solution.check() == 6


@pytest.mark.slow
def test_the_plain_iteration_reaches_the_solution():
    model = hs.Model("relu", loss="logistic", teacher="sign(x - 0.7)")
    point = {"alpha": 2, "gamma": 0.5, "lam": 0.05}
    first, *_, last = model.iterate(**point, damping=0.2)
    solution = model.solve(**point)
    assert first.residual > 0.1 > 1e-12 > last.residual
    for name in ("V", "Q", "M", "intercept", "test_error"):
        assert getattr(last, name) == pytest.approx(getattr(solution, name), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "teacher"),
    [("logistic", "sign"), ("logistic", "tanh(x - 1)"), ("sqrt(1 + (y - x)^2)", "linear")],
)
def test_equally_spaced_nodes_agree_with_gauss_legendre(loss, teacher):
    """The fields run from those that equal steps suit to those that they do not, in one batch."""
    labels = "real" if teacher == "linear" else "binary"
    channel = hs.Model("relu", loss=loss, teacher=teacher, labels=labels)._solver.regular.channel
    rng = np.random.default_rng(0)
    V, size = 10 ** rng.uniform(-2, 2, (2, 40))
    angle = rng.uniform(0.05, 1.5, 40)
    field = State(V, size * np.cos(angle), size * np.sin(angle), 0 * V - 0.3, 0 * V, 0 * V)
    with np.errstate(all="ignore"):
        found, finer = (channel.averages(field, rule).value[:2] for rule in (RULES[2], RULES[4]))
    assert RULES[2].stride and not RULES[4].stride
    assert found == pytest.approx(finer, rel=2e-10)


@pytest.mark.slow
@pytest.mark.parametrize("lam", [0.1, 1e-10])
def test_a_power_just_above_one_tends_to_the_absolute_loss(lam, monkeypatch):
    """Nearly all of its curvature lies within 1e-60 of zero, and floats must find it there."""
    monkeypatch.setattr("hmmsym.solver.sweep.refine", None)
    kinked, *near = (
        hs.Model("erf", loss=loss, noise=0.25).solve(alpha=2, gamma=0.5, lam=lam).test_error
        for loss in ("absolute", "|y-x|^1.0001", "|y-x|^1.0002")
    )
    assert 2 * near[0] - near[1] == pytest.approx(kinked, rel=1e-7)
    assert near[0] != pytest.approx(kinked, rel=1e-6)


def test_a_threshold_ten_thousand_deviations_out_leaves_one_class():
    model = hs.Model("erf", loss="logistic", teacher="sign(x - 1)", rho=1e-8)
    found = model.solve(alpha=2, gamma=0.5, lam=0.1)
    assert found.test_error == pytest.approx(0.5) and pytest.approx(0, abs=1e-15) == found.M
