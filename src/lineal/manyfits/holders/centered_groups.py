"""The predictions and statistics of groups that are kept as sums, with no `Model` for any.

Coefficients in the user's units would lose digits here: for times near 1.7e9, the intercept and
the slope's term nearly cancel. So the groups are solved once more, each with its variables
measured from an origin among its own rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.design import Monomial, Rows
from lineal.design.screening import incomplete
from lineal.fitting.options import DEFAULT_LEVEL
from lineal.fitting.predicting.request import PredictionRequest
from lineal.inference.statistics import t_multiples
from lineal.kernels import Array
from lineal.kernels.group_solve import predict_groups, shifted_columns
from lineal.manyfits.holders.interface import IN_DOUBT
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, Predicted
from lineal.moments.grouped import GroupSums
from lineal.solvers import criteria
from lineal.solvers.direct.bulk import (
    GREATEST,
    LEAST,
    LOG_WEIGHTS,
    ORIGIN,
    RESPONSE,
    ROWS,
    SCALE,
    WEIGHT_EXPONENT,
    N,
    ScaledSolutions,
    monomials_of,
    padded,
    shiftable,
    solve_shifted,
)

_TILE_CELLS = 1_000_000
"""Intervals take a matrix for each row, so rows are taken about 8 MB of those at a time."""
_MOST_CANCELLED = 1e8
"""How far a variance's squared terms may exceed it. Past this, fewer than 12 digits are left."""
_CLEARLY_MOVED = 1e-4
"""A relative change in a value that is far beyond the rounding of float32 data."""


@dataclass(frozen=True)
class CenteredGroups:
    """Every group's least squares about its own origin. Nothing is solved until it is needed."""

    sums: GroupSums
    threads: int

    def predict(
        self, rows: Rows, members: Array, df: Array, request: PredictionRequest
    ) -> Predicted:
        """What each row's own `Predictor` would give, or else the status `IN_DOUBT`.

        `members` has each row's group, and `df` each group's residual degrees of freedom.
        """
        values = [np.ascontiguousarray(column, dtype=np.float64) for column in rows.values]
        fit = predict_groups(values, members, self._table, self._factors, self.threads)
        status = np.zeros(rows.count, dtype=np.int8)

        margin = None
        if request.interval:
            variances, is_doubtful = self._scaled_variances(values, members)
            status[is_doubtful] = IN_DOUBT
            with np.errstate(all="ignore"):
                if request.interval == "prediction":
                    variances += self._scaled_error_variances(members, rows.weights)
                multiples = t_multiples(request.level or DEFAULT_LEVEL, df) / np.sqrt(df)
                margin = multiples[members] * np.sqrt(variances)

        unanswered = np.flatnonzero(~np.isfinite(fit))
        if len(unanswered):
            status[unanswered] = self._why_unanswered(rows.take(unanswered), members[unanswered])
        lacking = incomplete(rows)
        if lacking is not None:
            status[lacking] = MISSING
        if status.any():
            fit[status != OK] = np.nan
        extrapolated = self._is_outside(values, members) if request.with_range else None
        return Predicted(values=fit, status=status, margin=margin, extrapolated=extrapolated)

    def sigmas(self, members: Array, df: Array) -> Array:
        """The residual standard errors of these groups, whose degrees of freedom are `df`."""
        rss = self._solved.squares[members, 0]
        with np.errstate(all="ignore"):
            variance = np.where(df > 0, rss / df, np.nan)
            return np.ldexp(np.sqrt(variance), self._exponents(members) // 2)

    def statistics(self, members: Array, ranks: Array) -> dict[str, Array]:
        """By the formulas of `inference.statistics`, for these groups at once."""
        from scipy.special import fdtrc

        rss, ess = self._solved.squares[members].T
        n = self.sums.counts[members, N]
        log_weights = self.sums.weighing[members, LOG_WEIGHTS]
        exponents = self._exponents(members)
        intercept = int(self.sums.plan.intercept)
        df_resid = n - ranks
        df_model = ranks - intercept
        parameters = ranks + 1  # the variance is one too
        with np.errstate(all="ignore"):
            variance = np.where(df_resid > 0, rss / df_resid, np.nan)
            f = np.where(df_model > 0, ess / df_model / variance, np.nan)
            log_variance = np.log(rss / n) + exponents * math.log(2)
            loglik = (log_weights - n * (math.log(math.tau) + 1 + log_variance)) / 2
            return {
                "n": n,
                "rank": ranks,
                "df_resid": df_resid,
                "rss": np.ldexp(rss, exponents),
                "sigma": self.sigmas(members, df_resid),
                "r2": ess / (ess + rss),
                "adj_r2": 1 - variance * (n - intercept) / (ess + rss),
                "f": f,
                "f_p": fdtrc(df_model, df_resid, f),
                "loglik": loglik,
                "aic": criteria.aic(loglik, parameters),
                "bic": criteria.bic(loglik, parameters, n),
            }

    # The groups, solved again

    @cached_property
    def _terms(self) -> list[Monomial]:
        """The model's columns."""
        return monomials_of(self.sums)[:-1]

    @cached_property
    def _offsets(self) -> list[Monomial]:
        return [(variable,) for variable in self.sums.plan.offsets]

    @cached_property
    def _shifted(self) -> set[int]:
        """The variables that are measured from each group's origin."""
        return shiftable([*monomials_of(self.sums), *self._offsets])

    def _solve(self, *, whiten: bool) -> ScaledSolutions:
        last_with_rows = int(np.flatnonzero(self.sums.counts[:, ROWS]).max(initial=0))
        return solve_shifted(
            self.sums, last_with_rows + 1, self._shifted, threads=self.threads, whiten=whiten
        )

    @cached_property
    def _solved(self) -> ScaledSolutions:
        return self._solve(whiten=False)

    def _exponents(self, members: Array | slice) -> Array:
        """The power of two that brings each group's sums of squares to the user's units."""
        of_response = 1 - np.frexp(self.sums.frames[members, SCALE, RESPONSE])[1]
        of_weights = self.sums.weighing[members, WEIGHT_EXPONENT].astype(np.int32)
        return 2 * of_response + of_weights

    # Predictions

    @cached_property
    def _factors(self) -> Array:
        """The variables of each column. An offset is one more column, whose coefficient is 1."""
        return padded([*self._terms, *self._offsets])

    @cached_property
    def _table(self) -> Array:
        """For each group, the origins, coefficients, constant and size for `predict_groups`."""
        count = len(self._solved.coef)
        frames = self.sums.frames[:count]
        is_shifted = np.isin(np.arange(len(self.sums.plan.variables)), list(self._shifted))
        origins = frames[:, ORIGIN] * is_shifted
        with np.errstate(all="ignore"):
            coef = self._solved.coef * self._solved.units
        coef_of_offsets = np.ones((count, len(self._offsets)))
        response_size = np.maximum(-frames[:, LEAST, RESPONSE], frames[:, GREATEST, RESPONSE])
        parts = [origins[:, :-1], coef, coef_of_offsets, origins[:, RESPONSE], response_size]
        return np.ascontiguousarray(np.column_stack(parts))

    def _why_unanswered(self, rows: Rows, members: Array) -> Array:
        """`NOT_ESTIMABLE` if a term was constant in the row's group, and now clearly is not.

        Any other cause takes the group's own model to tell.
        """
        has_moved = np.zeros(rows.count, dtype=bool)
        if self.sums.plan.intercept:
            for variable in (term[0] for term in self._terms if len(term) == 1):
                least = self.sums.frames[members, LEAST, variable]
                was_constant = least == self.sums.frames[members, GREATEST, variable]
                is_same = np.isclose(rows.values[variable], least, rtol=_CLEARLY_MOVED, atol=0)
                has_moved |= was_constant & ~is_same
        return np.where(has_moved, NOT_ESTIMABLE, IN_DOUBT)

    def _is_outside(self, values: list[Array], members: Array) -> Array:
        """Whether any predictor of each row is outside its range in the row's group."""
        outside = np.zeros(len(members), dtype=bool)
        for variable in {variable for term in self._terms for variable in term}:
            # Looking up in a contiguous copy is quicker than in the strided original.
            least = self.sums.frames[:, LEAST, variable].copy().take(members)
            greatest = self.sums.frames[:, GREATEST, variable].copy().take(members)
            outside |= (values[variable] < least) | (values[variable] > greatest)
        return outside

    # Intervals. A variance is *scaled* if it has RSS in the place of sigma² = RSS / df.

    @cached_property
    def _whitening(self) -> Array:
        """For each group, W with ‖W z‖² = zᵀ (XᵀX)⁻¹ z RSS, in the user's units."""
        solved = self._solve(whiten=True)
        with np.errstate(all="ignore"):
            column_scales = solved.units * np.sqrt(solved.squares[:, :1])
            return solved.whitening * column_scales[:, None]

    def _scaled_variances(self, values: list[Array], members: Array) -> tuple[Array, Array]:
        """‖W z‖² for each row's columns z, and whether too many of its digits have cancelled."""
        width = self._whitening.shape[1]
        tile_rows = 1 + _TILE_CELLS // width**2
        variances = np.empty(len(members))
        is_doubtful = np.empty(len(members), dtype=bool)
        with np.errstate(all="ignore"):
            for start in range(0, len(members), tile_rows):
                tile = slice(start, start + tile_rows)
                origins = self._table[members[tile], : len(values)].T
                z = shifted_columns([x[tile] for x in values], origins, self._factors[:width])
                products = self._whitening[members[tile]] * z.T[:, None]
                variances[tile] = (products.sum(axis=2) ** 2).sum(axis=1)
                uncancelled = (products**2).sum(axis=(1, 2))
                is_doubtful[tile] = uncancelled > _MOST_CANCELLED * variances[tile]
        return variances, is_doubtful

    def _scaled_error_variances(self, members: Array, weights: Array | None) -> Array:
        """RSS / w: what a new row's own error adds."""
        rss = self._solved.squares[:, 0]
        of_rows = np.ldexp(rss, self._exponents(slice(len(rss))))[members]
        return of_rows if weights is None else of_rows / np.where(weights > 0, weights, np.nan)
