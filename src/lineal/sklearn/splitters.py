"""Turns a scikit-learn splitter into lineal's folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.sklearn.training_data import TrainingData
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.splits import MAX_FOLDS, Listed, Partition
from lineal.solvers.routing.held_out import folds_by_rows
from lineal.solvers.routing.held_rows import HeldRows

_MOST_CELLS = 100_000_000
"""Entries of the folds' summaries past which they are made one split at a time."""


def folds_of(data: TrainingData, whole: HeldRows | None, cv: Any, **params: Any) -> Folds:
    """The folds that `cv` makes: of the `whole` rows if those are held, or else of summaries."""
    split = _as_split(data, check_cv(cv), params)
    count = (split.count or 0) if isinstance(split, Partition) else len(split)
    if not count:
        raise DataError("cv= gave no splits. Give a number of folds, or a splitter.")
    if not _are_all_filled(data, split, count):
        raise DataError(
            "A split of cv= has no training rows, or no test rows, of positive weight. Use fewer "
            "splits."
        )
    if whole is not None:
        return folds_by_rows(whole, data.selection, data.row_counts, split)
    problem = data.task.problem
    folds = Folds(problem, split, summarized=count * problem.plan.width**2 <= _MOST_CELLS)
    data.task.use(folds.whole)
    return folds


def _are_all_filled(data: TrainingData, split: Partition | Listed, count: int) -> bool:
    """Whether each of the `count` splits has training and test rows of positive weight."""
    has_weight = np.ones(len(data.y), bool) if data.weights is None else data.weights > 0
    if isinstance(split, Partition):
        return all(np.bincount(np.asarray(split.assigned)[has_weight], minlength=count))
    return all(has_weight[rows].any() for pair in split for rows in pair)


def _as_split(data: TrainingData, splitter: Any, params: dict[str, Any]) -> Partition | Listed:
    """The splitter's splits: as a partition if they are one, since that costs one pass in all."""
    rows = np.arange(len(data.y))
    is_in_runs = type(splitter) is KFold and not splitter.shuffle
    if is_in_runs and splitter.n_splits <= min(len(rows), MAX_FOLDS):
        # Listing these splits would cost more than fitting them.
        count = splitter.n_splits
        sizes = list(map(len, np.array_split(rows, count)))
        return Partition(count, assigned=np.arange(count, dtype=np.int16).repeat(sizes))
    pairs = [(rows[train], rows[test]) for train, test in splitter.split(data.X, data.y, **params)]
    if not _is_partition(pairs, len(rows)):
        return pairs
    assigned = np.empty(len(rows), dtype=np.int16)
    for fold, (_, test) in enumerate(pairs):
        assigned[test] = fold
    return Partition(len(pairs), assigned=assigned)


def _is_partition(pairs: Listed, n_rows: int) -> bool:
    """Whether each row is tested exactly once, by a fit on all the rows outside its test set."""

    def have_each_row_once(parts: Sequence[Array]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())

    if not 1 < len(pairs) <= MAX_FOLDS:
        return False
    tests = [test for _, test in pairs]
    return have_each_row_once(tests) and all(map(have_each_row_once, pairs))
