"""Notices a coefficient that rests on one cluster, as when only one cluster is treated.

The residuals of that cluster are fitted away, so its own noise is missing from the clustered
error, and a true null is rejected most of the time (MacKinnon and Webb 2017). The measure is a
cluster's partial leverage: its share of Σ w x̃², where x̃ is the column less its fit on the others.
"""

from collections.abc import Collection, Iterator
from itertools import zip_longest

import numpy as np

from lineal.design import Coded
from lineal.design.plan import PlanTerm
from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.support.messages import Note, listing

_LONE = 0.7
"""One treated cluster among G of equal size has the share 1 - 1/G, and each of two under a half."""
_FEW_LEVELS = 8
"""A plain category with more columns than this is taken for a control, and not a treatment."""
_MOST_COLUMNS = 16
"""Each column that is checked adds a sum to the pass. Testing all would cost as much as the fit."""


def treatments(solution: Solution, clusters: Collection[str]) -> tuple[list[int], Array]:
    """The columns to check, and a matrix that takes a row's q to their x̃.

    The terms take turns, and each offers first the column of which least is known.
    """
    coding = solution.coding
    factorization = solution.factorization
    assert factorization is not None
    low, high = coding.basis.low, coding.basis.high
    # A switch is a number that starts at 0, or has two neighbouring values.
    is_switch = (low == 0) | (high == 0) | (high - low == 1)
    offers = []
    for term, span in zip(coding.basis.plan.terms, coding.spans, strict=True):
        numbers = (factor for factor in term.factors if not isinstance(factor, Coded))
        if all(factor.size == 1 and is_switch[factor.variable] for factor in numbers):
            own = [j for j in _candidates(solution, term, span, clusters) if factorization.kept[j]]
            offers.append(sorted(own, key=lambda j: -factorization.variances[j]))
    in_turns = [j for turn in zip_longest(*offers) for j in turn if j is not None]
    columns = sorted(in_turns[:_MOST_COLUMNS])
    return columns, factorization.inverse[:, columns]


def _candidates(
    solution: Solution, term: PlanTerm, span: range, clusters: Collection[str]
) -> Collection[int]:
    """The columns of a term of categories and switches that could be treatments."""
    if len(span) <= _FEW_LEVELS:
        return span
    plan = solution.coding.basis.plan
    categories = [plan.categories[f.category] for f in term.factors if isinstance(f, Coded)]
    # The clusters' own effects or trends are controls. With two ways, the category may be time.
    is_own = all(category.expression.column in clusters for category in categories)
    if is_own and (len(clusters) == 1 or len(term.factors) == 1):
        return ()
    if len(term.factors) > 1 or categories[0].omitted is not None:  # as in an event study
        return span
    # Of a control, only a level that has a single row.
    summary = solution.summary
    if summary is None or summary.weighted:
        return ()
    weights = summary.raw_norms[solution.coding.leads[span.start : span.stop]] ** 2
    row_counts = np.rint(weights / summary.total_weight * summary.n)
    return [j for j, count in zip(span, row_counts, strict=True) if count == 1]


def lone_cluster_notes(
    solution: Solution, column: str, columns: list[int], squares: Array
) -> Iterator[Note]:
    """A warning that names the coefficients which rest on one cluster, if any do.

    `squares` has Σ w x̃², with a row for each cluster and a column for each of `columns`.
    """
    if len(squares) <= _FEW_LEVELS + 1:  # A small category may be the clusters themselves.
        return
    is_lone = squares.max(axis=0) > _LONE * squares.sum(axis=0)
    lone = {j for j, found in zip(columns, is_lone, strict=True) if found}
    coding = solution.coding
    names = []
    for term, span in zip(coding.basis.plan.terms, coding.spans, strict=True):
        own = sorted(lone.intersection(span))
        if len(own) == len(span) > _FEW_LEVELS:
            names.append(f"each coefficient of {term.name}")
        elif len(own) > _FEW_LEVELS:  # The others may not have been checked.
            names.append(f"at least {len(own)} of the {len(span):,} coefficients of {term.name}")
        else:
            names += [coding.names[j] for j in own]
    if names:
        yield Note(
            f"Nearly all that is known of {listing(names)} comes from one cluster of {column}, as "
            "when one cluster is treated. The clustered error leaves out that cluster's own noise, "
            "so its p-value cannot be trusted. Compare the estimate with placebo clusters'.",
            warn=True,
        )
