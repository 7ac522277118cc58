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

    @abstractmethod
    def walk(self, purpose: str) -> Iterator[Rows]:
        """The batches in order, for work that is no fold. A Dask frame refuses `purpose`."""


class Problem(Passes):
    extended: bool = False
    """Whether ``precision="extended"`` was asked for."""

    @abstractmethod
    def summary(self, extended: bool = False) -> Summary:
        """The summary of all rows, made once. It is `extended` if asked and the rows can be read."""


class Solver(Protocol):
    def rereads(self) -> bool:
        """Whether it may need the rows more than once, so that a one-shot source must be kept."""

    def solve(self, problem: Problem) -> Solution: ...
