"""The errors of a readout with kinks or jumps, for real labels."""

import numpy as np
import pytest
from numpy import inf
from scipy import optimize, stats

import hmmsym as hs
from tests import fits, sweeps

P = {"alpha": 2, "gamma": 0.5, "lam": 0.1}

# Each readout as straight pieces: from, to, value at zero, slope.
READOUTS = {
    "sign(x)": [(-inf, 0, -1, 0), (0, inf, 1, 0)],
    "x + sign(x - 0.3)": [(-inf, 0.3, -1, 1), (0.3, inf, 1, 1)],
    "max(-0.5, min(0.5, x))": [(-inf, -0.5, -0.5, 0), (-0.5, 0.5, 0, 1), (0.5, inf, 0.5, 0)],
}
TEACHERS = {"linear": lambda n: n, "tanh": np.tanh, "relu": lambda n: np.maximum(n, 0)}
TURNING = {"x^2": np.square, "x^3 - x": lambda n: n**3 - n}


def huber_proximal(V, delta):
    """eta - y as straight pieces in omega - y."""
    if delta == inf:
        return [(-inf, inf, 0, 1 / (1 + V))]
    end, push = delta * (1 + V), delta * V
    return [(-inf, -end, push, 1), (-end, end, 0, 1 / (1 + V)), (end, inf, -push, 1)]


def normal_nodes(functions):
    """Nodes and masses of a standard normal, which crowd towards 0 and each function's roots."""
    grid, centres = np.linspace(-11, 11, 2000), [0]
    for function in functions:
        for k in np.flatnonzero(np.diff(function(grid) > 0)):
            centres.append(optimize.brentq(function, grid[k], grid[k + 1], xtol=1e-17))
    steps = np.outer([-1, 1], 0.5 ** np.arange(50))
    edges = np.union1d(grid[::40], np.add.outer(centres, steps))
    nodes, weights = np.polynomial.legendre.leggauss(20)
    half = np.diff(edges)[:, None] / 2
    n = edges[:-1, None] + half * (1 + nodes)
    return n.ravel(), (half * weights * stats.norm.pdf(n)).ravel()


def square_between(lo, hi, offset, slope):
    """The part of E (offset + slope z)^2 from lo < z < hi."""
    mass, at_lo, at_hi = stats.norm.cdf(hi) - stats.norm.cdf(lo), *stats.norm.pdf([lo, hi])
    second = mass + lo * at_lo - hi * at_hi
    return offset**2 * mass + 2 * offset * slope * (at_lo - at_hi) + slope**2 * second


def error(readout, teacher, proximal, point):
    """E (y - readout(eta))^2: in closed form given the teacher's field n, and then over n."""
    sigma = np.sqrt(point.Q - point.M**2)

    def gap(n):
        return point.intercept + point.M * n - teacher(n)

    sharp = [lambda n, end=end: gap(n) - end for _, end, *_ in proximal[:-1]]
    for _, edge, *_ in readout[:-1]:
        lines = [(a, k) for *_, a, k in proximal] + [(a + k * e, 0) for _, e, a, k in proximal[:-1]]
        sharp += [lambda n, a=a - edge, k=k: teacher(n) + a + k * gap(n) for a, k in lines]
    n, masses = normal_nodes(sharp)
    y, total = teacher(n), 0
    for *ends, a, k in proximal:
        first, last = np.clip(np.subtract.outer(ends, gap(n)) / sigma, -40, 40)
        mean, spread = y + a + k * gap(n), k * sigma
        for *window, value, slope in readout:
            lo, hi = np.clip(np.subtract.outer(window, mean) / spread, first, last)
            total += masses @ square_between(lo, hi, y - value - slope * mean, -slope * spread)
    return total


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0.3, inf])
@pytest.mark.parametrize("teacher", TEACHERS)
@pytest.mark.parametrize("readout", READOUTS)
def test_both_errors_hold_over_the_whole_range(readout, teacher, delta):
    loss = f"huber(delta={delta})" if delta < inf else "square"
    model = hs.Model("erf", loss=loss, teacher=teacher, readout=readout)
    points = sweeps.points(8, seed=len(readout + teacher))
    for values in zip(*points.values(), strict=True):
        point = model.solve(**dict(zip(points, values, strict=True)))
        expected = [
            error(READOUTS[readout], TEACHERS[teacher], proximal, point)
            for proximal in ([(-inf, inf, 0, 1)], huber_proximal(point.V, delta))
        ]
        assert [point.test_error, point.train_error] == pytest.approx(expected, rel=1e-9, abs=1e-13)


def test_a_field_close_to_the_teachers_errs_only_in_a_thin_wedge():
    point = hs.Model("identity", readout="sign").solve(alpha=1000, gamma=0.5, lam=1)
    assert 0 < 1 - point.cosine < 1e-3
    assert point.test_error == pytest.approx(2 - 2 * np.sqrt(2 / np.pi) * point.cosine, rel=1e-10)


@pytest.mark.parametrize("lam", [1e-8, 0.1, 1e12, inf])
def test_real_labels_of_a_sign_teacher_cost_four_for_each_wrong_class(lam):
    classifier = hs.Model("erf", teacher="sign")
    as_real = classifier.replace(labels="real", readout="sign")
    found, classes = (model.solve(**P | {"lam": lam}) for model in (as_real, classifier))
    assert found.train_error == pytest.approx(4 * classes.train_error, rel=1e-9)
    assert found.test_error == pytest.approx(4 * classes.test_error, rel=1e-9)


@pytest.mark.parametrize("loss", ["square", "absolute"])
@pytest.mark.parametrize("readout", READOUTS)
def test_an_exact_fit_errs_only_by_its_readout(readout, loss):
    found = hs.Model("erf", loss=loss, readout=readout).solve(alpha=0.5, gamma=0.5, lam=0)
    expected = sum(
        square_between(*np.clip(window, -40, 40), -value, 1 - slope)
        for *window, value, slope in READOUTS[readout]
    )
    assert found.train_error == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("lam", [1e-13, 0])
@pytest.mark.parametrize("noise", [0.01, 1])
@pytest.mark.parametrize("teacher", ["relu", *TURNING])
def test_a_fit_through_noisy_labels_loses_only_what_the_readout_cuts_off(teacher, noise, lam):
    model = hs.Model("erf", teacher=teacher, readout="relu", noise=noise)
    found = model.solve(alpha=0.5, gamma=0.5, lam=lam)
    function = (TEACHERS | TURNING)[teacher]
    n, masses = normal_nodes([function])
    label, deviation = function(n), np.sqrt(noise)
    below_zero = square_between(0 * n - 40, np.clip(-label / deviation, -40, 40), label, deviation)
    assert found.train_error == pytest.approx(masses @ below_zero, rel=1e-9)


@pytest.mark.slow
def test_a_point_that_needs_the_finest_rule_has_a_readout_too():
    model = hs.Model("relu", loss="(x - tanh(y))^2", teacher="x^2", readout="2*x", rho=2)
    found = model.solve(alpha=0.6, gamma=1.5, lam=0.3)
    # The label has mean 2 and variance 8, and is uncorrelated with the field.
    expected = 8 + (2 - 2 * found.intercept) ** 2 + 4 * found.Q
    assert found.test_error == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        {"readout": "x + sign(x)"},
        {"readout": "sign(x - 0.3)", "loss": "log(cosh(y - x))", "noise": "outliers(0.1, 0.1, 2)"},
        {"readout": "relu", "teacher": "relu", "loss": "absolute"},
    ],
)
def test_fits_agree_and_reject_the_plain_readout(arguments):
    model = hs.Model("erf", **arguments)
    measured = fits.agree(model, ("test_error", "train_error"), d=100, **P)
    plain = model.replace(readout=None).solve(**P)
    assert abs(plain.test_error - measured.test_error) > 5 * measured.stderr.test_error


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_a_vanishing_field_sees_only_the_step_of_a_readout(loss):
    sloped = hs.Model("erf", loss=loss, teacher="relu", readout="x + sign(x)")
    nearby, limit = (sloped.solve(**P | {"lam": lam}) for lam in (1e5, inf))
    step = sloped.replace(readout="sign").solve(**P | {"lam": inf})
    assert limit.train_error == pytest.approx(step.train_error, rel=1e-9)
    assert limit.train_error == pytest.approx(nearby.train_error, rel=1e-4)


@pytest.mark.parametrize("readout", ["sign(x)", "x + sign(x)"])
def test_a_field_held_on_a_jump_takes_the_readouts_value_there(readout):
    model = hs.Model("erf", loss="absolute", teacher="relu", readout=readout)
    point = model.solve(**P)
    n, z = stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random_base2(18)).T
    label, untrained = np.maximum(n, 0), point.M * n + np.sqrt(point.Q - point.M**2) * z
    field = np.clip(label, untrained - point.V, untrained + point.V)
    assert np.mean(field == 0) > 0.1
    prediction = np.sign(field) + (readout != "sign(x)") * field
    assert point.train_error == pytest.approx(np.mean((label - prediction) ** 2), rel=1e-3)


@pytest.mark.slow
def test_a_readout_too_steep_for_its_field_is_named_as_the_cause():
    with pytest.raises(hs.ConvergenceError, match="the readout may be too steep"):
        hs.Model("erf", readout="tanh", noise=0.3).solve(alpha=1, gamma=0.5, lam=1e-10)
