"""Pickles and copies that keep every digit, where mpmath 1.4 would round them to 16."""

import copy
from typing import Any, Self

import mpmath
import numpy as np


class KeepsDigits:
    """An immutable value whose attributes may hold mpmath numbers."""

    def __getstate__(self) -> dict[str, Any]:
        return exactly(vars(self))

    def __copy__(self) -> Self:
        return self


def exactly(value: Any) -> Any:
    """A stand-in that is unpickled, or deep-copied, as `value` with all its digits."""
    if isinstance(value, mpmath.mpf):
        return _Number(value)
    if isinstance(value, dict):
        return {name: exactly(entry) for name, entry in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(exactly, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.vectorize(exactly, otypes=[object])(value)
    return value


def copied(value: Any) -> Any:
    """A deep copy with all its digits."""
    return copy.deepcopy(exactly(value))


class _Number:
    def __init__(self, value: mpmath.mpf) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _number, tuple(map(int, self.value._mpf_))


def _number(sign: int, mantissa: int, exponent: int, bits: int) -> mpmath.mpf:
    """Stored pickles call this, so it keeps its name and its place."""
    return mpmath.mp.make_mpf((sign, mpmath.libmp.MPZ(mantissa), exponent, bits))
