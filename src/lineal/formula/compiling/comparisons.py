"""Compiles comparisons, putting both sides on one exact scale."""

import operator
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from lineal.errors import DataError
from lineal.formula.compiling.compiled import Compiled
from lineal.formula.compiling.numbers import TICKS_PER_SECOND, as_number
from lineal.formula.nodes import Constant, StoredColumn, Value
from lineal.formula.spelling import spell
from lineal.formula.stored import ValueLabels, spell_code
from lineal.formula.tokens import shorten

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
"""The same comparison with its sides swapped."""
_ISO_REMEDY = 'Compare it with an ISO date in quotes, such as "2020-01-31" or "2020-01-31 12:00"'
_CLOCK = re.compile(r"([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")


def compare(left: Compiled, symbol: str, right: Compiled) -> pl.Expr:
    """``left symbol right``, null where either side is null or NaN."""
    if isinstance(left.node, Constant) and not isinstance(right.node, Constant):
        left, symbol, right = right, MIRRORED[symbol], left
    if pl.Null in (left.dtype, right.dtype):
        return _unknown(left if left.dtype == pl.Null else right)
    ordered = symbol not in ("==", "!=")
    if isinstance(right.node, Constant):
        first, values = _against_values(left, [right.node.value], ordered)
        second = pl.lit(values).first()
    else:
        first, second = _against_operand(left, right, ordered)
    return _OPERATORS[symbol](first, second)


def is_in(operand: Compiled, values: Sequence[Value]) -> pl.Expr:
    """Whether the operand equals one of the values; null where it is null or NaN."""
    if operand.dtype == pl.Null:
        return _unknown(operand)
    if operand.dtype.is_integer():
        # What no integer equals is left out, so that it cannot push the rest into floats.
        values = [value for value in values if isinstance(value, str) or _is_whole(value)]
    expr, keys = _against_values(operand, values, ordered=False)
    return expr.is_in(pl.lit(keys).implode())


def _unknown(operand: Compiled) -> pl.Expr:
    """A condition that is null in every row, from an operand that is."""
    return operand.expr.cast(pl.Boolean)


def _is_whole(value: Value) -> bool:
    """Whether the value is a whole number that an Int128 holds."""
    return not isinstance(value, str) and abs(value) < 2**127 and value == int(value)


def _number(operand: Compiled) -> pl.Expr:
    # Polars orders NaN above every number, so `x > 0` would hold for it.
    return as_number(operand.expr, operand.dtype).fill_nan(None)


def _against_operand(left: Compiled, right: Compiled, ordered: bool) -> tuple[pl.Expr, pl.Expr]:
    """Two operands in one type. They are `ordered` if they are compared by size."""
    if left.kind != right.kind and "a number" in (left.kind, right.kind):
        left, right = left.by_stored_numbers(), right.by_stored_numbers()
    if left.kind != right.kind:
        raise _mismatch(left, right.label, right.kind)
    if left.kind == "a date":
        local = left.zoned != right.zoned
        return _nanoseconds(left, local), _nanoseconds(right, local)
    if left.kind == "text":
        if not ordered or pl.Enum not in (left.dtype, right.dtype):
            return left.expr.cast(pl.String), right.expr.cast(pl.String)
        if left.dtype != right.dtype:
            raise DataError(
                f"Cannot order {left.label} against {right.label}: they do not have the same "
                "ordered levels. Give them the same type."
            )
        return left.expr.to_physical(), right.expr.to_physical()
    if left.dtype.is_integer() and right.dtype.is_integer():
        return left.expr.cast(pl.Int128), right.expr.cast(pl.Int128)
    return _number(left), _number(right)


def _against_values(
    operand: Compiled, values: Sequence[Value], ordered: bool
) -> tuple[pl.Expr, pl.Series]:
    """An operand and some literal values in one type, in which they compare exactly."""
    if isinstance(operand.node, StoredColumn):
        operand, values = _resolved(operand, values, ordered)
    if operand.dtype == pl.Duration:
        seconds = list(map(_clock, values))
        if seconds and None not in seconds:
            return _number(operand), pl.Series(seconds, dtype=pl.Float64)
    if operand.kind == "text" and values and not any(isinstance(v, str) for v in values):
        return _against_numbered_labels(operand, values, ordered)
    for value in values:
        if isinstance(value, str) == (operand.kind == "a number"):
            kind = "text" if isinstance(value, str) else "a number"
            raise _mismatch(operand, shorten(spell(Constant(value))), kind)
    dtype = operand.dtype
    if operand.kind == "a date":
        return _against_dates(operand, [str(value) for value in values])
    if isinstance(dtype, pl.Enum) and ordered:
        rank = dtype.categories.index_of(values[0])
        if rank is None:
            raise DataError(
                f"Cannot order {operand.label} against {shorten(str(values[0]))!r}, which is not "
                f"one of its levels. Use one of: {shorten(', '.join(dtype.categories))}."
            )
        return operand.expr.to_physical().cast(pl.Int64), pl.Series([rank])
    if operand.kind == "text":
        return operand.expr.cast(pl.String), pl.Series(values, dtype=pl.String)
    if dtype.is_integer() and all(map(_is_whole, values)):
        return operand.expr.cast(pl.Int128), pl.Series(list(map(int, values)), dtype=pl.Int128)
    numbers = pl.Series(list(map(float, values)), dtype=pl.Float64)
    if dtype == pl.Float32:
        # The float32 that is shown as 0.1 is not the float64 0.1, yet `x == 0.1` means it.
        rounded = numbers.cast(pl.Float32).cast(pl.Float64)
        numbers = numbers.zip_with(numbers == numbers.floor(), rounded)
    return _number(operand), numbers


def _resolved(
    operand: Compiled, values: Sequence[Value], ordered: bool
) -> tuple[Compiled, Sequence[Value]]:
    """Both sides of a comparison with a column that has numbers stored behind it.

    A value that is a label stays one. Any other number is a code, or a date's stored number.
    """
    assert isinstance(operand.node, StoredColumn)
    stored = operand.node.stored
    are_numbers = not any(isinstance(value, str) for value in values)
    if not isinstance(stored, ValueLabels):
        # A duration has always been compared in seconds.
        is_raw = are_numbers and operand.dtype != pl.Duration
        return operand.by_stored_numbers() if is_raw else operand, values
    if operand.kind != "text":  # It was read as its codes.
        code_of: dict[Value, Value] = dict(zip(stored.labels, stored.codes, strict=True))
        return operand, [code_of.get(value, value) for value in values]
    is_label = any(spell_code(value) in stored.labels for value in values)
    if ordered and are_numbers and stored.are_numbers and not is_label:
        return operand.by_stored_numbers(), values
    return operand, [stored.level(value, operand.node.name) for value in values]


def _clock(value: Value) -> float | None:
    """The seconds in a time of day such as ``9:30`` or ``09:30:15``."""
    found = _CLOCK.fullmatch(str(value))
    if found is None:
        return None
    hours, minutes, seconds = found.groups()
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds or 0)


def _against_numbered_labels(
    operand: Compiled, values: Sequence[Value], ordered: bool
) -> tuple[pl.Expr, pl.Series]:
    """Labels against numbers, since a categorical of numbers holds them as text.

    An ordered one keeps its own order.
    """
    if isinstance(operand.dtype, pl.Enum) and ordered:
        return _against_values(operand, [str(values[0])], ordered)

    def numbers(labels: pl.Series) -> pl.Series:
        text = labels.cast(pl.String).replace({"True": "1", "False": "0"})
        read = text.cast(target, strict=False)
        if text.cast(pl.Float64, strict=False).null_count() > text.null_count():
            raise _mismatch(operand, shorten(spell(Constant(values[0]))), "a number")
        return read

    # Float64 cannot tell apart whole numbers from 2⁵³ up, such as long identifiers.
    long = any(_is_whole(value) and abs(float(value)) >= 2**53 for value in values)
    target = pl.Int128 if long else pl.Float64
    expr = operand.expr.map_batches(numbers, return_dtype=target, is_elementwise=True)
    return expr, pl.Series([int(v) if long else float(v) for v in values], dtype=target)


def _against_dates(operand: Compiled, texts: Sequence[str]) -> tuple[pl.Expr, pl.Series]:
    """Times against ISO text, both in nanoseconds. Text without a zone goes by the
    column's clock.
    """
    keys = []
    has_zone = set()
    for text in texts:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise DataError(
                f"Cannot compare {operand.label} with {shorten(text)!r}, which is not a date. "
                f"{_ISO_REMEDY}."
            ) from None
        has_zone.add(moment.tzinfo is not None)
        elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        # Python's datetime drops the digits past microseconds.
        finer = re.search(r"[.,][0-9]{6}([0-9]{1,3})", text)
        nanoseconds = int(finer[1].ljust(3, "0")) if finer else 0
        keys.append(elapsed // timedelta(microseconds=1) * 1000 + nanoseconds)
    if True in has_zone and (not operand.zoned or False in has_zone):
        raise DataError(
            f"Cannot compare {operand.label} with these times: some have a time zone and some "
            "have none. Write the times without a zone."
        )
    return _nanoseconds(operand, local=True not in has_zone), pl.Series(keys, dtype=pl.Int128)


def _nanoseconds(operand: Compiled, local: bool) -> pl.Expr:
    """Nanoseconds since 1970, by the clock of the column's own zone if `local`."""
    expr = operand.expr.dt.replace_time_zone(None) if local and operand.zoned else operand.expr
    if isinstance(operand.dtype, pl.Datetime):
        per_tick = 10**9 // TICKS_PER_SECOND[operand.dtype.time_unit]
    else:
        per_tick = 86_400 * 10**9
    return expr.to_physical().cast(pl.Int128) * per_tick


def _mismatch(operand: Compiled, other: str, other_kind: str) -> DataError:
    """The error for a comparison of two kinds of thing."""
    remedy = "Text goes in quotes, and numbers do not; or convert the column"
    if operand.kind == "a date":
        remedy = f"{_ISO_REMEDY}, or subtract another date from it first"
    return DataError(
        f"Cannot compare {operand.label}, which is {operand.kind}, with {other}, which is "
        f"{other_kind}. {remedy}."
    )
