"""Any number of digits: the same equations under mpmath, confirmed by a second, finer solve."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT, MP, Arithmetic
from hmmsym.numerics.quadrature import Rule
from hmmsym.solver import floors
from hmmsym.solver.conjugates import CONJUGATES
from hmmsym.solver.newton import Outcome
from hmmsym.solver.observables import FIELDS, observables
from hmmsym.solver.phases import Phase, Solver
from hmmsym.solver.residual import UNKNOWNS, Linearised, Residuals
from hmmsym.solver.state import Means, Points, State

_GUARD = 14  # digits that conditioning and cancellation may cost without a further round


def _step(here: Linearised, damping: Any) -> np.ndarray:
    matrix = here.jacobian[0] - damping * np.eye(UNKNOWNS, dtype=int)
    try:
        step = mpmath.lu_solve(matrix.tolist(), (-here.residual[0]).tolist())
    except (ZeroDivisionError, TypeError):  # mpmath raises the second if a pivot is exactly 0
        raise ConvergenceError("the equations are singular under mpmath") from None
    return np.array([list(step)], object)


def _newton(system: Residuals, state: State, at: Points, rule: Rule, digits: int) -> tuple:
    """Newton's method, with long steps damped as they are in floats."""
    straight = all(arc.straight for graph in system.channel.graphs for arc in graph.arcs)
    for _ in range(200 if straight and system.channel.nesting == 1 else 20):  # as time allows
        try:
            here = system.linearise(state, at, rule)
        except ZeroDivisionError:  # where floats would give an infinity
            raise ConvergenceError("Newton's method diverged under mpmath") from None
        if MP.imag(here.residual).any():  # as it can be with df and h estimated from samples
            raise ConvergenceError("a variance became negative under mpmath")
        miss = abs(here.residual).max()
        step = _step(here, 0)
        if (size := abs(step).max()) > 1:
            step = _step(here, miss)
        state, change = system.move(state, step / max(abs(step).max(), 1), MP)
        if max(size, miss) ** 2 < mpmath.mpf(10) ** -digits:  # the step squares the error
            return state, Means(*here.after(change).T), miss
    raise ConvergenceError("Newton's method did not converge under mpmath")


class _Track:
    """A point's state, carried from one precision to the next."""

    def __init__(self, solver: Solver, phase: int, found: Outcome, at: Points) -> None:
        self.solver, self.phase = solver, phase
        self._remember(found.state, Means(*found.means.T), at, FLOAT)

    def _remember(self, state: State, means: Means, at: Points, ar: Arithmetic) -> None:
        system, solved = self.solver.form(self.phase, at, ar)
        self.no_V, self.no_sigma = (a[0] for a in system.vanished(state, means, solved.lam, ar))
        self.state, self.floor, self.lam = state, ar.tiny(floors.FLOOR), solved.lam[0]

    def _with_lower_floors(self, state: State, lam: Any) -> State:
        """Whatever stands in for zero is smaller at a higher precision."""
        heavy = self.phase == Phase.HEAVY
        shrink = self.lam / lam if heavy else 1
        if self.no_sigma:
            shrink *= MP.tiny(floors.FLOOR) / self.floor
        dm, db = (d * shrink if abs(d) < 1e8 * state.sigma else d for d in (state.dm, state.db))
        V = state.V * shrink if self.no_V or heavy else state.V
        return state._replace(V=V, dm=dm, sigma=state.sigma * shrink, db=db)

    def solve(self, at: Points, digits: int) -> dict[str, Any]:
        system, solved = self.solver.form(self.phase, at, MP)
        rule, state = Rule.precise(digits), system.converted(self.state, MP)
        means, miss = Means(*MP.array(np.ones((4, 1)))), mpmath.mpf(0)
        if self.phase != Phase.INTERPOLATION_THRESHOLD:
            start = self._with_lower_floors(state, solved.lam[0])
            state, means, miss = _newton(system, start, solved, rule, digits)
        self._remember(state, means, at, MP)
        found = observables(self.solver, self.phase, state, means, at, rule)
        return {name: values[0] for name, values in found.items()} | {"residual": miss}


def refine(
    solver: Solver, phase: int, start: Outcome, point: Callable[[], Points], digits: int
) -> dict[str, Any]:
    """The fields at one point, from its float solution; `point` reads it at any precision."""
    if phase == Phase.CAPACITY_THRESHOLD:
        raise ConvergenceError("it lies on the separability threshold to within rounding")
    track = _Track(solver, phase, start, Points(*map(FLOAT.array, point())))
    before, work = None, max(digits, 14) + 3
    for attempt in range(6):
        with mpmath.workdps(work + _GUARD):
            try:
                found = track.solve(point(), work)
            except ConvergenceError:
                if work > digits + 20:
                    raise
                work += 30  # the point may be too ill-conditioned for this precision
                continue
            names = [*FIELDS, *(k for k in CONJUGATES if not mpmath.isnan(found[k]))]
            if before and all(_agree(before[k], found[k], digits) for k in names):
                return found
        before, work = found, work + (5 if before is None or attempt < 2 else 10 + work // 3)
    raise ConvergenceError(f"finer quadrature did not confirm {digits} digits")


def _agree(a: Any, b: Any, digits: int) -> bool:
    """To a tenth of the last digit; or both are noise, far below it and shrinking, about zero."""
    close = mpmath.mpf(10) ** (-digits - 1)
    return bool(a == b or abs(a - b) <= close * abs(b) or abs(b) < min(abs(a) / 100, close**2))
