"""The data that the routes share: its summary or its rows, each made when one first needs it."""

from collections.abc import Callable
from dataclasses import replace

from lineal.design import Plan, RowCounts, Rows, Selection
from lineal.design.plan import array_plan
from lineal.passes import PastRows, Running
from lineal.solvers import Problem
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.router import Aim, Itinerary, Shape, routes_for, shape_of
from lineal.solvers.rows.row_space import RowSpace


class Task:
    """A problem, as the routes see it."""

    def __init__(self, problem: Problem, too_many_levels: str | None = None) -> None:
        self._problem = problem
        self._too_many_levels = too_many_levels
        self._held: HeldRows | None = None
        self._row_spaces: dict[bool, RowSpace] = {}

    @property
    def problem(self) -> Problem:
        return self._problem

    @property
    def responses(self) -> int:
        return len(self.problem.plan.responses)

    def use(self, problem: Problem) -> None:
        """Takes the same problem in a form that has its summary already."""
        self._problem = problem

    def shape(self, aim: Aim) -> Shape:
        if self._too_many_levels:
            return Shape(None, 0, too_many_levels=self._too_many_levels)
        return shape_of(self.problem, aim)

    def itinerary(self, aim: Aim) -> Itinerary:
        return routes_for(self.shape(aim), aim)

    def held(self, standardize: bool) -> HeldRows:
        """The rows in memory. Every call for one task has the same `standardize`."""
        if self._held is None:
            self._held = self._hold(standardize)
        return self._held

    def _hold(self, standardize: bool) -> HeldRows:
        return HeldRows.read(self.problem, standardize)

    def row_space(self, is_penalized: bool) -> RowSpace:
        """That of the rows that are held, which serves every alpha."""
        assert self._held is not None
        if is_penalized not in self._row_spaces:
            self._row_spaces[is_penalized] = RowSpace(self._held.operator, is_penalized)
        return self._row_spaces[is_penalized]

    def problem_of(self, response: int) -> Problem:
        """One response's problem."""
        if self.responses == 1:
            return self.problem
        return self.problem.for_response(response, self.problem.plan.with_response("y"))


class SummaryTask(Task):
    """A task for which the user has asked that only the summary be used."""

    def shape(self, aim: Aim) -> Shape:
        return Shape(rows=None, columns=self.problem.plan.n_predictors)


class ArrayTask(Task):
    """The task of arrays that are at hand. They are opened as a problem only if a route asks.

    So a matrix that is stored by columns stays so, and a small fit pays for nothing that it skips.
    """

    def __init__(
        self, shape: Shape, open_problem: Callable[[], Problem], hold: Callable[[bool], HeldRows]
    ) -> None:
        self._shape = shape
        self._open_problem = open_problem
        self._open_rows = hold
        self._held = None
        self._row_spaces = {}

    @classmethod
    def of_rows(cls, rows: Rows, like: HeldRows) -> "ArrayTask":
        """Some of the rows that are held by another task, such as a fold's."""
        X, y = rows.values
        plan: Plan = like.plan
        if not plan.is_plain:
            plan = array_plan(X.shape[1], plan.intercept)
        threads = like.operator.threads
        shape = Shape(rows.count, X.shape[1], X.nnz if rows.is_sparse else None, y.size // len(y))
        return cls(
            shape,
            lambda: problem_of_rows(plan, rows, Selection(), RowCounts(rows.count), threads),
            lambda standardize: HeldRows.of(plan, rows, standardize, threads),
        )

    @property
    def problem(self) -> Problem:
        if "_problem" not in vars(self):
            self._problem = self._open_problem()
        return self._problem

    @property
    def responses(self) -> int:
        return self._shape.responses

    def shape(self, aim: Aim) -> Shape:
        return self._shape

    def _hold(self, standardize: bool) -> HeldRows:
        return self._open_rows(standardize)


def problem_of_rows(
    plan: Plan, rows: Rows, selection: Selection, counts: RowCounts, threads: int
) -> Problem:
    """The problem of usable rows in memory, whose values are X and the responses."""
    if rows.is_sparse:
        rows = replace(rows, values=(rows.values[0].tocsr(), rows.values[1]))
    return Problem(PastRows(plan, selection, Running(threads), counts, lambda: iter([rows])))
