"""The channel against plain quadrature of its definition, with a plain minimiser inside."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

from hmmsym.definitions.losses import LOSSES, loss
from hmmsym.definitions.teachers import TEACHERS, readout, teacher
from hmmsym.gaussian.implicit import Root
from hmmsym.symbolic.special import OwenT, Phi, WrightOmega
from hmmsym.symbolic.symbols import V0, Delta, M, Q, V, alpha, b, omega, omega0, rho, y
from hmmsym.theory.channel import Channel
from hmmsym.theory.theorem import Psi, hat_equations

# Each loss and teacher again, in NumPy. A binary teacher is P(y = +1), with its breaks.
PLAIN_LOSSES = {
    "square": lambda y, x: (y - x) ** 2 / 2,
    "logistic": lambda y, x: np.logaddexp(0, -y * x),
    "hinge": lambda y, x: np.maximum(0, 1 - y * x),
    "squared_hinge": lambda y, x: np.maximum(0, 1 - y * x) ** 2 / 2,
    "exponential": lambda y, x: np.exp(-y * x),
    "absolute": lambda y, x: abs(y - x),
    "huber": lambda y, x: special.huber(1, y - x),
    "pinball": lambda y, x: np.where(y > x, 0.75 * (y - x), 0.25 * (x - y)),
    "epsilon_insensitive": lambda y, x: np.maximum(0, abs(y - x) - 0.1),
    "(y-x)^2/(1+y^2)": lambda y, x: (y - x) ** 2 / (1 + y**2),
    "log(cosh(y-x))": lambda y, x: np.log(np.cosh(y - x)),
    "(2+y)*max(0, 1-y*x)": lambda y, x: (2 + y) * np.maximum(0, 1 - y * x),
    "(3+y)*(y-x)^2": lambda y, x: (3 + y) * (y - x) ** 2,
    "abs(y-x) + (y-x)^2": lambda y, x: abs(y - x) + (y - x) ** 2,
    "abs(y-x)^1.5": lambda y, x: abs(y - x) ** 1.5,
    "max(0, 1-y*x)^3": lambda y, x: np.maximum(0, 1 - y * x) ** 3,
    "exp(x-y) - x + y": lambda y, x: np.exp(x - y) - x + y,
    "abs(y - x) + abs(x)/2": lambda y, x: abs(y - x) + abs(x) / 2,
    "abs(2*y-x)": lambda y, x: abs(2 * y - x),
}
BINARY = {
    "sign": (lambda v: 1.0 * (v > 0), [0]),
    "logit": (special.expit, []),
    "flipped": (lambda v: np.where(v > 0, 0.9, 0.1), [0]),
    "sign(x - 0.7)": (lambda v: 1.0 * (v > 0.7), [0.7]),
    "sign(x^2 - 1)": (lambda v: 1.0 * (abs(v) > 1), [-1, 1]),
    "Phi(y*(1 - 2*x))": (lambda v: special.ndtr(1 - 2 * v), []),
    "(1 + y*max(-1, min(1, x)))/2": (lambda v: (1 + np.clip(v, -1, 1)) / 2, [-1, 1]),
}
REAL = {
    "linear": (lambda v: v, []),
    "relu": (lambda v: np.maximum(v, 0), [0]),
    "tanh": (np.tanh, []),
    "x^2/4": (lambda v: v**2 / 4, []),
    "1 - x/2": (lambda v: 1 - v / 2, []),
}
READOUTS = {"sign(x - 1/2)": lambda w: np.sign(w - 0.5), "max(0, x)": lambda w: np.maximum(w, 0)}
RHO, POINT = 1.25, {V: 0.75, Q: 0.8, M: 0.6, b: 0.25, alpha: 2}


@cache
def channel(loss_name, teacher_name, noise=0, intercept=False, prediction=None, rho=RHO):
    rule = teacher(teacher_name)
    return Channel(
        loss(loss_name, binary=rule.binary),
        rule,
        readout(prediction, binary=rule.binary).expr,
        rho=sp.nsimplify(rho),
        noise=sp.nsimplify(noise),
        intercept=intercept,
    )


def value(expr, point, digits=7):
    return float(expr.subs({k: sp.nsimplify(v) for k, v in point.items()}).evalf(digits))


def minimiser(plain, label, field, variance):
    """Golden-section search."""
    lo = np.zeros(np.broadcast(label, field).shape) - 25
    width, ratio = 50.0, (np.sqrt(5) - 1) / 2
    for _ in range(48):
        left, right = lo + (1 - ratio) * width, lo + ratio * width
        rise = (right - left) * (left + right - 2 * field) / (2 * variance)
        lo = np.where(rise + plain(label, right) - plain(label, left) > 0, lo, left)
        width *= ratio
    return lo + width / 2


def panels(breaks, order=12):
    edges = np.unique([*np.linspace(-8, 8, 17), *breaks])
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def quadrature(loss_name, teacher_name, noise, point, prediction=None):
    """Sum over a grid of labels and both fields. Derivatives fall on the Gaussian density."""
    binary = teacher_name in BINARY
    rule, breaks = (BINARY | REAL)[teacher_name]
    step = 1 / (500 if binary else 80 if noise else 120)
    field = np.arange(-7, 7, step) + step / 2
    nu, weights = panels(breaks)
    covariance = [[RHO + noise * binary, point[M]], [point[M], point[Q]]]
    pair = np.stack(np.meshgrid(nu, field - point[b], indexing="ij"), axis=-1)
    scores = pair @ np.linalg.inv(covariance)
    mass = np.exp(-(pair * scores).sum(-1) / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))
    mass *= weights[:, None] * step
    if binary:
        labels, chance = np.array([1.0, -1]), np.array([rule(nu), 1 - rule(nu)])
    elif noise:
        labels, spacing = np.linspace(-11, 11, 140, retstep=True)
        chance = spacing * stats.norm.pdf(labels[:, None], rule(nu), np.sqrt(noise))
    else:
        labels, chance = rule(nu), np.eye(len(nu))
    labels, plain = labels[:, None], PLAIN_LOSSES[loss_name]
    prox = minimiser(plain, labels, field, point[V])
    force, joint = (prox - field) / point[V], chance @ mass
    guess = READOUTS[prediction](field) if prediction else np.sign(field) if binary else field
    return {
        "V_hat": -point[alpha] * np.sum(force * (chance @ (mass * scores[..., 1]))),
        "q_hat": point[alpha] * np.sum(force**2 * joint),
        "m_hat": point[alpha] * np.sum(force * (chance @ (mass * scores[..., 0]))),
        "test_error": np.sum(joint * (labels != guess if binary else (labels - guess) ** 2)),
        "force": np.sum(force * joint),
        "Psi": np.sum(joint * (point[V] * force**2 / 2 + plain(labels, prox))),
    }


# Loss, teacher, noise, intercept, whether the hats close.
CASES = [
    ("square", "linear", 0.25, True, True),
    ("square", "sign", 0.25, False, True),
    ("square", "sign(x - 0.7)", 0, True, True),
    ("square", "flipped", 0, False, True),
    ("square", "relu", 0.25, True, True),
    ("square", "x^2/4", 0, True, True),
    ("square", "logit", 0.25, False, False),
    ("square", "tanh", 0, False, False),
    ("(3+y)*(y-x)^2", "sign(x - 0.7)", 0.25, True, True),
    ("absolute", "linear", 0, False, True),
    ("huber", "linear", 0.25, False, True),
    ("pinball", "1 - x/2", 0.25, True, True),
    ("epsilon_insensitive", "linear", 0.25, True, True),
    ("abs(y-x) + (y-x)^2", "linear", 0.25, False, True),
    ("hinge", "sign", 0, False, True),
    ("hinge", "sign", 0.25, True, True),
    ("hinge", "flipped", 0, False, True),
    ("hinge", "sign(x - 0.7)", 0.25, True, True),
    ("hinge", "Phi(y*(1 - 2*x))", 0.25, False, True),
    ("squared_hinge", "sign", 0.25, False, True),
    ("squared_hinge", "sign(x^2 - 1)", 0, True, True),
    ("huber", "sign", 0, False, True),
    ("pinball", "sign", 0, False, True),
    ("(2+y)*max(0, 1-y*x)", "sign", 0, False, True),
    ("hinge", "logit", 0.25, False, False),
    ("hinge", "(1 + y*max(-1, min(1, x)))/2", 0, True, False),
    ("logistic", "sign", 0, False, False),
    ("logistic", "sign(x - 0.7)", 0.25, True, False),
    ("logistic", "logit", 0, False, False),
    ("logistic", "(1 + y*max(-1, min(1, x)))/2", 0, False, False),
    ("exponential", "flipped", 0.25, False, False),
    ("max(0, 1-y*x)^3", "sign", 0, False, False),
    ("huber", "relu", 0.25, True, False),
    ("absolute", "tanh", 0, False, False),
    ("log(cosh(y-x))", "linear", 0.25, False, False),
    ("log(cosh(y-x))", "relu", 0, True, False),
    ("abs(y-x)^1.5", "linear", 0.25, False, False),
    ("exp(x-y) - x + y", "linear", 0.25, True, False),
    ("(y-x)^2/(1+y^2)", "1 - x/2", 0.25, True, False),
    ("(y-x)^2/(1+y^2)", "tanh", 0.25, False, False),
    ("abs(2*y-x)", "relu", 0, False, False),
]


def test_no_catalogue_entry_is_left_out():
    assert set(LOSSES) <= {case[0] for case in CASES}
    assert set(TEACHERS) <= {case[1] for case in CASES}


@pytest.mark.slow
@pytest.mark.parametrize("loss_name, teacher_name, noise, intercept, closed", CASES)
def test_channel_matches_quadrature(loss_name, teacher_name, noise, intercept, closed):
    derived = channel(loss_name, teacher_name, noise, intercept)
    point = POINT | {b: POINT[b] * intercept}
    expected = quadrature(loss_name, teacher_name, noise, point)
    # The grid's own error at a kink is of the order of its step squared.
    tolerance = 2e-6 if teacher_name in BINARY else 1e-5
    for name in ("V_hat", "q_hat", "m_hat", "test_error"):
        assert value(getattr(derived, name), point) == pytest.approx(expected[name], abs=tolerance)
    if intercept:
        force = value(derived.intercept_condition.lhs, point)
        assert force == pytest.approx(expected["force"], abs=tolerance)
    else:
        assert derived.intercept_condition is None
        assert not derived.q_hat.has(b)
    assert derived.closed_form == closed
    hats = sp.Tuple(derived.V_hat, derived.q_hat, derived.m_hat)
    assert hats.has(sp.Integral, Root) != closed
    assert hats.free_symbols <= set(POINT)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{b: 1}, {b: 0}, {b: 0.25, M: -0.3}, {b: 0, V: 1, M: 0}])
def test_owens_formula_where_a_limit_is_zero(changes):
    derived, point = channel("hinge", "sign(x - 0.7)", 0.25, True), POINT | changes
    expected = quadrature("hinge", "sign(x - 0.7)", 0.25, point)
    for name in ("V_hat", "q_hat", "m_hat", "test_error"):
        assert value(getattr(derived, name), point) == pytest.approx(expected[name], abs=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "teacher_name, prediction",
    [("sign", "sign(x - 1/2)"), ("logit", "sign(x - 1/2)"), ("relu", "max(0, x)")]
    + [("linear", "max(0, x)")],
)
def test_error_of_a_chosen_readout(teacher_name, prediction):
    derived = channel("square", teacher_name, 0.25, True, prediction)
    expected = quadrature("square", teacher_name, 0.25, POINT, prediction)["test_error"]
    assert value(derived.test_error, POINT) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("case", [("hinge", "sign(x - 0.7)"), ("logistic", "sign(x - 0.7)")])
def test_hats_are_slopes_of_the_mean_envelope(case):
    derived, step = channel(*case, 0.25, True), 1e-3

    def slope(symbol):
        ends = (POINT | {symbol: POINT[symbol] + sign * step} for sign in (1, -1))
        above, below = (quadrature(*case, 0.25, point)["Psi"] for point in ends)
        return (above - below) / (2 * step)

    slopes = {Psi.diff(symbol): slope(symbol) for symbol in (V, Q, M)}
    for name, formula in zip(("V_hat", "q_hat", "m_hat"), hat_equations().values(), strict=True):
        expected = value(formula.xreplace(slopes), POINT)
        assert value(getattr(derived, name), POINT) == pytest.approx(expected, abs=1e-5)
    assert value(derived.intercept_condition.lhs, POINT) == pytest.approx(-slope(b), abs=1e-5)


@pytest.mark.slow
def test_closed_hats_have_one_potential_to_many_digits():
    """Mixed derivatives of Psi agree, which a slip in any one hat would break."""
    derived = channel("hinge", "sign", 0.25, True)
    slopes = {Q: derived.V_hat / 2, V: -derived.q_hat / 2, M: -derived.m_hat}
    for first, second in ((Q, V), (Q, M), (V, M)):
        one, other = slopes[first].diff(second), slopes[second].diff(first)
        assert value(one, POINT, 15) == pytest.approx(value(other, POINT, 15), rel=1e-13)


def test_ridge_and_the_sign_teacher_by_hand():
    ridge = channel("square", "linear", Delta, False, rho=rho)
    assert ridge.prox == (omega + V * y) / (1 + V)
    assert ridge.V_hat == ridge.m_hat == alpha / (1 + V)
    assert ridge.q_hat == alpha * (rho + Delta + Q - 2 * M) / (1 + V) ** 2
    assert ridge.test_error == rho + Delta + Q - 2 * M
    probit = channel("square", "sign", Delta, False, rho=rho)
    gain = sp.sqrt(2 / (sp.pi * (rho + Delta)))
    assert sp.simplify(probit.m_hat - alpha * gain / (1 + V)) == 0
    assert sp.simplify(probit.q_hat - alpha * (1 + Q - 2 * M * gain) / (1 + V) ** 2) == 0
    assert probit.test_error == sp.acos(M / (sp.sqrt(Q) * sp.sqrt(rho + Delta))) / sp.pi
    assert probit.likelihood == Phi(y * omega0 / sp.sqrt(V0 + Delta))
    assert channel("hinge", "sign").V_hat.has(OwenT)


@pytest.mark.slow
def test_an_implicit_channel_evaluates_to_many_digits():
    """Against the same integral taken over eta, in which omega is explicit."""
    with mp.workdps(30):

        def integrand(eta):
            force = 1 / (1 + mp.exp(eta))
            field = eta - force
            return mp.npdf(field) * mp.ncdf(field * 3 / 4) * force**2 * (1 + force * (1 - force))

        expected = 2 * mp.quad(integrand, mp.linspace(-14, 14, 15), method="gauss-legendre")
        point = {V: 1, Q: 1, M: sp.Rational(3, 5), alpha: 1}
        found = channel("logistic", "sign", rho=1).q_hat.subs(point).evalf(25)
        assert abs(found - expected) < 1e-24


@pytest.mark.slow
@pytest.mark.parametrize("name", PLAIN_LOSSES)
def test_proximal_matches_a_plain_minimiser_in_every_branch(name):
    binary = {case[1] in BINARY for case in CASES if case[0] == name} == {True}
    prox = channel(name, "sign" if binary else "linear").prox
    fields = np.array([-4.5, -1.6, -0.9, -0.5, -0.1, 0.05, 0.35, 0.65, 0.9, 1.6, 4.5])
    for label in (1, -1) if binary else (0.3,):
        at_label = prox.subs({y: sp.nsimplify(label), V: sp.Rational(3, 4)})
        found = [value(at_label, {omega: field}) for field in fields]
        assert found == pytest.approx(minimiser(PLAIN_LOSSES[name], label, fields, 0.75), abs=1e-6)
        if isinstance(at_label, sp.Piecewise):
            taken = {[bool(c.subs(omega, f)) for _, c in at_label.args].index(True) for f in fields}
            assert len(taken) == len(at_label.args)


def test_which_proximals_close():
    implicit = {name for name in LOSSES if channel(name, "sign").prox.has(Root)}
    assert implicit == {"logistic"}
    assert channel("exponential", "sign").prox == omega + y * WrightOmega(sp.log(V) - y * omega)


@pytest.mark.slow
def test_kinks_whose_order_depends_on_the_label_give_only_confirmed_digits():
    name = "abs(y - x) + abs(x)/2"
    expected = quadrature(name, "linear", 0.25, POINT | {b: 0})
    shown = str(channel(name, "linear", 0.25).V_hat.subs(POINT).evalf())
    decimals = len(shown.partition(".")[2])
    assert 2 <= decimals <= 5
    assert float(shown) == pytest.approx(expected["V_hat"], abs=10**-decimals)


@pytest.mark.parametrize("noise", [0, 0.25])
@pytest.mark.parametrize("name", BINARY)
def test_binary_likelihood(name, noise):
    rule, breaks = BINARY[name]
    nu, weights = panels(breaks)
    expected = weights @ (rule(nu) * stats.norm.pdf(nu, 0.3, np.sqrt(0.5 + noise)))
    for label, chance in ((1, expected), (-1, 1 - expected)):
        found = value(channel("square", name, noise).likelihood, {y: label, omega0: 0.3, V0: 0.5})
        assert found == pytest.approx(chance, abs=1e-8)


@pytest.mark.parametrize("name", REAL)
def test_real_likelihood(name):
    rule, breaks = REAL[name]
    point = {omega0: 0.3, V0: 0.5}
    nu, weights = panels(breaks)
    prior = stats.norm(0.3, np.sqrt(0.5))
    expected = weights @ (prior.pdf(nu) * stats.norm.pdf(0.4, rule(nu), 0.5))
    noisy = channel("square", name, 0.25).likelihood
    assert value(noisy, point | {y: 0.4}) == pytest.approx(expected, abs=1e-8)
    # Without noise: the chance of a label between 0.2 and 0.7.
    exact = channel("square", name).likelihood.subs(point)
    nu = prior.ppf((np.arange(200_000) + 0.5) / 200_000)
    found = integrate.fixed_quad(np.vectorize(lambda v: float(exact.subs(y, v))), 0.2, 0.7, n=8)[0]
    assert found == pytest.approx(np.mean(abs(rule(nu) - 0.45) < 0.25), abs=2e-5)


def test_a_flat_teacher_gives_an_atom():
    atom = channel("square", "relu").likelihood.coeff(sp.DiracDelta(y))
    assert atom == Phi(-omega0 / sp.sqrt(V0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss_name, teacher_name, name, good, bad",
    [
        ("huber", "linear", "delta", 1, [-1]),
        ("pinball", "linear", "tau", 0.75, [-0.5, 1.5]),
        ("epsilon_insensitive", "linear", "epsilon", 0.1, [-1]),
        ("hinge", "flipped", "p", 0.1, [-0.5, 1.5]),
    ],
)
def test_symbolic_parameters_carry_their_conditions(loss_name, teacher_name, name, good, bad):
    rule = teacher(teacher_name, params={name: None})
    chosen = loss(loss_name, params={name: None}, binary=rule.binary)
    fixed = channel(loss_name, teacher_name, 0.25)
    free = Channel(chosen, rule, fixed.readout, rho=fixed.rho, noise=fixed.noise, intercept=False)
    (symbol,) = free.q_hat.free_symbols - set(POINT)
    for hat in ("V_hat", "q_hat", "m_hat"):
        found = value(getattr(free, hat), POINT | {symbol: good})
        assert found == pytest.approx(value(getattr(fixed, hat), POINT), rel=1e-7)
    holds = sp.And(*free.conditions)
    assert holds.subs(symbol, good)
    assert not any(holds.subs(symbol, wrong) for wrong in bad)
