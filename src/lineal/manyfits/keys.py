"""The key columns: what frames call them, and which member has a new row's key."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Labels
from lineal.design.grouping import Grouping
from lineal.design.labels import as_text
from lineal.kernels import Array
from lineal.manyfits.collection import Collection

UNSEEN_KEY = -2
NO_KEY = -1
"""What stands for the member of a row whose key was never fitted, and of one that has no key."""


def key_names(given: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The `given` names, changed where they clash with other columns whose names are `taken`.

    >>> key_names(["shop", "status"], taken=["coef", "status"])
    ['shop', 'status_key']
    """
    names: list[str] = []
    for name in given:
        if name in taken:
            while name in (*taken, *given, *names):
                name += "_key"
        names.append(name)
    return names


class MatchedKeys(NamedTuple):
    """The members of a batch's rows, in two steps, so that each distinct key is handled once."""

    codes: Array
    """For each row, a position in `members`: -1 if the row has no key."""
    members: Array
    """For each distinct key, its member or `UNSEEN_KEY`; and last, `NO_KEY`."""


def match_keys(collection: Collection, keys: Sequence[Labels]) -> MatchedKeys:
    """Look up the key columns of some new rows among those that were fitted."""
    grouping = Grouping(len(keys))
    codes, groups = grouping.add(keys)
    new = {}
    known = {}
    for position, columns in enumerate(zip(grouping.keys(), collection.keys, strict=True)):
        new[f"key{position}"], known[f"key{position}"] = _in_one_type(*columns)
    known_members = pl.DataFrame(known).with_columns(member=collection.members)
    found = pl.DataFrame(new).join(known_members, on=list(new), how="left", maintain_order="left")
    members = found["member"].cast(pl.Int64).fill_null(UNSEEN_KEY).to_numpy()
    return MatchedKeys(codes, np.append(members[groups], NO_KEY))


def _in_one_type(new: pl.Series, known: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both columns, such that keys which mean the same are equal.

    A key may be a number or a date in one table, and its text in another.
    """
    if new.dtype == known.dtype:
        return new, known
    if new.dtype == pl.String:
        if known.dtype == pl.Boolean:
            return new.str.to_lowercase(), known.cast(pl.String)
        if known.dtype.is_numeric():
            return _respelled_as_numbers(new, known.dtype), as_text(known)
        if isinstance(known.dtype, pl.Datetime) and new.str.contains(r"^\d{4}-\d\d-\d\d").all():
            new = new.str.to_datetime(time_unit=known.dtype.time_unit, strict=False)
    if isinstance(known.dtype, pl.Datetime) and new.dtype in (pl.Date, pl.Datetime):
        unit = known.dtype.time_unit
        return _in_zone_of(known.dtype, new).dt.epoch(unit), known.dt.epoch(unit)
    if known.dtype == pl.Date and new.dtype == pl.Datetime:
        return new.dt.replace_time_zone(None).dt.epoch("us"), known.dt.epoch("us")
    if new.dtype.is_float() and known.dtype.is_float():  # one of them has only 7 digits
        return new.cast(pl.Float32), known.cast(pl.Float32)
    return as_text(new), as_text(known)


def _respelled_as_numbers(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Text such as "007" or "7.0", spelled as `as_text` spells that number in `dtype`."""
    if dtype.is_float():
        return as_text(text.cast(dtype, strict=False))
    exact = as_text(text.cast(pl.Int128, strict=False))  # a long identifier must keep its digits
    return exact.fill_null(as_text(text.cast(pl.Float64, strict=False)))


def _in_zone_of(fitted: pl.Datetime, times: pl.Series) -> pl.Series:
    """Dates, and times that have no zone, are read by the clock of the fitted keys."""
    if getattr(times.dtype, "time_zone", None):
        return times
    return times.cast(pl.Datetime(fitted.time_unit)).dt.replace_time_zone(
        fitted.time_zone, ambiguous="null", non_existent="null"
    )
