"""What all of lineal's pictures share: where they are drawn, their colours, and safe labels."""

import textwrap
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.errors import OptionError
from lineal.support.messages import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's palette, which readers with any colour blindness can tell apart."""


INK = "#1f2933"
"""For text."""
MUTED = "#5f6b76"
"""For axes, captions and lines of reference."""
RULE = "#e4e8ec"
"""For the grid."""


NewFigure = Callable[..., Figure]
"""What makes a figure. `Figure` itself makes one that pyplot does not know, for a file."""


def panels(
    ax: Axes | None, count: int = 1, height: float = 4.5, new: NewFigure | None = None
) -> tuple[Figure, list[Axes]]:
    """The caller's axes, alone; or `count` side by side in a `new` figure, by default pyplot's."""
    if ax is not None:
        figure = ax.figure
        while not isinstance(figure, Figure):
            figure = figure.figure
        return figure, [ax]
    if new is None:
        from matplotlib import pyplot

        new = pyplot.figure
    figure = new(figsize=(2 + 5 * count, height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def require_axes(ax: object) -> None:
    """Refuse an ``ax=`` that is not one Axes, such as the array that ``subplots`` gives."""
    if ax is not None and not isinstance(ax, Axes):
        raise OptionError(f"ax= must be one Matplotlib Axes, not this {type(ax).__name__}.")


def add_grid(ax: Axes) -> None:
    """A faint grid behind the data, within muted axes."""
    ax.set_axisbelow(True)
    ax.grid(color=RULE, linewidth=0.7)
    ax.spines[:].set_color(MUTED)
    ax.tick_params(color=MUTED, labelsize="small")


def write_below(ax: Axes, caption: str) -> None:
    """Puts a caption, already broken into lines, under the label of the horizontal axis."""
    ax.annotate(
        caption,
        xy=(0, 0),
        xycoords=("axes fraction", ax.xaxis.label),
        xytext=(0, -7),
        textcoords="offset points",
        va="top",
        fontsize=8,
        color=MUTED,
    )


def wrapped_caption(text: str, width: int) -> str:
    """The text in lines of at most `width` characters, each of them `literal`."""
    return "\n".join(literal(line, width) for line in textwrap.wrap(text, width))


def literal(text: str, longest: int = 40) -> str:
    """A user's name as a label: not mathematics between dollars, nor hidden by an underscore."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    if text.startswith("_"):  # A legend leaves such a label out.
        text = "\N{ZERO WIDTH SPACE}" + text
    return text.replace("$", r"\$")
