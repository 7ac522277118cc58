"""Finds the wanted columns among the names that a table has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from lineal.errors import DataError
from lineal.messages import did_you_mean
from lineal.sources.base import Wanted

AS_WRITTEN = "\x1f"
"""Ends a wanted name to ask for a copy of that column with no cell changed. `fold` ignores it."""
_NAMES_SHOWN = 12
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
    if not all(name in exact for name in wanted.columns):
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
    if not wanted.everything:
        return positions
    taken = set(positions.values())
    others = (name for i, name in enumerate(names) if i not in taken and name not in index)
    rest = {name: find(name) for name in others if not _NO_NAME.fullmatch(name)}
    return dict(sorted((positions | rest).items(), key=lambda item: item[1]))


def _unknown(name: str, names: Sequence[str], where: str) -> str:
    """The message for a name that no column has."""
    named = [known for known in names if known.strip()]
    listing = ", ".join(map(quote, named[:_NAMES_SHOWN])) or "none"
    if len(named) > _NAMES_SHOWN:
        listing += f" and {len(named) - _NAMES_SHOWN:,} more"
    return (
        f"There is no column {quote(name)} in {where}.{did_you_mean(name, named)} "
        f"Its columns are {listing}."
    )


def require_same_columns(first: list[str], first_in: str, names: list[str], where: str) -> None:
    """Refuse tables that give ``.`` different meanings. The order may differ."""
    if names != first and (odd := sorted(set(first) ^ set(names))):
        has, lacks = (first_in, where) if odd[0] in first else (where, first_in)
        raise DataError(
            f"The columns disagree: {has} has {quote(odd[0])}, but {lacks} does not. Give all the "
            "same columns, or name the ones to use in place of '.'."
        )
