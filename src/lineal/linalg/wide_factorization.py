"""Factorises a wide summary in float64 by LAPACK, where double-double would be slow.

Float64 alone can neither prove a column redundant nor give the coefficients' last digits. Both are
then settled in double-double, which is cheap for a few vectors. If either fails, so does this.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.cholesky import lower_factor, lower_inverse
from lineal.linalg.factorization import Factorization
from lineal.linalg.rank import data_noise, own_floors
from lineal.moments import Coding, Summary

_EPSILON = 2.0**-52
_LEAST_PIVOT = 1e-10
"""On a unit diagonal, float64 cannot tell a pivot below this from zero."""
_MOST_CORRECTIONS = 4
_MOST_REFINEMENTS = 8
"""Each correction or refinement gains several digits, so one that needs more is not converging."""
_SHARE_OF_RSS = 1e-36
_SHARE_OF_FIT = 1e-56
"""Refinement ends when a step would explain less than these shares of the residuals' squares and
the fit's. They are the squares of a little less than float64's rounding, and double-double's."""
_ROUND_BITS = 16
_NEAR_ROUND = 1e-9
"""A multiplier this near to a whole number of 2⁻¹⁶ is taken to be that number."""


class _Orthogonalized(NamedTuple):
    """The columns, orthogonalised in float64. Most fields are those of a `Factorization`."""

    live: Array
    """The positions of the columns that are not 0 in every row."""
    kept: Array
    remainders: Array
    mixes: Array
    norms: Array
    inverse_norms: Array
    """1 / `norms` for a kept column, and 0 for any other."""
    rounding: float


def factorize_by_cholesky(summary: Summary, coding: Coding) -> Factorization | None:
    """The factorisation; None if only double-double can decide the rank or reach the solution."""
    gram = summary.gram()
    noise = data_noise(summary)
    columns = _orthogonalize(summary, coding, gram[0])
    if columns is None:
        return None
    kept = columns.kept
    if not kept.all():
        kept_rest_on_others = columns.mixes[np.ix_(kept, ~kept)].any()
        if kept_rest_on_others:
            return None
        _shorten_redundant(columns, summary, coding, gram=gram, noise=noise)
    if not np.array_equal(kept, _passes_rank_rule(columns, summary, coding, noise)):
        return None
    return _with_coefficients(columns, summary, coding, gram=gram, noise=noise)


def _orthogonalize(summary: Summary, coding: Coding, gram: Array) -> _Orthogonalized | None:
    """The remainders, from the Cholesky factor of the shifted columns' products.

    None if every column is 0.
    """
    shifted, unshift = _shifted_columns(coding)
    # The empty cells of an interaction may be most of its columns, and take no part.
    live = np.flatnonzero(abs(shifted) @ summary.raw_norms > 0)
    if not len(live):
        return None
    has_empty = len(live) < coding.size
    columns = shifted[live] if has_empty else shifted
    # Usually the shifted columns are just the first basis columns, and need no arithmetic.
    is_leading = columns.nnz == len(live) and (columns.diagonal() == 1).all()
    products = gram[: len(live), : len(live)].copy() if is_leading else columns @ (columns @ gram).T
    lengths = np.sqrt(abs(products.diagonal()))
    lengths[lengths == 0] = 1
    products /= lengths
    products /= lengths[:, None]

    kept = np.zeros(coding.size, bool)
    factor, kept[live] = _cholesky(products)
    pivots = factor.diagonal() * lengths / unshift.diagonal()[live]
    # Row j of `steps` makes unit remainder j from the shifted columns.
    steps = lower_inverse(factor)
    steps /= lengths
    cancellation = steps**2 @ (abs(columns) @ summary.norms) ** 2
    rounding = _EPSILON * float(cancellation[kept[live]].max(initial=1))
    steps *= pivots[:, None]
    if is_leading:
        remainders = np.pad(steps, [(0, 0), (0, len(gram) - len(live))])
    else:
        remainders = steps @ columns
    mixes = steps @ unshift[live]
    if has_empty:  # An empty column is its own remainder.
        own = sparse.diags_array(1 / unshift.diagonal())
        remainders = _with_rows((own @ shifted).toarray(), live, remainders)
        mixes = _with_rows((own @ unshift).toarray(), live, mixes)
    norms = _with_rows(np.zeros(coding.size), live, pivots**2)
    return _Orthogonalized(
        live=live,
        kept=kept,
        remainders=remainders,
        mixes=mixes,
        norms=norms,
        inverse_norms=np.divide(1, norms, out=np.zeros_like(norms), where=kept),
        rounding=rounding,
    )


def _with_rows(whole: Array, positions: Array, rows: Array) -> Array:
    whole[positions] = rows
    return whole


def _passes_rank_rule(
    columns: _Orthogonalized, summary: Summary, coding: Coding, noise: Array
) -> Array:
    """For each column, whether its remainder is too long for it to be redundant."""
    floors = abs(columns.remainders) @ (noise + summary.error_bound)
    return columns.norms > np.maximum(floors, own_floors(summary, coding)) ** 2


def _shorten_redundant(
    columns: _Orthogonalized, summary: Summary, coding: Coding, gram: DoubleDouble, noise: Array
) -> None:
    """Corrects, in place, the remainders of the columns that had no pivot.

    Float64 multipliers leave a remainder too long to prove redundancy, unless they are round.
    Taking out its projections on the kept earlier columns again corrects them.
    """
    live = columns.live
    doubtful = live[~columns.kept[live]]
    if not len(doubtful):
        return
    every = np.arange(coding.size)
    if columns.mixes[np.ix_(doubtful, np.setdiff1d(every, live))].any():
        live = every
        in_basis = coding.matrix.dense(len(noise))
    else:
        in_basis = coding.matrix.take(live).dense(len(noise))
    multipliers = dd.promote(_tidied(columns.mixes[doubtful]))
    for _ in range(_MOST_CORRECTIONS):
        remainders = dd.Sparse.of(multipliers[:, :, live]).times(in_basis)
        entries = dd.Sparse.of(remainders)
        images = entries.times(gram)
        columns.mixes[doubtful] = multipliers[0]
        columns.remainders[doubtful] = remainders[0]
        columns.norms[doubtful] = abs(entries.row_dots(images)[0])
        is_still_long = _passes_rank_rule(columns, summary, coding, noise)[doubtful]
        if not is_still_long.any():
            return
        doubtful = doubtful[is_still_long]
        shares = images[0, is_still_long] @ columns.remainders.T * columns.inverse_norms
        shares *= every < doubtful[:, None]
        multipliers = dd.add(multipliers[:, is_still_long], dd.promote(-shares @ columns.mixes))


def _with_coefficients(
    columns: _Orthogonalized, summary: Summary, coding: Coding, gram: DoubleDouble, noise: Array
) -> Factorization | None:
    """The whole factorisation, by iterative refinement from 0; None if that does not converge."""
    remainders = columns.remainders
    coef = np.zeros((2, coding.size))
    target = coding.residual(coef)
    first = remainders[0] @ _image(gram, target)[0]
    # With an intercept, the target's origin would only cancel out of every effect but the first.
    if summary.plan.intercept:
        target[:, 0] = 0
    others = remainders[1:] @ _image(gram, target)[0]
    effects = np.append(first, others) * np.sqrt(columns.inverse_norms)
    for _ in range(_MOST_REFINEMENTS):
        residual = coding.residual(coef)
        image, rss = _image(gram, residual)
        shares = remainders @ image * columns.inverse_norms
        gain = shares**2 @ columns.norms
        if gain <= _SHARE_OF_RSS * abs(rss) + _SHARE_OF_FIT * (effects @ effects):
            return Factorization(
                kept=columns.kept,
                remainders=remainders,
                mixes=columns.mixes,
                norms=columns.norms,
                effects=effects,
                coef=coef[0],
                residual=residual,
                rss=rss,
                noise=noise,
                rounding=columns.rounding,
            )
        coef = dd.add(coef, dd.promote(shares @ columns.mixes))
    return None


def _image(gram: DoubleDouble, vector: DoubleDouble) -> tuple[Array, float]:
    """G v, and vᵀ G v."""
    image = dd.Sparse.of(vector[:, None]).times(gram)[:, 0]
    return image[0], float(dd.total(dd.multiply(vector, image))[0])


def _shifted_columns(coding: Coding) -> tuple[sparse.csr_array, sparse.csr_array]:
    """W and U, with W = U X and U lower triangular: each column less the parts that others lead.

    A column's *lead* is its last basis column. Where the lower-order terms come first, as usual,
    W is just a choice of basis columns, and so is as well conditioned as the summary.
    """
    starts = coding.matrix.starts.tolist()
    indices = coding.matrix.indices.tolist()
    values = coding.matrix.values[0].tolist()
    size = coding.basis.size
    rows: list[dict[int, float]] = []  # W's entries, then U's from position `size`
    led_by: dict[int, int] = {}
    for j in range(coding.size):
        last = starts[j + 1] - 1
        row = defaultdict(float, {indices[last]: 1.0, size + j: 1 / values[last]})
        for entry in range(starts[j], last):
            index = indices[entry]
            share = values[entry] / values[last]
            if index not in led_by:
                row[index] += share
                continue
            for position, value in rows[led_by[index]].items():
                if position != index:
                    row[position] -= share * value
        led_by.setdefault(indices[last], j)
        rows.append(row)
    entries = [
        (j, position, value) for j, row in enumerate(rows) for position, value in row.items()
    ]
    at, positions, numbers = zip(*entries, strict=True)
    both = sparse.csr_array((numbers, (at, positions)), shape=(len(rows), size + len(rows)))
    return both[:, :size], both[:, size:]


def _cholesky(products: Array) -> tuple[Array, Array]:
    """L and the kept columns. One with no pivot gets a 1 on the diagonal, and zeros below.

    LAPACK cannot skip a column, so where it fails the matrix is halved, and each half tried.
    """
    size = len(products)
    if products.diagonal().max() <= _LEAST_PIVOT:
        return np.eye(size), np.zeros(size, dtype=bool)
    factor = lower_factor(products)
    if factor is not None and factor.diagonal().min() ** 2 > _LEAST_PIVOT:
        return factor, np.ones(size, dtype=bool)
    if size == 1:
        return np.ones((1, 1)), np.zeros(1, dtype=bool)
    half = size // 2
    top, kept = _cholesky(products[:half, :half])
    below = blas.dtrsm(1.0, top, products[half:, :half], side=1, lower=1, trans_a=1) * kept
    bottom, also_kept = _cholesky(products[half:, half:] - below @ below.T)
    factor = np.block([[top, np.zeros((half, size - half))], [below, bottom]])
    return factor, np.concatenate([kept, also_kept])


def _tidied(mixes: Array) -> Array:
    """The multipliers, with those that are nearly round made so.

    Redundancy usually has round multipliers, which prove it where inexact ones cannot.
    """
    rounded = np.ldexp(np.round(np.ldexp(mixes, _ROUND_BITS)), -_ROUND_BITS)
    return np.where(abs(mixes - rounded) < _NEAR_ROUND, rounded, mixes)
