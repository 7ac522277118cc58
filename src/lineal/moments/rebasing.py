"""Moves a summary to another origin, scale and set of levels, in double-double."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from lineal.design import Basis
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments.summary import Summary


def scale_exponents(origin: Array, low: Array, high: Array) -> Array:
    """Powers of two that bring x - origin near 1, since squares overflow at 1e160."""
    half = origin * 0.5  # halves cannot overflow when subtracted
    reach = np.maximum(high * 0.5 - half, half - low * 0.5)
    return np.maximum(np.frexp(np.where(reach > 0, reach, half))[1], -1000)


def weight_exponent(heaviest: float) -> int:
    """Even, so that the square root of the weights' scale is exact too."""
    return max((math.frexp(heaviest)[1] - 1) & ~1, -1000)


def rebase(summary: Summary, basis: Basis) -> Summary:
    """The same rows' summary in a basis that has at least this one's levels: G → S G Sᵀ."""
    old = summary.basis
    shift = _shift_matrix(old, basis)
    shrink = old.weight_exponent - basis.weight_exponent
    change = partial(_changed, old, basis, shift)

    def both_ways(table: DoubleDouble, a: int | None, b: int | None) -> DoubleDouble:
        half = change(table.swapaxes(1, 2), b).swapaxes(1, 2)
        whole = np.ascontiguousarray(change(half, a))
        return np.ldexp(whole, shrink) if shrink else whole

    dense = both_ways(summary.dense, None, None)
    tables = {pair: both_ways(table, *pair) for pair, table in summary.tables.items()}
    error_bound = _changed_bound(old, basis, shift, summary.error_bound)
    return replace(summary, basis=basis, dense=dense, tables=tables, error_bound=error_bound)


def rebase_columns(array: DoubleDouble, old: Basis, new: Basis) -> DoubleDouble:
    """S times a matrix that has a row for each column of the old basis."""
    return _changed_whole(old, new, _shift_matrix(old, new), array)


def rebase_bound(bound: Array, old: Basis, new: Basis) -> Array:
    """S times a summary's `error_bound`."""
    return _changed_bound(old, new, _shift_matrix(old, new), bound)


def _changed_bound(old: Basis, new: Basis, shift: dd.Sparse | None, bound: Array) -> Array:
    if shift is not None:  # errors add whatever their signs
        shift = shift._replace(values=dd.promote(abs(shift.values[0])))
    scaled = bound[:, None] * 2.0 ** ((old.weight_exponent - new.weight_exponent) // 2)
    return _changed_whole(old, new, shift, dd.promote(scaled))[0, :, 0]


def _changed_whole(old: Basis, new: Basis, shift: dd.Sparse | None, array: Array) -> Array:
    blocks = (None, *range(len(old.plan.blocks)))
    return np.concatenate([_changed(old, new, shift, array[:, old.span(b)], b) for b in blocks], 1)


def _changed(
    old: Basis, new: Basis, shift: dd.Sparse | None, array: Array, block: int | None
) -> Array:
    """Apply S along the first axis of a block's values, and move each cell to its new place."""
    if block is None:
        return array if shift is None else shift.times(array)
    monomials = old.plan.blocks[block].monomials
    cells = array.reshape(2, -1, len(monomials), array.shape[2])
    if shift is not None and len(monomials) > 1:
        cells = _restricted(shift, monomials).times(cells.swapaxes(1, 2)).swapaxes(1, 2)
    return _placed(cells, old, new, block).reshape(2, -1, array.shape[2])


def _shift_matrix(old: Basis, new: Basis) -> dd.Sparse | None:
    """S, whose rows give each new monomial in the old ones; None if they are the same.

    With u' = a + b u, the binomial theorem gives u'ᵏ = Σᵢ C(k, i) aᵏ⁻ⁱ bⁱ uⁱ for each variable.
    """
    if np.array_equal(old.origin, new.origin) and np.array_equal(old.exponent, new.exponent):
        return None
    plan, count = old.plan, len(old.origin)
    a = dd.two_sum(old.origin * new.scale, -new.origin * new.scale)
    # A variable that is constant has u = 0, and a scale that means nothing.
    constant = (old.low == old.origin) & (old.high == old.origin)
    b = np.ldexp(1.0 * ~constant, old.exponent - new.exponent)
    linear = np.stack([a, dd.promote(b)], axis=2).reshape(2, -1)
    starts = [0, *range(1, 2 * count + 2, 2)]
    indices = [0, *(i for variable in range(count) for i in (0, 1 + variable))]

    entries: list[Any] = []
    if plan.higher:
        shifts = dd.to_fractions(a)
        ratios = dd.to_fractions(dd.promote(b))
    for monomial in plan.higher:
        powers = Counter(monomial)
        for lower in product(*(range(k + 1) for k in powers.values())):
            parts = list(zip(powers.items(), lower, strict=True))
            indices.append(plan.position[tuple(v for (v, _), i in parts for _ in range(i))])
            entries.append(
                math.prod(
                    math.comb(k, i) * shifts[v] ** (k - i) * ratios[v] ** i for (v, k), i in parts
                )
            )
        starts.append(len(indices))
    values = np.concatenate([[[1.0], [0.0]], linear, dd.from_fractions(entries)], axis=1)
    return dd.Sparse(np.array(starts), np.array(indices), values)


def _restricted(shift: dd.Sparse, monomials: Sequence[int]) -> dd.Sparse:
    """S among a block's monomials, which include their own divisors."""
    rows = shift.take(np.array(monomials))
    return rows._replace(indices=np.searchsorted(monomials, rows.indices))


def _placed(cells: Array, old: Basis, new: Basis, block: int) -> Array:
    if old.levels == new.levels:
        return cells
    places = []
    for category in old.plan.blocks[block].categories:
        position = {level: i for i, level in enumerate(new.levels[category])}
        places.append([position[level] for level in old.levels[category]])
    placed = np.zeros((2, math.prod(new.shapes[block]), *cells.shape[2:]))
    placed[:, np.ravel_multi_index(np.ix_(*places), new.shapes[block]).ravel()] = cells
    return placed
