"""The pseudo-inverse: of all least-squares answers, the one whose slopes have the least norm."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.design import MAX_COLUMNS
from lineal.errors import DataError
from lineal.kernels import Array, dd
from lineal.kernels.row_passes import read_dense, read_weights
from lineal.messages import Note, advice, listing, option
from lineal.solvers import Problem, Solution, SolverInfo, in_user_units
from lineal.solvers.direct.normal import least_squares
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.matrix.design_operator import DesignOperator, standardized

_MOST_SPARSE_CELLS = 100_000_000


@dataclass(frozen=True)
class Pinv:
    """For singular and wide designs. The norm is in the user's units, and the intercept is free."""

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        plan, info, rows = problem.plan, SolverInfo("pinv", self.reason), problem.passes.n_rows or 0
        if plan.from_arrays and plan.n_predictors > max(MAX_COLUMNS, rows):
            return _without_summary(problem, info)
        exact = least_squares(problem, info)
        return _of_least_norm(exact) if np.isnan(exact.coef).any() else exact


def _of_least_norm(exact: Solution) -> Solution:
    """With X_out = X_kept K, every answer is (b - K t, t) for the b that leaves X_out out."""
    factorization, coding = exact.factorization, exact.coding
    assert factorization is not None
    kept, first = factorization.kept, int(coding.basis.plan.intercept)
    relations = _relations(exact)
    tied = np.count_nonzero(relations, axis=1) > 0
    tied[:first] = False
    units = coding.coef_exponents
    slopes = np.ldexp(factorization.coef[kept], units[kept])[tied]
    k = np.ldexp(relations[tied], units[kept][tied, None] - units[~kept])
    if k.shape[1] <= k.shape[0]:
        q, r = _graded_qr(np.vstack([k, np.eye(k.shape[1])]))
        shared = np.linalg.solve(r, slopes @ q[: len(k)])
    else:
        shared = _shortest(np.vstack([np.eye(len(k)), k.T]), slopes)[len(k) :]
    shared = np.ldexp(shared, -units[~kept])

    coef = factorization.coef.copy()
    coef[kept], coef[~kept] = coef[kept] - relations @ shared, shared
    residual = dd.add(exact.residual, dd.promote(-shared @ factorization.remainders[~kept]))
    names = listing([coding.names[j] for j in np.flatnonzero(~factorization.estimable)])
    text = (
        f"The {coding.size:,} columns have rank {factorization.rank:,}, so the data does not "
        f"determine the coefficients of {names}. They are the set of least norm, which depends "
        "on their units, and have no standard errors. The fitted values, R², sigma, F and any "
        "other term's test are valid; a prediction is, if its row keeps the relations among those "
        "terms."
    )
    return replace(
        exact,
        coef=in_user_units(coding, coef),
        residual=residual,
        digits=None,
        notes=(Note(text), *exact.notes),
    )


def _relations(exact: Solution) -> Array:
    """K, less the entries that only fit the data's rounding, which units could magnify."""
    factorization, summary, matrix = exact.factorization, exact.summary, exact.coding.matrix
    assert factorization is not None and summary is not None
    kept, intercept = factorization.kept, summary.plan.intercept
    relations = -factorization.mixes[np.ix_(~kept, kept)].T
    sizes = abs(matrix.values[0]) * summary.norms[matrix.indices]
    lengths = np.add.reduceat(sizes * ((matrix.indices > 0) | (not intercept)), matrix.starts[:-1])
    floors = abs(factorization.remainders[~kept]) @ factorization.noise
    noise = abs(relations) * lengths[:-1][kept, None] <= floors / 10
    if intercept:
        noise[0] = False
        means = matrix.times(summary.sums)[0, :-1][kept] / summary.total_weight
        relations[0] += means @ (relations * noise)
    return relations * ~noise


def _graded_qr(matrix: Array) -> tuple[Array, Array]:
    """Householder QR keeps the digits of small rows only if the large ones come first."""
    order = np.argsort(-abs(matrix).max(axis=1, initial=0), kind="stable")
    q, r = np.linalg.qr(matrix[order])
    return q[np.argsort(order)], r


def _shortest(matrix: Array, values: Array) -> Array:
    """The b of least norm with matrixᵀ b = values."""
    q, r = _graded_qr(matrix)
    return q @ np.linalg.solve(r.T, values)


def _without_summary(problem: Problem, info: SolverInfo) -> Solution:
    """The rank is that of the scaled columns, U S Vᵀ. Then Vᵀθ = S⁻¹Uᵀy holds every answer."""
    cells = (problem.passes.n_rows or 0) * problem.plan.n_predictors
    if problem.passes.nonzeros is not None and cells > _MOST_SPARSE_CELLS:
        raise DataError(
            f"pinv would make all {cells:,} entries of this sparse X dense, and its limit is "
            f"{_MOST_SPARSE_CELLS:,}. " + advice("use " + option("solver", "lsmr"), "a small ridge")
        )
    with design_matrix(problem, "pinv") as matrix:
        design = standardized(matrix)
        own = 1 + np.flatnonzero(design.active[1:])
        columns, target = _scaled_rows(design, own)
        scale, theta = design.scaling.scale[own], np.zeros(len(design.means))
        v, sizes, u = np.linalg.svd(columns.T, full_matrices=False)
        precisions = np.zeros(len(theta))
        precisions[matrix.places[matrix.intercept :]] = problem.plan.precisions
        noise = precisions[own] * np.hypot(1, matrix.stats.mean[own] * scale)
        kept = sizes > np.maximum(np.linalg.norm(v * noise[:, None], axis=0), 1e-14 * sizes[:1])
        if kept.any():
            lengths = scale.min() / scale
            effects = u[kept] @ target / sizes[kept]
            theta[own] = lengths * _shortest(v[:, kept] * lengths[:, None], effects)
        solution = design.solution(theta, design.sweep(-theta, 1.0)[1], info)
    text = (
        f"The {matrix.coding.size:,} columns have rank {kept.sum() + matrix.intercept:,}, so the "
        "data does not determine the coefficients. They are the set of least norm, which depends "
        "on their units. Judge the fit on new rows, or use a penalty."
    )
    refusal = "There are more columns than rows, and more than a summary holds."
    return replace(solution, notes=(Note(text),), refusal=refusal)


def _scaled_rows(design: DesignOperator, own: Array) -> tuple[Array, Array]:
    scaling, parts = design.scaling, []
    for chunk in design.matrix.chunks:
        rows = read_dense(chunk, scaling)
        if chunk.sparse is not None:
            rows = np.hstack([rows, chunk.sparse.toarray() * scaling.scale[chunk.head :]])
        root = np.sqrt(read_weights(chunk, scaling))
        columns = (rows[:, own] + design.constants[own]) * root[:, None]
        parts.append((columns, rows[:, design.target] * root))
    columns, target = map(np.concatenate, zip(*parts, strict=True))
    return columns, target
