"""An average prediction or effect along a predictor, with its band, by group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lineal.drawing.canvas import COLOURS, literal
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers import averaged_rows, settings
from lineal.fitting.answers.effects import Question, read_by
from lineal.formula import as_number
from lineal.messages import advice, counted, listing, option
from lineal.model import Model
from lineal.plots.clouds import MUTED
from lineal.plots.fit_plot import add_legend, date_axis, is_transformed, response_label

_STEPS = 80
_MOST_LEVELS = 40


class Lines(NamedTuple):
    """What is drawn. Each line has ``x``, ``estimate``, ``lower`` and ``upper``."""

    lines: dict[str, pl.DataFrame]
    legend: str
    title: str
    xlabel: str
    ylabel: str
    caption: list[str]
    is_effect: bool


def collect(model: Model, data: Any, weights: Any, kind: str, choices: Mapping[str, Any]) -> Lines:
    """One pass for the range of the horizontal axis, and one for the averages along it."""
    by, is_effect = read_by(choices.get("by")), kind == "effects"
    with averaged_rows.open_rows(model, data, weights, by) as feed:
        question = Question(model, feed, by, choices.get("at"))
        names = question.names(choices.get("of"))
        if len(names) != 1:
            raise OptionError(
                f"The {kind} plot is of one column. "
                + advice(f"name one of {listing(names, 8)} with " + option("of"))
            )
        [of], along = names, choices.get("along")
        along = of if along is None else settings.find_name(along, question.schema, "along")
        levels = None if along in question.at else question.levels([along]).get(along)
        reach = None
        if levels is None and along not in question.at:
            reach = averaged_rows.ranges(feed, along, len(by))
            question.at[along] = _grid(list(reach.values()), question.schema[along])
        elif levels is not None and along != of:
            question.at[along] = list(levels)
        on_levels = levels is not None and along == of
        fixed = {name: values for name, values in question.at.items() if name != along}
        place = len(by) + list(question.at).index(along) if not on_levels else -1
        given = question.at.get(along)
        answer = question.effects(of) if is_effect else question.means(of, False)
    frame = answer.announced()
    if is_effect and not on_levels:
        x = frame.to_series(place)
    elif on_levels:
        x = frame["level"]
    else:
        own = question.values_of(along, given or [])
        x = own.gather(np.arange(frame.height) % len(own))
    if levels is not None:
        x = x.cast(pl.String)

    keys = [frame.to_series(i) for i in range(frame.columns.index("column"))]
    keys = [key for i, key in enumerate(keys) if not (is_effect and i == place)]
    contrasts = frame["level"].alias(of) if is_effect and not on_levels else None
    if contrasts is not None and contrasts.n_unique() > 1:
        keys.append(contrasts)
    shown = [i for i, key in enumerate(keys) if i < len(by) or key.n_unique() > 1]
    table = frame.select(x.alias("x"), "estimate", "lower", "upper")
    rows: dict[tuple[Any, ...], list[int]] = {}
    for i in range(frame.height):
        rows.setdefault(tuple(keys[k][i] for k in shown), []).append(i)
    _check_counts(len(rows), 0 if levels is None else len(levels), along)
    lines = {}
    for key, own_rows in rows.items():
        line = table[own_rows]
        if reach is not None:
            low, high = reach[key[: len(by)]]
            line = line.filter(line["x"] >= low, line["x"] <= high)
        lines[", ".join(map(str, key))] = line

    response = response_label(model.plan)
    if not is_effect:
        title, ylabel = f"Prediction along {along}", f"Average predicted {response}"
        caption = [f"Every row is set to each value of {along}, and the predictions are averaged."]
    elif of in answer.references:
        title, ylabel = f"Effect of {of}", f"Difference in {response}"
        one = f" = {frame['level'][0]}" if frame["level"].n_unique() == 1 else ""
        caption = [f"The average difference of {of}{one} from {of} = {answer.references[of]}."]
    else:
        title, ylabel = f"Effect of {of}", f"Change in {response} per unit"
        caption = [f"The average slope in {of}, with every row set to each value of {along}."]
    if by:
        caption.append(
            "Each group averages its own rows" + ", over its own range" * bool(reach) + "."
        )
    if held := [f"{name} = {values[0]}" for name, values in fixed.items() if len(values) == 1]:
        caption.append(f"All rows have {listing(held)}.")
    if is_transformed(model.plan):
        caption.append("The response is on its transformed scale.")
    legend = ", ".join(keys[k].name for k in shown)
    return Lines(lines, legend, title, literal(along), ylabel, caption, is_effect)


def _grid(reaches: list[tuple[Any, Any]], dtype: pl.DataType) -> list[Any]:
    """Even steps over the whole range, and the ends of each group's own."""
    _check_counts(len(reaches), 0, "")
    ends = pl.Series([end for reach in reaches for end in reach], dtype=dtype)
    numbers = ends.to_physical().cast(pl.Float64).to_numpy()
    low, high = numbers.min(), numbers.max()
    steps = np.linspace(low, high, _STEPS)
    if low > 0 and high / 30 > low:  # log(x) and 1/x bend within the first even step
        steps = np.append(steps, np.geomspace(low, high, _STEPS // 2))
    grid = pl.Series(steps)
    if dtype.is_temporal():
        grid = grid.round().cast(pl.Int64).cast(dtype)
    return pl.concat([grid, ends.cast(grid.dtype)]).unique().sort().to_list()


def _check_counts(lines: int, levels: int, along: str) -> None:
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
    handles, first = [], next(iter(found.lines.values()))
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
            x = np.arange(line.height) + (i - (len(found.lines) - 1) / 2) * 0.1
            ax.vlines(x, lower, upper, color=colour, linewidth=1.6)
            handles += ax.plot(x, y, "o", color=colour)
    if not is_continuous:
        labels = [literal(str(label), 24) for label in first["x"]]
        is_crowded = len(labels) * max(map(len, labels)) > 60
        slant: Any = (
            {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        )
        ax.set_xticks(range(len(labels)), labels, **slant)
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
