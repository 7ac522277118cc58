"""The coefficients alone, of every response at once, from a summary that is plainly well posed.

The estimators often need nothing more. What does not pass the check is left to the route in
double-double, which also makes the rest of a fit from the same summary if that is asked for.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, dd
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.cholesky import Cholesky
from lineal.moments import Summary
from lineal.solvers import SolverInfo
from lineal.solvers.check import ENOUGH, EPSILON, digits_of
from lineal.solvers.matrix.standard_gram import StandardGram, plain_standard_gram
from lineal.solvers.penalized.lasso import search
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.solved import Solved

_MODERATE = 200
"""Data within 2 to this power of 1 has coefficients and squares that float64 can hold."""
_WELL_POSED = 1e-8
"""The least eigenvalue, on a unit diagonal, at which an answer could pass."""
_TINY = 1e-300
"""Keeps a constant column from dividing by 0."""
_CAUTION = 2.0
_EASY = 1e-4
_LEAST_LEFT = 1e-5
"""With a least eigenvalue of `_EASY`, and this share of yᵀy left, float64 sums give good errors."""


class _Proposal(NamedTuple):
    """A row or an entry for each response."""

    theta: Array
    l1: Array | None
    l2: Array
    least: float
    """The least eigenvalue, on a unit diagonal, among the columns that are free to move."""
    gaps: Array | float
    iterations: int = 0
    cholesky: Cholesky | None = None


def in_float64(
    summary: Summary, alphas: Array | None, spec: PenaltySpec, reason: str
) -> Solved | None:
    """For an alpha for each response; with None, least squares. None unless they all pass."""
    basis = summary.basis
    if max(abs(basis.weight_exponent), *map(abs, basis.exponent.tolist())) > _MODERATE:
        return None
    strongest = 0.0 if alphas is None else max(alphas.tolist())
    if strongest > 2.0**_MODERATE or (gram := plain_standard_gram(summary)) is None:
        return None
    if spec.has_closed_form(strongest):
        proposal = _ridges(gram, alphas)
        info = SolverInfo("normal", reason)
    else:
        assert alphas is not None
        proposal = _lassos(gram, alphas, spec)
        info = SolverInfo("coordinate_descent", reason, iterations=proposal.iterations)
    if proposal.least < _WELL_POSED:
        return None

    slope = gram.cross - proposal.theta @ gram.matrix
    left = gram.totals - (proposal.theta * (gram.cross + slope)).sum(axis=1)
    if not (summary.extended or _is_easy(gram, proposal.least, left)):
        return None
    digits = _digits(gram, proposal, slope, left, spec.positive)
    if digits is None or min(digits.tolist()) < ENOUGH:
        return None
    if summary.extended and len(left) == 1 and proposal.cholesky is not None:
        coef = _polished(gram, proposal.theta[0], proposal.cholesky, proposal.l2[0])[None]
    else:
        coef = _in_user_units(gram, proposal.theta)
    units = np.ldexp(1.0, 2 * gram.exponents[gram.size :])
    return Solved(
        basis=basis,
        coef=coef,
        info=info,
        source=summary,
        gaps=proposal.gaps * units,
        digits=digits,
        penalties=() if alphas is None else spec.fitted_at(alphas),
        squares=np.array([left, gram.totals]) * (units * summary.weight),
    )


def _is_easy(gram: StandardGram, least: float, left: Array) -> bool:
    """Whether sums in float64 will do for the rest of the fit, such as its standard errors."""
    # A bound in the 1-norm runs below the least eigenvalue by about this factor.
    return least * gram.size**0.25 > _EASY and bool((left >= _LEAST_LEFT * gram.totals).all())


def _ridges(gram: StandardGram, alphas: Array | None) -> _Proposal:
    """One factorisation serves all the responses that share an alpha."""
    distinct = {0.0} if alphas is None else set(alphas.tolist())
    theta = np.zeros(gram.cross.shape)
    l2 = np.zeros(theta.shape if len(distinct) > 1 else (1, gram.size))
    least = 1.0
    for alpha in distinct:
        own = alphas == alpha if len(distinct) > 1 else slice(None)
        ridge = l2[own] = np.ldexp(alpha, -2 * gram.unit_exponents)
        # A penalty keeps a constant column at 0. Without one, that is for the rank rule to say.
        diagonal = ridge if alphas is None else ridge + ~gram.is_live[: gram.size]
        cholesky = Cholesky(gram.matrix, diagonal)
        if least := min(least, cholesky.least):
            theta[own] = cholesky.solve(gram.cross[own])
    return _Proposal(theta, None, l2, least, gaps=0.0, cholesky=cholesky)


def _lassos(gram: StandardGram, alphas: Array, spec: PenaltySpec) -> _Proposal:
    theta, l1, l2 = np.zeros((3, len(alphas), gram.size))
    gaps = np.zeros(len(alphas))
    least = 1.0
    iterations = 1
    for target, alpha in enumerate(alphas.tolist()):
        l1[target], l2[target], _ = gram.strengths(alpha, spec.l1_ratio, target)
        found = search(gram, l1[target, None], l2[target, None], spec.positive, target)
        active = found.coef[0].nonzero()[0]
        cholesky = Cholesky(gram.matrix[active[:, None], active], l2[target, active])
        if least := min(least, cholesky.least):
            # With the signs known, one solve gives all the digits that float64 can.
            signs = np.sign(found.coef[0, active])
            solved = cholesky.solve(gram.cross[target, active] - l1[target, active] * signs)
            theta[target, active] = solved * (solved * signs > 0)
        gaps[target] = found.gaps[0]
        iterations = max(iterations, found.iterations)
    return _Proposal(theta + 0.0, l1, l2, least, gaps * gram.totals, iterations)


def _digits(
    gram: StandardGram, proposal: _Proposal, slope: Array, left: Array, positive: bool
) -> Array | None:
    """The check. None if a lasso may have the wrong columns.

    No error exceeds the largest gradient, rounding and all, over `least`. If that bound is too
    cautious for a pass, the inverse shows what reaches each coefficient.
    """
    theta, l1, l2, size = proposal.theta, proposal.l1, proposal.l2, gram.size
    of_columns, of_targets = gram.rounding[:size], gram.rounding[size:]
    squared_doubt = (theta * theta) @ (of_columns * of_columns) + of_targets * of_targets
    noise = np.sqrt(squared_doubt)[:, None] * of_columns
    descent = slope - l2 * theta
    is_free = gram.is_live[:size]
    if l1 is None:
        bounds = abs(descent) + noise
    else:
        is_free = theta != 0
        bounds = abs(descent - l1 * np.sign(theta)) * is_free + noise
        # A column that the residuals pull nearly as hard as its penalty may belong in the model.
        margins = bounds.sum(axis=1, keepdims=True) / proposal.least**0.5
        pulls = descent if positive else abs(descent)
        if (~is_free & (pulls + margins > l1) & (noise > 0)).any():
            return None
    lengths = gram.lengths(l2)
    reciprocals = is_free / (lengths + _TINY)
    steepest = (bounds * reciprocals).max(axis=1, initial=0, keepdims=True)

    intercept = None
    if gram.first:
        means, levels = gram.means[:size], gram.means[size:]
        of_level = 2 * EPSILON * (abs(levels) + abs(theta) @ abs(means)) + squared_doubt
        intercept = Intercept(levels - theta @ means, means, of_level)
    evidence = Evidence(
        slopes=theta,
        errors=steepest / proposal.least * reciprocals,
        lengths=lengths,
        units=gram.slope_units,
        residual=np.sqrt(np.maximum(left - 2 * squared_doubt, 0)),
        target=np.sqrt(gram.totals),
        rows=gram.summary.n,
        intercept=intercept,
        l1=l1,
    )
    digits = digits_of(evidence)
    if min(digits.tolist()) >= ENOUGH or proposal.cholesky is None or len(l2) > 1:
        return digits
    inverse = proposal.cholesky.unit_inverse()
    of_gradient = abs(descent * reciprocals @ inverse)
    of_noise = np.sqrt(np.square(noise * reciprocals) @ np.square(inverse))
    return digits_of(evidence._replace(errors=_CAUTION * (of_gradient + of_noise) * reciprocals))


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
