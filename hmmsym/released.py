"""What earlier releases documented or pickled, kept open for programs and files."""

import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType
from typing import Any

import mpmath

from hmmsym.features.layer import projections
from hmmsym.features.measured import covariances as measured
from hmmsym.features.measured.moments import Moments

MOVED = {
    "hmmsym.numeric.iteration": "hmmsym.solver.plain",
    "hmmsym.symbolic.implicit": "hmmsym.gaussian.implicit",
    "hmmsym.symbolic.integral": "hmmsym.gaussian.integral",
    "hmmsym.symbolic.steps": "hmmsym.display.steps",
    "hmmsym.symbolic.truncated": "hmmsym.gaussian.truncated",
    "hmmsym.theory.activations": "hmmsym.definitions.activations",
    "hmmsym.theory.deep": "hmmsym.features.deep.layers",
    "hmmsym.theory.features": "hmmsym.features.layer.random_layer",
    "hmmsym.theory.losses": "hmmsym.definitions.losses",
    "hmmsym.theory.teachers": "hmmsym.definitions.teachers",
}


class _StoredProjection(projections.Projection):
    """One class stood for a name, a spectrum and a matrix."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        named = projections.PROJECTIONS.get(state["name"])
        _become(self, named or projections.given(state["eigenvalues"], state["matrix"]))


class _StoredMeasured(measured.Measured):
    """One class stood for covariances, samples with a field and samples with labels."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        moments = Moments(*state["moments"])
        if "rows" not in state:
            object.__setattr__(self, "__class__", measured.Measured)
            vars(self).update(moments=moments, d=state["d"])
            return
        parts: Any = {name: state.get(name) for name in ("d", "intercept", "rows", "targets")}
        if state["has_teacher"]:
            _become(self, measured.Samples(moments, **parts))
        else:
            _become(self, measured.LabelledSamples(moments, classes=state["classes"], **parts))


# Classes that have since been split or changed, under the paths by which pickles name them.
STORED: dict[str, dict[str, type]] = {
    "hmmsym.theory.measured": {"Measured": _StoredMeasured},
    "hmmsym.theory.projections": {"Projection": _StoredProjection},
    "hmmsym.theory.samples": {
        "Moments": namedtuple("Moments", "mean covariance cross target_mean variance samples")
    },
}


def _become(stored: Any, today: Any) -> None:
    """Pickle has made the object already, so it cannot be swapped for another."""
    object.__setattr__(stored, "__class__", type(today))
    vars(stored).update(vars(today))


def keep_old_paths() -> None:
    """Make each old path import the module that holds its names today."""
    _register("hmmsym.numeric", ModuleType("hmmsym.numeric"))
    for old, new in MOVED.items():
        _register(old, import_module(new))
    for old, classes in STORED.items():
        _register(old, ModuleType(old))
        vars(sys.modules[old]).update(classes)


def keep_old_numbers() -> None:
    """Let mpmath 1.4 open a number that was pickled under 1.3, which it otherwise refuses."""

    def restore(number: mpmath.mpf, state: tuple[int, str, int, int]) -> None:
        sign, mantissa, exponent, bits = state
        number._mpf_ = sign, mpmath.libmp.MPZ(int(mantissa, 16)), exponent, bits

    if not hasattr(mpmath.mpf, "__setstate__"):
        mpmath.mpf.__setstate__ = restore
        mpmath.ctx_mp_python.mpf = mpmath.mpf


def _register(path: str, module: ModuleType) -> None:
    parent, _, name = path.rpartition(".")
    sys.modules[path] = module
    setattr(import_module(parent), name, module)
