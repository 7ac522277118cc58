"""The operator for an X that is all in memory, dense or sparse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Rows, UnusableRowsError
from lineal.kernels import Array, dd
from lineal.kernels.column_sums import column_sums
from lineal.kernels.sparse import normal_product
from lineal.kernels.vectors import add_multiple
from lineal.linalg.conjugate_gradients import dot
from lineal.moments.sparse import middle
from lineal.solvers.matrix.coordinates import CONSTANT
from lineal.solvers.matrix.operator import Gradient, Operator, RawRows

_FAR = 10.0
"""A column is centred in a copy if its mean square is this many times its variance."""
_MODERATE = 1e60
"""Products of squares stay within float64 for sizes between this and its reciprocal."""
_SPREAD_ROUNDING = 2.0**-48
"""The relative error of a standard deviation in float64."""


class ColumnMeasures(NamedTuple):
    """What one reading finds of some columns, after `origin` is taken from each."""

    origin: Array
    mean: Array
    """What is left of the weighted mean."""
    low: Array
    """The least value, before the origin is taken off."""
    high: Array


@dataclass(eq=False)
class HeldOperator(Operator):
    """The columns are ``matrix - outer(root, means)``, so that a sparse matrix stays sparse.

    Make one with `hold`. The weights have a mean of 1.
    """

    rows: Rows
    """As they were given: their values are X and the responses."""
    matrix: Any
    """The user's own X, unless it must be weighted, standardised, or moved nearer to zero."""
    root: Array
    """√w at length 1; or 0, without an intercept."""
    means: Array
    weights: Array
    targets: Array
    """A column for each response, centred and weighted."""
    of_columns: ColumnMeasures
    of_targets: ColumnMeasures
    norms: Array
    centres: Array
    scale: Array
    target_norms: Array
    precisions: Array
    has_intercept: bool
    is_moderate: bool
    """Whether products of the squares of its numbers stay within float64."""
    threads: int
    chosen: Array | None = None
    """Which columns of `rows` it has, if not all."""
    scale_rounding: float = 0.0
    stored_rounding: float = 0.0

    def __post_init__(self) -> None:
        self.n = self.rows.count
        self.total_weight = float(self.n)
        self.entries = int(self.matrix.size)
        self.is_sparse = self.rows.is_sparse
        self.most_factored = 300 if self.is_sparse else 2_000

    def matvec(self, coef: Array) -> Array:
        return self.matrix @ coef - np.multiply.outer(self.root, _along(self.means, coef))

    def rmatvec(self, values: Array) -> Array:
        values = values - np.multiply.outer(self.root, _along(self.root, values))
        return self._transposed @ values if self.is_sparse else (values.T @ self.matrix).T

    @cached_property
    def _transposed(self) -> Any:
        """A sparse matrix's transpose, which shares its entries but takes long to make."""
        return self.matrix.T

    def normal_product(self) -> Callable[[Array], Array]:
        if not self.is_sparse:
            return lambda vector: self.rmatvec(self.matvec(vector))
        uncentred = self._uncentred_product

        def product(vector: Array) -> Array:
            image = uncentred(vector)
            add_multiple(image, -dot(self.means, vector), self.means)
            return image

        return product

    @cached_property
    def _uncentred_product(self) -> Callable[[Array], Array]:
        return normal_product(self.matrix, self.threads)

    def row_product(self) -> Callable[[Array], Array]:
        """The function from a centred v to XXᵀv, for a sparse X."""
        uncentred = normal_product(self._transposed, self.threads)

        def product(vector: Array) -> Array:
            image = uncentred(vector)
            add_multiple(image, -dot(self.root, image), self.root)
            return image

        return product

    def gradient(self, coef: Array, response: int | None) -> Gradient:
        residuals = -self.matvec(coef) if coef.any() else np.zeros(self.n)
        intercept = 0.0
        if response is not None:
            residuals += self.targets[:, response]
            intercept = self.intercepts(coef, response, residuals)
        descent = self.rmatvec(residuals) * (self.norms > 0)
        return Gradient(dd.promote(descent), float(dot(residuals, residuals)), intercept)

    def intercepts(self, coef: Array, response: Any, residuals: Array | None = None) -> Any:
        """The mean of y - Xb, for a vector b or each row of a matrix; 0 without an intercept.

        The mean of the `residuals`, if they are given, makes up for rounding in the columns' means.
        """
        level = (self.of_targets.origin + self.of_targets.mean)[response] * self.has_intercept
        level = level - _along(self.centres * self.scale, coef.T)
        return level if residuals is None else level + _along(self.root, residuals) / self.n**0.5

    def blocks(self) -> Iterator[RawRows]:
        return iter([self._block])

    @cached_property
    def _block(self) -> RawRows:
        X, y = self.rows.values
        if self.chosen is not None:
            X = X[:, self.chosen]
        targets = np.asarray(y, np.float64).reshape(self.n, -1)
        return RawRows(_as_float64(X), targets, self.weights)

    def take(self, columns: Array) -> Array:
        part = self._stored_columns(columns)
        part = part.toarray() if self.is_sparse else part
        if self.rows.weights is None:
            part -= self.means[columns] * self.root[0]
        else:
            part -= np.multiply.outer(self.root, self.means[columns])
        return part

    def unit_columns(self, columns: Array) -> tuple[Any, Array]:
        """Some columns at length 1, and their `means`. Dense ones are centred; sparse are CSC."""
        norms = self.norms[columns]
        if self.is_sparse:
            part = self._stored_columns(columns).tocsc()
            part.data /= norms.repeat(np.diff(part.indptr))
            return part, self.means[columns] / norms
        part = self.take(columns)
        part *= 1 / norms
        return part, np.zeros(len(norms))

    def subset(self, columns: Array) -> "HeldOperator":
        """The operator of some of the columns."""
        return replace(
            self,
            matrix=self._stored_columns(columns),
            means=self.means[columns],
            norms=self.norms[columns],
            centres=self.centres[columns],
            scale=self.scale[columns],
            precisions=self.precisions[columns],
            chosen=columns,
        )

    def _stored_columns(self, columns: Array) -> Any:
        if not self.is_sparse and self.matrix.flags.c_contiguous:
            return self.matrix.take(columns, axis=1)
        return self.matrix[:, columns]

    def store_by_columns(self) -> None:
        """Makes a sparse matrix CSC, which pays where columns will be taken many times."""
        if self.is_sparse:
            self.matrix = self.matrix.tocsc()
            self._transposed = self.matrix.T

    def column_products(self) -> Array:
        if self.is_sparse:
            products = (self.matrix.T @ self.matrix).toarray()
            return products - np.multiply.outer(self.means, self.means)
        centred = self.take(np.arange(len(self.norms)))
        return centred.T @ centred

    @cached_property
    def row_products(self) -> Array:
        """XXᵀ, with a multiple of `root` rootᵀ added, which no centred vector feels.

        That multiple is the mean eigenvalue, so that centring does not make the matrix singular.
        """
        products = self.matrix @ self.matrix.T
        products = products.toarray() if self.is_sparse else products
        if self.has_intercept:
            along = products @ self.root
            lift = (dot(self.norms, self.norms) / self.n or 1.0) + self.root @ along
            pair = np.array([self.root, along - lift / 2 * self.root])
            products -= pair.T @ pair[::-1]
        return products


def hold(
    rows: Rows, intercept: bool, standardize: bool, precisions: Array, threads: int
) -> HeldOperator:
    """The operator of rows whose values are X and the responses. X is copied only if it must be.

    With `standardize`, each column is scaled by its standard deviation. `precisions` has the
    relative rounding of each column's values.
    """
    n = rows.count
    weights = np.ones(n) if rows.weights is None else rows.weights
    if not 0 < weights.min() <= weights.max() < np.inf:
        raise UnusableRowsError("A weight is missing, infinite or not positive.")
    weights = weights / weights.mean()
    with np.errstate(all="ignore"):
        matrix, of_columns, squares = _near_zero(_as_float64(rows.values[0]), weights, intercept)
        spreads = np.sqrt(np.maximum(squares - of_columns.mean**2, 0))
        varies = spreads > CONSTANT * abs(of_columns.origin)
        sizes = spreads * varies if intercept else np.sqrt(squares)
        targets, of_targets = _targets(rows.values[1], weights, intercept)
        target_norms = np.sqrt(dot(targets, targets))
    is_moderate = _is_moderate(sizes, of_columns) and _is_moderate(target_norms, of_targets)
    if not is_moderate:
        _refuse_missing(matrix, of_columns, of_targets, rows.values[1])

    is_idle = sizes == 0
    scale = 1.0 - is_idle
    with np.errstate(all="ignore"):
        scale_rounding = 0.0
        if standardize:
            deviations, scale_rounding = _deviations(matrix, weights)
            scale /= np.where(deviations > 0, deviations, sizes + is_idle)
        if standardize or rows.weights is not None or squares[is_idle].any():
            matrix = _scaled(matrix, np.sqrt(weights), scale, in_place=matrix is not rows.values[0])
        centres = (of_columns.origin + of_columns.mean) * intercept
        return HeldOperator(
            rows=rows,
            matrix=matrix,
            root=np.sqrt(weights / n) * intercept,
            means=of_columns.mean * scale * (n**0.5 * intercept),
            weights=weights,
            targets=targets,
            of_columns=of_columns,
            of_targets=of_targets,
            norms=sizes * scale * n**0.5,
            centres=centres,
            scale=scale,
            target_norms=target_norms,
            precisions=precisions * (1 + abs(centres) / (sizes + is_idle)),
            has_intercept=intercept,
            is_moderate=is_moderate,
            threads=threads,
            scale_rounding=scale_rounding,
        )


def _as_float64(X: Any) -> Any:
    is_ready = X.dtype == np.float64 and (not isinstance(X, np.ndarray) or X.flags.forc)
    return X if is_ready else X.astype(np.float64)


def _near_zero(matrix: Any, weights: Array, intercept: bool) -> tuple[Any, ColumnMeasures, Array]:
    """The matrix with its far columns centred, its measures, and each column's mean square."""
    n, width = matrix.shape
    low, high, sums, squares, stored = column_sums(matrix, weights)
    origin = np.zeros(width)
    # Only a column with no zeros can be shifted and stay as sparse.
    is_far = (squares > _FAR * (squares - sums**2 / n)) & (stored == n)
    if intercept and is_far.any():
        origin = sums / n * is_far
        if isinstance(matrix, np.ndarray):
            matrix = matrix - origin
        else:
            matrix = matrix.tocsr(copy=True)
            matrix.data -= origin[matrix.indices]
        sums, squares = column_sums(matrix, weights)[2:4]
    return matrix, ColumnMeasures(origin, sums / n, low, high), squares / n


def _deviations(matrix: Any, weights: Array) -> tuple[Array, float]:
    """Each column's standard deviation, or 0 if it is constant; and their relative error."""
    _, measures, squares = _near_zero(matrix, weights, intercept=True)
    variances = squares - measures.mean**2
    varies = variances > (CONSTANT * measures.origin) ** 2
    cancellation = (squares[varies] / variances[varies]).max(initial=1)
    return np.sqrt(abs(variances)) * varies, _SPREAD_ROUNDING * float(cancellation)


def _targets(responses: Array, weights: Array, intercept: bool) -> tuple[Array, ColumnMeasures]:
    """The responses as columns, centred and weighted, and their measures."""
    y = np.asarray(responses, np.float64).reshape(len(weights), -1)
    origin = middle(y)
    shifted = y - origin
    mean = _along(weights, shifted) / len(weights)
    targets = (shifted - mean if intercept else y) * np.sqrt(weights)[:, None]
    return targets, ColumnMeasures(origin, mean, y.min(axis=0), y.max(axis=0))


def _is_moderate(sizes: Array, measures: ColumnMeasures) -> bool:
    """A size of 0 is moderate, unless it is the underflow of values that differ."""
    is_within = (sizes > 1 / _MODERATE) & (sizes < _MODERATE)
    if is_within.all():
        return True
    reach = np.maximum(abs(measures.low), abs(measures.high))
    return bool((is_within | ((sizes == 0) & ((reach == 0) | (reach > 1 / _MODERATE)))).all())


def _refuse_missing(
    matrix: Any, of_columns: ColumnMeasures, of_targets: ColumnMeasures, y: Array
) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    limits = np.concatenate([of_columns.low, of_columns.high, of_targets.low, of_targets.high])
    if not np.isfinite(limits).all() or np.isnan(values).any() or np.isnan(y).any():
        raise UnusableRowsError("The data holds NaN or an infinity.")


def _scaled(matrix: Any, by_row: Array, by_column: Array, in_place: bool) -> Any:
    """The matrix with each row and each column multiplied by its factor."""
    if isinstance(matrix, np.ndarray):
        matrix = np.multiply(matrix, by_column, out=matrix if in_place else None)
        matrix *= by_row[:, None]
        return matrix
    major, minor = (by_row, by_column) if matrix.format == "csr" else (by_column, by_row)
    values = matrix.data * major.repeat(np.diff(matrix.indptr)) * minor[matrix.indices]
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _along(vector: Array, values: Array) -> Array:
    """vectorᵀ values. BLAS would leave its threads spinning, in the way of the sparse kernel's."""
    return np.einsum("i,i...->...", vector, values)
