"""X as an operator: all that a route may ask of the rows, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.extended_product import extended_product


class RawRows(NamedTuple):
    """Some rows as they were read, for arithmetic in double-double."""

    matrix: Any
    """Contiguous float64, CSR or CSC."""
    targets: Array
    """A column for each response."""
    weights: Array

    def products(self, values: DoubleDouble) -> DoubleDouble:
        """XᵀW times a number for each row."""
        return extended_product(self.matrix.T, dd.multiply(values, dd.promote(self.weights)))

    def total(self, values: DoubleDouble) -> DoubleDouble:
        """The weighted sum of a number for each row."""
        return extended_product(self.weights[None], values)


class Gradient(NamedTuple):
    """Where some coefficients leave the residuals r, with the intercept at its best."""

    descent: DoubleDouble
    """Xᵀr: the negative gradient of ‖r‖² / 2."""
    rss: float
    intercept: float


class Operator(ABC):
    """The columns √w (x - centre) scale, and the targets in the same form.

    The centres are the weighted means if there is an intercept, and otherwise 0. A column that
    does not vary has a scale of 0. `HeldOperator` keeps the rows in memory, and `ChunkedOperator`
    in chunks that may be on disk.
    """

    n: int
    """The number of rows."""
    has_intercept: bool
    total_weight: float
    entries: int
    """How many numbers of X are stored."""
    norms: Array
    """The length of each column."""
    centres: Array
    scale: Array
    target_norms: Array
    target_scale: float = 1.0
    precisions: Array
    """The share of each column's length that may be the rounding of the data."""
    most_factored: int
    """The most columns for which `column_products` costs less than iterating would."""
    scale_rounding: float = 0.0
    """The relative error of each `scale`, where that changes what a penalty weighs."""
    stored_rounding: float = 0.0
    """The relative error that the stored numbers gained from being computed, as powers do."""

    @abstractmethod
    def matvec(self, coef: Array) -> Array:
        """X times a vector or a matrix."""

    @abstractmethod
    def rmatvec(self, values: Array) -> Array:
        """Xᵀ times a vector or a matrix."""

    @abstractmethod
    def normal_product(self) -> Callable[[Array], Array]:
        """The function from v to XᵀXv, which reads the rows once."""

    @abstractmethod
    def column_products(self) -> Array:
        """XᵀX."""

    @abstractmethod
    def gradient(self, coef: Array, response: int | None) -> Gradient:
        """The gradient in float64. With no `response`, that for a target of zeros."""

    @abstractmethod
    def blocks(self) -> Iterator[RawRows]:
        """The rows as they were read, with no centring or scaling."""

    def take(self, columns: Array) -> Array:
        """Some columns, as a dense matrix."""
        choice = np.zeros((len(self.norms), len(columns)))
        choice[columns, np.arange(len(columns))] = 1
        return self.matvec(choice)

    def extended_gradient(self, coef: DoubleDouble, response: int | None) -> Gradient:
        """The gradient in double-double, from the rows as they were read."""
        intercept = self.extended_intercept(coef, response)
        descent = np.zeros((2, len(self.norms)))
        rss = 0.0
        for block in self.blocks():
            residuals = self.extended_residuals(block, coef, response, intercept)
            descent = dd.add(descent, block.products(residuals))
            rss += float(np.einsum("i,i,i", block.weights, residuals[0], residuals[0]))
        return Gradient(dd.multiply(descent, dd.promote(self.scale)), rss, float(intercept[0, 0]))

    def extended_intercept(self, coef: DoubleDouble, response: int | None) -> DoubleDouble:
        """The weighted mean of y - Xb, of shape (2, 1); or 0, if there is no intercept."""
        zero = total = weight = np.zeros((2, 1))
        if not self.has_intercept:
            return zero
        for block in self.blocks():
            residuals = self.extended_residuals(block, coef, response, zero)
            total = dd.add(total, block.total(residuals))
            weight = dd.add(weight, block.total(dd.promote(np.ones(len(block.weights)))))
        return dd.divide(total, weight)

    def extended_residuals(
        self, block: RawRows, coef: DoubleDouble, response: int | None, intercept: DoubleDouble
    ) -> DoubleDouble:
        """y - intercept - Xb for each row of the block, not yet weighted."""
        fitted = extended_product(block.matrix, dd.multiply(coef, dd.promote(self.scale)))
        if response is None:
            return dd.add(-fitted, -intercept)
        target = dd.two_product(block.targets[:, response], np.array(self.target_scale))
        return dd.add(dd.add(target, -fitted), -intercept)
