"""SymPy's polynomial algorithms, made safe for typed decimals.

SymPy reads exp(1.23457 x) as the power 123457 of exp(x/100000), and never returns from that.
"""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction


def _enormous(power: sp.Expr) -> bool:
    rates = [term.as_coeff_Mul()[0] for term in sp.Add.make_args(sp.expand(power.exp))]
    return any(rate.is_Rational and abs(rate.p) > 24 for rate in rates)


@lru_cache(maxsize=1024, typed=True)
def _guarded(rewrite: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    expr = sp.S(expr)
    if expr.is_Atom:
        return expr
    hidden = {e: sp.Dummy(real=True) for e in expr.atoms(sp.exp, sp.Pow) if _enormous(e)}
    return rewrite(expr.xreplace(hidden)).xreplace({name: e for e, name in hidden.items()})


def factor(expr: sp.Expr) -> sp.Expr:
    return _guarded(sp.factor, expr)


def cancel(expr: sp.Expr) -> sp.Expr:
    return _guarded(sp.cancel, expr)


def needs_real_arguments(expr: sp.Basic) -> bool:
    """Whether tanh or its kin holds an exponential, or a power beyond the first.

    Unless that is plainly real, SymPy multiplies out its imaginary part, which can take for ever.
    """
    calls = expr.atoms(HyperbolicFunction)
    exponents = (power.exp for call in calls for power in call.atoms(sp.exp, sp.Pow))
    return any(not exponent.is_number or abs(exponent) > 1 for exponent in exponents)


def expand(expr: sp.Expr) -> sp.Expr:
    """Multiply out, but not inside a function: exp(-1e6 (y - 1)**2) would overflow in pieces."""
    hidden = {call: sp.Dummy(real=True) for call in expr.atoms(sp.Function) if call.free_symbols}
    return sp.expand(expr.xreplace(hidden)).xreplace({name: e for e, name in hidden.items()})
