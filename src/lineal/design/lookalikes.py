"""Notices a category whose labels look like periods, times or measurements."""

import re
from collections.abc import Sequence

from lineal.design.plan import Category
from lineal.formula.periods import first_day
from lineal.messages import Note

_MEASURE = re.compile(r"[-+]?[0-9][0-9.,]*( ?[a-zµμ°º][\w/°²³.]{0,11}| [A-Z][\w/²³]{0,11})")
"""A number and a unit, such as ``10 kg`` or ``5m²``. The unit is the first group."""
_CLOCK = re.compile(r"[0-9]{1,2}:[0-5][0-9](?: ?[apAP][mM])?")


def lookalike(category: Category, levels: Sequence[str]) -> Note | None:
    """What to tell a user who may have meant a trend, or None.

    ``C()``, or a type with an order, shows that a category was meant.
    """
    if category.name != category.expression.column or category.order or len(levels) < 2:
        return None
    written = category.expression.text
    start = f"{category.name} is a category, but its labels, such as {levels[0]!r}, look like"
    keep = f"For a coefficient for each label, write C({written})."
    if all(not level.isdigit() and first_day(level) for level in levels):
        return Note(f"{start} periods. For a trend over time, write date({written}).")
    if len(levels) < 3:
        return None
    if all(map(_CLOCK.fullmatch, levels)):
        remedy = f"To read them as hours and minutes, counted in seconds, write I(1 * {written})."
        return Note(f"{start} times. {remedy} {keep}", warn=True)
    if _are_measurements(levels):
        remedy = "For a slope, take the unit out of the cells."
        return Note(f"{start} numbers with a unit. {remedy} {keep}", warn=True)
    return None


def _are_measurements(levels: Sequence[str]) -> bool:
    """Whether all are numbers with a unit, the units recur, and they are not 1st, 2nd and so on."""
    if not all(map(_MEASURE.fullmatch, levels)):
        return False
    units = {re.sub(_MEASURE, r"\1", level).strip() for level in levels}
    n_units = len({unit.removesuffix("s") for unit in units})
    return 2 * n_units <= len(levels) and not units & {"st", "nd", "rd", "th"}
