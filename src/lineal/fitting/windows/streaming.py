"""Answers for the rows in the input's order, holding only those that later windows need."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import FormulaError, warn
from lineal.fitting.options import Options, read_key
from lineal.fitting.windows.extent import Extent
from lineal.fitting.windows.ordering import ALL_AT_ONCE, Survey, sorting, survey_of
from lineal.fitting.windows.reading import KEPT, Reader
from lineal.fitting.windows.solving import REFUSED, STATUSES, Sorted, WindowSolver
from lineal.fitting.windows.terms import refuse_learned, terms_of
from lineal.formula import Expression, parse_formula
from lineal.kernels import Array
from lineal.kernels.runs import arranged
from lineal.kinds import Feature, require
from lineal.messages import counted, message_of
from lineal.passes import Feed
from lineal.passes.tables import open_formula
from lineal.solvers.penalized.penalties import L2

_ROWS_FOR_THREADS = 100_000


@dataclass(frozen=True)
class Rolling:
    """The checked arguments of a rolling fit."""

    formula: str
    extent: Extent
    order: Expression | None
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
        reader = Reader(feed, job.extent, keep)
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
        pool, refused = _Pool(job.extent, reader, solver, survey), 0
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
    if refused and (error := reader.refusal or solver.refusal):
        warn(
            f"There is no fit for {counted(refused, 'row')}, whose status is refused: "
            + message_of(error)
        )


@contextmanager
def _opened(job: Rolling, data: object, replay: bool, keep: tuple[str, ...]) -> Iterator[Feed]:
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
        self, extent: Extent, reader: Reader, solver: WindowSolver, survey: Survey
    ) -> None:
        self._extent, self._reader, self._solver, self._survey = extent, reader, solver, survey
        self._frames: list[pl.DataFrame] = []
        self._held = self._waiting = self._answered = 0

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
        frame = pl.concat(self._frames, how="vertical_relaxed", rechunk=True)
        self._frames, due = [], slice(self._held, self._held + count)
        places, groups = sorting(frame)

        def column(name: str) -> Array:
            return arranged(frame[name].to_numpy(), places)

        time, since = (column(name) if self._extent.span else None for name in ("time", "since"))
        starts, ends = self._extent.bounds(groups, time, since)
        aheads = np.append(ends[1:], 0)
        aheads[ends.searchsorted(groups[1:])] = groups[1:]
        rows: Array | slice = due if places is None else places[due]
        owners = rows
        if len(ends) < frame.height:
            owners = np.arange(len(ends)).repeat(np.diff(ends, prepend=0))[rows]
        if more:
            self._hold(frame, due.stop, places, groups)
        if count < frame.height:  # solve only these rows' windows, and those that forecast them
            wanted: Any
            if isinstance(owners, slice):
                wanted = slice(max(owners.start - 1, 0), owners.stop)
                owners = slice(owners.start - wanted.start, None)
            else:
                wanted = np.zeros(len(ends), dtype=bool)
                wanted[owners] = True
                wanted[:-1] |= wanted[1:] & (aheads > ends)[:-1]
                owners = (wanted.cumsum() - 1)[owners]
            starts, ends, aheads = starts[wanted], ends[wanted], aheads[wanted]

        terms = self._solver.terms
        values = [column(f"x{i}") for i in range(len(terms.coding.basis.plan.variables))]
        codes = [arranged(each, places) for each in self._reader.codes(frame, terms.levels)]
        found = self._solver(
            Sorted(values, codes, column("weight"), column("refused")), starts, ends, aheads
        )
        self._waiting, self._answered = self._waiting - count, self._answered + count

        names = [*(f"{kind}_{t}" for kind in ("coef", "se") for t in terms.names), "r2", "sigma"]

        def series(name: str, values: Array, at: Array | slice) -> pl.Series:
            return pl.Series(
                name, values[at] if isinstance(at, slice) else values.take(at), nan_to_null=True
            )

        status, threads = found.status[owners], self._solver.options.running.threads
        with ThreadPoolExecutor(threads) as pool:  # shuffling the rows back waits on memory
            each: Any = pool.map if threads > 1 and count > _ROWS_FOR_THREADS else map
            numbers = each(series, ["n", *names], [found.n, *found.table], itertools.repeat(owners))
            result = [
                *(
                    c[due].alias(c.name.removeprefix(KEPT))
                    for c in frame
                    if c.name.startswith(KEPT)
                ),
                *numbers,
                series("forecast", found.forecast, rows),
                pl.Series("status", STATUSES).gather(status),
            ]
        return pl.DataFrame(result), int(np.count_nonzero(status == REFUSED))

    def _hold(self, frame: pl.DataFrame, answered: int, places: Array | None, edges: Array) -> None:
        """Keeps the rows that wait, and those that the windows and forecasts to come may need."""
        waits, groups = np.arange(frame.height) >= answered, frame["group"].to_numpy()
        waits, groups = arranged(waits, places), arranged(groups, places)[edges[:-1]]
        is_open, last_rows = groups >= 0, self._survey.last_rows
        if last_rows is not None and len(last_rows):
            is_open &= last_rows[groups] >= self._answered + answered - self._held
        # Within a group, the rows that were answered come first.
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
        kept = np.tile([False, True], len(firsts)).repeat(
            np.column_stack([needed - firsts, ends - needed]).ravel()
        )
        kept = kept if places is None else kept[places]
        self._frames, self._held = [frame.filter(kept)], int(np.count_nonzero(kept[:answered]))
