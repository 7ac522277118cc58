"""Ridge and least norm for fewer rows than columns, from the n × n products of the rows.

The answer is b = Xᵀa, where (XXᵀ + λI) a = y. That takes O(n²p), where a summary takes O(np² + p³).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.cholesky import Cholesky
from lineal.linalg.conjugate_gradients import dot
from lineal.solvers.check import ENOUGH, digits_of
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
    answers = by_duals(operator, ridge, responses, cholesky.solve, least)
    return answers if ridge else answers._replace(rank=operator.n - operator.has_intercept)


def by_duals(
    operator: HeldOperator,
    ridge: float,
    responses: Array,
    solve: Callable[[Array], Array],
    least: float,
) -> RowAnswers:
    """The checked answers, from a way to `solve` with XXᵀ + λI for each row of a matrix.

    `least` bounds the least eigenvalue of that matrix.
    """
    targets = operator.targets[:, responses]
    dual = solve(targets.T).T
    slopes = operator.rmatvec(dual)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        residuals = targets - operator.matvec(slopes)
        misses = residuals - ridge * dual
        proposal = _DualAnswer(slopes, dual, residuals, misses)
        answers = _checked(operator, ridge, responses, proposal, least)
        if answers.digits.min() >= ENOUGH or not rounds_left:
            break
        change = solve(misses.T).T
        dual = dual + change
        slopes = slopes + operator.rmatvec(change)
    return answers


class _DualAnswer(NamedTuple):
    """b, a, y - Xb and y - Xb - λa, with a column for each response."""

    slopes: Array
    dual: Array
    residuals: Array
    misses: Array


def _checked(
    operator: HeldOperator, ridge: float, responses: Array, proposal: _DualAnswer, least: float
) -> RowAnswers:
    """The check. With the misses m, the gradient is Xᵀm, and the error Xᵀ(XXᵀ + λI)⁻¹m."""
    slopes = np.ascontiguousarray(proposal.slopes.T)
    norms = operator.norms
    squares = norms * norms + ridge
    targets = operator.target_norms[responses]
    rss = dot(proposal.residuals, proposal.residuals)
    rounding = ROUNDING * (targets + np.sqrt(np.einsum("kj,kj,j->k", slopes, slopes, squares)))
    doubt = np.sqrt(dot(proposal.misses, proposal.misses)) + rounding
    errors = np.multiply.outer(doubt, np.minimum(norms / least, least**-0.5))
    # Forming b = Xᵀa is rounded too, partly in directions that the residuals do not show.
    errors += np.multiply.outer(ROUNDING * np.sqrt(dot(proposal.dual, proposal.dual)), norms)
    if operator.scale_rounding:  # Each column's own error of scale pulls at its slope.
        errors += 2 * operator.scale_rounding * np.linalg.norm(slopes, axis=1, keepdims=True)

    intercepts = operator.intercepts(slopes, responses, proposal.residuals)
    intercept = None
    if operator.has_intercept:
        means = operator.centres * operator.scale * operator.n**0.5
        levels = intercepts * operator.n**0.5
        of_terms = np.einsum("kj,j", abs(slopes), abs(means))
        intercept = Intercept(levels, means, rounding + ROUNDING * (abs(levels) + of_terms))
    evidence = Evidence(
        slopes=slopes,
        errors=errors,
        lengths=np.sqrt(squares),
        units=operator.scale,
        residual=np.sqrt(rss),
        target=targets,
        rows=operator.n,
        intercept=intercept,
    )
    return RowAnswers(slopes, intercepts, rss, digits_of(evidence))
