"""The singular values of the centred, weighted X."""

import numpy as np
from scipy import linalg

from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.solvers.matrix.columns import Columns


def singular_values(solution: Solution) -> Array:
    """From the triangular factor that the fit made."""
    factorization, coding = solution.factorization, solution.coding
    assert factorization is not None
    first = int(coding.basis.plan.intercept)
    loadings = linalg.solve_triangular(
        factorization.mixes[first:, first:],
        np.diag(np.sqrt(factorization.norms * factorization.kept)[first:]),
        lower=True,
    )
    powers = coding.exponents[first:-1, None] + coding.basis.weight_exponent // 2
    return linalg.svdvals(np.ldexp(loadings, powers))[: solution.n]


def singular_values_of_rows(columns: Columns, rank: int) -> Array:
    """From the products of the rows. Those past the `rank` are 0."""
    centre = np.eye(columns.n) - np.multiply.outer(columns.root, columns.root)
    squares = np.linalg.eigvalsh(centre @ columns.row_products @ centre)[::-1]
    unit = 1.0 if columns.rows.weights is None else columns.rows.weights.mean()
    return np.sqrt(abs(squares) * unit) * (np.arange(columns.n) < rank)
