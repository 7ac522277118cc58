"""What every solver is given, and what it has to offer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Protocol

from lineal.design import Plan, Rows
from lineal.linalg.precision import Summarizer, summarize_all
from lineal.moments import Summary, merge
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

    def in_parts(self, plans: Sequence[Plan]) -> list["Problem"]:
        """For arrays: the problems of consecutive runs of the responses, which have these plans.

        One pass summarises them all, without the products of responses in different parts.
        """
        ends = list(accumulate(len(plan.responses) for plan in plans))
        narrowings = [
            partial(_some_responses, slice(start, end)) for start, end in pairwise([0, *ends])
        ]
        parts = list(map(self.passes.mapped, narrowings, plans))

        @cache
        def summaries(extended: bool) -> list[Summary]:
            summarizers = [Summarizer.of(part, extended) for part in parts]

            def step(rows: Rows) -> list[Summary]:
                pairs = zip(summarizers, narrowings, strict=True)
                return [summarize(narrow(rows)) for summarize, narrow in pairs]

            return self.passes.reduce(
                step, lambda a, b: list(map(merge, a, b)), checks_numbers=True
            )

        return [
            Problem(part, self.extended, lambda extended, k=k: summaries(extended)[k])  # type: ignore[misc]
            for k, part in enumerate(parts)
        ]

    def for_response(self, index: int, plan: Plan) -> "Problem":
        """One response's problem, whose `plan` this is. Each pass still serves them all."""
        narrow = partial(_narrowed, index, len(self.plan.responses), plan.from_arrays)
        return Problem(
            self.passes.mapped(narrow, plan),
            self.extended,
            lambda extended: self.summary(extended).for_response(index, plan),
        )


def _some_responses(which: slice, rows: Rows) -> Rows:
    matrix, responses = rows.values
    return replace(rows, values=(matrix, responses.reshape(rows.count, -1)[:, which]))


def _narrowed(index: int, count: int, from_arrays: bool, rows: Rows) -> Rows:
    """The rows with only one of their `count` responses."""
    if from_arrays:
        matrix, responses = rows.values
        return replace(rows, values=(matrix, responses.reshape(rows.count, -1)[:, index]))
    return replace(rows, values=(*rows.values[:-count], rows.values[index - count]))


class Solver(Protocol):
    """One way to find the coefficients. `lineal.solvers.choice` lists them."""

    def rereads(self) -> bool:
        """Whether it may need the rows more than once, so that a one-shot source must be kept."""

    def solve(self, problem: Problem) -> Solution: ...
