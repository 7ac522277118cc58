"""The estimators that choose their penalty by cross-validation."""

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
from lineal.messages import spell
from lineal.sklearn.base import Descent, Estimator
from lineal.sklearn.paths import alpha_grid, checked_alphas
from lineal.sklearn.sample import Sample, read_sample
from lineal.sklearn.spelling import as_parameter
from lineal.sklearn.splits import folds_of
from lineal.solvers.penalized.by_gram import ByGram
from lineal.solvers.penalized.by_rows import ByRows
from lineal.solvers.penalized.lasso import unconverged_note
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.tuning import Sizes, held_out


class _NetSearch(Descent):
    """What the searches for the lasso and the elastic net share."""

    alphas: Any
    cv: Any
    eps: float
    positive: bool
    n_alphas = "deprecated"
    """scikit-learn before 1.9 looks for this, even in a pickle made by a later one."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the splitter, when scikit-learn's metadata routing is on."""
        if y is not None and np.ndim(y := np.asarray(y)) > 1:
            if y.shape[1] > 1:
                name = type(self).__name__
                raise DataError(f"For multi-task outputs, use scikit-learn's MultiTask{name}.")
            y = column_or_1d(y, warn=True)
        sample = read_sample(self, X, y, sample_weight)
        ratios = np.ravel(getattr(self, "l1_ratio", 1.0)).tolist()
        specs = [PenaltySpec(float(ratio), positive=bool(self.positive)) for ratio in ratios]
        with sample.checking():
            rows = sample.by_rows(specs[0]) if sample.reason_for_rows(PenaltySpec(1.0)) else None
            folds = folds_of(sample, rows, self.cv, **_splitter_params(self, sample_weight, params))
            sizes = Sizes.of(rows or folds.whole.summary(), specs[0])
            wanted = self.alphas, self.n_alphas
            grids = np.array([alpha_grid(sizes, ratio, self.eps, *wanted) for ratio in ratios])
            pairs = list(zip(specs, grids, strict=True))
            found = [[held_out(fold, *pair, rows is not None) for pair in pairs] for fold in folds]
        if not all(each.converged for row in found for each in row):
            text = unconverged_note("Some fits of the cross-validation").text
            warnings.warn(spell(text, as_parameter), ConvergenceWarning, stacklevel=2)
        errors = np.array([[np.ldexp(e.errors, 2 * e.exponent) for e in row] for row in found])
        best = np.unravel_index(errors.mean(axis=0).argmin(), grids.shape)
        spec, self.alpha_ = specs[best[0]], grids[best]
        self.mse_path_ = np.squeeze(errors.transpose(1, 2, 0))
        self.alphas_ = grids[0] if len(ratios) == 1 or np.ndim(self.alphas) else grids
        if isinstance(self, linear_model.ElasticNetCV):
            self.l1_ratio_ = ratios[best[0]]
        if rows is not None:
            rows.spec = spec
        self._solve(sample, spec, np.array([self.alpha_]), [rows or ByGram(folds.whole, spec)])
        return self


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
        sample = read_sample(self, X, y, sample_weight)
        alphas, spec = checked_alphas(self.alphas, may_be_zero=self.cv is not None), PenaltySpec()
        routed = params or (self.cv is not None and get_config()["enable_metadata_routing"])
        chosen, parts = False, sample.parts(spec)
        with sample.checking():
            routes = [part.route(spec) for part in parts]
            if self.scoring is not None or self.store_cv_results or routed or None in routes:
                assert_all_finite(sample.X, input_name="X")
            elif self.cv is None:
                chosen = self._by_leaving_one_out(parts, routes, alphas)
            elif not self.alpha_per_target:
                chosen = self._by_folds(parts, routes, alphas)
        if not chosen:
            # What needs each row's prediction, or an SVD of the rows, is scikit-learn's to choose.
            super().fit(X, y, sample_weight=sample_weight, **params)
        strengths = np.full(sample.targets.shape[1], self.alpha_, np.float64) / sample.total_weight
        self._solve(sample, spec, strengths, routes)
        return self

    def _by_leaving_one_out(self, parts: list[Sample], routes: list[Any], alphas: Array) -> bool:
        found = []
        for part, route in zip(parts, routes, strict=True):
            if len(part.y) > part.X.shape[1] and isinstance(route, ByRows):
                route = None if part.is_wide else ByGram(part.joint, route.spec)
            found.append(route and route.leave_one_out(alphas / part.total_weight))
            if found[-1] is None:
                return False
            found[-1] *= part.row_counts.used / len(part.y) if isinstance(route, ByRows) else 1
        errors = np.concatenate(found)
        if self.alpha_per_target and len(errors) > 1:
            self.alpha_, self.best_score_ = alphas[errors.argmin(axis=1)], -errors.min(axis=1)
        else:
            means = errors.mean(axis=0)
            self.alpha_, self.best_score_ = float(alphas[means.argmin()]), -means.min()
        return True

    def _by_folds(self, parts: list[Sample], routes: list[Any], alphas: Array) -> bool:
        scores, cv = (
            [],
            list(check_cv(self.cv).split(parts[0].X, parts[0].y)) if len(parts) > 1 else self.cv,
        )
        for i, part in enumerate(parts):
            rows = routes[i] if isinstance(routes[i], ByRows) else None
            folds = folds_of(part, rows, cv)
            if min(folds.sizes.values()) < 2:
                return False  # R² is undefined on one row, and scikit-learn has its way to say so.
            routes[i] = rows or ByGram(folds.whole, PenaltySpec())
            for fold, target in ((f, k) for f in folds for k in range(part.targets.shape[1])):
                found = held_out(fold, PenaltySpec(), alphas, rows is not None, True, target)
                mse = np.ldexp(found.errors, 2 * found.exponent)
                # As in scikit-learn, a constant target scores 1 if it is met and otherwise 0.
                scores.append(1 - (mse / found.variance if found.variance > 0 else mse > 0))
        means = np.mean(scores, axis=0)
        self.alpha_, self.best_score_ = alphas[means.argmax()], means.max()
        return True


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
