"""A panel for each term: what the pictures of many fits and of rolling fits share."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import literal, panels
from lineal.drawing.lettering import mend_labels
from lineal.errors import OptionError
from lineal.messages import did_you_mean, listing
from lineal.plots.clouds import MUTED, RULE

MOST_PANELS = 6
NewFigure = Callable[..., Figure]


def chosen_terms(known: Sequence[str], asked: Any, ax: Axes | None) -> tuple[list[str], list[str]]:
    """The terms to draw, and what a reader must know of the rest."""
    if ax is not None and not isinstance(ax, Axes):
        raise OptionError(f"ax= must be one Matplotlib Axes, not a {type(ax).__name__}.")
    if asked is None:
        slopes = [term for term in known if term != "Intercept"] or list(known)
        is_crowded = len(known) > (MOST_PANELS if ax is None else 1)
        terms = slopes[: MOST_PANELS if ax is None else 1] if is_crowded else list(known)
        rest = [term for term in known if term not in terms]
        return terms, [f"Not drawn: {listing(rest, 4)}."] if rest else []
    terms = [asked] if isinstance(asked, str) else asked
    if not (isinstance(terms, list | tuple) and terms and all(isinstance(t, str) for t in terms)):
        raise OptionError("terms= takes the name of a term, or a list of names. It needs no data.")
    for term in terms:
        if term not in known:
            hint = did_you_mean(term, known)
            raise OptionError(f"There is no term {term!r}.{hint} There are {listing(known, 8)}.")
    if len(terms) > (most := 1 if ax is not None else 4 * MOST_PANELS):
        raise OptionError(f"terms= names {len(terms)} terms, and there is room for {most}.")
    return list(terms), []


def term_panels(
    ax: Axes | None,
    size: tuple[float, float],
    grid: tuple[int, int],
    new: NewFigure | None,
    **sharing: bool,
) -> tuple[Figure, list[Axes]]:
    """The caller's axes, or a grid of them in a `new` figure: by default, one that pyplot shows."""
    if ax is not None:
        figure, axes = panels(ax)
    else:
        if new is None:
            from matplotlib.pyplot import figure as new
        assert new is not None
        figure = new(figsize=size, layout="constrained")
        axes = list(figure.subplots(*grid, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for panel in axes:
        panel.set_axisbelow(True)
        panel.grid(color=RULE, linewidth=0.7)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[:].set_color(MUTED)
        panel.tick_params(color=MUTED, labelsize="small")
    return figure, axes


def finish(axes: Sequence[Axes], caption: Sequence[str], own_figure: bool) -> None:
    """Writes the caption under the panels."""
    figure = axes[0].figure
    room = max(int((figure if own_figure else axes[0]).bbox.width / figure.dpi * 15), 40)
    text = "\n".join(literal(line, room) for line in textwrap.wrap(" ".join(caption), room))
    style: dict[str, Any] = {"fontsize": 8, "color": MUTED}
    if own_figure:
        figure.supxlabel(text, x=0.01, ha="left", **style)
    else:
        below = ("axes fraction", axes[0].xaxis.label)
        axes[0].annotate(text, (0, 0), (0, -7), below, "offset points", va="top", **style)
    for panel in axes:
        mend_labels(panel)
