"""Fits a path on each fold's training rows, and scores it on the rows that were held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.design import MAX_COLUMNS, Levels, RowCounts, Rows, Selection
from lineal.kernels import Array
from lineal.linalg.precision import with_enough_precision
from lineal.moments import Summary, rebase
from lineal.solvers.folding.folds import Fold, Folds
from lineal.solvers.folding.scoring import squared_errors
from lineal.solvers.folding.splits import Listed, Partition
from lineal.solvers.penalized.leave_one_out import summary_leave_one_out
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.paths import checked_path, goes_by_rows, row_path
from lineal.solvers.routing.router import Aim
from lineal.solvers.routing.task import ArrayTask, Task, problem_of_rows
from lineal.solvers.rows.spectrum import Spectrum


class HeldOut(NamedTuple):
    """How one fold's fits at each alpha did on its held-out rows."""

    errors: Array
    """The mean squared errors, in units of 4**exponent."""
    exponent: int
    converged: bool
    weight: float
    variance: float
    """Of the response."""
    levels: Levels = ()


def folds_by_rows(
    whole: HeldRows, selection: Selection, counts: RowCounts, split: Partition | Listed
) -> Folds:
    """The folds of rows that are held, whose fits go the same way."""
    operator = whole.operator
    problem = problem_of_rows(whole.plan, operator.rows, selection, counts, operator.threads)
    return Folds(problem, split, summarized=False)


def held_out(
    fold: Fold,
    spec: PenaltySpec,
    alphas: Array,
    whole: HeldRows | None,
    summed: bool = False,
    response: int = 0,
) -> HeldOut:
    """On the rows, if the `whole` of them are held, and otherwise on the fold's summaries.

    `summed` alphas go with RSS, as scikit-learn's ridge has them, and not with its mean.
    """
    if whole is not None:
        [training] = fold.training.passes.walk("Cross-validation")
        [held] = fold.held.passes.walk("Cross-validation")
        task = ArrayTask.of_rows(training, whole)
        own_alphas = alphas / _total_weight(training) if summed else alphas
        path = row_path(task, spec, own_alphas, response)
        y = held.values[1].reshape(held.count, -1)[:, response].astype(np.float64)
        return HeldOut(
            errors=_errors_on_rows(path.coef, whole.plan.intercept, held, y),
            exponent=0,
            converged=bool(path.passed.all()),
            weight=_total_weight(held),
            variance=float(np.cov(y - y[0], aweights=held.weights, ddof=0)),
        )

    def attempt(extended: bool) -> tuple[HeldOut, bool]:
        held = fold.held.summary(extended).for_response(response)
        training = _with_levels_of(held, fold.training.summary(extended).for_response(response))
        own_alphas = alphas / training.weight if summed else alphas
        gram, path = checked_path(training, spec, own_alphas, is_last=extended)
        errors, is_precise = squared_errors(held, training.basis, gram.solved(path.thetas)[1])
        found = HeldOut(
            errors=errors,
            exponent=int(gram.coding.exponents[-1]),
            converged=bool(path.passed.all()),
            weight=held.weight,
            variance=held.response_variance if summed else 0.0,
            levels=held.basis.levels,
        )
        return found, is_precise and (found.converged or training.extended)

    return with_enough_precision(attempt)[0]


def leave_one_out(task: Task, alphas: Array) -> Array | None:
    """Ridge's sum of w (r / (1 - h))², by response and alpha. None if float64 cannot give it."""
    shape = task.shape(Aim.RIDGE)
    if (shape.rows or 0) > shape.columns or not goes_by_rows(task, PenaltySpec()):
        fits_summary = shape.columns <= MAX_COLUMNS
        return summary_leave_one_out(task.problem, alphas) if fits_summary else None
    operator = task.held(standardize=False).operator
    spectrum = Spectrum.of(operator)
    ridges = alphas * operator.n
    if not spectrum.serves(ridges).all():
        return None
    return spectrum.leave_one_out(operator.targets, ridges) * _total_weight(operator.rows)


def _total_weight(rows: Rows) -> float:
    return rows.count if rows.weights is None else float(rows.weights.sum())


def _with_levels_of(held: Summary, training: Summary) -> Summary:
    """A level that only the held-out rows have gets the coefficient 0, as its dummy would."""
    pairs = zip(training.basis.levels, held.basis.levels, strict=True)
    levels = tuple((*ours, *sorted(set(theirs) - set(ours))) for ours, theirs in pairs)
    if levels == training.basis.levels:
        return training
    return rebase(training, replace(training.basis, levels=levels))


def _errors_on_rows(coef: Array, intercept: bool, held: Rows, y: Array) -> Array:
    """The weighted mean squared error, for each row of coefficients."""
    slopes = coef[:, int(intercept) :]
    used = np.flatnonzero(slopes.any(axis=0))
    errors = y[:, None] - held.values[0][:, used] @ slopes[:, used].T
    if intercept:
        errors -= coef[:, 0]
    return np.average(errors**2, axis=0, weights=held.weights)
