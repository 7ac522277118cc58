"""The basis columns of some rows, for every pass that needs the rows themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.design.basis import Basis, Levels
from lineal.design.labels import as_text
from lineal.design.plan import Plan
from lineal.design.rows import Labels, Rows
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.kernels.packing import pack

MISSING = -1
"""The code of a row that has no label."""
UNSEEN = -2
"""The code of a label that is not among the fitted levels."""
_TILE_CELLS = 100_000
"""A tile of this many numbers stays in cache."""


def level_codes(labels: Labels, levels: Sequence[str]) -> Array:
    """Each row's position in `levels`, or MISSING, or UNSEEN."""
    position = {level: i for i, level in enumerate(levels)}
    found = [position.get(name, UNSEEN) for name in as_text(labels.names).to_list()]
    return np.array([*found, MISSING], dtype=np.int32).take(labels.codes)


def block_cells(plan: Plan, levels: Levels, codes: Sequence[Array]) -> list[Array]:
    """Each row's cell in each block, from its level codes."""
    cells = []
    for block in plan.blocks:
        cell = codes[block.categories[0]]
        for category in block.categories[1:]:
            cell = cell * len(levels[category]) + codes[category]
        cells.append(cell)
    return cells


def known_codes(basis: Basis, rows: Rows) -> list[Array]:
    """The level codes of rows that must be among those fitted."""
    codes = list(map(level_codes, rows.categories, basis.levels))
    for category, labels, code in zip(basis.plan.categories, rows.categories, codes, strict=True):
        if code.min(initial=0) < 0:
            label = labels.names[int(labels.codes[code.argmin()])]
            raise DataError(
                f"{category.name} has the level {label!r}, which the fit never saw. "
                "Give the data that was fitted."
            )
    return codes


@dataclass(frozen=True)
class Tile:
    """A few thousand rows of z. Categories stay as codes until `dense` is called."""

    basis: Basis
    """What the columns are."""
    window: slice
    """Which of the batch's rows these are."""
    z: Array
    """The monomials. Those of an absent response are 0."""
    cells: list[Array]
    """For each block, every row's cell in it."""
    weights: Array | None
    """The rows' weights, in the basis's scale."""

    def entries(self) -> Iterator[tuple[Array, Array | None]]:
        """For each monomial of each block, every row's column and its value there (None for 1)."""
        basis = self.basis
        for block, cell, start in zip(basis.plan.blocks, self.cells, basis.starts, strict=False):
            first = cell * np.intp(len(block.monomials)) + start
            for i, monomial in enumerate(block.monomials):
                yield first + i if i else first, self.z[:, monomial] if monomial else None

    def times(self, matrix: Array) -> Array:
        """Z times a vector or a matrix."""
        product = self.z @ matrix[: self.z.shape[1]]
        for columns, values in self.entries():
            chosen = matrix.take(columns, axis=0)
            if values is not None:
                chosen *= values if matrix.ndim == 1 else values[:, None]
            product += chosen
        return product

    def across(self, matrix: Array) -> Array:
        """The transpose of Z times a matrix, in which NumPy works fastest along the rows of Z."""
        product = matrix[: self.z.shape[1]].T @ self.z.T
        for columns, values in self.entries():
            chosen = matrix.T.take(columns, axis=1)
            product += chosen if values is None else chosen * values
        return product

    def sums(self, vector: Array) -> Array:
        """Σ vector z: the transpose of Z times a vector."""
        sums = np.zeros(self.basis.size)
        sums[: self.z.shape[1]] = vector @ self.z
        for columns, values in self.entries():
            sums += np.bincount(columns, vector if values is None else vector * values, len(sums))
        return sums

    def take(self, positions: Array) -> "Tile":
        """Some of its rows. They are no longer a `window` of the batch."""
        weights = None if self.weights is None else self.weights[positions]
        cells = [cell[positions] for cell in self.cells]
        by_rows = self.z.flags.c_contiguous  # `take` is quick, but only in that order.
        z = self.z.take(positions, axis=0) if by_rows else self.z.T.take(positions, axis=1).T
        return Tile(self.basis, slice(0), z, cells, weights)

    def grouped_sums(self, vector: Array, groups: Array, count: int) -> Array:
        """Σ vector z within each of `count` groups, one group to a row."""
        size = self.basis.size
        groups = groups.astype(np.intp)
        row_starts = groups * size
        sums = np.zeros(count * size)
        for columns, values in self.entries():
            terms = vector if values is None else vector * values
            sums += np.bincount(row_starts + columns, terms, len(sums))
        table = sums.reshape(count, size)
        for j, column in enumerate(self.z.T):
            table[:, j] = np.bincount(groups, vector * column, count)
        return table

    def sparse(self, sizes: Array) -> Any:
        """Z with each row times its size, as a CSR matrix."""
        from scipy.sparse import csr_array

        count, width = self.z.shape
        at, values = zip(*self.entries(), strict=True)
        columns = np.column_stack([np.broadcast_to(np.arange(width), self.z.shape), *at])
        numbers = np.column_stack([self.z, *(self.z[:, 0] if v is None else v for v in values)])
        starts = np.arange(count + 1) * columns.shape[1]
        numbers *= sizes[:, None]
        return csr_array((numbers.ravel(), columns.ravel(), starts), (count, self.basis.size))

    def quadratic(self, matrix: Array) -> Array:
        """zᵀ matrix z for each row, for a symmetric matrix."""
        width = self.z.shape[1]
        total = np.einsum("ij,ij->i", self.z @ matrix[:width, :width], self.z)
        entries = [(at, 1 if values is None else values) for at, values in self.entries()]
        for at, values in entries:
            total += 2 * values * np.einsum("ij,ij->i", matrix[at, :width], self.z)
            for other, times in entries:
                total += values * times * matrix[at, other]
        return total

    def dense(self) -> Array:
        """Z itself, with a dummy column for every level."""
        if not self.cells:
            return self.z
        dense = np.zeros((len(self.z), self.basis.size), order="F")
        dense[:, : self.z.shape[1]] = self.z
        for columns, values in self.entries():
            dense[np.arange(len(dense)), columns] = 1 if values is None else values
        return dense


def tiles(
    basis: Basis, rows: Rows, width: int = 0, codes: Sequence[Array] | None = None, least: int = 512
) -> Iterator[Tile]:
    """The rows in tiles, small enough for work that makes `width` more columns from each.

    A tile has at `least` so many rows. `codes` are the rows' level codes, if they are known
    already.
    """
    plan, packing = basis.plan, basis.packing
    if codes is None:
        codes = known_codes(basis, rows)
    cells = block_cells(plan, basis.levels, codes)
    step = max(_TILE_CELLS // (plan.width + width), least)
    for start in range(0, rows.count, step):
        window = slice(start, min(start + step, rows.count))
        values = [array[window] for array in rows.values]
        if rows.is_sparse:
            values[0] = values[0].toarray()
        z = pack(values, window.stop - start, packing)
        weights = None if rows.weights is None else rows.weights[window] * packing.weight_scale
        yield Tile(basis, window, z, [cell[window] for cell in cells], weights)


def combine_columns(
    basis: Basis, rows: Rows, vector: Array, codes: Sequence[Array] | None = None
) -> Array:
    """Z times a vector, for a whole batch. Sparse rows stay sparse."""
    if not rows.is_sparse:
        return np.concatenate([tile.times(vector) for tile in tiles(basis, rows, codes=codes)])
    width = basis.plan.n_predictors
    slopes = vector[1:] * basis.scale
    constant = vector[0] - basis.origin[:width] @ slopes[:width]
    product = rows.values[0] @ slopes[:width] + constant
    if len(rows.values) > 1:
        product += (rows.values[1] - basis.origin[width]) * slopes[width]
    return product
