"""Activations, and the three numbers through which the theory sees one."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp

from hmmsym.analysis.pieces import conditions, pieces
from hmmsym.analysis.probing import check_integrable, equals
from hmmsym.analysis.properties import is_affine
from hmmsym.analysis.signs import strongest
from hmmsym.arguments import whole
from hmmsym.errors import CannotSplitError, ConvergenceError, InputError
from hmmsym.gaussian.expectation import average
from hmmsym.gaussian.terms import tidy
from hmmsym.parsing.catalogue import Entry, as_functions, resolve
from hmmsym.parsing.parser import Params, exact, quoted
from hmmsym.progress import ticking
from hmmsym.symbolic.constant import Constant
from hmmsym.symbolic.symbols import x
from hmmsym.threads import exclusive

ACTIVATIONS = {
    "identity": Entry("x"),
    "sign": Entry("sign(x)"),
    "heaviside": Entry("Heaviside(x)"),
    "relu": Entry("max(0, x)"),
    "leaky_relu": Entry("max(0, x) + slope*min(0, x)", {"slope": "1/100"}),
    "abs": Entry("abs(x)"),
    "erf": Entry("erf(x)"),
    "tanh": Entry("tanh(x)"),
    "sigmoid": Entry("1/(1 + exp(-x))"),
    "softplus": Entry("log(1 + exp(x))"),
    "gelu": Entry("x*Phi(x)"),
    "silu": Entry("x/(1 + exp(-x))"),
    "elu": Entry("x if x > 0 else alpha*(exp(x) - 1)", {"alpha": "1"}),
    # Klambauer et al. choose the constants, 1.6733 and 1.0507, for mean 0 and variance 1. Rounded,
    # they would leave a tiny κ₀, which the theory takes for an intercept.
    "selu": Entry(
        "scale*(x if x > 0 else alpha*(exp(x) - 1))",
        {
            "alpha": "sqrt(2/pi)/(1 - 2*sqrt(e)*Phi(-1))",
            "scale": "(1/2 + (1 + 2*e^2*Phi(-2) - 4*sqrt(e)*Phi(-1))"
            "/(pi*(1 - 2*sqrt(e)*Phi(-1))^2))^(-1/2)",
        },
    ),
    "sin": Entry("sin(x)"),
    "hard_tanh": Entry("max(-1, min(1, x))"),
}
_FUNCTIONS = as_functions(ACTIVATIONS)
_LONGEST_VARIANCE = 25  # operations

MAX_ORDER = 200
"""The highest Hermite coefficient that is derived."""


def _recognised(value: sp.Expr) -> sp.Expr:
    """Return exactly 0 or 1 for a value that is so by an identity that SymPy misses."""
    if value.has(sp.Integral):
        return sp.S.Zero if value.is_number and equals(value) else value
    if not value.has(sp.Add):
        return value
    return next((n for n in (sp.S.Zero, sp.S.One) if equals(value, n)), value)


def _shortest(value: sp.Expr) -> sp.Expr:
    return min(tidy(value), value, key=sp.count_ops)


@dataclass(frozen=True, repr=False)
class Kappas:
    """κ₀ = E σ(z), κ₁ = E z σ(z) and κ⋆² = E σ(z)² − κ₀² − κ₁², for a standard normal z.

    Each is exact: a closed form, or an unevaluated integral that ``evalf(50)`` computes. For an
    input a of variance r they are κ₀ = E σ(a), κ₁ = E a σ(a)/r and κ⋆² = E σ(a)² − κ₀² − r κ₁².

    Attributes
    ----------
    k0, k1, k_star, k_star_squared
        The three numbers, and the square of the last. One that vanishes is exactly 0.
    second_moment
        E σ².
    conditions
        The inequalities between symbolic parameters under which the formulas hold.
    """

    k0: sp.Expr
    k1: sp.Expr
    k_star_squared: sp.Expr
    second_moment: sp.Expr
    conditions: tuple[Any, ...]
    _expr: sp.Expr
    _variance: sp.Expr

    @property
    @exclusive
    def k_star(self) -> sp.Expr:
        return sp.sqrt(self.k_star_squared)

    @property
    def closed_form(self) -> bool:
        """Whether none of the three holds an integral."""
        return not any(k.has(sp.Integral) for k in (self.k0, self.k1, self.k_star_squared))

    @exclusive
    def hermite(self, n: int) -> sp.Expr:
        """The Hermite coefficient E[σ Heₙ(z)]/√n!, where z is the standardised input.

        Their squares sum to E σ², and from n = 2 on to κ⋆².
        """
        n = whole("the order", n, 0, MAX_ORDER)
        deviation = sp.sqrt(self._variance)
        if n < 2:
            return self.k1 * deviation if n else self.k0
        if self.k_star_squared == 0:
            return sp.S.Zero
        varying = self._expr.as_independent(x, as_Add=True)[1]
        weighted = varying * sp.hermite_prob(n, x / deviation)
        value = _recognised(average(weighted, x, 0, self._variance).value)
        return value / sp.sqrt(sp.factorial(n))

    def _rows(self) -> list[tuple[sp.Expr, str]]:
        """Each formula, with its value if that is not plain from it."""
        kappas = self.k0, self.k1, self.k_star_squared
        return [(k, f"{float(k):.6g}" if k.is_number and not k.is_Rational else "") for k in kappas]

    @exclusive
    def __repr__(self) -> str:
        lines = [
            f"{name} = {k}" + (f" ≈ {value}" if value else "")
            for name, (k, value) in zip(("κ₀ ", "κ₁ ", "κ⋆²"), self._rows(), strict=True)
        ]
        if self.conditions:
            lines.append("if " + " and ".join(map(str, self.conditions)))
        return "\n".join(lines)

    @exclusive
    def _repr_latex_(self) -> str:
        names = r"\kappa_0", r"\kappa_1", r"\kappa_\star^2"
        lines = [
            f"{name} &= {sp.latex(k)}"
            + (rf" \approx {sp.latex(sp.Float(value, 6))}" if value else "")
            for name, (k, value) in zip(names, self._rows(), strict=True)
        ]
        if self.conditions:
            lines.append(r"&\text{if } " + r",\ ".join(map(sp.latex, self.conditions)))
        return r"$\displaystyle \begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}$"


def _affine(expr: sp.Expr) -> sp.Expr | None:
    """The formula as a + b x, if it is proved to be one."""
    if not is_affine(expr):
        return None
    first = pieces(expr, x)[0]
    offset, slope = (e.xreplace({x: sp.S.Zero}) for e in (first.expr, first.expr.diff(x)))
    return None if (offset + slope).has(sp.nan, sp.zoo) else offset + slope * x


@lru_cache(maxsize=1024)
def _derive(expr: sp.Expr, variance: sp.Expr) -> Kappas:
    check_integrable(expr, x, power=2, variance=variance)
    line = _affine(expr)
    shape = expr if line is None else line
    # A constant moves only κ₀. Left in, it would cancel in κ⋆², which integrals cannot show.
    offset, varying = shape.as_independent(x, as_Add=True)
    scale, varying = varying.as_independent(x, as_Add=False)
    mean, slope, square = (average(f, x, 0, variance) for f in (varying, x * varying, varying**2))
    if square.value.is_number and square.value.has(sp.Integral):
        float(square.value)  # meets any singularity whose place could not be found
    # A variance that is itself a formula is kept whole, not multiplied out.
    simple = _shortest if variance.is_Atom else sp.S
    centre, power = (_recognised(simple(v)) for v in (scale * mean.value, scale**2 * square.value))
    k0 = _recognised(simple(offset + centre))
    k1 = simple(scale * _recognised(slope.value) / variance)
    rest = simple(power - centre**2 - variance * k1**2)
    second_moment = simple(power + offset * (offset + 2 * centre))
    assumed = (*conditions(expr, x), *mean.conditions, *slope.conditions, *square.conditions)
    if line is not None or (is_affine(expr) is None and rest.is_number and equals(rest)):
        rest = sp.S.Zero
    return Kappas(k0, k1, rest, second_moment, strongest(assumed), expr, variance)


def _checked(name: str, expr: sp.Expr, variance: sp.Expr) -> Kappas:
    try:
        return _derive(expr, variance)
    except ConvergenceError as error:
        raise ConvergenceError(f"activation {quoted(name)}: {error}") from None
    except CannotSplitError as error:
        raise InputError(f"activation: {error}", argument="activation") from None
    except InputError as error:
        raise InputError(
            f"the activation {quoted(name)} needs a real and finite E σ², but {error}",
            argument="activation",
        ) from None


@dataclass(frozen=True, repr=False)
class Activation:
    """A function σ of x whose square has a finite Gaussian mean."""

    name: str
    expr: sp.Expr

    @property
    @exclusive
    def kappas(self) -> Kappas:
        return _checked(self.name, self.expr, sp.S.One)

    def centred(self) -> "Activation":
        """σ − κ₀, whose own κ₀ is exactly 0."""
        k0 = self.kappas.k0
        return self if k0 == 0 else Activation(f"centred {self.name}", self.expr - k0)

    @exclusive
    def __repr__(self) -> str:
        return f"σ(x) = {self.expr}"

    @exclusive
    def _repr_latex_(self) -> str:
        return rf"$\displaystyle \sigma(x) = {sp.latex(self.expr)}$"


def _resolved(spec: Any, params: Params) -> Activation:
    if isinstance(spec, Activation):
        return spec
    return Activation(
        *resolve(spec, ACTIVATIONS, kind="activation", params=params, functions=_FUNCTIONS)
    )


def activation(spec: Any, *, params: Params = None) -> Activation:
    """Read a catalogue name or a formula in x, and refuse it unless E σ² is real and finite."""
    result = _resolved(spec, params)
    _checked(result.name, result.expr, sp.S.One)
    return result


@exclusive
def kappas(activation: Any, *, params: Params = None, variance: Any = 1) -> Kappas:
    """Derive κ₀ = E σ(z), κ₁ = E z σ(z) and κ⋆² = E σ(z)² − κ₀² − κ₁², with z ~ N(0, 1).

    Parameters
    ----------
    activation
        A catalogue name such as ``"relu"`` or ``"leaky_relu(slope=0.2)"``, or a formula in x, as
        text or SymPy.
    params
        Other symbols in the formula, each with a value, or with None to stay symbolic.
    variance
        The variance r of the input a, as in a deep network: a number or a SymPy expression. Then
        κ₁ = E a σ(a)/r and κ⋆² = E σ(a)² − κ₀² − r κ₁². A long exact variance prints as r.

    Examples
    --------
    >>> kappas("relu").k_star_squared
    1/4 - 1/(2*pi)
    >>> kappas("tanh").k1.evalf(20)
    0.60570550960215882558
    """
    if not (isinstance(variance, sp.Expr) and variance.free_symbols):
        variance = exact(variance, "variance")
    if variance.is_infinite or variance.is_nonpositive or variance.has(x):
        raise InputError(f"variance must be positive and finite, not {quoted(variance)}")
    if variance.is_number and sp.count_ops(variance) > _LONGEST_VARIANCE:
        variance = Constant("r", variance)  # or each layer would multiply the length of the last
    found = _resolved(activation, params)
    with ticking(1, "activation", None):
        return _checked(found.name, found.expr, variance)
