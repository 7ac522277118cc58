"""`Comparison`: the public face of a table of fits."""

from typing import TYPE_CHECKING, Any

from lineal.errors import OptionError, OutputError
from lineal.fitting.options import read_path
from lineal.pickles import Pickled
from lineal.support.messages import advice, option
from lineal.support.output import PathLike, for_console
from lineal.text import documents
from lineal.text.grid import Grid

if TYPE_CHECKING:
    import polars as pl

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

    __slots__ = ("_grid",)

    def __init__(self, grid: Grid) -> None:
        """Not for users: a `Comparison` comes from `lineal.compare`."""
        self._grid = grid

    def _plain(self) -> dict[str, Any]:
        grid = self._grid
        return {"header": grid.header, "sections": grid.sections, "notes": grid.notes, "labels": 1}

    @classmethod
    def _from_plain(cls, values: dict[str, Any]) -> "Comparison":
        """`labels` counts the columns of names, of which a comparison always has one."""
        return cls(Grid(values["header"], values["sections"], values["notes"]))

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
        for title in titles[1:]:
            while title in names:
                title += "_"
            names.append(title)
        # The row of responses is worth keeping only if they differ.
        telling = [row for row in other_headings if len(set(row[1:])) > 1]
        rows = [*telling, *self._grid.rows]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")

    def to_latex(self) -> str:
        """A ``tabular`` for a document. It needs no package, and looks best with booktabs."""
        return documents.latex(self._grid)

    def to_markdown(self) -> str:
        """A pipe table, with its notes below."""
        return documents.markdown(self._grid)

    def to_html(self) -> str:
        """A table with its own styles, to put in a page."""
        return documents.html(self._grid)

    def save(self, path: PathLike) -> None:
        """Write ``.tex``, ``.md``, ``.html``, ``.txt``, ``.csv``, ``.xlsx`` or ``.parquet``."""
        import polars as pl

        from lineal.text.frame_files import PARQUET, WORKBOOK, write_frames

        name = str(read_path(path)).lower()
        if documents.is_document(name) or name.endswith(".txt"):
            documents.write_document(self._grid, path)
        elif name.endswith(WORKBOOK):
            notes = pl.DataFrame({"term": self.notes}, {"term": pl.String})
            write_frames([pl.concat([self.to_frame(), notes], how="diagonal")], path)
        elif name.endswith((".csv", *PARQUET)):
            write_frames([self.to_frame()], path)
        else:
            raise OutputError(
                f"Cannot tell a table's format from the name {path}. End it in .tex, .md, .html, "
                ".txt, .csv, .xlsx or .parquet."
            )
