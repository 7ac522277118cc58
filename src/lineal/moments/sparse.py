"""Summarises sparse rows from their stored entries alone."""

import math

import numpy as np

from lineal.design import Basis, Plan, Rows, UnusableRowsError
from lineal.kernels import Array, backend
from lineal.kernels.column_sums import column_sums
from lineal.kernels.cross_products import rounding
from lineal.kernels.sparse import RUN, sparse_cross_products
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.moments.summary import Summary, weighing

_FULLEST = 0.12
"""The share of entries past which the dense kernel is faster."""


def suits_sparse_sums(rows: Rows) -> bool:
    matrix = rows.values[0]
    is_thin = matrix.nnz < _FULLEST * matrix.shape[0] * matrix.shape[1]
    return is_thin and backend.native is not None and rows.values[1].size <= 8 * rows.count


def summarize_sparse(plan: Plan, rows: Rows, extended: bool, threads: int) -> Summary | None:
    """X keeps its origin at 0, so this is None if a column is far from there."""
    matrix, targets = rows.values[0], rows.values[1].reshape(rows.count, -1).astype(np.float64)
    sums = column_sums(matrix, np.ones(rows.count))
    stored, pairs = sums[:2], matrix.nnz**2 / rows.count
    # Float64 saves time only if a run has many more products than there are sums to add it to.
    extended = extended or pairs < 4 * max(sums[4].max() / RUN, 8) * plan.width**2
    low, high = np.append(stored[0], targets.min(axis=0)), np.append(stored[1], targets.max(axis=0))
    weights = np.ones(1) if rows.weights is None else rows.weights
    if not (np.isfinite([low, high]).all() and 0 < weights.min() <= weights.max() < math.inf):
        raise UnusableRowsError("The data holds NaN, an infinity or a weight that is not positive.")
    if (abs(stored).max(axis=0) / 8 > stored[1] / 2 - stored[0] / 2).any():
        return None
    origin = np.append(np.zeros(matrix.shape[1]), middle(targets))
    heavy = weight_exponent(weights.max())
    basis = Basis(plan, (), origin, scale_exponents(origin, low, high), heavy, low, high)
    gram = sparse_cross_products(matrix, targets, rows.weights, basis.packing, extended, threads)
    if np.isnan(gram[0].diagonal()).any():
        raise UnusableRowsError("The data holds NaN.")
    error = rounding(True) * (1 + math.sqrt(rows.count) / 16) if extended else RUN * 2.0**-55
    error_bound = np.sqrt(gram[0].diagonal() * error)
    return Summary(basis, gram, {}, error_bound, *weighing(rows), extended=bool(extended))


def middle(targets: Array) -> Array:
    """An origin for each response: the median of some evenly spaced rows."""
    sample = np.sort(targets[:: len(targets) // 15 | 1], axis=0)
    return sample[len(sample) // 2]
