"""Sets rows aside, so that each group's can be read on their own."""

from collections.abc import Iterator

import numpy as np

from lineal.design import Labels, Rows
from lineal.design.group_screening import GroupedRows
from lineal.design.grouping import Numbering
from lineal.kernels import Array, side_by_side
from lineal.kernels.runs import find_runs, with_room
from lineal.passes import Feed
from lineal.row_cache import RowCache

_IN_MEMORY_BYTES = 1 << 25
_BATCH_CELLS = 1_000_000


class GroupRows:
    """The usable rows of every group, in a `RowCache` under the group's number.

    A row is a record of float64: its place in its group, variables, weights and label numbers.
    """

    def __init__(self, feed: Feed, key_count: int) -> None:
        selection = feed.selection
        self._variables, self._categories = len(feed.plan.variables), len(feed.plan.categories)
        self._repeated = selection.frequency is not None
        self._weighted = self._repeated or selection.weights is not None
        self._clusters = len(selection.keys) - key_count
        self._absorbed = len(feed.plan.absorbed)
        count = self._categories + self._absorbed + self._clusters
        self._labels = [Numbering() for _ in range(count)]
        self._width = 1 + self._variables + self._weighted + self._repeated + len(self._labels)
        self._cache = RowCache[bytes](_IN_MEMORY_BYTES)
        self._seen = np.zeros(0, dtype=np.int64)

    def close(self) -> None:
        self._cache.close()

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
        labels = zip(self._labels, rows.labels, strict=False)  # the last are the groups' keys
        columns = [
            places if rows.positions is None else places[rows.positions],
            *rows.values,
            *(weights for weights in (rows.weights, rows.frequency) if weights is not None),
            *(numbering.numbers(names)[codes] for numbering, (codes, names) in labels),
        ]
        records = runs.arranged(side_by_side(columns))
        spans = zip(runs.groups.tolist(), runs.starts.tolist(), runs.ends.tolist(), strict=True)
        for group, start, end in spans:
            self._cache.add(records[start:end].tobytes(), group)

    def read(self, group: int) -> Iterator[Rows]:
        """The group's rows, in batches."""
        held = bytearray()
        for piece in self._cache.pieces(group):
            held += piece
            if len(held) >= 8 * _BATCH_CELLS:
                yield self._rows(held)
                held = bytearray()
        if held:
            yield self._rows(held)

    def _rows(self, held: bytearray) -> Rows:
        records = np.frombuffer(held).reshape(-1, self._width)
        columns = iter(np.ascontiguousarray(records.T))
        places = next(columns).astype(np.int64)
        values = tuple(next(columns) for _ in range(self._variables))
        weights = next(columns) if self._weighted else None
        frequency = next(columns) if self._repeated else None
        labels = []
        for numbering, column in zip(self._labels, columns, strict=True):
            used, codes = np.unique(column.astype(np.int64), return_inverse=True)
            labels.append(Labels(codes.astype(np.int32), numbering.names.gather(used)))
        a, b = self._categories, self._categories + self._absorbed
        categories, absorbed, keys = tuple(labels[:a]), tuple(labels[a:b]), tuple(labels[b:])
        return Rows(values, len(records), categories, weights, frequency, keys, 0, places, absorbed)
