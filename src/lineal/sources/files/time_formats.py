"""Which display formats of Stata, SPSS and SAS mark a time, and how each program counts one.

Such a file stores a time as a plain number. Only the column's format says what it counts, and a
format's family is known by its first letters, whatever its width and layout.
"""

import datetime as dt
import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from lineal.formula.stored import DAY, StoredTime


class TimeFormat(NamedTuple):
    """What a format says of its column."""

    dtype: pl.DataType
    """The type that the column is delivered as."""
    stored: StoredTime
    """How its numbers count."""


def _since(year: int, month: int, day: int, unit: int) -> StoredTime:
    return StoredTime((dt.date(year, month, day) - dt.date(1970, 1, 1)).days * DAY, unit)


_MILLISECOND = 1_000
_SECOND = 1_000_000
_DATE = pl.Date()
_DATETIME = pl.Datetime("us")
_DURATION = pl.Duration("us")

_FAMILIES = {
    "stata": {
        # A clock format that shows no part of the date is used for times of day.
        r"t[cC](?:HH|Hh|hH|hh)(?:MM|mm|SS|ss|\.s+|[aA]\.?[mM]\.?|[:._!+])*": TimeFormat(
            _DURATION, StoredTime(0, _MILLISECOND)
        ),
        r"t[cC].*": TimeFormat(_DATETIME, _since(1960, 1, 1, _MILLISECOND)),
        r"t?d.*": TimeFormat(_DATE, _since(1960, 1, 1, DAY)),
        r"tw.*": TimeFormat(_DATE, StoredTime(0, 0, periods=52)),
        r"tm.*": TimeFormat(_DATE, StoredTime(0, 0, periods=12)),
        r"tq.*": TimeFormat(_DATE, StoredTime(0, 0, periods=4)),
        r"th.*": TimeFormat(_DATE, StoredTime(0, 0, periods=2)),
    },
    # WKDAY and MONTH are left out: they show a number from 1, which is no date.
    "spss": {
        r"[DM]?TIME": TimeFormat(_DURATION, StoredTime(0, _SECOND)),
        r"DATETIME|YMDHMS": TimeFormat(_DATETIME, _since(1582, 10, 14, _SECOND)),
        r"[AEJS]?DATE|QYR|MOYR|WKYR": TimeFormat(_DATE, _since(1582, 10, 14, _SECOND)),
    },
    "sas": {
        r"TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD|NLTIM(?:E|AP)|(?:[BE]|IS)8601(?:T[MXZ]|LZ)": TimeFormat(
            _DURATION, StoredTime(0, _SECOND)
        ),
        r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
        r"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)": TimeFormat(_DATETIME, _since(1960, 1, 1, _SECOND)),
        r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|WEEK[UVW]|WEEKDAY"
        r"|(?:WEEK|WORD)DAT[EX]|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|NLDATE[A-Z]*"
        r"|EURDF(?:DD|DE|DN|DWN|MN|MY|WDX|WKX)|MINGUO|NENGO|(?:[BE]|IS)8601DA": TimeFormat(
            _DATE, _since(1960, 1, 1, DAY)
        ),
    },
}
"""For each program, a pattern for the name of each family of formats. The first that fits holds."""
_ALWAYS_DATES = ("%td", "%d", "%tdD_m_Y", "%tdCCYY-NN-DD", "%tc", "%tC")
"""Stata's formats that every release has read as dates. A ``where`` condition that was written for
any other does its arithmetic on the stored numbers, and keeps that meaning."""


def time_format(program: str, display: str | None) -> TimeFormat | None:
    """What a column with this display format counts; None if it is no time.

    >>> time_format("stata", "%-tdMon_dd,_CCYY").dtype, time_format("spss", "DTIME12.2").dtype
    (Date, Duration(time_unit='us'))
    """
    display = display or ""
    # A Stata format may be set to the left, and the others end in a width and decimals.
    name = display.lstrip("%-") if program == "stata" else display.upper().rstrip("0123456789.")
    found = next((f for names, f in _FAMILIES[program].items() if re.fullmatch(names, name)), None)
    if found and program == "stata" and found.dtype != _DURATION and display not in _ALWAYS_DATES:
        return found._replace(stored=replace(found.stored, in_arithmetic=True))
    return found
