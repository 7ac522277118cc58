"""A panel for each term: what the pictures of many fits and of rolling fits share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import (
    MUTED,
    NewFigure,
    add_grid,
    panels,
    require_axes,
    wrapped_caption,
    write_below,
)
from lineal.drawing.lettering import mend_labels
from lineal.errors import OptionError
from lineal.support.messages import did_you_mean, listing

MOST_PANELS = 6
"""Unless the user names the terms."""
_CHARACTERS_PER_INCH = 15


def chosen_terms(known: Sequence[str], asked: Any, ax: Axes | None) -> tuple[list[str], list[str]]:
    """The terms to draw, and what a reader must know of the rest."""
    require_axes(ax)
    if asked is None:
        slopes = [term for term in known if term != "Intercept"] or list(known)
        room = MOST_PANELS if ax is None else 1
        terms = slopes[:room] if len(known) > room else list(known)
        rest = [term for term in known if term not in terms]
        return terms, [f"Not drawn: {listing(rest, 4)}."] if rest else []
    terms = [asked] if isinstance(asked, str) else asked
    if not (isinstance(terms, list | tuple) and terms and all(isinstance(t, str) for t in terms)):
        raise OptionError("terms= takes the name of a term, or a list of names. It needs no data.")
    for term in terms:
        if term not in known:
            hint = did_you_mean(term, known)
            raise OptionError(f"There is no term {term!r}.{hint} There are {listing(known, 8)}.")
    most = 4 * MOST_PANELS if ax is None else 1
    if len(terms) > most:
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
        add_grid(panel)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def finish(axes: Sequence[Axes], caption: Sequence[str], own_figure: bool) -> None:
    """Writes the caption under the panels."""
    figure = axes[0].figure
    inches = (figure if own_figure else axes[0]).bbox.width / figure.dpi
    text = wrapped_caption(" ".join(caption), max(int(inches * _CHARACTERS_PER_INCH), 40))
    if own_figure:
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8, color=MUTED)
    else:
        write_below(axes[0], text)
    for panel in axes:
        mend_labels(panel)
