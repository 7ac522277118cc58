"""The estimators whose penalty is given."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model

from lineal.errors import DataError, OptionError, UnavailableError
from lineal.fitted import Fit
from lineal.fitting.combining import summary_of, summary_problem
from lineal.kernels import Array
from lineal.moments import merge
from lineal.sklearn import attributes
from lineal.sklearn.sample import Sample, read_sample
from lineal.solvers import Solver
from lineal.solvers.auto import LeastNorm
from lineal.solvers.direct.spectrum import singular_values, singular_values_of_rows
from lineal.solvers.penalized.solver import Penalized
from lineal.solvers.penalized.tuning import PenaltySpec


class OnArrays:
    """lineal reads NumPy and SciPy arrays, dense or sparse, whatever the other arguments."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags


class _Incremental(OnArrays):
    """What the two estimators with ``partial_fit`` share."""

    def _solver(self, target: int, total_weight: float) -> Solver:
        raise NotImplementedError

    def _record(self, sample: Sample, fits: list[Fit]) -> None:
        raise NotImplementedError

    def _check(self, sample: Sample) -> None:
        pass

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows, forgetting any earlier ones."""
        sample = read_sample(self, X, y, sample_weight)
        self._check(sample)
        problems = enumerate(sample.problems())
        self._record(
            sample, [sample.fit(p, self._solver(i, sample.total_weight)) for i, p in problems]
        )
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows. The result is that of one `fit` on all the rows so far, in any order."""
        earlier = attributes.fits_of(self) if hasattr(self, "fit_") else []
        if earlier and sample_weight is not None and not np.any(sample_weight):
            return self
        sample = read_sample(self, X, y, sample_weight, reset=not earlier)
        self._check(sample)
        _check_continuation(sample, earlier)
        fits = []
        for i, problem in enumerate(sample.problems()):
            with sample.checking():
                summary = problem.summary(extended=True)  # These rows cannot be read again.
            counts = problem.passes.row_counts
            if earlier:
                model = earlier[i]._model
                summary, counts = merge(summary_of(model), summary), model.row_counts + counts
            so_far = summary_problem(summary, sample.selection, counts, None)
            fits.append(sample.fit(so_far, self._solver(i, summary.weight)))
        self._record(sample, fits)
        return self


def _check_continuation(sample: Sample, earlier: list[Fit]) -> None:
    if sample.is_wide:
        raise UnavailableError(
            f"partial_fit adds summaries, which hold at most 5,000 columns, and X has "
            f"{sample.X.shape[1]:,}. Call fit with all the rows."
        )
    if earlier and len(earlier) != sample.targets.shape[1]:
        raise DataError(
            f"y has {sample.targets.shape[1]} columns, but the earlier rows had {len(earlier)}. "
            "Give the same targets, or call fit to start again."
        )
    if earlier and earlier[0]._model.plan.intercept != sample.intercept:
        raise OptionError("fit_intercept has changed since the earlier rows. Call fit to restart.")


class LinearRegression(_Incremental, linear_model.LinearRegression):  # type: ignore[misc]
    """Least squares. Where columns are redundant, the solution of least norm.

    >>> model = LinearRegression().fit([[1], [2]], [6, 11]).partial_fit([[3], [4]], [17, 21])
    >>> model.coef_, model.fit_.se.round(3)
    (array([5.1]), array([0.725, 0.265]))
    """

    rank_: int

    def _check(self, sample: Sample) -> None:
        # For dense X, scikit-learn cuts singular values off at tol, and lineal has its own rule.
        if getattr(self, "tol", 0) > 1e-6 and isinstance(sample.X, np.ndarray):
            raise OptionError(
                f"tol={self.tol} would discard directions that the data determines; lineal leaves "
                "out only what is redundant. Leave tol out, and use Ridge to damp weak directions."
            )

    def _solver(self, target: int, total_weight: float) -> Solver:
        return Penalized(0.0, PenaltySpec(0.0, positive=True)) if self.positive else LeastNorm()

    def _record(self, sample: Sample, fits: list[Fit]) -> None:
        attributes.record(self, sample, fits, flatten=False)
        self._singular = None
        if hasattr(self, "rank_"):
            del self.rank_
        if fits[0].rank is not None:
            self.rank_ = fits[0].rank - sample.intercept
        elif isinstance(sample.X, np.ndarray) and not self.positive:
            found = singular_values_of_rows(sample.X, sample.weights, sample.intercept)
            self._singular, self.rank_ = found

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X, computed when they are asked for."""
        if not hasattr(self, "rank_"):
            raise AttributeError("singular_ needs a fit that found its rank.")
        if self._singular is not None:
            return self._singular
        return singular_values(attributes.fits_of(self)[0]._model.solution)


class Ridge(_Incremental, linear_model.Ridge):  # type: ignore[misc]
    """Minimises RSS + alpha ‖b‖², exactly, whichever `solver` is named.

    >>> Ridge(alpha=2).fit([[-1], [1]], [0, 4]).coef_
    array([1.])
    """

    def _check(self, sample: Sample) -> None:
        alphas, count = np.ravel(self.alpha), sample.targets.shape[1]
        if len(alphas) not in (1, count):
            raise OptionError(
                f"Number of targets and number of penalties do not correspond: y has {count} and "
                f"alpha has {len(alphas)}. Give one alpha, or one for each target."
            )

    def _solver(self, target: int, total_weight: float) -> Solver:
        alpha = float(np.ravel(self.alpha).take(target, mode="clip")) / total_weight
        return Penalized(alpha, PenaltySpec(0.0, positive=bool(self.positive)))

    def _record(self, sample: Sample, fits: list[Fit]) -> None:
        attributes.record(self, sample, fits)
        self.solver_ = fits[0].solver.name.replace("normal", "cholesky")
        self.n_iter_ = np.array([max(fit.solver.iterations, 1) for fit in fits])


class _Descent(OnArrays):
    """What the lasso and the elastic net share."""

    alpha: float
    l1_ratio: float
    positive: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to the exact minimum, which meets any `tol`."""
        sample = read_sample(self, X, y, sample_weight)
        spec = PenaltySpec(float(self.l1_ratio), positive=bool(self.positive))
        fits = [sample.fit(each, Penalized(float(self.alpha), spec)) for each in sample.problems()]
        attributes.record(self, sample, fits)
        attributes.record_descent(self, fits)
        return self


class ElasticNet(_Descent, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimises RSS / (2 Σw) + alpha (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2).

    >>> ElasticNet(alpha=1).fit([[-1], [1]], [0, 4]).coef_
    array([1.])
    """


class Lasso(_Descent, linear_model.Lasso):  # type: ignore[misc]
    """Minimises RSS / (2 Σw) + alpha ‖b‖₁.

    >>> Lasso(alpha=0.5).fit([[-1], [1]], [0, 4]).coef_
    array([1.5])
    """
