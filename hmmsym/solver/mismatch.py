"""How far a state is from solving the four equations, with the slopes that SymPy derives for it."""

from collections.abc import Callable
from functools import cache
from itertools import zip_longest

import sympy as sp

from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.solver import floors
from hmmsym.symbolic.symbols import V, b
from hmmsym.theory import scaled
from hmmsym.theory.scaled import A, B, G, m, mean_F, sigma

dm, db = sp.symbols("dm db", real=True)
floor, least_V, least_A_over_V, repeated = sp.symbols("floor least_V least_A repeated", real=True)

VARIABLES = (V, m, sigma, b, A, B, G, mean_F)
"""The residuals are differentiated in these: the unknowns, with log V for V, and the means."""

UNITS = (sp.S.One, sp.sqrt(dm**2 + sigma**2), sigma, sp.sqrt(db**2 + sigma**2))
"""Of a step in log V, m, sigma and b: each of the last three moves in units of its own size."""


def _right_hand_side(formula: sp.Expr) -> sp.Expr:
    """With a floor under A, and without the share of E[F] that G only repeats."""
    return formula.xreplace({A: A + least_A_over_V * V, G: G - repeated * mean_F})


def _residuals(penalised: bool) -> tuple[list[sp.Expr], dict[sp.Symbol, sp.Expr]]:
    """One for each unknown; and the scales that bring them to order one, which a step leaves be.

    The equations for m and for a penalised b stay linear, and blind to a common rescaling.
    """
    new = {name: _right_hand_side(formula) for name, formula in scaled.updates().items()}
    _, m_unit, _, b_unit = UNITS
    m_scale, b_scale = sp.symbols("m_scale b_scale", real=True)
    scales = {m_scale: (abs(new["m_drive"]) + abs(new["m_decay"])) / sigma + sigma / m_unit}
    least_variance = floors.least_sigma(V, floor) ** 2
    variance = new["sigma2"] + least_variance
    imbalance = mean_F / sp.sqrt(B + least_variance)
    if penalised:
        added = {name: _right_hand_side(e) for name, e in scaled.intercept_updates().items()}
        variance += added["sigma2"]
        imbalance = (added["new_b"] - b) / (b_scale * sigma)
        scales[b_scale] = (abs(added["new_b"]) + (1 + scaled.MEAN_TERM.S) * b_unit) / sigma
    residuals = [
        sp.log((new["V"] + least_V) / V),
        (new["m_drive"] - new["m_decay"]) / (m_scale * sigma),
        sp.log(variance / sigma**2) / 2,
        imbalance,
    ]
    return residuals, scales


def _slopes(residual: sp.Expr, by_log_w: dict[sp.Symbol, sp.Symbol]) -> list[sp.Expr]:
    """In the `VARIABLES`: directly, and through the penalty w in the features' fields."""
    log_w = sp.expand_log(sp.log(_right_hand_side(scaled.updates()["w"])), force=True)
    residual = sp.expand_log(residual, force=True)  # or its slopes would square what is tiny
    through_w = sum(residual.diff(field) * slope for field, slope in by_log_w.items())
    by_V, *by_rest = (residual.diff(v) + through_w * log_w.diff(v) for v in VARIABLES)
    return [V * by_V, *by_rest]


@cache
def compiled(penalised: bool, free: tuple[bool, ...], ar: Arithmetic) -> Callable[..., list[Array]]:
    """Gives the four `UNITS` and residuals, and each residual's slopes in the `VARIABLES`.

    A slope in an unknown is per unit of a step. An unknown that is not `free` has the unit zero,
    and an equation that leaves it where it is.

    The features' fields come last among the arguments, and after them their slopes in log w.
    """
    fields = [*scaled.RESOLVENT, *(scaled.MEAN_TERM if penalised else ())]
    by_log_w = {field: sp.Symbol(f"by_log_w{k}", real=True) for k, field in enumerate(fields)}
    units = [unit if moves else sp.S.Zero for unit, moves in zip(UNITS, free, strict=True)]
    equations, scales = _residuals(penalised)
    residuals: list[sp.Expr] = []
    slopes: list[sp.Expr] = []
    for k, equation in enumerate(equations):
        if free[k]:
            residuals.append(equation)
            row = _slopes(equation, by_log_w)
            slopes += [slope * unit for slope, unit in zip_longest(row, units, fillvalue=1)]
        else:
            residuals.append(sp.S.Zero)
            slopes += list(-sp.eye(len(VARIABLES)).row(k))
    constants = [floor, least_V, least_A_over_V, repeated]
    arguments = [*VARIABLES, dm, db, *constants, *fields, *by_log_w.values()]
    rows = [formula.xreplace(scales) for formula in (*units, *residuals, *slopes)]
    return ar.compile(arguments, rows)
