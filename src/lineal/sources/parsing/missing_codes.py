"""Notices a number such as -999 that stands for a missing value."""

import math
import re

import polars as pl

from lineal.sources.names import quote
from lineal.sources.options import setting

_NINES = re.compile(r"-9|-?99+(?:\.9+)?")
"""The usual codes, which draw a warning on less evidence than others."""
_OTHER_CODES = re.compile(r"-[1-9][0-9]*|77+|88+|9+[5-8]|32767|65535|2147483647")
"""Any negative whole number, the codes of surveys, and the largest integers of each size. Other
positive values are left alone, since a large true value may recur, as a firm's size does."""
_ALL_EXAMINED = 1_000_000
_ONE_BLOCK_IN = 8
"""Past so many values only some blocks are examined: a code recurs, and looking slows the read."""
_FEWEST_OTHERS = 4
"""With fewer other values than this, their range means little."""
_VARIED = 10
"""Among fewer distinct values than this, as with doses or a scale, a far one is nothing odd."""
_FAR = 2
_FAR_IF_ALONE = 5
"""How many times the range of the other values a code must lie from them."""
_FEWEST_REPEATS = 3
"""How often a code that is not nines must occur."""
_SAMPLE = 50
"""About how many of a block's values show where most of them lie."""


class MissingCodes:
    """Follows one column: how often each code is its extreme, and the range of its other values."""

    def __init__(self) -> None:
        self._counts: dict[float, int] = {}
        self._low = math.inf
        self._high = -math.inf
        self._others = 0
        self._distinct: set[float] = set()
        """A few of the other values."""
        self._blocks = 0

    def add(self, values: pl.Series) -> None:
        """Set aside any codes at the two ends of a block, and widen the range by the rest."""
        self._blocks += 1
        if self._others > _ALL_EXAMINED and self._blocks % _ONE_BLOCK_IN:
            return
        sample = values.gather_every(1 + len(values) // _SAMPLE).drop_nulls().to_list()
        tries = 2  # Or a long tail of whole numbers would be taken apart one by one.
        while (low := values.min()) is not None:
            ends: tuple[float, float] = low, values.max()  # type: ignore[assignment]
            code = next((end for end in ends if _is_nines(end)), None)
            if code is None and tries:
                code = next((end for end in ends if _may_be_code(end, sample)), None)
                tries -= 1
            if code is None:
                self._low = min(self._low, ends[0])
                self._high = max(self._high, ends[1])
                self._others += values.count()
                if len(self._distinct) < _VARIED:
                    self._distinct.update(v for v in sample if v not in self._counts)
                return
            self._counts[code] = self._counts.get(code, 0) + int((values == code).sum())
            values = values.filter(values != code)

    def warning(self, name: str) -> str | None:
        """The warning for the codes that stand out from the column's other values, if any do."""
        unusual = self._far_unusual_codes()
        # The other numbers that were set aside are ordinary values after all.
        ordinary = [code for code in self._counts if not _is_nines(code) and code not in unusual]
        low = min([self._low, *ordinary])
        high = max([self._high, *ordinary])
        n_others = self._others + sum(self._counts[code] for code in ordinary)
        if n_others < _FEWEST_OTHERS or not high > low:
            return None
        codes = [
            _spelled(code)
            for code, count in self._counts.items()
            if code in unusual or (_is_nines(code) and _nines_stand_out(code, count, low, high))
        ]
        if not codes:
            return None
        return (
            f"Column {quote(name)} has the value {' and '.join(codes)}, far from its others, and "
            "it was read as a number. If it marks a missing value, set "
            + setting("na", codes[0])
            + "."
        )

    def _far_unusual_codes(self) -> list[float]:
        """The codes other than nines that recur, far from values that are many and varied."""
        if len(self._distinct) < _VARIED:
            return []
        low, high = self._low, self._high
        far = []
        candidates = [code for code in self._counts if not _is_nines(code)]
        for code in sorted(candidates, key=lambda code: _gap(code, self._low, self._high)):
            if self._counts[code] >= _FEWEST_REPEATS and _gap(code, low, high) > _FAR * (
                high - low
            ):
                far.append(code)
            else:
                low, high = min(low, code), max(high, code)
        return far


def _spelled(value: float) -> str:
    return f"{value:.15g}"


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(_spelled(value)) is not None


def _gap(code: float, low: float, high: float) -> float:
    return max(low - code, code - high)


def _may_be_code(value: float, sample: list[float]) -> bool:
    """Whether it is written like a code, and is far enough from the bulk to be worth counting."""
    if not _OTHER_CODES.fullmatch(_spelled(value)):
        return False
    others = sorted(each for each in sample if each != value)
    if not others:
        return True
    tenth = len(others) // 10  # Another code may be among them.
    low, high = others[tenth], others[-1 - tenth]
    return _gap(value, low, high) > _FAR * (high - low)


def _nines_stand_out(code: float, count: int, low: float, high: float) -> bool:
    """Whether it is the only negative value, or far from the rest. One -9 or 99 proves nothing."""
    if count == 1 and -99 < code < 999:
        return False
    limit = _FAR if count > 1 else _FAR_IF_ALONE
    return code < 0 <= low or _gap(code, low, high) > limit * (high - low)
