"""A long solve shows that it is alive, even within a single point."""

import io
import sys
import threading

import pytest

import hmmsym as hs
from hmmsym import progress
from hmmsym.solver.phases import Solver

MODEL = hs.Model("erf")


class Screen(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def write(self, text):
        if "point" in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"lam": 1}, {"lam": "optimal"}, {"lam": 1, "digits": 20}])
def test_the_bar_appears_while_one_point_is_being_solved(hurried, monkeypatch, options):
    screen, locate = Screen(), Solver.locate

    def stalled(solver, *arguments):
        assert screen.drawn.wait(60)
        return locate(solver, *arguments)

    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(Solver, "locate", stalled)
    MODEL.solve(alpha=2, gamma=0.5, **options)
    assert "0/1" in screen.getvalue()


def test_no_bar_if_none_is_wanted(hurried, capsys):
    MODEL.solve(alpha=2, gamma=0.5, lam="optimal", progress=False)
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_the_clock_starts_again_once_it_has_stopped(hurried, monkeypatch):
    screen = Screen()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_clock", threading.Thread())
    with progress.ticking(1, "point", None):
        assert progress._clock.is_alive()
        assert screen.drawn.wait(60)
