"""The plain fixed-point iteration, for teaching. The solver uses Newton's method instead."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from hmmsym.errors import ConvergenceError
from hmmsym.numerics.arithmetic import FLOAT
from hmmsym.numerics.quadrature import RULES
from hmmsym.solver.averages.base import Field
from hmmsym.solver.residual import Points, System
from hmmsym.symbolic import symbols as s
from hmmsym.theory import scaled


@dataclass(frozen=True)
class Iterate:
    """One iterate, which is not a solution. `residual` is the relative change that it asks for."""

    step: int
    V: float
    Q: float
    M: float
    intercept: float
    V_hat: float
    q_hat: float
    m_hat: float
    test_error: float
    residual: float


def iterates(system: System, at: Points, *, damping: float, steps: int) -> Iterator[Iterate]:
    """Start from V = Q = 1 at a cosine of 1/10, and stop once nothing changes in 12 digits."""
    rule, root = RULES[3], FLOAT.number(sp.sqrt(system.channel.task.rho))
    arguments = [s.alpha, s.V, scaled.m, scaled.A, scaled.B, scaled.G]
    hats = FLOAT.compile(arguments, [h.subs(s.rho, root**2) for h in scaled.hats().values()])
    zero = np.zeros(1)
    v, m, variance, b = zero + 1, zero + 0.1 * system.free[1], zero + 0.99, zero
    for step in range(steps):
        with np.errstate(all="ignore"):
            field = Field(v, m, np.sqrt(variance), b, zero, zero)
            means = system.channel.averages(field, rule)[0]
            names = ("V", "gain", "loss", "sigma2")
            new_v, gain, loss, new_variance = system.update(names, v, m, means, at, FLOAT)
            dm = (gain - loss) * system.free[1]
            db = means[3] / means[0] if system.free[3] else zero
            size = m * m + variance
            changes = [new_v / v - 1, (new_variance - variance) / size, dm / size**0.5, db]
            residual = np.max(np.abs(changes))
            error = system.channel.errors(field, rule)["test_error"]
            values = [v, size, m * root, b, *hats(at.alpha, v, m, *means[:3]), error]
        if not np.isfinite(residual):
            raise ConvergenceError(f"the iteration broke down at step {step}; raise damping")
        yield Iterate(step, *(float(a[0]) for a in values), float(residual))  # type: ignore[call-arg]
        if residual < 1e-12:
            return
        share = 1 - damping
        v, variance = v + share * (new_v - v), variance + share * (new_variance - variance)
        m, b = m + share * dm, b + share * db
