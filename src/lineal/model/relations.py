"""The linear relations that made terms redundant, which a row must keep to be predicted."""

from typing import NamedTuple

import numpy as np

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
