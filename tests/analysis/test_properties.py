"""A property is True only on a proof, and False only where it really fails."""

import pytest

from hmmsym.analysis import properties
from hmmsym.analysis.scales import bends
from hmmsym.parsing.parser import parse
from hmmsym.symbolic.symbols import x


@pytest.mark.parametrize(
    "question, formula, answer",
    [
        ("is_odd", "tanh(3000x)", True),
        ("is_odd", "2*sigmoid(1.23457x) - 1", True),
        ("is_odd", "(exp(x) - exp(-x))/(exp(x) + exp(-x))", True),
        ("is_odd", "max(-1, min(1, x))", True),
        ("is_odd", "Phi(x) - 1/2", True),
        ("is_odd", "tanh(50*(x - 1))", False),
        ("is_odd", "tanh(x) + exp(-1e8*(x - 7)^2)", False),
        ("is_odd", "tanh(x) + 1e-200*x^2", False),
        ("is_odd", "log(x + sqrt(1 + x^2))", True),
        ("is_odd", "atan(exp(x)) - pi/4", None),
        ("is_even", "softplus(x) - x/2", True),
        ("is_even", "erf(x - 12)", False),
        ("is_even", "x*exp(-20*x^2)", False),
        ("is_affine", "softplus(x) - softplus(-x)", True),
        ("is_affine", "x*(sin(x)^2 + cos(x)^2)", True),
        ("is_affine", "max(0, x) + min(0, x)", True),
        ("is_affine", "tanh(3000x)", False),
        ("is_affine", "max(x, -1e6)", False),
        ("is_constant", "sigmoid(x) + sigmoid(-x)", True),
        ("is_constant", "sign(x - 1e9)", False),
        ("is_zero", "tanh(x) - 2*sigmoid(2x) + 1", True),
        ("is_zero", "exp(-1e6*(x - 1)^2)", False),
        ("is_nonnegative", "1 - tanh(x)", True),
        ("is_nonnegative", "1 - 1.000001*exp(-1e12*(x - 300)^2)", False),
        ("is_nonnegative", "cosh(x) - 1 - x^2/2", None),
    ],
)
def test_answer(question, formula, answer):
    assert getattr(properties, question)(parse(formula)) is answer


@pytest.mark.parametrize(
    "formula, centre, width",
    [
        ("tanh(50*(x - 1))", 1, 1 / 50),
        ("exp(-(x - 116000)^2/3810^2)", 116000, 3810),
        ("1/(1 + 1e8*(x + 2)^2)", -2, 1e-4),
        ("exp(-1e6*(tanh(x) - tanh(1/2))^2)", 0.5, 1.3e-3),
    ],
)
def test_a_bend_is_found_with_its_width(formula, centre, width):
    narrowest = min(bends(parse(formula), x), key=lambda bend: bend.width)
    assert narrowest.centre == pytest.approx(centre, rel=1e-9)
    assert width / 2 < narrowest.width < 2.1 * width
