"""Centres and scales the products of shifted columns, in float64."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_LEAST_VARIANCE = 1e-3
"""Centring in float64 costs too many digits of a variance below this share of the mean square."""
_CLEAR_OF_ROUNDING = 1e4
"""A spread of fewer times the data's own rounding is for the rank rule to judge."""
_EPSILON = 2.0**-52


class Standardized(NamedTuple):
    """Each column over the power of two that brings its mean square near 1, and their products."""

    products: Array
    """The mean products of every column with each of the first `width`."""
    squares: Array
    means: Array
    """What centring took from each column."""
    rounding: Array
    """A product is off by at most the product of its two columns' entries here."""
    is_live: Array
    """Whether each column varies. One that does not is 0."""
    shifts: Array


def standardize(
    sums: Array,
    *,
    origins: Array,
    low: Array,
    high: Array,
    precisions: Array,
    error_bound: Array,
    intercept: bool,
    width: int,
) -> Standardized | None:
    """From the products `sums` of the constant and of columns less their `origins`.

    The columns are centred if there is an `intercept`. `low` and `high` are their ranges. None if
    a column varies too little for float64.
    """
    products = np.empty((len(origins), width))
    figures = np.empty((4, len(origins)))
    shifts = np.empty(len(origins), np.int64)
    run = backend.native.standardize if backend.native else _standardize
    given = sums, origins, low, high, precisions, error_bound, intercept
    if not run(*given, products, figures, shifts):
        return None
    return Standardized(products, figures[0], figures[1], figures[2], figures[3] > 0, shifts)


def _standardize(
    sums: Array,
    origins: Array,
    low: Array,
    high: Array,
    precisions: Array,
    error_bound: Array,
    intercept: bool,
    products: Array,
    figures: Array,
    shifts: Array,
) -> bool:
    weight, width = sums[0, 0], products.shape[1]
    shifted_means = sums[0, 1:] / weight
    squares = sums.diagonal()[1:] / weight
    variances = squares - shifted_means**2
    means = origins + shifted_means
    is_live = low < high
    least = _LEAST_VARIANCE * squares + (_CLEAR_OF_ROUNDING * precisions * origins) ** 2
    if (is_live & (variances <= least)).any():
        return False
    products[:] = sums[1:, 1 : 1 + width] - np.outer(sums[0, 1:], shifted_means[:width])
    if not intercept:
        products += np.outer(means * weight, means[:width])
        variances = variances + means**2
        squares = squares + means**2
        is_live = is_live | (low != 0)

    shifts[:] = np.frexp(np.sqrt(abs(variances)) * is_live)[1]
    scale = np.ldexp(1.0 * is_live, -shifts)
    products *= scale[:, None] / weight
    products *= scale[:width]
    figures[0] = variances * scale**2
    figures[1] = np.ldexp(means, -shifts) * intercept
    figures[2] = np.sqrt(error_bound[1:] ** 2 / weight + 2 * _EPSILON * squares) * scale
    figures[3] = is_live
    return True
