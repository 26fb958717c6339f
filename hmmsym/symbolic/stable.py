"""Rewrites a formula so that floats evaluate it without overflow or cancellation."""

from functools import lru_cache

import sympy as sp

from hmmsym.symbolic.special import Phi, logcosh, sigmoid, softplus


def _logarithms(total: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (a, c) if `total` is exp(a) + exp(c), and not a constant."""
    if not (total.is_Add and len(total.args) == 2 and total.has(sp.exp) and total.free_symbols):
        return None
    logs = []
    for term in sorted(total.args, key=lambda t: t.has(sp.exp)):
        factors = sp.Mul.make_args(term)
        if not all(isinstance(f, sp.exp) or (f.is_number and f.is_positive) for f in factors):
            return None
        logs.append(sp.Add(*(f.exp if isinstance(f, sp.exp) else sp.log(f) for f in factors)))
    return logs[0], logs[1]


def _small_tail(total: sp.Expr) -> sp.Expr:
    """Write a constant plus a smooth step, if that dies away on one side, as one small term.

    So 1 - sigmoid(a) becomes sigmoid(-a), and 1 + erf(a) becomes 2 Phi(sqrt(2) a).
    """
    constant, rest = total.as_independent(*total.free_symbols, as_Add=True)
    size, call = rest.as_independent(*total.free_symbols, as_Add=False)
    if call.func not in _STEPS:
        return total
    left, right, step, rate = _STEPS[call.func]
    for end, side in ((left, 1), (right, -1)):
        if constant + size * end == 0:
            return side * size * (right - left) * step(side * rate * call.args[0])
    return total


# Each step runs from its value on the left to that on the right as step(rate * a) does.
_STEPS = {
    sigmoid: (0, 1, sigmoid, 1),
    sp.tanh: (-1, 1, sigmoid, 2),
    Phi: (0, 1, Phi, 1),
    sp.erf: (-1, 1, Phi, sp.sqrt(2)),
    sp.erfc: (2, 0, Phi, sp.sqrt(2)),
}


def _level_tail(total: sp.Expr) -> sp.Expr:
    """Write a ramp less its own slope, such as softplus(a) - a, as the ramp softplus(-a)."""
    for term in total.args:
        size, call = term.as_independent(*total.free_symbols, as_Add=False)
        if isinstance(call, softplus):
            a = call.args[0]
            forms = [(a, softplus(-a))]
        elif isinstance(call, logcosh):
            a = call.args[0]
            forms = [(side * a - sp.log(2), softplus(-2 * side * a)) for side in (1, -1)]
        else:
            continue
        for line, ramp in forms:
            if (left := sp.expand_mul(total - term + size * line)).is_number:
                return left + size * ramp
    return total


def _stable_logarithm(inside: sp.Expr) -> sp.Expr:
    inside = _small_tail(inside)
    if isinstance(inside, sp.cosh):
        return logcosh(inside.args[0])
    if isinstance(inside, sigmoid):
        return -softplus(-inside.args[0])
    if isinstance(inside, sp.exp):
        return inside.exp
    if logs := _logarithms(inside):
        return logs[0] + softplus(logs[1] - logs[0])
    if inside.is_Mul and all(factor.is_positive for factor in inside.args):
        return _stable_sum(sp.Add(*map(_stable_logarithm, inside.args)))
    if inside.is_Pow and inside.base.is_positive:
        return inside.exp * _stable_logarithm(inside.base)
    return sp.log(inside)


def _stable_sum(total: sp.Expr) -> sp.Expr:
    return _small_tail(_level_tail(total)) if total.is_Add else total


def _stable_product(product: sp.Expr) -> sp.Expr:
    """exp(a) sigmoid(-a) is sigmoid(a)."""
    for factor in product.args:
        if isinstance(factor, sigmoid) and (growth := sp.exp(-factor.args[0])) in product.args:
            return product / (factor * growth) * sigmoid(-factor.args[0])
    return product


@lru_cache(maxsize=4096)
def stable(expr: sp.Expr) -> sp.Expr:
    """Rewrite what overflows or cancels in floats, such as log(1 + exp(x)) and 1 - sigmoid(x).

    Apply it before differentiating, so that the derivatives are stable too.
    """

    def rewrite(e: sp.Expr) -> sp.Expr:
        if isinstance(e, sp.log):
            return _stable_logarithm(e.args[0])
        if e.is_Add:
            return _stable_sum(e)
        if e.is_Mul:
            return _stable_product(e)
        if e.is_Pow and e.exp.is_negative and (logs := _logarithms(e.base)):
            return (sp.exp(-logs[0]) * sigmoid(logs[0] - logs[1])) ** -e.exp
        return e

    if not expr.has(sp.Function):
        return expr
    return expr.replace(lambda e: isinstance(e, sp.Expr) and e.free_symbols, rewrite)
