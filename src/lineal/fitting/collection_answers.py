"""What many fits say together: predictions for new rows, and a frame of their statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Evaluated, Labels, Rows, Selection, read_weights
from lineal.design.grouping import Grouping
from lineal.design.labels import as_text
from lineal.design.screening import check_weights, incomplete
from lineal.errors import OptionError, warn
from lineal.fitting.collections import FromSums, bulk_models
from lineal.fitting.options import one_of, read_key, read_level
from lineal.fitting.predicting import count_statuses, warn_of_statuses
from lineal.fitting.reopening import open_new_rows
from lineal.inference.statistics import checked_factorization
from lineal.kernels import Array
from lineal.kernels.runs import find_runs
from lineal.messages import advice, option
from lineal.model import Model, prediction
from lineal.model.bulk import IN_DOUBT
from lineal.model.collection import NO_ROWS, STATUSES, Collection, key_names
from lineal.model.prediction import (
    MISSING,
    NOT_ESTIMABLE,
    UNSEEN_LEVEL,
    Interval,
    Predicted,
    Predictor,
)

_COUNTS = ("n", "n_dropped", "rank", "df_resid")
_MEASURES = ("rss", "sigma", "r2", "adj_r2", "f", "f_p", "loglik", "aic", "bic")
_UNSEEN, _KEYLESS = -2, -1


def statistics_frame(
    collection: Collection, member: Callable[[Model, str], float | None]
) -> pl.DataFrame:
    """`member` gives one statistic of one model, by name."""
    columns = {name: np.full(len(collection.members), np.nan) for name in (*_COUNTS, *_MEASURES)}
    columns["n"][collection.statuses == NO_ROWS] = 0
    for i, model in collection.models.items():
        for name, column in columns.items():
            column[i] = member(model, name)
    if (bulk := collection.bulk) is not None:
        assert isinstance(bulk.model, FromSums)
        columns["n_dropped"][bulk.members] = bulk.model.group_counts.fates[bulk.members, -1]
        for name, values in bulk_models(bulk).statistics(bulk.members, bulk.ranks).items():
            columns[name][bulk.members] = values
    frame = pl.DataFrame(columns, nan_to_null=True).cast(dict.fromkeys(_COUNTS, pl.Int64))
    frame = frame.with_columns(status=pl.Series(STATUSES).gather(collection.statuses))
    names = key_names(collection.keys.columns, frame.columns)
    return pl.DataFrame([*map(pl.Series.alias, collection.keys, names), *frame[collection.members]])


def predict_values(collection: Collection, data: Any) -> Array:
    """A value for each row, or for each row and response, with one warning about any NaN."""
    predictor = _Predictors(collection, collection.first_model())
    parts, counts = [np.empty((0, predictor.width))], np.zeros(len(prediction.STATUSES), dtype=int)
    for batch in predictor.batches(data, Selection()):
        found = predictor(batch.rows)
        parts.append(
            np.column_stack([each.values for each in found])
            if len(found) > 1
            else found[0].values[:, None]
        )
        counts += count_statuses(_worst(found))
    warn_of_statuses(counts, "have no prediction, and are NaN")
    values = np.concatenate(parts)
    return values if collection.of_responses else values[:, 0]


def predict_frames(
    collection: Collection,
    data: Any,
    interval: Any = None,
    level: Any = 0.95,
    weights: Any = None,
    keep: tuple[str, ...] = (),
) -> Iterator[pl.DataFrame]:
    """At least one frame, in the input's order. The input columns in `keep` come first."""
    one_of("interval", interval, (None, "confidence", "prediction"))
    model = collection.first_model()
    predictor = _Predictors(collection, model, interval, read_level(level), with_range=True)
    if interval:
        checked_factorization(model.solution, "intervals")
    if weights is not None and interval != "prediction":
        raise OptionError(
            option("weights") + " is only for " + option("interval", "prediction") + "."
        )
    if interval == "prediction" and weights is None and model.selection.weights is not None:
        warn(
            "The fits are weighted, and these intervals are for rows of weight 1. "
            + advice("give " + option("weights"))
        )
    is_constant, empty = isinstance(weights, Real), True
    selection = Selection(None if is_constant else read_weights(weights, "weights"), carried=keep)
    for batch in predictor.batches(data, selection):
        rows, empty = batch.rows, False
        if is_constant:
            rows = replace(rows, weights=np.full(rows.count, float(weights)))
        if rows.weights is not None:
            check_weights("weight", rows.weights, np.True_, batch)
        kept = [batch.carried[name] for name in keep if batch.carried is not None]
        yield _frame(collection, predictor(rows), kept)
    if empty:
        kept = [pl.Series(name, dtype=pl.String) for name in keep]
        yield _frame(collection, [predictor.blank(0)] * predictor.width, kept)


def _worst(found: list[Predicted]) -> Predicted:
    """The first, with the statuses of all: a response may lack a prediction that another has."""
    return found[0]._replace(status=np.max([each.status for each in found], axis=0))


def _frame(collection: Collection, found: list[Predicted], kept: list[pl.Series]) -> pl.DataFrame:
    names = [("fit", "lower", "upper")]
    if collection.of_responses:
        given = collection.keys.to_series().to_list()
        taken = ["status", "extrapolated", *(f"{y}_{end}" for y in given for end in names[0][1:])]
        names = [(y, f"{y}_lower", f"{y}_upper") for y in key_names(given, taken)]
    columns = list(kept)
    for own, (fit, _, margin, _) in zip(names, found, strict=True):
        numbers = [fit] if margin is None else [fit, fit - margin, fit + margin]
        columns += [pl.Series(*pair, nan_to_null=True) for pair in zip(own, numbers, strict=False)]
    status = pl.Series("status", prediction.STATUSES).gather(_worst(found).status)
    return pl.DataFrame([*columns, status, pl.Series("extrapolated", found[0].extrapolated)])


@dataclass(frozen=True)
class _Predictors:
    """Predicts a batch: by each response's model, or each row by its group's."""

    collection: Collection
    first: Model
    """Any of the models, since they all read the same columns."""
    interval: Interval = None
    level: float = 0.95
    with_range: bool = False

    @property
    def width(self) -> int:
        return len(self.collection.members) if self.collection.of_responses else 1

    def batches(self, data: Any, selection: Selection) -> Iterator[Evaluated]:
        if not self.collection.of_responses:
            selection = replace(selection, keys=tuple(map(read_key, self.collection.keys.columns)))
        with open_new_rows(self.first, data, with_response=False, selection=selection) as feed:
            yield from feed.batches()

    def __call__(self, rows: Rows) -> list[Predicted]:
        collection = self.collection
        if collection.of_responses:
            return [self._by(member, rows) for member in collection.members.tolist()]
        codes, members = _members(collection, rows.keys)
        rows, bulk = replace(rows, keys=()), collection.bulk
        # Each of these has an entry for each member, and then for `_UNSEEN` and `_KEYLESS`.
        fates = np.append(
            np.where(collection.statuses < NO_ROWS, IN_DOUBT, NOT_ESTIMABLE),
            [UNSEEN_LEVEL, MISSING],
        ).astype(np.int8)
        if bulk is None or not len(bulk.members):
            found = self.blank(rows.count)
        else:
            df, stand_ins = (
                np.zeros(len(fates)),
                np.full(len(fates), bulk.members[0], dtype=np.int32),
            )
            fates[bulk.members], df[bulk.members], stand_ins[bulk.members] = (
                0,
                bulk.df,
                bulk.members,
            )
            own = stand_ins[members].take(codes)
            found = bulk_models(bulk).predict(
                rows, own, df, self.interval, self.level, self.with_range
            )
        if fates[members[:-1]].any() or codes.min() < 0:
            at = np.flatnonzero(fate := fates[members].take(codes))
            _put(found, at, self.blank(len(at))._replace(status=fate[at]))
            if (lacking := incomplete(rows)) is not None:
                found.status[lacking & (found.status > 0)] = MISSING
        if found.status.min() == IN_DOUBT:
            at = np.flatnonzero(found.status == IN_DOUBT)
            for member, index in find_runs(codes[at], members[:-1]).each():
                _put(found, at[index], self._by(member, rows.take(at[index])))
        return [found]

    def _by(self, member: int, rows: Rows) -> Predicted:
        model = self.collection.model(member)
        return Predictor(
            model.solution, model.covariance, False, self.interval, self.level, self.with_range
        )(rows)

    def blank(self, count: int) -> Predicted:
        return Predicted(
            np.full(count, np.nan),
            np.zeros(count, dtype=np.int8),
            np.full(count, np.nan) if self.interval else None,
            np.zeros(count, dtype=bool) if self.with_range else None,
        )


def _put(whole: Predicted, at: Array, part: Predicted) -> None:
    for target, values in zip(whole, part, strict=True):
        if target is not None:
            target[at] = values


def _members(collection: Collection, keys: tuple[Labels, ...]) -> tuple[Array, Array]:
    """Each row's code, and each code's member. The code -1 is for a row without a key."""
    grouping = Grouping(len(keys))
    codes, groups = grouping.add(keys)
    pairs = list(map(_comparable, grouping.keys(), collection.keys))
    new, known = (
        pl.DataFrame({str(i): pair[side] for i, pair in enumerate(pairs)}) for side in (0, 1)
    )
    found = new.join(
        known.with_columns(member=collection.members), new.columns, "left", maintain_order="left"
    )
    return codes, np.append(
        found["member"].cast(pl.Int64).fill_null(_UNSEEN).to_numpy()[groups], _KEYLESS
    )


def _comparable(new: pl.Series, known: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both in one type. A key may be a number or a date in one table, and its text in another."""
    was, now = known.dtype, new.dtype
    if was == now:
        return new, known
    if now == pl.String and was == pl.Boolean:
        return new.str.to_lowercase(), known.cast(pl.String)
    if now == pl.String and was.is_numeric():
        exact = as_text(new.cast(pl.Int128, strict=False))
        rounded = as_text(new.cast(was if was.is_float() else pl.Float64, strict=False))
        return (rounded if was.is_float() else exact.fill_null(rounded)), as_text(known)
    if isinstance(was, pl.Datetime) and now in (pl.String, pl.Date, pl.Datetime):
        if now == pl.String and new.str.contains(r"^\d{4}-\d\d-\d\d").all():
            new = new.str.to_datetime(time_unit=was.time_unit, strict=False)
        if new.dtype != pl.String:
            is_naive = not getattr(new.dtype, "time_zone", None)
            if is_naive:
                new = new.cast(pl.Datetime(was.time_unit)).dt.replace_time_zone(
                    was.time_zone, ambiguous="null", non_existent="null"
                )
            return new.dt.epoch(was.time_unit), known.dt.epoch(was.time_unit)
    if now == pl.Datetime and was == pl.Date:
        return new.dt.replace_time_zone(None).dt.epoch("us"), known.dt.epoch("us")
    if now.is_float() and was.is_float():
        return new.cast(pl.Float32), known.cast(pl.Float32)
    return as_text(new), as_text(known)
