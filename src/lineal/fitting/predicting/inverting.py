"""Checks the arguments of `Fit.invert`, which goes from a reading of y back to x."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.errors import OptionError, warn
from lineal.fitting.options import one_of, read_level
from lineal.kernels import Array
from lineal.messages import advice, option
from lineal.model import Model

if TYPE_CHECKING:
    from lineal.inference.answers.calibration import Calibration

_USAGE = "invert takes a finite reading or a list of them, and a weight above 0 for all or each."


def invert(model: Model, y: Any, level: Any, interval: Any, weights: Any) -> "Calibration":
    """The x for each reading in `y`, with its limits."""
    from lineal.inference.answers import calibration

    one_of("interval", interval, ("prediction", "confidence"))
    if interval == "confidence" and weights is not None:
        raise OptionError(option("interval", interval) + " takes y as exact, so it has no weight.")
    if interval == "prediction" and weights is None and model.selection.weights is not None:
        warn(
            "The fit is weighted, and these limits are for a reading of weight 1. "
            + advice("give " + option("weights"))
        )
    readings, weights = _read_readings(y, 1 if weights is None else weights)
    if interval == "confidence":  # an exact reading has a weight without bound
        weights = weights * np.inf
    level = read_level(level)
    return calibration.invert(model.solution, model.covariance, readings, weights, level)


def _read_readings(y: Any, given_weights: Any) -> tuple[Array, Array]:
    """The readings and their weights, as arrays of one shape. Some readings may be NaN."""
    try:
        readings, weights = np.broadcast_arrays(np.float64(y), np.float64(given_weights))
    except (TypeError, ValueError, OverflowError):
        raise OptionError(_USAGE) from None
    if np.isinf(readings).any() or np.isnan(readings).all() or not (weights > 0).all():
        raise OptionError(_USAGE)
    return readings, weights
