"""Predictions for new rows. One bad row never spoils the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.design import Basis, Numeric, Rows
from lineal.design.screening import incomplete
from lineal.design.splines import beyond_ends
from lineal.design.tiles import UNSEEN, combine_columns, level_codes, tiles
from lineal.errors import UnavailableError
from lineal.inference import Covariance, statistics
from lineal.kernels import Array
from lineal.solvers import Solution

STATUSES = ("ok", "missing", "unseen_level", "not_estimable")
OK, MISSING, UNSEEN_LEVEL, NOT_ESTIMABLE = range(4)

Interval = Literal["confidence", "prediction"] | None


class Predicted(NamedTuple):
    """One entry for each row. `values` is NaN unless `status` is OK."""

    values: Array
    status: Array
    margin: Array | None = None
    """Half the width of the interval."""
    extrapolated: Array | None = None


@dataclass(frozen=True)
class Predictor:
    """Computes predictions, or with `residuals` the response less those."""

    solution: Solution
    covariance: Covariance
    residuals: bool = False
    interval: Interval = None
    level: float = 0.95
    with_range: bool = False

    def __post_init__(self) -> None:
        if self.interval and self.solution.absorbed:
            raise UnavailableError(
                "An interval needs the errors of the absorbed effects, which are not computed. "
                "Write the factors as terms, C(...), to have one."
            )

    def __call__(self, rows: Rows) -> Predicted:
        solution, basis = self.solution, self.solution.coding.basis
        codes = list(map(level_codes, rows.categories, basis.levels))
        status = np.zeros(rows.count, dtype=np.int8)
        for code in codes:
            status[code == UNSEEN] = UNSEEN_LEVEL
        absorbed = solution.absorbed
        levels = absorbed.codes(rows) if absorbed else []
        for code in levels:
            status[code < 0] = UNSEEN_LEVEL
        if (lacking := incomplete(rows)) is not None:
            status[lacking] = MISSING
        codes = [np.maximum(code, 0) for code in codes]

        # Rows without an answer go through the same arithmetic, and are blanked afterwards.
        with np.errstate(all="ignore"):
            vector = solution.residual[0] if self.residuals else solution.fitted
            values, effects = combine_columns(basis, rows, vector, codes), None
            if absorbed is not None and absorbed.effects is not None:
                effects = absorbed.summed(absorbed.effects, levels)
                values += -effects[:, 0] if self.residuals else effects[:, 0]
                status[(status == OK) & ~absorbed.estimable(levels)] = NOT_ESTIMABLE
            values = np.ldexp(values, solution.exponent)
            if np.isnan(solution.coef).any():
                status[(status == OK) & ~self._estimable(rows, codes, effects)] = NOT_ESTIMABLE
            status[(status == OK) & ~np.isfinite(values)] = NOT_ESTIMABLE
            values[status != OK] = np.nan
            margin = self._margins(rows, codes) if self.interval else None
        return Predicted(values, status, margin, _outside(basis, rows) if self.with_range else None)

    def _estimable(self, rows: Rows, codes: Sequence[Array], effects: Array | None = None) -> Array:
        """Whether each row keeps the relations that made terms redundant in the training rows.

        `effects` has each row's share of `Absorbed.effects`.
        """
        factorization, summary = self.solution.factorization, self.solution.summary
        assert factorization is not None and summary is not None
        null = np.ascontiguousarray(factorization.remainders[~factorization.kept].T)
        sizes = abs(null) * max(1e-10, 10 * summary.plan.precisions.max())
        # Every multiplier carries some rounding, except where a column was just constant.
        sizes += 1e-13 * (summary.norms @ abs(null) > 0)
        # Any one training row may carry most of the rounding that the rank rule allowed.
        allowed = factorization.noise @ abs(null) * (10 / summary.total_weight**0.5)
        allowed += np.sqrt(
            factorization.norms[~factorization.kept] * summary.n / summary.total_weight
        )
        if effects is not None:
            allowed += 1e-8 * summary.raw_norms[1:] @ abs(null[1:]) / summary.total_weight**0.5
        found = []
        for tile in tiles(summary.basis, rows, null.shape[1], codes):
            left = tile.times(null) - (0 if effects is None else effects[tile.window, 1:])
            found.append(
                (abs(left) <= allowed + replace(tile, z=abs(tile.z)).times(sizes)).all(axis=1)
            )
        return np.concatenate(found)

    def _margins(self, rows: Rows, codes: Sequence[Array]) -> Array:
        """t √(qᵀ meat q), plus σ² / w under the root for a new observation."""
        solution, basis = self.solution, self.solution.coding.basis
        factorization = statistics.checked_factorization(solution, "intervals")
        variances = np.concatenate(
            [
                self.covariance.variances(solution, tile.times(factorization.orthonormal).T)
                for tile in tiles(basis, rows, factorization.rank, codes)
            ]
        )
        if self.interval == "prediction":
            weights = (
                1.0 if rows.weights is None else np.where(rows.weights > 0, rows.weights, np.nan)
            )
            variances += statistics.error_variance(solution) / (
                weights * basis.packing.weight_scale
            )
        if factorization.rank < solution.coding.size and not np.isnan(solution.coef).any():
            variances[~self._estimable(rows, codes)] = np.nan
        multiple = statistics.t_quantile(self.level, self.covariance.df(solution))
        return np.ldexp(multiple * np.sqrt(variances), solution.exponent)


def _outside(basis: Basis, rows: Rows) -> Array:
    """Whether any predictor of each row is outside its range in the training rows."""
    plan, low, high = basis.plan, basis.low.copy(), basis.high.copy()
    if plan.offsets:
        factorization = (factor for term in plan.terms for factor in term.factors)
        only_offsets = list(
            {*plan.offsets} - {f.variable for f in factorization if isinstance(f, Numeric)}
        )
        low[only_offsets], high[only_offsets] = -np.inf, np.inf
    splines = {spline.first: spline for spline in plan.splines}
    outside, first = np.zeros(rows.count, dtype=bool), 0
    for array in rows.values:
        own = slice(first, first := first + (array.shape[1] if array.ndim == 2 else 1))
        if own.start in splines:
            outside |= beyond_ends(splines[own.start], array)
        elif isinstance(array, np.ndarray):
            columns = array.reshape(rows.count, -1)
            outside |= ((columns < low[own]) | (columns > high[own])).any(axis=1)
        else:
            outside |= _sparse_outside(array, low[own], high[own])
    return outside


def _sparse_outside(matrix: Any, low: Array, high: Array) -> Array:
    rows, count = matrix.tocoo().row, matrix.shape[0]
    beyond = (matrix.data < low[matrix.indices]) | (matrix.data > high[matrix.indices])
    never_zero = (low > 0) | (high < 0)
    stored = np.bincount(rows, never_zero[matrix.indices], count)
    return (np.bincount(rows, beyond, count) > 0) | (stored < never_zero.sum())
