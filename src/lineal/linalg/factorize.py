"""Factorises a summary: in double-double, or by LAPACK where that would be slow."""

from dataclasses import replace

import numpy as np

from lineal.kernels import Array, dd
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.linalg.accuracy import ENOUGH_FOR_ERRORS
from lineal.linalg.factorization import Factorization
from lineal.linalg.rank import data_noise, own_floors
from lineal.moments import Coding, Summary
from lineal.support.memory import require_memory
from lineal.support.messages import advice, option

WIDE = 160
"""Columns past which LAPACK is tried first; double-double takes a few milliseconds there."""
_BYTES_PER_ENTRY = 80
"""A summary and its factorisation hold about ten square matrices at once."""


def factorize_extended(
    summary: Summary, coding: Coding, kept: Array | None = None
) -> Factorization:
    """The factorisation by Gram-Schmidt in double-double, which always succeeds.

    `kept` says which columns to keep, in the place of the rank rule.
    """
    if (leading := _if_leading_columns_fit(summary, coding, kept)) is not None:
        return leading
    noise = data_noise(summary)
    if kept is None:
        floors = own_floors(summary, coding)
        doubt = noise + summary.error_bound
    else:
        floors = np.where(kept, 0, np.inf)
        doubt = np.zeros_like(noise)
    found = gram_schmidt(summary.gram(), coding.matrix.dense(len(noise)), floors, doubt)
    target = coding.size  # It follows the columns, so its remainder is the residual.
    norms = abs(found.norms[:target])
    return Factorization(
        kept=found.kept,
        remainders=found.remainders[0, :target],
        mixes=found.mixes[0, :target],
        norms=norms,
        effects=found.loadings[target] * np.sqrt(norms),
        coef=-found.mixes[0, target],
        residual=found.remainders[:, target].copy(),
        rss=float(found.norms[target]),
        noise=noise,
    )


def enough_columns(rows: int) -> int:
    """How many columns are likely to reach a rank of `rows`, allowing for a few idle ones."""
    return rows + rows // 4 + 8


def _if_leading_columns_fit(
    summary: Summary, coding: Coding, kept: Array | None
) -> Factorization | None:
    """The factorisation, if the first few of many columns already have the rank of the rows.

    The later ones are then redundant, and only their relations to the first have to be found.
    """
    count = enough_columns(summary.n)
    if coding.size <= max(WIDE, 2 * count) or (kept is not None and kept[count:].any()):
        return None
    first_kept = None if kept is None else kept[:count]
    first = factorize_extended(summary, coding.select(np.arange(count)), first_kept)
    if first.rank < summary.n:
        return None
    later = coding.matrix.take(np.arange(count, coding.size))
    images = dd.Sparse.of(dd.promote(first.orthonormal.T)).times(summary.gram())
    loadings = later.times(images.swapaxes(1, 2))[0]
    remainders = np.zeros((coding.size, coding.basis.size))
    remainders[:count] = first.remainders
    remainders[count + later.row_of_entries(), later.indices] = later.values[0]
    used = np.flatnonzero(first.orthonormal.any(axis=1))
    remainders[count:, used] -= loadings @ first.orthonormal[used].T
    mixes = np.eye(coding.size)
    mixes[:count, :count] = first.mixes
    mixes[count:, :count] = -loadings @ first.inverse
    rest = (0, coding.size - count)
    return replace(
        first,
        kept=np.pad(first.kept, rest),
        remainders=remainders,
        mixes=mixes,
        norms=np.pad(first.norms, rest),
        effects=np.pad(first.effects, rest),
        coef=np.pad(first.coef, rest),
    )


def factorize_quickly(summary: Summary, coding: Coding) -> Factorization | None:
    """The factorisation, or None if the model is wide and also too hard for float64."""
    if coding.size <= WIDE:
        return factorize_extended(summary, coding)
    require_memory(
        _BYTES_PER_ENTRY * coding.basis.size**2,
        f"Solving for {coding.size:,} columns",
        advice("use fewer", "use " + option("solver", "lsmr") + ", which gives no standard errors"),
    )
    if summary.extended and (leading := _if_leading_columns_fit(summary, coding, None)):
        return leading
    from lineal.linalg.wide_factorization import factorize_by_cholesky

    return factorize_by_cholesky(summary, coding)


def factorize(summary: Summary, coding: Coding, kept: Array | None = None) -> Factorization:
    """The factorisation, by the quickest way that is accurate.

    `kept` says which columns to keep, in the place of the rank rule.
    """
    if coding.size > WIDE:
        quick = factorize_quickly(summary, coding)
        is_accurate = quick is not None and quick.rounding <= ENOUGH_FOR_ERRORS
        if quick and is_accurate and (kept is None or np.array_equal(quick.kept, kept)):
            return quick
    return factorize_extended(summary, coding, kept)
