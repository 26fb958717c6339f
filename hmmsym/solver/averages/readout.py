"""A readout of real labels, as the integrals see it: smooth pieces, and the places between them."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp

from hmmsym.analysis.pieces import Piece, pieces
from hmmsym.analysis.probing import equals
from hmmsym.analysis.scales import graded_edges
from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.numerics.quadrature import truncated_moments
from hmmsym.solver.averages.arcs import Rows
from hmmsym.solver.averages.outer import untrained_field
from hmmsym.symbolic.stable import stable
from hmmsym.symbolic.symbols import eta, x, y
from hmmsym.theory import theorem
from hmmsym.theory.graph import Arc, Graph


class Term(NamedTuple):
    """Factors to average along an arc, where the field is within a `piece`, or else anywhere."""

    arc: Arc
    factors: tuple[sp.Expr, ...]
    piece: Piece | None


class ReadoutPieces:
    """The pieces of a `formula` in x, for labels of this `size`."""

    def __init__(self, formula: sp.Expr, size: float) -> None:
        smooth = pieces(formula, x)
        self.formula = formula
        self.parts = [part for piece in smooth for part in _graded(piece, size)]
        self.places = [float(part.hi) for part in self.parts[:-1]]
        self.jumps = [left.hi for left, right in pairwise(smooth) if _jumps(left, right)]
        self.is_step = bool(self.places) and not any(piece.expr.has(x) for piece in smooth)

    def terms(self, factors: tuple[sp.Expr, ...], graph: Graph) -> list[Term]:
        """The mean of factors, in which x stands for the readout of eta, is the sum of these."""
        found = []
        for arc in graph.arcs:
            if arc.run and self.places:
                found += [Term(arc, _read(factors, p.expr, graph.shift), p) for p in self.parts]
            else:  # a kink holds the field at one point, which two pieces must not both count
                formula = self.formula if self.places else self.parts[0].expr
                found.append(Term(arc, _read(factors, formula, graph.shift), None))
        return found

    def step_error(self, mean: Array, rows: Rows, graph: Graph, ar: Arithmetic) -> Array:
        """The error in each row, where the untrained field has this `mean`, taking pieces as flat.

        The proximal increases, so a window on eta is one on omega. That keeps its digits even for
        a field so much smaller than the label that eta - y would not.
        """
        far = ar.number(sp.oo) + 0 * mean
        ends, parts = [-far], [self.parts[0]]
        for part in self.parts[1:]:  # a kink may hold fields at the very place where it begins
            parts += [Piece(part.lo, part.lo, self.formula), part]
            for greatest in (False, True):
                end = untrained_field(graph, ar, greatest)(ar.number(part.lo), rows.y, rows.V)
                ends.append((end - mean) / rows.scale)
        total = 0
        for part, (lo, hi) in zip(parts, pairwise([*ends, far]), strict=True):
            nearest = np.clip(mean, ar.number(part.lo), ar.number(part.hi))
            chance = truncated_moments(lo, hi, 1, ar)[0]
            total = total + chance * _error(part.expr, ar)(nearest, rows.y)
        return total


def _graded(piece: Piece, size: float) -> list[Piece]:
    """A piece of the readout, cut around its narrow bends so that no rule steps over one."""
    edges = (sp.Rational(str(edge)) for edge in graded_edges(piece.expr, x, size))
    ends = [piece.lo, *(edge for edge in edges if piece.lo < edge < piece.hi), piece.hi]
    return [Piece(lo, hi, piece.expr) for lo, hi in pairwise(ends)]


def _jumps(left: Piece, right: Piece) -> bool:
    return not equals(left.at_end(x, left.hi) - right.at_end(x, left.hi))


@cache
def _read(factors: tuple[sp.Expr, ...], readout: sp.Expr, shift: sp.Expr) -> tuple[sp.Expr, ...]:
    return tuple(f.subs(x, stable(readout).subs(x, eta + shift)) for f in factors)


@cache
def _error(readout: sp.Expr, ar: Arithmetic) -> Callable[[Array, Array], Array]:
    return ar.function([x, y], theorem.error(y, readout, binary=False))
