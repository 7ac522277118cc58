"""`Joint`: one summary of all the columns that some models use, and least squares on a part of it.

The models are the stages of a fit with instruments, or those of several responses. Any absorbed
effects are taken out of the summary, and so are solved for only once.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.design import Plan
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments import Summary, rebase
from lineal.moments.restricting import Combination, Restriction, restrict
from lineal.passes import Passes, PastRows
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.within import Absorber, Within
from lineal.support.messages import Note, counted

ROUNDING = 1e-16
"""The relative error of one float64."""
_SAFETY = 4
"""Residuals within so many times their error bound are taken for a perfect fit."""


class JointSolution(NamedTuple):
    """A solution, with its residual and its scores' columns q written in the joint basis."""

    solution: Solution
    residual: DoubleDouble
    orthonormal: Array
    absorbed: Absorbed | None
    """What this model keeps of any absorbed effects."""


class Joint:
    """The columns of some rows, less any absorbed effects, which are solved for only once.

    With `within`, the rows are gone, and have left only that.
    """

    def __init__(self, problem: Problem, within: Within | None = None) -> None:
        self._problem = problem
        self._within = within
        self.absorber: Absorber | None = None
        self._plain: Summary | None = None
        self.passes: Passes = problem.passes
        """The rows, without the singletons."""
        if problem.plan.absorbed and within is None:
            self.absorber = Absorber(problem.passes)
            self.passes = self.absorber.passes

    def summary(self, extended: bool = False) -> Summary:
        """That of all the columns, less any absorbed effects. Once `extended`, it stays so."""
        if self.absorber is not None:
            self._within = self.absorber.within(extended or self._problem.extended)
        if self._within is not None:
            return self._within.summary
        summary = self._problem.summary(extended)
        if self._plain is None or summary.extended > self._plain.extended:
            # A second pass may choose another origin, and what was solved before must stay valid.
            self._plain = summary if self._plain is None else rebase(summary, self._plain.basis)
        return self._plain

    @property
    def absorbed(self) -> Absorbed | None:
        """The absorbed factors and their effects, as the last call of `summary` found them."""
        return self._within and self._within.absorbed

    def restricted(self, plan: Plan) -> Summary:
        """The summary of just this plan's columns."""
        return restrict(self.summary(), plan).summary

    def solve(self, plan: Plan, response: Combination | None = None) -> JointSolution:
        """Least squares for a plan whose columns are among these."""
        parts: list[Restriction] = []

        def summarize(extended: bool) -> Summary:
            parts.append(restrict(self.summary(extended), plan, response))
            return parts[-1].summary

        solution = self.least_squares(plan, summarize, "normal")
        assert solution.factorization is not None
        orthonormal = parts[-1].lifted(dd.promote(solution.factorization.orthonormal))[0]
        return self.finish(solution, parts[-1], orthonormal)

    def least_squares(
        self, plan: Plan, summarize: Callable[[bool], Summary], name: str
    ) -> Solution:
        """`summarize` is asked again, for extended precision, if that turns out to be needed."""
        passes = self.passes
        rows = PastRows(plan, passes.selection, passes.running, passes.row_counts)
        info = SolverInfo(name, "The summary gives the exact answer and its errors.")
        solution = least_squares(Problem(rows, self._problem.extended, summarize), info)
        return with_redundancy_notes(solution)

    def finish(self, solution: Solution, part: Restriction, orthonormal: Array) -> JointSolution:
        """The solution in the joint basis, with the effects and statistics of the whole model."""
        summary = part.summary
        has_constant = summary.plan.has_constant
        target = solution.coding.residual(np.zeros((2, solution.coding.size)))
        target[:, 0] *= not summary.plan.absorbs_constant
        shifted = target.copy()
        shifted[:, 0] *= not has_constant
        # `Summary.gram` gives the products as they were before any projection.
        total = squared_length(Summary.gram(summary), shifted, centred=has_constant)
        kept = None
        if self.absorbed is not None:
            kept = _kept_effects(self.absorbed, solution, part, target)
            solution = self._counting_effects(solution, summary, kept)
        solution = replace(solution, ess=total - solution.rss)
        return JointSolution(solution, part.lifted(solution.residual), orthonormal, kept)

    def _counting_effects(self, solution: Solution, summary: Summary, kept: Absorbed) -> Solution:
        """The solution with the effects in its rank, its digits and its record of the solver."""
        factorization = solution.factorization
        assert factorization is not None
        residual = solution.residual.copy()
        first = int(summary.plan.absorbs_constant)
        residual[:, :first] = 0  # The effects hold the constant.
        rank = factorization.rank + kept.rank()
        doubt = abs(residual[0]) @ summary.error_bound
        is_perfect = summary.n <= rank or solution.rss <= (_SAFETY * doubt) ** 2
        rss = 0.0 if is_perfect else solution.rss
        solution = replace(solution, residual=residual, rss=rss, known_rank=rank)
        # Each row is rounded before its effects are taken out, unless that was done exactly.
        lengths = summary.norms if summary.extended and self.absorber else summary.raw_norms
        if kept.slopes and self.absorber:  # Their columns are rounded in any case.
            lengths = summary.raw_norms * self.absorber.growth
        solution = with_digits_capped(
            solution, ROUNDING * (lengths[first:] @ abs(factorization.orthonormal[first:]))
        )
        return self._reported(solution)

    def _reported(self, solution: Solution) -> Solution:
        """Says how the effects were found, and warns if they were not."""
        system = self.absorber.system if self.absorber else None
        how = "means within levels"
        if self.absorbed and self.absorbed.slopes:
            how = "least squares within levels"
        if system and system.steps:
            how = f"{counted(system.steps, 'step', 'steps')} of {system.method}"
        info = replace(
            solution.info, reason=f"The effects were absorbed by {how}. {solution.info.reason}"
        )
        if system is None or system.converged:
            return replace(solution, info=info)
        text = (
            f"The effects had not converged after {how}, so the coefficients may have as few as "
            f"{int(solution.digits or 0)} correct digits, and a term may be wrongly left out. The "
            "levels are too thinly linked: fit the best connected ones, or absorb a coarser factor."
        )
        notes = (Note(text, warn=True), *solution.notes)
        return replace(solution, info=replace(info, converged=False), notes=notes)


def _kept_effects(
    absorbed: Absorbed, solution: Solution, part: Restriction, target: DoubleDouble
) -> Absorbed:
    """From the effects on every joint column, those that one model needs to predict."""
    summary = part.summary
    factorization = solution.factorization
    assert absorbed.means is not None and factorization is not None
    means = absorbed.means[:, : part.whole.size]
    # The columns whose effects are kept: the residual, and each redundant term's remainder.
    relations = np.vstack([solution.residual[0], factorization.remainders[~factorization.kept]]).T
    constant = 0.0
    if summary.plan.absorbs_constant:  # The residual's is kept apart, so that it rounds no effect.
        constant = float(relations[0, 0])
        relations[0, 0] = 0
    effects = means @ part.lifted(dd.promote(relations))[0]
    if summary.plan.absorbs_constant:
        effects[absorbed.span(absorbed.with_effects[0])] += relations[0]
    is_simple = len(absorbed.levels) == 1 and not absorbed.slopes
    can_take_rows = is_simple and not summary.plan.n_instrumented
    return replace(
        absorbed,
        weights=absorbed.weights if can_take_rows or summary.weighted else None,
        means=means @ part.matrix.dense(part.whole.size)[0].T if can_take_rows else None,
        effects=effects,
        constant=constant,
        within_ss=squared_length(summary.gram(), target),
    )


def with_digits_capped(solution: Solution, errors: Array) -> Solution:
    """The solution, with no more `digits` than these relative errors leave."""
    digits = -math.log10(min(errors.max(initial=1e-15), 1))
    return replace(solution, digits=min(solution.digits or 0, digits))


def squared_length(gram: DoubleDouble, vector: DoubleDouble, centred: bool = False) -> float:
    """vᵀ G v: the sum of squares of the column z·v, about its mean if `centred`."""
    row = dd.Sparse.of(vector[:, None])
    image = row.times(gram)[:, 0]
    square = row.times(image)[:, 0]
    if centred:
        square = dd.add(square, -dd.divide(dd.multiply(image[:, 0], image[:, 0]), gram[:, 0, 0]))
    return max(float(square[0]), 0.0)
