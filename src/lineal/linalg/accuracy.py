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
"""The `digits` past which no more precision is sought. The estimate is up to 3 too low, and closest
where rows repeat, so this means 10 true digits."""
ENOUGH_FOR_ERRORS = 2e-9
"""The relative error in a variance that leaves 9 digits in its root, the standard error."""
SMALLEST_YARDSTICK = 1e-8
"""No coefficient is judged by less than this share of ‖y‖ / ‖xⱼ‖, or 0 would have no digits."""
_MOST_DIGITS = 15.0
"""All that a float64 is sure to hold."""
_COEFFICIENTS_AT_ONCE = 200
_NO_RESIDUAL = 1e-29
"""Residuals below this share of the target are within the rounding of double-double."""
_NEGLIGIBLE = 1e-18
"""A coefficient below this share of its yardstick could not show in any digit that is claimed."""


class Accuracy(NamedTuple):
    """How far a least-squares answer can be trusted, given the rounding in its summary."""

    digits: float
    """A cautious count of the correct digits in the least accurate coefficient."""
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
    """‖y‖, in solved units."""

    @property
    def total_variance_error(self) -> float:
        """The relative error of a coefficient's variance."""
        return self.variance_error + self.rss_error

    @property
    def is_enough(self) -> bool:
        """Whether more precision would be wasted."""
        return (
            self.decided
            and self.digits >= ENOUGH_DIGITS
            and self.total_variance_error <= ENOUGH_FOR_ERRORS
        )


def assess(summary: Summary, coding: Coding, factorization: Factorization) -> Accuracy:
    """The accuracy of the factorisation's answer.

    A coefficient's error is judged by its yardstick, max(abs(bⱼ), seⱼ, 1e-8 ‖y‖ / ‖xⱼ‖), and
    `digits` is the least -log10(errorⱼ / yardstickⱼ). The tiny additions below keep columns that
    were left out from dividing by zero.
    """
    reach = squared_sensitivities(summary, factorization)
    rss_doubt = float(factorization.residual[0] ** 2 @ summary.error_bound**2)
    variances = factorization.variances + 1e-300
    lengths = _column_lengths(summary, coding)
    target_norm = float(lengths[-1])
    perfect = factorization.rss <= max(2 * rss_doubt, (_NO_RESIDUAL * target_norm) ** 2)
    df = summary.n - factorization.rank
    sigma_squared = 0.0 if perfect or df <= 0 else factorization.rss / df

    sizes = abs(factorization.coef)
    floors = (SMALLEST_YARDSTICK * target_norm + 1e-150) / (lengths[:-1] + 1e-150)
    yardsticks = np.maximum(np.maximum(sizes, np.sqrt(variances * sigma_squared)), floors)
    errors = math.sqrt(rss_doubt) * np.sqrt(reach)
    error = max((errors / yardsticks).tolist(), default=0)
    # Past first order the estimate means nothing.
    digits = min(_MOST_DIGITS, -math.log10(error + 1e-300)) if error < 1 else 0.0
    is_rss_settled = df <= 0 or not rss_doubt or (perfect and summary.extended)
    return Accuracy(
        digits=digits,
        variance_error=max((reach / variances).tolist(), default=0) + factorization.rounding,
        rss_error=0.0 if is_rss_settled else rss_doubt / max(factorization.rss, rss_doubt),
        decided=is_decided(summary, coding, factorization),
        perfect=perfect,
        negligible=sizes <= _NEGLIGIBLE * yardsticks,
        target_norm=target_norm,
    )


def squared_sensitivities(summary: Summary, factorization: Factorization) -> Array:
    """Σᵢ (hⱼᵢ eᵢ)² for each coefficient j, where e is the summary's error bound.

    Times Σᵢ (rᵢ eᵢ)², it is that coefficient's squared error in a regression with the residual r.
    """
    inverse, orthonormal = factorization.inverse, factorization.orthonormal
    doubts = summary.error_bound * summary.error_bound
    parts = []
    # A coefficient has no part in the remainders before its own, which saves half the work.
    for start in range(0, max(inverse.shape[1], 1), _COEFFICIENTS_AT_ONCE):
        first = np.count_nonzero(factorization.kept[:start])
        influence = inverse[first:, start : start + _COEFFICIENTS_AT_ONCE].T @ orthonormal.T[first:]
        influence *= influence
        parts.append(influence @ doubts)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _column_lengths(summary: Summary, coding: Coding) -> Array:
    """‖xⱼ‖ and last ‖y‖, near enough: shifted columns are close to orthogonal to the constant."""
    matrix = coding.matrix
    return np.hypot.reduceat(
        abs(matrix.values[0]) * summary.norms[matrix.indices], matrix.starts[:-1]
    )
