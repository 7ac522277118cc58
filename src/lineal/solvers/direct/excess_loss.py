"""Holds coefficients that were found some other way against the summary's exact ones."""

import math
from dataclasses import replace

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.accuracy import SMALLEST_YARDSTICK
from lineal.linalg.shifting import Shifting
from lineal.solvers import Solution, in_user_units

_NO_EXCESS = 1e-60
"""An excess below this share of the total sum of squares is the rounding of double-double."""


class ExcessLoss:
    """How far the residual sum of squares at some coefficients exceeds the least possible.

    It is a function of the coefficients that are not redundant.
    """

    def __init__(self, exact: Solution) -> None:
        assert exact.summary is not None and exact.factorization is not None
        self.exact = exact
        self.summary = exact.summary
        self.factorization = exact.factorization
        self.kept = np.flatnonzero(self.factorization.kept)
        """The positions of the columns that are not redundant."""
        self.coding = exact.coding.select(self.kept)
        """Of those columns alone."""
        gram = self.summary.gram()
        self.gram = gram[0]
        self._exact_gram = dd.Sparse.of(gram)
        self._to_basis = self.coding.matrix.take(np.arange(len(self.kept))).transposed(len(gram[0]))

    def products(self, coef: DoubleDouble) -> Array:
        """Σ w z r for the residuals r at `coef`, in double-double until the end: it cancels."""
        return self._exact_gram.times(self.coding.residual(coef))[0]

    def gap(self, products: Array) -> Array:
        """X(b* - b) in an orthonormal basis. Its squared length is the excess of the RSS."""
        return self.factorization.orthonormal.T @ products

    def in_basis(self, directions: DoubleDouble) -> Array:
        """The basis coordinates of X times each column of `directions`."""
        return self._to_basis.times(directions)[0]

    def shifted(self) -> tuple[Shifting, Array]:
        """The columns with their shifts undone, and their basis coordinates."""
        shifting = Shifting(self.coding)
        return shifting, self.in_basis(shifting.to_model(dd.promote(np.eye(len(self.kept)))))

    def placed(self, coef: Array) -> Array:
        """The kept columns' coefficients among all of them, with NaN for the redundant ones."""
        placed = np.full((*coef.shape[:-1], self.exact.coding.size), np.nan)
        placed[..., self.kept] = coef
        return placed

    def solution(self, coef: DoubleDouble) -> Solution:
        """The exact solution, with these coefficients and what follows from them."""
        exact = self.exact
        gap = self.gap(self.products(coef))
        excess = float(gap @ gap)
        if excess <= _NO_EXCESS * (exact.rss + exact.ess):
            excess = 0.0
        return replace(
            exact,
            coef=in_user_units(exact.coding, self.placed(coef[0])) if len(gap) else exact.coef,
            residual=self.coding.residual(coef),
            rss=exact.rss + excess,
            ess=exact.ess - excess,
            digits=self._digits(coef[0]),
        )

    def _digits(self, coef: Array) -> float | None:
        """The digits that these share with the exact ones, by the yardsticks of `assess`."""
        exact = self.exact
        if exact.digits is None or not len(coef):
            return exact.digits
        factorization = self.factorization
        matrix = self.coding.matrix
        entries = abs(matrix.values[0]) * self.summary.norms[matrix.indices]
        lengths = np.hypot.reduceat(entries, matrix.starts[:-1])  # the target's is the last
        best = factorization.coef[self.kept]
        sigma_squared = exact.rss / max(exact.n - factorization.rank, 1)
        variances = sigma_squared * np.square(factorization.inverse).sum(axis=0)
        floors = SMALLEST_YARDSTICK * lengths[-1] / lengths[:-1]
        yardsticks = np.max([abs(best), np.sqrt(variances)[self.kept], floors], axis=0)
        error = 2 * float((abs(coef - best) / (yardsticks + 1e-300)).max())
        return max(0.0, -math.log10(error + 10**-exact.digits))
