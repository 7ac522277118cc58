"""Numbers the levels of the absorbed factors, and leaves out the singletons."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lineal.design import Labels, Rows
from lineal.design.labelled_sums import LabelledSums, Pending, gathered, settled
from lineal.design.labels import codes_among
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.kernels.levels import add_pairs, peel
from lineal.moments import Summary, merge
from lineal.moments.accumulate import summarize
from lineal.passes import Passes, PastRows
from lineal.solvers.panel.effects import Absorbed
from lineal.support.messages import advice, option

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
_ROWS_FOR_A_THREAD = 100_000
"""With fewer rows, starting a thread costs more than it saves."""
_Found = tuple[list[Pending], Summary]
"""Of some rows: each factor's levels with their counts, and the summary."""


def accumulate(
    passes: Passes, start: Callable[[], T], add: Callable[[T, Rows], T], plus: Callable[[T, T], T]
) -> T:
    """A reduction whose total is as large as the levels, so locally it is added to in place."""
    if passes.is_remote:
        return passes.reduce(lambda rows: add(start(), rows), plus)
    total = start()
    for rows in passes.walk("Absorbing"):
        total = add(total, rows)
    return total


@contextmanager
def meanwhile(work: Callable[[], object], rows: Rows, threads: int) -> Iterator[None]:
    """Does the work on these rows beside the block, on another thread where that is worth it."""
    if threads < 2 or rows.count < _ROWS_FOR_A_THREAD:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(work)
        yield
        pending.result()


def find_levels(
    passes: Passes, known: "pl.Series | None" = None
) -> tuple[Absorbed, Passes, Summary]:
    """The levels; the rows that stay, coded by them; and those rows' summary.

    A level of the first factor that is `known` has rows elsewhere, so none of its rows is alone.
    """
    threads = passes.running.threads
    summary_of = partial(summarize, passes.plan, extended=False, threads=threads)

    def step(rows: Rows) -> _Found:
        parts = [LabelledSums((names,), np.zeros((len(names), 1))) for _, names in rows.absorbed]

        def count() -> None:
            for labels, part in zip(rows.absorbed, parts, strict=True):
                add_pairs(labels.codes, None, rows.frequency, part.sums)

        with meanwhile(count, rows, threads):
            return [[part] for part in parts], summary_of(rows)

    def plus(a: _Found, b: _Found) -> _Found:
        return list(map(gathered, a[0], b[0])), merge(a[1], b[1])

    parts, summary = passes.reduce(step, plus)
    factors = list(map(settled, parts))
    counts = np.concatenate([each.sums[:, 0] for each in factors]).astype(np.int64)
    absorbed = Absorbed(tuple(each.labels[0] for each in factors), counts, n_singletons=0, links={})
    if passes.selection.singletons == "drop" and (counts == 1).any():
        absorbed = _without_singletons(absorbed, passes, known)
    if not absorbed.counts.all():
        used = absorbed.counts > 0
        levels = tuple(own.filter(used[absorbed.span(f)]) for f, own in enumerate(absorbed.levels))
        absorbed = replace(absorbed, levels=levels, counts=absorbed.counts[used])
    coded = _coded(passes, absorbed)
    if absorbed.n_singletons:
        summary = coded.reduce(summary_of, merge)
    return absorbed, coded, summary


def _without_singletons(absorbed: Absorbed, passes: Passes, known: "pl.Series | None") -> Absorbed:
    """The counts once the singletons are gone, and any rows that their going leaves alone."""
    starts = absorbed.starts
    counts = absorbed.counts.copy()

    def start() -> Array:
        return np.zeros((len(absorbed.levels), len(counts)), np.int64)

    def add(partners: Array, rows: Rows) -> Array:
        """For each level and factor, sums the numbers of the levels that its rows have there.

        Once a level has one row left, those sums are that row's levels, so no row need be kept.
        """
        pairs = zip(absorbed.codes(rows), starts, strict=False)
        codes = [own + np.int64(first) for own, first in pairs]
        for own in codes:
            for column, other in zip(partners, codes, strict=True):
                np.add.at(column, own, other)
        return partners

    # A slope alone does not fit a lone row where x is 0, so such a level must never count 1.
    padding = np.zeros_like(counts)
    for f, factor in enumerate(passes.plan.absorbed):
        padding[absorbed.span(f)] = 0 if factor.has_effects else 2
    counts += padding
    if len(absorbed.levels) == 1:
        alone = counts == 1
        if known is not None:
            alone &= codes_among(Labels(np.arange(len(counts)), absorbed.levels[0]), known) < 0
        counts[alone] = 0
    else:
        partners = accumulate(passes, start, add, operator.add)
        peel(counts, np.ascontiguousarray(partners.T))
    counts -= padding
    if not counts.any():
        raise SingletonsOnlyError(
            "Every row is alone in a level of an absorbed factor, or comes to be once the others "
            "are dropped, so the effects would fit all of them exactly. "
            + advice("absorb a coarser factor", "use " + option("singletons", "keep"))
            + " If what follows the bar is an instrument z for x, write y ~ 1 | x ~ z.",
            int(absorbed.counts[: starts[1]].sum()),
        )
    dropped = int((absorbed.counts - counts)[: starts[1]].sum())
    return replace(absorbed, counts=counts, n_singletons=dropped)


class SingletonsOnlyError(DataError):
    """All the usable rows, of which there are `count`, are singletons."""

    def __init__(self, message: str, count: int = 0) -> None:
        super().__init__(message)
        self.count = count


def _coded(passes: Passes, absorbed: Absorbed) -> Passes:
    """The rows whose levels all stayed, with their labels numbered as those levels are."""

    def recode(rows: Rows) -> Rows:
        codes = absorbed.codes(rows)
        rows = replace(rows, absorbed=tuple(map(Labels, codes, absorbed.levels)))
        if all(own.min() >= 0 for own in codes):
            return rows
        return rows.take(np.flatnonzero(np.bitwise_or.reduce(codes) >= 0))  # if none is -1

    coded = passes.mapped(recode)
    if passes.n_rows is None:
        return coded
    batches = list(coded.walk("Absorbing"))  # They are in memory already, and are read often.
    return PastRows(
        passes.plan, passes.selection, passes.running, passes.row_counts, batches.__iter__
    )
