"""Reads a problem's rows into chunks, as the columns that an iterative solver works on.

A *plain* model's columns are its variables, which are stored as they come. Any other model takes
two passes: the first finds its levels and origins, and the second codes each row by them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from lineal.design import Basis, Plan, Rows
from lineal.design.tiles import Tile, tiles
from lineal.kernels import Array, DoubleDouble, side_by_side
from lineal.kernels.row_passes import Chunk
from lineal.linalg.shifting import Shifting
from lineal.moments import Coding, Summary, code, merge, plain_coding
from lineal.moments.accumulate import summarize
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.passes import Passes
from lineal.solvers import Problem
from lineal.solvers.matrix.chunks import Chunks
from lineal.solvers.matrix.column_stats import ColumnStats, column_stats

NARROW = 64
"""Up to this many columns, all are stored dense, where they can be centred and decorrelated."""
_MOST_DENSE_DUMMIES = 250
_SMALL_CELLS = 4_000_000
"""So are up to that many dummies, where they make no more numbers than this."""
_PIECE_CELLS = 2_000_000
_TILE_CELLS = 1_000_000
"""These two bound the numbers that are made dense, and that are coded, at one time."""
_LEAST_TILE_ROWS = 512
_SAMPLE_ROWS = 1000
"""About so many rows show which columns of a sparse X are far from zero."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The model's columns and its target, kept row by row for a solver that reads them often.

    A stored row has the constant, the dense columns, the target, and then the sparse columns.
    """

    chunks: Chunks
    """The stored rows."""
    stats: ColumnStats
    """Of each entry of a stored row."""
    coding: Coding
    """The model's columns, written in the basis z."""
    summary: Summary | None
    """The sums, without cross-products, that the coding was made from; None for a plain model."""
    n: int
    """The rows, each counted as often as its frequency."""
    threads: int
    """The most that a reading of the rows may use."""
    places: Array
    """Where in a stored row each of the model's columns is, and last the target."""
    units: Array
    """Those stored columns are 2 to these powers times the solved ones."""
    shifting: Shifting | None = None
    """How the stored columns were made from the model's, unless they are the same."""
    taken_off: DoubleDouble | None = None
    """What was subtracted from the target, to be added to the intercept."""

    @property
    def intercept(self) -> bool:
        return self.coding.basis.plan.intercept

    @property
    def head(self) -> int:
        """How many entries of a stored row come before the sparse columns."""
        return int(self.places[-1]) + 1


@contextmanager
def design_matrix(
    problem: Problem,
    purpose: str,
    *,
    shifted: bool = True,
    thorough: bool = True,
    all_levels: bool = False,
    far: float = 1e3,
) -> Iterator[DesignMatrix]:
    """The problem's rows, stored until the context ends. A refusal of the data names `purpose`.

    `shifted` and `thorough` say how much `Shifting` does. With `all_levels`, a category has no
    reference level. A column of a sparse X whose mean is `far` standard deviations from zero is
    copied as a dense one, so that it can be centred before it is multiplied.
    """
    passes = problem.passes
    passes.require_order(purpose)
    with Chunks() as chunks:
        if passes.plan.is_plain:
            yield _plain_matrix(passes, purpose, chunks, far)
            return
        sums_of = partial(
            summarize, passes.plan, extended=True, threads=passes.running.threads, crossed=False
        )
        summary = reduce(merge, map(sums_of, passes.walk(purpose)))
        shifting = Shifting(code(summary, all_levels), thorough=thorough, active=shifted)
        yield _coded_matrix(passes, purpose, chunks, summary, shifting=shifting, shifted=shifted)


def _with_chunk(stats: ColumnStats | None, chunk: Chunk, threads: int) -> ColumnStats:
    """The statistics of the rows so far, with those of one more chunk."""
    own = column_stats(chunk, threads)
    return own if stats is None else stats.merged(own)


def _plain_matrix(passes: Passes, purpose: str, chunks: Chunks, far: float) -> DesignMatrix:
    """Fills the chunks, in one pass, for a model whose columns are just its variables."""
    plan = passes.plan
    threads = passes.running.threads
    is_made_dense = passes.nonzeros is not None and plan.n_predictors <= NARROW
    is_used_in_place = plan.from_arrays and not is_made_dense
    stats: ColumnStats | None = None
    dense = np.arange(0)
    n = 0

    def add(rows: Rows) -> None:
        nonlocal stats, dense, n
        if not chunks.rows:
            dense = _dense_columns(plan, rows, far)
        chunk = _plain_chunk(rows, dense)
        stats = _with_chunk(stats, chunk, threads)
        chunks.add(chunk, borrowed=is_used_in_place and rows.count == passes.n_rows)
        n += rows.count if rows.frequency is None else int(rows.frequency.sum())

    if is_used_in_place:  # A step that checks its own numbers is given the arrays whole.
        passes.reduce(add, lambda *_: None, checks_numbers=True)
    else:
        for rows in passes.walk(purpose):
            for piece in _pieces(rows, width=plan.width if is_made_dense else 1):
                add(piece)
    chunks.settle()
    assert stats is not None

    head = len(dense) + 2  # with the constant and the target
    places = np.append(head + np.arange(plan.n_predictors), head - 1)
    places[dense] = np.arange(1, head - 1)
    low = stats.low[places]
    high = stats.high[places]
    origin = np.where(places < head, stats.mean[places], 0.0)
    basis = Basis(
        plan=plan,
        levels=(),
        origin=origin,
        exponent=scale_exponents(origin, low, high),
        weight_exponent=weight_exponent(stats.weight / chunks.rows),
        low=low,
        high=high,
    )
    coding = plain_coding(basis)
    return DesignMatrix(
        chunks=chunks,
        stats=stats,
        coding=coding,
        summary=None,
        n=n,
        threads=threads,
        places=np.append(0, places) if plan.intercept else places,
        units=coding.exponents,
    )


def _pieces(rows: Rows, width: int) -> Iterator[Rows]:
    """The batch in pieces that are small enough to be made dense, at `width` numbers a row."""
    step = max(1, _PIECE_CELLS // width)
    if rows.count <= step:
        return iter([rows])
    return (rows.take(slice(start, start + step)) for start in range(0, rows.count, step))


def _dense_columns(plan: Plan, rows: Rows, far: float) -> Array:
    """The columns to store dense: all, or of a wide sparse X, those that are `far` from zero."""
    if not rows.is_sparse or plan.n_predictors <= NARROW:
        return np.arange(plan.n_predictors)
    stride = rows.count // _SAMPLE_ROWS | 1  # odd, so that rows which alternate are both met
    sample = rows.values[0][np.arange(0, rows.count, stride)]
    mostly_filled = np.flatnonzero(np.bincount(sample.indices, minlength=1) > sample.shape[0] // 2)
    values = sample[:, mostly_filled].toarray().astype(np.float64)
    with np.errstate(all="ignore"):
        values /= abs(values).max(axis=0)
        return mostly_filled[abs(values.mean(axis=0)) > far * values.std(axis=0)]


def _plain_chunk(rows: Rows, dense: Array) -> Chunk:
    """The batch as a chunk, which shares the memory of a matrix X where it can."""
    weights = None if rows.weights is None else np.ascontiguousarray(rows.weights, np.float64)
    X, *others = rows.values
    is_matrix_and_target = len(others) == 1 and X.ndim == 2 and others[0].size == rows.count
    if not is_matrix_and_target:
        values = side_by_side(rows.values)
        return Chunk(np.ascontiguousarray(values[:, :-1]), values[:, -1].copy(), weights=weights)
    target = np.ascontiguousarray(others[0], np.float64).reshape(-1)
    if not rows.is_sparse:
        return Chunk(X, target, weights=weights)
    if len(dense) == X.shape[1]:
        return Chunk(X.toarray(), target, weights=weights)
    # The sparse matrix is shared as it is. Its copies of the dense columns get no coefficient.
    copies = X[:, dense].toarray() if len(dense) else np.empty((rows.count, 0))
    return Chunk(copies, target, sparse=X, weights=weights)


def _coded_matrix(
    passes: Passes,
    purpose: str,
    chunks: Chunks,
    summary: Summary,
    shifting: Shifting,
    shifted: bool,
) -> DesignMatrix:
    """Fills the chunks, in one more pass, with the shifted columns of a model that is not plain."""
    coding = shifting.coding
    basis = summary.basis
    first = int(basis.plan.intercept)
    width = basis.plan.width
    is_small = coding.size <= _MOST_DENSE_DUMMIES and coding.size * summary.n <= _SMALL_CELLS
    is_numeric = coding.leads[first:] < width
    is_dense = is_numeric | (coding.size <= NARROW or is_small)
    dense = first + np.flatnonzero(is_dense)
    sparse = first + np.flatnonzero(~is_dense)
    stored_order = np.concatenate([dense, [coding.size], sparse])
    places = np.zeros(coding.size + 1, dtype=np.intp)
    places[stored_order] = 1 + np.arange(len(stored_order))

    target = coding.matrix.take(np.array([coding.size])).dense(basis.size)[:, 0]
    taken_off = target[:, 0] * (first and shifted)
    target[:, 0] -= taken_off
    as_chunk = _converter(shifting.columns(), dense=dense, sparse=sparse, target=target[0])
    threads = passes.running.threads
    tile_rows = max(_LEAST_TILE_ROWS, _TILE_CELLS // (width + NARROW))
    stats: ColumnStats | None = None
    for rows in passes.walk(purpose):
        for tile in tiles(basis, rows, len(dense), least=tile_rows):
            chunk = as_chunk(tile)
            if rows.weights is not None:
                chunk = chunk._replace(weights=np.array(rows.weights[tile.window], np.float64))
            stats = _with_chunk(stats, chunk, threads)
            chunks.add(chunk)
    chunks.settle()
    assert stats is not None
    return DesignMatrix(
        chunks=chunks,
        stats=stats,
        coding=coding,
        summary=summary,
        n=summary.n,
        threads=threads,
        places=places,
        units=np.zeros(len(places), dtype=np.int64),
        shifting=shifting,
        taken_off=taken_off,
    )


def _converter(columns: Any, dense: Array, sparse: Array, target: Array) -> Callable[[Tile], Chunk]:
    """The function that turns a tile into a chunk.

    `columns` and `target` are coordinates in the basis. `dense` and `sparse` say which of the
    columns are to be stored in each way.
    """
    from scipy.sparse import csr_array

    if not len(sparse):
        to_dense = columns[dense].T.toarray(order="C")
        return lambda tile: Chunk(tile.times(to_dense), tile.times(target))
    to_sparse = columns[sparse].T.tocsr()
    of_dense = columns[dense]

    def as_chunk(tile: Tile) -> Chunk:
        count, width = tile.z.shape
        # The categories' part of z, in which every row has the same number of entries.
        entries = list(tile.entries())
        at = np.column_stack([where for where, _ in entries])
        values = np.column_stack([np.ones(count) if v is None else v for _, v in entries])
        starts = np.arange(count + 1) * len(entries)
        z = csr_array((values.ravel(), at.ravel(), starts), shape=(count, columns.shape[1]))
        numeric = tile.z @ of_dense[:, :width].T.toarray()
        return Chunk(numeric, tile.times(target), sparse=z @ to_sparse)

    return as_chunk
