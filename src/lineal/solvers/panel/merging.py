"""Adds the summaries of two sets of rows that have one absorbed factor."""

import numpy as np

from lineal.design import Basis
from lineal.design.labels import encode, joined
from lineal.kernels import DoubleDouble, dd
from lineal.moments import Projected, merge
from lineal.moments.rebasing import rebase_bound, rebase_columns
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.within import Within, products_of


def merge_within(first: Within, second: Within) -> Within:
    """A level in both adds (a - b)(a - b)ᵀ / (1/u + 1/v), for its means a, b and weights u, v."""
    parts = first, second
    raw = merge(first.summary.raw(), second.summary.raw())
    basis, split = raw.basis, len(first.absorbed.counts)
    codes, levels = encode(joined([part.absorbed.levels[0] for part in parts]))
    counts, weights = np.zeros(len(levels), np.int64), np.zeros((2, len(levels)))
    means = np.zeros((2, 2, len(levels), basis.size))
    products, bound = np.zeros((2, basis.size, basis.size)), np.zeros(basis.size)
    for i, ((summary, absorbed), own) in enumerate(
        zip(parts, np.split(codes, [split]), strict=True)
    ):
        old, shrink = summary.basis, summary.basis.weight_exponent - basis.weight_exponent
        counts[own] += absorbed.counts
        weights[i, own] = np.ldexp(absorbed.weights, shrink)  # type: ignore[arg-type]
        means[i][:, own] = _means(absorbed, old, basis)
        half = rebase_columns(summary.products, old, basis).swapaxes(1, 2)
        products = dd.add(products, np.ldexp(rebase_columns(half, old, basis), shrink))
        bound = np.hypot(bound, rebase_bound(summary.error_bound, old, basis))
    total, apart = weights.sum(axis=0), dd.add(means[1], -means[0])[0]
    products = dd.add(products, products_of(apart, weights.prod(axis=0) / total, True, 1))
    pooled = np.where(
        weights[0, :, None] > 0, means[0, 0] + apart * (weights[1] / total)[:, None], means[1, 0]
    )
    pooled[:, 0] = 0
    bound[1:] += 1e-15 * raw.norms[1:]
    singletons = sum(part.absorbed.n_singletons for part in parts)
    extended = all(part.summary.extended for part in parts)
    return Within(
        Projected.of(raw, products, bound, extended),
        Absorbed((levels,), counts, singletons, {}, total, pooled),
    )


def _means(absorbed: Absorbed, old: Basis, new: Basis) -> DoubleDouble:
    assert absorbed.means is not None
    means = dd.promote(absorbed.means[:, : old.size].T)
    means[0, 0] = 1
    return rebase_columns(means, old, new).swapaxes(1, 2)
