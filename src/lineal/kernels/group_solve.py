"""Solves the normal equations of many groups at once, and says which it is not sure of."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array
from lineal.kernels.elimination import eliminate, unmixed
from lineal.kernels.group_predict import predict_groups, shifted_columns
from lineal.kernels.group_sums import shares

__all__ = ["GroupFits", "Recipe", "full_gram", "predict_groups", "shifted_columns", "solve_groups"]

# The native kernel has the same limits. A group that misses one is solved on its own instead.
_MARGIN = 1e11
"""How many times its bound on rounding a coefficient, or its standard error, must be."""
_LEAST_REMAINDER = 1e-6
"""The share of its squared length that a column must keep: one over the variance inflation."""
_LEAST_PIVOT = 1e-100
_MOST_PIVOT = 1e100
"""Within these, no product of pivots overflows or underflows."""
_NEGLIGIBLE = 1e-8
"""A column whose part of the target is below this share needs no digits of its own."""
_TWIN_SUMS = 100_000
"""How many sums the twin solves at a time, so that they stay in cache."""


class Recipe(NamedTuple):
    """The steps that turn sums of shifted variables into sums of the model's columns."""

    steps: Array
    """int32 pairs (i, k), taken in turn: zᵢ becomes zᵢ + zₖ times a factor of the group's own."""
    columns: Array
    """int32: for each of the model's columns, and last the target, which z it then is."""
    closed: Array
    """For each column, whether all that the steps add to it lies in the span of earlier columns.
    Its remainder is then that of the shifted column."""
    clearances: Array
    """For each column, the least ‖vⱼ‖ / sⱼ at which it is surely kept: see `solve_groups`."""


class GroupFits(NamedTuple):
    """The least-squares fits of many groups. Each array has a row for each group."""

    coef: Array
    """The coefficients; NaN for a redundant column."""
    variances: Array
    """Their classical variances."""
    ranks: Array
    """-1 for a group that is left in doubt, whose other results mean nothing."""
    squares: Array
    """The residual and the explained sum of squares."""
    whitening: Array
    """If asked for, the matrix that makes the kept columns orthonormal; otherwise empty."""


def solve_groups(
    sums: Array,
    counts: Array,
    recipe: Recipe,
    factors: Array,
    rounding: float,
    threads: int = 1,
    whiten: bool = False,
) -> GroupFits:
    """Eliminates left to right in double-double. `counts` has each group's rows, and its n.

    Column j leaves the remainder vⱼ = Σₖ mⱼₖ xₖ, of size sⱼ = Σₖ abs(mⱼₖ) ‖xₖ‖ before any
    cancellation. A group is sure if every remainder is clear of zero or is zero by construction,
    no variance is inflated a million times, and the error of each coefficient,
    rounding s_y Σⱼ abs(mⱼₖ) sⱼ / ‖vⱼ‖², leaves it 11 digits.
    """
    n_groups = len(sums)
    p = len(recipe.columns) - 1
    out = GroupFits(
        coef=np.empty((n_groups, p)),
        variances=np.empty((n_groups, p)),
        ranks=np.empty(n_groups, dtype=np.int64),
        squares=np.empty((n_groups, 2)),
        whitening=np.empty((n_groups if whiten else 0, p, p)),
    )
    if backend.native is not None:
        chunk, threads = shares(n_groups, sums.size * len(recipe.columns), threads)
        vectors_per_chunk = 1 + chunk // 8  # It solves up to eight groups in one vector.
        backend.native.solve_groups(
            sums, counts, recipe.steps, factors, recipe.columns, recipe.closed, recipe.clearances,
            rounding, vectors_per_chunk, threads, *out,
        )  # fmt: skip
        return out
    step = 1 + _TWIN_SUMS // sums.shape[2]
    for start in range(0, n_groups, step):
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            found = _solve(sums[part], counts[part], recipe, factors[part], rounding)
        for whole, some in zip(out if whiten else out[:-1], found, strict=False):
            whole[part] = some
    return out


def full_gram(triangles: Array) -> Array:
    """Symmetric matrices from their upper triangles, which lie along the second axis."""
    width = math.isqrt(2 * triangles.shape[1])
    at = np.zeros((width, width), dtype=np.intp)
    at[np.triu_indices(width)] = np.arange(triangles.shape[1])
    return triangles.take(np.maximum(at, at.T), axis=1)


def _model_gram(sums: Array, recipe: Recipe, factors: Array) -> tuple[Array, Array, Array]:
    """The Gram matrices of the model's columns, with the groups along the last axis.

    With them come each column's squared length while it was shifted, and a bound on its length now.
    """
    gram = full_gram(sums.transpose(1, 2, 0))
    squares = gram[0].diagonal().T.copy()
    lengths = np.sqrt(squares)
    for (i, k), factor in zip(recipe.steps, factors.T, strict=True):
        gram[:, i] = dd.add(gram[:, i], dd.multiply(dd.promote(factor), gram[:, k]))
        gram[:, :, i] = dd.add(gram[:, :, i], dd.multiply(dd.promote(factor), gram[:, :, k]))
        lengths[i] += abs(factor) * lengths[k]
    columns = recipe.columns
    return gram[:, columns][:, :, columns], squares[columns], lengths[columns]


def _solve(
    sums: Array, counts: Array, recipe: Recipe, factors: Array, rounding: float
) -> GroupFits:
    """The twin of `solve_groups`. Column p is the target, and its remainder the residual."""
    gram, shifted_squares, lengths = _model_gram(sums, recipe, factors)
    rows, n = counts.T
    p = len(recipe.columns) - 1
    mixes = unmixed(p + 1, len(rows))
    sizes = np.zeros_like(lengths)
    inverses = np.zeros_like(lengths[:p])  # of the pivots; 0 for a column that is left out
    rank = np.zeros_like(rows)
    sure = rows > 0
    for j in range(p + 1):
        pivot = gram[0, j, j]
        sizes[j] = (abs(mixes[0, j]) * lengths).sum(axis=0)
        own_size = shifted_squares[j] if recipe.closed[j] else lengths[j]
        vanishes = (rank >= rows) | (own_size == 0)
        clear = (pivot > (recipe.clearances[j] * sizes[j]) ** 2) & ~vanishes
        clear &= (pivot > _LEAST_PIVOT) & (pivot < _MOST_PIVOT)
        is_distinct = (pivot > _LEAST_REMAINDER * shifted_squares[j]) | (j == p)
        sure &= vanishes | (clear & is_distinct)
        if j < p:
            inverses[j] = np.where(clear, 1 / pivot, 0)
            rank = rank + clear
            eliminate(gram, mixes, j, clear)

    rss = np.where(clear, pivot, 0)
    coef = -mixes[0, p, :p]
    mix = abs(mixes[0, :p, :p])
    variances = (mix**2 * inverses[:, None]).sum(axis=0) * (rss / (n - rank))

    errors = (mix * (sizes[:p] * inverses)[:, None]).sum(axis=0) * (rounding * sizes[p])
    needed = _MARGIN * errors
    is_precise = (needed <= abs(coef)) | (needed**2 <= variances)
    is_negligible = needed * lengths[:p] <= _NEGLIGIBLE * lengths[p]
    sure &= (is_precise | is_negligible).all(axis=0)

    coef[abs(coef) <= errors] = 0
    coef[inverses == 0] = np.nan
    variances[inverses == 0] = np.nan
    is_slope = recipe.columns[:p] > 0
    ess = (gram[0, :p, p] ** 2 * inverses)[is_slope].sum(axis=0)
    return GroupFits(
        coef=coef.T,
        variances=variances.T,
        ranks=np.where(sure, rank, -1),
        squares=np.column_stack([rss, ess]),
        whitening=(mixes[0, :p, :p] * np.sqrt(inverses)[:, None]).transpose(2, 0, 1),
    )
