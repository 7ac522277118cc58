"""The kinds of picture of one fit: chooses one, reads the rows for it once, and frames it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import (
    NewFigure,
    add_grid,
    literal,
    panels,
    require_axes,
    wrapped_caption,
    write_below,
)
from lineal.drawing.lettering import mend_labels
from lineal.drawing.ticks import space_ticks
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers.importance import importance
from lineal.model import Model
from lineal.model.coefficients import choose_terms
from lineal.plots import answer_plots, residual_plots, scenes
from lineal.plots.answer_plots import Lines
from lineal.plots.coefficient_plot import coefficient_height, draw_coefficients
from lineal.plots.event_plot import draw_event, require_averages
from lineal.plots.fit_plot import draw_fit, read_band
from lineal.plots.importance_plot import draw_importance, importance_height
from lineal.plots.mixed_plots import plot_random_effects
from lineal.plots.penalty_path import plot_path
from lineal.plots.scenes import Scene
from lineal.solvers.history import draw_history
from lineal.solvers.subsets.shapley import Shares
from lineal.support.messages import counted, did_you_mean, option, printable
from lineal.support.output import PathLike, check_output, replacing


def plot_convergence(model: Model, ax: Axes | None, new: NewFigure | None = None) -> Figure:
    """An iterative solver's course, titled with how it ended."""
    info = model.solution.info
    outcome = "converged" if info.converged else "not converged"
    title = f"{info.name}: {outcome} at {info.history.unit} {info.iterations:,}"
    return draw_history(info.history, ax, title, new)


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
_CHOICES = {
    "fit": ("interval",),
    "coefficients": ("terms",),
    "event": ("terms",),
    "importance": (),
    "effects": ("of", "along", "by", "at"),
    "means": ("of", "by", "at"),
}
"""The options that only some kinds take."""
_OWN_FIGURES = {
    "convergence": plot_convergence,
    "path": plot_path,
    "random_effects": plot_random_effects,
}
"""These make their own figure, since it may have several panels."""
_KINDS = (*TITLES | _CHOICES, *_OWN_FIGURES)
_SPELLINGS = {
    **{kind.replace("_", ""): kind for kind in _KINDS},
    **{kind.replace("_", "").removesuffix("s"): kind for kind in _KINDS},
    "fitted": "fit",
    "loss": "convergence",
    "resid": "residuals",
    "coef": "coefficients",
    "coefs": "coefficients",
    "prediction": "means",
    "predictions": "means",
    "ranef": "random_effects",
    "random": "random_effects",
    "caterpillar": "random_effects",
    "eventstudy": "event",
}
"""What a user may call each kind, in lower case and without spaces, hyphens or underscores."""
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")

Subject = Scene | Lines | Shares | list[str] | None
"""What a picture shows: rows, an answer, shares of R², or the named coefficients (None for all)."""


def plot(
    model: Model, data: Any, kind: str, ax: Axes | None, weights: Any, choices: Mapping[str, Any]
) -> Figure:
    """The picture of `Fit.plot`. `choices` has the options that only some kinds take."""
    kind = read_kind(kind)
    require_axes(ax)
    subject = _subject(model, data, kind, weights, choices)
    if kind in _OWN_FIGURES:
        return _OWN_FIGURES[kind](model, ax)
    figure, (panel,) = panels(ax, height=_height(model, subject, kind))
    _draw_framed(panel, model, subject, kind)
    return figure


def _subject(
    model: Model,
    data: Any,
    kind: str,
    weights: Any,
    choices: Mapping[str, Any],
    path: PathLike | None = None,
) -> Subject:
    """What the picture will show, read from the rows if it needs them.

    `path` is where the picture will go, which must not be one of the files that are read.
    """
    for name, value in choices.items():
        if value is not None and name not in _CHOICES.get(kind, ()):
            first, *more = (option("kind", k) for k, names in _CHOICES.items() if name in names)
            takers = first + (" or " + more[0] if more else "")
            raise OptionError(option(name) + " is for " + takers + f", not for the {kind} plot.")
    if reason := scenes.refusal(model.solution, kind):
        raise UnavailableError(f"There is no {kind} plot. " + reason)
    if kind == "importance":
        return importance(model)
    if not needs_rows(kind):
        terms = choices.get("terms")
        chosen = None if terms is None else choose_terms([model.estimates], terms, "terms") or None
        if kind == "event":
            require_averages(model, chosen)
        return chosen
    if data is None:
        raise OptionError(
            f'A fit keeps no rows, so this plot needs them: plot(data, kind="{kind}"). Only '
            'kind="coefficients" needs none.'
        )
    if kind not in _FROM_ROWS:
        return answer_plots.collect(model, data, weights, kind, choices)
    band = read_band(model, choices.get("interval"))
    with scenes.open_rows(model, data, weights, [kind]) as feed:
        if path is not None:
            check_output(path, feed.paths)
        return replace(scenes.collect(model, feed, [kind]), band=band)


def needs_rows(kind: str) -> bool:
    return kind in _FROM_ROWS or kind in ("means", "effects")


def title_of(kind: str) -> str:
    return (TITLES | {"event": "Event study", "importance": "Shares of R²"})[kind]


def check_plot_path(path: PathLike) -> None:
    """Refuse a path whose format is not known, or that cannot be written."""
    if _format(path) not in _FORMATS:
        raise OptionError(
            f"Cannot tell a picture's format from the name {printable(str(path))}. End it with "
            f"one of {', '.join('.' + name for name in _FORMATS)}."
        )
    check_output(path)


def save_plot(
    model: Model, data: Any, path: PathLike, kind: str = "fit", choices: Mapping[str, Any] = {}
) -> None:
    """Write a picture, in the format that the suffix names. It needs no display."""
    check_plot_path(path)
    subject = _subject(model, data, kind, None, choices, path)
    if kind in _OWN_FIGURES:
        save_figure(_OWN_FIGURES[kind](model, None, Figure), path)
        return
    figure, ax = sheet(7, _height(model, subject, kind))
    _draw_framed(ax, model, subject, kind)
    save_figure(figure, path)


def _height(model: Model, subject: Subject, kind: str) -> float:
    """In inches."""
    if kind == "importance":
        return importance_height(model)
    if kind != "coefficients":
        return 4.8
    return 0.6 + coefficient_height(model, subject if isinstance(subject, list) else None)


def save_figure(figure: Figure, path: PathLike) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        figure.savefig(file, format=_format(path), dpi=160)


def sheet(width: float, height: float) -> tuple[Figure, Axes]:
    """A figure of that many inches which pyplot does not know, so that it needs no display."""
    figure = Figure((width, height), layout="constrained")
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return figure, ax


def draw(ax: Axes, model: Model, subject: Subject, kind: str) -> str:
    """Draw one kind of picture, without a title. Returns its caption, as plain text."""
    add_grid(ax)
    if isinstance(subject, Lines):
        caption = answer_plots.draw_lines(ax, subject)
    elif isinstance(subject, Shares):
        caption = draw_importance(ax, model, subject)
    elif not isinstance(subject, Scene):
        caption = (draw_event if kind == "event" else draw_coefficients)(ax, model, subject)
    else:
        caption = _FROM_ROWS[kind](ax, model, subject)
        if count := subject.unpredicted:
            caption.append(f"Not drawn: {counted(count, 'row')} that the fit cannot predict.")
    space_ticks(ax)
    return " ".join(caption)


def _draw_framed(ax: Axes, model: Model, subject: Subject, kind: str) -> None:
    """Draws the picture with its title above and its caption below."""
    caption = draw(ax, model, subject, kind)
    if isinstance(subject, Scene):
        unused = f", and {subject.unused:,} left out" if subject.unused else ""
        caption = f"{counted(subject.check.n, 'row')}{unused}. {caption}"
    if isinstance(subject, Lines):
        title = subject.title
    else:
        title = " ".join(model.plan.formula.split()) if kind == "fit" else title_of(kind)
    # About as many characters as span the axes, which in a caller's grid may be narrow.
    per_inch = 12 if kind in ("coefficients", "importance") else 17  # Names take some room.
    room = max(int(ax.bbox.width / ax.figure.dpi * per_inch), 40)
    ax.set_title(literal(title, max(room * 2 // 3, 30)), loc="left", fontsize="large", pad=10)
    write_below(ax, wrapped_caption(printable(caption), room))
    mend_labels(ax)


def read_kind(kind: object) -> str:
    """The kind's name, from any of its spellings."""
    if found := _SPELLINGS.get(re.sub(r"[\s_-]", "", str(kind)).lower()):
        return found
    raise OptionError(
        option("kind", kind) + f" is not known.{did_you_mean(str(kind), _KINDS)} Choose one of "
        f"{', '.join(_KINDS)}."
    )


def _format(path: PathLike) -> str:
    return Path(path).suffix.lower().removeprefix(".")
