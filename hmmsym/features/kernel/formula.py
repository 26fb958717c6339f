"""The kernel that infinitely many random features converge to."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hmmsym.arguments import as_array, require_values
from hmmsym.definitions import activations
from hmmsym.definitions.activations import Activation
from hmmsym.errors import InputError, must_be
from hmmsym.features.kernel.sums import kernel_sums
from hmmsym.gaussian.expectation import average, closed_form
from hmmsym.gaussian.implicit import NestedIntegral
from hmmsym.gaussian.integral import unevaluated
from hmmsym.gaussian.terms import neat, tidy
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.symbolic.special import OwenT, Phi, phi
from hmmsym.symbolic.symbols import x
from hmmsym.threads import exclusive

r = sp.Symbol("r", real=True)
"""The correlation of two inputs."""

_ROUNDING = 1e-12  # how far beyond ±1 a computed correlation may stray


class _HermiteSeries(sp.Sum):
    """A series to be read. SymPy's own summation, which may never return, is not tried on it."""

    def doit(self, **hints: Any) -> sp.Expr:
        return self

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _numpycode(self, printer: Any) -> str:
        return f"({printer._print(self._summed())})"

    _mpmathcode = _numpycode

    def _summed(self) -> sp.Expr:
        """The double integral E σ(a) σ(b) that Mehler's formula makes of the series."""
        (n,) = self.variables
        correlation = sp.Mul(*(p.base for p in self.function.atoms(sp.Pow) if p.exp == n))
        square = self.function.subs(n, 0)  # of E σ, which is a sum of integrals
        integrals = list(square.atoms(sp.Integral))
        unknowns = [sp.Dummy() for _ in integrals]
        form = sp.Poly(square.xreplace(dict(zip(integrals, unknowns, strict=True))), *unknowns)
        total = sp.S.Zero
        for powers, weight in form.terms():
            pair = [i for i, power in zip(integrals, powers, strict=True) for _ in range(power)]
            total += weight * _jointly(*pair, correlation=correlation)
        return total


def _jointly(first: sp.Integral, second: sp.Integral, *, correlation: sp.Expr) -> sp.Expr:
    """What the product of two Gaussian integrals becomes when their variables are correlated."""
    (b, *ends), z = second.limits[0], sp.Dummy("z", real=True)
    centre, spread = correlation * first.variables[0], sp.sqrt(1 - correlation**2)
    given = (second.function / phi(b)).xreplace({b: centre + spread * z})
    ends = [end if end.is_infinite else (end - centre) / spread for end in ends]
    return NestedIntegral(
        first.function * NestedIntegral(given * phi(z), (z, *ends)), *first.limits
    )


@lru_cache(maxsize=256)
def _derived(sigma: sp.Expr) -> sp.Expr | None:
    """Average σ(b) given a, for which b is N(r a, 1 − r²), and then average σ(a) times that."""
    a, spread = sp.Dummy("a", real=True), sp.Dummy("w", positive=True)
    known = set(activations.kappas(Activation("", sigma)).conditions)
    inner = closed_form(sigma, x, r * a, spread)
    if inner is None or not known.issuperset(inner.conditions):
        return None
    outer = closed_form(sigma.xreplace({x: a}) * inner.value, a)
    if outer is None:
        return None
    if any(c not in known and not c.has(r, spread) for c in outer.conditions):
        return None
    trials = [{r: sp.Rational(k, 8), spread: 1 - sp.Rational(k, 8) ** 2} for k in range(-7, 8)]
    if not all(c in known or c.xreplace(t) is sp.true for c in outer.conditions for t in trials):
        return None
    return _presentable(outer.value.xreplace({spread: 1 - r**2}))


def _presentable(value: sp.Expr) -> sp.Expr:
    """Undo the traces of the two-step derivation, so that like terms meet."""

    def multiplied_out(e: sp.Expr) -> sp.Expr:
        return e.replace(
            lambda p: p.is_Pow and p.base.is_polynomial(r) and not p.exp.is_Integer,
            lambda p: sp.expand(p.base) ** p.exp,
        )

    def argument(e: sp.Expr) -> sp.Expr:
        return multiplied_out(neat(multiplied_out(e)))

    def owen(height: sp.Expr, slope: sp.Expr) -> sp.Expr:
        return OwenT(argument(height), argument(slope))

    value = sp.powsimp(multiplied_out(value), combine="exp")
    value = value.replace(sp.exp, lambda e: sp.exp(sp.expand(e)))
    value = value.replace(OwenT, owen)
    value = value.replace(lambda e: isinstance(e, Phi | phi), lambda e: e.func(argument(e.args[0])))
    value = multiplied_out(tidy(value))
    spread_out = sp.Add(
        *(
            sp.expand_mul(t, deep=False) if not t.has(sp.Function) else t
            for t in sp.Add.make_args(value)
        )
    )
    return value if value.free_symbols - {r} else spread_out


@dataclass(frozen=True, repr=False)
class Kernel:
    """K(r) = E σ(a) σ(b), for standard normals a and b of correlation r. Call it on an array.

    Attributes
    ----------
    expr
        K as SymPy in the symbol `r`: a closed form, or else the Hermite series Σ cₙ² rⁿ.
    closed_form
        Which of the two it is.
    conditions
        The inequalities between symbolic parameters under which it holds.
    """

    activation: Activation
    r = r

    @property
    @exclusive
    def closed_form(self) -> bool:
        return _derived(self.activation.expr) is not None

    @property
    @exclusive
    def conditions(self) -> tuple[Any, ...]:
        return self.activation.kappas.conditions

    @property
    @exclusive
    def expr(self) -> sp.Expr:
        sigma = self.activation.expr
        if (closed := _derived(sigma)) is not None:
            return closed
        n = sp.Symbol("n", integer=True, nonnegative=True)
        moment = unevaluated(sigma * sp.hermite_prob(n, x), x, sp.S.Zero, sp.S.One)
        return _HermiteSeries(moment**2 * r**n / sp.factorial(n), (n, 0, sp.oo))

    @exclusive
    def series(self, order: int) -> sp.Expr:
        """The Hermite series Σ cₙ² rⁿ up to and including r**order, with exact coefficients."""
        hermite = self.activation.kappas.hermite
        hermite(order)
        return sp.Add(*(hermite(n) ** 2 * r**n for n in range(order + 1)))

    @exclusive
    def __call__(self, correlation: Any) -> Any:
        """Evaluate K in floats, to about 1e-12 of K(1), at correlations from −1 to 1."""
        sigma = self.activation.expr
        require_values(sigma)
        values = as_array("correlation", correlation)
        try:
            if values.dtype.kind not in "iufO" or (values.ndim == 0 and values.item() is None):
                raise TypeError
            values = values.astype(float)
        except (TypeError, ValueError):
            raise must_be("correlation", "a real number", correlation) from None
        if (outside := ~(abs(values) <= 1 + _ROUNDING)).any():
            raise InputError(
                f"a correlation lies between -1 and 1, and {values[outside].flat[0]} does not; "
                "divide the inner product by both norms"
            )
        result = np.empty(values.shape)
        inside = abs(values) < 1
        for end in (-1, 1):
            if (at := values * end >= 1).any():
                result[at] = float(average(sigma * sigma.xreplace({x: end * x}), x).value)
        closed = _derived(sigma)
        evaluate = kernel_sums(sigma) if closed is None else _compiled(closed)
        result[inside] = evaluate(values[inside])
        return result if result.ndim else float(result)

    @exclusive
    def __repr__(self) -> str:
        assumed = " and ".join(map(str, self.conditions))
        return f"K(r) = {self.expr}" + (f" if {assumed}" if assumed else "")

    @exclusive
    def _repr_latex_(self) -> str:
        assumed = r",\ ".join(map(sp.latex, self.conditions))
        rest = rf"\quad \text{{if }} {assumed}" if assumed else ""
        return rf"$\displaystyle K(r) = {sp.latex(self.expr, inv_trig_style='full')}{rest}$"


@lru_cache(maxsize=256)
def _compiled(closed: sp.Expr) -> Any:
    """In floats 1 − r² loses digits near the ends, so it is passed as (1 − r)(1 + r)."""
    gap = sp.Dummy(positive=True)
    function = FLOAT.function([r, gap], closed.xreplace({1 - r**2: gap, r**2 - 1: -gap}))
    return lambda values: function(values, (1 - values) * (1 + values))
