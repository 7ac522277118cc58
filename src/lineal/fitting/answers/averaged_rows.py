"""The rows that effects and means are averaged over, and the passes that read them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Labels, Plan, Rows, Selection
from lineal.design.screening import screen
from lineal.design.tiles import level_codes
from lineal.errors import DataError, OptionError, warn
from lineal.fitting.options import read_running
from lineal.fitting.reopening import open_fitted_rows, open_new_rows
from lineal.formula import Expression
from lineal.inference.answers.averages import Average, Averager, Sample, variables_of
from lineal.kernels import Array
from lineal.messages import advice, counted, option
from lineal.model.record import ARRAY, Model
from lineal.passes import Feed
from lineal.passes.tables import reopen_table
from lineal.solvers.absorbed import Absorbed

MOST_NUMBERS = 50_000_000
"""In all the gradients of one answer: groups × estimates × columns."""


def with_columns(model: Model) -> Model:
    """The model, made to hand on its predictors' own columns with each batch that it opens."""
    carried = () if model.plan.from_arrays else model.plan.predictor_columns
    return replace(model, selection=replace(model.selection, carried=carried))


def open_rows(model: Model, data: Any, weights: Any, by: Sequence[str]) -> Feed:
    """The rows that the fit would use, with `by` as their keys.

    The response, weights and cluster labels only leave rows out, so the data may lack them.
    """
    plan, own = model.plan, replace(with_columns(model).selection, missing="drop")
    if data is None:
        raise DataError("This is an average over rows, and a fit keeps none. Give them as data=.")
    if by and plan.from_arrays:
        raise OptionError(option("by") + " needs a fit made from a formula and a table.")
    own = replace(own, keys=tuple(map(Expression.of_column, by)))
    is_tuple = plan.from_arrays and isinstance(data, tuple)
    is_given = weights is not None or (is_tuple and len(data) == 3)
    chose_rows = model.row_counts.weightless or "(weights)" in model.row_counts.missing
    if own.weights == ARRAY and not (is_given or chose_rows):
        own = replace(own, weights=None)

    def opened(rows: Any, selection: Selection) -> Feed:
        fitted = replace(model, selection=selection)
        return open_fitted_rows(fitted, rows, weights, keys=own.keys, replay=True)

    if is_tuple or ARRAY in (own.weights, own.frequency):  # An array is for the fitted rows.
        return opened(data, own)
    if plan.from_arrays:
        return open_new_rows(model, data, with_response=False, selection=own)
    sample = data
    if isinstance(data, Iterator):  # It can be read once, so its first table stands for it.
        sample = list(itertools.islice(data, 1))
        data = itertools.chain(sample, data)
    else:
        with suppress(DataError):
            return opened(data, own)

    def has(*names: str) -> bool:
        with suppress(DataError):
            asked = Selection(carried=names)
            with open_new_rows(model, sample, with_response=False, selection=asked):
                return True
        return False

    if isinstance(own.weights, Expression) and not has(*own.weights.columns):
        own = replace(own, weights=None)
    own = replace(own, required=tuple(filter(has, own.required)))
    if weights is not None or has(*plan.variables[-1].expression.columns):  # type: ignore[union-attr]
        return opened(data, own)
    columns = tuple(column for column in plan.columns if column.name in plan.predictor_columns)
    predictors = replace(plan, columns=columns, variables=plan.variables[:-1], responses=())
    return reopen_table(predictors, data, own, read_running(model.threads), replay=True)


def schema_of(plan: Plan, feed: Feed) -> dict[str, pl.DataType]:
    """The type of each predictor's column."""
    known = {} if feed.source is None else feed.source.schema
    return {name: known.get(name, pl.Float64()) for name in plan.predictor_columns}


def usable(feed: Feed, columns: Sequence[str]) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Each batch's usable rows, with these of their columns. Arrays have no columns to give."""
    total = None
    for batch in feed.batches():
        rows, counts = screen(batch, feed.plan, feed.selection)
        total = counts if total is None else total + counts
        if rows.count:
            frame = pl.DataFrame(
                [] if batch.carried is None else map(batch.carried.get_column, columns)
            )
            yield (
                rows,
                frame if rows.positions is None or not frame.width else frame[rows.positions],
            )
    feed.finish(total or feed.row_counts)


def grouped(keys: Sequence[Labels]) -> tuple[Any, list[tuple[Any, ...]]]:
    """Each row's group, and each group's labels. Some groups may have no row."""
    if not keys:
        return 0, [()]
    codes, names = keys[0].codes, [(name,) for name in keys[0].names]
    for key in keys[1:]:
        size, labels = len(key.names), key.names.to_list()
        pairs, codes = np.unique(codes.astype(np.int64) * size + key.codes, return_inverse=True)
        names = [(*names[pair // size], labels[pair % size]) for pair in pairs.tolist()]
    return codes, names


class Averaged(NamedTuple):
    """For each group, a gradient for each average."""

    keys: list[pl.Series]
    gradients: Array
    effects: Array
    """For each group, the average of the absorbed effects."""


def check_size(groups: int, averages: int, columns: int) -> None:
    if groups * averages * columns > MOST_NUMBERS:
        raise OptionError(
            f"This asks for at least {groups * averages:,} estimates from a model of {columns:,} "
            f"columns, and their product is limited to {MOST_NUMBERS:,}. "
            + advice(
                "name fewer columns with " + option("of"),
                "give fewer values in " + option("at"),
                "group more coarsely with " + option("by"),
            )
        )


def average(
    averager: Averager,
    feed: Feed,
    averages: Sequence[Average],
    by: Sequence[str],
    absorbed: Absorbed | None,
) -> Averaged:
    """The one pass. Memory follows the groups and the averages, not the rows."""
    basis = averager.basis
    check_size(1, len(averages), basis.size)
    computed = [
        o.expression
        for u in averager.users.values()
        for o in u.operands
        if o.spline or not o.expression.column
    ]
    computed += [c.expression for c in basis.plan.categories if not c.expression.column]
    needed = list(dict.fromkeys(name for each in computed for name in each.columns))
    sums: dict[tuple[Any, ...], Array] = {}
    counts: dict[tuple[Any, ...], float] = {}
    effects: dict[tuple[Any, ...], float] = defaultdict(float)
    unseen, types = 0, []
    for rows, frame in usable(feed, needed):
        codes = list(map(level_codes, rows.categories, basis.levels))
        levels = absorbed.codes(rows) if absorbed else []
        if any(code.min() < 0 for code in codes + levels):
            known = np.flatnonzero(np.min(codes + levels, axis=0) >= 0)
            unseen += rows.count - len(known)
            if not len(known):
                continue
            rows, codes = rows.take(known), [code[known] for code in codes]
            frame, levels = frame[known] if frame.width else frame, [own[known] for own in levels]
        keys = rows.keys[: len(by)]
        (groups, names), types = grouped(keys), [key.names.dtype for key in keys]
        check_size(len(sums.keys() | names), len(averages), basis.size)
        sample = Sample(averager, rows, frame, codes, groups, len(names))
        table = np.stack([sample.sums(each) for each in averages], axis=1)
        of_effects = np.zeros(len(names))
        if absorbed is not None and absorbed.effects is not None:
            own = absorbed.summed(absorbed.effects[:, 0], levels)
            of_effects = sample.totals(np.where(absorbed.estimable(levels), own, np.nan))
        for name, count, part, effect in zip(
            names, sample.totals(), table, of_effects, strict=True
        ):
            if count:
                effects[name] += effect
                with np.errstate(invalid="ignore"):
                    sums[name], counts[name] = part + sums.get(name, 0), count + counts.get(name, 0)
    if not sums:
        raise DataError(
            f"Every usable row of {feed.name} has a level that the fit never saw, so there is "
            "nothing to average."
        )
    if unseen and unseen != (absorbed and absorbed.n_singletons):  # The fit left those out too.
        warn(
            f"{counted(unseen, 'row has', 'rows have')} a level that the fit never saw. "
            "The averages leave such rows out."
        )
    orders = {c.name: {level: i for i, level in enumerate(c.order)} for c in basis.plan.columns}

    def place(group: tuple[Any, ...]) -> list[tuple[int, Any]]:
        return [(orders.get(n, {}).get(v, -1), v) for n, v in zip(by, group, strict=True)]

    ordered = sorted(sums, key=place)
    labels = list(map(pl.Series, by, zip(*ordered, strict=True), types))
    gradients = np.array([sums[group] / counts[group] for group in ordered])
    return Averaged(labels, gradients, np.array([effects[g] / counts[g] for g in ordered]))


def distinct_values(feed: Feed, most: dict[str, int]) -> dict[str, pl.Series]:
    """The values of each column that has at most so many. It stops reading once none has."""
    found: dict[str, pl.Series] = {}
    if most:
        for _, frame in usable(feed, list(most)):
            for name in list(most):
                column = frame[name].fill_nan(None) if frame[name].dtype.is_float() else frame[name]
                # A glance at the first rows spares most numeric columns a search of them all.
                values = column.head(1_000).drop_nulls().unique()
                if len(values) <= most[name]:
                    parts = [found.get(name, values), column.drop_nulls().unique()]
                    values = found[name] = pl.concat(parts).unique()
                if len(values) > most[name]:
                    del most[name]
            if not most:
                break
    return {name: found[name] for name in most}


def ranges(feed: Feed, name: str, n_keys: int) -> dict[tuple[Any, ...], tuple[Any, Any]]:
    """For each group, the least and the greatest value of a column."""
    found: dict[tuple[Any, ...], tuple[Any, Any]] = {}
    for rows, frame in usable(feed, [name]):
        if not frame.width:
            frame = pl.DataFrame([variables_of(rows)[feed.plan.predictor_columns.index(name)]])
        x, (groups, names) = frame.to_series().alias("x"), grouped(rows.keys[:n_keys])
        if not (x.dtype.is_numeric() or x.dtype.is_temporal()):
            raise OptionError(
                f"{name} holds text, which has no range. "
                + advice("give its values in " + option("at"))
            )
        x = x.fill_nan(None) if x.dtype.is_float() else x
        table = pl.DataFrame({"x": x, "group": np.broadcast_to(groups, len(x))}).drop_nulls()
        ends = table.group_by("group").agg(low=pl.min("x"), high=pl.max("x"))
        for group, low, high in ends.iter_rows():
            before = found.get(names[group], (low, high))
            found[names[group]] = min(low, before[0]), max(high, before[1])
    if not found:
        raise DataError(f"{name} has no value in any usable row of {feed.name}.")
    return found
