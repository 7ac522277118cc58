"""Turns a scikit-learn splitter into lineal's folds."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv

from lineal.errors import DataError
from lineal.sklearn.sample import Sample
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.splits import MAX_FOLDS, Listed, Partition
from lineal.solvers.routing.held_out import folds_by_rows
from lineal.solvers.routing.held_rows import HeldRows

_MOST_CELLS = 100_000_000
"""Entries of the folds' summaries past which they are made one split at a time."""


def folds_of(sample: Sample, whole: HeldRows | None, cv: Any, **params: Any) -> Folds:
    """The folds of the rows, if the `whole` of them are held; otherwise, of their summaries."""
    split = _split(sample, check_cv(cv), params)
    count = split.count or 0 if isinstance(split, Partition) else len(split)
    if not count:
        raise DataError("cv= gave no splits. Give a number of folds, or a splitter.")
    present = np.ones(len(sample.y), bool) if sample.weights is None else sample.weights > 0
    if isinstance(split, Partition):
        filled = all(np.bincount(np.asarray(split.assigned)[present], minlength=count))
    else:
        filled = all(present[rows].any() for pair in split for rows in pair)
    if not filled:
        raise DataError(
            "A split of cv= has no training rows, or no test rows, of positive weight. Use fewer "
            "splits."
        )
    if whole is not None:
        return folds_by_rows(whole, sample.selection, sample.row_counts, split)
    problem = sample.task.problem
    folds = Folds(problem, split, summarized=count * problem.plan.width**2 <= _MOST_CELLS)
    sample.task.use(folds.whole)
    return folds


def _split(sample: Sample, splitter: Any, params: dict[str, Any]) -> Partition | Listed:
    """A partition if each row is tested once, by a fit on all the others."""
    rows, count = np.arange(len(sample.y)), getattr(splitter, "n_splits", 0)
    if type(splitter) is KFold and not splitter.shuffle and count <= min(len(rows), MAX_FOLDS):
        sizes = list(map(len, np.array_split(rows, count)))  # Listing would cost more than fitting.
        return Partition(count, assigned=np.arange(count, dtype=np.int16).repeat(sizes))
    pairs = [(rows[a], rows[b]) for a, b in splitter.split(sample.X, sample.y, **params)]
    groups = [[test for _, test in pairs], *pairs] if 1 < len(pairs) <= MAX_FOLDS else [[rows[:0]]]
    if not all((np.bincount(np.concatenate(g), minlength=len(rows)) == 1).all() for g in groups):
        return pairs
    assigned = np.empty(len(rows), dtype=np.int16)
    for fold, (_, test) in enumerate(pairs):
        assigned[test] = fold
    return Partition(len(pairs), assigned=assigned)
