"""The three hats and the effective penalty of a solved state, each at its limiting value."""

from functools import cache
from typing import Any

import numpy as np

from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.solver.phases import Phase, Solver
from hmmsym.solver.state import Means, Points, State
from hmmsym.symbolic import symbols as s
from hmmsym.theory import scaled

CONJUGATES = ("V_hat", "q_hat", "m_hat", "u")


@cache
def _hats_over_alpha(ar: Arithmetic) -> Any:
    hats = [scaled.hats()[hat] / s.alpha for hat in (s.V_hat, s.q_hat, s.m_hat)]
    return ar.compile([s.rho, s.V, scaled.m, scaled.A, scaled.B, scaled.G], hats)


def conjugates(
    solver: Solver,
    phase: int,
    state: State,
    means: Means,
    at: Points,
    ar: Arithmetic,
    *,
    no_V: np.ndarray,
    no_sigma: np.ndarray,
) -> dict[str, np.ndarray]:
    """The columns `CONJUGATES` of points that share a phase.

    `no_V` marks where V is zero at a kink of the loss, and `no_sigma` where sigma is zero.
    """
    system, solved = solver.form(phase, at, ar)
    zero, infinity, nan = (ar.number(value) + 0 * at.alpha for value in (0, np.inf, np.nan))
    hats = _hats_over_alpha(ar)(
        ar.number(solver.task.rho), state.V, state.m, means.A, means.B, means.G
    )
    V_hat, q_hat, m_hat = (at.alpha * hat for hat in hats)
    # Quadrature cuts the tails off, so a stiffness that lies only there has no right digits.
    size = ar["sqrt"](system.channel.label_variance + state.m**2 + state.sigma**2)
    V_hat = np.where(hats[0] * size < ar.tiny(0.9) * ar["sqrt"](hats[1]), zero, V_hat)

    def penalty(lam: Array) -> Array:
        return np.where(V_hat > 0, lam / np.where(V_hat > 0, V_hat, 1), infinity)

    if phase == Phase.CONSTRAINED:  # V grows as 1/lambda: the hats vanish, and u stays finite
        return {"V_hat": zero, "q_hat": zero, "m_hat": zero, "u": penalty(solved.lam)}
    if phase not in (Phase.REGULAR, Phase.HEAVY):  # on a threshold V grows more slowly
        return dict.fromkeys(CONJUGATES, zero)

    u = np.where(at.lam == 0, zero, penalty(at.lam))
    if phase == Phase.HEAVY:
        # The penalty that stood in for infinity went either into u or, at a kink, into V_hat.
        unbounded = 1 / ar.tiny(0.5)
        stiff = np.asarray(hats[0] > unbounded, bool)
        bounded = np.asarray(hats[0] * solver.variance * unbounded > solved.lam, bool)
        u = np.where(bounded, penalty(solved.lam), u)
        V_hat = np.where(stiff, infinity, V_hat)
        no_V = no_V | (stiff & solver.constant)
    if system.channel.even:
        m_hat = zero
    aligned = np.asarray(state.m0 != 0, bool)
    return {
        "V_hat": np.where(no_V, infinity, V_hat),
        "q_hat": np.where(no_V, nan, np.where(no_sigma, zero, q_hat)),
        "m_hat": np.where(no_V, np.where(aligned, state.m0 * infinity, nan), m_hat),
        "u": np.where(no_V, zero, u),
    }
