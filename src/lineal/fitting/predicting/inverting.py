"""`Fit.invert`, which goes from a reading of y back to x: its arguments, weights and warnings."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.errors import OptionError, UnavailableError, warn
from lineal.fitting.options import is_boolean, one_of, read_level
from lineal.formula import Expression
from lineal.kernels import Array
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.support.messages import advice, counted, listing, number, option

if TYPE_CHECKING:
    from lineal.inference.answers.calibration import Calibration, CalibrationLine

_USAGE = "invert takes a finite reading or a list of them, and a weight above 0 for all or each."
_GIVE_WEIGHTS = "give each reading's weight as " + option("weights")


def invert(
    model: Model, y: Any, *, level: Any, interval: Any, weights: Any, scale: Any
) -> "Calibration":
    """The x for each reading in `y`, with its limits."""
    from lineal.inference.answers.calibration import CalibrationLine

    one_of("interval", interval, ("prediction", "confidence"))
    one_of("scale", scale, ("model", "original"))
    level = read_level(level)
    if is_boolean(weights):  # before True can be taken for the number 1
        weights = True if weights else None
    if interval == "confidence" and weights is not None:
        raise OptionError(option("interval", interval) + " takes y as exact, so it has no weight.")
    given, row_weights = _read_readings(y, 1 if weights is None or weights is True else weights)

    if model.estimates.has_errors and (interval == "prediction" or model.plan.random):
        require(Feature.CALIBRATION, model.solution, "calibration")
    line = CalibrationLine(model.solution, model.covariance)
    readings = given if scale == "model" else _on_model_scale(model, given)
    if interval == "confidence":  # an exact reading has a weight without bound
        row_weights = row_weights * np.inf
    elif model.selection.weights is not None and weights is True:
        row_weights = _own_weights(model, line, readings)
    elif model.selection.weights is not None and weights is None:
        _warn_of_unit_weight(model)
    found = line.invert(readings, row_weights, level)
    if np.any(found.extrapolated):
        _warn_of_extrapolation(model, line, found, scale)
    return found


def _read_readings(y: Any, given_weights: Any) -> tuple[Array, Array]:
    """The readings and their weights, as arrays of one shape. Some readings may be NaN."""
    try:
        readings, weights = np.broadcast_arrays(np.float64(y), np.float64(given_weights))
    except (TypeError, ValueError, OverflowError):
        raise OptionError(_USAGE) from None
    if any(map(is_boolean, np.append(np.array(y, object), np.array(given_weights, object)))):
        raise OptionError("True and False are not numbers. " + _USAGE)
    if np.isinf(readings).any() or np.isnan(readings).all() or not (weights > 0).all():
        raise OptionError(_USAGE)
    return readings, weights


def _on_model_scale(model: Model, readings: Array) -> Array:
    """Readings in the response's own units, transformed as the response was."""
    from lineal.inference.answers.scales import for_scale

    undo = for_scale(model.solution, "original")
    if undo is None:
        return readings
    transformed = undo.redone(readings)
    undefined = ~np.isfinite(transformed) & ~np.isnan(readings)
    if undefined.any():
        raise OptionError(
            f"{model.plan.responses[0].name} is undefined for the reading "
            f"{number(readings[undefined][0])}, so the line says nothing about it."
        )
    return transformed


def _own_weights(model: Model, line: "CalibrationLine", readings: Array) -> Array:
    """The fit's expression for the weights, at each reading and the x that it gives."""
    import polars as pl

    from lineal.design.evaluation import numbers
    from lineal.inference.answers.scales import of_response

    expression = model.selection.weights
    if not isinstance(expression, Expression):
        raise OptionError(
            "The fit was given its weights as an array, which says nothing of a new reading's. "
            + advice(_GIVE_WEIGHTS)
        )
    known = {line.x.column: line.estimate(readings)}
    if (undo := of_response(model.solution)) is not None:
        known[undo.original.column] = undo(readings)
    if unknown := [name for name in expression.columns if name not in known]:
        raise UnavailableError(
            f"The fit's weights need {listing(unknown)}, which a reading does not tell. "
            + advice(_GIVE_WEIGHTS)
        )
    frame = pl.DataFrame({name: np.ravel(known[name]) for name in expression.columns})
    weights = np.asarray(numbers(frame, expression), dtype=float).reshape(readings.shape)
    is_weight = np.isfinite(weights) & (weights > 0)
    if lacking := int(np.count_nonzero(~is_weight & ~np.isnan(readings))):
        warn(
            f"{counted(lacking, 'reading has', 'readings have')} no limits, as {expression.text} "
            "is not a finite weight above 0 at the estimate. " + advice(_GIVE_WEIGHTS)
        )
    return np.where(is_weight, weights, np.nan)


def _warn_of_unit_weight(model: Model) -> None:
    remedies = ["give " + option("weights")]
    if isinstance(model.selection.weights, Expression):
        remedies.append("use the fit's own with " + option("own_weights", text="weights=True"))
    warn(
        "The fit is weighted, and these limits are for a reading of weight 1. " + advice(*remedies)
    )


def _warn_of_extrapolation(
    model: Model, line: "CalibrationLine", found: "Calibration", scale: str
) -> None:
    """Only where a slip is likely: a reading on the other scale, or one that is far out.

    A reading just below the weakest standard is common, and `extrapolated` marks it.
    """
    from lineal.inference.answers.scales import of_response

    low, high = line.fitted_range
    undo = of_response(model.solution) if scale == "model" else None
    remedy: str
    if undo is not None and undo.steps:
        remedy = f" Readings are taken as {model.plan.responses[0].name}. " + advice(
            f"for readings of {undo.original.text} itself, use " + option("scale", "original")
        )
    elif np.any((found.estimate < low - (high - low)) | (found.estimate > high + (high - low))):
        remedy = ""
    else:
        return
    outside = counted(int(np.count_nonzero(found.extrapolated)), "estimate lies", "estimates lie")
    warn(
        f"{outside} outside the range of {line.x.text} that was fitted, {number(low)} to "
        f"{number(high)}, where the line is extrapolated." + remedy
    )
