"""Covariances, tests, intervals and influence, all computed in the orthonormal basis."""

from lineal.inference.covariance import Covariance
from lineal.inference.residual_pass import Check, ResidualPass
from lineal.inference.vcov import Cluster, NeweyWest, Vcov, read_vcov

__all__ = ["Check", "Cluster", "Covariance", "NeweyWest", "ResidualPass", "Vcov", "read_vcov"]
