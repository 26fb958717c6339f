"""Checks on the names that a user gives to parameters."""

import re
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.pretty.pretty_symbology import greek_unicode

from hmmsym.definitions.activations import ACTIVATIONS
from hmmsym.definitions.losses import LOSSES
from hmmsym.definitions.teachers import TEACHERS
from hmmsym.errors import InputError
from hmmsym.parsing.grammar import normalise
from hmmsym.parsing.parser import Params
from hmmsym.parsing.vocabulary import FUNCTIONS
from hmmsym.symbolic import symbols

_SPELT = str.maketrans({glyph: name for name, glyph in greek_unicode.items()} | {"λ": "lambda"})
_SHARED = {own.name for own in vars(symbols).values() if isinstance(own, sp.Symbol)}
_PRINTED = _SHARED - {"nu"} | {"k", "zeta", "chi", "sigma", "lamda"}


def spelt(name: str) -> str:
    """The name as SymPy would be given it: a Greek letter spelt out, and V0 as V_0."""
    return re.sub(r"(?<=[A-Za-z])(?=\d+$)", "_", name.translate(_SPELT))


def check_distinct(free: set[sp.Symbol]) -> None:
    """Refuse a symbolic parameter that would print like a symbol of the equations."""
    for name in sorted(map(str, free - {symbols.x, symbols.y})):
        if spelt(name) in _PRINTED:
            raise InputError(
                f"the equations use the symbol {name!r}; give the parameter another name, as in "
                "'erf(a*x)' or 'elu(alpha=a)'"
            )


def unused(params: Params, formulas: Iterable[Any]) -> str | None:
    """The first parameter that none of these names and formulas mentions."""
    text = " ".join(str(formula) for formula in formulas if formula is not None)
    words = set(re.findall(r"[^\W\d]\w*", normalise(text)))
    known = {*FUNCTIONS, *ACTIVATIONS, *LOSSES, *TEACHERS}
    calls = "|".join(sorted(map(re.escape, known), key=len, reverse=True))
    # Single letters may run together, as in axtanh(x).
    letters = set("".join(re.sub(f"({calls})$", "", word) for word in words))
    return next((str(n) for n in params or () if normalise(str(n)) not in words | letters), None)
