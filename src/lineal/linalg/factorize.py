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
    """In double-double. `kept` takes the place of the rank rule."""
    noise, size = data_noise(summary), coding.size
    if kept is None:
        floors, doubt = own_floors(summary, coding), noise + summary.error_bound
    else:
        floors, doubt = np.where(kept, 0, np.inf), np.zeros_like(noise)
    found = gram_schmidt(summary.gram(), coding.matrix.dense(len(noise)), floors, doubt)
    norms = abs(found.norms[:size])
    return Factorization(
        kept=found.kept,
        remainders=found.remainders[0, :size],
        mixes=found.mixes[0, :size],
        norms=norms,
        effects=found.loadings[size] * np.sqrt(norms),
        coef=-found.mixes[0, size],
        residual=found.remainders[:, size].copy(),
        rss=float(found.norms[size]),
        noise=noise,
    )


def factorize_quickly(summary: Summary, coding: Coding) -> Factorization | None:
    """None if the model is wide, and too hard for float64."""
    if coding.size <= WIDE:
        return factorize_extended(summary, coding)
    from lineal.linalg.wide_factorization import factorize_by_cholesky

    return factorize_by_cholesky(summary, coding)


def factorize(summary: Summary, coding: Coding, kept: Array | None = None) -> Factorization:
    """By the quickest way that is accurate. `kept` takes the place of the rank rule."""
    factorization = factorize_quickly(summary, coding) if coding.size > WIDE else None
    if (
        factorization
        and factorization.rounding <= ENOUGH_FOR_ERRORS
        and (kept is None or np.array_equal(factorization.kept, kept))
    ):
        return factorization
    return factorize_extended(summary, coding, kept)
