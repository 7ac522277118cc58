"""The pseudo-inverse: of all least-squares answers, the one whose slopes have the least norm."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.linalg.cautions import IN_EXTENDED
from lineal.linalg.precision import with_enough_precision
from lineal.solvers import Problem, Solution, SolverInfo, in_user_units
from lineal.solvers.check import ENOUGH, judged
from lineal.solvers.direct.least_norm import shortest, user_norm
from lineal.solvers.direct.normal import least_squares
from lineal.support.messages import Note, listing


@dataclass(frozen=True)
class Pinv:
    """Least squares of least norm, from the summary: one of the routes of `LeastNorm`.

    The norm is in the user's units, and leaves out the intercept.
    """

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        def attempt(extended: bool) -> tuple[Solution, bool]:
            problem.summary(extended)
            solution = least_squares(problem, SolverInfo("pinv", self.reason))
            if not np.isnan(solution.coef).any():
                return solution, True
            solution = _of_least_norm(solution)
            return solution, (solution.digits or 0) >= ENOUGH or problem.summary().extended

        return with_enough_precision(attempt)[0]


def _of_least_norm(exact: Solution) -> Solution:
    """The solution of least norm, from an `exact` one that left the redundant columns out."""
    summary, factorization, coding = exact.summary, exact.factorization, exact.coding
    assert summary is not None and factorization is not None
    found = shortest(summary, coding, factorization, user_norm(coding))
    terms = listing([coding.names[j] for j in np.flatnonzero(~factorization.estimable)])
    notes = (least_norm_note(coding.size, factorization.rank, terms), *exact.notes)
    info = exact.info
    if info.converged:  # If not, it has said so already.
        info, notes = judged(info, notes, found.digits, None if summary.extended else IN_EXTENDED)
    return replace(
        exact,
        coef=in_user_units(coding, found.coef),
        residual=found.residual,
        digits=min(found.digits, exact.digits or 0),
        info=info,
        notes=notes,
    )


def least_norm_note(size: int, rank: int, terms: str) -> Note:
    """Says what coefficients of least norm mean, and what they do not."""
    return Note(
        f"The {size:,} columns have rank {rank:,}, so the data does not determine the coefficients "
        f"of {terms}. They are the set of least norm, which depends on their units, and have no "
        "standard errors. The fitted values, R², sigma, F and any other term's test are valid; a "
        "prediction is, if its row keeps the relations among those terms."
    )
