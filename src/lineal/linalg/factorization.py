"""The model's columns, orthogonalised left to right."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lineal.kernels import Array, DoubleDouble

_LEAST_SHARE = 1e-9
"""A column's part in a redundancy that is less than this, beside the largest, is only rounding."""


@dataclass(frozen=True, eq=False)
class Factorization:
    """Column xⱼ less its projections on the kept earlier columns leaves the remainder vⱼ.

    The kept remainders, scaled to unit length, are the orthonormal basis q in which covariances,
    leverages and intervals are computed. A remainder that is not kept vanishes on every row.
    """

    kept: Array
    """For each column, whether it is not redundant."""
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
    residual: DoubleDouble
    """A row's residual is its z times this."""
    rss: float
    """The weighted sum of the squared residuals."""
    noise: Array
    """The size of the rounding that the data itself may carry in each basis column."""
    rounding: float = 0.0
    """The relative error that factorising in float64 added to the variances."""
    rank: int = field(init=False)
    """The number of kept columns."""
    orthonormal: Array = field(init=False)
    """q = z times this matrix."""
    inverse: Array = field(init=False)
    """A, with q = A x. The coefficients are Aᵀ times the kept effects, and (XᵀWX)⁻¹ = AᵀA."""
    variances: Array = field(init=False)
    """The diagonal of (XᵀWX)⁻¹."""

    def __post_init__(self) -> None:
        rank = np.count_nonzero(self.kept)
        kept = slice(None) if rank == len(self.kept) else self.kept
        lengths = np.sqrt(self.norms[kept, None])
        inverse = self.mixes[kept] / lengths
        vars(self).update(
            rank=int(rank),
            orthonormal=(self.remainders[kept] / lengths).T,
            inverse=inverse,
            variances=np.add.reduce(inverse * inverse),
        )

    @cached_property
    def estimable(self) -> Array:
        """The coefficients that are the same in every least-squares solution."""
        if self.rank == len(self.kept):
            return self.kept
        # Kept columns are compared by the size of their remainders, so that units do not matter.
        shares = abs(self.mixes[~self.kept]) * np.sqrt(self.norms * self.kept)
        takes_part = shares > _LEAST_SHARE * shares.max(axis=1, keepdims=True)
        return self.kept & ~takes_part.any(axis=0)
