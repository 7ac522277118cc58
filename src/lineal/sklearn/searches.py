"""The estimators that choose their penalty by cross-validation."""

from __future__ import annotations  # so that help() shows each type by its short name

import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.metadata_routing import process_routing

from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.sklearn.base import DescentEstimator, Estimator
from lineal.sklearn.input_checks import check_not_boolean, read_training_data
from lineal.sklearn.paths import alpha_grid, checked_alphas
from lineal.sklearn.spelling import as_parameter
from lineal.sklearn.splitters import folds_of
from lineal.sklearn.training_data import TrainingData
from lineal.solvers.check import path_note
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.alphas import Sizes
from lineal.solvers.routing.driver import Goal
from lineal.solvers.routing.held_out import HeldOut, held_out, leave_one_out
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.paths import goes_by_rows
from lineal.solvers.routing.router import Aim
from lineal.support.messages import spell


class _NetSearch(DescentEstimator):
    """What the searches for the lasso and the elastic net share."""

    alphas: Any
    cv: Any
    eps: float
    positive: bool
    n_alphas = "deprecated"
    """scikit-learn before 1.9 looks for this, even in a pickle made by a later one."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the splitter, when scikit-learn's metadata routing is on."""
        check_not_boolean(self.cv)
        data = read_training_data(self, X, self._one_target(y), sample_weight)
        ratios = np.ravel(getattr(self, "l1_ratio", 1.0)).tolist()
        specs = [PenaltySpec(float(ratio), positive=bool(self.positive)) for ratio in ratios]
        with data.checking():
            whole = _held_if_quicker(data, PenaltySpec(l1_ratio=1.0))
            splitter_params = _splitter_params(self, sample_weight, params)
            folds = folds_of(data, whole, self.cv, **splitter_params)
            sizes = Sizes.of(data.task, specs[0], by_rows=whole is not None)
            grids = np.array(
                [alpha_grid(sizes, ratio, self.eps, self.alphas, self.n_alphas) for ratio in ratios]
            )
            paths = list(zip(specs, grids, strict=True))
            scores = [[held_out(fold, spec, grid, whole) for spec, grid in paths] for fold in folds]
        _warn_unless_converged([score for of_fold in scores for score in of_fold])

        # Its axes are the fold, the ratio and the alpha.
        errors = np.array([list(map(_mean_squared_errors, of_fold)) for of_fold in scores])
        best_ratio, best_alpha = np.unravel_index(errors.mean(axis=0).argmin(), grids.shape)
        self.alpha_ = grids[best_ratio, best_alpha]
        self.mse_path_ = np.squeeze(errors.transpose(1, 2, 0))
        has_one_grid = len(ratios) == 1 or np.ndim(self.alphas) > 0
        self.alphas_ = grids[0] if has_one_grid else grids
        if isinstance(self, linear_model.ElasticNetCV):
            self.l1_ratio_ = ratios[best_ratio]
        self._solve(data, Goal(specs[best_ratio], np.array([self.alpha_])))
        return self

    def _one_target(self, y: Any) -> Any:
        """y with one dimension. As in scikit-learn, a column gets a warning, and more a refusal."""
        if y is None:
            return None
        y = np.asarray(y)
        if y.ndim <= 1:
            return y
        if y.shape[1] > 1:
            name = type(self).__name__
            raise DataError(f"For multi-task outputs, use scikit-learn's MultiTask{name}.")
        return column_or_1d(y, warn=True)


class ElasticNetCV(_NetSearch, linear_model.ElasticNetCV):  # type: ignore[misc]
    """`ElasticNet`, with the alpha, and among several the `l1_ratio`, of least error.

    >>> ElasticNetCV(l1_ratio=[0.5, 1], cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).l1_ratio_
    1.0
    """


class LassoCV(_NetSearch, linear_model.LassoCV):  # type: ignore[misc]
    """`Lasso`, with the alpha of least error. Folds that part the rows cost one pass in all.

    >>> model = LassoCV(cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> round(float(model.alpha_), 4), model.coef_
    (0.0025, array([1.998]))
    """


class RidgeCV(Estimator, linear_model.RidgeCV):  # type: ignore[misc]
    """`Ridge`, with the best of `alphas`: by leave-one-out error, or by R² over the splits of `cv`.

    >>> RidgeCV().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.1
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the splitter and the scorer, when metadata routing is on."""
        check_not_boolean(self.cv)
        data = read_training_data(self, X, y, sample_weight)
        alphas = checked_alphas(self.alphas, may_be_zero=self.cv is not None)
        is_routed = params or (self.cv is not None and get_config()["enable_metadata_routing"])
        parts = data.parts(Aim.RIDGE)
        has_chosen = False
        with data.checking():
            if self.scoring is not None or self.store_cv_results or is_routed:
                assert_all_finite(data.X, input_name="X")
            elif self.cv is None:
                has_chosen = self._by_leaving_one_out(parts, alphas)
            elif not self.alpha_per_target:
                has_chosen = self._by_folds(parts, alphas)
        if not has_chosen:
            # What needs each row's prediction, or an SVD of the rows, is scikit-learn's to choose.
            super().fit(X, y, sample_weight=sample_weight, **params)
        strengths = np.full(data.targets.shape[1], self.alpha_, np.float64) / data.total_weight
        self._solve(data, Goal(alphas=strengths), parts)
        return self

    def _by_leaving_one_out(self, parts: list[TrainingData], alphas: Array) -> bool:
        """Sets the alpha of least leave-one-out error, and its score. False if it cannot."""
        of_parts = []
        for part in parts:
            squares = leave_one_out(part.task, alphas / part.total_weight)
            if squares is None:
                return False
            of_parts.append(squares / len(part.y))
        errors = np.concatenate(of_parts)  # a row for each target, and a column for each alpha
        if self.alpha_per_target and len(errors) > 1:
            self.alpha_ = alphas[errors.argmin(axis=1)]
            self.best_score_ = -errors.min(axis=1)
        else:
            means = errors.mean(axis=0)
            self.alpha_ = float(alphas[means.argmin()])
            self.best_score_ = -means.min()
        return True

    def _by_folds(self, parts: list[TrainingData], alphas: Array) -> bool:
        """Sets the alpha of greatest mean R² over the folds, and that score. False if it cannot."""
        cv = self.cv
        if len(parts) > 1:  # A splitter that shuffles must give every part the same folds.
            cv = list(check_cv(cv).split(parts[0].X, parts[0].y))
        scores = []
        for part in parts:
            whole = _held_if_quicker(part, PenaltySpec())
            folds = folds_of(part, whole, cv)
            if min(folds.sizes.values()) < 2:
                return False  # R² is undefined on one row, and scikit-learn has its way to say so.
            for fold in folds:
                for k in range(part.task.responses):
                    scores.append(held_out(fold, PenaltySpec(), alphas, whole, True, response=k))
        _warn_unless_converged(scores)
        means = np.mean(list(map(_r2, scores)), axis=0)
        self.alpha_ = alphas[means.argmax()]
        self.best_score_ = means.max()
        return True


def _held_if_quicker(data: TrainingData, spec: PenaltySpec) -> HeldRows | None:
    """The rows, if a search is to work on them and not on summaries."""
    return data.task.held(standardize=False) if goes_by_rows(data.task, spec) else None


def _mean_squared_errors(score: HeldOut) -> Array:
    return np.ldexp(score.errors, 2 * score.exponent)


def _r2(score: HeldOut) -> Array:
    """R² at each alpha. As in scikit-learn, a constant target scores 1 if it is met, or else 0."""
    mse = _mean_squared_errors(score)
    if score.variance > 0:
        return 1 - mse / score.variance
    return 1 - (mse > 0)


def _warn_unless_converged(scores: list[HeldOut]) -> None:
    if not all(score.converged for score in scores):
        text = spell(path_note("cross-validation").text, as_parameter)
        warnings.warn(text, ConvergenceWarning, stacklevel=3)


def _splitter_params(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Any:
    """Those arguments of ``fit`` that scikit-learn's metadata routing sends to the splitter."""
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", sample_weight=sample_weight, **params)
        return routed.splitter.split
    if params:
        raise OptionError(
            f"fit was given {', '.join(params)}, which is only supported if metadata routing is "
            "on. Call sklearn.set_config(enable_metadata_routing=True)."
        )
    return {}
