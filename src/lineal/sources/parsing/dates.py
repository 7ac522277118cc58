"""Dates and times in their usual spellings."""

import polars as pl

from lineal.formula.periods import MONTH_NUMBERS
from lineal.sources.options import DATE_ORDERS

_NUMBERS = {spelling: str(number) for spelling, number in MONTH_NUMBERS.items()}
_PART = r"[0-9]{1,4}|[a-z]{3,9}"
_SHAPE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?<a>{_PART})(?:st|nd|rd|th)?(?<gap>[-/]|[.,] ?| )(?<b>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/]|[.,] ?| )(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*(?<half>[ap])?(?:m|\.m\.)?"
    r"\s*(?<utc>z|utc|gmt)?(?:(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
"""Any weekday, the three parts ``a``, ``b`` and ``c`` of a date in some order, and any time."""
_ISO_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO = {
    _ISO_DATE + "$": "%Y-%m-%d",
    _ISO_DATE + r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?Z?$": "%Y-%m-%d %H:%M:%S%.f",
}
"""The forms that Polars parses by itself, each with its format."""


def iso(text: pl.Series) -> pl.Series | None:
    """The cells as datetimes, quickly, if all have the same form of ISO 8601."""
    form = next((form for shape, form in _ISO.items() if text.str.contains(shape).all()), None)
    if form is None:
        return None
    text = text.str.replace("T", " ", literal=True).str.strip_suffix("Z")
    values = text.str.to_datetime(form, time_unit="us", strict=False)
    return values if values.null_count() == text.null_count() else None


def readings(text: pl.Series) -> pl.DataFrame:
    """Each cell as a datetime under each order (columns ``dmy``, ``mdy``, ``ymd``), or null.

    A spelling that leaves no doubt, with the year first or the month named, has the same value
    under all. ``short`` marks 20-03-04 and the like, where the year might come first. Times with
    an ``offset``, which is in minutes, become UTC.
    """
    parts = text.str.to_lowercase().str.extract_groups(_SHAPE).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    def date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        # POSIX's rule for two digits: 69 to 99 are in the 1900s.
        century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
        size = year.str.len_bytes()
        year = pl.when(size == 2).then(century + year).when(size == 4).then(year)
        spelled = pl.concat_str(year, month.replace(_NUMBERS), day, separator="-")
        return spelled.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)

    half = pl.col("half")  # am or pm
    hour = number("hour")
    on_24_hour_clock = pl.when(half.is_null() & (hour < 24)).then(hour)
    hours = on_24_hour_clock.when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    offset = number("zone") * 60 + number("zone_minute") * (1 - 2 * west.cast(pl.Float64))
    minutes = hours * 60 + number("minute") - offset
    time = ((minutes * 60 + number("second")) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    parts = parts.select(
        dmy=date(c, b, a) + time,
        mdy=date(c, a, b) + time,
        ymd=date(a, b, c) + time,
        offset=pl.when(pl.coalesce("zone", "utc").is_not_null()).then(offset),
        year_first=a.str.contains("^[0-9]{4}$"),
        month_first=a.str.contains("[a-z]"),
        month_second=b.str.contains("[a-z]"),
        dotted=pl.col("gap").str.starts_with("."),
        short=(pl.col("gap") == "-") & (c.str.len_bytes() == 2),
    )
    certain = pl.when("year_first").then("ymd").when("month_first").then("mdy")
    certain = certain.when("month_second").then("dmy")
    return parts.select(
        *(certain.otherwise(order).alias(order) for order in DATE_ORDERS),
        "dotted",
        "short",
        "offset",
    )


def candidates(read: pl.DataFrame) -> list[str]:
    """The orders that people write these spellings in and that read the most cells."""
    orders = ["dmy"] if read["dotted"].all() else ["dmy", "mdy"]
    if read["short"].all():
        orders.append("ymd")
    fewest = min(read[order].null_count() for order in orders)
    return [order for order in orders if read[order].null_count() == fewest]
