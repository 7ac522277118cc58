"""Of all least-squares answers to a summary, the one whose slopes have the least norm."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_extended
from lineal.linalg.rank import is_decided
from lineal.moments import Coding, Summary
from lineal.solvers.check import ENOUGH, digits_of
from lineal.solvers.direct.redundancy import Norm, Redundancy, centred_lengths

_STEEPEST = 10
"""Past 2 to this power in a relation, a short column's coefficient is a difference that cancels."""
_WIDEST_UNITS = 480
"""Units past 2 to this power count as that large, so that no ratio of two overflows."""


class Shortest(NamedTuple):
    """The answer in solved units."""

    coef: Array
    residual: DoubleDouble
    digits: float


def user_norm(coding: Coding) -> Norm:
    """The norm in the user's units."""
    return Norm(np.ones(coding.size), coding.coef_exponents)


def shortest(
    summary: Summary, coding: Coding, factorization: Factorization, norm: Norm
) -> Shortest:
    """From the summary's factorization, or from a better one if that does not pass the check."""
    redundancy = _redundancy(summary, coding, factorization, norm)
    if redundancy.steepest <= _STEEPEST:
        found = _checked(summary, coding, factorization, redundancy)
        if found.digits >= ENOUGH or not (summary.extended and factorization.rounding):
            return found
    # With the long columns first it is the short ones that are left out, and solved for directly.
    order = _longest_first(summary, coding, norm)
    ordered = coding.select(order)
    again = (factorize_extended if summary.extended else factorize)(summary, ordered)
    if again.rank != factorization.rank:
        return _checked(summary, coding, factorization, redundancy)
    found = _checked(
        summary, ordered, again, _redundancy(summary, ordered, again, norm.take(order))
    )
    return found._replace(coef=found.coef[np.argsort(order)])


def _redundancy(
    summary: Summary, coding: Coding, factorization: Factorization, norm: Norm
) -> Redundancy:
    return Redundancy(summary, coding, factorization, np.flatnonzero(~factorization.kept), norm)


def _longest_first(summary: Summary, coding: Coding, norm: Norm) -> Array:
    """The intercept, then the other columns by their length in the norm's units."""
    first = int(summary.plan.intercept)
    powers = np.frexp(centred_lengths(summary, coding)[:-1])[1] - norm.exponents
    return np.append(np.arange(first), first + np.argsort(-powers[first:], kind="stable"))


def _checked(
    summary: Summary, coding: Coding, factorization: Factorization, redundancy: Redundancy
) -> Shortest:
    coef = redundancy.shortened(factorization.coef[:, None])[:, 0]
    left_over = coef[redundancy.left_out] @ factorization.remainders[redundancy.left_out]
    residual = dd.add(factorization.residual, dd.promote(-left_over))
    if not is_decided(summary, coding, factorization):
        return Shortest(coef, residual, 0.0)

    doubt = math.sqrt(factorization.residual[0] ** 2 @ summary.error_bound**2)
    errors = redundancy.doubt(factorization.coef, doubt * redundancy.reach)
    first = int(summary.plan.intercept)
    *_, target = lengths = centred_lengths(summary, coding)
    lengths = lengths[first:-1]
    intercept = None
    if first:
        root = math.sqrt(summary.total_weight)
        means = coding.matrix.times(summary.sums)[0, 1:-1] / root
        intercept = Intercept(coef[0] * root, means, errors[0] * root, follows_slopes=False)
    evidence = Evidence(
        slopes=coef[first:],
        errors=errors[first:],
        lengths=lengths,
        units=np.ldexp(1.0, -coding.exponents[first:-1].clip(-_WIDEST_UNITS, _WIDEST_UNITS)),
        residual=math.sqrt(max(factorization.rss - 2 * doubt**2, 0)),
        target=target,
        rows=summary.n,
        intercept=intercept,
    )
    return Shortest(coef, residual, float(digits_of(evidence)))
