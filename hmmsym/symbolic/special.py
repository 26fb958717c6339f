"""Special functions that print as a textbook would and evaluate without overflow."""

from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp

from hmmsym.runtime import in_mpmath
from hmmsym.symbolic.lambdified import Lambdified


class _Special(Lambdified, sp.Function):
    """A real function that is its `plain` form under a name of its own."""

    tex = ""
    glyph = ""

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    def _eval_is_extended_real(self) -> bool | None:
        return True if all(a.is_extended_real for a in self.args) else None

    def _eval_is_finite(self) -> bool | None:
        return True if all(a.is_finite for a in self.args) else None

    @sp.cacheit
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not all(a.is_number for a in self.args):
            return None
        return self.plain(*self.args).evalf(mpmath.libmp.prec_to_dps(prec) + 3)

    def _eval_rewrite_as_tractable(self, *args: sp.Expr, **hints: Any) -> sp.Expr:
        return self.plain(*args).rewrite("tractable")

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        inner = ", ".join(printer._print(a) for a in self.args)
        return rf"{self.tex}\left({inner}\right)" + (f"^{{{exp}}}" if exp else "")

    def _pretty(self, printer: Any) -> Any:
        name = self.glyph if self.glyph and printer._use_unicode else type(self).__name__
        return printer._helper_print_function(self.func, self.args, func_name=name)


class _Positive(_Special):
    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.args[0].is_real else None


class Phi(_Positive):
    """The standard normal distribution function."""

    tex, glyph = r"\Phi", "Φ"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.erfc(-args[0] / sp.sqrt(2)) / 2

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        return cls.plain(a) if a in (0, sp.oo, -sp.oo) else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return phi(self.args[0])


class phi(_Positive):
    """The standard normal density."""

    tex, glyph = r"\varphi", "φ"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.exp(-(args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        if a in (0, sp.oo, -sp.oo):
            return cls.plain(a)
        return cls(-a) if a.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self


class sigmoid(_Positive):
    """1/(1 + exp(-x))."""

    tex = r"\operatorname{sigmoid}"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return 1 / (1 + sp.exp(-args[0]))

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        return cls.plain(a) if a in (0, sp.oo, -sp.oo) else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * sigmoid(-self.args[0])


class softplus(_Positive):
    """log(1 + exp(x))."""

    tex = r"\operatorname{softplus}"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(args[0]))

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        return cls.plain(a) if a in (0, sp.oo, -sp.oo) else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sigmoid(self.args[0])


class logcosh(_Special):
    """log(cosh(x))."""

    tex = r"\log\cosh"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.log(sp.cosh(args[0]))

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        if a in (0, sp.oo, -sp.oo):
            return cls.plain(a)
        return cls(-a) if a.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.tanh(self.args[0])


class WrightOmega(_Positive):
    """The root w of w + log w = x, which is W(exp(x)) without its overflow."""

    tex, glyph = r"\mathcal{W}", "𝓦"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.LambertW(sp.exp(args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self / (1 + self)


class OwenT(_Special):
    """Owen's T(h, a): the mass of two standard normals with X > h and 0 < Y < aX."""

    tex, glyph = "T", "T"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        height, slope = args
        t = sp.Dummy("t", real=True)
        density = sp.exp(-(height**2) * (1 + t**2) / 2) / (1 + t**2)
        return sp.Integral(density, (t, 0, slope)) / (2 * sp.pi)

    @sp.cacheit
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not all(a.is_number and not a.is_infinite for a in self.args):
            return None
        with mpmath.workprec(prec + 20):
            value = in_mpmath.OwenT(*(a._to_mpmath(prec + 20) for a in self.args))
        return sp.Float(value, precision=prec)

    @classmethod
    def eval(cls, height: sp.Expr, slope: sp.Expr) -> sp.Expr | None:
        if slope == 0 or height in (sp.oo, -sp.oo):
            return sp.S.Zero
        if height == 0:
            return sp.atan(slope) / (2 * sp.pi)
        if slope.could_extract_minus_sign():
            return -cls(height, -slope)
        if slope == sp.oo:
            return Phi(-abs(height)) / 2
        return cls(-height, slope) if height.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        height, slope = self.args
        if argindex == 1:
            return -phi(height) * (Phi(slope * height) - sp.S.Half)
        return phi(height) * phi(slope * height) / (1 + slope**2)


def plain(expr: sp.Expr) -> sp.Expr:
    """Write out every function of this module in SymPy's own."""
    return expr.replace(lambda e: isinstance(e, _Special), lambda e: e.plain(*e.args))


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
