"""A built wheel, and an install from a git URL, each draw the published curve elsewhere."""

import csv
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CURVE = shlex.split(
    "hmmsym curve --activation sign --loss logistic --teacher sign --n-over-d 3 "
    "--p-over-n 0.05:5:100 --lam 1e-3 --plot curve.png"
)
# Read from the vector figure of Gerace et al., good to 5e-5: test error by p/n.
PUBLISHED = {"0.3": 0.35188, "0.85": 0.27831}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH"),
]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run("uv", "build", "--out-dir", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"hmmsym @ git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_command_draws_the_published_curve(source, tmp_path):
    isolated = ["uv", "tool", "run", "--isolated", "--compile-bytecode", "--python", sys.executable]
    table = run(*isolated, "--from", source(tmp_path), *CURVE, cwd=tmp_path)
    errors = {row["p_over_n"]: row["test_error"] for row in csv.DictReader(table.splitlines())}
    assert len(errors) == 100
    for ratio, published in PUBLISHED.items():
        assert float(errors[ratio]) == pytest.approx(published, abs=6e-5)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
