"""An average prediction or effect along a predictor, with its band, by group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lineal.drawing.canvas import COLOURS, MUTED, literal
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers import averaged_rows, settings
from lineal.fitting.answers.effects import Answer, Question, read_by
from lineal.formula import as_number
from lineal.model import Model
from lineal.passes import Feed
from lineal.plots.curves import steps_between
from lineal.plots.fit_plot import add_legend, date_axis, is_transformed, response_label
from lineal.support.messages import advice, counted, listing, option

_STEPS = 80
_MOST_LEVELS = 40
_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


class Lines(NamedTuple):
    """What is drawn. Each line has ``x``, ``estimate``, ``lower`` and ``upper``."""

    lines: dict[str, pl.DataFrame]
    legend: str
    """Its title; empty for a single line."""
    title: str
    xlabel: str
    ylabel: str
    caption: list[str]
    is_effect: bool


class _Axis(NamedTuple):
    """The column along the horizontal axis."""

    name: str
    levels: list[str] | None
    """None for a number, and for a column whose values the user gave."""
    reach: dict[tuple[Any, ...], tuple[Any, Any]] | None
    """For a number, each group's own range."""


def collect(model: Model, data: Any, weights: Any, kind: str, choices: Mapping[str, Any]) -> Lines:
    """One pass for the range of the horizontal axis, and one for the averages along it."""
    by = read_by(choices.get("by"))
    is_effect = kind == "effects"
    with averaged_rows.open_rows(model, data, weights, by) as feed:
        question = Question(model, feed, by, choices.get("at"))
        of = _one_name(question, choices.get("of"), kind)
        axis = _set_axis(question, feed, of, choices.get("along"))
        at = dict(question.at)  # `means` takes its own column out
        answer = question.effects(of) if is_effect else question.means(of, pairs=False)
    frame = answer.announced()

    # The frame starts with the columns of `by` and `at`. One may be x; the rest tell lines apart.
    keys = [frame.to_series(i) for i in range(frame.columns.index("column"))]
    if axis.name not in at:
        x = frame["level"]
    elif is_effect:
        x = keys.pop(len(by) + list(at).index(axis.name))
        keys.append(frame["level"].alias(of))
    else:
        values = question.values_of(axis.name, at[axis.name])
        x = values.gather(np.arange(frame.height) % len(values))
    if axis.levels is not None:
        x = x.cast(pl.String)
    keys = [key for i, key in enumerate(keys) if i < len(by) or key.n_unique() > 1]
    table = frame.select(x.alias("x"), "estimate", "lower", "upper")
    lines = _split_into_lines(table, keys, axis, n_groups=len(by))

    title, ylabel, lead = _words(model, answer, of, axis.name, is_effect)
    caption = [lead]
    if by:
        own_range = ", over its own range" if axis.reach else ""
        caption.append(f"Each group averages its own rows{own_range}.")
    held = [f"{name} = {own[0]}" for name, own in at.items() if name != axis.name and len(own) == 1]
    if held:
        caption.append(f"All rows have {listing(held)}.")
    if is_transformed(model.plan):
        caption.append("The response is on its transformed scale.")
    return Lines(
        lines=lines,
        legend=", ".join(key.name for key in keys),
        title=title,
        xlabel=literal(axis.name),
        ylabel=ylabel,
        caption=caption,
        is_effect=is_effect,
    )


def _one_name(question: Question, of: Any, kind: str) -> str:
    names = question.names(of)
    if len(names) != 1:
        raise OptionError(
            f"The {kind} plot is of one column. "
            + advice(f"name one of {listing(names, 8)} with " + option("of"))
        )
    return names[0]


def _set_axis(question: Question, feed: Feed, of: str, along: Any) -> _Axis:
    """Puts the axis's values in the question's `at`, unless they are the levels of `of` itself."""
    name = of if along is None else settings.find_name(along, question.schema, "along")
    if name in question.at:
        return _Axis(name, levels=None, reach=None)
    levels = question.levels([name]).get(name)
    if levels is None:
        reach = averaged_rows.ranges(feed, name, len(question.by))
        question.at[name] = _grid(list(reach.values()), question.schema[name])
        return _Axis(name, levels=None, reach=reach)
    if name != of:
        question.at[name] = list(levels)
    return _Axis(name, levels=list(levels), reach=None)


def _split_into_lines(
    table: pl.DataFrame, keys: list[pl.Series], axis: _Axis, n_groups: int
) -> dict[str, pl.DataFrame]:
    """A line for each combination of the keys, of which the first `n_groups` are from ``by``."""
    rows: dict[tuple[Any, ...], list[int]] = {}
    for i in range(table.height):
        rows.setdefault(tuple(key[i] for key in keys), []).append(i)
    _check_counts(len(rows), len(axis.levels or ()), axis.name)
    lines = {}
    for labels, own_rows in rows.items():
        line = table[own_rows]
        if axis.reach is not None:
            low, high = axis.reach[labels[:n_groups]]
            line = line.filter(line["x"] >= low, line["x"] <= high)
        lines[", ".join(map(str, labels))] = line
    return lines


def _words(
    model: Model, answer: Answer, of: str, along: str, is_effect: bool
) -> tuple[str, str, str]:
    """The title, the label of the vertical axis, and the caption's first sentence."""
    response = response_label(model.plan)
    if not is_effect:
        lead = f"Every row is set to each value of {along}, and the predictions are averaged."
        return f"Prediction along {along}", f"Average predicted {response}", lead
    if of in answer.references:
        levels = answer.frame["level"]
        one = f" = {levels[0]}" if levels.n_unique() == 1 else ""
        lead = f"The average difference of {of}{one} from {of} = {answer.references[of]}."
        return f"Effect of {of}", f"Difference in {response}", lead
    lead = f"The average slope in {of}, with every row set to each value of {along}."
    return f"Effect of {of}", f"Change in {response} per unit", lead


def _grid(reaches: list[tuple[Any, Any]], dtype: pl.DataType) -> list[Any]:
    """Even steps over the whole range, and the ends of each group's own."""
    _check_counts(len(reaches), 0, "")
    ends = pl.Series([end for reach in reaches for end in reach], dtype=dtype)
    numbers = ends.to_physical().cast(pl.Float64).to_numpy()
    grid = pl.Series(steps_between(numbers.min(), numbers.max(), _STEPS, geometric=_STEPS // 2))
    if dtype.is_temporal():
        grid = grid.round().cast(pl.Int64).cast(dtype)
    return pl.concat([grid, ends.cast(grid.dtype)]).unique().sort().to_list()


def _check_counts(lines: int, levels: int, along: str) -> None:
    """Refuse more lines, or more levels along the axis, than can be read."""
    if lines > len(COLOURS):
        raise UnavailableError(
            f"This would be {counted(lines, 'line')}, and {len(COLOURS)} can be told apart. "
            + advice(
                "group more coarsely with " + option("by"), "give fewer values in " + option("at")
            )
        )
    if levels > _MOST_LEVELS:
        raise UnavailableError(
            f"{along} has {levels:,} levels, and an axis has room for {_MOST_LEVELS}. "
            + advice("choose some with " + option("at"))
        )


def draw_lines(ax: Axes, found: Lines) -> list[str]:
    """Curves with bands along a number, or points with bars at levels. Returns the caption."""
    handles = []
    first = next(iter(found.lines.values()))
    dtype = first["x"].dtype
    is_continuous = dtype.is_numeric() or dtype.is_temporal()
    place = date_axis(ax, dtype) if dtype in (pl.Date, pl.Datetime) else np.asarray
    for i, (line, colour) in enumerate(zip(found.lines.values(), COLOURS, strict=False)):
        y, lower, upper = (line[name].to_numpy() for name in ("estimate", "lower", "upper"))
        if is_continuous:
            x = place(line.select(as_number(pl.col("x"), dtype)).to_series().to_numpy())
            y, lower, upper, x = (values[np.argsort(x)] for values in (y, lower, upper, x))
            ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
            handles += ax.plot(x, y, color=colour, linewidth=2, marker="o" * (len(x) == 1))
        else:
            # Each line's points are a little aside from the others'.
            x = np.arange(line.height) + (i - (len(found.lines) - 1) / 2) * 0.1
            ax.vlines(x, lower, upper, color=colour, linewidth=1.6)
            handles += ax.plot(x, y, "o", color=colour)
    if not is_continuous:
        labels = [literal(str(label), 24) for label in first["x"]]
        is_crowded = len(labels) * max(map(len, labels)) > 60
        ax.set_xticks(range(len(labels)), labels, **(_SLANTED if is_crowded else {}))
        ax.set_xlim(-0.5, len(labels) - 0.5)
    if found.is_effect:
        ax.axhline(0, color=MUTED, linewidth=0.8)
    if found.legend:
        add_legend(ax, handles, list(found.lines), found.legend)
    ax.set(xlabel=found.xlabel + " (seconds)" * (dtype == pl.Duration), ylabel=found.ylabel)
    if not any(line["lower"].count() for line in found.lines.values()):
        return [*found.caption, "There are no intervals, as this fit has no standard errors."]
    return [
        *found.caption,
        f"{'Bands' if is_continuous else 'Lines'} are 95% confidence intervals.",
    ]
