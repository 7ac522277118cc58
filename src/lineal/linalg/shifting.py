"""The model's columns with their shifts undone, which span the same space and iterate far better.

With x far from zero, 1, x and x² are all but parallel. Each is its leading basis column (1, u, u²)
plus lower ones, so X = L V for a triangular L, where V has no lower part that another column leads.
"""

from typing import Any

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments import Coding


class Shifting:
    """Converts between the coefficients of the model's columns X and of the shifted columns V.

    With `thorough` False, only what the intercept leads is taken out of the other columns. With
    `active` False nothing is, and V is X.
    """

    def __init__(self, coding: Coding, thorough: bool = True, active: bool = True) -> None:
        self.coding = coding
        size = coding.size
        # The coding has a row for each of the model's columns, whose last entry is its lead.
        matrix = coding.matrix.take(np.arange(size))
        rows = matrix.row_of_entries()
        last = matrix.starts[1:] - 1
        leader = np.full(coding.basis.size, -1)  # the first column that each basis column leads
        if active and thorough:
            leader[coding.leads[::-1]] = np.arange(size)[::-1]
        elif active and coding.basis.plan.intercept:
            leader[0] = 0
        owners = leader[matrix.indices]
        # A column that repeats another's lead keeps it, and is left for the solver to find.
        repeats = np.zeros(len(rows), dtype=bool)
        repeats[last] = owners[last] != np.arange(size)
        is_taken_out = (owners >= 0) & (owners != rows) & ~repeats

        pivots = matrix.values[:, last[owners[is_taken_out]]]
        multiples = dd.divide(matrix.values[:, is_taken_out], pivots)
        starts = np.searchsorted(rows[is_taken_out], np.arange(size + 1))
        self._below = dd.Sparse(starts, owners[is_taken_out], multiples)
        """L less its unit diagonal."""
        self._above = self._below.transposed(size)
        self._depth = coding.basis.plan.degree + 1 if is_taken_out.any() else 0
        """That matrix to this power is 0, so this many substitutions solve with L exactly."""
        self._matrix = matrix
        self._rows = rows
        self._is_taken_out = is_taken_out

    def to_model(self, coef: DoubleDouble) -> DoubleDouble:
        """The coefficients of X that give the same fit as these of V: the solution of Lᵀb = c."""
        model = coef
        for _ in range(self._depth):
            model = dd.add(coef, -self._above.times(model))
        return model

    def from_model(self, coef: DoubleDouble) -> DoubleDouble:
        """The coefficients of V that give the same fit as these of X: Lᵀb."""
        return dd.add(coef, self._above.times(coef))

    def columns(self) -> Any:
        """V's coordinates in the basis, a column to a row, as a CSR matrix."""
        from scipy.sparse import csr_array

        matrix = self._matrix
        below = self._below
        size = self.coding.size

        def entries(chosen: Array) -> Any:
            at = (self._rows[chosen], matrix.indices[chosen])
            return csr_array((matrix.values[0, chosen], at), shape=(size, self.coding.basis.size))

        # A lead that was taken out of other columns cancels there exactly. The rest of its column
        # does not, and must be subtracted from them.
        cancels = np.zeros(len(self._rows), dtype=bool)
        cancels[matrix.starts[1:] - 1] = True
        cancels &= np.isin(self._rows, below.indices)
        rest = entries(~cancels & ~self._is_taken_out)
        at = (below.row_of_entries(), below.indices)
        multiples = csr_array((below.values[0], at), shape=(size, size))
        remainder = rest
        for _ in range(self._depth):
            remainder = rest - multiples @ remainder
        return entries(cancels) + remainder
