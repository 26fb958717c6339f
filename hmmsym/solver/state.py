"""The numbers that the fast solver passes around, each for a batch of points."""

from typing import NamedTuple

import numpy as np

from hmmsym.numerics.arithmetic import Array

Where = np.ndarray | slice


class Points(NamedTuple):
    """Where to solve. The kernel limit is alpha = 0."""

    alpha: Array
    d_over_n: Array
    lam: Array

    def take(self, where: Where) -> "Points":
        return Points(*(values[where] for values in self))


class State(NamedTuple):
    """The unknowns: V, and the student's field omega = b + m n + sigma z (theory/scaled.py).

    m = m0 + dm and b = b0 + db. The anchors m0 and b0 are zero, or put a whole class of samples on
    a kink of the loss. The differences keep their digits as the field closes on such a kink.
    """

    V: Array
    dm: Array
    sigma: Array
    db: Array
    m0: Array
    b0: Array

    @property
    def m(self) -> Array:
        return self.m0 + self.dm

    @property
    def b(self) -> Array:
        return self.b0 + self.db

    def take(self, where: Where) -> "State":
        return State(*(values[where] for values in self))

    def put(self, where: Where, other: "State") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[where] = theirs


class Guess(NamedTuple):
    """A state to start from, which is NaN at the points that have none."""

    state: State
    is_rough: np.ndarray  #: whether it may be off by some per cent

    def take(self, where: Where) -> "Guess":
        return Guess(self.state.take(where), self.is_rough[where])


class Means(NamedTuple):
    """The channel's averages of the move F = eta - omega: -E[F'], E[F**2], E[n F] and E[F]."""

    A: Array
    B: Array
    G: Array
    F: Array


class Slopes(NamedTuple):
    """The `Means` as rows of an array, and the same rows differentiated in each unknown."""

    value: Array
    by_unknown: Array  #: in log V, m, sigma and b: (unknown, mean, point)
