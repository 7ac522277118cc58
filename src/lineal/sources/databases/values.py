"""Gives a driver's values the types that they would have from any other source."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import polars as pl

from lineal.sources.base import ColumnError
from lineal.sources.memory.arrays import unusable_type
from lineal.sources.names import quote

_OPAQUE_TYPE = b"ADBC:postgresql:typname"
"""The key in a field's metadata that names a type of PostgreSQL which Arrow lacks."""
_POSTGRES_TYPE = b"POSTGRESQL:type"
"""The key that names any type of PostgreSQL."""
_WHOLE = r"^-?[0-9]+$"
_MOST_DAYS = 100_000 * 365
"""A time so far from 1970 stands for infinity, which a database stores as its largest integer."""
_MICROSECONDS_IN_DAY = 86_400_000_000


def from_arrow(field: Any, array: Any, is_label: bool) -> Any:
    """A column of Arrow. PostgreSQL's driver gives some types as text or as bytes."""
    stored = getattr(array, "storage", array)
    metadata = field.metadata or {}
    opaque_type = metadata.get(_OPAQUE_TYPE, b"").decode()
    if opaque_type == "numeric":
        text = pl.Series(stored)
        # As floats, long identifiers would run together.
        return text if is_label and text.str.contains(_WHOLE).all() else text.cast(pl.Float64)
    if opaque_type == "uuid" or getattr(field.type, "extension_name", "") == "arrow.uuid":
        return [value and str(UUID(bytes=value)) for value in stored.to_pylist()]
    if opaque_type:
        raise unusable_type(field.name, opaque_type, "the query")
    if metadata.get(_POSTGRES_TYPE) == b"money":  # It comes in cents, or the locale's like of them.
        raise _refusal(field.name, "has the type money. Cast it to numeric.")
    if _has_infinite_time(array):
        raise _refusal(field.name, "holds an infinite time. Replace that, or leave out its rows.")
    return array


def _has_infinite_time(array: Any) -> bool:
    import pyarrow as pa

    if pa.types.is_date32(array.type):
        days = pl.Series(array.view(pa.int32())).cast(pl.Float64)
    elif pa.types.is_timestamp(array.type) and array.type.unit == "us":
        days = pl.Series(array.view(pa.int64())) / _MICROSECONDS_IN_DAY
    else:
        return False
    return bool((days.abs() > _MOST_DAYS).any())


def _refusal(name: str, fault: str) -> ColumnError:
    return ColumnError(f"Column {quote(name)} of the query {fault}", name)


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
