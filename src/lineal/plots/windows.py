"""A rolling fit's coefficients over time, with their bands."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from lineal.drawing.canvas import COLOURS, MUTED, NewFigure, literal
from lineal.errors import DataError, OptionError
from lineal.inference.statistics import t_multiples
from lineal.kernels import Array
from lineal.plots.term_panels import chosen_terms, finish, term_panels
from lineal.sources import Wanted, open_source

MOST_GROUPS = 6
_MOST_POINTS = 2_000
"""More than a panel has pixels across."""
_WILD = 8
"""A range this many times that of the middle 90% of the values is not drawn whole."""


def plot_windows(
    windows: Any,
    order: Any,
    by: Any,
    asked: Any,
    level: float,
    ax: Axes | None,
    new: NewFigure | None = None,
) -> Figure:
    """A panel for each term that is `asked` for, with a line for each group."""
    known = _terms_in(windows)
    terms, omitted = chosen_terms(known, asked, ax)
    if order is None:
        time = pl.int_range(windows.height, eager=True).alias("row")
    else:
        time = _per_row(windows, order, "order")
    group = pl.zeros(windows.height, eager=True) if by is None else _per_row(windows, by, "by")
    if not (time.dtype.is_numeric() or time.dtype in (pl.Date, pl.Datetime, pl.Duration)):
        raise DataError(f"order= needs numbers or dates, and these have the type {time.dtype}.")
    groups = group.drop_nulls().unique(maintain_order=True)
    drawn = range(min(len(groups), MOST_GROUPS))
    lines = [_in_time_order(group == groups[i : i + 1], time) for i in drawn]
    time, label = _for_axis(time)

    figure, axes = term_panels(ax, (8, 1.2 + 1.9 * len(terms)), (len(terms), 1), new, sharex=True)
    has_bands = is_cut = False
    for rows, name, colour in zip(lines, groups, COLOURS, strict=False):
        own = windows[rows]
        rank = sum(own[f"coef_{term}"].is_not_null().to_numpy().astype(int) for term in known)
        multiple = t_multiples(level, own["n"].to_numpy() - rank)
        for panel, term in zip(axes, terms, strict=True):
            coef = own[f"coef_{term}"].to_numpy()
            margin = own[f"se_{term}"].to_numpy() * multiple
            has_bands |= bool(np.isfinite(margin).any())
            _draw(panel, time[rows].to_numpy(), coef, margin, colour, literal(str(name), 24))
    for panel, term in zip(axes, terms, strict=True):
        is_cut |= _fit_to_most(panel)
        panel.set_title(literal(term, 60), loc="left", fontsize="medium")
        if (limits := panel.get_ylim())[0] < 0 < limits[1]:
            panel.axhline(0, color=MUTED, linewidth=0.8)
    if time.dtype.is_temporal():
        axis = axes[-1].xaxis
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]
    axes[-1].set_xlabel(label)
    if by is not None and lines:
        place: dict[str, Any] = (
            {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {}
        )
        axes[0].legend(title=literal(group.name, 24), fontsize="small", frameon=False, **place)

    caption = ["Each estimate is drawn where its window ends."]
    if has_bands:
        caption.append(f"Bands are {100 * level:g}% confidence intervals for each window alone.")
    if is_cut:
        caption.append("Some extreme values lie off the scale.")
    if len(groups) > MOST_GROUPS:
        caption.append(f"Only the first {MOST_GROUPS} groups are drawn.")
    finish(axes, [*caption, *omitted], ax is None)
    return figure


def _in_time_order(chosen: pl.Series, time: pl.Series) -> pl.Series:
    """The positions of the chosen rows that have a time, from the earliest."""
    rows = (chosen & time.is_not_null()).arg_true()
    return pl.select(pl.lit(rows).sort_by(time[rows], maintain_order=True)).to_series()


def _for_axis(time: pl.Series) -> tuple[pl.Series, str]:
    """The times in a type that Matplotlib draws as they read, and the axis's label."""
    label = literal(time.name)
    if time.dtype == pl.Duration:
        return time.dt.total_seconds(fractional=True), f"{label} (seconds)"
    if time.dtype == pl.Datetime:
        return time.dt.replace_time_zone(None), label
    return time, label


def _terms_in(windows: Any) -> list[str]:
    """The terms that have a coefficient and an error in the frame of a rolling fit."""
    columns = windows.columns if isinstance(windows, pl.DataFrame) else []
    terms = [name.removeprefix("coef_") for name in columns if name.startswith("coef_")]
    terms = [term for term in terms if f"se_{term}" in columns]
    if not terms or "n" not in columns:
        raise OptionError("This draws the frame that fit_rolling returns, with all its columns.")
    return terms


def _per_row(windows: pl.DataFrame, given: Any, role: str) -> pl.Series:
    """The option `role` as a series: a column of the frame, or a value for each of its rows."""
    if isinstance(given, str):
        if given not in windows.columns:
            raise OptionError(
                f"The frame has no column {given!r}. Give the data's own: {role}=data[{given!r}]."
            )
        return windows[given]
    with open_source({role: given}, Wanted((role,))) as source:
        parts = [batch.frame[role] for batch in source.batches()]
    if (count := sum(map(len, parts))) != windows.height:
        raise DataError(f"{role}= has {count:,} values, and the frame {windows.height:,} rows.")
    return pl.concat(parts).alias(str(getattr(given, "name", None) or ""))


def _draw(ax: Axes, time: Array, coef: Array, margin: Array, colour: str, label: str) -> None:
    """Past what the eye can tell apart, each run of rows is drawn as its extremes."""
    lower, upper = coef - margin, coef + margin
    if len(time) > 2 * _MOST_POINTS:
        edges = np.linspace(0, len(time), _MOST_POINTS, endpoint=False).astype(int)
        least, most = np.fmin.reduceat, np.fmax.reduceat
        time = time[edges].repeat(2)
        coef = np.column_stack([least(coef, edges), most(coef, edges)]).ravel()
        lower, upper = least(lower, edges).repeat(2), most(upper, edges).repeat(2)
    ax.fill_between(time, lower, upper, color=colour, alpha=0.18, linewidth=0)
    known = np.isfinite(coef)
    alone = known & ~np.append(False, known[:-1]) & ~np.append(known[1:], False)
    ax.plot(time, coef, ".-", color=colour, linewidth=1.2, markevery=alone.tolist(), label=label)


def _fit_to_most(ax: Axes) -> bool:
    """Keeps a few wild windows, such as the first and shortest, from flattening the rest."""
    bands = (
        np.asarray(path.vertices)[:, 1] for band in ax.collections for path in band.get_paths()
    )
    values = np.concatenate([[], *(line.get_ydata() for line in ax.lines), *bands])
    if not len(values := values[np.isfinite(values)]):
        return False
    low, high = np.quantile(values, [0.05, 0.95])
    if not 0 < _WILD * (high - low) < np.ptp(values):
        return False
    ax.set_ylim(max(values.min(), 2 * low - high), min(values.max(), 2 * high - low))
    return True
