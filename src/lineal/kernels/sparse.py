"""Products with a SciPy sparse matrix, whose indices are in order and not repeated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.kernels.cross_products import Packing

_ENTRIES_PER_THREAD = 100_000
RUN = 256


def compressed(matrix: Any) -> tuple[Array, Array, Array]:
    """The three arrays of a CSR or CSC matrix, in the types that the native kernels take."""
    return (
        np.ascontiguousarray(matrix.indptr, np.int64),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.data, np.float64),
    )


def sparse_column_sums(matrix: Any, weights: Array) -> Array:
    """For each column: its least and greatest value, Σ w x, Σ w x², and its stored entries."""
    found = np.zeros((matrix.shape[1], 5))
    found[:, :2] = np.inf, -np.inf
    if backend.native:
        backend.native.sparse_column_sums(
            compressed(matrix), matrix.format == "csr", weights, found
        )
    else:
        (rows, columns), x = (entries := matrix.tocoo()).coords, entries.data.astype(np.float64)
        np.fmin.at(found[:, 0], columns, x)
        np.fmax.at(found[:, 1], columns, x)
        with np.errstate(all="ignore"):
            for k, terms in enumerate((weights[rows] * x, weights[rows] * x * x, None), 2):
                found[:, k] = np.bincount(columns, terms, len(found))
    found = np.ascontiguousarray(found.T)
    has_zeros = found[4] < matrix.shape[0]
    np.minimum(found[0], 0, out=found[0], where=has_zeros)
    np.maximum(found[1], 0, out=found[1], where=has_zeros)
    return found


def normal_product(matrix: Any, threads: int) -> Callable[[Array], Array]:
    """The function from v to XᵀXv, which reads a CSR matrix once."""
    if (native := backend.native) is None:
        return lambda vector: matrix.T @ (matrix @ vector)
    parts, width = compressed(matrix), matrix.shape[1]
    threads = max(1, min(threads, matrix.nnz // (_ENTRIES_PER_THREAD + width)))
    out = np.empty((threads, width + 16))

    def product(vector: Array) -> Array:
        native.normal_product(parts, vector, out)
        return out[:, :width].sum(axis=0) if threads > 1 else out[0, :width].copy()

    return product


def sparse_cross_products(
    matrix: Any,
    targets: Array,
    weights: Array | None,
    packing: Packing,
    extended: bool,
    threads: int,
) -> DoubleDouble:
    """`cross_products`, which is its twin, for CSR rows whose origin is 0.

    Unless it is `extended`, the products of two columns are summed in float64, `RUN` at a time.
    """
    assert backend.native is not None
    gram, parts = (
        np.zeros((2, 1 + len(packing.origin), 1 + len(packing.origin))),
        compressed(matrix),
    )
    threads = max(1, min(threads, matrix.nnz // _ENTRIES_PER_THREAD))
    backend.native.sparse_cross_products(
        parts, np.ascontiguousarray(targets), weights, packing.weight_scale, packing.origin,
        packing.scale, bool(extended), threads if extended else 1, gram,
    )  # fmt: skip
    if not extended:
        scale = packing.scale[: matrix.shape[1]]
        backend.native.sparse_pair_products(
            parts, weights, packing.weight_scale, scale, RUN, threads, gram
        )
    return gram
