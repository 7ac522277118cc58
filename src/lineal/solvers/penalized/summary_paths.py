"""The fits at many alphas from one summary: in float64, and singly where that does not pass."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.cholesky import Cholesky
from lineal.solvers.check import PATH_DIGITS, PATH_EXCESS, passes_on_path
from lineal.solvers.matrix.standard_gram import StandardGram
from lineal.solvers.penalized.lasso import lasso, search
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.ridge import ridge

_LEAST_CONDITION = 1e-7
"""Above this reciprocal condition number, an eigendecomposition keeps half the digits."""
_WIDEST_UNITS = 30
"""Units further apart than 2 to this power leave no alpha that well conditioned."""
_LARGEST_UNIT = 400
"""Past 2 to this power, a unit's square is near overflow."""


class ThetaPath(NamedTuple):
    """A column or an entry for each alpha."""

    thetas: DoubleDouble
    gaps: Array
    """The duality gaps, as shares of the target's mean square."""
    passed: Array


def summary_path(gram: StandardGram, spec: PenaltySpec, alphas: Array, gap: float) -> ThetaPath:
    """In float64, for falling alphas. `gap` is the duality gap that a lasso must reach."""
    l1, l2, _ = gram.strengths(alphas, spec.l1_ratio)
    if spec.is_ridge:
        thetas, passed = _ridge_path(gram, alphas, l2)
        return ThetaPath(dd.promote(thetas.T), np.zeros(len(alphas)), passed)
    found = search(gram, l1, l2, spec.positive)
    squares, doubt = _mean_squares(gram, found.coef)
    objectives = squares / 2 + (l1 * abs(found.coef) + l2 * found.coef**2 / 2).sum(axis=1)
    if total := gram.totals[0]:
        passed = passes_on_path(found.gaps + doubt**2 / total, objectives / total, gap)
    else:
        passed = np.ones(len(alphas), dtype=bool)
    return ThetaPath(dd.promote(found.coef.T), found.gaps, passed)


def finished(gram: StandardGram, spec: PenaltySpec, alphas: Array, path: ThetaPath) -> ThetaPath:
    """The path, with each fit that did not pass made again on its own."""
    thetas, gaps, passed = (part.copy() for part in path)
    for i in np.flatnonzero(~passed):
        l1, l2, _ = gram.strengths(alphas[i], spec.l1_ratio)
        if spec.is_ridge:
            found = ridge(gram, l2)
        else:
            # The last fit's columns are a better start than a search that rounding has misled.
            start = thetas[0, :, i - 1 if i and not path.passed[i - 1] else i]
            found = lasso(gram, l1, l2, spec.positive, start.copy())
        thetas[:, :, i] = found.theta
        gaps[i] = found.gap
        passed[i] = found.digits >= PATH_DIGITS
    return ThetaPath(thetas, gaps, passed)


class Eigenbasis(NamedTuple):
    """The eigenpairs of XᵀX in the penalty's units, from which every ridge costs O(p²)."""

    values: Array
    vectors: Array
    """In the units of θ: (XᵀX + diag(l2))⁻¹ = vectors diag(1 / (values + alpha)) vectorsᵀ."""

    @classmethod
    def of(cls, gram: StandardGram) -> "Eigenbasis | None":
        """None if the columns' units are too far apart for it."""
        live = gram.live
        powers = gram.unit_exponents[live]
        if not len(live) or np.ptp(powers) >= _WIDEST_UNITS or abs(powers).max() >= _LARGEST_UNIT:
            return None
        spreads = np.ldexp(1 / gram.units[live], powers)
        matrix = gram.matrix[np.ix_(live, live)] * spreads * spreads[:, None]
        values, own = np.linalg.eigh(matrix)
        vectors = np.zeros((gram.size, len(live)))
        vectors[live] = own * spreads[:, None]
        return cls(values, vectors)

    def serves(self, alphas: Array) -> Array:
        """Which alphas are large enough for it."""
        return self.values[0] + alphas > _LEAST_CONDITION * self.values[-1]


def _ridge_path(gram: StandardGram, alphas: Array, l2: Array) -> tuple[Array, Array]:
    """A row of θ for each alpha, and which of them pass."""
    thetas = np.zeros(l2.shape)
    live = gram.live
    if not len(live) or not gram.totals[0]:
        return thetas, np.ones(len(alphas), dtype=bool)
    # The least eigenvalue, where each column has the squared length in `metrics`.
    least = np.zeros(len(alphas))
    metrics = gram.matrix.diagonal()[live] + l2[:, live]
    if (eigenbasis := Eigenbasis.of(gram)) is not None:
        served = eigenbasis.serves(alphas)
        shares = gram.cross[0] @ eigenbasis.vectors / (eigenbasis.values + alphas[served, None])
        thetas[served] = shares @ eigenbasis.vectors.T
        least[served] = eigenbasis.values[0] + alphas[served]
        metrics[served] = np.ldexp(gram.units, -gram.unit_exponents)[live] ** 2
    for i in np.flatnonzero(least == 0):
        cholesky = Cholesky(gram.matrix[np.ix_(live, live)], l2[i, live])
        if cholesky.least > _LEAST_CONDITION**2:
            thetas[i, live] = cholesky.solve(gram.cross[0, live])
            least[i] = cholesky.least

    # With the gradient g, the objective is above its minimum by at most ‖g‖² / (2 least).
    squares, doubt = _mean_squares(gram, thetas)
    descent = gram.cross[0] - thetas @ gram.matrix - l2 * thetas
    bounds = abs(descent[:, live]) + np.outer(doubt, gram.rounding[live])
    objectives = squares + (l2 * thetas**2).sum(axis=1)
    is_near = (bounds**2 / metrics).sum(axis=1) <= PATH_EXCESS * objectives * least
    return thetas, is_near & (least > 0)


def _mean_squares(gram: StandardGram, thetas: Array) -> tuple[Array, Array]:
    """For each row of θ, the least that rᵀr can be, and the rounding of its root."""
    doubt = np.sqrt(np.square(thetas * gram.rounding[:-1]).sum(axis=1) + gram.rounding[-1] ** 2)
    explained = np.einsum("aj,aj->a", thetas, 2 * gram.cross[0] - thetas @ gram.matrix)
    return np.maximum(gram.totals[0] - explained - 2 * doubt**2, 0), doubt
