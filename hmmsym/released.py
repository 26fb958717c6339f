"""What earlier releases documented or pickled, kept open for programs and files."""

import sys
from importlib import import_module
from types import ModuleType

import mpmath

MOVED = {
    "hmmsym.numeric.iteration": "hmmsym.solver.plain",
    "hmmsym.symbolic.implicit": "hmmsym.gaussian.implicit",
    "hmmsym.symbolic.integral": "hmmsym.gaussian.integral",
    "hmmsym.symbolic.steps": "hmmsym.display.steps",
    "hmmsym.symbolic.truncated": "hmmsym.gaussian.truncated",
    "hmmsym.theory.activations": "hmmsym.definitions.activations",
    "hmmsym.theory.deep": "hmmsym.features.deep",
    "hmmsym.theory.features": "hmmsym.features.base",
    "hmmsym.theory.losses": "hmmsym.definitions.losses",
    "hmmsym.theory.measured": "hmmsym.features.measured",
    "hmmsym.theory.projections": "hmmsym.features.projections",
    "hmmsym.theory.samples": "hmmsym.features.samples",
    "hmmsym.theory.teachers": "hmmsym.definitions.teachers",
}


def keep_old_paths() -> None:
    """Make each old path import the module that holds its names today."""
    _register("hmmsym.numeric", ModuleType("hmmsym.numeric"))
    for old, new in MOVED.items():
        _register(old, import_module(new))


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
