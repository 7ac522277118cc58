"""Runs a model over new rows: predictions, residuals and scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Evaluated, Rows, Selection, read_weights
from lineal.design.screening import check_weights
from lineal.design.tiles import combine_columns
from lineal.errors import DataError, OptionError, warn
from lineal.fitting.options import one_of, read_level
from lineal.fitting.reopening import open_new_rows
from lineal.formula import Expression
from lineal.inference.statistics import checked_factorization, sigma
from lineal.kernels import Array
from lineal.messages import advice, option
from lineal.model import Model
from lineal.model.prediction import MISSING, OK, STATUSES, Interval, Predicted, Predictor
from lineal.model.record import ARRAY
from lineal.model.score import Errors, Score
from lineal.model.shortcuts import predict_quickly

if TYPE_CHECKING:
    import polars as pl

    from lineal.inference.answers.calibration import Calibration
    from lineal.inference.answers.scales import Undoing

_CAUSES = (
    "a missing or infinite value",
    "a level that the fit never saw",
    "a combination of values that the fit cannot estimate",
)
_STATUS_ADVICE = advice(
    "see each row's status with " + option("predict_frame", text="predict_frame")
)


def predict_values(model: Model, data: Any, residuals: bool = False, scale: Any = "model") -> Array:
    """A prediction or a residual for each row, with one warning about those that have none."""
    is_plain = not residuals and isinstance(scale, str) and scale == "model"
    if is_plain and (quick := predict_quickly(model.solution, data)) is not None:
        return quick
    predictor = Predictor(model.solution, model.covariance, residuals)
    values, counts = [np.empty(0)], np.zeros(len(STATUSES), dtype=int)
    rescaling = _Rescaling.of(model, scale)
    selection = Selection(_own_weights(model) if rescaling.sigma is not None else None)
    with open_new_rows(model, data, with_response=residuals, selection=selection) as feed:
        for batch in feed.batches():
            if batch.rows.weights is not None:
                check_weights("weight", batch.rows.weights, np.True_, batch)
            predicted = predictor(batch.rows)
            values.append(rescaling.columns(predicted, batch.rows)["fit"])
            counts += count_statuses(predicted)
    warn_of_statuses(counts, f"have no {'residual' if residuals else 'prediction'}, and are NaN")
    return np.concatenate(values)


def _own_weights(model: Model) -> Expression | None:
    if model.selection.weights == ARRAY:
        raise OptionError(
            "This needs each row's weight, and the fit was given an array, which it does not keep. "
            + advice(
                "give " + option("weights") + " to " + option("predict_frame", text="predict_frame")
            )
        )
    return model.selection.weights


@dataclass(frozen=True)
class _Rescaling:
    """Brings predictions to the scale that was asked for."""

    undo: "Undoing | None" = None
    sigma: float | None = None
    """Of a row of weight 1, if a logarithm is to give the mean."""

    @classmethod
    def of(cls, model: Model, scale: Any) -> "_Rescaling":
        one_of("scale", scale, ("model", "original", "mean"))
        if scale == "model":
            return cls()
        from lineal.inference.answers.scales import for_scale

        undo = for_scale(model.solution, scale)
        if scale == "original" or undo is None or not undo.functions:
            return cls(undo)
        checked_factorization(model.solution, "error variance, which the mean's correction needs")
        return cls(undo, sigma(model.solution))

    def columns(
        self, predicted: Predicted, rows: Rows, interval: Interval = None
    ) -> dict[str, Array]:
        """``fit`` and any limits. Those for a new row are quantiles, and need no correction."""
        fit, margin = predicted.values, predicted.margin
        sd: Any = self.sigma or 0.0
        limits: Any = () if margin is None else (fit - margin, fit + margin)
        if self.sigma is not None and rows.weights is not None:
            weighed = rows.weights > 0
            predicted.status[(predicted.status == OK) & ~weighed] = MISSING
            sd = sd / np.sqrt(np.where(weighed, rows.weights, np.nan))
        if self.undo is not None:
            fit = self.undo(fit, sd)
            limits = limits and self.undo.limits(limits, sd if interval == "confidence" else 0)
        return dict(zip(("fit", "lower", "upper"), (fit, *limits), strict=False))


def count_statuses(predicted: Predicted) -> Array:
    """How many rows have each status."""
    if not predicted.status.any():
        return np.array([len(predicted.status), 0, 0, 0])
    return np.bincount(predicted.status, minlength=len(STATUSES))


def warn_of_statuses(counts: Array, fate: str) -> None:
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
    scale: Any = "model",
    residuals: bool = False,
) -> Iterator["pl.DataFrame"]:
    """At least one frame, in the input's order. The input columns in `keep` come first."""
    import polars as pl

    one_of("interval", interval, (None, "confidence", "prediction"))
    predictor = Predictor(
        model.solution, model.covariance, False, interval, read_level(level), True
    )
    if interval:
        checked_factorization(model.solution, "intervals")
    rescaling = _Rescaling.of(model, scale)
    if isinstance(weights, bool | np.bool_) and not weights:
        weights = None
    if weights is not None and interval != "prediction" and scale != "mean":
        raise OptionError(
            option("weights")
            + " sets the width of "
            + option("interval", "prediction")
            + " and the correction of "
            + option("scale", "mean")
            + ", and has no other use."
        )
    own = None
    if isinstance(weights, bool | np.bool_) or (weights is None and rescaling.sigma is not None):
        own, weights = _own_weights(model), None
    elif interval == "prediction" and weights is None and model.selection.weights is not None:
        warn(
            "The fit is weighted, and these intervals are for rows of weight 1. "
            + advice(
                "give " + option("weights"),
                "use the fit's own with " + option("own_weights", text="weights=True"),
            )
        )
    if isinstance(weights, Real):
        constant, weights = float(weights), None
    else:
        constant = None
    selection = Selection(own or read_weights(weights, "weights"), carried=keep)
    empty = True
    with open_new_rows(model, data, with_response=residuals, selection=selection) as feed:
        for batch in feed.batches():
            rows = batch.rows
            if constant is not None:
                rows = replace(rows, weights=np.full(rows.count, constant))
            if rows.weights is not None:
                check_weights("weight", rows.weights, np.True_, batch)
            empty = False
            # A row without its response, which comes last, still has a prediction.
            predicted = predictor(replace(rows, values=rows.values[:-1]) if residuals else rows)
            numbers = rescaling.columns(predicted, rows, interval)
            if residuals:
                errors = Predictor(model.solution, model.covariance, True)(rows).values
                if rescaling.undo is not None:
                    errors = rescaling.undo(predicted.values + errors) - numbers["fit"]
                numbers["residual"] = errors
            yield _frame(predicted, batch.carried, numbers)
    if empty:
        nothing = np.empty(0)
        names = ["fit", *(["lower", "upper"] if interval else []), *["residual"] * residuals]
        yield _frame(
            Predicted(nothing, nothing.astype(np.int8), None, nothing > 0),
            pl.DataFrame(schema=dict.fromkeys(keep, pl.String)),
            dict.fromkeys(names, nothing),
        )


def _frame(
    predicted: Predicted, carried: "pl.DataFrame | None", numbers: dict[str, Array]
) -> "pl.DataFrame":
    import polars as pl

    columns = [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
    columns.append(pl.Series("status", STATUSES).gather(predicted.status))
    columns.append(pl.Series("extrapolated", predicted.extrapolated))
    return pl.DataFrame([*(() if carried is None else carried), *columns])


def invert(model: Model, y: Any, level: Any, interval: Any, weights: Any) -> "Calibration":
    """The x for each reading. A confidence interval takes y as exact: a weight without bound."""
    from lineal.inference.answers import calibration

    one_of("interval", interval, ("prediction", "confidence"))
    if interval == "confidence" and weights is not None:
        raise OptionError(option("interval", interval) + " takes y as exact, so it has no weight.")
    if interval == "prediction" and weights is None and model.selection.weights is not None:
        warn(
            "The fit is weighted, and these limits are for a reading of weight 1. "
            + advice("give " + option("weights"))
        )
    try:
        given = np.broadcast_arrays(*map(np.float64, (y, 1 if weights is None else weights)))
    except (TypeError, ValueError, OverflowError):
        given = (np.array(np.nan),) * 2
    readings, own = given
    if np.isinf(readings).any() or np.isnan(readings).all() or not (own > 0).all():
        raise OptionError(
            "invert takes a finite reading or a list of them, and a weight above 0 for all or each."
        )
    own = own if interval == "prediction" else own * np.inf
    return calibration.invert(model.solution, model.covariance, readings, own, read_level(level))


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
        return Errors.of(y[used], residuals, weights[used]), count_statuses(predicted)

    errors, counts = Errors(), np.zeros(len(STATUSES), dtype=int)
    with open_new_rows(model, data, with_response=True, selection=selection) as feed:
        for more, statuses in map(errors_of, feed.batches()):
            errors, counts = errors.plus(more), counts + statuses
    if not errors.n:
        raise DataError(
            f"None of the {counts.sum():,} rows in {feed.name} has both a response and a "
            "prediction, so there is nothing to score. " + _STATUS_ADVICE
        )
    warn_of_statuses(counts, "were not scored")
    return errors.score(solution.exponent)
