"""Turn the text of options into numbers, grids and parameters."""

import math
import warnings
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from hmmsym.cli.options import flag
from hmmsym.errors import InputError
from hmmsym.parsing.parser import exact

MAX_POINTS = 10**6


def sweep(name: str, text: str) -> list[Any]:
    """Read a number, a list or a range. The values are exact, except inside a log-spaced range."""
    option = flag(name)
    if ":" not in text:
        items = text.split(",")
        if len(items) == 2 and items[0].strip() == "0" and items[1].isdigit():
            raise InputError(
                f"{option}: {text!r} is ambiguous; write 0.{items[1]} for a decimal, "
                f"or 0.0,{items[1]} for two values"
            )
        return [exact(item, option) for item in items]
    parts = [part.strip() for part in text.split(":")]
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise InputError(
            f"{option}: a range is start:stop:count or start:stop:count:log, not {text!r:.40}"
        )
    start, stop = exact(parts[0], option), exact(parts[1], option)
    count = int(parts[2]) if parts[2].isdecimal() and len(parts[2]) < 10 else 0
    if not 2 <= count <= MAX_POINTS:
        raise InputError(f"{option}: the count must be a whole number from 2 to {MAX_POINTS}")
    if not (math.isfinite(start) and math.isfinite(stop)) or start == stop:
        raise InputError(f"{option}: a range needs two different, finite ends")
    if parts[3:]:
        if min(float(start), float(stop)) <= 0:
            raise InputError(f"{option}: a log-spaced range needs positive ends")
        inner = np.geomspace(float(start), float(stop), count)[1:-1]
        return [start, *(float(f"{value:.14g}") for value in inner), stop]
    if start.is_Rational and stop.is_Rational:
        start, stop = Fraction(start.p, start.q), Fraction(stop.p, stop.q)
    # Exact steps land on a peak at p/n = 1, where floating-point ones would just miss it.
    step = (stop - start) / (count - 1)
    return [start + k * step for k in range(count)]


def grid(texts: dict[str, str]) -> dict[str, np.ndarray]:
    """Give each swept option an axis of its own, the longest last."""
    sweeps = {name: sweep(name, text) for name, text in texts.items()}
    if (total := math.prod(map(len, sweeps.values()))) > MAX_POINTS:
        raise InputError(f"the grid has {total} points; ask for at most {MAX_POINTS}")
    swept = sorted((name for name in sweeps if len(sweeps[name]) > 1), key=lambda k: len(sweeps[k]))
    return {
        name: np.array(values, dtype=object).reshape([-1 if k == name else 1 for k in swept])
        for name, values in sweeps.items()
    }


def parameters(items: list[str]) -> dict[str, Any]:
    """Read each ``--param a=2``, or ``--param a`` for a symbol."""
    params: dict[str, Any] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if name in params:
            raise InputError(f"--param {name} is given twice")
        params[name] = exact(value, f"--param {name}") if equals else None
    return params


def layer(text: str) -> tuple[str, Any]:
    """Read ``--layer tanh:2`` as an activation and a width."""
    activation, colon, width = text.rpartition(":")
    if not colon:
        raise InputError(f"--layer takes an activation and a width, as in tanh:2, not {text!r:.40}")
    return activation, exact(width, "--layer")


def projection(text: str) -> str | np.ndarray:
    """Read a matrix or spectrum from a file, and pass a name through."""
    suffix = Path(text).suffix.lower()
    if suffix not in (".npy", ".csv", ".txt"):
        return text
    try:
        if suffix == ".npy":
            return np.load(text, allow_pickle=False)
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(text, delimiter="," if suffix == ".csv" else None)
    except (OSError, ValueError, EOFError, UserWarning) as error:
        raise InputError(f"--projection: cannot read an array from {text!r}: {error}") from None
