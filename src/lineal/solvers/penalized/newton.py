"""Newton's step (XᵀX + diag(l2))⁻¹ g among some columns of a summary, and the error left."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.cholesky import Cholesky
from lineal.solvers.check import EPSILON, digits_of
from lineal.solvers.matrix.standard_gram import StandardGram

LEAST_FOR_FLOAT64 = 1e-12
"""The least eigenvalue, on a unit diagonal, at which steps by a float64 factor still converge."""
_CLEARANCE = {True: 30.0, False: 4.0}
"""How many times its rounding a pivot must be, in an extended summary and in one of float64."""
_NEGLIGIBLE = 1e-26
"""A step of this share of the largest coefficient is near the limit of double-double."""
_PROBES = 4
"""Random errors of the summary whose consequences are worked out."""
_CAUTION = 2.0


class Minimum(NamedTuple):
    """Where a search for the least objective ended."""

    theta: DoubleDouble
    digits: float
    gap: float = 0.0
    """The duality gap, as a share of the target's mean square."""
    iterations: int = 0


class RoundedSteps:
    """By a Cholesky factor in float64, so each step gains only some digits."""

    def __init__(self, gram: StandardGram, l2: Array, active: Array, jitter: float = 0.0) -> None:
        matrix = gram.matrix.take(active, axis=0).take(active, axis=1)
        self._cholesky = Cholesky(matrix, l2[active], jitter)
        self.least = self._cholesky.least
        self.kept = np.ones(len(active), dtype=bool)

    def step(self, descent: DoubleDouble) -> DoubleDouble:
        return dd.promote(self._cholesky.solve(descent[0].T).T)


class ExactSteps:
    """By Gram-Schmidt in double-double. A column whose pivot is lost in rounding is not `kept`.

    The ridge is a set of extra rows, so it is never rounded away against XᵀX.
    """

    def __init__(self, gram: StandardGram, l2: Array, active: Array) -> None:
        count = len(active)
        vectors = gram.columns.take(active).dense(gram.summary.basis.size)
        used = np.flatnonzero(vectors[0].any(axis=0))
        ridges = l2[active] if l2.any() else np.zeros(0)
        products = dd.promote(np.diag(np.append(np.zeros(len(used)), ridges)))
        products[:, : len(used), : len(used)] = gram.moments[:, used][:, :, used]
        extra_rows = dd.promote(np.eye(count, len(ridges)))
        vectors = np.ascontiguousarray(np.concatenate([vectors[:, :, used], extra_rows], axis=2))
        noise = gram.basis_error_bound[used] * _CLEARANCE[gram.summary.extended]
        found = gram_schmidt(products, vectors, np.zeros(count), np.append(noise, 0 * ridges))
        self.kept = found.kept
        self.null = found.mixes[:, ~found.kept]
        """For each column that is not kept, the combination of columns that is 0."""
        self._mixes = dd.Sparse.of(found.mixes[:, found.kept])
        self._norms = found.norms[found.kept]

    def step(self, descent: DoubleDouble) -> DoubleDouble:
        """Columns that are not kept stay where they are."""
        norms = self._norms if descent.ndim == 2 else self._norms[:, None]
        return self._mixes.transposed(len(self.kept)).times(self._mixes.times(descent) / norms)


Steps = RoundedSteps | ExactSteps


def descent_at(gram: StandardGram, l2: Array, theta: DoubleDouble) -> tuple[DoubleDouble, float]:
    """The negative gradient Xᵀr - l2 θ, and rᵀr."""
    slope, mean_square = gram.slope(theta)
    return dd.add(slope, -dd.multiply(dd.promote(l2), theta)), mean_square


def is_negligible(step: DoubleDouble, theta: DoubleDouble) -> bool:
    return bool(abs(step[0]).max(initial=0) <= _NEGLIGIBLE * abs(theta[0]).max(initial=0))


class Doubt(NamedTuple):
    """How θ may differ from the minimum."""

    moves: Array
    """A column for each way: the step that is left, and then each probe's."""
    of_residual: float
    """The summary's rounding of the residual's root mean square."""

    @classmethod
    def of(
        cls,
        gram: StandardGram,
        steps: Steps,
        active: Array,
        theta: DoubleDouble,
        descent: DoubleDouble,
        pull: Array,
    ) -> "Doubt":
        """From the negative gradient of the `active` columns, and the penalty's part `pull` of it.

        A *probe* is a random error in the summary and the penalty, as large as their rounding. It
        is carried through the same solve as the answer, so it shows how the conditioning magnifies
        that rounding for each coefficient.
        """
        of_residual = math.sqrt(gram.residual(theta)[0] ** 2 @ gram.basis_error_bound**2)
        in_basis = (of_residual * gram.basis_error_bound)[:, None] * _noise(len(gram.moments[0]))
        probes = gram.columns.take(active).times(dd.promote(in_basis))
        # Unless each column has its own unit, one rounding of alpha is common to them all.
        is_common = bool((gram.units == 1).all())
        shares = _noise(1) if is_common else _noise(gram.size)[active]
        probes = dd.add(probes, dd.two_product(EPSILON * shares, pull[active, None]))
        moves = np.zeros((gram.size, 1 + _PROBES))
        moves[active] = steps.step(np.concatenate([descent[:, :, None], probes], axis=2))[0]
        return cls(moves, of_residual)

    def digits(
        self,
        gram: StandardGram,
        l1: Array | None,
        l2: Array,
        theta: DoubleDouble,
        mean_square: float,
        further: Array | None = None,
    ) -> float:
        """The verdict of the check. `further` are other errors of θ."""
        errors = _error_from(self.moves)
        means = gram.means[:-1]
        of_level = _error_from(means @ self.moves) + self.of_residual * gram.basis_error_bound[0]
        if further is not None:
            errors += further
            of_level += abs(means) @ further
        level = gram.means[-1] - means @ theta[0]
        level = max(abs(level) - EPSILON * (abs(means) @ abs(theta[0])), 0)
        intercept = Intercept(level, means, of_level, follows_slopes=False)
        evidence = Evidence(
            slopes=theta[0],
            errors=errors,
            lengths=gram.lengths(l2),
            units=gram.slope_units,
            residual=math.sqrt(max(mean_square - 2 * self.of_residual**2, 0)),
            target=math.sqrt(gram.totals[0]),
            rows=gram.summary.n,
            intercept=intercept if gram.first else None,
            l1=l1,
        )
        return float(digits_of(evidence))


def _error_from(moves: Array) -> Array:
    return _CAUTION * (abs(moves[..., 0]) + np.hypot.reduce(moves[..., 1:], -1) / _PROBES**0.5)


@lru_cache(maxsize=8)
def _noise(count: int) -> Array:
    """The same standard normal numbers every time, with a column for each probe."""
    return np.random.default_rng(count).standard_normal((count, _PROBES))
