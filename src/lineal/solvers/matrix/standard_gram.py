"""A summary's columns, centred and brought to about unit mean square, and their products."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels import standardize as kernel
from lineal.linalg.rank import data_noise
from lineal.moments import Coding, Summary, code
from lineal.solvers import in_user_units
from lineal.solvers.check import EPSILON

_HEAVIEST = 300
"""A penalty past 2 to this power leaves a coefficient no effect on the others."""
_WIDEST_UNITS = 480
"""Units past 2 to this power count as that large, so that no ratio of two overflows."""


class Strengths(NamedTuple):
    """A penalty on θ: Σ l1 abs(θ) + Σ l2 θ² / 2."""

    l1: Array
    l2: Array
    excess: Array
    """The powers of two that were left out of `l2`, so that θ does not underflow."""


@dataclass(frozen=True, eq=False)
class StandardGram:
    """RSS / Σw = yᵀy - 2 θᵀXᵀy + θᵀXᵀXθ, with any intercept solved out.

    Each column of X, and each target y, is the model's own over a power of two, so nothing
    overflows and nothing is rounded. Categories keep every level. An array with an entry for each
    column has those of the targets last. What works in double-double is for one target only.
    """

    summary: Summary
    matrix: Array
    """XᵀX / Σw, in float64."""
    cross: Array
    """Xᵀy / Σw, with a row for each target."""
    totals: Array
    """yᵀy / Σw, for each target."""
    means: Array
    """What centring took from each column."""
    is_live: Array
    """Whether each column varies. One that does not is 0 here."""
    shifts: Array
    """The powers of two that the coding's columns were divided by."""
    exponents: Array
    """The powers of two that the user's columns were divided by."""
    rounding: Array
    """A product of two columns in float64 is off by at most the product of their entries here."""
    units: Array
    """Times 2**-`unit_exponents`, what the penalty measures θ by, in units of the target's size."""
    unit_exponents: Array

    @property
    def size(self) -> int:
        return len(self.matrix)

    @property
    def first(self) -> int:
        """The place of the first slope among the model's coefficients."""
        return int(self.summary.plan.intercept)

    @property
    def live(self) -> Array:
        """The positions of the columns of X that vary."""
        return np.flatnonzero(self.is_live[: self.size])

    def strengths(self, alpha: Any, l1_ratio: float, target: int = 0) -> Strengths:
        """The penalty in these units. For a vector of alphas, each array has a row for each."""
        fraction, power = np.frexp(np.asarray(alpha, dtype=float)[..., None])
        l1_powers = power - self.unit_exponents - self.exponents[self.size + target]
        l2_powers = power - 2 * self.unit_exponents
        ridge = fraction * (1 - l1_ratio) * self.units**2
        return Strengths(
            l1=np.ldexp(fraction * l1_ratio * self.units, np.minimum(l1_powers, _HEAVIEST)),
            l2=np.ldexp(ridge, np.minimum(l2_powers, _HEAVIEST)),
            excess=np.maximum(l2_powers - _HEAVIEST, 0) * (ridge > 0),
        )

    def lengths(self, l2: Array) -> Array:
        """Each column's root mean square, with the ridge as an extra row."""
        return np.sqrt(self.matrix.diagonal() + l2)

    @property
    def slope_units(self) -> Array:
        """What turns each θ into the user's units, but for the target's own unit."""
        exponents = self.exponents[: self.size]
        return np.ldexp(1.0, -np.minimum(np.maximum(exponents, -_WIDEST_UNITS), _WIDEST_UNITS))

    @cached_property
    def coding(self) -> Coding:
        return code(self.summary, all_levels=True)

    @cached_property
    def moments(self) -> DoubleDouble:
        """G / Σw for the basis columns, about their means if there is an intercept."""
        return _moments(self.summary, centred=bool(self.first))

    @cached_property
    def columns(self) -> dd.Sparse:
        """The columns, and last the target, in basis coordinates."""
        unscaled = _model_columns(self.coding, centred=bool(self.first))
        return _scaled(unscaled, np.ldexp(1.0 * self.is_live, -self.shifts))

    @cached_property
    def basis_error_bound(self) -> Array:
        """The rounding of `moments`, for each basis column."""
        return self.summary.error_bound / math.sqrt(self.summary.total_weight)

    @cached_property
    def error_bound(self) -> Array:
        """The same for each column: what `rounding` would be without float64."""
        return _reach(self.columns, self.basis_error_bound)

    @cached_property
    def _from_columns(self) -> dd.Sparse:
        return self.columns.transposed(self.summary.basis.size)

    def residual(self, theta: DoubleDouble) -> DoubleDouble:
        """y - Xθ in basis coordinates, before it is centred."""
        return self._from_columns.times(np.concatenate([-theta, [[1.0], [0.0]]], axis=1))

    def slope(self, theta: DoubleDouble) -> tuple[DoubleDouble, float]:
        """Xᵀr and rᵀr. The residual is formed first, so that collinear columns cancel exactly."""
        residual = self.residual(theta)
        image = dd.Sparse.of(residual[:, None]).times(self.moments)[:, 0]
        mean_square = float(dd.total(dd.multiply(residual, image))[0])
        return self.columns.times(image)[:, :-1], mean_square

    @property
    def to_solved(self) -> Array:
        """The powers of two that turn θ into slopes in the coding's solved units."""
        return self.shifts[-1] - self.shifts[:-1]

    def solved(self, thetas: DoubleDouble) -> tuple[DoubleDouble, DoubleDouble]:
        """For each column of `thetas`, all the coefficients in solved units, and the residual."""
        count = thetas.shape[2]
        slopes = np.ldexp(thetas, self.to_solved[:, None])
        parts = [np.zeros((2, self.first, count)), -slopes, dd.promote(np.ones((1, count)))]
        factors = np.concatenate(parts, axis=1)
        residuals = self.coding.matrix.transposed(self.summary.basis.size).times(factors)
        if self.first:
            sums = self.summary.sums.copy()
            weight = sums[:, :1].copy()
            sums[:, 0] = 0
            mean = dd.divide(dd.Sparse.of(sums[:, None]).times(residuals)[:, 0], weight)
            factors[:, 0] = -dd.add(residuals[:, 0], mean)
            residuals[:, 0] = -mean
        return -factors[:, :-1], residuals

    def in_user_units(self, solved: Array, excess: Array) -> Array:
        """One vector of solved coefficients. One that the penalty crushes may underflow to 0."""
        excess = np.concatenate([np.zeros(self.first, dtype=int), excess])
        ordinary = in_user_units(self.coding, np.where(excess > 0, 0.0, solved))
        crushed = np.ldexp(solved * (excess > 0), self.coding.coef_exponents - excess)
        return ordinary + crushed + 0.0


def standard_gram(summary: Summary, standardize: bool) -> StandardGram:
    """That of a summary with one target.

    With `standardize`, the penalty is on each coefficient times its column's weighted spread.
    """
    gram = None if standardize else plain_standard_gram(summary)
    return gram or _in_double_double(summary, standardize)


def plain_standard_gram(summary: Summary) -> StandardGram | None:
    """The same in float64 alone, for any number of targets. None where that will not do."""
    basis, plan = summary.basis, summary.plan
    if not plan.is_plain:
        return None
    width = plan.n_predictors
    found = kernel.standardize(
        summary.dense[0],
        origins=basis.origin * basis.scale,
        low=basis.low,
        high=basis.high,
        precisions=plan.precisions,
        error_bound=summary.error_bound,
        intercept=plan.intercept,
        width=width,
    )
    if found is None:
        return None
    exponents = basis.exponent + found.shifts
    return StandardGram(
        summary=summary,
        matrix=found.products[:width],
        cross=found.products[width:],
        totals=found.squares[width:],
        means=found.means,
        is_live=found.is_live,
        shifts=found.shifts,
        exponents=exponents,
        rounding=found.rounding,
        units=np.ones(width),
        unit_exponents=exponents[:width],
    )


def _in_double_double(summary: Summary, standardize: bool) -> StandardGram:
    coding = code(summary, all_levels=True)
    first = int(summary.plan.intercept)
    varying = _model_columns(coding, centred=True)
    columns = varying if first else _model_columns(coding, centred=False)
    moments = _moments(summary, centred=bool(first))

    # The rank rule's allowance for rounding decides what is constant. The target is taken as it is.
    root = math.sqrt(summary.total_weight)
    floors = _reach(varying, (data_noise(summary) + summary.error_bound) / root)
    floors[-1] = _reach(varying, summary.error_bound / root)[-1]
    rough = np.frexp(_reach(columns, summary.norms / root))[1]
    products = _products(_scaled(columns, np.ldexp(1.0, -rough)), moments)
    sizes = spreads = np.ldexp(np.sqrt(abs(products.diagonal())), rough)
    is_live = sizes > (floors if first else 0)
    if standardize and not first:
        spreads = np.sqrt(abs(_products(varying, _moments(summary, True)).diagonal()))
        spreads = np.where(spreads > floors, spreads, sizes)

    shifts = np.where(is_live, np.frexp(sizes)[1], 0)
    rescale = np.ldexp(1.0 * is_live, rough - shifts)
    products *= rescale
    products *= rescale[:, None]
    exponents = unit_exponents = coding.exponents[first:] + shifts
    units = np.ones(len(is_live))
    if standardize:
        units, powers = np.frexp(np.where(is_live, spreads, 1.0))
        unit_exponents = shifts - powers
    means = coding.matrix.times(summary.sums)[0, first:] / summary.total_weight
    of_summary = np.ldexp(_reach(columns, summary.error_bound / root), -shifts)
    gram = StandardGram(
        summary=summary,
        matrix=np.ascontiguousarray(products[:-1, :-1]),
        cross=products[-1:, :-1].copy(),
        totals=products[-1, -1:].copy(),
        means=np.ldexp(means, -shifts) * first,
        is_live=is_live,
        shifts=shifts,
        exponents=exponents,
        rounding=np.hypot(of_summary, math.sqrt(EPSILON)) * is_live,
        units=units[:-1],
        unit_exponents=unit_exponents[:-1],
    )
    vars(gram).update(coding=coding, moments=moments)
    return gram


def _model_columns(coding: Coding, centred: bool) -> dd.Sparse:
    """The columns but the intercept, and the target. If `centred`, without their constants."""
    matrix = coding.matrix.take(np.arange(int(coding.basis.plan.intercept), coding.size + 1))
    return matrix._replace(values=matrix.values * (matrix.indices > 0)) if centred else matrix


def _moments(summary: Summary, centred: bool) -> DoubleDouble:
    """G / Σw. If `centred`, each row loses its column's mean times the first row."""
    sums, size = summary.sums, summary.basis.size
    inverse = dd.divide(dd.promote(np.ones(size)), sums[:, :1].repeat(size, axis=1))
    means = dd.multiply(sums, inverse) * centred
    values = np.stack([-dd.multiply(means, inverse), inverse], axis=2).reshape(2, -1)
    indices = np.outer(np.arange(size), [0, 1]).ravel()
    moments = dd.Sparse(2 * np.arange(size + 1), indices, values).times(summary.gram())
    if centred:
        moments[:, 0] = 0
        moments[:, :, 0] = 0
    return moments


def _products(columns: dd.Sparse, moments: DoubleDouble) -> Array:
    return columns.times(columns.times(moments).swapaxes(1, 2))[0].copy()


def _scaled(matrix: dd.Sparse, factors: Array) -> dd.Sparse:
    return matrix._replace(values=matrix.values * factors[matrix.row_of_entries()])


def _reach(matrix: dd.Sparse, sizes: Array) -> Array:
    """Σᵢ abs(matrix[j, i]) sizes[i], for each row."""
    terms = abs(matrix.values[0]) * sizes[matrix.indices]
    return np.bincount(matrix.row_of_entries(), terms, matrix.n_rows)
