"""The covariance of a mixed fit, whose degrees of freedom depend on what is tested."""

from dataclasses import dataclass

import numpy as np

from lineal.inference import Covariance, statistics
from lineal.kernels import Array
from lineal.solvers import Solution

_DEPENDENT = 1e-9
"""A hypothesis with a smaller share of its length outside the others' span repeats them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Satterthwaite(Covariance):
    """A variance v that is itself estimated acts like a χ² on 2 v² / var(v) degrees of freedom."""

    wobbles: Array
    """How the covariance on q moves with each independent standard error of the variances."""

    @property
    def has_own_df(self) -> bool:
        return True

    def term_df(self, solution: Solution) -> Array:
        return self.df_along(solution, statistics.checked_factorization(solution, "errors").inverse)

    def df_along(self, solution: Solution, directions: Array) -> Array:
        with np.errstate(all="ignore"):
            units = directions / abs(directions).max(axis=0, initial=0)
            changes = np.einsum("wkj,kj->wj", self.wobbles @ units, units)
            return 2 * self.variances(solution, units) ** 2 / (changes**2).sum(axis=0)

    def joint_df(self, solution: Solution, directions: Array) -> float:
        """That whose F has the mean of the independent t² that make it (Fai and Cornelius 1996)."""
        lengths = np.linalg.norm(directions, axis=0)
        if not lengths.any():
            return float(self.df(solution))
        axes, sizes, _ = np.linalg.svd(directions[:, lengths > 0] / lengths[lengths > 0], False)
        span = axes[:, sizes > _DEPENDENT]
        independent = span @ np.linalg.svd(span.T @ directions, full_matrices=False)[0]
        df = self.df_along(solution, independent)
        if df.max() - df.min() <= 1e-6 * df.max():
            return float(df.mean())
        if df.min() <= 2:
            return 2.0
        mean = float((df / (df - 2)).mean())
        return 2 * mean / (mean - 1)
