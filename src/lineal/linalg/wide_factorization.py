"""Factorises a wide summary in float64 by LAPACK, and refines the coefficients in double-double."""

from collections import defaultdict

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.cholesky import lower_factor
from lineal.linalg.factorization import Factorization
from lineal.linalg.rank import data_noise, own_floors
from lineal.moments import Coding, Summary

_LEAST_PIVOT = 1e-10
"""On a unit diagonal, float64 cannot tell a pivot below this from zero."""


def factorize_by_cholesky(summary: Summary, coding: Coding) -> Factorization | None:
    """None where only double-double can decide the rank or reach the solution."""
    gram, noise = summary.gram(), data_noise(summary)
    shifted, unshift = _shifted_columns(coding)
    # The empty cells of an interaction may be most of its columns, and take no part.
    live = np.flatnonzero(abs(shifted) @ summary.raw_norms > 0)
    if not len(live):
        return None
    columns = shifted[live] if len(live) < coding.size else shifted
    products = columns @ (columns @ gram[0]).T
    lengths = np.sqrt(abs(products.diagonal()))
    lengths[lengths == 0] = 1
    products /= lengths
    products /= lengths[:, None]
    kept, norms = np.zeros(coding.size, bool), np.zeros(coding.size)
    factor, kept[live] = _cholesky(products)
    pivots = factor.diagonal() * lengths / unshift.diagonal()[live]
    steps = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    steps /= lengths
    rounding = 2.0**-52 * float(
        (steps**2 @ (abs(columns) @ summary.norms) ** 2)[kept[live]].max(initial=1)
    )
    steps *= pivots[:, None]
    remainders, mixes, norms[live] = steps @ columns, steps @ unshift[live], pivots**2
    if len(live) < coding.size:
        own, found = sparse.diags_array(1 / unshift.diagonal()), (remainders, mixes)
        remainders, mixes = (own @ shifted).toarray(), (own @ unshift).toarray()
        remainders[live], mixes[live] = found
    inverse_norms = np.divide(1, norms, out=np.zeros_like(norms), where=kept)

    def is_long() -> Array:
        floors = abs(remainders) @ (noise + summary.error_bound)
        return norms > np.maximum(floors, own_floors(summary, coding)) ** 2

    if not kept.all():
        if mixes[np.ix_(kept, ~kept)].any():
            return None
        # Float64 multipliers leave a remainder too long to prove redundancy, unless they are round.
        # Taking out its projections on the kept earlier columns again corrects them.
        doubtful, dense = live[~kept[live]], coding.matrix.take(live).dense(len(noise))
        if mixes[np.ix_(doubtful, np.setdiff1d(np.arange(coding.size), live))].any():
            live, dense = np.arange(coding.size), coding.matrix.dense(len(noise))
        multipliers = dd.promote(_tidied(mixes[doubtful]))
        for _ in range(4 if len(doubtful) else 0):
            null = dd.Sparse.of(multipliers[:, :, live]).times(dense)
            images = (entries := dd.Sparse.of(null)).times(gram)
            mixes[doubtful], remainders[doubtful] = multipliers[0], null[0]
            norms[doubtful] = abs(entries.row_dots(images)[0])
            if not (still := is_long()[doubtful]).any():
                break
            doubtful = doubtful[still]
            shares = images[0, still] @ remainders.T * inverse_norms
            shares *= np.arange(coding.size) < doubtful[:, None]
            multipliers = dd.add(multipliers[:, still], dd.promote(-shares @ mixes))
    if not np.array_equal(kept, is_long()):
        return None

    # With an intercept, the target's origin would only cancel out of every effect but the first.
    target = coding.residual(coef := np.zeros((2, coding.size)))
    first = remainders[0] @ _image(gram, target)[0]
    target[:, 0] *= not summary.plan.intercept
    effects = np.append(first, remainders[1:] @ _image(gram, target)[0]) * np.sqrt(inverse_norms)
    for _ in range(8):
        residual = coding.residual(coef)
        image, rss = _image(gram, residual)
        shares = remainders @ image * inverse_norms
        if shares**2 @ norms <= 1e-36 * abs(rss) + 1e-56 * (effects @ effects):
            return Factorization(
                kept, remainders, mixes, norms, effects, coef[0], residual, rss, noise, rounding
            )
        coef = dd.add(coef, dd.promote(shares @ mixes))
    return None


def _image(gram: DoubleDouble, vector: DoubleDouble) -> tuple[Array, float]:
    """G v, and vᵀ G v."""
    image = dd.Sparse.of(vector[:, None]).times(gram)[:, 0]
    return image[0], float(dd.total(dd.multiply(vector, image))[0])


def _shifted_columns(coding: Coding) -> tuple[sparse.csr_array, sparse.csr_array]:
    """W and U, with W = U X lower triangular: each column less its parts that earlier ones lead.

    Where the lower-order terms come first, as usual, W is just a choice of basis columns.
    """
    starts, indices = coding.matrix.starts.tolist(), coding.matrix.indices.tolist()
    values = coding.matrix.values[0].tolist()
    size = coding.basis.size
    rows: list[dict[int, float]] = []  # W's entries, then U's from position `size`
    led_by: dict[int, int] = {}
    for j in range(coding.size):
        last = starts[j + 1] - 1
        row = defaultdict(float, {indices[last]: 1.0, size + j: 1 / values[last]})
        for entry in range(starts[j], last):
            index, share = indices[entry], values[entry] / values[last]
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
    """L and the kept columns. One with no pivot gets a 1 on the diagonal, and zeros below."""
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
    """Redundancy usually has round multipliers, which prove it where rounded ones cannot."""
    rounded = np.ldexp(np.round(np.ldexp(mixes, 16)), -16)
    return np.where(abs(mixes - rounded) < 1e-9, rounded, mixes)
