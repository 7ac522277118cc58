"""`Grid`: a table of text, and the one place where columns are aligned for a console."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.cells import cell_len

from lineal.support.messages import printable
from lineal.text.figures import PaddedCell, padded_figures
from lineal.text.wrapping import WIDTH, wrapped

Row = tuple[str, ...]
Alignment = Literal["left", "right", "figures"]
"""A column of figures is centred, with its decimal points one below another."""

GAP = 2
"""The spaces between two columns."""
NARROWEST_RULED = 3
"""The least width of a column under a rule. Markdown's rule, ``:-:``, needs that much."""


class Span(NamedTuple):
    """A heading over some neighbouring columns."""

    heading: str
    columns: int


@dataclass(frozen=True)
class Grid:
    """Rows of plain text. `text.documents` writes it as Markdown, HTML or LaTeX.

    >>> grid = Grid.of_rows([("term", "n"), ("x", "1,000")], ["left", "right"])
    >>> grid.lines()
    ['term      n', 'x     1,000']
    """

    header: tuple[Row, ...]
    sections: tuple[tuple[Row, ...], ...]
    """Runs of rows, which `text` and the documents set apart by rules."""
    notes: tuple[str, ...] = ()
    """What stands under the table."""
    alignments: tuple[Alignment, ...] = ("left",)
    """Those of the first columns. Any others hold figures."""
    spans: tuple[Span, ...] = ()
    """Headings above the header. If there are any, they cover every column but the first."""

    @classmethod
    def of_rows(cls, rows: Iterable[Sequence[str]], alignments: Iterable[Alignment]) -> "Grid":
        """A simple listing, in which any headings are just the first row."""
        return cls(header=(), sections=(tuple(map(tuple, rows)),), alignments=tuple(alignments))

    @property
    def rows(self) -> list[Row]:
        """All but the header's."""
        return [row for section in self.sections for row in section]

    def alignment(self, column: int) -> Alignment:
        return self.alignments[column] if column < len(self.alignments) else "figures"

    def spanned(self) -> list[tuple[str, range]]:
        """Each span's heading, and the positions of its columns."""
        found = []
        start = 1
        for heading, columns in self.spans:
            found.append((heading, range(start, start + columns)))
            start += columns
        return found

    def span_headings(self) -> Row:
        """The spans as a row, for a format that cannot join cells. Empty if there are none."""
        headings = [heading for heading, columns in self.spans for _ in range(columns)]
        return ("", *headings) if headings else ()

    def widths(self) -> list[int]:
        """The room that each column needs on a console."""
        return _widths(self._written(printable))

    def lines(self, *, gap: int = GAP, widths: Sequence[int] | None = None) -> list[str]:
        """A line for each row, with no rules or notes.

        If `widths` are given, a cell that is too wide pushes the rest of its row to the right.
        """
        blocks = self.aligned(widths=widths)
        return [(" " * gap).join(row).rstrip() for block in blocks for row in block]

    def text(self) -> str:
        """The whole table, with a rule under the header and each section, and then the notes."""
        widths = self._widths_under_spans()
        blocks = self.aligned(widths=widths)
        separator = " " * GAP
        rule = "-" * cell_len(separator.join(blocks[0][0]))
        lines = self._span_lines(widths)
        for block in blocks:
            lines += [separator.join(row).rstrip() for row in block]
            lines.append(rule)
        for note in self.notes:
            lines += wrapped(note, width=max(len(rule), WIDTH))
        return "\n".join(lines)

    def aligned(
        self,
        escape: Callable[[str], str] = printable,
        *,
        widths: Sequence[int] | None = None,
        narrowest: int = 0,
    ) -> list[list[Row]]:
        """The header and then each section, with every cell filled out to its column's width."""
        blocks = self._written(escape)
        if widths is None:
            widths = [max(width, narrowest) for width in _widths(blocks)]
        alignments = list(map(self.alignment, range(len(widths))))
        return [[tuple(map(_filled, row, widths, alignments)) for row in block] for block in blocks]

    def padded_sections(self) -> list[list[tuple[PaddedCell, ...]]]:
        """The sections, with each figure padded so that the points in its column line up."""
        columns = []
        for index, cells in enumerate(zip(*self.rows, strict=True)):
            if self.alignment(index) == "figures":
                columns.append(padded_figures(cells))
            else:
                columns.append([PaddedCell("", cell, "") for cell in cells])
        rows = zip(*columns, strict=True)
        return [[next(rows) for _ in section] for section in self.sections]

    def _widths_under_spans(self) -> list[int]:
        """Columns that are too narrow for the heading over them share what is lacking."""
        widths = [max(width, NARROWEST_RULED) for width in self.widths()]
        for heading, columns in self.spanned():
            lacking = max(cell_len(printable(heading)) - _room(widths, columns), 0)
            for column in columns:
                widths[column] += math.ceil(lacking / len(columns))
        return widths

    def _span_lines(self, widths: Sequence[int]) -> list[str]:
        """The spans' headings, and a rule under each."""
        if not self.spans:
            return []
        headings = [" " * widths[0]]
        rules = [" " * widths[0]]
        for heading, columns in self.spanned():
            room = _room(widths, columns)
            headings.append(_filled(printable(heading), room, "figures"))
            rules.append(("-" if heading.strip() else " ") * room)
        return [(" " * GAP).join(cells).rstrip() for cells in (headings, rules)]

    def _written(self, escape: Callable[[str], str]) -> list[list[Row]]:
        """The header and then each section, escaped, with spaces for the padding of figures."""

        def written(cell: PaddedCell) -> str:
            return " " * len(cell.before) + escape(cell.text) + " " * len(cell.after)

        blocks = [[tuple(map(escape, row)) for row in self.header]]
        for section in self.padded_sections():
            blocks.append([tuple(map(written, row)) for row in section])
        return blocks


def _widths(blocks: list[list[Row]]) -> list[int]:
    rows = [row for block in blocks for row in block]
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _room(widths: Sequence[int], columns: range) -> int:
    """The width of some neighbouring columns, with the gaps between them."""
    return sum(widths[column] for column in columns) + GAP * (len(columns) - 1)


def _filled(cell: str, width: int, alignment: Alignment) -> str:
    room = max(width - cell_len(cell), 0)
    before = {"left": 0, "figures": room // 2, "right": room}[alignment]
    return " " * before + cell + " " * (room - before)
