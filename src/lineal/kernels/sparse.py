"""Products with a SciPy sparse matrix, whose indices are in order and not repeated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, DoubleDouble, compressed
from lineal.kernels.cores import worthwhile_threads
from lineal.kernels.cross_products import Packing

_ENTRIES_PER_THREAD = 100_000
"""Stored entries below which a thread costs more to start than it saves."""
_ENTRIES_PER_LINGERING_THREAD = 20_000
"""The same for a product that is taken over and over, whose threads are still there each time."""
_WIDTH = 4
"""Rows that `normal_product` keeps side by side. A slot has an index and a float64 for each."""
_MOST_FOR_SHORT_INDICES = 2**16
RUN = 256
"""How many products are summed in float64 before their sum is added in double-double."""
_PADDING = 16
"""Spare numbers that keep the threads' sums out of each other's cache lines."""


def normal_product(matrix: Any, threads: int) -> Callable[[Array], Array]:
    """The function from v to XᵀXv, for a CSR or CSC matrix.

    It holds a copy of the entries, in which rows of like length are interleaved.
    """
    if (native := backend.native) is None:
        return lambda vector: matrix.T @ (matrix @ vector)
    n, width = matrix.shape
    by_rows = matrix.format == "csr"
    lengths = np.diff(matrix.indptr) if by_rows else np.bincount(matrix.indices, minlength=n)
    threads = worthwhile_threads(threads, matrix.nnz, _ENTRIES_PER_LINGERING_THREAD + width)
    # The longest rows come first, and each set of rows takes as many slots as its first needs.
    # NumPy sorts short integers in linear time.
    order = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")[::-1]
    starts = np.append(0, np.cumsum(lengths[order[::_WIDTH]], dtype=np.int64))
    places = np.empty(n, np.int64)
    places[order] = np.add.outer(_WIDTH * starts[:-1], np.arange(_WIDTH)).ravel()[:n]
    index_bytes = 2 if width <= _MOST_FOR_SHORT_INDICES else 4
    slots = np.zeros((starts[-1], _WIDTH * (index_bytes + 8) // 8))
    out = np.empty((threads, width + _PADDING))
    first_part, *other_parts = out[:, :width]
    native.interleave(compressed(matrix), by_rows, places, threads, slots)

    def product(vector: Array) -> Array:
        native.normal_product(starts, slots, vector, out)
        image = first_part.copy()
        for part in other_parts:
            image += part
        return image

    return product


def sparse_cross_products(
    matrix: Any,
    targets: Array,
    weights: Array | None,
    packing: Packing,
    extended: bool,
    threads: int,
) -> DoubleDouble:
    """Σ w z zᵀ for CSR rows whose origin is 0, followed by their dense `targets`.

    Unless it is `extended`, products are summed in float64, at most `RUN` at a time. Its twin is
    `cross_products`, on the same rows made dense.
    """
    assert backend.native is not None
    gram = np.zeros((2, 1 + len(packing.origin), 1 + len(packing.origin)))
    threads = worthwhile_threads(threads, matrix.nnz, _ENTRIES_PER_THREAD)
    arguments = (
        compressed(matrix), np.ascontiguousarray(targets), weights, packing.weight_scale,
        packing.origin, packing.scale, threads, gram,
    )  # fmt: skip
    if extended:
        backend.native.sparse_cross_products(*arguments)
    else:
        backend.native.quick_sparse_cross_products(*arguments, RUN)
    return gram
