"""Every name and argument that a release documented is still there, as is all of today's page."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest

RELEASED = json.loads(Path(__file__).with_name("names.json").read_text(encoding="utf-8"))
PAGE = (Path(__file__).parents[2] / "book/reference/api.md").read_text(encoding="utf-8")
SYMBOLS = "x y alpha gamma lam rho Delta V Q M b V_hat q_hat m_hat omega omega0 V0 u z"


def documented():
    entries = re.findall(r"\.\. auto\w+:: ([\w.]+)(?:\(\))?\n(?:   :members: (.*)\n)?", PAGE)
    for path, members in entries:
        yield path
        yield from (f"{path}.{member}" for member in members.split(", ") if member)


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_name_takes_its_released_arguments(path):
    found, arguments = pkgutil.resolve_name(path), RELEASED[path]
    assert found is not None
    if arguments:
        assert [name for name in inspect.signature(found).parameters if name in arguments] == (
            arguments
        )


@pytest.mark.parametrize("path", list(documented()))
def test_a_documented_name_exists(path):
    assert pkgutil.resolve_name(path) is not None


def test_the_released_symbols():
    from hmmsym.symbolic import symbols

    assert all(getattr(symbols, name).is_Symbol for name in SYMBOLS.split())
