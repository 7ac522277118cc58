"""Fits both stages of a model with instruments, and computes the tests of those."""

import numpy as np

from lineal.design import Plan
from lineal.errors import DataError
from lineal.inference import Covariance, Estimates, statistics
from lineal.inference.covariances import CLASSICAL, CovarianceEstimator, estimator_for
from lineal.inference.vcov import NeweyWest
from lineal.kernels import Array
from lineal.kinds.base import Fitter, FitterResult
from lineal.kinds.instrumented.hansen import hansen_j
from lineal.kinds.instrumented.instrument_tests import InstrumentTests, excluded_f
from lineal.kinds.instrumented.kind import InstrumentedKind
from lineal.kinds.instrumented.reduced_form import ReducedForm, reduced_form
from lineal.kinds.projection import ProjectionFitter
from lineal.solvers.panel.instruments import Stages, two_stages
from lineal.solvers.panel.joint import Joint


class TwoStageFitter(Fitter):
    """Each stage is a model on the joint columns of `inner`, which may have absorbed effects."""

    def __init__(self, inner: Fitter) -> None:
        if not isinstance(inner, ProjectionFitter):
            inner = ProjectionFitter(inner.problem, Joint(inner.problem))
        super().__init__(inner.problem, inner.passes)
        self._inner = inner

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        inner = self._inner
        stages = two_stages(inner.joint, plan)
        second = self._second_stage(stages, estimator)
        estimator = _with_lags_of(second.estimates.covariance, estimator)
        first = {
            term: inner.finish(solved, estimator).estimates for term, solved in stages.first.items()
        }
        conditional = [inner.finish(solved, estimator).estimates for solved in stages.conditional]
        tests = self._tests(stages, [*first.values(), *conditional])
        summary = None if plan.absorbed else inner.joint.restricted(plan)
        if len(stages.spare_moments) and not second.estimates.covariance.is_classical:
            j = hansen_j(stages, second.estimates, estimator, self.passes, second.residuals())
            tests = tests._replace(hansen=j)
        kind = InstrumentedKind(plan, summary, first, tests)
        return second._replace(estimates=second.estimates.with_kind(kind))

    def with_reduced_form(
        self, plan: Plan, estimator: CovarianceEstimator
    ) -> tuple[Estimates, ReducedForm]:
        """The second stage and the reduced form, for rows that gave one instrumented column."""
        stages = two_stages(self._inner.joint, plan)
        if len(stages.first) != 1:
            raise DataError("This is not the data that was fitted: other terms are redundant.")
        second = self._second_stage(stages, estimator)
        return second.estimates, reduced_form(self._inner, stages, estimator)

    def _second_stage(self, stages: Stages, estimator: CovarianceEstimator) -> FitterResult:
        # The residuals are not those of the projected columns, so leverage 1 does not make one 0.
        return self._inner.finish(stages.second, estimator, pins_rows=False, can_bootstrap=False)

    def _tests(self, stages: Stages, fits: list[Estimates]) -> InstrumentTests:
        """`fits` are the first stages, and then any conditional ones."""
        classical = self._strength(stages, [Estimates(fit.solution, CLASSICAL) for fit in fits])
        is_robust = any(not fit.covariance.is_classical for fit in fits)
        solution = stages.second.solution
        fall, df, rss = stages.hausman
        df_left = statistics.df_resid(solution) - df
        return InstrumentTests(
            strength=self._strength(stages, fits) if is_robust else classical,
            classical=classical,
            n_excluded=stages.n_excluded,
            hausman=statistics.ratio(fall * df_left, rss * df) if df and df_left > 0 else np.nan,
            hausman_df=df,
            sargan=solution.n * stages.sargan / solution.rss if solution.rss else np.nan,
        )

    def _strength(self, stages: Stages, fits: list[Estimates]) -> Array:
        """For each instrumented column, its first-stage F and Sanderson and Windmeijer's.

        With only one such column, those are the same.
        """
        controls = self._inner.joint.summary().gram()[0] @ stages.controls
        solved = [*stages.first.values(), *stages.conditional]
        pairs = zip(fits, solved, strict=True)
        f = np.array([excluded_f(fit, own.orthonormal.T @ controls) for fit, own in pairs])
        count = len(stages.first)
        # Each other instrumented column uses up one instrument.
        spare = stages.n_excluded / (stages.n_excluded - count + 1)
        return np.column_stack([f[:count], f[len(f) - count :] * spare])


def _with_lags_of(covariance: Covariance, estimator: CovarianceEstimator) -> CovarianceEstimator:
    """Lags that the second stage chose from the data serve the tests of the instruments too."""
    if covariance.name == "newey_west":
        return estimator_for(NeweyWest(covariance.lags))
    return estimator
