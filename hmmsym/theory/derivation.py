"""The steps from an activation, a loss and a teacher to the fixed-point equations."""

import sympy as sp

from hmmsym.display.steps import Derivation, Step, equal
from hmmsym.features.base import Features
from hmmsym.gaussian.implicit import Root
from hmmsym.symbolic import symbols as s
from hmmsym.symbolic.special import OwenT, WrightOmega, phi
from hmmsym.symbolic.symbols import M, Q, V, omega, x, xi, y
from hmmsym.theory import theorem
from hmmsym.theory.channel import Channel
from hmmsym.theory.equations import overlap_formulas
from hmmsym.theory.labels import likelihood
from hmmsym.theory.proximal import is_residual
from hmmsym.theory.theorem import E, Psi, Z


def _in_y_and_omega(expr: sp.Expr) -> sp.Expr:
    """Show that the proximal eta is a function of the label and the field."""
    return expr.xreplace({s.eta: sp.Function("eta")(y, omega)})


def derivation(features: Features, channel: Channel) -> Derivation:
    """Every step from the features, the loss and the teacher to the equations and the error."""
    steps = [Step(title, reason, tuple(formulas)) for title, reason, formulas in features.steps()]
    if channel.penalised:
        reason = (
            "Each unit's input variance is off by order $1/√d$, and so is its mean unless $κ₂$ is "
            "zero. Together the means act as an intercept that the penalty resists, through a "
            "third function $S$."
        ) + features.mean_note
        steps.append(Step("The units' means", reason, tuple(features.mean_equations())))
    steps += [_proximal(channel), _likelihood(channel), *_stationarity(channel), *_hats(channel)]
    steps += [
        Step(
            "The overlaps",
            "The slopes of the potential in the hats and in $λ$ close the system, which is "
            "solved together with the equations for the hats.",
            tuple(overlap_formulas(channel.penalised)),
        ),
        _error(channel),
    ]
    teacher = f", {channel.teacher.name} teacher" if features.has_teacher else ""
    return Derivation(f"{features}, {channel.loss.name} loss{teacher}", tuple(steps))


def _proximal(channel: Channel) -> Step:
    prox = channel.prox
    if prox.has(Root):
        how = "which has no closed form here, so $η$ stays implicit as a root"
    elif prox.has(WrightOmega):
        how = "which Wright's omega function $𝓦(x)$, the root $w$ of $w + log w = x$, solves"
    elif prox.has(sp.Piecewise):
        how = "which is linear on each piece of the loss, while a kink takes an interval of $ω$"
    else:
        how = "which is linear"
    rows = {
        theorem.ell.subs(s.eta, x): channel.loss.expr,
        _in_y_and_omega(s.eta): prox,
        theorem.f: _in_y_and_omega(theorem.force),
    }
    return Step(
        "The proximal operator",
        "Training on a sample moves its field from $ω$ to the $η$ that minimises "
        f"$(x − ω)²/(2V) + ℓ(y, x)$, so that $ω = η + Vℓ′(y, η)$, {how}.",
        (*equal(rows), *channel.conditions),
    )


def _likelihood(channel: Channel) -> Step:
    noise = sp.S.Zero if channel.noise == 0 else s.Delta
    if channel.teacher.binary:
        law = "the probability of the label $y = ±1$, whose mean is $f⁰$ of that field"
        noisy = " after noise of variance $Δ$ is added to the field"
    else:
        law = "the density of the label $y$, which is $f⁰$ of that field"
        noisy = ", with noise of variance $Δ$ added to the result"
    where = "" if noise == 0 else noisy
    offset = s.b if channel.intercept or channel.penalised else 0
    rows = {name: value.subs(s.b, offset) for name, value in theorem.fields.items()}
    rows |= {sp.Function("f^0")(x): channel.teacher.expr, Z: likelihood(channel.teacher, noise)}
    return Step(
        "The teacher's likelihood",
        "Given the student's field $ω$, with $ξ$ standard normal, the teacher's field is Gaussian "
        f"with mean $ω₀$ and variance $V₀$, and $Z$ is {law}{where}.",
        tuple(equal(rows)),
    )


def _stationarity(channel: Channel) -> list[Step]:
    penalised = channel.penalised
    psi = Psi if channel.intercept or penalised else Psi.func(V, Q, M)
    potential = theorem.potential + theorem.intercept_term if penalised else theorem.potential

    def mean(integrand: sp.Expr) -> sp.Expr:
        if channel.teacher.binary:
            total = sp.Add(*(integrand.subs(y, label) for label in (1, -1)))
            return sp.Integral(phi(xi) * total, (xi, -sp.oo, sp.oo))
        return sp.Integral(phi(xi) * integrand, (y, -sp.oo, sp.oo), (xi, -sp.oo, sp.oo))

    envelope = sp.Function("Mcal")(y, omega)
    definitions = {
        envelope: theorem.in_force(theorem.cost - theorem.ell) + _in_y_and_omega(theorem.ell),
        psi: mean(Z * envelope),
        sp.Symbol("Ecal"): potential.xreplace({Psi: psi}),
    }
    slopes = {hat: e.xreplace({Psi: psi}) for hat, e in theorem.hat_equations(penalised).items()}
    averages = {hat: value.replace(E, mean) for hat, value in theorem.hats(penalised).items()}
    if channel.intercept:
        slopes[sp.S.Zero] = psi.diff(s.b)
        averages[sp.S.Zero] = -theorem.slopes_of_psi()[Psi.diff(s.b)].replace(E, mean)
    overlaps = "$Q$, $V$, $M$ and $b$" if penalised else "$Q$, $V$ and $M$"
    return [
        Step(
            "The potential",
            "The replica method, whose result is proved for a convex loss, gives the least "
            "objective per feature as the stationary value of $𝓔$, where $Ψ$ is the mean of the "
            "minimum $𝓜$.",
            tuple(equal(definitions)),
        ),
        Step(
            "Stationarity in the overlaps",
            f"Setting the slopes of $𝓔$ in {overlaps} to zero gives each hat as a slope of $Ψ$"
            + (", and the intercept $b$ makes $Ψ$ least." if channel.intercept else "."),
            tuple(equal(slopes)),
        ),
        Step(
            "The hats as averages",
            "Price's theorem turns the slopes of a Gaussian mean in its covariances into means "
            "of the force $f$.",
            tuple(equal(averages)),
        ),
    ]


def _hats(channel: Channel) -> list[Step]:
    formulas, count = channel.hat_formulas(), 3 + (channel.intercept or channel.penalised)
    names, hats = formulas[:-count], formulas[-count:]
    glossary = {
        "mu": "$μ$ with indices $k$, $j$ is the mean of the teacher's output to the power $k$ "
        "times its field to the power $j$",
        "m": "$m$ and $s$ are the mean and the standard deviation of the student's field when the "
        "teacher's, standardised, is $ζ$",
        "Y": "$Y$ is the label"
        + ("" if channel.noise == 0 else ", and $χ$ its noise, standardised"),
        "t": "each $t$ is where a branch of the proximal ends, in standard deviations",
        "c": "$c$ is the correlation of the two fields",
        "k": "each $k$ is minus a threshold of the teacher, in standard deviations",
        "O": "$O(v, w, r) + O(w, v, r)$ is the chance that two standard normals of correlation "
        "$−r$ lie below $v$ and $w$",
        "G": "$G$ and $H$ with index $j$ integrate $ξ$ to the power $j$ against "
        "$φZ$ and $φ ∂Z/∂ω₀$ up to $t$",
        "I": "each $I$ is a mean over the student's field at a given $ζ$",
        "eta": "$η$ is the proximal at a given $ξ$",
        "Zprime": "$Z′$ is the slope of $Z$ in $ω₀$",
    }
    stems = {str(row.lhs).split("(")[0].split("_")[0].split("^")[0] for row in names}
    notes = [note for stem, note in glossary.items() if stem in stems]
    real = not channel.teacher.binary
    if real and stems & {"m", "omega", "eta"} and is_residual(channel.loss.expr):
        notes.insert(
            0,
            "the student's field is measured from the label, as the loss depends on $y − x$ alone",
        )
    if any(row.has(OwenT) for row in names):
        notes.append("$T$ is Owen's function")
    if any("^+" in str(row.lhs) for row in names):
        notes.append("a raised sign is the label")
    elif channel.teacher.binary and stems & {"G", "Z"}:
        notes.append("the label is $+1$, and $−1$ adds as much again by symmetry")
    reason = "These names keep the averages short" + (": " + "; ".join(notes) if notes else "")
    if channel.closed_form:
        how = "Every average closes, since the force is linear on each branch of the proximal."
    else:
        how = "Not every average has a closed form, so Gaussian integrals remain."
    last = Step("The hats of this model", how, tuple(hats))
    if not stems - {"rho", "Delta"}:
        return [Step(last.title, how, tuple(formulas))]
    return [Step("Named quantities", reason + ".", tuple(names)), last]


def _error(channel: Channel) -> Step:
    shown = channel.hat_formulas()
    what = (
        "the probability of a wrong label" if channel.teacher.binary else "the mean squared error"
    )
    return Step(
        "The test error",
        f"On a new sample the student's field is $ω$ and it predicts $ŷ$, so {what} follows "
        "from the overlaps at the fixed point.",
        (
            *equal({sp.Symbol("yhat"): channel.readout.subs(x, omega)}),
            *(row for row in channel.error_formulas() if row not in shown),
        ),
    )
