"""A float64 matrix, dense or sparse, times a vector in double-double."""

from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, compressed


def extended_product(matrix: Any, vector: DoubleDouble) -> DoubleDouble:
    """The product to about 32 digits. The matrix is CSR, CSC, or a contiguous float64 array."""
    indices: Array | None = None
    if isinstance(matrix, np.ndarray):
        by_rows = matrix.flags.c_contiguous
        lines = matrix if by_rows else matrix.T
        starts = lines.shape[1] * np.arange(len(lines) + 1, dtype=np.int64)
        values = lines.ravel()
    else:
        by_rows = matrix.format == "csr"
        starts, indices, values = compressed(matrix)
    product = np.zeros((2, matrix.shape[0]))
    run = backend.native.extended_product if backend.native else _extended_product
    run(starts, indices, values, by_rows, np.ascontiguousarray(vector), product)
    return product


def _extended_product(
    starts: Array,
    indices: Array | None,
    values: Array,
    along_lines: bool,
    vector: DoubleDouble,
    product: DoubleDouble,
) -> None:
    places = np.arange(len(values)) % max(starts[1], 1) if indices is None else indices
    lines = dd.Sparse(starts, places.astype(np.int64), dd.promote(values))
    rows = lines if along_lines else lines.transposed(product.shape[1])
    product[:] = rows.times(vector)
