"""The normal equations, from the summary."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.linalg.cautions import accuracy_notes, collinearity_notes, redundancy_notes
from lineal.linalg.precision import factorize_precisely
from lineal.solvers import Problem, Solution, SolverInfo, in_user_units
from lineal.solvers.check import ENOUGH
from lineal.support.messages import counted

_NOTHING_EXPLAINED = 1e-26
"""A fit shorter than this share of the target is the rounding of double-double, and so 0."""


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
    summary, coding, factorization, accuracy, more_passes = factorize_precisely(
        problem.summary, problem.passes, problem.extended
    )
    if more_passes:
        again = f" Precision took {counted(more_passes, 'more pass', 'more passes')} over the rows."
        info = replace(info, reason=info.reason + again)
    if accuracy.digits < ENOUGH:
        info = replace(info, converged=False)
    coef = in_user_units(coding, np.where(accuracy.negligible, 0.0, factorization.coef))
    if factorization.rank < coding.size:
        coef[~factorization.kept] = np.nan
    explained = factorization.effects[int(summary.plan.intercept) :]
    ess = float(explained @ explained)
    has_no_residuals = accuracy.perfect or summary.n <= factorization.rank
    return Solution(
        coding=coding,
        coef=coef,
        residual=factorization.residual,
        rss=0.0 if has_no_residuals else factorization.rss,
        ess=ess if ess**0.5 > _NOTHING_EXPLAINED * accuracy.target_norm else 0.0,
        n=summary.n,
        info=info,
        source=summary,
        factors=factorization,
        digits=accuracy.digits,
        notes=(
            *collinearity_notes(summary, coding, factorization),
            *accuracy_notes(summary, factorization, accuracy),
        ),
    )


def with_redundancy_notes(solution: Solution) -> Solution:
    """The solution, with a note on the terms that it leaves out."""
    assert solution.summary is not None and solution.factorization is not None
    notes = redundancy_notes(solution.summary, solution.coding, solution.factorization)
    return replace(solution, notes=(*notes, *solution.notes)) if notes else solution
