"""Times of day and durations in their usual spellings."""

import polars as pl

_CLOCK = (
    r"^(?:(?<days>-?[0-9]{1,7}) days?,? ?)?"
    r"(?:(?<sign>[-+])?(?<hours>[0-9]{1,8}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:[.,][0-9]+)?))?(?: ?(?<half>[ap])m)?)?$"
)
_ISO = r"^(-?)pt([0-9]+)h([0-9]{2})m([0-9]{2}(?:\.[0-9]+)?)s$"
"""As an OpenDocument sheet stores them."""
_MINUTE = 60_000_000
_DAY = 24 * 60 * _MINUTE
"""In microseconds."""


def readings(text: pl.Series) -> pl.DataFrame:
    """Each cell as a duration (``value``), or null, and whether it is ``certain`` to be one.

    Without its seconds, 12:30 may be a label, or minutes and seconds.
    """
    text = text.str.to_lowercase().str.replace(_ISO, "${1}${2}:${3}:${4}")
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes = (
        pl.col(name).cast(pl.Int64).fill_null(0) for name in ("days", "hours", "minutes")
    )
    seconds = pl.col("seconds").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    # On a 12-hour clock, 12 am is 0 and 13 pm is nothing.
    hours = (
        pl.when(half.is_null()).then(hours).when(hours <= 12).then(hours % 12 + 12 * (half == "p"))
    )
    clock = (hours * 60 + minutes) * _MINUTE + (seconds * 1e6).round().cast(pl.Int64)
    ticks = days * _DAY + pl.when(pl.col("sign") == "-").then(-clock).otherwise(clock)
    found = pl.col("days").is_not_null() | pl.col("hours").is_not_null()
    return parts.select(
        value=pl.when(found).then(ticks).cast(pl.Duration("us")),
        certain=pl.col("seconds").is_not_null() | half.is_not_null(),
    )


def clock_text(milliseconds: int) -> str:
    """A duration as ``26:30:00``, with any fraction of a second."""
    sign = "-" if milliseconds < 0 else ""
    minutes, rest = divmod(abs(milliseconds), 60_000)
    hours, minutes = divmod(minutes, 60)
    return f"{sign}{hours:02}:{minutes:02}:{rest / 1000:06.3f}".removesuffix(".000")
