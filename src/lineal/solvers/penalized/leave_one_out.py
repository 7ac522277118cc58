"""Ridge's leave-one-out error from the summary and one more pass (Rifkin and Lippert 2007)."""

import numpy as np

from lineal.design import Rows
from lineal.kernels import Array
from lineal.solvers import Problem
from lineal.solvers.matrix.standard_gram import StandardGram, plain_standard_gram
from lineal.solvers.penalized.summary_paths import Eigenbasis

_CELLS = 200_000
"""The size of the arrays that are worked on at once, to stay in the cache."""
_LEAST_ROWS = 512
_LEAST_ROOM = 1e-6
"""1 - h must be this large, or dividing by it would magnify the rounding too much."""
_LEAST_ERROR = 1e-16
"""Errors below this share of the target's squares are too near the rounding of the fit."""


def summary_leave_one_out(problem: Problem, alphas: Array) -> Array | None:
    """The sum of w (r / (1 - h))², by response and alpha, for a problem of dense or sparse arrays.

    With XᵀWX = V diag(λ) Vᵀ for the centred X and q = Vᵀx, a row's leverage is
    h = w (1 / Σw + Σ q² / (λ + alpha)). None where that would lose more than half the digits.
    """
    gram = plain_standard_gram(problem.summary())
    eigenbasis = None if gram is None else Eigenbasis.of(gram)
    if gram is None or eigenbasis is None or not eigenbasis.serves(alphas).all():
        return None
    scorer = _Scorer(gram, eigenbasis, alphas)
    errors = np.zeros((len(alphas), len(gram.totals)))
    step = max(_CELLS // (gram.size + errors.size), _LEAST_ROWS)
    for batch in problem.passes.walk("Leaving one out"):
        for start in range(0, batch.count, step):
            if (found := scorer(batch.take(slice(start, start + step)))) is None:
                return None
            errors += found
    totals = np.ldexp(gram.totals, 2 * gram.exponents[gram.size :]) * gram.summary.weight
    if (errors < _LEAST_ERROR * totals).any():
        return None
    return errors.T


class _Scorer:
    """Sums the squared leave-one-out errors of some rows, in the user's units."""

    def __init__(self, gram: StandardGram, eigenbasis: Eigenbasis, alphas: Array) -> None:
        summary, basis, width = gram.summary, gram.summary.basis, gram.size
        self._width = width
        self._weight = summary.weight
        self._intercept = gram.first
        self._inverses = 1 / np.add.outer(alphas, eigenbasis.values)
        self._vectors = np.ldexp(eigenbasis.vectors, -gram.exponents[:width, None])
        targets = np.ldexp(gram.cross @ eigenbasis.vectors, gram.exponents[width:, None])
        self._shares = (self._inverses[:, None] * targets).reshape(-1, len(eigenbasis.values))
        # The means are taken off in two parts, so that the first leaves no rounding.
        self._origins = basis.origin * gram.first
        self._means = summary.sums[0, 1:] / summary.total_weight / basis.scale * gram.first

    def __call__(self, rows: Rows) -> Array | None:
        width, origins, means = self._width, self._origins, self._means
        if rows.is_sparse and not origins[:width].any():
            q = rows.values[0] @ self._vectors - means[:width] @ self._vectors
        else:
            q = (rows.densified().values[0] - origins[:width] - means[:width]) @ self._vectors
        weights = np.ones(rows.count) if rows.weights is None else rows.weights
        room = 1 - weights / self._weight * (self._intercept + self._inverses @ (q * q).T)
        if room.min() < _LEAST_ROOM:
            return None
        y = rows.values[1].reshape(rows.count, -1)
        misses = (self._shares @ q.T).reshape(len(room), -1, rows.count)
        misses -= np.subtract(y.T, origins[width:, None], order="C") - means[width:, None]
        return np.einsum("aki,ai->ak", np.square(misses, out=misses), weights / room**2)
