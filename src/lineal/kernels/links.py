"""Products with the sparse links between the levels of one factor and the columns of others."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_CELLS_AT_ONCE = 4_000_000


class Links:
    """A matrix B for each level, with a row for each of its effects and few filled columns.

    An array of *blocks* has a small matrix for each level, with the level on its last axis.
    """

    def __init__(
        self, levels: Array, columns: Array, values: Array, shape: tuple[int, int]
    ) -> None:
        """Each link has a level, a column and a row of `values`. `shape` counts the first two."""
        order = np.argsort(levels, kind="stable")
        self.shape = shape
        self._starts = np.searchsorted(levels[order], np.arange(shape[0] + 1)).astype(np.int64)
        self._columns = columns[order].astype(np.int32)
        self._values = np.ascontiguousarray(values[order])

    @cached_property
    def by_effect(self) -> list[Any]:
        """For each effect, a CSR matrix of its row in every level."""
        return [
            sparse.csr_array((values.copy(), self._columns.copy(), self._starts), self.shape)
            for values in self._values.T
        ]

    def subtract_products(self, blocks: Array, out: Array) -> None:
        """Takes Σ Bᵀ K B, for each level's block K, from the first rows and columns of `out`."""
        if backend.native:
            blocks = np.ascontiguousarray(blocks)
            backend.native.subtract_link_products(*self._arrays, blocks, out)
            return
        width = self.shape[1]
        for a, left in enumerate(self.by_effect):
            for b, right in enumerate(self.by_effect):
                out[:width, :width] -= (left.T @ sparse.diags_array(blocks[a, b]) @ right).toarray()

    def add_quadratics(self, matrix: Array, out: Array) -> None:
        """Adds B R Bᵀ to each level's block, where R is the first rows and columns of `matrix`."""
        if backend.native:
            backend.native.add_link_quadratics(*self._arrays, matrix, out)
            return
        count, width = self.shape
        step = max(_CELLS_AT_ONCE // width, 1)
        for first in range(0, count, step):
            some = slice(first, first + step)
            for a, left in enumerate(self.by_effect):
                product = left[some] @ matrix[:width, :width]
                for b, right in enumerate(self.by_effect):
                    out[a, b, some] += right[some].multiply(product).sum(axis=1)

    @property
    def _arrays(self) -> tuple[Array, Array, Array]:
        return self._starts, self._columns, self._values
