"""``--y`` and ``--x``: the formula that they stand for, and a command for a file given alone."""

import re
import shlex
from collections.abc import Collection, Sequence

from lineal.cli.flags import ColumnFlags
from lineal.cli.inputs import Input
from lineal.cli.terminal import say
from lineal.describing import ColumnSurvey, survey
from lineal.errors import DataError, OptionError
from lineal.formula.spelling import spell_name
from lineal.sources.names import fold, quote
from lineal.support.messages import listing

_ROW_NUMBER = re.compile(r"(.*[\s_])?(id|no|nr|num|number|index|row|rownames|obs|#)\.?")
"""What people call a column that only numbers the rows."""
_MOST_LEVELS = 100
"""A category with more levels is used only if ``--x`` names it."""
_MOST_SUGGESTED = 3
_MOST_NAMED = 8


def needs_survey(flags: ColumnFlags) -> bool:
    """Whether the formula depends on what the columns hold, which takes a pass to find out."""
    return flags.y is not None and (not flags.x or (flags.degree or 1) > 1)


def formula_of(flags: ColumnFlags, data: Input, reserved: Collection[str]) -> str:
    """The formula for the flags. Without ``--x``, the `reserved` columns are no predictors."""
    assert flags.y is not None
    if fold(flags.y) in map(fold, flags.x or ()):
        raise OptionError(f"{quote(flags.y)} is both --y and --x. A column cannot explain itself.")
    found = {}
    if needs_survey(flags):
        found = {each.name: each for each in survey(data, having=(flags.y, *(flags.x or ())))}
    names = flags.x or _other_columns(found.values(), taken=[flags.y, *reserved])
    by_folded_name = {fold(name): column for name, column in found.items()}
    terms = []
    for name in names:
        column = found.get(name) or by_folded_name.get(fold(name))
        terms += _powers(name, column, flags.degree or 1)
    if (flags.degree or 1) > 1 and len(terms) == len(names):
        say("note", "--degree has no effect, since no predictor is a number with over two values.")
    return f"{spell_name(flags.y)} ~ {' + '.join(terms)}"


def _powers(name: str, column: ColumnSurvey | None, degree: int) -> list[str]:
    """A column's terms. One with k values has only k - 1 powers that differ."""
    spelled = spell_name(name)
    if column is None or column.kind not in ("number", "date", "datetime", "duration"):
        return [spelled]
    highest = min(degree, column.distinct - 1)
    return [spelled, *(f"I({spelled}**{power})" for power in range(2, highest + 1))]


def _other_columns(columns: Collection[ColumnSurvey], taken: Sequence[str]) -> list[str]:
    """The usable columns that are not `taken`. A note names the others, with the reason."""
    taken = list(map(fold, taken))
    others = [column for column in columns if fold(column.name) not in taken]
    reasons = {column.name: _why_unusable(column) for column in others}
    left_out = [f"{quote(name)} ({reason})" for name, reason in reasons.items() if reason]
    if left_out:
        say("note", f"Not used: {listing(left_out, _MOST_NAMED)}. To use one, name it with --x.")
    usable = [name for name, reason in reasons.items() if not reason]
    if not usable:
        raise DataError("No other column can serve as a predictor. See lineal columns.")
    return usable


def _why_unusable(column: ColumnSurvey) -> str | None:
    """Why a column is no predictor unless it is asked for; None if it is one."""
    if column.kind == "refused":
        return "unreadable"
    if 2 * column.count < column.rows:
        return "mostly empty" if column.count else "empty"
    if column.distinct == 1:
        return "the same in every row"
    if column.kind == "category" and column.distinct > min(column.count / 2, _MOST_LEVELS):
        return "too many different labels"
    is_named_as_number = _ROW_NUMBER.fullmatch(fold(column.name))
    if column.kind == "number" and is_named_as_number and column.counts_up:
        return "it only numbers the rows"
    return None


def suggested_flags(columns: Sequence[ColumnSurvey]) -> str | None:
    """``--y`` and ``--x`` for a first fit: the last column of numbers, on some of the others."""
    usable = [column for column in columns if not _why_unusable(column)]
    numbers = [column for column in usable if column.kind == "number"]
    if not numbers or len(usable) < 2:
        return None
    response = numbers[-1]
    others = [column for column in usable if column is not response]
    others.sort(key=lambda column: (column.kind != "number", -column.count))
    chosen = [("--y", response), *(("--x", column) for column in others[:_MOST_SUGGESTED])]
    return " ".join(f"{flag} {shlex.quote(column.name)}" for flag, column in chosen)
