"""Sets rows aside, so that each group's can be read on their own."""

from collections.abc import Iterator

import numpy as np

from lineal.design import Labels, Plan, Rows, Selection
from lineal.design.group_screening import GroupedRows
from lineal.design.grouping import Numbering
from lineal.design.rows import Places
from lineal.kernels import Array, side_by_side
from lineal.kernels.runs import find_runs, with_room
from lineal.support.row_cache import RowCache

_IN_MEMORY_BYTES = 32 * 2**20
"""Past this, the rows go to a temporary file."""
_BATCH_CELLS = 1_000_000
"""A large group is read back in batches of about this many numbers, which is 8 MB."""
_CELL_BYTES = 8


class GroupRows:
    """The usable rows of every group, in a `RowCache` under the group's number.

    A row is kept as a record of float64, in this order:

    1. its place among all its group's rows, by which lags and messages count;
    2. its variables;
    3. its weight and its repeat count, if the fit has those;
    4. a number for each of its labels: categories, then absorbed factors, then clusters;
    5. if it has a place in time, the bits of that key.
    """

    def __init__(self, plan: Plan, selection: Selection) -> None:
        """`selection` is that of one group's fit, so its keys are only the clusters."""
        self._plan = plan
        self._has_frequency = selection.frequency is not None
        self._has_weights = self._has_frequency or selection.weights is not None
        label_count = len(plan.categories) + len(plan.label_factors) + len(selection.keys)
        self._numberings = [Numbering() for _ in range(label_count)]
        weight_count = int(self._has_weights) + int(self._has_frequency)
        self._width = 1 + len(plan.variables) + weight_count + label_count
        self._places_like: Places | None = None
        """Those of some batch, if the rows have any."""
        self._cache = RowCache[bytes](_IN_MEMORY_BYTES)
        self._rows_seen = np.zeros(0, dtype=np.int64)
        """For each group, its rows in earlier batches, usable or not."""

    def close(self) -> None:
        self._cache.close()

    def add(self, usable: GroupedRows, codes: Array, groups: Array) -> None:
        """Keep a batch's usable rows. `codes` and `groups` are as `Grouping.add` gives them."""
        places = self._places(codes, groups)
        rows, runs = usable
        if not rows.count:
            return
        columns = [places if rows.positions is None else places[rows.positions], *rows.values]
        columns += [weights for weights in (rows.weights, rows.frequency) if weights is not None]
        # The last labels of the rows are their groups' keys, which need not be kept.
        for numbering, labels in zip(self._numberings, rows.labels, strict=False):
            columns.append(numbering.numbers(labels.names)[labels.codes])
        if rows.places is not None:
            self._places_like = rows.places
            columns.append(rows.places.keys.view(np.float64))
        records = runs.arranged(side_by_side(columns))
        spans = zip(runs.groups.tolist(), runs.starts.tolist(), runs.ends.tolist(), strict=True)
        for group, start, end in spans:
            self._cache.add(records[start:end].tobytes(), group)

    def read(self, group: int) -> Iterator[Rows]:
        """The group's rows, in batches."""
        held = bytearray()
        for piece in self._cache.pieces(group):
            held += piece
            if len(held) >= _CELL_BYTES * _BATCH_CELLS:
                yield self._as_rows(held)
                held = bytearray()
        if held:
            yield self._as_rows(held)

    def _places(self, codes: Array, groups: Array) -> Array:
        """For each input row of a new batch, how many rows of its group came before it."""
        keyed = np.flatnonzero(codes >= 0)
        runs = find_runs(codes[keyed], groups)
        self._rows_seen = with_room(self._rows_seen, int(groups.max(initial=-1)) + 1)
        # Once the rows are arranged by group, a run counts on from its group's earlier rows.
        shifts = self._rows_seen[runs.groups] - runs.starts
        places = np.zeros(len(codes))
        places[runs.arranged(keyed)] = np.arange(len(keyed)) + shifts.repeat(runs.sizes)
        self._rows_seen[runs.groups] += runs.sizes
        return places

    def _as_rows(self, held: bytearray) -> Rows:
        records = np.frombuffer(held).reshape(-1, self._width + (self._places_like is not None))
        columns = iter(np.ascontiguousarray(records.T))
        places = next(columns).astype(np.int64)
        values = tuple(next(columns) for _ in self._plan.variables)
        weights = next(columns) if self._has_weights else None
        frequency = next(columns) if self._has_frequency else None
        labels = map(_as_labels, self._numberings, columns)
        categories = tuple(next(labels) for _ in self._plan.categories)
        absorbed = tuple(next(labels) for _ in self._plan.label_factors)
        in_time = None
        if self._places_like is not None:
            in_time = Places(records[:, -1].copy().view(np.int64), self._places_like.index)
        return Rows(
            values=values,
            count=len(records),
            categories=categories,
            weights=weights,
            frequency=frequency,
            keys=tuple(labels),
            positions=places,
            absorbed=absorbed,
            places=in_time,
        )


def _as_labels(numbering: Numbering, numbers: Array) -> Labels:
    """The labels that have these numbers, with only the names that occur."""
    used, codes = np.unique(numbers.astype(np.int64), return_inverse=True)
    return Labels(codes.astype(np.int32), numbering.names.gather(used))
