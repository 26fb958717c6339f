"""Live sliders over a model's learning curve, for a notebook with a running kernel."""

import io
from functools import cache
from typing import Any

import numpy as np

from hmmsym.arguments import numbers
from hmmsym.errors import ConvergenceError, InputError
from hmmsym.model import Model
from hmmsym.problem import problem_of


def explore(model: Model, *, n_over_d: float = 3.0, lam: float = 1e-3) -> Any:
    """Show the test and training error against p/n, solved afresh as the sliders move.

    The sliders set n/d and the penalty, and a box lays the curve at the best penalty on top.
    Where the features fix d/p, only the penalty has a slider. This needs ipywidgets, which
    the ``widgets`` extra installs.

    Parameters
    ----------
    model : Model
    n_over_d, lam : float
        Where the sliders start.

    Returns
    -------
    ipywidgets.VBox
        Make it the last line of a cell.
    """
    features = problem_of(model).features
    try:
        import ipywidgets as widgets
    except ImportError:
        raise ImportError(
            "hs.explore needs ipywidgets; run 'pip install ipywidgets' and restart the kernel"
        ) from None
    from matplotlib.figure import Figure

    from hmmsym import plot
    from hmmsym.figures.style import LABELS, styled
    from hmmsym.figures.sweeps import field, main_error

    def log_slider(name: str, label: str, value: float, low: int, high: int) -> Any:
        start = numbers(name, value)
        if start.ndim or not 0 < start < np.inf:
            raise InputError(f"{name} must be one positive number, to start its slider from")
        power = float(np.log10(start))
        ends = {"min": min(low, np.floor(power)), "max": max(high, np.ceil(power))}
        return widgets.FloatLogSlider(float(start), step=0.05, description=label, **ends)

    sliders = {"lam": log_slider("lam", "λ", lam, -6, 2)}
    if features.gamma is None:
        sliders["n_over_d"] = log_slider("n_over_d", "n/d", n_over_d, -1, 2)
    best = widgets.Checkbox(description="show the best λ")
    image, message = widgets.Image(format="png", layout={"max_width": "640px"}), widgets.Label()

    options: dict[str, Any] = {"on_failure": "mark", "progress": False}

    @cache
    def optimal(**ratio: Any) -> Any:
        # This curve costs far more at each point, but has no peak to resolve.
        return model.solve(p_over_n=np.geomspace(0.025, 3, 20), lam="optimal", **ratio | options)

    def draw() -> None:
        where = {name: control.value for name, control in sliders.items()}
        solution = model.solve(p_over_n=np.arange(1, 121) / 40, **where | options)
        with styled():
            figure = Figure()
            ax = figure.subplots()
            ax.set_ylabel("error")
            test = main_error(solution)
            for name in [test, "train_error"] if hasattr(solution, "train_error") else [test]:
                plot.solution(solution, name, "p_over_n", ax, yscale="linear", label=LABELS[name])
            if best.value:
                del where["lam"]
                optimal(**where).plot(ax=ax, linestyle="--", label=r"test error, best $\lambda$")
            errors = field(solution, test)
            errors = errors[np.isfinite(errors)]
            if errors.size and errors.max() > 0:
                ax.set_ylim(0, min(1.25 * errors.max(), 4 * np.quantile(errors, 0.7)))
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=130)
        image.value = buffer.getvalue()
        failed = np.sum(solution.regime == "failed")
        message.value = f"{failed} points did not converge, and leave gaps." if failed else ""

    def redraw(_: object) -> None:
        # An exception in a widget's callback would go to a log that nobody reads.
        try:
            draw()
        except (InputError, ConvergenceError) as error:
            message.value = str(error)

    draw()
    for control in (*sliders.values(), best):
        control.observe(redraw, names="value")
    return widgets.VBox([*sliders.values(), best, image, message])
