"""Slips that a newcomer makes are refused by name, wherever they are made."""

import numpy as np
import pytest

import hmmsym as hs
from hmmsym import experiments
from hmmsym.results.margin import margin_bound, margin_distribution

MODEL = hs.Model("erf", loss="hinge", teacher="sign")
POINT = {"alpha": 2, "gamma": 0.5}
SIZES = {"n": 8, "p": 6, "d": 4}


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: experiments.draw_data("erf", **SIZES), "model must be an hs.Model, not str"),
        (lambda: experiments.separable_fraction("erf", **POINT), "must be an hs.Model"),
        (lambda: experiments.separable_fraction(MODEL, lam=1, **POINT), "unknown argument 'lam'"),
        (lambda: experiments.train_first_layer(MODEL, step=1, **SIZES)([1, 2]), "length 4"),
        (lambda: experiments.fit(np.eye(3), [1, 2, 3], lam=1).field([1, 2]), "length 3"),
        (lambda: experiments.fit(np.eye(2), np.array([True, False]), lam=1), "booleans"),
        (lambda: hs.explore("erf"), "must be an hs.Model"),
        (lambda: margin_bound(MODEL), "must be an hs.Solution, not Model"),
        (lambda: margin_distribution(MODEL, margin=0), "must be an hs.Solution"),
        (lambda: hs.Model(hs.Deep(["erf"])), "features="),
        (lambda: hs.Deep(["relu", "erf"], hidden=[1], centre="no"), "True or False"),
        (lambda: MODEL.simulate(lam=1, equivalent="no", **POINT), "True or False"),
        (lambda: hs.kernel("erf")([[0, 1], [0]]), "must be a real number"),
        (lambda: hs.mei_montanari("relu", psi1=1, psi2=2, lam="best"), "lam: cannot read"),
        (lambda: MODEL.replace(rho=None).separability(gamma=1), "give rho="),
        (lambda: MODEL.replace(noise=None).bayes_error(**POINT), "give noise="),
    ],
)
def test_refusal(call, message):
    with pytest.raises(hs.InputError, match=message):
        call()


@pytest.mark.parametrize("name", ["a", "s", "rho"])
def test_an_unused_parameter_is_not_found_inside_other_words(name):
    with pytest.warns(UserWarning, match=f"no formula uses the parameter '{name}'") as caught:
        hs.Model("tanh(x)", loss="square", teacher="sin(x)", rho=2, params={name: 2})
    assert caught[0].filename == __file__


def test_damping_is_read_like_any_number():
    typed, given = (list(MODEL.iterate(lam=1, damping=d, steps=3, **POINT)) for d in ("1/2", 0.5))
    assert typed == given


@pytest.mark.parametrize("projection", ["hadamard", "fourier"])
def test_structured_columns_of_unequal_length_warn_of_a_partial_intercept(projection):
    assert (experiments.draw_projection(projection, d=32, p=64) ** 2).mean(axis=0).std() > 0.03
    model = hs.Model("x^2 - 1 + x", teacher="sign(x - 1)", projection=projection)
    for call in (lambda: model.solve(lam=1, **POINT), lambda: model.separability(gamma=0.5)):
        with pytest.warns(hs.UndeterminedInterceptWarning, match="partial intercept") as caught:
            call()
        assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_equal_columns_or_symmetric_labels_give_none():
    F = experiments.draw_projection(d=64, p=128)
    model = hs.Model("x^2 - 1 + x", teacher="sign(x - 1)")
    for change in (
        {"projection": "rademacher"},
        {"projection": F / np.sqrt((F**2).mean(axis=0))},
        {"teacher": "logit"},
        {"intercept": False},
    ):
        model.replace(**change).solve(lam=1, **POINT)
        model.replace(**change).separability(gamma=0.5)
