"""The coefficients of several fits, overlaid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from lineal.drawing.canvas import (
    COLOURS,
    MUTED,
    NewFigure,
    add_grid,
    literal,
    panels,
    require_axes,
    wrapped_caption,
    write_below,
)
from lineal.kernels import Array
from lineal.plots.coefficient_plot import draw_stripes, in_figures, needs_stripes

_MARKERS = "osD^v"
"""Five shapes and eight colours tell forty fits apart, and the first five without colour."""
_BAND = 0.8
"""The share of a term's row over which its fits are spread."""
_INCHES_PER_POINT = 0.17
_INCHES_PER_GAP = 0.14
_INCHES_OF_MARGINS = 1.9
_TALLEST = 40
"""In inches."""
_LEGEND_COLUMNS = 4
_CAPTION_WIDTH = 70
_LONGEST_NAME = 32


class Name(NamedTuple):
    """That of a term or of a fit."""

    text: str
    latex: str | None
    """If the user gave any. It is drawn where Matplotlib can set it."""


def draw_comparison(
    terms: Sequence[Name],
    fits: Sequence[Name],
    values: Array,
    remarks: Sequence[str],
    ax: Axes | None = None,
    new: NewFigure | None = None,
) -> Figure:
    """A row for each term, with a point and an interval for each fit that has it.

    ``values[term, fit]`` holds the estimate and its two limits, or NaN. `remarks` end the caption.
    """
    require_axes(ax)
    row_height = _INCHES_PER_GAP + _INCHES_PER_POINT * len(fits)
    height = min(_INCHES_OF_MARGINS + row_height * len(terms), _TALLEST)
    figure, (panel,) = panels(ax, height=height, new=new)
    add_grid(panel)
    panel.grid(False, axis="y")
    panel.axvline(0, color=MUTED, linewidth=0.8)

    caption = [_intervals_in_words(values)]
    rows = np.arange(len(terms))
    sizes = np.nan_to_num(abs(values)).max(axis=(1, 2))
    if needs_stripes(sizes):
        units = draw_stripes(panel, sizes, scales=rows)
        caption.append("Units differ too much for one axis: compare sizes only within a stripe.")
    else:
        units = np.ones(len(terms))
        panel.set_xlabel("Coefficient, in each term's own units")

    keys = []
    for index in range(len(fits)):
        offset = _BAND * ((index + 0.5) / len(fits) - 0.5)
        keys.append(_draw_fit(panel, index, rows + offset, values[:, index], units))
    panel.set_yticks(rows, list(map(_label, terms)), fontsize="small")
    panel.set_ylim(len(terms) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.legend(
        keys,
        list(map(_label, fits)),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=min(len(fits), _LEGEND_COLUMNS),
        frameon=False,
        fontsize="small",
    )
    write_below(panel, wrapped_caption(" ".join([*caption, *remarks]), _CAPTION_WIDTH))
    return figure


def _draw_fit(ax: Axes, index: int, heights: Array, values: Array, units: Array) -> Line2D:
    """One fit's points and intervals, with their figures in the margin. Returns its legend key."""
    colour = COLOURS[index % len(COLOURS)]
    marker = _MARKERS[index % len(_MARKERS)]
    coef, lower, upper = values.T
    ax.hlines(heights, lower / units, upper / units, color=colour, linewidth=1.6)
    fills = ["white" if hollow else colour for hollow in (lower <= 0) & (upper >= 0)]
    ax.scatter(coef / units, heights, 24, fills, marker=marker, edgecolors=colour, zorder=3)
    for row in np.flatnonzero(np.isfinite(coef)):
        ax.text(
            1.02,
            float(heights[row]),
            in_figures(float(coef[row]), float(upper[row] - lower[row]) / 2),
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
            color=colour,
        )
    return Line2D([], [], color=colour, marker=marker, markersize=5)


def _intervals_in_words(values: Array) -> str:
    lower = values[..., 1]
    upper = values[..., 2]
    if not np.isfinite(lower).any():
        return "There are no intervals, as these fits have no standard errors."
    if ((lower <= 0) & (upper >= 0)).any():
        return "Lines are 95% confidence intervals, and a point is hollow where that includes zero."
    return "Lines are 95% confidence intervals."


def _label(name: Name) -> str:
    if name.latex is not None and _is_mathtext(name.latex):
        return name.latex
    return literal(name.text, _LONGEST_NAME)


def _is_mathtext(source: str) -> bool:
    """Whether Matplotlib can set it. It knows commands only between dollars, and only some."""
    pieces = source.split("$")
    outside = "".join(pieces[::2])
    if len(pieces) == 1 or any(character in outside for character in "\\{}~"):
        return False
    try:
        MathTextParser("path").parse(source)
    except ValueError:
        return False
    return True
