"""The ratios of n, p and d: any two that are independent fix the rest, and so do the sizes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmsym.arguments import broadcast, points
from hmmsym.errors import InputError, marked
from hmmsym.numerics.arithmetic import FLOAT, Arithmetic, Array, where

_QUOTIENTS = {
    "alpha": ("n", "p"),
    "gamma": ("d", "p"),
    "n_over_d": ("n", "d"),
    "p_over_n": ("p", "n"),
    "p_over_d": ("p", "d"),
}
NAMES = tuple(_QUOTIENTS)
SIZES = ("n", "p", "d")
_RECIPROCALS = {"p_over_n": "alpha", "p_over_d": "gamma"}


@dataclass(frozen=True, eq=False)
class Ratios:
    """alpha = n/p, gamma = d/p and the three others, as arrays of one shape."""

    alpha: Array
    gamma: Array
    n_over_d: Array
    p_over_n: Array
    p_over_d: Array
    given: tuple[str, ...]  #: two of them: those that were given, or that the sizes were read as
    sizes: dict[str, Array]  #: n, p and d, if any of them was given

    def beside(self, lam: Array) -> dict[str, Array]:
        """The five ratios, the penalty and any sizes by name, in one shape."""
        return broadcast({name: getattr(self, name) for name in NAMES} | {"lam": lam} | self.sizes)


def _reciprocal(values: Array) -> Array:
    zero = values == 0  # mpmath refuses to divide by it
    return where(zero, values + np.inf, 1 / where(zero, 1, values))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def resolve(
    *, fixed_gamma: float | None = None, arithmetic: Arithmetic = FLOAT, **point: Any
) -> Ratios:
    """Complete two ratios, or one where the features fix gamma. Those set to None are absent.

    Two sizes stand for one ratio, and three for both. One size only sets the scale.
    """
    if unknown := [name for name in point if name not in NAMES + SIZES]:
        raise InputError(
            f"unknown argument {unknown[0]!r}; the ratios are {', '.join(NAMES)}, and the sizes "
            f"are {', '.join(SIZES)}"
        )
    read = {k: points(k, point[k], arithmetic) for k in NAMES + SIZES if point.get(k) is not None}
    sizes = {name: read[name] for name in SIZES if name in read}
    stated = [(name, read[name]) for name in NAMES if name in read]
    if sizes:
        broadcast(read)
        stated += _ratios_of(sizes)
    if fixed_gamma is not None and len(stated) == 1 and stated[0][0] not in ("gamma", "p_over_d"):
        stated.append(("gamma", points("gamma", fixed_gamma, arithmetic)))
    given = dict(stated)
    if len(stated) != 2 or len({_RECIPROCALS.get(k, k) for k in given}) != 2:
        raise _not_two(list(read), list(given))
    if sizes.keys() == {"p"} and np.any(sizes["p"] == np.inf):
        raise InputError(marked("for the kernel limit give `p=inf` with `n` and `d`"))
    known = _completed(given)
    if fixed_gamma is not None and np.any(abs(known["gamma"] / fixed_gamma - 1) > 1e-9):
        remedy = "leave out `p` or `d`" if len(sizes) == len(SIZES) else "give `alpha` alone"
        raise InputError(marked(f"these features fix gamma = d/p at {fixed_gamma:g}; {remedy}"))
    if sizes:
        known = broadcast(known | _all_sizes(sizes, known))
        sizes = {name: known.pop(name) for name in SIZES}
    return Ratios(**{k: np.asarray(v) for k, v in known.items()}, given=tuple(given), sizes=sizes)


def _ratios_of(sizes: dict[str, Array]) -> list[tuple[str, Array]]:
    """One ratio for each size after the first, with the sizes that are swept on top, for a plot."""
    for name, values in sizes.items():
        if not np.all(values >= 1):
            raise InputError(marked(f"`{name}` must be at least 1, not {float(values.min()):g}"))
        if name != "p" and np.any(values == np.inf):
            raise InputError(marked(f"`{name}` must be finite; only `p` may be infinite"))
    if "p" in sizes and np.size(sizes["p"]) == 1 and np.all(sizes["p"] < np.inf):
        names = ["alpha", "gamma"]
    elif len(sizes) < len(SIZES):
        names = ["n_over_d", "p_over_n", "p_over_d"]
    else:
        names = ["n_over_d", "p_over_n" if np.size(sizes["n"]) == 1 else "p_over_d"]
    return [
        (name, np.asarray(sizes[top] / sizes[bottom]))
        for name, (top, bottom) in _QUOTIENTS.items()
        if name in names and top in sizes and bottom in sizes
    ]


def _all_sizes(sizes: dict[str, Array], ratios: dict[str, Array]) -> dict[str, Array]:
    if "d" in sizes:
        d = sizes["d"]
    else:
        d = sizes["n"] / ratios["n_over_d"] if "n" in sizes else sizes["p"] * ratios["gamma"]
    return {"n": d * ratios["n_over_d"], "p": d * ratios["p_over_d"], "d": d} | sizes


def _not_two(arguments: list[str], ratios: list[str]) -> InputError:
    """The refusal of too few arguments, too many, or two that say the same."""
    if not {"n", "p"} & set(arguments):
        return InputError(
            marked(f"give two independent ratios out of {_listed(NAMES)} ")
            + marked(f"(got {_listed(ratios) or 'none'}), such as `n_over_d=3` and `p_over_n=2`")
        )
    fault = "fix a ratio twice" if len(arguments) > 2 else "do not fix two ratios"
    return InputError(
        marked(f"the arguments {_listed(arguments)} {fault}; give `n`, `p` and `d`, or in place ")
        + "of each size that is left out, a ratio from which it follows"
    )


def _completed(given: dict[str, Array]) -> dict[str, Array]:
    """All five ratios, from two that are independent."""
    for name, values in given.items():
        if not (values > 0).all():
            raise InputError(marked(f"`{name}` must be positive, not {float(values.min()):g}"))
        if (values == np.inf).any() and not (name in _RECIPROCALS and "n_over_d" in given):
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
        known |= {k: _reciprocal(known[to]) for k, to in _RECIPROCALS.items() if k not in known}
    return known
