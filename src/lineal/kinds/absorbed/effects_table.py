"""The absorbed effects as a table, in the user's units and under one normalisation."""

import numpy as np
import polars as pl

from lineal.design import Plan
from lineal.design.labels import JOINER, as_text
from lineal.kernels import Array
from lineal.kinds.absorbed.kind import AbsorbedKind
from lineal.kinds.offers import own_kind
from lineal.solvers import Solution
from lineal.solvers.panel.effects import Absorbed, Components


def fixed_effects(solution: Solution) -> pl.DataFrame:
    """A row for each level of each factor, in numeric order where the labels are numbers.

    Each slope follows its factor, and is NaN for a level that has none. A level's effect is then
    its line's height where x is 0.
    """
    absorbed = own_kind(solution, AbsorbedKind).absorbed
    plan = solution.coding.basis.plan
    effects, slopes = _on_variables(absorbed)
    effects = _normalised(absorbed, plan, effects)
    frames = []
    for f, factor in enumerate(plan.absorbed):
        named = [(factor.label, effects[absorbed.span(f)])] if factor.has_effects else []
        named += zip(factor.slope_names, slopes.get(f, ()), strict=True)
        parts = [
            pl.col("level").str.split(JOINER).list.get(i, null_on_oob=True)
            for i in range(len(factor.parts))
        ]
        order = [key for part in parts for key in (part.cast(pl.Float64, strict=False), part)]
        for name, values in named:
            frame = pl.DataFrame(
                {
                    "factor": name,
                    "level": as_text(absorbed.levels[f]),
                    "effect": np.ldexp(values, solution.exponent),
                    "n": absorbed.counts[absorbed.span(f)],
                    "component": _component(absorbed, f),
                }
            )
            frames.append(frame.sort(order, nulls_last=True))
    return pl.concat(frames).with_columns(pl.col("level").str.replace_all(JOINER, "^"))


def _on_variables(absorbed: Absorbed) -> tuple[Array, dict[int, Array]]:
    """The levels' effects where every slope's x is 0, and each factor's slopes on those x."""
    assert absorbed.effects is not None
    effects = absorbed.effects[: absorbed.starts[-1], 0].copy()
    found = {}
    for slopes, start in zip(absorbed.slopes, absorbed.slope_starts, strict=False):
        on_u = absorbed.effects[start : start + slopes.exists.size, 0]
        at_zero, on_x = slopes.on_variables(on_u.reshape(slopes.exists.shape))
        effects[absorbed.span(slopes.factor)] += at_zero
        found[slopes.factor] = np.where(slopes.exists, on_x, np.nan)
    return effects, found


def _link(absorbed: Absorbed, i: int, j: int) -> Components:
    """The components of two factors, even if they have only one."""
    if i > j:
        link = _link(absorbed, j, i)
        return Components(link.number, link.second, link.first)
    whole = (np.zeros(len(absorbed.levels[f]), np.int32) for f in (i, j))
    return absorbed.links.get((i, j)) or Components(1, *whole)


def _normalised(absorbed: Absorbed, plan: Plan, effects: Array) -> Array:
    """Each later factor averages 0 over the rows of each component that it has with an earlier."""
    shown = [f for f, factor in enumerate(plan.absorbed) if factor.has_effects]

    def move_means(j: int, i: int) -> None:
        link = _link(absorbed, i, j)
        own = absorbed.span(j)
        counts = absorbed.counts[own]
        means = np.bincount(link.second, counts * effects[own]) / np.bincount(link.second, counts)
        effects[own] -= means[link.second]
        effects[absorbed.span(i)] += means[link.first]

    for j in set(absorbed.with_effects).difference(shown):  # These effects only centred a slope.
        finer = absorbed.finer_factor(plan, j)
        assert finer is not None
        move_means(j, finer)
    for j in reversed(shown[1:]):
        move_means(j, max((i for i in shown if i < j), key=lambda i: absorbed.components(i, j)))
    if shown:
        effects[absorbed.span(shown[0])] += absorbed.constant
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
