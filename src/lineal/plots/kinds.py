"""Pictures of a fit: chooses the kind, reads the rows once, and frames the drawing."""

import re
import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import literal, panels
from lineal.drawing.lettering import mend_labels
from lineal.errors import OptionError, UnavailableError
from lineal.messages import did_you_mean, printable
from lineal.model import Model
from lineal.output import PathLike, check_output, replacing
from lineal.plots import picturing, residual_plots
from lineal.plots.clouds import MUTED, RULE
from lineal.plots.coefficient_plot import coefficient_height, draw_coefficients
from lineal.plots.fit_plot import draw_fit
from lineal.plots.picturing import Scene

TITLES = {
    "fit": "The fit",
    "residuals": "Residuals against fitted",
    "qq": "Normal Q-Q",
    "scale_location": "Scale-location",
    "leverage": "Residuals against leverage",
    "coefficients": "Coefficients",
}
_FROM_ROWS = {
    "fit": draw_fit,
    "residuals": residual_plots.draw_residuals,
    "qq": residual_plots.draw_qq,
    "scale_location": residual_plots.draw_scale_location,
    "leverage": residual_plots.draw_leverage,
}
_SPELLINGS = {
    spelling: kind
    for kind in TITLES
    for spelling in (kind.replace("_", ""), kind.replace("_", "").removesuffix("s"))
} | {"fitted": "fit", "resid": "residuals", "coef": "coefficients", "coefs": "coefficients"}
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def plot(
    model: Model, data: Any, kind: str = "fit", ax: Axes | None = None, weights: Any = None
) -> Figure:
    kind, scene = _read_kind(kind), None
    if ax is not None and not isinstance(ax, Axes):
        raise OptionError(f"ax= must be one Matplotlib Axes, not a {type(ax).__name__}.")
    if reason := picturing.refusal(model.solution, kind):
        raise UnavailableError(f"There is no {kind} plot. " + reason)
    if kind in _FROM_ROWS:
        if data is None:
            raise OptionError(
                f'A fit keeps no rows, so this plot needs them: plot(data, kind="{kind}"). Only '
                'kind="coefficients" needs none.'
            )
        with picturing.open_rows(model, data, weights, [kind]) as feed:
            scene = picturing.collect(model, feed, [kind])
    height = 0.6 + coefficient_height(model) if kind == "coefficients" else 4.8
    figure, (panel,) = panels(ax, height=height)
    _draw_framed(panel, model, scene, kind)
    return figure


def check_plot_path(path: PathLike) -> None:
    """Refuse a path whose format is not known, or that cannot be written."""
    if _format(path) not in _FORMATS:
        raise OptionError(
            f"Cannot tell a picture's format from the name {printable(str(path))}. End it with "
            f"one of {', '.join('.' + name for name in _FORMATS)}."
        )
    check_output(path)


def save_plot(model: Model, data: Any, path: PathLike, weights: Any = None) -> None:
    """Write the picture of the fit, in the format that the suffix names. It needs no display."""
    check_plot_path(path)
    with picturing.open_rows(model, data, weights, ["fit"]) as feed:
        check_output(path, feed.paths)
        scene = picturing.collect(model, feed, ["fit"])
    figure, ax = sheet(7, 4.8)
    _draw_framed(ax, model, scene, "fit")
    with replacing(path) as scratch, scratch.open("wb") as file:
        figure.savefig(file, format=_format(path), dpi=160)


def sheet(width: float, height: float) -> tuple[Figure, Axes]:
    """A figure that pyplot does not know of."""
    figure = Figure((width, height), layout="constrained")
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return figure, ax


def draw(ax: Axes, model: Model, scene: Scene | None, kind: str) -> str:
    """Draw one kind of picture, without a title. Returns its caption, as plain text."""
    ax.set_axisbelow(True)
    ax.grid(color=RULE, linewidth=0.7)
    ax.spines[:].set_color(MUTED)
    ax.tick_params(color=MUTED, labelsize="small")
    if scene is None or kind == "coefficients":
        return " ".join(draw_coefficients(ax, model))
    caption = _FROM_ROWS[kind](ax, model, scene)
    if scene.unpredicted:
        caption.append(f"Rows that the fit cannot predict are not drawn: {scene.unpredicted:,}.")
    return " ".join(caption)


def _draw_framed(ax: Axes, model: Model, scene: Scene | None, kind: str) -> None:
    caption = draw(ax, model, scene, kind)
    if scene is not None:
        count = scene.check.n
        unused = f", and {scene.unused:,} left out" if scene.unused else ""
        caption = f"{count:,} row{'s' * (count != 1)}{unused}. {caption}"
    # About as many characters as span the axes, which in a caller's grid may be narrow.
    room = max(int(ax.bbox.width / ax.figure.dpi * (12 if scene is None else 17)), 40)
    title = " ".join(model.plan.formula.split()) if kind == "fit" else TITLES[kind]
    ax.set_title(literal(title, max(room * 2 // 3, 30)), loc="left", fontsize="large", pad=10)
    ax.annotate(
        "\n".join(literal(line, room) for line in textwrap.wrap(printable(caption), room)),
        (0, 0),
        (0, -7),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        va="top",
        fontsize=8,
        color=MUTED,
    )
    mend_labels(ax)


def _read_kind(kind: object) -> str:
    if found := _SPELLINGS.get(re.sub(r"[\s_-]", "", str(kind)).lower()):
        return found
    raise OptionError(
        f"kind={kind!r} is not known.{did_you_mean(str(kind), TITLES)} Choose one of "
        f"{', '.join(TITLES)}."
    )


def _format(path: PathLike) -> str:
    return Path(path).suffix.lower().removeprefix(".")
