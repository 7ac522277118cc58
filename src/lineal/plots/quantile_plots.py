"""Several quantiles' fits: each coefficient against the quantile, or their band."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lineal.drawing.canvas import COLOURS, MUTED, NewFigure, literal
from lineal.errors import UnavailableError
from lineal.manyfits.collection import Collection
from lineal.manyfits.tables import coefficient_table
from lineal.plots import scenes
from lineal.plots.clouds import draw_cloud
from lineal.plots.curves import Curve, CurveLayout, curve
from lineal.plots.fit_plot import add_legend, date_axis, is_transformed, response_label
from lineal.plots.term_panels import chosen_terms, finish, term_panels
from lineal.support.messages import counted

_ACROSS = 3
"""The most panels in a row."""
_LABEL_HEIGHT = 0.035
"""The share of the vertical axis that a curve's label takes."""


def plot_against_quantile(
    collection: Collection, asked: Any, level: float, ax: Axes | None, new: NewFigure | None = None
) -> Figure:
    """A panel for each term."""
    table = coefficient_table(collection, level).sort("quantile", maintain_order=True)
    terms, omitted = chosen_terms(table["term"].unique(maintain_order=True).to_list(), asked, ax)
    down = math.ceil(len(terms) / _ACROSS)
    across = math.ceil(len(terms) / down)
    size = max(1 + 3.2 * across, 6), 0.9 + 2.9 * down
    figure, axes = term_panels(ax, size, (down, across), new)
    for panel, term in zip(axes, terms, strict=False):
        own = table.filter(pl.col("term") == term)
        q, coef, lower, upper = (
            own[name].to_numpy() for name in ("quantile", "coef", "lower", "upper")
        )
        panel.fill_between(q, lower, upper, color=COLOURS[0], alpha=0.2, linewidth=0)
        panel.plot(q, coef, color=COLOURS[0], marker="o", markersize=4)
        if (limits := panel.get_ylim())[0] < 0 < limits[1]:
            panel.axhline(0, color=MUTED, linewidth=0.8)
        panel.set(xlim=(0, 1), xlabel="Quantile")
        panel.set_title(literal(term, 32), loc="left", fontsize="medium")
    for panel in axes[len(terms) :]:
        panel.set_visible(False)
    if ax is None:
        figure.suptitle(literal(collection.formula, int(10 * size[0])), x=0.01, ha="left")
    caption = (
        f"Bands are {100 * level:g}% confidence intervals. A predictor whose coefficient "
        "rises or falls with the quantile changes the response's spread, and not only its level."
    )
    finish(axes, [caption, *omitted], ax is None)
    return figure


def plot_band(
    collection: Collection, data: Any, ax: Axes | None, new: NewFigure | None = None
) -> Figure:
    """The rows, a curve for each quantile, and the band between the outermost."""
    keys = collection.keys.to_series().to_numpy()
    order = np.argsort(keys)
    quantiles = keys[order].tolist()
    models = [collection.model(int(member)) for member in collection.members[order]]
    layout = CurveLayout.of(models[0].solution)
    if layout is None or len(layout.levels) > len(COLOURS):
        raise UnavailableError(
            "A band is drawn along one numeric predictor, with at most one category of up to "
            f"{len(COLOURS)} levels. Without the data, the plot shows the coefficients."
        )
    with scenes.open_rows(models[0], data, None, ["fit"]) as feed:
        scene = scenes.collect(models[0], feed, ["fit"])

    figure, (panel,) = term_panels(ax, (7, 4.8), (1, 1), new)
    reach = scene.sketches["reach"]
    is_time = layout.column.kind in ("date", "datetime")
    place = date_axis(panel, reach.dtype) if is_time else np.asarray
    caption = draw_cloud(panel, scene.sketches["fit"], COLOURS if layout.group else None, place)
    present = np.flatnonzero(reach.counts).tolist()
    handles = []
    for level in present:
        curves = [curve(model, layout, reach, level, band=None) for model in models]
        curves = [each._replace(x=place(each.x)) for each in curves]
        lines = _draw_band(panel, quantiles, curves, COLOURS[level if layout.group else 1])
        handles.append(lines[0])
        if not layout.group:
            _label_ends(panel, quantiles, curves)
    if layout.group:
        add_legend(panel, handles, [layout.levels[level] for level in present], layout.group)
    panel.set(xlabel=literal(layout.column.name), ylabel=response_label(models[0].plan))
    panel.set_title(literal(collection.formula, 60), loc="left", fontsize="large", pad=10)
    if is_transformed(models[0].plan):
        caption.append("The response is on its transformed scale.")
    rows = f"{counted(scene.check.n, 'row')}."
    finish([panel], [rows, _about_band(quantiles), *caption], ax is None)
    return figure


def _draw_band(ax: Axes, quantiles: list[float], curves: list[Curve], colour: str) -> list[Line2D]:
    """The curves of one level, of which the median's is the boldest."""
    lowest, highest = curves[0], curves[-1]
    ax.fill_between(lowest.x, lowest.y, highest.y, color=colour, alpha=0.15, linewidth=0)
    lines = []
    for q, each in zip(quantiles, curves, strict=True):
        lines += ax.plot(each.x, each.y, color=colour, linewidth=2 if q == 0.5 else 1, zorder=4)
    return lines


def _label_ends(ax: Axes, quantiles: list[float], curves: list[Curve]) -> None:
    """Writes its quantile after each curve where there is room, the outermost first."""
    bottom, top = ax.get_ylim()
    room = _LABEL_HEIGHT * (top - bottom)
    taken: list[float] = []
    by_priority = sorted(
        zip(quantiles, curves, strict=True),
        key=lambda pair: (pair[0] not in (quantiles[0], quantiles[-1]), abs(pair[0] - 0.5)),
    )
    for q, each in by_priority:
        if len(each.y) and all(abs(each.y[-1] - other) >= room for other in taken):
            taken.append(each.y[-1])
            end = (each.x[-1], each.y[-1])
            ax.annotate(f" {q:g}", end, va="center", fontsize=8, color=COLOURS[1])


def _about_band(quantiles: list[float]) -> str:
    low, high = quantiles[0], quantiles[-1]
    if low == high:
        return f"The curve is the {low:g} quantile, so {100 * low:.4g}% should lie below it."
    return (
        f"The band runs from the {low:g} to the {high:g} quantile, so should hold "
        f"{100 * (high - low):.4g}% of them."
    )
