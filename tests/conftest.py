"""What all tests share."""

import os
import shutil
import subprocess

import pytest

# The tests run side by side, one to a core, so each keeps its linear algebra to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def pdflatex(tmp_path):
    """A function that compiles a document and returns the log. In CI, it is never skipped."""
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")

    def compiled(source):
        (tmp_path / "steps.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "steps.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    return compiled
