"""Turns the ``solver=`` and ``penalty=`` options into a solver."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from lineal.errors import OptionError, did_you_mean
from lineal.solvers.auto import Auto
from lineal.solvers.normal import Normal
from lineal.solvers.problem import Solver
from lineal.solvers.solution import Solution

_AUTO = Auto()
_CLASSES = {
    "normal": "Normal",
    "qr": "Qr",
    "pinv": "Pinv",
    "gd": "Gd",
    "sgd": "Sgd",
    "lsmr": "Lsmr",
}
"""Each is in the module of its solver's name, which is imported when it is asked for."""


def choose_solver(solver: Any, penalty: Any) -> Solver:
    if penalty is not None:
        from lineal.solvers.penalized import penalized_solver

        return penalized_solver(solver, penalty)
    hint = ""
    if isinstance(solver, str):
        if solver == "auto":
            return _AUTO
        if solver in _CLASSES:
            return getattr(import_module(f"lineal.solvers.{solver}"), _CLASSES[solver])()
        hint = did_you_mean(solver, ["auto", *_CLASSES])
    else:
        from lineal.solvers.gd import Gd, GradientDescent
        from lineal.solvers.sgd import SGD, Sgd

        if isinstance(solver, GradientDescent):
            return Gd(solver)
        if isinstance(solver, SGD):
            return Sgd(solver)
    raise OptionError(
        f"solver={solver!r} is not known.{hint} Choose 'auto', {', '.join(map(repr, _CLASSES))}, "
        "or give settings as lineal.GradientDescent(...) or lineal.SGD(...)."
    )


def solver_for_merged(solutions: Sequence[Solution]) -> Solver:
    """The solver for the sum of these solutions' summaries, whose rows are gone."""
    if any(solution.penalty is not None for solution in solutions):
        from lineal.solvers.penalized import penalized_for_merged

        return penalized_for_merged(solutions)
    reason = "The fit was made by adding summaries."
    if any(solution.info.name == "pinv" for solution in solutions):
        from lineal.solvers.pinv import Pinv

        return Pinv(reason)
    return Normal(reason)
