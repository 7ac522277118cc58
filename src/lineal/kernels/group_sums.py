"""Adds rows to their groups' cross-products, in place and in double-double."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, side_by_side
from lineal.kernels.runs import Runs
from lineal.kernels.scales import scale_exponents

_WORK_PER_CHUNK = 1_000_000
"""The products that a thread takes on at a time: a millisecond or two."""
_ROWS_PER_RUN = 16
"""Starting on a run costs about as much as adding this many rows."""


def shares(count: int, work: int, threads: int) -> tuple[int, int]:
    """How many of `count` items a thread takes at a time, and how many threads to start."""
    chunks = 1 + work // _WORK_PER_CHUNK
    return max(1, count // chunks), max(1, min(threads, chunks, count))


def add_runs(
    arrays: Sequence[Array],
    weights: "Array | None",
    runs: Runs,
    anchors: Array,
    products: Array,
    frames: Array,
    sums: Array,
    threads: int = 1,
) -> None:
    """Add Σ w z zᵀ over each run to the upper triangle in ``sums[group]``, a pair of planes.

    z is as `Packing` describes. ``frames[group]`` has each variable's origin, least, greatest and
    scale; all 0 for a new group, whose origin becomes the median at its run's three `anchors`.
    When a range grows, the scale and the sums follow it, by exact powers of two.
    `weights` and `anchors` go by places in the runs' order.
    """
    work = int(runs.sizes.sum() + _ROWS_PER_RUN * len(runs.groups)) * sums.shape[2]
    chunk, threads = shares(len(runs.groups), work, threads)
    if runs.places is not None:
        arrays = _arranged(arrays, runs, threads)
    if backend.native is None:
        _add_runs(arrays, weights, runs, anchors, products, frames, sums)
        return
    backend.native.add_runs(
        arrays, weights, runs.groups, runs.starts, runs.ends, anchors, products, chunk, threads,
        frames, sums,
    )  # fmt: skip


def _arranged(arrays: Sequence[Array], runs: Runs, threads: int) -> list[Array]:
    """The arrays in the runs' order. A column at a time stays in cache, where a row would not."""
    if threads == 1:
        return list(map(runs.arranged, arrays))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(runs.arranged, arrays))


def _add_runs(
    arrays: Sequence[Array],
    weights: "Array | None",
    runs: Runs,
    anchors: Array,
    products: Array,
    frames: Array,
    sums: Array,
) -> None:
    """The twin of `add_runs`, for arrays that are in the runs' order."""
    sizes = runs.sizes
    firsts = sizes.cumsum() - sizes
    within = np.arange(sizes.sum()) - firsts.repeat(sizes)  # each row's place in its run
    places = runs.starts.repeat(sizes) + within
    values = side_by_side(arrays, places)

    # Give each new group its origin, and widen every group's range and scale.
    origin, low, high, old_scale = frames[runs.groups].swapaxes(0, 1)
    is_new = old_scale[:, 0] == 0
    at_anchors = values[(anchors + (firsts - runs.starts)[:, None])[is_new]]
    origin[is_new] = low[is_new] = high[is_new] = np.sort(at_anchors, axis=1)[:, 1]
    had_varied = low < high
    low = np.minimum(low, np.minimum.reduceat(values, firsts))
    high = np.maximum(high, np.maximum.reduceat(values, firsts))
    scale = np.ldexp(1.0, -scale_exponents(origin, low, high))
    frames[runs.groups] = np.stack([origin, low, high, scale], axis=1)

    # Each column of z, and the ratio of its new scale to its old one.
    z = [dd.promote(np.ones(len(values)))]
    ratios = [np.ones(len(sizes))]
    ratios += list(np.divide(scale, old_scale, np.ones_like(low), where=had_varied).T)
    for x, shift, factor in zip(values.T, origin.T, scale.T, strict=True):
        z.append(dd.two_sum(x * factor.repeat(sizes), -(shift * factor).repeat(sizes)))
    for a, b in products:
        z.append(dd.multiply(z[a], z[b]))
        ratios.append(ratios[a] * ratios[b])

    pairings = _pairings(sizes, within)
    for entry, (i, j) in enumerate(zip(*np.triu_indices(len(z)), strict=True)):
        terms: DoubleDouble = dd.multiply(z[i], z[j])
        if weights is not None:
            terms = dd.multiply(terms, dd.promote(weights[places]))
        for stride, at in pairings:
            terms[:, at] = dd.add(terms[:, at], terms[:, at + stride])
        before = sums[runs.groups, :, entry].T * (ratios[i] * ratios[j])
        sums[runs.groups, :, entry] = dd.add(before, terms[:, firsts]).T


def _pairings(sizes: Array, within: Array) -> list[tuple[int, Array]]:
    """The rounds that sum each run by halves into its first row.

    A round is a stride, and the rows that take in the row so far after them.
    """
    n_rounds = int(sizes.max(initial=1) - 1).bit_length()
    remaining = sizes.repeat(sizes) - within
    return [
        (stride, np.flatnonzero((within % (2 * stride) == 0) & (remaining > stride)))
        for stride in (1 << k for k in range(n_rounds))
    ]
