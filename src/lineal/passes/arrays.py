"""Opens arrays for a fit, or for a model that was fitted on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lineal.design import Selection, matrices
from lineal.design.plan import Plan, array_plan
from lineal.errors import DataError, OptionError
from lineal.formula import Expression
from lineal.messages import did_you_mean
from lineal.passes.base import Running
from lineal.passes.feed import Feed


def _feed(plan: Plan, arrays: tuple[Any, ...], selection: Selection, running: Running) -> Feed:
    for given in (selection.weights, selection.frequency, *selection.keys):
        if isinstance(given, Expression):
            raise OptionError(
                f"{given.text!r} names a column, but the data is arrays. Give weights and "
                "labels as arrays too, with one entry for each row."
            )
    held = matrices.Matrices(plan, selection, arrays)
    return Feed(plan, selection, running, held.batches, matrices=held)


def open_arrays(
    X: Any,
    y: Any,
    intercept: bool,
    names: Sequence[str] | None,
    selection: Selection,
    running: Running,
    several: bool = False,
) -> Feed:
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
    return _feed(plan, (matrix, response), selection, running)


def reopen_arrays(plan: Plan, data: Sequence[Any], selection: Selection, running: Running) -> Feed:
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
    return _feed(plan, (matrix, *responses), selection, running)
