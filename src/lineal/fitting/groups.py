"""Fits each group of rows, in one pass over the data.

Least squares needs only each group's sums. Any other solver or covariance is run on the group's own
rows, which the pass sets aside.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Evaluated, RowCounts
from lineal.design.group_screening import GroupedRows, GroupScreen
from lineal.design.grouping import Grouping
from lineal.errors import LinealError, OptionError
from lineal.fitting.collections import FromSums
from lineal.fitting.group_rows import GroupRows
from lineal.fitting.options import Options
from lineal.fitting.single import fit_model
from lineal.kernels import Array
from lineal.linalg.precision import Summarizer
from lineal.messages import message_of, option
from lineal.model import collection as status
from lineal.model.collection import Bulk, Collection
from lineal.model.record import Model, remembered
from lineal.moments import Summary, merge
from lineal.moments.grouped import GroupSums
from lineal.passes import Feed, PastRows
from lineal.solvers import Problem
from lineal.solvers.direct.bulk import solve_in_bulk, suits_bulk

_CROWD = 50
"""Past this many groups in each batch of a file, their summaries cost more than the disk does."""
_TYPED_FILES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")


class _Batch(NamedTuple):
    """A batch with its rows' groups, as `Grouping.add` gives them, and its usable rows."""

    evaluated: Evaluated
    codes: Array
    groups: Array
    usable: GroupedRows


def read_by(by: Any) -> list[str]:
    columns = list(by) if isinstance(by, list | tuple) else [by]
    if not columns or not all(isinstance(column, str) for column in columns):
        raise OptionError(
            'by= takes the name of a column, or a list of names: by=["region", "year"]. '
            "Labels that are held apart must first be added to the data as a column."
        )
    if len(set(columns)) < len(columns):
        raise OptionError(option("by") + f" names a column twice in {by!r}. Name each once.")
    return columns


def fit_each_group(
    feed: Feed, options: Options, by: Sequence[str], from_sums: bool
) -> tuple[Collection, int]:
    """The fits, and the number of rows without a key. The feed's last keys are those of `by`."""
    job = _Job(feed, options, by)
    batches = job.batches()
    first = next(batches)
    crowded = feed.n_rows is None and len(first.groups) > _CROWD
    if from_sums and (suits_bulk(feed.plan) or not crowded):
        job.fit_from_sums(chain([first], batches))
    else:
        job.fit_from_rows(chain([first], batches))
    return job.collection(), job.screen.keyless


class _Job:
    """The state of one `fit_each_group`: the groups seen so far, and their fits or refusals."""

    def __init__(self, feed: Feed, options: Options, by: Sequence[str]) -> None:
        self.feed, self.options, self.by = feed, options, by
        self.grouping, self.screen = Grouping(len(by)), GroupScreen(feed.plan, feed.selection)
        self.refusals = self.screen.refusals
        self.models: dict[int, Model] = {}
        self.bulk: Bulk | None = None

    def batches(self) -> Iterator[_Batch]:
        for batch in self.feed.batches():
            codes, groups = self.grouping.add(batch.rows.keys[-len(self.by) :])
            yield _Batch(batch, codes, groups, self.screen.add(batch, codes, groups))
        if not self.refusals:  # a refusal tells more than that no rows are left
            self.feed.finish(self.screen.total)

    def fit_from_sums(self, batches: Iterable[_Batch]) -> None:
        """Sum each group's rows. Solve the groups together where possible, and the rest singly."""
        plan, threads = self.feed.plan, self.options.running.threads
        sums, in_bulk = GroupSums(plan), suits_bulk(plan)
        summaries: dict[int, Summary] = {}
        summarize = Summarizer(plan, threads)

        def add(batch: _Batch) -> None:
            rows, runs = batch.usable
            if in_bulk and rows.count:
                if (count := int(runs.groups.max()) + 1) > len(sums.counts):
                    # Sorted keys bring new groups at a steady rate; room for them saves copying.
                    sums.reserve(int(1.1 * count / max(batch.evaluated.progress or 1, 0.1)))
                runs = sums.add(rows, runs, threads)
            for group, index in runs.each():
                try:
                    part = summarize(rows, index)
                    summaries[group] = merge(summaries[group], part) if group in summaries else part
                except LinealError as error:
                    self._refuse(group, error)

        _overlapped(add, batches, threads)
        options, selection = self.options, remembered(self.feed.selection, RowCounts())
        asked = options.running.asked
        build = FromSums(
            sums, self.screen.group_counts, options.solver, options.extended, selection, asked
        )
        waiting = self._waiting()
        if in_bulk and waiting.any():
            sums.reserve(len(waiting))
            terms, coef, se, ranks = solve_in_bulk(sums, len(waiting), threads)
            solved = waiting & (ranks >= 0)
            solved[list(summaries)] = False
            df = sums.counts[: len(ranks), 1] - ranks
            members = np.flatnonzero(solved)
            at = slice(None) if solved.all() else members
            self.bulk = Bulk(members, terms, coef[at], se[at], df[at], ranks[at], build)
            waiting &= ~solved
        self._fit(waiting, lambda group: build(group, summaries.get(group)))

    def fit_from_rows(self, batches: Iterable[_Batch]) -> None:
        """Set each group's rows aside, and then fit them as if they were all the data."""
        feed, options, width = self.feed, self.options, len(self.by)
        selection = replace(feed.selection, keys=feed.selection.keys[:-width])

        def fit(group: int) -> Model:
            counts, read = self.screen.group_counts[group], partial(kept.read, group)
            rows = PastRows(feed.plan, selection, feed.running, counts, read)
            return fit_model(Problem(rows, options.extended), options.solver, options.vcov)

        with closing(GroupRows(feed, width)) as kept:
            for batch in batches:
                places = kept.places(batch.codes, batch.groups)
                if batch.usable.rows.count:
                    kept.add(batch.usable, places)
            self._fit(self._waiting(), fit)

    def _waiting(self) -> Array:
        """Which groups have rows, and no refusal."""
        waiting: Array = self.screen.group_counts.used(self.grouping.count) > 0
        waiting[list(self.refusals)] = False
        return waiting

    def _fit(self, which: Array, fit: Callable[[int], Model]) -> None:
        for group in np.flatnonzero(which).tolist():
            try:
                self.models[group] = fit(group)
            except LinealError as error:
                self._refuse(group, error)

    def _refuse(self, group: int, error: LinealError) -> None:
        error.__context__ = error.__cause__ = None  # tracebacks would keep rows in memory
        self.refusals.setdefault(group, error.with_traceback(None))

    def collection(self) -> Collection:
        """The fits, in the order of their keys."""
        statuses = np.full(self.grouping.count, status.NO_ROWS, dtype=np.uint8)
        statuses[list(self.refusals)] = status.REFUSED
        statuses[list(self.models)] = list(map(status.status_of, self.models.values()))
        if self.bulk is not None:
            statuses[self.bulk.members] = self.bulk.statuses()
        if statuses.min() >= status.NO_ROWS:  # then the fault is more likely in the call
            raise next(iter(self.refusals.values()))
        labels = [
            _as_given(self.feed, *pair) for pair in zip(self.by, self.grouping.keys(), strict=True)
        ]
        numbered = pl.DataFrame({f"key{i}": column for i, column in enumerate(labels)})
        order = numbered.select(pl.arg_sort_by(numbered.columns)).to_series()
        return Collection(
            self.feed.plan.formula,
            pl.DataFrame([column.gather(order) for column in labels]),
            order.to_numpy(),
            statuses,
            self.screen.total.dropped,
            self.models,
            {group: message_of(error) for group, error in self.refusals.items()},
            self.bulk,
            self.options.running.threads,
        )


def _overlapped(add: Callable[[_Batch], None], batches: Iterable[_Batch], threads: int) -> None:
    """Add the batches in order, each while the next one's keys are being numbered."""
    with ThreadPoolExecutor(1) as pool:
        pending = None
        for batch in batches:
            if pending is not None:
                pending.result()
            if threads > 1 and batch.evaluated.progress != 1:
                pending = pool.submit(add, batch)
            else:
                add(batch)
        if pending is not None:
            pending.result()


def _as_given(feed: Feed, name: str, labels: pl.Series) -> pl.Series:
    """A key column in the type that it has in the data."""
    assert feed.source is not None
    dtype, labels = feed.source.schema[name], labels.rename(name)
    if dtype == pl.Categorical or (
        isinstance(dtype, pl.Enum) and set(labels).issubset(dtype.categories)
    ):
        return labels.cast(dtype)
    # A text file's column is read as floats when something is computed from it.
    untyped = feed.paths and feed.paths[0].suffix.lower() not in _TYPED_FILES
    if untyped and labels.dtype == pl.Float64:
        whole = (labels == labels.floor()) & (labels.abs() <= 2**53)
        return labels.cast(pl.Int64) if whole.all() else labels
    return labels
