"""Reads the user's samples, labels and feature maps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hmmsym.arguments import as_array
from hmmsym.errors import InputError, must_be

FeatureMap = Callable[[np.ndarray], np.ndarray]


def real_array(name: str, values: Any, *dimensions: int) -> np.ndarray:
    """A read-only copy of an array or a data frame, as finite floats."""
    if hasattr(values, "toarray"):
        values = values.toarray()
    given = as_array(name, values)
    try:
        text = given.dtype == object and any(isinstance(e, str | bytes) for e in given.flat)
        if text or given[()] is None or given.dtype.kind not in "biufO":
            raise TypeError
        array = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a rectangular array of real numbers; encode or drop any text, dates "
            "and missing values"
        ) from None
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(f"{k}-dimensional" for k in dimensions)
        raise InputError(f"{name} must be {wanted} and not empty, but its shape is {array.shape}")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(
            f"{name} holds NaN or infinity, first in row {row}; drop or fill those rows"
        )
    array.flags.writeable = False
    return array


def column(name: str, values: Any, X: Any) -> np.ndarray:
    """One value for each row of `X`."""
    array = as_array(name, values)
    rows = np.shape(X)[0]
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} must hold one value for each of the {rows} rows of X, but its shape is "
            f"{array.shape}"
        )
    indices = getattr(X, "index", None), getattr(values, "index", None)
    if all(hasattr(index, "equals") for index in indices) and not indices[0].equals(indices[1]):  # type: ignore[union-attr]
        raise InputError(f"X and {name} have different indices; align them, or pass plain arrays")
    return array.ravel()


def read_labels(values: np.ndarray, labels: str | None) -> tuple[np.ndarray, tuple | None]:
    """The labels as numbers and, if they are binary, the classes that became -1 and +1."""
    if labels is not None and not (isinstance(labels, str) and labels in ("binary", "real")):
        raise must_be("labels", "'binary', 'real' or None", labels)
    entries = values.tolist()
    text = all(isinstance(entry, str | bytes) for entry in entries)
    if not text and any(isinstance(entry, str | bytes) for entry in entries):
        raise InputError("y mixes text with numbers or missing values; drop or fill those rows")
    numbers = values if text else real_array("y", values, 1)
    classes = sorted(set(entries))
    if len(classes) == 1:
        raise InputError(
            f"every label is {classes[0]!r:.40}, so there is nothing to learn; check y"
        )
    if labels == "real":
        if text:
            raise InputError("y holds text, which cannot be a real label; leave out labels='real'")
        return numbers, None
    if len(classes) == 2:
        if not (text or labels or classes in ([0, 1], [-1, 1])):
            raise InputError(
                f"y takes the two values {classes[0]:g} and {classes[1]:g}; pass labels='binary' "
                "to read them as -1 and +1, or labels='real' to regress on them"
            )
        return np.where(values == classes[1], 1.0, -1.0), tuple(classes)
    if text or labels:
        raise InputError(f"y has {len(classes)} classes, and the theory covers two; merge them")
    if len(classes) <= min(20, len(entries) / 5) and not np.any(numbers % 1):
        raise InputError(
            f"y takes {len(classes)} whole values, which may be classes; merge them into two, or "
            "pass labels='real' to regress on them"
        )
    return numbers, None


def batched(function: Any, d: int) -> tuple[FeatureMap, int]:
    """Make a map of one latent vector, or of a batch of them in rows, take batches. Also give p."""
    if not callable(function):
        raise InputError(f"the feature map must be a function of c, not {function!r:.40}")
    probe = np.random.default_rng(0).standard_normal((7 if d != 7 else 5, d))
    failures = []

    def attempt(latent: np.ndarray) -> np.ndarray | None:
        try:
            found = np.asarray(function(latent.copy()), dtype=float)
        except Exception as error:  # the user's code, on a shape that it may not expect
            failures.append(error)
            return None
        return (
            found if found.shape[:-1] == latent.shape[:-1] and found.ndim and found.size else None
        )

    whole, single = attempt(probe), attempt(probe[0])
    if whole is None and single is None:
        cause = f"raised {failures[0]!r:.80}" if failures else "returned another shape"
        raise InputError(
            f"the feature map must take a vector of d = {d} numbers to one of p, or a batch of "
            f"such rows to rows, but it {cause}"
        ) from (failures[0] if failures else None)
    if whole is not None and single is not None:
        # A map such as c/norm(c) accepts a batch and mixes its rows. A noisy map differs anyway.
        again = attempt(probe[0])
        same = whole.shape[1:] == single.shape
        noisy = again is None or not np.allclose(single, again, equal_nan=True)
        if not (same and (noisy or np.allclose(whole[0], single, 1e-4, 1e-6, equal_nan=True))):
            whole = None
    p = (single if whole is None else whole).shape[-1]  # type: ignore[union-attr]

    def features(latent: np.ndarray) -> np.ndarray:
        latent = latent.copy()
        found = [function(row) for row in latent] if whole is None else function(latent)
        X = real_array("the feature map's result", found, 2)
        if X.shape != (len(latent), p):
            raise InputError(f"the feature map returned shape {X.shape}, not {(len(latent), p)}")
        return X

    return features, p
