"""Ridge, lasso and elastic net, from the summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.design import MAX_COLUMNS, TooWideError
from lineal.errors import DataError, OptionError, UnavailableError
from lineal.kernels import Array, dd
from lineal.linalg.cautions import IN_EXTENDED
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_quickly
from lineal.linalg.precision import with_enough_precision
from lineal.messages import Note, advice, option
from lineal.moments import Summary
from lineal.solvers import FittedPenalty, Problem, Solution, Solver, SolverInfo
from lineal.solvers.penalized.folds import Folds
from lineal.solvers.penalized.lasso import Minimum, gap_at, lasso
from lineal.solvers.penalized.newton import factor_quickly
from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2
from lineal.solvers.penalized.quadratic import Quadratic, quadratic_of
from lineal.solvers.penalized.ridge import balance_levels, ridge
from lineal.solvers.penalized.splits import Partition
from lineal.solvers.penalized.tuning import PenaltySpec, tune, unconverged_note

REFUSAL = (
    "A penalty biases the coefficients towards 0, so the usual standard errors, p-values and "
    "intervals would mislead. Fit without a penalty for those."
)
_MOST_FOR_RANK = 500
"""Columns past which the rank is not worth double-double, since the fit does not need it."""


@dataclass(frozen=True)
class Penalized:
    """One pass, whether alpha is given or cross-validated; a second if the data is too hard."""

    alpha: float | CV
    spec: PenaltySpec
    solver: str = "auto"

    def rereads(self) -> bool:
        return self.solver == "lsmr"

    def solve(self, problem: Problem) -> Solution:
        if self.solver == "lsmr":
            return self._by_lsmr(problem, "It was asked for.")
        try:
            if problem.plan.width - 2 > MAX_COLUMNS:
                raise TooWideError("", f"The model has {problem.plan.width - 2:,} columns")
            if not isinstance(self.alpha, CV):
                return solve_precisely(problem, self.alpha, self.spec)
            folds = Folds(problem, Partition(self.alpha.folds, self.alpha.seed))
        except TooWideError as error:
            if self.solver == "auto" and self.suits_lsmr and problem.passes.replayable:
                return self._by_lsmr(problem, f"There are more than {MAX_COLUMNS:,} columns.")
            raise DataError(
                f"{error.cause}, and this penalised fit needs a summary, which holds at most "
                f"{MAX_COLUMNS:,} columns. "
                + advice("use fewer", "ridge with a given alpha and " + option("solver", "lsmr"))
            ) from None
        alpha, path, notes = tune(folds, self.spec, self.alpha)
        solution = solve_precisely(folds.whole, alpha, self.spec)
        penalty = FittedPenalty(alpha, self.spec.l1_ratio, self.spec.standardize, path)
        return replace(solution, penalty=penalty, notes=(*solution.notes, *notes))

    @property
    def suits_lsmr(self) -> bool:
        return not (isinstance(self.alpha, CV) or self.spec.l1_ratio or self.spec.positive)

    def _by_lsmr(self, problem: Problem, reason: str) -> Solution:
        from lineal.solvers.iterative.lsmr import solve_lsmr

        assert not isinstance(self.alpha, CV)
        standardize = self.spec.standardize
        solution = solve_lsmr(
            problem, reason, alpha=self.alpha, standardize=standardize, all_levels=True
        )
        penalty = FittedPenalty(self.alpha, 0.0, standardize)
        return replace(solution, refusal=REFUSAL, penalty=penalty)


def penalized_solver(solver: Any, penalty: Any) -> Solver:
    if not isinstance(penalty, L1 | L2 | L1L2):
        raise OptionError(
            f"penalty={penalty!r} is not known. Give lineal.L2(alpha) for ridge, lineal.L1(alpha) "
            "for lasso, or lineal.L1L2(alpha, l1_ratio) for elastic net."
        )
    l1_ratio = penalty.l1_ratio if isinstance(penalty, L1L2) else float(isinstance(penalty, L1))
    alpha = CV() if isinstance(penalty.alpha, str) else penalty.alpha
    chosen = Penalized(alpha, PenaltySpec(l1_ratio, penalty.standardize))
    allowed = ["auto", "normal", *["lsmr"] * chosen.suits_lsmr]
    if not isinstance(solver, str) or solver not in allowed:
        raise OptionError(
            f"solver={solver!r} cannot fit {penalty!r}. Leave solver= out, or choose "
            f"{' or '.join(map(repr, allowed[1:]))}."
        )
    return replace(chosen, solver=solver)


def penalized_for_merged(solutions: Sequence[Solution]) -> Solver:
    """The solver for the sum of these solutions' summaries, of which one at least is penalised."""
    penalties = [solution.penalty for solution in solutions]
    for penalty in penalties:
        if penalty is not None and penalty.path is not None:
            raise UnavailableError(
                'Choosing alpha again (alpha="cv") needs the old rows, which a fit does not keep. '
                "Fit all the rows at once, or fit each part with alpha as a number; this one "
                f"chose {penalty.alpha!r}."
            )
    settings = [
        None if p is None else (p.alpha, PenaltySpec(p.l1_ratio, p.standardize, p.positive))
        for p in penalties
    ]
    for i, setting in enumerate(settings):
        if setting != settings[0]:
            raise UnavailableError(
                f"Fits 1 and {i + 1} cannot be merged: their penalties differ ({penalties[0]}; "
                f"{penalties[i]}). Fit each with the same penalty=."
            )
    assert isinstance(settings[0], tuple)
    return Penalized(*settings[0], "normal")


def solve_precisely(problem: Problem, alpha: float, spec: PenaltySpec) -> Solution:
    solution, precise = with_enough_precision(
        lambda extended: _solve_summary(problem.summary(extended), alpha, spec)
    )
    text = "The columns are so collinear, or the fit so near perfect, that it may have fewer than 9"
    caution = Note(f"{text} correct digits. " + IN_EXTENDED, warn=True)
    return solution if precise else replace(solution, notes=(*solution.notes, caution))


def _solve_summary(summary: Summary, alpha: float, spec: PenaltySpec) -> tuple[Solution, bool]:
    """The solution, and whether the summary was precise enough for it."""
    quadratic = quadratic_of(summary, spec.standardize)
    l1, l2, excess = quadratic.strengths(alpha, spec.l1_ratio)
    if (alpha and spec.l1_ratio) or spec.positive:
        found = lasso(quadratic, l1, l2, spec.positive)
        reason = "The penalty has no closed form."
        info = SolverInfo("coordinate_descent", reason, found.converged, found.iterations)
    else:
        found = Minimum(ridge(quadratic, l2), 0.0, 0)
        info = SolverInfo("normal", "Ridge has a closed form.")
    notes = [] if found.converged else [unconverged_note(found.gap, "The penalised fit")]

    coding = quadratic.coding
    if coding.size <= _MOST_FOR_RANK:
        factorization: Factorization | None = factorize(summary, coding)
    else:
        factorization = factorize_quickly(summary, coding) if summary.n > coding.size else None
    if factorization is None:
        notes.append(Note("The rank was not found: it would cost far more than the fit."))

    active = found.theta[0] != 0 if found.iterations else quadratic.gram.diagonal() > 0
    if factorization is not None and not summary.extended and not (found.iterations and l2.any()):
        levels = _redundant_levels(quadratic, factorization)
        active &= ~levels
        if not found.iterations:
            found = found._replace(
                theta=balance_levels(quadratic, found.theta, factorization, levels)
            )

    solved, residual = (part[:, :, 0] for part in quadratic.solved(found.theta[:, :, None]))
    slope, mean_square = quadratic.slope(found.theta)
    # yᵀy - rᵀr = θᵀ(Xᵀy + Xᵀr), which does not cancel when the penalty leaves little explained.
    explained = found.theta[0] @ dd.add(slope, dd.promote(quadratic.cross[:-1]))[0]
    unit = np.ldexp(summary.total_weight, 2 * quadratic.shifts[-1])
    rss, doubt = float(mean_square * unit), float(summary.error_bound**2 @ residual[0] ** 2)
    solution = Solution(
        coding,
        quadratic.in_user_units(solved[0], excess),
        np.ascontiguousarray(residual),
        rss=rss if rss > 2 * doubt else 0.0,
        ess=float(explained * unit),
        n=summary.n,
        info=info,
        summary=summary,
        factorization=factorization,
        refusal=REFUSAL,
        penalty=FittedPenalty(alpha, spec.l1_ratio, spec.standardize, positive=spec.positive),
        notes=tuple(notes),
    )
    precise = summary.extended or (doubt <= 1e-7 * rss and _is_well_posed(quadratic, l2, active))
    return solution, precise


def _redundant_levels(quadratic: Quadratic, factorization: Factorization) -> Array:
    """The columns that are redundant because every level is kept, and by no fault of rounding."""
    basis, leads = quadratic.summary.basis, quadratic.coding.leads
    linear = basis.monomial_of[leads] <= len(basis.plan.variables)
    return (~factorization.kept & linear & (leads >= basis.plan.width))[quadratic.first :]


def _is_well_posed(quadratic: Quadratic, l2: Array, active: Array) -> bool:
    """Whether the summary's rounding, over the least curvature, leaves 9 digits or more."""
    quick = factor_quickly(quadratic, l2, np.flatnonzero(active))
    error_bound = (quadratic.error_bound[:-1][active] / quick.lengths).max(initial=0)
    # The estimate of the least eigenvalue is in the 1-norm, which runs low for many columns.
    return bool(error_bound**2 <= 1e-9 * quick.least * max(active.sum(), 1) ** 0.5)


def duality_gap_of(solution: Solution) -> float:
    """That of the coefficients as they were rounded, on the objective's scale."""
    penalty, summary = solution.penalty, solution.summary
    if solution.info.name != "coordinate_descent" or penalty is None or summary is None:
        return 0.0
    quadratic = quadratic_of(summary, standardize=False)
    l1, l2, excess = quadratic.strengths(penalty.alpha, penalty.l1_ratio)
    powers = quadratic.unit_exponents - quadratic.exponent + excess
    theta = np.ldexp(solution.coef[quadratic.first :], powers)
    with np.errstate(over="ignore"):
        gap = gap_at(quadratic, l1, l2, penalty.positive, theta)
        return float(np.ldexp(gap, 2 * quadratic.exponent))
