"""The potential, and the fixed-point equations as its stationarity conditions."""

from functools import cache

import sympy as sp

from hmmsym.symbolic.symbols import M, Q, V, V_hat, alpha, b, df, h, lam, m_hat, q_hat, q_w, u

Psi = sp.Function("Psi")(V, Q, M, b)
"""The channel's part of the potential: the mean Moreau envelope of the loss."""

potential = (
    alpha * Psi
    + (q_hat * V - V_hat * Q) / 2
    + m_hat * M
    - (q_hat * df(lam / V_hat) + m_hat**2 * h(lam / V_hat)) / (2 * V_hat)
)


def _slope(variable: sp.Symbol) -> sp.Expr:
    """Differentiate the potential, and write the result in u = lambda/V_hat."""
    return potential.diff(variable).subs(lam, u * V_hat).doit()


def _solve(condition: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """Solve a condition that is linear in `unknown`."""
    return sp.expand(unknown - condition / condition.diff(unknown))


@cache
def hat_equations() -> dict[sp.Symbol, sp.Expr]:
    """V_hat, q_hat and m_hat as derivatives of Psi."""
    return {hat: _solve(_slope(by), hat) for hat, by in ((V_hat, Q), (q_hat, V), (m_hat, M))}


@cache
def overlap_equations() -> dict[sp.Symbol, sp.Expr]:
    """V, M, Q and q_w from the hats, df(u) and h(u).

    The squared norm q_w is twice the slope of the least objective in the penalty.
    """
    found = {to: _solve(_slope(by), to) for to, by in ((V, q_hat), (M, m_hat), (Q, V_hat))}
    found[q_w] = sp.expand(2 * _slope(lam))
    return {
        to: sp.collect(sp.expand(value * V_hat**2), [q_hat, m_hat]) / V_hat**2
        if value.is_Add
        else value
        for to, value in found.items()
    }
