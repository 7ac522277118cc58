"""All of X in memory, centred and weighted: what the routes for wide and sparse data work on."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lineal.design import Basis, Plan, Rows, UnusableRowsError
from lineal.kernels import Array
from lineal.kernels.column_sums import column_sums
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.moments.sparse import middle
from lineal.solvers.matrix.design_operator import CONSTANT

_FAR = 10.0
"""A column is centred in a copy if its mean square is this many times its variance."""


class Columns:
    """√W X less its column means, as ``matrix - outer(root, means)``, with weights of mean 1.

    `root` is √w at length 1, or 0 without an intercept. The `matrix` is the user's own, dense or
    sparse, unless it must be weighted, standardised, or centred because it is far from zero.
    `targets` has a column for each response, centred and weighted in the same way.
    """

    def __init__(self, rows: Rows, intercept: bool, standardize: bool = False) -> None:
        self.rows, (X, y), self.n = rows, rows.values, rows.count
        self.is_sparse, self.intercept = rows.is_sparse, intercept
        weights = np.ones(self.n) if rows.weights is None else rows.weights
        if not 0 < weights.min() <= weights.max() < np.inf:
            raise UnusableRowsError("A weight is missing, infinite or not positive.")
        self.weights = weights / weights.mean()
        self.root = np.sqrt(self.weights / self.n) * intercept
        is_ready = X.dtype == np.float64 and (self.is_sparse or X.flags.forc)
        self.matrix = X if is_ready else X.astype(np.float64)
        self._y = np.asarray(y, np.float64).reshape(self.n, -1)
        self.origin, self.y_origin = np.zeros(X.shape[1]), middle(self._y)
        with np.errstate(all="ignore"):
            low, high = self._measure()
            self.ranges = np.append(low, self._y.min(axis=0)), np.append(high, self._y.max(axis=0))
            """The least and the greatest value of each column, then of each response."""
            self._centre_far_columns()
            spreads = np.sqrt(np.maximum(self._squares - self.mean**2, 0))
            varies = spreads > CONSTANT * abs(self.origin)
            lengths = spreads * varies if intercept else np.sqrt(self._squares)
            self.y_mean = _along(self.weights, self._y - self.y_origin) / self.n
            self.targets = self._y - self.y_origin - self.y_mean if intercept else self._y.copy()
            self.targets *= np.sqrt(self.weights)[:, None]
            self.totals = np.einsum("ik,ik->k", self.targets, self.targets)
        sizes = np.concatenate([lengths[lengths != 0], np.sqrt(self.totals[self.totals != 0])])
        self.is_moderate = bool(sizes.min(initial=1) > 1e-60 and sizes.max(initial=1) < 1e60)
        """Whether products of squares stay within float64."""
        if (not self.is_moderate and not np.isfinite([*self.ranges]).all()) or self._has_nan():
            raise UnusableRowsError("The data holds NaN or an infinity.")
        self.scale = (lengths > 0).astype(np.float64)
        """What each column was multiplied by; 0 for a constant one."""
        if standardize:
            self.scale /= np.where(spreads > 1e-7 * lengths, spreads, lengths + (lengths == 0))
        self._weigh(standardize or bool((self._squares * (lengths == 0)).any()))
        self.norms = lengths * self.scale * self.n**0.5
        self.means = self.mean * self.scale * self.n**0.5 * intercept

    def _has_nan(self) -> bool:
        values = self.matrix.data if self.is_sparse else self.matrix
        return not self.is_moderate and bool(np.isnan(values).any())

    def _measure(self) -> tuple[Array, Array]:
        """Sets each column's weighted mean and mean square in `matrix`, and gives its range."""
        sums = column_sums(self.matrix, self.weights / self.n)
        low, high, self.mean, self._squares, self._stored = sums
        return low, high

    def _centre_far_columns(self) -> None:
        far = self._squares > _FAR * (self._squares - self.mean**2)
        if self.is_sparse:  # Only a column with no zeros can be shifted and stay as sparse.
            far &= self._stored == self.n
        if self.intercept and far.any():
            self.origin = self.mean * far
            if self.is_sparse:
                self.matrix = self.matrix.tocsr(copy=True)
                self.matrix.data -= self.origin[self.matrix.indices]
            else:
                self.matrix = self.matrix - self.origin
            self._measure()

    def _weigh(self, scaled: bool) -> None:
        X, roots = self.matrix, np.sqrt(self.weights)
        if self.rows.weights is None and not scaled:
            return
        if self.is_sparse:
            major, minor = (roots, self.scale) if X.format == "csr" else (self.scale, roots)
            values = X.data * major.repeat(np.diff(X.indptr)) * minor[X.indices]
            self.matrix = type(X)((values, X.indices, X.indptr), shape=X.shape)
        else:
            self.matrix = np.multiply(X, self.scale, out=None if X is self.rows.values[0] else X)
            self.matrix *= roots[:, None]

    def basis(self, plan: Plan) -> Basis:
        origin = np.append(self.origin, self.y_origin)
        heaviest = 1.0 if self.rows.weights is None else self.rows.weights.max()
        exponent = scale_exponents(origin, *self.ranges)
        return Basis(plan, (), origin, exponent, weight_exponent(heaviest), *self.ranges)

    def private_rows(self) -> Rows:
        """A copy of the rows, which nothing that the user does to theirs can change."""
        X, rows = self.rows.values[0], self.rows
        values = X.tocsr(copy=True) if self.is_sparse else X.copy("K"), self._y.copy()
        weights, frequency = (w if w is None else w.copy() for w in (rows.weights, rows.frequency))
        return replace(rows, values=values, weights=weights, frequency=frequency)

    def times(self, coef: Array) -> Array:
        """X times a matrix."""
        return self.matrix @ coef - np.multiply.outer(self.root, _along(self.means, coef))

    def transposed(self, values: Array) -> Array:
        """Xᵀ times a vector or a matrix."""
        values = values - np.multiply.outer(self.root, _along(self.root, values))
        return self.matrix.T @ values if self.is_sparse else (values.T @ self.matrix).T

    def take(self, columns: Array) -> tuple[Any, Array]:
        """Some columns at length 1, CSC or dense, and their `means`: 0 if they are dense."""
        X, means, norms = self.matrix, self.means[columns], self.norms[columns]
        if self.is_sparse:
            part = X[:, columns].tocsc()
            part.data /= norms.repeat(np.diff(part.indptr))
            return part, means / norms
        part = X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns]
        is_level = self.rows.weights is None
        part -= means * self.root[0] if is_level else np.multiply.outer(self.root, means)
        part *= 1 / norms
        return part, np.zeros(len(norms))

    @cached_property
    def row_products(self) -> Array:
        """XXᵀ, with a multiple of `root` rootᵀ added, which no centred vector feels."""
        products = self.matrix @ self.matrix.T
        products = products.toarray() if self.is_sparse else products
        if self.intercept:
            along = products @ self.root
            lift = (self.norms @ self.norms / self.n or 1.0) + self.root @ along
            pair = np.array([self.root, along - lift / 2 * self.root])
            products -= pair.T @ pair[::-1]
        return products


def _along(vector: Array, values: Array) -> Array:
    """vectorᵀ values. BLAS would leave its threads spinning, in the way of the sparse kernel's."""
    return np.einsum("i,i...->...", vector, values)
