"""No integral steps over a narrow or distant feature of a typed formula."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hmmsym as hs
from hmmsym.symbolic import symbols as s


def bump(t):
    return np.exp(-1e6 * t**2)


# Each formula again in NumPy, with the place of its feature.
NARROW = {
    "tanh(3000*(x - 1.3))": (lambda t: np.tanh(3000 * (t - 1.3)), 1.3),
    "tanh(x + exp(-1e6*(x - 1)^2))": (lambda t: np.tanh(t + bump(t - 1)), 1),
    "tanh(x) + 1e20*exp(-1e6*(x - 13)^2)": (lambda t: np.tanh(t) + 1e20 * bump(t - 13), 13),
}


def nodes(centre):
    """Gauss-Legendre panels that are fine around one place."""
    edges = np.union1d(np.arange(-20, 20), centre + np.outer([-1, 1], 2.0 ** np.arange(-14, 0)))
    points, weights = np.polynomial.legendre.leggauss(20)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + points)).ravel(), (half * weights).ravel()


@pytest.mark.slow
@pytest.mark.parametrize("text", list(NARROW)[:2])
def test_lambdified_kappas(text):
    (sigma, centre), variance = NARROW[text], sp.Symbol("v", positive=True)
    t, weights = nodes(centre)
    found = sp.lambdify(variance, hs.kappas(text, variance=variance).second_moment)(2.0)
    wanted = weights @ (sigma(t) ** 2 * stats.norm.pdf(t, scale=2**0.5))
    assert found == pytest.approx(wanted, rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("text", NARROW)
def test_a_kernel_and_its_lambdified_series(text):
    (sigma, centre), kernel, r = NARROW[text], hs.kernel(text), 0.8
    t, weights = nodes(centre)
    density = stats.norm.pdf(t) * stats.norm.pdf(t[:, None], r * t, np.sqrt(1 - r**2))
    wanted = (weights * sigma(t)) @ density @ (weights * sigma(t))
    assert kernel(r) == pytest.approx(wanted, rel=1e-10)
    assert sp.lambdify(kernel.r, kernel.expr)(r) == pytest.approx(wanted, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        {"loss": "huber", "teacher": "x + exp(-1e6*(x - 1)^2)", "noise": 0.1},
        {"loss": "huber", "teacher": "tanh(3000*(x - 1.3))", "noise": 0.1},
        {"loss": "hinge", "teacher": "(1 + y*(tanh(x) + exp(-1e6*(x - 1)^2))/2)/2"},
    ],
    ids=lambda arguments: arguments["teacher"],
)
def test_the_shown_channel_and_the_exported_one(arguments):
    model = hs.Model("erf", **arguments)
    at = model.solve(alpha=2, gamma=0.5, lam=0.1)
    shown = [
        model.channel.V_hat,
        model.channel.q_hat,
        model.channel.m_hat,
        model.channel.test_error,
    ]
    wanted = pytest.approx([at.V_hat, at.q_hat, at.m_hat, at.test_error], rel=1e-8)
    assert sp.lambdify((s.alpha, s.V, s.Q, s.M), shown)(2, at.V, at.Q, at.M) == wanted
    exec(model.to_python(), module := {})
    hats = module["hats"](2, at.V, at.Q, at.M, 0)[:3]
    assert [*hats, module["test_error"](at.Q, at.M, 0)] == wanted


def test_the_shown_error_of_a_readout():
    shown, Q, M = hs.Model("erf", readout="x + exp(-1e6*(x - 1)^2)").channel.test_error, 0.8, 0.6
    t, weights = nodes(1)
    guess = t + bump(t - 1)
    wanted = 1 + weights @ (guess * (guess - 2 * t * M / Q) * stats.norm.pdf(t, scale=Q**0.5))
    assert sp.lambdify((s.Q, s.M), shown)(Q, M) == pytest.approx(wanted, rel=1e-10)
