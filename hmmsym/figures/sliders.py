"""A slider over frames drawn in advance, which needs no kernel, network or library to move."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from hmmsym.errors import InputError
from hmmsym.figures.style import styled

DPI = 160

# An inline handler survives in every notebook front end, where a <script> may not be run.
_ON_INPUT = (
    "var box=this.closest('.hmmsym-slider'),at=+this.value,frames=box.querySelectorAll('img');"
    "frames.forEach(function(f,k){f.style.display=k===at?'block':'none'});"
    "box.querySelector('output').textContent=frames[at].dataset.label;"
    "this.setAttribute('aria-valuetext',frames[at].dataset.label)"
)


@dataclass(frozen=True)
class Slider:
    """PNG `frames` with their `labels`, shown one at a time in a notebook or on a web page."""

    frames: tuple[bytes, ...] = field(repr=False)
    labels: tuple[str, ...]
    description: str
    start: int
    width: int

    def _repr_html_(self) -> str:
        images = "".join(
            f'<img src="data:image/png;base64,{base64.b64encode(frame).decode()}" '
            f'alt="{escape(self.description)} Shown at {escape(label)}." '
            f'data-label="{escape(label)}" '
            f'style="width:100%;display:{"block" if k == self.start else "none"}">'
            for k, (frame, label) in enumerate(zip(self.frames, self.labels, strict=True))
        )
        shown = escape(self.labels[self.start])
        room = max(map(len, self.labels))
        return (
            f'<div class="hmmsym-slider" style="max-width:{self.width}px;margin:auto">{images}'
            '<label style="display:flex;flex-wrap:wrap;align-items:center;gap:0 1em;margin:.4em 0">'
            f'<output style="min-width:{room}ch">{shown}</output>'
            f'<input type="range" min="0" max="{len(self.frames) - 1}" value="{self.start}" '
            f'autocomplete="off" aria-label="Move the figure from {escape(self.labels[0])} to '
            f'{escape(self.labels[-1])}" aria-valuetext="{shown}" oninput="{_ON_INPUT}" '
            'style="flex:1 1 10em;height:2em;accent-color:#0072B2"></label></div>'
        )

    def _repr_png_(self) -> bytes:
        return self.frames[self.start]


def slider(
    draw: Callable[[Any, Any], object],
    *,
    values: Iterable[Any],
    label: str,
    description: str,
    start: int = 0,
    panels: int = 1,
    figsize: tuple[float, float] | None = None,
) -> Slider:
    """Draw a figure once for each value, and show the frames under a slider.

    A frame holds anything that Matplotlib can draw. All frames share their axis limits and
    colour scale, wide enough for every one, so that only the data move.

    Parameters
    ----------
    draw : callable
        ``draw(ax, value)`` draws one frame. With several panels, `ax` is an array of axes.
    values : iterable
        The positions of the slider.
    label : str
        Plain text with a field for the value, such as ``"λ = {:.2g}"``.
    description : str
        What the figure shows, for a reader who cannot see it.
    start : int
        The index of the value shown first.
    panels : int
        The number of axes, side by side.
    figsize : (float, float), optional
        The size in inches.

    Examples
    --------
    >>> import hmmsym as hs
    >>> model = hs.Model("erf", noise=0.1)
    >>> def draw(ax, lam):
    ...     model.solve(n_over_d=3, p_over_n=[0.5, 0.9, 1, 1.1, 2], lam=lam).plot(ax=ax)
    >>> figure = hs.plot.slider(draw, values=[1e-3, 1e-1], label="λ = {:g}",
    ...                         description="The peak of the test error sinks as λ grows.")
    """
    values = list(values)
    if len(values) < 2:
        raise InputError("a slider needs at least two values")
    if not -len(values) <= start < len(values):
        raise InputError(f"start is an index into the {len(values)} values, not {start!r}")
    start %= len(values)
    try:
        labels = tuple(label.format(value) for value in values)
    except (ValueError, TypeError, IndexError, KeyError):
        raise InputError(f"label {label!r} does not fit the values; write 'λ = {{:g}}'") from None
    with styled():
        figures = [Figure(figsize=figsize, dpi=DPI, layout="constrained") for _ in values]
        for figure, value in zip(figures, values, strict=True):
            FigureCanvasAgg(figure)
            draw(figure.subplots(1, panels), value)
        _align(figures, figures[start])
        frames = tuple(map(_png, figures))
    return Slider(frames, labels, description, start, round(105 * figures[0].get_figwidth()))


def _span(limits: Sequence[tuple[float, float]]) -> tuple[float, float]:
    ends = [end for pair in limits for end in pair]
    return (min(ends), max(ends)) if limits[0][0] <= limits[0][1] else (max(ends), min(ends))


def _align(figures: list[Figure], first: Figure) -> None:
    """Give all frames the scales and layout of `first`, and limits that suit them all."""
    if len({len(figure.axes) for figure in figures}) > 1:
        raise InputError("the frames have different numbers of axes; draw the same in each")
    stacks = list(zip(first.axes, *(figure.axes for figure in figures), strict=True))
    for model, *stack in stacks:
        if model.get_label() == "<colorbar>":
            continue
        for ax in stack:
            if ax.get_xscale() != model.get_xscale():
                ax.set_xscale(model.get_xscale())
            if ax.get_yscale() != model.get_yscale():
                ax.set_yscale(model.get_yscale())
        xlim, ylim = _span([a.get_xlim() for a in stack]), _span([a.get_ylim() for a in stack])
        for ax in stack:
            ax.set(xlim=xlim, ylim=ylim)
        maps = [m for ax in stack for m in (*ax.collections, *ax.images) if m.colorbar is not None]
        if maps:
            clim = _span([m.get_clim() for m in maps])
            # Where some frames chose logarithmic colours, all take them if they can.
            norm = max(
                (m.norm for m in maps), key=lambda n: isinstance(n, LogNorm) == (clim[0] > 0)
            )
            for mappable in maps:
                if type(mappable.norm) is not type(norm):
                    mappable.set_norm(norm)
                mappable.set_clim(*clim)
    first.draw_without_rendering()
    for figure in figures:
        figure.set_layout_engine("none")
    for model, *stack in stacks:
        position = model.get_position(original=True).frozen()
        for ax in stack:
            ax.set_position(position)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer)
    return buffer.getvalue()
