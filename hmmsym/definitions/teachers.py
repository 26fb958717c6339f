"""Teachers and readouts: the catalogue, the kind of labels, and the checks on both."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import pieces
from hmmsym.analysis.probing import check_integrable
from hmmsym.analysis.properties import is_nonnegative, is_undefined_somewhere, is_zero
from hmmsym.analysis.scales import probes
from hmmsym.definitions.activations import ACTIVATIONS
from hmmsym.definitions.checks import for_some_parameters
from hmmsym.errors import InputError, marked, must_be, prefixed
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.parsing.catalogue import Entry, as_functions, resolve
from hmmsym.parsing.parser import Params
from hmmsym.symbolic.symbols import x, y

TEACHERS = {
    "linear": Entry("x"),
    "sign": Entry("sign(x)"),
    "logit": Entry("(1 + y*tanh(x/2))/2"),
    "flipped": Entry("(1 + y*(1 - 2*p)*sign(x))/2", {"p": "1/10"}),
    "relu": Entry("max(0, x)"),
    "tanh": Entry("tanh(x)"),
}
"""A formula in x is the label. A formula in x and y is the probability of the label y = +-1."""

_NAMED = TEACHERS | {name: entry for name, entry in ACTIVATIONS.items() if name not in TEACHERS}
_READOUTS = {name: entry for name, entry in _NAMED.items() if "y" not in entry.formula}
_FUNCTIONS = as_functions(ACTIVATIONS)


@dataclass(frozen=True)
class Teacher:
    """The rule that turns the teacher's field into a label.

    With a standard normal zeta, real labels are y = expr(nu) + sqrt(Delta) zeta. Binary labels
    have the conditional mean expr(nu + sqrt(Delta) zeta). `expr` is written in x.
    """

    name: str
    binary: bool
    expr: sp.Expr

    def require_binary(self, what: str) -> None:
        if not self.binary:
            raise InputError(f"{what} needs labels +-1; use a teacher such as 'sign' or 'logit'")

    def label_range(self, rho: sp.Expr, noise: sp.Expr) -> tuple[float, float] | None:
        """The real labels that occur, out to eight deviations; None if a symbol has no value."""
        if sp.Tuple(self.expr, rho, noise).free_symbols - {x}:
            return None
        reach = 8 * FLOAT.number(sp.sqrt(rho))
        values = []
        for piece in pieces(self.expr, x):
            lo, hi = max(float(piece.lo), -reach), min(float(piece.hi), reach)
            values += FLOAT.function([x], piece.expr)(probes(piece.expr, x, lo, hi)).tolist()
        lo, hi = np.clip([np.nanmin(values), np.nanmax(values)], -1e100, 1e100)
        if noise == 0:
            return lo, hi
        size = max(-lo, hi) + 8 * FLOAT.number(sp.sqrt(noise))
        return -size, size  # noise may carry a label anywhere, across zero too

    def _repr_latex_(self) -> str:
        return rf"$f^0(x) = {sp.latex(self.expr)}$"


@dataclass(frozen=True)
class Readout:
    """The function `expr` that turns the student's field x into a prediction."""

    name: str | None  #: None for the default
    expr: sp.Expr


def teacher(spec: Any, *, params: Params = None, labels: str | None = None) -> Teacher:
    """Read a teacher, and decide whether its labels are real or binary.

    Parameters
    ----------
    spec : str or sympy.Expr
        A name from `TEACHERS` or `ACTIVATIONS`, a formula in x for the label, or a formula in x
        and y for the probability of the label y = +-1.
    params : mapping, optional
        Values of other symbols.
    labels : {"binary", "real"}, optional
        By default, binary if the formula is a probability or takes only the values +-1. With
        "binary", a formula in [0, 1] is P(y = +1), and any other in [-1, 1] is the label's mean.
    """
    if labels is not None and not (isinstance(labels, str) and labels in ("binary", "real")):
        raise must_be("labels", "'binary', 'real' or None", labels)
    name, expr = resolve(
        spec, _NAMED, kind="teacher", variables=(x, y), params=params, functions=_FUNCTIONS
    )
    # The definition is asked too, since y drops out of a probability that is one half throughout.
    entry = TEACHERS.get(name.partition("(")[0])
    random = expr.has(y) or bool(re.search(r"\by\b", entry.formula if entry else name))
    with prefixed(f"the teacher {name} ", "teacher"):
        kind = for_some_parameters(lambda trial: _kind(trial, labels, random), expr)
    if kind == "probability":
        expr = 2 * expr.xreplace({y: sp.S.One}) - 1
    if kind != "real" and expr in (1, -1):
        raise InputError(f"the teacher {name} gives every sample one class; let it depend on x")
    return Teacher(name, kind != "real", expr)


def readout(spec: Any, *, binary: bool, params: Params = None) -> Readout:
    """Read the function that turns the student's field x into a prediction.

    The default, None, is sign(x) for binary labels and x for real ones.
    """
    if spec is None:
        return Readout(None, sp.sign(x) if binary else x)
    name, expr = resolve(spec, _READOUTS, kind="readout", params=params, functions=_FUNCTIONS)

    def check(trial: sp.Expr) -> None:
        _check_defined(trial)
        if binary and not _levels(trial) <= {1, -1}:
            raise InputError(
                "must take only the values +1 and -1, since the labels are binary; use a formula "
                "such as 'sign(x - 1/2)'"
            )

    with prefixed(f"the readout {name} ", "readout"):
        for_some_parameters(check, expr)
    return Readout(name, expr)


def _check_defined(expr: sp.Expr) -> None:
    """A function of x must be real, finite and square-integrable under a Gaussian."""
    if is_undefined_somewhere(expr):
        raise InputError("is not a finite real number for every x; define it everywhere")
    if expr.has(sp.exp, sp.sinh, sp.cosh) or any(p.exp.has(x) for p in expr.atoms(sp.Pow)):
        try:
            check_integrable(expr, x, power=2, variance=10**6)
        except InputError:
            raise InputError(
                "grows like exp(x^2) or faster, so its variance under a Gaussian field can be "
                "infinite; use one that grows more slowly"
            ) from None


def _goes_negative(*formulas: sp.Expr) -> bool:
    return any(is_nonnegative(formula) is False for formula in formulas)


def _levels(expr: sp.Expr) -> set[sp.Expr]:
    """The formula on each of its pieces: numbers, for a step function."""
    return {piece.expr for piece in pieces(expr, x)}


@lru_cache(maxsize=256)
def _kind(expr: sp.Expr, labels: str | None, random: bool) -> str:
    """Whether the formula is a "real" label, or a binary label's "mean" or "probability"."""
    if random:
        plus, minus = (expr.xreplace({y: sp.Integer(label)}) for label in (1, -1))
        _check_defined(plus)
        _check_defined(minus)
        excess = plus + minus - 1
        if not is_zero(excess) and _goes_negative(excess, -excess):
            raise InputError(
                "mentions y, so it is read as the probability of the label y, but its values at "
                "y = +1 and y = -1 do not add up to 1; for the label itself, use x alone"
            )
        if _goes_negative(plus, minus):
            raise InputError("gives a probability outside [0, 1]; check its parameters")
        if labels == "real":
            raise InputError(marked("draws labels +1 and -1; leave out `labels='real'`"))
        return "probability"
    _check_defined(expr)
    levels = _levels(expr)
    if labels is None and levels == {0, 1}:
        raise InputError(
            "takes the values 0 and 1; "
            + marked("pass `labels='binary'` to read them as the classes -1 and +1, ")
            + marked("or `labels='real'` to regress on them")
        )
    if labels == "real" or (labels is None and not levels <= {1, -1}):
        return "real"
    if _goes_negative(1 - expr, 1 + expr):
        raise InputError(
            "leaves [-1, 1], so it cannot give binary labels; use a formula such as 'sign(x)' or "
            "'sigmoid(x)', or pass " + marked("`labels='real'`")
        )
    return "mean" if _goes_negative(expr) else "probability"
