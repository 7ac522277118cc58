"""`Passes`: the usable rows of some data, and the ways to go over them.

`reduce` works on any data, wherever it is. `walk` is for a job that must see the batches one after
another. `mapped` changes what either of them sees.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lineal.design import Plan, RowCounts, Rows, Selection
from lineal.errors import UnavailableError
from lineal.formula.stored import ValueLabels

T = TypeVar("T")


@dataclass(frozen=True)
class Running:
    """How passes are run, which does not change what they find."""

    threads: int
    progress: bool | None = None
    asked: int | None = None
    """The number of threads, if the user chose it. Later work on the fit keeps to that."""
    hurried: bool = False
    """Whether only the coefficients are wanted for now, so that less data counts as small."""


class Reduction(NamedTuple, Generic[T]):
    """The arguments of `Passes.reduce`."""

    step: Callable[[Rows], T]
    combine: Callable[[T, T], T]
    numbered: bool
    checks_numbers: bool


class Passes(ABC):
    """The usable rows of some data, in batches. Each `reduce` or `walk` reads them once.

    The attributes say what this data can do. A job looks at them to choose its method, or calls
    `require_order` to refuse before any work is done.
    """

    plan: Plan
    selection: Selection
    running: Running
    is_ordered: bool = True
    """Whether the batches can be seen one after another, as `walk` gives them."""
    replayable: bool = False
    """Whether the rows can be read more than once."""
    is_remote: bool = False
    """Whether the work runs on a cluster."""
    n_rows: int | None = None
    """The number of rows, usable or not, of data that is in memory."""
    nonzeros: int | None = None
    """The number of stored entries, if X is sparse."""
    share_read: float | None = None
    """How far the current pass has come, where that is known."""

    @property
    @abstractmethod
    def row_counts(self) -> RowCounts:
        """Where the rows went. All the counts are 0 until a pass has ended."""

    def value_labels(self, column: str) -> ValueLabels | None:
        """The codes behind a column's labels, if it comes from Stata, SPSS or SAS."""
        return None

    def require_order(self, purpose: str) -> None:
        """Refuse the job that `purpose` names, unless the rows can be seen in order."""
        if not self.is_ordered:
            raise UnavailableError(purpose + self._why_unordered())

    def _why_unordered(self) -> str:
        """The rest of a sentence that starts with the name of a job that needs `walk`."""
        return " goes through the rows in sequence, which this data does not allow."

    def walk(self, purpose: str) -> Iterator[Rows]:
        """The batches in order, none of them empty. A refusal names `purpose`."""
        self.require_order(purpose)
        return self._in_order(purpose)

    @abstractmethod
    def _in_order(self, purpose: str) -> Iterator[Rows]:
        """The batches of `walk`, which has checked that they can be had."""

    def reduce(
        self,
        step: Callable[[Rows], T],
        combine: Callable[[T, T], T],
        *,
        numbered: bool = False,
        checks_numbers: bool = False,
    ) -> T:
        """A reduction: `step` of each batch, combined in row order. Both may run on workers.

        Ask for `numbered` if the step uses `Rows.start`, which may cost a cluster a pass.

        Say `checks_numbers` if the step itself raises `UnusableRowsError` for NaN, an infinity or
        a weight that is not positive. It is then first tried on rows that were not screened, and
        on arrays whole and in place, which saves about half the time.
        """
        return self.run(Reduction(step, combine, numbered, checks_numbers))

    def run(self, job: Reduction[T]) -> T:
        """Carries out `reduce`. A subclass that has a faster way than `walk` overrides this."""
        results = map(job.step, self.walk("This fit"))
        return combined(results, job.combine)[0]

    def mapped(
        self, mapping: Callable[[Rows], Rows], plan: Plan | None = None, *, renumbered: bool = False
    ) -> "Passes":
        """These passes, with each batch put through `mapping`, which may leave rows out.

        `plan` describes the result, if the columns change. With `renumbered`, the rows that remain
        are numbered as if they were all the data.
        """
        return _Mapped(self, mapping, plan or self.plan, renumbered)


class _Mapped(Passes):
    """Other passes, seen through a function of each batch. They can do what those can."""

    def __init__(
        self, whole: Passes, mapping: Callable[[Rows], Rows], plan: Plan, renumbered: bool
    ) -> None:
        self._whole = whole
        self._mapping = mapping
        self._renumbered = renumbered
        self.plan = plan
        self.selection = whole.selection
        self.running = whole.running
        self.is_ordered = whole.is_ordered
        self.replayable = whole.replayable
        self.is_remote = whole.is_remote
        self.n_rows = whole.n_rows
        self.nonzeros = whole.nonzeros

    @property
    def row_counts(self) -> RowCounts:
        return self._whole.row_counts

    def value_labels(self, column: str) -> ValueLabels | None:
        return self._whole.value_labels(column)

    def _why_unordered(self) -> str:
        return self._whole._why_unordered()

    def _in_order(self, purpose: str) -> Iterator[Rows]:
        mapped = map(self._mapping, self._whole.walk(purpose))
        batches = (rows for rows in mapped if rows.count)
        return _numbered_from_zero(batches) if self._renumbered else batches

    def run(self, job: Reduction[T]) -> T:
        if job.numbered and self._renumbered:
            # A row's new number depends on how many stayed in all the batches before it.
            results = map(job.step, self.walk("Nested cross-validation"))
            return combined(results, job.combine)[0]
        # The mapping may hide an unusable value from the step, so all rows must be known usable.
        all_usable = 0 < self.row_counts.used == self.row_counts.read
        return self._whole.reduce(
            partial(_mapped_step, self._mapping, job.step),
            lambda first, second: combined(first + second, job.combine),
            numbered=job.numbered or self._renumbered,
            checks_numbers=job.checks_numbers and all_usable and not self._renumbered,
        )[0]


def _mapped_step(mapping: Callable[[Rows], Rows], step: Callable[[Rows], T], rows: Rows) -> list[T]:
    """The step's result in a list, which is empty if the mapping leaves no row."""
    rows = mapping(rows)
    return [step(rows)] if rows.count else []


def _numbered_from_zero(batches: Iterable[Rows]) -> Iterator[Rows]:
    start = 0
    for rows in batches:
        yield replace(rows, start=start, positions=np.arange(rows.count))
        start += rows.count


@dataclass
class PastRows(Passes):
    """Rows that were read earlier. `read` gives them again; without it, they were not kept."""

    plan: Plan
    selection: Selection
    running: Running
    counts: RowCounts
    read: Callable[[], Iterator[Rows]] | None = None

    def __post_init__(self) -> None:
        were_kept = self.read is not None
        self.is_ordered = were_kept
        self.replayable = were_kept
        self.n_rows = self.counts.read if were_kept else None

    @property
    def row_counts(self) -> RowCounts:
        return self.counts

    def _why_unordered(self) -> str:
        return " needs the rows, and a fit keeps none. Fit all of them again."

    def _in_order(self, purpose: str) -> Iterator[Rows]:
        assert self.read is not None
        return self.read()


def combined(parts: Iterable[T], combine: Callable[[T, T], T]) -> list[T]:
    """The parts combined from left to right, in a list that is empty if they are."""
    result: list[T] = []
    for part in parts:
        result = [combine(result.pop(), part) if result else part]
    return result
