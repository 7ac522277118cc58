"""The routes that work on X itself, for data whose summary would cost more than its answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from lineal.design import MAX_COLUMNS, Plan, Rows, UnusableRowsError
from lineal.design.screening import incomplete
from lineal.errors import DataError
from lineal.kernels import Array, side_by_side
from lineal.messages import Note
from lineal.moments import Coding, DeferredSummary, Summary
from lineal.moments.summary import weighing
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.direct import wide
from lineal.solvers.direct.pinv import least_norm_text
from lineal.solvers.iterative.cg import SparseRidge
from lineal.solvers.matrix.chunks import joined
from lineal.solvers.matrix.columns import Columns
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.penalized.lasso import GAP, unconverged_note
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.working_set import descend_path
from lineal.solvers.solved import Solved

PATH_GAP = 1e-8
"""The duality gap, as a share of ‖y‖², for the many fits along a path."""
MOST_DENSE_CELLS = 100_000_000


class ByRows:
    """A problem whose X is in memory. Each method gives None where float64 is not enough."""

    def __init__(self, plan: Plan, columns: Columns, spec: PenaltySpec, threads: int) -> None:
        self.plan, self.columns, self.spec, self.threads = plan, columns, spec, threads
        self.coded: tuple[Coding, Summary] | None = None
        """For a formula whose terms are not just its variables."""
        self.iterates = True
        """Whether ridge may take conjugate gradients, which find no rank."""

    @classmethod
    def of(cls, problem: Problem, spec: PenaltySpec) -> "ByRows":
        """Reads the rows, once. Those of arrays are not copied."""
        plan, passes, coded = problem.plan, problem.passes, None

        def step(rows: Rows) -> list[Any]:
            if rows.count == passes.n_rows:
                return [Columns(_as_matrix([rows], plan), plan.intercept, spec.standardize)]
            if incomplete(rows) is not None or not (rows.weights is None or rows.weights.min() > 0):
                raise UnusableRowsError("Some rows are incomplete.")
            return [rows]

        if plan.is_plain:
            passes.walk("A fit without a summary")  # A Dask frame refuses.
            parts = passes.reduce(step, list.__add__, checks_numbers=True)
            whole = parts[0] if isinstance(parts[0], Columns) else _as_matrix(parts, plan)
        else:
            whole, coded = _coded_rows(problem)
        if isinstance(whole, Rows):
            whole = Columns(whole, plan.intercept, spec.standardize)
        route = cls(plan, whole, spec, passes.running.threads)
        route.coded = coded
        return route

    def solve(self, alphas: Array | None, reason: str = "") -> Solved | None:
        """For an alpha for each response; with None, the unpenalised answer of least norm."""
        columns, spec, width = self.columns, self.spec, len(self.columns.norms)
        count, rank, notes = len(columns.totals), None, list[Note]()
        if not self.is_usable():
            return None
        gaps, strengths = np.zeros(count), np.zeros(count) if alphas is None else alphas
        if spec.positive or (spec.l1_ratio and strengths.any()):
            found = [self._descend(i, strengths[i : i + 1], GAP) for i in range(count)]
            slopes, gaps = (np.concatenate([each[k] for each in found]) for k in (0, 1))
            name, steps = "coordinate_descent", max(each.iterations for each in found)
            notes += [unconverged_note()] * int(gaps.max() > GAP)
        elif (ridged := self._ridge(strengths * columns.n)) is None:
            return None
        else:
            slopes, name, steps, rank = ridged
        residuals = columns.targets - columns.times(slopes.T)
        squares = np.array([np.einsum("ik,ik->k", residuals, residuals), columns.totals])
        if rank is not None:
            rank += self.plan.intercept
            squares[0] *= rank < columns.n
            notes.append(Note(least_norm_text(width + self.plan.intercept, rank, "most terms")))
        slopes *= columns.scale
        weighed, weights = weighing(columns.rows), columns.rows.weights
        source: Summary | DeferredSummary | None = None
        if self.coded:
            basis, source = self.coded[0].basis, self.coded[1]
            means, weighed = source.sums[0] / source.total_weight, (source.n, 0.0, False)
        else:
            basis = columns.basis(self.plan)
            means = np.append(1.0, np.append(columns.mean, columns.y_mean) * basis.scale)
            if width <= MAX_COLUMNS:
                source = DeferredSummary(basis, columns.private_rows(), weighed)
        return Solved(
            basis,
            self.with_intercept(slopes),
            SolverInfo(name, reason, bool(gaps.max() <= GAP), steps),
            source,
            gaps * columns.totals / columns.n,
            [] if alphas is None else spec.fitted_at(alphas),
            weighed[0],
            means,
            squares * (1 if weights is None else weights.mean()),
            rank,
            tuple(notes) if alphas is None or gaps.any() else (),
        )

    def solution(self, alpha: float | None, reason: str) -> Solution | None:
        """That of a problem with one response."""
        solved = self.solve(None if alpha is None else np.array([alpha]), reason)
        return solved.solution(0, self.coded and self.coded[0]) if solved else None

    def path(
        self, alphas: Array, response: int = 0, gap: float = PATH_GAP
    ) -> tuple[Array, Array] | None:
        """A row of slopes for each of the falling alphas, and the duality gap of each."""
        columns, ridges = self.columns, alphas * self.columns.n
        target = columns.targets[:, response : response + 1]
        if not self.is_usable():
            return None
        if self.spec.l1_ratio or self.spec.positive:
            slopes, gaps, _ = self._descend(response, alphas, gap)
            slopes *= columns.scale
            return slopes, gaps
        if columns.n <= MAX_COLUMNS and (found := wide.spectrum(columns, ridges.min())):
            duals = found[1] @ (found[1].T @ target / np.add.outer(found[0], ridges))
            return columns.transposed(duals).T * columns.scale, 0 * alphas
        ridged = self._ridge(ridges, target.repeat(len(alphas), axis=1))
        return ridged and (ridged[0] * columns.scale, 0 * alphas)

    def with_intercept(self, slopes: Array) -> Array:
        """Each row of slopes after its intercept, if the model has one."""
        columns = self.columns
        if not self.plan.intercept:
            return slopes
        if self.coded:  # The columns are a formula's, less what the intercept takes of each.
            coding, summary = self.coded
            means = np.ldexp(
                coding.matrix.times(summary.sums)[0] / summary.total_weight, coding.exponents
            )
            return np.column_stack([means[-1] - slopes @ means[1:-1], slopes])
        levels = (
            columns.y_origin
            + columns.y_mean
            - np.einsum("kj,j", slopes, columns.origin + columns.mean)
        )
        return np.column_stack([levels, slopes])

    def squared_errors(self, slopes: Array, held: Rows, response: int = 0) -> Array:
        """The weighted mean over other rows, for each row of slopes."""
        columns, (X, y) = self.columns, held.values
        used = np.flatnonzero(slopes.any(axis=0))
        X, slopes, origin = X[:, used], slopes[:, used], columns.origin[used]
        errors = y.reshape(held.count, -1)[:, [response]].astype(np.float64)
        if self.plan.intercept:
            errors = errors - columns.y_origin[response] - columns.y_mean[response]
            errors = errors + slopes @ (columns.mean[used] + origin * columns.is_sparse)
        errors = errors - (X if columns.is_sparse else X - origin) @ slopes.T
        return np.average(errors**2, axis=0, weights=held.weights)

    def leave_one_out(self, alphas: Array) -> Array | None:
        """As `lineal.solvers.penalized.by_gram.ByGram.leave_one_out`."""
        columns, weights = self.columns, self.columns.rows.weights
        errors = (
            wide.wide_leave_one_out(columns, alphas * columns.n) if columns.is_moderate else None
        )
        return errors if errors is None or weights is None else errors * weights.mean()

    def _descend(self, response: int, alphas: Array, gap: float) -> Any:
        target = np.ascontiguousarray(self.columns.targets[:, response])
        return descend_path(
            self.columns, target, alphas, self.spec.l1_ratio, self.spec.positive, gap
        )

    def _ridge(
        self, ridges: Array, targets: Array | None = None
    ) -> tuple[Array, str, int, int | None] | None:
        """A row of slopes for each target, the method's name, its steps, and any rank it found."""
        columns, rank = self.columns, None
        targets = columns.targets if targets is None else targets
        cells = columns.n * len(columns.norms)
        # Each step reads the entries twice for each target, and some 30 steps are usual.
        if (
            columns.is_sparse
            and self.iterates
            and (
                columns.n >= len(columns.norms)
                or columns.n**3 / 60 + columns.matrix.nnz**2 / len(columns.norms)
                > 20 * columns.matrix.nnz * len(ridges)
            )
        ):
            method = SparseRidge(columns, self.threads)
            rows = [
                method.solve(r, np.ascontiguousarray(y))
                for r, y in zip(ridges, targets.T, strict=True)
            ]
            if all(row is not None for row in rows):
                return np.array(rows), "cg", method.steps, None
            if columns.n >= len(columns.norms) or cells > MOST_DENSE_CELLS:
                return None
        slopes = np.empty((len(ridges), len(columns.norms)))
        for ridge in set(ridges.tolist()):
            own = ridges == ridge
            found = wide.wide_ridge(columns, ridge, targets[:, own])
            rank = None if ridge else columns.n - self.plan.intercept
            if found is None and columns.is_sparse and cells > MOST_DENSE_CELLS:
                return None
            if found is None and ridge:
                found = wide.hard_wide_ridge(columns, ridge, targets[:, own])
            elif found is None:
                precisions = np.full(len(columns.norms), self.plan.precisions.max())
                found, rank = wide.least_norm(columns, precisions)
                found = found[:, own]
            slopes[own] = found.T
        return slopes, "normal" if rank is None else "pinv", 0, rank

    def is_usable(self) -> bool:
        """False for numbers that only a summary's scaling can square; an error if none can be."""
        if not self.columns.is_moderate and len(self.columns.norms) > MAX_COLUMNS:
            raise DataError(
                "Some columns are larger than 1e60 or smaller than 1e-60, which a fit of over "
                f"{MAX_COLUMNS:,} columns cannot square. Change their units."
            )
        return self.columns.is_moderate


def _as_matrix(parts: list[Rows], plan: Plan) -> Rows:
    """The batches of a plain plan as one, whose values are X and the responses."""
    if len(parts) == 1 and len(parts[0].values) == 2 and parts[0].values[0].ndim == 2:
        return parts[0]
    if parts[0].is_sparse:
        from scipy.sparse import vstack

        values = (
            vstack([p.values[0] for p in parts], "csr"),
            np.concatenate([p.values[1] for p in parts]),
        )
    else:
        both = np.concatenate([side_by_side(part.values) for part in parts])
        values = both[:, : plan.n_predictors], both[:, plan.n_predictors :]
    weights, frequency = (
        _end_to_end([p.weights for p in parts]),
        _end_to_end([p.frequency for p in parts]),
    )
    numbers = np.concatenate([part.source_rows() for part in parts])
    return Rows(values, len(numbers), (), weights, frequency, positions=numbers)


def _end_to_end(arrays: list[Any]) -> Array | None:
    return None if arrays[0] is None else np.concatenate(arrays)


def _coded_rows(problem: Problem) -> tuple[Rows, tuple[Coding, Summary]]:
    """A formula's columns with every level, and its target, in the user's units."""
    from scipy import sparse

    purpose = "A fit without a summary"
    with design_matrix(problem, purpose, thorough=False, all_levels=True) as matrix:
        whole = joined(list(matrix.chunks))
    assert matrix.summary is not None
    coding, first = matrix.coding, int(matrix.intercept)
    stored = [np.zeros((whole.rows, 1)), whole.dense, np.zeros((whole.rows, 1)), whole.sparse]
    X = sparse.hstack([sparse.csr_array(part) for part in stored if part is not None], "csr")
    X = X[:, matrix.places[first:-1]] @ sparse.diags_array(
        np.ldexp(1.0, coding.exponents[first:-1])
    )
    X.sum_duplicates()
    rows = Rows(
        (X, np.ldexp(whole.target, coding.exponents[-1])), whole.rows, weights=whole.weights
    )
    if problem.passes.selection.frequency is not None:
        rows = replace(rows, frequency=rows.weights)
    return rows, (coding, matrix.summary)
