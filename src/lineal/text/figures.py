"""Lines up the decimal points of a column of figures, in any font.

Each figure is padded with the characters that others in its column have and it lacks. A console
shows those as spaces; HTML and LaTeX set them invisibly, so that they take up just as much room.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_FIGURE = re.compile(r"(\(?-?[\d,]+)((?:\.\d+)?(?:e-?\d+)?\)?\**)")
"""A number, perhaps in parentheses or with stars: what stands before its point, and the rest."""


class PaddedCell(NamedTuple):
    """A cell's text, between characters that are not shown but take up room."""

    before: str
    text: str
    after: str


def is_figure(text: str) -> bool:
    return _FIGURE.fullmatch(text) is not None


def padded_figures(column: Sequence[str]) -> list[PaddedCell]:
    """The cells of one column, with all its figures brought to one width.

    >>> [tuple(cell) for cell in padded_figures(["-1.5*", "(10.25)", "Yes"])]
    [('0(', '-1.5*', '0)'), ('-', '(10.25)', '*'), ('', 'Yes', '')]
    """
    has_fractions = any("." in cell for cell in column)
    halves = {}
    for cell in column:
        # Among fractions a count is centred, as aligning it would push them all aside.
        is_count_apart = has_fractions and "." not in cell
        if not is_count_apart and (found := _FIGURE.fullmatch(cell)):
            halves[cell] = (_characters(found[1]), _characters(found[2]))

    all_before: Counter[str] = Counter()
    all_after: Counter[str] = Counter()
    for before, after in halves.values():
        all_before |= before
        all_after |= after

    def padded(cell: str) -> PaddedCell:
        if cell not in halves:
            return PaddedCell("", cell, "")
        before, after = halves[cell]
        lacks_before = "".join((all_before - before).elements())
        lacks_after = "".join((all_after - after).elements())
        return PaddedCell(lacks_before, cell, lacks_after)

    return list(map(padded, column))


def _characters(text: str) -> Counter[str]:
    """How often each character occurs. All digits are equally wide, so each counts as a 0."""
    return Counter(re.sub(r"\d", "0", text))
