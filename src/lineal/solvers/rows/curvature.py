"""What is known of A = XᵀX + diag(ridge): how to solve with it, and how far that can be trusted.

The *distance* of coefficients b from the minimum b* is √((b - b*)ᵀ A (b - b*)), which is
√(gᵀA⁻¹g) for the gradient g. No coefficient is off by more than the distance times its *spread*,
√(A⁻¹)ⱼⱼ. So a gradient and a curvature together bound every error.
"""

from typing import Protocol

import numpy as np

from lineal.kernels import Array
from lineal.linalg.cholesky import Cholesky
from lineal.linalg.conjugate_gradients import length_of


class Curvature(Protocol):
    """A way to solve with A. Where A is singular, it stands for the pseudo-inverse."""

    spreads: Array
    """A bound on √(A⁻¹)ⱼⱼ for each column."""
    null: Array
    """Vectors that X sends to 0; none if A is not singular.

    They need not span all that it does: one may be a random mixture, with a weight of about 1 for
    each direction. None is shorter than 1.
    """

    @property
    def steps(self) -> int:
        """The iterations that it has spent."""

    def distance(self, descent: Array) -> float:
        """A bound on the distance from the minimum, given the negative gradient."""

    def step(self, descent: Array, tolerance: float) -> Array:
        """The move to the minimum, which an iteration takes to within a distance of `tolerance`."""

    def drift(self, coef: Array) -> Array:
        """The part of some coefficients that X sends to 0, which those of least norm lack."""


class FactoredCurvature:
    """The curvature of columns that are few enough, and independent enough, for Cholesky."""

    steps = 0

    def __init__(self, cholesky: Cholesky) -> None:
        self._cholesky = cholesky
        self.spreads = 1 / (cholesky.lengths * cholesky.least**0.5)
        self.null = np.zeros((len(self.spreads), 0))

    def distance(self, descent: Array) -> float:
        return length_of(descent * self.spreads)

    def step(self, descent: Array, tolerance: float) -> Array:
        return self._cholesky.solve(descent)

    def drift(self, coef: Array) -> Array:
        return np.zeros(len(coef))
