"""Ridge and least norm by conjugate gradients, each of whose steps reads the entries once."""

import numpy as np

from lineal.kernels import Array, dd
from lineal.linalg.conjugate_gradients import dot
from lineal.linalg.lanczos import Iteration
from lineal.solvers.check import ENOUGH
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.rows.iterated import MOST_STEPS, STRONG_RIDGE, iterated_curvature
from lineal.solvers.rows.refinement import Objective, refine
from lineal.solvers.rows.row_products import by_duals

_LONGEST_FOR_ROWS = 100.0
"""A column's squares may be this many times the mean row's, if the rows' products are to serve."""
_FIRST_FALL = 3e-14
"""How far the first solve with the rows' products takes the residual, which usually passes."""
_LATER_FALL = 1e-2
_PLANTED_FALL = 1e-8
"""If the residual falls so far before a planted answer is found, the rows are too alike."""


def by_conjugate_gradients(
    operator: HeldOperator, ridge: float, responses: Array
) -> RowAnswers | None:
    """Minimises ‖y - Xb‖² + `ridge` ‖b‖² for each response. None if X is too hard for it."""
    width = len(operator.norms)
    if operator.is_sparse and 2 * operator.n <= width:
        answers = _among_rows(operator, ridge, responses)
        if answers is not None and answers.digits.min() >= ENOUGH:
            return answers
    ridges = np.full(width, ridge)
    curvature = iterated_curvature(operator, ridges, least_norm=True)
    if curvature is None:
        return None
    checked = []
    for response in responses.tolist():
        descent = operator.rmatvec(operator.targets[:, response]) * (operator.norms > 0)
        start = dd.promote(curvature.step(descent, tolerance=0.0))
        objective = Objective(operator, response, ridges, least_norm=True)
        checked.append(refine(objective, curvature, start))
    return RowAnswers.of(checked, curvature.steps)


def _among_rows(operator: HeldOperator, ridge: float, responses: Array) -> RowAnswers | None:
    """Iterates with XXᵀ + λI, which has the shorter vectors, and gives the least norm."""
    diagonal = dot(operator.norms, operator.norms) / operator.n + ridge
    if not 0 < operator.norms.max() ** 2 <= _LONGEST_FOR_ROWS * diagonal:
        return None
    row_product = operator.row_product()

    def centred(vector: Array) -> Array:
        return vector - dot(operator.root, vector) * operator.root

    iteration = Iteration(
        lambda vector: row_product(vector) + ridge * vector,
        weights=np.full(operator.n, 1 / diagonal),
        most_steps=min(operator.n + 100, MOST_STEPS),
    )
    least = ridge / diagonal
    if least < STRONG_RIDGE:
        missed, met = iteration.recover(centred(iteration.planted()), _PLANTED_FALL)
        if missed is not None:
            return None
        least = max(least, met)
    falls = iter([_FIRST_FALL])

    def solve(rights: Array) -> Array:
        fall = next(falls, _LATER_FALL)
        goals = ((row, fall**2 * iteration.squares(row)) for row in map(centred, rights))
        return np.array([iteration.solve(row, goal, flat=least / 4) for row, goal in goals])

    answers = by_duals(operator, ridge, responses, solve, least * diagonal)
    return answers._replace(iterations=iteration.steps)
