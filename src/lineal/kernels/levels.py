"""The inner loops of absorbed effects, which work on the levels of their factors.

A *table* has a row for each level of each factor in turn, and a multiple of four columns. `codes`
has each row's int32 level in each factor, and `starts` the factor's first row in the table.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array
from lineal.kernels.cores import worthwhile_threads
from lineal.kernels.double_double import two_sum

_ENTRIES_PER_THREAD = 100_000
"""Entries of a sparse matrix below which a thread costs more to start than it saves."""
_LANES = 4
"""The kernels read a table's row in vectors of this many numbers."""
_CACHE_LINE = 64
"""In bytes. A row that spans two lines costs twice as much to reach."""


def table_width(columns: int) -> int:
    """That of a table for so many columns."""
    return -(-columns // _LANES) * _LANES


def level_table(levels: int, columns: int) -> Array:
    """A table of zeros that starts on a cache line.

    Its spare columns may come to hold copies of the last one in use.
    """
    width = table_width(columns)
    padded = np.zeros(levels * width + _CACHE_LINE // 8)
    start = -padded.ctypes.data % _CACHE_LINE // padded.itemsize
    return padded[start : start + levels * width].reshape(levels, width)


def add_by_level(
    z: Array, weights: Array | None, codes: Sequence[Array], starts: Sequence[int], table: Array
) -> None:
    """Add each row of z, times its weight, to the table's row for each of its levels."""
    if backend.native:
        backend.native.add_by_level(np.asfortranarray(z).T, weights, codes, starts, table)
        return
    weighted = z if weights is None else z * weights[:, None]
    for own, start in zip(codes, starts, strict=False):
        np.add.at(table[start:, : z.shape[1]], own, weighted)


def subtract_effects(
    z: Array, low: Array | None, codes: Sequence[Array], starts: Sequence[int], table: Array
) -> None:
    """Take from each row of z its levels' rows of the table. z is in Fortran order.

    With `low`, the parts that z's own rounding lost, nothing is rounded until those are added.
    """
    if backend.native:
        lows = None if low is None else np.asfortranarray(low).T
        backend.native.subtract_effects(z.T, lows, codes, starts, table)
        return
    lost: Any = 0 if low is None else low
    for own, start in zip(codes, starts, strict=False):
        z[:], error = two_sum(z, -table[start + own, : z.shape[1]])
        lost = lost + error
    z += 0 if low is None else lost


def add_pairs(rows: Array, columns: Array | None, weights: Array | None, matrix: Array) -> None:
    """Add each weight (or 1) to its cell (or column 0) of a float64, uint32 or uint8 matrix."""
    if backend.native:
        backend.native.add_pairs(rows, columns, weights, matrix)
    else:
        cells = rows, np.zeros_like(rows) if columns is None else columns
        np.add.at(matrix, cells, 1 if weights is None else weights)


def list_pairs(
    rows: Array, columns: Array, weights: Array | None, shape: tuple[int, int], dtype: Any
) -> Any:
    """As `add_pairs`, into a new CSR matrix. A row's columns are in no set order."""
    from scipy.sparse import csr_array

    if backend.native is None:
        values = np.ones(len(rows), dtype) if weights is None else weights
        return csr_array((values, (rows, columns)), shape)
    starts = np.zeros(shape[0] + 1, np.int32)
    values = np.empty(len(rows), dtype)
    indices = np.empty(len(rows), np.int32)
    backend.native.list_pairs(rows, columns, weights, shape[1], starts, indices, values)
    return csr_array((values[: starts[-1]], indices[: starts[-1]], starts), shape)


def eliminated_product(pairs: Any, inverses: Array, threads: int) -> Callable[[Array], Array]:
    """The function from a table x to (diag(Bᵀ1) - Bᵀ diag(inverses) B) x, for a CSR matrix B."""
    if (native := backend.native) is None:
        totals = (pairs.T @ np.ones(pairs.shape[0]))[:, None]
        return lambda x: totals * x - pairs.T @ (inverses[:, None] * (pairs @ x))
    starts = pairs.indptr.astype(np.int64)
    indices = pairs.indices.astype(np.int32, copy=False)
    threads = worthwhile_threads(threads, pairs.nnz, _ENTRIES_PER_THREAD + pairs.shape[1])

    def product(x: Array) -> Array:
        out = level_table(threads * len(x), x.shape[1]).reshape(threads, *x.shape)
        native.eliminated_product(starts, indices, pairs.data, inverses, x, out)
        return out.sum(axis=0)

    return product


def link_columns(pairs: Any) -> Array:
    """The connected component of each column of a CSR matrix, whose rows link their columns."""
    if backend.native is None:
        from scipy.sparse.csgraph import connected_components

        pattern = pairs.astype(bool)
        return connected_components(pattern.T @ pattern, directed=False)[1]
    roots = np.empty(pairs.shape[1], np.int32)
    backend.native.link_columns(pairs.indptr.astype(np.int64), pairs.indices, roots)
    is_root = roots == np.arange(len(roots))
    component_of_root = np.cumsum(is_root, dtype=np.int32) - 1
    return component_of_root[roots]


def peel(counts: Array, partners: Array) -> None:
    """Take away each row that is alone in a level, until none is. Both arrays are int64.

    `partners` has, for each level, the sum of its rows' levels in each factor. Where one row is
    left, those sums are that row, so no row need be kept.
    """
    if backend.native:
        backend.native.peel(counts, partners)
        return
    waiting = np.flatnonzero(counts == 1).tolist()
    while waiting:
        alone = waiting.pop()
        if counts[alone] == 1:
            row = partners[alone].copy()
            partners[row] -= row
            counts[row] -= 1
            waiting += row[counts[row] == 1].tolist()
