"""Runs a model over new rows: predictions, residuals and scores."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Evaluated, Selection, read_weights
from lineal.design.screening import check_weights
from lineal.design.tiles import combine_columns
from lineal.errors import DataError, OptionError, warn
from lineal.fitting.options import one_of, read_level
from lineal.fitting.reopening import open_new_rows
from lineal.inference.statistics import checked_factorization
from lineal.kernels import Array
from lineal.messages import advice, option
from lineal.model import Model
from lineal.model.prediction import OK, STATUSES, Predicted, Predictor
from lineal.model.score import Errors, Score

if TYPE_CHECKING:
    import polars as pl

_CAUSES = (
    "a missing or infinite value",
    "a level that the fit never saw",
    "a combination of values that the fit cannot estimate",
)
_STATUS_ADVICE = advice(
    "see each row's status with " + option("predict_frame", text="predict_frame")
)


def predict_values(model: Model, data: Any, residuals: bool = False) -> Array:
    """A prediction or a residual for each row, with one warning about those that have none."""
    predictor = Predictor(model.solution, model.covariance, residuals)
    values, counts = [np.empty(0)], np.zeros(len(STATUSES), dtype=int)
    with open_new_rows(model, data, with_response=residuals, selection=Selection()) as feed:
        for batch in feed.batches():
            predicted = predictor(batch.rows)
            values.append(predicted.values)
            counts += _count(predicted)
    _warn_of(counts, f"have no {'residual' if residuals else 'prediction'}, and are NaN")
    return np.concatenate(values)


def _count(predicted: Predicted) -> Array:
    """How many rows have each status."""
    if not predicted.status.any():
        return np.array([len(predicted.status), 0, 0, 0])
    return np.bincount(predicted.status, minlength=len(STATUSES))


def _warn_of(counts: Array, fate: str) -> None:
    if counts[1:].any():
        causes = (f"{n:,} with {cause}" for n, cause in zip(counts[1:], _CAUSES, strict=True) if n)
        warn(
            f"{counts[1:].sum():,} of {counts.sum():,} rows {fate}: {'; '.join(causes)}. "
            + _STATUS_ADVICE
        )


def predict_frames(
    model: Model,
    data: Any,
    interval: Any = None,
    level: Any = 0.95,
    weights: Any = None,
    keep: tuple[str, ...] = (),
) -> Iterator["pl.DataFrame"]:
    """At least one frame, in the input's order. The input columns in `keep` come first."""
    import polars as pl

    one_of("interval", interval, (None, "confidence", "prediction"))
    predictor = Predictor(
        model.solution, model.covariance, False, interval, read_level(level), True
    )
    if interval:
        checked_factorization(model.solution, "intervals")
    if weights is not None and interval != "prediction":
        raise OptionError(
            option("weights")
            + " sets the width of "
            + option("interval", "prediction")
            + ", and has no other use."
        )
    if interval == "prediction" and weights is None and model.selection.weights is not None:
        warn(
            "The fit is weighted, and these intervals are for rows of weight 1. "
            + advice("give " + option("weights"))
        )
    if isinstance(weights, Real):
        constant, weights = float(weights), None
    else:
        constant = None
    selection = Selection(read_weights(weights, "weights"), carried=keep)
    empty = True
    with open_new_rows(model, data, with_response=False, selection=selection) as feed:
        for batch in feed.batches():
            rows = batch.rows
            if constant is not None:
                rows = replace(rows, weights=np.full(rows.count, constant))
            if rows.weights is not None:
                check_weights("weight", rows.weights, np.True_, batch)
            empty = False
            yield _frame(predictor(rows), batch.carried)
    if empty:
        nothing = np.empty(0)
        yield _frame(
            Predicted(nothing, nothing.astype(np.int8), nothing if interval else None, nothing > 0),
            pl.DataFrame(schema=dict.fromkeys(keep, pl.String)),
        )


def _frame(predicted: Predicted, carried: "pl.DataFrame | None") -> "pl.DataFrame":
    import polars as pl

    numbers = {"fit": predicted.values}
    if predicted.margin is not None:
        numbers["lower"] = predicted.values - predicted.margin
        numbers["upper"] = predicted.values + predicted.margin
    columns = [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
    columns.append(pl.Series("status", STATUSES).gather(predicted.status))
    columns.append(pl.Series("extrapolated", predicted.extrapolated))
    return pl.DataFrame([*(() if carried is None else carried), *columns])


def score(model: Model, data: Any, weights: Any) -> Score:
    """The errors of the predictions, over the rows that have both a response and one."""
    solution, selection = model.solution, Selection(read_weights(weights, "weights"))
    predictor, basis = Predictor(solution, model.covariance, residuals=True), solution.coding.basis
    response = solution.coding.response.dense(basis.size)[0, 0]
    response[0] = 0  # about the fit's origin, which keeps the digits of a response far from zero

    def errors_of(batch: Evaluated) -> tuple[Errors, Array]:
        rows, predicted = batch.rows, predictor(batch.rows)
        weights = np.ones(rows.count) if rows.weights is None else rows.weights
        check_weights("weight", weights, np.True_, batch)
        predicted.status[np.isnan(weights)] = STATUSES.index("missing")
        used = (predicted.status == OK) & (weights > 0)
        with np.errstate(all="ignore"):
            y = combine_columns(
                basis, rows, response, [np.zeros(rows.count, np.int32)] * len(basis.levels)
            )
        residuals = np.ldexp(predicted.values[used], -solution.exponent)
        return Errors.of(y[used], residuals, weights[used]), _count(predicted)

    errors, counts = Errors(), np.zeros(len(STATUSES), dtype=int)
    with open_new_rows(model, data, with_response=True, selection=selection) as feed:
        for more, statuses in map(errors_of, feed.batches()):
            errors, counts = errors.plus(more), counts + statuses
    if not errors.n:
        raise DataError(
            f"None of the {counts.sum():,} rows in {feed.name} has both a response and a "
            "prediction, so there is nothing to score. " + _STATUS_ADVICE
        )
    _warn_of(counts, "were not scored")
    return errors.score(solution.exponent)
