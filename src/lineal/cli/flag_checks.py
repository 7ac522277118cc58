"""Finds which flags were given, and refuses those that would be ignored or that conflict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

from lineal.errors import OptionError

DEFAULT_LEVEL = 0.95
"""``--level`` is None unless it is given, so that a command can refuse it where it has no use."""


def given(group: Any, *names: str) -> dict[str, Any]:
    """The values of the group's flags that were set, by field: of all, or of those in `names`."""
    found = {}
    for field in fields(group):
        value = getattr(group, field.name)
        if value != field.default and (not names or field.name in names):
            found[field.name] = value
    return found


def flag_of(name: str) -> str:
    """The flag of a field: ``--min-rows`` for ``min_rows``."""
    return "--" + name.replace("_", "-")


def refuse(names: Iterable[str], reason: str) -> None:
    """Refuse the first of these flags, if there is one. `reason` goes on from its name."""
    for name in names:
        raise OptionError(f"{flag_of(name)} {reason}")


def at_most_one(names: Collection[str], remedy: str) -> None:
    """Refuse two or more of these flags."""
    if len(names) > 1:
        first, second, *_ = map(flag_of, names)
        raise OptionError(f"{first} and {second} contradict each other. {remedy}")


def comma_separated(values: Sequence[str]) -> list[str]:
    """The items of a flag that may be repeated, and may hold ``a,b,c`` each time."""
    return [item for value in values for item in value.split(",")]


def named_values(
    settings: Sequence[str] | None, flag: str, names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each ``NAME=VALUE``, cut at its first = unless that is part of one of the known `names`."""
    from lineal.sources.names import quote

    for setting in settings or ():
        if "=" not in setting:
            raise OptionError(f"{flag} takes NAME=VALUE, not {quote(setting)}.")
        known = [name for name in names if setting.startswith(f"{name}=")]
        name = max(known, key=len, default=setting.partition("=")[0])
        yield name, setting.removeprefix(f"{name}=")


def values_by_name(settings: Sequence[str] | None, names: Collection[str]) -> dict[str, list[str]]:
    """The values that ``--at`` gives to each column."""
    values: dict[str, list[str]] = {}
    for name, value in named_values(settings, "--at", names):
        values.setdefault(name, []).append(value.strip())
    return values
