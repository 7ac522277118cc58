"""Ridge and least norm for fewer rows than columns, from the n × n products of the rows.

The answer is b = Xᵀa, where (XXᵀ + λI) a = y. That takes O(n²p), where a summary takes O(np² + p³).
"""

import numpy as np

from lineal.kernels import Array
from lineal.linalg.definite import Definite
from lineal.solvers.matrix.columns import Columns

_LEAST_CONDITION = 1e-9
"""Below this reciprocal condition number, refinement cannot be relied on."""


def wide_ridge(columns: Columns, ridge: float, targets: Array) -> Array | None:
    """A column of b for each target, by Cholesky and refinement. None if that is too inexact."""
    system, lengths = Definite(columns.row_products, ridge), columns.row_products.diagonal() + ridge
    greatest = np.linalg.norm(columns.row_products) + ridge  # or a little more
    condition = system.least and system.least * lengths.min() / greatest
    if condition < _LEAST_CONDITION:
        return None
    dual = system.solve(targets)
    coef = columns.transposed(dual)
    for _ in range(0 if condition > 1e-5 else 1 if condition > 1e-7 else 2):
        change = system.solve(targets - columns.times(coef) - ridge * dual)
        dual, coef = dual + change, coef + columns.transposed(change)
    return coef


def hard_wide_ridge(columns: Columns, ridge: float, targets: Array) -> Array:
    """Where the columns' sizes differ greatly: the (b, s) of least norm with Xb + √λ s = y."""
    stacked = np.vstack([_dense(columns).T, ridge**0.5 * np.eye(columns.n)])
    return shortest(stacked, targets)[: -columns.n]


def least_norm(columns: Columns, precisions: Array) -> tuple[Array, int]:
    """Where rows are redundant too: a column of b for each target, and the rank.

    The rank is that of the scaled columns, U S Vᵀ. Then Vᵀθ = S⁻¹Uᵀy holds every answer.
    """
    own, coef = np.flatnonzero(columns.norms), np.zeros((len(precisions), len(columns.totals)))
    norms = columns.norms[own]
    v, sizes, u = np.linalg.svd((_dense(columns)[:, own] / norms).T, full_matrices=False)
    levels = (columns.origin + columns.mean)[own] * columns.n**0.5 / norms
    noise = precisions[own] * np.hypot(1, levels)
    kept = sizes > np.maximum(np.linalg.norm(v * noise[:, None], axis=0), 1e-14 * sizes[:1])
    if kept.any():
        effects = u[kept] @ columns.targets / sizes[kept, None]
        coef[own] = shortest(v[:, kept] * norms[:, None], effects)
    return coef, int(kept.sum())


def spectrum(columns: Columns, least_ridge: float) -> tuple[Array, Array] | None:
    """The eigenpairs of XXᵀ, less the constant's; None if ridges so small need more."""
    values, vectors = np.linalg.eigh(columns.row_products)
    if values[0] + least_ridge <= 1e-8 * values[-1]:
        return None
    # The constant's vector may be mixed with others of its eigenvalue, so it is taken out of all.
    return values, vectors - np.multiply.outer(columns.root, columns.root @ vectors)


def wide_leave_one_out(columns: Columns, ridges: Array) -> Array | None:
    """The mean of w (r / (1 - h))² by target and ridge: aᵢ over (XXᵀ + λI)⁻¹ᵢᵢ is r / (1 - h)."""
    if (found := spectrum(columns, ridges.min())) is None:
        return None
    inverses, vectors = 1 / np.add.outer(found[0], ridges), found[1]
    duals = np.tensordot(vectors, (vectors.T @ columns.targets)[:, :, None] * inverses[:, None], 1)
    return np.square(duals / (np.square(vectors) @ inverses)[:, None]).mean(axis=0)


def _dense(columns: Columns) -> Array:
    matrix = columns.matrix.toarray() if columns.is_sparse else columns.matrix
    return matrix - np.multiply.outer(columns.root, columns.means)


def graded_qr(matrix: Array) -> tuple[Array, Array]:
    """Householder QR keeps the digits of small rows only if the large ones come first."""
    order = np.argsort(-abs(matrix).max(axis=1, initial=0), kind="stable")
    q, r = np.linalg.qr(matrix[order])
    return q[np.argsort(order)], r


def shortest(matrix: Array, values: Array) -> Array:
    """The b of least norm with matrixᵀ b = values."""
    q, r = graded_qr(matrix)
    return q @ np.linalg.solve(r.T, values)
