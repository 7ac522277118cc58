"""A penalised fit from the summary, in as much precision as it turns out to need."""

from dataclasses import replace

import numpy as np

from lineal.kernels import dd
from lineal.linalg.cautions import IN_EXTENDED
from lineal.linalg.precision import with_enough_precision
from lineal.moments import Summary
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.check import ENOUGH, judged
from lineal.solvers.matrix.standard_gram import standard_gram
from lineal.solvers.penalized.lasso import lasso
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.ridge import ridge
from lineal.solvers.solution import factorize_later
from lineal.solvers.solved import PENALTY_REFUSAL
from lineal.support.messages import Note

_RSS_ROUNDING = 1e-7
"""The share of the residual sum of squares that may be the summary's rounding."""


def penalized_solution(problem: Problem, alpha: float, spec: PenaltySpec, reason: str) -> Solution:
    """The checked minimum, for a problem with one response."""
    solution, is_precise = with_enough_precision(
        lambda extended: _attempt(problem.summary(extended), alpha, spec, reason)
    )
    if is_precise or not solution.info.converged:
        return solution
    text = "The fit is so near perfect that its sum of squares may have few correct digits. "
    return replace(solution, notes=(*solution.notes, Note(text + IN_EXTENDED, warn=True)))


def _attempt(
    summary: Summary, alpha: float, spec: PenaltySpec, reason: str
) -> tuple[Solution, bool]:
    """The solution, and whether the summary was as precise as it need be, or can be."""
    gram = standard_gram(summary, spec.standardize)
    l1, l2, excess = gram.strengths(alpha, spec.l1_ratio)
    if spec.has_closed_form(alpha):
        found = ridge(gram, l2)
        info = SolverInfo("normal", reason)
    else:
        found = lasso(gram, l1, l2, spec.positive)
        info = SolverInfo("coordinate_descent", reason, iterations=found.iterations)
    info, notes = judged(info, (), found.digits, None if summary.extended else IN_EXTENDED)

    solved, residual = (part[:, :, 0] for part in gram.solved(found.theta[:, :, None]))
    slope, mean_square = gram.slope(found.theta)
    # yᵀy - rᵀr = θᵀ(Xᵀy + Xᵀr), which does not cancel when the penalty leaves little explained.
    explained = found.theta[0] @ dd.add(slope, dd.promote(gram.cross[0]))[0]
    unit = np.ldexp(summary.total_weight, 2 * gram.shifts[-1])
    rss = float(mean_square * unit)
    rss_rounding = float(summary.error_bound**2 @ residual[0] ** 2)
    solution = Solution(
        coding=gram.coding,
        coef=gram.in_user_units(solved[0], excess),
        residual=np.ascontiguousarray(residual),
        rss=rss if rss > 2 * rss_rounding else 0.0,
        ess=float(explained * unit),
        n=summary.n,
        info=info,
        source=summary,
        factors=factorize_later,
        digits=found.digits,
        refusal=PENALTY_REFUSAL,
        penalty=spec.fitted(alpha),
        notes=notes,
        gap=found.gap,
    )
    is_precise = found.digits >= ENOUGH and rss_rounding <= _RSS_ROUNDING * rss
    return solution, summary.extended or is_precise
