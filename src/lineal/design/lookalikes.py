"""Notices a category whose labels look like numbers, periods, times or measurements."""

import re
from collections.abc import Sequence

from lineal.design.plan import Category
from lineal.formula.periods import first_day
from lineal.formula.spelling import spell_value
from lineal.formula.stored import spell_code
from lineal.support.messages import Note

_MEASURE = re.compile(r"[-+]?[0-9][0-9.,]*( ?[a-zµμ°º][\w/°²³.]{0,11}| [A-Z][\w/²³]{0,11})")
"""A number and a unit, such as ``10 kg`` or ``5m²``. The unit is the first group."""
_CLOCK = re.compile(r"[0-9]{1,2}:[0-5][0-9](?: ?[apAP][mM])?")
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9][0-9.,]*")
_FLAG = r" [A-Za-z]{1,3}| ?[(\[]\w{1,3}[)\]]| ?[*†‡]+"
_FLAGGED = re.compile(rf"[<>≤≥~] ?{_NUMBER.pattern}|(?:{_NUMBER.pattern}|:)(?:{_FLAG})")
"""A number with a mark on its quality, as in ``1 e``, ``4 (p)``, ``12*`` and ``<5``."""
_MOST_SPELLED_OUT = 8
"""Up to so many levels, advice spells out an expression with a part for each."""


def lookalike(category: Category, levels: Sequence[str]) -> Note | None:
    """What to tell a user who may have meant a trend, or None.

    ``C()``, or a type with an order, shows that a category was meant.
    """
    if category.name != category.expression.column or category.omitted is not None:
        return None
    if category.codes:
        return _numbers_as_labels(category, levels)
    if category.order or len(levels) < 2:
        return None
    written = category.expression.text
    start = f"{category.name} is a category, but its labels, such as {levels[0]!r}, look like"
    keep = f"For a coefficient for each label, write C({written})."
    if all(not level.isdigit() and first_day(level) for level in levels):
        return Note(f"{start} periods. For a trend over time, write date({written}).")
    if flagged := _flagged_number(levels):
        return Note(
            f"{category.name} is a category, but it looks like numbers, of which some have a flag, "
            f"such as {flagged!r}. For a slope, take the flags out of the cells. {keep}",
            warn=True,
        )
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


def _flagged_number(levels: Sequence[str]) -> str | None:
    """The first level with a flag, if some are bare numbers and all the others have one."""
    others = [level for level in levels if not _NUMBER.fullmatch(level) and level != ":"]
    is_mixed = 0 < len(others) < len(levels) and len(levels) > 2
    return others[0] if is_mixed and all(map(_FLAGGED.fullmatch, others)) else None


def _numbers_as_labels(category: Category, levels: Sequence[str]) -> Note | None:
    """The warning for a labelled column whose labels are numbers. Two levels are a slope anyway."""
    if len(levels) < 3 or not all(re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", each) for each in levels):
        return None
    written = category.expression.text
    code_of = dict(zip(category.order, category.codes, strict=True))
    if all(code_of.get(level) == float(level) for level in levels):
        remedy = f"For a slope, write I(1 * {written})."
    elif len(levels) <= _MOST_SPELLED_OUT:
        parts = (f"{level} * ({written} == {spell_value(level)})" for level in levels)
        remedy = f"For a slope on those numbers, write I({' + '.join(parts)})."
    else:
        remedy = (
            f"For a slope on them, store them as numbers: its codes differ, {levels[0]} being "
            f"{spell_code(code_of.get(levels[0]))}."
        )
    return Note(
        f"{category.name} is a category, since its values have labels, but the labels are numbers, "
        f"such as {levels[0]!r}. {remedy} For a coefficient for each label, write C({written}).",
        warn=True,
    )
