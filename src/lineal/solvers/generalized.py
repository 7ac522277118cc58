"""What generalised least squares takes from the ordinary fit that comes before it.

That fit gives the columns D = (q, e): the orthonormal columns, and the residual. They are
orthogonal, so their products under any V⁻¹ keep their digits however collinear the terms are.
"""

import math
from dataclasses import replace

import numpy as np

from lineal.kernels import Array, dd
from lineal.linalg.factorize import factorize
from lineal.moments import Projected
from lineal.solvers.solution import Solution, in_user_units


def fixed_columns(least_squares: Solution) -> Array:
    """A row's D is its z times this."""
    assert least_squares.factorization is not None
    return np.column_stack([least_squares.factorization.orthonormal, least_squares.residual[0]])


def solved_under(least_squares: Solution, under_v: Array) -> tuple[Solution, Array]:
    """The solution with the coefficients under V⁻¹, of the same terms; and z in D.

    `under_v` is Dᵀ V⁻¹ D. The sums of squares and the digits are still those of least squares.
    """
    coding = least_squares.coding
    assert least_squares.factorization is not None
    summary, on_fixed = _whitened(least_squares, under_v)
    factorization = factorize(summary, coding, least_squares.factorization.kept)
    coef = in_user_units(coding, factorization.coef)
    coef[~factorization.kept] = np.nan
    solution = replace(
        least_squares,
        coef=coef,
        residual=factorization.residual,
        source=summary,
        factors=factorization,
    )
    return solution, on_fixed


def _whitened(least_squares: Solution, under_v: Array) -> tuple[Projected, Array]:
    """The summary whose products among the model's columns are those under V⁻¹; and z in D.

    `under_v` is Dᵀ V⁻¹ D. The summary is made in double-double from the change in D.
    """
    summary = least_squares.summary
    assert summary is not None
    gram = summary.gram()
    squares = np.append(np.ones(len(under_v) - 1), least_squares.rss)
    products = dd.Sparse.of(dd.promote(fixed_columns(least_squares).T)).times(gram)
    change = (under_v - np.diag(squares)) / np.outer(squares, squares)
    images = dd.Sparse.of(dd.promote(change)).times(products)
    changed = dd.add(gram, dd.Sparse.of(products.swapaxes(1, 2)).times(images))
    projected = Projected.of(summary, changed, summary.error_bound, summary.extended)
    return projected, products[0] / squares[:, None]


def deviance_constants(least_squares: Solution) -> tuple[float, float]:
    """What brings a deviance in D to the user's units and weights: under ML, and under REML."""
    summary = least_squares.summary
    factorization = least_squares.factorization
    assert summary is not None and factorization is not None
    kept = factorization.kept
    log_unit = least_squares.squares_exponent * math.log(2)
    exponents = 2 * least_squares.coding.exponents[:-1][kept] + summary.basis.weight_exponent
    log_determinant = np.log(factorization.norms[kept]).sum() + exponents.sum() * math.log(2)
    under_ml = summary.n * log_unit - summary.log_weights
    return under_ml, under_ml - factorization.rank * log_unit + float(log_determinant)
