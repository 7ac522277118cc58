"""Hansen's J: whether the instruments agree, when the errors are not classical."""

import math
from dataclasses import replace

import numpy as np

from lineal.design.labelled_sums import LabelledSums, compacted
from lineal.inference import Estimates, ResidualPass
from lineal.inference.covariances import CovarianceEstimator, estimator_for
from lineal.inference.covariances.score_sums import score_sums
from lineal.inference.statistics import df_resid
from lineal.inference.vcov import NAMED
from lineal.inference.wald import SINGULAR
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.solvers.panel.instruments import Stages


def hansen_j(
    stages: Stages,
    second: Estimates,
    estimator: CovarianceEstimator,
    passes: Passes,
    residual_pass: ResidualPass,
) -> float:
    """The least value of two-step GMM's criterion (Hansen 1982); NaN where it has none.

    The coefficients can set to 0 all the moments but those along the spare directions of the
    instruments. With m the sums of the scores w e q along those, and S their covariance at the
    residuals e of two-stage least squares, the least value is mᵀ S⁻¹ m. The `estimator` is the
    `second` stage's, with any lags as that chose them.
    """
    solution = second.solution
    moments = stages.spare_moments
    # With no more clusters than moments, J is the number of clusters whatever the data.
    has_too_few = any(count <= len(moments) for count in second.covariance.clusters)
    if has_too_few or not solution.rss or df_resid(solution) <= 0:
        return math.nan
    along_spare = replace(residual_pass, orthonormal=stages.spare)
    sizes, axes = np.linalg.eigh(_uncorrected_meat(second, estimator, passes, along_spare))
    if not sizes[0] > SINGULAR * sizes[-1]:
        return math.nan
    return float((moments @ axes) ** 2 @ (1 / sizes))


def _uncorrected_meat(
    second: Estimates, estimator: CovarianceEstimator, passes: Passes, scores: ResidualPass
) -> Array:
    """The covariance of the scores' sums without any small-sample factor, as GMM defines it."""
    solution = second.solution
    covariance = second.covariance
    if covariance.name == "cluster":
        return _clustered_meat(solution, passes, scores, ways=len(covariance.columns))
    if covariance.name in NAMED:
        estimator = estimator_for("HC0")
        factor = 1.0
    elif covariance.name == "newey_west":
        factor = solution.n / df_resid(solution)
    else:
        assert covariance.name == "driscoll_kraay"
        (periods,) = covariance.clusters
        factor = periods / (periods - 1) * (solution.n - 1) / df_resid(solution)
    meat = estimator.estimate(solution, passes, scores).meat
    assert meat is not None
    return meat / factor


def _clustered_meat(solution: Solution, passes: Passes, scores: ResidualPass, ways: int) -> Array:
    """Σ s sᵀ over the clusters. Two ways, it is that of each less that of their cells."""
    cells = score_sums(solution, passes, scores, ways)
    within_cells = cells.sums.T @ cells.sums
    if ways == 1:
        return within_cells
    one, other = (compacted([LabelledSums((own,), cells.sums)]).sums for own in cells.labels)
    return one.T @ one + other.T @ other - within_cells
