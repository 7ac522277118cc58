"""Fits a mixed model: one pass, the search for the variances, and generalised least squares."""

import math
from dataclasses import replace

import numpy as np

from lineal.design import Plan
from lineal.errors import DataError
from lineal.inference import ResidualPass, statistics
from lineal.inference.covariances import CovarianceEstimator
from lineal.kinds.base import Fitter, FitterResult
from lineal.kinds.mixed.cautions import notes_on, require_estimable
from lineal.kinds.mixed.effects import FittedEffects
from lineal.kinds.mixed.kind import MixedKind
from lineal.linalg.precision import summarize_all
from lineal.moments import Summary
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.generalized import solved_under
from lineal.solvers.method import Method, method_of
from lineal.solvers.mixed.deviance import Deviance, Point
from lineal.solvers.mixed.elimination import Elimination, Layout
from lineal.solvers.mixed.optimum import Optimum, no_residuals, optimum
from lineal.solvers.mixed.sums import collect
from lineal.solvers.mixed.system import system_of

_REASON = "The sums within levels give the likelihood and its gradient, with no further pass."
_MOST_DIGITS = 10.0


class MixedFitter(Fitter):
    """Least squares comes first, from the same pass: it finds the redundant terms."""

    def __init__(self, inner: Fitter) -> None:
        super().__init__(inner.problem, inner.passes)
        self._reml = method_of(getattr(inner, "solver", None)).reml

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        passes = self.passes
        sums = collect(passes, self.problem.extended)

        def summarize(extended: bool) -> Summary:
            is_enough = sums.summary.extended or not extended
            return sums.summary if is_enough else summarize_all(passes, extended)

        least_squares = Method().solve(Problem(passes, self.problem.extended, summarize))
        if not least_squares.rank:
            raise DataError("Every fixed term is 0. Add an intercept.")
        system = system_of(sums, least_squares)
        require_estimable(system, plan)
        if statistics.is_perfect(least_squares):
            raise no_residuals()
        deviance = Deviance(Layout(system), self._reml)
        found = optimum(deviance)
        solution = _solution(least_squares, deviance, found)
        kind = solution.kinds[-1]
        return self.with_covariance(
            solution, kind.estimator(estimator), lambda: ResidualPass.of(solution)
        )


def _solution(least_squares: Solution, deviance: Deviance, found: Optimum) -> Solution:
    """Least squares on the products under V⁻¹, with the kind that holds the rest."""
    system = deviance.layout.system
    point = found.point
    solution, on_fixed = solved_under(least_squares, point.fixed)
    assert solution.factorization is not None

    rotation = on_fixed[:-1] @ solution.factorization.orthonormal
    roots = deviance.factor_roots(point.roots)
    elimination = Elimination(deviance.layout, roots)
    of_residual = np.outer(point.residual, point.residual)
    slopes = elimination.back(of_residual)
    means = [-each.with_fixed[:, -1] for each in slopes]  # The residual's last entry is 1.
    # Of the least penalised sum of squares, this much is the effects' and not the residuals'.
    # That is Ψ times the pull of the residual, which is the whole pull less that of log |V|.
    of_determinant = elimination.back(0 * of_residual, with_adjoints=False)
    pulls = (whole.pull - part.pull for whole, part in zip(slopes, of_determinant, strict=True))
    pairs = zip(roots, pulls, strict=True)
    penalty = sum(float(np.trace(root.T @ pull @ root)) for root, pull in pairs)
    turn = np.linalg.inv(rotation)
    kind = MixedKind(
        effects=FittedEffects(system, roots, means, point.variance, rotation),
        reml=deviance.reml,
        loglik=-point.deviance / 2,
        wobbles=turn @ found.wobbles @ turn.T,
        fixed_share=_fixed_variance(least_squares, point) / point.variance,
    )
    rss = point.variance * deviance.df - penalty
    digits = -math.log10(min(max(found.doubt, 10**-_MOST_DIGITS), 1)) * found.converged
    return replace(
        solution,
        rss=rss,
        ess=least_squares.ess + least_squares.rss - rss,
        info=SolverInfo("newton", _REASON, found.converged, deviance.evaluations),
        digits=min(digits, least_squares.digits or 0),
        notes=(*least_squares.notes, *notes_on(system, solution.coding.basis.plan, found)),
        kinds=(kind,),
        variance=point.variance,
    )


def _fixed_variance(least_squares: Solution, point: Point) -> float:
    """The variance of X β over the rows, in the units of σ²."""
    factorization = least_squares.factorization
    summary = least_squares.summary
    assert factorization is not None and summary is not None
    effects = factorization.effects[factorization.kept] - point.residual[:-1]
    if summary.plan.intercept:
        return float(effects[1:] @ effects[1:]) / (summary.n - 1)
    total = summary.sums[0] @ factorization.orthonormal @ effects
    return max(float(effects @ effects - total**2 / summary.total_weight), 0) / (summary.n - 1)
