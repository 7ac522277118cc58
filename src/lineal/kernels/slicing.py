"""Cuts double-double numbers into short parts, whose products and sums are exact in float64.

That lets BLAS do the work of double-double (Ozaki, Ogita, Oishi and Rump 2012).
"""

import itertools
from collections.abc import Iterable

import numpy as np

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble

_BITS = 20
"""The bits of a part. A product of two has 40, which leaves float64 room to add many."""
MOST_TERMS = 2_048
"""How many products of parts may be added without rounding."""
_PARTS = 5
"""Enough for the 106 bits of a double-double: four short parts, and then what is left."""


def slices(values: DoubleDouble, count: int) -> list[Array]:
    """Arrays that add up to `values`: ``count - 1`` short parts, then the two planes of the rest.

    Within a column, a part's entries are all multiples of one power of two.
    """
    # Adding and then subtracting a far larger number rounds to that number's last bit.
    largest_exponent = np.frexp(abs(values[0]).max(axis=0))[1]
    rounder = np.ldexp(1.5, largest_exponent + 52 - _BITS)
    parts = []
    for _ in range(count - 1):
        part = (values[0] + rounder) - rounder
        parts.append(part)
        values = dd.two_sum(values[0] - part, values[1])
        rounder = rounder * 2.0**-_BITS
    return [*parts, *values]


def slice_pairs(left: DoubleDouble, right: DoubleDouble) -> Iterable[tuple[Array, Array]]:
    """Every part of `left` with every part of `right`. Their products add up to the whole one."""
    left_parts = slices(left, _PARTS)
    right_parts = left_parts if right is left else slices(right, _PARTS)
    return itertools.product(left_parts, right_parts)
