"""The linear relations that made terms redundant, which a row must keep to be predicted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import tiles
from lineal.inference import statistics
from lineal.kernels import Array
from lineal.solvers import Solution

_EFFECTS_ERROR = 1e-8
"""How far a row's effects may be off, as a share of their columns' size: they are iterated."""


class Relations(NamedTuple):
    """A row keeps relation j if |z · vectors[:, j]| ≤ allowed[j] + |z| · shares[:, j]."""

    vectors: Array
    shares: Array
    allowed: Array

    def kept_by(
        self, basis: Basis, rows: Rows, codes: Sequence[Array], of_effects: Array | None
    ) -> Array:
        """Whether each row keeps them all. `of_effects` is its levels' part in each relation.

        Where that part is NaN it may be anything, so the relation is kept.
        """
        found = []
        for tile in tiles(basis, rows, self.vectors.shape[1], codes):
            missed = tile.times(self.vectors)
            if of_effects is not None:
                own_part = of_effects[tile.window]
                missed = np.where(np.isnan(own_part), 0, missed - own_part)
            own = replace(tile, z=abs(tile.z)).times(self.shares)
            found.append((abs(missed) <= self.allowed + own).all(axis=1))
        return np.concatenate(found)


def relations_of(solution: Solution, has_effects: bool) -> Relations:
    """One for each redundant term. If it `has_effects`, they have a part in each relation."""
    factorization = solution.factorization
    summary = solution.summary
    assert factorization is not None and summary is not None
    redundant = ~factorization.kept
    vectors = np.ascontiguousarray(factorization.remainders[redundant].T)
    sizes = abs(vectors)
    root_weight = summary.total_weight**0.5

    # A row may miss a relation by a share of its own terms...
    shares = sizes * statistics.relation_tolerance(summary.plan)
    # (Every multiplier carries some rounding, except where a column was just constant.)
    shares += statistics.MULTIPLIER_ROUNDING * (summary.norms @ sizes > 0)
    # ...and by most of the rounding that the rank rule allowed, which one row may carry.
    allowed = factorization.noise @ sizes * (10 / root_weight)
    allowed += np.sqrt(factorization.norms[redundant] * summary.n / summary.total_weight)
    if has_effects:
        allowed += _EFFECTS_ERROR * summary.raw_norms[1:] @ sizes[1:] / root_weight
    return Relations(vectors, shares, allowed)
