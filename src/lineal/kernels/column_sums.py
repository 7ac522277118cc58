"""Each column's range and first two moments, from one read of a dense or sparse matrix."""

from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, compressed

LEAST, GREATEST, SUM, SQUARES, STORED = range(5)
"""The rows of the result of `column_sums`."""


def column_sums(matrix: Any, weights: Array) -> Array:
    """For each column: its least and greatest value, Σ w x, Σ w x², and its stored entries.

    The result has a row for each of those five. The range passes over NaN.
    """
    is_dense = isinstance(matrix, np.ndarray)
    found = np.zeros((matrix.shape[1], 5), order="F" if is_dense else "C")
    found[:, LEAST] = np.inf
    found[:, GREATEST] = -np.inf
    if is_dense:
        _dense_sums(matrix, weights, found)
    else:
        _sparse_sums(matrix, weights, found)
    return np.ascontiguousarray(found.T)


def _dense_sums(matrix: Array, weights: Array, found: Array) -> None:
    if matrix.dtype != np.float64 or not (matrix.flags.forc and matrix.flags.aligned):
        matrix = matrix.astype(np.float64)
    found[:, STORED] = len(matrix)
    if backend.native:
        by_rows = matrix.flags.c_contiguous
        backend.native.dense_column_sums(matrix if by_rows else matrix.T, by_rows, weights, found.T)
        return
    found[:, LEAST] = np.fmin.reduce(matrix)
    found[:, GREATEST] = np.fmax.reduce(matrix)
    with np.errstate(all="ignore"):
        found[:, SUM] = weights @ matrix
        found[:, SQUARES] = np.einsum("i,ij,ij->j", weights, matrix, matrix)


def _sparse_sums(matrix: Any, weights: Array, found: Array) -> None:
    if backend.native:
        by_rows = matrix.format == "csr"
        backend.native.sparse_column_sums(compressed(matrix), by_rows, weights, found)
    else:
        entries = matrix.tocoo()
        rows, columns = entries.coords
        x = entries.data.astype(np.float64)
        np.fmin.at(found[:, LEAST], columns, x)
        np.fmax.at(found[:, GREATEST], columns, x)
        with np.errstate(all="ignore"):
            found[:, SUM] = np.bincount(columns, weights[rows] * x, len(found))
            found[:, SQUARES] = np.bincount(columns, weights[rows] * x * x, len(found))
        found[:, STORED] = np.bincount(columns, minlength=len(found))
    # An entry that is not stored is a 0, which belongs to the column's range.
    has_zeros = found[:, STORED] < matrix.shape[0]
    np.minimum(found[:, LEAST], 0, out=found[:, LEAST], where=has_zeros)
    np.maximum(found[:, GREATEST], 0, out=found[:, GREATEST], where=has_zeros)
