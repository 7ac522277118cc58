"""`Feed`: a user's open data as `Passes` that run in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from lineal.design import Evaluated, Plan, RowCounts, Rows, Selection
from lineal.design.screening import UnusableRowsError, only_numbers_need_screening, screen
from lineal.errors import DataError
from lineal.formula.stored import ValueLabels
from lineal.passes.base import Passes, Reduction, Running, combined
from lineal.passes.progress import with_progress

if TYPE_CHECKING:
    from lineal.design.matrices import Matrices
    from lineal.sources import Source

T = TypeVar("T")


class NoRowsError(DataError):
    """Every row was excluded, weightless or incomplete."""


class Feed(Passes):
    """Open data: a `source` of tables, or the user's `matrices`.

    `evaluate` reads its batches, which a pass then screens. Use it as a context manager, so that
    temporary files go.
    """

    def __init__(
        self,
        plan: Plan,
        selection: Selection,
        running: Running,
        evaluate: Callable[[], Iterator[Evaluated]],
        *,
        source: "Source | None" = None,
        matrices: "Matrices | None" = None,
    ) -> None:
        self.plan = plan
        self.selection = selection
        self.running = running
        self.source = source
        self._matrices = matrices
        self._evaluate = evaluate
        self.name = "the data"
        """What a message calls it."""
        self.paths: Sequence[Path] = ()
        """The user's files that it reads."""
        self.replayable = True
        if source is not None:
            self.name = source.name
            self.paths = source.paths
            self.replayable = source.replayable
            self.n_rows = source.n_rows
        elif matrices is not None:
            self.n_rows = matrices.n_rows
            self.nonzeros = getattr(matrices.arrays[0], "nnz", None)
        if self.n_rows is not None:
            selection.check_length(self.n_rows)
        self._counts: RowCounts | None = None
        self._only_batch: Rows | None = None
        """Of a table in memory, which a later pass need not evaluate and screen again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self.source is not None:
            self.source.close()

    @property
    def row_counts(self) -> RowCounts:
        return self._counts or RowCounts()

    def value_labels(self, column: str) -> ValueLabels | None:
        if self.source is None or column not in self.source.schema:
            return None
        from lineal.design.column_types import column_type

        return column_type(column, self.source.schema[column]).value_labels

    def batches(self) -> Iterator[Evaluated]:
        """The input before it is screened, for work that answers for every row."""
        return with_progress(self._evaluate(), self.name, self.running.progress)

    def _in_order(self, purpose: str) -> Iterator[Rows]:
        return self._steps(lambda rows: rows, hopeful=False)

    def run(self, job: Reduction[T]) -> T:
        none_left_out = self._counts is None or self._counts.used == self._counts.read
        if job.checks_numbers and none_left_out and self._matrices is not None:
            whole = self._matrices.whole()
            if whole is not None:
                with suppress(UnusableRowsError):  # The batches below drop or refuse those rows.
                    result = job.step(whole)
                    self.finish(RowCounts(whole.count))
                    return result
        results = self._steps(job.step, hopeful=job.checks_numbers and self._matrices is None)
        return combined(results, job.combine)[0]

    def _steps(self, step: Callable[[Rows], T], hopeful: bool) -> Iterator[T]:
        """The step's result on the usable rows of each batch.

        While `hopeful`, a batch is screened only once the step has found that it needs it.
        """
        if self._only_batch is not None:
            yield step(self._only_batch)
            return
        total = RowCounts()
        rows = None
        for batch in self.batches():
            self.share_read = batch.progress
            rows = batch.rows
            hopeful = hopeful and only_numbers_need_screening(batch)
            if hopeful:
                try:
                    yield step(rows)
                    total += RowCounts(rows.count)
                    continue
                except UnusableRowsError:
                    hopeful = False
            rows, counts = screen(batch, self.plan, self.selection)
            total += counts
            if rows.count:
                yield step(rows)
        self.finish(total)
        if self.n_rows is not None and rows is not None and rows.count == total.used:
            self._only_batch = rows

    def finish(self, counts: RowCounts) -> None:
        """Record the end of a pass, which must have found rows, and the same as any earlier one."""
        if self._counts is not None and self._counts != counts:
            raise DataError(
                f"{self.name} changed between passes: it had {self._counts.used:,} usable rows of "
                f"{self._counts.read:,}, and now {counts.used:,} of {counts.read:,}. Fit a copy "
                "that nothing is writing to."
            )
        self._counts = counts
        if not counts.used:
            raise NoRowsError(
                f"There are no usable rows in {self.name}: {_why_none_is_usable(counts)}"
            )


def _why_none_is_usable(counts: RowCounts) -> str:
    """Says why none of the rows is usable, and what to do."""
    if not counts.read:
        return "it has no rows at all."
    fates = []
    if counts.excluded:
        fates.append(f"{counts.excluded:,} fail the where condition")
    if counts.weightless:
        fates.append(f"{counts.weightless:,} have a weight of 0")
    if counts.dropped:
        worst = sorted(counts.missing.items(), key=lambda item: -item[1])[:3]
        columns = ", ".join(f"{name!r} in {count:,}" for name, count in worst)
        fates.append(f"{counts.dropped:,} have missing values ({columns})")
    remedy = (
        "Leave the emptiest column out of the model." if counts.dropped else "Check that option."
    )
    return f"of {counts.read:,} rows, {' and '.join(fates)}. {remedy}"
