"""Covariances, tests, intervals and influence, all computed in the orthonormal basis q.

Nothing here knows which kind of model made the estimates. Whether a kind offers a test at all is
settled before it is called, by `lineal.kinds`.
"""

from lineal.inference.covariance import Covariance
from lineal.inference.estimates import Estimates
from lineal.inference.residual_pass import ResidualPass, RowCheck
from lineal.inference.vcov import Cluster, NeweyWest, Vcov, read_vcov

__all__ = [
    "Cluster", "Covariance", "Estimates", "NeweyWest", "ResidualPass", "RowCheck", "Vcov",
    "read_vcov",
]  # fmt: skip
