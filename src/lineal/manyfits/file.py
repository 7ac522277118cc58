"""Many fits as the plain values of a model file or a pickle, and back.

`docs/model-file.md` lists the keys. A group that was solved in bulk is kept as its sums alone.
On the way back every shape and position is checked, since the native kernels trust theirs: a
`ValueError` here becomes the message about a damaged file.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Plan
from lineal.design.group_screening import GroupCounts
from lineal.kernels import Array
from lineal.kernels.backend import usable_cores
from lineal.manyfits.collection import Collection
from lineal.manyfits.group_splines import reading_plan
from lineal.manyfits.holders.bulk_groups import BulkGroups
from lineal.manyfits.holders.interface import Holder
from lineal.manyfits.holders.separate_models import SeparateModels
from lineal.manyfits.models_from_sums import ModelsFromSums
from lineal.model import Model, decoding, encoding
from lineal.model.fit_status import NO_ROWS, STATUSES
from lineal.moments import plain_coding
from lineal.moments.grouped import GroupSums
from lineal.solvers.auto import Auto
from lineal.solvers.choice import choose_solver
from lineal.solvers.direct.bulk import SCALE, suits_bulk

_KEY_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.Float32, pl.Float64, pl.Boolean),
        *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128, pl.String, pl.Categorical),
        *(pl.Enum, pl.Date, pl.Datetime, pl.Duration, pl.Time),
    )
}
_SUMS = ("frames", "sums", "counts", "weighing")
"""The arrays of `GroupSums`, which the file has under the same names."""
_MOST_ROWS = 2**53
"""Counts are read as float64, which is exact up to here."""


# Writing


def encode_collection(collection: Collection) -> dict[str, Any]:
    models = []
    bulk = None
    for holder in collection.holders:
        if isinstance(holder, BulkGroups):
            bulk = _encode_bulk(holder, len(collection.members))
        else:
            for member in holder.members.tolist():
                models.append((member, encoding.encode_model(holder.model(member))))
    refusals = [(member, encoding.plain(text)) for member, text in collection.refusals.items()]
    return {
        "formula": collection.formula,
        "keys": list(map(_encode_key, collection.keys)),
        "of_responses": collection.of_responses,
        "members": collection.members,
        "statuses": collection.statuses,
        "n_dropped": collection.n_dropped,
        "models": models,
        "refusals": refusals,
        "bulk": bulk,
    }


def _encode_key(key: pl.Series) -> dict[str, Any]:
    """A key column with its type. Times are whole numbers of their unit, as in Arrow."""
    dtype = key.dtype
    settings: list[Any] = []
    if isinstance(dtype, pl.Enum):
        settings = [list(dtype.categories)]
    elif isinstance(dtype, pl.Datetime):
        settings = [dtype.time_unit, dtype.time_zone]
    elif isinstance(dtype, pl.Duration):
        settings = [dtype.time_unit]
    values = key.to_physical() if dtype.is_temporal() else key
    return {"name": key.name, "type": [type(dtype).__name__, *settings], "values": values.to_list()}


def _encode_bulk(bulk: BulkGroups, count: int) -> dict[str, Any]:
    """The arrays of sums have room to spare after their `count` groups, which is left out."""
    source = bulk.source
    missing = source.group_counts.missing
    return {
        **encoding.encode_plan(source.sums.plan),
        "members": bulk.members,
        "terms": bulk.terms,
        "coef": bulk.coef,
        "se": bulk.se,
        "df": bulk.df,
        "ranks": bulk.ranks,
        **{name: getattr(source.sums, name)[:count] for name in _SUMS},
        "fates": source.group_counts.fates[:count],
        "missing": {column: list(counts.items()) for column, counts in missing.items()},
        "selection": encoding.encode_selection(source.selection),
        "solver": "auto" if isinstance(source.solver, Auto) else "normal",
        "extended": source.extended,
    }


# Reading


def decode_collection(saved: dict[str, Any]) -> Collection:
    keys = _decode_keys(saved["keys"])
    count = keys.height
    members = _whole_numbers(saved["members"], (count,), below=count)
    statuses = _whole_numbers(saved["statuses"], (count,), below=len(STATUSES))
    models = {
        decoding.typed(int, member): decoding.decode_model(model)
        for member, model in saved["models"]
    }
    refusals = {
        decoding.typed(int, member): decoding.typed(str, text) for member, text in saved["refusals"]
    }
    holders: list[Holder] = [SeparateModels(models)]
    plans = [model.plan for model in models.values()]
    if saved["bulk"]:
        bulk = _decode_bulk(saved["bulk"], count)
        holders.append(bulk)
        plans.append(bulk.source.sums.plan)

    held = np.sort(np.concatenate([holder.members for holder in holders]))
    fitted = np.flatnonzero(statuses < NO_ROWS)
    if not len(held) or not np.array_equal(held, fitted) or len(np.unique(members)) < count:
        raise ValueError("its fits are not those of its keys")
    of_responses = bool(saved.get("of_responses", _keys_are_responses(keys, models)))
    if not of_responses:
        plans = list(map(reading_plan, plans))
    if len(set(map(_inputs_of, plans))) > 1 or (of_responses and len(models) < count):
        raise ValueError("its fits are not of one formula")
    return Collection(
        formula=decoding.typed(str, saved["formula"]),
        keys=keys,
        members=members,
        statuses=statuses,
        holders=tuple(holders),
        n_dropped=decoding.typed(int, saved["n_dropped"]),
        refusals=refusals,
        threads=usable_cores(),
        of_responses=of_responses,
    )


def _keys_are_responses(keys: pl.DataFrame, models: Mapping[int, Model]) -> bool:
    """For a pickle of release 0.1.0, which does not say so itself."""
    responses = [model.plan.responses[0].name for model in models.values()]
    return keys.columns == ["response"] and keys["response"].to_list() == responses


def _inputs_of(plan: Plan) -> tuple[Any, ...]:
    """What a plan reads from a new row. A batch is read once, so every member's must agree."""
    return plan.variables[: plan.n_predictors], plan.splines, plan.categories


def _decode_keys(saved: Any) -> pl.DataFrame:
    if isinstance(saved, bytes):  # from a pickle of release 0.1.0
        return pl.read_ipc(saved)
    try:
        keys = pl.DataFrame(list(map(_decode_key, saved)))
    except pl.exceptions.PolarsError as error:
        raise ValueError("its keys do not make a table") from error
    if not keys.height or any(key.has_nulls() for key in keys) or keys.is_duplicated().any():
        raise ValueError("a key is missing or repeated")
    return keys


def _decode_key(saved: dict[str, Any]) -> pl.Series:
    kind, *settings = saved["type"]
    dtype = _KEY_TYPES[kind](*settings)
    values = list(map(float, saved["values"]) if dtype.is_float() else saved["values"])
    stored = pl.Int64 if dtype.is_temporal() else dtype
    return pl.Series(decoding.typed(str, saved["name"]), values, stored).cast(dtype)


def _decode_bulk(saved: dict[str, Any], count: int) -> BulkGroups:
    """`count` is the number of all the groups, whether they were solved in bulk or not."""
    size = len(saved["members"])
    members = _whole_numbers(saved["members"], (size,), below=count)
    sums = _decode_sums(saved, count, members)
    terms = plain_coding(sums.basis(0)).names
    if list(terms) != list(saved["terms"]):
        raise ValueError("its terms are not those of its formula")
    return BulkGroups(
        members=members,
        terms=terms,
        coef=decoding._array(saved["coef"], size, len(terms)),
        se=decoding._array(saved["se"], size, len(terms)),
        df=decoding._array(saved["df"], size),
        ranks=_whole_numbers(saved["ranks"], (size,), below=len(terms) + 1),
        source=ModelsFromSums(
            sums=sums,
            group_counts=_decode_group_counts(saved, count),
            solver=choose_solver(saved["solver"], None),
            extended=bool(saved["extended"]),
            selection=decoding.decode_selection(saved),
        ),
    )


def _decode_sums(saved: dict[str, Any], count: int, members: Array) -> GroupSums:
    plan = decoding.decode_plan(saved)
    if not suits_bulk(plan) or len(plan.responses) != 1:
        raise ValueError("its formula cannot be fitted from its sums")
    sums = GroupSums(plan)
    for name in _SUMS:
        shape_of_one = getattr(sums, name).shape[1:]
        setattr(sums, name, decoding._array(saved[name], count, *shape_of_one))
    are_finite = all(np.isfinite(array[members]).all() for array in sums.arrays)
    have_rows = (sums.counts[members] >= 1).all()
    have_scales = (sums.frames[members, SCALE] > 0).all()
    if not (are_finite and have_rows and have_scales):
        raise ValueError("its sums are not those of any rows")
    return sums


def _decode_group_counts(saved: dict[str, Any], count: int) -> GroupCounts:
    counts = GroupCounts()
    counts.fates = _whole_numbers(saved["fates"], (count, counts.fates.shape[1]), below=_MOST_ROWS)
    counts.missing = {
        column: Counter({int(group): int(rows) for group, rows in pairs})
        for column, pairs in saved["missing"].items()
    }
    return counts


def _whole_numbers(values: Any, shape: tuple[int, ...], *, below: int) -> Array:
    array = decoding._array(values, *shape)
    if not ((array >= 0) & (array < below) & (array == np.floor(array))).all():
        raise ValueError("a count or a position is out of range")
    return array.astype(np.int64)
