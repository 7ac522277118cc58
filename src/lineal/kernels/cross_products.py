"""Weighted cross-products of shifted columns, in all and within the cells of categories."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, side_by_side
from lineal.kernels.column_sums import column_sums

_WORK_PER_THREAD = 4_000_000
"""Multiplications below which a thread costs more to start than it saves."""


_BLAS_ROWS, _BLAS_COLUMNS = 4_096, 150
"""For few rows of many columns, clearing and adding the kernel's sums costs more than the sums."""
_BLAS_ROUNDING = 2.0**-47


class Table(NamedTuple):
    """Asks for Σ w z[left] z[right] within each pair of cells. All arrays are int32."""

    row_cell: Array
    row_cells: int
    left: Array
    column_cell: Array | None
    column_cells: int
    right: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_cells * len(self.left), self.column_cells * len(self.right)


class Packing(NamedTuple):
    """How a row becomes z: 1, then each (x - origin) scale, then products of earlier entries."""

    origin: Array
    scale: Array
    products: Array
    weight_scale: float


class CrossProducts(NamedTuple):
    """The sums of one call: the Gram matrix, and the tables that were asked for."""

    gram: DoubleDouble
    tables: list[DoubleDouble]
    range: Array
    """The least and the greatest of each column, and last of the weights. NaN is passed over."""
    log_weights: float
    rounding: float
    """The ε of these sums: see `rounding`."""


def cross_products(
    arrays: Sequence[Array],
    weights: Array | None,
    packing: Packing,
    tables: Sequence[Table] = (),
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
    offsets = [0]
    for table in tables:
        offsets.append(offsets[-1] + table.shape[0] * table.shape[1])
    gram, flat = np.zeros((2, width, width)), np.zeros((2, offsets[-1]))
    limits = np.empty((2, len(packing.origin) + 1))
    sums = [
        flat[:, start:end].reshape(2, *table.shape)
        for table, start, end in zip(tables, offsets, offsets[1:], strict=False)
    ]
    out = CrossProducts(gram, sums, limits, 0.0, rounding(extended))
    if backend.native is None:
        with np.errstate(all="ignore"):
            return _cross_products(arrays, n, index, weights, packing, tables, extended, out)

    leading = leading or width
    is_simple = not (extended or tables) and index is None and weights is None
    if n <= min(_BLAS_ROWS, 4 * width) and width >= _BLAS_COLUMNS and is_simple:
        with np.errstate(all="ignore"):
            return _by_blas(arrays, packing, leading, out)
    work = n * (width * min(width, 2 * leading) + 64 * (1 + len(tables))) * (5 if extended else 1)
    # Each thread has sums of its own, which must be worth clearing and adding up.
    threads = max(1, min(threads, work // (_WORK_PER_THREAD + 256 * (gram.size + flat.size))))
    specs = [
        (table.row_cell, table.column_cell, table.column_cells, table.left, table.right, offset)
        for table, offset in zip(tables, offsets, strict=False)
    ]
    log_weights = backend.native.cross_products(
        arrays, n, index, weights, packing.weight_scale, packing.origin, packing.scale,
        packing.products, specs, leading, extended, threads, gram, flat, limits,
    )  # fmt: skip
    if weights is not None and 0 < limits[0, -1] < 1e-300:  # subnormal: no exponent to read off
        log_weights = float(np.log(weights if index is None else weights[index]).sum())
    return out._replace(log_weights=log_weights)


def rounding(extended: bool) -> float:
    """A cautious ε for the sums: the error of Σ w zᵢ zⱼ is taken to be ε ‖zᵢ‖ ‖zⱼ‖.

    Rounding errors mostly cancel, and are then a hundred times less. Where rows repeat a few
    inexact values they are about ε / 2. The worst of thousands of sums can then be a third above ε,
    which taking ε for every sum at once covers. BLAS, which the twin uses, adds longer runs.
    """
    if extended:
        return 2.0**-98
    return 2.0**-49 if backend.native else _BLAS_ROUNDING


def pack(arrays: Sequence[Array], count: int, packing: Packing) -> Array:
    """The rows' z. Where `arrays` stop short of the variables, the rest stand at their origin."""
    atoms = len(packing.origin)
    by_rows = any(array.ndim == 2 and array.strides[0] > array.strides[1] for array in arrays)
    z = np.empty((count, 1 + atoms + len(packing.products)), order="C" if by_rows else "F")
    z[:, 0], j = 1, 0
    for array in arrays:
        columns = array.reshape(count, -1)
        z[:, 1:][:, j : (j := j + columns.shape[1])] = columns
    z[:, 1 + j :] = 0
    # NumPy is twice as fast on the whole array as on a part of each row.
    scale, shift = np.ones(z.shape[1]), np.zeros(z.shape[1])
    scale[1 : 1 + j], shift[1 : 1 + j] = packing.scale[:j], packing.origin[:j] * packing.scale[:j]
    z *= scale
    z -= shift
    for k, (a, b) in enumerate(packing.products, 1 + atoms):
        np.multiply(z[:, a], z[:, b], out=z[:, k])
    return z


def pack_extended(values: Array, packing: Packing) -> DoubleDouble:
    """The rows' z, in double-double."""
    atoms = values.shape[1]
    z = np.zeros((2, len(values), 1 + atoms + len(packing.products)))
    z[0, :, 0] = 1
    z[:, :, 1 : 1 + atoms] = dd.two_sum(values * packing.scale, -packing.origin * packing.scale)
    for j, (a, b) in enumerate(packing.products, 1 + atoms):
        z[:, :, j] = dd.multiply(z[:, :, a], z[:, :, b])
    return z


def _by_blas(
    arrays: Sequence[Array],
    packing: Packing,
    leading: int,
    out: CrossProducts,
) -> CrossProducts:
    count, gram = len(arrays[0]), out.gram[0]
    ones = np.ones(count)
    sums = [column_sums(array.reshape(count, -1), ones) for array in (*arrays, ones)]
    out.range[:] = np.concatenate(sums, axis=1)[:2]
    if 2 * leading > len(gram):
        z = pack(arrays, count, packing)
        np.matmul(z.T, z, out=gram)
    else:
        squares, step = np.zeros(len(gram)), max(100_000 // len(gram), 64)  # to stay in the cache
        for start in range(0, count, step):
            z = pack([a[start : start + step] for a in arrays], min(step, count - start), packing)
            gram[:leading] += z[:, :leading].T @ z
            squares += np.einsum("ij,ij->j", z, z)
        gram[:, :leading] = np.tril(gram[:leading].T)
        gram[:leading, :leading] += np.tril(gram[:leading, :leading], -1).T
        np.fill_diagonal(gram[leading:, leading:], squares[leading:])
    return out._replace(rounding=_BLAS_ROUNDING)


def _cross_products(
    arrays: Sequence[Array],
    n: int,
    index: Array | None,
    weights: Array | None,
    packing: Packing,
    tables: Sequence[Table],
    extended: bool,
    out: CrossProducts,
) -> CrossProducts:
    out.range[:] = [[np.inf], [-np.inf]]
    log_weights, step = 0.0, 2048
    for start in range(0, n, step):
        rows = slice(start, start + step) if index is None else index[start : start + step]
        values = np.asfortranarray(side_by_side(arrays, rows))
        w = np.ones(1) if weights is None else weights[rows]
        out.range[0] = np.fmin(out.range[0], np.append(np.fmin.reduce(values), np.fmin.reduce(w)))
        out.range[1] = np.fmax(out.range[1], np.append(np.fmax.reduce(values), np.fmax.reduce(w)))
        log_weights += float(np.log(w).sum())
        w = w[:, None] * packing.weight_scale
        if extended:
            z = pack_extended(values, packing)
            wz = z if weights is None else dd.multiply(z, dd.promote(w))
            products = dd.total(dd.promote(np.array([u.T @ v for u, v in _slice_pairs(wz, z)])))
        else:
            z = pack([values], len(values), packing)[None]
            wz = z if weights is None else z * w
            products = dd.promote(wz[0].T @ z[0])
        out.gram[:] = dd.add(out.gram, products)
        for table, sums in zip(tables, out.tables, strict=True):
            _add_table(table, rows, wz, z, sums)
    out.gram[:] = np.triu(out.gram) + np.triu(out.gram, 1).transpose(0, 2, 1)
    return out._replace(log_weights=log_weights)


def _slices(values: DoubleDouble, count: int) -> list[Array]:
    """Parts that add up to `values`. All but the last have 20 bits on a grid for each column.

    Products of such parts, and sums of 2,048 of those, are exact in float64 (Ozaki, Ogita, Oishi
    and Rump 2012), so BLAS can do the work of double-double.
    """
    grid = np.ldexp(1.5, np.frexp(abs(values[0]).max(axis=0))[1] + 32)
    parts = []
    for _ in range(count - 1):
        parts.append((values[0] + grid) - grid)
        values, grid = dd.two_sum(values[0] - parts[-1], values[1]), grid * 2.0**-20
    return [*parts, *values]


def _slice_pairs(left: DoubleDouble, right: DoubleDouble) -> Iterable[tuple[Array, Array]]:
    parts = _slices(left, 5)
    return itertools.product(parts, parts if right is left else _slices(right, 5))


def _add_table(table: Table, rows: slice | Array, wz: Array, z: Array, sums: DoubleDouble) -> None:
    """`wz` and `z` have two planes in extended precision, and otherwise one."""
    cell = table.row_cell[rows].astype(np.int64) * table.column_cells
    if table.column_cell is not None:
        cell += table.column_cell[rows]
    order = np.argsort(cell, kind="stable")
    cells, starts, counts = np.unique(cell[order], return_index=True, return_counts=True)
    left, right = wz[:, order][:, :, table.left, None], z[:, order][:, :, None, table.right]
    terms = dd.multiply(left, right) if len(z) == 2 else dd.promote(left[0] * right[0])
    # Each cell gets its own power-of-two scale, so that a light cell keeps all its digits.
    size = np.frexp(np.maximum.reduceat(abs(terms[0]), starts))[1]
    parts = _slices(np.ldexp(terms, -size.repeat(counts, axis=0)), 2 * len(z))
    added = np.ldexp(dd.total(dd.promote(np.add.reduceat(parts, starts, axis=1))), size)
    grid = sums.reshape(2, table.row_cells, len(table.left), table.column_cells, -1).swapaxes(2, 3)
    at = slice(None), *np.divmod(cells, table.column_cells)
    grid[at] = dd.add(grid[at], added)
