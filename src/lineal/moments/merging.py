"""Adds summaries. They are never subtracted, which would cancel their digits."""

from dataclasses import replace

import numpy as np

from lineal.design import Basis, check_size
from lineal.design.labels import in_order
from lineal.kernels import dd
from lineal.kernels.cross_products import rounding
from lineal.moments.rebasing import rebase, scale_exponents
from lineal.moments.summary import Summary

_ADDITION_SHARE = 1 / 64
"""The rounding of one addition in double-double, as a share of that of a batch's sums."""
_MOST_DRIFT = 0.5
"""The first summary keeps its origin if the joint mean is within so many standard deviations."""
_MOST_MISSCALING = 20
"""It keeps its scale if no column's is off by more than so many powers of two."""


def merge(first: Summary, second: Summary) -> Summary:
    """The summary of the rows of both."""
    basis = _common_basis(first, second)
    a, b = rebase(first, basis), rebase(second, basis)
    merged = Summary(
        basis=basis,
        dense=dd.add(a.dense, b.dense),
        tables={pair: dd.add(table, b.tables[pair]) for pair, table in a.tables.items()},
        error_bound=np.hypot(a.error_bound, b.error_bound),
        n=a.n + b.n,
        log_weights=a.log_weights + b.log_weights,
        weighted=a.weighted or b.weighted,
        extended=a.extended and b.extended,
        crossed=a.crossed,
    )
    # The addition rounds too, which tells after thousands of batches in extended precision.
    own_error = merged.norms * (rounding(True) * _ADDITION_SHARE) ** 0.5
    return replace(merged, error_bound=np.hypot(merged.error_bound, own_error))


def _common_basis(first: Summary, second: Summary) -> Basis:
    """A basis with every level of both, and an origin near their joint mean.

    It is the first's own where that will do, since that one then need not be moved.
    """
    plan = first.plan
    a, b = first.basis, second.basis
    levels = tuple(
        ours if ours == theirs else in_order({*ours, *theirs}, category)
        for ours, theirs, category in zip(a.levels, b.levels, plan.categories, strict=True)
    )
    if first.crossed:
        check_size(plan, tuple(map(len, levels)))
    low = np.minimum(a.low, b.low)
    high = np.maximum(a.high, b.high)

    heavy = max(a.weight_exponent, b.weight_exponent)
    weights = [s.total_weight * 2.0 ** (s.basis.weight_exponent - heavy) for s in (first, second)]
    share = weights[0] / sum(weights)
    variables = slice(1, 1 + len(a.origin))
    means = [
        s.basis.origin + s.dense[0, 0, variables] / s.total_weight / s.basis.scale
        for s in (first, second)
    ]
    mean = (share * means[0] + (1 - share) * means[1]).clip(low, high)
    spread = first.norms[variables] * (share / first.total_weight) ** 0.5 / a.scale
    half_drift = abs(mean * 0.5 - a.origin * 0.5)  # halves cannot overflow when subtracted
    origin = np.where(half_drift <= 0.5 * _MOST_DRIFT * spread, a.origin, mean)

    exponent = scale_exponents(origin, low, high)
    scale_will_do = abs(exponent - a.exponent) * plan.degree <= _MOST_MISSCALING
    return Basis(
        plan=plan,
        levels=levels,
        origin=origin,
        exponent=np.where(scale_will_do, a.exponent, exponent),
        weight_exponent=heavy,
        low=low,
        high=high,
    )
