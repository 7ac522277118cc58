"""Screens a batch, keeping count of each group's rows. A refused row stops only its group."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design.plan import Plan
from lineal.design.rows import Evaluated, RowCounts, Rows
from lineal.design.screening import incomplete, screen
from lineal.design.selection import Selection
from lineal.errors import DataError, LinealError
from lineal.kernels import Array
from lineal.kernels.runs import Runs, find_runs, with_room
from lineal.pickles import old_names

_USED, _EXCLUDED, _WEIGHTLESS, _DROPPED = _FATES = range(4)
"""What may become of a row: the columns of `GroupCounts.fates`. See `RowCounts`."""


class GroupedRows(NamedTuple):
    """The usable rows of a batch, and where each group's are."""

    rows: Rows
    """The usable rows."""
    runs: Runs
    """Where each group's lie."""


class GroupCounts:
    """Where each group's rows went."""

    def __init__(self) -> None:
        self.fates = np.zeros((0, len(_FATES)), dtype=np.int64)
        """For each group, how many of its rows met each fate."""
        self.missing: dict[str, Counter[int]] = {}
        """For each column, how many of each group's dropped rows lack it."""

    def used(self, count: int) -> Array:
        """The number of usable rows in each of the first `count` groups."""
        return self.fates[:count, _USED]

    def __getitem__(self, group: int) -> RowCounts:
        used, excluded, weightless, dropped = self.fates[group].tolist()
        missing = {name: counts[group] for name, counts in self.missing.items() if group in counts}
        return RowCounts(
            read=used + excluded + weightless + dropped,
            excluded=excluded,
            weightless=weightless,
            dropped=dropped,
            missing=missing,
        )


class GroupScreen:
    """Screens batch after batch, and keeps each group's counts and refusal."""

    def __init__(self, plan: Plan, selection: Selection) -> None:
        self._plan = plan
        self._selection = selection
        self.group_counts = GroupCounts()
        self.total = RowCounts()
        self.keyless = 0
        """The rows that would count, had they a key."""
        self.refusals: dict[int, LinealError] = {}
        """For each group with a row that a fit refuses, the error."""

    def add(self, batch: Evaluated, codes: Array, groups: Array) -> GroupedRows:
        """The batch's usable rows. `codes` and `groups` are as `Grouping.add` gives them."""
        n_groups = int(groups.max(initial=-1)) + 1
        self.group_counts.fates = with_room(self.group_counts.fates, n_groups)
        try:
            rows, row_counts = screen(batch, self._plan, self._selection)
        except DataError:
            batch = self._without_refused(batch, codes, groups)
            rows, row_counts = screen(batch, self._plan, self._selection)
        self.total += row_counts
        if rows.positions is not None:
            self._count_unused(batch, rows.positions, np.append(groups, -1)[codes])
            codes = codes[rows.positions]
        runs = find_runs(codes, groups)
        self.group_counts.fates[:, _USED][runs.groups] += runs.sizes
        return GroupedRows(rows, runs)

    def _count_unused(self, batch: Evaluated, used: Array, groups: Array) -> None:
        """Count the rows that are not `used`, given each row's group, or -1."""
        # A later cause overwrites an earlier one, so these go from the weakest to the strongest.
        fates = np.full(batch.rows.count, _DROPPED, dtype=np.int8)
        for weights in (batch.rows.weights, batch.rows.frequency):
            if weights is not None:
                fates[weights == 0] = _WEIGHTLESS
        if batch.condition is not None:
            fates[batch.condition == 0] = _EXCLUDED
        fates[used] = _USED

        unused = np.flatnonzero(fates)
        has_group = groups[unused] >= 0
        is_dropped = fates[unused] == _DROPPED
        self.keyless += int(np.count_nonzero(is_dropped & ~has_group))
        counted = unused[has_group]
        np.add.at(self.group_counts.fates, (groups[counted], fates[counted]), 1)
        dropped = unused[has_group & is_dropped]
        if len(dropped):
            for name, lacks in batch.gaps(dropped).items():
                counts = self.group_counts.missing.setdefault(name, Counter())
                counts.update(groups[dropped[lacks]].tolist())

    def _without_refused(self, batch: Evaluated, codes: Array, groups: Array) -> Evaluated:
        """Excludes the groups with a row that a fit refuses, and keeps its error for each."""
        suspects = np.flatnonzero(_refusable(batch) & (codes >= 0))
        lenient = replace(self._selection, missing="drop")
        spoiled, firsts = np.unique(codes[suspects], return_index=True)
        for group, row in zip(groups[spoiled].tolist(), suspects[firsts].tolist(), strict=True):
            if group not in self.refusals:
                try:
                    screen(_one_row(batch, row), self._plan, lenient)
                except DataError as error:
                    self.refusals[group] = DataError(*error.args)  # its traceback holds the batch
        refused = [group in self.refusals for group in groups.tolist()]
        passing = 1 if batch.condition is None else batch.condition
        in_refused_group = np.array([*refused, False])[codes]
        return batch._replace(condition=np.where(in_refused_group, 0.0, passing))


def _refusable(batch: Evaluated) -> Array:
    """The rows with a weight that cannot be, or with all their inputs and yet no finite result."""
    rows = batch.rows
    wanted = np.ones(rows.count, dtype=bool) if batch.condition is None else batch.condition != 0
    wrong = np.zeros_like(wanted)
    counted = wanted.copy()
    lacking = incomplete(rows)
    unusable = np.zeros_like(wanted) if lacking is None else lacking.copy()
    if batch.condition is not None:
        unusable |= np.isnan(batch.condition)
    for weights in (rows.weights, rows.frequency):
        if weights is not None:
            wrong |= (weights < 0) | (weights == np.inf)
            unusable |= np.isnan(weights)
            counted &= weights != 0
    if rows.frequency is not None:
        wrong |= np.floor(rows.frequency) < rows.frequency
    at = np.flatnonzero(unusable & counted)
    lacks_input = np.logical_or.reduce([np.zeros(len(at), dtype=bool), *batch.gaps(at).values()])
    wrong[at] |= ~lacks_input
    return wrong & wanted


def _one_row(batch: Evaluated, row: int) -> Evaluated:
    """The batch of just that row."""
    only = slice(row, row + 1)
    return Evaluated(
        rows=batch.rows.take(only),
        condition=None if batch.condition is None else batch.condition[only],
        gaps=lambda positions: batch.gaps(positions + row),
        locate=lambda _: batch.locate(row),
    )


if not TYPE_CHECKING:
    __getattr__ = old_names(__name__)
