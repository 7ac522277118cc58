"""Ridge and least norm for fewer rows than columns, from the n × n products of the rows.

The answer is b = Xᵀa, where (XXᵀ + λI) a = y. That takes O(n²p), where a summary takes O(np² + p³).
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.cholesky import Cholesky
from lineal.linalg.conjugate_gradients import dot
from lineal.solvers.check import ENOUGH, Evidence, Intercept, digits_of, relative_error
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.rows.refinement import ROUNDING

_LEAST_CONDITION = 1e-11
"""Below this reciprocal condition number, refinement in float64 cannot be relied on."""
_MOST_ROUNDS = 3


def by_row_products(operator: HeldOperator, ridge: float, responses: Array) -> RowAnswers | None:
    """Minimises ‖y - Xb‖² + `ridge` ‖b‖² for each response. None if the rows are too alike."""
    cholesky = Cholesky(operator.row_products, ridge)
    squares = cholesky.lengths**2
    least = cholesky.least * squares.min()
    if not least > _LEAST_CONDITION * squares.sum() / operator.n**0.5:
        return None
    targets = operator.targets[:, responses]
    dual = cholesky.solve(targets.T).T
    slopes = operator.rmatvec(dual)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        residuals = targets - operator.matvec(slopes)
        misses = residuals - ridge * dual
        answers = _checked(operator, ridge, responses, _Proposal(slopes, dual, residuals), least)
        if answers.digits.min() >= ENOUGH or not rounds_left:
            break
        change = cholesky.solve(misses.T).T
        dual = dual + change
        slopes = slopes + operator.rmatvec(change)
    return answers if ridge else answers._replace(rank=operator.n - operator.has_intercept)


class _Proposal(NamedTuple):
    """b, a and y - Xb, with a column for each response."""

    slopes: Array
    dual: Array
    residuals: Array


def _checked(
    operator: HeldOperator, ridge: float, responses: Array, proposal: _Proposal, least: float
) -> RowAnswers:
    """The check. With m = y - Xb - λa, the gradient is Xᵀm, and the error Xᵀ(XXᵀ + λI)⁻¹m.

    `least` bounds the least eigenvalue of XXᵀ + λI.
    """
    slopes = np.ascontiguousarray(proposal.slopes.T)
    lengths = np.sqrt(operator.norms**2 + ridge)
    effects = slopes * lengths
    targets = operator.target_norms[responses]
    rss = dot(proposal.residuals, proposal.residuals)
    misses = proposal.residuals - ridge * proposal.dual
    rounding = ROUNDING * (targets + np.sqrt(np.einsum("kj,kj->k", effects, effects)))
    doubt = np.sqrt(dot(misses, misses)) + rounding

    spreads = np.minimum(operator.norms / least, least**-0.5)
    # Forming b = Xᵀa is rounded too, partly in directions that the residuals do not show.
    of_dual = ROUNDING * np.sqrt(dot(proposal.dual, proposal.dual))
    errors = np.stack([doubt, of_dual], axis=1) @ ([spreads, operator.norms] * lengths)

    if operator.scale_rounding and ridge:
        # Each column's own error of scale pulls at its slope, and the ridge bounds the effect.
        errors += 2 * operator.scale_rounding * np.outer(np.linalg.norm(slopes, axis=1), lengths)

    intercepts = operator.intercepts(slopes, responses, proposal.residuals)
    intercept = None
    if operator.has_intercept:
        offsets = operator.centres * operator.scale * operator.n**0.5
        levels = intercepts * operator.n**0.5
        of_level = rounding + ROUNDING * (abs(levels) + abs(slopes) @ abs(offsets))
        intercept = Intercept(levels, offsets / np.where(lengths > 0, lengths, 1), of_level)
    evidence = Evidence(
        effects=effects,
        errors=errors,
        lengths=operator.unscaled(lengths),
        residual=np.sqrt(rss),
        target=targets,
        rows=operator.n,
        intercept=intercept,
    )
    return RowAnswers(slopes, intercepts, rss, digits_of(relative_error(evidence)))
