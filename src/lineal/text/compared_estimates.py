"""The numbers behind a table of fits, which it keeps for its picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.errors import UnavailableError
from lineal.support.messages import advice, option
from lineal.text.grid import Grid
from lineal.text.marked import Latex, joined

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lineal.drawing.canvas import NewFigure

_MOST_TERMS = 40


class ComparedEstimates(NamedTuple):
    """The terms to draw, unrounded."""

    terms: list[str]
    """Their labels."""
    values: list[list[list[float]]]
    """For each term and each fit: the estimate, and its 95% limits. NaN where there is none."""
    has_one_response: bool

    def plot(self, grid: Grid, ax: "Axes | None", new: "NewFigure | None" = None) -> "Figure":
        """The fits overlaid, under the titles that they have in the `grid`."""
        from lineal.plots.comparison_plot import Name, draw_comparison

        if not 0 < len(self.terms) <= _MOST_TERMS:
            raise UnavailableError(
                f"A picture has room for 1 to {_MOST_TERMS} terms, and this comparison has "
                f"{len(self.terms):,}. " + advice("choose some with " + option("keep"))
            )

        def names(texts: Sequence[str]) -> list[Name]:
            return [Name(str(t), t.source if isinstance(t, Latex) else None) for t in texts]

        titles = list(grid.header[0][1:])
        for index, heading in enumerate(grid.span_headings()[1:]):
            if heading:
                titles[index] = joined([heading, titles[index]], " ")
        remarks = [] if self.has_one_response else ["The fits have different responses."]
        values = np.array(self.values)
        return draw_comparison(names(self.terms), names(titles), values, remarks, ax, new)
