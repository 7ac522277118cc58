"""Reads the values given with ``--at`` as rows, with the types that the model was fitted on."""

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from lineal.design import Plan
from lineal.errors import OptionError
from lineal.messages import did_you_mean
from lineal.sources.names import fold, quote


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    # A long identifier under C() must keep its digits.
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else value


def _moment(text: str) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(dt.UTC) if moment.tzinfo else moment


def _day(text: str) -> dt.datetime:
    """Where dates were fitted, a time is a part of its day."""
    return dt.datetime.fromisoformat(text).replace(tzinfo=None)


def _span(text: str) -> dt.timedelta:
    if ":" not in text:
        return dt.timedelta(seconds=_number(text))
    hours, minutes, seconds = [*map(_number, text.split(":", 2)), 0][:3]
    if min(minutes, seconds) < 0 or text.startswith("-"):
        raise ValueError(text)
    return dt.timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _truth(text: str) -> bool:
    return bool(("false", "true", "0", "1").index(text.lower()) % 2)


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "text": (str, "a label"),
    "number": (_number, "a number, such as 1234.5"),
    "float32": (_number, "a number, such as 1234.5"),
    "boolean": (_truth, "true or false"),
    "date": (_day, "a date, such as 2020-03-24"),
    "datetime": (_moment, "a date and time, such as 2020-03-24T13:05"),
    "duration": (_span, "a number of seconds, or a time such as 13:05"),
}


def read_points(settings: Sequence[str], plan: Plan) -> dict[str, list[Any]]:
    """A name that is given several times makes several rows; one given once holds for all."""
    kinds = {c.name: c.kind for c in plan.columns if c.name in plan.predictor_columns}
    columns: dict[str, list[Any]] = {name: [] for name in kinds}
    for setting in settings:
        name, text = _split(setting, list(kinds))
        read, expected = _READERS[kinds[name]]
        try:
            columns[name].append(read(text))
        except (ValueError, OverflowError):
            raise OptionError(
                f"--at gives {quote(name)} the value {quote(text)}, but it must be {expected}."
            ) from None
    if absent := [name for name, values in columns.items() if not values]:
        raise OptionError(
            f"The model also needs {', '.join(map(quote, absent))}. Add --at '{absent[0]}=VALUE'."
        )
    longest = max(columns, key=lambda name: len(columns[name]))
    rows = len(columns[longest])
    for name, values in columns.items():
        if len(values) not in (1, rows):
            raise OptionError(
                f"--at gives {rows} values for {quote(longest)} but {len(values)} for "
                f"{quote(name)}. Give each name one value, or one for each row."
            )
    return {name: values * (rows // len(values)) for name, values in columns.items()}


def _split(setting: str, names: list[str]) -> tuple[str, str]:
    """A name may hold = itself, and so may a label."""
    cuts = [i for i, character in enumerate(setting) if character == "="]
    if not cuts:
        raise OptionError(f"--at takes NAME=VALUE, such as --at x=4, not {quote(setting)}.")
    for cut in cuts:
        name, text = setting[:cut], setting[cut + 1 :].strip()
        found = [name] if name in names else [each for each in names if fold(each) == fold(name)]
        if len(found) == 1:
            if other := next((n for n in names if re.search(rf"[,\s]{re.escape(n)}=", text)), None):
                raise OptionError(f"--at takes one value. Give {quote(other)} an --at of its own.")
            return found[0], text
    name = setting[: cuts[0]]
    raise OptionError(
        f"--at names {quote(name)}, which the model does not predict from."
        f"{did_you_mean(name, names)} It uses {', '.join(map(quote, names[:12])) or 'no column'}."
    )
