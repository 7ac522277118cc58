"""Ridge's leave-one-out errors, from the summary and one more pass."""

from collections.abc import Sequence

import numpy as np

from lineal.kernels.arrays import Array
from lineal.moments.summary import Summary
from lineal.sklearn.sample import Sample
from lineal.solvers.penalized.quadratic import quadratic_of

_CELLS = 200_000


def leave_one_out(sample: Sample, summaries: Sequence[Summary], alphas: Array) -> "Array | None":
    """The mean of w (r / (1 - h))² by target and alpha (Rifkin and Lippert 2007).

    With XᵀWX = V diag(λ) Vᵀ for the centred X and q = Vᵀx, a row's leverage is
    h = w (1 / Σw + Σ q² / (λ + alpha)). None where that would lose more than half the digits.
    """
    total, crosses, means = sample.total_weight, [], []
    for summary in summaries:
        quadratic, basis = quadratic_of(summary, standardize=False), summary.basis
        if max(abs(quadratic.unit_exponents).max(), abs(quadratic.exponent)) > 200:
            return None
        sizes = np.ldexp(1.0, quadratic.unit_exponents)
        crosses.append(np.ldexp(quadratic.cross[:-1] * sizes, quadratic.exponent))
        offsets = summary.sums[0, 1:] / summary.total_weight / basis.scale
        means.append(np.array([basis.origin, offsets]) * sample.intercept)
    values, vectors = np.linalg.eigh(quadratic.gram * sizes * sizes[:, None])
    if values[0] + alphas.min() / total <= 1e-7 * values[-1]:
        return None
    inverses = 1 / (values[:, None] + alphas / total)
    shares = (np.array(crosses) @ vectors).T[:, :, None] * inverses[:, None, :]
    x_origin, x_offset = means[0][:, :-1]
    y_origin, y_offset = np.array(means)[:, :, -1].T

    errors = np.zeros(shares.shape[1:])
    step = max(_CELLS // (len(values) + errors.size), 64)
    for start in range(0, len(sample.y), step):
        rows = slice(start, start + step)
        X = sample.X[rows] if isinstance(sample.X, np.ndarray) else sample.X[rows].toarray()
        weights = np.ones(len(X)) if sample.weights is None else sample.weights[rows]
        q = (X - x_origin - x_offset) @ vectors
        y = sample.targets[rows] - y_origin - y_offset
        residuals = y[:, :, None] - np.tensordot(q, shares, 1)
        rest = 1 - weights[:, None] / total * (sample.intercept + (q * q) @ inverses)
        if rest.min() < 1e-6:
            return None
        errors += np.tensordot(weights, (residuals / rest[:, None, :]) ** 2, 1)
    return errors / len(sample.y)
