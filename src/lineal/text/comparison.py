"""`Comparison`: the public face of a table of fits."""

from typing import TYPE_CHECKING, Any

from lineal.errors import OptionError, OutputError, UnavailableError
from lineal.fitting.options import read_path
from lineal.pickles import Pickled
from lineal.support.messages import advice, option
from lineal.support.output import PathLike, for_console
from lineal.text import documents
from lineal.text.compared_estimates import ComparedEstimates
from lineal.text.grid import Grid, Span

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_FITS = 100
"""A table of more columns than this can be neither read nor printed."""


def check_room(count: int) -> None:
    """Refuse to compare that many fits, if they are too many."""
    if count > _MOST_FITS:
        raise OptionError(
            f"There are {count:,} fits, and a comparison has room for {_MOST_FITS}. "
            + advice(
                "choose fewer", "use " + option("fits_table", text="table()") + " for them all"
            )
        )


class Comparison(Pickled):
    """Fits side by side, from `lineal.compare`. It prints, and a notebook shows it as HTML."""

    __slots__ = ("_estimates", "_grid")

    def __init__(self, grid: Grid, estimates: ComparedEstimates | None = None) -> None:
        """Not for users: a `Comparison` comes from `lineal.compare`."""
        self._grid = grid
        self._estimates = estimates

    def _plain(self) -> dict[str, Any]:
        grid = self._grid
        return {
            "header": grid.header,
            "sections": grid.sections,
            "notes": grid.notes,
            "labels": 1,
            "spans": list(map(tuple, grid.spans)),
            "estimates": self._estimates and self._estimates._asdict(),
        }

    @classmethod
    def _from_plain(cls, values: dict[str, Any]) -> "Comparison":
        """`labels` counts the columns of names, of which a comparison always has one."""
        spans = tuple(Span(*span) for span in values.get("spans", ()))
        grid = Grid(values["header"], values["sections"], values["notes"], spans=spans)
        estimates = values.get("estimates")  # Pickles before version 3 have neither.
        return cls(grid, ComparedEstimates(**estimates) if estimates else None)

    def __repr__(self) -> str:
        return for_console(self._grid.text())

    def _repr_html_(self) -> str:
        return self.to_html()

    @property
    def notes(self) -> list[str]:
        """The lines under the table."""
        return list(self._grid.notes)

    def to_frame(self) -> "pl.DataFrame":
        """The cells as they are shown, all text: ``term``, then a column for each fit."""
        import polars as pl

        titles, *other_headings = self._grid.header
        names = ["term"]
        for title in map(str, titles[1:]):
            while title in names:
                title += "_"
            names.append(title)
        # The row of responses is worth keeping only if they differ.
        telling = [row for row in other_headings if len(set(row[1:])) > 1]
        groups = [("Group", *self._grid.span_headings()[1:])] if self._grid.spans else []
        rows = [tuple(map(str, row)) for row in (*groups, *telling, *self._grid.rows)]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")

    def to_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        """A ``tabular`` for a document. It needs no package, and looks best with booktabs.

        With a `caption` it stands in a numbered ``table``, to which `label` lets the text refer.
        """
        return documents.latex_float(self._grid, caption, label)

    def to_markdown(self) -> str:
        """A pipe table, with its notes below."""
        return documents.markdown(self._grid)

    def to_html(self) -> str:
        """A table with its own styles, to put in a page."""
        return documents.html(self._grid)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the fits' coefficients side by side, with their 95% confidence intervals.

        It shows the table's terms under their labels, but the intercept only if `keep` names it.
        """
        return self._compared().plot(self._grid, ax)

    def _save_plot(self, path: PathLike) -> None:
        """Write the picture, which needs no display."""
        from matplotlib.figure import Figure

        from lineal.plots.choosing import save_figure

        save_figure(self._compared().plot(self._grid, None, Figure), path)

    def _compared(self) -> ComparedEstimates:
        if self._estimates is None:
            raise UnavailableError(
                "This comparison was pickled by an earlier release, which kept only its text. "
                "Compare the fits again."
            )
        return self._estimates

    def save(self, path: PathLike, *, caption: str | None = None, label: str | None = None) -> None:
        """Write ``.tex``, ``.md``, ``.html``, ``.txt``, ``.csv``, ``.xlsx`` or ``.parquet``.

        `caption` and `label` are those of `to_latex`, and so only for ``.tex``.
        """
        import polars as pl

        from lineal.text.frame_files import PARQUET, WORKBOOK, write_frames

        name = str(read_path(path)).lower()
        if caption is not None or label is not None:
            if not name.endswith(".tex"):
                raise OptionError(f"Only a .tex file takes a caption or a label, and not {path}.")
            documents.write_text(self.to_latex(caption=caption, label=label), path)
        elif documents.is_document(name) or name.endswith(".txt"):
            documents.write_document(self._grid, path)
        elif name.endswith(WORKBOOK):
            notes = pl.DataFrame({"term": list(map(str, self.notes))}, {"term": pl.String})
            write_frames([pl.concat([self.to_frame(), notes], how="diagonal")], path)
        elif name.endswith((".csv", *PARQUET)):
            write_frames([self.to_frame()], path)
        else:
            raise OutputError(
                f"Cannot tell a table's format from the name {path}. End it in .tex, .md, .html, "
                ".txt, .csv, .xlsx or .parquet."
            )
