"""The normal equations, from the summary."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.errors import DataError
from lineal.moments.coding import Coding, code
from lineal.moments.summary import Summary
from lineal.solvers.accuracy import ENOUGH_FOR_ERRORS, Accuracy, assess
from lineal.solvers.cautions import accuracy_notes, collinearity_notes, redundancy_notes
from lineal.solvers.factorize import WIDE, factorize_extended, factorize_quickly
from lineal.solvers.factors import Factors
from lineal.solvers.info import SolverInfo
from lineal.solvers.problem import Problem
from lineal.solvers.recount import recount_rss
from lineal.solvers.solution import Solution, in_user_units

_MARGIN = 0.1
"""The digits by which one batch's estimate may differ from another's."""


@dataclass(frozen=True)
class Normal:
    """One pass and O(np² + p³) work: the fastest exact answer, for up to 5,000 columns."""

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        solution = least_squares(problem, SolverInfo("normal", self.reason))
        return with_redundancy_notes(solution)


def least_squares(problem: Problem, info: SolverInfo) -> Solution:
    """The exact solution, in as much precision as it turns out to need."""
    summary = problem.summary()
    coding = code(summary)
    found = None if problem.extended else _quickly(summary, coding)
    if (
        not (found and found[1].is_enough)
        and (better := problem.summary(extended=True)) is not summary
    ):
        summary, coding = better, code(better)
        found = _quickly(summary, coding)
    if not found or (found[0].rounding and not found[1]._replace(rss_error=0).is_enough):
        factors = factorize_extended(summary, coding)
        found = factors, assess(summary, coding, factors)
    factors, accuracy = found
    # Residuals no larger than the response's own rounding are not worth another pass.
    real = factors.rss > (4e-16 * accuracy.target_norm) ** 2
    if accuracy.rss_error > ENOUGH_FOR_ERRORS and real and problem.replayable:
        factors = replace(factors, rss=recount_rss(summary.basis, factors.residual, problem))
        accuracy = accuracy._replace(rss_error=0)
    return solution_of(summary, coding, factors, accuracy, info)


def _quickly(summary: Summary, coding: Coding) -> tuple[Factors, Accuracy] | None:
    factors = factorize_quickly(summary, coding)
    return None if factors is None else (factors, assess(summary, coding, factors))


def solution_of(
    summary: Summary, coding: Coding, factors: Factors, accuracy: Accuracy, info: SolverInfo
) -> Solution:
    coef = in_user_units(coding, np.where(accuracy.negligible, 0.0, factors.coef))
    if factors.rank < coding.size:
        coef[~factors.kept] = np.nan
    explained = factors.effects[int(summary.plan.intercept) :]
    ess = float(explained @ explained)
    return Solution(
        coding,
        coef,
        factors.residual,
        rss=0.0 if accuracy.perfect or summary.n <= factors.rank else factors.rss,
        ess=ess if ess**0.5 > 1e-26 * accuracy.target_norm else 0.0,
        n=summary.n,
        info=info,
        summary=summary,
        factors=factors,
        digits=accuracy.digits,
        notes=(
            *collinearity_notes(summary, coding, factors),
            *accuracy_notes(summary, factors, accuracy),
        ),
    )


def with_redundancy_notes(solution: Solution) -> Solution:
    """The solution, with a note on the terms that it leaves out."""
    assert solution.summary is not None and solution.factors is not None
    notes = redundancy_notes(solution.summary, solution.coding, solution.factors)
    return replace(solution, notes=(*notes, *solution.notes)) if notes else solution


def looks_hard(first: Summary, growth: float) -> bool:
    """Whether `growth` times as many rows like those of a float64 summary need more precision."""
    if first.basis.size > WIDE:
        return False
    # Standard errors, the yardstick for a coefficient near 0, shrink with the root of the rows.
    fast = replace(first, slack=first.slack * growth**0.25)
    try:
        coding = code(fast)
    except DataError:  # later rows may mend it, by bringing the reference level
        return False
    factors = factorize_extended(fast, coding)
    # A coefficient that chance alone keeps from 0 in these rows may come nearer in all of them.
    variances = factors.variances * max(factors.rss, 0) / max(fast.n - factors.rank, 1)
    clear = np.where(abs(factors.coef) > 4 * np.sqrt(variances), factors.coef, 0.0)
    accuracy = assess(fast, coding, replace(factors, coef=clear))
    return not accuracy._replace(digits=accuracy.digits - _MARGIN).is_enough
