"""Ridge, lasso and elastic net, from the summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lineal.design.basis import TooWideError
from lineal.design.plan import MAX_COLUMNS
from lineal.errors import DataError, OptionError, UnavailableError
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_quickly
from lineal.linalg.precision import with_enough_precision
from lineal.messages import Note
from lineal.moments.summary import Summary
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo
from lineal.solvers.penalized.folds import Split, fold_summaries
from lineal.solvers.penalized.lasso import Minimum, lasso
from lineal.solvers.penalized.newton import factor_quickly
from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2
from lineal.solvers.penalized.quadratic import Quadratic, quadratic_of
from lineal.solvers.penalized.ridge import balance_levels, ridge
from lineal.solvers.penalized.tuning import PenaltySpec, tune, unconverged_note
from lineal.solvers.problem import Problem, Solver
from lineal.solvers.solution import Solution

REFUSAL = (
    "A penalty biases the coefficients towards 0, so the usual standard errors, p-values and "
    "intervals would mislead. Fit without penalty= for those."
)
_MOST_FOR_RANK = 500
"""Columns past which the rank is not worth double-double, since the fit does not need it."""


@dataclass(frozen=True)
class Penalized:
    """One pass, whether alpha is given or cross-validated; a second if the data is too hard."""

    alpha: float | CV
    shape: PenaltySpec
    solver: str = "auto"

    def rereads(self) -> bool:
        return self.solver == "lsmr"

    def solve(self, problem: Problem) -> Solution:
        if self.solver == "lsmr":
            return self._by_lsmr(problem, "It was asked for.")
        try:
            if problem.plan.width - 2 > MAX_COLUMNS:
                raise TooWideError(f"The model has {problem.plan.width - 2:,} columns, and")
            solution, precise = with_enough_precision(partial(self._attempt, problem))
        except TooWideError as error:
            if self.solver == "auto" and self.suits_lsmr and problem.passes.replayable:
                return self._by_lsmr(problem, f"There are more than {MAX_COLUMNS:,} columns.")
            raise DataError(
                f"{str(error).rpartition(', and')[0]}, and this penalised fit needs a summary, "
                f"which holds at most {MAX_COLUMNS:,} columns. Use fewer, or ridge with a given "
                'alpha: penalty=L2(alpha), solver="lsmr" (--ridge ALPHA --solver lsmr).'
            ) from None
        if precise:
            return solution
        text = (
            "The columns are so collinear, or the fit so near perfect, that it may have fewer than "
            '9 correct digits. Fit every part again with precision="extended".'
        )
        return replace(solution, notes=(*solution.notes, Note(text, warn=True)))

    @property
    def suits_lsmr(self) -> bool:
        return not (isinstance(self.alpha, CV) or self.shape.l1_ratio or self.shape.positive)

    def _attempt(self, problem: Problem, extended: bool) -> tuple[Solution, bool]:
        if not isinstance(self.alpha, CV):
            return solve_summary(problem.summary(extended), self.alpha, self.shape)
        parts = fold_summaries(problem, Split(self.alpha.folds, self.alpha.seed), extended)
        tuned = tune(list(parts.values()), self.shape, self.alpha)
        solution, precise = solve_summary(tuned.total, tuned.alpha, self.shape)
        assert solution.penalty is not None
        penalty, notes = replace(solution.penalty, path=tuned.path), (*solution.notes, *tuned.notes)
        return replace(solution, penalty=penalty, notes=notes), precise and tuned.precise

    def _by_lsmr(self, problem: Problem, reason: str) -> Solution:
        from lineal.solvers.iterative.lsmr import solve_lsmr

        assert not isinstance(self.alpha, CV)
        standardize = self.shape.standardize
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


def solve_summary(summary: Summary, alpha: float, shape: PenaltySpec) -> tuple[Solution, bool]:
    """The solution, and whether the summary was precise enough for it."""
    quadratic = quadratic_of(summary, shape.standardize)
    l1, l2, excess = quadratic.strengths(alpha, shape.l1_ratio)
    if (alpha and shape.l1_ratio) or shape.positive:
        found = lasso(quadratic, l1, l2, shape.positive)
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
        penalty=FittedPenalty(alpha, shape.l1_ratio, shape.standardize, positive=shape.positive),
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
