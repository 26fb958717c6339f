"""Deep random features against one layer, plain root searches and real fits."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq

import hmmsym as hs
from hmmsym.experiments import separable_fraction
from hmmsym.numerics.arithmetic import MP
from hmmsym.symbolic import symbols as s
from tests.fits import FIELDS, agree

TWO = hs.Deep(["tanh", "tanh"], hidden=[2.0])
POINT = {"alpha": 2, "p_over_d": 1.5, "lam": 0.05}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")
@pytest.mark.parametrize("activation", ["tanh", "relu", "identity", "abs"])
@pytest.mark.parametrize("loss, teacher", [("square", "linear"), ("logistic", "logit")])
def test_one_layer_is_the_main_theorem(activation, loss, teacher):
    model = hs.Model(activation, loss=loss, teacher=teacher, noise=0.1)
    grid = {"n_over_d": 3, "p_over_n": [0.1, 0.8, 4, math.inf], "lam": [[0], [1e-3], [1]]}
    plain, deep = (m.solve(**grid) for m in (model, model.replace(features=hs.Deep([activation]))))
    for name in FIELDS:
        assert getattr(deep, name) == pytest.approx(getattr(plain, name), rel=1e-10, abs=1e-13)


@pytest.mark.slow
def test_two_layers_match_an_independent_solver():
    solution = hs.Model(features=TWO, noise=0.1).solve(**POINT)
    assert solution.test_error == pytest.approx(0.430149, abs=5e-7)
    assert solution.check() >= 10


def nested(layers, widths, u):
    """df and h by the recursion as published, with one root search inside another."""
    if not layers:
        return 1 / (1 + u), 1 / (1 + u)
    linear, star = float(layers[-1].k1) ** 2, float(layers[-1].k_star_squared)
    if not linear:
        return star / (star + u), 0
    ratio = widths[-1] / widths[-2]

    def below(log_v):
        return nested(layers[:-1], widths[:-1], math.exp(log_v))

    def excess(log_v):
        return ratio - (u + star) / (linear * math.exp(log_v)) - below(log_v)[0]

    least = math.log((u + star) / (linear * ratio))
    df, h = below(brentq(excess, least - 0.1, least + 20, xtol=1e-14))
    return df / ratio + (1 - df / ratio) * star / (star + u), h


STACKS = [
    (["sign", "relu"], [0.2]),
    (["identity", "2*x", "identity"], [0.5, 0.5]),
    (["identity", "sign", "x^3"], [30, 0.1]),
    (["sign", "abs", "sign"], [2, 3]),
    (["sign", "abs"], [2]),
]


@pytest.mark.parametrize("activations, hidden", STACKS)
@pytest.mark.parametrize("gamma", [0.1, 3])
def test_the_recursion_and_its_slopes(activations, hidden, gamma):
    deep, alpha, w = hs.Deep(activations, hidden=hidden, centre=True), 2, 0.3
    found = deep.resolvent(w, alpha, gamma / alpha)
    expected = nested(deep.layer_kappas, [1, *hidden, 1 / gamma], w / alpha)
    assert (alpha * found.df, found.h) == pytest.approx(expected, rel=1e-10)
    stepped = deep.resolvent(w + 1e-30j, alpha, gamma / alpha)
    df_slope, h_slope = stepped.df.imag * 1e30, stepped.h.imag * 1e30
    assert (found.df_slope, found.h_slope) == pytest.approx((-df_slope, -h_slope), rel=1e-8)
    assert found.df2 == pytest.approx(found.df + w * df_slope, rel=1e-8)
    assert found.spread == pytest.approx(found.h + w * h_slope - found.h**2, rel=1e-8)


@pytest.mark.parametrize("activations, hidden", STACKS)
def test_floats_lose_no_digits_at_the_extremes(activations, hidden):
    deep = hs.Deep(activations, hidden=hidden, centre=True)
    grid = np.broadcast_arrays([[1e-35], [1e-9], [1e9]], [0, 2**-10, 1, 2, 2**10], 1.0)
    with mpmath.workdps(40):
        precise = deep.resolvent(*map(MP.array, grid), MP)
    for ours, theirs in zip(deep.resolvent(*grid), precise, strict=True):
        assert ours == pytest.approx(theirs.astype(float), rel=1e-11, abs=0)


def test_the_equations_shown_are_those_solved():
    equations = [e.subs({s.gamma: 0.5, s.rho: 1}) for e in TWO.equations()]
    values = {}
    for step in TWO.steps()[:-1]:
        for left, right in (row.args for row in step[2][1:3]):
            values[left] = float(right)
    values |= {s.df(s.u): sp.Symbol("df"), s.h(s.u): sp.Symbol("h"), s.u: 0.1}
    system = [(e.lhs - e.rhs).subs(values) for e in equations]
    unknowns = sorted(sp.Tuple(*system).free_symbols, key=str)
    root = dict(zip(map(str, unknowns), sp.nsolve(system, unknowns, [0.5] * 6), strict=True))
    found = TWO.resolvent(0.1, 1.0, 0.5)
    assert (float(root["df"]), float(root["h"])) == pytest.approx((+found.df, +found.h), rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("loss, teacher", [("square", "linear"), ("logistic", "sign")])
@pytest.mark.parametrize(
    "activations, hidden",
    [
        (["tanh", "tanh"], [2]),
        (["relu", "erf", "relu"], [3, 2]),
        (["erf", "sign", "erf", "erf"], [2, 0.75, 1.5]),
    ],
)
def test_real_fits(activations, hidden, loss, teacher):
    features = hs.Deep(activations, hidden=hidden, centre=True)
    agree(hs.Model(features=features, loss=loss, teacher=teacher, noise=0.1), d=120, **POINT)


@pytest.mark.slow
def test_limits_against_real_fits():
    features = hs.Deep(["erf", "relu"], hidden=[2])
    model = hs.Model(features=features, loss="hinge", teacher="sign", intercept=False)
    agree(model, d=80, alpha=1, gamma=0.5, lam=0)
    agree(model, d=80, n_over_d=2, p_over_n=math.inf, lam=0.1)
    alpha = model.separability(gamma=1) * np.array([0.75, 1.33])
    below, above = separable_fraction(model, alpha=alpha, gamma=1, d=80, seeds=8).fraction
    assert below > 0.75 and above < 0.25


@pytest.mark.slow
def test_the_shown_recursion_holds_through_linear_bottlenecks():
    features = hs.Deep(["x", "x", "sign", "sign", "erf"], hidden=[0.5, 0.25, 2, 0.3])
    assert hs.Model(features=features, noise=0.1).solve(**POINT).check() >= 12


def test_it_is_shown_and_pickled():
    model = hs.Model(features=TWO)
    assert "Layer 2" in model.derivation().latex() and r"\tanh" in TWO._repr_latex_()
    copy = pickle.loads(pickle.dumps(model))
    assert copy.solve(**POINT).test_error == model.solve(**POINT).test_error


@pytest.mark.parametrize(
    "activations, hidden, message",
    [
        (["relu", "1"], [2], "constant"),
        (["tanh", "tanh"], [], "hidden must have length 1"),
        (["tanh", "tanh"], [0], "positive"),
        (["0", "tanh"], [1], "constant"),
        ("tanh", [], "must be a list"),
        ([], [], "empty"),
    ],
)
def test_refusals(activations, hidden, message):
    with pytest.raises(hs.InputError, match=message):
        hs.Deep(activations, hidden=hidden)
