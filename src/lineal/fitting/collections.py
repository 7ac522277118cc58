"""Many fits as plain values. A group that was solved in bulk is kept as its sums alone."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Selection
from lineal.design.group_screening import GroupCounts
from lineal.fitting.combining import summary_problem
from lineal.fitting.single import fit_model
from lineal.kernels import Array
from lineal.kernels.backend import usable_cores
from lineal.model import Model, decoding, encoding
from lineal.model.bulk import BulkModels
from lineal.model.collection import NO_ROWS, STATUSES, Bulk, Collection
from lineal.moments import Summary, merge, plain_coding
from lineal.moments.grouped import GroupSums
from lineal.solvers import Solver
from lineal.solvers.auto import Auto
from lineal.solvers.choice import choose_solver
from lineal.solvers.direct.bulk import suits_bulk

_BULK = ("members", "terms", "coef", "se", "df", "ranks")
_KEY_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.Float32, pl.Float64, pl.Boolean),
        *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128, pl.String, pl.Categorical),
        *(pl.Enum, pl.Date, pl.Datetime, pl.Duration, pl.Time),
    )
}
_SUMS = ("frames", "sums", "counts", "weighing")


@dataclass(frozen=True)
class FromSums:
    """Builds a group's model. It outlives the pass, so it holds neither rows nor their weights."""

    sums: GroupSums
    group_counts: GroupCounts
    solver: Solver
    extended: bool
    selection: Selection
    threads: int | None = None

    def __call__(self, group: int, more: Summary | None = None) -> Model:
        summary = more
        if group < len(self.sums.counts) and self.sums.counts[group, 0]:
            summary = merge(self.sums.summary(group), more) if more else self.sums.summary(group)
        assert summary is not None
        counts = self.group_counts[group]
        problem = summary_problem(summary, self.selection, counts, self.threads, self.extended)
        return fit_model(problem, self.solver)

    @cached_property
    def together(self) -> BulkModels:
        """All the groups' models at once, for answers that need none of them alone."""
        return BulkModels(self.sums, self.threads or usable_cores())


def bulk_models(bulk: Bulk) -> BulkModels:
    assert isinstance(bulk.model, FromSums)
    return bulk.model.together


def encode_collection(collection: Collection) -> dict[str, Any]:
    return {
        "formula": collection.formula,
        "keys": list(map(_encode_key, collection.keys)),
        "of_responses": collection.of_responses,
        "members": collection.members,
        "statuses": collection.statuses,
        "n_dropped": collection.n_dropped,
        "models": [(i, encoding.encode_model(model)) for i, model in collection.models.items()],
        "refusals": [(i, encoding.plain(text)) for i, text in collection.refusals.items()],
        "bulk": collection.bulk and _encode_bulk(collection.bulk, len(collection.members)),
    }


def _encode_bulk(bulk: Bulk, count: int) -> dict[str, Any]:
    build = bulk.model
    assert isinstance(build, FromSums)
    return {
        **encoding.encode_plan(build.sums.plan),
        **dict(zip(_BULK, bulk, strict=False)),
        **{key: array[:count] for key, array in zip(_SUMS, build.sums.arrays, strict=True)},
        "fates": build.group_counts.fates[:count],
        "missing": {name: list(each.items()) for name, each in build.group_counts.missing.items()},
        "selection": encoding.encode_selection(build.selection),
        "solver": "auto" if isinstance(build.solver, Auto) else "normal",
        "extended": build.extended,
    }


def _encode_key(key: pl.Series) -> dict[str, Any]:
    """Times are whole numbers of their unit, as in Arrow."""
    dtype = key.dtype
    settings = [getattr(dtype, name) for name in ("time_unit", "time_zone") if hasattr(dtype, name)]
    if isinstance(dtype, pl.Enum):
        settings = [list(dtype.categories)]
    values = key.to_physical() if dtype.is_temporal() else key
    return {"name": key.name, "type": [type(dtype).__name__, *settings], "values": values.to_list()}


def _decode_keys(saved: Any) -> pl.DataFrame:
    if isinstance(saved, bytes):  # from a pickle of release 0.1.0
        return pl.read_ipc(saved)

    def column(key: dict[str, Any]) -> pl.Series:
        (kind, *settings), values = key["type"], list(key["values"])
        dtype = _KEY_TYPES[kind](*settings)
        values = list(map(float, values)) if dtype.is_float() else values
        stored = pl.Int64 if dtype.is_temporal() else dtype
        return pl.Series(decoding.typed(str, key["name"]), values, stored).cast(dtype)

    try:
        keys = pl.DataFrame(list(map(column, saved)))
    except pl.exceptions.PolarsError as error:
        raise ValueError("its keys do not make a table") from error
    if not keys.height or any(key.has_nulls() for key in keys) or keys.is_duplicated().any():
        raise ValueError("a key is missing or repeated")
    return keys


def decode_collection(saved: dict[str, Any]) -> Collection:
    """Every shape and index is checked, since the native kernels trust theirs."""
    keys = _decode_keys(saved["keys"])
    count, formula = keys.height, decoding.typed(str, saved["formula"])
    members, statuses = (
        _whole(saved["members"], count, count),
        _whole(saved["statuses"], len(STATUSES), count),
    )
    models = {decoding.typed(int, i): decoding.decode_model(model) for i, model in saved["models"]}
    refusals = {decoding.typed(int, i): decoding.typed(str, text) for i, text in saved["refusals"]}
    bulk = _decode_bulk(saved["bulk"], count) if saved["bulk"] else None
    fitted = np.sort(np.concatenate([list(models), [] if bulk is None else bulk.members]))
    expected = np.flatnonzero(statuses < NO_ROWS)
    if not (len(fitted) and np.array_equal(fitted, expected) and len(np.unique(members)) == count):
        raise ValueError("its fits are not those of its keys")

    plans = [model.plan for model in models.values()]
    as_responses = {"response": [plan.responses[0].name for plan in plans]}
    of_responses = bool(saved.get("of_responses", keys.to_dict(as_series=False) == as_responses))
    plans += [bulk_models(bulk).sums.plan] if bulk else []
    inputs = {
        (plan.variables[: plan.n_predictors], plan.splines, plan.categories) for plan in plans
    }
    if len(inputs) > 1 or (of_responses and len(models) < count):
        raise ValueError("its fits are not of one formula")
    n_dropped = decoding.typed(int, saved["n_dropped"])
    return Collection(
        formula,
        keys,
        members,
        statuses,
        n_dropped,
        models,
        refusals,
        bulk,
        usable_cores(),
        of_responses,
    )


def _decode_bulk(saved: dict[str, Any], count: int) -> Bulk:
    plan, counts = decoding.decode_plan(saved), GroupCounts()
    if not suits_bulk(plan) or len(plan.responses) != 1:
        raise ValueError("its formula cannot be fitted from its sums")
    sums = GroupSums(plan)
    sums.frames, sums.sums, sums.counts, sums.weighing = (
        decoding._array(saved[key], count, *empty.shape[1:])
        for key, empty in zip(_SUMS, sums.arrays, strict=True)
    )
    counts.fates = _whole(saved["fates"], 2**53, count, counts.fates.shape[1])
    counts.missing = {
        name: Counter({int(i): int(n) for i, n in pairs})
        for name, pairs in saved["missing"].items()
    }
    size, terms = len(saved["members"]), plain_coding(sums.basis(0)).names
    members = _whole(saved["members"], count, size)
    if not all(np.isfinite(array[members]).all() for array in sums.arrays) or not (
        (sums.counts[members] >= 1).all() and (sums.frames[members, 3] > 0).all()
    ):
        raise ValueError("its sums are not those of any rows")
    if list(terms) != list(saved["terms"]):
        raise ValueError("its terms are not those of its formula")
    solver, selection = choose_solver(saved["solver"], None), decoding.decode_selection(saved)
    return Bulk(
        members,
        terms,
        decoding._array(saved["coef"], size, len(terms)),
        decoding._array(saved["se"], size, len(terms)),
        decoding._array(saved["df"], size),
        _whole(saved["ranks"], len(terms) + 1, size),
        FromSums(sums, counts, solver, bool(saved["extended"]), selection),
    )


def _whole(values: Any, limit: int, *shape: int) -> Array:
    array = decoding._array(values, *shape)
    if not ((array >= 0) & (array < limit) & (array == np.floor(array))).all():
        raise ValueError("a count or a position is out of range")
    return array.astype(np.int64)
