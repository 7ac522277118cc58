"""Weighted cross-products Σ w z zᵀ, over all rows and within the cells of categories.

This is the one pass that least squares needs. `packing` says how a row becomes z.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, side_by_side
from lineal.kernels.column_sums import column_sums
from lineal.kernels.cores import worthwhile_threads
from lineal.kernels.packing import Packing, pack, pack_extended
from lineal.kernels.slicing import MOST_TERMS, slice_pairs, slices

__all__ = ["CellSums", "CrossProducts", "Packing", "cross_products", "pack_extended", "rounding"]

_WORK_PER_THREAD = 4_000_000
"""Multiplications below which a thread costs more to start than it saves."""
_WORK_PER_SUM = 256
"""What it costs, in multiplications, to clear one of a thread's own sums and add it to the rest."""
_WORK_PER_LOOKUP = 64
"""What it costs to read a row, or to find its cell in one table."""
_EXTENDED_COST = 5
"""A product in double-double takes about this many times as long as one in float64."""

_BLAS_ROWS = 4_096
_BLAS_COLUMNS = 150
"""For few rows of many columns, clearing and adding the kernel's sums costs more than the sums."""
_CACHED_CELLS = 100_000
"""A block of this many numbers stays in cache."""

_EXTENDED_ROUNDING = 2.0**-98
_NATIVE_ROUNDING = 2.0**-49
_BLAS_ROUNDING = 2.0**-47
"""The ε of each way of summing: see `rounding`."""
_NEARLY_SUBNORMAL = 1e-300
"""The kernel takes log w from the weights' exponents, which a subnormal number does not have."""


class CellSums(NamedTuple):
    """A request for the table of Σ w z[left] z[right] within each pair of cells.

    A *cell* is a level of a category, or a combination of levels. All the arrays are int32.
    """

    row_cell: Array
    """For each row of data, its cell on the table's rows."""
    row_cells: int
    """How many such cells there are."""
    left: Array
    """The columns of z that each of those cells has a row for."""
    column_cell: Array | None
    """For each row of data, its cell on the table's columns; None if all are in one."""
    column_cells: int
    """How many such cells there are."""
    right: Array
    """The columns of z that each of those cells has a column for."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_cells * len(self.left), self.column_cells * len(self.right)


class CrossProducts(NamedTuple):
    """The result of `cross_products`."""

    gram: DoubleDouble
    """Σ w z zᵀ."""
    tables: list[DoubleDouble]
    """One for each `CellSums` that was asked for."""
    range: Array
    """The least and the greatest of each column, and last of the weights. NaN is passed over."""
    log_weights: float
    """Σ log w."""
    rounding: float
    """The ε of these sums: see `rounding`."""


def cross_products(
    arrays: Sequence[Array],
    weights: Array | None,
    packing: Packing,
    tables: Sequence[CellSums] = (),
    *,
    index: Array | None = None,
    leading: int | None = None,
    extended: bool = False,
    threads: int = 1,
) -> CrossProducts:
    """Σ w z zᵀ over the rows of `arrays`, or over those in `index`, and each of `tables`.

    Short runs are summed in float64 and the runs in double-double. With `extended`, the shift,
    the weighting and every product are in double-double too. Past the `leading` columns, the
    product of two different ones may be left as 0.
    """
    n = len(arrays[0] if index is None else index)
    width = 1 + len(packing.origin) + len(packing.products)
    # The tables lie end to end in one array, which is how the native kernel takes them.
    offsets = [0]
    for table in tables:
        offsets.append(offsets[-1] + table.shape[0] * table.shape[1])
    flat = np.zeros((2, offsets[-1]))
    out = CrossProducts(
        gram=np.zeros((2, width, width)),
        tables=[
            flat[:, start:end].reshape(2, *table.shape)
            for table, start, end in zip(tables, offsets, offsets[1:], strict=False)
        ],
        range=np.empty((2, len(packing.origin) + 1)),
        log_weights=0.0,
        rounding=rounding(extended),
    )
    if backend.native is None:
        with np.errstate(all="ignore"):
            return _twin(arrays, weights, packing, tables, index=index, extended=extended, out=out)

    leading = leading or width
    is_plain = not extended and not tables and index is None and weights is None
    is_short_and_wide = width >= _BLAS_COLUMNS and n <= min(_BLAS_ROWS, 4 * width)
    if is_plain and is_short_and_wide:
        with np.errstate(all="ignore"):
            return _by_blas(arrays, packing, leading, out)

    work_per_row = width * min(width, 2 * leading) + _WORK_PER_LOOKUP * (1 + len(tables))
    work = n * work_per_row * (_EXTENDED_COST if extended else 1)
    overhead = _WORK_PER_THREAD + _WORK_PER_SUM * (out.gram.size + flat.size)
    threads = worthwhile_threads(threads, work, per_thread=overhead)
    requests = [
        (table.row_cell, table.column_cell, table.column_cells, table.left, table.right, offset)
        for table, offset in zip(tables, offsets, strict=False)
    ]
    log_weights = backend.native.cross_products(
        arrays, n, index, weights, packing.weight_scale, packing.origin, packing.scale,
        packing.products, requests, leading, extended, threads, out.gram, flat, out.range,
    )  # fmt: skip
    lightest = out.range[0, -1]
    if weights is not None and 0 < lightest < _NEARLY_SUBNORMAL:
        log_weights = float(np.log(weights if index is None else weights[index]).sum())
    return out._replace(log_weights=log_weights)


def rounding(extended: bool) -> float:
    """A cautious ε for the sums: the error of Σ w zᵢ zⱼ is taken to be ε ‖zᵢ‖ ‖zⱼ‖.

    Rounding errors mostly cancel, and are then a hundred times less. Where rows repeat a few
    inexact values they are about ε / 2. The worst of thousands of sums can then be a third above ε,
    which taking ε for every sum at once covers. BLAS, which the twin uses, adds longer runs.
    """
    if extended:
        return _EXTENDED_ROUNDING
    return _NATIVE_ROUNDING if backend.native else _BLAS_ROUNDING


def _by_blas(
    arrays: Sequence[Array], packing: Packing, leading: int, out: CrossProducts
) -> CrossProducts:
    """Fill `out` for a few unweighted rows, with one product of matrices in float64."""
    count = len(arrays[0])
    gram = out.gram[0]
    ones = np.ones(count)
    sums = [column_sums(array.reshape(count, -1), ones) for array in (*arrays, ones)]
    out.range[:] = np.concatenate(sums, axis=1)[:2]
    if 2 * leading > len(gram):
        z = pack(arrays, count, packing)
        np.matmul(z.T, z, out=gram)
        return out._replace(rounding=_BLAS_ROUNDING)

    # Most columns are responses, which need only their squares and the leading columns.
    squares = np.zeros(len(gram))
    step = max(_CACHED_CELLS // len(gram), 64)
    for start in range(0, count, step):
        block = [array[start : start + step] for array in arrays]
        z = pack(block, min(step, count - start), packing)
        gram[:leading] += z[:, :leading].T @ z
        squares += np.einsum("ij,ij->j", z, z)
    gram[:, :leading] = np.tril(gram[:leading].T)
    gram[:leading, :leading] += np.tril(gram[:leading, :leading], -1).T
    np.fill_diagonal(gram[leading:, leading:], squares[leading:])
    return out._replace(rounding=_BLAS_ROUNDING)


def _twin(
    arrays: Sequence[Array],
    weights: Array | None,
    packing: Packing,
    tables: Sequence[CellSums],
    *,
    index: Array | None,
    extended: bool,
    out: CrossProducts,
) -> CrossProducts:
    """Fill `out` as the native kernel does, a run of rows at a time."""
    least, greatest = out.range
    least[:] = np.inf
    greatest[:] = -np.inf
    log_weights = 0.0
    for start in range(0, len(arrays[0] if index is None else index), MOST_TERMS):
        run = slice(start, start + MOST_TERMS)
        rows = run if index is None else index[run]
        values = np.asfortranarray(side_by_side(arrays, rows))
        w = np.ones(1) if weights is None else weights[rows]
        least[:] = np.fmin(least, np.append(np.fmin.reduce(values), np.fmin.reduce(w)))
        greatest[:] = np.fmax(greatest, np.append(np.fmax.reduce(values), np.fmax.reduce(w)))
        log_weights += float(np.log(w).sum())

        w = w[:, None] * packing.weight_scale
        if extended:
            z = pack_extended(values, packing)
            wz = z if weights is None else dd.multiply(z, dd.promote(w))
            exact_parts = np.array([u.T @ v for u, v in slice_pairs(wz, z)])
            products = dd.total(dd.promote(exact_parts))
        else:
            z = pack([values], len(values), packing)[None]
            wz = z if weights is None else z * w
            products = dd.promote(wz[0].T @ z[0])
        out.gram[:] = dd.add(out.gram, products)
        for table, sums in zip(tables, out.tables, strict=True):
            _add_table(table, rows, wz, z, sums)
    out.gram[:] = np.triu(out.gram) + np.triu(out.gram, 1).transpose(0, 2, 1)
    return out._replace(log_weights=log_weights)


def _add_table(
    table: CellSums, rows: slice | Array, wz: Array, z: Array, sums: DoubleDouble
) -> None:
    """Add some rows to a table's `sums`. `wz` and `z` have two planes if extended, or else one."""
    cell = table.row_cell[rows].astype(np.int64) * table.column_cells
    if table.column_cell is not None:
        cell += table.column_cell[rows]
    order = np.argsort(cell, kind="stable")
    cells, starts, counts = np.unique(cell[order], return_index=True, return_counts=True)
    left = wz[:, order][:, :, table.left, None]
    right = z[:, order][:, :, None, table.right]
    terms = dd.multiply(left, right) if len(z) == 2 else dd.promote(left[0] * right[0])

    # Each cell gets its own power-of-two scale, so that a light cell keeps all its digits.
    exponents = np.frexp(np.maximum.reduceat(abs(terms[0]), starts))[1]
    parts = slices(np.ldexp(terms, -exponents.repeat(counts, axis=0)), 2 * len(z))
    totals = dd.total(dd.promote(np.add.reduceat(parts, starts, axis=1)))

    shape = (2, table.row_cells, len(table.left), table.column_cells, -1)
    by_cell = sums.reshape(shape).swapaxes(2, 3)
    down, across = np.divmod(cells, table.column_cells)
    by_cell[:, down, across] = dd.add(by_cell[:, down, across], np.ldexp(totals, exponents))
