"""Notices a number such as -999 that stands for a missing value."""

import math
import re

import polars as pl

from lineal.sources.names import quote
from lineal.sources.options import setting

_NINES = re.compile(r"-9|-?99+(?:\.9+)?")
_ALL_EXAMINED = 1_000_000
"""Past so many values only some blocks are: a code recurs, and looking slows the read."""


class MissingCodes:
    """Follows one column: how often each code is its extreme, and the range of its other values."""

    def __init__(self) -> None:
        self._counts: dict[float, int] = {}
        self._low, self._high, self._others = math.inf, -math.inf, 0
        self._blocks = 0

    def add(self, values: pl.Series) -> None:
        self._blocks += 1
        if self._others > _ALL_EXAMINED and self._blocks % 8:
            return
        while (low := values.min()) is not None:
            ends: tuple[float, float] = low, values.max()  # type: ignore[assignment]
            code = next((end for end in ends if _NINES.fullmatch(f"{end:.15g}")), None)
            if code is None:
                self._low, self._high = min(self._low, ends[0]), max(self._high, ends[1])
                self._others += values.count()
                return
            self._counts[code] = self._counts.get(code, 0) + int((values == code).sum())
            values = values.filter(values != code)

    def warning(self, name: str) -> str | None:
        """For codes that are far from all other values, or are the only negative ones."""
        spread = self._high - self._low
        if self._others < 4 or not spread > 0:
            return None

        def stands_out(code: float, count: int) -> bool:
            gap = max(self._low - code, code - self._high)
            if count == 1 and -99 < code < 999:
                return False
            return code < 0 <= self._low or gap > (2 if count > 1 else 5) * spread

        codes = [f"{code:.15g}" for code, n in self._counts.items() if stands_out(code, n)]
        if not codes:
            return None
        return (
            f"Column {quote(name)} has the value {' and '.join(codes)}, far from its others, and "
            "it was read as a number. If it marks a missing value, set "
            + setting("na", codes[0])
            + "."
        )
