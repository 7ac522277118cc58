"""`Covariance`: how much a fit's estimates vary, and on how many degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from lineal.inference.statistics import df_resid, error_variance
from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.support.messages import Note


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the effects on the orthonormal columns q, as an estimator found it.

    In q the bread of every sandwich is the identity. A linear function of the coefficients is
    written as a *direction* a in q, and its variance is aᵀ meat a.

    Here every t and F has the same degrees of freedom. A subclass for which they depend on what is
    tested, as Satterthwaite's do, overrides `term_df`, `df_along` and `joint_df`.
    """

    name: str = "iid"
    """That of its estimator: see `lineal.inference.covariances.choice`."""
    meat: Array | None = None
    """None stands for σ² times the identity."""
    columns: tuple[str, ...] = ()
    """Those whose labels it was estimated by."""
    clusters: tuple[int, ...] = ()
    """The number of clusters, or of periods, in each of `columns`."""
    lags: int | None = None
    notes: tuple[Note, ...] = ()
    repair: bool = False
    """Whether any negative eigenvalues were to be set to 0."""

    @property
    def is_classical(self) -> bool:
        """Whether it assumes independent errors of equal variance."""
        return self.name == "iid"

    @property
    def has_own_df(self) -> bool:
        """Whether the degrees of freedom depend on what is tested."""
        return False

    def df(self, solution: Solution) -> int:
        """The residual degrees of freedom or, with clusters, one less than the fewest of those."""
        df = df_resid(solution)
        return min(self.clusters) - 1 if self.clusters and df > 0 else df

    def term_df(self, solution: Solution) -> Array | float:
        """The degrees of freedom of each coefficient's t, or one number for them all."""
        return self.df(solution)

    def df_along(self, solution: Solution, directions: Array) -> Array | float:
        """The degrees of freedom of the t along each column, or one number for them all."""
        return self.df(solution)

    def joint_df(self, solution: Solution, directions: Array) -> float:
        """The denominator's degrees of freedom in the F test of all these columns together."""
        return self.df(solution)

    def times(self, solution: Solution, directions: Array) -> Array:
        """The meat times each column."""
        if self.meat is None:
            return error_variance(solution) * directions
        return self.meat @ directions

    def variances(self, solution: Solution, directions: Array) -> Array:
        """aᵀ meat a for each column a; NaN where a two-way meat makes that negative."""
        if self.meat is None:
            return np.einsum("kj,kj->j", directions, directions) * error_variance(solution)
        variances = np.einsum("kj,kj->j", directions, self.meat @ directions)
        if len(self.clusters) < 2 or self.repair:
            return abs(variances)  # Only rounding can make it negative.
        return np.where(variances < 0, np.nan, variances)
