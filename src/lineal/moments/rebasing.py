"""Moves a summary to another origin, scale and set of levels, in double-double.

The new basis columns are an exact linear map S of the old ones, so G becomes S G Sᵀ. Throughout,
`shift` is S among the monomials, or None where the origin and scale stay as they are.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np

from lineal.design import Basis, Monomial
from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.scales import LEAST_EXPONENT, scale_exponents
from lineal.moments.summary import Summary

__all__ = ["rebase", "rebase_bound", "rebase_columns", "scale_exponents", "weight_exponent"]


def weight_exponent(heaviest: float) -> int:
    """The power of two that brings the weights near 1. It is even, so its root is exact too."""
    return max((math.frexp(heaviest)[1] - 1) & ~1, LEAST_EXPONENT)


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
    """Apply S to an array with a row for each basis column, one block after another."""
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
    plan = old.plan
    a = dd.two_sum(old.origin * new.scale, -new.origin * new.scale)
    # A variable that is constant has u = 0, and a scale that means nothing.
    constant = (old.low == old.origin) & (old.high == old.origin)
    b = dd.promote(np.ldexp(1.0 * ~constant, old.exponent - new.exponent))

    # The constant's row has one entry, and each variable's row two: a and b.
    linear = np.stack([a, b], axis=2).reshape(2, -1)
    starts = [0, *range(1, 2 * len(old.origin) + 2, 2)]
    indices = [0, *(i for variable in range(len(old.origin)) for i in (0, 1 + variable))]

    entries = []
    if plan.higher:
        exact_a, exact_b = dd.to_fractions(a), dd.to_fractions(b)
        for monomial in plan.higher:
            for divisor, entry in _expanded(monomial, exact_a, exact_b):
                indices.append(plan.position[divisor])
                entries.append(entry)
            starts.append(len(indices))
    values = np.concatenate([[[1.0], [0.0]], linear, dd.from_fractions(entries)], axis=1)
    return dd.Sparse(np.array(starts), np.array(indices), values)


def _expanded(
    monomial: Monomial, a: Sequence[Fraction], b: Sequence[Fraction]
) -> Iterator[tuple[Monomial, Fraction]]:
    """The terms of a monomial in u' = a + b u: each divisor, with its coefficient."""
    powers = Counter(monomial)
    for lower_powers in product(*(range(k + 1) for k in powers.values())):
        divisor: Monomial = ()
        coefficient = Fraction(1)
        for (v, k), i in zip(powers.items(), lower_powers, strict=True):
            divisor += (v,) * i
            coefficient *= math.comb(k, i) * a[v] ** (k - i) * b[v] ** i
        yield divisor, coefficient


def _restricted(shift: dd.Sparse, monomials: Sequence[int]) -> dd.Sparse:
    """S among a block's monomials, which include their own divisors."""
    rows = shift.take(np.array(monomials))
    return rows._replace(indices=np.searchsorted(monomials, rows.indices))


def _placed(cells: Array, old: Basis, new: Basis, block: int) -> Array:
    """A block's cells at their places among the new levels. Those of levels it lacked are 0."""
    if old.levels == new.levels:
        return cells
    places = []
    for category in old.plan.blocks[block].categories:
        position = {level: i for i, level in enumerate(new.levels[category])}
        places.append([position[level] for level in old.levels[category]])
    placed = np.zeros((2, math.prod(new.shapes[block]), *cells.shape[2:]))
    placed[:, np.ravel_multi_index(np.ix_(*places), new.shapes[block]).ravel()] = cells
    return placed
