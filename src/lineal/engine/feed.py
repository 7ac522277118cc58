"""Runs a fold over a source's batches in this process."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from lineal.design.plan import Plan
from lineal.design.rows import Evaluated, Rows, Tally
from lineal.design.screening import only_numbers_need_screening, screen
from lineal.design.selection import Selection
from lineal.engine.options import Running
from lineal.engine.progress import with_progress
from lineal.errors import DataError
from lineal.moments.accumulate import UnusableRowsError
from lineal.solvers.problem import Passes

if TYPE_CHECKING:
    from lineal.sources import Source

T = TypeVar("T")


class Feed(Passes):
    """Open data. Use it as a context manager, so that temporary files go."""

    selection: Selection
    name: str = "the data"
    source: "Source | None" = None
    """None for arrays."""
    paths: Sequence[Path] = ()
    """The user's files that it reads."""
    replayable: bool = True
    is_remote: bool = False
    """Whether folds run on a cluster, where a second pass costs far more than precision does."""
    tally: Tally | None = None
    """Where the rows went, once a pass has ended."""
    share_read: float | None = None
    """How far the current pass has come, where that is known."""

    @abstractmethod
    def every_row(self) -> Iterator[Evaluated]:
        """The batches before any row is left out."""

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def finish(self, tally: Tally) -> None:
        """Record the end of a pass."""
        if self.tally is not None and self.tally != tally:
            raise DataError(
                f"{self.name} changed between passes: it had {self.tally.used:,} usable rows of "
                f"{self.tally.read:,}, and now {tally.used:,} of {tally.read:,}. Fit a copy that "
                "nothing is writing to."
            )
        self.tally = tally
        if not tally.used:
            raise NoRowsError(f"There are no usable rows in {self.name}: {_fates(tally)}")


class NoRowsError(DataError):
    """Every row was excluded, weightless or incomplete."""


class LocalFeed(Feed):
    def __init__(
        self,
        plan: Plan,
        selection: Selection,
        running: Running,
        evaluate: Callable[[], Iterator[Evaluated]],
    ) -> None:
        self.plan, self.selection, self.threads = plan, selection, running.threads
        self._evaluate, self._progress = evaluate, running.progress
        self._only_batch: Rows | None = None
        """Of a table in memory, which a later pass need not evaluate and screen again."""

    def every_row(self) -> Iterator[Evaluated]:
        return with_progress(self._evaluate(), self.name, self._progress)

    def walk(self, purpose: str = "") -> Iterator[Rows]:
        return self._steps(lambda rows: rows, hopeful=False)

    def fold(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        return fold_in_order(self._steps(step, hopeful=False), combine)[0]

    def fold_unscreened(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        result = self.in_place(step, sparse=False)
        if result is not None:
            return result
        return fold_in_order(self._steps(step, hopeful=self.source is not None), combine)[0]

    def _steps(self, step: Callable[[Rows], T], hopeful: bool) -> Iterator[T]:
        """While `hopeful`, a batch is screened only once the step has found that it needs it."""
        if self._only_batch is not None:
            yield step(self._only_batch)
            return
        tally, rows = Tally(), None
        for batch in self.every_row():
            self.share_read, rows = batch.progress, batch.rows
            if hopeful := hopeful and only_numbers_need_screening(batch):
                try:
                    yield step(rows)
                    tally += Tally(rows.count)
                    continue
                except UnusableRowsError:
                    hopeful = False
            rows, counted = screen(batch, self.plan, self.selection)
            tally += counted
            if rows.count:
                yield step(rows)
        self.finish(tally)
        if self.n_rows is not None and rows is not None and rows.count == tally.used:
            self._only_batch = rows


def fold_in_order(parts: Iterable[T], combine: Callable[[T, T], T]) -> list[T]:
    """The combination of the parts, in a list that is empty if they are."""
    result: list[T] = []
    for part in parts:
        result = [combine(result.pop(), part) if result else part]
    return result


def _fates(tally: Tally) -> str:
    if not tally.read:
        return "it has no rows at all."
    fates = []
    if tally.excluded:
        fates.append(f"{tally.excluded:,} fail the where condition")
    if tally.weightless:
        fates.append(f"{tally.weightless:,} have a weight of 0")
    if tally.dropped:
        worst = sorted(tally.missing.items(), key=lambda item: -item[1])[:3]
        columns = ", ".join(f"{name!r} in {count:,}" for name, count in worst)
        fates.append(f"{tally.dropped:,} have missing values ({columns})")
    remedy = (
        "Leave the emptiest column out of the model." if tally.dropped else "Check that option."
    )
    return f"of {tally.read:,} rows, {' and '.join(fates)}. {remedy}"
