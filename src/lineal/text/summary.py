"""Lays a fit's summary out in 80 columns. `digest` decides what it says."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells

from lineal.model import Model
from lineal.support.messages import Front, as_keyword, printable
from lineal.text.cohort_digest import shown_digest
from lineal.text.grid import GAP, Alignment, Grid
from lineal.text.wrapping import WIDTH, wrapped

LABEL_WIDTH = 11
"""Room for the longest label, "Wu-Hausman", and a space."""
_LONGEST_FACT = 1_000
"""A formula of hundreds of terms is cut here, at about fifteen lines."""
_LEAST_FOR_NAMES = 10
"""If the figures would leave less room than this for the terms' names, they close up."""


def summary_text(model: Model, front: Front = as_keyword, level: float = 0.95) -> str:
    """The facts, the coefficients, the statistics and any notes, with blank lines between."""
    parts = shown_digest(model, front, level)
    table = _coefficient_lines([parts.header, *parts.table])
    if parts.omitted:
        table.append(parts.omitted)
    sections = [labelled_lines(parts.facts), table, labelled_lines(parts.statistics)]
    if parts.notes:
        bullets = [line for note in parts.notes for line in wrapped(note, lead="- ")]
        sections.append(["Notes", *bullets])
    return "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in sections)


def labelled_lines(facts: Iterable[tuple[str, str]]) -> list[str]:
    """Each text, wrapped beside its label."""
    lines: list[str] = []
    for label, text in facts:
        if len(text) > _LONGEST_FACT:
            text = text[:_LONGEST_FACT] + " …"
        lines += wrapped(text, lead=label.ljust(LABEL_WIDTH))
    return lines


def _coefficient_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of a name and its figures. A name too long for its column gets a line of its own."""
    figure_count = len(rows[0]) - 1
    alignments: list[Alignment] = ["left"]
    alignments += ["right"] * figure_count
    longest_name, *figure_widths = Grid.of_rows(rows, alignments).widths()
    spare = WIDTH - sum(figure_widths)
    gap = GAP if spare - GAP * figure_count >= _LEAST_FOR_NAMES else 1
    name_width = min(longest_name, spare - gap * figure_count)

    fitting = []
    for given_name, *figures in rows:
        name = printable(given_name)
        if cell_len(name) > name_width:
            fitting += [[piece] + [""] * figure_count for piece in chop_cells(name, WIDTH)]
            name = ""
        fitting.append([name, *figures])
    return Grid.of_rows(fitting, alignments).lines(gap=gap, widths=[name_width, *figure_widths])
