"""LAPACK's Cholesky factorisation, in float64. Nothing else calls it.

NumPy and SciPy each have a pool of BLAS threads, and a fit that alternates between them can take
several times as long. So whatever uses threads here is NumPy's.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from lineal.kernels import Array

_SMALL_TRIANGLE = 64
"""LAPACK factorises and inverts fewer columns than this without its threads."""
_FEW_RIGHT_SIDES = 8
"""Up to this many, triangular solves one by one are quicker than a threaded routine."""


def lower_factor(matrix: Array) -> Array | None:
    """The lower triangular L with LLᵀ = `matrix`; None if it is not positive definite."""
    if 0 < len(matrix) < _SMALL_TRIANGLE:  # NumPy's wrapper would take longer than the work.
        lower, failure = lapack.dpotrf(matrix.T, lower=1)
        return None if failure else np.ascontiguousarray(lower)
    try:
        return np.linalg.cholesky(matrix.T)
    except np.linalg.LinAlgError:
        return None


def lower_inverse(lower: Array) -> Array:
    """The inverse of a lower triangular matrix, written over it, by halves."""
    if len(lower) <= _SMALL_TRIANGLE:
        lower[:] = lapack.dtrtri(lower, lower=1)[0]
        return lower
    half = len(lower) // 2
    top = lower_inverse(lower[:half, :half])
    bottom = lower_inverse(lower[half:, half:])
    lower[half:, :half] = -(bottom @ lower[half:, :half]) @ top
    return lower


class Cholesky:
    """Solves with a symmetric matrix plus a diagonal, and says how well conditioned that is.

    The sum is scaled to a unit diagonal, so the columns' units do not matter. `jitter` is added to
    that unit diagonal, so that a singular matrix has a factor too.
    """

    def __init__(self, matrix: Array, diagonal: Array | float = 0.0, jitter: float = 0.0) -> None:
        self.lengths = np.sqrt(abs(matrix.diagonal() + diagonal))
        """The root of each diagonal entry, before the scaling."""
        self.least = 0.0
        """1 / ‖A⁻¹‖₁ for the scaled matrix A: at most its least eigenvalue. 0 without a factor."""
        if not len(matrix):
            self.least = 1.0
            return
        if not min(self.lengths.tolist()):
            return
        reciprocals = 1 / self.lengths
        unit = matrix * reciprocals
        unit *= reciprocals[:, None]
        unit.flat[:: len(matrix) + 1] = 1 + jitter
        lower = lower_factor(unit)
        if lower is None:
            return
        self._upper = lower.T
        # LAPACK's estimate can miss a direction that the smallest pivot shows.
        estimate = lapack.dpocon(self._upper, 1.0)[0]
        self.least = min(float(estimate), min(lower.diagonal().tolist()) ** 2)

    def solve(self, right: Array) -> Array:
        """The solution for a vector, or for each row of a matrix."""
        if not right.size:
            return np.zeros(right.shape)
        scaled = right / self.lengths
        if right.ndim == 1:
            solved = self._solve_vector(scaled)
        elif len(right) <= _FEW_RIGHT_SIDES:
            solved = np.array([self._solve_vector(row) for row in scaled])
        else:
            solved = scaled @ self._inverse_factor.T @ self._inverse_factor
        return solved / self.lengths

    def unit_inverse(self) -> Array:
        """The inverse of the scaled matrix."""
        return self._inverse_factor.T @ self._inverse_factor

    @cached_property
    def _inverse_factor(self) -> Array:
        return lower_inverse(self._upper.T.copy())

    def _solve_vector(self, right: Array) -> Array:
        return blas.dtrsv(self._upper, blas.dtrsv(self._upper, right, trans=1))
