"""Figures are checked through the artists that they hold."""

import io
import re

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import hmmsym as hs
from hmmsym import plot

RATIOS = np.array([0.25, 0.5, 2.0, 3.0])


@pytest.fixture(scope="module")
def ridge():
    return hs.Model(activation="erf", loss="square", teacher="linear", noise=0.25)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_line_runs_in_order_along_the_swept_ratio(ridge, ax):
    solution = ridge.solve(n_over_d=3, p_over_n=RATIOS[::-1], lam=0.1)
    assert solution.plot(ax=ax, y="train_loss") is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata().T, [RATIOS, solution.train_loss[::-1]])
    assert "p/n" in ax.get_xlabel()
    assert (ax.get_ylabel(), ax.get_xscale()) == ("training loss", "linear")


def test_log_spaced_penalties_get_a_log_axis(ridge, ax):
    solution = ridge.solve(alpha=2, gamma=0.5, lam=[0, *np.geomspace(1e-3, 10, 9)])
    _, ridgeless = plot.solution(solution, ax=ax).lines
    assert ridgeless.get_ydata()[0] == solution.test_error[0]
    assert "lambda" in ax.get_xlabel() and ax.get_xscale() == "log"


def test_two_quantities_share_an_axis_under_a_name_that_fits_both(ridge, ax):
    solution = ridge.solve(n_over_d=3, p_over_n=RATIOS, lam=0.1)
    assert solution.plot("train_error", ax=solution.plot(ax=ax)).get_ylabel() == "error"


def test_optimal_penalty_is_not_mistaken_for_the_sweep(ridge, ax):
    plot.solution(ridge.solve(n_over_d=3, p_over_n=RATIOS, lam="optimal"), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), RATIOS)


def test_infinite_peak_and_kernel_limit_become_guides(ridge, ax):
    solution = ridge.solve(n_over_d=3, p_over_n=[0.5, 0.75, 1, 2, 3, np.inf], lam=0)
    curve, peak, limit = plot.solution(solution, ax=ax).lines
    assert np.isnan(curve.get_ydata()[2])
    assert list(peak.get_xdata()) == [1, 1]
    assert limit.get_ydata()[0] == solution.test_error[-1]
    ax.figure.savefig(io.BytesIO())


@pytest.mark.parametrize("transposed", [False, True])
def test_short_axis_becomes_a_family_of_lines(ridge, ax, transposed):
    lam = np.array([1e-5, 1.0])
    lam, ratios = (lam, RATIOS[:, None]) if transposed else (lam[:, None], RATIOS)
    plot.solution(ridge.solve(n_over_d=3, p_over_n=ratios, lam=lam), ax=ax)
    assert [line.get_label() for line in ax.lines] == [r"$\lambda = 10^{-5}$", r"$\lambda = 1$"]
    alone = ridge.solve(n_over_d=3, p_over_n=RATIOS, lam=1)
    np.testing.assert_allclose(ax.lines[1].get_ydata(), alone.test_error)


@pytest.mark.parametrize("x", ["alpha", "gamma"])
def test_heat_map_puts_each_value_in_its_own_cell(ridge, ax, x):
    alpha, gamma = np.geomspace(0.1, 10, 9), np.linspace(2, 0.1, 8)
    plot.solution(ridge.solve(alpha=alpha[:, None], gamma=gamma, lam=0.1), x=x, ax=ax)
    (mesh,) = ax.collections
    point = (alpha[2], gamma[1]) if x == "alpha" else (gamma[1], alpha[2])
    corners = mesh.get_coordinates()
    column = np.searchsorted(corners[0, :, 0], point[0]) - 1
    row = np.searchsorted(corners[:, 0, 1], point[1]) - 1
    expected = ridge.solve(alpha=alpha[2], gamma=gamma[1], lam=0.1).test_error
    assert mesh.get_array()[row, column] == pytest.approx(expected)
    assert ax.get_xscale() == ("log" if x == "alpha" else "linear")


def test_fits_take_their_own_line_s_colour_and_show_standard_errors(ridge, ax):
    plot.solution(ridge.solve(n_over_d=3, p_over_n=RATIOS, lam=[[0.01], [1]]), ax=ax)
    plot.solution(ridge.replace(noise=1).solve(n_over_d=3, p_over_n=RATIOS, lam=0.01), ax=ax)
    fits = ridge.simulate(n_over_d=3, p_over_n=[0.5, 2], lam=0.01, d=20, seeds=3, n_jobs=1)
    fits.plot(ax=ax)
    points, _, (bars,) = ax.containers[0]
    assert [line.get_color() == points.get_color() for line in ax.lines[:3]] == [True, False, False]
    lengths = [top[1] - bottom[1] for bottom, top in bars.get_segments()]
    np.testing.assert_allclose(lengths, 2 * fits.stderr.test_error)


@pytest.mark.parametrize(
    "alpha, options, message",
    [
        (2, {}, "one point"),
        ([1, 2], {"y": "loss"}, "train_loss"),
        ([1, 2], {"kind": "heatmap"}, "two-dimensional"),
        ([1, 2], {"xscale": "cubic"}, "linear, log"),
        (np.arange(1, 9).reshape(2, 2, 2), {}, "one or two axes"),
    ],
)
def test_what_cannot_be_drawn_is_refused(ridge, ax, alpha, options, message):
    with pytest.raises(hs.InputError, match=message):
        plot.solution(ridge.solve(alpha=alpha, gamma=0.5, lam=0.1), ax=ax, **options)


def test_projector_style_is_larger_in_the_same_colours():
    with mpl.rc_context():
        plot.use_style("paper")
        size = mpl.rcParams["font.size"]
        plot.use_style("projector")
        assert mpl.rcParams["font.size"] > size
        assert tuple(mpl.rcParams["axes.prop_cycle"].by_key()["color"]) == plot.COLOURS
    with pytest.raises(hs.InputError, match="paper, projector"):
        plot.use_style("poster")


@pytest.mark.slow
def test_slider_frames_differ_but_share_their_scales():
    seen = []

    def draw(panels, k):
        panels[0].plot([0, 1], [0, k])
        mesh = panels[1].pcolormesh(k * np.eye(2))
        panels[1].figure.colorbar(mesh)
        seen.append((panels[0], mesh))

    slider = plot.slider(draw, values=[1, 5], label="k < {}", description='A "line".', panels=2)
    (first, first_mesh), (second, second_mesh) = seen
    assert first.get_ylim() == second.get_ylim() and first.get_ylim()[1] >= 5
    assert first.get_position().bounds == second.get_position().bounds
    assert first_mesh.get_clim() == second_mesh.get_clim() == (0, 5)
    assert len({Image.open(io.BytesIO(frame)).tobytes() for frame in slider.frames}) == 2
    html = slider._repr_html_()
    assert re.findall('alt="(.*?)"', html)[1] == "A &quot;line&quot;. Shown at k &lt; 5."


@pytest.mark.parametrize("bad", [{"values": [1]}, {"start": 2}, {"label": r"$\hat{q}$ = {}"}])
def test_bad_slider_is_refused(bad):
    with pytest.raises(hs.InputError):
        plot.slider(print, **{"values": [1, 2], "label": "{}", "description": "Nothing."} | bad)


def test_rounding_errors_do_not_set_the_scale(ax):
    model = hs.Model("erf", teacher="tanh(x) + 1", intercept=True)
    model.solve(alpha=RATIOS, gamma=1, lam=1).plot("intercept", ax=ax)
    assert np.ptp(ax.get_ylim()) > 0.01 and ax.lines[0].get_ydata() == pytest.approx([1] * 4)


def test_features_measured_with_labels_draw_their_mean_squared_error(ax):
    X = np.random.default_rng(0).normal(size=(400, 10))
    model = hs.Model(features=hs.Measured.from_samples(X, np.sign(X[:, 0])))
    solution = model.solve(alpha=RATIOS, lam=1)
    np.testing.assert_array_equal(solution.plot(ax=ax).lines[0].get_ydata(), solution.test_mse)
