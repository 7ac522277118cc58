"""A table of constants within an expression: a map where the dialect has them, or else a CASE."""

from collections.abc import Sequence

from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case

Entries = list[tuple[tuple[str, ...], str]]
"""Pairs of a constant for each key, and the constant that those select."""


def looked_up(dialect: Dialect, keys: Sequence[str], entries: Entries) -> str:
    """The result of the entry whose constants equal the keys; NULL if there is none."""
    if not dialect.has("map"):
        return _nested_cases(keys, entries)
    # DuckDB and Spark would copy the key into each branch of a CASE, and plan for minutes.
    found = _nested_maps(dialect, entries)
    for key in keys:
        found = dialect.call("entry", found, key)
    return found


def _by_first_key(entries: Entries) -> dict[str, Entries]:
    groups: dict[str, Entries] = {}
    for (first, *others), result in entries:
        groups.setdefault(first, []).append((tuple(others), result))
    return groups


def _nested_cases(keys: Sequence[str], entries: Entries) -> str:
    """A CASE on the first key, whose branches are such on the others."""
    if not keys:
        return entries[0][1]
    groups = _by_first_key(entries).items()
    return case(((first, _nested_cases(keys[1:], own)) for first, own in groups), of=keys[0])


def _nested_maps(dialect: Dialect, entries: Entries) -> str:
    """A map from the first key, whose values are such from the others."""
    constants, result = entries[0]
    if not constants:
        return result
    groups = _by_first_key(entries)
    inner = (_nested_maps(dialect, own) for own in groups.values())
    return dialect.call("map", ", ".join(groups), ", ".join(inner))
