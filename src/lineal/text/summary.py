"""Lays a summary out in 80 columns."""

from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from lineal.messages import Front, as_keyword, printable
from lineal.model import Model
from lineal.text.digest import Digest, digest

WIDTH = 80
_LABEL = 11
_LONGEST_FACT = 1_000


def summary_text(model: Model, front: Front = as_keyword, level: float = 0.95) -> str:
    parts = digest(model, front, level)
    sections = [
        [line for fact in parts.facts for line in _labelled(*fact)],
        list(_table(parts)),
        [line for statistic in parts.statistics for line in _labelled(*statistic)],
    ]
    if parts.notes:
        sections.append(["Notes", *(line for note in parts.notes for line in wrapped(note, "- "))])
    return "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in sections)


def _labelled(label: str, text: str) -> Iterator[str]:
    if len(text) > _LONGEST_FACT:
        text = text[:_LONGEST_FACT] + " …"
    return wrapped(text, label.ljust(_LABEL))


def wrapped(text: str, lead: str, width: int = WIDTH) -> Iterator[str]:
    """Wrap by the columns that characters take up, which `textwrap` does not know."""
    room, line = width - len(lead), ""
    for word in printable(" ".join(text.split())).split(" "):
        for piece in chop_cells(word, room):
            if line and cell_len(line) + 1 + cell_len(piece) > room:
                yield lead + line
                lead, line = " " * len(lead), ""
            line = f"{line} {piece}" if line else piece
    yield lead + line


def _table(parts: Digest) -> Iterator[str]:
    """A name too long for its column gets a line of its own."""
    rows = [parts.header, *parts.table]
    widths = [max(len(row[i]) for row in rows) for i in range(1, len(parts.header))]
    gap = 2 if sum(widths) + 2 * len(widths) <= WIDTH - 10 else 1
    names = [printable(row[0]) for row in rows]
    room = min(max(map(cell_len, names)), WIDTH - sum(widths) - gap * len(widths))
    for name, row in zip(names, rows, strict=True):
        if cell_len(name) > room:
            yield from chop_cells(name, WIDTH)
            name = ""
        cells = (cell.rjust(width + gap) for cell, width in zip(row[1:], widths, strict=True))
        yield name + " " * (room - cell_len(name)) + "".join(cells)
    if parts.omitted:
        yield parts.omitted
