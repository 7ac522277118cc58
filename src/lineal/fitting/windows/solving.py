"""Fits given windows of sorted rows: all together, and then the doubtful ones as `fit` would."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Labels, RowCounts, Rows, Selection
from lineal.errors import LinealError
from lineal.fitting.options import Options
from lineal.fitting.single import fit_model
from lineal.fitting.windows.separating import solve_separated
from lineal.fitting.windows.terms import WindowTerms
from lineal.kernels import Array, dd
from lineal.kernels.windows import Series, WindowFits, Windows, WindowScaling, solve_windows
from lineal.model import fit_status
from lineal.model.prediction import Predictor
from lineal.passes import PastRows, Running
from lineal.solvers import Problem
from lineal.solvers.penalized.penalties import L2

STATUSES = ("ok", "aliased", "no_residual_df", "too_few_rows", "refused")
OK, ALIASED, NO_RESIDUAL_DF, TOO_FEW_ROWS, REFUSED = range(len(STATUSES))
assert STATUSES[:TOO_FEW_ROWS] == fit_status.STATUSES[:TOO_FEW_ROWS]


_FARTHEST_EXPONENT = 600
"""Past units of 2 to this power a result might overflow, so each window is left to `fit`."""
_MANY_DOUBTFUL = 4
_LEAST_FLOAT = 5e-324
"""A weight that underflows becomes this, so that its row still counts."""


class SortedRows(NamedTuple):
    """Rows in the windows' order."""

    values: list[Array]
    codes: list[Array]
    """Positions in the levels of each category; -1 for a label that no usable row has."""
    weights: Array
    """Boolean, for an unweighted fit."""
    refused: Array


class WindowAnswers(NamedTuple):
    """For each window, apart from `forecast`, which is for each row."""

    n: Array
    table: Array
    """As in `WindowFits`."""
    status: Array
    forecast: Array


@dataclass
class WindowSolver:
    """Fits one set of windows after another, and keeps the first error that refused one."""

    terms: WindowTerms
    options: Options
    penalty: L2 | None
    least: int
    """The usable rows that a window needs."""
    refusal: LinealError | None = None
    fewest_digits: float = 15.0
    """Of any window's coefficients. Only one that is fitted alone can have fewer than ten."""

    def __call__(
        self, rows: SortedRows, starts: Array, ends: Array, aheads: Array
    ) -> WindowAnswers:
        """Window i is fitted to rows ``starts[i]:ends[i]``, and forecasts ``ends[i]:aheads[i]``."""

        def count(marked: Array) -> Array:
            """How many of each window's rows are marked."""
            before = np.zeros(len(marked) + 1, dtype=np.int64)
            np.cumsum(marked, out=before[1:])
            return before[ends] - before[starts]

        terms = self.terms
        usable = rows.weights > 0
        n = ends - starts if usable.all() else count(usable)
        status = (n < self.least) * np.uint8(TOO_FEW_ROWS)
        if rows.refused.any():
            status[count(rows.refused) > 0] = REFUSED
        # For each category: whether each window has each level.
        present = [
            np.column_stack([count(usable & (codes == i)) > 0 for i in range(len(levels))])
            for codes, levels in zip(rows.codes, terms.levels, strict=True)
        ]
        skipped = terms.skipped(present) if present else None
        left_to_fit = self._refuse_without_reference(present, status)
        counts = np.where(status == OK, n, 0.0)
        counts[left_to_fit] = 0  # The kernel leaves a window without a count in doubt.

        windows = Windows(starts, ends, aheads, counts, skipped)
        solved = self._together(rows, windows)
        pending = status == OK
        doubtful = np.flatnonzero(pending & (solved.ranks < 0))
        if self.penalty is None:
            status[pending & (solved.ranks < len(terms.names))] = ALIASED
            status[pending & (counts <= solved.ranks)] = NO_RESIDUAL_DF
        for w in doubtful.tolist():
            status[w] = self._alone(rows, windows, w, solved)
        if skipped is not None:
            status[(status == OK) & skipped.any(axis=1)] = ALIASED
            solved.table[: len(terms.names)][skipped.T] = np.nan
            self._blank_new_levels(rows, windows, present, solved.forecast)
        solved.forecast[np.isinf(solved.forecast)] = np.nan
        return WindowAnswers(n, solved.table, status, solved.forecast)

    def _refuse_without_reference(self, present: list[Array], status: Array) -> list[int]:
        """Marks as refused the windows that lack a reference level which the formula names.

        The first for each category is spared and returned, so that `fit` can say what is wrong.
        """
        coding = self.terms.coding
        spared = []
        for category, has, level in zip(
            coding.basis.plan.categories, present, coding.references, strict=True
        ):
            if category.reference and level is not None:
                lacking = np.flatnonzero(~has[:, level] & (status == OK))
                status[lacking[1:]] = REFUSED
                spared += lacking[:1].tolist()
        return spared

    def _together(self, rows: SortedRows, windows: Windows) -> WindowFits:
        """The kernel's answers for all the windows, from variables scaled to about 1."""
        plan = self.terms.coding.basis.plan
        columns = self.terms.columns
        *predictors, target = rows.values
        indicators = [(rows.codes[c] == i).astype(np.float64) for c, i in self.terms.indicators]
        with np.errstate(all="ignore"):  # what overflows is left in doubt
            rounded_off = None
            if plan.offsets:
                offset = dd.total(dd.promote(np.array([predictors[v] for v in plan.offsets])))
                target, rounded_off = dd.add(dd.promote(target), -offset)
            values = [*predictors, *indicators, target]
            # The last exponent is for the -1 that pads a column's factors.
            exponents = np.array([_typical_exponent(x) for x in values] + [0])
            scales = np.ldexp(1.0, -exponents[:-1])
            weights, weight_exponent = _scaled_weights(rows.weights)
            of_columns = exponents[columns.factors].sum(axis=1)
            of_target = of_columns[-1]
            units = np.append(of_target - of_columns[:-1], of_target + weight_exponent // 2)
            if abs(units).max() > _FARTHEST_EXPONENT:
                windows = windows._replace(counts=np.zeros(len(windows.counts)))
            rest = None if rounded_off is None else rounded_off * scales[-1]
            scaling = WindowScaling(
                scales=scales,
                units=np.ldexp(1.0, units),
                ridge=self._ridge(of_columns),
                standardize=bool(self.penalty and self.penalty.standardize),
            )
            series = Series(values, rest, weights)
            solved = solve_windows(series, windows, columns, scaling, self.options.running.threads)
            self._settle_collinear(solved, series, windows, scaling)
            if plan.offsets:
                solved.forecast[:] += offset[0]
        return solved

    def _settle_collinear(
        self, solved: WindowFits, series: Series, windows: Windows, scaling: WindowScaling
    ) -> None:
        """Gives many doubtful windows a second try together, before each is fitted alone."""
        doubtful = np.flatnonzero((solved.ranks < 0) & (windows.counts > 0))
        if len(doubtful) < _MANY_DOUBTFUL:
            return
        some = Windows._make(None if each is None else each[doubtful] for each in windows)
        threads = self.options.running.threads
        again = solve_separated(series, some, self.terms.columns, scaling, threads)
        if again is not None:  # Any that are still in doubt will be written over.
            solved.table[:, doubtful] = again.table
            solved.ranks[doubtful] = again.ranks
            np.copyto(solved.forecast, again.forecast, where=~np.isnan(again.forecast))

    def _ridge(self, exponents: Array) -> Array | None:
        """The penalty on each column, once that is divided by 2 to its exponent."""
        if self.penalty is None:
            return None
        alphas = np.full(len(exponents), self.penalty.alpha)
        return alphas if self.penalty.standardize else np.ldexp(alphas, -2 * exponents)

    def _alone(self, rows: SortedRows, windows: Windows, w: int, solved: WindowFits) -> int:
        """Puts the ordinary fit to one window in place of what was solved. Returns its status."""
        start = windows.starts[w]
        end = windows.ends[w]
        ahead = windows.aheads[w]
        usable = np.flatnonzero(rows.weights[start:end]) + start
        at_rows = slice(start, end) if len(usable) == end - start else usable
        own = self._take(rows, at_rows, to_fit=True)
        plan = self.terms.coding.basis.plan
        passes = PastRows(plan, Selection(), Running(1), RowCounts(own.count), lambda: iter([own]))
        column = solved.table[:, w]
        column[:] = np.nan
        solved.forecast[end:ahead] = np.nan
        try:
            model = fit_model(Problem(passes, extended=True), self.options.solver)
        except LinealError as error:
            self.refusal = self.refusal or type(error)(*error.args)
            return REFUSED
        self.fewest_digits = min(self.fewest_digits, model.solution.digits or 0)
        names = self.terms.names
        at = np.array([names.index(name) for name in model.estimates.names])
        column[at] = model.estimates.values
        column[-2] = model.statistics.r2
        if model.estimates.has_errors:
            column[at + len(names)] = model.se
            column[-1] = model.statistics.sigma
        if ahead > end:
            following = self._take(rows, slice(end, ahead), to_fit=False)
            predictor = Predictor(model.solution, model.covariance)
            solved.forecast[end:ahead] = predictor(following).values
        return fit_status.status_of(model)

    def _take(self, rows: SortedRows, at: Array | slice, to_fit: bool) -> Rows:
        """Some of the rows. Only those that are `to_fit` have their response and weights."""
        levels = map(pl.Series, self.terms.levels)
        labels = tuple(Labels(codes[at], next(levels)) for codes in rows.codes)
        weights = rows.weights[at]
        is_weighted = to_fit and weights.dtype != bool
        values = tuple(x[at] for x in (rows.values if to_fit else rows.values[:-1]))
        return Rows(values, len(weights), labels, weights if is_weighted else None)

    @staticmethod
    def _blank_new_levels(
        rows: SortedRows, windows: Windows, present: list[Array], forecast: Array
    ) -> None:
        """Takes away the forecast of each row whose level its window lacks."""
        at = np.flatnonzero(~np.isnan(forecast))
        owners = windows.ends.searchsorted(at, "right") - 1
        for codes, has in zip(rows.codes, present, strict=True):
            forecast[at[(codes[at] < 0) | ~has[owners, codes[at]]]] = np.nan


def _scaled_weights(weights: Array) -> tuple[Array | None, int]:
    """The weights over 2 to an even power that brings them to about 1, and that power."""
    if weights.dtype == bool:
        return None if weights.all() else weights.astype(np.float64), 0
    exponent = _typical_exponent(weights) // 2 * 2
    return np.maximum(np.ldexp(weights, -exponent), (weights > 0) * _LEAST_FLOAT), exponent


def _typical_exponent(values: Array) -> int:
    """That of a median value, which no outlier moves. Any within 100 or so would serve as well."""
    for sample in (values[:: 1 + len(values) // 128], values):
        if len(sizes := abs(sample[np.isfinite(sample) & (sample != 0)])):
            return max(math.frexp(np.sort(sizes)[len(sizes) // 2])[1], -1000)
    return 0
