"""The fixed-point system, the paper's form of it, and the derivation as it is shown."""

from functools import cache

import pytest
import sympy as sp

from hmmsym.definitions.activations import activation
from hmmsym.definitions.losses import loss
from hmmsym.definitions.teachers import readout, teacher
from hmmsym.display.steps import Derivation, Step
from hmmsym.errors import InputError
from hmmsym.features.layer.projections import projection
from hmmsym.features.layer.random_layer import RandomLayer
from hmmsym.model import Model
from hmmsym.symbolic import symbols as s
from hmmsym.symbolic.symbols import M, Q, V, gamma, lam, q_w, rho, u, z
from hmmsym.theory import equations as paper
from hmmsym.theory.channel import Channel
from hmmsym.theory.derivation import derivation
from hmmsym.theory.equations import Equations, g, g_prime


@cache
def parts(sigma="erf", ell="square", rule="linear", noise="1/4", matrix="gaussian"):
    features, rule = RandomLayer(activation(sigma), projection(matrix)), teacher(rule)
    channel = Channel(
        loss(ell, binary=rule.binary),
        rule,
        readout(None, binary=rule.binary).expr,
        rho=sp.S.One,
        noise=sp.S(noise),
        intercept=features.uncentred,
    )
    return features, channel


def rules(equations):
    return {equation.lhs: equation.rhs for equation in equations}


def test_paper_form_is_the_ten_published_equations():
    Vs, qs, ms, Vw, qw = paper.V_hat_s, paper.q_hat_s, paper.m_hat_s, paper.V_hat_w, paper.q_hat_w
    X, signal = -z * g + z**2 * g_prime, rho * ms**2 + qs
    expected = {
        Vs: s.kappa1**2 * s.V_hat / gamma,
        qs: s.kappa1**2 * s.q_hat / gamma,
        ms: s.kappa1 * s.m_hat / gamma,
        Vw: s.kappa_star**2 * s.V_hat,
        qw: s.kappa_star**2 * s.q_hat,
        paper.V_s: (1 - z * g) / Vs,
        paper.m_s: rho * ms * (1 - z * g) / Vs,
        paper.q_s: signal * (1 - 2 * z * g + z**2 * g_prime) / Vs**2 - qw * X / ((lam + Vw) * Vs),
        paper.V_w: gamma * (1 / gamma - 1 + z * g) / (lam + Vw),
        q_w: gamma * qw * (1 / gamma - 1 + z**2 * g_prime) / (lam + Vw) ** 2
        - gamma * signal * X / ((lam + Vw) * Vs),
    }
    form = Equations(*parts()).paper_form()
    assert len(form) == 10
    assert rules(form).keys() == expected.keys()
    for left, right in rules(form).items():
        assert sp.cancel(right - expected[left]) == 0
    assert rules(form.definitions)[z] == (lam + Vw) / Vs


def test_the_two_forms_are_equal_for_any_spectrum():
    equations = Equations(*parts())
    general, form = rules(equations), equations.paper_form()
    # df and h for one random layer, with the Stieltjes transform left arbitrary.
    transform, shift = sp.Function("G"), gamma * (u + s.kappa_star**2) / s.kappa1**2
    k = 1 - shift * transform(u)
    df = gamma * k + (1 - gamma * k) * s.kappa_star**2 / (s.kappa_star**2 + u)
    chain = {transform(u).diff(u): -g_prime * shift.diff(u), transform(u): g}
    split, totals = rules(form), rules(form.definitions)
    for overlap in (V, Q, M, q_w):
        one = general[overlap].subs({s.df(u): df, s.h(u): rho * k}).doit().xreplace(chain)
        other = totals.get(overlap, overlap).xreplace(split).subs(z, totals[z]).xreplace(split)
        assert sp.cancel(sp.together(one.subs(u, general[u]) - other)) == 0


def test_paper_form_needs_a_linear_part():
    with pytest.raises(InputError, match="kappa_1"):
        Equations(*parts("abs")).paper_form()


@pytest.mark.slow
def test_iterating_the_shown_equations_gives_the_reference_error():
    """erf features, ridge, alpha = 2, gamma = 1/2, lambda = 1/10: fits give 0.454 +- 0.003."""
    features, channel = parts()
    equations = Equations(features, channel)
    known = {s.alpha: 2, gamma: sp.S.Half, lam: sp.Rational(1, 10)}
    for equation in equations.definitions:
        known[equation.lhs] = equation.rhs.xreplace(known).subs(known)
    state = dict.fromkeys(rules(equations), 0.0) | {V: 1.0, Q: 0.5, M: 0.1}
    steps = [(e.lhs, sp.lambdify(list(state), e.rhs.subs(known).doit())) for e in equations]
    for _ in range(200):
        for left, update in steps:
            state[left] = update(*state.values())
    assert float(channel.test_error.subs(state)) == pytest.approx(0.45043, abs=5e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sigma, ell, rule",
    [
        ("sign", "logistic", "logit"),
        ("relu", "hinge", "sign(x - 0.3)"),
        ("relu", "pinball", "linear"),
    ],
)
def test_the_solver_satisfies_the_shown_equations(sigma, ell, rule):
    model = Model(activation=sigma, loss=ell, teacher=rule, noise=0.25)
    found, channel = model.solve(alpha=2, gamma=0.5, lam=0.1), model.channel
    known = {V: found.V, Q: found.Q, M: found.M, s.b: found.intercept, q_w: found.q_w}
    known |= {s.alpha: 2, gamma: sp.S.Half, lam: sp.Rational(1, 10)}
    assert float(channel.test_error.subs(known)) == pytest.approx(found.test_error, rel=1e-8)
    if model.has_intercept:
        assert abs(channel.intercept_condition.lhs.subs(known).evalf(7)) < 1e-8
    hats = {s.V_hat: channel.V_hat, s.q_hat: channel.q_hat, s.m_hat: channel.m_hat}
    known |= {hat: value.subs(known).evalf(10) for hat, value in hats.items()}
    layer = {rho: 1, s.kappa1: model.kappas.k1, s.kappa_star: model.kappas.k_star}
    for equation in model.features.equations():
        layer[equation.lhs] = equation.rhs.xreplace(layer)
    general = rules(model.equations)
    for overlap in (V, Q, M, q_w):
        right = general[overlap].xreplace(layer).doit().subs(u, general[u]).subs(known)
        assert float(right) == pytest.approx(known[overlap], rel=1e-8)


def test_an_intercept_adds_one_equation():
    without, with_one = Equations(*parts()), Equations(*parts("relu"))
    assert len(with_one) == len(without) + 1
    assert all(isinstance(equation, sp.Eq) for equation in with_one)
    assert sp.solve(rules(with_one)[0], s.b) == [0]


MODELS = [
    ("erf", "square", "linear"),
    ("sign", "logistic", "sign", "0", "orthogonal"),
    ("relu", "hinge", "sign(x - 0.7)"),
    ("tanh", "exponential", "logit"),
    ("gelu", "huber", "relu"),
    ("relu", "epsilon_insensitive", "flipped"),
    ("abs", "(y-x)^2/(1+y^2)", "x^2"),
]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_a_derivation_fits_a_terminal(model):
    steps = derivation(*parts(*model))
    assert all(step.title and step.reason.endswith(".") and step.formulas for step in steps)
    assert max(map(len, str(steps).splitlines())) <= 100
    assert "Integral(" not in str(steps)


def test_a_derivation_is_a_sequence():
    steps = derivation(*parts())
    assert isinstance(steps[0], Step)
    assert isinstance(steps[:2], Derivation)
    assert list(steps[1:]) == list(steps)[1:]
    assert steps[-1].formulas[-1].rhs == rho + s.Delta + Q - 2 * M
    assert "documentclass" not in steps.latex(standalone=False)
    assert steps._repr_markdown_().count("$$") == 2 * sum(len(step.formulas) for step in steps)


@pytest.mark.slow
def test_long_formulas_are_broken_and_keep_every_term():
    terms = sp.symbols("a10:50")
    long = sp.Eq(s.y, sp.exp(sum(terms[:20]) / sum(terms[20:])) + sum(t**2 for t in terms))
    step = Step("Long", "It is.", (long,))
    assert max(map(len, str(step).splitlines())) <= 100
    assert all(step.latex().count(sp.latex(term)) == 2 for term in terms)


@pytest.mark.slow
def test_latex_compiles_and_fits_the_page(pdflatex):
    steps = [step for model in MODELS for step in derivation(*parts(*model))]
    steps.append(Step("100% of κ⋆ & V̂_w", "Since λ → 0⁺, ŷ = x^2 < ∞.", ()))
    form = Equations(*parts(*MODELS[2])).paper_form()
    document = Derivation("Every model", tuple(steps)).latex()
    document = document.replace(r"\end{document}", form.latex() + r"\end{document}")
    assert r"Overfull \hbox" not in pdflatex(document)
