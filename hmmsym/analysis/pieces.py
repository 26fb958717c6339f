"""Splits a formula at its kinks and jumps into pieces that are smooth."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from hmmsym.analysis.signs import Case, interior, zeros
from hmmsym.errors import CannotSplitError, InputError
from hmmsym.symbolic.special import plain
from hmmsym.symbolic.symbols import y

MAX_PIECES = 64
_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Piecewise)
_STAIRCASES = (sp.floor, sp.ceiling, sp.frac, sp.Mod)


@dataclass(frozen=True)
class Piece:
    """A formula that is smooth on the open interval from `lo` to `hi`."""

    lo: sp.Expr
    hi: sp.Expr
    expr: sp.Expr

    def slope(self, var: sp.Symbol) -> "Piece":
        return Piece(self.lo, self.hi, self.expr.diff(var))

    def at_end(self, var: sp.Symbol, end: sp.Expr) -> sp.Expr:
        """The value at `lo` or at `hi`, as a limit from inside."""
        value = sp.nan if end.is_infinite else self.expr.subs(var, end)
        if value.has(sp.nan, sp.zoo):
            return sp.limit(plain(self.expr), var, end, "+" if end == self.lo else "-")
        return value


def _switch(expr: sp.Basic, var: sp.Symbol) -> sp.Basic | None:
    """A comparison or a kinked function that depends on no other.

    A condition comes before the branches it guards, which may be undefined where it fails.
    """
    if not expr.has_free(var):
        return None
    if isinstance(expr, sp.Piecewise):
        relation = min(expr.args[0].cond.atoms(Relational), key=sp.default_sort_key)
        inner = _switch(relation, var)
        return relation if inner is None else inner
    for argument in expr.args:
        if (inner := _switch(argument, var)) is not None:
            return inner
    return expr if isinstance(expr, _SWITCHES) else None


def _decider(node: Any) -> sp.Expr:
    """The function whose sign settles a switch."""
    if isinstance(node, Relational | sp.Max | sp.Min):
        return node.args[0] - node.args[1]
    return node.args[0]


def _settled(node: Any, sign: int) -> sp.Basic:
    if isinstance(node, Relational):
        return node.func(sign, 0)
    if isinstance(node, sp.Max | sp.Min):
        first_wins = (sign > 0) == isinstance(node, sp.Max)
        return node.func(node.args[0 if first_wins else 1], *node.args[2:])
    if isinstance(node, sp.Abs):
        return sign * node.args[0]
    return node.func(sign, *node.args[1:])


def _split(piece: Piece, var: sp.Symbol, case: Case, done: list[Piece]) -> None:
    node = _switch(piece.expr, var)
    if node is None:
        if piece.expr.has(sp.nan, sp.zoo):
            raise InputError(
                f"it has no value for {var} between {piece.lo} and {piece.hi}; define it there"
            )
        if done and sp.expand_mul(done[-1].expr - piece.expr) == 0:
            piece = Piece(done.pop().lo, piece.hi, piece.expr)
        done.append(piece)
        if len(done) > MAX_PIECES:
            raise InputError(f"it has too many breaks: the limit is {MAX_PIECES} pieces")
        return
    g = _decider(node)
    cuts = case.between(zeros(g, var, piece.lo, piece.hi, case), piece.lo, piece.hi)
    for lo, hi in pairwise([piece.lo, *cuts, piece.hi]):
        # A second point, in case g touches zero at the first.
        points = interior(lo, hi), interior(lo, hi, 1 / sp.sqrt(sp.pi))
        sign = next(filter(None, (case.trial_sign(g.xreplace({var: p})) for p in points)), 0)
        _split(Piece(lo, hi, piece.expr.xreplace({node: _settled(node, sign)})), var, case, done)


def _with_kinks_shown(expr: sp.Expr, var: sp.Symbol) -> sp.Expr:
    """Bring out the absolute value in a root such as sqrt(x**2 - 2*x + 1)."""

    def is_root(e: sp.Basic) -> bool:
        return bool(e.is_Pow and e.base.is_Add and e.exp.is_Rational and not e.exp.is_Integer)

    def shown(root: sp.Expr) -> sp.Expr:
        if not (root.base.has(var) and root.base.is_polynomial(var)):
            return root
        if sp.degree(root.base, var) > 24:
            return root
        factored = sp.factor(root.base) ** root.exp
        return factored if factored.has(sp.Abs) else root

    return expr.replace(is_root, shown)


@lru_cache(maxsize=1024)
def _analysis(expr: sp.Expr, var: sp.Symbol) -> tuple[tuple[Piece, ...], tuple[Any, ...]]:
    case = Case(expr.free_symbols - {var})
    done: list[Piece] = []
    try:
        if any(step.has(var) for step in expr.atoms(*_STAIRCASES)):
            raise InputError("it has infinitely many breaks; use a formula with finitely many")
        _split(Piece(-sp.oo, sp.oo, _with_kinks_shown(expr, var)), var, case, done)
        if var != y and any(condition.has(y) for condition in case.conditions):
            raise InputError("the order of its breaks depends on y; write it in terms of y - x")
    except InputError as error:
        raise CannotSplitError(f"cannot split {expr} into smooth pieces: {error}") from None
    return tuple(done), tuple(case.conditions)


def pieces(expr: sp.Expr, var: sp.Symbol) -> tuple[Piece, ...]:
    """Split `expr` into smooth pieces that cover the real line, from left to right.

    Values at the breaks themselves are ignored. If the pieces depend on symbolic parameters, as
    those of max(x, a*x) do, they are the ones that hold under `conditions`.
    """
    return _analysis(sp.S(expr), var)[0]


def conditions(expr: sp.Expr, var: sp.Symbol) -> tuple[Any, ...]:
    """The inequalities between symbolic parameters that `pieces` assumes."""
    return _analysis(sp.S(expr), var)[1]
