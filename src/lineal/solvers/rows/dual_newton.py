"""A start for an elastic net that keeps many more coefficients than there are rows."""

import numpy as np

from lineal.kernels import Array

_MOST_STEPS = 100
_MOST_HALVINGS = 50


def by_residuals(
    X: Array, target: Array, l1: Array, l2: Array, start: Array, positive: bool
) -> Array:
    """The minimum by Newton's method on the dual, which has an unknown for each row; or `start`.

    The residuals r give b = shrunk(Xᵀr) / l2, and minimise ‖r - y‖² / 2 + Σ l2 b² / 2.
    """

    def coefficients(residuals: Array) -> Array:
        pulls = residuals @ X
        return np.sign(pulls) * np.maximum((pulls if positive else abs(pulls)) - l1, 0) / l2

    def loss(residuals: Array) -> float:
        return (residuals - target) @ (residuals - target) + l2 @ coefficients(residuals) ** 2

    residuals = target - X @ start
    for _ in range(_MOST_STEPS):
        coef = coefficients(residuals)
        active = X[:, coef != 0]
        curvature = np.eye(len(residuals)) + active / l2[coef != 0] @ active.T
        try:
            step = np.linalg.solve(curvature, target - residuals - X @ coef)
        except np.linalg.LinAlgError:  # A very long column has rounded the identity away.
            break
        if np.array_equal(np.sign(coefficients(residuals + step)), np.sign(coef)):
            return coefficients(residuals + step)
        before = loss(residuals)
        shorter = (residuals + step / 2**k for k in range(_MOST_HALVINGS))
        better = next((point for point in shorter if loss(point) < before), None)
        if better is None:
            break
        residuals = better
    return start
