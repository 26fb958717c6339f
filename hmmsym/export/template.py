"""The text of an exported solver, around the formulas of its model."""

from string import Template

MODULE = Template('''\
"""The exact generalisation error of one model, in the limit of large n, p and d.

A student sees p features of each of n latent vectors of dimension d, and minimises
sum loss(y, x) + lam/2 w.w, where x = w.features/sqrt(p) is its field. A teacher makes the label y
from a field of variance rho. The ratios are alpha = n/p and gamma = d/p. The theory is that of
Gerace, Loureiro, Krzakala, Mezard and Zdeborova (2020). This file was written by hmmsym.

    solve(alpha=2, gamma=$example, lam=0.1)["$error"]

Accuracy: V, Q and the error have about seven digits (an error below 1e-4, seven digits of 1e-4).
The cosine M/sqrt(rho Q) and the intercept have seven decimals. The equations stand as they would
in print, and cancel in floating point at extreme values. There, and in the degenerate phases that
hmmsym's own solver covers, this raises ConvergenceError.
"""

from contextlib import suppress

$imports

$description

$constants
HAS_INTERCEPT = $intercept


def hats(alpha, V, Q, M, b, Phi=special.ndtr):
    """What the loss and the teacher contribute. b_hat is alpha times the mean force on b.

    Phi is the standard normal distribution function.
    """
$hats


def overlaps(gamma, lam, V_hat, q_hat, m_hat, b_hat, b):
    """What the features contribute, at the effective penalty u. db is a step for the intercept."""
$overlaps


def $error(Q, M, b):
    """$meaning"""
$test_error


def solve(alpha, gamma, lam):
    """The error and the fixed point, as a dict of floats.

    Q is the variance of the student's field, M its covariance with the teacher's, V its response
    to one sample, and the intercept its mean.
    """
    if not all(0 < value < np.inf for value in (alpha, gamma, lam)):
        raise ValueError("alpha, gamma and lam must be positive and finite")
$checks
    point = np.array([alpha, gamma, lam], float)
    state = np.array([0, 0, 0.1, 0] if HAS_INTERCEPT else [0, 0, 0.1])
    identity = np.eye(len(state))
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        # Far from the fixed point this is a damped iteration, and near it, Newton's method.
        for _ in range(100):
            change = mismatch(state, *point)
            nearby = [mismatch(state + 1e-6 * unit, *point) for unit in identity]
            slopes = (np.array(nearby) - change).T / 1e-6
            if not np.isfinite(slopes).all():
                break
            step = np.linalg.solve((abs(change).max() + 1e-16) * identity - slopes, change)
            state = state + step / max(1, abs(step).max())
            if abs(step).max() < 1e-8 and distance(state, point, slopes) < 1e-8:
                V, Q, M, b = unknowns(state)
                found = {"$error": $error(Q, M, b), "V": V, "Q": Q, "M": M, "intercept": b}
                return {name: float(value) for name, value in found.items()}
    raise ConvergenceError(f"no confirmed solution at alpha={alpha}, gamma={gamma}, lam={lam}")


def unknowns(state):
    """V, Q, M and b from the state: log V, log Q, artanh of the cosine, and any intercept."""
    V, Q = np.exp(state[:2])
    return V, Q, np.sqrt(rho * Q) * np.tanh(state[2]), state[3] if HAS_INTERCEPT else 0.0


def mismatch(state, alpha, gamma, lam, Phi=special.ndtr):
    """The change in the state from one trip round the equations."""
    V, Q, M, b = unknowns(state)
    V, Q, M, db, _, _ = overlaps(gamma, lam, *hats(alpha, V, Q, M, b, Phi), b)
    change = np.array([np.log(V), np.log(Q), np.arctanh(M / np.sqrt(rho * Q))]) - state[:3]
    return np.append(change, db) if HAS_INTERCEPT else change


def distance(state, point, slopes):
    """How far off the fixed point may be: the longest Newton step as the rounding errors vary."""
    rng = np.random.default_rng(0)

    def rough_Phi(a):  # where Phi rounds to 1, moving its argument would not show what cancels
        return special.ndtr(a) * (1 + 3e-16 * rng.standard_normal())

    nudges = 1e-13 * rng.standard_normal((24, 3))
    changes = [mismatch(state + 10 * nudge[0], *point * (1 + nudge), rough_Phi) for nudge in nudges]
    return abs(np.linalg.solve(slopes, np.transpose(changes))).max()


class ConvergenceError(RuntimeError):
    """A number could not be confirmed to the stated accuracy."""
$appendix''')

FIXED_GAMMA = Template("""\
    if abs(gamma / $gamma - 1) > 1e-9:
        raise ValueError("these features fix gamma = d/p at $gamma")
""")

LARGEST_ALPHA = Template("""\
    if alpha > $alpha * (1 + 1e-12):
        raise ValueError("an alpha above $alpha may be beyond the reach of these samples")
""")

LARGEST_GAMMA = Template("""\
    if gamma > $gamma:
        raise ValueError("this spectrum has too few zeros for a gamma above $gamma")
""")
