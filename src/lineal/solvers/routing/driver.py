"""Tries an itinerary's routes in turn, until the answer of one has passed the check."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.linalg.precision import with_enough_precision
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.check import ENOUGH
from lineal.solvers.direct.normal import Normal
from lineal.solvers.direct.pinv import Pinv
from lineal.solvers.iterative.lsmr import Lsmr
from lineal.solvers.penalized.from_summary import penalized_solution
from lineal.solvers.penalized.in_float64 import in_float64
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.leading_columns import by_leading_columns
from lineal.solvers.routing.router import Aim, Itinerary, Route
from lineal.solvers.routing.task import Task
from lineal.solvers.rows.active_set import NetPenalty, by_working_set
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.rows.row_products import by_row_products
from lineal.solvers.rows.row_space import RowSpace
from lineal.solvers.rows.sparse_ridge import by_conjugate_gradients
from lineal.solvers.solved import PENALTY_REFUSAL, Solved
from lineal.support.messages import advice, option

_FELL_BACK = " The first route's answer did not pass the check, so a safer one was taken."


class Goal(NamedTuple):
    """The minimum that is wanted."""

    spec: PenaltySpec = PenaltySpec()
    alphas: Array | None = None
    """One for each response. None is least squares."""
    least_norm: bool = True
    """Whether, without a penalty, only the shortest of several minima will do."""
    response: int | None = None
    """The one response to fit, if not all. Only the outcome's `coef` can then be used."""
    start: Array | None = None
    """Slopes near a lasso's, in the operator's units."""
    digits: float = ENOUGH
    """With so many, no further route is tried."""

    @property
    def aim(self) -> Aim:
        strongest = 0.0 if self.alphas is None else max(self.alphas.tolist())
        return Aim.RIDGE if self.spec.has_closed_form(strongest) else Aim.LASSO

    def penalties(self) -> list[FittedPenalty]:
        return [] if self.alphas is None else self.spec.fitted_at(self.alphas)


class RouteAnswer(NamedTuple):
    """A route's answer."""

    coef: Array
    """A row for each response, in the user's units."""
    digits: float
    """The least of any response."""
    finish: Callable[[], Solved | list[Solution]]


def minimize(task: Task, goal: Goal, itinerary: Itinerary | None = None) -> RouteAnswer:
    """The first answer that passes; or else the best, which then says that it did not."""
    routes, reason = itinerary or task.itinerary(goal.aim)
    best = None
    for route in routes:
        if route is Route.LSMR and best is not None:
            continue  # It is checked as conjugate gradients are, so could prove no more.
        outcome = _ROUTES[route](task, goal, reason)
        # A later route is the safer, so it wins a tie.
        if outcome is not None and (best is None or int(outcome.digits) >= int(best.digits)):
            best = outcome
        if best is not None and best.digits >= goal.digits:
            break
        if route not in (Route.FLOAT64, Route.LEADING_COLUMNS) and not reason.endswith(_FELL_BACK):
            reason += _FELL_BACK
    if best is None:
        raise DataError(
            "The rows are too nearly alike for their products, and too many to factorise. "
            + advice("use " + option("solver", "lsmr"), "a small ridge")
        )
    return best


def one_solution(task: Task, goal: Goal, itinerary: Itinerary | None = None) -> Solution:
    """That of a task with one response."""
    found = minimize(task, goal, itinerary).finish()
    return found.solution() if isinstance(found, Solved) else found[0]


def with_ridge(problem: Problem, solver: Any, penalty: FittedPenalty) -> Solution:
    """The solution by one of the iterative solvers, which can all take a ridge."""
    solution = replace(solver, ridge=penalty).solve(problem)
    return replace(solution, refusal=PENALTY_REFUSAL, penalty=penalty)


def _in_float64(task: Task, goal: Goal, reason: str) -> RouteAnswer | None:
    def attempt(extended: bool) -> tuple[Solved | None, bool]:
        summary = task.problem.summary(extended)
        solved = in_float64(summary, goal.alphas, goal.spec, reason)
        return solved, solved is not None or summary.extended

    if (solved := with_enough_precision(attempt)[0]) is None:
        return None
    return RouteAnswer(solved.coef, ENOUGH, lambda: solved)


def _by_summary(task: Task, goal: Goal, reason: str) -> RouteAnswer:
    def solve(problem: Problem, alpha: float | None) -> Solution:
        if alpha is None:
            return (Pinv if goal.least_norm else Normal)(reason).solve(problem)
        return penalized_solution(problem, alpha, goal.spec, reason)

    return _one_by_one(task, goal, solve)


def _by_leading_columns(task: Task, goal: Goal, reason: str) -> RouteAnswer | None:
    held = task.held(standardize=False)
    solution = by_leading_columns(held, reason) if held.is_usable() else None
    if solution is None:
        return None
    return RouteAnswer(solution.coef[None], solution.digits or 0, lambda: [solution])


def _by_lsmr(task: Task, goal: Goal, reason: str) -> RouteAnswer:
    def solve(problem: Problem, alpha: float | None) -> Solution:
        solver = Lsmr(reason, least_norm=goal.least_norm and not alpha)
        if alpha is None:
            return solver.solve(problem)
        return with_ridge(problem, solver, goal.spec.fitted(alpha))

    return _one_by_one(task, goal, solve)


def _one_by_one(
    task: Task, goal: Goal, solve: Callable[[Problem, float | None], Solution]
) -> RouteAnswer:
    responses = _responses(task, goal).tolist()
    alphas = [None] * len(responses) if goal.alphas is None else goal.alphas.tolist()
    solutions = list(map(solve, map(task.problem_of, responses), alphas))
    coef = np.array([solution.coef for solution in solutions])
    return RouteAnswer(coef, min(solution.digits or 0 for solution in solutions), lambda: solutions)


def _responses(task: Task, goal: Goal) -> Array:
    return np.arange(task.responses) if goal.response is None else np.array([goal.response])


_RowRoute = Callable[[Task, Goal, float, Array], RowAnswers | None]
"""From a task, a goal, a penalty on RSS / 2 and the responses that have it, their answers."""


def _on_rows(
    route: _RowRoute, name: str | None = None
) -> Callable[[Task, Goal, str], RouteAnswer | None]:
    """A route on the held rows, which is run once for each different alpha."""

    def run(task: Task, goal: Goal, reason: str) -> RouteAnswer | None:
        held = task.held(goal.spec.standardize)
        if not held.is_usable():
            return None
        responses = _responses(task, goal)
        alphas = np.zeros(len(responses)) if goal.alphas is None else goal.alphas
        parts, places = [], []
        for alpha in set(alphas.tolist()):
            places.append(np.flatnonzero(alphas == alpha))
            if (part := route(task, goal, alpha * held.operator.n, responses[places[-1]])) is None:
                return None
            parts.append(part)
        answers = RowAnswers.joined(parts, places)
        direct = "normal" if answers.rank is None else "pinv"
        info = SolverInfo(name or direct, reason, iterations=answers.iterations)
        coef = held.coef(answers.slopes, answers.intercepts)
        return RouteAnswer(
            coef=coef,
            digits=float(answers.digits.min()),
            finish=lambda: held.solved(answers, coef, info, goal.penalties()),
        )

    return run


def _row_products(task: Task, goal: Goal, ridge: float, responses: Array) -> RowAnswers | None:
    return by_row_products(task.held(goal.spec.standardize).operator, ridge, responses)


def _conjugate_gradients(
    task: Task, goal: Goal, ridge: float, responses: Array
) -> RowAnswers | None:
    return by_conjugate_gradients(task.held(goal.spec.standardize).operator, ridge, responses)


def _row_space(task: Task, goal: Goal, ridge: float, responses: Array) -> RowAnswers | None:
    if not RowSpace.is_affordable(task.held(goal.spec.standardize).operator):
        return None
    return task.row_space(is_penalized=ridge > 0).solve(ridge, responses)


def _working_set(task: Task, goal: Goal, strength: float, responses: Array) -> RowAnswers:
    spec = goal.spec
    operator = task.held(spec.standardize).operator
    penalty = NetPenalty(strength * spec.l1_ratio, strength * (1 - spec.l1_ratio), spec.positive)
    parts = [by_working_set(operator, penalty, k, goal.start) for k in responses.tolist()]
    return RowAnswers.joined(parts, list(np.arange(len(parts))[:, None]))


_ROUTES: dict[Route, Callable[[Task, Goal, str], RouteAnswer | None]] = {
    Route.FLOAT64: _in_float64,
    Route.SUMMARY: _by_summary,
    Route.LEADING_COLUMNS: _by_leading_columns,
    Route.ROW_PRODUCTS: _on_rows(_row_products),
    Route.CONJUGATE_GRADIENTS: _on_rows(_conjugate_gradients, "cg"),
    Route.ROW_SPACE: _on_rows(_row_space),
    Route.WORKING_SET: _on_rows(_working_set, "coordinate_descent"),
    Route.LSMR: _by_lsmr,
}
