"""How arrays of ratios and penalties are read and counted."""

import tracemalloc

import numpy as np
import pytest

import hmmsym as hs

MODEL = hs.Model("erf", loss="square", teacher="sign")
MANY = np.linspace(1, 2, 50_000)


@pytest.mark.parametrize(
    "call",
    [
        lambda: MODEL.solve(alpha=MANY[:, None], gamma=MANY, lam=0.1),
        lambda: MODEL.solve(alpha=MANY[:, None], gamma=1, lam=MANY),
        lambda: MODEL.solve(alpha=range(1, 10**10), gamma=1, lam=1),
        lambda: MODEL.solve(alpha=1, gamma=1, lam=np.broadcast_to(1.0, 10**10)),
        lambda: MODEL.simulate(alpha=MANY[:, None], gamma=MANY, lam=0.1),
        lambda: MODEL.bayes_error(alpha=MANY[:, None], gamma=MANY),
        lambda: hs.mei_montanari("relu", psi1=MANY[:, None], psi2=MANY, lam=1),
    ],
)
def test_points_are_counted_before_they_are_built(call):
    tracemalloc.start()
    try:
        with pytest.raises(hs.InputError, match="ask for at most 10,000,000"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_a_short_float_is_the_decimal_that_it_prints_as(kind):
    short = MODEL.solve(alpha=np.array([0.7, 2.3], kind), gamma=kind(0.3), lam=kind(0.1))
    plain = MODEL.solve(alpha=[0.7, 2.3], gamma=0.3, lam=0.1)
    assert list(short.test_error) == list(plain.test_error)
    assert min(short.check()) >= 13


def test_masked_entries_are_refused():
    alpha = np.ma.masked_greater([1.0, 2.0, 999.0], 100)
    for masked in (alpha, [alpha, alpha], np.ma.masked):
        with pytest.raises(hs.InputError, match="alpha has masked entries"):
            MODEL.solve(alpha=masked, gamma=1, lam=1)
    assert list(MODEL.solve(alpha=alpha[:2], gamma=1, lam=1).alpha) == [1, 2]


@pytest.mark.parametrize("values", [np.array([0.5, 1, 1.5]), np.array([[1.0, 1], [1, -1]])])
def test_masked_entries_of_a_projection_are_refused(values):
    with pytest.raises(hs.InputError, match="projection has masked entries"):
        MODEL.replace(projection=np.ma.masked_equal(values, 1))
    unmasked, plain = (MODEL.replace(projection=F) for F in (np.ma.array(values), values))
    assert len({model.solve(alpha=2, gamma=1, lam=1).Q for model in (unmasked, plain)}) == 1
