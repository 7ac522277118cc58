"""A covariance that a kind of model finds while it fits, and that so takes no pass of its own."""

from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description

_DESCRIPTIONS = {"powell": Description(in_summary="Powell's kernel sandwich", in_table="Powell")}


class KnownErrors(CovarianceEstimator):
    """Gives the covariance that it was made with."""

    needs_rows = False

    def known(self) -> Covariance:
        return self.option

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        return _DESCRIPTIONS[covariance.name]
