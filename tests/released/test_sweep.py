"""Today's numbers are those of the first release."""

import json

import numpy as np
import pytest

from tests.released import sweep

STORED = json.loads(sweep.STORED.read_text(encoding="utf-8"))


def test_every_case_is_stored():
    assert list(STORED) == list(sweep.cases())


@pytest.mark.parametrize("name", STORED)
def test_outputs_are_unchanged(name):
    found = sweep.outputs(name)
    assert found["regime"] == STORED[name]["regime"]
    for field in sweep.FIELDS:
        np.testing.assert_allclose(
            found[field], STORED[name][field], rtol=1e-12, atol=1e-14, err_msg=field
        )
