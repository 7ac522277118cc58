"""Summarises sparse rows from their stored entries alone."""

import math

import numpy as np

from lineal.design import Basis, Plan, Rows, UnusableRowsError
from lineal.kernels import Array, backend
from lineal.kernels.column_sums import GREATEST, LEAST, STORED, column_sums
from lineal.kernels.sparse import RUN, sparse_cross_products
from lineal.moments.grouped import rounding_after
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.moments.summary import Summary, weighing

_FULLEST = 0.12
"""The share of entries past which the dense kernel is faster."""


_MOST_RESPONSES = 8
"""The responses are dense, so with more of them the dense kernel is faster too."""
_FARTHEST = 4
"""How many times its range a column may lie from 0, before its squares would cancel."""
_RUN_ROUNDING = RUN * 2.0**-55
"""The ε of sums whose runs are added in float64."""
_SAMPLE = 15
"""About how many rows are looked at for a response's origin."""


def suits_sparse_sums(rows: Rows) -> bool:
    """Whether summing only the stored entries is faster than making the rows dense."""
    matrix, responses = rows.values[:2]
    is_thin = matrix.nnz < _FULLEST * matrix.shape[0] * matrix.shape[1]
    return is_thin and backend.native is not None and responses.size <= _MOST_RESPONSES * rows.count


def summarize_sparse(plan: Plan, rows: Rows, extended: bool, threads: int) -> Summary | None:
    """The summary of sparse rows, with X's origin at 0; None if a column is far from there."""
    matrix = rows.values[0]
    targets = rows.values[1].reshape(rows.count, -1).astype(np.float64)
    sums = column_sums(matrix, np.ones(rows.count))
    low = np.append(sums[LEAST], targets.min(axis=0))
    high = np.append(sums[GREATEST], targets.max(axis=0))
    weights = np.ones(1) if rows.weights is None else rows.weights
    if not (np.isfinite([low, high]).all() and 0 < weights.min() <= weights.max() < math.inf):
        raise UnusableRowsError("The data holds NaN, an infinity or a weight that is not positive.")
    size = np.maximum(abs(sums[LEAST]), abs(sums[GREATEST]))
    half_range = sums[GREATEST] / 2 - sums[LEAST] / 2
    if (size / (2 * _FARTHEST) > half_range).any():
        return None

    # Float64 saves time only if a run has many more products than there are sums to add it to.
    n_products = matrix.nnz**2 / rows.count
    n_runs = max(sums[STORED].max() / RUN, 8)
    extended = extended or bool(n_products < 4 * n_runs * plan.width**2)

    origin = np.append(np.zeros(matrix.shape[1]), middle(targets))
    basis = Basis(
        plan=plan,
        levels=(),
        origin=origin,
        exponent=scale_exponents(origin, low, high),
        weight_exponent=weight_exponent(weights.max()),
        low=low,
        high=high,
    )
    gram = sparse_cross_products(matrix, targets, rows.weights, basis.packing, extended, threads)
    if np.isnan(gram[0].diagonal()).any():
        raise UnusableRowsError("The data holds NaN.")
    error = rounding_after(rows.count) if extended else _RUN_ROUNDING
    error_bound = np.sqrt(gram[0].diagonal() * error)
    return Summary(basis, gram, {}, error_bound, *weighing(rows), extended=bool(extended))


def middle(targets: Array) -> Array:
    """An origin for each response: the median of some evenly spaced rows."""
    sample = np.sort(targets[:: len(targets) // _SAMPLE | 1], axis=0)
    return sample[len(sample) // 2]
