"""Opens data for a model that has been fitted: its own rows again, or new ones."""

import os
from dataclasses import replace
from datetime import date, timedelta
from numbers import Real
from typing import Any

import numpy as np

from lineal.design import PerRow, Plan, Selection, read_weights
from lineal.errors import DataError, OptionError
from lineal.fitting.options import given_indexes, label_keys, read_running
from lineal.inference.covariances import estimator_for
from lineal.inference.vcov import Vcov
from lineal.model.record import ARRAY, Model
from lineal.passes import Feed
from lineal.passes.arrays import reopen_arrays

_NAMES_SHOWN = 4


def open_new_rows(
    model: Model, data: Any, *, with_response: bool, selection: Selection, with_groups: bool = True
) -> Feed:
    """Rows to predict or score. The fit's own weights and condition do not apply.

    Unless they come `with_groups`, they need not have the labels of any random terms.
    """
    if _as_arrays(model, data) and with_response:
        data, weights = _split(data)
        if weights is not None:
            selection = replace(
                selection, weights=read_weights(weights, "weights"), indexes=given_indexes(weights)
            )
    plan = model.plan if with_groups else without_groups(model.plan)
    return _open(model, plan, data, selection, with_response, replay=False)


def without_groups(plan: Plan) -> Plan:
    """The plan that reads all but the labels of the random terms."""
    if not plan.groupings:
        return plan
    plan = replace(plan, groupings=())
    read = {name for each in plan.expressions for name in each.columns}
    return replace(plan, columns=tuple(each for each in plan.columns if each.name in read))


def open_fitted_rows(
    model: Model,
    data: Any,
    weights: Any = None,
    *,
    keys: tuple[PerRow, ...] = (),
    replay: bool = False,
    vcov: Vcov = "iid",
    to_refit: bool = False,
) -> Feed:
    """Rows chosen and weighted as the fit's were.

    `weights` is the array that the fit was given as weights or as frequency; a pair if both were.
    The rows carry the labels that `vcov` needs, after any other `keys`. If they are `to_refit`,
    they have every column that the fit read, and not only those of the model's own terms.
    """
    if data is None:
        raise DataError("This needs rows, and a fit keeps none. Give them as data=.")
    if _as_arrays(model, data):
        data, third = _split(data)
        weights = third if weights is None else weights
    arrays = _arrays_given_again(model, weights)
    selection = replace(
        model.selection,
        keys=(*keys, *label_keys(vcov)),
        ordered=model.selection.ordered or estimator_for(vcov).needs_order,
        indexes=given_indexes(arrays.get("weights"), arrays.get("frequency"), vcov),
        **{role: read_weights(array, role) for role, array in arrays.items()},
    )
    if to_refit and model.reading_plan is not model.plan:
        from lineal.passes.tables import reopen_table

        running = read_running(model.threads)
        return reopen_table(model.reading_plan, data, selection, running, replay=replay)
    return _open(model, model.plan, data, selection, with_response=True, replay=replay)


def _arrays_given_again(model: Model, weights: Any) -> dict[str, Any]:
    """Under ``weights`` and ``frequency``, each that the fit had as an array and did not keep."""
    roles = [role for role in ("weights", "frequency") if getattr(model.selection, role) == ARRAY]
    if not roles:
        if weights is not None:
            raise OptionError(
                "The fit was not given an array of weights, so leave them out here too."
            )
        return {}
    needs_pair = len(roles) == 2
    is_pair = isinstance(weights, tuple | list) and len(weights) == 2
    if weights is None or (needs_pair and not is_pair):
        given = "(weights, frequency)" if needs_pair else "weights"
        form = f"(X, y, {given})" if model.plan.from_arrays else f"weights={given}"
        raise OptionError(
            f"The fit was given {' and '.join(roles)} as an array, which it does not keep. "
            f"Give it again, as {form}."
        )
    return dict(zip(roles, weights if needs_pair else [weights], strict=True))


def _as_arrays(model: Model, data: Any) -> bool:
    """Whether the data is arrays. A model fitted on those also reads a file, by its terms."""
    is_read = type(data).__module__.startswith("lineal.sources")  # without importing Polars
    return model.plan.from_arrays and not (is_read or isinstance(data, str | os.PathLike))


def _split(data: Any) -> tuple[tuple[Any, Any], Any]:
    """(X, y), and any weights that came after them."""
    if not isinstance(data, tuple) or len(data) not in (2, 3):
        raise DataError(
            "The model was fitted on arrays, and this needs the response too. Give the tuple "
            "(X, y), or (X, y, weights)."
        )
    return data[:2], data[2] if len(data) == 3 else None


def _are_bare_values(data: Any) -> bool:
    """Whether the data is a number or a date, or one column of those, and not a table."""
    if isinstance(data, list | tuple):
        data = next((value for value in data if value is not None), None)
    return isinstance(data, Real | date | timedelta | range | np.generic) or _is_column(data)


def _is_column(data: Any) -> bool:
    """An array or a series, unless its values are records, or it is a row that has labels."""
    if len(getattr(data, "shape", ())) != 1 or getattr(data.dtype, "names", None):
        return False
    return not (hasattr(data, "iloc") and any(isinstance(label, str) for label in data.index[:1]))


def _as_only_column(plan: Plan, values: Any, with_response: bool) -> dict[str, Any]:
    """Bare values as the table of a model's one predictor."""
    names = [column.name for column in plan.columns]
    if not with_response:
        names = list(plan.predictor_columns)
    if len(names) != 1:
        example = ", ".join(f"{name!r}: ..." for name in names[:_NAMES_SHOWN])
        raise DataError(
            f"Values without a name serve only for one column, and this needs {len(names):,}. "
            f"Give a table, or a dict such as {{{example}}}."
        )
    return {names[0]: values if np.ndim(values) else [values]}


def _open(
    model: Model, plan: Plan, data: Any, selection: Selection, with_response: bool, replay: bool
) -> Feed:
    running = read_running(model.threads)
    if _as_arrays(model, data):
        return reopen_arrays(plan, data if with_response else (data,), selection, running)
    from lineal.passes.tables import reopen_table

    if _are_bare_values(data):
        data = _as_only_column(plan, data, with_response)
    levels = model.solution.coding.basis.levels
    return reopen_table(
        plan, data, selection, running, with_response=with_response, replay=replay, levels=levels
    )
