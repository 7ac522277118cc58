"""Finds a curvature that can be trusted with some columns, by the quickest way that there is."""

import numpy as np

from lineal.kernels import Array
from lineal.linalg.cholesky import Cholesky
from lineal.solvers.matrix.operator import Operator
from lineal.solvers.rows.curvature import Curvature, FactoredCurvature
from lineal.solvers.rows.iterated import iterated_curvature

_WELL_CONDITIONED = 1e-10
"""The least eigenvalue, on a unit diagonal, at which products in float64 can be relied on."""
_MOST_WORK = 2e10
_MOST_CELLS = 50_000_000
"""Up to this many operations and entries, all the columns can be orthogonalised."""


def proved_curvature(operator: Operator, ridges: Array) -> Curvature | None:
    """For a minimum that need not be the shortest. None if the columns are too hard."""
    live = np.flatnonzero(operator.norms)
    is_few = len(ridges) <= operator.most_factored
    if is_few:
        cholesky = Cholesky(operator.column_products(), ridges + (operator.norms == 0))
        if cholesky.least > _WELL_CONDITIONED:
            return FactoredCurvature(cholesky)
    cells = (operator.n + len(live)) * len(live)
    is_affordable = cells <= _MOST_CELLS and cells * len(live) <= _MOST_WORK
    curvature = None
    if not (is_few and is_affordable):
        curvature = iterated_curvature(operator, ridges, least_norm=False)
    if curvature is None and is_affordable:
        return iterated_curvature(operator, ridges, least_norm=False, eliminated=live)
    return curvature
