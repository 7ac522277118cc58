"""Labels of categories: their codes within a batch, their text, and their order."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lineal.design.plan import Category
from lineal.design.rows import Labels
from lineal.formula.staggering import Cell, Staggering
from lineal.kernels import Array
from lineal.kernels.numbering import number_present, number_text, number_values

if TYPE_CHECKING:
    import polars as pl


JOINER = "\x1f"
"""Stands for ``^`` within a combined label, whose parts may hold that sign themselves."""
_LARGEST_WHOLE = 1e18
"""A whole float below this fits an int64, and is spelled with its digits alone."""


def encode(column: "pl.Series") -> Labels:
    """The column as codes. NaN is missing, like null."""
    import polars as pl

    if column.dtype.is_float():
        column = column.fill_nan(None)
    physical = column.to_physical()
    if physical.dtype.base_type() in (pl.String, pl.Int128, pl.UInt128, pl.Null):
        codes, firsts = number_text(column.cast(pl.String))
    else:
        if physical.dtype.is_float():  # adding 0 makes -0 into 0
            values = (physical.cast(pl.Float64).to_numpy() + 0.0).view(np.int64)
        else:
            values = physical.fill_null(strategy="zero").to_numpy().astype(np.int64, copy=False)
        if column.has_nulls():
            codes, firsts = number_present(values, column.is_not_null().to_numpy())
        else:
            codes, firsts = number_values(values)
    names = column.gather(firsts)
    is_coded = column.dtype.base_type() in (pl.Categorical, pl.Enum)
    return Labels(codes, names.cast(pl.String) if is_coded else names)


def as_text(names: "pl.Series") -> "pl.Series":
    """Labels in one spelling whatever their type, so that 1 and 1.0 are the same level."""
    import polars as pl

    if isinstance(names.dtype, pl.Boolean | pl.Datetime | pl.Duration):
        return pl.Series(
            [name if name is None else str(name) for name in names.to_list()], dtype=pl.String
        )
    if names.dtype.is_float():
        whole = (names == names.floor()) & (names.abs() < _LARGEST_WHOLE)
        digits = names.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole, names.cast(pl.String))
    return names.cast(pl.String)


def combinations(keys: Sequence[Labels]) -> tuple[Array, list["pl.Series"]]:
    """Each row's code among the combinations that occur, or -1, and the labels of those."""
    codes = keys[0].codes
    if len(keys) == 1:  # Some of its names may be unused.
        codes, firsts = _renumbered(codes.astype(np.int64, copy=False), codes >= 0)
    for key in keys[1:]:
        joint = codes.astype(np.int64) * len(key.names) + key.codes
        codes, firsts = _renumbered(joint, (codes | key.codes) >= 0)
    return codes, [key.names.gather(key.codes[firsts]) for key in keys]


def _renumbered(values: Array, present: Array) -> tuple[Array, Array]:
    return number_values(values) if present.all() else number_present(values, present)


def combine(keys: Sequence[Labels]) -> Labels:
    """One label for each combination: its parts as text, with `JOINER` between them."""
    if len(keys) == 1:
        return keys[0]
    codes, parts = combinations(keys)
    names = parts[0]
    for other in parts[1:]:
        names = as_text(names) + JOINER + as_text(other)
    return Labels(codes, names)


def joined(parts: Sequence["pl.Series"]) -> "pl.Series":
    """Labels end to end: as text, unless all have one type."""
    import polars as pl

    alike = all(part.dtype == parts[0].dtype for part in parts)
    return pl.concat(parts if alike else map(as_text, parts), rechunk=True)


def codes_among(labels: Labels, known: "pl.Series") -> Array:
    """Each row's position in `known`, or -1. As `tiles.level_codes`, for millions of levels."""
    if labels.names is known:
        return labels.codes
    found = encode(joined([known, labels.names])).codes[len(known) :]
    positions = np.where(found < len(known), found, -1)
    return np.append(positions, np.int32(-1)).take(labels.codes)  # A code of -1 takes the last.


def in_order(levels: Iterable[str], category: Category) -> tuple[str, ...]:
    """Declared levels in their own order, then numbers by value, then text by code point.

    Accents are composed first, so the reference level does not depend on how a file spells them.
    The cells of ``sunab`` go by cohort and then by period, after its base level.
    """
    if category.omitted and Staggering.of(category.expression.node):
        return tuple(sorted(levels, key=lambda level: Cell.of_label(level) or ()))
    declared = {level: i for i, level in enumerate(category.order)}

    def key(level: str) -> tuple[float, float, str, str]:
        value = _value(level) if category.by_value else 0
        return declared.get(level, math.inf), value, unicodedata.normalize("NFC", level), level

    return tuple(sorted(levels, key=key))


def is_number(level: str) -> bool:
    """Whether a number or a Boolean would be spelled so."""
    return level in ("True", "False") or _value(level) != math.inf


def _value(level: str) -> float:
    """The number that a level spells; infinity if it spells none, so that it sorts last."""
    try:
        value = int(level) if level.isdecimal() else float(level)
    except ValueError:
        return math.inf
    return value if value == value else math.inf
