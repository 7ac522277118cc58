"""How much rounding a batch's float64 sums may carry.

The kernel's bound is reached only when rows repeat a few inexact values, whose errors repeat too,
or when a few rows outweigh the rest. Otherwise the errors of different runs cancel. Taking the
bound for all data would send ordinary large fits to extended precision for nothing.
"""

import numpy as np

from lineal.design import Basis
from lineal.kernels import Array

_LEAST_SHARE = 1 / 20
"""What is allowed for repeats that a sample of some 60 rows cannot show."""


def rounding_shares(basis: Basis, norms: Array, sample: Array, weights: Array | None) -> Array:
    """The share of the kernel's bound that each basis column takes.

    `sample` is sorted within each variable. `weights` has those rows' weights, sorted, and last the
    greatest of all.
    """
    plan, count = basis.plan, len(basis.origin)
    heaviest = 1.0 if weights is None else weights[-1] * basis.packing.weight_scale
    centre = basis.origin * basis.scale
    reach = np.maximum(basis.high * basis.scale - centre, centre - basis.low * basis.scale)
    peaks = np.concatenate(
        [[1.0], reach, [reach[list(monomial)].prod() for monomial in plan.higher]]
    )
    repeats = np.mean(sample[1:] == sample[:-1], axis=0) if len(sample) > 1 else np.ones(count)
    # The constant repeats itself, so its sums are as regular as the most regular column's.
    constant = max(repeats.max(), 0.0 if weights is None else np.mean(weights[1:] == weights[:-1]))
    repeats = np.concatenate([[constant], repeats, [repeats[list(m)].max() for m in plan.higher]])
    # One run's error is about a quarter of the bound, and a run has at most 64 peaks in it.
    dominance = 2 * peaks[basis.monomial_of] * heaviest**0.5 / (norms + 1e-150)
    return np.minimum(_LEAST_SHARE + repeats[basis.monomial_of] + np.minimum(dominance, 0.25), 1)
