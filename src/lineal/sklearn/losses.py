"""The estimators that minimise another loss than the square."""

from __future__ import annotations  # so that help() shows each type by its short name

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import column_or_1d

from lineal.errors import OptionError
from lineal.sklearn.base import Estimator, as_fit
from lineal.sklearn.input_checks import read_training_data
from lineal.sklearn.training_data import TrainingData
from lineal.solvers import Solution
from lineal.solvers.losses.blas_threads import one_blas_thread
from lineal.solvers.losses.options import Quantile
from lineal.solvers.losses.penalized import penalized_huber, penalized_quantile


class _OtherLoss(Estimator):
    """What the two share. Their ``fit_`` has the coefficients, and no standard errors."""

    def _read(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        data = read_training_data(self, X, y, sample_weight)
        assert_all_finite(data.X, input_name="X")
        assert_all_finite(data.y, input_name="y")
        return replace(data, y=column_or_1d(data.y, warn=True))

    def _keep(self, data: TrainingData, solution: Solution) -> None:
        if not solution.info.converged:
            warnings.warn("The fit did not reach its minimum.", ConvergenceWarning, stacklevel=3)
        self._parts = [as_fit(solution, data.selection, data.row_counts)]
        vars(self).pop("fit_", None)
        coef = np.nan_to_num(solution.coef)
        self.coef_ = coef[int(data.intercept) :]
        self.intercept_ = coef[0] if data.intercept else 0.0
        self.n_iter_ = max(solution.info.iterations, 1)


class HuberRegressor(_OtherLoss, linear_model.HuberRegressor):  # type: ignore[misc]
    """Minimises Σ w σ (1 + H(e / σ)) + alpha ‖b‖² over b and the scale σ, exactly.

    H(u) is u² up to `epsilon`, and then grows in a straight line. This scale is not that of
    ``lineal.fit(..., loss="huber")``, which has standard errors.

    >>> X = [[0], [1], [2], [3], [4], [5], [6]]
    >>> HuberRegressor().fit(X, [0.1, 0.9, 2.1, 30, 4.1, 4.9, 6.1]).coef_.round(2)
    array([1.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the exact minimum, which meets any `tol`."""
        if isinstance(self.epsilon, str) or not 1 <= self.epsilon < np.inf:
            raise OptionError(f"The 'epsilon' parameter must be 1 or more, not {self.epsilon!r}.")
        data = self._read(X, y, sample_weight)
        with data.checking(), one_blas_thread(data.X.shape[1]):
            solution, self.scale_ = penalized_huber(
                data.task.problem_of(0), float(self.epsilon), float(self.alpha)
            )
        self._keep(data, solution)
        residuals = data.y - data.X @ self.coef_ - self.intercept_
        self.outliers_ = abs(residuals) > self.scale_ * self.epsilon
        return self


class QuantileRegressor(_OtherLoss, linear_model.QuantileRegressor):  # type: ignore[misc]
    """Minimises Σ w ρ(e) / Σ w + alpha ‖b‖₁, exactly, whichever `solver` is named.

    As in scikit-learn, the default `alpha` is 1, which is a strong penalty.

    >>> QuantileRegressor(alpha=0).fit([[0], [1], [2], [3], [4]], [0, 1, 20, 3, 4]).coef_
    array([1.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an exact vertex."""
        q = Quantile(self.quantile).q
        data = self._read(X, y, sample_weight)
        with data.checking(), one_blas_thread(data.X.shape[1]):
            solution = penalized_quantile(data.task.problem_of(0), q, float(self.alpha))
        self._keep(data, solution)
        return self
