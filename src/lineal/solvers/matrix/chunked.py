"""The operator for an X that is kept in chunks, which may be on disk."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.row_passes import Chunk, sweep
from lineal.solvers.check import EPSILON
from lineal.solvers.matrix.chunks import CHUNK_CELLS
from lineal.solvers.matrix.coordinates import Coordinates, standardized
from lineal.solvers.matrix.design_matrix import DesignMatrix
from lineal.solvers.matrix.operator import Gradient, Operator, RawRows


class ChunkedOperator(Operator):
    """The model's columns but the intercept, and its one target, each at length 1.

    The weights add up to 1. Every product is one sweep of the chunks.
    """

    def __init__(self, matrix: DesignMatrix) -> None:
        self._matrix = matrix
        self._coordinates = coordinates = standardized(matrix)
        self._places = places = matrix.places[matrix.intercept : -1]
        plan = matrix.coding.basis.plan
        self.n = matrix.chunks.rows
        self.has_intercept = matrix.intercept
        self.total_weight = 1.0
        self.entries = matrix.chunks.cells
        self.scale = coordinates.scaling.scale[places]
        self.norms = (self.scale > 0).astype(np.float64)
        self.centres = matrix.stats.mean[places] * matrix.intercept
        self.target_norms = np.array([coordinates.total**0.5])
        self.target_scale = float(coordinates.scaling.scale[coordinates.target])
        precision = plan.precisions[: plan.n_predictors].max(initial=0)
        self.precisions = precision * (1 + abs(self.centres) * self.scale)
        self.most_factored = 0 if (places >= matrix.head).any() else 1_000
        self.scale_rounding = 4 * EPSILON
        self.stored_rounding = 0.0 if plan.is_plain else EPSILON

    def coef_from(self, coordinates: Coordinates, theta: Array) -> Array:
        """The coefficients of its columns, for a point in any coordinates of the same matrix."""
        target_ratio = self.target_scale / coordinates.scaling.scale[coordinates.target]
        ratios = self._from_scale(coordinates.scaling.scale[self._places])
        return coordinates.mixed(theta)[self._places] * ratios * target_ratio

    def ridge_from(self, coordinates: Coordinates) -> Array:
        """The ridge on each of its coefficients, which those coordinates have on theirs."""
        if coordinates.ridge is None:
            return np.zeros(len(self._places))
        ratios = self._from_scale(coordinates.scaling.scale[self._places])
        return coordinates.ridge[self._places] / np.where(ratios > 0, ratios, np.inf) ** 2

    def _from_scale(self, scale: Array) -> Array:
        return np.divide(scale, self.scale, out=np.zeros(len(scale)), where=self.scale > 0)

    def model_coef(self, coef: DoubleDouble, intercept: float) -> DoubleDouble:
        """The model's own coefficients in solved units, with the intercept first."""
        matrix, scales = self._matrix, self._coordinates.scales
        model = np.zeros((2, matrix.coding.size))
        own = slice(int(matrix.intercept), None)
        model[:, own] = dd.multiply(coef, dd.promote(scales[:-1][own]))
        model[0, : matrix.intercept] = intercept
        model = dd.divide(model, dd.promote(scales[-1:]))
        if matrix.intercept and matrix.taken_off is not None:
            model[:, :1] = dd.add(model[:, :1], matrix.taken_off[:, None])
        return model if matrix.shifting is None else matrix.shifting.to_model(model)

    def matvec(self, coef: Array) -> Array:
        if coef.ndim == 2:
            return np.column_stack([self.matvec(column) for column in coef.T])
        fitted = np.zeros(self.n)
        self._sweep(self._coordinates.vector(self._theta(coef)), fitted, keep=0.0)
        return fitted

    def rmatvec(self, values: Array) -> Array:
        if values.ndim == 2:
            return np.column_stack([self.rmatvec(column) for column in values.T])
        sums = self._sweep(np.zeros(len(self._coordinates.means)), values.copy(), keep=1.0)
        return self._coordinates.transposed(sums)[self._places]

    def normal_product(self) -> Callable[[Array], Array]:
        return lambda vector: self._coordinates.sweep(self._theta(vector))[0][self._places]

    def column_products(self) -> Array:
        products = np.zeros((len(self.norms), len(self.norms)))
        for block in self.blocks():
            X = block.matrix if isinstance(block.matrix, np.ndarray) else block.matrix.toarray()
            X = (X - self.centres) * self.scale
            X *= np.sqrt(block.weights)[:, None]
            products += X.T @ X
        return products

    def gradient(self, coef: Array, response: int | None) -> Gradient:
        target = float(response is not None)
        descent, squares = self._coordinates.sweep(-self._theta(coef), target)
        intercept = 0.0
        if self.has_intercept:
            mean = self._matrix.stats.mean[self._coordinates.target] * self.target_scale
            intercept = mean * target - float((self.centres * self.scale * coef).sum()) + descent[0]
            squares = abs(squares - descent[0] ** 2)
        return Gradient(dd.promote(descent[self._places]), squares, intercept)

    def blocks(self) -> Iterator[RawRows]:
        weight_scale = self._coordinates.scaling.weight_scale
        for chunk in self._matrix.chunks:
            step = max(1, CHUNK_CELLS * chunk.rows // chunk.cells)
            for start in range(0, chunk.rows, step):
                piece = chunk.take(slice(start, start + step))
                weights = np.ones(piece.rows) if piece.weights is None else piece.weights
                yield RawRows(
                    self._columns_of(piece), piece.target[:, None], weights * weight_scale
                )

    def _columns_of(self, chunk: Chunk) -> Any:
        """The chunk's columns, in the model's order. A stored row starts with the constant."""
        dense = np.asarray(chunk.dense, np.float64)
        if chunk.sparse is None:
            return dense.take(self._places - 1, axis=1)
        from scipy import sparse

        stored = sparse.hstack([sparse.csr_array(dense), chunk.sparse], "csr", np.float64)
        return stored[:, self._places - 1 - (self._places >= chunk.head)]

    def _theta(self, coef: Array) -> Array:
        theta = np.zeros(len(self._coordinates.means))
        theta[self._places] = coef
        return theta

    def _sweep(self, vector: Array, carried: Array, keep: float) -> Array:
        """`sweep` over all the chunks, with a carried number for each row."""
        sums, start = np.zeros(len(vector)), 0
        for chunk in self._matrix.chunks:
            own = carried[start : start + chunk.rows]
            scaling = self._coordinates.scaling
            sums += sweep(chunk, scaling, vector, own, keep, self._matrix.threads)[0]
            start += chunk.rows
        return sums
