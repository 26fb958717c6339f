"""Formulas brought from papers and other libraries: what is read, and what is refused by design."""

import numpy as np
import pytest
import sympy as sp

import hmmsym as hs
from hmmsym.parsing.vocabulary import MAX_CASES, MAX_KINKS

x = sp.Symbol("x")


def nested(form, depth):
    text = "x"
    for _ in range(depth):
        text = form.format(text)
    return text


@pytest.mark.parametrize(
    "formula, name",
    [
        ("torch.nn.functional.gelu(x)", "gelu"),
        ("jax.nn.relu(x)", "relu"),
        ("np.clip(x, 0, None)", "relu"),
        (sp.diff(sp.Abs(x), x), "sign"),
        (sp.diff(sp.Max(x, 0), x), "heaviside"),
        (sp.Derivative(x**2 / 2, x), "identity"),
        (nested("relu({})", 24), "relu"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_another_spelling_has_the_same_kappas(formula, name):
    found, expected = ((k.k0, k.k1, k.k_star_squared) for k in map(hs.kappas, (formula, name)))
    assert found == expected


@pytest.mark.parametrize(
    "kind, formula, message",
    [
        ("activation", r"\frac{1}{1 + e^{-x}}", "not LaTeX"),
        ("activation", np.tanh, "not a Python function"),
        ("activation", "mish", "unknown activation 'mish'; choose from"),
        ("activation", "swish", "unknown activation 'swish'; choose from"),
        ("activation", "F.hardswish(x)", "unknown function 'hardswish'; the functions are"),
        ("activation", "F.hardsigmoid(x)", "unknown function 'hardsigmoid'; the functions are"),
        ("activation", "UnitStep(x)", "unknown function 'UnitStep'"),
        ("activation", "tanh(z)", "unknown symbol 'z'; write it in x"),
        ("activation", "abs(sin(x))", "finitely many breaks"),
        ("activation", "max(x,sigmoid(x))", "cannot split"),
        ("activation", "floor(x)", "unknown function 'floor'"),
        ("activation", "x^(1/3)", "real"),
        ("activation", "sin^2(x)", r"write sin\(x\)"),
        ("activation", sp.diff(sp.sign(x), x), "DiracDelta"),
        ("loss", "(y - yhat)^2", "unknown symbol 'yhat'; write it in x and y"),
        ("loss", "(1-yx)_+", "unknown symbol '_'"),
        ("teacher", "sign(sin(x))", "finitely many breaks"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_refused_by_design(kind, formula, message):
    with pytest.raises(hs.InputError, match=message):
        hs.Model(**{"activation": "erf", kind: formula})


@pytest.mark.parametrize(
    "form, depth, message",
    [
        ("gelu({})", 12, "too large"),
        ("silu({})", 24, "too large"),
        ("logaddexp({}, 1)", 24, "too large"),
        ("cbrt(1 + {})", 24, "too large"),
        ("elu({})", 24, f"{MAX_CASES} levels"),
        ("abs({} - 1)", 24, f"{MAX_KINKS} levels"),
        pytest.param("hard_tanh(2{})", 24, f"{MAX_KINKS} levels", marks=pytest.mark.slow),
        pytest.param("leaky_relu({})", 24, "too large", marks=pytest.mark.slow),
    ],
)
def test_a_short_text_cannot_stand_for_a_huge_formula(form, depth, message):
    with pytest.raises(hs.InputError, match=message):
        hs.kappas(nested(form, depth))


@pytest.mark.parametrize(
    "wrap, message",
    [
        (lambda e: sp.tanh(e, evaluate=False), "too deeply"),
        (lambda e: sp.Add(e, e, evaluate=False), "too large"),
    ],
)
def test_sympy_expressions_have_the_same_limits(wrap, message):
    expr = x
    for _ in range(2000):
        expr = wrap(expr)
    with pytest.raises(hs.InputError, match=message):
        hs.kappas(expr)
