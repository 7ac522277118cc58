"""The twin's solution of each window from its sums, with the tests of whether it can be trusted.

The native kernel has the same limits. A window that misses one is solved on its own instead.
"""

import numpy as np

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array
from lineal.kernels.cross_products import rounding
from lineal.kernels.elimination import eliminate, unmixed
from lineal.kernels.window_records import Columns, Series, Windows, WindowScaling
from lineal.kernels.window_sums import WindowSums, columns_at

_MARGIN = 1e10
"""How many times its bound on rounding a result must be, to have 10 digits."""
_CLEARANCE = 3
"""How many times the limit of the rank rule a remainder must be, to be surely kept."""
_LEAST_PIVOT = 1e-200
_MOST_PIVOT = 1e200
"""Within these, the low part of a double-double neither underflows nor overflows."""
_DATA_ROUNDING = 4e-16
"""A residual within this share of its terms is only the float64 rounding of the data."""
_NEGLIGIBLE = 1e-14
_NEGLIGIBLE_IF_ZERO = 1e-8
"""A column whose part of the target is below this share needs no digits of its own."""
_RELATION_SLACK = 1e-10
_MIX_ROUNDING = 1e-13
"""A new row obeys a redundant column's relation if it misses by no more than these shares: of the
relation's terms, and of the sizes that its coefficients were computed from."""


def solve_sums(
    sums: WindowSums,
    series: Series,
    windows: Windows,
    columns: Columns,
    scaling: WindowScaling,
    *,
    forecast: Array,
) -> tuple[Array, Array]:
    """The `table` and `ranks` of these windows' `WindowFits`. It writes their `forecast`."""
    solver = _WindowSolver(sums, series, windows, columns, scaling)
    solver.eliminate_columns()
    solver.measure_residual()
    solver.predict(forecast)
    table = solver.table()
    return np.where(windows.counts > 0, table, np.nan), np.where(solver.sure, solver.rank, -1)


class _WindowSolver:
    """The state of the elimination. Every array has the windows along its last axis."""

    def __init__(
        self,
        sums: WindowSums,
        series: Series,
        windows: Windows,
        columns: Columns,
        scaling: WindowScaling,
    ) -> None:
        self.gram, self.origins = sums
        self.series = series
        self.windows = windows
        self.columns = columns
        self.scaling = scaling
        self.eps = rounding(True)
        self.tau = columns.precisions[:, None]
        self.first = 0 if columns.intercept else 1
        """The first column that is in the model."""
        self.y = len(columns.factors) - 1
        """The target's column."""
        self.shifts = [
            series.values[v][self.origins] * scaling.scales[v] for v in columns.steps[:, 2]
        ]
        """For each of the steps that undo the shifts, the origin of its variable."""
        self._measure_columns()

        shape = (self.y + 1, len(windows.counts))
        self.mixes = unmixed(*shape)
        self.sizes = np.zeros(shape)
        """Each remainder's length before any cancellation, which sets its rounding."""
        self.inverses = np.zeros(shape)
        """Of the pivots; 0 for a column that is left out."""
        self.limits = np.zeros(shape)
        """How far a new row may miss the relation that makes a column redundant."""
        self.penalties = np.zeros(shape)
        self.rank = np.zeros_like(windows.counts)
        self.sure = windows.counts > 0
        self.total = self.gram[:, self.y, self.y].copy()
        """The total sum of squares: about the mean, if there is an intercept."""

    def _measure_columns(self) -> None:
        """Each column's size about the origin, about its mean, and about zero."""
        gram, steps = self.gram, self.columns.steps
        diagonal = gram[:, range(self.y + 1), range(self.y + 1)]
        self.squares = diagonal[0]
        self.lengths = np.sqrt(self.squares)
        self.weight = self.squares[0]
        means = dd.divide(gram[:, 0], gram[:, 0, :1])
        self.spreads = abs(dd.add(diagonal, -dd.multiply(means, gram[:, 0]))[0])
        # The data's own rounding goes by its size about zero.
        raw = self.squares.copy()
        raw[steps[:, 0]] = self.spreads[steps[:, 0]]
        for (j, k, _, is_linear), x in zip(steps, self.shifts, strict=True):
            if is_linear:
                unshifted = self.squares[j] + x * (2 * gram[0, j, k] + x * self.squares[k])
                raw[j] = np.maximum(raw[j], unshifted)
        self.raw_lengths = np.sqrt(raw)

    def eliminate_columns(self) -> None:
        """Keep or leave out each column in turn. A window where neither is clear is in doubt."""
        gram, skipped = self.gram, self.windows.skipped
        for j in range(self.first, self.y):
            left_out = np.zeros_like(self.sure) if skipped is None else skipped[:, j - self.first]
            self.sizes[j] = (abs(self.mixes[0, j]) * self.lengths).sum(axis=0)
            error = self.eps * self.sizes[j] ** 2
            if self.scaling.ridge is not None and j > 0:
                left_out = left_out | self._penalize(j, self.scaling.ridge[j])
                least = _MARGIN * error
            else:
                left_out, least = self._apply_rank_rule(j, left_out, error)
            pivot = gram[0, j, j]
            kept = ~left_out & (pivot > np.maximum(least, _LEAST_PIVOT)) & (pivot < _MOST_PIVOT)
            self.sure &= kept | left_out
            self.rank = self.rank + kept
            self.inverses[j] = np.where(kept, 1 / pivot, 0)
            eliminate(gram, self.mixes, j, kept)
            if j == 0:
                self.total = gram[:, self.y, self.y].copy()

    def _penalize(self, j: int, ridge: float) -> Array:
        """Add the ridge to column j. Returns the windows in which it has nothing to add."""
        squares, spread = self.squares[j], self.spreads[j]
        is_flat = spread <= self.eps * squares
        unit = np.where(is_flat, squares, spread) if self.scaling.standardize else self.weight
        self.penalties[j] = ridge * unit
        self.limits[j] = np.inf
        self.gram[:, j, j] = dd.add(self.gram[:, j, j], dd.promote(self.penalties[j]))
        data_noise = (_CLEARANCE * self.raw_lengths[j] * self.tau[j]) ** 2
        self.sure &= is_flat | (spread > np.maximum(data_noise, _MARGIN * self.eps * squares))
        return is_flat if self.columns.intercept else squares == 0

    def _apply_rank_rule(self, j: int, skipped: Array, error: Array) -> tuple[Array, Array]:
        """Where column j is surely left out, and the least pivot at which it is surely kept."""
        n = self.windows.counts
        floor = (abs(self.mixes[0, j]) * (self.raw_lengths * self.tau)).sum(axis=0)
        remainder = abs(self.gram[0, j, j])
        limit = (10 * floor + np.sqrt(remainder * n)) / self.weight**0.5
        self.limits[j] = np.where(skipped, np.inf, limit)
        # The bound on rounding is cautious, so only a part of it counts against redundancy.
        is_redundant = remainder + error / 32 <= (self.columns.below * floor) ** 2
        left_out = skipped | (self.rank >= n) | is_redundant
        return left_out, np.maximum(_CLEARANCE**2 * floor**2, _MARGIN * error)

    def measure_residual(self) -> None:
        """Find the residual variance and the explained sum of squares, and test their digits."""
        n, y, eps = self.windows.counts, self.y, self.eps
        b = abs(self.mixes[0, y])
        rss = self.gram[0, y, y]
        self.sizes[y] = (b * self.lengths).sum(axis=0)
        size = self.sizes[y]
        shrinkage = (b**2 * self.penalties).sum(axis=0)
        self.explained = dd.add(self.total, -self.gram[:, y, y])[0] + shrinkage

        squares = self.spreads if self.columns.intercept else self.squares
        doubt = eps * (b**2 * squares).sum(axis=0)
        is_perfect = (abs(rss) <= 2 * doubt) | (self.rank >= n)
        if self.scaling.ridge is None:
            has_digits = rss > _MARGIN * eps * size**2
            is_noise = abs(rss) <= (_DATA_ROUNDING * (b * self.raw_lengths).sum(axis=0)) ** 2
            self.sure &= is_perfect | has_digits | is_noise
        self.sure &= (size == 0) | ((size**2 > _LEAST_PIVOT) & (size**2 < _MOST_PIVOT))
        df_resid = n - self.rank if self.scaling.ridge is None else np.nan
        self.variance = np.where(is_perfect | (rss < 0), 0, rss) / df_resid

    def predict(self, forecast: Array) -> None:
        """Predict the rows that follow each sure window, from the shifted columns."""
        windows, scales, mixes, y = self.windows, self.scaling.scales, self.mixes, self.y
        ahead = (windows.aheads - windows.ends) * self.sure
        owners = np.arange(len(ahead)).repeat(ahead)  # the window of each row to predict
        rows = np.arange(len(owners)) + (windows.ends - (ahead.cumsum() - ahead))[owners]
        origins = self.origins[owners]
        z = columns_at(self.series, self.columns, scales, rows, origins)
        # The residual of a row whose response is 0 is minus its prediction.
        response_shift = scales[-1] * self.columns.intercept
        z[:, y] = dd.promote(-self.series.values[-1][origins] * response_shift)
        forecast[rows] = -dd.total(dd.multiply(mixes[:, y][..., owners], z))[0] / scales[-1]

        # A row that breaks the relation of a column that was left out has no prediction.
        for j in range(self.first, y):
            earlier = slice(self.first, j + 1)
            slack = abs(mixes[0, j]) * np.maximum(_RELATION_SLACK, 10 * self.tau)
            blur = np.where(self.lengths > 0, _MIX_ROUNDING * self.sizes[j] / self.lengths, 0)
            slack[earlier] += blur[earlier]
            miss = abs((mixes[0, j][:, owners] * z[0]).sum(axis=0))
            allowed = self.limits[j, owners] + (slack[:, owners] * abs(z[0])).sum(axis=0)
            is_left_out = self.inverses[j, owners] == 0
            forecast[rows[is_left_out & ~(miss <= allowed)]] = np.nan

    def table(self) -> Array:
        """Undo the shifts, and give each window's results in the user's units."""
        mixes, inverses, y = self.mixes, self.inverses, self.y
        for (j, k, _, _), x in zip(self.columns.steps, self.shifts, strict=True):
            mixes[:, :, k] = dd.add(mixes[:, :, k], dd.multiply(mixes[:, :, j], dd.promote(-x)))
        own = slice(self.first, y)
        coef = -mixes[0, y, own]
        mix = abs(mixes[0, own, own])
        kept = inverses[own] != 0
        bread = (mix**2 * inverses[own, None]).sum(axis=0)
        se = np.sqrt(bread * self.variance)

        errors = (mix * (self.sizes * inverses)[own, None]).sum(axis=0) * (self.eps * self.sizes[y])
        needed = _MARGIN * errors
        is_zero = abs(coef) <= errors
        share = np.where(is_zero, _NEGLIGIBLE_IF_ZERO, _NEGLIGIBLE)
        is_negligible = needed * self.raw_lengths[own] <= share * self.raw_lengths[y]
        is_precise = (needed <= abs(coef)) | (needed <= se) | is_negligible
        self.sure &= np.where(kept, is_precise, bread == 0).all(axis=0)

        units = self.scaling.units[own, None]
        if_left_out = np.nan if self.scaling.ridge is None else 0
        coef = np.where(kept, np.where(is_zero, 0, coef) * units, if_left_out)
        se = np.where(kept, se * units, np.nan)
        r2 = (self.explained / self.total[0]).clip(0, 1)
        sigma = np.sqrt(self.variance) * self.scaling.units[y]
        return np.vstack([coef, se, r2, sigma])
