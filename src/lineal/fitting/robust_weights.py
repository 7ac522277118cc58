"""The weight that a Huber or MM fit gives to each row."""

from typing import Any

import numpy as np

from lineal.design import Rows
from lineal.fitting.reopening import open_fitted_rows
from lineal.kernels import Array
from lineal.kinds import own_kind
from lineal.kinds.losses.robust import RobustKind
from lineal.model import Model, Predictor


def robust_weights(model: Model, data: Any, weights: Any) -> Array:
    """One for each input row; NaN for a row that the fit would not use."""
    own_kind(model.solution, RobustKind)

    def step(rows: Rows) -> list[tuple[Array, Array]]:
        residuals = Predictor(model.solution, model.covariance, residuals=True)(rows).values
        return [(rows.source_rows(), weights_of_rows(model, rows, residuals))]

    with open_fitted_rows(model, data, weights) as feed:
        parts = feed.reduce(step, list.__add__, numbered=True)
    found = np.full(feed.row_counts.read, np.nan)
    for numbers, values in parts:
        found[numbers] = values
    return found


def weights_of_rows(model: Model, rows: Rows, residuals: Array) -> Array:
    """For usable rows, whose residuals are in the user's units."""
    solution = model.solution
    own: Array | float = solution.coding.basis.packing.weight_scale
    if rows.weights is not None:
        own = own * rows.weights / (1 if rows.frequency is None else rows.frequency)
    return own_kind(solution, RobustKind).weights(np.ldexp(residuals, -solution.exponent), own)
