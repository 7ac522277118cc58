"""Sorts a batch's rows into those to use, those to leave out and count, and those to refuse."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from lineal.design.plan import Plan
from lineal.design.rows import Evaluated, RowCounts, Rows
from lineal.design.selection import Selection
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.support.messages import advice, option

_LEAVE_OUT = "leave such rows out with " + option("where")
_DOMAINS = {
    "cut": "cut needs values above its first break and up to its last, which may be -inf and inf",
    "date": "date reads 1960-01, Jan 1960, 1960Q1 or 196001, and a serial number from its origin, "
    'as in date(x, origin="1899-12-30") for Excel',
    **dict.fromkeys(
        ("log", "log1p", "log2", "log10", "sqrt"),
        "log needs values above 0, and sqrt values of 0 or more",
    ),
}
"""For each function that is not defined everywhere, what a message says that it needs."""


class UnusableRowsError(DataError):
    """Rows that were not screened hold NaN, an infinity, or a weight that is not positive."""


def screen(batch: Evaluated, plan: Plan, selection: Selection) -> tuple[Rows, RowCounts]:
    """The usable rows, with their weights and repeat counts multiplied together."""
    rows = batch.rows
    size = rows.count
    named = {"weight": rows.weights, "frequency": rows.frequency}
    given = {name: array for name, array in named.items() if array is not None}
    if len(given) == 2:
        rows = replace(rows, weights=given["weight"] * given["frequency"])
    elif rows.frequency is not None:
        rows = replace(rows, weights=rows.frequency)
    unusable = incomplete(rows)
    if unusable is None and batch.condition is None and not given:
        return rows, RowCounts(size)

    if unusable is None:
        unusable = np.zeros(size, dtype=bool)
    wanted = np.ones(size, dtype=bool)
    if batch.condition is not None:
        wanted = batch.condition != 0
        unusable |= np.isnan(batch.condition)
    excluded = size - np.count_nonzero(wanted)
    for name, array in given.items():
        check_weights(name, array, wanted, batch)
        unusable |= np.isnan(array)
    for array in given.values():
        wanted &= array != 0
    weightless = size - excluded - np.count_nonzero(wanted)
    dropped = np.flatnonzero(wanted & unusable)
    missing = _count_missing(dropped, batch, plan, selection) if len(dropped) else {}
    counts = RowCounts(
        read=size,
        excluded=int(excluded),
        weightless=int(weightless),
        dropped=len(dropped),
        missing=missing,
    )
    if counts.used < size:
        rows = rows.take(np.flatnonzero(wanted & ~unusable))
    return rows, counts


def only_numbers_need_screening(batch: Evaluated) -> bool:
    """Whether every row is usable if its numbers are finite and its weight is positive."""
    rows = batch.rows
    unlabelled = any(labels.codes.min() < 0 for labels in rows.labels)
    return batch.condition is None and rows.frequency is None and not unlabelled


def incomplete(rows: Rows) -> Array | None:
    """Which rows lack a label or a finite number; None if no row does."""
    masks = [_not_finite(array) for array in rows.values]
    masks += [labels.codes < 0 for labels in rows.labels]
    found = [mask for mask in masks if mask is not None and mask.any()]
    return reduce(np.ndarray.__or__, found) if found else None


def _not_finite(array: Any) -> Array | None:
    """Which rows of a dense or CSR array hold NaN or an infinity; None if none can."""
    if array.dtype.kind != "f":
        return None
    if not isinstance(array, np.ndarray):
        mask = np.zeros(array.shape[0], dtype=bool)
        entries = np.flatnonzero(~np.isfinite(array.data))
        mask[np.searchsorted(array.indptr, entries, side="right") - 1] = True
        return mask
    finite = np.isfinite(array)
    if finite.all():
        return None
    return ~finite if array.ndim == 1 else np.asarray(~finite.all(axis=1))


def check_weights(name: str, array: Array, wanted: Any, batch: Evaluated) -> None:
    """Refuse a weight or a repeat count that cannot be, in a row that is `wanted`."""
    wrong = (array < 0) | (array == np.inf)
    rule = "Weights must be finite, and 0 or more"
    remedies = ["correct it", _LEAVE_OUT]
    if name == "frequency":
        wrong |= np.floor(array) < array
        rule = "Repeat counts must be whole numbers, 0 or more"
        remedies.append("give other weights as " + option("weights"))
    wrong = wrong & wanted
    if not wrong.any():
        return
    row = int(wrong.argmax())
    value = array[row]
    fault = "negative" if value < 0 else "infinite" if np.isinf(value) else "fractional"
    raise DataError(
        f"The {name} at {batch.locate(row)} is {fault} ({value:g}). {rule}. " + advice(*remedies)
    )


def _count_missing(
    dropped: Array, batch: Evaluated, plan: Plan, selection: Selection
) -> dict[str, int]:
    """How many of the `dropped` rows lack each column. One that lacks none is refused."""
    gaps = {name: mask for name, mask in batch.gaps(dropped).items() if mask.any()}
    explained = np.logical_or.reduce([np.zeros(len(dropped), dtype=bool), *gaps.values()])
    if not explained.all():
        raise _not_a_number(int(dropped[explained.argmin()]), batch, plan, selection)
    if selection.missing == "error":
        name = next(name for name, mask in gaps.items() if mask[0])
        raise DataError(
            f"{name!r} is missing at {batch.locate(int(dropped[0]))}. "
            + advice("fill it in", "use " + option("missing", "drop") + " to leave such rows out")
        )
    return {name: int(np.count_nonzero(mask)) for name, mask in gaps.items()}


def _not_a_number(row: int, batch: Evaluated, plan: Plan, selection: Selection) -> DataError:
    """The error for a row that has all its inputs, but an infinite or undefined result."""
    one = batch.rows.take(slice(row, row + 1)).densified()
    values = [value for array in one.values for value in np.ravel(array)]
    splines = {spline.name: spline.expression for spline in plan.splines}
    faults = [
        (variable.name, variable.expression or splines.get(variable.name), value)
        for variable, value in zip(plan.variables, values, strict=False)
        if not np.isfinite(value)
    ]
    faults += [
        (category.name, category.expression, np.nan)
        for category, labels in zip(plan.categories, one.categories, strict=False)
        if labels.codes[0] < 0
    ]
    if faults:
        name, expression, value = faults[0]
        subject = repr(name)
        expressions = [expression] if expression else []
    else:
        subject = "a weight, label or condition"
        expressions = selection.expressions()
        value = np.nan
    called = {function for each in expressions for function in each.functions}
    cause = "infinite" if np.isinf(value) else "undefined"
    if rules := dict.fromkeys(rule for function, rule in _DOMAINS.items() if function in called):
        cause += ": " + "; ".join(rules)
    return DataError(
        f"At {batch.locate(row)}, {subject} is {cause}. " + advice("correct the value", _LEAVE_OUT)
    )
