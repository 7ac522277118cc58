"""The fits at many alphas. Each is checked, and one that fails goes through the routes alone."""

from typing import NamedTuple

import numpy as np

from lineal.design import MAX_COLUMNS
from lineal.kernels import Array
from lineal.linalg.precision import with_enough_precision
from lineal.moments import Summary
from lineal.solvers.check import PATH_DIGITS, PATH_GAP, passes_on_path
from lineal.solvers.matrix.standard_gram import StandardGram, standard_gram
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.summary_paths import ThetaPath, finished, summary_path
from lineal.solvers.routing.driver import Goal, minimize
from lineal.solvers.routing.router import Aim
from lineal.solvers.routing.task import Task
from lineal.solvers.rows.spectrum import ridge_path
from lineal.solvers.rows.working_set import search_path


class Path(NamedTuple):
    """A row or an entry for each alpha."""

    coef: Array
    """In the user's units, with the intercept first if there is one."""
    gaps: Array
    """The duality gaps, as shares of ‖y‖²."""
    passed: Array


def goes_by_rows(task: Task, spec: PenaltySpec) -> bool:
    """Whether a path, and the folds of its cross-validation, work on the rows or on summaries."""
    itinerary = task.itinerary(Aim.RIDGE if spec.is_ridge else Aim.LASSO)
    return itinerary.starts_on_rows and task.held(spec.standardize).is_usable()


def whole_path(
    task: Task, spec: PenaltySpec, alphas: Array, by_rows: bool, gap: float = PATH_GAP
) -> Path:
    """The fits at falling alphas, for a task with one response."""
    if by_rows:
        return row_path(task, spec, alphas, gap=gap)

    def attempt(extended: bool) -> tuple[tuple[StandardGram, ThetaPath], bool]:
        gram, path = checked_path(task.problem.summary(extended), spec, alphas, extended, gap)
        return (gram, path), gram.summary.extended or bool(path.passed.all())

    (gram, path), _ = with_enough_precision(attempt)
    solved = gram.solved(path.thetas)[0][0].T
    excess = gram.strengths(alphas, spec.l1_ratio).excess
    return Path(np.array(list(map(gram.in_user_units, solved, excess))), path.gaps, path.passed)


def checked_path(
    summary: Summary, spec: PenaltySpec, alphas: Array, is_last: bool, gap: float = PATH_GAP
) -> tuple[StandardGram, ThetaPath]:
    """From one summary. Fits that fail are finished only if no better summary is to come."""
    gram = standard_gram(summary, spec.standardize)
    path = summary_path(gram, spec, alphas, gap)
    if (is_last or summary.extended) and not path.passed.all():
        path = finished(gram, spec, alphas, path)
    return gram, path


def row_path(
    task: Task, spec: PenaltySpec, alphas: Array, response: int = 0, gap: float = PATH_GAP
) -> Path:
    """From the rows that the task holds."""
    held = task.held(spec.standardize)
    operator = held.operator
    strengths = alphas * operator.n
    slopes = np.zeros((len(alphas), len(operator.norms)))
    gaps = np.zeros(len(alphas))
    passed = np.zeros(len(alphas), dtype=bool)
    if operator.is_moderate and not spec.is_ridge:
        target = np.ascontiguousarray(operator.targets[:, response])
        penalties = strengths * spec.l1_ratio, strengths * (1 - spec.l1_ratio)
        slopes, gaps, objectives, _ = search_path(operator, target, penalties, spec.positive, gap)
        passed = passes_on_path(gaps, objectives, gap)
    elif operator.is_moderate and operator.n <= MAX_COLUMNS:
        slopes, passed = ridge_path(operator, strengths, response)

    coef = held.coef(slopes, operator.intercepts(slopes, response))
    scale = operator.scale + (operator.scale == 0)
    for i in np.flatnonzero(~passed).tolist():
        # The last fit's columns are a better start than a search that rounding has misled.
        start = coef[max(i - 1, 0), int(operator.has_intercept) :] / scale
        goal = Goal(spec, alphas[i : i + 1], response=response, start=start, digits=PATH_DIGITS)
        outcome = minimize(task, goal)
        coef[i] = outcome.coef[0]
        passed[i] = outcome.digits >= PATH_DIGITS
        gaps[i] *= not passed[i]
    return Path(coef, gaps, passed)
