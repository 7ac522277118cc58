"""The ways to estimate a covariance, one to a file. `choice` finds the one that is asked for."""

from lineal.inference.covariances.base import CovarianceEstimator
from lineal.inference.covariances.choice import describe, estimator_for
from lineal.inference.covariances.classical import CLASSICAL

__all__ = ["CLASSICAL", "CovarianceEstimator", "describe", "estimator_for"]
