"""From a solved state to the fields of a solution, each at its limiting value."""

import numpy as np

from hmmsym.numerics.arithmetic import Arithmetic, Array
from hmmsym.numerics.quadrature import Rule
from hmmsym.solver.averages.base import Field
from hmmsym.solver.conjugates import conjugates
from hmmsym.solver.phases import Phase, Solver
from hmmsym.solver.residual import Points, System, least_V

FIELDS = (
    *("test_error", "train_error", "test_mse", "train_loss", "data_loss"),
    *("V", "Q", "M", "q_w", "cosine", "intercept"),
)
UNDETERMINED = "undetermined intercept"


def _threshold_state(system: System, at: Points, ar: Arithmetic) -> np.ndarray:
    """With as many free weights as samples, sigma**2 = what is unexplained/(1 - df2) as w -> 0."""
    channel, zero = system.channel, 0 * at.lam
    assert channel.closed is not None
    gap, slope, rest = channel.misfit(Field(*[zero] * 6), ar, channel.closed[1:])
    least = ar.tiny(5)
    seen, wider = (system.features.resolvent(zero + w, *at[:2], ar) for w in (0, least))
    # 1 - df2 = w df_slope + (1 - df), and 1 - df grows as a power of w.
    power = 1 + ar["log"](wider.df_slope / seen.df_slope) / ar["log"](ar.number(2))
    missed = (
        rest + (0 if system.intercept else gap * gap) + slope**2 * (seen.unseen**2 + seen.spread)
    )
    variance = missed / (least * seen.df_slope * (1 + 1 / power)) + least
    state = [zero + 1, slope * seen.h, ar["sqrt"](variance), gap * system.intercept, zero, zero]
    return system.anchored(np.array(state, ar.dtype), ar)


def report(
    solver: Solver, phase: int, state: np.ndarray, means: np.ndarray, at: Points, rule: Rule
) -> dict[str, np.ndarray]:
    """The fields and the regime of points that share a phase."""
    ar = rule.arithmetic
    system, solved = solver.form(phase, at, ar)
    channel, infinity, zero = system.channel, ar.number(np.inf), ar.number(0)
    if phase == Phase.INTERPOLATION_THRESHOLD:
        state = _threshold_state(system, solved, ar)
        means = channel.averages(Field(*state), rule)[0]
    no_v, no_sigma = system.vanished(state, means, solved.lam, ar)
    if phase == Phase.CAPACITY_THRESHOLD:  # lambda V vanishes here, but nothing else does
        no_v = no_sigma = np.zeros_like(no_v)
    # A field that has closed on its anchor is that anchor, and has no direction of its own.
    pinned = no_sigma & np.asarray(abs(state[1]) < ar.tiny(0.8), bool)
    field = Field(*state)._replace(dm=np.where(pinned, zero, state[1]))
    errors = channel.errors(field, rule) | {"test_mse": channel.mean_square(field, ar)}
    (norm,) = system.update(("norm",), field.V, field.m, means, solved, ar)
    constant = (pinned & np.asarray(field.m0 == 0, bool)) | solver.constant
    still = constant | (phase == Phase.HEAVY)  # no weight on the features
    norm = np.where(still, zero, norm)
    errors["train_error"] = np.where(constant, errors["test_error"], errors["train_error"])
    errors["train_loss"] = errors["data_loss"]
    if phase == Phase.PLAIN:
        errors["train_loss"] = errors["data_loss"] + at.lam * norm / 2
    m, sigma = np.where(still, zero, field.m), np.where(no_sigma | still, zero, field.sigma)
    found = errors | {
        "V": np.where(no_v | (phase == Phase.HEAVY), zero, field.V),
        "Q": m * m + sigma * sigma,
        "M": m * ar["sqrt"](ar.number(solver.task.rho)),
        "q_w": at.alpha * norm,
        "cosine": field.m / ar["sqrt"](field.m**2 + field.sigma**2),
        "intercept": field.b,
    }
    for name in (*errors, "intercept"):
        dust = ar.tiny(1.2) if name != "intercept" else ar.tiny(0.9)
        found[name] = np.where((no_sigma | still) & (abs(found[name]) < dust), zero, found[name])
    if phase == Phase.INTERPOLATION_THRESHOLD:
        found["cosine"] = np.where(sigma > 1 / ar.tiny(1), zero, found["cosine"])
    if phase not in (Phase.PLAIN, Phase.HEAVY):
        found["V"] = found["V"] + infinity
    growing = phase == Phase.CAPACITY_THRESHOLD or any(lim.escapes for lim in channel.limits)
    for name in ("Q", "M", "q_w", "intercept", "test_mse") if growing else ():
        found[name] = np.where(found[name] == 0, zero, ar["sign"](found[name]) * infinity)
    for name in ("test_error", "test_mse", "Q", "q_w"):
        diverged = (at.lam == 0) & (found[name] > 1 / ar.tiny(1.9))
        found[name] = np.where(diverged, infinity, found[name])
    if phase != Phase.CAPACITY_THRESHOLD:  # a V too near its floor to be zero or to be right
        swamped = ~no_v & (field.V * ar.tiny(0.7) < least_V(solved.lam, ar))
        found["V"] = np.where(swamped, ar.number(np.nan), found["V"])
    exact = pinned & ~constant
    noise = ar.number(solver.task.noise)
    whole = np.asarray(found["test_mse"] <= noise, bool)
    labels = {
        "kernel limit": at.alpha == 0,
        _name(phase, system): ((at.lam == 0) | (phase != Phase.PLAIN)) & (not solver.constant),
        "constant predictor": constant,
        "exact recovery": exact & whole,
        "partial recovery": exact & ~whole,
        UNDETERMINED: system.intercept and phase == Phase.PLAIN and system.flat(state, means),
    }
    found |= conjugates(solver, phase, field, means, at, ar, no_v=no_v, no_sigma=no_sigma)
    return found | {"regime": _joined(labels, len(at.lam))}


def _name(phase: int, system: System) -> str:
    if phase == Phase.CONSTRAINED:
        margin = all((lim.hi - lim.lo).is_infinite for lim in system.channel.limits)
        return "max margin" if margin else "minimum norm"
    return {
        Phase.PLAIN: "unpenalised",
        Phase.INTERPOLATION_THRESHOLD: "interpolation threshold",
        Phase.CAPACITY_THRESHOLD: "separability threshold",
        Phase.HEAVY: "infinite penalty",
    }[Phase(phase)]


def _joined(labels: dict[str, Array], count: int) -> np.ndarray:
    codes = np.zeros(count, int)
    for bit, applies in enumerate(labels.values()):
        codes += np.asarray(applies, bool) << bit
    names = {
        code: ", ".join(name for bit, name in enumerate(labels) if code >> bit & 1) or "regular"
        for code in set(codes.tolist())
    }
    return np.array([names[code] for code in codes.tolist()], object)
