"""Cross-validation: fits without each fold, and scores that fit on the fold."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lineal.design.plan import MAX_COLUMNS
from lineal.design.rows import Rows
from lineal.errors import DataError, warn
from lineal.fitting.options import Options
from lineal.inference.covariance import Covariance
from lineal.kernels import double_double as dd
from lineal.linalg.factorize import factorize
from lineal.linalg.precision import summarize_for_good
from lineal.messages import listing
from lineal.model.prediction import OK, Predictor
from lineal.model.score import Errors
from lineal.moments.coding import code
from lineal.moments.merging import merge
from lineal.moments.summary import Summary
from lineal.passes.feed import Feed
from lineal.solvers.penalized.folds import (
    Split,
    complements,
    fold_summaries,
    in_basis,
    squared_errors,
)
from lineal.solvers.problem import Problem
from lineal.solvers.solution import Solution

T = TypeVar("T")
_MOST_WARNINGS = 3


class FoldScore(NamedTuple):
    n: int
    rmse: float
    r2: float


class _Imprecise(Exception):
    """The folds must be summarised again, in extended precision."""


def _training(whole: Problem, split: Split, held: Any, summary: Summary | None) -> Problem:
    """The problem of the rows outside one fold, whose `summary` may be known already."""
    rows = whole.passes.mapped(partial(_without, split, held), renumbered=True)

    def known(extended: bool) -> Summary:
        assert summary is not None
        if extended and not summary.extended:
            raise _Imprecise
        return summary

    return Problem(rows, whole.extended, known if summary else lambda _: summarize_for_good(rows))


def _without(split: Split, held: Any, rows: Rows) -> Rows:
    outside = np.ones(rows.count, dtype=bool)
    outside[dict(split.groups(rows)).get(held, [])] = False
    return rows.take(np.flatnonzero(outside))


def validate(feed: Feed, options: Options, split: Split) -> dict[Any, FoldScore]:
    """The score of each fold that has rows. Gives the fits' warnings, each once."""
    try:
        scores, cautions = _validate(feed, options, split, False)
    except _Imprecise:
        scores, cautions = _validate(feed, options, split, True)
    for text in cautions:
        warn(text)
    return scores


def _validate(
    feed: Feed, options: Options, split: Split, extended: bool
) -> tuple[dict[Any, FoldScore], list[str]]:
    whole = Problem(feed, options.extended)
    parts: Mapping[Any, Summary] = {}
    trainings: Iterator[Summary | None]
    counts: Counter[Any]
    if options.solver.rereads() or feed.plan.width - 2 > MAX_COLUMNS:
        counts = feed.reduce(partial(_count, split), operator.add, numbered=True)
        split.check(counts.total(), len(counts))
        trainings = iter([None] * len(counts))
    else:
        parts = fold_summaries(whole, split, extended)
        counts = Counter({fold: part.n for fold, part in parts.items()})
        trainings = complements(list(parts.values()))

    scores, pending, noted = {}, {}, dict[str, list[str]]()
    for fold, training in zip(sorted(counts), trainings, strict=True):
        try:
            solution = options.solver.solve(_training(whole, split, fold, training))
        except DataError as error:
            raise DataError(f"Without the rows of fold {fold!r}: {error}") from None
        for note in solution.notes:
            if note.warn:
                noted.setdefault(note.text, []).append(repr(fold))
        scores[fold] = FoldScore(0, math.nan, math.nan)
        if parts and _predicts_all(solution, parts[fold]):
            scores[fold] = _score_summary(solution, parts[fold])
        else:
            pending[fold] = solution

    cautions = [f"In the fit without fold {listing(at)}: {text}" for text, at in noted.items()]
    cautions = cautions[:_MOST_WARNINGS]
    if pending and feed.replayable:
        found = feed.reduce(_ScoreRows(split, pending), _add_errors, numbered=True)
        for fold, errors in found.items():
            if errors.n:
                score = errors.score(pending[fold].exponent)
                scores[fold] = FoldScore(score.n, score.rmse, score.r2)
    if short := {fold: lost for fold in pending if (lost := counts[fold] - scores[fold].n)}:
        cautions.append(_unscored(short, pending, parts, feed.replayable))
    if split.count is not None and len(scores) < split.count:
        cautions.append(
            f"{split.count - len(scores):,} of the {split.count:,} folds had no usable rows, and "
            "are left out. Use fewer folds."
        )
    return scores, cautions


def _count(split: Split, rows: Rows) -> Counter[Any]:
    return Counter({fold: len(index) for fold, index in split.groups(rows)})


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


def _score_summary(solution: Solution, held: Summary) -> FoldScore:
    basis = solution.coding.basis
    response, sums = solution.coding.response.dense(basis.size)[:, 0], in_basis(held, basis).sums
    mean = dd.divide(dd.total(dd.multiply(response, sums))[:, None], sums[:, :1])
    response[:, :1] = dd.add(response[:, :1], -mean)
    vectors = np.stack([solution.residual, response], axis=2)
    (mse, variance), precise = squared_errors(held, basis, vectors)
    if not precise:
        raise _Imprecise
    rmse = float(np.ldexp(math.sqrt(mse), solution.exponent))
    return FoldScore(held.n, rmse, float(1 - mse / variance) if variance else math.nan)


@dataclass(frozen=True)
class _ScoreRows:
    split: Split
    solutions: Mapping[Any, Solution]

    def __call__(self, rows: Rows) -> dict[Any, Errors]:
        groups = self.split.groups(rows)
        return {
            k: _errors(self.solutions[k], rows.take(i)) for k, i in groups if k in self.solutions
        }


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
