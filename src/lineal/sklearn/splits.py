"""The held-out errors of a scikit-learn splitter's splits, from summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, check_cv

from lineal.errors import DataError
from lineal.kernels.arrays import Array
from lineal.moments.merging import merge
from lineal.moments.summary import Summary
from lineal.sklearn.sample import Sample
from lineal.solvers.penalized.folds import complements, response_variance
from lineal.solvers.penalized.tuning import PenaltySpec, held_out

_MOST_CELLS = 100_000_000
"""Entries of the folds' summaries past which they are made one split at a time."""


class SplitErrors(NamedTuple):
    mse: Array
    """By split, target and alpha."""
    variance: Array
    """Of the held-out rows, by split and target."""
    weight: Array
    """Of the held-out rows, by split."""
    gap: float


@dataclass(frozen=True)
class Splits:
    """Where the test rows are a partition, and each split trains on the rest, one pass serves."""

    sample: Sample
    pairs: Sequence[tuple["Array | None", Array]]
    """Training rows, or None for all the others, and test rows."""
    parts: list[list[Summary]] | None
    """For such a partition, each target's summary of each fold."""
    extended: bool

    def totals(self) -> list[Summary]:
        """Each target's summary of all the rows."""
        if self.parts is None:
            return [problem.summary(self.extended) for problem in self.sample.problems()]
        return [reduce(merge, folds) for folds in self.parts]

    def summaries(self) -> Iterator[Iterator[tuple[Summary, Summary]]]:
        """For each split, each target's training summary and test summary."""
        if self.parts is not None:
            targets = (zip(complements(folds), folds, strict=True) for folds in self.parts)
            return map(iter, zip(*targets, strict=True))
        pairs = ((self._others(test) if rows is None else rows, test) for rows, test in self.pairs)
        made = ([self.sample.summaries(rows, self.extended) for rows in p] for p in pairs)
        return (zip(*both, strict=True) for both in made)

    def _others(self, rows: Array) -> Array:
        outside = self.sample.present.copy()
        outside[rows] = False
        return np.flatnonzero(outside)

    def errors(self, shape: PenaltySpec, alphas: Array, summed: bool = False) -> SplitErrors | None:
        """None if extended precision is needed. `summed` alphas go with RSS, not with its mean."""
        mse, variance, weights, gap = [], [], [], 0.0
        for targets in self.summaries():
            for training, test in targets:
                found = held_out(
                    training, test, shape, alphas / (_weight(training) if summed else 1)
                )
                if not found.precise:
                    return None
                spread, exponent = response_variance(test)
                mse.append(np.ldexp(found.errors, 2 * found.exponent))
                variance.append(np.ldexp(spread, 2 * exponent))
                gap = max(gap, found.gap)
            weights.append(_weight(test))
        by = len(weights), -1
        return SplitErrors(
            np.reshape(mse, (*by, len(alphas))), np.reshape(variance, by), np.array(weights), gap
        )


def _weight(summary: Summary) -> float:
    return float(np.ldexp(summary.total_weight, summary.basis.weight_exponent))


def draw(sample: Sample, cv: Any, **params: Any) -> list[tuple[Any, Any]]:
    """The splitter's training and test rows. Listing KFold's would cost as much as fitting them."""
    splitter, count = check_cv(cv), len(sample.y)
    if type(splitter) is KFold and not splitter.shuffle and splitter.n_splits <= count:
        return [(None, test) for test in np.array_split(np.arange(count), splitter.n_splits)]
    return list(splitter.split(sample.X, sample.y, **params))


def splits_of(sample: Sample, given: Sequence[tuple[Any, Any]], extended: bool) -> Splits:
    count, present = len(sample.y), sample.present
    everything = np.arange(count)

    def positions(rows: Any) -> Array:
        chosen = everything[rows]
        if not len(chosen := chosen if sample.weights is None else chosen[present[chosen]]):
            raise DataError(
                "A split of cv= has no training rows, or no test rows, of positive weight. Use "
                "fewer splits."
            )
        return chosen

    def covers(*parts: Array) -> bool:
        seen = np.zeros(count, dtype=bool)
        for part in parts:
            seen[part] = True
        return sum(map(len, parts)) == np.count_nonzero(seen) == np.count_nonzero(present)

    pairs = [(None if rows is None else positions(rows), positions(test)) for rows, test in given]
    if not pairs:
        raise DataError("cv= gave no splits. Give a number of folds, or a splitter.")
    small = len(pairs) * sample.joint.plan.width**2 * sample.targets.shape[1] <= _MOST_CELLS
    rests = (rows is None or covers(rows, test) for rows, test in pairs)
    if not (small and covers(*(test for _, test in pairs)) and all(rests)):
        return Splits(sample, pairs, None, extended)
    folds = [sample.summaries(test, extended) for _, test in pairs]
    return Splits(sample, pairs, list(map(list, zip(*folds, strict=True))), extended)
