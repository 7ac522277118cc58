"""What all of lineal's pictures share: where they are drawn, their colours, and safe labels."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.messages import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's palette, which readers with any colour blindness can tell apart."""


def panels(ax: Axes | None, count: int = 1, height: float = 4.5) -> tuple[Figure, list[Axes]]:
    """The caller's axes, alone; or `count` new ones side by side, in a figure that pyplot shows."""
    if ax is not None:
        figure = ax.figure
        while not isinstance(figure, Figure):
            figure = figure.figure
        return figure, [ax]
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(2 + 5 * count, height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: str, longest: int = 40) -> str:
    """A user's name as a label: not mathematics between dollars, nor hidden by an underscore."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")
