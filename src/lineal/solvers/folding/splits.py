"""Which rows each fold of a cross-validation holds out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lineal.design import Rows
from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.support.messages import option

MAX_FOLDS = 10_000
"""Each fold has a summary of its own, and all of them are held at once."""

Listed = Sequence[tuple[Array, Array]]
"""Each fold's training and test rows, by number. They may overlap, repeat, or leave rows out."""


@dataclass(frozen=True, eq=False)
class Partition:
    """Puts each row in exactly one fold: by a label that it carries, by a list, or at random."""

    count: int | None
    """The number of folds; None if a row's fold is its last key."""
    seed: int = 0
    """Decides how rows are dealt at random."""
    assigned: Array | None = None
    """The fold of each row number, in the place of dealing."""

    def groups(self, rows: Rows) -> Iterator[tuple[Any, Array]]:
        """Each fold that has rows in this batch, with their positions."""
        if rows.frequency is not None:
            raise OptionError(
                "Cross-validation holds out whole rows, and with "
                + (option("frequency") + " a row stands for several that would fall in different ")
                + ("folds. Repeat the rows, or use " + option("weights") + " to keep each whole.")
            )
        names: Sequence[Any] = range(self.count or 0)
        if self.count is None:
            codes = rows.keys[-1].codes
            names = rows.keys[-1].names.to_list()
        elif self.assigned is None:
            codes = deal(rows.source_rows(), self.count, self.seed)
        else:
            codes = self.assigned[rows.source_rows()]
        counts = np.bincount(codes)
        present = np.flatnonzero(counts)
        ends = np.cumsum(counts)
        order = np.argsort(codes, kind="stable")
        check_count(len(present))
        return ((names[k], order[ends[k] - counts[k] : ends[k]]) for k in present.tolist())

    def select(self, fold: Any, inside: bool, rows: Rows) -> Rows:
        """The batch's rows that are in the fold, or those outside it."""
        chosen = np.full(rows.count, not inside)
        chosen[dict(self.groups(rows)).get(fold, [])] = inside
        return rows.take(np.flatnonzero(chosen))

    def check(self, rows: int, filled: int) -> None:
        """Refuse data whose `rows` fill too few folds."""
        check_count(filled)
        if self.count is not None and rows < self.count:
            raise DataError(
                f"There are more folds ({self.count:,}) than usable rows ({rows:,}). Use fewer "
                "folds, or more data."
            )
        if filled < 2:
            raise DataError(
                "Every usable row is in the same fold, which leaves none to fit on. Give rows "
                "in two folds or more."
            )


def select_listed(numbers: Array, rows: Rows) -> Rows:
    """The batch's rows, each as often as its number is listed."""
    own = rows.source_rows()
    times_listed = np.bincount(numbers, minlength=own[-1] + 1)[own]
    return rows.take(np.arange(rows.count).repeat(times_listed))


def check_count(count: int) -> None:
    """Refuses more folds than can be held."""
    if count > MAX_FOLDS:
        raise DataError(
            f"There are at least {count:,} different folds, and at most {MAX_FOLDS:,} are allowed. "
            "Give a column with fewer values, or a number of folds."
        )


def deal(numbers: Array, count: int, seed: int) -> Array:
    """The fold of each row number. Each run of `count` rows is shuffled into the `count` folds.

    So the folds are equal in size to within one row, and no row's fold depends on another row.
    """
    first_run = int(numbers.min()) // count
    last_run = int(numbers.max()) // count
    shuffles = _shuffles(count, seed)
    chosen = _hashed(np.arange(first_run, last_run + 1), seed) % np.uint64(len(shuffles))
    folds = shuffles.take(chosen.astype(np.intp), axis=0).ravel()
    return folds[numbers - first_run * count]


@lru_cache(maxsize=4)
def _shuffles(count: int, seed: int) -> Array:
    """A stock of random orders of the folds, one to a row, from which each run takes one.

    Every number here decides which rows a seed puts together, so none may ever change. The offset
    keeps these hashes apart from those of the runs.
    """
    n_shuffles = max(16_384 // count, 64)
    cells = np.arange(n_shuffles * count).reshape(-1, count)
    return np.argsort(_hashed(cells + 2**62, seed), axis=1).astype(np.int16)


def _hashed(numbers: Array, seed: int) -> Array:
    """SplitMix64 (Steele, Lea and Flood 2014), which no release of NumPy can change."""

    def mix(z: Array) -> Array:
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> 31)

    start = mix(np.array([seed], dtype=np.uint64))
    return mix(start + (numbers.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15))
