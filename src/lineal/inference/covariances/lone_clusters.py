"""Notices a coefficient that rests on one cluster, as when only one cluster is treated.

The residuals of that cluster are fitted away, so its own noise is missing from the clustered
error, and a true null is rejected most of the time (MacKinnon and Webb 2017). The measure is a
cluster's partial leverage: its share of Σ w x̃², where x̃ is the column less its fit on the others.
"""

from collections.abc import Iterator

import numpy as np

from lineal.design import Numeric
from lineal.kernels import Array
from lineal.messages import Note, listing
from lineal.solvers import Solution

_LONE = 0.7
"""One treated cluster among G of equal size has the share 1 - 1/G, and each of two under a half."""
_MOST_LEVELS = 8
"""A category with more columns than this is taken for a control, and not a treatment."""
_MOST_COLUMNS = 16
"""Each column that is checked adds a sum to the pass."""


def treatments(solution: Solution) -> tuple[list[int], Array]:
    """The columns that could be treatments, and a matrix that takes a row's q to their x̃.

    These are made of small categories, and of numbers that start at 0 or have two neighbouring
    values. Testing every column would cost as much as the fit.
    """
    coding = solution.coding
    factorization = solution.factorization
    assert factorization is not None
    low, high = coding.basis.low, coding.basis.high
    switches = (low == 0) | (high == 0) | (high - low == 1)
    columns: list[int] = []
    for term, span in zip(coding.basis.plan.terms, coding.spans, strict=True):
        numbers = (factor for factor in term.factors if isinstance(factor, Numeric))
        if len(span) <= _MOST_LEVELS and all(f.size == 1 and switches[f.variable] for f in numbers):
            columns += [j for j in span if factorization.kept[j]]
    columns = columns[:_MOST_COLUMNS]
    return columns, factorization.inverse[:, columns]


def lone_cluster_notes(
    solution: Solution, column: str, columns: list[int], squares: Array
) -> Iterator[Note]:
    """`squares` has Σ w x̃² for each cluster of `column`, and each of the `treatments`."""
    if len(squares) <= _MOST_LEVELS + 1:  # A small category may be the clusters themselves.
        return
    lone = np.flatnonzero(squares.max(axis=0) > _LONE * squares.sum(axis=0))
    if names := [solution.coding.names[columns[i]] for i in lone]:
        yield Note(
            f"Nearly all that is known of {listing(names)} comes from one cluster of {column}, as "
            "when one cluster is treated. The clustered error leaves out that cluster's own noise, "
            "so its p-value cannot be trusted. Compare the estimate with placebo clusters'.",
            warn=True,
        )
