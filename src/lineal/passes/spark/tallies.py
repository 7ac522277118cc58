"""Checks that Spark gave the same rows on every pass.

Spark runs a frame's query afresh for each pass, and hashes each row on the way. Sums of columns
would not do: ``rand()`` gives the same numbers every time, but perhaps to other rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from lineal.errors import DataError

_WRAP = 2**64


@dataclass
class Tally:
    """What one pass saw of one partition."""

    rows: int = 0
    content: int = 0
    """The sum of the rows' hashes, which their order does not change."""
    order: int = 0
    """The sum of each hash times an odd number that grows with the row's place."""

    def add(self, hashes: NDArray[np.int64]) -> None:
        """Count the next rows."""
        unsigned = hashes.view(np.uint64)
        places = np.arange(self.rows, self.rows + len(hashes), dtype=np.uint64)
        self.rows += len(hashes)
        self.content = (self.content + int(unsigned.sum())) % _WRAP
        self.order = (self.order + int(unsigned @ (2 * places + 1))) % _WRAP


Tallies = Mapping[int, Tally]
"""The tally of each partition that has rows, by its number."""


class PassRecord:
    """What the earlier passes over a frame saw."""

    def __init__(self) -> None:
        self.first: Tallies | None = None
        self._first_numbered: Tallies | None = None

    def starts(self) -> dict[int, int]:
        """How many rows came before each partition in the first pass."""
        assert self.first is not None
        numbers = sorted(self.first)
        before = accumulate((self.first[number].rows for number in numbers), initial=0)
        return dict(zip(numbers, before, strict=False))

    def check(self, seen: Tallies, numbered: bool = False) -> None:
        """Refuse a pass that saw other rows; or if it `numbered` them, saw them in other places."""
        if self.first is None:
            self.first = seen
        if _rows(seen) != _rows(self.first):
            raise _changed(f"{_rows(seen):,} rows, not {_rows(self.first):,}")
        if _content(seen) != _content(self.first):
            raise _changed("other values")
        if not numbered:
            return
        if self._first_numbered is None:
            self._first_numbered = seen
        if seen != self._first_numbered or _lengths(seen) != _lengths(self.first):
            raise _changed("them in another order")


def _lengths(tallies: Tallies) -> dict[int, int]:
    return {number: tally.rows for number, tally in tallies.items()}


def _rows(tallies: Tallies) -> int:
    return sum(tally.rows for tally in tallies.values())


def _content(tallies: Tallies) -> int:
    return sum(tally.content for tally in tallies.values()) % _WRAP


def _changed(how: str) -> DataError:
    return DataError(
        f"The rows of the Spark frame changed between passes: a later one gave {how}. Spark runs "
        "the frame's query for each pass, so fit frame.cache(), or write it to a table first."
    )
