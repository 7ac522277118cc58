"""Adds the summaries of two sets of rows that have one absorbed factor."""

import numpy as np

from lineal.design import Basis
from lineal.design.labels import encode, joined
from lineal.kernels import DoubleDouble, dd
from lineal.moments import Projected, merge
from lineal.moments.rebasing import rebase_bound, rebase_columns
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.products import products_of
from lineal.solvers.panel.within import Within


def merge_within(first: Within, second: Within) -> Within:
    """A level in both adds (a - b)(a - b)ᵀ / (1/u + 1/v), for its means a, b and weights u, v."""
    parts = first, second
    raw = merge(first.summary.raw(), second.summary.raw())
    basis = raw.basis
    codes, levels = encode(joined([part.absorbed.levels[0] for part in parts]))
    places = np.split(codes, [len(first.absorbed.counts)])  # of each part's levels, among all

    # Each part, brought to the common basis and levels.
    counts = np.zeros(len(levels), np.int64)
    weights = np.zeros((len(parts), len(levels)))
    means = np.zeros((len(parts), 2, len(levels), basis.size))
    products = np.zeros((2, basis.size, basis.size))
    bound = np.zeros(basis.size)
    for i, (summary, absorbed) in enumerate(parts):
        assert absorbed.weights is not None
        old = summary.basis
        shrink = old.weight_exponent - basis.weight_exponent
        counts[places[i]] += absorbed.counts
        weights[i, places[i]] = np.ldexp(absorbed.weights, shrink)
        means[i][:, places[i]] = _rebased_means(absorbed, old, basis)
        half = rebase_columns(summary.products, old, basis).swapaxes(1, 2)
        products = dd.add(products, np.ldexp(rebase_columns(half, old, basis), shrink))
        bound = np.hypot(bound, rebase_bound(summary.error_bound, old, basis))

    u, v = weights
    total = u + v
    apart = dd.add(means[1], -means[0])[0]
    products = dd.add(products, products_of(apart, u * v / total, extended=True, threads=1))
    pooled = np.where(u[:, None] > 0, means[0, 0] + apart * (v / total)[:, None], means[1, 0])
    pooled[:, 0] = 0
    bound[1:] += 1e-15 * raw.norms[1:]  # The means are only float64.
    extended = all(part.summary.extended for part in parts)
    merged = Absorbed(
        levels=(levels,),
        counts=counts,
        n_singletons=sum(part.absorbed.n_singletons for part in parts),
        links={},
        weights=total,
        means=pooled,
    )
    return Within(Projected.of(raw, products, bound, extended), merged)


def _rebased_means(absorbed: Absorbed, old: Basis, new: Basis) -> DoubleDouble:
    """Each level's means of the new basis columns, among which the constant's is 1."""
    assert absorbed.means is not None
    means = dd.promote(absorbed.means[:, : old.size].T)
    means[0, 0] = 1
    return rebase_columns(means, old, new).swapaxes(1, 2)
