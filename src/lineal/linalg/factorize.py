"""Factorises a summary: in double-double, or by LAPACK where that would be slow."""

import numpy as np

from lineal.kernels import Array
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.linalg.accuracy import ENOUGH_FOR_ERRORS
from lineal.linalg.factorization import Factorization
from lineal.linalg.rank import data_noise, own_floors
from lineal.moments import Coding, Summary

WIDE = 160
"""Columns past which LAPACK is tried first; double-double takes a few milliseconds there."""


def factorize_extended(
    summary: Summary, coding: Coding, kept: Array | None = None
) -> Factorization:
    """The factorisation by Gram-Schmidt in double-double, which always succeeds.

    `kept` says which columns to keep, in the place of the rank rule.
    """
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


def factorize_quickly(summary: Summary, coding: Coding) -> Factorization | None:
    """The factorisation, or None if the model is wide and also too hard for float64."""
    if coding.size <= WIDE:
        return factorize_extended(summary, coding)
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
