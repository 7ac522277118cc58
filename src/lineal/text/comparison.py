"""`Comparison`: the public face of a table of fits."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from lineal.errors import OutputError
from lineal.fitting.options import read_path
from lineal.output import PathLike, for_console
from lineal.pickles import Pickled
from lineal.text.grid import Grid

if TYPE_CHECKING:
    import polars as pl


class Comparison(Pickled):
    """Fits side by side, from `lineal.compare`. It prints, and a notebook shows it as HTML."""

    __slots__ = ("_grid",)

    def __init__(self, grid: Grid) -> None:
        """Not for users: a `Comparison` comes from `lineal.compare`."""
        self._grid = grid

    def _plain(self) -> dict[str, Any]:
        return asdict(self._grid)

    @classmethod
    def _from_plain(cls, values: dict[str, Any]) -> "Comparison":
        return cls(Grid(**values))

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

        (_, *titles), *others = self._grid.header
        names = ["term"]
        for title in titles:
            while title in names:
                title += "_"
            names.append(title)
        responses = [row for row in others if len(set(row[1:])) > 1]
        rows = [*responses, *self._grid.rows]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")

    def to_latex(self) -> str:
        """A ``tabular`` for a document. It needs no package, and looks best with booktabs."""
        return self._grid.latex()

    def to_markdown(self) -> str:
        """A pipe table, with its notes below."""
        return self._grid.markdown()

    def to_html(self) -> str:
        """A table with its own styles, to put in a page."""
        return self._grid.html()

    def save(self, path: PathLike) -> None:
        """Write ``.tex``, ``.md``, ``.html``, ``.txt``, ``.csv`` or ``.parquet``."""
        from lineal.text import files

        name = str(read_path(path)).lower()
        if files.is_document(name) or name.endswith(".txt"):
            files.write_document(self._grid, path)
        elif name.endswith((".csv", *files.PARQUET)):
            files.write_frames([self.to_frame()], path)
        else:
            raise OutputError(
                f"Cannot tell a table's format from the name {path}. End it in .tex, .md, .html, "
                ".txt, .csv or .parquet."
            )
