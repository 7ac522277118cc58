"""Opens arrays for a fit, or for a model that was fitted on arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from lineal.design import matrices
from lineal.design.plan import Plan, array_plan
from lineal.design.rows import Rows, Tally
from lineal.design.selection import Selection
from lineal.engine.feed import LocalFeed
from lineal.engine.options import Running
from lineal.errors import DataError, OptionError, did_you_mean
from lineal.formula import Expression
from lineal.moments.accumulate import UnusableRowsError

T = TypeVar("T")


class MatrixFeed(LocalFeed):
    def __init__(
        self, plan: Plan, arrays: tuple[Any, ...], selection: Selection, running: Running
    ) -> None:
        for given in (selection.weights, selection.frequency, *selection.keys):
            if isinstance(given, Expression):
                raise OptionError(
                    f"{given.text!r} names a column, but the data is arrays. Give weights and "
                    "labels as arrays too, with one entry for each row."
                )
        self._matrices = matrices.Matrices(plan, selection, arrays)
        super().__init__(plan, selection, running, self._matrices.batches)
        self.n_rows = self._matrices.n_rows
        self.nonzeros = getattr(arrays[0], "nnz", None)
        selection.check_length(self.n_rows)

    def in_place(self, work: Callable[[Rows], T], *, sparse: bool = True) -> T | None:
        rows = self._matrices.whole()
        screened_out = self.tally is not None and self.tally.used < self.tally.read
        if rows is None or screened_out or (rows.is_sparse and not sparse):
            return None
        try:
            result = work(rows)
        except UnusableRowsError:
            return None  # a fold finds those rows, and drops or refuses them
        self.finish(Tally(rows.count))
        return result


def open_arrays(
    X: Any,
    y: Any,
    intercept: bool,
    names: Sequence[str] | None,
    selection: Selection,
    running: Running,
    several: bool = False,
) -> MatrixFeed:
    """With `several`, y may have a column for each of several responses."""
    if not isinstance(intercept, int | np.bool_) or intercept not in (0, 1):
        raise OptionError(
            f"intercept= must be True or False, not this {type(intercept).__name__}. Give other "
            "options by name, as in weights=w."
        )
    matrix = matrices.as_predictors(X)
    rows, width = matrix.shape
    response = matrices.as_response(y, rows, several)
    if not width and not intercept:
        raise DataError("X has no columns, and there is no intercept, so there is nothing to fit.")
    singles: bool | tuple[bool, ...] = matrix.dtype.char in "ef"
    if hasattr(X, "columns"):
        names = matrices.column_names(X) if names is None else names
        singles = matrices.single_columns(X) or singles
    named = width if names is None else matrices.checked_names(names, width, intercept)
    responses = tuple(f"y{i}" for i in range(response.shape[1])) if response.ndim == 2 else ("y",)
    plan = array_plan(named, bool(intercept), singles, responses)
    return MatrixFeed(plan, (matrix, response), selection, running)


def reopen_arrays(
    plan: Plan, data: Sequence[Any], selection: Selection, running: Running
) -> MatrixFeed:
    """`data` is (X,) or (X, y). A frame's columns are found by name if the model's had names."""
    X, names = data[0], plan.predictor_columns
    given = tuple(X) if isinstance(X, dict) else matrices.column_names(X)
    if given is not None and given != names:
        absent = sorted(set(names) - set(given))
        if absent and (isinstance(X, dict) or names != tuple(f"x{i}" for i in range(len(names)))):
            raise DataError(
                f"There is no column {absent[0]!r} in X.{did_you_mean(absent[0], given)} Give the "
                "columns that the model was fitted on."
            )
        if not absent and not isinstance(X, dict):
            X = X.select(names) if hasattr(X, "column_names") else X[list(names)]
    if isinstance(X, dict):
        X = matrices.as_numbers([X[name] for name in names], "X").reshape(len(names), -1).T
    matrix = matrices.as_predictors(X, len(names))
    responses = [matrices.as_response(y, matrix.shape[0]) for y in data[1:]]
    return MatrixFeed(plan, (matrix, *responses), selection, running)
