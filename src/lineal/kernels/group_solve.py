"""Solves the normal equations of many groups at once, and says which it is not sure of."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array
from lineal.kernels.group_sums import shares


class Recipe(NamedTuple):
    """How the model's columns, and last the target, are made from z."""

    steps: Array
    """int32 pairs (i, k), taken in turn: zᵢ becomes zᵢ + zₖ times a factor of the group's own."""
    columns: Array
    """int32: which z each one then is."""
    closed: Array
    """Whether the earlier columns span all that the steps add to it."""
    clearances: Array
    """How much of its own size a remainder must keep to be beyond doubt."""


class Solved(NamedTuple):
    """A row of coefficients, and of their variances, for each group."""

    coef: Array
    variances: Array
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
) -> Solved:
    """Eliminates left to right in double-double. `counts` has each group's rows, and its n.

    Column j leaves the remainder vⱼ = Σₖ mⱼₖ xₖ, of size sⱼ = Σₖ abs(mⱼₖ) ‖xₖ‖ before any
    cancellation. A group is sure if every remainder is clear of zero or is zero by construction,
    no variance is inflated a million times, and the error of each coefficient,
    rounding s_y Σⱼ abs(mⱼₖ) sⱼ / ‖vⱼ‖², leaves it 11 digits.
    """
    count, p = len(sums), len(recipe.columns) - 1
    out = Solved(
        np.empty((count, p)),
        np.empty((count, p)),
        np.empty(count, dtype=np.int64),
        np.empty((count, 2)),
        np.empty((count * whiten, p, p)),
    )
    if backend.native is not None:
        chunk, threads = shares(len(sums), sums.size * len(recipe.columns), threads)
        backend.native.solve_groups(
            sums,
            counts,
            recipe.steps,
            factors,
            *recipe[1:],
            rounding,
            1 + chunk // 8,
            threads,
            *out,
        )
        return out
    step = 1 + 100_000 // sums.shape[2]
    for start in range(0, len(sums), step):
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            found = _solve(sums[part], counts[part], recipe, factors[part], rounding)
        for whole, some in zip(out[: None if whiten else -1], found, strict=False):
            whole[part] = some
    return out


def predict_groups(
    values: list[Array], members: Array, table: Array, factors: Array, threads: int = 1
) -> Array:
    """Each row by the coefficients of its member, an int32. The values are contiguous float64.

    A member's row of `table` has the origin of each variable, the coefficient of each column, a
    constant and the size of the response. Column j is the product of the shifted variables
    ``factors[j]``, in which -1 stands for 1. A column of 0 adds nothing, even if its coefficient
    is NaN. A sum whose terms are 10,000 times both it and the response has lost digits, and is NaN.
    """
    if backend.native is not None:
        out = np.empty(len(members))
        chunk, threads = shares(len(members), len(members) * factors.size, threads)
        backend.native.predict_groups(values, members, table, factors, chunk, threads, out)
        return out
    own = table[members].T
    with np.errstate(all="ignore"):
        z = shifted_columns(values, own[: len(values)], factors)
        terms = np.where(z == 0, 0, z * own[len(values) : -2])
        total = terms.sum(axis=0) + own[-2]
        return np.where(abs(terms).sum(axis=0) <= 1e4 * (abs(total) + own[-1]), total, np.nan)


def shifted_columns(values: list[Array], origins: Array, factors: Array) -> Array:
    """The columns of `predict_groups`, one to a row."""
    u = np.ones((len(values) + 1, origins.shape[1]))
    for v, x in enumerate(values):
        u[v] = x - origins[v]
    return u[factors].prod(axis=1)


def full_gram(triangles: Array) -> Array:
    """Symmetric matrices from their upper triangles, which lie along the second axis."""
    width = math.isqrt(2 * triangles.shape[1])
    at = np.zeros((width, width), dtype=np.intp)
    at[np.triu_indices(width)] = np.arange(triangles.shape[1])
    return triangles.take(np.maximum(at, at.T), axis=1)


def _solve(sums: Array, counts: Array, recipe: Recipe, factors: Array, rounding: float) -> Solved:
    gram, (rows, n), columns = full_gram(sums.transpose(1, 2, 0)), counts.T, recipe.columns
    squares, p = gram[0].diagonal().T.copy(), len(columns) - 1
    leads, lengths = squares[columns], np.sqrt(squares)
    for (i, k), factor in zip(recipe.steps, factors.T, strict=True):
        gram[:, i] = dd.add(gram[:, i], dd.multiply(dd.promote(factor), gram[:, k]))
        gram[:, :, i] = dd.add(gram[:, :, i], dd.multiply(dd.promote(factor), gram[:, :, k]))
        lengths[i] += abs(factor) * lengths[k]
    gram, lengths = gram[:, columns][:, :, columns], lengths[columns]
    mixes = dd.promote(np.eye(p + 1)[:, :, None].repeat(len(rows), axis=2))
    sizes, inverses = np.zeros_like(lengths), np.zeros_like(lengths[:p])
    rank, sure = np.zeros_like(rows), rows > 0
    for j in range(p + 1):
        pivot, sizes[j] = gram[0, j, j], (abs(mixes[0, j]) * lengths).sum(axis=0)
        vanishes = (rank >= rows) | ((leads if recipe.closed[j] else lengths)[j] == 0)
        clear = (pivot > (recipe.clearances[j] * sizes[j]) ** 2) & ~vanishes
        clear &= (pivot > 1e-100) & (pivot < 1e100)
        sure &= vanishes | (clear & ((pivot > 1e-6 * leads[j]) | (j == p)))
        if j < p:
            inverses[j], rank = np.where(clear, 1 / pivot, 0), rank + clear
            share = np.where(clear, -dd.divide(gram[:, j, j + 1 :], gram[:, j, j]), 0)[:, :, None]
            for table in (gram, mixes):
                table[:, j + 1 :] = dd.add(table[:, j + 1 :], dd.multiply(share, table[:, j, None]))

    coef, mix = -mixes[0, p, :p], abs(mixes[0, :p, :p])
    variances = (mix**2 * inverses[:, None]).sum(axis=0) * (np.where(clear, pivot, 0) / (n - rank))
    errors = (mix * (sizes[:p] * inverses)[:, None]).sum(axis=0) * (rounding * sizes[p])
    needed = 1e11 * errors
    precise = (needed <= abs(coef)) | (needed**2 <= variances)
    sure &= (precise | (needed * lengths[:p] <= 1e-8 * lengths[p])).all(axis=0)
    coef[abs(coef) <= errors] = 0
    coef[inverses == 0] = variances[inverses == 0] = np.nan
    ess = (gram[0, :p, p] ** 2 * inverses)[columns[:p] > 0].sum(axis=0)
    squares = np.column_stack([np.where(clear, pivot, 0), ess])
    whitening = (mixes[0, :p, :p] * np.sqrt(inverses)[:, None]).transpose(2, 0, 1)
    return Solved(coef.T, variances.T, np.where(sure, rank, -1), squares, whitening)
