"""A mixed fit's sums and effects in the model file."""

import itertools

import numpy as np

from lineal.design.labels import as_text
from lineal.kernels import Array
from lineal.kinds.base import Document, PartReader
from lineal.kinds.mixed.effects import FittedEffects
from lineal.solvers import Solution
from lineal.solvers.mixed.system import Grouping, Meetings, System


def encode(effects: FittedEffects) -> Document:
    system = effects.system
    return {
        "variance": effects.variance,
        "rotation": effects.rotation,
        "groups": [
            {
                "levels": as_text(each.levels).to_list(),
                "terms": each.names,
                "sets": each.sets,
                "columns": each.columns,
                "to_user": each.to_user,
                "own": each.own,
                "with_fixed": each.with_fixed,
                "root": root,
                "means": means,
            }
            for each, root, means in zip(
                system.groupings, effects.roots, effects.means, strict=True
            )
        ],
        "pairs": [[each.first, each.second, each.sums] for each in system.pairs.values()],
        "rss": system.rss,
        "constants": [system.ml_constant, system.reml_constant],
    }


def decode(saved: Document, solution: Solution, reader: PartReader) -> FittedEffects:
    basis = solution.coding.basis
    rank = solution.rank or 0
    groups = saved["groups"]
    if len(groups) != len(basis.plan.groupings):
        raise ValueError("its groups are not those of its formula")
    groupings = tuple(_grouping(each, basis.size, rank, reader) for each in groups)
    keys = itertools.combinations(range(len(groups)), 2)
    pairs = {
        (i, j): _meetings(each, groupings[i], groupings[j], reader)
        for (i, j), each in zip(keys, saved["pairs"], strict=True)
    }
    ml_constant, reml_constant = map(float, saved["constants"])
    both = list(zip(groups, groupings, strict=True))
    return FittedEffects(
        system=System(
            groupings, pairs, float(saved["rss"]), solution.n, ml_constant, reml_constant
        ),
        roots=[reader.array(each["root"], own.size, own.size) for each, own in both],
        means=[reader.array(each["means"], own.size, len(own.levels)) for each, own in both],
        variance=float(saved["variance"]),
        rotation=reader.array(saved["rotation"], rank, rank),
    )


def _grouping(saved: Document, basis_size: int, rank: int, reader: PartReader) -> Grouping:
    import polars as pl

    levels = pl.Series(values=saved["levels"], dtype=pl.String)
    names = tuple(map(reader.text, saved["terms"]))
    sets = tuple(map(int, saved["sets"]))
    size = len(names)
    if levels.has_nulls() or levels.n_unique() < len(levels) or sum(sets) != size or min(sets) < 1:
        raise ValueError("its levels or its random terms are not distinct")
    return Grouping(
        levels=levels,
        names=names,
        sets=sets,
        columns=reader.array(saved["columns"], basis_size, size),
        to_user=reader.array(saved["to_user"], size, size),
        own=reader.array(saved["own"], size, size, len(levels)),
        with_fixed=reader.array(saved["with_fixed"], size, rank + 1, len(levels)),
    )


def _meetings(saved: list[Array], one: Grouping, other: Grouping, reader: PartReader) -> Meetings:
    count = len(saved[0])
    first, second = (reader.array(codes, count).astype(np.int32) for codes in saved[:2])
    for codes, grouping in ((first, one), (second, other)):
        if not np.array_equal(np.unique(codes), np.arange(len(grouping.levels))):
            raise ValueError("its pairs are not those of its levels")
    return Meetings(first, second, reader.array(saved[2], one.size, other.size, count))
