"""Finds a column's partners: the earlier columns of which it is, or nearly is, a combination."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.moments import Coding, Summary

MOST_NOTES = 5
"""How many columns get a note of their own, for one kind of fault."""
_LEAST_SHARE = 1e-3
"""A column whose share is less than this, beside the largest, is not worth naming."""


class Remainder(NamedTuple):
    """What is left of a column after its fit on earlier ones: see `Factorization`."""

    in_basis: Array
    """As a combination of the basis columns z."""
    in_columns: Array
    """As a combination of the model's columns x."""
    squared_norm: float
    """Its weighted sum of squares."""

    @classmethod
    def of(cls, factorization: Factorization, j: int, without: Sequence[int] = ()) -> "Remainder":
        """Column j's, as if the earlier columns `without`, in ascending order, had been removed."""
        in_basis = factorization.remainders[j]
        in_columns = factorization.mixes[j]
        squared_norm = factorization.norms[j]
        for k in reversed(without):
            multiple = in_columns[k]
            in_basis = in_basis - multiple * factorization.remainders[k]
            in_columns = in_columns - multiple * factorization.mixes[k]
            squared_norm += multiple**2 * factorization.norms[k]
        return cls(in_basis, in_columns, squared_norm)


def partners_of(
    summary: Summary,
    coding: Coding,
    factorization: Factorization,
    j: int,
    without: Sequence[int] = (),
) -> Array:
    """The earlier columns, other than the intercept, that make up most of column j."""
    first = int(summary.plan.intercept)
    earlier_leads = coding.leads[:j]
    is_kept = factorization.kept[:j]
    remainder = Remainder.of(factorization, j, without)
    # In basis coordinates, a term that only undoes a shift of the origin has no share.
    shares = abs(remainder.in_basis[earlier_leads]) * summary.norms[earlier_leads] * is_kept
    basis_can_tell = first and coding.leads[j] not in earlier_leads and shares[first:].any()
    if not basis_can_tell:
        lengths = np.sqrt(factorization.norms[:j]) * is_kept
        shares = abs(remainder.in_columns[:j]) * lengths
    largest = max(shares[first:].max(initial=0), summary.norms[coding.leads[j]])
    return first + np.flatnonzero(shares[first:] > _LEAST_SHARE * largest)


def term_of(coding: Coding, j: int) -> int:
    """The position of the term that column j belongs to."""
    return bisect_right(coding.spans, j, key=lambda span: span.start) - 1
