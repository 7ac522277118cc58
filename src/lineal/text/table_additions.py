"""Reads what a user adds to a table of fits: rows, notes and headings over its columns."""

import math
import numbers
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from lineal.errors import OptionError
from lineal.fitting.options import is_boolean
from lineal.support.messages import counted, number, option
from lineal.text.grid import Row, Span
from lineal.text.marked import as_text


def read_rows(rows: Any, n_fits: int) -> list[Row]:
    """Each label, and then its cells."""
    if not isinstance(rows, Mapping | None):
        raise OptionError(
            option("rows") + ' takes a dict from a label to its cells: {"Controls": ["No", "Yes"]}.'
        )
    found = []
    for label, given in (rows or {}).items():
        cells = list(given) if _is_ordered(given) else None
        if cells is None or len(cells) != n_fits:
            raise OptionError(
                f"The row {str(label)!r} needs a list of {counted(n_fits, 'cell')}, one for each "
                "fit" + ("." if cells is None else f", and has {len(cells):,}.")
            )
        found.append((as_text(label), *map(_cell, cells)))
    return found


def read_notes(notes: Any) -> list[str]:
    if notes is None:
        return []
    given = list(notes) if _is_ordered(notes) else [notes]
    if not all(isinstance(note, str) for note in given):
        raise OptionError(option("notes") + " takes a text, or a list of them.")
    return list(map(as_text, given))


def read_groups(groups: Any, n_fits: int) -> tuple[Span, ...]:
    """The headings over the fits' columns, which they must cover exactly."""
    if groups is None:
        return ()
    if not isinstance(groups, Mapping) or not all(map(_is_count, groups.values())):
        raise OptionError(
            option("groups")
            + ' takes a dict from a heading to how many fits stand under it: {"OLS": 2, "IV": 1}.'
        )
    spans = tuple(Span(as_text(heading), int(count)) for heading, count in groups.items())
    covered = sum(span.columns for span in spans)
    if covered != n_fits:
        raise OptionError(
            f"The groups cover {counted(covered, 'fit')}, and the table has {n_fits:,}. Put each "
            "fit in a group, whose heading may be empty."
        )
    return spans


def _is_ordered(given: Any) -> bool:
    """Whether it holds several values in an order of the user's choosing."""
    return np.iterable(given) and not isinstance(given, str | bytes | Mapping | Set)


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not is_boolean(value) and int(value) > 0


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if is_boolean(value):
        return "Yes" if value else "No"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number(float(value))
    return as_text(value)
