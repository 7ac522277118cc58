"""Notices a constant that a model holds without an intercept, as in shares that add up to 1."""

import numpy as np

from lineal.inference import statistics
from lineal.solvers import Solution
from lineal.solvers.solution import factorize_later

_UNEXPLAINED = 1e-6
"""The share of a constant's squares that the terms may miss: shares rounded to 0.1% miss less."""


def r2_about_mean(solution: Solution) -> float | None:
    """1 - RSS / Σ w (y - ȳ)², if the terms make up a constant that the formula does not have.

    None for any other fit, and for one that would have to be factorised to tell.
    """
    coding = solution.coding
    plan = coding.basis.plan
    if plan.has_constant or plan.n_instrumented or solution.refusal is not None:
        return None
    if solution.variance is not None:  # Its R² is not one of squares.
        return None
    if solution.factors is None or solution.factors is factorize_later:
        return None
    summary = solution.summary
    factorization = solution.factorization
    assert summary is not None and factorization is not None
    total_weight = summary.total_weight
    sums = summary.sums[0]
    ones_in_q = sums @ factorization.orthonormal
    if abs(1 - ones_in_q @ ones_in_q / total_weight) > _UNEXPLAINED:
        return None
    # The target in the shifted variables, without the constant that would cost digits.
    dense = slice(1, plan.width)
    target = coding.residual(np.zeros((2, coding.size)))[0, dense]
    squares = target @ summary.dense[0, dense, dense] @ target
    about_mean = float(squares - (target @ sums[dense]) ** 2 / total_weight)
    return 1 - statistics.ratio(solution.rss, about_mean) if about_mean > 0 else None
