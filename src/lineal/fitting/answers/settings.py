"""Reads what the rows are to be set to: the values of ``at``, and the levels of a column."""

import datetime as dt
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Basis
from lineal.design.labels import as_text
from lineal.errors import OptionError
from lineal.inference.answers.averages import Average, Averager
from lineal.sources.names import fold, quote
from lineal.support.messages import did_you_mean, listing, option

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def find_name(name: Any, known: Iterable[str], role: str) -> str:
    """The model's spelling of a column that the option `role` names."""
    names = list(known)
    alike = [each for each in names if fold(each) == fold(str(name))]
    if name in names:
        return name
    if len(alike) == 1:
        return alike[0]
    raise OptionError(
        option(role) + f" names {quote(name)}, which is not a column that the model predicts from."
        f"{did_you_mean(str(name), names)} It uses "
        f"{listing(list(map(quote, names)), 12) or 'none'}."
    )


def read_at(at: Any, columns: Iterable[str]) -> dict[str, list[Any]]:
    """From each column to its values, of which one alone need not be in a list."""
    if at is not None and not isinstance(at, Mapping):
        raise OptionError(
            option("at") + ' takes a dict from a column to its value or values: {"x": [1, 2]}.'
        )
    found = {}
    for name, given in (at or {}).items():
        values = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
        if not values:
            raise OptionError(
                option("at") + f" gives no value for {quote(name)}. Give one or more."
            )
        found[find_name(name, columns, "at")] = values
    return found


def label_of(value: Any) -> str:
    """A value spelled as the level of a category is."""
    return value if isinstance(value, str) else as_text(pl.Series([value]))[0]


def bare_categories(basis: Basis, name: str) -> list[int]:
    """The categories whose labels are this column as it stands."""
    return [c for c, each in enumerate(basis.plan.categories) if each.expression.column == name]


def setting(averager: Averager, name: str, value: Any, dtype: pl.DataType) -> Average:
    """Every row with this value in the column."""
    basis = averager.basis
    users = averager.users[name]
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    bare = bare_categories(basis, name)
    is_level = bare and isinstance(value, str) and value in basis.levels[bare[0]]
    if is_level and not users.inputs and len(bare) == len(users.categories):
        # Nothing is computed from the column, so its value is not needed: only its level.
        return Average(levels={c: basis.levels[c].index(value) for c in bare})
    typed = _typed(name, value, dtype)
    label = as_text(typed)[0]
    if bare and label not in (levels := basis.levels[bare[0]]):
        raise OptionError(
            f"The fit never saw the level {quote(label)} of {name}.{did_you_mean(label, levels)} "
            f"Its levels are {listing(list(map(quote, levels)), 8)}."
        )
    return Average({name: typed}, {c: basis.levels[c].index(label) for c in bare})


def _typed(name: str, value: Any, dtype: pl.DataType) -> pl.Series:
    """One value in the column's own kind. Text is read as that kind, for the command line."""
    try:
        return _converted(name, value, dtype)
    except (ValueError, TypeError, KeyError, OverflowError, pl.exceptions.PolarsError):
        raise OptionError(
            option("at") + f" gives {quote(name)} the value {quote(value)}, but it must be "
            f"{_expected(dtype)}."
        ) from None


def _converted(name: str, value: Any, dtype: pl.DataType) -> pl.Series:
    if value is None or value != value:  # NaN and NaT differ from themselves.
        raise ValueError(value)
    if dtype == pl.Boolean:
        return pl.Series(name, [_TRUTHS[label_of(value).lower()]])
    if dtype in (pl.Date, pl.Datetime):
        return _moment(name, value, dtype)
    if dtype == pl.Duration:
        span = value if isinstance(value, dt.timedelta) else dt.timedelta(seconds=float(value))
        return pl.Series(name, [span])
    if not dtype.is_numeric():
        return pl.Series(name, [label_of(value)]).cast(dtype)
    if not isinstance(value, Real | str) or not math.isfinite(number := float(value)):
        raise ValueError(value)
    if dtype.is_integer() and number.is_integer() and abs(number) < 2**63:
        # By its digits where it has them, since a float would round a long identifier.
        return pl.Series(name, [int(str(value)) if str(value).isdigit() else int(number)])
    return pl.Series(name, [number], pl.Float32 if dtype == pl.Float32 else pl.Float64)


def _expected(dtype: pl.DataType) -> str:
    """What a value of this type is, for a message."""
    if dtype == pl.Boolean:
        return "true or false"
    if dtype == pl.Date:
        return "a date"
    if dtype == pl.Datetime:
        return "a date and time"
    return "a finite number" if dtype.is_numeric() or dtype == pl.Duration else "one of its labels"


def _moment(name: str, value: Any, dtype: pl.DataType) -> pl.Series:
    """A time without a zone is read in the column's."""
    moment = dt.datetime.fromisoformat(str(value))
    column = pl.Series(name, [moment])
    zone = getattr(dtype, "time_zone", None)
    if moment.tzinfo and zone:
        return column.dt.convert_time_zone(zone)
    return column.cast(pl.Date) if dtype == pl.Date else column.dt.replace_time_zone(zone)
