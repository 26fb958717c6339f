"""The separability threshold, Cover's count, and the results of Candes and Sur."""

from math import comb

import mpmath
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

import hmmsym as hs
from hmmsym.results.separability import candes_sur, cover, separability
from hmmsym.results.sur_candes import _own_equations, sur_candes


def model(activation="erf", teacher="sign", **more):
    return hs.Model(activation=activation, loss="logistic", teacher=teacher, **more)


def plain(teacher, **more):
    return model("identity", teacher, projection="orthogonal", **more)


@pytest.mark.parametrize(
    "projection, expected",
    [
        ("gaussian", [17.813689, 6.444516, 2.539668]),
        ("orthogonal", [18.754889, 8.573790, 2.596878]),
    ],
)
def test_reference_thresholds(projection, expected):
    # From an independent solver.
    found = model(projection=projection).separability(gamma=[0.1, 0.5, 2])
    assert found == pytest.approx(expected, abs=5e-7)


def test_candes_sur_curve():
    assert candes_sur([0, 1, 5]) == pytest.approx([0.5, 0.438939, 0.325589], abs=5e-7)
    assert 1 / separability(plain("logit", rho=5), gamma=1) == pytest.approx(0.325589, abs=5e-7)


def test_sign_features_at_the_published_point():
    assert 1 / model("sign").separability(n_over_d=5) == pytest.approx(0.322, abs=5e-4)


def test_cover():
    assert model("abs", intercept=False).separability(gamma=0.3) == pytest.approx(2, rel=1e-14)
    for n, d in [(3, 5), (4, 4), (9, 4), (40, 20), (70, 3)]:
        counted = sum(comb(n - 1, k) for k in range(d)) / 2 ** (n - 1)
        assert cover(n, d=d) == pytest.approx(counted, rel=1e-13)


@pytest.mark.parametrize("noise", [1, 1e-4, 1e-12, 1e-20])
def test_probit_against_a_wedge(noise):
    # (G, U) is a point of the plane, so at each t the mean is elementary in the angles.
    def violation(log_t):
        t = mpmath.exp(log_t)
        along = t / mpmath.sqrt(1 + noise * mpmath.mpf(1))
        angle = mpmath.atan(mpmath.sqrt(1 + noise * along**2) / along)
        return (1 + t * t) * (angle - mpmath.sin(2 * angle) / 2) / mpmath.pi

    with mpmath.workdps(80):
        start = optimize.minimize_scalar(lambda v: float(mpmath.log(violation(v))), (0, 1)).x
        best = mpmath.findroot(lambda v: mpmath.diff(violation, v), start)
        expected = float(1 / violation(best))
    found = plain("sign", noise=noise).separability(gamma=1)
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("rate, centre", [(3, 0.7), (1000, 0), (1000, 0.7), (10**5, -1.3)])
def test_sharp_teachers_against_mpmath(rate, centre):
    # In v = rate (s - centre) every scale is of order one.
    def violation(point, exact=False):
        def integrand(v):
            a, total = point[0] + point[1] * v, 0
            for y in (1, -1):
                tail, density = (
                    (mpmath.ncdf, mpmath.npdf) if exact else (stats.norm.cdf, stats.norm.pdf)
                )
                exp = mpmath.exp if exact else np.exp
                total += ((1 + a * a) * tail(-y * a) - y * a * density(a)) / (1 + exp(-2 * y * v))
            return total * density(centre + v / rate)

        if exact:
            return mpmath.quad(integrand, mpmath.linspace(-60, 60, 31), method="gauss-legendre")
        return 0.1 * integrand(np.arange(-60, 60, 0.1)).sum()

    best = optimize.minimize(violation, [0, 1], method="Nelder-Mead", tol=1e-9).x
    with mpmath.workdps(18):
        expected = float(rate / violation(best, exact=True))
    found = plain(f"tanh({rate}*(x - ({centre})))", labels="binary", intercept=True)
    assert found.separability(gamma=1) == pytest.approx(expected, rel=2e-12)


def test_flipped_threshold_with_an_intercept_against_sampling():
    # ReLU features with an orthogonal F see a share k of the teacher's variance.
    k = 1 / (1 + 0.5 * (1 - 2 / np.pi))
    draws = stats.qmc.MultivariateNormalQMC(np.zeros(3), seed=0).random(2**17).T
    seen, hidden, noise = draws
    mean = 0.8 * np.sign(np.sqrt(k) * seen + np.sqrt(1 - k + 0.2) * hidden - 0.7)

    def violation(t):
        field = t[0] + t[1] * seen
        return sum(
            np.mean((1 + y * mean) / 2 * np.maximum(noise - y * field, 0) ** 2) for y in (1, -1)
        )

    teacher = model(
        "relu", "0.8*sign(x - 0.7)", projection="orthogonal", noise=0.2, labels="binary"
    )
    expected = 1 / optimize.minimize(violation, [0, 1]).fun
    assert teacher.separability(gamma=0.5) == pytest.approx(expected, rel=2e-3)
    expected = 1 / optimize.minimize_scalar(lambda t: violation([0, t])).fun
    centred = teacher.replace(intercept=False)
    assert centred.separability(gamma=0.5) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("offset", [-30, 30])
def test_a_rare_label_keeps_its_digits(offset):
    s = np.arange(-15, 15, 0.05)

    def violation(t):
        total = 0
        for y in (1, -1):
            a = y * (t[0] + t[1] * s)
            shortfall = (1 + a * a) * stats.norm.sf(a) - a * stats.norm.pdf(a)
            total += 0.05 * np.sum(stats.norm.pdf(s) * expit(y * (offset + s)) * shortfall)
        return np.log(total)

    best = optimize.minimize(violation, [offset / 5, 0.1], method="Nelder-Mead", tol=1e-9)
    assert candes_sur(1, offset=offset) == pytest.approx(np.exp(best.fun), rel=1e-11, abs=0)


def test_always_and_never_separable():
    assert model("identity").separability(gamma=[0.5, 1]).tolist() == [np.inf, np.inf]
    assert 2 < model("identity").separability(gamma=1.01) < np.inf
    assert plain("sign(x - 0.7)", intercept=True).separability(gamma=1) == np.inf
    assert plain("sign(x - 0.7)").separability(gamma=1) < 10
    assert plain("logit").separability(n_over_d=3) == 0
    assert plain("logit").separability(gamma=0.25) == pytest.approx(0.25 / candes_sur(1))


@pytest.mark.slow
@pytest.mark.parametrize("found", [model(), model("relu", "logit"), plain("sign")], ids=str)
def test_the_two_ratios_agree(found):
    n_over_d = np.array([0.01, 2, 500])
    alpha = found.separability(n_over_d=n_over_d)
    assert found.separability(gamma=alpha / n_over_d) == pytest.approx(alpha, rel=1e-9)


def test_a_matrix_fixes_gamma():
    frame = np.linalg.qr(np.random.default_rng(0).standard_normal((200, 100)))[0].T * np.sqrt(200)
    assert model(projection=frame).separability() == pytest.approx(8.573790, abs=5e-7)
    with pytest.raises(hs.InputError, match="fix gamma"):
        model(projection=frame).separability(n_over_d=2)


def test_other_kinds_of_features():
    deep = hs.Model(features=hs.Deep(["erf"], hidden=[]), loss="logistic", teacher="sign")
    assert deep.separability(gamma=0.5) == pytest.approx(6.444516, abs=5e-7)
    white = hs.Measured(np.eye(30), np.full(30, np.sqrt(1 / 30)))
    measured = hs.Model(features=white, loss="logistic", teacher="logit")
    assert 1 / measured.separability() == pytest.approx(0.438939, abs=5e-7)
    inputs = np.random.default_rng(0).standard_normal((500, 5))
    samples = hs.Measured.from_samples(inputs, np.sign(inputs[:, 0]))
    with pytest.raises(hs.InputError, match="needs a known teacher"):
        hs.Model(features=samples, loss="square").separability()


@pytest.mark.slow
def test_the_unpenalised_norm_diverges_at_the_threshold():
    found = model("relu", "sign(x - 0.7)")
    alpha = found.separability(gamma=0.5) * np.array([0.999, 1.001])
    below, above = found.solve(alpha=alpha, gamma=0.5, lam=0).Q
    assert below == np.inf and 100 < above < np.inf


@pytest.mark.slow
def test_sur_candes_constants():
    found = sur_candes(0.2, rho=5)
    constants = [found.alpha_star, found.sigma_star, found.lambda_star]
    assert constants == pytest.approx([1.499350, 4.743553, 3.026926], abs=5e-7)
    assert constants == pytest.approx([1.50, 4.75, 3.03], abs=0.01)  # as tabulated in brglm2
    both = sur_candes([0.2, 0.1], rho=[5, 1])
    constants = [both.alpha_star[1], both.sigma_star[1], both.lambda_star[1]]
    assert constants == pytest.approx(_own_equations(0.1, 1), rel=1e-8)


@pytest.mark.parametrize(
    "call, word",
    [
        (lambda: model().separability(), "exactly one"),
        (lambda: model().separability(gamma=1, n_over_d=1), "exactly one"),
        (lambda: model().separability(gamma=0), "positive"),
        (lambda: model("erf(a*x)", params={"a": None}).separability(gamma=1), "value"),
        (
            lambda: hs.Model(activation="erf", loss="square", teacher="linear").separability(
                gamma=1
            ),
            "labels",
        ),
        (lambda: cover(2.5, d=1), "whole"),
        (lambda: candes_sur(-1), "rho"),
        (lambda: sur_candes(0.33, rho=5), "0.325589"),
    ],
)
def test_refusals(call, word):
    with pytest.raises(hs.InputError, match=word):
        call()
