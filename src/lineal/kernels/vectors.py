"""A step along a vector, which an iteration takes several times for each product."""

from typing import Any

from lineal.kernels import backend
from lineal.kernels.arrays import Array


def add_multiple(total: Array, factor: Any, vector: Array) -> None:
    """Adds `factor` times `vector` to `total`, in float64. Matrices take a factor for each column.

    Unlike BLAS it starts no threads, and unlike NumPy it makes no array in between.
    """
    if backend.native and total.ndim == 1 and total.flags.c_contiguous:
        backend.native.add_multiple(total, factor, vector)
    else:
        total += factor * vector
