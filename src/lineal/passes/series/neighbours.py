"""Finds the values that ``lag``, ``lead`` and ``diff`` read in the rows of other times."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from lineal.formula.shifts import PRESENT, shifted_name
from lineal.kernels import Array
from lineal.passes.series.index import SeriesIndex
from lineal.passes.series.sorting import KEY

Reads = Collection[tuple[str, int]]
"""Columns, each with how many steps later it is read."""
ROW_NUMBER = "row"
_DENSE = 8
"""Keys are looked up in a table, if that has at most so many entries for each row."""


class Neighbours:
    """Takes frames of a `KEY`, a `ROW_NUMBER` and the columns to be read, as `inputs` makes them.

    It answers with a column for each read, under its `shifted_name`.
    """

    def __init__(self, index: SeriesIndex, reads: Reads) -> None:
        self._index = index
        self._reads = sorted(reads)
        self._offsets = sorted({offset for _, offset in reads})
        names = sorted({name for name, _ in reads} - {PRESENT})
        self._aliases = {name: f"x{i}" for i, name in enumerate(names)}

    def inputs(self, frame: pl.DataFrame, keys: Array, start: int) -> pl.DataFrame:
        """What is needed of a batch that follows `start` rows."""
        rows = pl.int_range(start, start + len(keys), eager=True)
        columns = {alias: frame[name] for name, alias in self._aliases.items()}
        return pl.DataFrame({KEY: keys, ROW_NUMBER: rows, **columns})

    def within(self, frame: pl.DataFrame) -> pl.DataFrame:
        """For rows in any order, whose neighbours are all among them."""
        columns = []
        for offset, positions in zip(self._offsets, self._positions(frame), strict=True):
            for name in (name for name, own in self._reads if own == offset):
                if name == PRESENT:
                    column = positions.present
                else:
                    column = positions.of(frame[self._aliases[name]])
                columns.append(column.alias(shifted_name(name, offset)))
        return pl.DataFrame(columns)

    def along(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """For frames that are in order, an answer to each, with its `ROW_NUMBER`.

        Keys are distinct whole numbers, so a row that is d ticks away is within d rows.
        """
        behind = max(-self._offsets[0] * self._index.ticks_per_step, 1)
        ahead = max(self._offsets[-1] * self._index.ticks_per_step, 0)
        waiting: deque[pl.DataFrame] = deque()
        before: list[pl.DataFrame] = []

        def answer_first() -> pl.DataFrame:
            own = waiting[0]
            start = sum(map(len, before))
            context = pl.concat([*before, *waiting], how="vertical_relaxed")
            context = context.head(start + own.height + ahead)
            waiting.popleft()
            before[:] = [context.head(start + own.height).tail(behind)]
            return self.within(context).slice(start, own.height).with_columns(own[ROW_NUMBER])

        for frame in frames:
            waiting.append(frame)
            while waiting and sum(map(len, waiting)) - waiting[0].height >= ahead:
                yield answer_first()
        while waiting:
            yield answer_first()

    def _positions(self, frame: pl.DataFrame) -> Iterator["_Positions"]:
        """For each offset, where each row's neighbour is. Two rows of one key are refused."""
        keys = frame[KEY].to_numpy()
        distances = [offset * self._index.ticks_per_step for offset in self._offsets]
        if (keys[1:] > keys[:-1]).all():
            return (_in_sorted(keys, distance) for distance in distances)
        margin = max(map(abs, distances))
        low = int(keys.min()) - margin
        span = int(keys.max()) + margin + 1 - low
        if span <= _DENSE * len(keys):
            table: Array = np.full(span, -1, dtype=np.int32 if len(keys) < 2**31 else np.int64)
            entries = keys - low
            table[entries] = np.arange(len(keys))
            if np.count_nonzero(table >= 0) == len(keys):
                return (_Positions(table[entries + distance]) for distance in distances)
        order = np.argsort(keys)
        in_order = keys[order]
        if len(ties := np.flatnonzero(in_order[1:] == in_order[:-1])):
            rows = frame[ROW_NUMBER].gather(order[ties[0] : ties[0] + 2])
            raise self._index.tie(in_order[ties[0]], rows)

        def unsorted(distance: int) -> _Positions:
            found = _search(in_order, in_order + distance)
            positions = np.empty_like(order)
            positions[order] = np.where(found < 0, -1, order[found])
            return _Positions(positions)

        return map(unsorted, distances)


class _Positions:
    """Where each row's neighbour is in the frame; -1 if it has none."""

    def __init__(self, positions: Array) -> None:
        self.present = pl.Series(positions >= 0)
        self._positions = _only_where(self.present, pl.Series(positions.astype(np.uint32)))

    def of(self, column: pl.Series) -> pl.Series:
        """The neighbours' values, or null."""
        return column.gather(self._positions)


class _Shift(_Positions):
    """The same, where every neighbour that is `present` lies so many `rows` later."""

    def __init__(self, rows: int, present: Array) -> None:
        self.present = pl.Series(present)
        self._rows = rows

    def of(self, column: pl.Series) -> pl.Series:
        return _only_where(self.present, column.shift(-self._rows))


def _only_where(present: pl.Series, column: pl.Series) -> pl.Series:
    return pl.select(pl.when(present).then(column)).to_series()


def _in_sorted(keys: Array, distance: int) -> _Positions:
    """For increasing keys. Without a gap, the key that is `distance` higher is so many rows on."""
    apart = abs(distance)
    is_regular = np.zeros(len(keys), dtype=bool)
    if apart < len(keys):
        own = slice(apart, None) if distance < 0 else slice(None, -apart)
        np.equal(keys[apart:] - keys[:-apart], apart, out=is_regular[own])
    others = np.flatnonzero(~is_regular)
    found = _search(keys, keys[others] + distance)
    if (found < 0).all():
        return _Shift(distance, is_regular)
    positions = np.arange(distance, distance + len(keys))
    positions[others] = found
    return _Positions(positions)


def _search(keys: Array, wanted: Array) -> Array:
    """The position of each that is wanted among the increasing keys, or -1."""
    positions = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[positions] == wanted, positions, -1)
