"""Several quantiles' fits: each coefficient against the quantile, or their band."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import COLOURS, MUTED, NewFigure, literal
from lineal.errors import UnavailableError
from lineal.manyfits.collection import Collection
from lineal.manyfits.tables import coefficient_table
from lineal.plots import scenes
from lineal.plots.clouds import draw_cloud
from lineal.plots.curves import CurveLayout, curve
from lineal.plots.fit_plot import add_legend, date_axis, response_label
from lineal.plots.term_panels import chosen_terms, finish, term_panels

_ACROSS = 3


def plot_against_quantile(
    collection: Collection, asked: Any, level: float, ax: Axes | None, new: NewFigure | None = None
) -> Figure:
    """A panel for each term."""
    table = coefficient_table(collection, level).sort("quantile", maintain_order=True)
    terms, omitted = chosen_terms(table["term"].unique(maintain_order=True).to_list(), asked, ax)
    across = min(len(terms), _ACROSS)
    down = math.ceil(len(terms) / across)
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
        f"Bands are {100 * level:g}% confidence intervals. A term whose line slopes changes the "
        "response's spread, and not only its level."
    )
    finish(axes, [caption, *omitted], ax is None)
    return figure


def plot_band(
    collection: Collection, data: Any, ax: Axes | None, new: NewFigure | None = None
) -> Figure:
    """The rows, a curve for each quantile, and the band between the outermost."""
    quantiles = collection.keys.to_series().to_numpy()
    order = np.argsort(quantiles)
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
        colour = COLOURS[level if layout.group else 1]
        lines = [curve(model, layout, reach, level, band=None) for model in models]
        x = place(lines[0].x)
        panel.fill_between(x, lines[0].y, lines[-1].y, color=colour, alpha=0.15, linewidth=0)
        for q, line in zip(quantiles[order], lines, strict=True):
            (handle,) = panel.plot(
                x, line.y, color=colour, linewidth=2 if q == 0.5 else 1, zorder=4
            )
            if not layout.group:
                panel.annotate(
                    f" {q:g}", (x[-1], line.y[-1]), va="center", fontsize=8, color=colour
                )
        handles.append(handle)
    if layout.group:
        add_legend(panel, handles, [layout.levels[level] for level in present], layout.group)
    panel.set(xlabel=literal(layout.column.name), ylabel=response_label(models[0].plan))
    panel.set_title(literal(collection.formula, 60), loc="left", fontsize="large", pad=10)
    low, high = quantiles.min(), quantiles.max()
    lead = f"The band runs from the {low:g} to the {high:g} quantile"
    finish(
        [panel],
        [f"{lead}, so should hold {100 * (high - low):.3g}% of the rows.", *caption],
        ax is None,
    )
    return figure
