"""The singular values of the centred, weighted X."""

import numpy as np
from scipy import linalg

from lineal.kernels import Array
from lineal.solvers import Solution


def singular_values(solution: Solution) -> Array:
    """The singular values in the user's units, largest first, without reading the rows.

    The fit wrote X as orthonormal columns times a triangle, which has the same singular values.
    Leaving the intercept out of that triangle centres the other columns.
    """
    factorization = solution.factorization
    coding = solution.coding
    assert factorization is not None
    first = int(coding.basis.plan.intercept)
    loadings = linalg.solve_triangular(
        factorization.mixes[first:, first:],
        np.diag(np.sqrt(factorization.norms * factorization.kept)[first:]),
        lower=True,
    )
    powers = coding.exponents[first:-1, None] + coding.basis.weight_exponent // 2
    return linalg.svdvals(np.ldexp(loadings, powers))[: solution.n]
