"""The absorbed effects' part of the model file."""

import numpy as np

from lineal.design import Basis
from lineal.design.labels import as_text
from lineal.kernels import Array
from lineal.kinds.base import Document, PartReader
from lineal.solvers.panel.effects import Absorbed, Components


def encode(absorbed: Absorbed) -> Document:
    return {
        "levels": [as_text(levels).to_list() for levels in absorbed.levels],
        "counts": absorbed.counts,
        "singletons": absorbed.n_singletons,
        "links": [[*pair, link.first, link.second] for pair, link in absorbed.links.items()],
        "weights": absorbed.weights,
        "means": absorbed.means,
        "null": absorbed.null,
        "effects": absorbed.effects,
        "constant": absorbed.constant,
        "within_ss": absorbed.within_ss,
    }


def decode(saved: Document, basis: Basis, n_redundant: int, reader: PartReader) -> Absorbed:
    """`n_redundant` is the number of terms that the fit left out."""
    import polars as pl

    levels = tuple(pl.Series(values=names, dtype=pl.String) for names in saved["levels"])
    are_distinct = all(not own.has_nulls() and own.n_unique() == len(own) for own in levels)
    if len(levels) != len(basis.plan.absorbed) or not are_distinct:
        raise ValueError("its absorbed levels are not those of its formula")
    links = {
        (i, j): _link(reader.array(first, len(levels[i])), reader.array(second, len(levels[j])))
        for i, j, first, second in saved["links"]
    }
    total = sum(map(len, levels))

    def optional(key: str, *shape: int) -> Array | None:
        return None if saved[key] is None else reader.array(saved[key], total, *shape)

    return Absorbed(
        levels=levels,
        counts=reader.array(saved["counts"], total).astype(np.int64),
        n_singletons=int(saved["singletons"]),
        links=links,
        weights=optional("weights"),
        means=optional("means", basis.size),
        null=optional("null"),
        effects=reader.array(saved["effects"], total, 1 + n_redundant),
        constant=float(saved["constant"]),
        within_ss=float(saved["within_ss"]),
    )


def _link(first: Array, second: Array) -> Components:
    """Both factors must have levels in each of the components 0, 1, 2, ..."""
    first, second = first.astype(np.int32), second.astype(np.int32)
    used = np.unique(first)
    if not np.array_equal(used, np.unique(second)) or used[0] or used[-1] >= len(used):
        raise ValueError("its components are not numbered in order")
    return Components(len(used), first, second)
