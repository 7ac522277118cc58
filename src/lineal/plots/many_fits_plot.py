"""The coefficients of many fits, side by side."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lineal.drawing.canvas import COLOURS, MUTED, NewFigure, literal
from lineal.errors import OptionError
from lineal.kernels import Array
from lineal.manyfits.collection import Collection
from lineal.manyfits.tables import coefficient_table
from lineal.model.fit_status import NO_ROWS
from lineal.plots.quantile_plots import plot_against_quantile, plot_band
from lineal.plots.term_panels import chosen_terms, finish, term_panels
from lineal.support.messages import counted, option

_MOST_NAMED = 40
"""With more keys than this, their names would not fit along the axis."""
_MOST_DRAWN = 300
_ACROSS = 3
"""Panels in each row."""


def plot_many(
    collection: Collection,
    asked: Any,
    level: float,
    ax: Axes | None,
    new: NewFigure | None = None,
    data: Any = None,
) -> Figure:
    """The picture of `Fits.plot`."""
    if data is None:
        draw = plot_against_quantile if collection.of_quantiles else _plot_keys
        return draw(collection, asked, level, ax, new)
    if not collection.of_quantiles:
        raise OptionError(
            "The fits of groups or responses draw only their coefficients, and take no data. To "
            "see one through its rows, plot that fit."
        )
    if asked is not None:
        raise OptionError(
            option("terms") + " chooses among the coefficients, and with data the quantiles' band "
            "is drawn instead. Leave out one of the two."
        )
    return plot_band(collection, data, ax, new)


def _plot_keys(
    collection: Collection, asked: Any, level: float, ax: Axes | None, new: NewFigure | None = None
) -> Figure:
    """A named row for each of a few keys; for many, the coefficients from least to greatest."""
    table = coefficient_table(collection, level)
    keys = collection.keys
    row = pl.struct(table.columns[: keys.width]).rle_id()
    table = table.select("term", "coef", "lower", "upper", row=row)
    terms, omitted = chosen_terms(
        table["term"].drop_nulls().unique(maintain_order=True).to_list(), asked, ax
    )
    is_named = keys.height <= _MOST_NAMED
    across = min(len(terms), _ACROSS)
    down = math.ceil(len(terms) / across)
    height = 0.9 + 0.24 * keys.height if is_named else 3
    size = max(1.5 + 3 * across, 6), 0.8 + down * height
    figure, axes = term_panels(ax, size, (down, across), new, sharey=True)
    for panel, term in zip(axes, terms, strict=False):
        own = table.filter(pl.col("term") == term, pl.col("coef").is_not_null())
        if is_named:
            _draw(panel, own, own["row"].to_numpy(), is_dense=False)
        else:
            ranks = np.linspace(0, own.height - 1, min(own.height, _MOST_DRAWN)).round().astype(int)
            _draw(panel, own.sort("coef")[ranks], (ranks + 0.5) / own.height, is_dense=True)
        panel.set_title(literal(term, 32), loc="left", fontsize="medium")
        panel.locator_params(axis="x", nbins=4)
    for panel in axes[len(terms) :]:
        panel.set_visible(False)
    for panel in axes[::across]:
        if is_named:
            labels = [literal(", ".join(map(str, key)), 28) for key in keys.rows()]
            panel.set_yticks(range(keys.height), labels)
            panel.set(ylim=(keys.height - 0.4, -0.6), ylabel=literal(", ".join(keys.columns)))
        else:
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            panel.set_ylabel("Share of fits with a lower coefficient")
    if ax is None:
        figure.suptitle(
            literal(" ".join(collection.formula.split()), int(10 * size[0])), x=0.01, ha="left"
        )

    caption = ["There are no intervals, as these fits have no standard errors."]
    if table["lower"].is_not_null().any():
        caption = [f"Lines are {100 * level:g}% confidence intervals."]
        if is_named:
            caption.append("A point is hollow where that includes zero.")
    if keys.height > _MOST_DRAWN:
        caption.append(f"Of {keys.height:,} keys, {_MOST_DRAWN} are drawn, evenly spaced by rank.")
    if lacking := np.count_nonzero(collection.statuses >= NO_ROWS):
        caption.append(f"{counted(int(lacking), 'key has', 'keys have')} no fit.")
    finish(axes, [*caption, *omitted], ax is None)
    return figure


def _draw(ax: Axes, table: pl.DataFrame, places: Array, is_dense: bool) -> None:
    """Each coefficient with its interval, at these heights."""
    coef, lower, upper = (table[name].to_numpy() for name in ("coef", "lower", "upper"))
    size, width = (4, 0.5) if is_dense else (24, 1.6)
    ax.hlines(places, lower, upper, color=COLOURS[5 if is_dense else 0], linewidth=width)
    fills = np.where((lower <= 0) & (upper >= 0) & (not is_dense), "white", COLOURS[0])
    ax.scatter(
        coef, places, size, list(fills), edgecolors=COLOURS[0], linewidths=width / 1.6, zorder=3
    )
    if (limits := ax.get_xlim())[0] < 0 < limits[1]:
        ax.axvline(0, color=MUTED, linewidth=0.8)
