"""Dates, times and durations in SQL. Each is a number, as it is in a fit."""

import datetime as dt
import re

from lineal.design.plan import ColumnType
from lineal.formula.compiling.dates import MOST_DAYS
from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case, literal
from lineal.sql.values import Value

_HOUR = 3_600
_DAY = 86_400
_CYCLE_YEARS = 400
_CYCLE_DAYS = 146_097
"""The calendar repeats after so many years, which are so many days."""
_UTC = ("UTC", "Etc/UTC")
_SPAN = re.compile(r"(?:(-?\d+) days?, )?(\d+):(\d+)(?::([\d.]+))?")


class Times:
    """Reads the columns that hold them, and takes them apart."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._call = dialect.call

    def column(self, column: ColumnType) -> Value:
        """The column's value, which no setting of the session changes if its type is as fitted."""
        dialect = self._dialect
        name = dialect.column(column.name)
        if column.kind == "duration":
            dialect.require("duration", f"the durations in {column.name!r}")
            return Value(self._float("duration", name), "duration", column)
        if column.kind == "date":
            if dialect.has("clock"):  # A timestamp in its place counts its part of a day.
                return Value(f"({self._float('clock', name)} / {_DAY})", "date", column)
            return Value(self._float("days", name), "date", column)
        dialect.require("clock", f"the times in {column.name!r}")
        if column.zone == "":
            return Value(self._float("clock", name), "datetime", column)
        zone = "UTC" if column.zone is None or column.zone in _UTC else column.zone
        if zone != "UTC" and "/" not in zone:  # PostgreSQL's CET, for one, has no summer time.
            raise dialect.refusal(f"the zone {zone}", "Use a place's zone, such as Europe/Paris")
        return Value(self._float("instant", name, dialect.text(zone)), "datetime", column, zone)

    def _float(self, function: str, *operands: str) -> str:
        return self._call("number", self._call(function, *operands))

    def clock(self, value: Value) -> str:
        """A date or a datetime as seconds since 1970, by the clock of its own zone."""
        if value.kind == "date":
            return f"({value.sql} * {_DAY})"
        if value.zone in ("", "UTC"):
            return value.sql
        self._dialect.require("clock_in", f"the clock of {value.zone}")
        whole = self._call("whole", value.sql)
        local = self._float("clock_in", whole, self._dialect.text(value.zone))
        return f"({value.sql} - {whole} + {local})"

    def day_of(self, value: Value) -> str:
        """The whole days since 1970 of a date or a datetime."""
        if value.kind == "date":
            return self._call("whole", value.sql)
        return self._whole(self.clock(value), _DAY)

    def days_after(self, origin: str, count: str) -> str:
        """The date that is `count` whole days after an ISO date; NULL if that is out of range."""
        days = f"({self._call('floor', count)} + {literal(number_of(origin, 'date'))})"
        return case([(f"{self._call('abs', days)} < {MOST_DAYS}", days)])

    def part(self, part: str, value: Value) -> str:
        """``year``, ``quarter``, ``month``, ``weekday`` or ``hour``."""
        if value.kind == "duration":  # Its whole hours, toward 0.
            hours = self._whole(self._call("abs", value.sql), _HOUR)
            return case([(f"{value.sql} < 0", f"-{hours}")], hours)
        if part == "hour":
            return self._rest(self._whole(self.clock(value), _HOUR), 24)
        days = self.day_of(value)
        if part == "weekday":  # 1970 began on a Thursday.
            return f"({self._rest(f'({days} + 3)', 7)} + 1)"
        self._dialect.require("year", f"the {part} of a date")
        # Databases differ on the years before 1 and after 9999, and all agree on this one cycle.
        in_cycle = self._rest(days, _CYCLE_DAYS)
        if part == "year":
            cycles = self._whole(days, _CYCLE_DAYS)
            return f"({self._float('year', in_cycle)} + {_CYCLE_YEARS} * {cycles})"
        month = self._float("month", in_cycle)
        return month if part == "month" else self._whole(f"({month} + 2)", 3)

    def _whole(self, x: str, divisor: int) -> str:
        return self._call("whole", f"({x} / {literal(divisor)})")

    def _rest(self, x: str, divisor: int) -> str:
        return f"({x} - {divisor} * {self._whole(x, divisor)})"


def number_of(text: str, kind: str) -> float:
    """The number that a `Value` of this kind has for an ISO date or time, or for a duration.

    >>> number_of("1970-01-03", "date"), number_of("-1 day, 23:59:30", "duration")
    (2.0, -30.0)
    """
    if kind == "duration" and (span := _SPAN.fullmatch(text)):
        days, hours, minutes, seconds = (float(each or 0) for each in span.groups())
        return days * _DAY + hours * _HOUR + minutes * 60 + seconds
    moment = dt.datetime.fromisoformat(text)
    seconds = moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
    return seconds / _DAY if kind == "date" else seconds


def names_zone(text: str) -> bool:
    """Whether an ISO time ends in an offset from UTC."""
    return dt.datetime.fromisoformat(text).tzinfo is not None
