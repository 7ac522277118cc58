"""Summarises one batch of rows, about an origin and in a scale of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from lineal.design import MAX_COLUMNS, Plan, Rows, UnusableRowsError
from lineal.design.basis import Basis, Levels, block_shapes, check_size
from lineal.design.labels import as_text, in_order
from lineal.design.tiles import block_cells, level_codes
from lineal.kernels import Array, side_by_side
from lineal.kernels.cross_products import Table, cross_products
from lineal.moments.error_bounds import rounding_shares
from lineal.moments.merging import merge
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.moments.sparse import suits_sparse_sums, summarize_sparse
from lineal.moments.summary import Pair, Summary, column_norms, table_pairs, weighing

_SAMPLE = 63
_DENSE_CELLS = 8_000_000
"""How much of a sparse matrix is made dense at a time."""
MAX_UNCROSSED_COLUMNS = 10_000_000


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
    if rows.is_sparse:
        if suits_sparse_sums(rows) and (
            found := summarize_sparse(
                plan, rows if index is None else rows.take(index), extended, threads
            )
        ):
            return found
        wanted = np.arange(rows.count) if index is None else index
        pieces = np.array_split(wanted, -(-len(wanted) * plan.width // _DENSE_CELLS))
        dense = (rows.take(piece).densified() for piece in pieces)
        return reduce(
            merge, (summarize(plan, d, extended=extended, threads=threads) for d in dense)
        )

    pairs = table_pairs(plan, crossed)
    tables = _tables(plan, levels, rows, pairs) if pairs else []
    n = rows.count if index is None else len(index)
    spaced = slice(None, None, n // _SAMPLE | 1)
    chosen = spaced if index is None else index[spaced]
    sample = side_by_side(rows.values, chosen)
    sample.sort(axis=0)
    weights = None if rows.weights is None else np.sort(rows.weights[chosen])
    basis = _from_sample(plan, levels, sample, 1.0 if weights is None else weights[-1])
    if not extended:
        basis = _with_short_origin(basis)
    # No fit needs the product of two responses, which would cost the most where there are many.
    leading = 1 + plan.n_predictors if len(plan.responses) > 1 and not plan.higher else None
    # The sample nearly always serves. If not, the sums show what the origin and scale should be.
    for attempts_left in (2, 1, 0):
        sums = cross_products(
            rows.values, rows.weights, basis.packing, tables,
            index=index, leading=leading, extended=extended, threads=threads,
        )  # fmt: skip
        better = _corrected(basis, sums.gram[0], sums.range, rows.weights is not None)
        if better is None or not attempts_left:
            break
        basis = better

    low, high = sums.range[0, :-1], sums.range[1, :-1]
    basis = Basis(plan, levels, basis.origin, basis.exponent, basis.weight_exponent, low, high)
    by_pair = dict(zip(pairs, sums.tables, strict=True))
    norms = column_norms(basis, sums.gram, by_pair)
    error_bound = norms * math.sqrt(sums.rounding)
    if not extended:
        weights = None if weights is None else np.append(weights, sums.range[1, -1])
        error_bound *= np.sqrt(rounding_shares(basis, norms, sample, weights))
    log_weights, weighted = sums.log_weights, rows.weights is not None
    if rows.frequency is not None:
        n, log_weights, weighted = weighing(rows if index is None else rows.take(index))
    return Summary(
        basis, sums.gram, by_pair, error_bound, n, log_weights, weighted, extended, crossed
    )


def _levels(plan: Plan, rows: Rows, index: Array | None, limit: int) -> Levels:
    """The levels that occur in these rows."""
    used = []
    for codes, names in rows.categories:
        if index is not None or rows.positions is not None:
            present = np.zeros(len(names), dtype=bool)
            present[codes if index is None else codes[index]] = True
            names = names.filter(present)
        used.append(names)
    check_size(plan, (0,) * len(used))
    check_size(plan, tuple(map(len, used)), limit)
    return tuple(
        in_order(set(as_text(names)), category)
        for names, category in zip(used, plan.categories, strict=True)
    )


def _tables(plan: Plan, levels: Levels, rows: Rows, pairs: Sequence[Pair]) -> list[Table]:
    cells = block_cells(plan, levels, list(map(level_codes, rows.categories, levels)))
    counts = [math.prod(shape) for shape in block_shapes(plan, levels)]
    columns = [np.array(block.monomials, dtype=np.int32) for block in plan.blocks]
    tables = []
    for a, b in pairs:
        right = np.arange(plan.width, dtype=np.int32) if b is None else columns[b]
        other, other_count = (None, 1) if b is None else (cells[b], counts[b])
        tables.append(Table(cells[a], counts[a], columns[a], other, other_count, right))
    return tables


def _from_sample(plan: Plan, levels: Levels, sample: Array, heaviest: float) -> Basis:
    """The origin is a median, which resists outliers and keeps whole numbers whole."""
    low, origin, high = sample[0], sample[len(sample) // 2].copy(), sample[-1]
    if not (np.isfinite([low, high]).all() and 0 < heaviest < math.inf):
        raise UnusableRowsError("The data holds NaN or an infinity.")
    exponent = scale_exponents(origin, low, high)
    return Basis(plan, levels, origin, exponent, weight_exponent(heaviest), low, high)


def _with_short_origin(basis: Basis) -> Basis:
    """In float64, an origin's last bits would round off x - origin the same way in each row."""
    short = np.ldexp(np.round(basis.origin * basis.scale * 2.0**26), basis.exponent - 26)
    return replace(basis, origin=np.where(basis.low < basis.high, short, basis.origin))


def _corrected(basis: Basis, gram: Array, limits: Array, weighted: bool) -> Basis | None:
    """A better basis, if sums in this one may have overflowed, underflowed or cancelled."""
    if not weighted and 1e-30 < gram.diagonal().min() <= gram.diagonal().max() < 1e30:
        return None
    low, high = limits[:, :-1]
    lightest, heaviest = limits[:, -1] if weighted else (1.0, 1.0)
    if not (np.isfinite(limits[:, :-1]).all() and lightest > 0 and heaviest < math.inf):
        raise UnusableRowsError("The data holds an infinity, or a weight that is not positive.")
    exponent, heavy = scale_exponents(basis.origin, low, high), weight_exponent(heaviest)
    if (
        abs(exponent - basis.exponent).max() * basis.plan.degree > 60
        or heavy > basis.weight_exponent + 60
    ):
        return replace(basis, exponent=exponent, weight_exponent=heavy)
    if not np.isfinite(gram.diagonal()).all():
        raise UnusableRowsError("The data holds NaN.")
    if weighted:
        own = slice(1, 1 + len(low))
        mean = gram[0, own] / gram[0, 0]
        off_centre = mean * gram[0, own] > 0.999 * gram.diagonal()[own]
        if off_centre.any():
            origin = (basis.origin + off_centre * mean / basis.scale).clip(low, high)
            if not np.array_equal(origin, basis.origin):
                return replace(basis, origin=origin)
    return None
