"""The absorbed effects as a table, in the user's units and under one normalisation."""

import numpy as np
import polars as pl

from lineal.design.labels import JOINER, as_text
from lineal.kernels import Array
from lineal.kinds.absorbed.kind import AbsorbedKind
from lineal.kinds.offers import own_kind
from lineal.solvers import Solution
from lineal.solvers.panel.effects import Absorbed, Components


def fixed_effects(solution: Solution) -> pl.DataFrame:
    """A row for each level of each factor, in numeric order where the labels are numbers."""
    absorbed = own_kind(solution, AbsorbedKind).absorbed
    assert absorbed.effects is not None
    effects = np.ldexp(_normalised(absorbed, absorbed.effects[:, 0].copy()), solution.exponent)
    frames = []
    for f, factor in enumerate(solution.coding.basis.plan.absorbed):
        own = absorbed.span(f)
        labels = as_text(absorbed.levels[f])
        frame = pl.DataFrame(
            {
                "factor": factor.name,
                "level": labels,
                "effect": effects[own],
                "n": absorbed.counts[own],
                "component": _component(absorbed, f),
            }
        )
        parts = [
            pl.col("level").str.split(JOINER).list.get(i, null_on_oob=True)
            for i in range(len(factor.parts))
        ]
        order = [key for part in parts for key in (part.cast(pl.Float64, strict=False), part)]
        frames.append(frame.sort(order, nulls_last=True))
    return pl.concat(frames).with_columns(pl.col("level").str.replace_all(JOINER, "^"))


def _link(absorbed: Absorbed, i: int, j: int) -> Components:
    """The components of two factors, even if they have only one."""
    whole = (np.zeros(len(absorbed.levels[f]), np.int32) for f in (i, j))
    return absorbed.links.get((i, j)) or Components(1, *whole)


def _normalised(absorbed: Absorbed, effects: Array) -> Array:
    """Each later factor averages 0 over the rows of each component that it has with an earlier."""
    for j in reversed(range(1, len(absorbed.levels))):
        i = max(range(j), key=lambda i: absorbed.components(i, j))
        link = _link(absorbed, i, j)
        own = absorbed.span(j)
        counts = absorbed.counts[own]
        means = np.bincount(link.second, counts * effects[own]) / np.bincount(link.second, counts)
        effects[own] -= means[link.second]
        effects[absorbed.span(i)] += means[link.first]
    effects[absorbed.span(0)] += absorbed.constant
    return effects


def _component(absorbed: Absorbed, f: int) -> Array:
    """The component of each level of factor f, with the other factor that gives it the most.

    The components are numbered from the one with the most rows.
    """
    pairs = [pair for pair in absorbed.links if f in pair]
    if not pairs:
        return np.zeros(len(absorbed.levels[f]), np.int64)
    pair = max(sorted(pairs), key=lambda pair: absorbed.components(*pair))
    own = absorbed.links[pair].first if pair[0] == f else absorbed.links[pair].second
    rows = np.bincount(own, absorbed.counts[absorbed.span(f)])
    return np.argsort(np.argsort(-rows, kind="stable"))[own]
