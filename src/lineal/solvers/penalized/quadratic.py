"""The mean squared residual as a function of the coefficients, with the intercept solved out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.rank import data_noise
from lineal.moments import Coding, Summary, code
from lineal.solvers import in_user_units

_HEAVIEST = 300
"""A penalty past 2 to this power leaves a coefficient no effect on the others."""


class Strengths(NamedTuple):
    """A penalty on θ: Σ l1 abs(θ) + Σ l2 θ² / 2."""

    l1: Array
    l2: Array
    excess: Array
    """The powers of two that were left out of `l2`, so that θ does not underflow."""


@dataclass(frozen=True, eq=False)
class Quadratic:
    """RSS / Σw = yᵀy - 2 θᵀXᵀy + θᵀXᵀXθ, for centred columns of about unit mean square.

    Each is a model column over a power of two, so nothing overflows and nothing is rounded.
    """

    summary: Summary
    coding: Coding
    moments: DoubleDouble
    """G / Σw, about the means if there is an intercept."""
    columns: dd.Sparse
    """The columns, and last the target, in basis coordinates. One that does not vary is 0."""
    shifts: Array
    """The powers of two that the coding's columns and target were divided by."""
    gram: Array
    cross: Array
    """Xᵀy, followed by yᵀy."""
    units: Array
    """Times 2**-`unit_exponents`, what the penalty measures θ by, in units of the target's size."""
    unit_exponents: Array

    @property
    def size(self) -> int:
        return len(self.gram)

    @property
    def first(self) -> int:
        return int(self.summary.plan.intercept)

    @property
    def exponent(self) -> int:
        """The target's unit is 2 to this power."""
        return int(self.coding.exponents[-1] + self.shifts[-1])

    @property
    def basis_error_bound(self) -> Array:
        return self.summary.error_bound / math.sqrt(self.summary.total_weight)

    @property
    def error_bound(self) -> Array:
        """The summary's rounding, for each column and the target."""
        return _reach(self.columns, self.basis_error_bound)

    def strengths(self, alpha: "float | Array", l1_ratio: float) -> Strengths:
        """For a vector of alphas, each array has a row for each."""
        fraction, power = np.frexp(np.asarray(alpha, dtype=float)[..., None])
        first, second = power - self.unit_exponents - self.exponent, power - 2 * self.unit_exponents
        ridge = fraction * (1 - l1_ratio) * self.units**2
        return Strengths(
            np.ldexp(fraction * l1_ratio * self.units, np.minimum(first, _HEAVIEST)),
            np.ldexp(ridge, np.minimum(second, _HEAVIEST)),
            np.maximum(second - _HEAVIEST, 0) * (ridge > 0),
        )

    def slope(self, theta: DoubleDouble) -> tuple[DoubleDouble, float]:
        """Xᵀr and rᵀr. The residual is formed first, so that collinear columns cancel exactly."""
        factors = np.concatenate([-theta, [[1.0], [0.0]]], axis=1)
        residual = self.columns.transposed(self.summary.basis.size).times(factors)
        image = dd.Sparse.of(residual[:, None]).times(self.moments)[:, 0]
        return self.columns.times(image)[:, :-1], float(dd.total(dd.multiply(residual, image))[0])

    def solved(self, thetas: DoubleDouble) -> tuple[DoubleDouble, DoubleDouble]:
        """For each column of `thetas`, all the coefficients in solved units, and the residual."""
        count, first = thetas.shape[2], self.first
        slopes = np.ldexp(thetas, (self.shifts[-1] - self.shifts[:-1])[:, None])
        parts = [np.zeros((2, first, count)), -slopes, dd.promote(np.ones((1, count)))]
        factors = np.concatenate(parts, axis=1)
        residuals = self.coding.matrix.transposed(self.summary.basis.size).times(factors)
        if first:
            sums = self.summary.sums.copy()
            weight, sums[:, 0] = sums[:, :1].copy(), 0
            mean = dd.divide(dd.Sparse.of(sums[:, None]).times(residuals)[:, 0], weight)
            factors[:, 0], residuals[:, 0] = -dd.add(residuals[:, 0], mean), -mean
        return -factors[:, :-1], residuals

    def in_user_units(self, solved: Array, excess: Array) -> Array:
        """One vector of solved coefficients. One that the penalty crushes may underflow to 0."""
        excess = np.concatenate([np.zeros(self.first, dtype=int), excess])
        ordinary = in_user_units(self.coding, np.where(excess > 0, 0.0, solved))
        crushed = np.ldexp(solved * (excess > 0), self.coding.coef_exponents - excess)
        return ordinary + crushed + 0.0


def quadratic_of(summary: Summary, standardize: bool) -> Quadratic:
    """With `standardize`, the penalty is on each coefficient times its column's weighted spread."""
    coding, first = code(summary, all_levels=True), int(summary.plan.intercept)
    matrix = coding.matrix.take(np.arange(first, coding.size + 1))
    varying = matrix._replace(values=matrix.values * (matrix.indices > 0))
    moments, columns = _moments(summary, centred=bool(first)), varying if first else matrix

    # The rank rule's allowance for rounding decides what is constant. The target is taken as it is.
    root = math.sqrt(summary.total_weight)
    floors = _reach(varying, (data_noise(summary) + summary.error_bound) / root)
    floors[-1] = _reach(varying, summary.error_bound / root)[-1]
    rough = np.frexp(_reach(columns, summary.norms / root))[1]
    products = _products(_scaled(columns, np.ldexp(1.0, -rough)), moments)
    sizes = spreads = np.ldexp(np.sqrt(abs(products.diagonal())), rough)
    live = sizes > (floors if first else 0)
    if standardize and not first:
        spreads = np.sqrt(abs(_products(varying, _moments(summary, True)).diagonal()))
        spreads = np.where(spreads > floors, spreads, sizes)

    shifts = np.where(live, np.frexp(sizes)[1], 0)
    rescale = np.ldexp(1.0 * live, rough - shifts)
    products *= rescale
    products *= rescale[:, None]
    units, unit_exponents = np.ones(len(live)), coding.exponents[first:] + shifts
    if standardize:
        units, powers = np.frexp(np.where(live, spreads, 1.0))
        unit_exponents = shifts - powers
    return Quadratic(
        summary,
        coding,
        moments,
        _scaled(columns, np.ldexp(1.0 * live, -shifts)),
        shifts,
        np.ascontiguousarray(products[:-1, :-1]),
        products[-1].copy(),
        units[:-1],
        unit_exponents[:-1],
    )


def _moments(summary: Summary, centred: bool) -> DoubleDouble:
    """G / Σw. If `centred`, each row loses its column's mean times the first row."""
    sums, size = summary.sums, summary.basis.size
    inverse = dd.divide(dd.promote(np.ones(size)), sums[:, :1].repeat(size, axis=1))
    means = dd.multiply(sums, inverse) * centred
    values = np.stack([-dd.multiply(means, inverse), inverse], axis=2).reshape(2, -1)
    indices = np.outer(np.arange(size), [0, 1]).ravel()
    moments = dd.Sparse(2 * np.arange(size + 1), indices, values).times(summary.gram())
    if centred:
        moments[:, 0], moments[:, :, 0] = 0, 0
    return moments


def _products(columns: dd.Sparse, moments: DoubleDouble) -> Array:
    return columns.times(columns.times(moments).swapaxes(1, 2))[0].copy()


def _scaled(matrix: dd.Sparse, factors: Array) -> dd.Sparse:
    return matrix._replace(values=matrix.values * factors[matrix.row_of_entries()])


def _reach(matrix: dd.Sparse, sizes: Array) -> Array:
    """Σᵢ abs(matrix[j, i]) sizes[i], for each row."""
    terms = abs(matrix.values[0]) * sizes[matrix.indices]
    return np.bincount(matrix.row_of_entries(), terms, matrix.n_rows)
