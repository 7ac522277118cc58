"""The estimators that choose their penalty by cross-validation."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.metadata_routing import process_routing

from lineal.design import MAX_COLUMNS
from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.moments import Summary
from lineal.sklearn import attributes
from lineal.sklearn.estimators import OnArrays
from lineal.sklearn.sample import read_sample
from lineal.sklearn.splits import folds_of
from lineal.solvers import Problem
from lineal.solvers.penalized.folds import Folds
from lineal.solvers.penalized.lasso import GAP
from lineal.solvers.penalized.leave_one_out import leave_one_out
from lineal.solvers.penalized.quadratic import quadratic_of
from lineal.solvers.penalized.solver import Penalized
from lineal.solvers.penalized.tuning import PenaltySpec, held_out, unconverged_note


class LassoCV(OnArrays, linear_model.LassoCV):  # type: ignore[misc]
    """`Lasso`, with the alpha of least error. Folds that part the rows cost one pass in all.

    >>> model = LassoCV(cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> round(float(model.alpha_), 4), model.coef_
    (0.0025, array([1.998]))
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the splitter, when scikit-learn's metadata routing is on."""
        if y is not None and np.ndim(y := np.asarray(y)) > 1:
            if y.shape[1] > 1:
                raise DataError("For multi-task outputs, use scikit-learn's MultiTaskLassoCV.")
            y = column_or_1d(y, warn=True)
        sample = read_sample(self, X, y, sample_weight)
        if sample.is_wide:
            raise DataError(
                f"X has {sample.X.shape[1]:,} columns, and the lasso takes at most "
                f"{MAX_COLUMNS:,}. Use fewer, or scikit-learn's LassoCV."
            )
        spec = PenaltySpec(1.0, positive=bool(self.positive))
        with sample.checking():
            folds = folds_of(sample, self.cv, **_splitter_params(self, sample_weight, params))
            self.alphas_ = self._alphas(folds.whole.summary())
            found = [held_out(fold, spec, self.alphas_) for fold in folds]
        if (gap := max(each.gap for each in found)) > GAP:
            text = unconverged_note(gap, "Some fits of the cross-validation").text
            warnings.warn(text, ConvergenceWarning, stacklevel=2)
        errors = np.array([np.ldexp(each.errors, 2 * each.exponent) for each in found])
        self.alpha_ = self.alphas_[errors.mean(axis=0).argmin()]
        self.mse_path_ = np.squeeze(errors.T)
        fits = [sample.fit(folds.whole, Penalized(float(self.alpha_), spec))]
        attributes.record(self, sample, fits)
        attributes.record_descent(self, fits)
        return self

    def _alphas(self, total: Summary) -> Array:
        """Falling, from the least alpha that leaves every coefficient 0 to `eps` times that."""
        alphas = self.alphas
        # Before scikit-learn 1.9 the count could be an argument of its own.
        if alphas is None or isinstance(alphas, str):
            alphas = getattr(self, "n_alphas", None)
            alphas = alphas if isinstance(alphas, numbers.Integral) else 100
        if not isinstance(alphas, numbers.Integral):
            return np.sort(_checked_alphas(alphas, may_be_zero=True))[::-1]
        quadratic = quadratic_of(total, standardize=False)
        products = np.ldexp(quadratic.cross[:-1], quadratic.unit_exponents + quadratic.exponent)
        top, least = (
            (products if self.positive else abs(products)).max(),
            np.finfo(float).resolution,
        )
        if top <= least:
            return np.full(int(alphas), least)
        return np.geomspace(top, top * self.eps, int(alphas))


class RidgeCV(OnArrays, linear_model.RidgeCV):  # type: ignore[misc]
    """`Ridge`, with the best of `alphas`: by leave-one-out error, or by R² over the splits of `cv`.

    >>> RidgeCV().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.1
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the splitter and the scorer, when metadata routing is on."""
        sample = read_sample(self, X, y, sample_weight)
        alphas = _checked_alphas(self.alphas, may_be_zero=self.cv is not None)
        special = self.scoring is not None or self.store_cv_results or params
        chosen, whole = False, sample.joint
        with sample.checking():
            if special or sample.is_wide:
                assert_all_finite(sample.X, input_name="X")
            elif self.cv is None:
                chosen = self._by_leaving_one_out(whole, alphas)
            elif not self.alpha_per_target and not get_config()["enable_metadata_routing"]:
                folds = folds_of(sample, self.cv)
                chosen, whole = self._by_folds(folds, alphas), folds.whole
        if not chosen:
            # What needs each row's prediction, or an SVD of the rows, is scikit-learn's to choose.
            super().fit(X, y, sample_weight=sample_weight, **params)
        fits = []
        for i, problem in enumerate([whole] if sample.y.ndim == 1 else sample.problems()):
            alpha = float(np.take(self.alpha_, i, mode="clip")) / sample.total_weight
            fits.append(sample.fit(problem, Penalized(alpha, PenaltySpec(0.0))))
        attributes.record(self, sample, fits)
        return self

    def _by_leaving_one_out(self, problem: Problem, alphas: Array) -> bool:
        if (errors := leave_one_out(problem, alphas)) is None:
            return False
        if self.alpha_per_target and len(errors) > 1:
            self.alpha_, self.best_score_ = alphas[errors.argmin(axis=1)], -errors.min(axis=1)
        else:
            means = errors.mean(axis=0)
            self.alpha_, self.best_score_ = float(alphas[means.argmin()]), -means.min()
        return True

    def _by_folds(self, folds: Folds, alphas: Array) -> bool:
        if min(folds.sizes.values()) < 2:
            return False  # R² is undefined on one row, and scikit-learn has its own way to say so.
        scores = []
        targets = range(len(folds.whole.plan.responses))
        for fold, target in ((fold, target) for fold in folds for target in targets):
            found = held_out(fold, PenaltySpec(0.0), alphas, summed=True, response=target)
            mse, variance = np.ldexp(found.errors, 2 * found.exponent), found.rows.response_variance
            # As in scikit-learn, a constant target scores 1 if it is met and otherwise 0.
            scores.append(1 - (mse / variance if variance > 0 else mse > 0))
        means = np.mean(scores, axis=0)
        self.alpha_, self.best_score_ = alphas[means.argmax()], means.max()
        return True


def _checked_alphas(given: Any, may_be_zero: bool) -> Array:
    alphas = np.asarray(given, dtype=np.float64).ravel()
    wrong = ~np.isfinite(alphas) | (alphas < 0 if may_be_zero else alphas <= 0)
    if not len(alphas):
        raise OptionError("alphas is empty. Give one or more.")
    if wrong.any():
        i = int(wrong.argmax())
        raise OptionError(
            f"alphas[{i}] == {alphas[i]}, must be {'>=' if may_be_zero else '>'} 0.0."
        )
    return alphas


def _splitter_params(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Any:
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", sample_weight=sample_weight, **params)
        return routed.splitter.split
    if params:
        raise OptionError(
            f"fit was given {', '.join(params)}, which is only supported if metadata routing is "
            "on. Call sklearn.set_config(enable_metadata_routing=True)."
        )
    return {}
