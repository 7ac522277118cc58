"""The frames that describe all the members at once: their coefficients, and their statistics."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from lineal.inference.statistics import t_multiples
from lineal.kernels import Array
from lineal.kernels.student import t_tails
from lineal.manyfits.collection import Collection
from lineal.manyfits.holders.interface import (
    COUNTS,
    STATISTICS,
    StackedCoefficients,
    StatisticOf,
)
from lineal.manyfits.keys import key_names
from lineal.model.fit_status import NO_ROWS, STATUSES

_NUMBERS = ("coef", "se", "t", "p", "lower", "upper")
_VALUES_PER_THREAD = 20_000
"""Fewer p-values than this take less time than handing them to a thread."""


def coefficient_table(collection: Collection, level: float) -> pl.DataFrame:
    """A row for each term of each member; one row of nulls for a member that has no model."""
    members = collection.members.astype(np.intp)
    stacked, starts = _all_coefficients(collection)
    sizes = stacked.sizes[members]
    df = stacked.df[members]
    positions = _runs(starts[members], sizes)

    term_df = df.repeat(sizes) if stacked.term_df is None else stacked.term_df[positions]

    # One block gets huge pages; filling a fresh array for each step would cost more than the step.
    numbers = np.empty((len(_NUMBERS), len(positions)))
    coef, se, t, p, lower, upper = numbers
    stacked.coef.take(positions, out=coef, mode="clip")  # the default mode would buffer `out`
    stacked.se.take(positions, out=se, mode="clip")

    threads = max(1, min(collection.threads, len(positions) // _VALUES_PER_THREAD))
    with np.errstate(all="ignore"), ThreadPoolExecutor(threads) as pool:
        np.divide(coef, se, out=t)
        # The p-values take as long as all the other columns, which are made meanwhile.
        shares = [np.array_split(column, threads) for column in (t, term_df, p)]
        filling_p = pool.map(t_tails, *shares) if threads > 1 else map(t_tails, *shares)

        key_rows = pl.Series(np.arange(len(members), dtype=np.uint32).repeat(sizes))
        keys = [key.gather(key_rows) for key in collection.keys]
        terms = pl.Series(stacked.names, dtype=pl.String).gather(stacked.terms[positions])
        statuses = pl.Series(STATUSES).gather(collection.statuses[members]).gather(key_rows)

        if stacked.term_df is None:
            multiples = t_multiples(level, df).repeat(sizes)
        else:
            multiples = t_multiples(level, np.nan_to_num(term_df))
        margin = np.multiply(se, multiples, out=upper)
        np.subtract(coef, margin, out=lower)
        upper += coef
        list(filling_p)

    columns = {"term": terms}
    for name, values in zip(_NUMBERS, numbers, strict=True):
        columns[name] = pl.Series(values, nan_to_null=True)
    columns["status"] = statuses
    names = key_names(collection.keys.columns, taken=list(columns))
    return pl.DataFrame(dict(zip(names, keys, strict=True)) | columns)


def _all_coefficients(collection: Collection) -> tuple[StackedCoefficients, Array]:
    """Every holder's coefficients end to end, and where each member's start.

    First comes one blank coefficient, which stands for every member that has no model. The
    starts, the sizes and the degrees of freedom are by the members' numbers.
    """
    count = len(collection.members)
    starts = np.zeros(count, dtype=np.int64)
    sizes = np.ones(count, dtype=np.int64)
    df = np.zeros(count)
    names: list[str | None] = [None]
    terms = [np.zeros(1, dtype=np.uint32)]
    coef = [np.full(1, np.nan)]
    se = [np.full(1, np.nan)]
    parts = [holder.coefficients() for holder in collection.holders]
    filled = 1
    for holder, own in zip(collection.holders, parts, strict=True):
        starts[holder.members] = filled + own.sizes.cumsum() - own.sizes
        filled += len(own.coef)
        sizes[holder.members] = own.sizes
        df[holder.members] = own.df
        terms.append(own.terms + np.uint32(len(names)))
        names += own.names
        coef.append(own.coef)
        se.append(own.se)
    stacked = StackedCoefficients(
        names=names,
        terms=np.concatenate(terms),
        coef=np.concatenate(coef),
        se=np.concatenate(se),
        sizes=sizes,
        df=df,
    )
    if any(own.term_df is not None for own in parts):
        each = (own.df.repeat(own.sizes) if own.term_df is None else own.term_df for own in parts)
        stacked = stacked._replace(term_df=np.concatenate([[0], *each]))
    return stacked, starts


def _runs(starts: Array, sizes: Array) -> Array:
    """The positions in each run, one run after another.

    >>> _runs(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    earlier = sizes.cumsum() - sizes
    positions = (starts - earlier).repeat(sizes)
    positions += np.arange(len(positions))
    return positions


def statistics_table(collection: Collection, statistic_of: StatisticOf) -> pl.DataFrame:
    """A row for each key, with the statistics of its whole fit and its status."""
    columns = {name: np.full(len(collection.members), np.nan) for name in STATISTICS}
    columns["n"][collection.statuses == NO_ROWS] = 0
    for holder in collection.holders:
        for name, values in holder.statistics(statistic_of).items():
            columns[name][holder.members] = values
    by_member = pl.DataFrame(columns, nan_to_null=True).cast(dict.fromkeys(COUNTS, pl.Int64))
    by_member = by_member.with_columns(status=pl.Series(STATUSES).gather(collection.statuses))
    names = key_names(collection.keys.columns, taken=by_member.columns)
    keys = [key.alias(name) for key, name in zip(collection.keys, names, strict=True)]
    return pl.DataFrame([*keys, *by_member[collection.members]])
