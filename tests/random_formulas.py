"""Seeded formulas with slopes, widths, offsets and rho over many decades.

Each case gives the package's numbers and those of a route that takes no shortcut. The quadrature
and the ridge solver here share no code with the package.
"""

import numpy as np
from scipy import optimize, special

import hmmsym as hs

SHAPES = {
    "tanh({})": np.tanh,
    "erf({})": special.erf,
    "sigmoid({})": special.expit,
    "Phi({})": special.ndtr,
    "atan({})": np.arctan,
    "softplus({})": lambda a: np.logaddexp(0, a),
    "logcosh({})": lambda a: np.logaddexp(a, -a) - np.log(2),
    "relu({})": lambda a: np.maximum(a, 0),
    "sign({})": np.sign,
    "exp(-({})^2)": lambda a: np.exp(-(a**2)),
    "({0})*exp(-({0})^4)": lambda a: a * np.exp(-(a**4)),
    "1/(1 + ({})^2)": lambda a: 1 / (1 + a**2),
    "hard_tanh({})": lambda a: np.clip(a, -1, 1),
}
MARGIN_LOSSES = ["log(1 + exp(-y*{}))", "max(0, 1 - y*{})", "max(0, 1 - y*{})^2", "-log(Phi(y*{}))"]
RESIDUAL_LOSSES = [
    "({})^2/2",
    "abs({})",
    "log(cosh({}))",
    "sqrt(1 + ({})^2)",
    "max(0, abs({}) - 1)",
]


def short(value):
    """A number as people type one, so that the text and the float are the same."""
    return float(f"{value:.3g}")


def decades(rng, lo, hi):
    return short(10 ** rng.uniform(lo, hi))


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def point(rng):
    return {
        "alpha": decades(rng, -1, 1),
        "gamma": decades(rng, -1, 0.5),
        "lam": decades(rng, -3, 1),
    }


class Formula:
    """shape(slope (x - offset)), perhaps plus a line, for a field of this deviation."""

    def __init__(self, rng, deviation):
        shape = pick(rng, SHAPES)
        self.deviation, self.slope = deviation, short(decades(rng, -0.5, 4.5) / deviation)
        self.offset = short(deviation * rng.uniform(-3, 3)) * (rng.random() < 0.75)
        self.line = short(decades(rng, -3, 0) / deviation) * (rng.random() < 0.3)
        self.shape = SHAPES[shape]
        self.text = shape.format(f"{self.slope}*(x - {self.offset})") + f" + {self.line}*x"

    def moments(self):
        """E f, E[z f] and E f^2 for a standard normal z, on panels that close in on the bend."""
        ladder = np.append(np.arange(0, 8, 0.25), 8 * 1.5 ** np.arange(40)) / self.slope
        near = (self.offset + np.append(-ladder, ladder)) / self.deviation
        edges = np.union1d(np.arange(-14, 14.1, 0.25), near[abs(near) < 14])
        nodes, weights = np.polynomial.legendre.leggauss(20)
        half = np.diff(edges)[:, None] / 2
        z = edges[:-1, None] + half * (1 + nodes)
        mass = half * weights * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        field = self.deviation * z
        f = self.shape(self.slope * (field - self.offset)) + self.line * field
        return np.sum(mass * f), np.sum(mass * z * f), np.sum(mass * f * f)


def ridge_error(mean, slope, square, *, activation, alpha, gamma, lam):
    """The test error of ridge regression, which sees the labels through three moments alone."""
    linear, star, intercept = {
        "sign": (2 / np.pi, 1 - 2 / np.pi, False),
        "erf": (4 / (3 * np.pi), 2 / np.pi * np.arcsin(2 / 3) - 4 / (3 * np.pi), False),
        "relu": (1 / 4, 1 / 4 - 1 / (2 * np.pi), True),
    }[activation]

    def df_and_h(u):
        z = gamma * (u + star) / linear
        k = 2 / (z + 1 + gamma + np.sqrt((z + 1 - gamma) ** 2 + 4 * gamma * z))
        return np.array([gamma * k + (1 - gamma * k) * star / (star + u), slope**2 * k])

    u = optimize.brentq(lambda u: lam / u + df_and_h(u)[0] - alpha, 1e-12, 1e6, xtol=1e-300)
    (df, h), (df_slope, h_slope) = df_and_h(u), df_and_h(u * (1 + 1e-30j)).imag / 1e-30
    return (square - intercept * mean**2 - h + h_slope) / (1 - (df + df_slope) / alpha)


def kappas_by_quadrature(rng):
    variance = decades(rng, -6, 6) if rng.random() < 0.5 else 1
    formula = Formula(rng, variance**0.5)
    yield f"kappas({formula.text!r}, variance={variance})"
    found, (mean, slope, square) = hs.kappas(formula.text, variance=variance), formula.moments()
    size = square**0.5
    k0, k1, star = map(float, (found.k0, found.k1, found.k_star_squared))
    ours = [k0 / size, k1 * variance**0.5 / size, star / square]
    yield (
        [1 + k for k in ours],
        1 + np.array([mean / size, slope / size, 1 - (mean**2 + slope**2) / square]),
    )


def ridge_by_three_moments(rng):
    rho, activation, at = decades(rng, -8, 10), pick(rng, ["sign", "relu"]), point(rng)
    formula, noise = Formula(rng, rho**0.5), decades(rng, -4, 0) * (rng.random() < 0.5)
    arguments = {"teacher": formula.text, "labels": "real", "rho": rho, "noise": noise}
    yield f"Model({activation!r}, **{arguments}).solve(**{at})"
    mean, slope, square = formula.moments()
    yield (
        [hs.Model(activation, **arguments).solve(**at).test_error],
        [ridge_error(mean, slope, square + noise, activation=activation, **at)],
    )


def probit_teacher_as_a_noisy_step(rng):
    rho, at = decades(rng, -6, 8), point(rng)
    slope, offset = (
        short(decades(rng, -0.5, 4) / rho**0.5),
        short(rho**0.5 * rng.uniform(-2.5, 2.5)),
    )
    inside = f"{slope}*(x - {offset})"
    # The second spelling hides the closed form, so that the teacher is integrated as any other.
    spellings = [f"Phi({inside})", f"Phi({inside}) if x < {offset} else 1 - Phi(-{inside})"]
    loss = pick(rng, ["logistic", "hinge", "square", "squared_hinge"])
    shared = {"activation": pick(rng, ["erf", "relu"]), "loss": loss, "rho": rho}
    smooth = shared | {"teacher": spellings[int(rng.random() < 0.4)], "labels": "binary"}
    yield f"Model(**{smooth}).solve(**{at})"
    step = shared | {"teacher": f"sign(x - {offset})", "noise": f"1/{slope}^2"}
    yield [_fields(hs.Model(**arguments).solve(**at)) for arguments in (smooth, step)]


def the_same_model_in_other_units(rng):
    """The teacher's field, the features, the student's field and the loss each get a unit."""
    at, activation, binary = point(rng), pick(rng, ["erf(x)", "relu(x)"]), rng.random() < 0.6
    units = [10.0 ** rng.integers(-k, k + 1) for k in (5, 4, 4, 6)]
    shape = pick(rng, ["sign({})", "tanh({})"] if binary else ["{}", "relu({})", "tanh({})"])
    loss = pick(rng, MARGIN_LOSSES if binary else RESIDUAL_LOSSES)
    slope, offset = decades(rng, 0, 2), short(rng.uniform(-1.5, 1.5)) * (rng.random() < 0.7)
    noise = short(rng.uniform(0.05, 0.5)) * (rng.random() < 0.7)

    def model(nu, feature, field, cost):
        teacher = shape.format(f"({slope if shape == 'tanh({})' else 1}*(x/{nu:g} - {offset}))")
        return {
            "activation": f"{feature:g}*{activation}",
            "teacher": teacher if binary else f"{field:g}*{teacher}",
            "labels": "binary" if binary else "real",
            "loss": f"{cost:g}*({loss.format(f'x/{field:g}' if binary else f'(y - x)/{field:g}')})",
            "rho": f"{nu:g}^2",
            "noise": f"{noise}*{nu if binary else field:g}^2",
        }

    nu, feature, field, cost = units
    moved = at | {"lam": at["lam"] * cost * (feature / field) ** 2}
    yield f"Model(**{model(*units)}).solve(**{moved})"
    error = 1 if binary else field**2
    ours = _fields(hs.Model(**model(*units)).solve(**moved)) / [error, cost, field**2, 1]
    yield ours, _fields(hs.Model(**model(1, 1, 1, 1)).solve(**at))


def _fields(solution):
    return np.array([solution.test_error, solution.train_loss, solution.Q, 1 + solution.cosine])


ROUTES = (
    kappas_by_quadrature,
    ridge_by_three_moments,
    probit_teacher_as_a_noisy_step,
    the_same_model_in_other_units,
)


def draw(seed):
    """The case with this number: its description, and a function that gives both results."""
    case = ROUTES[seed % len(ROUTES)](np.random.default_rng(seed))
    return next(case), lambda: next(case)


def agree(ours, other):
    """The first number is promised to nine digits on each route, and the rest get eight."""
    tolerances = np.append(2e-9, np.full(len(other) - 1, 1e-8))
    return bool(np.all(abs(np.subtract(ours, other)) <= tolerances * np.abs(other) + 1e-13))
