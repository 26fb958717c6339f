"""Draws data from a model, fits them and measures what the theory predicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmsym import ratios
from hmmsym.arguments import flag, unwrap
from hmmsym.errors import ConvergenceError
from hmmsym.experiments import running
from hmmsym.experiments.data import Population
from hmmsym.experiments.designs import from_features, from_gram
from hmmsym.experiments.fitting import function, mean_loss, optimum, penalties
from hmmsym.experiments.simulation import MEASURED, Measurements, Simulation
from hmmsym.experiments.sizes import choose
from hmmsym.features.sampling import Sizes, count, require_memory
from hmmsym.problem import Problem


@dataclass(frozen=True, eq=False)
class Plan:
    """The ratios and lam as arrays of one shape, and the sizes at each point in flat order."""

    arrays: dict[str, np.ndarray]
    sizes: list[Sizes]
    given: tuple[str, ...]


def plan(
    problem: Problem, *, lam: Any, d: int | None, seeds: int, two_ratios: Mapping[str, Any]
) -> Plan:
    """Choose the sizes at each point, or refuse them, without fitting anything."""
    problem.require_values()
    d = None if d is None else count("d", d)
    found = ratios.resolve(fixed_gamma=problem.features.gamma, **two_ratios)
    arrays = found.beside(penalties(lam))
    running.count_seeds(seeds, arrays["lam"].size)
    points = list(zip(arrays["n_over_d"].flat, arrays["p_over_d"].flat, strict=True))
    chosen = {
        point: choose(problem.features, n_over_d=point[0], p_over_d=point[1], d=d)
        for point in dict.fromkeys(points)
    }
    return Plan(arrays, [chosen[point] for point in points], found.given)


def simulate(
    problem: Problem, planned: Plan, *, model: Any, equivalent: bool, n_test: int, **options: Any
) -> Simulation:
    """`Model.simulate` at the planned points, with the options of `running.run`.

    The `model` is only kept with the result.
    """
    equivalent, n_test = flag("equivalent", equivalent), count("n_test", n_test, 10)
    if options["n_jobs"] is None and not (problem.features.thread_safe or equivalent):
        options["n_jobs"] = 1
    points = list(zip(planned.sizes, map(float, planned.arrays["lam"].flat), strict=True))
    lams: dict[Sizes, dict[float, int]] = {}
    for sizes, value in points:
        lams.setdefault(sizes, {}).setdefault(value, len(lams[sizes]))
    fields = n_test * (2 * max(map(len, lams.values())) + 10)  # two copies for each lam
    require_memory(f"n_test = {n_test}", fields, "lower n_test")

    def trial(sizes: Sizes, rng: np.random.Generator) -> np.ndarray:
        return _trial(problem, sizes, rng, list(lams[sizes]), equivalent, n_test)

    found = running.run(trial, list(lams), **options)
    draws = np.array(
        [[rows[lams[sizes][value]] for rows in found[sizes]] for sizes, value in points]
    )
    means, errors = _summary(draws)

    def shaped(values: Any, dtype: type = float) -> Any:
        return unwrap(np.array(values, dtype).reshape(planned.arrays["lam"].shape))

    kernel = not all(sizes.p for sizes in planned.sizes)
    return Simulation(
        **dict(zip(MEASURED, map(shaped, means.T), strict=True)),
        stderr=Measurements(*map(shaped, errors.T)),
        **{name: shaped(values) for name, values in planned.arrays.items()},
        n=shaped([sizes.n for sizes in planned.sizes], int),
        p=shaped([sizes.p or np.inf for sizes in planned.sizes], float if kernel else int),
        d=shaped([sizes.d for sizes in planned.sizes], int),
        seeds=draws.shape[1],
        equivalent=equivalent,
        model=model,
        given=planned.given,
    )


def _summary(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard errors over the seeds, from an array by point, seed and `_trial`'s column.

    If a fit diverges, its norms are infinite. So are M and the intercept, unless along the
    direction of divergence they cannot be told from zero.
    """
    values, diverges = draws[..., :-1], draws[..., -1].any(axis=1)
    means, seeds = values.mean(axis=1), values.shape[1]
    errors = values.std(axis=1, ddof=1) / np.sqrt(seeds) if seeds > 1 else means * 0 + np.inf
    for name in ("test_mse", "Q", "q_w", "M", "intercept"):
        mean, error = means[:, MEASURED.index(name)], errors[:, MEASURED.index(name)]
        grows = diverges & (mean != 0)
        vague = (abs(mean) < 4 * error) & (name in ("M", "intercept")) & (seeds > 1)
        mean[grows] = np.where(vague, 0, np.copysign(np.inf, mean))[grows]
        error[grows] = np.inf
    return means, errors


def _trial(
    problem: Problem,
    sizes: Sizes,
    rng: np.random.Generator,
    lams: list[float],
    equivalent: bool,
    n_test: int,
) -> np.ndarray:
    """One draw of everything. Each penalty has a row: `MEASURED`, and whether the fit diverges."""
    source = Population(problem, sizes, rng, equivalent)
    train = source.sample(sizes.n)
    if sizes.p:
        design, weights = from_features(train.X, source.intercept)
    else:
        design, weights = from_gram(source.features.kernel(train.X, train.X), source.intercept)
    fits = []
    for lam in lams:
        try:
            fits.append(optimum(design, problem.loss.expr, train.y, lam))
        except ConvergenceError as error:
            raise ConvergenceError(f"at {sizes}, lam = {lam:g}: {error}") from None
    w, b = map(np.array, zip(*(weights(c) for c, _ in fits), strict=True))

    parts = []
    for X, nu, y in source.tests(n_test):
        inputs = X if sizes.p else source.features.kernel(X, train.X)
        parts.append((w @ inputs.T / np.sqrt(sizes.p or 1) + b[:, None], nu, y))
    tested, nu, y = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    mean = source.features.mean / np.sqrt(sizes.p) if sizes.p else source.features.mean**2
    offsets = (b + np.sum(w * mean, axis=1)) * problem.has_intercept
    if problem.penalised_intercept:  # the field's mean, less the part that is the test set's own
        offsets = np.polynomial.polynomial.polyfit(nu, tested.T, 1)[0]

    rows = []
    for lam, (c, diverges), field, offset in zip(lams, fits, tested, offsets, strict=True):
        trained, norm = design.fields(c), design.inner(c, c)
        # The variance of nu is known, which takes most of the test set's noise out of M and Q.
        slope = (field - offset) @ nu / (nu @ nu) if nu.any() else 0.0
        M = slope * source.rho
        Q = slope * M + np.mean((field - offset - slope * nu) ** 2)
        data_loss = mean_loss(problem.loss.expr, train.y, trained, diverges)
        scale = 1e100 if diverges else 1.0
        row = {
            "test_error": _error(problem, y, scale * field),
            "train_error": _error(problem, train.y, scale * trained),
            "test_mse": np.mean((y - field) ** 2),
            "train_loss": data_loss + lam * norm / (2 * sizes.n),
            "data_loss": data_loss,
            "Q": Q,
            "M": M,
            "q_w": norm / (sizes.p or np.inf),
            "cosine": M / np.sqrt(source.rho * Q) if source.rho * Q > 1e-14 * offset**2 else 0.0,
            "intercept": offset,
        }
        rows.append([*(row[name] for name in MEASURED), diverges])
    return np.array(rows)


def _error(problem: Problem, y: np.ndarray, field: np.ndarray) -> float:
    """The share of wrong labels, counting a tie as half, or the mean squared error."""
    if problem.features.withheld:  # the user's own classes, which the model takes as real labels
        return float(np.mean(abs(y - np.sign(field)) / 2))
    miss = y - function(problem.readout.expr)(field)
    return float(np.mean(abs(miss) / 2 if problem.teacher.binary else miss**2))
