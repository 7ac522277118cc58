"""Each column's range and first two moments, from one read of a dense or sparse matrix."""

from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, compressed


def column_sums(matrix: Any, weights: Array) -> Array:
    """For each column: its least and greatest value, Σ w x, Σ w x², and its stored entries.

    The range passes over NaN.
    """
    is_dense = isinstance(matrix, np.ndarray)
    found = np.zeros((matrix.shape[1], 5), order="F" if is_dense else "C")
    found[:, 0], found[:, 1] = np.inf, -np.inf
    (_dense_sums if is_dense else _sparse_sums)(matrix, weights, found)
    return np.ascontiguousarray(found.T)


def _dense_sums(matrix: Array, weights: Array, found: Array) -> None:
    if matrix.dtype != np.float64 or not (matrix.flags.forc and matrix.flags.aligned):
        matrix = matrix.astype(np.float64)
    found[:, 4], by_rows = len(matrix), matrix.flags.c_contiguous
    if backend.native:
        backend.native.dense_column_sums(matrix if by_rows else matrix.T, by_rows, weights, found.T)
        return
    found[:, 0], found[:, 1] = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    with np.errstate(all="ignore"):
        found[:, 2], found[:, 3] = (
            weights @ matrix,
            np.einsum("i,ij,ij->j", weights, matrix, matrix),
        )


def _sparse_sums(matrix: Any, weights: Array, found: Array) -> None:
    if backend.native:
        by_rows = matrix.format == "csr"
        backend.native.sparse_column_sums(compressed(matrix), by_rows, weights, found)
    else:
        (rows, columns), x = (entries := matrix.tocoo()).coords, entries.data.astype(np.float64)
        np.fmin.at(found[:, 0], columns, x)
        np.fmax.at(found[:, 1], columns, x)
        with np.errstate(all="ignore"):
            for k, terms in enumerate((weights[rows] * x, weights[rows] * x * x, None), 2):
                found[:, k] = np.bincount(columns, terms, len(found))
    has_zeros = found[:, 4] < matrix.shape[0]
    np.minimum(found[:, 0], 0, out=found[:, 0], where=has_zeros)
    np.maximum(found[:, 1], 0, out=found[:, 1], where=has_zeros)
