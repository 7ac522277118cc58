"""`cross_validate`: how well a model predicts rows that it was not fitted on."""

from __future__ import annotations  # so that help() shows each type by its short name

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lineal.design import TooWideError
from lineal.design.timeline import require_no_leak
from lineal.errors import DataError, FormulaError, OptionError
from lineal.fitting.cross_validation import FoldScore, score_folds, without_fold
from lineal.fitting.options import Options, read_key, read_options
from lineal.fitting.signatures import Data, FitOptions, Matrix
from lineal.kinds.offers import Feature, require
from lineal.passes import Feed, Passes
from lineal.passes.arrays import open_arrays
from lineal.solvers.folding.splits import Partition
from lineal.solvers.penalized.penalties import CV
from lineal.support.messages import advice, option

if TYPE_CHECKING:
    import polars as pl


def cross_validate(
    formula: str | Matrix,
    data: Data | Matrix,
    folds: int | str | ArrayLike = 10,
    seed: int = 0,
    *,
    intercept: bool = True,
    **options: Unpack[FitOptions],
) -> pl.DataFrame:
    """Fit without each fold and score on it, in one pass: ``fold``, ``n``, ``rmse`` and ``r2``.

    The first two arguments are a formula and its data, or ``X`` and ``y`` (for which `intercept`
    applies). `folds` is a number of folds, into which `seed` deals the rows; or the name of a
    column, or an array, that gives each row's fold. The options are those of `fit`.

    >>> data = {"x": [0, 1, 2, 3], "y": [0, 1, 4, 5], "half": ["a", "a", "b", "b"]}
    >>> cross_validate("y ~ x", data, folds="half").rows()
    [('a', 2, 2.0, -15.0), ('b', 2, 2.0, -15.0)]
    """
    chosen = read_options(**options)
    if chosen.vcov != "iid":
        raise OptionError(
            "vcov= changes no prediction, so cross_validate does not take it. To hold out whole "
            "clusters, give their column as folds=."
        )
    if isinstance(folds, str) or np.ndim(folds) > 0:
        split = Partition(count=None)
        chosen = replace(chosen, selection=replace(chosen.selection, keys=(read_key(folds),)))
    else:
        checked = CV(folds, seed)  # type: ignore[arg-type]
        split = Partition(checked.folds, checked.seed)

    penalty = options.get("penalty")
    feed: Feed
    if isinstance(formula, str):
        if not intercept:
            raise OptionError("intercept= is for arrays. In a formula, write 'y ~ 0 + x'.")
        feed = _open_formula(formula, data, folds, chosen, penalty)
    else:
        feed = open_arrays(formula, data, intercept, None, chosen.selection, chosen.running)
    with feed:
        if len(feed.plan.responses) > 1:
            raise FormulaError("The formula has several responses. Cross-validate one at a time.")
        require(Feature.CROSS_VALIDATION, feed.plan, solver=chosen.solver)
        require_no_leak(feed.plan, folds)
        try:
            scores = score_folds(feed, chosen, split, _with_own_splines(feed, split))
        except TooWideError as error:
            raise _too_wide(error.cause, feed, is_penalized=penalty is not None) from None
    return _as_frame(scores)


def _open_formula(formula: str, data: Any, folds: Any, chosen: Options, penalty: Any) -> Feed:
    """Opens the data, and keeps a one-shot source if the fits will read it again."""
    from lineal.formula import parse_formula
    from lineal.passes.tables import open_formula

    # Any name serves for the columns of a dot, which are not known yet.
    for factor in parse_formula(formula).expand(["\0"]).factors:
        if factor.kind == "bs" and factor.knots is None:
            raise DataError(
                f"{factor.name} cannot be used here. Its knots would differ from fold to fold. "
                + advice("give them as knots=[...]", "use poly()")
            )
    tunes_alpha = isinstance(getattr(penalty, "alpha", None), CV | str)
    return open_formula(
        formula,
        data,
        chosen.selection,
        chosen.running,
        replay=chosen.rereads or tunes_alpha,
        reserved=[folds] if isinstance(folds, str) else [],
    )


def _with_own_splines(feed: Feed, split: Partition) -> dict[Any, Passes]:
    """For each fold whose absence may move the end of a spline, all the rows in its own columns.

    Even with its inner knots given, a spline has two more at the ends of the training rows' range.
    Those are the whole data's, except without the fold that holds the least or the greatest x.
    """
    if not feed.plan.splines:
        return {}
    from lineal.manyfits.group_splines import own_plan, reading_feed, with_spline_columns

    purpose = "Cross-validating a spline"
    feed.require_order(purpose)
    with_plain_x = reading_feed(feed)
    passes_of: dict[Any, Passes] = {}
    for fold in _folds_at_the_ends(with_plain_x, split, purpose):
        training = with_plain_x.mapped(partial(split.select, fold, False))
        try:
            plan = own_plan(feed.plan, training.walk(purpose))
        except DataError as error:
            raise without_fold(fold, error) from None
        passes_of[fold] = with_plain_x.mapped(partial(with_spline_columns, plan), plan)
    return passes_of


def _folds_at_the_ends(with_plain_x: Passes, split: Partition, purpose: str) -> list[Any]:
    """The folds that hold the least or the greatest x of some spline."""
    positions = [spline.first for spline in with_plain_x.plan.splines]
    ends_of: dict[Any, Any] = {}  # each x's least value, and that of its negative
    n_rows = 0
    for rows in with_plain_x.walk(purpose):
        n_rows += rows.count
        x = np.column_stack([rows.values[position] for position in positions])
        both_signs = np.hstack([x, -x])
        for fold, index in split.groups(rows):
            ends_of[fold] = np.minimum(ends_of.get(fold, np.inf), both_signs[index].min(axis=0))
    split.check(n_rows, filled=len(ends_of))
    labels = list(ends_of)
    holders = np.argmin(list(ends_of.values()), axis=0)
    return [labels[i] for i in np.unique(holders)]


def _too_wide(cause: str, feed: Feed, is_penalized: bool) -> DataError:
    """The refusal of a model that no summary holds. A fit's own advice, to absorb, is no use."""
    remedies = ["use fewer"]
    if not is_penalized:
        remedies.append("use " + option("solver", "lsmr") + ", which needs no summary")
    elif not feed.replayable:
        remedies.append("give a file or a table, so that the rows can serve")
    return DataError(f"{cause}, which is more than a summary holds. " + advice(*remedies))


def _as_frame(scores: dict[Any, FoldScore]) -> pl.DataFrame:
    import polars as pl

    n, rmse, r2 = zip(*scores.values(), strict=True)
    return pl.DataFrame({"fold": list(scores), "n": n, "rmse": rmse, "r2": r2}).fill_nan(None)
