"""Ridge, lasso and elastic net."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.design import MAX_COLUMNS, TooWideError
from lineal.errors import DataError, OptionError, UnavailableError
from lineal.kernels import Array, dd
from lineal.linalg.cautions import IN_EXTENDED
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize_quickly
from lineal.linalg.precision import with_enough_precision
from lineal.messages import Note, advice, option
from lineal.moments import Summary
from lineal.solvers import Problem, Solution, Solver, SolverInfo
from lineal.solvers.iterative.lsmr import Lsmr
from lineal.solvers.penalized.by_rows import ByRows
from lineal.solvers.penalized.folds import Folds
from lineal.solvers.penalized.lasso import Minimum, lasso, unconverged_note
from lineal.solvers.penalized.newton import factor_quickly
from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2, PenaltySpec
from lineal.solvers.penalized.quadratic import Quadratic, quadratic_of
from lineal.solvers.penalized.ridge import balance_levels, ridge
from lineal.solvers.penalized.routes import chosen_reason
from lineal.solvers.penalized.splits import Partition
from lineal.solvers.penalized.tuning import Tuned, folds_by_rows, tune
from lineal.solvers.solution import factorize_later
from lineal.solvers.solved import PENALTY_REFUSAL


@dataclass(frozen=True)
class Penalized:
    """From the summary in one pass, whether alpha is given or chosen; or else from the rows."""

    alpha: float | CV
    spec: PenaltySpec
    solver: str | Solver = "auto"
    """``auto``, ``normal``, or for a plain ridge an iterative solver."""

    def rereads(self) -> bool:
        return not isinstance(self.solver, str)

    def solve(self, problem: Problem) -> Solution:
        if not isinstance(self.solver, str):
            return self._iterating(problem, self.solver)
        reason = chosen_reason(problem, self.spec) if self.solver == "auto" else None
        if reason and (solution := self._by_rows(problem, reason)):
            return solution
        try:
            if problem.plan.width - 2 > MAX_COLUMNS:
                raise TooWideError("", f"The model has {problem.plan.width - 2:,} columns")
            return self._by_summary(problem)
        except TooWideError as error:
            cause = f"{error.cause}, and a summary holds at most {MAX_COLUMNS:,} columns."
        if self.solver == "auto" and problem.passes.replayable:
            if self.is_plain_ridge:
                return self._iterating(problem, Lsmr(cause))
            if solution := self._by_rows(problem, cause):
                return solution
        remedy = (
            "leave out " + option("solver") if self.solver != "auto" else "give a file or a table"
        )
        raise DataError(f"{cause} " + advice("use fewer", remedy + ", so that the rows can serve"))

    @property
    def is_plain_ridge(self) -> bool:
        return self.spec.is_ridge and not isinstance(self.alpha, CV)

    def _by_summary(self, problem: Problem) -> Solution:
        if not isinstance(cv := self.alpha, CV):
            return solve_precisely(problem, cv, self.spec)
        folds = Folds(problem, Partition(cv.folds, cv.seed))
        tuned = tune(folds, self.spec, cv)
        return self._with_path(solve_precisely(folds.whole, tuned.alpha, self.spec), tuned)

    def _by_rows(self, problem: Problem, reason: str) -> Solution | None:
        route = ByRows.of(problem, self.spec)
        if not isinstance(cv := self.alpha, CV):
            return route.solution(cv, reason)
        if not route.is_usable():
            return None
        passes, split = problem.passes, Partition(cv.folds, cv.seed)
        folds = folds_by_rows(route, passes.selection, passes.row_counts, split)
        tuned = tune(folds, self.spec, cv, route)
        solution = route.solution(tuned.alpha, reason)
        return solution and self._with_path(solution, tuned)

    def _with_path(self, solution: Solution, tuned: Tuned) -> Solution:
        penalty = self.spec.fitted(tuned.alpha, tuned.path)
        return replace(solution, penalty=penalty, notes=(*solution.notes, *tuned.notes))

    def _iterating(self, problem: Problem, solver: Any) -> Solution:
        assert not isinstance(self.alpha, CV)
        penalty = self.spec.fitted(self.alpha)
        solution = replace(solver, ridge=penalty).solve(problem)
        return replace(solution, refusal=PENALTY_REFUSAL, penalty=penalty)


def penalized_solver(solver: Any, plain: Solver, penalty: Any) -> Solver:
    """`solver` is the option as it was given, and `plain` what it means without a penalty."""
    if not isinstance(penalty, L1 | L2 | L1L2):
        raise OptionError(
            f"penalty={penalty!r} is not known. Give lineal.L2(alpha) for ridge, lineal.L1(alpha) "
            "for lasso, or lineal.L1L2(alpha, l1_ratio) for elastic net."
        )
    l1_ratio = penalty.l1_ratio if isinstance(penalty, L1L2) else float(isinstance(penalty, L1))
    alpha = CV() if isinstance(penalty.alpha, str) else penalty.alpha
    chosen = Penalized(alpha, PenaltySpec(l1_ratio, penalty.standardize))
    if isinstance(solver, str) and solver in ("auto", "normal"):
        return replace(chosen, solver=solver)
    if chosen.is_plain_ridge and hasattr(plain, "ridge"):
        return replace(chosen, solver=plain)
    raise OptionError(
        option("solver", solver)
        + " cannot fit this penalty. Leave it out. Only a ridge whose alpha is given can be fitted "
        "by gd, sgd or lsmr."
    )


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
    notes = [] if found.converged else [unconverged_note()]

    coding = quadratic.coding
    # Only categories need the rank now: with every level kept, some are redundant by design.
    factorization = None
    if summary.plan.categories and not summary.extended and summary.n > coding.size:
        factorization = factorize_quickly(summary, coding)
    active = found.theta[0] != 0 if found.iterations else quadratic.gram.diagonal() > 0
    if factorization is not None and not (found.iterations and l2.any()):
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
        source=summary,
        factors=factorization or factorize_later,
        refusal=PENALTY_REFUSAL,
        penalty=spec.fitted(alpha),
        notes=tuple(notes),
        gap=found.gap,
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
