"""Many fits as plain values. A group that was solved in bulk is kept as its sums alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lineal.design import Selection
from lineal.design.group_screening import GroupCounts
from lineal.fitting.combining import summary_problem
from lineal.fitting.single import fit_model
from lineal.kernels.backend import usable_cores
from lineal.model import Model, decoding, encoding
from lineal.model.collection import Bulk, Collection
from lineal.moments import Summary, merge
from lineal.moments.grouped import GroupSums
from lineal.pickles import frame_bytes
from lineal.solvers import Solver
from lineal.solvers.auto import Auto
from lineal.solvers.choice import choose_solver

_BULK = ("members", "terms", "coef", "se", "df", "ranks")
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


def encode_collection(collection: Collection) -> dict[str, Any]:
    return {
        "formula": collection.formula,
        "keys": frame_bytes(collection.keys),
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


def decode_collection(saved: dict[str, Any]) -> Collection:
    return Collection(
        saved["formula"],
        pl.read_ipc(saved["keys"]),
        np.asarray(saved["members"]),
        np.asarray(saved["statuses"]),
        saved["n_dropped"],
        {member: decoding.decode_model(model) for member, model in saved["models"]},
        {member: decoding.typed(str, text) for member, text in saved["refusals"]},
        saved["bulk"] and _decode_bulk(saved["bulk"]),
        usable_cores(),
    )


def _decode_bulk(saved: dict[str, Any]) -> Bulk:
    sums, counts = GroupSums(decoding.decode_plan(saved)), GroupCounts()
    sums.frames, sums.sums, sums.counts, sums.weighing = (saved[key] for key in _SUMS)
    counts.fates = saved["fates"]
    counts.missing = {name: Counter(dict(pairs)) for name, pairs in saved["missing"].items()}
    solver, selection = choose_solver(saved["solver"], None), decoding.decode_selection(saved)
    build = FromSums(sums, counts, solver, saved["extended"], selection)
    return Bulk._make([*(saved[key] for key in _BULK), build])
