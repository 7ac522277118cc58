"""`Predictor`: a model's predictions for one batch of rows. A bad row never spoils the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.design import Basis, Numeric, Rows
from lineal.design.screening import incomplete
from lineal.design.splines import beyond_ends
from lineal.design.tiles import UNSEEN, combine_columns, level_codes, tiles
from lineal.inference import Covariance, statistics
from lineal.kernels import Array
from lineal.kinds import Feature, level_effects, require
from lineal.kinds.base import RandomEffects, RowEffects
from lineal.kinds.registry import random_effects
from lineal.model.relations import relations_of
from lineal.model.unseen import averaged_codes, with_average_levels
from lineal.solvers import Solution

STATUSES = ("ok", "missing", "unseen_level", "not_estimable")
OK, MISSING, UNSEEN_LEVEL, NOT_ESTIMABLE = range(4)
NEW_LEVEL = "new_level"
"""What a frame says in place of ``ok``, of a row whose level has no effect of its own."""


Interval = Literal["confidence", "prediction", "conformal"] | None


class Predicted(NamedTuple):
    """One entry for each row. `values` is NaN unless `status` is OK."""

    values: Array
    status: Array
    margin: Array | None = None
    """Half the width of the interval."""
    extrapolated: Array | None = None
    offsets: Array | None = None
    """In place of a margin, for an interval that is lopsided: what each limit adds."""
    is_new: Array | None = None
    """Which rows have a level whose effect is not known, and was taken as the average."""
    is_averaged: Array | None = None
    """Those among them that have no interval, since the level is not one of a random factor."""

    @property
    def limits(self) -> tuple[Array, Array] | None:
        if self.offsets is not None:
            return self.values + self.offsets[:, 0], self.values + self.offsets[:, 1]
        if self.margin is None:
            return None
        return self.values - self.margin, self.values + self.margin


@dataclass(frozen=True)
class Predictor:
    """Computes predictions, or with `residuals` the response less those.

    An `interval` at this `level` is for the mean of such rows, or for one new observation. A mixed
    fit adds its levels' effects if the rows carry their labels, and else predicts the population.
    """

    solution: Solution
    covariance: Covariance
    residuals: bool = False
    interval: Interval = None
    level: float = 0.95
    with_range: bool = False
    """Whether to say which rows are extrapolated."""
    averages_unseen: bool = False
    """Whether a new level takes the average effect. Its row then has no interval."""

    def __post_init__(self) -> None:
        if self.interval:
            require(Feature.INTERVALS, self.solution)
        if self.interval == "prediction":
            require(Feature.NORMAL_ERRORS, self.solution, "a prediction interval")

    def __call__(self, rows: Rows) -> Predicted:
        solution = self.solution
        basis = solution.coding.basis
        codes = list(map(level_codes, rows.categories, basis.levels))
        effects = level_effects(solution).of_rows(rows)
        status = np.zeros(rows.count, dtype=np.int8)
        for code in codes:
            status[code == UNSEEN] = UNSEEN_LEVEL
        if effects is not None:
            status[~effects.is_seen] = UNSEEN_LEVEL
        if (lacking := incomplete(rows)) is not None:
            status[lacking] = MISSING
        as_read = codes
        codes = [np.maximum(code, 0) for code in codes]

        random = random_effects(solution)
        groups = random.codes(rows) if random else []

        def require_of_rows(condition: Array) -> None:
            status[(status == OK) & ~condition] = NOT_ESTIMABLE

        # Rows without an answer go through the same arithmetic, and are blanked afterwards.
        with np.errstate(all="ignore"):
            vector = solution.residual[0] if self.residuals else solution.fitted
            values = combine_columns(basis, rows, vector, codes)
            if effects is not None:
                values += -effects.values if self.residuals else effects.values
                require_of_rows(effects.is_estimable)
            if random and rows.absorbed:
                of_levels = _of_random_levels(random, groups, random.columns, basis, rows, codes)
                values += -of_levels if self.residuals else of_levels
            is_averaged = (status == UNSEEN_LEVEL) & self.averages_unseen
            if is_averaged.any():
                at = np.flatnonzero(is_averaged)
                values[at] = self._averaged(vector, rows.take(at), [own[at] for own in as_read])
            values = np.ldexp(values, solution.exponent)
            if np.isnan(solution.coef).any():
                require_of_rows(self._estimable(rows, codes, effects))
            status[is_averaged] = OK
            require_of_rows(np.isfinite(values))
            values[status != OK] = np.nan
            margin = self._margins(rows, codes, groups) if self.interval else None
        if margin is not None:
            margin[is_averaged] = np.nan
        is_new = np.min(groups, axis=0) < 0 if groups and rows.absorbed else None
        if is_averaged.any():
            is_new = is_averaged if is_new is None else is_new | is_averaged
        return Predicted(
            values=values,
            status=status,
            margin=margin,
            extrapolated=_outside(basis, rows) if self.with_range else None,
            is_new=is_new,
            is_averaged=is_averaged,
        )

    def _averaged(self, vector: Array, rows: Rows, codes: Sequence[Array]) -> Array:
        """The terms and the levels' effects of rows that have a new level, in solved units.

        It is NaN for a row whose value would depend on which redundant term was left out.
        """
        solution = self.solution
        effects = level_effects(solution)
        basis, longer = with_average_levels(solution, vector)
        codes = averaged_codes(basis, codes)
        values = combine_columns(basis, rows, longer, codes)
        of_levels = effects.averaged(rows)
        if (random := random_effects(solution)) and rows.absorbed:
            # A random term may have the category too, as in (g | shop).
            columns = [with_average_levels(solution, each)[1] for each in random.columns]
            groups = random.codes(rows)
            of_levels = of_levels + _of_random_levels(random, groups, columns, basis, rows, codes)
        values += -of_levels if self.residuals else of_levels
        if np.isnan(solution.coef).any():
            relations = relations_of(solution, has_effects=bool(effects.factors))
            relations = relations._replace(
                vectors=with_average_levels(solution, relations.vectors)[1],
                shares=with_average_levels(solution, relations.shares)[1],
            )
            of_effects = effects.averaged_on_relations(rows, relations.allowed)
            values[~relations.kept_by(basis, rows, codes, of_effects)] = np.nan
        return values

    def _estimable(
        self, rows: Rows, codes: Sequence[Array], effects: RowEffects | None = None
    ) -> Array:
        """Whether each row keeps the relations that made terms redundant in the training rows."""
        relations = relations_of(self.solution, has_effects=effects is not None)
        of_effects = None if effects is None else effects.on_relations
        return relations.kept_by(self.solution.coding.basis, rows, codes, of_effects)

    def _margins(self, rows: Rows, codes: Sequence[Array], groups: list[Array]) -> Array:
        """t √(qᵀ meat q), plus σ² / w under the root for a new observation."""
        solution, covariance = self.solution, self.covariance
        basis = solution.coding.basis
        factorization = statistics.checked_factorization(solution, "intervals")
        of_row = np.zeros(rows.count)
        if self.interval == "prediction":
            weights: Array | float = 1.0
            if rows.weights is not None:
                weights = np.where(rows.weights > 0, rows.weights, np.nan)
            of_row += statistics.error_variance(solution) / (weights * basis.packing.weight_scale)
        random = random_effects(solution)
        variances = np.empty(rows.count)
        dfs = []
        for tile in tiles(basis, rows, factorization.rank, codes):
            directions = tile.times(factorization.orthonormal).T
            parts: list[tuple[Array, float]] = []
            if random:
                # The population's mean is of no level. Any other row is of one, if a new one.
                counts_new = bool(rows.absorbed) or self.interval == "prediction"
                shift, parts = random.doubt(tile, [own[tile.window] for own in groups], counts_new)
                directions = directions - shift
            of_terms = covariance.variances(solution, directions)
            df = covariance.df_along(solution, directions)
            variances[tile.window] = of_terms + of_row[tile.window] + sum(v for v, _ in parts)
            if random:
                of_residual = of_row[tile.window], statistics.df_resid(solution)
                df = _df_of_sum([(of_terms, df), of_residual, *parts])
            dfs.append(df)
        # A solution of least norm predicts any row, but only an estimable one has an error.
        if factorization.rank < solution.coding.size and not np.isnan(solution.coef).any():
            variances[~self._estimable(rows, codes)] = np.nan
        df = np.hstack(dfs) if np.ndim(dfs[0]) else dfs[0]
        multiples = statistics.t_multiples(self.level, df)
        return np.ldexp(multiples * np.sqrt(variances), solution.exponent)


def _of_random_levels(
    random: RandomEffects,
    groups: list[Array],
    columns: Sequence[Array],
    basis: Basis,
    rows: Rows,
    codes: Sequence[Array],
) -> Array:
    """What the random effects add to each row. `columns` are theirs, written in this `basis`."""
    values = np.empty(rows.count)
    for tile in tiles(basis, rows, codes=codes):
        of_tile = [tile.times(each) for each in columns]
        values[tile.window] = random.values(of_tile, [own[tile.window] for own in groups])
    return values


def _df_of_sum(parts: Sequence[tuple[Array, Any]]) -> Array:
    """Satterthwaite's degrees of freedom for a sum of variances, each with its own."""
    total = sum(variance for variance, _ in parts)
    shares = sum(np.nan_to_num((variance / total) ** 2 / df) for variance, df in parts)
    return 1 / np.maximum(shares, 1e-12)


def _outside(basis: Basis, rows: Rows) -> Array:
    """Whether any predictor of each row is outside its range in the training rows."""
    plan = basis.plan
    low, high = basis.low.copy(), basis.high.copy()
    if plan.offsets:  # An offset's coefficient is known, so it has no range to leave.
        factors = (factor for term in plan.terms for factor in term.factors)
        in_terms = {factor.variable for factor in factors if isinstance(factor, Numeric)}
        only_offsets = list(set(plan.offsets) - in_terms)
        low[only_offsets] = -np.inf
        high[only_offsets] = np.inf
    splines = {spline.first: spline for spline in plan.splines}
    outside = np.zeros(rows.count, dtype=bool)
    first = 0
    for array in rows.values:
        own = slice(first, first + (array.shape[1] if array.ndim == 2 else 1))
        if first in splines:
            outside |= beyond_ends(splines[first], array)
        elif isinstance(array, np.ndarray):
            columns = array.reshape(rows.count, -1)
            outside |= ((columns < low[own]) | (columns > high[own])).any(axis=1)
        else:
            outside |= _sparse_outside(array, low[own], high[own])
        first = own.stop
    return outside


def _sparse_outside(matrix: Any, low: Array, high: Array) -> Array:
    """A row is outside by an entry that it stores, or by a 0 in a column that never had one."""
    rows = matrix.tocoo().row
    count = matrix.shape[0]
    beyond = (matrix.data < low[matrix.indices]) | (matrix.data > high[matrix.indices])
    never_zero = (low > 0) | (high < 0)
    stored = np.bincount(rows, never_zero[matrix.indices], count)
    return (np.bincount(rows, beyond, count) > 0) | (stored < never_zero.sum())
