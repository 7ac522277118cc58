"""The estimators whose penalty is given."""

from __future__ import annotations  # so that help() shows each type by its short name

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from lineal.design import MAX_COLUMNS
from lineal.errors import DataError, OptionError, UnavailableError
from lineal.fitted import Fit
from lineal.fitting.combining import summary_of, summary_problem
from lineal.fitting.lazy import LazyModels
from lineal.kernels import Array
from lineal.moments import Summary, merge
from lineal.sklearn.base import DescentEstimator, Estimator, TargetFits, as_fit
from lineal.sklearn.input_checks import read_training_data
from lineal.sklearn.training_data import TrainingData
from lineal.solvers.direct.singular_values import singular_values
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.driver import Goal, one_solution
from lineal.solvers.routing.task import SummaryTask
from lineal.solvers.rows import spectrum
from lineal.support.messages import counted

_ADDED = "The fit was made by adding summaries."
_DEFAULT_TOL = 1e-6
"""That of scikit-learn's `LinearRegression`. A larger one asks for something that lineal lacks."""
_SOLVER_NAMES = {"normal": "cholesky", "cg": "sparse_cg"}
"""What scikit-learn calls lineal's methods, where it has another name."""


class _Incremental(Estimator):
    """What the two estimators with ``partial_fit`` share."""

    positive: bool

    def _alphas(self, data: TrainingData, total_weight: float) -> Array | None:
        """Checks the parameters, and gives each target's alpha on lineal's scale, or else None."""
        raise NotImplementedError

    def _fits(self) -> list[Fit]:
        return self.fit_ if isinstance(self.fit_, list) else [self.fit_]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows, forgetting any earlier ones."""
        data = read_training_data(self, X, y, sample_weight)
        spec = PenaltySpec(positive=bool(self.positive))
        parts = self._solve(data, Goal(spec, self._alphas(data, data.total_weight)))
        self._measure(data, parts[0])
        return self

    def _measure(self, data: TrainingData, first: TargetFits) -> None:
        """Sets the attributes that can be found only while the rows are at hand."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows. The result is that of one `fit` on all the rows so far, in any order."""
        earlier = self._fits() if hasattr(self, "coef_") else []
        if earlier and sample_weight is not None and not np.any(sample_weight):
            return self
        data = read_training_data(self, X, y, sample_weight, reset=not earlier)
        _check_continuation(data, earlier)
        summaries = _summary_of_each_target(data)
        counts = data.row_counts
        if earlier:
            earlier_summaries = (summary_of(fit._model) for fit in earlier)
            summaries = list(map(merge, earlier_summaries, summaries))
            counts = earlier[0]._model.row_counts + counts
        spec = PenaltySpec(positive=bool(self.positive))
        alphas = self._alphas(data, summaries[0].weight)
        fits: list[TargetFits] = []
        for k, summary in enumerate(summaries):
            task = SummaryTask(summary_problem(summary, data.selection, counts, None))
            goal = Goal(spec, None if alphas is None else alphas[k : k + 1])
            itinerary = task.itinerary(goal.aim)._replace(reason=_ADDED)
            fits.append(as_fit(one_solution(task, goal, itinerary), data.selection, counts))
        self._record(data, fits)
        return self


def _summary_of_each_target(data: TrainingData) -> list[Summary]:
    """The summaries are in extended precision, because these rows cannot be read again."""
    with data.checking():
        return [
            part.task.problem_of(k).summary(extended=True)
            for part in data.parts(aim=None)
            for k in range(part.task.responses)
        ]


def _check_continuation(data: TrainingData, earlier: list[Fit]) -> None:
    """Refuses rows that cannot be added to the `earlier` fits."""
    if data.is_wide:
        raise UnavailableError(
            f"partial_fit adds summaries, which hold at most 5,000 columns, and X has "
            f"{data.X.shape[1]:,}. Call fit with all the rows."
        )
    if earlier and len(earlier) != data.targets.shape[1]:
        raise DataError(
            f"y has {counted(data.targets.shape[1], 'column')}, but the earlier rows had "
            f"{len(earlier):,}. Give the same targets, or call fit to start again."
        )
    if earlier and earlier[0]._model.plan.intercept != data.intercept:
        raise OptionError("fit_intercept has changed since the earlier rows. Call fit to restart.")


class LinearRegression(_Incremental, linear_model.LinearRegression):  # type: ignore[misc]
    """Least squares. Where columns are redundant, the solution of least norm.

    >>> model = LinearRegression().fit([[1], [2]], [6, 11]).partial_fit([[3], [4]], [17, 21])
    >>> model.coef_, model.fit_.se.round(3)
    (array([5.1]), array([0.725, 0.265]))
    """

    _flattens = False

    def _alphas(self, data: TrainingData, total_weight: float) -> Array | None:
        # For dense X, scikit-learn cuts singular values off at tol, and lineal has its own rule.
        if getattr(self, "tol", 0) > _DEFAULT_TOL and isinstance(data.X, np.ndarray):
            raise OptionError(
                f"tol={self.tol} would discard directions that the data determines; lineal leaves "
                "out only what is redundant. Leave tol out, and use Ridge to damp weak directions."
            )
        self._singular: Array | None = None
        self.__dict__.pop("rank_", None)
        return np.zeros(data.targets.shape[1]) if self.positive else None

    def _measure(self, data: TrainingData, first: TargetFits) -> None:
        if self.positive or not isinstance(first, LazyModels):
            return
        solved = first.solved
        if solved.means is None:  # The quick route from the summary takes only a full rank.
            self.rank_ = self.n_features_in_
        elif solved.rank is not None:
            self.rank_ = solved.rank - data.intercept
            rows, columns = data.X.shape
            if columns > max(rows, MAX_COLUMNS):
                operator = data.task.held(standardize=False).operator
                self._singular = spectrum.singular_values(operator, self.rank_)

    @cached_property
    def rank_(self) -> int:
        """The rank of the centred X, found when it is asked for."""
        fit = self._fits()[0]
        if fit.rank is None:
            raise AttributeError("rank_ is not known for an X of so many columns.")
        return fit.rank - fit._model.plan.intercept

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X, computed when they are asked for."""
        if not hasattr(self, "rank_"):
            raise AttributeError("singular_ needs a fit that found its rank.")
        if self._singular is not None:
            return self._singular
        solution = self._fits()[0]._model.solution
        if solution.factorization is None:
            raise AttributeError("singular_ is not known for an X of so many rows and columns.")
        return singular_values(solution)


class Ridge(_Incremental, linear_model.Ridge):  # type: ignore[misc]
    """Minimises RSS + alpha ‖b‖², exactly, whichever `solver` is named.

    >>> Ridge(alpha=2).fit([[-1], [1]], [0, 4]).coef_
    array([1.])
    """

    def _alphas(self, data: TrainingData, total_weight: float) -> Array:
        alphas = np.ravel(self.alpha)
        count = data.targets.shape[1]
        if len(alphas) not in (1, count):
            raise OptionError(
                f"Number of targets and number of penalties do not correspond: y has {count} and "
                f"alpha has {len(alphas)}. Give one alpha, or one for each target."
            )
        return np.full(count, alphas, dtype=np.float64) / total_weight

    def _describe(self, method: str, steps: list[int], gaps: Array) -> None:
        self.solver_ = _SOLVER_NAMES.get(method, method)
        self.n_iter_ = np.array(steps)


class _Net(DescentEstimator):
    """What the lasso and the elastic net share."""

    alpha: float
    l1_ratio: float
    positive: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to the exact minimum, which meets any `tol`."""
        data = read_training_data(self, X, y, sample_weight)
        spec = PenaltySpec(float(self.l1_ratio), positive=bool(self.positive))
        self._solve(data, Goal(spec, np.full(data.targets.shape[1], float(self.alpha))))
        return self


class ElasticNet(_Net, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimises RSS / (2 Σw) + alpha (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2).

    >>> ElasticNet(alpha=1).fit([[-1], [1]], [0, 4]).coef_
    array([1.])
    """


class Lasso(_Net, linear_model.Lasso):  # type: ignore[misc]
    """Minimises RSS / (2 Σw) + alpha ‖b‖₁.

    >>> Lasso(alpha=0.5).fit([[-1], [1]], [0, 4]).coef_
    array([1.5])
    """
