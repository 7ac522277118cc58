"""A first-order estimate of how far rounding in the summary can move the answer.

With G off by δG, the coefficient bⱼ moves by hⱼᵀ δG r, its variance by hⱼᵀ δG hⱼ and the residual
sum of squares by rᵀ δG r. Here r is the residual and hⱼ is row j of (XᵀWX)⁻¹Xᵀ, both in basis
coordinates, so that cancellation in the intercept and in the residual is counted.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.rank import is_decided
from lineal.moments import Coding, Summary

ENOUGH_DIGITS = 9.8
"""The estimate runs up to 3 digits low, and least where rows repeat: this leaves 10 true ones."""
ENOUGH_FOR_ERRORS = 2e-9


class Accuracy(NamedTuple):
    """How far a least-squares answer can be trusted, given the rounding in its summary."""

    digits: float
    variance_error: float
    """The relative error of the diagonal of (XᵀWX)⁻¹."""
    rss_error: float
    """The relative error of the residual sum of squares."""
    decided: bool
    """Whether the rank is beyond doubt."""
    perfect: bool
    """Whether the residual sum of squares is within its own rounding of 0."""
    negligible: Array
    """The coefficients that are only the rounding of a zero."""
    target_norm: float

    @property
    def se_error(self) -> float:
        return self.variance_error + self.rss_error

    @property
    def is_enough(self) -> bool:
        return self.decided and self.digits >= ENOUGH_DIGITS and self.se_error <= ENOUGH_FOR_ERRORS


def assess(summary: Summary, coding: Coding, factorization: Factorization) -> Accuracy:
    """`digits` is the least -log10(errorⱼ / max(abs(bⱼ), seⱼ, 1e-8 ‖y‖ / ‖xⱼ‖))."""
    reach = squared_reach(summary, factorization)
    doubt = float(factorization.residual[0] ** 2 @ summary.error_bound**2)
    # The tiny additions keep columns that were left out from dividing by zero.
    variances = factorization.variances + 1e-300
    lengths = _column_lengths(summary, coding)
    perfect = factorization.rss <= max(2 * doubt, (1e-29 * float(lengths[-1])) ** 2)
    df = summary.n - factorization.rank
    variance = 0.0 if perfect or df <= 0 else factorization.rss / df

    sizes = abs(factorization.coef)
    floors = (1e-8 * float(lengths[-1]) + 1e-150) / (lengths[:-1] + 1e-150)
    yardsticks = np.maximum(np.maximum(sizes, np.sqrt(variances * variance)), floors)
    errors = math.sqrt(doubt) * np.sqrt(reach)
    error = max((errors / yardsticks).tolist(), default=0)
    settled = df <= 0 or not doubt or (perfect and summary.extended)
    # Past first order the estimate means nothing.
    digits = 0.0 if not error < 1 else min(15.0, -math.log10(error + 1e-300))
    return Accuracy(
        digits,
        max((reach / variances).tolist(), default=0) + factorization.rounding,
        0.0 if settled else doubt / max(factorization.rss, doubt),
        is_decided(summary, coding, factorization),
        perfect,
        sizes <= 1e-18 * yardsticks,
        float(lengths[-1]),
    )


def squared_reach(summary: Summary, factorization: Factorization) -> Array:
    """Σᵢ (hⱼᵢ eᵢ)² for each coefficient j, where e is the summary's error bound.

    Times Σᵢ (rᵢ eᵢ)², it is that coefficient's squared error in a regression with the residual r.
    """
    influence = factorization.inverse.T @ factorization.orthonormal.T
    influence *= influence
    return influence @ (summary.error_bound * summary.error_bound)


def _column_lengths(summary: Summary, coding: Coding) -> Array:
    """‖xⱼ‖ and last ‖y‖, near enough: shifted columns are close to orthogonal to the constant."""
    matrix = coding.matrix
    return np.hypot.reduceat(
        abs(matrix.values[0]) * summary.norms[matrix.indices], matrix.starts[:-1]
    )
