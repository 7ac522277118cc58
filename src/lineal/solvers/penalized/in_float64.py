"""The coefficients alone, of every response at once, from a summary that is plainly well posed.

The estimators often need nothing more. What does not pass the check is left to the route in
double-double, which also makes the rest of a fit from the same summary if that is asked for.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, dd
from lineal.linalg.cholesky import Cholesky
from lineal.moments import Summary
from lineal.solvers import SolverInfo
from lineal.solvers.check import ENOUGH, EPSILON, Intercept, digits_of, relative_error
from lineal.solvers.matrix.standard_gram import StandardGram, plain_standard_gram
from lineal.solvers.penalized.lasso import search
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.solved import Solved

_MODERATE = 200
"""Data within 2 to this power of 1 has coefficients and squares that float64 can hold."""
_WELL_POSED = 1e-8
"""The least eigenvalue, on a unit diagonal, at which an answer could pass."""
_EASY = 1e-4
_LEAST_LEFT = 1e-5
"""With a least eigenvalue of `_EASY`, and this share of yᵀy left, float64 sums give good errors."""


class _Proposal(NamedTuple):
    """A row or an entry for each response."""

    theta: Array
    l1: Array | None
    l2: Array
    least: Array
    """The least eigenvalue among the columns that are free to move."""
    gaps: Array
    iterations: int = 0
    cholesky: Cholesky | None = None


def in_float64(
    summary: Summary, alphas: Array | None, spec: PenaltySpec, reason: str
) -> Solved | None:
    """For an alpha for each response; with None, least squares. None unless they all pass."""
    basis = summary.basis
    if max(abs(basis.exponent).max(), abs(basis.weight_exponent)) > _MODERATE:
        return None
    if (gram := plain_standard_gram(summary)) is None:
        return None
    if alphas is None and len(gram.live) < gram.size:
        return None
    strengths = np.zeros(len(gram.totals)) if alphas is None else alphas
    if strengths.max() > 2.0**_MODERATE:
        return None
    if spec.has_closed_form(strengths.max()):
        proposal = _ridges(gram, strengths)
        info = SolverInfo("normal", reason)
    else:
        proposal = _lassos(gram, strengths, spec)
        info = SolverInfo("coordinate_descent", reason, iterations=proposal.iterations)
    if proposal.least.min() < _WELL_POSED:
        return None

    slope = gram.cross - proposal.theta @ gram.matrix
    left = gram.totals - np.einsum("kj,kj->k", proposal.theta, gram.cross + slope)
    is_easy = proposal.least.min() > _EASY and (left >= _LEAST_LEFT * gram.totals).all()
    if not (summary.extended or is_easy):
        return None
    digits = _digits(gram, proposal, slope, left, spec.positive)
    if digits.min() < ENOUGH:
        return None
    if summary.extended and len(left) == 1 and proposal.cholesky is not None:
        coef = _polished(gram, proposal.theta[0], proposal.cholesky, proposal.l2[0])[None]
    else:
        coef = _in_user_units(gram, proposal.theta)
    units = 2 * gram.exponents[gram.size :]
    return Solved(
        basis=basis,
        coef=coef,
        info=info,
        source=summary,
        gaps=np.ldexp(proposal.gaps * gram.totals, units),
        digits=digits,
        penalties=() if alphas is None else spec.fitted_at(alphas),
        squares=np.ldexp(np.array([left, gram.totals]) * summary.weight, units),
    )


def _ridges(gram: StandardGram, alphas: Array) -> _Proposal:
    """One factorisation serves all the responses that share an alpha."""
    l2 = np.ldexp(alphas[:, None], -2 * gram.unit_exponents)
    theta = np.zeros(l2.shape)
    least = np.zeros(len(alphas))
    is_idle = ~gram.is_live[: gram.size]
    for alpha in set(alphas.tolist()):
        own = alphas == alpha
        cholesky = Cholesky(gram.matrix, l2[own.argmax()] + is_idle)
        if cholesky.least:
            theta[own] = cholesky.solve(gram.cross[own])
            least[own] = cholesky.least
    return _Proposal(theta, None, l2, least, 0 * least, cholesky=cholesky)


def _lassos(gram: StandardGram, alphas: Array, spec: PenaltySpec) -> _Proposal:
    theta, l1, l2 = np.zeros((3, len(alphas), gram.size))
    least, gaps = np.zeros((2, len(alphas)))
    iterations = 1
    for target, alpha in enumerate(alphas.tolist()):
        l1[target], l2[target], _ = gram.strengths(alpha, spec.l1_ratio, target)
        found = search(gram, l1[target, None], l2[target, None], spec.positive, target)
        active = found.coef[0].nonzero()[0]
        cholesky = Cholesky(gram.matrix[active[:, None], active], l2[target, active])
        if cholesky.least:  # With the signs known, one solve gives all that float64 can.
            pulls = l1[target, active] * np.sign(found.coef[0, active])
            solved = cholesky.solve(gram.cross[target, active] - pulls)
            theta[target, active] = solved * (solved * found.coef[0, active] > 0)
        least[target] = cholesky.least
        gaps[target] = found.gaps[0]
        iterations = max(iterations, found.iterations)
    return _Proposal(theta, l1, l2, least, gaps, iterations)


def _digits(
    gram: StandardGram, proposal: _Proposal, slope: Array, left: Array, positive: bool
) -> Array:
    """The check. No error exceeds the largest gradient, rounding and all, over `least`."""
    theta, l1, l2 = proposal.theta, proposal.l1, proposal.l2
    of_columns, of_targets = gram.rounding[: gram.size], gram.rounding[gram.size :]
    doubt = np.sqrt(np.square(theta * of_columns).sum(axis=1) + of_targets**2)
    noise = np.multiply.outer(doubt, of_columns)
    descent = slope - l2 * theta
    is_free = gram.is_live[: gram.size]
    is_settled: Array | bool = True
    if l1 is not None:
        excess = (descent if positive else abs(descent)) - l1
        is_free = theta != 0
        descent = (descent - l1 * np.sign(theta)) * is_free
        # A column that the residuals pull nearly as hard as its penalty may belong in the model.
        margin = (noise + abs(descent)).sum(axis=1, keepdims=True) / proposal.least[:, None] ** 0.5
        is_settled = (is_free | (excess < -margin) | (noise == 0)).all(axis=1)
    lengths = np.sqrt(gram.matrix.diagonal() + l2)
    lengths += lengths == 0
    steepest = ((abs(descent) + noise) / lengths).max(axis=1, initial=0)
    errors = (steepest / proposal.least)[:, None] * is_free / lengths

    means, levels = gram.means[: gram.size], gram.means[gram.size :]
    of_level = 2 * EPSILON * (abs(levels) + abs(theta) @ abs(means)) + doubt * doubt
    intercept = Intercept(levels - theta @ means, means, of_level)
    mean_squares = np.maximum(left - 2 * doubt**2, 0)
    evidence = gram.evidence(theta, errors, l1, l2, mean_squares, intercept)
    return digits_of(relative_error(evidence)) * is_settled


def _in_user_units(gram: StandardGram, theta: Array) -> Array:
    of_columns, of_targets = gram.exponents[: gram.size], gram.exponents[gram.size :]
    slopes = np.ldexp(theta, of_targets[:, None] - of_columns)
    if not gram.first:
        return slopes
    levels = gram.means[gram.size :] - theta @ gram.means[: gram.size]
    return np.column_stack([np.ldexp(levels, of_targets), slopes])


def _polished(gram: StandardGram, theta: Array, cholesky: Cholesky, l2: Array) -> Array:
    """One response's coefficients, after a Newton step whose gradient is in double-double.

    The basis is the constant, the shifted columns and the shifted target, so the residual can be
    written down at once, in a fraction of the time that `StandardGram.slope` takes to set up.
    """
    summary, basis = gram.summary, gram.summary.basis
    to_slopes = np.ldexp(1.0, gram.to_solved)
    slopes = theta * to_slopes
    origins = basis.origin * basis.scale
    shifted_means = summary.dense[0, 0, 1:] / summary.total_weight
    residual = np.zeros((2, basis.size))
    residual[0, 1:-1] = -slopes
    residual[0, -1] = 1
    residual[0, 0] = -(shifted_means @ residual[0, 1:])
    as_row = dd.Sparse(np.array([0, basis.size]), np.arange(basis.size), residual)
    intercept = as_row.times(dd.promote(np.append(-1.0, origins)))
    if not gram.first:
        residual[:, :1] = dd.add(intercept, residual[:, :1])

    sums = as_row.times(summary.dense)[0, 0] / summary.total_weight
    centres = shifted_means if gram.first else -origins
    products = np.ldexp(sums[1:-1] - centres[:-1] * sums[0], -gram.shifts[:-1] - gram.shifts[-1])
    change = cholesky.solve(products * gram.is_live[:-1] - l2 * theta) * to_slopes
    coef = np.ldexp(slopes + change, basis.exponent[-1] - basis.exponent[:-1])
    if not gram.first:
        return coef
    correction = intercept[1, 0] + sums[0] - change @ (shifted_means + origins)[:-1]
    return np.append(np.ldexp(intercept[0, 0] + correction, basis.exponent[-1]), coef)
