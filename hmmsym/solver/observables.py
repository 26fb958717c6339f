"""From a solved state to the fields of a solution, each at its limiting value."""

import numpy as np

from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array
from hmmsym.numerics.quadrature import Rule
from hmmsym.solver import floors
from hmmsym.solver.conjugates import conjugates
from hmmsym.solver.kept import kept
from hmmsym.solver.phases import Phase, Solver
from hmmsym.solver.residual import Residuals, least_squares
from hmmsym.solver.state import Means, Points, State

FIELDS = (
    *("test_error", "train_error", "test_mse", "train_loss", "data_loss"),
    *("V", "Q", "M", "q_w", "cosine", "intercept"),
)
UNDETERMINED = "undetermined intercept"


def _threshold_state(system: Residuals, at: Points, ar: Arithmetic) -> State:
    """With as many free weights as samples, sigma**2 = what is unexplained/(1 - df2) as w -> 0."""
    channel, zero = system.channel, 0 * at.lam
    assert channel.closed is not None
    gap, slope, rest = channel.misfit(State(*[zero] * 6), ar, channel.closed[1:])
    least = ar.tiny(floors.ZERO_PENALTY)
    seen, wider = (
        system.features.resolvent(zero + w, at.alpha, at.d_over_n, ar) for w in (0, least)
    )
    # 1 - df2 = w df_slope + (1 - df), and 1 - df grows as a power of w.
    power = 1 + ar["log"](wider.df_slope / seen.df_slope) / ar["log"](ar.number(2))
    left = 0 if system.intercept else 1  # the share of the labels' mean that b does not take
    if system.penalised:
        left = 1 / (1 + system.features.mean_term(zero, at.alpha, at.d_over_n, ar).S)
    m, missed = least_squares(ar)(
        slope, rest + left * gap * gap + (slope * seen.unseen) ** 2, *seen
    )
    sigma = ar["sqrt"](missed / (least * seen.df_slope * (1 + 1 / power)) + least)
    state = State(zero + 1, m, sigma, gap * (1 - left), zero, zero)
    return system.anchored(state, ar)


def observables(
    solver: Solver,
    phase: int,
    state: State,
    means: Means,
    at: Points,
    rule: Rule,
    *,
    training: bool = True,
) -> dict[str, np.ndarray]:
    """The fields and the regime of points that share a phase.

    Without `training`, the means over the training set are not taken, and count as zero.
    """
    ar = rule.arithmetic
    system, solved = solver.form(phase, at, ar)
    channel, zero, heavy = system.channel, ar.number(0), phase == Phase.HEAVY
    if phase == Phase.INTERPOLATION_THRESHOLD:
        state = _threshold_state(system, solved, ar)
        means = Means(*channel.averages(state, rule).value)

    # What do the floors alone hold up?
    no_V, no_sigma = system.vanished(state, means, solved.lam, ar)
    if phase == Phase.CAPACITY_THRESHOLD:  # lambda V vanishes here, but nothing else does
        no_V = no_sigma = np.zeros_like(no_V)
    # A field that has closed on its anchor is that anchor, and has no direction of its own.
    anchored = no_sigma & np.asarray(abs(state.dm) < ar.tiny(floors.ON_THE_FLOOR), bool)
    state = state._replace(dm=np.where(anchored, zero, state.dm))
    constant = (anchored & np.asarray(state.m0 == 0, bool)) | solver.constant
    no_weights = constant | heavy

    untaken = dict.fromkeys(("train_error", "data_loss"), np.zeros(len(at.lam)))
    errors = channel.training_errors(state, rule) if training else untaken
    errors["test_error"] = channel.test_error(state, rule)
    errors["test_mse"] = channel.mean_square(state, ar)
    norm = system.norm(state, means, solved, ar)
    b = state.b
    if system.penalised:
        added = system.update_intercept(state.V, b, means, solved, ar)
        norm, b = norm + added.norm, np.where((added.S == 0) | heavy, zero, b)
    norm = np.where(no_weights, zero, norm)
    errors["train_error"] = np.where(constant, errors["test_error"], errors["train_error"])
    errors["train_loss"] = errors["data_loss"] + (
        at.lam * norm / 2 if phase == Phase.REGULAR else 0
    )
    no_spread = no_sigma | no_weights | (solver.no_signal & np.asarray(at.alpha == 0, bool))
    m, sigma = np.where(no_weights, zero, state.m), np.where(no_spread, zero, state.sigma)
    found = errors | {
        "V": np.where(no_V | heavy, zero, state.V),
        "Q": m * m + sigma * sigma,
        "M": m * ar["sqrt"](ar.number(solver.task.rho)),
        "q_w": at.alpha * norm,
        "cosine": state.m / ar["sqrt"](state.m**2 + state.sigma**2),
        "intercept": b,
    }
    for name in (*errors, "intercept") if (rigid := no_sigma | no_weights).any() else ():
        least = ar.tiny(floors.ZERO_OFFSET if name == "intercept" else floors.ZERO_ERROR)
        found[name] = np.where(rigid & (abs(found[name]) < least), zero, found[name])
    if system.b_is_unpenalised:  # both classes set it, however rare one is
        lost = channel.loses_a_class(state, rule)
        found["intercept"] = np.where(lost, ar.number(np.nan), found["intercept"])
    if phase == Phase.INTERPOLATION_THRESHOLD:
        found["cosine"] = np.where(sigma > 1 / ar.tiny(1), zero, found["cosine"])
    found |= _infinities(found, phase, system, at, ar)
    if phase != Phase.CAPACITY_THRESHOLD:  # a V too near its floor to be zero or to be right
        doubtful = state.V * ar.tiny(floors.NEAR_THE_FLOOR) < system.least_V(solved.lam, ar)
        found["V"] = np.where(doubtful & ~no_V, ar.number(np.nan), found["V"])
    found |= conjugates(solver, phase, state, means, at, ar, no_V=no_V, no_sigma=no_sigma)

    recovered = anchored & ~constant
    whole = np.asarray(found["test_mse"] <= ar.number(solver.task.noise), bool)
    regimes = {
        "kernel limit": at.alpha == 0,
        _name(phase, system): ((at.lam == 0) | (phase != Phase.REGULAR)) & (not solver.constant),
        "constant predictor": constant,
        "exact recovery": recovered & whole,
        "partial recovery": recovered & ~whole,
        UNDETERMINED: system.intercept and phase == Phase.REGULAR and system.flat(state, means),
    }
    return found | kept(phase, state) | {"regime": _joined(regimes, len(at.lam))}


def _infinities(
    found: dict[str, Array], phase: int, system: Residuals, at: Points, ar: Arithmetic
) -> dict[str, Array]:
    """The fields again, with infinity for each that diverges as lam -> 0."""
    found, infinity = dict(found), ar.number(np.inf)
    if phase not in (Phase.REGULAR, Phase.HEAVY):
        found["V"] = found["V"] + infinity
    if phase == Phase.CAPACITY_THRESHOLD or any(limit.escapes for limit in system.channel.limits):
        no_field = np.asarray((found["Q"] == 0) & (found["intercept"] == 0), bool)
        found["test_mse"] = np.where(no_field, ar.number(1), infinity)
        for name in ("Q", "M", "q_w", "intercept"):
            found[name] = np.where(
                found[name] == 0, ar.number(0), ar["sign"](found[name]) * infinity
            )
    for name in ("test_error", "test_mse", "Q", "q_w") if (at.lam == 0).any() else ():
        size = found[name] * (system.unit if name == "q_w" else 1)
        diverged = (at.lam == 0) & (size > 1 / ar.tiny(floors.DIVERGED))
        found[name] = np.where(diverged, infinity, found[name])
    return found


def _name(phase: int, system: Residuals) -> str:
    if phase == Phase.CONSTRAINED:
        margin = all((lim.hi - lim.lo).is_infinite for lim in system.channel.limits)
        return "max margin" if margin else "minimum norm"
    return {
        Phase.REGULAR: "unpenalised",
        Phase.INTERPOLATION_THRESHOLD: "interpolation threshold",
        Phase.CAPACITY_THRESHOLD: "separability threshold",
        Phase.HEAVY: "infinite penalty",
    }[Phase(phase)]


def _joined(labels: dict[str, Array], count: int) -> np.ndarray:
    applies = FLOAT.stack(list(labels.values()), (count,))
    codes = (2 ** np.arange(len(labels)) @ applies).astype(int)
    names = {
        code: ", ".join(name for bit, name in enumerate(labels) if code >> bit & 1) or "regular"
        for code in set(codes.tolist())
    }
    return np.array([names[code] for code in codes.tolist()], object)
