"""The cancellation-free forms of df and h, against their definitions."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.linalg import hadamard

import hmmsym as hs
from hmmsym.symbolic import symbols as s


@pytest.mark.slow
@pytest.mark.parametrize("projection", ["gaussian", "orthogonal"])
@pytest.mark.parametrize("activation", ["relu", "identity", "abs"])
def test_the_resolvent_equals_the_displayed_formulas(activation, projection):
    features = hs.Model(activation, projection=projection).features
    known = {s.kappa1: features.kappas.k1, s.kappa_star: features.kappas.k_star, s.rho: 1}
    for equation in features.equations():
        known[equation.lhs] = equation.rhs.subs(known)
    df, h, u = known[s.df(s.u)], known[s.h(s.u)], s.u
    spread = (u * h).diff(u) - h**2
    plain = sp.lambdify(
        [u, s.gamma], [df, (u * df).diff(u), -df.diff(u), h, 1 - h, spread, -h.diff(u)], "mpmath"
    )
    for gamma in (2.0**-10, 0.5, 1, 2.0**10):
        for penalty in (1e-14, 1e-3, 1, 1e12):
            found = features.resolvent(*np.array([[2 * penalty], [2], [gamma / 2]]))
            with mpmath.workdps(120):
                expected = np.array(plain(mpmath.mpf(penalty), mpmath.mpf(gamma)), float)
            scaled = np.ravel(found) * [2, 2, 4, 1, 1, 1, 2]
            assert scaled == pytest.approx(expected, rel=1e-12, abs=1e-90)


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_a_given_matrix_against_its_own_covariance(shape):
    F = np.random.default_rng(0).standard_normal(shape)
    d, p = shape
    omega = 2 / np.pi * F.T @ F / d + (1 - 2 / np.pi) * np.eye(p)
    inverse = np.linalg.inv(omega + 0.3 * np.eye(p))
    found = hs.Model("sign", projection=F).features.resolvent(*np.array([[0.3], [1], [d / p]]))
    assert found.df[0] == pytest.approx(np.trace(omega @ inverse) / p, rel=1e-12)
    assert found.h[0] == pytest.approx(2 / np.pi * np.trace(F @ inverse @ F.T) / d**2, rel=1e-12)


@pytest.mark.parametrize(("spectrum", "gamma"), [([1, 1], 0.5), ([4, 0, 0, 0], 4)])
def test_a_given_spectrum_reproduces_the_orthogonal_theory(spectrum, gamma):
    model = hs.Model("sign", loss="hinge", teacher="sign", projection="orthogonal")
    point = {"alpha": 2, "gamma": gamma, "lam": [0, 0.1]}
    given = model.replace(projection=spectrum).solve(**point)
    assert given.test_error == pytest.approx(model.solve(**point).test_error, rel=1e-11)


@pytest.mark.parametrize(
    ("projection", "point", "message"),
    [
        ("gausian", {}, "did you mean gaussian"),
        (np.full((20, 30), 0.1), {}, "mean square near 1"),
        ([1, 2, 3], {}, "divide them by their mean"),
        ([1, np.nan], {}, "finite"),
        ([1, 1], {"gamma": 2}, "too few zeros"),
        (hadamard(16)[:, :8], {"gamma": 0.5}, "fix gamma"),
    ],
)
def test_bad_projections(projection, point, message):
    with pytest.raises(hs.InputError, match=message):
        hs.Model("sign", projection=projection).solve(alpha=1, lam=1, **point)


def test_repeated_columns_warn():
    with pytest.warns(hs.EquivalenceWarning, match="nearly parallel"):
        hs.Model("sign", projection=hadamard(1024)[:256])
