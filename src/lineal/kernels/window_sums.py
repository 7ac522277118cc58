"""The twin's sums of each window, made without subtracting any row.

Windows that all hold one row, the origin, form a *block*: each is a suffix of the rows up to the
origin plus a prefix of those after it, as in a queue made of two stacks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.kernels.window_records import Columns, Series, Windows

_PRODUCTS_AT_A_TIME = 500_000
"""Bounds the memory of the running sums."""
_TINY = 1e-140
"""The least size of a nonzero entry: a square that underflowed would pass for a constant's."""


class WindowSums(NamedTuple):
    """The cross-products of some windows."""

    gram: DoubleDouble
    """Σ w z zᵀ, with the windows along the last axis."""
    origins: Array
    """For each window, the row from whose values the shifted variables are measured."""


def columns_at(
    series: Series, columns: Columns, scales: Array, rows: Array, origins: Array
) -> DoubleDouble:
    """z for some `rows`, each measured from its own row in `origins`. A column is a row here."""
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
    starts = windows.starts.tolist()
    first = 0
    while first < len(starts):
        last = first + 1
        origin = int(windows.ends[first]) - 1
        if windows.counts[first]:
            while weights is not None and not weights[origin]:
                origin -= 1
            while last < len(starts) and starts[last - 1] <= starts[last] <= origin:
                last += 1
            yield slice(first, last), origin
        first = last


def window_sums(series: Series, windows: Windows, columns: Columns, scales: Array) -> WindowSums:
    """Each window's cross-products, about the origin of its block."""
    width = len(columns.factors)
    gram = np.zeros((2, width, width, len(windows.starts)))
    origins = np.zeros(len(windows.starts), np.int64)
    step = 1 + _PRODUCTS_AT_A_TIME // width**2

    def products(rows: Array, origin: int) -> DoubleDouble:
        """w z zᵀ for each of these rows."""
        z = columns_at(series, columns, scales, rows, np.full(len(rows), origin))
        if series.rest is not None:
            z[:, -1] = dd.add(z[:, -1], dd.promote(series.rest[rows]))
        z[0][(z[0] != 0) & (abs(z[0]) < _TINY)] = _TINY
        w = np.ones(len(rows)) if series.weights is None else series.weights[rows]
        terms = dd.multiply(dd.multiply(z, dd.promote(w))[:, :, None], z[:, None])
        return np.where(w > 0, terms, 0)

    def running(rows: Array, origin: int, lengths: Array) -> DoubleDouble:
        """For each of the `lengths`, the sum over the first so many of these rows."""
        found = np.zeros((2, width, width, len(lengths)))
        total = np.zeros((2, width, width, 1))
        for done in range(0, len(rows), step):
            some = rows[done : done + step]
            sums = np.concatenate([total, products(some, origin)], axis=-1)
            for stride in 1 << np.arange(len(some).bit_length()):  # a cumulative sum, by doubling
                sums[..., stride:] = dd.add(sums[..., stride:], sums[..., :-stride])
            end_here = (lengths > done) & (lengths <= done + step)
            found[..., end_here] = sums[..., lengths[end_here] - done]
            total = sums[..., -1:]
        return found

    for block, origin in _blocks(windows, series.weights):
        starts, ends = windows.starts[block], windows.ends[block]
        suffixes = running(np.arange(origin, starts[0] - 1, -1), origin, origin + 1 - starts)
        prefixes = running(np.arange(origin + 1, ends[-1]), origin, ends - origin - 1)
        gram[..., block] = dd.add(suffixes, prefixes)
        origins[block] = origin
    return WindowSums(gram, origins)
