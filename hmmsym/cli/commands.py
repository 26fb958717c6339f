"""The four subcommands. Each returns the exit status."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import hmmsym as hs
from hmmsym import progress
from hmmsym.arguments import is_optimal
from hmmsym.cli import output, values
from hmmsym.cli.options import RATIOS, as_option, option
from hmmsym.errors import InputError, parts_of
from hmmsym.solver.conjugates import CONJUGATES

MODEL = ("activation", "loss", "teacher", "rho", "noise", "labels", "readout", "intercept")
FITTING = ("d", "seeds", "seed", "jobs", "fits_at")
FITS_AT = 12


def say(message: str) -> None:
    """Write one line to standard error, with each argument that it mentions put as an option."""
    line = "".join(as_option(part) if k % 2 else part for k, part in enumerate(parts_of(message)))
    if sys.stderr is not None:  # or print would put the line into the table
        print("hmmsym:", " ".join(line.split()), file=sys.stderr)


def derive(args: Namespace) -> int:
    with progress.ticking(1, "model", None):
        model = _model(args)
        if args.format == "python":
            text = model.to_python()
        else:
            text = model.derivation().latex() if args.format == "latex" else str(model.derivation())
    print(text.rstrip())
    return 0


def solve(args: Namespace) -> int:
    return _tabulate(args, _sweeps(args), None)


def curve(args: Namespace) -> int:
    sweeps = _sweeps(args)
    axes = sum(sweep.size > 1 for sweep in sweeps.values())
    if axes == 0:
        raise InputError("a curve needs a range, such as --p-over-n 0.05:5:100; or use solve")
    if args.plot is None:
        if stray := _given(args, ["y", "style"]):
            raise InputError(f"{option(min(stray))} applies to the figure; add --plot FILE")
        return _tabulate(args, sweeps, None)
    if axes > 2:
        raise InputError("--plot can draw one range or two, not three")
    args.y, args.style = args.y or "test_error", args.style or "paper"
    output.check_figure(Path(args.plot), args.y)
    return _tabulate(args, sweeps, Path(args.plot))


def verify(args: Namespace) -> int:
    report = hs.verify()
    if args.format == "text":
        print(report)
    else:
        output.table(report.to_dict(), args.format)
    return 0 if report.ok else 1


def _given(args: Namespace, names: Any) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _model(args: Namespace) -> "hs.Model":
    choices = _given(args, MODEL)
    if args.projection is not None:
        choices["projection"] = values.projection(args.projection)
    params = values.parameters(args.param)
    if args.activation is None:
        raise InputError("give an activation, such as --activation relu")
    if args.centre and not args.layer:
        raise InputError("--centre applies to --layer; to centre --activation, use --no-intercept")
    if args.layer:
        if args.projection is not None:
            raise InputError("the layers of --layer are Gaussian; leave out --projection")
        inner, widths = zip(*map(values.layer, args.layer), strict=True)
        activations = [*inner, choices.pop("activation")]
        choices["features"] = hs.Deep(activations, hidden=widths, centre=args.centre, params=params)
    return hs.Model(params=params, **choices)


def _sweeps(args: Namespace) -> dict[str, values.Sweep]:
    """Read the ratios, and the penalty unless it is to be optimised."""
    stray = [*_given(args, FITTING), *(["equivalent"] if args.equivalent else [])]
    if stray and not args.simulate:
        raise InputError(f"{option(stray[0])} applies to real fits; add --simulate")
    texts = _given(args, [*RATIOS, "lam"])
    if is_optimal(args.lam):
        del texts["lam"]
    return {name: values.sweep(option(name), text) for name, text in texts.items()}


def _tabulate(args: Namespace, sweeps: dict[str, values.Sweep], plot: Path | None) -> int:
    floats = values.grid(sweeps)
    shown = False if args.quiet else None
    with progress.ticking(1, "model", shown):
        model = _model(args)

    def solved(where: dict[str, np.ndarray], digits: int | None) -> Any:
        arguments: dict[str, Any] = {"lam": "optimal", **{k: v[()] for k, v in where.items()}}
        return model.solve(
            digits=digits,
            on_failure="mark" if args.keep_failed else "raise",
            progress=shown,
            **arguments,
        )

    # The quick solve goes first, so that whatever it refuses is refused before the slow work.
    solution = solved(floats, None)
    simulation, fitted = _fit(args, model, solution) if args.simulate else (None, {})
    if args.digits:
        solution = solved(values.grid(sweeps, exactly=True), args.digits)
    if plot is not None:
        output.figure(plot, args.y, args.style, solution, simulation)
    columns = solution.to_dict()
    last = {name: columns.pop(name) for name in CONJUGATES}  # so that the fits keep their places
    output.table(columns | fitted | last, args.format, args.digits)
    if failed := int(np.sum(np.asarray(solution.regime) == "failed")):
        say(f"{failed} of {np.size(solution.regime)} points failed; their regime says so")
    return int(failed > 0)


def _fit(args: Namespace, model: "hs.Model", solution: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Simulate at evenly spread points of the sweep, and return the table's extra columns."""
    names = (*solution.given, "lam")
    where: dict[str, Any] = {name: np.atleast_1d(getattr(solution, name)) for name in names}
    usable = np.isfinite(where["lam"])
    axes = []
    for axis in range(usable.ndim):
        others = tuple(k for k in range(usable.ndim) if k != axis)
        candidates = np.flatnonzero(usable.any(axis=others))
        count = min(args.fits_at or FITS_AT, len(candidates))
        axes.append(candidates[np.linspace(0, len(candidates) - 1, count).round().astype(int)])
    chosen = np.ix_(*axes)
    if not usable.any():
        raise InputError("--simulate needs a point with a finite penalty")
    simulation = model.simulate(
        n_jobs=args.jobs,
        equivalent=args.equivalent,
        progress=False if args.quiet else None,
        **_given(args, ["d", "seeds", "seed"]),
        **{name: array[chosen] for name, array in where.items()},
    )
    columns = {}
    for name, column in simulation.to_dict().items():
        if name not in RATIOS and name != "lam":
            columns[f"fit_{name}"] = full = np.full(usable.shape, None)
            full[chosen] = np.reshape(column, [len(axis) for axis in axes])
    return simulation, columns
