"""A slip in any definition changes both the formula that is shown and the number that is solved.

Each slip is planted in a copy of the source. Those in the features are in tests/features.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import hmmsym

SCRIPT = """
import json, sys, hmmsym as hs
model = hs.Model(**{"activation": "erf", "noise": "1/4"} | json.loads(sys.argv[1]))
shown = [*model.equations, *model.equations.definitions, *model.channel.error_formulas()]
solution = model.solve(alpha=2, gamma=0.5, lam=0.1)
*_, last = model.iterate(alpha=2, gamma=0.5, lam=0.1, damping=0.3)
print(json.dumps([str(shown), solution.test_error, last.test_error]))
"""
MODELS = {
    "ridge": {"loss": "square", "teacher": "linear"},
    "huber": {"loss": "huber", "teacher": "linear"},
    "hinge": {"loss": "hinge", "teacher": "sign"},
    "logistic": {"loss": "logistic", "teacher": "sign"},
    "uneven": {"activation": "x^2 - 1 + x", "teacher": "relu"},
}
SLIPS = {
    "channel's term": ("theorem", "    alpha * Psi\n", "    alpha * Psi * 11 / 10\n", "hinge"),
    "q_hat V": ("theorem", "(q_hat * V -", "(q_hat * V * 11 / 10 -", "ridge"),
    "V_hat Q": ("theorem", "- V_hat * Q)", "- V_hat * Q * 11 / 10)", "logistic"),
    "m_hat M": ("theorem", "+ m_hat * M", "+ m_hat * M * 11 / 10", "huber"),
    "df's term": ("theorem", "(q_hat * df(", "(q_hat * 9 / 10 * df(", "hinge"),
    "h's term": ("theorem", "m_hat**2 * h(", "m_hat**2 * 9 / 10 * h(", "ridge"),
    "S's term": ("theorem", "b_hat**2 * S(", "b_hat**2 * 9 / 10 * S(", "uneven"),
    "effective penalty": ("theorem", "penalty = lam / V_hat", "penalty = 2 * lam / V_hat", "ridge"),
    "envelope, closed": ("theorem", "** 2 / (2 * V)", "** 2 / (3 * V)", "ridge"),
    "envelope, kinked": ("theorem", "** 2 / (2 * V)", "** 2 / (3 * V)", "hinge"),
    "envelope, curved": ("theorem", "** 2 / (2 * V)", "** 2 / (3 * V)", "logistic"),
    "Price's theorem": ("theorem", "diff(omega) / 2)", "diff(omega) * 2 / 3)", "huber"),
    "chance of a label": ("labels", "(1 + label * mean)", "(1 + label * mean * 9 / 10)", "hinge"),
    "noise on the field": ("labels", "Noises(noise, sp", "Noises(2 * noise, sp", "logistic"),
    "noise on the label": ("labels", "Zero, noise)", "Zero, 2 * noise)", "huber"),
    "error of a class": ("theorem", "(4 if binary", "(2 if binary", "hinge"),
    "error of a real label": ("theorem", "binary else 1)", "binary else 2)", "ridge"),
}


def run(folder, model):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, json.dumps(MODELS[model])],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@cache
def unchanged(model):
    return run(Path(hmmsym.__file__).parents[1], model)


@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_changes_the_page_and_the_number(slip, tmp_path):
    module, right, wrong, model = SLIPS[slip]
    shutil.copytree(Path(hmmsym.__file__).parent, tmp_path / "hmmsym")
    path = tmp_path / "hmmsym/theory" / f"{module}.py"
    source = path.read_text(encoding="utf-8")
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong), encoding="utf-8")

    (page, number, _), (new_page, new_number, iterated) = unchanged(model), run(tmp_path, model)
    assert new_page != page
    assert abs(new_number / number - 1) > 1e-4
    assert iterated == pytest.approx(new_number, rel=1e-8)  # the two evaluators still agree
