"""The powers of two that keep sums of squares in range. Scaling by them rounds nothing."""

import numpy as np

from lineal.kernels.arrays import Array

LEAST_EXPONENT = -1000
"""Above that of the subnormal numbers, so that the reciprocal of a scale is finite."""


def scale_exponents(origin: Array, low: Array, high: Array) -> Array:
    """Powers of two that bring x - origin near 1, since squares overflow at 1e160."""
    half = origin * 0.5  # halves cannot overflow when subtracted
    reach = np.maximum(high * 0.5 - half, half - low * 0.5)
    size = np.where(reach > 0, reach, half)
    return np.maximum(np.frexp(size)[1], LEAST_EXPONENT)
