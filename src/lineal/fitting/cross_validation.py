"""Cross-validation: fits without each fold, and scores that fit on the fold."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.design import MAX_COLUMNS, Rows
from lineal.errors import DataError, warn
from lineal.fitting.options import Options
from lineal.inference import Covariance
from lineal.kernels import dd
from lineal.linalg.factorize import factorize
from lineal.linalg.precision import with_enough_precision
from lineal.messages import listing, message_of
from lineal.model import OK, Predictor
from lineal.model.score import Errors
from lineal.moments import Summary, code, merge
from lineal.passes import Feed
from lineal.solvers import Problem, Solution
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.scoring import in_basis, squared_errors
from lineal.solvers.folding.splits import Partition

_MOST_WARNINGS = 3


class FoldScore(NamedTuple):
    """How well the fit without a fold predicts the `n` rows of it that can be scored."""

    n: int
    rmse: float
    r2: float


def validate(feed: Feed, options: Options, split: Partition) -> dict[Any, FoldScore]:
    """The score of each fold that has rows. Gives the fits' warnings, each once."""
    summarized = not options.solver.rereads() and feed.plan.width - 2 <= MAX_COLUMNS
    folds = Folds(Problem(feed, options.extended), split, summarized)
    scores, pending, noted = {}, {}, dict[str, list[str]]()
    for fold, training, held in folds:
        try:
            solution = options.solver.solve(training)
        except DataError as error:
            raise DataError(f"Without the rows of fold {fold!r}: " + message_of(error)) from None
        for note in solution.notes:
            if note.warn:
                noted.setdefault(note.text, []).append(repr(fold))
        if summarized and _predicts_all(solution, held.summary()):
            scores[fold] = with_enough_precision(partial(_score_summary, solution, held))[0]
        else:
            scores[fold], pending[fold] = FoldScore(0, math.nan, math.nan), solution
    for text, at in list(noted.items())[:_MOST_WARNINGS]:
        warn(f"In the fit without fold {listing(at)}: " + text)
    if pending and feed.replayable:
        found = feed.reduce(partial(_score_rows, split, pending), _add_errors, numbered=True)
        for fold, errors in found.items():
            if errors.n:
                score = errors.score(pending[fold].exponent)
                scores[fold] = FoldScore(score.n, score.rmse, score.r2)
    if short := {fold: lost for fold in pending if (lost := folds.sizes[fold] - scores[fold].n)}:
        warn(_unscored(short, pending, folds.parts, feed.replayable))
    if split.count is not None and len(scores) < split.count:
        warn(
            f"{split.count - len(scores):,} of the {split.count:,} folds had no usable rows, and "
            "are left out. Use fewer folds."
        )
    return scores


def _unseen(solution: Solution, held: Summary) -> list[str]:
    basis = solution.coding.basis
    pairs = zip(basis.plan.categories, basis.levels, held.basis.levels, strict=True)
    return [f"{c.name} = {v!r}" for c, ours, theirs in pairs for v in sorted({*theirs} - {*ours})]


def _predicts_all(solution: Solution, held: Summary) -> bool:
    """Whether the held-out rows bring no new level, and break no relation among the columns."""
    if _unseen(solution, held):
        return False
    if not np.isnan(solution.coef).any():
        return True
    assert solution.summary is not None and solution.factorization is not None
    both = merge(solution.summary, held)
    return factorize(both, code(both)).rank == solution.factorization.rank


def _score_summary(solution: Solution, problem: Problem, extended: bool) -> tuple[FoldScore, bool]:
    basis, held = solution.coding.basis, problem.summary(extended)
    response, sums = solution.coding.response.dense(basis.size)[:, 0], in_basis(held, basis).sums
    mean = dd.divide(dd.total(dd.multiply(response, sums))[:, None], sums[:, :1])
    response[:, :1] = dd.add(response[:, :1], -mean)
    vectors = np.stack([solution.residual, response], axis=2)
    (mse, variance), precise = squared_errors(held, basis, vectors)
    rmse = float(np.ldexp(math.sqrt(mse), solution.exponent))
    return FoldScore(held.n, rmse, float(1 - mse / variance) if variance else math.nan), precise


def _score_rows(split: Partition, fits: Mapping[Any, Solution], rows: Rows) -> dict[Any, Errors]:
    return {k: _errors(fits[k], rows.take(index)) for k, index in split.groups(rows) if k in fits}


def _errors(solution: Solution, rows: Rows) -> Errors:
    residuals = Predictor(solution, Covariance(), residuals=True)(rows)
    fitted, ok = Predictor(solution, Covariance())(rows).values, residuals.status == OK
    scaled = np.ldexp([fitted[ok] + residuals.values[ok], residuals.values[ok]], -solution.exponent)
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
    return Errors.of(scaled[0], scaled[1], weights[ok] * solution.coding.basis.packing.weight_scale)


def _add_errors(first: dict[Any, Errors], second: dict[Any, Errors]) -> dict[Any, Errors]:
    return first | {fold: first.get(fold, Errors()).plus(part) for fold, part in second.items()}


def _unscored(
    short: Mapping[Any, int],
    solutions: Mapping[Any, Solution],
    parts: Mapping[Any, Summary],
    replayable: bool,
) -> str:
    levels = [name for fold in short if parts for name in _unseen(solutions[fold], parts[fold])]
    cause = (
        f"a level that is absent from the training rows ({listing(levels)})"
        if levels
        else "a level, or a combination of values, that the training rows cannot estimate"
    )
    where = f"fold {listing([repr(fold) for fold in short])}"
    if replayable:
        return (
            f"{sum(short.values()):,} held-out rows, in {where}, were not scored and are not in n: "
            f"they have {cause}. Group rare levels, or remove the term."
        )
    return (
        f"There is no score for {where}: some held-out rows have {cause}, and the data cannot be "
        "read again to score the others. Give a file or a table, or group rare levels."
    )
