"""The solver of a fit with ``penalty=``: ridge, lasso and elastic net."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.design import MAX_COLUMNS, TooWideError
from lineal.design.timeline import require_no_leak
from lineal.errors import DataError, OptionError, UnavailableError
from lineal.solvers import Problem, Solution, Solver
from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2, PenaltySpec
from lineal.solvers.routing.driver import Goal, one_solution, with_ridge
from lineal.solvers.routing.router import Aim
from lineal.solvers.routing.task import SummaryTask, Task
from lineal.solvers.routing.tuning import tune
from lineal.support.messages import advice, option


@dataclass(frozen=True)
class Penalized:
    """From the summary in one pass, whether alpha is given or chosen; or else from the rows."""

    alpha: float | CV
    spec: PenaltySpec
    solver: str | Solver = "auto"
    """``auto``, ``normal``, or for a plain ridge an iterative solver."""

    @property
    def is_plain_ridge(self) -> bool:
        return self.spec.is_ridge and not isinstance(self.alpha, CV)

    def rereads(self) -> bool:
        return not isinstance(self.solver, str)

    def solve(self, problem: Problem) -> Solution:
        if not isinstance(self.solver, str):
            assert not isinstance(self.alpha, CV)
            return with_ridge(problem, self.solver, self.spec.fitted(self.alpha))
        task = Task(problem) if self.solver == "auto" else SummaryTask(problem)
        try:
            columns = problem.plan.width - 2
            if columns > MAX_COLUMNS and not task.itinerary(Aim.LASSO).starts_on_rows:
                raise TooWideError("", f"The model has {columns:,} columns")
            return self._solve(task)
        except TooWideError as error:
            cause = f"{error.cause}, and a summary holds at most {MAX_COLUMNS:,} columns."
        if self.solver == "auto" and problem.passes.replayable:
            return self._solve(Task(problem, too_many_levels=cause))
        remedy = "give a file or a table"
        if self.solver != "auto":
            remedy = "leave out " + option("solver")
        raise DataError(f"{cause} " + advice("use fewer", remedy + ", so that the rows can serve"))

    def _solve(self, task: Task) -> Solution:
        if not isinstance(self.alpha, CV):
            return one_solution(task, Goal(self.spec, np.array([self.alpha])))
        require_no_leak(task.problem.plan)
        tuned = tune(task, self.spec, self.alpha)
        solution = one_solution(task, Goal(self.spec, np.array([tuned.alpha])))
        penalty = self.spec.fitted(tuned.alpha, tuned.path)
        return replace(solution, penalty=penalty, notes=(*solution.notes, *tuned.notes))


def penalized_solver(solver: Any, plain: Solver, penalty: Any) -> Solver:
    """`solver` is the option as it was given, and `plain` what it means without a penalty."""
    if not isinstance(penalty, L1 | L2 | L1L2):
        raise OptionError(
            f"penalty={penalty!r} is not known. Give lineal.L2(alpha) for ridge, lineal.L1(alpha) "
            "for lasso, or lineal.L1L2(alpha, l1_ratio) for elastic net."
        )
    l1_ratio = penalty.l1_ratio if isinstance(penalty, L1L2) else float(isinstance(penalty, L1))
    alpha = CV() if isinstance(penalty.alpha, str) else penalty.alpha
    chosen = Penalized(alpha, PenaltySpec(l1_ratio, penalty.standardize))
    if isinstance(solver, str) and solver in ("auto", "normal"):
        return replace(chosen, solver=solver)
    if chosen.is_plain_ridge and hasattr(plain, "ridge"):
        return replace(chosen, solver=plain)
    raise OptionError(
        option("solver", solver)
        + " cannot fit this penalty. Leave it out. Only a ridge whose alpha is given can be fitted "
        "by gd, sgd or lsmr."
    )


def penalized_for_merged(solutions: Sequence[Solution]) -> Solver:
    """The solver for the sum of these solutions' summaries, of which one at least is penalised."""
    penalties = [solution.penalty for solution in solutions]
    for penalty in penalties:
        if penalty is not None and penalty.path is not None:
            raise UnavailableError(
                'Choosing alpha again (alpha="cv") needs the old rows, which a fit does not keep. '
                "Fit all the rows at once, or fit each part with alpha as a number; this one "
                f"chose {penalty.alpha!r}."
            )
    settings = [
        None if p is None else (p.alpha, PenaltySpec(p.l1_ratio, p.standardize, p.positive))
        for p in penalties
    ]
    for i, setting in enumerate(settings):
        if setting != settings[0]:
            raise UnavailableError(
                f"Fits 1 and {i + 1} cannot be merged: their penalties differ ({penalties[0]}; "
                f"{penalties[i]}). Fit each with the same penalty=."
            )
    assert isinstance(settings[0], tuple)
    return Penalized(*settings[0], "normal")
