"""The passes of the iterative solvers. A row is (1, dense entries, target, sparse entries)."""

from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array
from lineal.kernels.column_sums import GREATEST, LEAST, SQUARES, STORED, SUM
from lineal.kernels.cores import worthwhile_threads

_CELLS_PER_THREAD = 500_000
"""Entries below which a thread costs more to start than it saves."""
_CELLS_PER_SUM = 16
"""What it costs, in entries, to clear one of a thread's own sums and add it to the rest."""
_PADDING = 16
"""Spare numbers that keep the threads' sums out of each other's cache lines."""
_TWIN_CELLS = 500_000
"""How many entries a twin copies at a time."""


class Chunk(NamedTuple):
    """Some rows of a regression. `dense` and `sparse` may be the user's own arrays."""

    dense: Array
    """The dense columns, without the constant."""
    target: Array
    """Contiguous float64."""
    sparse: Any = None
    """The sparse columns, if any: a CSR matrix of float32 or float64."""
    weights: "Array | None" = None
    """Contiguous float64, if any."""

    @property
    def rows(self) -> int:
        return len(self.target)

    @property
    def head(self) -> int:
        """The number of entries before the sparse ones."""
        return int(self.dense.shape[1]) + 2

    @property
    def size(self) -> int:
        """The number of entries in a row."""
        return self.head + (0 if self.sparse is None else int(self.sparse.shape[1]))

    @property
    def cells(self) -> int:
        """The number of entries that a pass reads."""
        return self.rows * self.head + (0 if self.sparse is None else int(self.sparse.nnz))

    def take(self, rows: "Array | slice") -> "Chunk":
        return Chunk._make(None if part is None else part[rows] for part in self)


class Scaling(NamedTuple):
    """How a pass reads the rows: each entry as z = (x - shift) scale."""

    shift: Array
    """For each entry of a row. That of a sparse entry is ignored, so that it stays sparse."""
    scale: Array
    """For each entry of a row."""
    weight_scale: float
    """What each weight is multiplied by."""


def column_sums(chunk: Chunk, scaling: Scaling, threads: int = 1) -> Array:
    """For each column: its least and greatest raw value, Σ w z and Σ w z²."""
    head = chunk.head
    threads = _worthwhile(chunk, threads)
    # Each thread has its own sums, laid out as it reads them: dense by kind, sparse by column.
    dense = np.zeros((threads, 4, head))
    sparse = np.zeros((threads, chunk.size - head, 5))
    dense[:, LEAST] = sparse[..., LEAST] = np.inf
    dense[:, GREATEST] = sparse[..., GREATEST] = -np.inf
    if backend.native:
        backend.native.column_sums(_native(chunk), tuple(scaling), dense, sparse)
    else:
        _column_sums(chunk, scaling, dense[0], sparse[0].T)
    parts = np.concatenate([dense, sparse[..., :STORED].swapaxes(1, 2)], axis=2)
    least = parts[:, LEAST].min(axis=0)
    greatest = parts[:, GREATEST].max(axis=0)
    has_zeros = head + np.flatnonzero(sparse[..., STORED].sum(axis=0) < chunk.rows)
    least[has_zeros] = np.minimum(least[has_zeros], 0)
    greatest[has_zeros] = np.maximum(greatest[has_zeros], 0)
    return np.array([least, greatest, *parts[:, SUM:].sum(axis=0)])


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
    head = chunk.head
    # Sparse entries are read as they are stored, so their scales go on the vector and the sums.
    vector = vector.copy()
    vector[head:] *= scaling.scale[head:]
    # Each sum lies beside its entry of the vector, so a sparse entry reaches both at once.
    out = np.zeros((_worthwhile(chunk, threads), len(vector) + _PADDING, 2))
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
    rows[:, 0] = 1
    rows[:, 1:-1] = chunk.dense
    rows[:, -1] = chunk.target
    rows -= scaling.shift[: chunk.head]
    rows *= scaling.scale[: chunk.head]
    return rows


def read_weights(chunk: Chunk, scaling: Scaling) -> Array:
    """The rows' scaled weights."""
    return (np.ones(chunk.rows) if chunk.weights is None else chunk.weights) * scaling.weight_scale


def _worthwhile(chunk: Chunk, threads: int) -> int:
    if backend.native is None:
        return 1
    return worthwhile_threads(threads, chunk.cells, _CELLS_PER_THREAD + _CELLS_PER_SUM * chunk.size)


def _native(chunk: Chunk) -> tuple[Any, ...]:
    """The chunk as the native kernels take it."""
    stored = None
    if (matrix := chunk.sparse) is not None:
        entries = map(np.ascontiguousarray, (matrix.indices, matrix.data))
        stored = (np.ascontiguousarray(matrix.indptr, dtype=np.int64), *entries)
    return chunk.dense, chunk.target, stored, chunk.weights


def _windows(chunk: Chunk) -> list[slice]:
    """Slices of the rows, each small enough for a twin to copy."""
    step = max(1, _TWIN_CELLS * chunk.rows // chunk.cells)
    return [slice(start, start + step) for start in range(0, chunk.rows, step)]


def _column_sums(chunk: Chunk, scaling: Scaling, dense: Array, sparse: Array) -> None:
    """The twin of `column_sums`. `dense` and `sparse` have a row for each kind of sum."""
    n_sparse = sparse.shape[1]
    for part in map(chunk.take, _windows(chunk)):
        raw = np.column_stack([np.ones(part.rows), part.dense, part.target])
        z = read_dense(part, scaling)
        w = read_weights(part, scaling)
        np.fmin(dense[LEAST], np.fmin.reduce(raw), out=dense[LEAST])
        np.fmax(dense[GREATEST], np.fmax.reduce(raw), out=dense[GREATEST])
        dense[SUM] += w @ z
        dense[SQUARES] += w @ (z * z)
        if part.sparse is None:
            continue
        columns = part.sparse.indices
        raw = part.sparse.data.astype(np.float64)
        z = raw * scaling.scale[chunk.head + columns]
        w = w.repeat(np.diff(part.sparse.indptr))
        np.fmin.at(sparse[LEAST], columns, raw)
        np.fmax.at(sparse[GREATEST], columns, raw)
        sparse[SUM] += np.bincount(columns, w * z, n_sparse)
        sparse[SQUARES] += np.bincount(columns, w * z * z, n_sparse)
        sparse[STORED] += np.bincount(columns, minlength=n_sparse)


def _sweep(
    chunk: Chunk, scaling: Scaling, vector: Array, keep: float, carried: "Array | None", out: Array
) -> None:
    """The twin of `sweep`. It adds Aᵀt, and then tᵀt, to `out`."""
    head = chunk.head
    size = len(vector)
    for window in _windows(chunk):
        part = chunk.take(window)
        z = read_dense(part, scaling)
        root = np.sqrt(read_weights(part, scaling))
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
    """The twin of `descend`."""
    head = chunk.head
    run = batch * max(1, _TWIN_CELLS * chunk.rows // chunk.cells // batch)
    for start in range(0, len(order), run):
        part = chunk.take(order[start : start + run])
        z = read_dense(part, scaling)
        weights = read_weights(part, scaling)
        target = z[:, -1].copy()
        z[:, 0] = constant
        z[:, -1] = 0
        lengths = np.einsum("ij,ij->i", z, z)
        if (matrix := part.sparse) is not None:
            owners = np.arange(part.rows).repeat(np.diff(matrix.indptr))
            columns = head + matrix.indices
            values = matrix.data * scaling.scale[columns]
            lengths += np.bincount(owners, values * values, part.rows)
        for first in range(0, part.rows, batch):
            own = slice(first, min(first + batch, part.rows))
            size = own.stop - first
            residuals = target[own] - z[own] @ coef[:head]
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
                touched = [(j, 1.0) for j in range(head)]
                if matrix is not None:
                    touched += [(j, 1 / size) for j in columns[at]]
                for j, share in touched:
                    shrinkage = rate * share * decay[j]
                    change = -coef[j] * (shrinkage / (1 + shrinkage) if damped else shrinkage)
                    coef[j] += change
                    lag[j] += step * change
            step += 1
