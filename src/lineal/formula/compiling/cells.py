"""Compiles ``sunab``: labels each row with its cohort and its period relative to treatment."""

from functools import partial

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.formula.staggering import Cell, Staggering
from lineal.kernels import Array
from lineal.kernels.numbering import number_values

_DECIMALS = 9
"""Relative periods are rounded to so many, since 2000.3 - 2000.2 is not 2000.2 - 2000.1."""


def cell_labels(staggering: Staggering, cohort: pl.Expr, period: pl.Expr) -> pl.Expr:
    """Each row's label, from two Float64 operands. It is null only where the period is missing."""
    both = pl.struct(cohort=cohort, period=period)
    label = partial(_labels, staggering)
    return both.map_batches(label, return_dtype=pl.String, is_elementwise=True)


def _labels(staggering: Staggering, both: pl.Series) -> pl.Series:
    """Each pair of a cohort and a period that occurs is labelled once."""
    cohorts = both.struct.field("cohort").to_numpy()
    periods = both.struct.field("period").to_numpy()
    cohort_codes, _ = _numbered(cohorts)
    period_codes, distinct_periods = _numbered(periods)
    pairs = cohort_codes.astype(np.int64) * len(distinct_periods) + period_codes
    codes, firsts = number_values(pairs)
    label = partial(_label, staggering)
    labels = list(map(label, cohorts[firsts].tolist(), periods[firsts].tolist()))
    return pl.Series(labels, dtype=pl.String).gather(codes)


def _numbered(values: Array) -> tuple[Array, Array]:
    return number_values(np.ascontiguousarray(values).view(np.int64))


def _label(staggering: Staggering, cohort: float, period: float) -> str | None:
    if np.isnan(period):
        return None
    if np.isinf(period):
        raise DataError("A period of sunab() is infinite. Only a cohort may be.")
    # A new row may lie beyond the last period, and in the treatment of a later cohort.
    is_later = cohort > staggering.last and cohort > period
    if is_later or not np.isfinite(cohort):
        return staggering.base_label
    relative = round(period - cohort, _DECIMALS)
    if relative in staggering.references:
        return staggering.base_label
    return Cell(cohort, relative).label
