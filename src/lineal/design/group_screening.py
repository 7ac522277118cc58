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

_FATES = ("used", "excluded", "weightless", "dropped")


class GroupedRows(NamedTuple):
    """The usable rows of a batch, and where each group's are."""

    rows: Rows
    runs: Runs


class GroupCounts:
    """Where each group's rows went."""

    def __init__(self) -> None:
        self.fates = np.zeros((0, len(_FATES)), dtype=np.int64)
        self.missing: dict[str, Counter[int]] = {}

    def used(self, count: int) -> Array:
        """The number of usable rows in each of the first `count` groups."""
        return self.fates[:count, 0]

    def __getitem__(self, group: int) -> RowCounts:
        used, excluded, weightless, dropped = self.fates[group].tolist()
        missing = {name: counts[group] for name, counts in self.missing.items() if group in counts}
        return RowCounts(
            used + excluded + weightless + dropped, excluded, weightless, dropped, missing
        )


class GroupScreen:
    """Screens batch after batch, and keeps each group's counts and refusal."""

    def __init__(self, plan: Plan, selection: Selection) -> None:
        self._plan, self._selection = plan, selection
        self.group_counts, self.total = GroupCounts(), RowCounts()
        self.keyless = 0
        """The rows that would count, had they a key."""
        self.refusals: dict[int, LinealError] = {}

    def add(self, batch: Evaluated, codes: Array, groups: Array) -> GroupedRows:
        """The batch's usable rows. `codes` and `groups` are as `Grouping.add` gives them."""
        self.group_counts.fates = with_room(
            self.group_counts.fates, int(groups.max(initial=-1)) + 1
        )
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
        self.group_counts.fates[:, 0][runs.groups] += runs.sizes
        return GroupedRows(rows, runs)

    def _count_unused(self, batch: Evaluated, used: Array, groups: Array) -> None:
        fates = np.full(batch.rows.count, _FATES.index("dropped"), dtype=np.int8)
        for weights in (batch.rows.weights, batch.rows.frequency):
            if weights is not None:
                fates[weights == 0] = _FATES.index("weightless")
        if batch.condition is not None:
            fates[batch.condition == 0] = _FATES.index("excluded")
        fates[used] = 0
        unused = np.flatnonzero(fates)
        keyed, dropped = groups[unused] >= 0, fates[unused] == _FATES.index("dropped")
        self.keyless += int(np.count_nonzero(dropped & ~keyed))
        np.add.at(self.group_counts.fates, (groups[unused[keyed]], fates[unused[keyed]]), 1)
        if len(at := unused[keyed & dropped]):
            for name, mask in batch.gaps(at).items():
                self.group_counts.missing.setdefault(name, Counter()).update(
                    groups[at[mask]].tolist()
                )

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
        return batch._replace(condition=np.where(np.array([*refused, False])[codes], 0.0, passing))


def _refusable(batch: Evaluated) -> Array:
    """The rows with a weight that cannot be, or with all their inputs and yet no finite result."""
    rows = batch.rows
    wanted = np.ones(rows.count, dtype=bool) if batch.condition is None else batch.condition != 0
    wrong, counted = np.zeros_like(wanted), wanted.copy()
    unusable = np.zeros_like(wanted) if (lacking := incomplete(rows)) is None else lacking.copy()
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
    wrong[at] |= ~np.logical_or.reduce([np.zeros(len(at), dtype=bool), *batch.gaps(at).values()])
    return wrong & wanted


def _one_row(batch: Evaluated, row: int) -> Evaluated:
    return Evaluated(
        batch.rows.take(slice(row, row + 1)),
        None if batch.condition is None else batch.condition[row : row + 1],
        lambda positions: batch.gaps(positions + row),
        lambda _: batch.locate(row),
    )


if not TYPE_CHECKING:
    __getattr__ = old_names(__name__)
