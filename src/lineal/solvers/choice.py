"""Turns the ``solver=`` and ``penalty=`` options into a solver."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from lineal.errors import OptionError
from lineal.messages import advice, did_you_mean, option
from lineal.solvers.auto import Auto
from lineal.solvers.direct.normal import Normal
from lineal.solvers.problem import Solver
from lineal.solvers.solution import Solution

_AUTO = Auto()
_CLASSES = {
    "normal": ("direct.normal", "Normal"),
    "qr": ("direct.qr", "Qr"),
    "pinv": ("routing.least_norm_solver", "LeastNorm"),
    "gd": ("iterative.gd", "Gd"),
    "sgd": ("iterative.sgd", "Sgd"),
    "lsmr": ("iterative.lsmr", "Lsmr"),
}
"""Each solver's module and class. A module is imported only when its solver is asked for."""


def choose_solver(solver: Any, penalty: Any) -> Solver:
    if penalty is not None:
        from lineal.solvers.routing.penalized_solver import penalized_solver

        return penalized_solver(solver, choose_solver(solver, None), penalty)
    hint = ""
    if isinstance(solver, str):
        if solver == "auto":
            return _AUTO
        if solver in _CLASSES:
            module, name = _CLASSES[solver]
            return getattr(import_module(f"lineal.solvers.{module}"), name)()
        hint = did_you_mean(solver, ["auto", *_CLASSES])
    else:
        from lineal.solvers.iterative.gd import Gd, GradientDescent
        from lineal.solvers.iterative.sgd import SGD, Sgd

        if isinstance(solver, GradientDescent):
            return Gd(solver)
        if isinstance(solver, SGD):
            return Sgd(solver)
    raise OptionError(
        option("solver", solver)
        + f" is not known.{hint} "
        + advice(
            f"choose 'auto', {', '.join(map(repr, _CLASSES))}",
            "give settings as "
            + option("gradient_descent", text="lineal.GradientDescent(...) or lineal.SGD(...)"),
        )
    )


def solver_for_merged(solutions: Sequence[Solution]) -> Solver:
    """The solver for the sum of these solutions' summaries, whose rows are gone."""
    if any(solution.penalty is not None for solution in solutions):
        from lineal.solvers.routing.penalized_solver import penalized_for_merged

        return penalized_for_merged(solutions)
    reason = "The fit was made by adding summaries."
    if any(solution.info.name in ("pinv", "cg") for solution in solutions):
        from lineal.solvers.direct.pinv import Pinv

        return Pinv(reason)
    return Normal(reason)
