"""Each stored column's range, weighted mean and spread, from one cheap pass."""

import math
from typing import NamedTuple

import numpy as np

from lineal.design import UnusableRowsError
from lineal.kernels import Array, row_passes
from lineal.kernels.row_passes import Chunk, Scaling
from lineal.moments.rebasing import scale_exponents

_SAMPLE_ROWS = 31
"""About so many evenly spaced rows give each column's typical value."""
_SAFE_EXPONENT = 200
"""A column within 2 to this power of unit size has squares far from overflow and underflow."""
_CANCELLING = 0.9999
"""A squared mean above this share of the mean square would cost the variance four digits."""
_NOT_FINITE = "The data holds NaN or an infinity."


class ColumnStats(NamedTuple):
    """The range, weighted mean and spread of each column, and the total weight."""

    low: Array
    """The least value."""
    high: Array
    """The greatest value."""
    mean: Array
    """The weighted mean."""
    spread: Array
    """The population standard deviation. Variances would overflow at 1e160."""
    weight: float
    """The sum of the rows' weights."""

    def merged(self, other: "ColumnStats") -> "ColumnStats":
        """Those of both sets of rows, by the pairwise update of Chan, Golub and LeVeque."""
        weight = self.weight + other.weight
        ours = self.weight / weight
        theirs = other.weight / weight
        gap = other.mean - self.mean
        within = np.hypot(self.spread * ours**0.5, other.spread * theirs**0.5)
        between = gap * (ours * theirs) ** 0.5
        return ColumnStats(
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            mean=self.mean + gap * theirs if ours >= theirs else other.mean - gap * ours,
            spread=np.hypot(within, between),
            weight=weight,
        )


def column_stats(chunk: Chunk, threads: int) -> ColumnStats:
    """The statistics of one chunk. Raises `UnusableRowsError` for a number that is not usable.

    The columns are summed about a typical value. Rarely they are summed again: with a scale, if
    their squares could overflow; or about the mean, if that value proves to be far from it.
    """
    heaviest = 1.0 if chunk.weights is None else float(chunk.weights.max())
    if chunk.weights is not None and not (chunk.weights.min() > 0 and heaviest < math.inf):
        raise UnusableRowsError("A weight is missing, infinite or not positive.")
    dense = slice(1, chunk.head)  # with the target, and without the constant
    shift = np.zeros(chunk.size)
    shift[dense] = _typical_values(chunk)
    scale = np.ones(chunk.size)
    for attempts_left in (2, 1, 0):
        with np.errstate(all="ignore"):
            scaling = Scaling(shift, scale, 1 / heaviest)
            low, high, sums, squares = row_passes.column_sums(chunk, scaling, threads)
            mean = sums / sums[0]
            mean_square = squares / sums[0]
        if not np.isfinite([low, high, shift]).all():
            raise UnusableRowsError(_NOT_FINITE)
        best_scale = np.ldexp(1.0, -scale_exponents(shift, low, high))
        is_badly_scaled = abs(np.frexp(best_scale)[1] - np.frexp(scale)[1]).max() > _SAFE_EXPONENT
        if attempts_left and is_badly_scaled:
            scale = best_scale
        elif not np.isfinite(mean_square).all():
            raise UnusableRowsError(_NOT_FINITE)
        elif attempts_left and (mean[dense] ** 2 > _CANCELLING * mean_square[dense]).any():
            shift[dense] += (mean / scale)[dense]
        else:
            break
    varies = low < high
    return ColumnStats(
        low=low,
        high=high,
        mean=(shift + mean / scale).clip(low, high),
        spread=np.sqrt(np.maximum(mean_square - mean * mean, 0)) / scale * varies,
        weight=float(sums[0]) * heaviest,
    )


def _typical_values(chunk: Chunk) -> Array:
    """For each dense column and the target, the median of a few rows."""
    stride = chunk.rows // _SAMPLE_ROWS | 1  # odd, so that rows which alternate are both met
    sample = np.sort(np.column_stack([chunk.dense[::stride], chunk.target[::stride]]), axis=0)
    return sample[len(sample) // 2]
