"""Cross-validation: fits without each fold, and scores that fit on the fold.

A fold is scored from its summary, at no further pass. Where that cannot be done, as when some of
its rows have a level that the fit has not seen, one more pass scores such folds row by row.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.design import MAX_COLUMNS, Rows, TooWideError
from lineal.errors import DataError, warn
from lineal.fitting.options import Options
from lineal.inference import Covariance
from lineal.kernels import dd
from lineal.linalg.factorize import factorize
from lineal.linalg.precision import with_enough_precision
from lineal.model import OK, Predictor
from lineal.model.score import Errors
from lineal.moments import Summary, code, merge
from lineal.passes import Passes
from lineal.solvers import Problem, Solution
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.scoring import in_basis, squared_errors
from lineal.solvers.folding.splits import Partition
from lineal.support.messages import counted, listing, message_of

_MOST_WARNINGS = 3
"""How many different warnings of the folds' fits are passed on."""


class FoldScore(NamedTuple):
    """How well the fit without a fold predicts that fold."""

    n: int
    """The fold's rows that could be scored."""
    rmse: float
    """The root of their weighted mean squared error."""
    r2: float
    """About the fold's own mean; NaN if its response is constant."""


_NO_SCORE = FoldScore(n=0, rmse=math.nan, r2=math.nan)


def score_folds(
    passes: Passes, options: Options, split: Partition, own_passes: Mapping[Any, Passes]
) -> dict[Any, FoldScore]:
    """The score of each fold that has rows. Gives the fits' warnings, each once.

    A fold in `own_passes` is fitted and scored on those: the same rows, in columns of its own.
    """
    scorer = _FoldScorer(options, split)
    folds = _open_folds(passes, options, split)
    scorer.score(folds, labels=folds.sizes.keys() - own_passes.keys())
    for label, own in own_passes.items():
        scorer.score(_open_folds(own, options, split), labels={label})
    scorer.give_warnings(passes.replayable)
    return {label: scorer.scores[label] for label in folds.sizes}


def without_fold(label: Any, error: DataError) -> DataError:
    """The error that some training rows caused, with the fold that they leave out."""
    return DataError(f"Without the rows of fold {label!r}: " + message_of(error))


def _open_folds(passes: Passes, options: Options, split: Partition) -> Folds:
    """The folds, with a summary of each if the solver can use that and it is not too wide."""
    problem = Problem(passes, options.extended)
    columns = passes.plan.width - 2  # all but the constant and the response
    if not options.solver.rereads() and columns <= MAX_COLUMNS:
        try:
            return Folds(problem, split, summarized=True)
        except TooWideError:  # A category has too many levels. A penalised fit can use the rows.
            if not passes.replayable:
                raise
    return Folds(problem, split, summarized=False)


class _FoldScorer:
    """Fits and scores folds, and gathers what the user is to be warned of."""

    def __init__(self, options: Options, split: Partition) -> None:
        self._solver = options.solver
        self._split = split
        self.scores: dict[Any, FoldScore] = {}
        self._folds_by_warning: dict[str, list[Any]] = {}
        self._unscored_rows: dict[Any, int] = {}
        self._unseen_levels: list[str] = []

    def score(self, folds: Folds, labels: Collection[Any]) -> None:
        """Scores those of the folds that have these labels."""
        needing_rows: dict[Any, Solution] = {}
        for label, training, held in folds:
            if label not in labels:
                continue
            solution = self._fit(label, training)
            if folds.parts and _predicts_all(solution, held.summary()):
                attempt = partial(_score_summary, solution, held)
                self.scores[label], _ = with_enough_precision(attempt)
            else:
                self.scores[label] = _NO_SCORE
                needing_rows[label] = solution
        passes = folds.whole.passes
        if needing_rows and passes.replayable:
            self.scores |= _score_by_rows(passes, self._split, needing_rows)
        for label, solution in needing_rows.items():
            if unscored := folds.sizes[label] - self.scores[label].n:
                self._unscored_rows[label] = unscored
                if folds.parts:
                    self._unseen_levels += _unseen_levels(solution, folds.parts[label])

    def _fit(self, label: Any, training: Problem) -> Solution:
        try:
            solution = self._solver.solve(training)
        except TooWideError:  # That is the model's fault, and not this fold's.
            raise
        except DataError as error:
            raise without_fold(label, error) from None
        for note in solution.notes:
            if note.warn:
                self._folds_by_warning.setdefault(note.text, []).append(label)
        return solution

    def give_warnings(self, replayable: bool) -> None:
        for text, labels in list(self._folds_by_warning.items())[:_MOST_WARNINGS]:
            fits = "fit" if len(labels) == 1 else "fits"
            warn(f"In the {fits} without {_named(labels)}: " + text)
        if self._unscored_rows:
            warn(self._unscored_text(replayable))
        count = self._split.count
        if count is not None and (empty := count - len(self.scores)):
            warn(
                f"{empty:,} of the {count:,} folds had no usable rows, and "
                f"{'is' if empty == 1 else 'are'} left out. Use fewer folds."
            )

    def _unscored_text(self, replayable: bool) -> str:
        cause = "a level, or a combination of values, that the training rows cannot estimate"
        if self._unseen_levels:
            levels = listing(self._unseen_levels)
            cause = f"a level that is absent from the training rows ({levels})"
        where = _named(self._unscored_rows)
        if not replayable:
            return (
                f"There is no score for {where}: some held-out rows have {cause}, and the data "
                "cannot be read again to score the others. Give a file or a table, or group rare "
                "levels."
            )
        count = sum(self._unscored_rows.values())
        fate = "were not scored and are not in n: they have"
        if count == 1:
            fate = "was not scored and is not in n: it has"
        return (
            f"{counted(count, 'held-out row')}, in {where}, {fate} {cause}. Group rare levels, or "
            "remove the term."
        )


def _named(labels: Iterable[Any]) -> str:
    """``fold 3``, or ``folds 'a' and 'b'``."""
    names = [repr(label) for label in sorted(labels)]
    return f"{'fold' if len(names) == 1 else 'folds'} {listing(names)}"


def _unseen_levels(solution: Solution, held: Summary) -> list[str]:
    """The levels of the held-out rows that the fit has not seen, each as ``g = 'z'``."""
    basis = solution.coding.basis
    unseen = []
    for c, category in enumerate(basis.plan.categories):
        new_levels = set(held.basis.levels[c]) - set(basis.levels[c])
        unseen += [f"{category.name} = {level!r}" for level in sorted(new_levels)]
    return unseen


def _predicts_all(solution: Solution, held: Summary) -> bool:
    """Whether the held-out rows bring no new level, and break no relation among the columns."""
    if _unseen_levels(solution, held):
        return False
    if not np.isnan(solution.coef).any():
        return True
    assert solution.summary is not None and solution.factorization is not None
    both = merge(solution.summary, held)
    return factorize(both, code(both)).rank == solution.factorization.rank


def _score_summary(solution: Solution, problem: Problem, extended: bool) -> tuple[FoldScore, bool]:
    """The score from the held-out rows' summary, and whether that was precise enough."""
    basis = solution.coding.basis
    held = problem.summary(extended)
    # R² needs the mean square of the response about its mean, which is a residual like any other.
    centred = solution.coding.response.dense(basis.size)[:, 0]
    sums = in_basis(held, basis).sums
    mean = dd.divide(dd.total(dd.multiply(centred, sums))[:, None], sums[:, :1])
    centred[:, :1] = dd.add(centred[:, :1], -mean)
    residuals = np.stack([solution.residual, centred], axis=2)
    (mse, variance), is_precise = squared_errors(held, basis, residuals)
    score = FoldScore(
        n=held.n,
        rmse=float(np.ldexp(math.sqrt(mse), solution.exponent)),
        r2=float(1 - mse / variance) if variance else math.nan,
    )
    return score, is_precise


def _score_by_rows(
    passes: Passes, split: Partition, fits: Mapping[Any, Solution]
) -> dict[Any, FoldScore]:
    """From one pass, the scores of those of these folds that have a row which can be predicted."""
    errors_of = passes.reduce(partial(_errors_by_fold, split, fits), _add_errors, numbered=True)
    scores = {}
    for label, errors in errors_of.items():
        if errors.n:
            score = errors.score(fits[label].exponent)
            scores[label] = FoldScore(score.n, score.rmse, score.r2)
    return scores


def _errors_by_fold(
    split: Partition, fits: Mapping[Any, Solution], rows: Rows
) -> dict[Any, Errors]:
    return {
        label: _errors(fits[label], rows.take(index))
        for label, index in split.groups(rows)
        if label in fits
    }


def _errors(solution: Solution, rows: Rows) -> Errors:
    """The errors, in solved units, of the rows that the solution can predict."""
    residuals = Predictor(solution, Covariance(), residuals=True)(rows)
    fitted = Predictor(solution, Covariance())(rows).values
    ok = residuals.status == OK
    observed = np.ldexp(fitted[ok] + residuals.values[ok], -solution.exponent)
    errors = np.ldexp(residuals.values[ok], -solution.exponent)
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
    return Errors.of(observed, errors, weights[ok] * solution.coding.basis.packing.weight_scale)


def _add_errors(first: dict[Any, Errors], second: dict[Any, Errors]) -> dict[Any, Errors]:
    return first | {label: first.get(label, Errors()).plus(part) for label, part in second.items()}
