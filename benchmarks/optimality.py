"""Whether a fitted estimator is at its minimum, judged from the data alone.

Nothing here is measured against y or the largest coefficient, which one large column dominates.
"""

from typing import Any

import numpy as np
from scipy import sparse

TOLERANCE = 1e-7
"""The most that a column's gradient may be, as a share of ‖xⱼ‖ ‖r‖."""

ROUNDING = 32 * np.finfo(float).eps
"""The error of a residual, as a share of the sizes of the terms that make it."""


def shortfalls(model: Any, peer: Any, X: Any, y: np.ndarray) -> list[str]:
    """Each way in which `model`, fitted with an intercept, falls short of the minimum.

    A small gradient is not enough where columns nearly agree, so `peer` must not do better either.
    """
    n = len(y)
    Y = y.reshape(n, -1)
    lasso, ridge = penalties(model, n)
    slopes, residuals = slopes_and_residuals(model, X, Y)
    lengths = np.sqrt(centred_squares(X) + ridge)[:, None]

    # A wide X can leave no residual at all, and then a typical column's effect is the unit.
    typical = [np.median(each[each > 0]) if each.any() else 0 for each in abs(slopes * lengths).T]
    terms = abs(X) @ abs(slopes) + abs(model.intercept_) + abs(Y)
    unit = np.maximum(np.linalg.norm(residuals, axis=0), typical)
    slack = TOLERANCE * unit + ROUNDING * np.linalg.norm(terms, axis=0)

    descent = X.T @ (residuals - residuals.mean(axis=0)) - ridge * slopes
    violations = np.where(slopes, abs(descent - lasso * np.sign(slopes)), abs(descent) - lasso)
    varies = lengths[:, 0] > 0
    worst = (violations[varies] / (lengths[varies] * slack)).max()
    off_centre = (abs(residuals.sum(axis=0)) / (np.sqrt(n) * slack)).max()
    ours = objective(slopes, residuals, lasso, ridge)
    theirs = objective(*slopes_and_residuals(peer, X, Y), lasso, ridge)

    found = []
    if not worst <= 1:
        found.append(f"a column's gradient is {worst:.2g} times what is allowed")
    if not off_centre <= 1:
        found.append(f"the intercept's gradient is {off_centre:.2g} times what is allowed")
    if not (np.sqrt(ours) <= np.sqrt(theirs) + slack).all():
        found.append(f"the objective is {(ours / theirs).max():.9g} times scikit-learn's")
    return found


def penalties(model: Any, n: int) -> tuple[float, float]:
    """The factors of ‖b‖₁ and of ‖b‖² / 2, beside RSS / 2."""
    alpha = getattr(model, "alpha_", getattr(model, "alpha", 0.0))
    if type(model).__name__.startswith("Ridge"):
        return 0.0, alpha
    l1_ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", 1.0))
    return n * alpha * l1_ratio, n * alpha * (1 - l1_ratio)


def slopes_and_residuals(model: Any, X: Any, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each with a column for each response."""
    slopes = np.atleast_2d(model.coef_).T
    return slopes, Y - X @ slopes - model.intercept_


def objective(slopes: np.ndarray, residuals: np.ndarray, lasso: float, ridge: float) -> np.ndarray:
    """RSS and twice the penalty, for each response."""
    return (residuals**2).sum(axis=0) + (2 * lasso * abs(slopes) + ridge * slopes**2).sum(axis=0)


def centred_squares(X: Any) -> np.ndarray:
    """Each column's sum of squares about its mean."""
    n, p = X.shape
    if not sparse.issparse(X):
        return n * X.var(axis=0)
    entries, means = X.tocoo(), X.mean(axis=0)
    stored = np.bincount(entries.col, (entries.data - means[entries.col]) ** 2, p)
    return stored + (n - np.bincount(entries.col, minlength=p)) * means**2
