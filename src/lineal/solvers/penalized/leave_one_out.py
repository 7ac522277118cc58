"""Ridge's leave-one-out errors, from the summary and one more pass."""

import numpy as np

from lineal.kernels import Array
from lineal.solvers import Problem
from lineal.solvers.penalized.quadratic import quadratic_of

_CELLS = 200_000


def leave_one_out(problem: Problem, alphas: Array) -> "Array | None":
    """The mean of w (r / (1 - h))² by target and alpha (Rifkin and Lippert 2007).

    With XᵀWX = V diag(λ) Vᵀ for the centred X and q = Vᵀx, a row's leverage is
    h = w (1 / Σw + Σ q² / (λ + alpha)). None where that would lose more than half the digits.
    """
    total, intercept, crosses, means = problem.summary().weight, problem.plan.intercept, [], []
    for summary in map(problem.summary().for_response, range(len(problem.plan.responses))):
        quadratic, basis = quadratic_of(summary, standardize=False), summary.basis
        if max(abs(quadratic.unit_exponents).max(), abs(quadratic.exponent)) > 200:
            return None
        sizes = np.ldexp(1.0, quadratic.unit_exponents)
        crosses.append(np.ldexp(quadratic.cross[:-1] * sizes, quadratic.exponent))
        offsets = summary.sums[0, 1:] / summary.total_weight / basis.scale
        means.append(np.array([basis.origin, offsets]) * intercept)
    values, vectors = np.linalg.eigh(quadratic.gram * sizes * sizes[:, None])
    if values[0] + alphas.min() / total <= 1e-7 * values[-1]:
        return None
    inverses = 1 / (values[:, None] + alphas / total)
    shares = (np.array(crosses) @ vectors).T[:, :, None] * inverses[:, None, :]
    x_origin, x_offset = means[0][:, :-1]
    y_origin, y_offset = np.array(means)[:, :, -1].T

    errors = np.zeros(shares.shape[1:])
    step = max(_CELLS // (len(values) + errors.size), 64)
    for batch in problem.passes.walk("Leaving one out"):
        for start in range(0, batch.count, step):
            rows = batch.take(slice(start, start + step)).densified()
            weights = np.ones(rows.count) if rows.weights is None else rows.weights
            q = (rows.values[0] - x_origin - x_offset) @ vectors
            y = rows.values[1].reshape(rows.count, -1) - y_origin - y_offset
            residuals = y[:, :, None] - np.tensordot(q, shares, 1)
            rest = 1 - weights[:, None] / total * (intercept + (q * q) @ inverses)
            if rest.min() < 1e-6:
                return None
            errors += np.tensordot(weights, (residuals / rest[:, None, :]) ** 2, 1)
    return errors / problem.passes.row_counts.read
