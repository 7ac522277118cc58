"""Numbers the distinct values of a column in order of first appearance."""

from typing import TYPE_CHECKING

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

if TYPE_CHECKING:
    import polars as pl


def number_values(values: Array) -> tuple[Array, Array]:
    """For int64 values: each one's int32 code, and the row at which each code first appears."""
    if backend.native is None:
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return np.argsort(order).astype(np.int32)[codes], firsts[order]
    codes = np.empty(len(values), np.int32)
    firsts = np.empty(len(values), np.int64)
    count = backend.native.number_values(np.ascontiguousarray(values), codes, firsts)
    return codes, firsts[:count]


def number_present(values: Array, present: Array) -> tuple[Array, Array]:
    """As `number_values`, with the code -1 where a value is not `present`."""
    rows = np.flatnonzero(present)
    codes = np.full(len(values), -1, dtype=np.int32)
    codes[rows], firsts = number_values(values[rows])
    return codes, rows[firsts]


def number_text(text: "pl.Series") -> tuple[Array, Array]:
    """As `number_values`, for strings, with the code -1 for null."""
    if backend.native is not None:
        codes = np.empty(len(text), np.int32)
        firsts = np.empty(len(text), np.int64)
        count = backend.native.number_text(text.__arrow_c_stream__(), codes, firsts)
        if count >= 0:  # It declines a layout of strings that it does not know.
            return codes, firsts[:count]
    ranks = text.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return number_present(ranks, ranks > 0)
