"""Products with a SciPy sparse matrix, whose indices are in order and not repeated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, DoubleDouble, compressed
from lineal.kernels.cross_products import Packing

_ENTRIES_PER_THREAD = 100_000
_WIDTH = 4
"""Rows that `normal_product` keeps side by side. A slot has an int32 and a float64 for each."""
RUN = 256


def normal_product(matrix: Any, threads: int) -> Callable[[Array], Array]:
    """The function from v to XᵀXv, for a CSR or CSC matrix.

    It holds a copy of the entries, in which rows of like length are interleaved.
    """
    if (native := backend.native) is None:
        return lambda vector: matrix.T @ (matrix @ vector)
    (n, width), by_rows = matrix.shape, matrix.format == "csr"
    lengths = np.diff(matrix.indptr) if by_rows else np.bincount(matrix.indices, minlength=n)
    threads = max(1, min(threads, matrix.nnz // (_ENTRIES_PER_THREAD + width)))
    # NumPy sorts short integers in linear time.
    order = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")[::-1]
    starts = np.append(0, np.cumsum(lengths[order[::_WIDTH]], dtype=np.int64))
    places = np.empty(n, np.int64)
    places[order] = np.add.outer(_WIDTH * starts[:-1], np.arange(_WIDTH)).ravel()[:n]
    slots, out = np.zeros((starts[-1], _WIDTH * 3 // 2)), np.empty((threads, width + 16))
    native.interleave(compressed(matrix), by_rows, places, threads, slots)

    def product(vector: Array) -> Array:
        native.normal_product(starts, slots, vector, out)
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

    Unless it is `extended`, products are summed in float64, at most `RUN` at a time.
    """
    assert backend.native is not None
    gram = np.zeros((2, 1 + len(packing.origin), 1 + len(packing.origin)))
    threads = max(1, min(threads, matrix.nnz // _ENTRIES_PER_THREAD))
    arguments = (
        compressed(matrix), np.ascontiguousarray(targets), weights, packing.weight_scale,
        packing.origin, packing.scale, threads, gram,
    )  # fmt: skip
    if extended:
        backend.native.sparse_cross_products(*arguments)
    else:
        backend.native.quick_sparse_cross_products(*arguments, RUN)
    return gram
