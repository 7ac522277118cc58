"""What a solver may ask of the data, wherever that is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from lineal.design.plan import Plan
from lineal.design.rows import Rows
from lineal.moments.summary import Summary
from lineal.solvers.solution import Solution

T = TypeVar("T")


class Passes(ABC):
    """The usable rows of some data. Each call reads them once."""

    plan: Plan
    threads: int = 1
    replayable: bool = False
    """Whether the rows can be read more than once."""
    n_rows: int | None = None
    """The number of rows, usable or not, of data that is in memory."""
    nonzeros: int | None = None
    """The number of stored entries, if X is sparse."""

    @abstractmethod
    def fold(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        """`step` of each batch (none is empty), combined in row order. Both may run on workers.

        Ask for `numbered` if the step uses `Rows.start`, which costs a Dask frame a pass.
        """

    def in_place(self, work: Callable[[Rows], T], *, sparse: bool = True) -> T | None:
        """`work` on all the rows of arrays at once, without a copy or the pass that looks for NaN.

        It must raise `UnusableRowsError` for NaN, an infinity or a weight that is not positive,
        as `summarize` does. The result is None then, and for any other kind of data.
        """
        return None

    def fold_unscreened(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        """As `fold`, but faster, for a step that refuses unusable rows as `in_place` asks."""
        return self.fold(step, combine, numbered=numbered)

    @abstractmethod
    def walk(self, purpose: str) -> Iterator[Rows]:
        """The batches in order, for work that is no fold. A Dask frame refuses `purpose`."""


class Problem(Passes):
    extended: bool = False
    """Whether ``precision="extended"`` was asked for."""

    def starts_extended(self) -> bool:
        """Whether a first pass should be in extended precision, whatever the data is like."""
        return self.extended

    @abstractmethod
    def summary(self, extended: bool = False) -> Summary:
        """The summary of all rows, made once. It is `extended` if asked, while there are rows."""


class Solver(Protocol):
    def rereads(self) -> bool:
        """Whether it may need the rows more than once, so that a one-shot source must be kept."""

    def solve(self, problem: Problem) -> Solution: ...
