"""The fixed-point equations in the variables that keep every digit.

Write the student's field as omega = b + m n + sigma z, with n = nu/sqrt(rho) and z independent
standard normals, so that M = m sqrt(rho) and Q = m**2 + sigma**2. Let F = eta - omega be the move
that training makes, and F' its slope in omega. The channel then enters through four averages:

    A = -E[F'],    B = E[F**2],    G = E[n F],    and E[F], which a free intercept sets to zero.
"""

from functools import cache

import sympy as sp

from hmmsym.features.resolvent import MeanTerm, Resolvent
from hmmsym.symbolic import symbols as s
from hmmsym.theory import theorem
from hmmsym.theory.theorem import E, Z, f

n, z, m, F, F1 = sp.symbols("n z m F F1", real=True)
sigma = sp.Symbol("sigma", positive=True)
A, B, G, mean_F = sp.symbols("A B G mean_F", real=True)
RESOLVENT = Resolvent(*sp.symbols(Resolvent._fields, positive=True))
MEAN_TERM = MeanTerm(*sp.symbols(MeanTerm._fields, positive=True))

# Quadrature returns the mean of each product of a factor and a moment.
FACTORS = (F1, F, F * F1, F**2, F**2 * F1)
MOMENTS = (sp.S.One, n, z, n**2, n * z, z**2 - 1)
TABLE = sp.Matrix(len(FACTORS), len(MOMENTS), lambda i, j: sp.Symbol(f"T{i}{j}", real=True))


def _mean(integrand: sp.Expr) -> sp.Expr:
    total = sp.S.Zero
    for (a, b, c, d), weight in sp.Poly(integrand, F, F1, n, z).terms():
        row, moment = TABLE.row(FACTORS.index(F**a * F1**b)), n**c * z**d
        total += weight * (row[-1] + row[0] if moment == z**2 else row[MOMENTS.index(moment)])
    return sp.expand(total)


@cache
def from_table() -> sp.Matrix:
    """Rows: A, B, G and E[F], then their derivatives in log V, m, sigma and b."""
    # Stein's lemma gives A = -E[z F]/sigma, so no derivative needs F''.
    integrands = sp.Matrix([[-z * F / sigma, F**2, n * F, F]])
    # Differentiating F = -V loss'(omega + F) gives V dF/dV = F (1 + F').
    rows = [integrands.diff(F) * change for change in (F * (1 + F1), n * F1, z * F1, F1)]
    rows[2] += integrands.diff(sigma)
    table = sp.Matrix.vstack(integrands, *rows).applyfunc(_mean)
    return table.subs(TABLE[1, 2], sigma * TABLE[0, 0]).applyfunc(sp.expand)


@cache
def for_quadratic() -> tuple[list[sp.Symbol], sp.Matrix]:
    """The same rows in closed form, for the loss (x - target)**2/(2 compliance).

    The target less the field has the mean `gap`, the slope `tilt` in n, and the variance `rest`
    that neither n nor z explains.
    """
    compliance, gap, tilt, rest = sp.symbols("c gap tilt rest", real=True)
    # Per unit of target - omega, the loss has the slope (F - 1)/compliance at eta.
    condition = sp.expand(compliance * (F - theorem.move((F - 1) / compliance)))
    move = -condition.subs(F, 0) / condition.diff(F)
    square = gap**2 + tilt**2 + sigma**2 + rest
    row = sp.Matrix([[move, move**2 * square, move * tilt, move * gap]])
    slopes = [s.V * row.diff(s.V), -row.diff(tilt), row.diff(sigma), -row.diff(gap)]
    table = sp.Matrix.vstack(row, *slopes).applyfunc(sp.factor)
    return [s.V, sigma, compliance, gap, tilt, rest], table


@cache
def hats(penalised: bool = False) -> dict[sp.Symbol, sp.Expr]:
    """The theorem's hats, in the averages."""
    per_move = theorem.force.subs(s.eta, s.omega + 1)  # the force is this multiple of F
    means = {
        E(Z * f.diff(s.omega)): -A * per_move,
        E(Z * f): mean_F * per_move,
        E(Z * f**2): B * per_move**2,
        # Stein's lemma in n, which moves both the teacher's field and, by m, the student's.
        E(Z.diff(s.omega0) * f): (G + m * A) * per_move / sp.sqrt(s.rho),
    }
    return {hat: value.xreplace(means) for hat, value in theorem.hats(penalised).items()}


@cache
def teacher_given_student() -> tuple[sp.Expr, sp.Expr]:
    """The slope of omega0 in xi, and V0, in m and sigma: rho - M**2/Q would cancel."""
    overlaps = {s.M: m * sp.sqrt(s.rho), s.Q: m**2 + sigma**2}
    mean, variance = (theorem.fields[name].xreplace(overlaps) for name in (s.omega0, s.V0))
    return mean.diff(s.xi), sp.factor(variance)


def moments_in(
    mean: sp.Expr, variance: sp.Expr, directions: list[tuple[sp.Expr, sp.Expr]]
) -> tuple[list[sp.Symbol], list[sp.Expr]]:
    """Each of `MOMENTS`, from means against Hermite polynomials of independent normals.

    n has this `mean` and `variance`, and a direction holds one normal's covariances with n and z.
    By Stein's lemma, the coefficient of a Hermite polynomial is a mean derivative. The arguments
    are the means against 1, xi and xi**2 - 1; with a second normal zeta, also against zeta,
    xi zeta and zeta**2 - 1.
    """
    orders = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 2)][: 3 * len(directions)]
    given = sp.symbols(f"H:{len(orders)}", real=True)

    def coefficient(moment: sp.Expr, order: tuple[int, int]) -> sp.Expr:
        for (with_n, with_z), times in zip(directions, order, strict=False):
            for k in range(1, times + 1):
                moment = (with_n * moment.diff(n) + with_z * moment.diff(z)) / k
        curvature = (variance * moment.diff(n, 2) + moment.diff(z, 2)) / 2
        return moment.xreplace({n: mean, z: 0}) + curvature

    return list(given), [
        sp.Add(*(coefficient(moment, order) * h for order, h in zip(orders, given, strict=True)))
        for moment in MOMENTS
    ]


@cache
def updates() -> dict[str, sp.Expr]:
    """The potential's stationarity conditions, rewritten so that nothing cancels.

    `m_drive` - `m_decay` is the change in m, and `sigma2` the new sigma**2. `norm` is q_w/alpha,
    and `w` is alpha u at lambda = 1.
    """
    r = RESOLVENT
    w = s.alpha * s.u

    def rewritten(e: sp.Expr, df_slope: sp.Expr, h_slope: sp.Expr) -> sp.Expr:
        slopes = {
            s.df(s.u).diff(s.u): -(s.alpha**2) * df_slope,
            s.h(s.u).diff(s.u): -s.alpha * s.rho * h_slope,
        }
        e = e.subs(slopes).subs({s.df(s.u): s.alpha * r.df, s.h(s.u): s.rho * r.h})
        return sp.collect(sp.expand(e.subs(hats())), r, sp.factor)

    def plain(e: sp.Expr) -> sp.Expr:
        return rewritten(e, (r.df - r.df2) / w, (r.h - r.h**2 - r.spread) / w)

    new = theorem.overlap_equations()
    change = sp.expand(plain(new[s.M] / sp.sqrt(s.rho)) - m)
    return {
        "w": sp.cancel(s.alpha * theorem.effective_penalty.subs(hats()) / s.lam),
        "V": plain(new[s.V]),
        "m_drive": change.subs(m, 0),
        "m_decay": -sp.factor(m * change.diff(m).subs(r.h, 1 - r.unseen)),
        "sigma2": plain(new[s.Q] - new[s.M] ** 2 / s.rho),
        "norm": rewritten(new[s.q_w] / s.alpha, r.df_slope, r.h_slope),
    }


@cache
def least_squares() -> tuple[list[sp.Symbol], list[sp.Expr]]:
    """m and sigma**2 under a quadratic loss, whose move is the share A of the way to its target.

    The target has a `slope` in n, and the field misses it by the mean square `miss`.
    """
    slope, miss = sp.symbols("slope miss", real=True)
    means = {B: A**2 * miss, G: A * (slope - m), RESOLVENT.unseen: 1 - RESOLVENT.h}
    new = {name: sp.expand(formula.xreplace(means)) for name, formula in updates().items()}
    change = new["m_drive"] - new["m_decay"]
    return [slope, miss, *RESOLVENT], [-change.subs(m, 0) / change.diff(m), new["sigma2"]]


@cache
def intercept_updates() -> dict[str, sp.Expr]:
    """A penalised intercept's `new_b`, and what it adds to `sigma2` and to `norm`."""
    r = MEAN_TERM
    new, published = theorem.overlap_equations(penalised=True), theorem.overlap_equations()
    pull = sp.cancel((s.b_hat / s.V_hat).subs(hats(penalised=True)))
    give = (new[s.b] * s.V_hat / s.b_hat).subs(s.S(s.u), r.S)
    # At the fixed point the pull is also b/give. Their mediant keeps its digits at any size of S.
    mediant = (pull + s.b) / (1 + give)

    def gain(name: sp.Symbol, slope: sp.Expr) -> sp.Expr:
        term = sp.expand(new[name] - published[name]).subs(s.S(s.u).diff(s.u), slope)
        return sp.expand(term.subs(s.S(s.u), r.S)).subs(s.b_hat, mediant * s.V_hat)

    return {
        "new_b": give * pull,
        "sigma2": gain(s.Q, (r.S2 - r.S) / s.u),
        "norm": gain(s.q_w, -s.alpha * r.S_slope) / s.alpha,
    }
