"""The fitter that absorbed effects and instruments share, and through which they compose."""

from dataclasses import replace

from lineal.design import Plan
from lineal.inference import ResidualPass
from lineal.inference.covariances import CovarianceEstimator
from lineal.inference.residual_pass import residuals_cancel
from lineal.kinds.base import Fitter, FitterResult
from lineal.solvers import Problem, Solution
from lineal.solvers.panel.joint import Joint, JointSolution


class ProjectionFitter(Fitter):
    """Summarises all of a problem's columns once, and fits any model that is made of some of them.

    Several responses, or the two stages of a fit with instruments, so share the work on the rows.
    """

    def __init__(self, problem: Problem, joint: Joint) -> None:
        super().__init__(problem, joint.passes)
        self.joint = joint

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        return self.finish(self.joint.solve(plan), estimator)

    def finish(
        self, solved: JointSolution, estimator: CovarianceEstimator, **traits: bool
    ) -> FitterResult:
        """Adds the covariance. `traits` are fields of `ResidualPass` that differ for this model."""

        def residuals() -> ResidualPass:
            return replace(self.residual_pass(solved), **traits)  # type: ignore[arg-type]

        return self.with_covariance(self.solution_of(solved), estimator, residuals)

    def solution_of(self, solved: JointSolution) -> Solution:
        return solved.solution

    def residual_pass(self, solved: JointSolution) -> ResidualPass:
        """That over the joint columns, which are what the rows hold."""
        summary = self.joint.summary()
        cancels = residuals_cancel(solved.residual, solved.solution.rss, summary)
        return ResidualPass(summary.basis, solved.residual, solved.orthonormal, cancels)
