"""Named sub-expressions, which keep a long formula readable."""

from collections.abc import Iterable
from itertools import count

import sympy as sp
from sympy.core.function import AppliedUndef

from hmmsym.symbolic import algebra


class Names:
    """A growing list of definitions, each written in those before it.

    A name may stand for an expression in a variable of integration, as it does in print. Its
    `meaning` ends the sentence "We write this for ...", with mathematics as in display/prose.py.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._definitions: dict[sp.Expr, sp.Expr] = {}
        self.meanings: dict[sp.Expr, str] = {}  #: by the left side of a definition

    def copy(self) -> "Names":
        twin = Names(self._taken)
        twin._definitions = dict(self._definitions)
        twin.meanings = dict(self.meanings)
        return twin

    def _fresh(self, stem: str, numbered: bool) -> str:
        numbers = (f"{stem}_{n}" for n in count(1 if numbered else 2))
        if numbered or stem in self._taken:
            stem = next(name for name in numbers if name not in self._taken)
        self._taken.add(stem)
        return stem

    def define(self, symbol: sp.Symbol, value: sp.Expr, meaning: str = "") -> sp.Expr:
        """Give a value to a symbol that exists already. Zero is written out."""
        if value == 0 or value == symbol:
            return value
        self._definitions[symbol] = value
        self.meanings[symbol] = meaning
        return symbol

    def symbol(
        self,
        stem: str,
        value: sp.Expr,
        meaning: str = "",
        *,
        numbered: bool = False,
        positive: bool = False,
        shared: bool = True,
    ) -> sp.Expr:
        """A name for a real value: the one it has already, or none if it is too short.

        Unless it is `shared`, a name with another stem will not do.
        """
        if value.is_Atom or (-value).is_Atom:
            return value
        for name, known in self._definitions.items():
            if name.is_Symbol and known in (value, -value) and (shared or stem in name.name):
                return name if known == value else -name
        sign = {"positive": True} if positive else {"real": True}
        return self.define(sp.Symbol(self._fresh(stem, numbered), **sign), value, meaning)

    def function(
        self, stem: str, variables: tuple[sp.Symbol, ...], body: sp.Expr, meaning: str = ""
    ) -> sp.Function:
        """A name for a real function."""
        for name, known in self._definitions.items():
            if name.args == variables and known == body:
                return name.func
        function = sp.Function(self._fresh(stem, False), real=True)
        self._definitions[function(*variables)] = body
        self.meanings[function(*variables)] = meaning
        return function

    def expand(self, expr: sp.Expr) -> sp.Expr:
        """Write every name out."""
        symbols: dict[sp.Expr, sp.Expr] = {}
        functions: dict[sp.Function, sp.Lambda] = {}

        def written(e: sp.Expr) -> sp.Expr:
            calls = (call for call in e.atoms(AppliedUndef) if call.func in functions)
            return e.xreplace(
                symbols | {call: functions[call.func](*map(written, call.args)) for call in calls}
            )

        definitions = self.behind([expr])
        keep_real = any(map(algebra.needs_real_arguments, [expr, *definitions]))
        for name, value in (formula.args for formula in definitions):
            if keep_real and value.is_Pow and value.exp is sp.S.Half:
                value = sp.sqrt(abs(value.base))  # SymPy cannot know that Q - M**2 is positive
            if name.is_Symbol:
                symbols[name] = written(value)
            else:
                functions[name.func] = sp.Lambda(name.args, written(value))
        return written(expr)

    def behind(self, formulas: Iterable[sp.Basic]) -> list[sp.Eq]:
        """The definitions that the formulas rest on, in order."""

        def mentioned(e: sp.Basic) -> set[object]:
            return e.atoms(sp.Symbol) | {call.func for call in e.atoms(AppliedUndef)}

        wanted = set().union(*map(mentioned, formulas))
        found = []
        for name, value in reversed(self._definitions.items()):
            if (name if name.is_Symbol else name.func) in wanted:
                wanted |= mentioned(value)
                found.append(sp.Eq(name, value, evaluate=False))
        return sorted(reversed(found), key=lambda formula: not formula.lhs.is_Symbol)
