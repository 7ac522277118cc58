"""Chooses alpha by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.moments import Summary
from lineal.solvers import PenaltyPath
from lineal.solvers.check import path_note
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.splits import Partition
from lineal.solvers.penalized.penalties import CV, PenaltySpec
from lineal.solvers.routing.alphas import Sizes, alpha_grid
from lineal.solvers.routing.held_out import HeldOut, folds_by_rows, held_out
from lineal.solvers.routing.paths import goes_by_rows, whole_path
from lineal.solvers.routing.task import Task
from lineal.support.messages import Note, listing


class Tuned(NamedTuple):
    """The alpha that cross-validation chose, and how."""

    alpha: float
    path: PenaltyPath
    notes: list[Note]


def tune(task: Task, spec: PenaltySpec, cv: CV) -> Tuned:
    """Afterwards the task has its summary or its rows, so the fit itself costs no further pass."""
    split = Partition(cv.folds, cv.seed)
    by_rows = goes_by_rows(task, spec)
    whole = task.held(spec.standardize) if by_rows else None
    if whole is None:
        folds = Folds(task.problem, split)
        task.use(folds.whole)
    else:
        passes = task.problem.passes
        folds = folds_by_rows(whole, passes.selection, passes.row_counts, split)
    alphas = alpha_grid(Sizes.of(task, spec, by_rows), spec.l1_ratio)
    scores = [held_out(fold, spec, alphas, whole) for fold in folds]
    mse, se, best, simplest = _averaged(scores)
    fits = whole_path(task, spec, alphas, by_rows)
    path = PenaltyPath(
        alphas=alphas,
        coef=fits.coef,
        mse=mse,
        se=se,
        alpha_min=float(alphas[best]),
        alpha_1se=float(alphas[simplest]),
        folds=len(scores),
        rule=cv.rule,
    )

    notes = [] if by_rows else _level_notes(scores, task.problem.summary())
    if empty := cv.folds - len(scores):
        notes.append(Note(f"{empty:,} of the {cv.folds:,} folds had no usable rows.", warn=True))
    if not (fits.passed.all() and all(score.converged for score in scores)):
        notes.append(path_note("cross-validation"))
    if best == len(alphas) - 1 and cv.rule == "min":
        notes.append(Note("The least alpha tried was the best, so the penalty may not be needed."))
    return Tuned(path.alpha_1se if cv.rule == "1se" else path.alpha_min, path, notes)


def _averaged(scores: Sequence[HeldOut]) -> tuple[Array, Array, int, int]:
    """Each alpha's mean error and its standard error; the best alpha, and the first within one.

    The folds count by their weight. Hastie, Tibshirani and Friedman, The Elements of Statistical
    Learning, section 7.10.
    """
    weights = [score.weight for score in scores]
    unit = max(score.exponent for score in scores)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = [np.ldexp(score.errors, 2 * (score.exponent - unit)) for score in scores]
        mse = np.average(errors, axis=0, weights=weights)
        se = np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=weights) / (len(scores) - 1))
        best = int(mse.argmin())
        simplest = int((mse <= mse[best] + np.nan_to_num(se[best])).argmax())
        return np.ldexp(mse, 2 * unit), np.ldexp(se, 2 * unit), best, simplest


def _level_notes(scores: Sequence[HeldOut], total: Summary) -> list[Note]:
    notes = []
    for c, category in enumerate(total.plan.categories):
        seen: set[str] = set()
        shared: set[str] = set()
        for score in scores:
            shared |= seen.intersection(score.levels[c])
            seen.update(score.levels[c])
        if lone := [repr(level) for level in total.basis.levels[c] if level not in shared]:
            text = (
                f"{category.name} has levels that are in one fold only, and so absent from its "
                f"training rows: {listing(lone)}. In choosing alpha, they were predicted with a "
                "coefficient of 0. Group rare levels to avoid that."
            )
            notes.append(Note(text, warn=True))
    return notes
