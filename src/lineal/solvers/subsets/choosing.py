"""Chooses among the best subsets of each size: by AIC, BIC or cross-validation."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from lineal.design import Coded, Plan
from lineal.design.timeline import require_no_leak
from lineal.errors import DataError, FormulaError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments import rebase
from lineal.solvers import criteria
from lineal.solvers.direct.normal import Normal
from lineal.solvers.folding.folds import Folds
from lineal.solvers.folding.scoring import squared_errors
from lineal.solvers.folding.splits import Partition
from lineal.solvers.problem import Problem
from lineal.solvers.solution import Solution
from lineal.solvers.subsets.candidates import SINGULAR, Candidates, orthonormal, without
from lineal.solvers.subsets.leaders import PERFECT
from lineal.solvers.subsets.search import best_subsets

Criterion = Literal["bic", "aic", "cv"]
CRITERIA = ("bic", "aic", "cv")
FOLDS = 10
_MOST_COLUMNS = 1_000


class Subset(NamedTuple):
    """The best subset of one size."""

    members: tuple[int, ...]
    rest: Array
    """What it leaves of the candidates' target."""
    rank: int
    """Of its columns, besides the intercept and any absorbed effects."""
    rss: float
    """In solved units."""


class Search:
    """The best subset of each size, for the least-squares `solution` with all the terms."""

    def __init__(self, solution: Solution, by: Criterion) -> None:
        """A search that cannot settle every size spends its work on those that `by` may choose."""
        _require_searchable(solution)
        self.solution = solution
        self.candidates = candidates = Candidates(solution, by_degree=True)
        found, self.proof = best_subsets(candidates, _price(by, solution.n), by != "cv")
        self.subsets: dict[int, Subset] = {}
        basis = candidates.matrix(())
        last: tuple[int, ...] = ()
        for size, members in found.items():
            if members[: len(last)] != last:  # Forward steps only add to the last subset.
                basis, last = candidates.matrix(()), ()
            added = without(basis, candidates.matrix(members[len(last) :]))
            added[:, np.linalg.norm(added, axis=0) < SINGULAR] = 0
            basis, last = np.hstack([basis, orthonormal(added)]), members
            rest = without(basis, candidates.target)
            rss = max(candidates.rss + float(rest @ rest), PERFECT * candidates.explained)
            self.subsets[size] = Subset(members, rest, int(basis.any(axis=0).sum()), rss)

    def scores(self, by: Criterion, folds: Folds | None = None) -> Array:
        """For each size, a figure that is least for the best. For ``"cv"`` give the `folds`."""
        if folds is not None:
            return self._held_out_errors(folds)
        n = self.solution.n
        ranks = np.array([each.rank for each in self.subsets.values()])
        with np.errstate(divide="ignore"):
            # What is the same for every subset is left out.
            logliks = -n / 2 * np.log([each.rss for each in self.subsets.values()])
        return criteria.aic(logliks, ranks) if by == "aic" else criteria.bic(logliks, ranks, n)

    def residual(self, size: int) -> DoubleDouble:
        """In z, that of the largest subset with at most so many columns."""
        factorization = self.solution.factorization
        assert factorization is not None
        rest = self.subsets[max(each for each in self.subsets if each <= size)].rest
        in_z = factorization.orthonormal[:, factorization.rank - len(rest) :] @ rest
        return dd.add(self.solution.residual, dd.promote(in_z))

    def _held_out_errors(self, folds: Folds) -> Array:
        """The mean squared error of each size, with the search made afresh without each fold."""
        basis = self.solution.coding.basis
        total = np.zeros(len(self.subsets))
        weight = 0.0
        for _, training, held in folds:
            # The whole basis has the levels that only the held-out rows have.
            in_whole = Problem(
                training.passes,
                training.extended,
                lambda extended, own=training: rebase(own.summary(extended), basis),  # type: ignore[misc]
            )
            search = Search(Normal().solve(in_whole), "cv")
            residuals = np.stack([search.residual(size) for size in self.subsets], axis=2)
            summary = rebase(held.summary(self.solution.summary.extended), basis)  # type: ignore[union-attr]
            errors, _ = squared_errors(summary, basis, residuals)
            shift = 2 * (search.solution.exponent - self.solution.exponent)
            total += np.ldexp(errors, shift) * summary.total_weight
            weight += summary.total_weight
        return total / weight


def folds_for(problem: Problem, by: Criterion) -> Folds | None:
    """Those that choose the size, if the criterion needs any."""
    if by != "cv":
        return None
    require_no_leak(problem.plan)
    return Folds(problem, Partition(FOLDS, 0))


@dataclass(frozen=True)
class Selecting(Normal):
    """For scoring the whole procedure: its solution predicts as the chosen subset does."""

    by: Criterion = "bic"

    def rereads(self) -> bool:
        return self.by == "cv"

    def solve(self, problem: Problem) -> Solution:
        folds = folds_for(problem, self.by)
        search = Search(super().solve(problem if folds is None else folds.whole), self.by)
        size = list(search.subsets)[int(search.scores(self.by, folds).argmin())]
        return replace(search.solution, residual=search.residual(size))


def _price(by: Criterion, n: int) -> float:
    """What a column adds to the criterion, over n. Cross-validation chooses much as AIC does."""
    return float(np.log(n) if by == "bic" else 2) / n


def _require_searchable(solution: Solution) -> None:
    if solution.coding.size > _MOST_COLUMNS:
        raise DataError(
            f"The terms have {solution.coding.size:,} columns, and a search takes up to "
            f"{_MOST_COLUMNS:,}. For more, use the lasso."
        )
    if solution.factorization is None or solution.n <= (solution.rank or 0):
        raise DataError(
            f"With all the terms, the {solution.n:,} rows are fitted exactly, so no criterion can "
            "judge a subset. Give fewer terms, or use the lasso."
        )
    require_own_coding(solution.coding.basis.plan)


def require_own_coding(plan: Plan) -> None:
    """Refuse a term whose columns would change if some term that it does not need were dropped."""
    if not plan.categories:
        return
    parts = [{f[0] if isinstance(f, Coded) else f for f in term.factors} for term in plan.terms]
    present = [*parts, set()] if plan.has_constant else parts
    for term, own in zip(plan.terms, parts, strict=True):
        for factor in term.factors:
            if not isinstance(factor, Coded) or factor.all_levels:
                continue
            is_fixed = plan.categories[factor.category].omitted is not None
            if not is_fixed and own - {factor.category} not in present:
                raise FormulaError(
                    f"The columns of {term.name} depend on which other terms are there. Give the "
                    "formula an intercept, and each interaction's parts, as a * b does."
                )
