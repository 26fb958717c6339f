"""The ratios of n, p and d: any two that are independent fix the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmsym.arguments import broadcast, points
from hmmsym.errors import InputError, marked
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array

NAMES = ("alpha", "gamma", "n_over_d", "p_over_n", "p_over_d")
_RECIPROCALS = {"p_over_n": "alpha", "p_over_d": "gamma"}


@dataclass(frozen=True, eq=False)
class Ratios:
    """alpha = n/p, gamma = d/p and the three others, as arrays of one shape."""

    alpha: Array
    gamma: Array
    n_over_d: Array
    p_over_n: Array
    p_over_d: Array
    given: tuple[str, ...]

    def beside(self, lam: Array) -> dict[str, Array]:
        """The five ratios and the penalty by name, in one shape."""
        return broadcast({name: getattr(self, name) for name in NAMES} | {"lam": lam})


def _divide(top: Array, bottom: Array) -> np.ndarray:
    return np.where(bottom == 0, top * np.inf, top / np.where(bottom == 0, 1, bottom))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def resolve(
    *, fixed_gamma: float | None = None, arithmetic: Arithmetic = FLOAT, **ratios: Any
) -> Ratios:
    """Complete two ratios, or one where the features fix gamma. Those set to None are absent."""
    if unknown := [name for name in ratios if name not in NAMES]:
        raise InputError(f"unknown argument {unknown[0]!r}; the ratios are {', '.join(NAMES)}")
    given = {k: points(k, ratios[k], arithmetic) for k in NAMES if ratios.get(k) is not None}
    if fixed_gamma is not None and not given.keys() & {"gamma", "p_over_d"} and len(given) == 1:
        given["gamma"] = points("gamma", fixed_gamma, arithmetic)
    if len(given) != 2 or len({_RECIPROCALS.get(k, k) for k in given}) != 2:
        raise InputError(
            marked(f"give two independent ratios out of {_listed(NAMES)} ")
            + marked(f"(got {_listed(given) or 'none'}), such as `n_over_d=3` and `p_over_n=2`")
        )
    for name, values in given.items():
        if not np.all(values > 0):
            raise InputError(marked(f"`{name}` must be positive, not {float(values.min()):g}"))
        if np.any(values == np.inf) and not (name in _RECIPROCALS and "n_over_d" in given):
            raise InputError(
                marked(f"`{name}` must be finite here; ")
                + marked("for the kernel limit give `p_over_n=inf` and `n_over_d`")
            )
    known = broadcast(given)
    with np.errstate(all="ignore"):
        known |= {to: 1 / known[k] for k, to in _RECIPROCALS.items() if k in known}
        if "n_over_d" not in known:
            known["n_over_d"] = known["alpha"] / known["gamma"]
        known.setdefault("gamma", known.get("alpha", 1) / known["n_over_d"])
        known.setdefault("alpha", known["gamma"] * known["n_over_d"])
        known |= {k: _divide(1, known[to]) for k, to in _RECIPROCALS.items() if k not in known}
    if fixed_gamma is not None and np.any(abs(known["gamma"] / fixed_gamma - 1) > 1e-9):
        raise InputError(
            marked(f"these features fix gamma = d/p at {fixed_gamma:g}; give `alpha` alone")
        )
    return Ratios(**{k: np.asarray(v) for k, v in known.items()}, given=tuple(given))
