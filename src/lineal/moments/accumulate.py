"""Summarises one batch of rows, about an origin and in a scale of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from lineal.design import MAX_COLUMNS, Plan, Rows
from lineal.design.basis import Levels, block_shapes, check_size
from lineal.design.labels import as_text, in_order
from lineal.design.tiles import block_cells, level_codes
from lineal.kernels import Array, side_by_side
from lineal.kernels.cross_products import CellSums, cross_products
from lineal.moments.error_bounds import rounding_shares
from lineal.moments.merging import merge
from lineal.moments.origins import corrected_basis, guessed_basis, with_short_origin
from lineal.moments.sparse import suits_sparse_sums, summarize_sparse
from lineal.moments.summary import Pair, Summary, column_norms, table_pairs, weighing
from lineal.support.memory import require_memory

_SAMPLE = 63
"""About how many rows are looked at to guess the origin and scale."""
_ATTEMPTS = 3
"""The sample's basis nearly always serves. A correction mends the scale, and another the origin."""
_DENSE_CELLS = 8_000_000
"""How much of a sparse matrix is made dense at a time."""
_BYTES_PER_SUM = 32
"""A double-double for the total, and at least one more for a thread's own."""
MAX_UNCROSSED_COLUMNS = 10_000_000
"""Columns of a summary that is not `crossed`, whose size grows only with their number."""


def summarize(
    plan: Plan,
    rows: Rows,
    *,
    extended: bool,
    threads: int = 1,
    index: Array | None = None,
    crossed: bool = True,
) -> Summary:
    """The summary of the rows, or of those at the int64 positions in `index` (at least one).

    Without `crossed` it leaves out the products between different blocks. That is not enough to
    solve from, but gives every column's mean and spread however many levels there are.
    """
    levels: Levels = ()
    if plan.categories or plan.width > MAX_COLUMNS:
        levels = _levels(plan, rows, index, MAX_COLUMNS if crossed else MAX_UNCROSSED_COLUMNS)
    require_memory(
        _BYTES_PER_SUM * plan.width**2,
        f"Summing the products of {plan.width - 1:,} columns and responses",
        "Use fewer at a time.",
    )
    if rows.is_sparse:
        return _from_sparse_rows(plan, rows, index, extended=extended, threads=threads)

    n = rows.count if index is None else len(index)
    spaced = slice(None, None, n // _SAMPLE | 1)  # An odd step does not fall in with a cycle of 2.
    chosen = spaced if index is None else index[spaced]
    sample = side_by_side(rows.values, chosen)
    sample.sort(axis=0)
    sample_weights = None if rows.weights is None else np.sort(rows.weights[chosen])
    heaviest = 1.0 if sample_weights is None else sample_weights[-1]
    basis = guessed_basis(plan, levels, sample, heaviest)
    if not extended:
        basis = with_short_origin(basis)

    pairs = table_pairs(plan, crossed)
    tables = _tables(plan, levels, rows, pairs) if pairs else []
    # No fit needs the product of two responses, which would cost the most where there are many.
    leading = 1 + plan.n_predictors if len(plan.responses) > 1 and not plan.higher else None
    weighted = rows.weights is not None
    for attempt in range(1, _ATTEMPTS + 1):
        sums = cross_products(
            rows.values, rows.weights, basis.packing, tables,
            index=index, leading=leading, extended=extended, threads=threads,
        )  # fmt: skip
        better = corrected_basis(basis, sums.gram[0], sums.range, weighted)
        if better is None or attempt == _ATTEMPTS:
            break
        basis = better
    basis = replace(basis, low=sums.range[0, :-1], high=sums.range[1, :-1])

    by_pair = dict(zip(pairs, sums.tables, strict=True))
    norms = column_norms(basis, sums.gram, by_pair)
    error_bound = norms * math.sqrt(sums.rounding)
    if not extended:
        if sample_weights is not None:
            sample_weights = np.append(sample_weights, sums.range[1, -1])
        error_bound *= np.sqrt(rounding_shares(basis, norms, sample, sample_weights))
    log_weights = sums.log_weights
    if rows.frequency is not None:
        n, log_weights, weighted = weighing(rows if index is None else rows.take(index))
    return Summary(
        basis=basis,
        dense=sums.gram,
        tables=by_pair,
        error_bound=error_bound,
        n=n,
        log_weights=log_weights,
        weighted=weighted,
        extended=extended,
        crossed=crossed,
    )


def _from_sparse_rows(
    plan: Plan, rows: Rows, index: Array | None, *, extended: bool, threads: int
) -> Summary:
    """The summary from the stored entries where that suits them, or else from dense pieces."""
    if suits_sparse_sums(rows):
        chosen = rows if index is None else rows.take(index)
        if summary := summarize_sparse(plan, chosen, extended, threads):
            return summary
    positions = np.arange(rows.count) if index is None else index
    pieces = np.array_split(positions, math.ceil(len(positions) * plan.width / _DENSE_CELLS))
    summaries = (
        summarize(plan, rows.take(piece).densified(), extended=extended, threads=threads)
        for piece in pieces
    )
    return reduce(merge, summaries)


def _levels(plan: Plan, rows: Rows, index: Array | None, limit: int) -> Levels:
    """The levels that occur in these rows. More than `limit` columns are refused."""
    used = []
    for codes, names in rows.categories:
        if index is not None or rows.positions is not None:
            present = np.zeros(len(names), dtype=bool)
            present[codes if index is None else codes[index]] = True
            names = names.filter(present)
        used.append(names)
    check_size(plan, (0,) * len(used))  # The numeric columns have their limit, crossed or not.
    check_size(plan, tuple(map(len, used)), limit)
    return tuple(
        in_order(set(as_text(names)), category)
        for names, category in zip(used, plan.categories, strict=True)
    )


def _tables(plan: Plan, levels: Levels, rows: Rows, pairs: Sequence[Pair]) -> list[CellSums]:
    """What the kernel is to sum for each of the summary's tables."""
    cells = block_cells(plan, levels, list(map(level_codes, rows.categories, levels)))
    counts = [math.prod(shape) for shape in block_shapes(plan, levels)]
    columns = [np.array(block.monomials, dtype=np.int32) for block in plan.blocks]
    tables = []
    for a, b in pairs:
        tables.append(
            CellSums(
                row_cell=cells[a],
                row_cells=counts[a],
                left=columns[a],
                column_cell=None if b is None else cells[b],
                column_cells=1 if b is None else counts[b],
                right=np.arange(plan.width, dtype=np.int32) if b is None else columns[b],
            )
        )
    return tables
