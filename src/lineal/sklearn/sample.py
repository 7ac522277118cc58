"""An estimator's X, y and weights: checked as scikit-learn does, and summarised once."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, validate_data

from lineal.design import MAX_COLUMNS, RowCounts, Rows, Selection, read_weights
from lineal.design.matrices import checked_sparse
from lineal.design.plan import array_plan
from lineal.errors import DataError, LinealError, OptionError
from lineal.kernels import Array
from lineal.kernels.backend import usable_cores
from lineal.messages import message_of, spell
from lineal.passes import Running
from lineal.passes.arrays import open_arrays
from lineal.sklearn.spelling import as_parameter
from lineal.solvers import Problem
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.router import Aim, Shape
from lineal.solvers.routing.task import ArrayTask

_MOST_TARGETS = 512
_LIMITS = {"alpha": sys.float_info.max, "l1_ratio": 1, "eps": math.inf}
_FLOATS = {np.dtype(np.float64), np.dtype(np.float32)}


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that an estimator is fitted to, and how it asks for them to be read."""

    X: Any
    y: Array
    """With one dimension or two, as it was given."""
    weights: "Array | None"
    intercept: bool
    names: Sequence[str] | None
    threads: int

    @property
    def targets(self) -> Array:
        return self.y.reshape(len(self.y), -1)

    @cached_property
    def selection(self) -> Selection:
        return Selection(read_weights(self.weights, "sample_weight"), missing="error")

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def is_wide(self) -> bool:
        return self.X.shape[1] > MAX_COLUMNS

    @cached_property
    def task(self) -> ArrayTask:
        """The task that has every target."""
        rows, columns = self.X.shape
        shape = Shape(
            rows=rows,
            columns=columns,
            entries=None if isinstance(self.X, np.ndarray) else self.X.nnz,
            responses=self.targets.shape[1],
            coefficients_only=True,
        )
        # A copy, since a cycle through this sample would keep the user's arrays alive.
        own = Sample(self.X, self.y, self.weights, self.intercept, self.names, self.threads)
        return ArrayTask(shape, own._problem, own._held_rows)

    def _problem(self) -> Problem:
        running = Running(self.threads, progress=False, hurried=True)
        opened = open_arrays(
            self.X, self.y, self.intercept, self.names, self.selection, running, several=True
        )
        return Problem(opened)

    def _held_rows(self, standardize: bool) -> HeldRows:
        X = self.X if isinstance(self.X, np.ndarray) else checked_sparse(self.X)
        rows = Rows((X, self.y), len(self.y), weights=self.selection.weights)
        if self.row_counts.weightless:
            rows = rows.take(np.flatnonzero(self.selection.weights))
        responses = tuple(f"y{i}" for i in range(self.y.shape[1])) if self.y.ndim > 1 else ("y",)
        names = X.shape[1] if self.names is None else tuple(self.names)
        plan = array_plan(names, self.intercept, X.dtype == np.float32, responses)
        return HeldRows.of(plan, rows, standardize, self.threads)

    def parts(self, aim: Aim | None) -> list["Sample"]:
        """This sample; or some targets each, where one summary of them all would be vast.

        With no `aim`, the summaries are wanted whatever the shape.
        """
        count = self.targets.shape[1]
        if count <= _MOST_TARGETS or (aim and self.task.itinerary(aim).starts_on_rows):
            return [self]
        starts = range(0, count, _MOST_TARGETS)
        return [replace(self, y=self.y[:, start : start + _MOST_TARGETS]) for start in starts]

    @cached_property
    def row_counts(self) -> RowCounts:
        weightless = 0 if self.weights is None else int((self.weights == 0).sum())
        return RowCounts(len(self.y), weightless=weightless)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A summary finds NaN and infinities at no cost; scikit-learn's own words then say so."""
        try:
            yield
        except LinealError as error:
            assert_all_finite(self.X, input_name="X")
            assert_all_finite(self.y, input_name="y")
            error.args = (spell(message_of(error), as_parameter),)
            raise


def read_sample(estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> Sample:
    _check_parameters(estimator)
    if reset and _is_clean(X, y):  # scikit-learn's checks would take longer than a small fit.
        estimator.n_features_in_ = X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    else:
        X, y = validate_data(
            estimator, X, y, reset=reset, accept_sparse=("csr", "csc"), y_numeric=True,
            dtype=[np.float64, np.float32], ensure_all_finite=False, multi_output=True,
        )  # fmt: skip
    if not isinstance(y, np.ndarray):
        y = y.toarray()
    if sample_weight is not None:
        given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
        sample_weight = check_array(
            given, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if sample_weight.shape != (len(y),) or sample_weight.min() < 0:
            raise DataError(
                f"sample_weight has the shape {sample_weight.shape}, and the least value "
                f"{sample_weight.min():g}. Give {len(y):,} weights. Negative values are refused."
            )
        if not sample_weight.any():
            raise DataError("Every sample weight is zero. Give some rows a positive weight.")
    names = list(getattr(estimator, "feature_names_in_", ()))
    usable = names and len({"Intercept", *names}) > len(names)
    threads = usable_cores()
    if (jobs := getattr(estimator, "n_jobs", None)) and jobs > 0:
        threads = min(jobs, threads)
    intercept = bool(estimator.fit_intercept)
    return Sample(X, y, sample_weight, intercept, names if usable else None, threads)


def _is_clean(X: Any, y: Any) -> bool:
    is_matrix = type(X) is np.ndarray or getattr(X, "format", None) in ("csr", "csc")
    if not (is_matrix and type(y) is np.ndarray and X.ndim == 2 and y.ndim in (1, 2)):
        return False
    return {X.dtype, y.dtype} <= _FLOATS and X.shape[0] == len(y) and X.shape[1] * y.size > 0


def _check_parameters(estimator: Any) -> None:
    """Those that have an effect here."""
    for name, value in vars(estimator).items():
        if name in ("fit_intercept", "positive") and not isinstance(value, bool | np.bool_):
            raise OptionError(f"The {name!r} parameter must be True or False, not {value!r}.")
        if most := _LIMITS.get(name):
            values = [value] if type(value) is float else np.ravel(value).tolist()
            if not values or not all(isinstance(v, Real) and 0 <= float(v) <= most for v in values):
                span = "from 0 to 1" if most == 1 else "finite, and 0 or more"
                raise OptionError(f"The {name!r} parameter must be {span}, not {value!r}.")
