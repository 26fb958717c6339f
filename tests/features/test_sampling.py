"""A new kind of features is solved and simulated, and units are centred by their true means."""

import numpy as np
import pytest
import sympy as sp

import hmmsym as hs
from hmmsym.display.steps import equal
from hmmsym.features.base import Features
from hmmsym.features.kernel.sums import kernel_sums
from hmmsym.features.resolvent import one_eigenvalue, shrinkage
from hmmsym.features.sampling import Batch, Sampler
from hmmsym.symbolic import symbols as s
from tests.fits import agree


class FirstCoordinates(Features):
    """The first 100 of 150 latent coordinates, doubled."""

    shape = 150, 100

    def equations(self):
        kept = shrinkage(4, s.u)
        return equal({s.df(s.u): kept, s.h(s.u): 2 * s.rho * kept / 3})

    def steps(self):
        return [("Two functions", "The covariance is four times the identity.", self.equations())]

    def evaluate(self, w, alpha, d_over_n, arithmetic):
        return one_eigenvalue(4, w, alpha, arithmetic).with_h_times(2 / 3, 1 / 3)


class Coordinates(Sampler):
    def __init__(self, request):
        self.rng, self.theta = request.rng, request.teacher()

    def sample(self, n):
        latent = self.rng.standard_normal((n, 150))
        return Batch(2 * latent[:, :100], latent @ self.theta)


class Sampled(FirstCoordinates):
    def sampler(self, request):
        return Coordinates(request)


def test_a_new_kind_of_features_agrees_with_its_own_fits():
    model = hs.Model(features=Sampled(), noise=0.1)
    assert agree(model, alpha=2, lam=0.5).test_error < 1


def test_one_with_no_sampler_says_so():
    with pytest.raises(hs.InputError, match="give its class a sampler"):
        hs.Model(features=FirstCoordinates()).simulate(alpha=2, lam=0.5)


@pytest.mark.parametrize(
    "sigma, mean",
    [
        (sp.Max(0, s.x), lambda scale: scale / np.sqrt(2 * np.pi)),
        (sp.Heaviside(s.x - 1), lambda scale: float(sp.erfc(1 / (scale * sp.sqrt(2)))) / 2),
        (sp.cos(200 * s.x), lambda scale: 0),
    ],
)
def test_the_mean_of_a_unit_at_its_own_scale(sigma, mean):
    scales = np.array([0.5, 1, 1.3])
    expected = [mean(scale) for scale in scales]
    assert kernel_sums(sigma).means(scales) == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "activation, uneven",
    [
        ("tanh", False),
        ("sigmoid(x) - 1/2", False),
        ("x + x^4 - 6*x^2 + 3", False),
        ("selu", True),
        ("x + 1e-13*(x^2 - 1)", True),
    ],
)
def test_means_are_even_only_by_a_proof(activation, uneven):
    assert hs.Model(activation).features.uneven_means == uneven
