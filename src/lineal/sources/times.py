"""Gives times the same zone and type, whichever library or file they come from."""

import datetime as dt
import re
import zoneinfo

import polars as pl

from lineal.sources.names import quote

_ODD_OFFSETS = {
    -570: "Pacific/Marquesas",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}
"""Polars knows zones only by name. These have long kept one offset, in minutes."""


def offset_zone(minutes: float) -> str | None:
    """A zone that is always so many minutes ahead of UTC, if there is one."""
    if minutes % 60 == 0 and -12 * 60 <= minutes <= 14 * 60:
        # These names have the sign the other way round, as POSIX does.
        return f"Etc/GMT{-int(minutes) // 60:+}" if minutes else "UTC"
    return _ODD_OFFSETS.get(int(minutes))


def zone_name(zone: dt.tzinfo | str) -> str | None:
    """Polars' name for a zone of the standard library, pytz, dateutil or Arrow, if it has one."""
    if isinstance(zone, dt.tzinfo) and (offset := zone.utcoffset(None)) is not None:
        return offset_zone(offset.total_seconds() / 60)
    if found := re.fullmatch(r"([-+])(\d\d):?(\d\d)", str(zone)):
        sign, hours, minutes = found.groups()
        ahead = 60 * int(hours) + int(minutes)
        return offset_zone(-ahead if sign == "-" else ahead)
    # dateutil knows only the file that it read a zone from.
    name = str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]
    try:
        return zoneinfo.ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        return None


def clock_warning(name: str, cause: str, zone: str) -> str:
    """The warning for a job that reads the clock of a column whose zone could not be kept."""
    return (
        f"Column {quote(name)} {cause}, so its dates and hours are read in {zone}. For another "
        "clock, give the column a named zone in a frame, or write its times without an offset."
    )


def in_zone(column: pl.Series, zone: str | None) -> pl.Series:
    """Dates or datetimes as datetimes in that zone. Where either has none, the clock is kept.

    A clock time that the zone skips or repeats, as summer time starts or ends, becomes missing.
    """
    if column.dtype == pl.Date:
        column = column.cast(pl.Datetime("us"))
    own = getattr(column.dtype, "time_zone", None)
    if own == zone:
        return column
    if own and zone:
        return column.dt.convert_time_zone(zone)
    return column.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
