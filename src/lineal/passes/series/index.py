"""`SeriesIndex`: gives each row one number that says both its unit and its time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lineal.design.grouping import Grouping
from lineal.design.labels import as_text, encode
from lineal.design.timeline import Timeline
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.passes.series.clock import Clock, clock_of, read_times
from lineal.sources import Batch, Source
from lineal.support.messages import advice, option

_LARGEST_KEY = 2**62


class TieError(DataError):
    """Two rows of one unit have the same time."""


class SeriesIndex:
    """Made in one pass, which finds the units, the times and whether the rows are in order.

    A row's *key* is its unit's number times `width`, plus its tick. So keys sort by unit and then
    by time, and the row k steps later has the key k times `ticks_per_step` higher. No key within
    `reach` steps of a row's is another unit's. A row without a unit or a time has a negative key,
    as far from any other.
    """

    def __init__(self, source: Source, timeline: Timeline, reach: int) -> None:
        self.timeline = timeline
        """With its step, once the pass has found that."""
        self.in_order = True
        """Whether each unit's rows come together, and by time."""
        self._name = source.name
        self._units = Grouping(len(timeline.unit))
        self._clock: Clock | None = None
        self._only_batch: tuple[Array, pl.Series | None] | None = None
        n_rows, distinct = self._survey(source.batches())
        last_tick = n_rows
        self.ticks_per_step = 1
        if timeline.time is not None:
            self._clock = clock_of(distinct.rename(timeline.time_name), timeline.step)
            self.timeline = replace(timeline, step=self._clock.step)
            self.ticks_per_step = self._clock.ticks_per_step
            last_tick = int(self._clock.ticks[-1])
        self._margin = reach * self.ticks_per_step + 1
        self.width = last_tick + self._margin
        if max(self._n_units * self.width, n_rows * self._margin) > _LARGEST_KEY:
            raise DataError(
                f"The times in {timeline.time_name!r} span {last_tick:,} of their finest steps, "
                "which is too many. Round them to the periods that they stand for."
            )

    @property
    def is_one_batch(self) -> bool:
        return self._only_batch is not None

    @property
    def _n_units(self) -> int:
        return self._units.count if self.timeline.unit else 1

    def _survey(self, batches: Iterable[Batch]) -> tuple[int, pl.Series]:
        """The number of rows and their distinct times. It also numbers the units."""
        n_rows = 0
        found: list[pl.Series] = []
        last: tuple[int, float] | None = None
        for batch in batches:
            if not batch.frame.height:
                continue
            units, times = self._read(batch.frame)
            self._only_batch = None if n_rows else (units, times)
            n_rows += batch.frame.height
            moments = np.zeros(len(units), dtype=np.int8)
            if times is not None:
                found.append(times.drop_nulls().unique())
                self.in_order &= not times.has_nulls()
                moments = times.to_physical().to_numpy()
            if self.in_order:
                follows = last is None or last <= (units[0], moments[0])
                self.in_order = follows and _is_ordered(units, moments)
                last = (units[-1], moments[-1])
            if len(found) > 1 and sum(map(len, found[1:])) > len(found[0]):
                found = [_distinct(found)]
        return n_rows, _distinct(found).sort()

    def _read(self, frame: pl.DataFrame) -> tuple[Array, pl.Series | None]:
        """Each row's unit, by its number or -1, and its time."""
        timeline = self.timeline
        units = np.zeros(frame.height, dtype=np.int64)
        if timeline.unit:
            codes, numbers = self._units.add([encode(frame[name]) for name in timeline.unit])
            units = np.append(numbers, -1)[codes]
        return units, None if timeline.time is None else read_times(frame, timeline.time)

    def keyed(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Array]]:
        """Each of the source's batches, with its rows' keys."""
        rows_so_far = np.zeros(self._n_units + 1, dtype=np.int64)
        for batch in batches:
            height = batch.frame.height
            if not height:
                continue
            units, times = self._only_batch or self._read(batch.frame)
            if len(units) != height:
                raise DataError(f"{self._name} changed between passes. Fit a copy that does not.")
            keys = units * self.width
            if times is None or self._clock is None:
                keys += _counted_within(units, rows_so_far)
            else:
                keys += self._clock.ticks_of(times)
            is_placeless = units < 0
            if times is not None and times.has_nulls():
                is_placeless |= times.is_null().to_numpy()
            placeless = np.flatnonzero(is_placeless)
            keys[placeless] = -(batch.start + placeless + 1) * self._margin
            yield batch, keys

    def tie(self, key: int, rows: Iterable[int]) -> TieError:
        """The error for two rows, counted from 0, that have this one key."""
        timeline = self.timeline
        unit, tick = divmod(int(key), self.width)
        assert self._clock is not None  # Without times there are no ties.
        labels = list(map(as_text, self._units.keys())) if timeline.unit else []
        shared = [f"{name} {own[unit]}" for name, own in zip(timeline.unit, labels, strict=True)]
        shared.append(f"{timeline.time_name} {self._clock.name_of(tick)}")
        first, second = sorted(int(row) + 1 for row in rows)
        more = "every column" if timeline.unit else "the column"
        return TieError(
            f"Rows {first:,} and {second:,} of {self._name} both have {' and '.join(shared)}, so "
            "neither comes before the other. "
            + advice(f"give {more} that tells the series apart as " + option("unit"), "remove one")
        )


def _distinct(parts: list[pl.Series]) -> pl.Series:
    frames = [part.to_frame("time") for part in parts if len(part)]
    if not frames:
        return pl.Series(dtype=pl.Int64)
    return pl.concat(frames, how="vertical_relaxed").to_series().unique()


def _is_ordered(units: Array, moments: Array) -> bool:
    """Whether all the rows have a unit, and are sorted by its number and then by time."""
    if units[0] < 0 or (units[1:] < units[:-1]).any():
        return False
    return not ((moments[1:] < moments[:-1]) & (units[1:] == units[:-1])).any()


def _counted_within(units: Array, rows_so_far: Array) -> Array:
    """How many rows of its unit come before each. `rows_so_far`, for each unit, is added to."""
    within = pl.DataFrame({"unit": units}).select(pl.int_range(pl.len()).over("unit"))
    counts = rows_so_far[units] + within.to_series().to_numpy()
    np.add.at(rows_so_far, units, 1)
    return counts
