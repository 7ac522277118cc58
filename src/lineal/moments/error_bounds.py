"""How much rounding a batch's float64 sums may carry.

The kernel's bound is reached only when rows repeat a few inexact values, whose errors repeat too,
or when a few rows outweigh the rest. Otherwise the errors of different runs cancel. Taking the
bound for all data would send ordinary large fits to extended precision for nothing.
"""

import numpy as np

from lineal.design import Basis, Plan
from lineal.kernels import Array

_LEAST_SHARE = 1 / 20
"""What is allowed for repeats that a sample of some 60 rows cannot show."""
_SHARE_OF_ONE_RUN = 0.25
"""The error of one run of the kernel's float64 sums is about this share of the bound."""


def rounding_shares(basis: Basis, norms: Array, sample: Array, weights: Array | None) -> Array:
    """The share of the kernel's bound that each basis column takes.

    `sample` is sorted within each variable. `weights` has those rows' weights, sorted, and last the
    greatest of all.
    """
    shares = _LEAST_SHARE + _repeats(basis.plan, sample, weights)[basis.monomial_of]
    # A run has at most 64 peaks in it, so 8 times a peak's size; the errors of the rest cancel.
    heaviest = 1.0 if weights is None else weights[-1] * basis.packing.weight_scale
    peaks = _peaks(basis)[basis.monomial_of]
    dominance = 8 * _SHARE_OF_ONE_RUN * peaks * heaviest**0.5 / (norms + 1e-150)
    return np.minimum(shares + np.minimum(dominance, _SHARE_OF_ONE_RUN), 1)


def _peaks(basis: Basis) -> Array:
    """The greatest size that each monomial can have in a row."""
    centre = basis.origin * basis.scale
    reach = np.maximum(basis.high * basis.scale - centre, centre - basis.low * basis.scale)
    products = [reach[list(monomial)].prod() for monomial in basis.plan.higher]
    return np.concatenate([[1.0], reach, products])


def _repeats(plan: Plan, sample: Array, weights: Array | None) -> Array:
    """For each monomial, the share of the sample's values that repeat another."""
    if len(sample) > 1:
        variables = np.mean(sample[1:] == sample[:-1], axis=0)
    else:
        variables = np.ones(sample.shape[1])
    # The constant repeats itself, so its sums are as regular as the most regular column's.
    of_weights = 0.0 if weights is None else np.mean(weights[1:] == weights[:-1])
    constant = max(variables.max(), of_weights)
    products = [variables[list(monomial)].max() for monomial in plan.higher]
    return np.concatenate([[constant], variables, products])
