"""Turns the ``vcov=`` option into a covariance, by a pass over the fitted rows."""

from lineal.inference import Cluster, Covariance, NeweyWest, ResidualPass, Vcov
from lineal.inference.statistics import checked_factorization
from lineal.inference.vcov import labels_of
from lineal.passes import Passes
from lineal.solvers import Solution

CLASSICAL = Covariance()
GIVEN_LABELS = "the labels given"
"""Stands for a column's name, where the labels came as an array."""


def estimate_covariance(
    vcov: Vcov, solution: Solution, passes: Passes, residual_pass: ResidualPass | None = None
) -> Covariance:
    """`residual_pass` is for a solution whose columns are not just those of the rows."""
    if vcov == "iid":
        return CLASSICAL
    from lineal.inference import clusters, driscoll_kraay, sandwich

    checked_factorization(solution, "standard errors, robust or not")
    over = solution, passes, residual_pass or ResidualPass.of(solution)
    names = tuple(c if isinstance(c, str) else GIVEN_LABELS for c in labels_of(vcov))
    if isinstance(vcov, str):
        return sandwich.heteroskedastic(vcov, *over)
    if isinstance(vcov, Cluster):
        return clusters.clustered(names, *over)
    if isinstance(vcov, NeweyWest):
        return sandwich.newey_west(vcov.lags, *over)
    return driscoll_kraay.driscoll_kraay(names[0], vcov.lags, *over)
