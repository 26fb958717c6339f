"""Exported solvers, run where neither hmmsym nor SymPy can be imported."""

import ast
import json
import subprocess
import sys

import numpy as np
import pytest

import hmmsym as hs
from hmmsym.cli import main
from hmmsym.definitions.losses import LOSSES
from tests import models, sweeps

RUN = """
import json, runpy, sys, warnings
sys.modules.update(hmmsym=None, sympy=None, mpmath=None)
warnings.simplefilter("error")
jobs = json.load(sys.stdin)
print(json.dumps([runpy.run_path(path)["solve"](**point) for path, point in jobs]))
"""
RIDGE = hs.Model("erf", noise=0.25)


def assert_agree(cases, folder):
    jobs = []
    for k, (model, point) in enumerate(cases):
        (path := folder / f"solver{k}.py").write_text(model.to_python(), encoding="ascii")
        jobs.append((str(path), point))
    printed = subprocess.check_output(
        [sys.executable, "-c", RUN], input=json.dumps(jobs), text=True
    )
    for (model, point), found in zip(cases, json.loads(printed), strict=True):
        solution = model.solve(**point)
        wanted = {
            name: getattr(solution, name) for name in ("test_error", "V", "Q", "M", "intercept")
        }
        assert found == pytest.approx(wanted, rel=1e-7, abs=1e-12), model


def loaded(model):
    exec(model.to_python(), names := {})
    return names


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_every_catalogue_loss(loss, tmp_path):
    margin = "y*x" in LOSSES[loss].formula
    teachers = ["sign(x - 0.7)", "flipped" if margin else "relu"]
    chosen = [models.labelled(loss, teacher) for teacher in teachers]
    assert_agree([(m, models.points(m)[k % 2]) for k, m in enumerate(chosen)], tmp_path)


@pytest.mark.slow
def test_every_kind_of_features(tmp_path):
    chosen = [models.with_features(kind, k % 2 == 0) for k, kind in enumerate(models.FEATURES)]
    assert_agree([(model, point) for model in chosen for point in models.points(model)], tmp_path)


@pytest.mark.slow
def test_typed_formulas(tmp_path):
    chosen = [
        hs.Model("x + erf(x)", loss="log(cosh(y - x))", noise=0.1234567890123456),
        hs.Model("erf", loss="max(0, 1 - y*x)^3", teacher="sign"),
        hs.Model("erf", loss="(y - x)^2 + abs(x)/2", teacher="x + 1", intercept=True),
        hs.Model("erf", teacher="tanh", readout="tanh"),
        hs.Model("erf", loss="hinge", teacher="sign(x^5 - x - 1/2)"),
    ]
    assert_agree([(model, models.points(model)[0]) for model in chosen], tmp_path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hmmsym.UndeterminedInterceptWarning")
@pytest.mark.parametrize("loss", ["square", "hinge", "huber"])
def test_over_the_whole_range_it_is_right_or_raises(loss):
    model = hs.Model("erf", loss=loss, teacher="sign" if loss == "hinge" else "linear")
    module, points = loaded(model), sweeps.points(60)
    solution, answered = model.solve(**points), 0
    for k, point in enumerate(zip(*points.values(), strict=True)):
        try:
            found = module["solve"](*point)
        except module["ConvergenceError"]:
            continue
        answered += 1
        assert found == pytest.approx({n: getattr(solution, n)[k] for n in found}, rel=1e-7, abs=0)
    assert 30 < answered < 60


def test_it_refuses_points_that_it_does_not_cover():
    with pytest.raises(ValueError, match="positive and finite"):
        loaded(RIDGE)["solve"](2, 0.5, 0)
    with pytest.raises(ValueError, match="fix gamma"):
        loaded(models.with_features("measured", False))["solve"](2, 0.123, 1)
    with pytest.raises(ValueError, match="too few zeros"):
        loaded(models.with_features("spectrum", False))["solve"](2, 2, 1)
    with pytest.raises(hs.InputError, match="rho has no value"):
        RIDGE.replace(rho=None).to_python()


def test_classes_without_a_teacher_have_only_a_test_mse():
    X = np.random.default_rng(0).standard_normal((400, 6))
    model = hs.Model(features=hs.Measured.from_samples(X, np.sign(X[:, 0])))
    found = loaded(model)["solve"](2, model.features.gamma or 1, 0.1)
    assert "test_error" not in found
    assert found["test_mse"] == pytest.approx(model.solve(alpha=2, lam=0.1).test_mse, rel=1e-7)


@pytest.mark.parametrize("name", ["np", "solve", "root", "hats", "pass"])
def test_a_parameter_may_have_any_name(name):
    model = hs.Model(f"erf({name}*x)", params={name: 1}, noise=0.25)
    assert loaded(model)["solve"](2, 0.5, 0.1) == loaded(RIDGE)["solve"](2, 0.5, 0.1)


def test_a_name_stays_in_its_comment(monkeypatch):
    plain = ast.dump(ast.parse(RIDGE.to_python()))
    name = 'a\nb = 1\rc = 2\x0c"""\\\n$hats \u2028 σ\0 coding: utf-7'
    monkeypatch.setattr(type(RIDGE.features), "__str__", lambda self: name)
    source = RIDGE.to_python()
    assert "b = 1" in source and source.isascii()
    assert ast.dump(ast.parse(source)) == plain


def test_the_command_prints_the_same_source(capsys):
    assert main(["derive", "--activation", "erf", "--noise", "0.25", "--format", "python"]) == 0
    assert capsys.readouterr().out == RIDGE.to_python()
