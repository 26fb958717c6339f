"""Each kind of features, pickled after use by the first release, gives that release's numbers."""

import pickle
from pathlib import Path

import pytest

STORED = pickle.loads(Path(__file__).with_name("634e534-features.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_it_solves_and_draws_as_it_did(name):
    case = STORED[name]
    model, point = case["model"], case["point"]
    for again in (
        model,
        model.replace(features=case["features"]),
        pickle.loads(pickle.dumps(model)),
    ):
        assert again.solve(**point).test_mse == pytest.approx(case["solved"], rel=1e-12)
        fits = again.simulate(**point, **case["options"])
        assert fits.test_mse == pytest.approx(case["fitted"], rel=1e-10)
