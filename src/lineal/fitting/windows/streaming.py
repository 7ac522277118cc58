"""Answers for the rows in the input's order, holding only those that later windows need."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lineal.errors import FormulaError, warn
from lineal.fitting.options import Options, read_key
from lineal.fitting.windows.extent import Extent
from lineal.fitting.windows.ordering import ALL_AT_ONCE, Survey, sorting, survey_of
from lineal.fitting.windows.reading import KEPT, WindowReader
from lineal.fitting.windows.solving import (
    REFUSED,
    STATUSES,
    SortedRows,
    WindowAnswers,
    WindowSolver,
)
from lineal.fitting.windows.terms import refuse_learned, terms_of
from lineal.formula import Expression, parse_formula
from lineal.kernels import Array
from lineal.kernels.runs import arranged
from lineal.kinds import Feature, require
from lineal.linalg.cautions.lost_digits import as_few_as
from lineal.passes import Feed
from lineal.passes.tables import open_formula
from lineal.solvers.check import ENOUGH
from lineal.solvers.penalized.penalties import L2
from lineal.support.messages import counted, message_of

_ROWS_FOR_THREADS = 100_000
"""With fewer rows, starting threads costs more than it saves."""


@dataclass(frozen=True)
class Rolling:
    """The checked arguments of a rolling fit."""

    formula: str
    extent: Extent
    order: Expression | None
    """What becomes `Selection.order`."""
    by: Sequence[str]
    options: Options
    penalty: L2 | None


def rolling_frames(
    job: Rolling, data: object, *, streaming: bool = False, keep: tuple[str, ...] = ()
) -> Iterator[pl.DataFrame]:
    """The result in parts, after the input columns in `keep`.

    A first look at the rows finds the levels of categories, whether the rows are in order, and
    where each group ends. With `streaming` that is a pass of its own; without, the rows are kept.
    """
    with _opened(job, data, streaming, keep) as feed:
        reader = WindowReader(feed, job.extent, keep)
        plan = feed.plan
        ties_share = bool(job.extent.span)  # A span holds all the rows of its last time.
        frames: Iterable[pl.DataFrame] = reader.frames()
        survey = Survey(0, None)
        if not streaming:
            frames = list(frames)
            # Parts that stay in cache, and reuse each other's memory, are faster than one whole.
            in_parts = len(frames) > 1 and not job.extent.is_expanding
            survey = survey_of(frames, ties_share) if in_parts else ALL_AT_ONCE
        elif job.order or job.by or plan.categories:
            survey = survey_of(reader.frames(), ties_share)
        terms = terms_of(plan, reader.levels(), job.penalty is not None)
        solver = WindowSolver(terms, job.options, job.penalty, job.extent.least(len(terms.names)))
        pool = _Pool(job.extent, reader, solver, survey)
        refused = 0
        for part, count in pool.answers(frames):
            refused += count
            yield part
    if reader.placeless:
        names = [*job.by, *(job.order.columns if job.order else ())]
        warn(
            f"{counted(reader.placeless, 'row has', 'rows have')} no value of "
            f"{' or '.join(map(repr, names))}, and so no window. Such rows are in no other "
            "window either; fill the value in to use them."
        )
    if solver.fewest_digits < ENOUGH:
        warn(
            f"In some windows the coefficients may have {as_few_as(solver.fewest_digits)}. "
            "Remove nearly redundant terms."
        )
    if refused and (error := reader.refusal or solver.refusal):
        warn(
            f"There is no fit for {counted(refused, 'row')}, whose status is refused: "
            + message_of(error)
        )


@contextmanager
def _opened(job: Rolling, data: object, replay: bool, keep: tuple[str, ...]) -> Iterator[Feed]:
    """The data, opened for a formula that a window can fit."""
    parsed = parse_formula(job.formula)
    refuse_learned(parsed.expand(["."] * parsed.has_dot))
    keys = tuple(map(read_key, job.by))
    selection = replace(job.options.selection, keys=keys, carried=keep).ordered_by(job.order)
    reserved = (*job.by, *(job.order.columns if job.order else ()), *keep)
    with open_formula(
        job.formula, data, selection, job.options.running, replay=replay, reserved=reserved
    ) as feed:
        if len(feed.plan.responses) > 1:
            raise FormulaError(
                "The formula has several responses, and a rolling fit takes one. Make one for each."
            )
        require(Feature.WINDOWS, feed.plan)
        yield feed


class _Pool:
    """The rows in hand, in the input's order: some that were answered, then those that wait."""

    def __init__(
        self, extent: Extent, reader: WindowReader, solver: WindowSolver, survey: Survey
    ) -> None:
        self._extent = extent
        self._reader = reader
        self._solver = solver
        self._survey = survey
        self._frames: list[pl.DataFrame] = []
        self._held = 0
        """Rows in hand that have been answered, and that later windows need."""
        self._waiting = 0
        self._answered = 0
        """All the rows that have been answered, in hand or not."""

    def answers(self, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, int]]:
        """Each part of the result, and how many of its rows are refused."""
        lookahead = self._survey.lookahead
        for frame in frames:
            self._frames.append(frame)
            self._waiting += frame.height
            # Each part sorts and sums the held rows again, so it must be as long as they are.
            if (ready := self._waiting - lookahead) > max(self._held, lookahead):
                yield self._answer(ready, more=True)
        if self._waiting:
            yield self._answer(self._waiting, more=False)

    def _answer(self, count: int, more: bool) -> tuple[pl.DataFrame, int]:
        """The result for the first `count` rows that wait. `more` says that others will follow."""
        frame = pl.concat(self._frames, how="vertical_relaxed", rechunk=True)
        self._frames = []
        due = slice(self._held, self._held + count)
        places, groups = sorting(frame)

        def column(name: str) -> Array:
            return arranged(frame[name].to_numpy(), places)

        time, since = (column(name) if self._extent.span else None for name in ("time", "since"))
        starts, ends = self._extent.bounds(groups, time, since)
        # A window forecasts the rows up to the end of the next, if its group has a next.
        aheads = np.append(ends[1:], 0)
        aheads[ends.searchsorted(groups[1:])] = groups[1:]
        # For each row that is due: its place among the sorted rows, and its window.
        rows: Array | slice = due if places is None else places[due]
        owners = rows
        if len(ends) < frame.height:
            owners = np.arange(len(ends)).repeat(np.diff(ends, prepend=0))[rows]
        if more:
            self._hold(frame, due.stop, places, groups)
        if count < frame.height:
            wanted, owners = _wanted_windows(owners, ends, aheads)
            starts = starts[wanted]
            ends = ends[wanted]
            aheads = aheads[wanted]

        terms = self._solver.terms
        in_order = SortedRows(
            values=[column(f"x{i}") for i in range(len(terms.coding.basis.plan.variables))],
            codes=[arranged(each, places) for each in self._reader.codes(frame, terms.levels)],
            weights=column("weight"),
            refused=column("refused"),
        )
        found = self._solver(in_order, starts, ends, aheads)
        self._waiting -= count
        self._answered += count

        status = found.status[owners]
        kept = (each for each in frame if each.name.startswith(KEPT))
        result = [
            *(each[due].alias(each.name.removeprefix(KEPT)) for each in kept),
            *self._numbers(found, owners, count),
            _series("forecast", found.forecast, rows),
            pl.Series("status", STATUSES).gather(status),
        ]
        return pl.DataFrame(result), int(np.count_nonzero(status == REFUSED))

    def _numbers(self, found: WindowAnswers, owners: Array | slice, count: int) -> list[pl.Series]:
        """The columns from ``n`` to ``sigma``, in which each of `count` rows has its window's."""
        terms = self._solver.terms.names
        names = [
            "n",
            *(f"{kind}_{term}" for kind in ("coef", "se") for term in terms),
            "r2",
            "sigma",
        ]
        arguments = names, [found.n, *found.table], itertools.repeat(owners)
        threads = self._solver.options.running.threads
        if threads == 1 or count <= _ROWS_FOR_THREADS:
            return list(map(_series, *arguments))
        with ThreadPoolExecutor(threads) as pool:  # Shuffling the rows back waits on memory.
            return list(pool.map(_series, *arguments))

    def _hold(self, frame: pl.DataFrame, answered: int, places: Array | None, edges: Array) -> None:
        """Keeps the rows that wait, and those that the windows and forecasts to come may need."""
        waits = arranged(np.arange(frame.height) >= answered, places)
        groups = arranged(frame["group"].to_numpy(), places)[edges[:-1]]
        is_open = groups >= 0  # whether more of the group's rows are to be answered
        last_rows = self._survey.last_rows
        if last_rows is not None and len(last_rows):
            is_open &= last_rows[groups] >= self._answered + answered - self._held
        # Within a group, the rows that were answered come first. `needed` is its first to keep.
        firsts, ends = edges[:-1], edges[1:]
        needed = ends - np.add.reduceat(waits, firsts, dtype=np.int64)
        if self._extent.span is None:
            needed[is_open] = np.maximum(needed - self._extent.rows, firsts)[is_open]
        else:
            time, spent = (arranged(frame[name].to_numpy(), places) for name in ("time", "spent"))
            for i in np.flatnonzero(is_open & (needed > firsts)).tolist():
                own = time[firsts[i] : needed[i]]
                untied = firsts[i] + max(own.searchsorted(own[-1]) - 1, 0)
                needed[i] = firsts[i] + own.searchsorted(spent[untied])
        dropped_then_kept = np.column_stack([needed - firsts, ends - needed]).ravel()
        kept = np.tile([False, True], len(firsts)).repeat(dropped_then_kept)
        kept = kept if places is None else kept[places]
        self._frames = [frame.filter(kept)]
        self._held = int(np.count_nonzero(kept[:answered]))


def _wanted_windows(
    owners: Array | slice, ends: Array, aheads: Array
) -> tuple[Array | slice, Array | slice]:
    """The windows of some rows and those that forecast them; and each row's, among just these."""
    if isinstance(owners, slice):
        first = max(owners.start - 1, 0)
        return slice(first, owners.stop), slice(owners.start - first, None)
    wanted = np.zeros(len(ends), dtype=bool)
    wanted[owners] = True
    wanted[:-1] |= wanted[1:] & (aheads > ends)[:-1]
    return wanted, (wanted.cumsum() - 1)[owners]


def _series(name: str, values: Array, at: Array | slice) -> pl.Series:
    chosen = values[at] if isinstance(at, slice) else values.take(at)
    return pl.Series(name, chosen, nan_to_null=True)
