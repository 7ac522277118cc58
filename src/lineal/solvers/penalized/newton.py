"""Solves (XᵀX + diag(l2)) step = the negative gradient, among some columns of a quadratic."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.solvers.penalized.quadratic import Quadratic


class Quick(NamedTuple):
    """A Cholesky factor in float64, on a unit diagonal. Its steps need refining."""

    factor: Array
    lengths: Array
    failed: bool

    @property
    def least(self) -> float:
        """An estimate of the least eigenvalue."""
        if self.failed or not len(self.lengths):
            return float(not self.failed)
        return lapack.dpocon(self.factor, 1.0, uplo="L")[0]

    def solve(self, descent: Array) -> Array:
        return lapack.dpotrs(self.factor, descent / self.lengths, lower=1)[0] / self.lengths

    def step(self, descent: DoubleDouble) -> DoubleDouble:
        return dd.promote(self.solve(descent[0]))


class Exact(NamedTuple):
    """Gram-Schmidt in double-double: row j of `mixes` has the squared length ``norms[j]``."""

    mixes: DoubleDouble
    norms: Array
    kept: Array

    def step(self, descent: DoubleDouble) -> DoubleDouble:
        """Columns that are not kept stay where they are."""
        rows = dd.Sparse.of(self.mixes[:, self.kept])
        return rows.transposed(len(self.kept)).times(rows.times(descent) / self.norms[self.kept])


def factor_quickly(quadratic: Quadratic, l2: Array, active: Array, jitter: float = 0.0) -> Quick:
    """`jitter` is added to the unit diagonal, so that redundant columns have a factor too."""
    lengths = np.sqrt(quadratic.gram.diagonal()[active] + l2[active])
    if not len(active):
        return Quick(np.zeros((0, 0)), lengths, False)
    matrix = quadratic.gram.take(active, axis=0).take(active, axis=1)
    matrix /= lengths
    matrix /= lengths[:, None]
    np.fill_diagonal(matrix, 1 + jitter)
    factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    return Quick(factor, lengths, bool(failed))


def factor_exactly(quadratic: Quadratic, l2: Array, active: Array) -> Exact:
    """The penalty is a set of extra rows, so it is never rounded away against XᵀX."""
    size, count = quadratic.summary.basis.size, len(active)
    vectors = quadratic.columns.take(active).dense(size)
    used = np.flatnonzero(vectors[0].any(axis=0))
    extra = count if l2.any() else 0
    gram = dd.promote(np.diag(np.concatenate([np.zeros(len(used)), l2[active][:extra]])))
    gram[:, : len(used), : len(used)] = quadratic.moments[:, used][:, :, used]
    vectors = np.concatenate([vectors[:, :, used], dd.promote(np.eye(count, extra))], axis=2)
    # A pivot must stand well clear of the summary's rounding to be divided by.
    noise = quadratic.basis_error_bound[used] * (2e3 if quadratic.summary.extended else 4)
    found = gram_schmidt(
        gram, np.ascontiguousarray(vectors), np.zeros(count), np.append(noise, np.zeros(extra))
    )
    return Exact(found.mixes, found.norms, found.kept)


def descent_at(quadratic: Quadratic, l2: Array, theta: DoubleDouble) -> tuple[DoubleDouble, float]:
    """Xᵀr - l2 θ, and rᵀr + Σ l2 θ²."""
    slope, rss = quadratic.slope(theta)
    shrinkage = dd.multiply(dd.promote(l2), theta)
    return dd.add(slope, -shrinkage), rss + float(shrinkage[0] @ theta[0])


def is_negligible(step: DoubleDouble, theta: DoubleDouble) -> bool:
    return bool(abs(step[0]).max(initial=0) <= 1e-19 * abs(theta[0]).max(initial=0))
