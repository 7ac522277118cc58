"""`SerialKind`: the correlation of a fit's AR(1) errors, its words and its part of the file."""

import math
from dataclasses import dataclass, replace
from typing import NoReturn

from lineal.design import Plan
from lineal.errors import UnavailableError
from lineal.inference import Estimates, statistics
from lineal.inference.covariances import CovarianceEstimator
from lineal.kinds.base import Document, Fitter, Kind, PartReader, PartWriter, Wording
from lineal.kinds.offers import Feature, error_of, own_kind
from lineal.kinds.statistics import FitStatistics
from lineal.support.messages import number


class SerialStatistics(FitStatistics):
    has_f = False

    @property
    def adj_r2(self) -> NoReturn:
        raise UnavailableError("A fit with AR(1) errors has no adjusted R². See r2, or aic.")

    @property
    def f(self) -> NoReturn:
        raise UnavailableError("A fit with AR(1) errors has no classical F. See wald.")

    @property
    def loglik(self) -> float:
        return own_kind(self.solution, SerialKind).loglik

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + 1


@dataclass(frozen=True)
class SerialKind(Kind):
    """Errors that are k steps apart in one unit correlate by `rho` ** k."""

    name = "serial"
    statistics = SerialStatistics

    rho: float
    reml: bool
    loglik: float
    variance: float
    """σ² of the errors themselves, in solved units."""

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        from lineal.kinds.serial.fitter import SerialFitter

        return SerialFitter(inner)

    def estimator(self, asked: CovarianceEstimator) -> CovarianceEstimator:
        if asked.needs_rows:
            raise error_of(Feature.ROBUST_ERRORS, self.name)
        return asked

    def wording(self, estimates: Estimates) -> Wording:
        solution = estimates.solution
        criterion = "REML" if self.reml else "ML"
        rho = number(self.rho, 4 if abs(self.rho) < 0.999 else 8)
        return Wording(
            method_facts=(("Errors", f"AR(1), by {criterion}"),),
            figures=(
                ("Rho", rho),
                ("Sigma", number(statistics.sigma(solution))),
                ("R²", number(statistics.r2(solution), 4)),
            ),
            methods=(f"AR(1) errors, by {criterion}",),
            foot=(("Rho", rho),),
        )

    def encode(self, writer: PartWriter) -> Document:
        return {
            "rho": self.rho,
            "reml": self.reml,
            "loglik": self.loglik,
            "variance": self.variance,
        }

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        kind = cls(
            rho=float(saved["rho"]),
            reml=bool(saved["reml"]),
            loglik=float(saved["loglik"]),
            variance=float(saved["variance"]),
        )
        if not (abs(kind.rho) < 1 and 0 < kind.variance < math.inf):
            raise ValueError("its errors have no such correlation or variance")
        solution = replace(estimates.solution, variance=kind.variance)
        return replace(estimates, solution=solution).with_kind(kind)
