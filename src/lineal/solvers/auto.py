"""The default solver: `Normal` if the router starts from the summary, or else its other routes."""

from dataclasses import dataclass

from lineal.solvers.direct.normal import Normal
from lineal.solvers.problem import Problem
from lineal.solvers.routing.router import Aim, routes_for, shape_of
from lineal.solvers.solution import Solution


@dataclass(frozen=True)
class Auto:
    """Least squares, by the summary unless there are too many columns for one."""

    def rereads(self) -> bool:
        return False  # only arrays, which are in memory, go to a route that does

    def solve(self, problem: Problem) -> Solution:
        itinerary = routes_for(shape_of(problem, Aim.ORDINARY), Aim.ORDINARY)
        if not itinerary.starts_on_rows:
            return Normal(itinerary.reason).solve(problem)
        # The other routes need SciPy, whose import takes longer than most fits.
        from lineal.solvers.routing.driver import Goal, one_solution
        from lineal.solvers.routing.task import Task

        return one_solution(Task(problem), Goal(least_norm=False), itinerary)
