"""Special functions that print as a textbook would and evaluate without overflow."""

from typing import Any

import mpmath
import sympy as sp

from hmmsym.runtime import in_mpmath
from hmmsym.symbolic.lambdified import Lambdified


class _Special(Lambdified, sp.Function):
    """A real function that is its `plain` form under a name of its own."""

    tex = ""
    glyph = ""
    even = False
    elementary_at: tuple[Any, ...] = (0, sp.oo, -sp.oo)

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    @classmethod
    def eval(cls, a: sp.Expr) -> sp.Expr | None:
        if a in cls.elementary_at:
            return cls.plain(a)
        return cls(-a) if cls.even and a.could_extract_minus_sign() else None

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

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return phi(self.args[0])


class phi(_Positive):
    """The standard normal density."""

    tex, glyph = r"\varphi", "φ"
    even = True

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.exp(-(args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self


class sigmoid(_Positive):
    """1/(1 + exp(-x))."""

    tex = r"\operatorname{sigmoid}"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return 1 / (1 + sp.exp(-args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * sigmoid(-self.args[0])


class softplus(_Positive):
    """log(1 + exp(x))."""

    tex = r"\operatorname{softplus}"

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sigmoid(self.args[0])


class logcosh(_Special):
    """log(cosh(x))."""

    tex = r"\log\cosh"
    even = True

    @staticmethod
    def plain(*args: sp.Expr) -> sp.Expr:
        return sp.log(sp.cosh(args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.tanh(self.args[0])


class WrightOmega(_Positive):
    """The root w of w + log w = x, which is W(exp(x)) without its overflow."""

    tex, glyph = r"\mathcal{W}", "𝓦"
    elementary_at = ()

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
    def eval(cls, height: sp.Expr, slope: sp.Expr) -> sp.Expr | None:  # type: ignore[override]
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
