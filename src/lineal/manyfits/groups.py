"""Fits each group of rows, in one pass over the data.

Least squares needs only each group's sums. Any other solver or covariance, and any spline, needs
the group's own rows, which the pass sets aside.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Evaluated, RowCounts
from lineal.design.group_screening import GroupedRows, GroupScreen
from lineal.design.grouping import Grouping
from lineal.errors import LinealError
from lineal.fitting.options import Options
from lineal.fitting.single import fit_model
from lineal.kernels import Array
from lineal.linalg.precision import Summarizer
from lineal.manyfits.collection import Collection
from lineal.manyfits.group_rows import GroupRows
from lineal.manyfits.group_splines import own_plan, reading_feed, with_spline_columns
from lineal.manyfits.holders.bulk_groups import BulkGroups
from lineal.manyfits.holders.interface import Holder
from lineal.manyfits.holders.separate_models import SeparateModels
from lineal.manyfits.models_from_sums import ModelsFromSums
from lineal.model.fit_status import NO_ROWS, REFUSED
from lineal.model.record import Model, remembered
from lineal.moments import Summary, merge
from lineal.moments.grouped import GroupSums
from lineal.passes import Feed, PastRows
from lineal.solvers import Problem
from lineal.solvers.direct.bulk import N, solve_in_bulk, suits_bulk
from lineal.support.messages import message_of

_CROWD = 50
"""Past this many groups in each batch of a file, their summaries cost more than the disk does."""
_SPARE_ROOM = 1.1
"""Room is made for a tenth more groups than are expected, since being short costs a copy."""
_LEAST_PROGRESS = 0.1
"""Less of the data than this says little about the rest, so at most tenfold growth is expected."""
_TYPED_FILES = (".parquet", ".pq", ".arrow", ".feather", ".ipc", ".arrows")
_LARGEST_EXACT = 2**53
"""Beyond this, a float64 no longer holds every whole number."""


class FittedGroups(NamedTuple):
    collection: Collection
    n_keyless: int
    """The rows that were left out because they have no key."""


class _GroupedBatch(NamedTuple):
    """A batch of input, with the group of each row."""

    evaluated: Evaluated
    codes: Array
    """For each input row, a position in `groups`; -1 if it has no key."""
    groups: Array
    """The numbers of the groups that occur in the batch."""
    usable: GroupedRows
    """The rows that are not left out."""


def fit_each_group(
    feed: Feed, options: Options, by: Sequence[str], *, from_sums: bool
) -> FittedGroups:
    """The feed's last keys are the columns `by`. `from_sums` says that no fit needs its rows."""
    job = _GroupFitting(feed, options, by)
    remaining = job.batches()
    first = next(remaining)
    batches = chain([first], remaining)
    is_crowded_file = feed.n_rows is None and len(first.groups) > _CROWD
    if from_sums and not feed.plan.splines and (suits_bulk(feed.plan) or not is_crowded_file):
        job.fit_from_sums(batches)
    else:
        job.fit_from_rows(batches)
    return FittedGroups(job.collection(), job.screen.keyless)


class _GroupFitting:
    """The state of one `fit_each_group`: the groups seen so far, and their fits or refusals."""

    def __init__(self, feed: Feed, options: Options, by: Sequence[str]) -> None:
        self.plan = feed.plan
        self.feed = reading_feed(feed)
        """Its own plan differs from that one if there are splines."""
        self.options = options
        self.by = by
        self.grouping = Grouping(len(by))
        self.screen = GroupScreen(self.feed.plan, feed.selection)
        self.refusals = self.screen.refusals
        """Shared with the screen, which passes no more rows of a refused group."""
        self.holders: list[Holder] = []

    def batches(self) -> Iterator[_GroupedBatch]:
        """The one pass over the data."""
        for batch in self.feed.batches():
            codes, groups = self.grouping.add(batch.rows.keys[-len(self.by) :])
            yield _GroupedBatch(batch, codes, groups, usable=self.screen.add(batch, codes, groups))
        if not self.refusals:  # a refusal tells more than that no rows are left
            self.feed.finish(self.screen.total)

    def fit_from_sums(self, batches: Iterable[_GroupedBatch]) -> None:
        """Sum each group's rows. Solve the groups in bulk where possible, and the rest singly."""
        sums, summaries = self._add_up(batches)
        source = ModelsFromSums(
            sums=sums,
            group_counts=self.screen.group_counts,
            solver=self.options.solver,
            extended=self.options.extended,
            selection=remembered(self.feed.selection, RowCounts()),
            threads=self.options.running.asked,
        )
        waiting = self._waiting()
        if suits_bulk(self.plan) and waiting.any():
            wholly_summed = waiting.copy()
            wholly_summed[list(summaries)] = False
            bulk = self._solve_in_bulk(source, wholly_summed)
            self.holders.append(bulk)
            waiting[bulk.members] = False
        self._fit_singly(waiting, lambda group: source.model(group, summaries.get(group)))

    def _add_up(self, batches: Iterable[_GroupedBatch]) -> tuple[GroupSums, dict[int, Summary]]:
        """The groups' sums, and a summary for each group of any rows that the sums cannot take."""
        plan = self.plan
        threads = self.options.running.threads
        in_bulk = suits_bulk(plan)
        summarize = Summarizer(plan, threads)
        sums = GroupSums(plan)
        summaries: dict[int, Summary] = {}

        def add(batch: _GroupedBatch) -> None:
            rows, runs_left = batch.usable
            if in_bulk and rows.count:
                _make_room(sums, int(runs_left.groups.max()) + 1, batch.evaluated.progress)
                runs_left = sums.add(rows, runs_left, threads)
            for group, positions in runs_left.each():
                try:
                    part = summarize(rows, positions)
                    summaries[group] = merge(summaries[group], part) if group in summaries else part
                except LinealError as error:
                    self._refuse(group, error)

        _add_while_reading(add, batches, threads)
        return sums, summaries

    def _solve_in_bulk(self, source: ModelsFromSums, is_offered: Array) -> BulkGroups:
        """Those of the offered groups that the bulk solver answers for."""
        count = len(is_offered)
        source.sums.reserve(count)
        solution = solve_in_bulk(source.sums, count, self.options.running.threads)
        is_solved = is_offered & (solution.ranks >= 0)
        members = np.flatnonzero(is_solved)
        solved = slice(None) if is_solved.all() else members  # a slice copies nothing
        df = source.sums.counts[:count, N] - solution.ranks
        return BulkGroups(
            members=members,
            terms=solution.terms,
            coef=solution.coef[solved],
            se=solution.se[solved],
            df=df[solved],
            ranks=solution.ranks[solved],
            source=source,
        )

    def fit_from_rows(self, batches: Iterable[_GroupedBatch]) -> None:
        """Set each group's rows aside, and then fit them as if they were all the data."""
        feed = self.feed
        options = self.options
        without_by = replace(feed.selection, keys=feed.selection.keys[: -len(self.by)])

        def fit(group: int) -> Model:
            plan = own_plan(self.plan, kept.read(group))
            rows = PastRows(
                plan=plan,
                selection=without_by,
                running=feed.running,
                counts=self.screen.group_counts[group],
                read=lambda: (with_spline_columns(plan, batch) for batch in kept.read(group)),
            )
            return fit_model(Problem(rows, options.extended), options.solver, options.vcov)

        with closing(GroupRows(feed.plan, without_by)) as kept:
            for batch in batches:
                kept.add(batch.usable, batch.codes, batch.groups)
            self._fit_singly(self._waiting(), fit)

    def _waiting(self) -> Array:
        """For each group, whether it has rows, and no refusal."""
        waiting: Array = self.screen.group_counts.used(self.grouping.count) > 0
        waiting[list(self.refusals)] = False
        return waiting

    def _fit_singly(self, waiting: Array, fit: Callable[[int], Model]) -> None:
        models = {}
        for group in np.flatnonzero(waiting).tolist():
            try:
                models[group] = fit(group)
            except LinealError as error:
                self._refuse(group, error)
        self.holders.append(SeparateModels(models))

    def _refuse(self, group: int, error: LinealError) -> None:
        error.__context__ = error.__cause__ = None  # tracebacks would keep rows in memory
        self.refusals.setdefault(group, error.with_traceback(None))

    def collection(self) -> Collection:
        """The fits, in the order of their keys."""
        statuses = np.full(self.grouping.count, NO_ROWS, dtype=np.uint8)
        statuses[list(self.refusals)] = REFUSED
        for holder in self.holders:
            statuses[holder.members] = holder.statuses()
        if statuses.min() >= NO_ROWS:  # with no fit at all, the fault is more likely in the call
            raise next(iter(self.refusals.values()))

        keys = [
            _in_the_data_type(self.feed, labels.rename(name))
            for name, labels in zip(self.by, self.grouping.keys(), strict=True)
        ]
        # Polars would take a name such as "*" or "^a$" for a pattern.
        renamed = pl.DataFrame({f"key{position}": key for position, key in enumerate(keys)})
        order = renamed.select(pl.arg_sort_by(renamed.columns)).to_series()
        return Collection(
            formula=self.plan.formula,
            keys=pl.DataFrame([key.gather(order) for key in keys]),
            members=order.to_numpy(),
            statuses=statuses,
            holders=tuple(self.holders),
            n_dropped=self.screen.total.dropped,
            refusals={group: message_of(error) for group, error in self.refusals.items()},
            threads=self.options.running.threads,
        )


def _make_room(sums: GroupSums, count: int, progress: float | None) -> None:
    """Make room for `count` groups, and for those that the rest of the data is likely to bring.

    Sorted keys bring new groups at a steady rate. `progress` is the share of the data read so far.
    """
    if count > len(sums.counts):
        sums.reserve(int(_SPARE_ROOM * count / max(progress or 1, _LEAST_PROGRESS)))


def _add_while_reading(
    add: Callable[[_GroupedBatch], None], batches: Iterable[_GroupedBatch], threads: int
) -> None:
    """Add the batches in order, each while the next one's keys are being numbered."""
    with ThreadPoolExecutor(1) as pool:
        pending = None
        for batch in batches:
            if pending is not None:
                pending.result()
            is_last = batch.evaluated.progress == 1
            if threads > 1 and not is_last:
                pending = pool.submit(add, batch)
            else:
                add(batch)
        if pending is not None:
            pending.result()


def _in_the_data_type(feed: Feed, key: pl.Series) -> pl.Series:
    """A key column in the type that it has in the data."""
    assert feed.source is not None
    dtype = feed.source.schema[key.name]
    if dtype == pl.Categorical:
        return key.cast(dtype)
    if isinstance(dtype, pl.Enum) and set(key).issubset(dtype.categories):
        return key.cast(dtype)
    # A text file's column is read as floats when something is computed from it.
    files = [path for path in feed.paths[:1] if not path.is_dir()]  # A folder is a typed table.
    is_untyped = files and files[0].suffix.lower() not in _TYPED_FILES
    if is_untyped and key.dtype == pl.Float64:
        is_whole = (key == key.floor()) & (key.abs() <= _LARGEST_EXACT)
        return key.cast(pl.Int64) if is_whole.all() else key
    return key
