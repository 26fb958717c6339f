"""The kappas of a unit whose input has a mean beta: as formulas in beta, and as numbers."""

from functools import lru_cache
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from hmmsym.analysis.probing import frozen, hazards, regular_pieces
from hmmsym.analysis.scales import bends, graded_edges
from hmmsym.gaussian.expectation import average
from hmmsym.gaussian.truncated import Argument
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule, panels, sum_by
from hmmsym.symbolic.special import OwenT
from hmmsym.symbolic.symbols import x
from hmmsym.threads import exclusive

beta = Argument("beta")
_variance = sp.Dummy("r", positive=True)

_TO_A_SINGULARITY = 4.0 ** -np.arange(24)  # distances of panel edges, down to the rounding of x


class UnitKappas(NamedTuple):
    """kappa_0, kappa_1 and kappa_star**2 of a -> sigma(beta + a), for a normal a of mean zero."""

    k0: Any
    k1: Any
    star: Any


@lru_cache(maxsize=256)
@exclusive
def formulas(sigma: sp.Expr, variance: sp.Symbol) -> UnitKappas:
    """The kappas in `beta` and the variance of a: closed forms, or else integrals."""
    mean, slope, square = (
        average(f, x, beta, variance).value
        for f in (sigma, (x - beta) * sigma / variance, sigma**2)
    )
    return UnitKappas(mean, slope, square - mean**2 - variance * slope**2)


def numbers(sigma: sp.Expr, offsets: Array, variances: Array, rule: Rule) -> UnitKappas:
    """The kappas of each unit, by panels that are cut at the kinks and the bends of sigma."""
    arithmetic = rule.arithmetic
    if arithmetic.exact and (closed := _closed(sigma, arithmetic)):
        with mpmath.extradps(2 * arithmetic.digits):  # for what cancels in a nearly constant unit
            return UnitKappas(*(kappa(offsets, variances) for kappa in closed))
    deviations = arithmetic["sqrt"](variances + 0 * offsets)
    row, inputs, weights, values = _nodes(sigma, offsets, deviations, rule)
    z = (inputs - offsets[row]) / deviations[row]
    weights = weights * arithmetic["phi"](z) / deviations[row]

    def mean(terms: Array) -> Array:
        return sum_by(row, (weights * terms).sum(axis=0), len(offsets))

    # Each part is taken out before the next is measured, so that a small one keeps its digits.
    k0 = mean(values)
    values = values - k0[row]
    slope = mean(z * values)
    return UnitKappas(k0, slope / deviations, mean((values - z * slope[row]) ** 2))


def finest_scale(sigma: sp.Expr) -> float:
    """The shortest distance over which sigma changes its slope, which at a kink is zero."""
    (piece, *others) = _pieces(sigma, FLOAT.digits, FLOAT)
    return 0 if others else min((bend.width for bend in bends(piece[0].expr, x)), default=0)


def _nodes(sigma: sp.Expr, offsets: Array, deviations: Array, rule: Rule) -> list[Array]:
    """Panels in order of their unit: that unit, and columns of nodes, weights and sigma there."""
    arithmetic, found = rule.arithmetic, []
    envelope = FLOAT.array(offsets)[:, None] + np.outer(FLOAT.array(deviations), rule.envelope)
    for piece, function in _pieces(sigma, arithmetic.digits, arithmetic):
        ends = [end for end in (piece.lo, piece.hi) if end.is_finite]
        cuts = graded_edges(piece.expr, x, 8 * float(deviations.max()))
        if hazards(piece.expr, x):
            cuts += [
                float(e) + side * d for e in ends for side in (-1, 1) for d in _TO_A_SINGULARITY
            ]
        inside = np.clip(np.array(cuts), envelope[:, :1], envelope[:, -1:])
        lo, hi = (np.full(len(offsets), arithmetic.number(end)) for end in (piece.lo, piece.hi))
        row, inputs, weights = panels(np.hstack([envelope, inside]), lo, hi, rule)
        found.append((row, inputs, weights, function(inputs)))
    joined = [np.concatenate(part, axis=-1) for part in zip(*found, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return [part[..., order] for part in joined]


@lru_cache(maxsize=256)
@exclusive
def _pieces(sigma: sp.Expr, digits: int, arithmetic: Arithmetic) -> list[tuple[Any, Any]]:
    smooth = regular_pieces(frozen(sigma, digits + 10), x)
    return [(piece, arithmetic.function([x], piece.expr)) for piece in smooth]


@lru_cache(maxsize=256)
@exclusive
def _closed(sigma: sp.Expr, arithmetic: Arithmetic) -> list[Any]:
    """The `formulas` as functions, if they need no quadrature: under mpmath that saves seconds."""
    kappas = formulas(sigma, _variance)
    if sp.Tuple(*kappas).has(sp.Integral, OwenT) or frozen(sigma, 5) != sigma:
        return []
    return [arithmetic.function([beta, _variance], kappa) for kappa in kappas]
