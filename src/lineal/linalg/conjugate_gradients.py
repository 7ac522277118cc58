"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), a step at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.kernels import Array
from lineal.kernels.vectors import add_multiple

_LONGEST_FOR_BLAS = 10_000
"""BLAS starts threads for a longer vector, and leaves them spinning in the kernels' way."""


class ConjugateGradients:
    """Solves A x = `right` for a vector, or for each column of a matrix at once.

    `product` multiplies by the symmetric, positive semidefinite A, and `precondition` by something
    near its inverse. When to stop is the caller's to decide. Each step is `turn`, then `move`.
    """

    def __init__(
        self,
        product: Callable[[Array], Array],
        precondition: Callable[[Array], Array],
        right: Array,
    ) -> None:
        self._product = product
        self.answer = np.zeros_like(right)
        self._residual = right.copy()
        self.restart(precondition)

    def restart(self, precondition: Callable[[Array], Array]) -> None:
        """Goes on from the present answer, with this preconditioner."""
        self._precondition = precondition
        self.direction = np.zeros_like(self._residual)
        self.carried: Any = 0.0
        """The share of the last direction that the next one keeps: β, in the textbooks."""
        self._measure()

    def turn(self) -> Any:
        """Chooses the next direction d, and returns its curvature dᵀAd."""
        self.direction *= self.carried
        self.direction += self._preconditioned
        self._image = self._product(self.direction)
        return dot(self.direction, self._image)

    def move(self, length: Any) -> None:
        """Goes `length` times the direction. The best is `squares` over the curvature.

        A column that is finished takes a length of 0.
        """
        add_multiple(self.answer, length, self.direction)
        add_multiple(self._residual, -length, self._image)
        before = self.squares
        self._measure()
        is_finished = length <= 0
        self.carried = self.squares * (length > 0) / (before + is_finished)

    def _measure(self) -> None:
        self._preconditioned = self._precondition(self._residual)
        self.squares: Any = abs(dot(self._residual, self._preconditioned))
        """The residual's squared length, as the preconditioner measures it."""


def dot(a: Array, b: Array) -> Any:
    """aᵀb for two vectors, or for each pair of columns of two matrices, on one thread."""
    if a.ndim == 1 and len(a) <= _LONGEST_FOR_BLAS:
        return a @ b
    return np.einsum("i...,i...->...", a, b)


def length_of(vector: Array) -> float:
    """The Euclidean length, on one thread."""
    return float(dot(vector, vector)) ** 0.5
