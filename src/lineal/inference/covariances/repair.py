"""A two-way covariance is a difference of matrices, and so may have negative eigenvalues."""

import numpy as np

from lineal.kernels import Array
from lineal.solvers import Solution

_ROUNDING = 1e-9
"""A negative eigenvalue under this share of the meat's largest entry is the rounding of 0."""


def is_indefinite(meat: Array) -> bool:
    """Whether some linear function of the coefficients has a negative variance."""
    size = abs(meat).max(initial=0)
    if not 0 < size < np.inf:
        return False
    try:
        np.linalg.cholesky(meat + _ROUNDING * size * np.eye(len(meat)))
    except np.linalg.LinAlgError:
        return True
    return False


def repaired(solution: Solution, meat: Array) -> Array:
    """The meat for which the coefficients' covariance has its negative eigenvalues set to 0.

    Cameron, Gelbach and Miller (2011), section 2.3. The eigenvalues are those of V = Aᵀ meat A in
    the user's units, so the result depends on those units.
    """
    from scipy.linalg import eigh, solve_triangular

    factorization = solution.factorization
    assert factorization is not None
    kept = factorization.kept
    exponents = solution.coding.coef_exponents[kept]
    to_coef = np.ldexp(factorization.inverse[:, kept], exponents - exponents.max())
    matrix = to_coef.T @ meat @ to_coef
    # With the largest terms first, the QR algorithm keeps the digits of the small ones too.
    order = np.argsort(-abs(to_coef).max(axis=0))
    values, axes = eigh(matrix[np.ix_(order, order)], driver="ev")
    negative = values < 0
    lacking = axes[np.argsort(order)][:, negative] * np.sqrt(-values[negative])
    in_q = solve_triangular(to_coef, lacking, trans="T", lower=True)
    return meat + in_q @ in_q.T
