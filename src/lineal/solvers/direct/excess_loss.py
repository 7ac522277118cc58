"""Holds coefficients that were found some other way against the summary's exact ones."""

import math
from dataclasses import replace

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.shifting import Shifting
from lineal.solvers import Solution, in_user_units


class ExcessLoss:
    """How far the residual sum of squares at some coefficients exceeds the least possible.

    It is a function of the coefficients that are not redundant.
    """

    def __init__(self, exact: Solution) -> None:
        assert exact.summary is not None and exact.factorization is not None
        self.exact, self.summary, self.factorization = exact, exact.summary, exact.factorization
        self.kept = np.flatnonzero(self.factorization.kept)
        self.coding = exact.coding.select(self.kept)
        gram = self.summary.gram()
        self.gram, self._exact_gram = gram[0], dd.Sparse.of(gram)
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
        """Along the last axis, with NaN for the redundant terms."""
        placed = np.full((*coef.shape[:-1], self.exact.coding.size), np.nan)
        placed[..., self.kept] = coef
        return placed

    def solution(self, coef: DoubleDouble) -> Solution:
        exact, gap = self.exact, self.gap(self.products(coef))
        excess = float(gap @ gap)
        if excess <= 1e-60 * (exact.rss + exact.ess):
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
        exact, factorization, matrix = self.exact, self.factorization, self.coding.matrix
        if exact.digits is None or not len(coef):
            return exact.digits
        entries = abs(matrix.values[0]) * self.summary.norms[matrix.indices]
        lengths, best = (
            np.hypot.reduceat(entries, matrix.starts[:-1]),
            factorization.coef[self.kept],
        )
        variance = exact.rss / max(exact.n - factorization.rank, 1)
        errors = np.sqrt(variance * np.square(factorization.inverse).sum(axis=0))[self.kept]
        yardsticks = np.max([abs(best), errors, 1e-8 * lengths[-1] / lengths[:-1]], axis=0)
        error = 2 * float((abs(coef - best) / (yardsticks + 1e-300)).max())
        return max(0.0, -math.log10(error + 10**-exact.digits))
