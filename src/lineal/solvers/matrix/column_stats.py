"""Each stored column's range, weighted mean and spread, from one cheap pass."""

import math
from typing import NamedTuple

import numpy as np

from lineal.design import UnusableRowsError
from lineal.kernels import Array, row_passes
from lineal.kernels.row_passes import Chunk, Scaling
from lineal.moments.rebasing import scale_exponents


class ColumnStats(NamedTuple):
    """The range, weighted mean and spread of each column, and the total weight."""

    low: Array
    high: Array
    mean: Array
    spread: Array
    """The population standard deviation. Variances would overflow at 1e160."""
    weight: float

    def merged(self, other: "ColumnStats") -> "ColumnStats":
        """The pairwise update of Chan, Golub and LeVeque."""
        weight = self.weight + other.weight
        ours, theirs, gap = self.weight / weight, other.weight / weight, other.mean - self.mean
        within = np.hypot(self.spread * ours**0.5, other.spread * theirs**0.5)
        return ColumnStats(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + gap * theirs if ours >= theirs else other.mean - gap * ours,
            np.hypot(within, gap * (ours * theirs) ** 0.5),
            weight,
        )


def column_stats(chunk: Chunk, threads: int) -> ColumnStats:
    heaviest = 1.0 if chunk.weights is None else float(chunk.weights.max())
    if chunk.weights is not None and not (chunk.weights.min() > 0 and heaviest < math.inf):
        raise UnusableRowsError("A weight is missing, infinite or not positive.")
    head, shift, scale = chunk.head, np.zeros(chunk.size), np.ones(chunk.size)
    spaced = slice(None, None, chunk.rows // 31 | 1)
    sample = np.sort(np.column_stack([chunk.dense[spaced], chunk.target[spaced]]), axis=0)
    shift[1:head] = sample[len(sample) // 2]
    for attempts_left in (2, 1, 0):
        with np.errstate(all="ignore"):
            scaling = Scaling(shift, scale, 1 / heaviest)
            low, high, sums, squares = row_passes.column_sums(chunk, scaling, threads)
            mean, square = sums / sums[0], squares / sums[0]
        if not np.isfinite([low, high, shift]).all():
            raise UnusableRowsError("The data holds NaN or an infinity.")
        better = np.ldexp(1.0, -scale_exponents(shift, low, high))
        if attempts_left and abs(np.frexp(better)[1] - np.frexp(scale)[1]).max() > 200:
            scale = better
        elif not np.isfinite(square).all():
            raise UnusableRowsError("The data holds NaN or an infinity.")
        elif attempts_left and (mean[1:head] ** 2 > 0.9999 * square[1:head]).any():
            shift[1:head] += (mean / scale)[1:head]
        else:
            break
    spread = np.sqrt(np.maximum(square - mean * mean, 0)) / scale * (low < high)
    mean = (shift + mean / scale).clip(low, high)
    return ColumnStats(low, high, mean, spread, float(sums[0]) * heaviest)
