"""The absorbed effects' part of the model file."""

import numpy as np

from lineal.design import Basis
from lineal.design.labels import as_text
from lineal.kernels import Array
from lineal.kinds.base import Document, PartReader
from lineal.solvers.panel.effects import Absorbed, Components
from lineal.solvers.panel.slopes import LevelSlopes


def encode(absorbed: Absorbed) -> Document:
    saved = {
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
    if absorbed.slopes:
        saved["slopes"] = list(map(_encode_slopes, absorbed.slopes))
        saved["without_effects"] = list(absorbed.without_effects)
        saved["rank"] = absorbed.known_rank
    return saved


def _encode_slopes(slopes: LevelSlopes) -> Document:
    return {
        "centres": slopes.centres,
        "transform": slopes.transform,
        "exists": slopes.exists.astype(np.int64),
        "slack": slopes.slack,
    }


def _decode_slopes(
    saved: Document, f: int, count: int, n_levels: int, reader: PartReader
) -> LevelSlopes:
    """The `count` slopes of factor f."""
    return LevelSlopes(
        factor=f,
        centres=reader.array(saved["centres"], count, n_levels),
        transform=reader.array(saved["transform"], count, 1 + count, n_levels),
        exists=reader.array(saved["exists"], count, n_levels) != 0,
        slack=reader.array(saved["slack"], count, n_levels),
    )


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
    factors = basis.plan.absorbed
    sloped = [f for f, factor in enumerate(factors) if factor.slopes]
    slopes = tuple(
        _decode_slopes(own, f, len(factors[f].slopes), len(levels[f]), reader)
        for f, own in zip(sloped, saved.get("slopes", ()), strict=True)
    )
    size = total + sum(each.exists.size for each in slopes)
    bare = saved.get("without_effects", ())
    rank = saved.get("rank")

    def optional(key: str, *shape: int) -> Array | None:
        return None if saved[key] is None else reader.array(saved[key], *shape)

    return Absorbed(
        levels=levels,
        counts=reader.array(saved["counts"], total).astype(np.int64),
        n_singletons=int(saved["singletons"]),
        links=links,
        weights=optional("weights", total),
        means=optional("means", total, basis.size),
        null=optional("null", size),
        effects=reader.array(saved["effects"], size, 1 + n_redundant),
        constant=float(saved["constant"]),
        within_ss=float(saved["within_ss"]),
        slopes=slopes,
        without_effects=tuple(f for f in sloped if f in bare),
        known_rank=None if rank is None else int(rank),
    )


def _link(first: Array, second: Array) -> Components:
    """Both factors must have levels in each of the components 0, 1, 2, ..."""
    first, second = first.astype(np.int32), second.astype(np.int32)
    used = np.unique(first)
    if not np.array_equal(used, np.unique(second)) or used[0] or used[-1] >= len(used):
        raise ValueError("its components are not numbered in order")
    return Components(len(used), first, second)
