"""``solver="pinv"``: of all least-squares answers, the one of least norm."""

from dataclasses import dataclass

from lineal.errors import DataError
from lineal.solvers import Problem, Solution
from lineal.solvers.routing.driver import Goal, one_solution
from lineal.solvers.routing.router import MOST_DENSE_CELLS, Aim, routes_for
from lineal.solvers.routing.task import Task
from lineal.support.messages import advice, option


@dataclass(frozen=True)
class LeastNorm:
    """The limit of ridge, by the routes that also find the rank."""

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        task = Task(problem)
        shape = task.shape(Aim.PINV)
        itinerary = routes_for(shape, Aim.PINV)
        cells = (shape.rows or 0) * shape.columns
        if itinerary.starts_on_rows and shape.entries is not None and cells > MOST_DENSE_CELLS:
            raise DataError(
                f"pinv would make all {cells:,} entries of this sparse X dense, and its limit "
                f"is {MOST_DENSE_CELLS:,}. "
                + advice("use " + option("solver", "lsmr"), "a small ridge")
            )
        return one_solution(task, Goal(), itinerary._replace(reason="It was asked for."))
