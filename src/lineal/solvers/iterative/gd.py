"""Batch gradient descent on RSS / (2 Σw)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lineal.design import TooWideError
from lineal.errors import OptionError
from lineal.kernels import Array
from lineal.moments import Coding
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.solvers.iterative.checking import digits_at
from lineal.solvers.iterative.gd_steps import TOLERANCE, descend
from lineal.solvers.iterative.objectives import RowObjective, SummaryObjective
from lineal.solvers.matrix.coordinates import raw, standardized, with_ridge
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.settings import check_count, check_number, check_numbers, check_switches
from lineal.support.messages import advice, counted, listing, option


@dataclass(frozen=True)
class GradientDescent(Pickled):
    """Settings for batch gradient descent. One plain step is ``b += rate * X.T @ (y - X @ b) / n``.

    With no `learning_rate` it standardises the columns, finds its own step and accelerates. With
    one, it is the textbook's plain descent, unless `standardize` or `momentum` is given too.

    - `max_iter`: the most steps; by default 100,000, and fewer where a step is costly.
    - `tol`: it stops this many standard errors from the exact answer. 0 runs all `max_iter` steps.
    - `momentum`: a heavy ball's share of its last step, from 0 to below 1; or True for Nesterov's
      acceleration with restarts.
    - `start`: the first coefficients, in the order of ``fit.terms``; by default zeros.
    - `keep_coef`: whether ``fit.solver.history.coef`` holds every step's coefficients.

    >>> import lineal
    >>> one_step = lineal.GradientDescent(learning_rate=0.002, max_iter=1, tol=0)
    >>> lineal.fit_arrays([1, 2, 3], [6, 11, 16], solver=one_step).coef.round(7)
    array([0.022    , 0.0506667])
    """

    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = TOLERANCE
    standardize: bool | None = None
    momentum: float | bool | None = None
    start: Sequence[float] | None = None
    keep_coef: bool = False

    def __post_init__(self) -> None:
        check_number(self, "learning_rate", "a number above 0")
        check_number(self, "tol", "a number, 0 or more", zero=True)
        check_count(self, "max_iter")
        check_switches(self, "standardize", "keep_coef")
        if isinstance(self.momentum, bool | np.bool_):
            check_switches(self, "momentum")
        else:
            check_number(self, "momentum", "True, or from 0 to below 1", zero=True, below=1)
        check_numbers(self, "start", remedy="Give one for each term, the intercept first.")


@dataclass(frozen=True)
class Gd:
    """The solver, for watching a descent. It iterates on the summary if there can be one."""

    settings: GradientDescent = field(default_factory=GradientDescent)
    """The user's choices."""
    ridge: FittedPenalty | None = None
    """The penalty, if there is one."""

    def rereads(self) -> bool:
        return True  # a category's levels may prove too many for a summary

    def solve(self, problem: Problem) -> Solution:
        if self.ridge is not None:
            return self._on_rows(problem)
        try:
            exact = least_squares(problem, SolverInfo("gd", "It was asked for."))
        except TooWideError:
            return self._on_rows(problem)
        return self._on_summary(with_redundancy_notes(exact))

    @property
    def _standardizes(self) -> bool:
        if self.settings.standardize is None:
            return self.settings.learning_rate is None
        return self.settings.standardize

    def _on_summary(self, exact: Solution) -> Solution:
        """Descends towards the `exact` solution, by which each step's distance is measured."""
        start = _start(self.settings, exact.coding)
        excess_loss = ExcessLoss(exact)
        if not len(excess_loss.kept):
            return exact
        objective = SummaryObjective(
            excess_loss,
            start,
            standardize=self._standardizes,
            anchored=self.settings.learning_rate is None,
        )
        info, notes = descend(objective, self.settings, exact.coding)
        solution = excess_loss.solution(objective.coef)
        solution = replace(solution, info=info, notes=(*notes, *exact.notes))
        if info.converged:
            return solution
        refusal = (
            "Its descent stopped before it converged, and they hold only at the exact answer. "
            + advice("let it converge", "use " + option("solver", "normal"))
        )
        return replace(solution, refusal=refusal, digits=None)

    def _on_rows(self, problem: Problem) -> Solution:
        ridge = self.ridge
        standardize = self._standardizes
        with design_matrix(
            problem,
            purpose="gd with a penalty, or on more columns than a summary holds,",
            shifted=standardize,
            thorough=not ridge,
            all_levels=bool(ridge),
        ) as matrix:
            design = standardized(matrix) if standardize else raw(matrix)
            if ridge is not None:
                design = with_ridge(design, ridge.alpha, ridge.standardize, rescale=standardize)
            objective = RowObjective(design, _start(self.settings, matrix.coding), standardize)
            info, notes = descend(objective, self.settings, matrix.coding)
            solution = design.solution(objective.theta, objective.squares, info, notes)
            digits = digits_at(design, objective.theta) if info.converged else None
            return replace(solution, digits=digits)


def _start(settings: GradientDescent, coding: Coding) -> Array:
    """The first coefficients, in solved units."""
    if settings.start is None:
        return np.zeros(coding.size)
    if len(settings.start) != coding.size:
        raise OptionError(
            f"start= has {counted(len(settings.start), 'number')}, but the model has "
            f"{counted(coding.size, 'coefficient')}: {listing(coding.names)}. Give one for each, "
            "in that order."
        )
    return np.ldexp(settings.start, -coding.coef_exponents)
