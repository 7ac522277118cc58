"""Reads a problem's rows into chunks, as the columns that an iterative solver works on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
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
from lineal.solvers import Problem
from lineal.solvers.matrix.chunks import Chunks
from lineal.solvers.matrix.column_stats import ColumnStats, column_stats

NARROW = 64
"""Up to this many columns, all are stored dense, where they can be centred and decorrelated."""
_SMALL_CELLS = 4_000_000
"""So are up to 250 dummies, where they make no more numbers than this."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The model's columns and its target, kept row by row for a solver that reads them often."""

    chunks: Chunks
    stats: ColumnStats
    coding: Coding
    summary: Summary | None
    n: int
    threads: int
    places: Array
    """Where in a stored row each of the model's columns is, and last the target."""
    units: Array
    """Those stored columns are 2 to these powers times the solved ones."""
    shifting: Shifting | None = None
    taken_off: DoubleDouble | None = None
    """What was subtracted from the target, to be added to the intercept."""

    @property
    def intercept(self) -> bool:
        return self.coding.basis.plan.intercept

    @property
    def head(self) -> int:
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
    """`shifted` and `thorough` say how much `Shifting` does.

    A column of a sparse X whose mean is `far` standard deviations from zero is copied as a dense
    one, so that it can be centred before it is multiplied.
    """
    batches = problem.passes.walk(purpose)
    with Chunks() as chunks:
        if problem.plan.is_plain:
            yield _plain(problem, batches, chunks, far)
            return
        plan, threads = problem.plan, problem.passes.running.threads
        parts = (summarize(plan, b, extended=True, threads=threads, crossed=False) for b in batches)
        summary = reduce(merge, parts)
        coding = code(summary, all_levels)
        yield _coded(
            problem, purpose, chunks, summary, Shifting(coding, thorough, shifted), shifted
        )


def _plain(problem: Problem, batches: Iterator[Rows], chunks: Chunks, far: float) -> DesignMatrix:
    plan, found, n = problem.plan, list[ColumnStats](), 0
    threads, dense = problem.passes.running.threads, list[Array]()

    def add(rows: Rows) -> None:
        nonlocal n
        if not chunks.rows:
            dense[:] = [_dense_columns(plan, rows, far)]
        chunk = _plain_chunk(rows, dense[0])
        found[:] = [reduce(ColumnStats.merged, [*found, column_stats(chunk, threads)])]
        chunks.add(
            chunk, borrowed=plan.from_arrays and rows.count == problem.passes.n_rows and not copied
        )
        n += rows.count if rows.frequency is None else int(rows.frequency.sum())

    # A narrow sparse matrix is made dense, which must be done a batch at a time.
    copied = problem.passes.nonzeros is not None and plan.n_predictors <= NARROW
    if plan.from_arrays and not copied:
        problem.passes.reduce(add, lambda *_: None, checks_numbers=True)
    else:
        for rows in batches:
            for piece in _pieces(rows, plan.width if copied else 1):
                add(piece)
    chunks.settle()

    head = len(dense[0]) + 2
    places = np.append(head + np.arange(plan.n_predictors), head - 1)
    places[dense[0]] = np.arange(1, head - 1)
    low, high, mean = (values[places] for values in found[0][:3])
    origin = np.where(places < head, mean, 0.0)
    exponent = scale_exponents(origin, low, high)
    heavy = weight_exponent(found[0].weight / chunks.rows)
    coding = plain_coding(Basis(plan, (), origin, exponent, heavy, low, high))
    places = np.append(0, places) if plan.intercept else places
    return DesignMatrix(chunks, found[0], coding, None, n, threads, places, coding.exponents)


def _pieces(rows: Rows, width: int) -> Iterator[Rows]:
    step = max(1, 2_000_000 // width)
    if rows.count <= step:
        return iter([rows])
    return (rows.take(slice(start, start + step)) for start in range(0, rows.count, step))


def _dense_columns(plan: Plan, rows: Rows, far: float) -> Array:
    if not rows.is_sparse or plan.n_predictors <= NARROW:
        return np.arange(plan.n_predictors)
    sample = rows.values[0][np.arange(0, rows.count, rows.count // 1000 | 1)]
    common = np.flatnonzero(np.bincount(sample.indices, minlength=1) > sample.shape[0] // 2)
    values = sample[:, common].toarray().astype(np.float64)
    with np.errstate(all="ignore"):
        values /= abs(values).max(axis=0)
        return common[abs(values.mean(axis=0)) > far * values.std(axis=0)]


def _plain_chunk(rows: Rows, dense: Array) -> Chunk:
    weights = None if rows.weights is None else np.ascontiguousarray(rows.weights, np.float64)
    first, *others = rows.values
    if len(others) != 1 or first.ndim != 2 or others[0].size != rows.count:
        values = side_by_side(rows.values)
        return Chunk(np.ascontiguousarray(values[:, :-1]), values[:, -1].copy(), None, weights)
    target = np.ascontiguousarray(others[0], np.float64).reshape(-1)
    if not rows.is_sparse:
        return Chunk(first, target, None, weights)
    if len(dense) == first.shape[1]:
        return Chunk(first.toarray(), target, None, weights)
    # The sparse matrix is shared as it is. Its copies of the dense columns get no coefficient.
    copies = first[:, dense].toarray() if len(dense) else np.empty((rows.count, 0))
    return Chunk(copies, target, first, weights)


def _coded(
    problem: Problem,
    purpose: str,
    chunks: Chunks,
    summary: Summary,
    shifting: Shifting,
    shifted: bool,
) -> DesignMatrix:
    coding, basis = shifting.coding, summary.basis
    first, width = int(basis.plan.intercept), basis.plan.width
    small = coding.size <= NARROW or coding.size * max(summary.n, 16_000) <= _SMALL_CELLS
    in_dense = (coding.leads[first:] < width) | small
    dense, sparse = first + np.flatnonzero(in_dense), first + np.flatnonzero(~in_dense)
    places = np.zeros(coding.size + 1, dtype=np.intp)
    places[np.concatenate([dense, [coding.size], sparse])] = 1 + np.arange(coding.size + 1 - first)

    target = coding.matrix.take(np.array([coding.size])).dense(basis.size)[:, 0]
    taken_off = target[:, 0] * (first and shifted)
    target[:, 0] -= taken_off
    convert = _converter(shifting.columns(), dense, sparse, target[0])
    threads, found = problem.passes.running.threads, list[ColumnStats]()
    for rows in problem.passes.walk(purpose):
        for tile in tiles(basis, rows, len(dense), least=max(512, 1_000_000 // (width + NARROW))):
            chunk = convert(tile)
            if rows.weights is not None:
                chunk = chunk._replace(weights=np.array(rows.weights[tile.window], np.float64))
            found[:] = [reduce(ColumnStats.merged, [*found, column_stats(chunk, threads)])]
            chunks.add(chunk)
    chunks.settle()
    units = np.zeros(len(places), dtype=np.int64)
    return DesignMatrix(
        chunks, found[0], coding, summary, summary.n, threads, places, units,
        shifting, taken_off,
    )  # fmt: skip


def _converter(columns: Any, dense: Array, sparse: Array, target: Array) -> Callable[[Tile], Chunk]:
    from scipy.sparse import csr_array

    if not len(sparse):
        to_dense = columns[dense].T.toarray(order="C")
        return lambda tile: Chunk(tile.times(to_dense), tile.times(target))
    to_sparse, of_dense = columns[sparse].T.tocsr(), columns[dense]

    def convert(tile: Tile) -> Chunk:
        count, width = tile.z.shape
        entries = list(tile.entries())
        at = np.column_stack([where for where, _ in entries])
        values = np.column_stack([np.ones(count) if v is None else v for _, v in entries])
        starts = np.arange(count + 1) * len(entries)
        z = csr_array((values.ravel(), at.ravel(), starts), shape=(count, columns.shape[1]))
        numeric = tile.z @ of_dense[:, :width].T.toarray()
        return Chunk(numeric, tile.times(target), z @ to_sparse)

    return convert
