"""A problem's rows in memory, and the way from an answer on them to the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.design import MAX_COLUMNS, Basis, Plan, Rows, UnusableRowsError
from lineal.design.screening import incomplete
from lineal.errors import DataError
from lineal.kernels import Array, side_by_side
from lineal.moments import Coding, DeferredSummary, Summary
from lineal.moments.rebasing import scale_exponents, weight_exponent
from lineal.moments.summary import weighing
from lineal.solvers import FittedPenalty, Problem, SolverInfo
from lineal.solvers.check import EPSILON
from lineal.solvers.direct.pinv import least_norm_note
from lineal.solvers.matrix.chunks import joined
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.matrix.held import HeldOperator, hold
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.solved import Solved


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The operator of a plan's columns."""

    plan: Plan
    operator: HeldOperator
    coding: Coding | None = None
    """This and `summary` are for a formula whose terms are not just its variables."""
    summary: Summary | None = None

    @classmethod
    def of(cls, plan: Plan, rows: Rows, standardize: bool, threads: int) -> "HeldRows":
        """From rows whose values are a plain plan's X and responses. They are not copied."""
        precisions = plan.precisions[: plan.n_predictors]
        return cls(plan, hold(rows, plan.intercept, standardize, precisions, threads))

    @classmethod
    def read(cls, problem: Problem, standardize: bool) -> "HeldRows":
        """From one pass, or two for a formula with categories."""
        plan, passes = problem.plan, problem.passes
        threads = passes.running.threads
        if not plan.is_plain:
            return _coded(problem, standardize)

        def step(rows: Rows) -> list[Any]:
            if rows.count == passes.n_rows:  # Holding them checks the numbers, at no cost.
                return [cls.of(plan, _as_matrix([rows], plan), standardize, threads)]
            if incomplete(rows) is not None or not (rows.weights is None or rows.weights.min() > 0):
                raise UnusableRowsError("Some rows are incomplete.")
            return [rows]

        parts = passes.reduce(step, list.__add__, checks_numbers=True)
        if isinstance(parts[0], HeldRows):
            return parts[0]
        return cls.of(plan, _as_matrix(parts, plan), standardize, threads)

    def is_usable(self) -> bool:
        """False for numbers that only a summary's scaling can square; an error if none can be."""
        if not self.operator.is_moderate and len(self.operator.norms) > MAX_COLUMNS:
            raise DataError(
                "Some columns are larger than 1e60 or smaller than 1e-60, which a fit of over "
                f"{MAX_COLUMNS:,} columns cannot square. Change their units."
            )
        return self.operator.is_moderate

    def coef(self, slopes: Array, intercepts: Array) -> Array:
        """Each row of the operator's slopes in the user's units, after any intercept."""
        slopes = slopes * self.operator.scale
        if not self.plan.intercept:
            return slopes
        if self.coding is not None and self.summary is not None:
            # The operator has a formula's columns less what the intercept takes of each.
            sums = self.coding.matrix.times(self.summary.sums)[0]
            means = np.ldexp(sums / self.summary.total_weight, self.coding.exponents)
            intercepts = means[-1] - slopes @ means[1:-1]
        return np.column_stack([intercepts, slopes])

    def solved(
        self, answers: RowAnswers, coef: Array, info: SolverInfo, penalties: list[FittedPenalty]
    ) -> Solved:
        """The answers for every response and their `coef`, with what their fits will need."""
        operator = self.operator
        squares = np.array([answers.rss, operator.target_norms**2])
        if operator.rows.weights is not None:
            squares *= operator.rows.weights.mean()
        rank, notes = None, []
        size = len(operator.norms) + self.plan.intercept
        if answers.rank is not None and not penalties:
            rank = answers.rank + self.plan.intercept
            squares[0] *= rank < operator.n
            notes = [least_norm_note(size, rank, "most terms")] if rank < size else []

        source: Summary | DeferredSummary | None = self.summary
        if self.summary is None:
            basis, means = self._basis()
            weighed = weighing(operator.rows)
            n = weighed[0]
            if len(operator.norms) <= MAX_COLUMNS:
                source = DeferredSummary(basis, _private_copy(operator), weighed)
        else:
            basis, n = self.summary.basis, self.summary.n
            means = self.summary.sums[0] / self.summary.total_weight
        return Solved(
            basis=basis,
            coef=coef,
            info=info,
            source=source,
            gaps=0 * answers.rss if answers.gaps is None else answers.gaps / operator.n,
            digits=answers.digits,
            penalties=penalties,
            squares=squares,
            n=n,
            means=means,
            coding=self.coding,
            rank=rank,
            notes=tuple(notes),
        )

    def _basis(self) -> tuple[Basis, Array]:
        """The basis that a summary of these rows would have, and its columns' means."""
        operator = self.operator
        origin, mean, low, high = map(np.append, operator.of_columns, operator.of_targets)
        heaviest = 1.0 if operator.rows.weights is None else operator.rows.weights.max()
        exponents = scale_exponents(origin, low, high)
        basis = Basis(self.plan, (), origin, exponents, weight_exponent(heaviest), low, high)
        return basis, np.append(1.0, mean * basis.scale)


def _private_copy(operator: HeldOperator) -> Rows:
    """A copy of the rows, which nothing that the user does to theirs can change."""
    rows = operator.rows
    X, y = rows.values
    return replace(
        rows,
        values=(
            X.tocsr(copy=True) if rows.is_sparse else X.copy("K"),
            np.array(y, np.float64).reshape(rows.count, -1),
        ),
        weights=None if rows.weights is None else rows.weights.copy(),
        frequency=None if rows.frequency is None else rows.frequency.copy(),
    )


def _as_matrix(parts: list[Rows], plan: Plan) -> Rows:
    """The batches of a plain plan as one, whose values are X and the responses."""
    if len(parts) == 1 and len(parts[0].values) == 2 and parts[0].values[0].ndim == 2:
        return parts[0]
    if parts[0].is_sparse:
        from scipy.sparse import vstack

        X = vstack([part.values[0] for part in parts], "csr")
        y = np.concatenate([part.values[1] for part in parts])
    else:
        both = np.concatenate([side_by_side(part.values) for part in parts])
        X, y = np.split(both, [plan.n_predictors], axis=1)
    numbers = np.concatenate([part.source_rows() for part in parts])
    return Rows(
        values=(X, y),
        count=len(numbers),
        weights=_end_to_end([part.weights for part in parts]),
        frequency=_end_to_end([part.frequency for part in parts]),
        positions=numbers,
    )


def _end_to_end(arrays: list[Any]) -> Array | None:
    return None if arrays[0] is None else np.concatenate(arrays)


def _coded(problem: Problem, standardize: bool) -> HeldRows:
    """A formula's columns with every level, and its target, in the user's units."""
    from scipy import sparse

    plan, purpose = problem.plan, "A fit without a summary"
    with design_matrix(problem, purpose, thorough=False, all_levels=True) as matrix:
        whole = joined(list(matrix.chunks))
    slopes = slice(int(plan.intercept), -1)
    blank = np.zeros((whole.rows, 1))  # in the places of a stored row's constant and target
    stored = [blank, whole.dense, blank, whole.sparse]
    X = sparse.hstack([sparse.csr_array(part) for part in stored if part is not None], "csr")
    exponents = matrix.coding.exponents
    X = X[:, matrix.places[slopes]] @ sparse.diags_array(np.ldexp(1.0, exponents[slopes]))
    X.sum_duplicates()
    rows = Rows((X, np.ldexp(whole.target, exponents[-1])), whole.rows, weights=whole.weights)
    if problem.passes.selection.frequency is not None:
        rows = replace(rows, frequency=rows.weights)
    precisions = np.full(X.shape[1], plan.precisions.max())
    operator = hold(rows, plan.intercept, standardize, precisions, problem.passes.running.threads)
    operator.stored_rounding = EPSILON
    return HeldRows(plan, operator, matrix.coding, matrix.summary)
