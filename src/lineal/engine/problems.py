"""Gives a solver its summary, in the precision that costs least overall."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NoReturn, TypeVar

from lineal.design.rows import Rows
from lineal.engine.feed import Feed
from lineal.errors import UnavailableError, warn
from lineal.kernels import backend
from lineal.moments.accumulate import summarize
from lineal.moments.merging import merge
from lineal.moments.summary import Summary
from lineal.solvers.normal import looks_hard
from lineal.solvers.problem import Problem

T = TypeVar("T")

SMALL = 100_000_000
"""Rows times squared columns up to which extended precision is always used."""


class FeedProblem(Problem):
    def __init__(self, feed: Feed, extended: bool) -> None:
        self.feed, self.plan, self.threads = feed, feed.plan, feed.threads
        self.n_rows, self.nonzeros, self.extended = feed.n_rows, feed.nonzeros, extended
        self.replayable = feed.replayable
        self._summary: Summary | None = None

    def fold(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        return self.feed.fold(step, combine, numbered=numbered)

    def fold_unscreened(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        return self.feed.fold_unscreened(step, combine, numbered=numbered)

    def in_place(self, work: Callable[[Rows], T], *, sparse: bool = True) -> T | None:
        return self.feed.in_place(work, sparse=sparse)

    def walk(self, purpose: str) -> Iterator[Rows]:
        return self.feed.walk(purpose)

    def starts_extended(self) -> bool:
        if self.n_rows is None:
            return self.extended or not self.feed.replayable or self.feed.is_remote
        return self.extended or self.n_rows * (self.plan.width - 1) ** 2 <= SMALL

    def summary(self, extended: bool = False) -> Summary:
        if self._summary is None or (extended and not self._summary.extended):
            self._summary = self._summarize(extended or self.starts_extended())
            if backend.native is None and self._summary.n * self.plan.width**2 > 10 * SMALL:
                _mention_twins()
        return self._summary

    def _summarize(self, extended: bool) -> Summary:
        if not extended and self.n_rows is None:
            return self._summarize_file()
        step = partial(summarize, self.plan, extended=extended, threads=self.threads)
        return self.feed.fold_unscreened(step, merge)

    def _summarize_file(self) -> Summary:
        """Its start is read in extended precision. The next batch shows if the rest needs that."""
        seen, hard = 0, None

        def step(rows: Rows) -> Summary:
            nonlocal seen, hard
            seen += rows.count
            if hard is None and seen * (self.plan.width - 1) ** 2 > SMALL:
                trial = summarize(self.plan, rows, extended=False, threads=self.threads)
                total = seen / (self.feed.share_read or 0.01)
                if not (hard := looks_hard(trial, total / rows.count)):
                    return trial
            return summarize(self.plan, rows, extended=hard is not False, threads=self.threads)

        return self.feed.fold_unscreened(step, merge)


class SummaryProblem(Problem):
    """A summary whose rows are gone."""

    def __init__(self, summary: Summary, extended: bool = False) -> None:
        self.plan, self._summary, self.extended = summary.plan, summary, extended

    def summary(self, extended: bool = False) -> Summary:
        return self._summary

    def fold(self, *args: object, **options: object) -> NoReturn:
        self.walk("This solver")

    def walk(self, purpose: str) -> NoReturn:
        raise UnavailableError(
            f"{purpose} needs the rows, and a fit keeps none. Fit all of them again."
        )


@cache
def _mention_twins() -> None:
    warn(
        "This fit ran on the NumPy kernels. It would be several times as fast on the native ones: "
        "install lineal again where a C++ compiler (GCC or Clang) is present."
    )
