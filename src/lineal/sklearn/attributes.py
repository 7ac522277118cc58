"""Turns fits into the attributes that scikit-learn's estimators have."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from lineal.fitted import Fit
from lineal.kernels.arrays import Array
from lineal.sklearn.sample import Sample
from lineal.solvers.penalized.lasso import gap_at
from lineal.solvers.penalized.quadratic import quadratic_of
from lineal.solvers.solution import Solution


def record(estimator: Any, sample: Sample, fits: Sequence[Fit], flatten: bool = True) -> None:
    """Set ``fit_``, ``coef_`` and ``intercept_``. With `flatten`, one column of y gives one row."""
    for fit in fits:
        if not fit.solver.converged:
            warnings.warn(" ".join(fit.notes), ConvergenceWarning, stacklevel=3)
    coef = np.array([fit.coef for fit in fits], dtype=sample.X.dtype)
    single = sample.y.ndim == 1
    slopes = np.ascontiguousarray(coef[:, int(sample.intercept) :])
    estimator.coef_ = slopes[0] if single or (flatten and len(fits) == 1) else slopes
    estimator.intercept_ = 0.0
    if sample.intercept:
        estimator.intercept_ = coef[0, 0] if single else coef[:, 0].copy()
    estimator.fit_ = fits[0] if len(fits) == 1 else list(fits)


def fits_of(estimator: Any) -> list[Fit]:
    return estimator.fit_ if isinstance(estimator.fit_, list) else [estimator.fit_]


def record_descent(estimator: Any, fits: Sequence[Fit]) -> None:
    """Set ``n_iter_`` and ``dual_gap_``."""
    counts = [max(fit.solver.iterations, 1) for fit in fits]
    gaps = np.array([_duality_gap(fit._model.solution) for fit in fits])
    estimator.n_iter_, estimator.dual_gap_ = (
        (counts[0], gaps[0]) if len(fits) == 1 else (counts, gaps)
    )


def _duality_gap(solution: Solution) -> float:
    """On the scale of the objective. A closed form has none."""
    penalty, summary = solution.penalty, solution.summary
    if solution.info.name != "coordinate_descent" or penalty is None or summary is None:
        return 0.0
    quadratic = quadratic_of(summary, standardize=False)
    l1, l2, excess = quadratic.strengths(penalty.alpha, penalty.l1_ratio)
    powers = quadratic.unit_exponents - quadratic.exponent + excess
    theta = np.ldexp(solution.coef[quadratic.first :], powers)
    with np.errstate(over="ignore"):
        return float(
            np.ldexp(gap_at(quadratic, l1, l2, penalty.positive, theta), 2 * quadratic.exponent)
        )


def singular_values(solution: Solution) -> Array:
    """Those of the centred, weighted X, from the triangular factor that the fit made."""
    factorization, coding = solution.factorization, solution.coding
    assert factorization is not None
    first = int(coding.basis.plan.intercept)
    loadings = linalg.solve_triangular(
        factorization.mixes[first:, first:],
        np.diag(np.sqrt(factorization.norms * factorization.kept)[first:]),
        lower=True,
    )
    powers = coding.exponents[first:-1, None] + coding.basis.weight_exponent // 2
    return linalg.svdvals(np.ldexp(loadings, powers))[: solution.n]


def centred(sample: Sample) -> tuple[Any, Array]:
    """The weighted X less its means, as an operator; and those means."""
    X, weights = sample.X, np.ones(len(sample.y)) if sample.weights is None else sample.weights
    means, roots = X.T @ weights / weights.sum() * sample.intercept, np.sqrt(weights)
    operator = sparse.linalg.LinearOperator(
        X.shape,
        lambda b: roots * (X @ b - means @ b),
        lambda r: X.T @ (roots * r) - means * (roots @ r),
        dtype=np.float64,
    )
    return operator, means


def shorten(estimator: Any, sample: Sample) -> None:
    """Make ``coef_`` the shortest with its fitted values. lsmr's is so only in scaled columns."""
    operator, means = centred(sample)
    rows, changes = np.atleast_2d(estimator.coef_), []
    for coef in rows:
        given = coef.astype(np.float64)
        found = sparse.linalg.lsqr(operator, operator @ given, atol=1e-14, btol=1e-14, conlim=0)[0]
        changes.append(means @ (given - found))
        coef[:] = found
    if sample.intercept:
        estimator.intercept_ += np.reshape(changes, np.shape(estimator.intercept_)).astype(
            rows.dtype
        )
