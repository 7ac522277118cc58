"""The data with the fitted curves through it, or else observed against fitted."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from lineal.design import Plan
from lineal.drawing.canvas import COLOURS, INK, MUTED, RULE, literal
from lineal.errors import UnavailableError
from lineal.fitting.options import one_of
from lineal.kernels import Array, dd
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.model.prediction import Interval
from lineal.plots.clouds import draw_cloud
from lineal.plots.curves import Curve, CurveLayout, Reach, curve
from lineal.plots.mixed_plots import draw_level_lines
from lineal.plots.scenes import Scene, robust_kind
from lineal.support.messages import advice, counted, option

dates: Any = matplotlib.dates  # it has no type annotations

_MOST_CURVES = 60
_MOST_RINGS = 200
"""Past so many, they are drawn small."""
_CROWDED = 1_000
"""Over more points than this, a line needs a halo to be seen."""
_UNITS = {"date": "days since 1970", "datetime": "seconds since 1970", "duration": "seconds"}


def response_name(plan: Plan) -> str:
    """The response as it was fitted: ``log(wage)``, not ``wage``."""
    response = plan.responses[0]
    return plan.variables[response.variable].name if response.kind == "linear" else response.name


def response_label(plan: Plan) -> str:
    """For an axis: the response's name, with its unit if it is a time."""
    name = response_name(plan)
    unit = next((_UNITS.get(column.kind) for column in plan.columns if column.name == name), None)
    return literal(name) + (f" ({unit})" if unit else "")


def is_transformed(plan: Plan) -> bool:
    """Whether the response is anything but a column as it stands."""
    return all(column.name != response_name(plan) for column in plan.columns)


def read_band(model: Model, interval: Any) -> Interval:
    """The option ``interval=`` of the fit's picture. One that is asked for must exist."""
    one_of("interval", interval, (None, "confidence", "prediction"))
    if interval is None:
        return "confidence"
    require(Feature.INTERVALS, model.solution)
    layout = CurveLayout.of(model.solution)
    if layout is None or len(layout.levels) > len(COLOURS):
        raise UnavailableError(
            "A band is drawn around a curve, which takes a fit with one numeric predictor and at "
            f"most one category, of up to {len(COLOURS)} levels. "
            + advice("get each row's limits from " + option("predict_frame", text="predict_frame"))
        )
    return interval


def draw_fit(ax: Axes, model: Model, scene: Scene) -> list[str]:
    """Curves through the rows, if the model has a `CurveLayout`. Returns the caption."""
    layout = CurveLayout.of(model.solution)
    if layout is None:
        caption = _draw_observed(ax, model, scene)
    else:
        caption = _draw_curves(ax, model, scene, layout)
    if (aside := scene.sketches.get("set_aside")) is not None and len(aside.x):
        caption.append(_mark_set_aside(ax, scene, layout))
    if is_transformed(model.plan):
        caption.append("The response is on its transformed scale.")
    return caption


def _mark_set_aside(ax: Axes, scene: Scene, layout: CurveLayout | None) -> str:
    """Rings the rows to which a robust fit gives little weight. Returns the caption."""
    cloud = scene.sketches["set_aside"]
    x = cloud.x
    if layout is not None and layout.column.kind in ("date", "datetime"):
        x = date_axis(ax, scene.sketches["reach"].dtype)(x)
    is_crowded = len(x) > _MOST_RINGS
    ax.scatter(
        x,
        cloud.y,
        s=5 if is_crowded else 80,
        facecolors="none",
        edgecolors=COLOURS[3] if is_crowded else INK,
        linewidths=0.3 if is_crowded else 0.9,
        rasterized=is_crowded,
        zorder=2.5,
    )
    rows = counted(int(cloud.counts.sum()), "row")
    return (
        f"{'Pink marks' if is_crowded else 'Rings mark'} the {rows} with under half their weight."
    )


def _draw_least_squares(
    ax: Axes, model: Model, layout: CurveLayout, reach: Reach, place: Any
) -> list[str]:
    """Beside a robust fit, the curves that least squares would give. Returns the caption."""
    solution = model.solution
    if (kind := robust_kind(solution)) is None:
        return []
    response = solution.coding.response.dense(solution.coding.basis.size)[:, 0]
    plain = replace(solution, residual=dd.add(response, dd.promote(-kind.least_squares)))
    for level in np.flatnonzero(reach.counts):
        line = curve(replace(model, solution=plain), layout, reach, int(level), band=None)
        _draw_line(ax, line._replace(x=place(line.x)), MUTED, linewidth=1.3, linestyle="--")
    return ["Least squares is dashed."]


def _draw_observed(ax: Axes, model: Model, scene: Scene) -> list[str]:
    cloud = scene.sketches["fit"]
    caption = draw_cloud(ax, cloud)
    box = cloud.box
    low, high = (box.left, box.right) if box.left < box.right else (box.bottom, box.top)
    ax.plot([low, high], [low, high], color=COLOURS[1], linewidth=1.4, zorder=3)
    name = response_label(model.plan)
    ax.set(xlabel=f"Fitted {name}", ylabel=f"Observed {name}")
    return ["A perfect fit would put every row on the line.", *caption]


def _draw_curves(ax: Axes, model: Model, scene: Scene, layout: CurveLayout) -> list[str]:
    """The rows against the one numeric predictor, with a curve for each level."""
    cloud = scene.sketches["fit"]
    reach: Reach = scene.sketches["reach"]
    present = np.flatnonzero(reach.counts)
    kind = layout.column.kind
    place = date_axis(ax, reach.dtype) if kind in ("date", "datetime") else np.asarray
    colours = [MUTED] * len(layout.levels)
    if layout.group is not None and len(present) > len(COLOURS):
        caption = draw_cloud(ax, cloud, colours, place)
        lead = _draw_thin_lines(ax, model, layout, reach, place)
    else:
        # A level keeps its colour from one set of rows to the next, where the palette allows.
        order = np.arange(len(layout.levels)) if len(layout.levels) <= len(COLOURS) else present
        for level, colour in zip(order, COLOURS, strict=False):
            colours[level] = colour
        caption = draw_cloud(ax, cloud, colours if layout.group else None, place)
        lead = _draw_with_bands(ax, model, layout, scene, colours, place)
        if model.plan.random:
            caption += draw_level_lines(ax, model, layout, reach, place)
        caption += _draw_least_squares(ax, model, layout, reach, place)
    if layout.switch and (others := scene.check.n - int(reach.counts.sum())):
        caption.append(f"Not drawn: {counted(others, 'row')} where {layout.group} is not 0 or 1.")
    unit = " (seconds)" if kind == "duration" else ""
    ax.set(xlabel=literal(layout.column.name) + unit, ylabel=response_label(model.plan))
    if len(present):
        _rein_in(ax, cloud.box.bottom, cloud.box.top)
    return [lead, *caption]


def _draw_thin_lines(ax: Axes, model: Model, layout: CurveLayout, reach: Reach, place: Any) -> str:
    """For more levels than there are colours. Returns the caption."""
    count = np.count_nonzero(reach.counts)
    largest = np.argsort(-reach.counts, kind="stable")[: min(count, _MOST_CURVES)]
    for level in largest:
        line = curve(model, layout, reach, int(level), band=None)
        _draw_line(ax, line._replace(x=place(line.x)), COLOURS[0], linewidth=0.9, alpha=0.6)
    which = "each" if len(largest) == count else f"the {len(largest)} most common"
    return f"A line for {which} of the {count:,} levels of {layout.group}, without bands."


def date_axis(ax: Axes, dtype: Any) -> Callable[[Array], Array]:
    """Labels the horizontal axis with dates, and returns what puts days or seconds on it."""
    zone = getattr(dtype, "time_zone", None) or "UTC"
    ax.xaxis_date(zone)
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(zone, 3, 8))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
    per_day = 86_400 if hasattr(dtype, "time_unit") else 1
    return lambda x: x / per_day + dates.date2num(np.datetime64("1970-01-01"))


def add_legend(ax: Axes, handles: list[Any], names: list[str], title: str) -> None:
    ax.legend(
        handles,
        [literal(name or '""', 24) for name in names],
        title=literal(title, 24),
        loc="best",
        alignment="left",
        handlelength=1.2,
        edgecolor=RULE,
    )


def _draw_with_bands(
    ax: Axes, model: Model, layout: CurveLayout, scene: Scene, colours: list[str], place: Any
) -> str:
    """A curve and its band in each level's colour. Returns the caption."""
    reach: Reach = scene.sketches["reach"]
    band = scene.band if model.estimates.has_errors else None
    present = np.flatnonzero(reach.counts)
    handles = []
    banded = False
    is_crowded = reach.counts.sum() > _CROWDED
    halo = [withStroke(linewidth=3.2, foreground=ax.get_facecolor())] if is_crowded else []
    for level in present:
        line = curve(model, layout, reach, int(level), band)
        line = line._replace(x=place(line.x))
        colour = colours[level] if layout.group else COLOURS[1]
        handles.append(_draw_line(ax, line, colour, linewidth=2, path_effects=halo))
        if line.limits is not None and np.isfinite(line.limits).any():
            banded = True
            ax.fill_between(line.x, *line.limits, color=colour, alpha=0.2, linewidth=0, zorder=3)
    if layout.group is not None:
        add_legend(ax, handles, [layout.levels[level] for level in present], layout.group)
    if banded and band == "prediction":
        of_weight = " of weight 1" if model.selection.weights is not None else ""
        return f"The band is the 95% prediction interval: 19 in 20 new rows{of_weight} fall in it."
    if banded:
        aim = "mean" if model.statistics.has_f else "curve"
        return f"The band is the 95% confidence interval of the {aim}."
    return "There is no confidence band, as this fit has no standard errors."


def _draw_line(ax: Axes, line: Curve, colour: str, **style: Any) -> Any:
    marker = "D" if len(line.x) == 1 else ""
    return ax.plot(line.x, line.y, color=colour, marker=marker, zorder=4, **style)[0]


def _rein_in(ax: Axes, low: float, high: float) -> None:
    """A pole in the curve, or a vast band, must not flatten the data."""
    (bottom, top) = ax.get_ylim()
    room = 3 * (high - low)
    beyond = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
    reaches_data = ((beyond >= low - room) & (beyond <= high + room)).any()
    if room and reaches_data and (bottom < low - room or top > high + room):
        ax.set_ylim(max(bottom, low - room), min(top, high + room))
