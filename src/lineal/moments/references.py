"""Chooses each category's reference level, or refuses a category that cannot be coded."""

from collections.abc import Sequence

from lineal.design import Basis
from lineal.design.lookalikes import lookalike
from lineal.errors import DataError
from lineal.moments.summary import Summary
from lineal.support.messages import did_you_mean

_LEVELS_SHOWN = 8
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 10
"""A category is an identifier if its levels are over that share of at least so many rows."""


def as_spelled(level: str, levels: Sequence[str]) -> str:
    """A level that the formula names, as the data spells it: R writes ``inf`` as ``Inf``."""
    if level not in ("inf", "-inf") or level in levels:
        return level
    return next((each for each in levels if each.lower() in (level, level + "inity")), level)


def reference_level(basis: Basis, index: int) -> int:
    """The position, among its levels, of the reference of the category with this index."""
    category = basis.plan.categories[index]
    levels = basis.levels[index]
    named = category.omitted or (levels[0] if category.reference is None else category.reference,)
    named = tuple(as_spelled(level, levels) for level in named)
    for level in named:
        if level not in levels:
            shown = ", ".join(map(repr, levels[:_LEVELS_SHOWN]))
            if len(levels) > _LEVELS_SHOWN:
                shown += ", …"
            raise DataError(
                f"The reference level {level!r} of {category.name} is in no usable row."
                f"{did_you_mean(level, levels)} Choose one of {shown}."
            )
    return levels.index(named[0])


def refuse_identifiers(summary: Summary) -> None:
    """Refuse a category that has a level for nearly every row."""
    for category, levels in zip(summary.plan.categories, summary.basis.levels, strict=True):
        if summary.n < _IDENTIFIER_ROWS or len(levels) <= _IDENTIFIER_SHARE * summary.n:
            continue
        if note := lookalike(category, levels):
            raise DataError(f"Nearly every row would have a coefficient of its own. {note.text}")
        raise DataError(
            f"{category.name!r} has {len(levels):,} different values in {summary.n:,} rows, so "
            "it looks like an identifier, and as a category would give each row a coefficient "
            f"of its own. Remove it (after a dot, write - {category.expression.text})."
        )
