"""The coefficients alone, of every response at once, from a summary that is plainly well posed.

The estimators often need nothing more. Anything doubtful is left to the exact solvers, which also
make the rest of a fit from the same summary if that is asked for.
"""

import numpy as np

from lineal.kernels import Array, dd
from lineal.kernels.elastic_net import on_gram
from lineal.linalg.definite import Definite
from lineal.linalg.precision import with_enough_precision
from lineal.moments import Summary
from lineal.solvers import Problem, SolverInfo
from lineal.solvers.penalized.lasso import GAP
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.solved import Solved

_WELL_POSED, _EASY = 1e-6, 1e-4
"""The least eigenvalue, on a unit diagonal, for an extended summary and for one in float64."""
_CELLS = 200_000


class ByGram:
    """A problem whose terms are just its variables. Each method gives None where it is in doubt."""

    def __init__(self, problem: Problem, spec: PenaltySpec) -> None:
        self.problem, self.spec = problem, spec

    def solve(self, alphas: Array | None, reason: str = "") -> Solved | None:
        """For an alpha for each response; with None, least squares."""

        def attempt(extended: bool) -> tuple[Solved | None, bool]:
            gram = _Correlations.of(self.problem.summary(extended))
            return (None, True) if gram is None else self._solve(gram, alphas, reason)

        return with_enough_precision(attempt)[0]

    def _solve(
        self, gram: "_Correlations", alphas: Array | None, reason: str
    ) -> tuple[Solved | None, bool]:
        """With whether the summary is precise enough, for the rest of the fit too."""
        summary, spec, count = gram.summary, self.spec, len(gram.totals)
        strengths, gaps = np.zeros(count) if alphas is None else alphas, np.zeros(count)
        l2 = np.multiply.outer(strengths * (1 - spec.l1_ratio), gram.spreads**-2)
        theta, least, info = np.zeros(l2.shape), 1.0, SolverInfo("normal", reason)
        if spec.positive or (spec.l1_ratio and strengths.any()):
            steps = 1
            for i, size in enumerate(np.sqrt(gram.totals).tolist()):
                l1 = strengths[i] * spec.l1_ratio / (size or 1) / gram.spreads
                cross = np.append(gram.cross[:, i] / (size or 1), 1.0)
                found = on_gram(
                    gram.matrix, cross, l1[None], l2[None, i], theta[i], spec.positive, GAP
                )
                theta[i], gaps[i], steps = (
                    found.coef[0] * size,
                    found.gaps[0],
                    max(steps, found.iterations),
                )
                active = theta[i].nonzero()[0]
                if len(active):
                    own = gram.matrix[active[:, None], active]
                    least = min(least, Definite(own, l2[i, active]).least)
            info = SolverInfo("coordinate_descent", reason, True, steps)
        else:
            if alphas is None and not gram.varies.all():
                return None, True
            for strength in set(strengths.tolist()):
                own = strengths == strength
                system = Definite(gram.matrix, l2[own.argmax()] + ~gram.varies)
                if least := min(least, system.least):
                    theta[own] = system.solve(gram.cross[:, own]).T
        if least < _WELL_POSED or gaps.max() > GAP:
            return None, True
        if summary.extended and count == 1 and not info.iterations:
            coef = gram.refined(theta[0], system, l2[0])[None]
        else:
            coef = gram.in_user_units(theta)
        left = gram.totals - np.einsum("kj,jk->k", theta, 2 * gram.cross - gram.matrix @ theta.T)
        is_easy = least > _EASY and bool((left >= 1e-5 * gram.totals).all())
        penalties = [] if alphas is None else spec.fitted_at(alphas)
        solved = Solved(summary.basis, coef, info, summary, gaps * gram.totals, penalties)
        return solved, summary.extended or is_easy

    def if_easy(self, alpha: float) -> tuple[Summary, Array, Array] | None:
        """The summary, a ridge's coefficients and its mean squared residuals, to 11 digits."""
        gram = _Correlations.of(summary := self.problem.summary())
        if gram is None or not gram.varies.all():
            return None
        system = Definite(gram.matrix, alpha * gram.spreads**-2)
        if system.least < 1e-3:
            return None
        theta = system.solve(gram.cross).T
        left = gram.totals - np.einsum("kj,jk->k", theta, 2 * gram.cross - gram.matrix @ theta.T)
        is_easy = (left > 1e-4 * gram.totals).all()
        return (summary, gram.in_user_units(theta), left) if is_easy else None

    def leave_one_out(self, alphas: Array) -> Array | None:
        """Ridge's mean of w (r / (1 - h))², by response and alpha (Rifkin and Lippert 2007).

        With XᵀWX = V diag(λ) Vᵀ for the centred X and q = Vᵀx, a row's leverage is
        h = w (1 / Σw + Σ q² / (λ + alpha)). None where that would lose more than half the digits.
        """
        if (gram := _Correlations.of(summary := self.problem.summary())) is None:
            return None
        values, vectors = np.linalg.eigh(gram.matrix * gram.spreads * gram.spreads[:, None])
        if values[0] + alphas.min() <= 1e-7 * values[-1]:
            return None
        inverses, width, intercept = (
            1 / np.add.outer(values, alphas),
            len(values),
            summary.plan.intercept,
        )
        shares = inverses.T[:, None] * (gram.cross.T * gram.spreads @ vectors)
        origin, offset = (
            summary.basis.origin * intercept,
            gram.means / summary.basis.scale * intercept,
        )
        errors = np.zeros(shares.shape[:2])
        step = max(_CELLS // (width + errors.size), 512)
        for batch in self.problem.passes.walk("Leaving one out"):
            for start in range(0, batch.count, step):
                rows = batch.take(slice(start, start + step))
                X, y = rows.values[0], rows.values[1].reshape(rows.count, -1)
                weights = np.ones(rows.count) if rows.weights is None else rows.weights
                if rows.is_sparse and not origin[:width].any():
                    q = X @ vectors - offset[:width] @ vectors
                else:
                    q = (rows.densified().values[0] - origin[:width] - offset[:width]) @ vectors
                rest = 1 - weights / summary.weight * (intercept + inverses.T @ (q * q).T)
                if rest.min() < 1e-6:
                    return None
                misses = (shares.reshape(-1, width) @ q.T).reshape(*errors.shape, rows.count)
                misses -= np.subtract(y.T, origin[width:, None], order="C") - offset[width:, None]
                errors += np.einsum("aki,ai->ak", np.square(misses, out=misses), weights / rest**2)
        return errors.T / self.problem.passes.row_counts.read


class _Correlations:
    """A summary's columns at mean square 1, centred if there is an intercept, in float64."""

    def __init__(self, summary: Summary) -> None:
        basis, gram, width = summary.basis, summary.dense[0], summary.plan.n_predictors
        self.summary, self.means = summary, gram[0, 1:] / gram[0, 0]
        squares = gram.diagonal()[1:] / gram[0, 0]
        variances, varies = squares - self.means**2, basis.low < basis.high
        self.is_sound = bool((variances[varies] > 1e-3 * squares[varies]).all())
        levels = self.means + basis.origin * basis.scale
        if not summary.plan.intercept:
            variances, varies = variances + levels**2, varies | (basis.low != 0)
        self._lengths = np.sqrt(np.where(varies, abs(variances), 1.0))
        # A column that varies by little more than its rounding is for the rank rule to judge.
        rounding = summary.plan.precisions * abs(basis.origin * basis.scale) * varies
        self.is_sound &= bool((self._lengths > 1e4 * rounding).all())
        self.varies, units = varies[:width], varies / self._lengths
        sizes = self._lengths / basis.scale
        self.spreads, self.totals = sizes[:width], (sizes * varies)[width:] ** 2

        def products(columns: slice, their_units: Array) -> Array:
            found = np.multiply.outer(-gram[0, 1 : 1 + width], self.means[columns])
            found += gram[1 : 1 + width, 1:][:, columns]
            if not summary.plan.intercept:
                found += np.multiply.outer(levels[:width] * gram[0, 0], levels[columns])
            found *= units[:width, None] / gram[0, 0]
            return np.multiply(found, their_units[columns], out=found)

        self.matrix = products(slice(width), units)
        self.cross = products(slice(width, None), varies / basis.scale)

    @classmethod
    def of(cls, summary: Summary) -> "_Correlations | None":
        if abs(summary.basis.exponent).max() > 200 or abs(summary.basis.weight_exponent) > 200:
            return None
        found = cls(summary)
        return found if found.is_sound else None

    def in_user_units(self, theta: Array) -> Array:
        basis, slopes, width = self.summary.basis, theta / self.spreads, len(self.spreads)
        if not basis.plan.intercept:
            return slopes
        means = basis.origin + self.means / basis.scale
        return np.column_stack([means[width:] - slopes @ means[:width], slopes])

    def refined(self, theta: Array, system: Definite, l2: Array) -> Array:
        """One response's coefficients, after a Newton step whose gradient is in double-double."""
        summary, basis, lengths = self.summary, self.summary.basis, self._lengths[:-1]
        unit, width = basis.scale[-1], len(theta)
        slopes, origin = theta * unit / lengths, basis.origin * basis.scale
        starts, indices = np.array([0, width + 2]), np.arange(width + 2)
        residual = np.zeros((2, width + 2))
        residual[0, 1:-1], residual[0, -1] = -slopes, 1
        residual[0, 0] = -(self.means @ residual[0, 1:])
        row = dd.Sparse(starts, indices, residual)
        level = row.times(dd.promote(np.append(-1.0, origin)))[:, 0]  # the intercept
        if not basis.plan.intercept:
            residual[:, 0] = dd.add(level[:, None], residual[:, :1])[:, 0]
        sums = row.times(summary.dense)[0, 0] / summary.total_weight
        levels = self.means[:-1] if basis.plan.intercept else -origin[:-1]
        descent = (sums[1:-1] - levels * sums[0]) / lengths * self.varies - l2 * theta * unit
        change = system.solve(descent) / lengths
        coef = (slopes + change) * basis.scale[:-1] / unit
        if not basis.plan.intercept:
            return coef
        return np.append(
            (level[0] + (level[1] + sums[0] - change @ (self.means + origin)[:-1])) / unit, coef
        )
