"""The sentences of a derivation, and the names that users bring into it."""

import re

import numpy as np
import pytest
import sympy as sp

import hmmsym as hs
from hmmsym.display import prose, typeset
from hmmsym.results import mei_montanari, mei_montanari_proof, ridge
from hmmsym.symbolic import symbols as s


def measured():
    X = np.random.default_rng(0).standard_normal((200, 5))
    return hs.Model(features=hs.Measured.from_samples(X, X[:, 0] + X[:, 1] ** 2))


def test_a_sentence_in_each_medium():
    text = "As $λ → 0⁺$, 5% of $V̂²$ is 2*df."
    assert prose.plain(text) == "As λ → 0⁺, 5% of V̂² is 2*df."
    assert prose.latex(text) == r"As $\lambda \to 0^+$, 5\% of $\hat{V}^2$ is 2*df."
    assert prose.markdown(text) == r"As $\lambda \to 0^+$, 5% of $\hat{V}^2$ is 2\*df."


@pytest.mark.slow
def test_no_sentence_has_bare_mathematics():
    models = [
        hs.Model("relu", loss="hinge", teacher="sign(x - 0.7)", noise=0.1),
        hs.Model("erf", loss="exponential", teacher="sign"),
        hs.Model("erf", loss="absolute", teacher="relu"),
        hs.Model(features=hs.Deep(["erf", "erf"], hidden=[2])),
        measured(),
    ]
    others = [ridge.derivation(), mei_montanari.limits(), mei_montanari_proof.proof()]
    for steps in [*(model.derivation() for model in models), *others]:
        for step in steps:
            words = re.sub(r"\$[^$]+\$", "", f"{step.title} {step.reason}")
            assert not re.search(r"[^ -~–]|[$=^_/]|(?<!')\b[b-zB-Z]\b", words), words


@pytest.mark.slow
def test_typed_names_survive_pdflatex(pdflatex):
    models = [
        hs.Model("x*(x ≥ 1) + 𝑥²", loss="huber(delta=δ)", teacher="π·x", params={"δ": None}),
        hs.Model("erf(β_1*x) + ϵ*x + é", params={"β_1": None, "ϵ": None, "é": None}),
        hs.Model("ж ∗ x\u2009*((x>0) & ~(x>1))", loss="epsilon_insensitive", params={"ж": None}),
    ]
    first, *rest = (model.derivation() for model in models)
    end = r"\end{document}"
    bodies = "".join(steps.latex(standalone=False) for steps in rest)
    document = first.latex().replace(end, bodies + end)
    assert r"\delta" in document and r"\beta_{1}" in document and "Symbol" not in document
    assert r"Overfull \hbox" not in pdflatex(document)


@pytest.mark.parametrize("name", ["alpha", "λ", "Q", "V0", "ω", "k"])
def test_a_parameter_may_not_print_like_a_symbol_of_the_equations(name):
    with pytest.raises(hs.InputError, match="another name"):
        hs.Model(f"erf({name}*x)", params={name: None})
    assert hs.Model(f"erf({name}*x)", params={name: 1}).kappas.k1 == hs.kappas("erf").k1


def test_named_quantities_avoid_the_activation_s_parameters():
    model = hs.Model("erf(c*x)", loss="hinge", teacher="sign", params={"c": None})
    names = {str(row.lhs) for row in model.channel.hat_formulas()}
    assert "c_2" in names and "c" not in names


@pytest.mark.parametrize("teacher", ["relu", "tanh"])
def test_the_error_is_shown_cancelled(teacher):
    error = hs.Model("sign", teacher=teacher, rho=None).channel.error_formulas()[-1].rhs
    cross, square = sp.symbols("mu_11 mu_20", real=True)
    assert error == s.Q - 2 * s.M * cross / s.rho + square


def test_a_fractional_power_is_differentiated_into_one_power():
    rows = hs.Model("erf", loss="abs(y - x)^(3/2)").channel.hat_formulas()
    assert not any(power.exp == sp.Rational(3, 2) for row in rows for power in row.atoms(sp.Pow))


def test_long_decimals_stay_decimals():
    shown = [typeset.latex([sp.Rational(text)])[0] for text in ("0.12345", "1/4", "1/3001")]
    assert shown == ["0.12345", r"\frac{1}{4}", r"\frac{1}{3001}"]


def test_labelled_samples_name_no_teacher():
    model = measured()
    assert model.derivation().title == "5 features measured on 200 samples, square loss"
    assert "f^0" not in model._repr_markdown_()
