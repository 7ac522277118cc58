"""The model's columns with their shifts undone, which span the same space and iterate far better.

With x far from zero, 1, x and x² are all but parallel. Each is its leading basis column (1, u, u²)
plus lower ones, so X = L V for a triangular L, where V has no lower part that another column leads.
"""

from typing import Any

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments import Coding


class Shifting:
    """With `thorough` False, only what the intercept leads is taken out of the other columns."""

    def __init__(self, coding: Coding, thorough: bool = True, active: bool = True) -> None:
        self.coding, size = coding, coding.size
        matrix = coding.matrix.take(np.arange(size))
        rows, last = matrix.row_of_entries(), matrix.starts[1:] - 1
        leader = np.full(coding.basis.size, -1)
        if active and thorough:
            leader[coding.leads[::-1]] = np.arange(size)[::-1]
        elif active and coding.basis.plan.intercept:
            leader[0] = 0
        owners = leader[matrix.indices]
        # A column that repeats another's lead keeps it, and is left for the solver to find.
        repeats = np.zeros(len(rows), dtype=bool)
        repeats[last] = owners[last] != np.arange(size)
        lower = (owners >= 0) & (owners != rows) & ~repeats
        self._matrix, self._rows, self._lower = matrix, rows, lower
        pivots = matrix.values[:, last[owners[lower]]]
        starts = np.searchsorted(rows[lower], np.arange(size + 1))
        self._below = dd.Sparse(starts, owners[lower], dd.divide(matrix.values[:, lower], pivots))
        self._above = self._below.transposed(size)
        self._depth = coding.basis.plan.degree + 1 if lower.any() else 0

    def to_model(self, coef: DoubleDouble) -> DoubleDouble:
        """The coefficients of X that give the same fit as these of V: the solution of Lᵀb = c."""
        model = coef
        for _ in range(self._depth):
            model = dd.add(coef, -self._above.times(model))
        return model

    def from_model(self, coef: DoubleDouble) -> DoubleDouble:
        return dd.add(coef, self._above.times(coef))

    def columns(self) -> Any:
        """V's coordinates in the basis, a column to a row, as a CSR matrix."""
        from scipy.sparse import csr_array

        def stored(values: Array, rows: Array, columns: Array, width: int) -> Any:
            return csr_array((values, (rows, columns)), shape=(self.coding.size, width))

        matrix, below, width = self._matrix, self._below, self.coding.basis.size
        leading = np.zeros(len(self._rows), dtype=bool)
        leading[matrix.starts[1:] - 1] = True
        leading &= np.isin(self._rows, below.indices)
        lead, rest = (
            stored(matrix.values[0, own], self._rows[own], matrix.indices[own], width)
            for own in (leading, ~leading & ~self._lower)
        )
        steps = stored(below.values[0], below.row_of_entries(), below.indices, self.coding.size)
        remainder = rest
        for _ in range(self._depth):
            remainder = rest - steps @ remainder
        return lead + remainder
