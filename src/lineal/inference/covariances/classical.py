"""The covariance for independent errors of equal variance."""

from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description

CLASSICAL = Covariance()


class ClassicalErrors(CovarianceEstimator):
    """meat = σ² I, which the solution already knows. It is also what a fit without errors holds."""

    needs_rows = False

    def known(self) -> Covariance:
        return CLASSICAL

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        return Description(in_summary="classical", in_table="Classical")
