"""Writes a `Grid` for a document: as Markdown, HTML or LaTeX."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from rich.cells import cell_len

from lineal.support.output import PathLike, replacing
from lineal.text.escaping import latex_text, markdown_text
from lineal.text.figures import PaddedCell, is_figure
from lineal.text.grid import NARROWEST_RULED, Alignment, Grid
from lineal.text.wrapping import wrapped

_PAGE_START = '<!doctype html>\n<meta charset="utf-8">\n<title>Regression table</title>\n'
_MARKDOWN_RULE_ENDS = {"left": ":-", "figures": "::", "right": "-:"}
_LATEX_COLUMNS = {"left": "l", "figures": "c", "right": "r"}
_LATEX_RULES = "".join(
    rf"\providecommand{{\{place}rule}}{{\hline}}" for place in ("top", "mid", "bottom")
)
"""Plain lines stand in for the rules of booktabs, if that package is not loaded."""
_NARROWEST_NOTE = 50
"""Under a narrow table, notes run to this many characters rather than become a column of words."""


def markdown(grid: Grid) -> str:
    """A pipe table, which has one line of headings: any others become rows."""
    blocks = grid.aligned(_markdown_cell, narrowest=NARROWEST_RULED)
    headings, *rows = (row for block in blocks for row in block)
    rule = [
        _markdown_rule(cell_len(heading), grid.alignment(column))
        for column, heading in enumerate(headings)
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    return "\n\n".join([table, *map(markdown_text, grid.notes)]) + "\n"


def _markdown_rule(width: int, alignment: Alignment) -> str:
    ends = _MARKDOWN_RULE_ENDS[alignment]
    return ends[0] + "-" * (width - 2) + ends[1]


def _markdown_cell(text: str) -> str:
    return text.replace("*", r"\*") if is_figure(text) else markdown_text(text)


def html(grid: Grid) -> str:
    """A table with its own styles, to put in a page."""
    from lineal.text.pages import render

    return render("grid.html", grid=grid, sections=grid.padded_sections())


def _html_page(grid: Grid) -> str:
    return _PAGE_START + html(grid)


def latex(grid: Grid) -> str:
    """A ``tabular``. It has the rules of booktabs if that is loaded, and needs no package."""
    count = len(grid.header[0])
    alignments = list(map(grid.alignment, range(count)))
    columns = "".join(_LATEX_COLUMNS[alignment] for alignment in alignments)
    lines = [_LATEX_RULES, rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    lines += [_latex_row(map(latex_text, row)) for row in grid.header]
    for section in grid.padded_sections():
        lines.append(r"\midrule")
        lines += [_latex_row(map(_latex_cell, row, alignments)) for row in section]
    lines.append(r"\bottomrule")

    # A note is broken by hand, since a longer one would stretch the last column.
    headings_as_text = grid.text().partition("\n")[0]
    width = max(cell_len(headings_as_text) + count, _NARROWEST_NOTE)
    for note in grid.notes:
        for line in wrapped(note, width=width):
            lines.append(rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {latex_text(line)}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_cell(cell: PaddedCell, alignment: Alignment) -> str:
    if alignment != "figures" or not is_figure(cell.text):
        return latex_text(cell.text)
    return _phantom(cell.before) + _latex_figure(cell.text) + _phantom(cell.after)


def _phantom(padding: str) -> str:
    return rf"\phantom{{{_latex_figure(padding)}}}" if padding else ""


def _latex_figure(text: str) -> str:
    """With a true minus sign, and any stars raised."""
    return re.sub(r"\*+", lambda stars: f"$^{{{stars[0]}}}$", text.replace("-", "$-$"))


_WRITERS: dict[str, Callable[[Grid], str]] = {
    ".tex": latex,
    ".md": markdown,
    ".markdown": markdown,
    ".html": _html_page,
    ".htm": _html_page,
}


def is_document(path: PathLike) -> bool:
    """Whether the path's suffix is that of Markdown, HTML or LaTeX."""
    return Path(path).suffix.lower() in _WRITERS


def write_document(grid: Grid, path: PathLike) -> None:
    """In the format of the suffix, or else as plain text."""
    as_text = _WRITERS.get(Path(path).suffix.lower(), Grid.text)
    text = as_text(grid).rstrip("\n") + "\n"
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
