"""The ways to solve a regression, one to a file. Each takes a `Problem` and gives a `Solution`."""

from lineal.solvers.fitted_penalty import FittedPenalty, PenaltyPath
from lineal.solvers.info import SolverInfo
from lineal.solvers.problem import Problem, Solver
from lineal.solvers.solution import Solution, in_user_units

__all__ = [
    "FittedPenalty", "PenaltyPath", "Problem", "Solution", "Solver", "SolverInfo", "in_user_units",
]  # fmt: skip
