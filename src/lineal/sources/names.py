"""Finds the wanted columns among the names that a table has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from lineal.errors import DataError, warn
from lineal.formula.stata_names import operand_of, stata_hint
from lineal.sources.base import Wanted
from lineal.support.messages import did_you_mean

AS_WRITTEN = "\x1f"
"""Ends a wanted name to ask for a copy of that column with no cell changed. `fold` ignores it."""
_NAMES_SHOWN = 12
_TRANSFORM = re.compile(r"_?(?:l|ln|log|log10|lag\d*|lead\d*|d|diff|sq|sqr|sqrt|squared|2|3)_?")
"""What people add to a column's name for a function of it, as in ``lnwage`` and ``age_sq``."""
_NO_NAME = re.compile(r"\s*|__index_level_\d+__|__null_dask_index__")
"""pandas and Dask store an index that has no name under such names."""


def fold(name: str) -> str:
    """A name without the differences that a reader overlooks: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def quote(value: object) -> str:
    """A user's value for a message: escaped, and cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def match(
    wanted: Wanted, names: Sequence[str], where: str, hint: str = "", index: Collection[str] = ()
) -> dict[str, int]:
    """The position in `names` of each column to deliver, under the name to deliver it by.

    A column with a blank name, or one that holds a frame's `index`, is no part of `everything`.
    """
    exact: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(names):
        exact[name].append(position)
    loose: dict[str, list[int]] = defaultdict(list)
    if not all(name in exact for name in (*wanted.columns, *wanted.optional)):
        for position, name in enumerate(names):
            loose[fold(name)].append(position)

    def find(name: str) -> int:
        name = name.removesuffix(AS_WRITTEN)
        found = exact.get(name) or loose.get(fold(name))
        if not found:
            raise DataError(_unknown(name, names, where) + hint)
        if len(found) > 1:
            clash = " and ".join(f"{quote(names[i])} (column {i + 1})" for i in found[:3])
            raise DataError(
                f"{where} has duplicate columns for the name {quote(name)}: {clash}. "
                "Give each column a name of its own." + hint
            )
        return found[0]

    positions = {name: find(name) for name in wanted.columns}
    positions |= {
        name: find(name) for name in wanted.optional if name in exact or fold(name) in loose
    }
    if not wanted.everything:
        return positions
    taken = set(positions.values())
    for i, name in enumerate(names):
        if i in taken or name in index or _NO_NAME.fullmatch(name):
            continue
        if wanted.columns or len(exact[name]) == 1:
            positions[name] = find(name)
            continue
        # Nothing is being fitted, so a person is looking, and should see both.
        positions[f"{name} (column {i + 1})"] = i
        if i == exact[name][0]:
            warn(
                f"{where} has {len(exact[name])} columns named {quote(name)}, so a formula cannot "
                "use that name, or '.'. Give each column a name of its own."
            )
    return dict(sorted(positions.items(), key=lambda item: item[1]))


def _unknown(name: str, names: Sequence[str], where: str) -> str:
    """The message for a name that no column has."""
    named = [known for known in names if known.strip()]
    listing = ", ".join(map(quote, named[:_NAMES_SHOWN])) or "none"
    if len(named) > _NAMES_SHOWN:
        listing += f" and {len(named) - _NAMES_SHOWN:,} more"
    hint = _hint(name, named)
    return f"There is no column {quote(name)} in {where}.{hint} Its columns are {listing}."


def _hint(name: str, known: Sequence[str]) -> str:
    """What may have been meant. A function of a column is never taken for a slip of the keys."""
    folded = set(map(fold, known))
    if (operand := operand_of(name)) and fold(operand) in folded:
        return " " + stata_hint(name)
    return did_you_mean(
        name, [each for each in known if not _is_function_of(fold(name), fold(each))]
    )


def _is_function_of(name: str, column: str) -> bool:
    """Whether the name is the column's with something like ``log_`` before it or ``_sq`` after."""
    if name.startswith(column) and name[len(column) :] != column[-1:]:  # That is a doubled letter.
        return _TRANSFORM.fullmatch(name[len(column) :]) is not None
    prefix = name.removesuffix(column)
    return prefix not in (name, column[:1]) and _TRANSFORM.fullmatch(prefix) is not None


def require_same_columns(first: list[str], first_in: str, names: list[str], where: str) -> None:
    """Refuse tables that give ``.`` different meanings. The order may differ."""
    if names != first and (odd := sorted(set(first) ^ set(names))):
        has, lacks = (first_in, where) if odd[0] in first else (where, first_in)
        raise DataError(
            f"The columns disagree: {has} has {quote(odd[0])}, but {lacks} does not. Give all the "
            "same columns, or name the ones to use in place of '.'."
        )
