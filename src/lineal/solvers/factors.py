"""The model's columns, orthogonalised left to right."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.kernels.arrays import Array, Wide


@dataclass(frozen=True, eq=False)
class Factors:
    """Column xⱼ less its projections on the kept earlier columns leaves the remainder vⱼ.

    The kept remainders, scaled to unit length, are the orthonormal basis q in which covariances,
    leverages and intervals are computed. A remainder that is not kept vanishes on every row.
    """

    kept: Array
    remainders: Array
    """vⱼ = Σᵢ remainders[j, i] zᵢ."""
    mixes: Array
    """vⱼ = Σₖ mixes[j, k] xₖ; lower triangular, with ones on the diagonal."""
    norms: Array
    """‖vⱼ‖²."""
    effects: Array
    """The target's coordinate along each unit remainder; 0 where that is not kept."""
    coef: Array
    """The least-squares coefficients in solved units; 0 where a column is not kept."""
    residual: Wide
    rss: float
    noise: Array
    """The size of the rounding that the data itself may carry in each basis column."""
    rounding: float = 0.0
    """The relative error that factorising in float64 added to the variances."""

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))

    @cached_property
    def orthonormal(self) -> Array:
        """q = z times this matrix."""
        return np.ascontiguousarray(self._of_unit_length(self.remainders).T)

    @cached_property
    def inverse(self) -> Array:
        """A, with q = A x. The coefficients are Aᵀ times the kept effects, and (XᵀWX)⁻¹ = AᵀA."""
        return self._of_unit_length(self.mixes)

    @cached_property
    def estimable(self) -> Array:
        """The coefficients that are the same in every least-squares solution."""
        if self.rank == len(self.kept):
            return self.kept
        # Kept columns are compared by the size of their remainders, so that units do not matter.
        shares = abs(self.mixes[~self.kept]) * np.sqrt(self.norms * self.kept)
        return self.kept & ~(shares > 1e-9 * shares.max(axis=1, keepdims=True)).any(axis=0)

    def _of_unit_length(self, rows: Array) -> Array:
        if self.rank == len(self.kept):
            return rows / np.sqrt(self.norms)[:, None]
        return rows[self.kept] / np.sqrt(self.norms[self.kept, None])
