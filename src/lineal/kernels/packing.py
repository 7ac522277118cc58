"""Turns rows of variables into z: the constant, the shifted and scaled variables, and their
products.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble


class Packing(NamedTuple):
    """How a row becomes z: 1, then each (x - origin) scale, then products of earlier entries."""

    origin: Array
    """For each variable, what is subtracted, so that its squares do not cancel."""
    scale: Array
    """For each variable, a power of two that brings the difference near 1."""
    products: Array
    """int32 pairs: for each further entry, the two earlier ones whose product it is."""
    weight_scale: float
    """A power of two that brings the weights near 1."""


def pack(arrays: Sequence[Array], count: int, packing: Packing) -> Array:
    """The rows' z. Where `arrays` stop short of the variables, the rest stand at their origin."""
    n_variables = len(packing.origin)
    width = 1 + n_variables + len(packing.products)
    by_rows = any(array.ndim == 2 and array.strides[0] > array.strides[1] for array in arrays)
    z = np.empty((count, width), order="C" if by_rows else "F")
    filled = 1 + sum(array.shape[1] if array.ndim == 2 else 1 for array in arrays)
    given = slice(filled - 1)
    scale = np.ones(width)
    scale[1:filled] = packing.scale[given]
    shift = np.zeros(width)
    shift[1:filled] = packing.origin[given] * packing.scale[given]
    z[:, 0] = 1
    z[:, filled:] = 0
    is_plain = all(array.dtype == np.float64 and array.flags.aligned for array in arrays)
    if backend.native and is_plain and count > 1:
        backend.native.shift_columns(arrays, scale, shift, z)
    else:
        _shift_columns(arrays, scale, shift, z)
    for j, (a, b) in enumerate(packing.products, 1 + n_variables):
        np.multiply(z[:, a], z[:, b], out=z[:, j])
    return z


def _shift_columns(arrays: Sequence[Array], scale: Array, shift: Array, z: Array) -> None:
    """Fills z from its second column on with the arrays' columns, times `scale`, less `shift`."""
    filled = 1
    for array in arrays:
        columns = array.reshape(len(z), -1)
        z[:, filled : filled + columns.shape[1]] = columns
        filled += columns.shape[1]
    # NumPy is twice as fast on the whole array as on a part of each row.
    z *= scale
    z -= shift


def pack_extended(values: Array, packing: Packing) -> DoubleDouble:
    """The rows' z, in double-double."""
    first_product = 1 + values.shape[1]
    z = np.zeros((2, len(values), first_product + len(packing.products)))
    z[0, :, 0] = 1
    z[:, :, 1:first_product] = dd.two_sum(values * packing.scale, -packing.origin * packing.scale)
    for j, (a, b) in enumerate(packing.products, first_product):
        z[:, :, j] = dd.multiply(z[:, :, a], z[:, :, b])
    return z
