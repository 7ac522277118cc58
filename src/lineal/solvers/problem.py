"""What every solver is given, and what it has to offer."""

from collections.abc import Callable
from typing import Protocol

from lineal.design import Plan
from lineal.linalg.precision import summarize_all
from lineal.moments import Summary
from lineal.passes import Passes
from lineal.solvers.solution import Solution


class Problem:
    """A regression to solve: the passes over its rows, and their summary, which is made once.

    `extended` says that the user asked for extended precision. `summarize` takes the place of a
    pass, where the summary can be had from another; it is told whether that must be extended.
    """

    def __init__(
        self,
        passes: Passes,
        extended: bool = False,
        summarize: Callable[[bool], Summary] | None = None,
    ) -> None:
        self.passes, self.extended, self._summarize = passes, extended, summarize
        self._summary: Summary | None = None

    @property
    def plan(self) -> Plan:
        return self.passes.plan

    def summary(self, extended: bool = False) -> Summary:
        """The summary of all the rows. It is `extended` if asked, unless the rows are gone."""
        if self._summary is None or (extended and not self._summary.extended):
            extended = extended or self.extended
            if self._summarize is None:
                self._summary = summarize_all(self.passes, extended)
            else:
                self._summary = self._summarize(extended)
        return self._summary


class Solver(Protocol):
    """One way to find the coefficients. `lineal.solvers.choice` lists them."""

    def rereads(self) -> bool:
        """Whether it may need the rows more than once, so that a one-shot source must be kept."""

    def solve(self, problem: Problem) -> Solution: ...
