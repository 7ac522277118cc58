"""Predicts each row by the coefficients of its own group."""

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array
from lineal.kernels.group_sums import shares

_MOST_CANCELLATION = 1e4
"""Terms this many times their sum leave it 12 digits. The native kernel has the same limit."""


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
    origins = own[: len(values)]
    coef = own[len(values) : -2]
    constant, response_size = own[-2:]
    with np.errstate(all="ignore"):
        z = shifted_columns(values, origins, factors)
        terms = np.where(z == 0, 0, z * coef)
        total = terms.sum(axis=0) + constant
        limit = _MOST_CANCELLATION * (abs(total) + response_size)
        return np.where(abs(terms).sum(axis=0) <= limit, total, np.nan)


def shifted_columns(values: list[Array], origins: Array, factors: Array) -> Array:
    """The columns of `predict_groups`, one to a row."""
    u = np.ones((len(values) + 1, origins.shape[1]))
    for v, x in enumerate(values):
        u[v] = x - origins[v]
    return u[factors].prod(axis=1)
