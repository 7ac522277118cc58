"""Keeps rows in a temporary file, from which each group's can be read on their own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import TypeVar

import numpy as np

from lineal.design.group_screening import GroupedRows
from lineal.design.grouping import Numbering
from lineal.design.rows import Evaluated, Labels, Rows, Tally
from lineal.engine.feed import Feed, fold_in_order
from lineal.errors import OutputError
from lineal.kernels.arrays import Array, side_by_side
from lineal.kernels.runs import find_runs, with_room

T = TypeVar("T")

_IN_MEMORY_BYTES = 1 << 25
_BATCH_CELLS = 1_000_000


class GroupRows:
    """A row is a record of float64: its place in its group, variables, weights and label numbers.

    Each run of one group's rows follows a record that says where the group's run before it lies,
    so that memory holds only the last.
    """

    def __init__(self, feed: Feed, key_count: int) -> None:
        selection = feed.selection
        self._variables, self._categories = len(feed.plan.variables), len(feed.plan.categories)
        self._repeated = selection.frequency is not None
        self._weighted = self._repeated or selection.weights is not None
        self._clusters = len(selection.keys) - key_count
        self._labels = [Numbering() for _ in range(self._categories + self._clusters)]
        self._width = 1 + self._variables + self._weighted + self._repeated + len(self._labels)
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._length = 0
        self._last = np.zeros((0, 2), dtype=np.int64)
        """For each group, the start and size of its last run."""
        self._seen = np.zeros(0, dtype=np.int64)

    def close(self) -> None:
        self._file.close()

    def places(self, codes: Array, groups: Array) -> Array:
        """Each row's number among all its group's rows, usable or not. Call once for a batch."""
        keyed = np.flatnonzero(codes >= 0)
        runs = find_runs(codes[keyed], groups)
        self._seen = with_room(self._seen, int(groups.max(initial=-1)) + 1)
        places, counted = np.zeros(len(codes)), np.arange(len(keyed))
        first = self._seen[runs.groups] - runs.starts
        places[runs.arranged(keyed)] = counted + first.repeat(runs.sizes)
        self._seen[runs.groups] += runs.sizes
        return places

    def add(self, grouped: GroupedRows, places: Array) -> None:
        rows, runs = grouped
        labels = zip(self._labels, (*rows.categories, *rows.keys[: self._clusters]), strict=True)
        columns = [
            places if rows.positions is None else places[rows.positions],
            *rows.values,
            *(weights for weights in (rows.weights, rows.frequency) if weights is not None),
            *(numbering.numbers(names)[codes] for numbering, (codes, names) in labels),
        ]
        self._last = with_room(self._last, int(runs.groups.max()) + 1)
        links = np.zeros((len(runs.groups), self._width))
        links[:, :2] = self._last[runs.groups]
        records = np.insert(runs.arranged(side_by_side(columns)), runs.starts, links, axis=0)
        starts = self._length + runs.starts + np.arange(1, len(links) + 1)
        self._last[runs.groups] = np.column_stack([starts, runs.sizes])
        self._length += len(records)
        try:
            self._file.write(records.tobytes())
        except OSError as error:
            raise OutputError(
                f"The rows could not be kept in a temporary file: {error}. Free some space, or "
                "set TMPDIR to a folder that has more."
            ) from None

    def read(self, group: int) -> Iterator[Rows]:
        runs, (start, size) = [], self._last[group].tolist()
        while size:
            runs.append((start, size))
            start, size = map(int, self._records(start - 1, 1)[0, :2])
        held, cells = [], 0
        while runs:
            held.append(self._records(*runs.pop()))
            cells += held[-1].size
            if cells >= _BATCH_CELLS or not runs:
                yield self._rows(np.concatenate(held))
                held, cells = [], 0

    def _records(self, start: int, count: int) -> Array:
        self._file.seek(start * self._width * 8)
        return np.frombuffer(self._file.read(count * self._width * 8)).reshape(count, -1)

    def _rows(self, records: Array) -> Rows:
        columns = iter(np.ascontiguousarray(records.T))
        places = next(columns).astype(np.int64)
        values = tuple(next(columns) for _ in range(self._variables))
        weights = next(columns) if self._weighted else None
        frequency = next(columns) if self._repeated else None
        labels = []
        for numbering, column in zip(self._labels, columns, strict=True):
            used, codes = np.unique(column.astype(np.int64), return_inverse=True)
            labels.append(Labels(codes.astype(np.int32), numbering.names.gather(used)))
        categories, keys = tuple(labels[: self._categories]), tuple(labels[self._categories :])
        return Rows(values, len(records), categories, weights, frequency, keys, 0, places)


class GroupFeed(Feed):
    """One group's rows, as if they were all the data."""

    def __init__(self, whole: Feed, kept: GroupRows, group: int, tally: Tally, keys: int) -> None:
        self.plan, self.threads, self.tally = whole.plan, whole.threads, tally
        self.selection = replace(whole.selection, keys=whole.selection.keys[:-keys])
        self.n_rows, self._kept, self._group = tally.read, kept, group

    def every_row(self) -> Iterator[Evaluated]:
        raise NotImplementedError("Only the usable rows are kept.")

    def walk(self, purpose: str = "") -> Iterator[Rows]:
        return self._kept.read(self._group)

    def fold(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        return fold_in_order(map(step, self.walk()), combine)[0]
