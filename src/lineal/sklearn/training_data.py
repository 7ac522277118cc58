"""An estimator's X, y and weights, as the task that the solvers take."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from lineal.design import MAX_COLUMNS, RowCounts, Rows, Selection, read_weights
from lineal.design.matrices import checked_sparse
from lineal.design.plan import array_plan
from lineal.errors import LinealError
from lineal.kernels import Array
from lineal.passes import Running
from lineal.passes.arrays import open_arrays
from lineal.sklearn.spelling import as_parameter
from lineal.solvers import Problem
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.router import Aim, Shape
from lineal.solvers.routing.task import ArrayTask
from lineal.support.messages import message_of, spell

_MOST_TARGETS = 512
"""Targets in one summary. It holds their products with each other too, which nothing needs."""


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The rows that an estimator is fitted to, and how it asks for them to be read."""

    X: Any
    """A float array, or a CSR or CSC matrix."""
    y: Array
    """With one dimension or two, as it was given."""
    weights: "Array | None"
    """One for each row, and none negative."""
    intercept: bool
    """Whether the model has one."""
    names: Sequence[str] | None
    """Those of X's columns, if it has names that can serve as the terms'."""
    threads: int
    """The most that a pass may use."""

    @property
    def targets(self) -> Array:
        """y, with a column for each target."""
        return self.y.reshape(len(self.y), -1)

    @cached_property
    def selection(self) -> Selection:
        return Selection(read_weights(self.weights, "sample_weight"), missing="error")

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def is_wide(self) -> bool:
        """Whether X has more columns than a summary holds."""
        return self.X.shape[1] > MAX_COLUMNS

    @cached_property
    def task(self) -> ArrayTask:
        """The task of fitting every target. It makes a summary or holds the rows, once asked."""
        rows, columns = self.X.shape
        shape = Shape(
            rows=rows,
            columns=columns,
            entries=None if isinstance(self.X, np.ndarray) else self.X.nnz,
            responses=self.targets.shape[1],
            coefficients_only=True,
        )
        # A copy, since a cycle through this object would keep the user's arrays alive.
        own = TrainingData(self.X, self.y, self.weights, self.intercept, self.names, self.threads)
        return ArrayTask(shape, own._problem, own._held_rows)

    def _problem(self) -> Problem:
        running = Running(self.threads, progress=False, hurried=True)
        opened = open_arrays(
            self.X, self.y, self.intercept, self.names, self.selection, running, several=True
        )
        return Problem(opened)

    def _held_rows(self, standardize: bool) -> HeldRows:
        """The rows of positive weight, for a route that works on X itself."""
        X = self.X if isinstance(self.X, np.ndarray) else checked_sparse(self.X)
        rows = Rows((X, self.y), len(self.y), weights=self.selection.weights)
        if self.row_counts.weightless:
            rows = rows.take(np.flatnonzero(self.selection.weights))
        responses = tuple(f"y{i}" for i in range(self.y.shape[1])) if self.y.ndim > 1 else ("y",)
        names = X.shape[1] if self.names is None else tuple(self.names)
        plan = array_plan(names, self.intercept, X.dtype == np.float32, responses)
        return HeldRows.of(plan, rows, standardize, self.threads)

    def parts(self, aim: Aim | None) -> list["TrainingData"]:
        """This data in parts with some targets each, if one summary of them all would be vast.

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
        """Puts an error that is raised inside it in scikit-learn's words.

        X and y are not searched for NaN beforehand, because making a summary finds that anyway.
        """
        try:
            yield
        except LinealError as error:
            assert_all_finite(self.X, input_name="X")
            assert_all_finite(self.y, input_name="y")
            error.args = (spell(message_of(error), as_parameter),)
            raise
