"""The metrics of a classifier: each is one integral over its standardised field xi."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from hmmsym.errors import InputError, marked
from hmmsym.numerics.arithmetic import FLOAT, MP, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule, crossings, pad, sum_by
from hmmsym.solver.averages.binary import LABELS
from hmmsym.solver.averages.cuts import cuts_of
from hmmsym.solver.averages.likelihood import LabelWeight, Likelihood
from hmmsym.solver.field import Field, compiled, normal_nodes
from hmmsym.solver.state import State, Where
from hmmsym.symbolic import symbols as s
from hmmsym.theory import metrics
from hmmsym.theory.graph import Arc, t
from hmmsym.theory.labels import chance

CALIBRATION_DIGITS = 20
"""The calibration error is cut at floats where its integrand changes sign, which leaves these."""

_HALF = 1.5 ** np.arange(1, 12)
_SIGMOID_EDGES = np.concatenate([-_HALF, [0], _HALF])  # beyond them it is flat to 37 digits
_FAR = Rule(16, 55, MP), Rule(20, 60, MP)  # an exponential whose mass lies further overflows floats
_FAR_BENDS = 10  # the loss's own bends hardly matter so far from them


class ClassField(Field):
    """The field of a student whose labels are +1 and -1. k = 0 is the label +1, and 1 is -1."""

    def geometry(self) -> tuple[Array, Array, Array]:
        """sqrt(Q); and given xi, the slope of the teacher's noisy field, and its deviation."""
        return self.channel._geometry(self.state, self.ar)

    @property
    def boundaries(self) -> list[sp.Expr]:
        return [a.hi for a, b in pairwise(self.channel.readout) if a.expr != b.expr]

    def standardised(self, omega: Array) -> Array:
        return (omega - self.state.b0 - self.state.db) / self.geometry()[0]

    def share(self, k: int) -> Any:
        return self.ar.number(chance(LABELS[k], self.channel.label_moments[0]))

    def chance(self, k: int, row: Where, xi: Array, rule: Rule) -> Array:
        """The chance of a label given xi, at the points `row`."""
        _, slope, spread = self.geometry()
        return self.channel.likelihoods[k].moments(slope[row] * xi, spread[row], rule, 1)[0]

    def edges(self, k: int, rule: Rule) -> np.ndarray:
        """Panels in xi that resolve its density times the chance of a label."""
        return LabelWeight(self.channel.likelihoods[k], *self.geometry()[1:], 1).edges(rule)[0]

    def _in_floats(self) -> "ClassField":
        return replace(self, state=State(*map(FLOAT.array, self.state)), ar=FLOAT)

    def _cuts(self, fields: np.ndarray) -> np.ndarray:
        """These values of omega, as a row of xi for each point."""
        return self._in_floats().standardised(fields[:, None]).T

    def _mass(self, k: int, rule: Rule, lo: Array, hi: Array) -> Array:
        """The chance of a label together with a field from `lo` to `hi`."""
        row, xi, mass = normal_nodes(self.edges(k, rule), rule, *map(self.standardised, (lo, hi)))
        return sum_by(row, mass * self.chance(k, row, xi, rule), len(self))

    def above(self, k: int, threshold: Array) -> Array:
        """The share of a class whose field exceeds a threshold."""
        infinity = self.ar.number(np.inf)

        def estimate(field: ClassField, rule: Rule, where: Where) -> Array:
            upper = field._mass(k, rule, threshold[where], infinity)
            return upper / (upper + field._mass(k, rule, -infinity, threshold[where]))

        return self.confirmed(estimate)

    def class_error(self, k: int) -> Array:
        """The share of a class that the readout gets wrong."""
        number, pieces = self.ar.number, self.channel.readout
        wrong = [piece.expr != LABELS[k] for piece in pieces]

        def estimate(field: ClassField, rule: Rule, _: Where) -> Array:
            masses = np.array([field._mass(k, rule, number(p.lo), number(p.hi)) for p in pieces])
            return masses[wrong].sum(axis=0) / masses.sum(axis=0)

        return self.confirmed(estimate)

    def test_error(self) -> Array:
        return self.share(0) * self.class_error(0) + self.share(1) * self.class_error(1)

    def balanced_error(self) -> Array:
        return (self.class_error(0) + self.class_error(1)) / 2

    def auc(self) -> Array:
        k = int(self.share(1) < self.share(0))  # the rarer class keeps more digits
        ranking = compiled((s.y, s.xi, metrics.share), metrics.ranking, self.ar)

        def estimate(field: ClassField, rule: Rule, _: Where) -> Array:
            row, xi, mass = normal_nodes(field.edges(k, rule), rule)
            terms = mass * field.chance(k, row, xi, rule) * ranking(LABELS[k], xi, self.share(k))
            unrelated = np.asarray(field.state.m == 0, bool)
            return np.where(unrelated, 0, sum_by(row, terms, len(field))) + self.ar.number(0.5)

        return np.clip(self.confirmed(estimate), 0, 1)

    def calibration(self, confidence: Array) -> Array:
        """The chance of +1 among the samples on which sigmoid(omega) is this."""
        omega = compiled((metrics.confidence,), metrics.field_at_confidence, self.ar)(confidence)

        def estimate(field: ClassField, rule: Rule, where: Where) -> Array:
            return field.chance(0, slice(None), field.standardised(omega[where]), rule)

        return self.confirmed(estimate)

    def _miscalibration(self, row: np.ndarray, xi: Array, rule: Rule) -> Array:
        formula = compiled((metrics.plus, metrics.minus, s.omega), metrics.miscalibration, self.ar)
        omega = self.state.b[row] + self.geometry()[0][row] * xi
        return formula(self.chance(0, row, xi, rule), self.chance(1, row, xi, rule), omega)

    def calibration_error(self) -> Array:
        if self.digits and self.digits > CALIBRATION_DIGITS:
            raise InputError(
                marked(f"calibration_error has at most {CALIBRATION_DIGITS} digits; lower `digits`")
            )

        def estimate(field: ClassField, rule: Rule, _: Where) -> Array:
            groups = [field.edges(0, rule), field.edges(1, rule), field._cuts(_SIGMOID_EDGES)]
            edges = np.sort(np.clip(np.hstack(groups), -rule.radius, rule.radius), axis=1)
            row, xi, mass = normal_nodes(np.hstack([edges, field._calibrated(edges, rule)]), rule)
            return sum_by(row, mass * abs(field._miscalibration(row, xi, rule)), len(field))

        return self.confirmed(estimate)

    def _calibrated(self, edges: np.ndarray, rule: Rule) -> np.ndarray:
        """The xi at which the confidence is exactly right, where the error has a kink."""
        floats = self._in_floats()
        rule, steps = (
            replace(rule, arithmetic=FLOAT),
            np.arange(rule.order // 3) / (rule.order // 3),
        )
        grid = (edges[:, :-1, None] + np.diff(edges)[:, :, None] * steps).reshape(len(self), -1)
        row, found = crossings(
            lambda row, xi: floats._miscalibration(row, xi, rule), grid, np.zeros((len(self), 1))
        )
        return pad(row, found, len(self), rule.radius)

    def _finite_loss(self) -> Array:
        found = self.confirmed(lambda field, rule, _: field._loss(rule))
        # A loss that grows exponentially has its mass far out, and may be too large for a float.
        for point in np.flatnonzero(~np.isfinite(found)) if not self.digits else ():
            with mpmath.workdps(20):
                state = State(*map(MP.array, self.state.take(slice(point, point + 1))))
                near, far = (float(replace(self, state=state, ar=MP)._loss(r)[0]) for r in _FAR)
            found[point] = far if np.isclose(near, far, rtol=1e-10, atol=0) else np.nan
        return found

    def _loss(self, rule: Rule) -> Array:
        ar, total = self.ar, 0
        scale = self.geometry()[0]
        # A steep loss moves the mass beyond a label's own range. Each rule goes to its full radius,
        # or two of them could stop at the same bend, and agree on a part of the mean.
        whole = np.tile(rule.envelope, (len(self), 1))
        for k, graph in enumerate(self.channel.graphs):
            for arc in (arc for arc in graph.arcs if arc.run):
                anchor = ar.number(arc.anchor)
                lo, hi = (self.standardised(anchor + ar.number(end)) for end in (arc.lo, arc.hi))
                bends = np.zeros(0) if arc.straight else cuts_of(arc).landmarks[0]
                bends = bends[:: 1 + len(bends) // _FAR_BENDS] if rule in _FAR else bends
                cuts = self._cuts(float(arc.anchor) + bends)
                edges = np.hstack([whole, self.edges(k, rule), cuts])
                row, xi, mass = normal_nodes(edges, rule, lo, hi)
                along = (self.state.b0 - anchor + self.state.db)[row] + scale[row] * xi
                terms = mass * self.chance(k, row, xi, rule) * _value(arc, ar)(along)
                total = total + sum_by(row, terms, len(self))
        return total

    def label_variances(self) -> tuple[Any, Any]:
        ar, task = self.ar, self.channel.task
        root = np.full(1, ar.number(sp.sqrt(task.rho)))
        one = replace(self, state=State(*[root] * 6))  # any one point: the labels do not mind
        (noise,) = 4 * one.confirmed(lambda _, rule, __: self.coin_flip(0 * root, root, rule))
        return noise, ar.number(self.channel.label_moments[2]) - noise

    def coin_flip(self, mean: Array, deviation: Array, rule: Rule) -> Array:
        """The mean of P(+1 | nu) P(-1 | nu) over a Gaussian nu: how much a label is chance."""
        ar, noise = self.ar, self.ar.number(self.channel.task.noises.field)
        law: Likelihood = self.channel.likelihoods[0]
        steps = [at + np.sqrt(blur + float(noise)) * rule.envelope for at, blur in law.breaks]
        marks = np.concatenate([*steps, [] if law.closed else law.marks])
        cuts = (marks - FLOAT.array(mean)[:, None]) / FLOAT.array(deviation)[:, None]
        edges = np.hstack([np.tile(rule.envelope, (len(mean), 1)), cuts])
        row, z, mass = normal_nodes(edges, rule)
        nu = mean[row] + deviation[row] * z
        if noise:
            (plus,) = law.moments(nu, ar["sqrt"](noise), rule, 1)
        else:
            plus = _chance_of_plus(self.channel.task.teacher, ar)(nu)
        return sum_by(row, plus * (1 - plus) * mass, len(mean))


@cache
def _value(arc: Arc, ar: Arithmetic) -> Callable[..., Array]:
    return ar.function([t], arc.value)


@cache
def _chance_of_plus(teacher: sp.Expr, ar: Arithmetic) -> Callable[..., Array]:
    return ar.function([s.x], chance(1, teacher))
