"""Adds summaries. They are never subtracted, which would cancel their digits."""

from dataclasses import replace

import numpy as np

from lineal.design import Basis, check_size
from lineal.design.labels import in_order
from lineal.kernels import dd
from lineal.kernels.cross_products import rounding
from lineal.moments.rebasing import rebase, scale_exponents
from lineal.moments.summary import Summary


def merge(first: Summary, second: Summary) -> Summary:
    """The summary of the rows of both."""
    basis = _common_basis(first, second)
    a, b = rebase(first, basis), rebase(second, basis)
    merged = Summary(
        basis,
        dd.add(a.dense, b.dense),
        {pair: dd.add(table, b.tables[pair]) for pair, table in a.tables.items()},
        np.hypot(a.error_bound, b.error_bound),
        a.n + b.n,
        a.log_weights + b.log_weights,
        a.weighted or b.weighted,
        a.extended and b.extended,
        a.crossed,
    )
    # The addition rounds too, which tells after thousands of batches in extended precision.
    return replace(
        merged,
        error_bound=np.hypot(merged.error_bound, merged.norms * (rounding(True) / 64) ** 0.5),
    )


def _common_basis(first: Summary, second: Summary) -> Basis:
    """An origin within a standard deviation or so of the joint mean, and every level of both."""
    a, b, plan = first.basis, second.basis, first.plan
    levels = tuple(
        ours if ours == theirs else in_order({*ours, *theirs}, category)
        for ours, theirs, category in zip(a.levels, b.levels, plan.categories, strict=True)
    )
    if first.crossed:
        check_size(plan, tuple(map(len, levels)))

    heavy = max(a.weight_exponent, b.weight_exponent)
    weights = [s.total_weight * 2.0 ** (s.basis.weight_exponent - heavy) for s in (first, second)]
    own = slice(1, 1 + len(a.origin))
    means = [
        s.basis.origin + s.dense[0, 0, own] / s.total_weight / s.basis.scale
        for s in (first, second)
    ]
    share = weights[0] / sum(weights)
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    mean = (share * means[0] + (1 - share) * means[1]).clip(low, high)
    spread = first.norms[own] * (share / first.total_weight) ** 0.5 / a.scale
    origin = np.where(abs(mean * 0.5 - a.origin * 0.5) <= 0.25 * spread, a.origin, mean)
    exponent = scale_exponents(origin, low, high)
    exponent = np.where(abs(exponent - a.exponent) * plan.degree <= 20, a.exponent, exponent)
    return Basis(plan, levels, origin, exponent, heavy, low, high)
