"""Writes a `Grid` for a document: as Markdown, HTML or LaTeX."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from rich.cells import cell_len

from lineal.errors import OptionError
from lineal.support.output import PathLike, replacing
from lineal.text.escaping import latex_text, markdown_paragraph, markdown_text
from lineal.text.figures import PaddedCell, is_figure
from lineal.text.grid import NARROWEST_RULED, Alignment, Grid
from lineal.text.marked import Latex, in_latex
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
_EMS_PER_CHARACTER = 0.4
"""The mean width of a note's characters."""
_LABEL = re.compile(r"[A-Za-z0-9:_./+ -]+")
"""What a cross-reference may be called. It is a key, in which nothing can be escaped."""


def markdown(grid: Grid) -> str:
    """A pipe table, which has one line of headings: any others become rows."""
    if grid.spans:
        grid = replace(grid, header=(grid.span_headings(), *grid.header), spans=())
    blocks = grid.aligned(_markdown_cell, narrowest=NARROWEST_RULED)
    headings, *rows = (row for block in blocks for row in block)
    rule = [
        _markdown_rule(cell_len(heading), grid.alignment(column))
        for column, heading in enumerate(headings)
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    return "\n\n".join([table, *map(markdown_paragraph, grid.notes)]) + "\n"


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
    lines += _latex_spans(grid)
    lines += [_latex_row(map(in_latex, row)) for row in grid.header]
    for section in grid.padded_sections():
        lines.append(r"\midrule")
        lines += [_latex_row(map(_latex_cell, row, alignments)) for row in section]
    lines.append(r"\bottomrule")

    headings_as_text = replace(grid, spans=()).text().partition("\n")[0]
    width = max(cell_len(headings_as_text) + count, _NARROWEST_NOTE)
    for note in grid.notes:
        lines += _latex_note(note, count, width)
    return "\n".join([*lines, r"\end{tabular}", ""])


def latex_float(grid: Grid, caption: str | None, label: str | None) -> str:
    """A numbered ``table`` with this caption. Without one, just the ``tabular``."""
    if not isinstance(caption, str | None) or not isinstance(label, str | None):
        raise OptionError("A table's caption and its label must each be a text.")
    if caption is None:
        if label is not None:
            raise OptionError("A label refers to a table's number, so it needs a caption too.")
        return latex(grid)
    lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{in_latex(caption)}}}"]
    if label is not None:
        lines.append(rf"\label{{{_latex_key(label)}}}")
    # The standard classes leave no room under a caption.
    lines += [r"\smallskip", latex(grid) + r"\end{table}", ""]
    return "\n".join(lines)


def _latex_key(label: str) -> str:
    if isinstance(label, Latex):
        return label.source
    if not _LABEL.fullmatch(label):
        raise OptionError(
            f"LaTeX cannot refer to a table as {label!r}. Make the label of letters, digits and "
            "any of :_./+-, as in tab:wages."
        )
    return label


def _latex_spans(grid: Grid) -> list[str]:
    """The row of the spans' headings, and a rule under each."""
    if not grid.spans:
        return []
    cells = [""]
    trimmed = []
    plain = []
    for heading, columns in grid.spanned():
        cells.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{in_latex(heading)}}}")
        if heading.strip():
            extent = f"{{{columns.start + 1}-{columns.stop}}}"
            trimmed.append(rf"\cmidrule(lr){extent}")
            plain.append(rf"\cline{extent}")
    rules = rf"\ifdefined\cmidrule{''.join(trimmed)}\else{''.join(plain)}\fi"
    return [_latex_row(cells), rules]


def _latex_note(note: str, columns: int, width: int) -> list[str]:
    """Rows of at most `width` characters, since a longer one would stretch the last column."""
    if isinstance(note, Latex):  # Only LaTeX knows where this may be broken.
        is_long = cell_len(note) > width
        shape = f"p{{{width * _EMS_PER_CHARACTER:.0f}em}}" if is_long else "l"
        lines = [note.source]
    else:
        shape = "l"
        lines = list(map(latex_text, wrapped(note, width=width)))
    return [rf"\multicolumn{{{columns}}}{{{shape}}}{{\footnotesize {line}}} \\" for line in lines]


def _latex_row(cells: Iterable[str]) -> str:
    row = " & ".join(cells) + r" \\"
    # The row or the rule before would take the start of marked text for its own argument.
    return "{}" + row if row.lstrip().startswith(("[", "*")) else row


def _latex_cell(cell: PaddedCell, alignment: Alignment) -> str:
    if alignment != "figures" or isinstance(cell.text, Latex) or not is_figure(cell.text):
        return in_latex(cell.text)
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
    write_text(as_text(grid), path)


def write_text(text: str, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text.rstrip("\n") + "\n", encoding="utf-8")
