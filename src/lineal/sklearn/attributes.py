"""Turns fits into the attributes that scikit-learn's estimators have."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lineal.fitted import Fit
from lineal.sklearn.sample import Sample
from lineal.solvers.penalized.solver import duality_gap_of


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
    gaps = np.array([duality_gap_of(fit._model.solution) for fit in fits])
    estimator.n_iter_, estimator.dual_gap_ = (
        (counts[0], gaps[0]) if len(fits) == 1 else (counts, gaps)
    )
