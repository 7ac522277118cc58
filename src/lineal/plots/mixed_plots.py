"""Pictures of a mixed fit: each level's line beside the population's, and the levels' effects."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.design import Labels
from lineal.drawing.canvas import COLOURS, MUTED, NewFigure, literal
from lineal.kernels import Array
from lineal.kinds import own_kind
from lineal.kinds.mixed.effects import group_name
from lineal.kinds.mixed.kind import MixedKind
from lineal.model import Model
from lineal.plots.curves import CurveLayout, Reach, curve
from lineal.plots.term_panels import MOST_PANELS, finish, term_panels
from lineal.support.messages import listing

_MOST_LINES = 60
_MOST_NAMED = 40
_MOST_DRAWN = 200
_ACROSS = 3
_NORMAL_95 = 1.959964


def draw_level_lines(
    ax: Axes, model: Model, layout: CurveLayout, reach: Reach, place: Callable[[Array], Array]
) -> list[str]:
    """A thin line for each level of the factor that has most effects. Returns the caption."""
    if layout.group is not None:  # A level need not occur with every value of the category.
        return ["The lines are the population's."]
    groupings = own_kind(model.solution, MixedKind).effects.system.groupings
    factor = max(range(len(groupings)), key=lambda f: (groupings[f].size, len(groupings[f].levels)))
    count = len(groupings[factor].levels)
    chosen = np.unique(np.linspace(0, count - 1, _MOST_LINES).round().astype(int))
    for level in chosen:
        labels = tuple(
            _labels_of(model, factor, int(level), other) for other in range(len(groupings))
        )
        line = curve(model, layout, reach, 0, band=None, groups=labels)
        ax.plot(place(line.x), line.y, color=MUTED, linewidth=0.7, alpha=0.55, zorder=2.5)
    which = "each level" if len(chosen) == count else f"{len(chosen)} of {count:,} levels"
    name = group_name(model.plan, factor)
    return [f"The thick line is the population's. There is a thin one for {which} of {name}."]


def _labels_of(model: Model, factor: int, level: int, other: int) -> Labels:
    """The level of another factor that goes with this one; a new one, if there are several."""
    system = own_kind(model.solution, MixedKind).effects.system
    met = np.array([level])
    if other != factor:
        meetings = system.meetings(factor, other)
        met = meetings.second[meetings.first == level]
    if len(met) > 1:
        return Labels(np.zeros(1, np.int32), pl.Series(["\0"]))
    return Labels(met.astype(np.int32), system.groupings[other].levels)


def plot_random_effects(model: Model, ax: Axes | None, new: NewFigure | None = None) -> Figure:
    """A panel for each random term, with its levels in the order of the factor's first effect."""
    table = own_kind(model.solution, MixedKind).effects.table(model.plan)
    parts = table.partition_by("group", "term", as_dict=True)
    every: list[Any] = list(parts)
    keys = every[: MOST_PANELS if ax is None else 1]
    across = min(len(keys), _ACROSS)
    down = math.ceil(len(keys) / across)
    height = 1.2 + 0.17 * min(max(parts[key].height for key in keys), _MOST_NAMED * 2 // 3 + 4)
    figure, axes = term_panels(
        ax, (max(3.4 * across, 5.5), 0.6 + down * height), (down, across), new
    )
    orders: dict[str, Array] = {}
    for panel, (group, term) in zip(axes, keys, strict=False):
        own = parts[group, term]
        order = orders.setdefault(group, own["effect"].arg_sort().to_numpy())
        if own.height > _MOST_NAMED:
            ranks = np.unique(np.linspace(0, own.height - 1, _MOST_DRAWN).round().astype(int))
            order = own["effect"].arg_sort().to_numpy()[ranks]
        _draw_effects(panel, own[order], is_named=own.height <= _MOST_NAMED)
        panel.set_title(literal(f"{group}: {term}", 36), loc="left", fontsize="medium")
    for panel in axes[len(keys) :]:
        panel.set_visible(False)
    caption = ["Each level's difference from the population, with its 95% interval."]
    if any(parts[key].height > _MOST_DRAWN for key in keys):
        caption.append(f"Of many levels, {_MOST_DRAWN} are drawn, evenly spaced by rank.")
    if rest := [f"{group}: {term}" for group, term in every[len(keys) :]]:
        caption.append(f"Not drawn: {listing(rest, 4)}.")
    finish(axes, caption, ax is None)
    return figure


def _draw_effects(ax: Axes, table: pl.DataFrame, is_named: bool) -> None:
    effects = table["effect"].to_numpy()
    margins = _NORMAL_95 * table["sd"].to_numpy()
    places = np.arange(table.height)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    colour, width = (COLOURS[0], 1.4) if is_named else (COLOURS[5], 0.5)
    ax.hlines(places, effects - margins, effects + margins, color=colour, linewidth=width)
    ax.scatter(effects, places, 16 if is_named else 4, COLOURS[0], zorder=3)
    if is_named:
        ax.set_yticks(places, [literal(level, 20) for level in table["level"]], fontsize="x-small")
    else:
        ax.set(yticks=[], ylabel="Levels, in order")
