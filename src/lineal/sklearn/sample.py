"""An estimator's X, y and weights: checked as scikit-learn does, and summarised once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import _check_sample_weight, validate_data

from lineal.design.plan import MAX_COLUMNS, Plan, array_plan
from lineal.design.rows import RowCounts, Rows
from lineal.design.selection import Selection, read_weights
from lineal.errors import DataError
from lineal.fitted import Fit
from lineal.fitting.options import read_running
from lineal.inference.covariance import Covariance
from lineal.kernels.arrays import Array
from lineal.linalg.precision import Summarizer
from lineal.model.record import assemble
from lineal.moments.summary import Summary
from lineal.passes.arrays import open_arrays
from lineal.passes.feed import Feed
from lineal.solvers.problem import Problem
from lineal.solvers.solution import Solution


@dataclass(frozen=True, eq=False)
class Sample:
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

    @cached_property
    def present(self) -> Array:
        """Which rows have some weight."""
        return np.ones(len(self.y), dtype=bool) if self.weights is None else self.weights > 0

    @property
    def is_wide(self) -> bool:
        return self.X.shape[1] > MAX_COLUMNS

    def open(self, y: Array) -> Feed:
        running = read_running(self.threads, progress=False)
        return open_arrays(self.X, y, self.intercept, self.names, self.selection, running, True)

    @cached_property
    def joint(self) -> Problem:
        """The problem that has every target."""
        return Problem(self.open(self.y), extended=False)

    @cached_property
    def plan(self) -> Plan:
        """The plan for any one target."""
        plan = self.joint.plan
        names, singles = plan.predictor_columns, (v.single for v in plan.variables)
        if len(plan.responses) == 1:
            return plan
        return array_plan(names, plan.intercept, tuple(singles)[: len(names)], ("y",))

    def problems(self) -> Iterator[Problem]:
        """One for each target. They share a pass, unless the targets far outnumber the columns."""
        count = self.targets.shape[1]
        if count == 1:
            yield self.joint
            return
        step = max(self.X.shape[1], 32)
        for start in range(0, count, step):
            shared = Problem(self.open(self.targets[:, start : start + step]), extended=False)
            for i in range(len(shared.plan.responses)):
                feed = self.open(self.targets[:, start + i])
                yield Problem(feed, summarize=partial(_target_summary, shared, i, feed.plan))

    def summaries(self, index: Array, extended: bool) -> list[Summary]:
        """For each target, the summary of the rows at `index`, all of which have some weight."""
        rows, plan = self._rows, self.joint.plan
        whole = Summarizer.of(self.joint.passes, extended)(rows, index)
        if len(plan.responses) == 1:
            return [whole]
        return [whole.for_response(i, self.plan) for i in range(len(plan.responses))]

    @cached_property
    def _rows(self) -> Rows:
        y = np.ascontiguousarray(self.y, dtype=np.float64)
        X = np.require(self.X, requirements="A") if isinstance(self.X, np.ndarray) else self.X
        return Rows((X, y), len(y), weights=self.selection.weights)

    @cached_property
    def row_counts(self) -> RowCounts:
        weightless = 0 if self.weights is None else int((self.weights == 0).sum())
        return RowCounts(len(self.y), weightless=weightless)

    def fit_of(self, solution: Solution, row_counts: RowCounts | None = None) -> Fit:
        """A fit whose warnings stay among its notes, since scikit-learn would be silent."""
        row_counts = row_counts or self.row_counts
        return Fit(assemble(solution, Covariance(), self.selection, row_counts))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A summary finds NaN and infinities at no cost; scikit-learn's own words then say so."""
        try:
            yield
        except DataError:
            assert_all_finite(self.X, input_name="X")
            raise


def _target_summary(shared: Problem, index: int, plan: Plan, extended: bool) -> Summary:
    return shared.summary(extended).for_response(index, plan)


def read_sample(estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> Sample:
    estimator._validate_params()
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        multi_output=True,
        y_numeric=True,
    )
    if not isinstance(y, np.ndarray):
        y = y.toarray()
    if not isinstance(X, np.ndarray) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if sample_weight is not None:
        sample_weight = _check_sample_weight(
            sample_weight, X, dtype=np.float64, ensure_non_negative=True
        )
        if not sample_weight.any():
            raise DataError("Every sample weight is zero. Give some rows a positive weight.")
    names = list(getattr(estimator, "feature_names_in_", ()))
    usable = names and len({"Intercept", *names}) > len(names)
    threads = read_running().threads
    jobs = getattr(estimator, "n_jobs", None)
    return Sample(
        X,
        y,
        sample_weight,
        bool(estimator.fit_intercept),
        names if usable else None,
        min(jobs, threads) if jobs and jobs > 0 else threads,
    )
