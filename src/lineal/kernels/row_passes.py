"""The passes of the iterative solvers. A row is (1, dense entries, target, sparse entries)."""

from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_CELLS_PER_THREAD = 500_000
_TWIN_CELLS = 500_000


class Chunk(NamedTuple):
    """Some rows. `target` and `weights` are contiguous float64; the rest may be the user's own."""

    dense: Array
    target: Array
    sparse: Any = None
    """A CSR matrix of float32 or float64."""
    weights: "Array | None" = None

    @property
    def rows(self) -> int:
        return len(self.target)

    @property
    def head(self) -> int:
        """The number of entries before the sparse ones."""
        return int(self.dense.shape[1]) + 2

    @property
    def size(self) -> int:
        return self.head + (0 if self.sparse is None else int(self.sparse.shape[1]))

    @property
    def cells(self) -> int:
        return self.rows * self.head + (0 if self.sparse is None else int(self.sparse.nnz))

    def take(self, rows: "Array | slice") -> "Chunk":
        return Chunk._make(None if part is None else part[rows] for part in self)


class Scaling(NamedTuple):
    """Each entry is read as (x - shift) scale. Sparse entries have no shift."""

    shift: Array
    scale: Array
    weight_scale: float


def column_sums(chunk: Chunk, scaling: Scaling, threads: int = 1) -> Array:
    """For each column: its least and greatest raw value, Σ w z and Σ w z²."""
    head, threads = chunk.head, _worthwhile(chunk, threads)
    dense, sparse = np.zeros((threads, 4, head)), np.zeros((threads, chunk.size - head, 5))
    dense[:, 0], dense[:, 1], sparse[..., 0], sparse[..., 1] = np.inf, -np.inf, np.inf, -np.inf
    if backend.native:
        backend.native.column_sums(_native(chunk), tuple(scaling), dense, sparse)
    else:
        _column_sums(chunk, scaling, dense, sparse)
    parts = np.concatenate([dense, sparse[..., :4].swapaxes(1, 2)], axis=2)
    found = np.array([parts[:, 0].min(axis=0), parts[:, 1].max(axis=0), *parts[:, 2:].sum(axis=0)])
    gaps = head + np.flatnonzero(sparse[..., 4].sum(axis=0) < chunk.rows)
    found[0, gaps], found[1, gaps] = np.minimum(found[0, gaps], 0), np.maximum(found[1, gaps], 0)
    return found


def sweep(
    chunk: Chunk,
    scaling: Scaling,
    vector: Array,
    carried: "Array | None" = None,
    keep: float = 0.0,
    threads: int = 1,
) -> tuple[Array, float]:
    """Aᵀt and tᵀt in one reading, for A = √W Z and t = A vector + keep carried.

    `carried` is overwritten with t.
    """
    head, vector = chunk.head, vector.copy()
    vector[head:] *= scaling.scale[head:]
    # The padding keeps the threads' sums out of each other's cache lines.
    out = np.zeros((_worthwhile(chunk, threads), len(vector) + 16, 2))
    out[:, : len(vector), 1] = vector
    if backend.native:
        backend.native.sweep_rows(_native(chunk), tuple(scaling), vector, keep, carried, out)
    else:
        _sweep(chunk, scaling, vector, keep, carried, out[0, :, 0])
    sums = out[:, : len(vector) + 1, 0].sum(axis=0)
    sums[head:-1] *= scaling.scale[head:]
    return sums[:-1], float(sums[-1])


def descend(
    chunk: Chunk,
    scaling: Scaling,
    order: Array,
    coef: Array,
    lag: Array,
    *,
    rate: float,
    batch: int = 1,
    damped: bool = False,
    constant: float = 1.0,
    step: int = 0,
    decay: Array | None = None,
) -> None:
    """For each batch of `order`: coef += rate × the mean of w (target - z·coef) z.

    `lag` gains each move times the number of its step, counted from `step`, so that the mean of T
    iterates is coef - lag / T. `damped` divides a row's step by 1 + rate w ‖z‖² / batch: the
    implicit update (Toulis and Airoldi 2017), which no row can make overshoot. A row's first
    entry is `constant`, and the target's coefficient stays 0. After each step, a ridge takes
    rate × `decay` of each dense coefficient, and a row's share of that of each sparse one it has.
    """
    rest = order, batch, rate, damped, constant, step, decay, coef, lag
    if backend.native:
        backend.native.descend_rows(_native(chunk), tuple(scaling), *rest)
    else:
        _descend(chunk, scaling, *rest)


def read_dense(chunk: Chunk, scaling: Scaling) -> Array:
    """The rows up to their sparse entries, shifted and scaled."""
    rows = np.empty((chunk.rows, chunk.head))
    rows[:, 0], rows[:, 1:-1], rows[:, -1] = 1, chunk.dense, chunk.target
    rows -= scaling.shift[: chunk.head]
    rows *= scaling.scale[: chunk.head]
    return rows


def read_weights(chunk: Chunk, scaling: Scaling) -> Array:
    return (np.ones(chunk.rows) if chunk.weights is None else chunk.weights) * scaling.weight_scale


def _worthwhile(chunk: Chunk, threads: int) -> int:
    if backend.native is None:
        return 1
    return max(1, min(threads, chunk.cells // (_CELLS_PER_THREAD + 16 * chunk.size)))


def _native(chunk: Chunk) -> tuple[Any, ...]:
    stored = None
    if (matrix := chunk.sparse) is not None:
        entries = map(np.ascontiguousarray, (matrix.indices, matrix.data))
        stored = (np.ascontiguousarray(matrix.indptr, dtype=np.int64), *entries)
    return chunk.dense, chunk.target, stored, chunk.weights


def _windows(chunk: Chunk) -> list[slice]:
    step = max(1, _TWIN_CELLS * chunk.rows // chunk.cells)
    return [slice(start, start + step) for start in range(0, chunk.rows, step)]


def _column_sums(chunk: Chunk, scaling: Scaling, dense: Array, sparse: Array) -> None:
    (low, high, sums, squares), cells = dense[0], sparse[0].T
    for part in map(chunk.take, _windows(chunk)):
        raw = np.column_stack([np.ones(part.rows), part.dense, part.target])
        z, w = read_dense(part, scaling), read_weights(part, scaling)
        np.fmin(low, np.fmin.reduce(raw), out=low)
        np.fmax(high, np.fmax.reduce(raw), out=high)
        sums += w @ z
        squares += w @ (z * z)
        if part.sparse is not None:
            columns, values = part.sparse.indices, part.sparse.data.astype(np.float64)
            z, w = (
                values * scaling.scale[chunk.head + columns],
                w.repeat(np.diff(part.sparse.indptr)),
            )
            np.fmin.at(cells[0], columns, values)
            np.fmax.at(cells[1], columns, values)
            cells[2:] += [np.bincount(columns, v, cells.shape[1]) for v in (w * z, w * z * z, None)]


def _sweep(
    chunk: Chunk, scaling: Scaling, vector: Array, keep: float, carried: "Array | None", out: Array
) -> None:
    head, size = chunk.head, len(vector)
    for window in _windows(chunk):
        part = chunk.take(window)
        z, root = read_dense(part, scaling), np.sqrt(read_weights(part, scaling))
        t = root * (z @ vector[:head] + (0 if part.sparse is None else part.sparse @ vector[head:]))
        if carried is not None:
            t = carried[window] = t + keep * carried[window]
        out[:head] += (root * t) @ z
        if part.sparse is not None:
            out[head:size] += part.sparse.T @ (root * t)
        out[size] += t @ t


def _descend(
    chunk: Chunk,
    scaling: Scaling,
    order: Array,
    batch: int,
    rate: float,
    damped: bool,
    constant: float,
    step: int,
    decay: Array | None,
    coef: Array,
    lag: Array,
) -> None:
    head = chunk.head
    run = batch * max(1, _TWIN_CELLS * chunk.rows // chunk.cells // batch)
    for start in range(0, len(order), run):
        part = chunk.take(order[start : start + run])
        z, weights = read_dense(part, scaling), read_weights(part, scaling)
        target = z[:, -1].copy()
        z[:, 0], z[:, -1] = constant, 0
        lengths = np.einsum("ij,ij->i", z, z)
        if (matrix := part.sparse) is not None:
            owners = np.arange(part.rows).repeat(np.diff(matrix.indptr))
            columns = head + matrix.indices
            values = matrix.data * scaling.scale[columns]
            lengths += np.bincount(owners, values * values, part.rows)
        for first in range(0, part.rows, batch):
            own = slice(first, min(first + batch, part.rows))
            residuals, size = target[own] - z[own] @ coef[:head], own.stop - first
            if matrix is not None:
                at = slice(matrix.indptr[first], matrix.indptr[own.stop])
                residuals -= np.bincount(owners[at] - first, values[at] * coef[columns[at]], size)
            gains = weights[own] * (rate / size)
            steps = residuals * (gains / (1 + gains * lengths[own]) if damped else gains)
            move = steps @ z[own]
            coef[:head] += move
            lag[:head] += step * move
            if matrix is not None:
                move = steps[owners[at] - first] * values[at]
                np.add.at(coef, columns[at], move)
                np.add.at(lag, columns[at], step * move)
            if decay is not None:
                touched = [*zip(range(head), [1.0] * head, strict=True)]
                touched += [] if matrix is None else [(j, 1 / size) for j in columns[at]]
                for j, share in touched:
                    part_of = rate * share * decay[j]
                    change = -coef[j] * (part_of / (1 + part_of) if damped else part_of)
                    coef[j], lag[j] = coef[j] + change, lag[j] + step * change
            step += 1
