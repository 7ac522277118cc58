"""The types of array that lineal passes around, with the conversions between them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

DoubleDouble: TypeAlias = Array
"""Double-double numbers: shape ``(2, ...)``, whose value is the unevaluated ``a[0] + a[1]``."""


def side_by_side(arrays: Sequence[Array], rows: slice | Array = slice(None)) -> Array:
    """Some rows of one- and two-dimensional arrays, as the columns of a new float64 matrix."""
    parts = [array[rows] if array.ndim == 2 else array[rows, None] for array in arrays]
    return np.concatenate(parts, axis=1, dtype=np.float64)


def lock_arrays(record: object) -> None:
    """Makes the arrays of a frozen record read-only too."""
    for value in vars(record).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False


def compressed(matrix: Any) -> tuple[Array, Array, Array]:
    """The three arrays of a CSR or CSC matrix, in the types that the native kernels take."""
    return (
        np.ascontiguousarray(matrix.indptr, np.int64),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.data, np.float64),
    )
