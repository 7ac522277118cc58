"""Reads the values of ``lineal predict --at`` as rows, in the types that were fitted."""

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lineal.design.plan import ColumnType, Plan
from lineal.errors import OptionError
from lineal.sources.names import fold, quote
from lineal.support.messages import did_you_mean

_AN_INT64 = r"-?[0-9]{1,18}"
_TRUTHS = {"false": False, "true": True, "0": False, "1": True}
_MOST_LISTED = 12
"""The columns that a message names: about two lines of them."""


def _number(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    # A long identifier under C() must keep its digits.
    return int(text) if re.fullmatch(_AN_INT64, text) else value


def _datetime(text: str) -> dt.datetime:
    """With an offset it is an instant; without, a reading of the fit's own clock."""
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(dt.UTC) if moment.tzinfo else moment


def _date(text: str) -> dt.datetime:
    """Where dates were fitted, a time is a part of its day."""
    return dt.datetime.fromisoformat(text).replace(tzinfo=None)


def _duration(text: str) -> dt.timedelta:
    """From seconds, ``hours:minutes`` or ``hours:minutes:seconds``."""
    if ":" not in text:
        return dt.timedelta(seconds=_number(text))
    hours, minutes, *rest = map(_number, text.split(":", 2))
    seconds = rest[0] if rest else 0
    if text.startswith("-") or minutes < 0 or seconds < 0:
        raise ValueError(text)
    return dt.timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError(text)
    return _TRUTHS[text.lower()]


class _ValueType(NamedTuple):
    """How the values of one kind of column are written."""

    read: Callable[[str], Any]
    """Raises a `ValueError` for text that is no such value."""
    description: str


_VALUE_TYPES = {
    "text": _ValueType(str, "a label"),
    "number": _ValueType(_number, "a number, such as 1234.5"),
    "float32": _ValueType(_number, "a number, such as 1234.5"),
    "boolean": _ValueType(_truth, "true or false"),
    "date": _ValueType(_date, "a date, such as 2020-03-24"),
    "datetime": _ValueType(_datetime, "a date and time, such as 2020-03-24T13:05"),
    "duration": _ValueType(_duration, "a number of seconds, or a time such as 13:05"),
}


def rows_at(
    settings: Sequence[str], plan: Plan, keys: Sequence[ColumnType] = ()
) -> dict[str, list[Any]]:
    """The columns that the plan predicts from, and any `keys` that name a group.

    A name that is given several times makes several rows; one given once holds for all.
    """
    needed = [*keys, *(column for column in plan.columns if column.name in plan.predictor_columns)]
    types = {column.name: _VALUE_TYPES[column.kind] for column in needed}
    columns: dict[str, list[Any]] = {name: [] for name in types}
    for setting in settings:
        name, text = _name_and_value(setting, list(types))
        try:
            columns[name].append(types[name].read(text))
        except (ValueError, OverflowError):
            raise OptionError(
                f"--at gives {quote(name)} the value {quote(text)}, but it must be "
                f"{types[name].description}."
            ) from None
    if absent := [name for name, values in columns.items() if not values]:
        raise OptionError(
            f"The model also needs {', '.join(map(quote, absent))}. Add --at '{absent[0]}=VALUE'."
        )
    return _of_one_length(columns)


def _of_one_length(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The columns, with each single value repeated for every row."""
    longest = max(columns, key=lambda name: len(columns[name]))
    count = len(columns[longest])
    for name, values in columns.items():
        if len(values) not in (1, count):
            raise OptionError(
                f"--at gives {count} values for {quote(longest)} but {len(values)} for "
                f"{quote(name)}. Give each name one value, or one for each row."
            )
    return {name: values * (count // len(values)) for name, values in columns.items()}


def _name_and_value(setting: str, names: list[str]) -> tuple[str, str]:
    """Cuts at the first = that follows one of the `names`: a name may hold =, as may a label."""
    cuts = [position for position, character in enumerate(setting) if character == "="]
    if not cuts:
        raise OptionError(f"--at takes NAME=VALUE, such as --at x=4, not {quote(setting)}.")
    for cut in cuts:
        name = _known_name(setting[:cut], names)
        if name is not None:
            text = setting[cut + 1 :].strip()
            _refuse_a_second_value(text, names)
            return name, text
    unknown = setting[: cuts[0]]
    listed = ", ".join(map(quote, names[:_MOST_LISTED])) or "no column"
    raise OptionError(
        f"--at names {quote(unknown)}, which the model does not predict from."
        f"{did_you_mean(unknown, names)} It uses {listed}."
    )


def _known_name(typed: str, names: list[str]) -> str | None:
    """The name itself, or the only one that is spelled nearly so, as in a file's header."""
    if typed in names:
        return typed
    alike = [name for name in names if fold(name) == fold(typed)]
    return alike[0] if len(alike) == 1 else None


def _refuse_a_second_value(text: str, names: list[str]) -> None:
    """``--at g=a,x=1`` would otherwise be taken for one odd label."""
    for name in names:
        if re.search(rf"[,\s]{re.escape(name)}=", text):
            raise OptionError(f"--at takes one value. Give {quote(name)} an --at of its own.")
