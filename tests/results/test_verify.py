"""verify() passes, and fails when a formula is broken."""

import subprocess
import sys

import numpy as np
import pytest

import hmmsym as hs
from hmmsym.features.layer import random_layer as features
from hmmsym.results import mei_montanari, rademacher, verify
from hmmsym.results.report import Check


def failures(monkeypatch, case):
    monkeypatch.setattr(verify, "_CASES", {case: verify._CASES[case]})
    report = hs.verify()
    assert not report.ok and not report and "FAILED" in str(report)
    return {check.case for check in report.checks if not check.ok}


@pytest.mark.slow
def test_every_check_passes():
    report = hs.verify()
    assert report.ok, report
    columns = report.to_dict()
    assert columns["ours"] == pytest.approx(columns["other"], abs=6e-5)
    assert str(report).endswith(f"All {len(columns['case'])} checks pass.")
    assert report._repr_html_().count("<tr>") == len(report.checks) + 1


@pytest.mark.slow
def test_a_slip_in_their_polynomial_fails(monkeypatch):
    monkeypatch.setattr(mei_montanari, "E2", mei_montanari.E2 + mei_montanari.chi**2 / 10**30)
    assert failures(monkeypatch, "ridge") == {
        "ridge: symbolic difference",
        "ridge: test error, 50 digits",
    }


def test_a_slip_in_our_features_fails(monkeypatch):
    right = features.with_noise

    def wrong(*args, **kwargs):
        found = right(*args, **kwargs)
        return found._replace(df2=found.df2 * 1.000001)

    monkeypatch.setattr(features, "with_noise", wrong)
    assert failures(monkeypatch, "plain ridge") == {"plain ridge: test error"}


SLIP_IN_THE_POTENTIAL = """
from hmmsym.results import verify
from hmmsym.symbolic.symbols import h
from hmmsym.theory import theorem

theorem.potential = theorem.potential.replace(h, lambda u: 101 * h(u) / 100)
print(*(check.case for check in verify._plain_ridge() if not check.ok), sep="\\n")
"""


@pytest.mark.slow
def test_a_slip_in_the_potential_fails():
    """It is planted in a new process, since all that is derived from the potential is cached."""
    run = [sys.executable, "-c", SLIP_IN_THE_POTENTIAL]
    failed = subprocess.run(run, capture_output=True, text=True, check=True).stdout
    assert failed.splitlines() == ["plain ridge: symbolic difference", "plain ridge: test error"]


def test_a_route_that_does_not_converge_fails(monkeypatch):
    def stuck(alpha):
        raise hs.ConvergenceError("stuck")

    monkeypatch.setitem(rademacher._METHODS, "1rsb", stuck)
    assert failures(monkeypatch, "Rademacher") == {"Rademacher"}


@pytest.mark.parametrize(
    "ours, digits", [(1.001, 3), (1, np.inf), (np.nan, 0), (np.inf, 0), (-1, 0)]
)
def test_digits(ours, digits):
    assert Check("case", ours, 1.0, 2, "source").digits == pytest.approx(digits, abs=1e-3)
