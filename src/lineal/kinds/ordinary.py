"""The ordinary way to fit and to add rows, from which the other kinds depart."""

from dataclasses import dataclass, replace
from functools import partial

from lineal.design import Plan
from lineal.inference import ResidualPass
from lineal.inference.covariances import CovarianceEstimator
from lineal.kinds.base import Fitter, FitterResult, KeptTotals
from lineal.kinds.offers import Feature, require
from lineal.kinds.registry import asked_for
from lineal.linalg.precision import summarize_for_good
from lineal.moments import Summary, merge
from lineal.passes import Passes
from lineal.solvers import Problem, Solver
from lineal.solvers.auto import Auto
from lineal.solvers.direct.normal import Normal


class SolverFitter(Fitter):
    """Hands the whole problem to the solver that the options chose."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        super().__init__(problem, problem.passes)
        self.solver = solver

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        solution = self.solver.solve(self.problem)
        return self.with_covariance(solution, estimator, partial(ResidualPass.of, solution))


def open_fitter(
    problem: Problem, solver: Solver, estimator: CovarianceEstimator | None = None
) -> Fitter:
    """The ordinary fitter, built upon by each kind that is asked for.

    A solver or a covariance that one of those does not offer is refused before any row is read.
    """
    plan = problem.plan
    fitter: Fitter = SolverFitter(problem, solver)
    kinds = asked_for(plan, solver)
    if kinds and not isinstance(solver, Auto | Normal):
        require(Feature.ANY_SOLVER, plan, solver=solver)
    if len(kinds) > 1:
        require(Feature.OTHER_KINDS, plan, solver=solver)
    if estimator is not None and estimator.needs_rows:
        require(Feature.ROBUST_ERRORS, plan, solver=solver)
    if estimator is not None and estimator.needs_leverages:
        require(Feature.LEVERAGE_ERRORS, plan, estimator.title, solver)
    for kind in kinds:
        fitter = kind.load().fitter(fitter)
    return fitter


@dataclass(frozen=True)
class SummaryTotals(KeptTotals):
    """The summary of the rows, which is all that least squares or a penalty needs of them."""

    summary: Summary

    @property
    def plan(self) -> Plan:
        return self.summary.plan

    def with_plan(self, plan: Plan) -> "SummaryTotals":
        return replace(
            self, summary=replace(self.summary, basis=replace(self.summary.basis, plan=plan))
        )

    def plus(self, other: "SummaryTotals") -> "SummaryTotals":
        return SummaryTotals(merge(self.summary, other.summary))

    def plus_rows(self, passes: Passes) -> "SummaryTotals":
        return SummaryTotals(merge(self.summary, summarize_for_good(passes)))

    def fitter(self, rows: Passes, solver: Solver) -> Fitter:
        return open_fitter(Problem(rows, summarize=lambda extended: self.summary), solver)
