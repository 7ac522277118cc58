"""Ridge and least norm by conjugate gradients, each of whose steps reads the entries once."""

import numpy as np

from lineal.kernels import Array
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.rows.iterated import iterated_curvature
from lineal.solvers.rows.refinement import Objective, refine


def by_conjugate_gradients(
    operator: HeldOperator, ridge: float, responses: Array
) -> RowAnswers | None:
    """Minimises ‖y - Xb‖² + `ridge` ‖b‖² for each response. None if X is too hard for it."""
    width = len(operator.norms)
    ridges = np.full(width, ridge)
    curvature = iterated_curvature(operator, ridges, least_norm=True)
    if curvature is None:
        return None
    objectives = (Objective(operator, k, ridges, least_norm=True) for k in responses.tolist())
    checked = [refine(objective, curvature, np.zeros((2, width))) for objective in objectives]
    return RowAnswers.of(checked, curvature.steps)
