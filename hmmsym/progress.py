"""The one progress bar."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmsym.errors import must_be
from hmmsym.threads import IN_BROWSER

DELAY = 3.0
"""Seconds of work after which a bar appears unasked."""
TICK = 0.5
"""Seconds between the looks that a ticking bar takes at the clock."""

_inside = ContextVar("inside", default=False)
_running: set["_Work"] = set()
_turn = threading.RLock()
_clock: threading.Thread | None = None


def check(progress: Any) -> None:
    if progress is not None and not isinstance(progress, bool):
        raise must_be("progress", "True, False or None", progress)


def bar(total: int, unit: str, progress: bool | None) -> Any:
    """A bar on standard error: at once, never, or by default after three seconds."""
    from tqdm import tqdm

    check(progress)
    # A log keeps every refresh, where a terminal overwrites the last.
    interval = 0.1 if getattr(sys.stderr, "isatty", bool)() else DELAY
    return tqdm(
        total=total,
        unit=unit,
        file=sys.stderr,
        leave=False,
        delay=0 if progress else DELAY,
        disable=progress is False or sys.stderr is None,
        mininterval=interval,
        miniters=0,
        smoothing=0,
    )


@contextmanager
def ticking(total: int, unit: str, progress: bool | None) -> Iterator[Callable[[int], Any]]:
    """A bar whose clock runs even during one long step. Yields the function that advances it.

    Work within the work shows no bar of its own.
    """
    check(progress)
    outermost, token = not _inside.get(), _inside.set(True)
    try:
        if outermost and progress is not False and not IN_BROWSER:
            yield from _with_a_clock(total, unit, progress)
        else:
            yield lambda steps: None
    finally:
        _inside.reset(token)


def at_each_point(function: Callable[..., float], *arrays: np.ndarray) -> np.ndarray:
    """A slow function of scalars over arrays of one shape, under a bar."""
    found = np.empty(arrays[0].shape)
    with ticking(found.size, "point", None) as advance:
        for index in np.ndindex(found.shape):
            found[index] = function(*(array[index] for array in arrays))
            advance(1)
    return found


def _with_a_clock(total: int, unit: str, progress: bool | None) -> Iterator[Callable[[int], Any]]:
    work = _Work(total, unit, due=time.monotonic() + (0 if progress else DELAY))
    with _turn:
        _running.add(work)
        _keep_ticking()
    try:
        work.advance(0)
        yield work.advance
    finally:
        with _turn:
            _running.remove(work)
            if work.shown is not None:
                work.shown.close()


@dataclass(eq=False)
class _Work:
    """Work under way, whose bar is made only when it is `due`."""

    total: int
    unit: str
    due: float
    done: int = 0
    shown: Any = None

    def advance(self, steps: int) -> None:
        with _turn:
            self.done += steps
            if self.shown is None and time.monotonic() >= self.due:
                self.shown = bar(self.total, self.unit, True)
            if self.shown is not None:
                self.shown.update(self.done - self.shown.n)


def _keep_ticking() -> None:
    """One thread serves all bars of a process: to start one would cost a tenth of a solve."""
    global _clock
    if _clock is None or not _clock.is_alive():  # a fork or an error ends it
        _clock = threading.Thread(target=_tick, name=__name__, daemon=True)
        _clock.start()


def _tick() -> None:
    while True:
        time.sleep(TICK)
        with _turn:
            for work in _running:
                work.advance(0)
