"""How a column of each type becomes a number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lineal.errors import DataError

if TYPE_CHECKING:
    import polars as pl

TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def as_number(expr: "pl.Expr", dtype: "pl.DataType") -> "pl.Expr":
    """The values as Float64: a Boolean is 0 or 1, a date days since 1970, any other time seconds.

    A datetime whose type is marked ``in_days`` stands in for a date, and counts days too.

    >>> import datetime, polars as pl
    >>> pl.select(as_number(pl.lit(datetime.date(1970, 2, 1)), pl.Date())).item()
    31.0
    """
    import polars as pl

    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return expr.cast(pl.Float64)
    if dtype == pl.Date:
        return expr.to_physical().cast(pl.Float64)
    if dtype.is_temporal():
        # Nanoseconds since 1970 do not fit a float64, so the whole seconds are split off first.
        per_second = TICKS_PER_SECOND[getattr(dtype, "time_unit", "ns")]
        ticks = expr.to_physical()
        size = ticks.abs()
        fraction = divide((size % per_second).cast(pl.Float64), pl.lit(float(per_second)))
        seconds = ((size // per_second).cast(pl.Float64) + fraction) * ticks.sign()
        return divide(seconds, pl.lit(86_400.0)) if hasattr(dtype, "in_days") else seconds
    names = expr.meta.root_names()
    what = f"Column {names[0]!r}" if names else "A value"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        raise DataError(
            f"{what} holds text, but is used as a number. Convert it to numbers, or use it as a "
            "category or in a comparison."
        )
    raise DataError(f"{what} has type {dtype}, which cannot be used as a number. Convert it first.")


def divide(left: "pl.Expr", right: "pl.Expr") -> "pl.Expr":
    """A correctly rounded quotient. Polars multiplies by a constant's reciprocal: 49 / 49 < 1."""
    return in_numpy("true_divide", left, right)


def in_numpy(function: str, *operands: "pl.Expr") -> "pl.Expr":
    """A NumPy function of Float64 operands, null where any of them is."""
    import numpy as np
    import polars as pl

    def apply(columns: "Sequence[pl.Series]") -> "pl.Series":
        with np.errstate(all="ignore"):
            values = getattr(np, function)(*(column.to_numpy() for column in columns))
        result = pl.Series(columns[0].name, values)
        for column in columns:
            if column.has_nulls():
                missing = np.broadcast_to(column.is_null().to_numpy(), values.shape)
                result = result.scatter(np.flatnonzero(missing), None)
        return result

    return pl.map_batches(list(operands), apply, return_dtype=pl.Float64, is_elementwise=True)
