"""The command, as a user types it."""

import csv
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest

import hmmsym as hs
from hmmsym.cli import main

RIDGE = "--activation erf --loss square --teacher linear --noise 1/4"
POINT = f"{RIDGE} --alpha 2 --gamma 1/2"
CURVE = f"curve {RIDGE} --n-over-d 3 --p-over-n 0.5:2:4"
PAGE = (Path(__file__).parents[2] / "book/reference/command.md").read_text("utf-8")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def rows(run):
    def read(line):
        status, out, err = run(f"{line} --quiet")
        assert (status, err) == (0, "")
        return list(csv.DictReader(out.splitlines()))

    return read


@pytest.fixture(scope="module")
def ridge():
    return hs.Model(activation="erf", loss="square", teacher="linear", noise=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("line", re.findall(r"^hmmsym (.*)", PAGE.replace("\\\n", ""), re.M))
def test_the_manual_s_examples_run(run, line):
    status, out, _ = run(line)
    assert status == 0 and len(out.splitlines()) > 10


def test_best_penalty_matches_an_independent_solver(rows):
    (row,) = rows(f"solve {POINT} --lam optimal")
    assert float(row["lam"]) == pytest.approx(0.125413, abs=1e-6)
    assert float(row["test_error"]) == pytest.approx(0.44911641, abs=1e-8)


def test_digits_reads_a_third_exactly(rows, ridge):
    (row,) = rows(f"solve {POINT} --lam 1/3 --digits 40")
    assert row["lam"] == "0." + "3" * 40
    expected = ridge.solve(alpha=2, gamma="1/2", lam="1/3", digits=45).test_error
    with mpmath.workdps(50):
        assert abs(mpmath.mpf(row["test_error"]) - expected) < 1e-39


def test_json_is_strict_at_the_peak_and_in_the_kernel_limit(run):
    _, out, _ = run(f"solve {RIDGE} --n-over-d 3 --p-over-n 1/2,1,inf --lam 0 --format json")
    below, peak, kernel = json.loads(out, parse_constant=pytest.fail)
    assert isinstance(below["test_error"], float)
    assert peak["test_error"] == kernel["p_over_n"] == "inf"


def test_ranges_land_on_round_numbers_and_make_a_grid(rows):
    table = rows(f"curve {RIDGE} --gamma 2 --alpha 0.1:1.9:7 --lam 1e-3:10:5:log --plot grid.svg")
    assert len(table) == 35
    assert {float(row["alpha"]) for row in table} == {0.1, 0.4, 0.7, 1, 1.3, 1.6, 1.9}
    assert {float(row["lam"]) for row in table} == {1e-3, 1e-2, 0.1, 1, 10}
    assert "<svg" in Path("grid.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "options, arguments",
    [
        ("--teacher '-a*x' --param a=2", {"teacher": "-2*x"}),
        ("--teacher relu --intercept --rho 2", {"teacher": "relu", "intercept": True, "rho": 2}),
        (
            "--teacher relu --activation relu --no-intercept",
            {"activation": "relu", "teacher": "relu", "intercept": False},
        ),
        ("--teacher 'Heaviside(x)' --labels binary", {"teacher": "sign"}),
        ("--readout -x --projection orthogonal", {"readout": "-x", "projection": "orthogonal"}),
        ("--projection 1/2:2,2:1", {"projection": {0.5: 2, 2: 1}}),
    ],
)
def test_model_options_reach_the_model(rows, ridge, options, arguments):
    (row,) = rows(f"solve {POINT} --lam 0.1 {options}")
    expected = ridge.replace(**arguments).solve(alpha=2, gamma=0.5, lam=0.1)
    assert float(row["test_error"]) == pytest.approx(expected.test_error, rel=1e-9)


def test_two_layers_match_an_independent_solver(rows):
    model = "--layer tanh:2 --activation tanh --noise 0.1"
    (row,) = rows(f"solve {model} --p-over-d 1.5 --alpha 2 --lam 0.05")
    assert float(row["test_error"]) == pytest.approx(0.430149, abs=1e-6)


def test_projection_from_a_file(rows, ridge):
    matrix = np.random.default_rng(0).normal(size=(60, 120))
    np.savetxt("F.csv", matrix, delimiter=",")
    (row,) = rows(f"solve {RIDGE} --projection F.csv --alpha 2 --lam 0.1")
    expected = ridge.replace(projection=matrix).solve(alpha=2, lam=0.1)
    assert float(row["test_error"]) == pytest.approx(expected.test_error, rel=1e-12)


@pytest.mark.filterwarnings("always::hmmsym.EquivalenceWarning")
def test_a_doubt_of_equivalence_names_options(run):
    Path("t.txt").write_text("0.5\n1.5\n")
    status, out, err = run(f"solve {POINT} --lam 0.1 --projection t.txt --quiet")
    assert status == 0 and len(out.splitlines()) == 2
    assert err.startswith("hmmsym: warning: Gaussian equivalence is in doubt at --alpha 2,")
    assert "--simulate" in err and "--projection VALUE:WEIGHT" in err


@pytest.mark.slow
def test_fits_stand_in_the_rows_of_their_own_points(rows, ridge):
    fitting = "--simulate --fits-at 2 --d 40 --seeds 3 --seed 7 --jobs 1 --quiet"
    table = rows(f"{CURVE} --lam 0.1 {fitting} --plot fits.pdf")
    fits = ridge.simulate(n_over_d=3, p_over_n=[0.5, 2], lam=0.1, d=40, seeds=3, seed=7, n_jobs=1)
    first, last = map(str, fits.test_error.tolist())
    assert [row["fit_test_error"] for row in table] == [first, "", "", last]
    assert Path("fits.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    "options, message",
    [
        ("", "--lam"),
        ("--lam -1e-3", "lam"),
        ("--lam 0,5", "ambiguous"),
        ("--lam 1,000", "thousands"),
        ("--lam 0,1,0,05", "ambiguous"),
        ("--lam 1:2:1000000 --p-over-n 1:2:1000000", "at most 1,000,000"),
        ("--lam 1,2 --p-over-n '1:sqrt(2):1000000'", "2,000,000 points"),
        ("--lam nan", "--lam"),
        ("--lam 1:2", "start:stop:count"),
        ("--lam 1:2:1.5", "whole number"),
        ("--lam 0:1:5:log", "positive"),
        ("--lam 1:inf:5", "finite"),
        ("--lam 1:2:999999", "at most"),
        ("--lam 1 --alpha 2", "two independent ratios"),
        ("--lam 1 --p-over-n 2", "needs a range"),
        ("--lam 1 --loss logistc", "logistic"),
        ("--lam 1 --activaton relu", "did you mean --activation"),
        ("--lam 1 --activation 'erf(a*x)' --param a", "--param a=VALUE"),
        ("--lam 1 --param a=1 --param a=2", "twice"),
        ("--lam 1 --projection absent.npy", "cannot read"),
        ("--lam 1 --layer tanh", "tanh:2"),
        ("--lam 1 --digits 0", "whole number"),
        ("--lam 1 --projection 0.5:1,1.5", "values and weights"),
        ("--lam 1 --projection 1:1,1.0:2", "given twice"),
        ("--lam 1 --projection 1:1,2:1", "mean 1.5"),
        ("--lam 1 --seeds 5", "add --simulate"),
        ("--lam 1 --simulate --d 10000000", "GB"),
        ("--lam 1 --y loss", "train_loss"),
        ("--lam 1 --plot absent/curve.png", "cannot write"),
        ("--lam 1 --plot folder.png", "cannot write"),
        ("--lam 1 --plot curve.doc", ".png"),
    ],
)
def test_bad_input_gets_one_line_and_touches_nothing(run, options, message):
    Path("old.png").write_text("old")
    Path("folder.png").mkdir()
    status, out, err = run(f"{CURVE} --plot old.png {options}")
    assert (status, out) == (2, "")
    assert len(err.splitlines()) == 1 and message in err
    assert Path("old.png").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["folder.png", "old.png"]


def test_failed_point_stops_the_table_unless_it_is_kept(run):
    line = f"solve {RIDGE} --gamma 1/2 --alpha 2,1e300 --lam 1e-300"
    status, out, err = run(line)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "--keep-failed" in err
    status, out, err = run(f"{line} --keep-failed --format json")
    assert status == 1 and "of 2 points failed" in err
    assert (json.loads(out)[1]["regime"], json.loads(out)[1]["test_error"]) == ("failed", None)


@pytest.mark.parametrize("ok", [True, False])
def test_verify_s_status_follows_its_report(run, monkeypatch, ok):
    report = type("Report", (), {"ok": ok, "to_dict": lambda _: {"case": ["a, b"], "ok": [ok]}})
    monkeypatch.setattr(hs, "verify", report)
    assert run("verify --format csv") == (1 - ok, f'case,ok\n"a, b",{ok}\n', "")


def test_ctrl_c_is_quiet(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(hs.Model, "solve", interrupt)
    assert run(f"{CURVE} --lam 1") == (130, "", "")


@pytest.mark.slow
def test_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "hmmsym", *shlex.split(f"{CURVE} --lam 1:2:500 --quiet")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", [f"solve {POINT} --lam 1 --quiet", "--help"])
def test_a_full_disk_is_named(line):
    command = [sys.executable, "-m", "hmmsym", *shlex.split(line)]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=buffered)
    assert done.returncode == 1
    assert re.fullmatch("hmmsym: cannot write the output: .*\n", done.stderr)


def test_a_closed_output_is_named(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        status, _, err = run(f"solve {POINT} --lam 1")
    assert status == 1 and "standard output is closed" in err


def test_a_closed_error_stream_leaves_the_table_alone(run, monkeypatch):
    expected = run(f"solve {POINT} --lam 1")[:2]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        assert run(f"solve {POINT} --lam 1")[:2] == expected
        assert run(f"solve {POINT} --lam -1")[:2] == (2, "")


def test_a_file_gets_utf_8_whatever_the_code_page(run, monkeypatch):
    line = "derive --activation relu"
    expected, file = run(line)[1], io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(file, "cp1252", newline="\n"))
        assert main(line.split()) == 0
        assert file.getvalue().decode("utf-8") == expected and not expected.isascii()


def test_a_range_with_an_irrational_end(rows):
    line = f"solve {POINT} --lam '1:sqrt(2):3'"
    assert [float(row["lam"]) for row in rows(line)] == [1, (1 + 2**0.5) / 2, 2**0.5]
    assert rows(f"{line} --digits 25")[1]["lam"] == "1.207106781186547524400844"


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert re.fullmatch(r"hmmsym \d+\.\d+\.\d+\n", capsys.readouterr().out)


def test_centre_reaches_the_inner_layers(rows):
    (row,) = rows(f"solve {POINT} --lam 1 --layer relu:2 --centre")
    (typed,) = rows(f"solve {POINT} --lam 1 --layer 'relu(x) - 1/sqrt(2*pi):2'")
    assert float(row["test_error"]) == pytest.approx(float(typed["test_error"]), rel=1e-12)


def test_a_parameter_reaches_an_inner_layer(rows):
    line = f"solve {POINT} --lam 1 --centre --layer"
    assert rows(f"{line} 'leaky_relu(c):2' --param c=0") == rows(f"{line} relu:2")


@pytest.mark.slow
def test_the_kernel_limit_can_be_simulated(rows):
    (row,) = rows(f"solve {RIDGE} --n-over-d 2 --p-over-n inf --lam 0.1 --simulate --d 60 --quiet")
    gap = float(row["fit_test_error"]) - float(row["test_error"])
    assert abs(gap) < 3 * float(row["fit_test_error_stderr"])


@pytest.mark.parametrize(
    "line, message",
    [
        (f"solve {POINT} --lam 1 --layer relu:2 --activation 'sin(50*x)'", "pass --centre"),
        (f"solve {POINT} --lam 1 --centre", "use --no-intercept"),
        (f"solve {POINT} --lam 1 --rho -1", "--rho is a variance"),
        (f"solve {POINT} --lam 1 --teacher heaviside", "pass --labels binary"),
        (f"solve {POINT} --lam 1 --plot a.png", "it belongs to curve"),
        (f"solve {POINT} --lam 1 --param rho=2", "give it as --rho"),
        (f"solve {RIDGE} --alpha 2 --lam 1", "of --alpha, --gamma, --n-over-d, --p-over-n"),
        (f"{CURVE} --lam 1 --y Q", "--y applies to the figure"),
    ],
)
@pytest.mark.filterwarnings("always:no formula uses")
def test_messages_name_options(run, line, message):
    assert message in run(line)[2]
