"""Reads the arguments of `Model.solve`, runs the solver and assembles the solution."""

import warnings
from typing import Any

import mpmath
import numpy as np

from hmmsym import progress as bars
from hmmsym import ratios
from hmmsym.arguments import is_optimal, points, whole
from hmmsym.errors import (
    ConvergenceError,
    InputError,
    UndeterminedInterceptWarning,
    marked,
    must_be,
)
from hmmsym.numerics.arithmetic import FLOAT, MP, Arithmetic
from hmmsym.pickling import copied
from hmmsym.problem import Problem
from hmmsym.solver.metrics import objective
from hmmsym.solver.observables import UNDETERMINED
from hmmsym.solver.optimal import best_penalty, best_penalty_precisely
from hmmsym.solver.phases import Solver
from hmmsym.solver.precise import refine
from hmmsym.solver.state import Points
from hmmsym.solver.sweep import FAILED, Columns, blank, solve_floats
from hmmsym.threads import exclusive

MAX_DIGITS = 900


def read_point(
    problem: Problem, lam: Any, given: dict[str, Any], ar: Arithmetic = FLOAT
) -> tuple[Columns, tuple[str, ...]]:
    """The five ratios and lam in one shape, and the names of the two ratios that were given."""
    found = ratios.resolve(fixed_gamma=problem.features.gamma, arithmetic=ar, **given)
    penalty = points("lam", lam, ar)
    if not (penalty >= 0).all():
        raise InputError(
            marked(f"`lam` must be positive, 0 or 'optimal', not {float(penalty.min()):g}")
        )
    return found.beside(penalty), found.given


def as_points(arrays: Columns) -> Points:
    return Points(arrays["alpha"].ravel(), 1 / arrays["n_over_d"].ravel(), arrays["lam"].ravel())


def _precisely(
    solver: Solver, at: Points, one: dict[str, Any], digits: int, measure: Any
) -> dict[str, Any]:
    """One point under mpmath. `one` holds its arguments as they were given."""
    optimal = is_optimal(lam := one.pop("lam"))
    if np.isnan(at.lam[0]):
        raise ConvergenceError("no best penalty was found")
    phase, outcome = solver.locate(at)
    if not outcome.promising[0]:
        raise ConvergenceError("the solver found no starting point")

    def fields(penalty: Any, accuracy: int) -> dict[str, Any]:
        def point() -> Points:
            return as_points(read_point(solver.problem, penalty, one, MP)[0])

        return refine(solver, phase[0], outcome, point, accuracy)

    if optimal:
        lam = at.lam[0]
        if 0 < lam < np.inf:
            lam = best_penalty_precisely(lambda *a: measure(fields(*a), MP, a[1]), lam, digits + 3)
    with mpmath.workdps(digits + 10):
        place = {
            name: value[()] for name, value in read_point(solver.problem, lam, one, MP)[0].items()
        }
    return fields(lam, digits) | place


@exclusive
def solve(
    solver: Solver,
    *,
    lam: Any,
    digits: int | None,
    on_failure: str,
    progress: bool | None,
    given: dict[str, Any],
    tune: str | None = None,
) -> dict[str, Any]:
    """The fields of a `Solution`, but for its model."""
    problem = solver.problem
    if digits is not None:
        whole("digits", digits, 1, MAX_DIGITS)
    if on_failure not in ("raise", "mark"):
        raise must_be("on_failure", "'raise' or 'mark'", on_failure)
    bars.check(progress)
    optimal = is_optimal(lam)
    if isinstance(lam, str) and not optimal and lam.strip().isalpha() and lam.strip() != "inf":
        raise must_be("lam", "a number or 'optimal'", lam)
    if tune is not None and not optimal:
        raise InputError(marked("`tune` chooses the best penalty, so it needs `lam='optimal'`"))
    measure: Any = objective(solver, tune) if optimal else None
    if problem.feels_unit_means and not solver.regular.channel.symmetric:
        problem.features.warn_of_uneven_means(stacklevel=4)
    arrays, names = read_point(problem, 1 if optimal else lam, given)
    shape, count, at = arrays["lam"].shape, arrays["lam"].size, as_points(arrays)
    at = at._replace(lam=at.lam.copy())
    arguments = {k: copied(v) for k, v in (given | {"lam": lam}).items() if v is not None}
    dtype = float if digits is None else object
    columns = {k: a.ravel().astype(dtype) for k, a in arrays.items()} | blank(count, dtype)
    size = 1 if digits else max(1, solver.regular.channel.batch // (4 if optimal else 1))
    with bars.ticking(count, "point", progress) as advance:
        for start in range(0, count, size):
            part = slice(start, start + size)
            here, cause = at.take(part), ""
            with np.errstate(all="ignore"):
                if optimal:
                    here.lam[:] = columns["lam"][part] = best_penalty(solver, *here[:2], measure)
                if digits is None:
                    found = solve_floats(solver, here)
                else:
                    one = {k: np.broadcast_to(v, shape).flat[start] for k, v in arguments.items()}
                    try:
                        found = _precisely(solver, here, one, int(digits), measure)
                    except ConvergenceError as error:
                        found, cause = {}, f": {error}"
            for name, values in found.items():
                columns[name][part] = values
            beyond = start + _unreachable(problem, here.alpha, columns["u"][part])
            if beyond.size and on_failure == "raise":
                raise _out_of_reach(problem, _place(columns, names, beyond[0], optimal), count)
            if beyond.size:
                unknown = blank(beyond.size, dtype) | ({"lam": np.nan} if optimal else {})
                for name, nothing in unknown.items():
                    columns[name][beyond] = nothing
            failed = start + np.flatnonzero(columns["regime"][part] == FAILED)
            if failed.size and on_failure == "raise":
                if obstacle := solver.obstacle(at.lam[failed[0]]):
                    cause = f": {obstacle}"
                place = _place(columns, names, failed[0], optimal)
                remedy = marked("; `on_failure='mark'` keeps the other points" * (count > 1))
                raise ConvergenceError(
                    "no confirmed solution at " + place + f" for {problem}{cause}" + remedy
                )
            advance(len(here.lam))
    flat = [k for k, regime in enumerate(columns["regime"]) if UNDETERMINED in regime]
    if flat:
        warnings.warn(
            "the objective is flat in the intercept at "
            + _place(columns, names, flat[0], False)
            + f" and {len(flat) - 1} more" * (len(flat) > 1)
            + ", so real fits will drift away from this prediction; "
            + marked("lower `lam`, or pass `intercept=False`"),
            UndeterminedInterceptWarning,
            stacklevel=4,
        )
    if optimal:
        del arguments["lam"]
    for values in columns.values():
        values.setflags(write=False)
    shaped = {k: v.reshape(shape) if shape else v.item() for k, v in columns.items()}
    return shaped | {"given": names, "digits": digits, "_arguments": arguments}


def _unreachable(problem: Problem, alpha: np.ndarray, u: np.ndarray) -> np.ndarray:
    return np.flatnonzero(problem.features.unreachable(alpha, np.asarray(u, float)))


def _out_of_reach(problem: Problem, place: str, count: int) -> InputError:
    features = problem.features
    cause = f" is beyond the reach of {features}: they cannot tell what a fit to more would do here"
    remedy = f"; keep `alpha` at or below {features.largest_alpha:.6g}, or give more samples"
    others = "; `on_failure='mark'` keeps the other points" * (count > 1)
    return InputError("the point " + place + cause + marked(remedy + others))


def _place(columns: Columns, names: tuple[str, ...], k: int, optimal: bool) -> str:
    lam = "'optimal'" if optimal else f"{float(columns['lam'][k]):.10g}"
    given = ", ".join(f"`{name}={float(columns[name][k]):.10g}`" for name in names)
    return marked(f"{given}, `lam={lam}`")
