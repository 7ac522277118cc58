"""Factorises a summary: in double-double, or by LAPACK where that would be slow."""

import numpy as np

from lineal.kernels.arrays import Array
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.moments.coding import Coding
from lineal.moments.summary import Summary
from lineal.solvers.accuracy import ENOUGH_FOR_ERRORS
from lineal.solvers.factors import Factors
from lineal.solvers.rank import data_noise, own_floors

WIDE = 160
"""Columns past which LAPACK is tried first; double-double takes a few milliseconds there."""


def factorize_extended(summary: Summary, coding: Coding, kept: Array | None = None) -> Factors:
    """In double-double. `kept` takes the place of the rank rule."""
    noise, size = data_noise(summary), coding.size
    if kept is None:
        floors, doubt = own_floors(summary, coding), noise + summary.slack
    else:
        floors, doubt = np.where(kept, 0, np.inf), np.zeros_like(noise)
    found = gram_schmidt(summary.gram(), coding.matrix.dense(len(noise)), floors, doubt)
    norms = abs(found.norms[:size])
    return Factors(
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


def factorize_quickly(summary: Summary, coding: Coding) -> Factors | None:
    """None if the model is wide, and too hard for float64."""
    if coding.size <= WIDE:
        return factorize_extended(summary, coding)
    from lineal.solvers.cholesky import factorize_by_cholesky

    return factorize_by_cholesky(summary, coding)


def factorize(summary: Summary, coding: Coding, kept: Array | None = None) -> Factors:
    """By the quickest way that is accurate. `kept` takes the place of the rank rule."""
    factors = factorize_quickly(summary, coding) if coding.size > WIDE else None
    if (
        factors
        and factors.rounding <= ENOUGH_FOR_ERRORS
        and (kept is None or np.array_equal(factors.kept, kept))
    ):
        return factors
    return factorize_extended(summary, coding, kept)
