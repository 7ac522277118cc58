"""Gaussian elimination on many small Gram matrices at once, for the twins of groups and windows.

The matrices lie along the last axis. *Mixes* record what is done to them: row j has the multiples
of the original columns that make up column j as it now stands.
"""

import numpy as np

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble


def unmixed(width: int, count: int) -> DoubleDouble:
    """The mixes before any elimination: `count` identity matrices."""
    return dd.promote(np.eye(width)[:, :, None].repeat(count, axis=2))


def eliminate(gram: DoubleDouble, mixes: DoubleDouble, j: int, kept: Array) -> None:
    """Take column j's part out of the later columns, in the matrices where it is `kept`."""
    shares = np.where(kept, -dd.divide(gram[:, j, j + 1 :], gram[:, j, j]), 0)[:, :, None]
    for table in (gram, mixes):
        table[:, j + 1 :] = dd.add(table[:, j + 1 :], dd.multiply(shares, table[:, j, None]))
