"""Solves a batch of points, and hands to mpmath the few that floats cannot confirm."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import MP
from hmmsym.numerics.quadrature import RULES
from hmmsym.solver.conjugates import CONJUGATES
from hmmsym.solver.kept import KEPT
from hmmsym.solver.newton import TOLERANCE
from hmmsym.solver.observables import FIELDS, observables
from hmmsym.solver.phases import Solver
from hmmsym.solver.precise import refine
from hmmsym.solver.state import Guess, Means, Points

Columns = dict[str, np.ndarray]
FAILED = "failed"


def blank(count: int, dtype: type = float) -> Columns:
    """Columns in which every point has failed."""
    names = (*FIELDS, *CONJUGATES, *KEPT, "residual")
    columns: Columns = dict(zip(names, np.full((len(names), count), np.nan, dtype), strict=True))
    return columns | {"regime": np.full(count, FAILED, object)}


def _in_mpmath(at: Points) -> Points:
    return Points(*map(MP.array, at))


def _confirmed(found: Columns, finer: Iterable[Columns]) -> Columns:
    """The fields on the first rule that leaves the errors as they were; else a NaN error.

    The equations vouch for their own rule, but not at the breaks of a readout.
    """
    doubt = np.ones(len(found["test_error"]), bool)
    for again in finer:
        moved = sum(
            ~np.isclose(again[name], found[name], rtol=TOLERANCE, atol=1e-14)
            for name in ("test_error", "train_error")
        )
        found = {name: np.where(doubt, again[name], found[name]) for name in found}
        if not (doubt := doubt & (moved > 0)).any():
            break
    return found | {"test_error": np.where(doubt, np.nan, found["test_error"])}


def solve_floats(
    solver: Solver, at: Points, *, trial: bool = False, guess: Guess | None = None
) -> Columns:
    """The columns of one batch, with the points that fail left blank.

    A `trial` is one of many in a search. It leaves out the training errors, and stays in floats.
    """
    columns = blank(len(at.lam))
    phase, outcome = solver.locate(at, guess)
    good = outcome.error <= TOLERANCE
    for kind, level in set(zip(phase[good].tolist(), outcome.level[good].tolist(), strict=True)):
        where = np.flatnonzero(good & (phase == kind) & (outcome.level == level))
        columns["residual"][where] = outcome.residual[where]
        parts = outcome.state.take(where), Means(*outcome.means[where].T), at.take(where)
        on_rule = partial(observables, solver, kind, *parts, training=not trial)
        if solver.regular.channel.needs_check:
            first, *finer = RULES[min(level, len(RULES) - 2) :]  # even the finest needs a second
            found = _confirmed(on_rule(first), map(on_rule, finer))
        else:
            found = on_rule(RULES[level])
        for name, values in found.items():
            columns[name][where] = values
    for k in () if trial or good.all() else np.flatnonzero(~good & outcome.promising):
        point = partial(_in_mpmath, at.take(slice(k, k + 1)))
        try:
            precise = refine(solver, phase[k], outcome.take(slice(k, k + 1)), point, 12)
        except ConvergenceError:
            continue
        for name, value in precise.items():
            columns[name][k] = value
    broken = np.isnan([columns[name] for name in FIELDS]).any(axis=0)
    for name, values in columns.items() if broken.any() else ():
        values[broken] = FAILED if name == "regime" else np.nan
    return columns
