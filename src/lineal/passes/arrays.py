"""Opens arrays for a fit, or for a model that was fitted on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lineal.design import Selection, matrices
from lineal.design.plan import Plan, array_plan
from lineal.errors import DataError, OptionError
from lineal.formula import Expression
from lineal.passes.base import Running
from lineal.passes.feed import Feed
from lineal.support.alignment import compare_indexes, indexes_of
from lineal.support.messages import did_you_mean


def _feed(plan: Plan, arrays: tuple[Any, ...], selection: Selection, running: Running) -> Feed:
    """The passes over (X,) or (X, y). Arrays have no columns for the selection to name."""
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
    """The passes over X and y, whose terms have these `names`, or else X's own.

    With `several`, y may have a column for each of several responses.
    """
    if not isinstance(intercept, int | np.bool_) or intercept not in (0, 1):
        raise OptionError(
            f"intercept= must be True or False, not this {type(intercept).__name__}. Give other "
            "options by name, as in weights=w."
        )
    if selection.timeline is not None:
        raise OptionError(
            "time= and unit= name columns, and arrays have none. Give a table and a formula, or "
            "leave them out to take the rows as they come."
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
    labels = matrices.column_labels(X) or ()
    if labels == named or len(set(labels)) != width:
        labels = ()  # They are kept only to find a frame's columns again, where the terms cannot.
    plan = array_plan(named, bool(intercept), singles, responses, labels)
    compare_indexes(indexes_of({"X": X, "y": y}.items()) + selection.indexes)
    return _feed(plan, (matrix, response), selection, running)


def reopen_arrays(plan: Plan, data: Sequence[Any], selection: Selection, running: Running) -> Feed:
    """The passes over (X,) or (X, y) for a fitted plan. A frame's columns are found by name."""
    compare_indexes(indexes_of(zip("Xy", data, strict=False)) + selection.indexes)
    matrix = matrices.as_predictors(_in_order(data[0], plan), plan.n_predictors)
    responses = [matrices.as_response(y, matrix.shape[0]) for y in data[1:]]
    return _feed(plan, (matrix, *responses), selection, running)


def _in_order(X: Any, plan: Plan) -> Any:
    """X with its columns in the fit's order, if it has labels and the fit had them too."""
    names = plan.predictor_columns
    is_one_row = len(names) > 1 and indexes_of([("X", X)]) and X.ndim == 1  # a pandas series
    if is_one_row:
        X = X.to_frame().T
    given = matrices.column_labels(X)
    if given is None:
        return X
    position = {label: i for i, label in enumerate(given)}
    for known in (plan.dot, names):
        if known and all(label in position for label in known):
            if given == known and not isinstance(X, dict):
                return X
            if len(position) < len(given):
                raise DataError("Two columns of X have the same name. Give each its own.")
            return _columns_at(X, [position[label] for label in known])

    # Positions, which pandas gives a frame that has no labels, are not names. Nor are x0, x1, ...
    known = plan.dot or names
    positions = tuple(str(i) for i in range(len(names)))
    default_names = tuple(f"x{i}" for i in range(len(names)))
    is_by_position = known in (positions, default_names) or given == positions
    if isinstance(X, dict) or not is_by_position:
        absent = next((label for label in known if label not in position), "")
        raise DataError(
            f"There is no column {absent!r} in X.{did_you_mean(absent, given)} Give the "
            "columns that the model was fitted on."
        )
    return X


def _columns_at(X: Any, positions: list[int]) -> Any:
    """Those columns of a dict, or of a pandas, Arrow or Polars table."""
    if isinstance(X, dict):
        columns = list(X.values())
        chosen = matrices.as_numbers([columns[i] for i in positions], "X")
        return chosen.reshape(len(positions), -1).T
    if hasattr(X, "iloc"):
        return X.iloc[:, positions]
    return X.select(positions) if hasattr(X, "column_names") else X[:, positions]
