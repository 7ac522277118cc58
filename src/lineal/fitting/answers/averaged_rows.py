"""The rows that effects and means are averaged over, and the passes that read them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Basis, Labels, Plan, Rows, Selection
from lineal.design.screening import screen
from lineal.design.tiles import level_codes
from lineal.errors import DataError, OptionError, warn
from lineal.fitting.options import read_running
from lineal.fitting.reopening import open_fitted_rows, open_new_rows
from lineal.formula import Expression
from lineal.inference.answers.averages import Average, AveragedBatch, Averager, variables_of
from lineal.kernels import Array
from lineal.kinds import LevelEffects
from lineal.model.record import ARRAY, Model
from lineal.passes import Feed
from lineal.passes.tables import reopen_table
from lineal.support.messages import advice, counted, option

MOST_NUMBERS = 50_000_000
"""In all the gradients of one answer: groups × estimates × columns."""


def with_columns(model: Model) -> Model:
    """The model, made to hand on its predictors' own columns with each batch that it opens."""
    carried = () if model.plan.from_arrays else model.plan.predictor_columns
    return replace(model, selection=replace(model.selection, carried=carried))


def open_rows(
    model: Model, data: Any, weights: Any, by: Sequence[str], *, weighted: bool = False
) -> Feed:
    """The rows that the fit would use, with `by` as their keys.

    The response, weights and cluster labels only leave rows out, so the data may lack them.
    An average that is `weighted` needs the weights.
    """
    plan = model.plan
    if data is None:
        raise DataError("This is an average over rows, and a fit keeps none. Give them as data=.")
    if by and plan.from_arrays:
        raise OptionError(option("by") + " needs a fit made from a formula and a table.")
    keys = tuple(map(Expression.of_column, by))
    selection = replace(with_columns(model).selection, missing="drop", keys=keys)
    is_tuple = plan.from_arrays and isinstance(data, tuple)
    has_weights = weights is not None or (is_tuple and len(data) == 3)
    weights_chose_rows = model.row_counts.weightless or "(weights)" in model.row_counts.missing
    if selection.weights == ARRAY and not (weighted or has_weights or weights_chose_rows):
        selection = replace(selection, weights=None)

    if is_tuple or ARRAY in (selection.weights, selection.frequency):
        return _open_as_fitted(model, data, weights, selection)  # An array is for those rows.
    if plan.from_arrays:
        return open_new_rows(model, data, with_response=False, selection=selection)
    if isinstance(data, Iterator):  # It can be read once, so its first table stands for it.
        first = list(itertools.islice(data, 1))
        whole = itertools.chain(first, data)
        return _open_what_is_there(model, whole, first, weights, selection, weighted)
    with suppress(DataError):
        return _open_as_fitted(model, data, weights, selection)
    return _open_what_is_there(model, data, data, weights, selection, weighted)


def _open_as_fitted(model: Model, data: Any, weights: Any, selection: Selection) -> Feed:
    fitted = replace(model, selection=selection)
    return open_fitted_rows(fitted, data, weights, keys=selection.keys, replay=True)


def _open_what_is_there(
    model: Model, data: Any, sample: Any, weights: Any, selection: Selection, weighted: bool
) -> Feed:
    """Opens the data without those columns, beside the predictors, that its `sample` lacks."""

    def has(*names: str) -> bool:
        with suppress(DataError):
            asked = Selection(carried=names)
            with open_new_rows(model, sample, with_response=False, selection=asked):
                return True
        return False

    plan = model.plan
    own_weights = selection.weights
    if isinstance(own_weights, Expression) and not weighted and not has(*own_weights.columns):
        selection = replace(selection, weights=None)
    selection = replace(selection, required=tuple(filter(has, selection.required)))
    response = plan.variables[-1].expression
    assert response is not None
    if weights is not None or has(*response.columns):
        return _open_as_fitted(model, data, weights, selection)
    columns = tuple(column for column in plan.columns if column.name in plan.predictor_columns)
    predictors = replace(plan, columns=columns, variables=plan.variables[:-1], responses=())
    return reopen_table(predictors, data, selection, read_running(model.threads), replay=True)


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
        if not rows.count:
            continue
        frame = pl.DataFrame(
            [] if batch.carried is None else map(batch.carried.get_column, columns)
        )
        if frame.width and rows.positions is not None:
            frame = frame[rows.positions]
        yield rows, frame
    feed.finish(total or feed.row_counts)


def grouped(keys: Sequence[Labels]) -> tuple[Any, list[tuple[Any, ...]]]:
    """Each row's group, and each group's labels. Some groups may have no row."""
    if not keys:
        return 0, [()]
    codes = keys[0].codes
    names = [(name,) for name in keys[0].names]
    for key in keys[1:]:
        size = len(key.names)
        labels = key.names.to_list()
        pairs, codes = np.unique(codes.astype(np.int64) * size + key.codes, return_inverse=True)
        names = [(*names[pair // size], labels[pair % size]) for pair in pairs.tolist()]
    return codes, names


class Averaged(NamedTuple):
    """For each group, a gradient for each average."""

    keys: list[pl.Series]
    """The groups' labels, in order: a series for each column of ``by``."""
    gradients: Array
    effects: Array
    """For each group, the average of what its rows' `LevelEffects` add."""


class _GroupSums(NamedTuple):
    """The sums over one group's rows so far."""

    n: float
    gradients: Array
    effects: float

    def plus(self, other: "_GroupSums") -> "_GroupSums":
        with np.errstate(invalid="ignore"):
            gradients = self.gradients + other.gradients
        return _GroupSums(self.n + other.n, gradients, self.effects + other.effects)


def check_estimates(count: int, columns: int) -> None:
    """Refuse too many estimates. Their gradients are made a few at a time, so may be more."""
    check_size(1, count, columns, most=10 * MOST_NUMBERS)


def check_size(groups: int, averages: int, columns: int, most: int | None = None) -> None:
    """Refuse a question whose gradients would not fit in memory."""
    most = most or MOST_NUMBERS
    if groups * averages * columns > most:
        raise OptionError(
            f"This asks for at least {groups * averages:,} estimates from a model of {columns:,} "
            f"columns, and their product is limited to {most:,}. "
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
    level_effects: LevelEffects,
    *,
    weighted: bool,
) -> Averaged:
    """The one pass. Memory follows the groups and the averages, not the rows."""
    basis = averager.basis
    check_size(1, len(averages), basis.size)
    sums: dict[tuple[Any, ...], _GroupSums] = {}
    key_types = []
    unseen = 0
    for batch, frame in usable(feed, averager.computed_columns):
        rows, frame, codes, effects = _of_seen_levels(basis, level_effects, batch, frame)
        unseen += batch.count - rows.count
        if not rows.count:
            continue
        keys = rows.keys[: len(by)]
        key_types = [key.names.dtype for key in keys]
        groups, names = grouped(keys)
        check_size(len(sums.keys() | names), len(averages), basis.size)
        summing = AveragedBatch(averager, rows, frame, codes, groups, len(names), weighted=weighted)
        gradients = np.stack([summing.sums(each) for each in averages], axis=1)
        of_effects = np.zeros(len(names)) if effects is None else summing.totals(effects)
        parts = map(_GroupSums, summing.totals(), gradients, of_effects)
        for name, part in zip(names, parts, strict=True):
            if part.n:
                sums[name] = sums[name].plus(part) if name in sums else part
    if not sums:
        raise DataError(
            f"Every usable row of {feed.name} has a level that the fit never saw, so there is "
            "nothing to average."
        )
    if unseen and unseen != level_effects.n_singletons:  # The fit left those out too.
        warn(
            f"{counted(unseen, 'row has', 'rows have')} a level that the fit never saw. "
            "The averages leave such rows out."
        )
    ordered = _in_order(sums, by, basis.plan)
    return Averaged(
        keys=list(map(pl.Series, by, zip(*ordered, strict=True), key_types)),
        gradients=np.array([sums[group].gradients / sums[group].n for group in ordered]),
        effects=np.array([sums[group].effects / sums[group].n for group in ordered]),
    )


def _of_seen_levels(
    basis: Basis, level_effects: LevelEffects, rows: Rows, frame: pl.DataFrame
) -> tuple[Rows, pl.DataFrame, list[Array], Array | None]:
    """The rows whose levels the fit saw, with their columns, level codes and any effects."""
    codes = list(map(level_codes, rows.categories, basis.levels))
    masks = [code >= 0 for code in codes if code.min() < 0]
    effects = None
    if (found := level_effects.of_rows(rows)) is not None:
        masks.append(found.is_seen)
        effects = np.where(found.is_estimable, found.values, np.nan)
    if all(mask.all() for mask in masks):
        return rows, frame, codes, effects
    seen = np.flatnonzero(np.all(masks, axis=0))
    return (
        rows.take(seen),
        frame[seen] if frame.width else frame,
        [code[seen] for code in codes],
        None if effects is None else effects[seen],
    )


def _in_order(
    groups: Iterable[tuple[Any, ...]], by: Sequence[str], plan: Plan
) -> list[tuple[Any, ...]]:
    """Sorted by their labels, or by the order that a column's type declares."""
    declared = {
        column.name: {level: i for i, level in enumerate(column.order)} for column in plan.columns
    }

    def place(group: tuple[Any, ...]) -> list[tuple[int, Any]]:
        pairs = zip(by, group, strict=True)
        return [(declared.get(name, {}).get(label, -1), label) for name, label in pairs]

    return sorted(groups, key=place)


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
        x = frame.to_series().alias("x")
        (groups, names) = grouped(rows.keys[:n_keys])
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
