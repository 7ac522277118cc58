"""Cross-products of columns that are already shifted and scaled."""

import numpy as np

from lineal.kernels import Array, DoubleDouble
from lineal.kernels.cross_products import Packing, cross_products


def products_of(z: Array, weights: Array | None, extended: bool, threads: int) -> DoubleDouble:
    """Σ w z zᵀ, for a z whose first column is 0."""
    gram = _with_constant(z[:, 1:], weights, extended, threads)
    gram[:, 0] = gram[:, :, 0] = 0
    return gram


def all_products(z: Array, weights: Array | None, extended: bool, threads: int) -> DoubleDouble:
    """Σ w z zᵀ, for any z."""
    return _with_constant(z, weights, extended, threads)[:, 1:, 1:]


def _with_constant(z: Array, weights: Array | None, extended: bool, threads: int) -> DoubleDouble:
    count = z.shape[1]
    as_given = Packing(np.zeros(count), np.ones(count), np.zeros((0, 2), np.int32), 1.0)
    return cross_products([z], weights, as_given, extended=extended, threads=threads).gram
