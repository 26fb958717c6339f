"""The warning that one layer is too small to be Gaussian: when it is given, and that it is due."""

import re

import numpy as np
import pytest

import hmmsym as hs
from hmmsym.experiments import draw_projection
from hmmsym.features.layer.equivalence import overlap
from hmmsym.features.layer.projections import PROJECTIONS, projection

pytestmark = pytest.mark.filterwarnings("error::hmmsym.EquivalenceWarning")

POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.01}
FITS = {"seeds": 6, "n_test": 1000, "n_jobs": 1}


def power_law(d):
    values = 1 / np.arange(1, d + 1) ** 2
    return values / values.mean()


def warned(call, **arguments):
    """The result, the text of the one warning, and the B in it."""
    with pytest.warns(hs.EquivalenceWarning) as caught:
        result = call(**arguments)
    (warning,) = caught
    assert warning.filename == __file__
    text = str(warning.message)
    return result, text, float(re.search(r"B = (\S+)", text)[1])


@pytest.mark.parametrize("gamma", [0.5, 2])
@pytest.mark.parametrize("kind", ["gaussian", "rademacher", "orthogonal", {0: 3, 1: 1, 2.5: 2}])
def test_the_overlap_is_that_of_a_drawn_matrix(kind, gamma):
    d, p = 240, round(240 / gamma)
    F = draw_projection(kind, d=d, p=p)
    measured = np.sum((F.T @ F / d - np.eye(p)) ** 2) / p**2
    assert overlap(projection(kind).spectrum, p=p, d=d) == pytest.approx(measured, rel=0.05)


def test_a_power_law_warns_and_is_far_from_its_fits():
    model = hs.Model("tanh", projection=power_law(100))
    theory, text, figure = warned(model.solve, **POINT)
    assert figure == pytest.approx(45, abs=0.5)
    assert "D = 2.5" in text and "should not be used" in text and "{value: weight" in text
    fits, text, _ = warned(model.simulate, **POINT, d=100, **FITS)
    assert "should not be used" in text
    assert theory.test_error == pytest.approx(0.798, abs=5e-4)
    assert fits.test_error == pytest.approx(0.356, abs=0.03)


@pytest.mark.parametrize(("copies", "expected"), [(1, 12), (3, 4.1), (10, 1.2), (30, 0.41)])
def test_copies_of_a_list_lower_the_figure_and_keep_the_prediction(copies, expected):
    model = hs.Model("tanh", projection=np.tile(power_law(10), copies))
    theory, text, figure = warned(model.solve, **POINT)
    assert float(f"{figure:.2g}") == expected
    assert ("should not be used" in text) == (expected > 3)
    assert theory.test_error == pytest.approx(0.264, abs=5e-4)


def test_a_long_list_and_a_large_matrix_are_silent():
    for F, limit in (([0.5, 1.5] * 200, {0.5: 1, 1.5: 1}), (draw_projection(d=400, p=800), None)):
        found, wanted = (hs.Model("tanh", projection=kind).solve(**POINT) for kind in (F, limit))
        assert found.test_error == pytest.approx(wanted.test_error, rel=0.02)


def test_a_small_matrix_warns_and_no_other_size_is_suggested():
    model = hs.Model("tanh", projection=draw_projection(d=10, p=20))
    for call, options in ((model.solve, {}), (model.simulate, FITS)):
        text = warned(call, alpha=2, lam=0.01, **options)[1]
        assert "weight" not in text and "raise d" not in text


def test_the_worst_point_is_named():
    model = hs.Model("tanh", projection=[0.5, 1.5] * 10)
    _, text, figure = warned(model.solve, alpha=[[0.01, 4, 2]], gamma=0.5, lam=0.01)
    assert "2 of 3 points, and most at alpha=4, gamma=0.5, lam=0.01" in text
    assert figure == warned(model.solve, alpha=4, gamma=0.5, lam=0.01)[2]


def test_failed_points_are_skipped():
    model = hs.Model("tanh", projection=[0.5, 1.5])
    solution = warned(model.solve, **POINT | {"alpha": [4, 2]})[0]
    vars(solution)["cosine"] = np.array([np.nan, solution.cosine[1]])
    assert "in doubt at alpha=2," in model.features.doubt(solution)
    vars(solution)["cosine"] = np.full(2, np.nan)
    assert model.features.doubt(solution) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "limit", "near"),
    [
        ("logistic", {"alpha": 0.5, "lam": 0}, {"lam": 1e-30}),
        ("square", {"alpha": 1, "lam": 0}, {"lam": 1e-14}),
        ("square", {"alpha": 2, "lam": np.inf}, {"lam": 1e9}),
        ("square", {"p_over_n": np.inf, "lam": 0.1}, {"p_over_n": 1e9}),
    ],
)
def test_the_figure_is_continuous_at_the_limits(loss, limit, near):
    model = hs.Model("erf", loss=loss, teacher="sign", projection=[0.5, 1.5])
    at, beside = (warned(model.solve, n_over_d=3, **limit | change)[2] for change in ({}, near))
    assert at == pytest.approx(beside, rel=0.02)


def test_digits_and_the_best_penalty_warn_alike():
    model = hs.Model("erf", noise=0.25, projection=[0.5, 1.5])
    best, text, _ = warned(model.solve, **POINT | {"lam": "optimal"})
    assert warned(model.solve, **POINT | {"lam": best.lam}, digits=20)[1] == text


@pytest.mark.parametrize("name", PROJECTIONS)
def test_no_named_projection_warns_in_solve(name):
    ratios = np.geomspace(1e-2, 1e3, 6)
    found = hs.Model("tanh", projection=name).solve(
        alpha=ratios, gamma=1 / ratios[:, None], lam=0.01
    )
    assert np.isfinite(found.test_error).all()


@pytest.mark.parametrize("activation", ["identity", "2*x + 1", "softplus(x) - softplus(-x)"])
def test_an_affine_activation_never_warns_and_is_right(activation):
    model = hs.Model(activation, noise=0.25, projection=power_law(100))
    fits = model.simulate(**POINT, d=100, **FITS)
    assert fits.test_error == pytest.approx(model.solve(**POINT).test_error, rel=0.1)


def test_small_fits_warn_and_are_silent_beyond_the_size_that_they_name():
    model, point = hs.Model("relu", noise=0.25), {"n_over_d": 6, "p_over_d": 4, "lam": 0.1}
    small, text, figure = warned(model.simulate, **point, d=10, **FITS)
    assert figure == pytest.approx(40 / 10**2 / (1 - small.cosine**2 / 1.25), rel=0.005)
    enough = int(re.search(r"raise d above (\d+)", text)[1])
    large = model.simulate(**point, d=round(1.25 * enough), **FITS)
    assert large.test_error == pytest.approx(model.solve(**point).test_error, rel=0.1)


def test_kernel_fits_are_judged_by_n():
    fits, _, figure = warned(
        hs.Model("erf").simulate, n_over_d=5, p_over_n=np.inf, lam=0.1, d=10, **FITS
    )
    assert figure == pytest.approx(50 / 10**2 / (1 - fits.cosine**2), rel=0.005)


def test_fits_that_the_criterion_is_not_for_are_silent():
    small = POINT | FITS | {"d": 8}
    assert warned(hs.Model("erf").simulate, **small)[2] > 1
    assert hs.Model("erf").simulate(**small, equivalent=True).d == 8
    assert hs.Model(features=hs.Deep(["erf", "erf"], hidden=[2])).simulate(**small).d == 8
