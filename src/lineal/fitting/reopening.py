"""Opens data for a model that has been fitted, whichever kind of data that was."""

import os
from dataclasses import replace
from typing import Any

from lineal.design import PerRow, Selection, read_weights
from lineal.errors import DataError, OptionError
from lineal.fitting.options import cluster_keys, given_indexes, read_running
from lineal.inference.vcov import Vcov
from lineal.model.record import ARRAY, Model
from lineal.passes import Feed
from lineal.passes.arrays import reopen_arrays


def open_new_rows(model: Model, data: Any, *, with_response: bool, selection: Selection) -> Feed:
    """Rows to predict or score. The fit's own weights and condition do not apply."""
    if _as_arrays(model, data) and with_response:
        data, weights = _split(data)
        if weights is not None:
            selection = replace(
                selection, weights=read_weights(weights, "weights"), indexes=given_indexes(weights)
            )
    return _open(model, data, selection, with_response, replay=False)


def open_fitted_rows(
    model: Model,
    data: Any,
    weights: Any = None,
    *,
    keys: tuple[PerRow, ...] = (),
    replay: bool = False,
    vcov: Vcov = "iid",
    joint: bool = False,
) -> Feed:
    """Rows chosen and weighted as the fit's were.

    `weights` is the array that the fit was given as weights or as frequency; a pair if both were.
    The rows carry the labels that `vcov` clusters by, after any other `keys`. With `joint`, they
    carry any instruments too.
    """
    if data is None:
        raise DataError("This needs rows, and a fit keeps none. Give them as data=.")
    if _as_arrays(model, data):
        data, third = _split(data)
        weights = third if weights is None else weights
    roles = [role for role in ("weights", "frequency") if getattr(model.selection, role) == ARRAY]
    if weights is not None and not roles:
        raise OptionError("The fit was not given an array of weights, so leave them out here too.")
    is_pair = isinstance(weights, tuple | list) and len(weights) == 2
    if roles and (weights is None or (len(roles) == 2 and not is_pair)):
        given = "(weights, frequency)" if len(roles) == 2 else "weights"
        form = f"(X, y, {given})" if model.plan.from_arrays else f"weights={given}"
        raise OptionError(
            f"The fit was given {' and '.join(roles)} as an array, which it does not keep. "
            f"Give it again, as {form}."
        )
    arrays = dict(zip(roles, weights if len(roles) == 2 else [weights], strict=False))
    given_again = {role: read_weights(array, role) for role, array in arrays.items()}
    indexes = given_indexes(arrays.get("weights"), arrays.get("frequency"), vcov)
    keys = (*keys, *cluster_keys(vcov))
    selection = replace(model.selection, keys=keys, indexes=indexes, **given_again)
    if joint and model.instrumented is not None:
        from lineal.passes.tables import reopen_table

        running = read_running(model.threads)
        return reopen_table(model.joint_plan, data, selection, running, replay=replay)
    return _open(model, data, selection, True, replay)


def _as_arrays(model: Model, data: Any) -> bool:
    """A model fitted on arrays also reads a file, whose columns are named like its terms."""
    is_file = isinstance(data, str | os.PathLike) or type(data).__module__.startswith(
        "lineal.sources"
    )
    return model.plan.from_arrays and not is_file


def _split(data: Any) -> tuple[tuple[Any, Any], Any]:
    if not isinstance(data, tuple) or len(data) not in (2, 3):
        raise DataError(
            "The model was fitted on arrays, and this needs the response too. Give the tuple "
            "(X, y), or (X, y, weights)."
        )
    return data[:2], data[2] if len(data) == 3 else None


def _open(model: Model, data: Any, selection: Selection, with_response: bool, replay: bool) -> Feed:
    plan, running = model.plan, read_running(model.threads)
    if _as_arrays(model, data):
        return reopen_arrays(plan, data if with_response else (data,), selection, running)
    from lineal.passes.tables import reopen_table

    levels = model.solution.coding.basis.levels
    return reopen_table(
        plan, data, selection, running, with_response=with_response, replay=replay, levels=levels
    )
