"""Steep, narrow and distant formulas get their right value, or a true refusal."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import hmmsym as hs
from tests import random_formulas
from tests.random_formulas import ridge_error

P = {"alpha": 2, "gamma": 0.5, "lam": 0.1}


def moments(function, centre, width, deviation=1):
    """E f, E[z f] and E f^2 by adaptive quadrature, told where f changes."""
    points = np.clip((centre + width * np.array([-30, -6, -1, 0, 1, 6, 30])) / deviation, -11, 11)

    def mean(g):
        def integrand(z):
            return g(z, function(deviation * z)) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

        return integrate.quad(
            integrand, -12, 12, points=points, epsabs=1e-14, epsrel=1e-13, limit=400
        )[0]

    return mean(lambda z, f: f), mean(lambda z, f: z * f), mean(lambda z, f: f * f)


@pytest.mark.slow
@pytest.mark.parametrize(
    "activation, arguments, expected",
    [
        ("relu", {"teacher": "tanh(50*(x-1))"}, 0.4668904197),
        ("relu", {"teacher": "erf(5*(x-0.3))"}, 0.5290543603),
        ("erf", {"teacher": "erf(x-12)", "rho": 144}, 0.9800363634),
        ("relu(x-10)", {"noise": 0.1}, 1.1),
        ("1e-9*tanh(x)", {"noise": 0.1}, 1.1),
        (
            "relu",
            {"teacher": "erf(5*(x-0.3))", "loss": "logistic", "labels": "binary"},
            0.2299121640,
        ),
    ],
)
def test_values_found_by_other_routes(activation, arguments, expected):
    assert hs.Model(activation, **arguments).solve(**P).test_error == pytest.approx(
        expected, abs=1e-10
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "teacher, function, centre, width, rho",
    [
        ("exp(-20*x^2)", lambda x: np.exp(-20 * x**2), 0, 0.2, 1),
        ("Phi(x-15)", lambda x: special.ndtr(x - 15), 15, 1, 225),
        ("exp(-100*(x-1)^2)", lambda x: np.exp(-100 * (x - 1) ** 2), 1, 0.1, 1),
        ("x*exp(-20*x^2)", lambda x: x * np.exp(-20 * x**2), 0, 0.2, 1),
        ("x*exp(-x^4*5)", lambda x: x * np.exp(-5 * x**4), 0, 0.5, 1),
        (
            "exp(-1e6*(tanh(x) - 0.5)^2)",
            lambda x: np.exp(-1e6 * (np.tanh(x) - 0.5) ** 2),
            np.arctanh(0.5),
            1e-3,
            1,
        ),
    ],
)
def test_ridge_sees_three_moments_of_any_teacher(teacher, function, centre, width, rho):
    expected = ridge_error(*moments(function, centre, width, rho**0.5), activation="relu", **P)
    found = hs.Model("relu", teacher=teacher, rho=rho).solve(**P)
    assert found.test_error == pytest.approx(expected, rel=1e-9)


def test_a_distant_bump_is_not_an_even_teacher():
    model = hs.Model("erf", teacher="exp(-(x-116000)^2/(2*3810^2))", rho=1e10)
    bump = moments(lambda x: np.exp(-((x - 116000) ** 2) / (2 * 3810**2)), 116000, 3810, 1e5)
    found, fits = model.solve(**P), model.simulate(**P, d=60, seeds=8)
    assert found.test_error == pytest.approx(ridge_error(*bump, activation="erf", **P), rel=1e-9)
    assert abs(fits.M - found.M) < 3 * fits.stderr.M < fits.M  # an even teacher has M = 0


def test_a_saturated_probit_teacher_is_its_noisy_step():
    smooth = hs.Model("erf", loss="logistic", teacher="Phi(20*(x-1))", labels="binary").solve(**P)
    step = hs.Model("erf", loss="logistic", teacher="sign(x-1)", noise="1/400").solve(**P)
    assert smooth.test_error == pytest.approx(step.test_error, rel=1e-10)
    assert smooth.test_error == pytest.approx(0.37617, abs=1e-5)


@pytest.mark.slow
def test_a_steep_sigmoid_teacher_agrees_with_fits_that_reject_a_symmetric_one():
    model = hs.Model("relu", loss="logistic", teacher="sigmoid(100*(x-1))", labels="binary")
    fits = model.simulate(**P, d=100, seeds=12)
    margin = 3 * fits.stderr.test_error + 0.003
    assert abs(model.solve(**P).test_error - fits.test_error) < margin
    assert abs(model.replace(intercept=False).solve(**P).test_error - fits.test_error) > margin


def test_an_intercept_helps_a_saturated_teacher_with_an_offset():
    model = hs.Model("erf", teacher="erf(5*(x-0.3))")
    assert model.replace(intercept=True).solve(**P).intercept == pytest.approx(
        -special.erf(1.5 / np.sqrt(51)), rel=1e-10
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "activation, function, centre, width",
    [
        ("tanh(3000x)", lambda x: np.tanh(3000 * x), 0, 1 / 3000),
        ("tanh(2400x)", lambda x: np.tanh(2400 * x), 0, 1 / 2400),
        ("tanh(x/1e-4)", lambda x: np.tanh(1e4 * x), 0, 1e-4),
        ("x*tanh(3000x)", lambda x: x * np.tanh(3000 * x), 0, 1 / 3000),
        (
            "logcosh(3000x)/3000",
            lambda x: (np.logaddexp(3000 * x, -3000 * x) - np.log(2)) / 3000,
            0,
            1 / 3000,
        ),
        ("tanh(1000*(x-1.3))", lambda x: np.tanh(1000 * (x - 1.3)), 1.3, 1e-3),
    ],
)
def test_a_steep_activation_is_not_a_straight_line(activation, function, centre, width):
    found, (mean, slope, square) = hs.kappas(activation), moments(function, centre, width)
    ours = [float(k) for k in (found.k0, found.k1, found.k_star_squared)]
    assert ours == pytest.approx([mean, slope, square - mean**2 - slope**2], abs=1e-11)


def test_a_steep_tanh_solves_as_the_sign_nearly_does():
    steep, sharp = (hs.Model(sigma).solve(**P).test_error for sigma in ("tanh(3000x)", "sign"))
    assert steep == pytest.approx(sharp, rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss, hinge",
    [
        ("log(1+exp(-(2+y)*y*x))", "max(0,1-(2+y)*y*x)"),
        ("exp(-2x) if y>0 else exp(x)", "max(0, 1 - 2x) if y > 0 else max(0, 1 + x)"),
        ("-log(Phi((2+y)*y*x))", "max(0,1-(2+y)*y*x)"),
        (
            "softplus(-1.23457x) + softplus(-3x) if y>0 else exp(x + 5)",
            "max(0, 1 - 1.23457x) if y > 0 else max(0, 1 + x)",
        ),
    ],
)
def test_classes_keep_margins_in_proportion_to_their_decay(loss, hinge):
    at = {"alpha": 1, "gamma": 0.5, "lam": 0}
    found, hard = (
        hs.Model("relu", loss=f, teacher="sign(x-0.7)").solve(**at) for f in (loss, hinge)
    )
    assert found.test_error == pytest.approx(hard.test_error, rel=1e-9)
    assert abs(found.test_error - 0.234471) > 1e-3  # equal margins


@pytest.mark.slow
def test_classes_that_decay_in_different_ways_have_no_limit_here():
    model = hs.Model("erf", loss="softplus(-x) if y > 0 else -log(Phi(-x))", teacher="sign")
    with pytest.raises(hs.ConvergenceError, match="needs lam > 0"):
        model.solve(alpha=1, gamma=0.5, lam=0)


WIDE = {
    "alpha": [2, 1, 0.01, 300, 3],
    "gamma": [0.5, 0.3, 0.1, 0.01, 1],
    "lam": [0.1, 1e-10, 1e-6, 1e-8, 1e4],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "spelling, plain",
    [
        ("-(1+y)/2*log(sigmoid(x))-(1-y)/2*log(1-sigmoid(x))", "logistic"),
        ("-(1+y)/2*log(1/(1+exp(-x)))-(1-y)/2*log(1-1/(1+exp(-x)))", "logistic"),
        ("-(1+y)/2*log(exp(x)/(1+exp(x)))-(1-y)/2*log(1-exp(x)/(1+exp(x)))", "logistic"),
        ("log(1 + exp(x)) - (1+y)*x/2", "logistic"),
        ("log(2*cosh(x/2)) - y*x/2", "logistic"),
        ("log(exp(x/2) + exp(-x/2)) - y*x/2", "logistic"),
        ("-log((1+y*tanh(x))/2)", "log(1 + exp(-2*y*x))"),
        ("-log((1+erf(y*x/sqrt(2)))/2)", "-log(Phi(y*x))"),
        ("-log(erfc(-y*x/sqrt(2))/2)", "-log(Phi(y*x))"),
        ("-(1+y)/2*log(Phi(x)) - (1-y)/2*log(1-Phi(x))", "-log(Phi(y*x))"),
    ],
)
def test_textbook_spellings_solve_as_the_plain_one(spelling, plain):
    found, expected = (hs.Model("erf", loss=f, teacher="sign") for f in (spelling, plain))
    for at in (WIDE, {"alpha": 1, "gamma": 0.5, "lam": 0}):
        for name in ("test_error", "train_loss"):
            ours, other = (getattr(model.solve(**at), name) for model in (found, expected))
            assert ours == pytest.approx(other, rel=1e-9)
    fits = [model.simulate(**P, d=20, seeds=2).train_loss for model in (found, expected)]
    assert fits[0] == pytest.approx(fits[1], rel=1e-8)


def test_probit():
    found = hs.Model("erf", loss="-log(erfc(-y*x/sqrt(2))/2)", teacher="sign").solve(**P)
    assert found.test_error == pytest.approx(0.17250103, abs=1e-8)


ZERO_ONE = "-y*log(sigmoid(x))-(1-y)*log(1-sigmoid(x))"


@pytest.mark.slow
def test_cross_entropy_takes_probabilities_as_labels():
    found, expected = (
        hs.Model("erf", loss=loss, teacher="sigmoid(2x)").solve(**P)
        for loss in (ZERO_ONE, "softplus(x) - y*x")
    )
    assert found.cosine == pytest.approx(expected.cosine, rel=1e-9)
    assert found.train_loss == pytest.approx(expected.train_loss, rel=1e-9)


@pytest.mark.parametrize(
    "loss", [ZERO_ONE, "softplus(x) - y*x", "-y*log(Phi(x)) - (1-y)*log(1-Phi(x))"]
)
def test_cross_entropy_for_labels_0_and_1_is_told_how_to_write_it(loss):
    with pytest.raises(hs.InputError, match=r"they are -1 and \+1; put \(1 \+ y\)/2"):
        hs.Model("erf", loss=loss, teacher="sigmoid(2x)", labels="binary")


@pytest.mark.parametrize(
    "loss, arguments",
    [
        ("log(1+((y-x)/5000)^2)*5000^2", {"rho": 1e8}),
        ("1-exp(-((y-x)/1e4)^2)", {"rho": 1e8, "noise": 1e8}),
        ("1e-14*log(1+(y-x)^2)", {}),
        ("log(1+exp(-y*x))+1e-3*exp(-1e6*(y*x-1)^2)", {"teacher": "sign"}),
        ("(y-x)^2 + 1e-9*sin(1e6*x)", {}),
        ("(y-x)^2*(1 - 2*exp(-1e6*(y - 3)^2))", {}),
        ("(y-x)^2*(1e4 - y)", {"rho": 1e8}),
        ("(y-x)^2 - 1e-40*abs(y-x)", {}),
    ],
)
def test_a_loss_that_bends_down_at_any_scale_is_refused(loss, arguments):
    with pytest.raises(hs.InputError, match="not convex"):
        hs.Model("erf", loss=loss, **arguments)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"teacher": "tanh(x) + 2*exp(-1e8*(x-1)^2)", "labels": "binary"}, r"leaves \[-1, 1\]"),
        ({"teacher": "x/1e5", "labels": "binary"}, r"leaves \[-1, 1\]"),
        ({"teacher": "sqrt(1e4 - x)", "rho": 1e8}, "finite real"),
        ({"teacher": "1/(tanh(x/1e5) - 0.5)"}, "finite real"),
        ({"teacher": "sigmoid(y*x) + exp(-1e8*(x-1)^2)/10"}, "add up to 1"),
        ({"teacher": "sign(x + 9*exp(-1e8*(x+2)^2))"}, "cannot find exactly where"),
        ({"teacher": "sign(x - 5000*tanh(x))"}, "cannot find exactly where"),
        ({"teacher": "exp(x^2/1e8)", "rho": 1e8}, "teacher"),
    ],
)
def test_a_teacher_s_fault_is_found_wherever_it_lies(arguments, cause):
    with pytest.raises(hs.InputError, match=cause):
        hs.Model("erf", **arguments).solve(**P)


@pytest.mark.slow
def test_a_distant_threshold_keeps_the_meaning_of_a_binary_teacher():
    near = hs.Model("erf", teacher="tanh(1000*(x + 0.5))", labels="binary")
    far = hs.Model("erf", teacher="tanh(x/10 + 500)", labels="binary", rho=1e8)
    assert far.solve(**P).test_error == pytest.approx(near.solve(**P).test_error, rel=1e-9)


def test_the_sign_teacher_has_no_scale():
    usual, huge = (hs.Model("erf", loss="hinge", teacher="sign", rho=rho) for rho in (1, 1e300))
    assert huge.solve(**P).test_error == pytest.approx(usual.solve(**P).test_error, rel=1e-9)


def test_huber_sees_a_narrow_bump_in_the_teacher():
    """With a width that no residual reaches, Huber's loss is the square loss by quadrature."""
    wide, square = (
        hs.Model("erf", loss=loss, teacher="x+exp(-1000*(x-1)^2)").solve(**P)
        for loss in ("huber(delta=40)", "square")
    )
    assert wide.test_error == pytest.approx(square.test_error, rel=1e-9)
    assert (
        hs.Model("erf", loss="huber", teacher="x+exp(-1000*(x-1)^2)").solve(**P).regime == "regular"
    )


@pytest.mark.parametrize("teacher", ["exp(3x)", "x + 1e17*relu(x - 12)"])
def test_labels_far_out_in_the_tail_count_in_the_training_error(teacher):
    """Under a heavy penalty the student stays near zero, so training and test errors agree."""
    found = hs.Model("erf", loss="huber", teacher=teacher).solve(alpha=2, gamma=0.5, lam=1e12)
    assert found.train_error == pytest.approx(found.test_error, rel=1e-9)


def test_a_narrow_bend_of_the_loss_far_from_zero_is_nearly_its_kink():
    smooth, sharp = (
        hs.Model("erf", loss=loss, teacher="sign").solve(**P).test_error
        for loss in ("softplus(1e6*(3 - y*x))/1e6", "max(0, 3 - y*x)")
    )
    assert smooth == pytest.approx(sharp, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "exponential", "hinge", "squared_hinge"])
@pytest.mark.parametrize(("threshold", "share"), [(14, "7.8e-45"), (25, "3.1e-138")])
def test_a_class_too_rare_to_resolve_is_named(loss, threshold, share):
    with pytest.raises(hs.ConvergenceError, match=f"one class has a share of {share}"):
        hs.Model("relu", loss=loss, teacher=f"sign(x-{threshold})").solve(**P)


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [8, 10])
def test_the_intercept_for_a_very_rare_class_is_its_log_odds(threshold):
    model = hs.Model("relu", loss="logistic", teacher=f"sign(x-{threshold})")
    with pytest.warns(hs.UndeterminedInterceptWarning):
        found = model.solve(**P)
    assert found.intercept == pytest.approx(special.log_ndtr(-threshold), rel=1e-11)


def test_numpy_set_to_raise_changes_nothing():
    with np.errstate(all="raise"):
        model = hs.Model("x*sigmoid(2x)", loss="softplus(-y*x)", teacher="sign(x-0.1)")
        found = model.solve(**P).test_error
        assert hs.Model("erf", loss="sqrt(1+x^2) - y*x/2", teacher="logit").solve(**P).Q > 0
    assert found == model.replace(loss="logistic").solve(**P).test_error


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(40), 996, 1203])
def test_seeded_formulas_agree_with_routes_that_take_no_shortcut(seed):
    description, results = random_formulas.draw(seed)
    assert random_formulas.agree(*results()), description


def test_a_narrow_bump_in_the_readout_counts():
    found = hs.Model("erf", readout="x + 30*exp(-1e6*(x - 0.7)^2)").solve(**P)
    # Given the field, the label is Gaussian, so the error is one integral over the field.
    slope = found.M / found.Q

    def miss(x):
        return x + 30 * np.exp(-1e6 * (x - 0.7) ** 2) - slope * x

    expected = 1 - slope * found.M + moments(miss, 0.7, 1e-3, found.Q**0.5)[2]
    assert found.test_error == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("width", [0.03, 0.001])
def test_a_narrow_bump_in_the_readout_counts_where_the_loss_turns_straight(width):
    delta, readout = 0.3, f"x + 3*exp(-((x - 0.7)/{width})^2)"
    found = hs.Model("erf", loss=f"huber(delta={delta})", readout=readout).solve(**P)
    V, Q, M = found.V, found.Q, found.M
    law = stats.multivariate_normal([0, 0], [[1, M], [M, Q]])

    def gauss(*edges):
        nodes, weights = np.polynomial.legendre.leggauss(80)
        half, middle = np.diff(edges)[:, None] / 2, np.add(edges[1:], edges[:-1])[:, None] / 2
        return (middle + half * nodes).ravel(), (half * weights).ravel()

    # In the trained field and its residual, the bump and the loss's joints lie along the axes.
    field, d_field = gauss(-9, 0.7 - 7 * width, 0.7 + 7 * width, 9)
    residual, d_residual = gauss(-6, -delta, delta, 6)
    field, residual = np.meshgrid(field, residual, indexing="ij")
    untrained = field - V * np.clip(residual, -delta, delta)
    density = law.pdf(np.dstack([field + residual, untrained])) * (1 + V * (abs(residual) < delta))
    miss = residual - 3 * np.exp(-(((field - 0.7) / width) ** 2))
    assert found.train_error == pytest.approx(d_field @ (density * miss**2) @ d_residual, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("inside", ["x + exp(-1e6*(x - 1)^2)", "x/(1 + x^2)^5", "(1 + x/9)^20"])
def test_a_steep_curve_inside_tanh_has_a_formula_for_its_error(inside):
    model = hs.Model("erf", readout=f"tanh({inside})")
    found, formula = model.solve(**P), model.channel.test_error
    overlaps = {symbol: getattr(found, symbol.name) for symbol in formula.free_symbols}
    assert float(formula.subs(overlaps).evalf(8)) == pytest.approx(found.test_error, rel=1e-7)


@pytest.mark.parametrize("noise", [0, "student(k=3)"])
@pytest.mark.parametrize(
    ("teacher", "error"),
    [
        pytest.param("sin((1 + x/9)^20)", hs.ConvergenceError, marks=pytest.mark.slow),
        ("abs(x)^(-1/2) if x != 0 else 0", hs.InputError),
    ],
)
def test_a_teacher_without_a_variance_is_not_called_an_activation(teacher, error, noise):
    with pytest.raises(error, match="teacher") as refusal:
        hs.Model("erf", loss="huber", teacher=teacher, noise=noise).solve(**P)
    assert "activation" not in str(refusal.value)


def test_a_penalty_lost_in_rounding_is_refused_with_its_remedy():
    with pytest.raises(hs.ConvergenceError, match="use lam=inf"):
        hs.Model("relu").solve(alpha=2, gamma=0.5, lam=1e200)


def test_a_narrow_weight_on_some_labels_counts():
    """Under a heavy penalty the field is zero, so the loss is a mean over the label alone."""
    model = hs.Model("erf", loss="(y - x)^2*(1 + 100*exp(-1e6*(y - 0.7)^2))")
    expected = moments(lambda y: y**2 * (1 + 100 * np.exp(-1e6 * (y - 0.7) ** 2)), 0.7, 1e-3)[0]
    assert model.solve(alpha=2, gamma=0.5, lam=1e13).data_loss == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_an_odd_formula_that_cannot_be_proved_odd_takes_the_general_way():
    hidden, shown = "2*atan(exp(x)) - pi/2", "atan(sinh(x))"
    assert hs.kappas(hidden).k0 == 0
    found, expected = (
        hs.Model("relu", loss="huber", teacher=f).solve(**P) for f in (hidden, shown)
    )
    assert found.test_error == pytest.approx(expected.test_error, rel=1e-9)


def test_a_fast_wave_is_integrated_or_refused():
    """Its labels are all but independent of the field, so any fast wave gives the same errors."""
    slower, faster = (hs.Model("erf", teacher=f"sin({k}x)").solve(**P) for k in (20, 100))
    assert faster.train_error == pytest.approx(slower.train_error, rel=1e-9)
    with pytest.raises(hs.ConvergenceError, match="varies too quickly"):
        hs.Model("erf", teacher="sin(3000x)").solve(**P)


def test_a_narrow_bump_inside_tanh_compiles():
    bumpy, plain = (hs.Model("erf", readout=f"tanh(x + {h}*exp(-1e6*(x - 1)^2))") for h in (1, 0))
    assert 0 < abs(bumpy.solve(**P).test_error - plain.solve(**P).test_error) < 1e-3
