"""`FitStatistics`: the figures that describe a whole fit, which a kind may define its own way."""

import math
from dataclasses import dataclass
from typing import ClassVar

from lineal.inference import statistics
from lineal.kinds.offers import Feature, require
from lineal.solvers import Solution, criteria


@dataclass(frozen=True)
class FitStatistics:
    """Those of least squares, by R's definitions."""

    has_f: ClassVar[bool] = True
    """Whether there is a classical F. Otherwise the summary has the Wald test."""

    solution: Solution

    @property
    def sigma(self) -> float:
        return statistics.sigma(self.solution)

    @property
    def r2(self) -> float:
        return statistics.r2(self.solution)

    @property
    def adj_r2(self) -> float:
        """1 - σ² over the variance of the response."""
        solution = self.solution
        df_total = solution.n - solution.coding.basis.plan.has_constant
        total = solution.ess + solution.rss
        return 1 - statistics.ratio(statistics.error_variance(solution) * df_total, total)

    @property
    def df_resid(self) -> int:
        return statistics.df_resid(self.solution)

    @property
    def df_model(self) -> int:
        """The number of parameters that `f` tests."""
        rank = statistics.checked_rank(self.solution, "F statistic")
        return rank - self.solution.coding.basis.plan.has_constant

    @property
    def explained(self) -> float:
        """The sum of squares that `f` tests, in solved units."""
        return self.solution.ess

    @property
    def f(self) -> float:
        df = self.df_model
        if df <= 0:
            return math.nan
        return statistics.ratio(self.explained / df, statistics.error_variance(self.solution))

    @property
    def f_p(self) -> float:
        return statistics.f_p_value(self.f, self.df_model, self.df_resid)

    @property
    def loglik(self) -> float:
        require(Feature.LIKELIHOOD, self.solution)
        return statistics.loglik(self.solution)

    @property
    def n_parameters(self) -> int:
        """Those of the likelihood, among which the variance counts."""
        return statistics.checked_rank(self.solution, "likelihood") + 1

    @property
    def aic(self) -> float:
        return float(criteria.aic(self.loglik, self.n_parameters))

    @property
    def bic(self) -> float:
        return float(criteria.bic(self.loglik, self.n_parameters, self.solution.n))
