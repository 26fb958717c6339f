"""The proof that the main theorem contains Mei and Montanari's formula."""

from functools import cache

import sympy as sp

from hmmsym.display.steps import Derivation, step
from hmmsym.results import mei_montanari as theirs
from hmmsym.results.ridge import ERROR, layer_equations, square_loss
from hmmsym.symbolic import symbols as s


def proof() -> Derivation:
    """From the potential's equations to Mei and Montanari's risk, with every parameter symbolic.

    The right-hand sides of the last step are the two differences as SymPy cancels them: between
    the equations that fix the unknown, and between the risks. Both are exactly zero.
    """
    return _proof(theirs.E0, theirs.E1, theirs.E2, theirs.CONDITION)


@cache
def _proof(e0: sp.Expr, e1: sp.Expr, e2: sp.Expr, condition: sp.Expr) -> Derivation:
    chi, Z, psi1, psi2 = theirs.chi, theirs.Z, theirs.psi1, theirs.psi2
    layer = layer_equations("gaussian")
    (_, shift), (g, transform), (k, kept), (_, df), (_, h) = layer

    (z_of_k,) = (r for r in sp.solve(k - kept.subs(g, transform), s.z, check=False) if r != 0)
    z_of_k = sp.factor(z_of_k)
    u_of_k = sp.solve(shift - s.z, s.u)[0].subs(s.z, z_of_k)

    # Their variables. kappa_star only sets the scale of u and of the penalty.
    k_of_chi = -chi * Z / (1 - chi * Z)
    names = {
        s.alpha: psi2 / psi1,
        s.gamma: 1 / psi1,
        s.kappa1: sp.sqrt(Z) * s.kappa_star,
        s.lam: psi2 * s.kappa_star**2 * theirs.lam_bar,
        k: k_of_chi,
    }
    u = sp.factor(u_of_k.subs(names))
    df, h = (sp.factor(e.subs(names).subs(s.u, u)) for e in (df, h))
    general = square_loss().given(df, h, lambda e: sp.factor(e.diff(chi) / u.diff(chi)))
    penalty, error = (e.subs(s.u, u).subs(names) for e in general)
    penalty = sp.factor(penalty)

    (their_penalty,) = sp.solve(condition, theirs.lam_bar, check=False)
    penalty_gap = sp.cancel(penalty - names[s.lam].subs(theirs.lam_bar, their_penalty))
    risk_gap = sp.factor(sp.together(error - s.Delta - (s.rho * e1 + s.Delta * e2) / e0))

    E0, E1, E2, R = sp.symbols("E_0 E_1 E_2 R_MM")
    their_lam = sp.Symbol("lambda_MM")
    steps = (
        *square_loss().steps,
        step(
            "One Gaussian layer",
            "The spectrum of the projection follows the Marchenko–Pastur law, with transform $g$.",
            *layer,
        ),
        step(
            "Remove the square root",
            "Take $k$ as the unknown. Then $z$ and $u$ are rational in it, and so is everything "
            "else.",
            (s.z, z_of_k),
            (s.u, u_of_k),
        ),
        step(
            "Change to their variables",
            "They divide every size by $d$, and put the penalty beside the mean loss. The last "
            "line defines $χ$, which is negative because $k$ lies between 0 and 1.",
            (psi1, 1 / s.gamma),
            (psi2, s.alpha / s.gamma),
            (Z, s.kappa1**2 / s.kappa_star**2),
            (their_lam, s.lam / psi2),
            (theirs.lam_bar, their_lam / s.kappa_star**2),
            (k, k_of_chi),
        ),
        step(
            "The theorem in their variables",
            "A derivative in $u$ is the derivative in $χ$ divided by that of $u$, so the test "
            "error is a rational function of $χ$.",
            (s.u, u),
            (s.df(s.u), df),
            (s.h(s.u), h),
            (s.lam, penalty),
        ),
        step(
            "Mei and Montanari's result",
            "Their two equations for $ν₁$ and $ν₂$ multiply to one equation for the product $χ$, "
            "and the risk is a ratio of polynomials in it.",
            (condition, 0),
            (E0, sp.collect(e0, chi)),
            (E1, e1),
            (E2, sp.collect(e2, chi)),
            (R, (s.rho * E1 + s.Delta * E2) / E0),
        ),
        step(
            "The differences cancel",
            "Both equations give the same penalty at each $χ$, so they have the same root. At that "
            "root the test error is their risk plus the noise, whatever the parameters.",
            (s.lam - psi2 * their_lam, penalty_gap),
            (ERROR - s.Delta - R, risk_gap),
        ),
    )
    return Derivation("The main theorem contains Mei and Montanari's ridge regression", steps)
