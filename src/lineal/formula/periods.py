"""Reads the text of a year, a quarter or a month."""

import datetime as dt
import re
from functools import lru_cache

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(MONTHS.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
# The range of years keeps most serial numbers from passing for a year or a year-month.
_YEAR = r"(?P<year>1[5-9]\d\d|2[0-2]\d\d)"
_PERIODS = [
    re.compile(shape, re.ASCII)
    for shape in (
        # 1960, 196002, 19600215
        rf"{_YEAR}(?:(?P<month>\d\d)(?P<day>\d\d)?)?",
        # 1960-02, 1960m2, 1960 Feb
        rf"{_YEAR}(?:[-/ ]?m|[-/ ])(?P<month>\d\d?|[a-z]+)",
        # 2/1960, Feb 1960, but not five or six bare digits
        rf"(?P<month>\d\d?|[a-z]+)(?:[-/]|[.,]? ?){_YEAR}(?<!^\d{{5}})(?<!^\d{{6}})",
        # 1960Q3, Q3 1960
        rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        # 1960-02-15, with a time or with the last day of a week
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?:[t ][\d:.]+|/[\d-]+)?",
    )
]


@lru_cache(maxsize=1 << 14)
def first_day(text: str) -> dt.date | None:
    """The day on which a year, quarter, month, week or day starts; None for any other text.

    >>> [str(first_day(text)) for text in ("1960-02", "Feb 1960", "196002", "1960Q3", "Feb-60")]
    ['1960-02-01', '1960-02-01', '1960-02-01', '1960-07-01', 'None']
    """
    found = next(filter(None, (shape.fullmatch(text.strip().lower()) for shape in _PERIODS)), None)
    if found is None:
        return None
    parts = found.groupdict()
    quarter = int(parts.get("quarter") or 1)
    month = parts.get("month") or str(3 * quarter - 2)
    try:
        number = MONTH_NUMBERS.get(month) or int(month)
        return dt.date(int(parts["year"]), number, int(parts.get("day") or 1))
    except ValueError:
        return None
