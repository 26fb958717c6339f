"""The third integral of real labels: over their noise, where that cannot merge with a Gaussian."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from hmmsym.definitions.noises import Gaussians
from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.numerics.quadrature import REACH, Rule, panels
from hmmsym.solver.averages.outer import Inner, Outer, Stretch
from hmmsym.solver.state import State
from hmmsym.symbolic.symbols import x, y
from hmmsym.theory.graph import Graph

_TELLING = np.array([-40, -2.5, 0, 2.5, 40])  # values of n that find a teacher's ends and plateaus
_NEAR_A_TURN = np.append(0, 0.5 ** np.arange(7))  # steps in n that close in on a teacher's turn


@dataclass(frozen=True)
class OverNoise:
    """The integral over the noise, of an `Outer` integral along each of the `stretches`."""

    stretches: list[Stretch]
    graph: Graph
    label_breaks: np.ndarray  #: labels at which the inner mean changes sharply
    places: Sequence[float]  #: fields at which the readout breaks

    def nodes(self, noise: Gaussians, state: State, rule: Rule) -> Gaussians:
        """The same noise as quadrature nodes, each with no variance."""
        if rule.arithmetic.exact:
            raise ConvergenceError(
                "this model needs three nested integrals, which is too slow beyond floats; "
                "leave out digits, or use a loss of y - x with the plain readout"
            )
        parts, everywhere = [], (np.array([-np.inf]), np.array([np.inf]))
        for weight, mean, variance in zip(*noise, strict=True):
            nodes, masses, deviation = np.zeros(1), np.ones(1), variance**0.5
            if variance:
                at_ends = self._past_the_readout(state, rule, mean, deviation)
                cuts = np.concatenate([self._onto_breaks(mean, deviation), *at_ends])
                edges = np.union1d(rule.envelope, cuts[abs(cuts) < rule.radius])
                _, nodes, width = panels(edges[None], *everywhere, rule)
                nodes, masses = nodes.ravel(), (FLOAT["phi"](nodes) * width).ravel()
            parts.append([weight * masses, mean + nodes * deviation, 0 * nodes])
        return Gaussians(*np.hstack(parts))

    def _onto_breaks(self, mean: float, deviation: float) -> np.ndarray:
        """Where the noise carries a plateau, an end or a turn of the teacher onto a break in y."""
        breaks = self.label_breaks
        if self.graph.shift == y:  # trained fields gather at the anchors
            anchors = [float(arc.anchor) for arc in self.graph.arcs]
            breaks = np.append(breaks, np.subtract.outer(self.places, anchors))
        outputs = [_crowded_labels(stretch) for stretch in self.stretches]
        cuts = (np.subtract.outer(breaks, np.concatenate(outputs)).ravel() - mean) / deviation
        # Rounding merges the cuts that a periodic teacher repeats.
        return cuts.clip(-REACH, REACH).round(13)

    def _past_the_readout(
        self, state: State, rule: Rule, mean: float, deviation: float
    ) -> Iterator[np.ndarray]:
        """Where it carries the trained field past a break of the readout, at a stretch's ends."""
        along_noise = Outer(Stretch(-sp.oo, sp.oo, deviation * x), self.graph, np.empty(0), 0)
        ends = {
            (float(end), float(stretch.label(float(end), FLOAT)))
            for stretch in self.stretches
            for end in (stretch.lo, stretch.hi)
            if abs(end) < rule.radius
        }
        for n, label in ends:
            at_end = state._replace(db=state.db + state.m * n)
            inner = Inner(at_end, np.full(len(state.V), label + mean), state.sigma, seen=0)
            for place in self.places:
                yield along_noise.around(place, inner, rule.envelope, rule).ravel()


def _crowded_labels(stretch: Stretch) -> np.ndarray:
    """The labels at which their density is not smooth.

    At a turn it diverges as one over a square root, so the panels must shrink towards it.
    """
    telling = np.append(_TELLING, np.add.outer(stretch.turns, _NEAR_A_TURN))
    return stretch.label(np.clip(telling, *stretch.span), FLOAT)
