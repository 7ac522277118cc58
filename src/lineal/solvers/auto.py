"""Chooses a solver by the data's shape and sparsity, and the memory that a summary would take."""

from dataclasses import dataclass

from lineal.design import MAX_COLUMNS
from lineal.messages import advice, option
from lineal.solvers.direct.normal import Normal
from lineal.solvers.problem import Problem, Solver
from lineal.solvers.solution import Solution

_DENSE = Normal("The summary fits in memory, and gives the exact answer and its errors.")
_SPARSE = Normal(
    "X is sparse, but its summary fits in memory and gives standard errors. "
    + advice("without those, " + option("solver", "lsmr") + " may be faster")
)


@dataclass(frozen=True)
class Auto:
    """The default solver, which hands each problem to the one that suits it."""

    def rereads(self) -> bool:
        return False  # only arrays, which are in memory, go to a solver that does

    def solve(self, problem: Problem) -> Solution:
        return chosen(problem).solve(problem)


def chosen(problem: Problem) -> Solver:
    """The solver for this shape of data. It carries the reason for the choice."""
    columns = problem.plan.n_predictors
    if columns <= MAX_COLUMNS or not problem.plan.from_arrays:
        return _DENSE if problem.passes.nonzeros is None else _SPARSE
    from lineal.solvers.iterative.lsmr import Lsmr
    from lineal.solvers.penalized.least_norm import LeastNorm

    cause = f"X has {columns:,} columns, more than the {MAX_COLUMNS:,} that a summary holds"
    if problem.passes.nonzeros is not None:
        return Lsmr(
            f"{cause}, and is sparse, so a step reads only {problem.passes.nonzeros:,} entries."
        )
    if problem.passes.n_rows is not None and problem.passes.n_rows < columns:
        return LeastNorm(
            f"{cause}, and only {problem.passes.n_rows:,} rows, so it takes the least norm."
        )
    return Lsmr(f"{cause}, and lsmr needs memory for only a few vectors.")
