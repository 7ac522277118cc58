"""Of all least-squares answers, the one of least norm, by whichever route suits the shape."""

from dataclasses import dataclass

from lineal.design import MAX_COLUMNS
from lineal.errors import DataError
from lineal.messages import advice, option
from lineal.solvers import Problem, Solution
from lineal.solvers.direct.pinv import Pinv
from lineal.solvers.iterative.lsmr import Lsmr
from lineal.solvers.penalized.by_rows import MOST_DENSE_CELLS, ByRows
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.routes import chosen_reason


@dataclass(frozen=True)
class LeastNorm:
    """``solver="pinv"``: the limit of ridge. With `iterates`, it takes any shape, by LSMR."""

    reason: str = "It was asked for."
    iterates: bool = False

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        passes, width = problem.passes, problem.plan.n_predictors
        is_wide = (passes.n_rows or 0) < width
        if is_wide and chosen_reason(problem, PenaltySpec()):
            cells = (passes.n_rows or 0) * width
            if passes.nonzeros is None or cells <= MOST_DENSE_CELLS:
                route = ByRows.of(problem, PenaltySpec())
                route.iterates = False
                if solution := route.solution(None, self.reason):
                    return solution
            elif not self.iterates:
                raise DataError(
                    f"pinv would make all {cells:,} entries of this sparse X dense, and its limit "
                    f"is {MOST_DENSE_CELLS:,}. "
                    + advice("use " + option("solver", "lsmr"), "a small ridge")
                )
        if self.iterates and width > MAX_COLUMNS:
            return Lsmr(self.reason, least_norm=True).solve(problem)
        return Pinv(self.reason).solve(problem)
