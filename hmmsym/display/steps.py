"""A derivation as a sequence of titled steps."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from hmmsym.display import prose, typeset

_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[margin=2.5cm]{geometry}
\begin{document}"""


def equal(rows: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> list[sp.Eq]:
    """Equations from their two sides, as written: SymPy does not try to decide them."""
    pairs = rows.items() if isinstance(rows, Mapping) else rows
    return [sp.Eq(left, right, evaluate=False) for left, right in pairs]


def _wrap(text: str, indent: str = "") -> str:
    text = prose.plain(text)
    return textwrap.fill(text, typeset.COLUMNS, initial_indent=indent, subsequent_indent=indent)


@dataclass(frozen=True, repr=False)
class Step:
    """One step of a derivation.

    Attributes
    ----------
    title, reason : str
        Text, whose mathematics is written in Unicode between dollar signs, as in ``$λ → 0⁺$``.
    formulas : tuple
        SymPy equations or expressions. Long ones are broken across lines when shown.
    """

    title: str
    reason: str
    formulas: tuple[Any, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "formulas", tuple(self.formulas))

    def latex(self) -> str:
        """The step as LaTeX for the body of a document that loads amsmath."""
        head = rf"\subsection*{{{prose.latex(self.title)}}}"
        displays = [rf"\[ {formula} \]" for formula in typeset.latex(self.formulas)]
        return "\n".join([head, prose.latex(self.reason), *displays])

    def __repr__(self) -> str:
        head = _wrap(self.title) + "\n" + _wrap(self.reason, "   ")
        return f"{head}\n\n{typeset.pretty(self.formulas, indent=6)}".rstrip()

    def _repr_markdown_(self) -> str:
        title, reason = map(prose.markdown, (self.title, self.reason))
        displays = [f"$$\n{formula}\n$$" for formula in typeset.latex(self.formulas)]
        return "\n\n".join([f"**{title}.** {reason}", *displays])

    def _repr_latex_(self) -> str:
        displays = [f"$${formula}$$" for formula in typeset.latex(self.formulas)]
        return "\n\n".join([prose.latex(f"{self.title}. {self.reason}"), *displays])


def step(title: str, reason: str, *rows: tuple[Any, Any]) -> Step:
    """A step whose formulas are equations, given as pairs of sides."""
    return Step(title, reason, tuple(equal(rows)))


@dataclass(frozen=True, repr=False)
class Derivation(Sequence[Step]):
    """A sequence of steps. Show it whole, or index it to show one step at a time."""

    title: str
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        found = self.steps[index]
        return Derivation(self.title, found) if isinstance(index, slice) else found

    def _numbered(self) -> list[Step]:
        return [Step(f"{n}. {s.title}", s.reason, s.formulas) for n, s in enumerate(self, 1)]

    def latex(self, *, standalone: bool = True) -> str:
        """The derivation as LaTeX.

        Parameters
        ----------
        standalone : bool
            Give a whole document, ready for pdflatex. Otherwise give only its body, to paste
            into a paper that loads amsmath.
        """
        parts = [rf"\section*{{\raggedright {prose.latex(self.title)}}}"]
        parts += [step.latex() for step in self._numbered()]
        return "\n\n".join([_PREAMBLE, *parts, r"\end{document}"] if standalone else parts) + "\n"

    def __repr__(self) -> str:
        rule = "=" * min(len(prose.plain(self.title)), typeset.COLUMNS)
        return "\n\n".join([f"{_wrap(self.title)}\n{rule}", *map(repr, self._numbered())])

    def _repr_markdown_(self) -> str:
        return "\n\n".join(step._repr_markdown_() for step in self._numbered())

    def _repr_latex_(self) -> str:
        return "\n\n".join(step._repr_latex_() for step in self._numbered())
