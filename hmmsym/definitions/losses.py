"""Losses: the catalogue, and the reading and checking of a name or a formula."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from hmmsym.definitions.activations import ACTIVATIONS
from hmmsym.definitions.checks import for_some_parameters
from hmmsym.definitions.convexity import check_loss
from hmmsym.errors import prefixed
from hmmsym.parsing.catalogue import Entry, as_functions, resolve
from hmmsym.parsing.parser import Params
from hmmsym.symbolic.symbols import x, y
from hmmsym.threads import exclusive

LOSSES = {
    "square": Entry("(y - x)^2/2"),
    "logistic": Entry("log(1 + exp(-y*x))"),
    "hinge": Entry("max(0, 1 - y*x)"),
    "squared_hinge": Entry("max(0, 1 - y*x)^2/2"),
    "exponential": Entry("exp(-y*x)"),
    "absolute": Entry("abs(y - x)"),
    "huber": Entry(
        "Piecewise(((y - x)^2/2, abs(y - x) <= delta), (delta*(abs(y - x) - delta/2), True))",
        {"delta": "1"},
    ),
    "pinball": Entry("max(tau*(y - x), (tau - 1)*(y - x))", {"tau": "3/4"}),
    "epsilon_insensitive": Entry("max(0, abs(y - x) - epsilon)", {"epsilon": "1/10"}),
}

_FUNCTIONS = as_functions(ACTIVATIONS)


@dataclass(frozen=True)
class Loss:
    """A loss `expr` of the label y and the student's field x, convex in x and bounded below."""

    name: str
    expr: sp.Expr

    def _repr_latex_(self) -> str:
        return rf"$\ell(y, x) = {sp.latex(self.expr)}$"


@exclusive
def loss(
    spec: Any,
    *,
    params: Params = None,
    binary: bool,
    label_range: tuple[float, float] | None = None,
) -> Loss:
    """Read a loss, and check that the theory covers it.

    Parameters
    ----------
    spec : str or sympy.Expr
        A name from `LOSSES`, such as ``"huber(delta=2)"``, or a formula in x and y.
    params : mapping, optional
        Values of other symbols. A formula with a symbol left as None must pass the checks for
        some value of it; `Channel.conditions` then says for which.
    binary : bool
        Whether the labels are +1 and -1.
    label_range : tuple, optional
        The least and the greatest real label. A loss such as Poisson's, exp(x) - y x, need only
        have a minimum for the labels that occur.
    """
    name, expr = resolve(
        spec, LOSSES, kind="loss", variables=(x, y), params=params, functions=_FUNCTIONS
    )
    with prefixed(f"the loss {name} ", "loss"):
        for_some_parameters(lambda trial: check_loss(trial, binary, label_range), expr)
    return Loss(name, expr)
