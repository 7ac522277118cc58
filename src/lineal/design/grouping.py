"""Numbers the combinations of some label columns, alike in every batch."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lineal.design.labels import as_text, encode
from lineal.design.rows import Labels
from lineal.kernels import Array
from lineal.kernels.numbering import number_present


class Numbering:
    """Numbers the values of one column in order of first appearance."""

    def __init__(self) -> None:
        self.names = pl.Series()
        """The values so far. Each one's number is its position."""
        self._ascending = True

    def numbers(self, names: pl.Series) -> Array:
        """The number of each of these distinct values."""
        known = self.names
        count = len(known)
        if not len(names):
            return np.empty(0, dtype=np.int32)
        if not count:
            self.names = names
            self._ascending = names.is_sorted()
            return np.arange(len(names), dtype=np.int32)
        if known.dtype != names.dtype:
            known, names = _in_one_type(known, names)
            self._ascending = False
        if self._ascending and (joined := pl.concat([known[-1:], names])).is_sorted():
            # Sorted data brings back no value but the last, so the others need no search.
            repeats_last = joined[:2].n_unique() == 1
            first = count - 1 if repeats_last else count
            self.names = pl.concat([known, names[count - first :]])
            return np.arange(first, first + len(names), dtype=np.int32)
        self._ascending = False
        codes, self.names = encode(pl.concat([known, names], rechunk=True))
        return codes[count:]


def _in_one_type(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both series in their common type; as text if they have none that keeps every value apart."""
    if pl.String not in (first.dtype, second.dtype):
        frames = [first.to_frame("label"), second.to_frame("label")]
        both = pl.concat(frames, how="vertical_relaxed").to_series()
        a, b = both[: len(first)], both[len(first) :]
        if (a.cast(first.dtype) == first).all() and (b.cast(second.dtype) == second).all():
            return a, b
    return as_text(first), as_text(second)


class Grouping:
    """Numbers the groups that `width` columns of labels make, in order of first appearance."""

    def __init__(self, width: int) -> None:
        self._columns = [Numbering() for _ in range(width)]
        self._pairs = [Numbering() for _ in range(width - 1)]
        """Each pairs the combination of the columns before it with one more column."""

    @property
    def count(self) -> int:
        return len((self._pairs or self._columns)[-1].names)

    def add(self, keys: Sequence[Labels]) -> tuple[Array, Array]:
        """Each row's code within this batch (-1 without a key), and the group of each code."""
        codes = keys[0].codes
        groups = self._columns[0].numbers(keys[0].names)
        for key, column, pairs in zip(keys[1:], self._columns[1:], self._pairs, strict=True):
            before = codes
            has_key = (before >= 0) & (key.codes >= 0)
            codes, firsts = number_present(_pair(before, key.codes), has_key)
            own = column.numbers(key.names)[key.codes[firsts]]
            groups = pairs.numbers(pl.Series(_pair(groups[before[firsts]], own)))
        return codes, groups.astype(np.int64)

    def keys(self) -> list[pl.Series]:
        """For each column, every group's label."""
        # The pairs are taken apart from the last column back to the first.
        at = np.arange(self.count)
        keys = []
        for column, pairs in zip(self._columns[:0:-1], self._pairs[::-1], strict=True):
            at, own = np.divmod(pairs.names.to_numpy()[at], 1 << 32)
            keys.append(column.names.gather(own))
        return [self._columns[0].names.gather(at), *keys[::-1]]


def _pair(first: Array, second: Array) -> Array:
    """Two int32 numbers as one int64."""
    return (first.astype(np.int64) << 32) + second
