"""Turns the ``solver=`` and ``penalty=`` options into a solver."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from lineal.errors import OptionError
from lineal.solvers.auto import Auto
from lineal.solvers.direct.normal import Normal
from lineal.solvers.problem import Solver
from lineal.solvers.solution import Solution
from lineal.support.messages import advice, did_you_mean, option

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
    """The solver that a name or a settings object asks for, with any penalty."""
    if penalty is not None:
        from lineal.solvers.routing.penalized_solver import penalized_solver

        return penalized_solver(solver, choose_solver(solver, None), penalty)
    if isinstance(solver, str):
        return _by_name(solver)
    return _by_settings(solver)


def _by_name(name: str) -> Solver:
    if name == "auto":
        return _AUTO
    if name not in _CLASSES:
        raise _unknown(name, hint=did_you_mean(name, ["auto", *_CLASSES]))
    module, class_name = _CLASSES[name]
    return getattr(import_module(f"lineal.solvers.{module}"), class_name)()


def _by_settings(settings: Any) -> Solver:
    from lineal.solvers.iterative.gd import Gd, GradientDescent
    from lineal.solvers.iterative.sgd import SGD, Sgd

    if isinstance(settings, GradientDescent):
        return Gd(settings)
    if isinstance(settings, SGD):
        return Sgd(settings)
    raise _unknown(settings)


def _unknown(solver: Any, hint: str = "") -> OptionError:
    names = ", ".join(map(repr, _CLASSES))
    classes = option("gradient_descent", text="lineal.GradientDescent(...) or lineal.SGD(...)")
    remedies = advice(f"choose 'auto', {names}", "give settings as " + classes)
    return OptionError(option("solver", solver) + f" is not known.{hint} " + remedies)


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
