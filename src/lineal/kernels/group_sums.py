"""Adds rows to their groups' cross-products, in place and in double-double."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, side_by_side
from lineal.kernels.runs import Runs

_WORK_PER_CHUNK = 1_000_000
"""The products that a thread takes on at a time: a millisecond or two."""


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
    work = int(runs.sizes.sum() + 16 * len(runs.groups)) * sums.shape[2]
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
    """A column at a time stays in cache, where a row at a time would not."""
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
    sizes, firsts = runs.sizes, runs.sizes.cumsum() - runs.sizes
    within = np.arange(sizes.sum()) - firsts.repeat(sizes)
    places = runs.starts.repeat(sizes) + within
    values = side_by_side(arrays, places)
    origin, low, high, old_scale = frames[runs.groups].swapaxes(0, 1)
    new = old_scale[:, 0] == 0
    three = values[(anchors + (firsts - runs.starts)[:, None])[new]]
    origin[new] = low[new] = high[new] = np.sort(three, axis=1)[:, 1]
    varied = low < high
    low = np.minimum(low, np.minimum.reduceat(values, firsts))
    high = np.maximum(high, np.maximum.reduceat(values, firsts))
    half = origin * 0.5
    reach = np.maximum(high * 0.5 - half, half - low * 0.5)
    scale = np.ldexp(1.0, -np.maximum(np.frexp(np.where(reach > 0, reach, half))[1], -1000))
    frames[runs.groups] = np.stack([origin, low, high, scale], axis=1)

    ratios = [np.ones(len(sizes)), *np.divide(scale, old_scale, np.ones_like(low), where=varied).T]
    z = [dd.promote(np.ones(len(values)))]
    for x, shift, factor in zip(values.T, origin.T, scale.T, strict=True):
        z.append(dd.two_sum(x * factor.repeat(sizes), -(shift * factor).repeat(sizes)))
    for a, b in products:
        z.append(dd.multiply(z[a], z[b]))
        ratios.append(ratios[a] * ratios[b])
    strides = (1 << np.arange(int(sizes.max(initial=1) - 1).bit_length())).tolist()
    left = sizes.repeat(sizes) - within
    halvings = [(s, np.flatnonzero((within % (2 * s) == 0) & (left > s))) for s in strides]
    for entry, (i, j) in enumerate(zip(*np.triu_indices(len(z)), strict=True)):
        terms: DoubleDouble = dd.multiply(z[i], z[j])
        if weights is not None:
            terms = dd.multiply(terms, dd.promote(weights[places]))
        for stride, at in halvings:
            terms[:, at] = dd.add(terms[:, at], terms[:, at + stride])
        before = sums[runs.groups, :, entry].T * (ratios[i] * ratios[j])
        sums[runs.groups, :, entry] = dd.add(before, terms[:, firsts]).T
