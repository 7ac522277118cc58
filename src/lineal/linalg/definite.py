"""Solves with a positive definite matrix in float64.

NumPy and SciPy each have a pool of BLAS threads, and a fit that alternates between them can take
several times as long. So whatever uses threads here is NumPy's.
"""

import numpy as np
from scipy.linalg import blas, lapack

from lineal.kernels import Array


class Definite:
    """A symmetric matrix plus a diagonal, with its Cholesky factor."""

    def __init__(self, matrix: Array, diagonal: Array | float) -> None:
        self._matrix = matrix.copy()
        self._matrix.flat[:: len(matrix) + 1] += diagonal
        self.least = 0.0
        """About the least eigenvalue, over the least diagonal entry; 0 if there is no factor."""
        try:
            self._upper = np.linalg.cholesky(self._matrix.T).T
        except np.linalg.LinAlgError:
            return
        # LAPACK's estimate is in the 1-norm, which runs low for many columns.
        smallest = self._matrix.diagonal().min()
        self.least = lapack.dpocon(self._upper, smallest)[0] * len(matrix) ** 0.25

    def solve(self, right: Array) -> Array:
        """For a vector, or each column of a matrix."""
        if right.ndim == 1:
            return blas.dtrsv(self._upper, blas.dtrsv(self._upper, right, trans=1))
        if right.shape[1] <= 8:
            return np.transpose([self.solve(column) for column in right.T])
        if right.shape[1] > len(right):
            return np.linalg.inv(self._matrix) @ right
        return np.linalg.solve(self._matrix, right)
