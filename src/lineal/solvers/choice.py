"""Turns the ``solver=`` and ``penalty=`` options into a solver."""

from collections.abc import Sequence
from typing import Any

from lineal.errors import OptionError
from lineal.solvers.normal import Normal
from lineal.solvers.problem import Solver
from lineal.solvers.solution import Solution


def choose_solver(solver: Any, penalty: Any) -> Solver:
    if penalty is not None:
        from lineal.solvers.penalized import penalized_solver

        return penalized_solver(solver, penalty)
    if solver not in ("auto", "normal"):
        raise OptionError(f"Unknown solver {solver!r}.")
    return Normal()


def solver_for_merged(solutions: Sequence[Solution]) -> Solver:
    """The solver for the sum of these solutions' summaries, whose rows are gone."""
    if any(solution.penalty is not None for solution in solutions):
        from lineal.solvers.penalized import penalized_for_merged

        return penalized_for_merged(solutions)
    return Normal("The fit was made by adding summaries.")
