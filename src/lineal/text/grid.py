"""A table of text and figures, written for a console, Markdown, HTML or LaTeX."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from lineal.messages import printable
from lineal.text.escaping import latex_text, markdown_text
from lineal.text.summary import WIDTH, wrapped

_FIGURE = re.compile(r"(\(?-?[\d,]+)((?:\.\d+)?(?:e-?\d+)?\)?\**)")
"""What stands before the decimal point, and the rest."""
_RULES = "".join(rf"\providecommand{{\{at}rule}}{{\hline}}" for at in ("top", "mid", "bottom"))

Row = tuple[str, ...]
Padded = tuple[str, str, str]
"""A cell, between characters that are not shown but take up room."""


@dataclass(frozen=True)
class Grid:
    """Plain text throughout. The first `labels` columns are names; the rest align their figures."""

    header: tuple[Row, ...]
    sections: tuple[tuple[Row, ...], ...]
    notes: tuple[str, ...] = ()
    labels: int = 1

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section]

    def _padded(self) -> Iterator[list[list[Padded]]]:
        """The sections, with each figure padded by the characters that others in its column have.

        All the figures of a column then have one width in any font, and their points line up.
        """
        sides = [(Counter[str](), Counter[str]()) for _ in self.header[0]]
        fractional = {j for row in self.rows for j, cell in enumerate(row) if "." in cell}

        def halves(j: int, cell: str) -> list[Counter[str]]:
            # Among fractions a count is centred, as aligning it would push them all aside.
            found = _FIGURE.fullmatch(cell) if "." in cell or j not in fractional else None
            found = found if j >= self.labels else None
            return [Counter(re.sub(r"\d", "0", half)) for half in found.groups()] if found else []

        for row in self.rows:
            for j, cell in enumerate(row):
                for most, own in zip(sides[j], halves(j, cell), strict=False):
                    most |= own

        def padded(j: int, cell: str) -> Padded:
            own = zip(sides[j], halves(j, cell), strict=False)
            left, right = ["".join((most - half).elements()) for most, half in own] or ("", "")
            return left, cell, right

        for section in self.sections:
            yield [[padded(j, cell) for j, cell in enumerate(row)] for row in section]

    def _lines(self, escape: Callable[[str], str]) -> list[list[list[str]]]:
        """The header and each section, as cells of equal width."""
        blocks = [[[escape(cell) for cell in row] for row in self.header]]
        blocks += [
            [[" " * len(a) + escape(cell) + " " * len(b) for a, cell, b in row] for row in section]
            for section in self._padded()
        ]
        columns = zip(*(row for block in blocks for row in block), strict=True)
        widths = [max(3, *map(cell_len, column)) for column in columns]

        def fitted(j: int, cell: str) -> str:
            room = widths[j] - cell_len(cell)
            before = 0 if j < self.labels else room // 2
            return " " * before + cell + " " * (room - before)

        return [[[fitted(j, c) for j, c in enumerate(row)] for row in block] for block in blocks]

    def text(self) -> str:
        blocks = [["  ".join(row) for row in block] for block in self._lines(printable)]
        rule = "-" * cell_len(blocks[0][0])
        lines = [line.rstrip() for block in blocks for line in (*block, rule)]
        width = max(len(rule), WIDTH)
        return "\n".join([*lines, *(x for note in self.notes for x in wrapped(note, "", width))])

    def markdown(self) -> str:
        """A pipe table, which has one line of headings: any others become rows."""
        head, *rows = (row for block in self._lines(_markdown_cell) for row in block)
        dashes = [
            ":" + "-" * (cell_len(cell) - 2) + ("-" if j < self.labels else ":")
            for j, cell in enumerate(head)
        ]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, dashes, *rows))
        return "\n\n".join([table, *map(markdown_text, self.notes)]) + "\n"

    def html(self) -> str:
        from lineal.text.pages import render

        return render("grid.html", grid=self, sections=list(self._padded()))

    def latex(self) -> str:
        """A ``tabular``. It has the rules of booktabs if that is loaded, and needs no package."""

        def line(cells: Iterator[str]) -> str:
            return " & ".join(cells) + r" \\"

        def cell(j: int, left: str, text: str, right: str) -> str:
            if j < self.labels or not _FIGURE.fullmatch(text):
                return latex_text(text)
            before, after = (pad and rf"\phantom{{{_latex_figure(pad)}}}" for pad in (left, right))
            return before + _latex_figure(text) + after

        count = len(self.header[0])
        lines = [_RULES, rf"\begin{{tabular}}{{{'l' * self.labels}{'c' * (count - self.labels)}}}"]
        lines += [r"\toprule", *(line(map(latex_text, row)) for row in self.header)]
        for section in self._padded():
            lines += [r"\midrule", *(line(cell(j, *c) for j, c in enumerate(r)) for r in section)]
        lines.append(r"\bottomrule")
        # A note is broken by hand, since a longer one would stretch the last column.
        width = max(cell_len(self.text().partition("\n")[0]) + count, 50)
        for part in (part for note in self.notes for part in wrapped(note, "", width)):
            lines.append(rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {latex_text(part)}}} \\")
        return "\n".join([*lines, r"\end{tabular}", ""])


def _markdown_cell(text: str) -> str:
    return text.replace("*", r"\*") if _FIGURE.fullmatch(text) else markdown_text(text)


def _latex_figure(text: str) -> str:
    return re.sub(r"\*+", lambda stars: f"$^{{{stars[0]}}}$", text.replace("-", "$-$"))
