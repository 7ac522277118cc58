"""Breaks text into lines for a console."""

from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from lineal.support.messages import printable

WIDTH = 80
"""The columns of the narrowest usual terminal."""


def wrapped(text: str, lead: str = "", width: int = WIDTH) -> Iterator[str]:
    """The text in lines, of which the first starts with `lead` and the rest are indented as far.

    It counts the columns that characters take up, two for a Chinese one, as `textwrap` does not.

    >>> list(wrapped("one two three", lead="- ", width=10))
    ['- one two', '  three']
    """
    room = width - len(lead)
    line = ""
    for word in printable(" ".join(text.split())).split(" "):
        for piece in chop_cells(word, room):
            if line and cell_len(line) + 1 + cell_len(piece) > room:
                yield lead + line
                lead = " " * len(lead)
                line = ""
            line = f"{line} {piece}" if line else piece
    yield lead + line
