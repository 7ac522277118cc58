"""Solves a regression on each of many overlapping windows, and says which it is not sure of.

No row is ever subtracted. Windows that all hold one row, the origin, form a *block*: each is a
suffix of the rows up to the origin plus a prefix of those after it, as in a queue made of two
stacks. Sums are taken about the origin and in double-double, and only a window's own rows enter
them, so nothing outside a window can touch its answer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.kernels.cross_products import rounding

_MARGIN = 1e10
"""How many times its bound on rounding a result must be."""
_WORK_PER_CHUNK = 20_000_000


class Series(NamedTuple):
    """Rows in the windows' order, as contiguous float64."""

    values: Sequence[Array]
    """The variables, and last the target."""
    rest: Array | None
    """What rounding took from the target, times its scale."""
    weights: Array | None
    """0 for a row that adds nothing, whose values may be anything."""


class Windows(NamedTuple):
    """Window i has rows ``starts[i]:ends[i]``, and predicts ``ends[i]:aheads[i]``. Ends ascend."""

    starts: Array
    ends: Array
    aheads: Array
    counts: Array
    """Its usable rows, as float64; 0 for a window that is not to be solved."""
    skipped: Array | None
    """For each window and term, whether to leave the term out."""


class Columns(NamedTuple):
    """The constant (in the model or not), the model's other columns, and last the target."""

    factors: Array
    """int32: a row for each column, of the variables whose product it is, padded with -1."""
    shifted: Array
    """For each variable, whether it is measured from the origin."""
    steps: Array
    """int32 rows (j, k, v, linear), which in turn undo the shifts. Column j is column k times the
    variable v, and `linear` says that k does not hold v."""
    precisions: Array
    """τ of the rank rule, for each column."""
    intercept: bool
    below: float
    """The share of the rank rule's limit under which a column is surely redundant."""


class Scaling(NamedTuple):
    """The powers of two that keep sums within range, and the penalty in those units."""

    scales: Array
    """Each variable is multiplied by its own."""
    units: Array
    """For each column, what brings its coefficient to the user's units; for the target, sigma."""
    ridge: Array | None
    """Each column's penalty: times Σw, or with `standardize` its centred sum of squares."""
    standardize: bool


class Solved(NamedTuple):
    """NaN stands for what is undefined."""

    table: Array
    """A column for each window: its coefficients, their standard errors, R² and sigma."""
    ranks: Array
    """-1 for a window that is not solved, or is left in doubt: its results mean nothing."""
    forecast: Array
    """For each row."""


def solve_windows(
    series: Series, windows: Windows, columns: Columns, scaling: Scaling, threads: int = 1
) -> Solved:
    """Eliminates left to right, as `solve_groups` does, but among the shifted columns.

    A window is sure if each remainder is well above or well below the limit of the rank rule, and
    rounding leaves 10 digits in each coefficient and in the residual sum of squares. The latter
    need none if they are only the rounding of a perfect fit.
    """
    count, width = len(windows.starts), len(columns.factors)
    out = Solved(
        np.empty((2 * (width - 1 + columns.intercept), count)),
        np.empty(count, np.int16),
        np.full(len(series.values[0]), np.nan),
    )
    if backend.native is not None:
        # A thread sums the first window of its chunk afresh, so long windows need long chunks.
        longest = int((windows.ends[::64] - windows.starts[::64]).max(initial=0))
        chunk = max(_WORK_PER_CHUNK // (width + 4) ** 3, min(8 * longest, -(-count // threads)), 1)
        threads = max(1, min(threads, -(-count // chunk)))
        backend.native.solve_windows(
            *series, *windows, *columns, *scaling, rounding(True), chunk, threads, *out
        )
        return out
    step = 1 + 2_000_000 // width**2
    for start in range(0, count, step):
        part = slice(start, start + step)
        some = Windows._make(None if array is None else array[part] for array in windows)
        with np.errstate(all="ignore"):
            gram, origins = _sums(series, some, columns, scaling.scales)
            found = _solve(gram, origins, series, some, columns, scaling, out.forecast)
        out.table[:, part], out.ranks[part] = found
    return out


def _columns_at(
    series: Series, columns: Columns, scales: Array, rows: Array, origins: Array
) -> DoubleDouble:
    """The shifted columns of some rows."""
    shifted = [
        dd.two_sum(x[rows] * scale, -x[origins] * scale if shift else np.zeros(len(rows)))
        for x, scale, shift in zip(series.values, scales, columns.shifted, strict=True)
    ]
    variables = np.stack([*shifted, dd.promote(np.ones(len(rows)))], axis=1)
    z = variables[:, columns.factors[:, 0]]
    for more in columns.factors.T[1:]:
        z = dd.multiply(z, variables[:, more])
    return z


def _blocks(windows: Windows, weights: Array | None) -> Iterator[tuple[slice, int]]:
    """Each block's windows, and its origin."""
    starts, first = windows.starts.tolist(), 0
    while first < len(starts):
        last, origin = first + 1, int(windows.ends[first]) - 1
        if windows.counts[first]:
            while weights is not None and not weights[origin]:
                origin -= 1
            while last < len(starts) and starts[last - 1] <= starts[last] <= origin:
                last += 1
            yield slice(first, last), origin
        first = last


def _sums(
    series: Series, windows: Windows, columns: Columns, scales: Array
) -> tuple[DoubleDouble, Array]:
    """Σ w z zᵀ for each window, along the last axis, and the origin of each."""
    width, count = len(columns.factors), len(windows.starts)
    gram, origins = np.zeros((2, width, width, count)), np.zeros(count, np.int64)

    def running(rows: Array, origin: int, lengths: Array) -> DoubleDouble:
        """The sums of the first `lengths` of these rows."""
        found, total = np.zeros((2, width, width, len(lengths))), np.zeros((2, width, width, 1))
        for done in range(0, len(rows), step := 1 + 500_000 // width**2):
            at = rows[done : done + step]
            z = _columns_at(series, columns, scales, at, np.full(len(at), origin))
            if series.rest is not None:
                z[:, -1] = dd.add(z[:, -1], dd.promote(series.rest[at]))
            z[0][(z[0] != 0) & (abs(z[0]) < 1e-140)] = 1e-140  # its square must not underflow
            w = np.ones(len(at)) if series.weights is None else series.weights[at]
            terms = dd.multiply(dd.multiply(z, dd.promote(w))[:, :, None], z[:, None])
            sums = np.concatenate([total, np.where(w > 0, terms, 0)], axis=-1)
            for stride in 1 << np.arange(len(at).bit_length()):
                sums[..., stride:] = dd.add(sums[..., stride:], sums[..., :-stride])
            here = (lengths > done) & (lengths <= done + step)
            found[..., here], total = sums[..., lengths[here] - done], sums[..., -1:]
        return found

    for block, origin in _blocks(windows, series.weights):
        starts, ends = windows.starts[block], windows.ends[block]
        suffixes = running(np.arange(origin, starts[0] - 1, -1), origin, origin + 1 - starts)
        prefixes = running(np.arange(origin + 1, ends[-1]), origin, ends - origin - 1)
        gram[..., block], origins[block] = dd.add(suffixes, prefixes), origin
    return gram, origins


def _solve(
    gram: DoubleDouble,
    origins: Array,
    series: Series,
    windows: Windows,
    columns: Columns,
    scaling: Scaling,
    forecast: Array,
) -> tuple[Array, Array]:
    n, eps, ridge, tau = windows.counts, rounding(True), scaling.ridge, columns.precisions[:, None]
    first, y = int(not columns.intercept), len(columns.factors) - 1
    diagonal = gram[:, range(y + 1), range(y + 1)]
    squares, weight, lengths = diagonal[0], diagonal[0, 0], np.sqrt(diagonal[0])
    means = dd.divide(gram[:, 0], gram[:, 0, :1])
    spreads = abs(dd.add(diagonal, -dd.multiply(means, gram[:, 0]))[0])
    shifts = [series.values[v][origins] * scaling.scales[v] for v in columns.steps[:, 2]]
    raws = squares.copy()  # about zero, as far as the data's own rounding counts
    raws[columns.steps[:, 0]] = spreads[columns.steps[:, 0]]
    for (j, k, _, linear), x in zip(columns.steps, shifts, strict=True):
        if linear:
            raws[j] = np.maximum(raws[j], squares[j] + x * (2 * gram[0, j, k] + x * squares[k]))
    raws = np.sqrt(raws)

    mixes = dd.promote(np.eye(y + 1)[:, :, None].repeat(len(n), axis=2))
    sizes, inverses, limits, penalties = np.zeros((4, y + 1, len(n)))
    rank, sure, total = np.zeros_like(n), n > 0, gram[:, y, y].copy()
    for j in range(first, y):
        out = np.zeros_like(sure) if windows.skipped is None else windows.skipped[:, j - first]
        sizes[j], floor = ((abs(mixes[0, j]) * each).sum(axis=0) for each in (lengths, raws * tau))
        error = eps * sizes[j] ** 2
        if ridge is not None and j:
            flat = spreads[j] <= eps * squares[j]
            own = np.where(flat, squares[j], spreads[j]) if scaling.standardize else weight
            penalties[j], limits[j] = ridge[j] * own, np.inf
            gram[:, j, j] = dd.add(gram[:, j, j], dd.promote(penalties[j]))
            out, least = out | (squares[j] == 0 if first else flat), _MARGIN * error
            noise = np.maximum((3 * raws[j] * tau[j]) ** 2, _MARGIN * eps * squares[j])
            sure &= flat | (spreads[j] > noise)
        else:
            remainder = abs(gram[0, j, j])
            limits[j] = np.where(out, np.inf, (10 * floor + np.sqrt(remainder * n)) / weight**0.5)
            out = out | (rank >= n) | (remainder + error / 32 <= (columns.below * floor) ** 2)
            least = np.maximum(9 * floor**2, _MARGIN * error)
        kept = ~out & (gram[0, j, j] > np.maximum(least, 1e-200)) & (gram[0, j, j] < 1e200)
        sure, rank, inverses[j] = (
            sure & (kept | out),
            rank + kept,
            np.where(kept, 1 / gram[0, j, j], 0),
        )
        share = np.where(kept, -dd.divide(gram[:, j, j + 1 :], gram[:, j, j]), 0)[:, :, None]
        for table in (gram, mixes):
            table[:, j + 1 :] = dd.add(table[:, j + 1 :], dd.multiply(share, table[:, j, None]))
        total = total if j else gram[:, y, y].copy()

    b, rss = abs(mixes[0, y]), gram[0, y, y]
    size, raw = (b * lengths).sum(axis=0), (b * raws).sum(axis=0)
    explained = dd.add(total, -gram[:, y, y])[0] + (b**2 * penalties).sum(axis=0)
    doubt = eps * (b**2 * (squares if first else spreads)).sum(axis=0)
    perfect = (abs(rss) <= 2 * doubt) | (rank >= n)
    if ridge is None:
        sure &= perfect | (rss > _MARGIN * eps * size**2) | (abs(rss) <= (4e-16 * raw) ** 2)
    sure &= (size == 0) | ((size**2 > 1e-200) & (size**2 < 1e200))
    variance = np.where(perfect | (rss < 0), 0, rss) / (n - rank if ridge is None else np.nan)

    ahead = (windows.aheads - windows.ends) * sure
    owners = np.arange(len(n)).repeat(ahead)
    rows = np.arange(len(owners)) + (windows.ends - (ahead.cumsum() - ahead))[owners]
    z = _columns_at(series, columns, scaling.scales, rows, origins[owners])
    z[:, y] = dd.promote(-series.values[-1][origins[owners]] * (scaling.scales[-1] * (not first)))
    forecast[rows] = -dd.total(dd.multiply(mixes[:, y][..., owners], z))[0] / scaling.scales[-1]
    for j in range(first, y):
        slack = abs(mixes[0, j]) * np.maximum(1e-10, 10 * tau)
        slack[first : j + 1] += np.where(lengths > 0, 1e-13 * sizes[j] / lengths, 0)[first : j + 1]
        terms = mixes[0, j][:, owners] * z[0]
        allowed = limits[j, owners] + (slack[:, owners] * abs(z[0])).sum(axis=0)
        forecast[rows[(inverses[j, owners] == 0) & ~(abs(terms.sum(axis=0)) <= allowed)]] = np.nan

    for (j, k, _, _), x in zip(columns.steps, shifts, strict=True):
        mixes[:, :, k] = dd.add(mixes[:, :, k], dd.multiply(mixes[:, :, j], dd.promote(-x)))
    own = slice(first, y)
    coef, mix, kept = -mixes[0, y, own], abs(mixes[0, own, own]), inverses[own] != 0
    bread = (mix**2 * inverses[own, None]).sum(axis=0)
    errors = (mix * (sizes * inverses)[own, None]).sum(axis=0) * (eps * size)
    needed, se, nothing = _MARGIN * errors, np.sqrt(bread * variance), abs(coef) <= errors
    small = needed * raws[own] <= np.where(nothing, 1e-8, 1e-14) * raws[y]
    sure &= np.where(kept, (needed <= abs(coef)) | (needed <= se) | small, bread == 0).all(axis=0)
    units = scaling.units[own, None]
    coef = np.where(kept, np.where(nothing, 0, coef) * units, np.nan if ridge is None else 0)
    r2, sigma = (explained / total[0]).clip(0, 1), np.sqrt(variance) * scaling.units[y]
    table = np.vstack([coef, np.where(kept, se * units, np.nan), r2, sigma])
    return np.where(n > 0, table, np.nan), np.where(sure, rank, -1)
