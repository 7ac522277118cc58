"""Names rows for messages. These records are plain data, so that a row cache can store them."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Numbered:
    """Names rows by a word and a number, as in ``sales.csv, line 12``."""

    word: str
    """What stands before the number."""
    numbers: range | NDArray[np.int64]
    """The number of each row."""

    def __call__(self, row: int) -> str:
        return f"{self.word} {self.numbers[row]}"


@dataclass(frozen=True)
class Joined:
    """Names the rows of a batch that was joined from runs of other batches' rows."""

    starts: tuple[int, ...]
    """The row at which each run begins."""
    runs: tuple[tuple[Callable[[int], str], int], ...]
    """For each run, how its batch names a row, and the row of that batch at which it began."""

    def __call__(self, row: int) -> str:
        run = bisect_right(self.starts, row) - 1
        locate, offset = self.runs[run]
        return locate(row - self.starts[run] + offset)


def rows_from(start: int, count: int, word: str = "row") -> Numbered:
    """Names `count` rows that follow `start` others, counting from 1."""
    return Numbered(word, range(start + 1, start + count + 1))
