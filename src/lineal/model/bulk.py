"""The predictions and statistics of groups that were solved together, with no `Model` for each."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.design import Rows
from lineal.design.screening import incomplete
from lineal.kernels import Array
from lineal.kernels.group_solve import Solved, predict_groups, shifted_columns
from lineal.model.collection import t_quantiles
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, Interval, Predicted
from lineal.moments.grouped import GroupSums
from lineal.solvers.direct.bulk import monomials_of, padded, shiftable, solve_shifted

IN_DOUBT = -1
"""The status of a row that is left to its group's own model."""
_TILE_CELLS = 1_000_000


@dataclass(frozen=True)
class BulkModels:
    """Each group is solved again about its own origin, where a prediction cancels no digits."""

    sums: GroupSums
    threads: int

    @cached_property
    def _shifted(self) -> set[int]:
        return shiftable([*monomials_of(self.sums), *((v,) for v in self.sums.plan.offsets)])

    def _solve(self, whiten: bool) -> tuple[Solved, Array]:
        count = int(np.flatnonzero(self.sums.counts[:, 0]).max(initial=0)) + 1
        return solve_shifted(self.sums, count, self._shifted, self.threads, whiten)

    @cached_property
    def _solved(self) -> tuple[Solved, Array]:
        return self._solve(whiten=False)

    @cached_property
    def _factors(self) -> Array:
        """An offset is one more column, whose coefficient is 1."""
        return padded([*monomials_of(self.sums)[:-1], *((v,) for v in self.sums.plan.offsets)])

    @cached_property
    def _table(self) -> Array:
        """As `predict_groups` takes it."""
        (solved, units), plan = self._solved, self.sums.plan
        frames = self.sums.frames[: len(units)]
        origins = frames[:, 0] * np.isin(np.arange(len(plan.variables)), list(self._shifted))
        size = np.maximum(-frames[:, 1, -1], frames[:, 2, -1])
        with np.errstate(all="ignore"):
            coef, offsets = solved.coef * units, np.ones((len(units), len(plan.offsets)))
        return np.ascontiguousarray(
            np.column_stack([origins[:, :-1], coef, offsets, origins[:, -1], size])
        )

    @cached_property
    def _whitening(self) -> Array:
        """For each group, W with ‖W z‖² = zᵀ (XᵀX)⁻¹ z RSS, in the user's units."""
        solved, units = self._solve(whiten=True)
        with np.errstate(all="ignore"):
            return solved.whitening * (units * np.sqrt(solved.squares[:, :1]))[:, None]

    def predict(
        self,
        rows: Rows,
        members: Array,
        df: Array,
        interval: Interval,
        level: float,
        with_range: bool,
    ) -> Predicted:
        """`members` has each row's group, and `df` each group's residual degrees of freedom."""
        values = [np.ascontiguousarray(x, dtype=np.float64) for x in rows.values]
        fit = predict_groups(values, members, self._table, self._factors, self.threads)
        status, margin = np.zeros(rows.count, dtype=np.int8), None
        if interval:
            margin = self._margins(values, members, df, level, interval, rows.weights)
            status[margin == -1] = IN_DOUBT
        if len(odd := np.flatnonzero(~np.isfinite(fit))):
            status[odd] = self._why_not(rows.take(odd), members[odd])
        if (lacking := incomplete(rows)) is not None:
            status[lacking] = MISSING
        if status.any():
            fit[status != OK] = np.nan
        return Predicted(
            fit, status, margin, self._outside(values, members) if with_range else None
        )

    def _why_not(self, rows: Rows, members: Array) -> Array:
        """A term that was constant in a group, and now clearly is not, leaves no doubt."""
        plan, moved = self.sums.plan, np.zeros(rows.count, dtype=bool)
        for monomial in monomials_of(self.sums)[:-1] if plan.intercept else ():
            if len(monomial) == 1:
                low, high = self.sums.frames[members, 1:3, monomial[0]].T
                moved |= (low == high) & ~np.isclose(rows.values[monomial[0]], low, 1e-4, 0)
        return np.where(moved, NOT_ESTIMABLE, IN_DOUBT)

    def _margins(
        self,
        values: list[Array],
        members: Array,
        df: Array,
        level: float,
        interval: Interval,
        weights: Array | None,
    ) -> Array:
        """As `Predictor` gives them; -1 where too many digits cancel."""
        squares, size = np.empty(len(members)), self._whitening.shape[1]
        with np.errstate(all="ignore"):
            for start in range(0, len(members), step := 1 + _TILE_CELLS // size**2):
                at = slice(start, start + step)
                origins = self._table[members[at], : len(values)].T
                z = shifted_columns([x[at] for x in values], origins, self._factors[:size])
                terms = self._whitening[members[at]] * z.T[:, None]
                found = (terms.sum(axis=2) ** 2).sum(axis=1)
                squares[at] = np.where((terms**2).sum(axis=(1, 2)) > 1e8 * found, -np.inf, found)
            if interval == "prediction":
                rss = self._sum_of_squares(self._solved[0].squares[:, 0], slice(len(self._table)))
                squares += rss[members] / (
                    1 if weights is None else np.where(weights > 0, weights, np.nan)
                )
            margins = (t_quantiles(level, df) / np.sqrt(df))[members] * np.sqrt(squares)
        return np.where(squares < 0, -1, margins)

    def _outside(self, values: list[Array], members: Array) -> Array:
        outside = np.zeros(len(members), dtype=bool)
        for v in {v for monomial in monomials_of(self.sums)[:-1] for v in monomial}:
            low, high = (self.sums.frames[:, end, v].copy().take(members) for end in (1, 2))
            outside |= (values[v] < low) | (values[v] > high)
        return outside

    def _exponents(self, members: Array | slice) -> Array:
        """The power of two that brings a sum of squares to the user's units."""
        response = 1 - np.frexp(self.sums.frames[members, 3, -1])[1]
        return 2 * response + self.sums.weighing[members, 0].astype(np.int32)

    def _sum_of_squares(self, solved: Array, members: Array | slice) -> Array:
        return np.ldexp(solved, self._exponents(members))

    def statistics(self, members: Array, ranks: Array) -> dict[str, Array]:
        """By the formulas of `inference.statistics`, for many groups at once."""
        from scipy.special import fdtrc

        (rss, ess), n = self._solved[0].squares[members].T, self.sums.counts[members, 1]
        first, exponents = self.sums.plan.intercept, self._exponents(members)
        with np.errstate(all="ignore"):
            variance, df_model = np.where(n > ranks, rss / (n - ranks), np.nan), ranks - first
            f = np.where(df_model > 0, ess / df_model / variance, np.nan)
            log_variance = np.log(rss / n) + exponents * math.log(2)
            loglik = (
                self.sums.weighing[members, 1] - n * (math.log(math.tau) + 1 + log_variance)
            ) / 2
            return {
                "n": n,
                "rank": ranks,
                "df_resid": n - ranks,
                "rss": self._sum_of_squares(rss, members),
                "sigma": np.ldexp(np.sqrt(variance), exponents // 2),
                "r2": ess / (ess + rss),
                "adj_r2": 1 - variance * (n - first) / (ess + rss),
                "f": f,
                "f_p": fdtrc(df_model, n - ranks, f),
                "loglik": loglik,
                "aic": 2 * (ranks + 1) - 2 * loglik,
                "bic": np.log(n) * (ranks + 1) - 2 * loglik,
            }
