"""Notices pandas objects that are paired by position, but whose indexes would pair otherwise."""

import sys
from collections.abc import Iterable
from typing import Any

from lineal.errors import warn

Indexes = tuple[tuple[str, Any], ...]
"""pandas indexes, each with what a message calls its owner."""


def indexes_of(given: Iterable[tuple[str, Any]]) -> Indexes:
    """The index of each pandas series or frame among these named objects."""
    pandas = sys.modules.get("pandas")  # if it was never imported, nothing can be one of its own
    if pandas is None:
        return ()
    kinds = (pandas.Series, pandas.DataFrame)
    return tuple((name, each.index) for name, each in given if isinstance(each, kinds))


def compare_indexes(indexes: Indexes) -> None:
    """Warn once if any index differs from the first. Unequal lengths are refused elsewhere."""
    if not indexes:
        return
    first_name, first = indexes[0]
    for name, index in indexes[1:]:
        if len(index) == len(first) and not index.equals(first):
            warn(
                f"The indexes of {first_name} and {name} differ, and rows are paired by position. "
                "To pair them by label, put one in the other's order with .loc[other.index]; if "
                "position is meant, give .to_numpy()."
            )
            return
