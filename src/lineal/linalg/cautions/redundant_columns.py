"""Notes that name the columns which were left out as redundant, each with its cause."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from lineal.design import Coded
from lineal.kernels import Array
from lineal.linalg.cautions.partners import MOST_NOTES, partners_of, term_of
from lineal.linalg.factorization import Factorization
from lineal.moments import Coding, Summary
from lineal.support.messages import Note, advice, listing, option

_ROUNDING_MARGIN = 10
"""A column within so many times its own rounding has nothing left in it."""
_MOST_EXAMINED = 50
"""How many redundant columns are searched for lost levels. Each search costs a row of products."""


def redundancy_notes(summary: Summary, coding: Coding, factorization: Factorization) -> list[Note]:
    """Warnings that between them name every column that was left out."""
    if factorization.rank == coding.size:
        return []

    def named(columns: Iterable[int]) -> str:
        return listing([coding.names[j] for j in columns])

    # Each cause in turn takes the columns that it explains.
    unexplained = np.flatnonzero(~factorization.kept)
    texts = []
    is_zero = _lengths(coding, summary.raw_norms)[unexplained] == 0
    if is_zero.any():
        texts.append(f"Left out as redundant, being 0 in every row: {named(unexplained[is_zero])}.")
    unexplained = unexplained[~is_zero]

    if effects := listing([factor.name for factor in summary.plan.absorbed]):
        # A product of shifted variables has lower parts too, any of which may be left to vary.
        varies = summary.norms > _ROUNDING_MARGIN * (factorization.noise + summary.error_bound)
        is_absorbed = _lengths(coding, summary.norms * varies)[unexplained] == 0
        if is_absorbed.any():
            texts.append(
                f"Left out, as the effects of {effects} absorb all their variation: "
                f"{named(unexplained[is_absorbed])}."
            )
        unexplained = unexplained[~is_absorbed]

    if summary.n <= factorization.rank and len(unexplained):
        texts.append(too_few_rows([coding.names[j] for j in unexplained]))
        unexplained = unexplained[:0]

    for j in unexplained[:MOST_NOTES]:
        cause = _cause(summary, coding, factorization, j)
        texts.append(f"{coding.names[j]} is redundant and was left out: {cause}.")
    if len(unexplained) > MOST_NOTES:
        texts.append(f"Also redundant: {named(unexplained[MOST_NOTES:])}.")
    texts += _confounded_with_categories(summary, coding, factorization, unexplained)
    return [Note(text, warn=True) for text in texts]


def too_few_rows(left_out: list[str]) -> str:
    """The warning of columns that came after the rank had reached the number of rows."""
    remedy = advice("use fewer terms", "a penalty", option("solver", "pinv"))
    text = f"There are more columns than rows, so {listing(left_out)} could not be estimated. "
    return text + remedy


def _lengths(coding: Coding, norms: Array) -> Array:
    """A bound on each column's length, from the `norms` of the basis columns that make it."""
    matrix = coding.matrix
    parts = abs(matrix.values[0]) * norms[matrix.indices]
    return np.add.reduceat(parts, matrix.starts[:-1])


def _cause(summary: Summary, coding: Coding, factorization: Factorization, j: int) -> str:
    """The clause that says why column j is redundant."""
    plan = summary.plan
    if plan.intercept and _is_column_of_ones(summary, coding, j):
        return "it is a column of ones, and lineal adds the intercept itself"
    partners = [coding.names[k] for k in partners_of(summary, coding, factorization, j)]
    if plan.absorbed:
        partners.append("the effects")
    if partners:
        return f"it is a combination of {listing(partners)}"
    return "it is constant" if plan.intercept else "earlier terms determine it"


def _is_column_of_ones(summary: Summary, coding: Coding, j: int) -> bool:
    basis = summary.basis
    variable = coding.leads[j] - 1
    if not 0 <= variable < len(basis.low):
        return False
    is_variable_itself = coding.names[j] == basis.plan.variables[variable].name
    return is_variable_itself and basis.low[variable] == basis.high[variable] == 1


def _confounded_with_categories(
    summary: Summary, coding: Coding, factorization: Factorization, left_out: Array
) -> Iterator[str]:
    """A warning for each category that lost a level to smaller terms.

    In ``y ~ size + C(firm)``, where each firm has one size, it is the last firm that is left out.
    The coefficient of size then only stands for that firm, though it looks like any other.
    """
    if not summary.plan.categories:
        return
    terms = summary.plan.terms
    spans = coding.spans
    smaller_terms_of: dict[int, set[int]] = defaultdict(set)
    for j in left_out[:_MOST_EXAMINED]:
        t = term_of(coding, j)
        is_category = len(terms[t].factors) == 1 and isinstance(terms[t].factors[0], Coded)
        if is_category:
            others = {term_of(coding, k) for k in partners_of(summary, coding, factorization, j)}
            smaller_terms_of[t] |= {other for other in others if len(spans[other]) < len(spans[t])}
    for t, others in smaller_terms_of.items():
        if names := listing([terms[other].name for other in sorted(others)]):
            yield (
                f"{names} cannot be told apart from {terms[t].name}, as when a term is constant "
                f"within each level. The coefficient of {names} means nothing here, and nor does "
                f"its p-value: it depends on which level was left out. Remove {names} or "
                f"{terms[t].name}."
            )
