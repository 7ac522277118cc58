"""Gives a driver's values the types that they would have from any other source."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import polars as pl

from lineal.sources.memory.arrays import unusable_type

_POSTGRES_TYPE = b"ADBC:postgresql:typname"
"""The key in a field's metadata that names a type which Arrow lacks."""
_WHOLE = r"^-?[0-9]+$"


def from_arrow(field: Any, array: Any, is_label: bool) -> Any:
    """A column of Arrow. PostgreSQL's driver gives some types as text or as bytes."""
    stored = getattr(array, "storage", array)
    postgres_type = (field.metadata or {}).get(_POSTGRES_TYPE, b"").decode()
    if postgres_type == "numeric":
        text = pl.Series(stored)
        # As floats, long identifiers would run together.
        return text if is_label and text.str.contains(_WHOLE).all() else text.cast(pl.Float64)
    if postgres_type == "uuid" or getattr(field.type, "extension_name", "") == "arrow.uuid":
        return [value and str(UUID(bytes=value)) for value in stored.to_pylist()]
    if postgres_type:
        raise unusable_type(field.name, postgres_type, "the query")
    return array


def from_objects(values: Sequence[Any], is_label: bool) -> Sequence[Any]:
    """A column of Python objects, with each UUID as text, and each whole label exact."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, UUID):
        return [value and str(value) for value in values]
    if is_label and isinstance(first, Decimal):
        return [int(value) if _is_whole(value) else value for value in values]
    return values


def _is_whole(value: object) -> bool:
    return isinstance(value, Decimal) and value.as_tuple().exponent == 0
