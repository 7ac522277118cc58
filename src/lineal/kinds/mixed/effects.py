"""The levels' predicted effects: as a table, and as what they add to a prediction and its doubt."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from lineal.design import Plan
from lineal.design.labels import JOINER, as_text
from lineal.design.rows import Rows
from lineal.design.tiles import Tile
from lineal.kernels import Array
from lineal.kinds.base import RandomDoubt, RandomEffects
from lineal.solvers.mixed.elimination import Elimination, Layout
from lineal.solvers.mixed.system import System

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class FittedEffects(RandomEffects):
    """In solved units, and in the rescaled columns of each `Grouping`."""

    system: System
    roots: list[Array]
    """Each factor's Λ. Its effects have the covariance σ² Λ Λᵀ."""
    means: list[Array]
    """Each factor's effects given the data, with a column for each level."""
    variance: float
    """σ²."""
    rotation: Array
    """The system's q times this gives that of the solution, which is orthonormal under V⁻¹."""

    @cached_property
    def _elimination(self) -> Elimination:
        return Elimination(Layout(self.system), self.roots)

    @cached_property
    def _by_fixed(self) -> list[Array]:
        """How each level's effects fall as each fixed effect on the solution's q rises."""
        slopes = self._elimination.back(np.eye(self.system.rank + 1))
        return [-self.rotation.T @ each.with_fixed[:, :-1] for each in slopes]

    def codes(self, rows: Rows) -> list[Array]:
        if not rows.absorbed:
            return [np.full(rows.count, -1)] * len(self.roots)
        pairs = zip(self.system.groupings, rows.absorbed, strict=True)
        return [grouping.codes(labels) for grouping, labels in pairs]

    @property
    def columns(self) -> list[Array]:
        return [grouping.columns for grouping in self.system.groupings]

    def values(self, columns: list[Array], codes: list[Array]) -> Array:
        total = np.zeros(len(codes[0]))
        for of_rows, means, own in zip(columns, self.means, codes, strict=True):
            effects = means.take(own, axis=1) * (own >= 0)
            total += np.einsum("ia,ai->i", of_rows, effects)
        return total

    def doubt(self, tile: Tile, codes: list[Array], counts_new: bool) -> RandomDoubt:
        groupings = self.system.groupings
        shift = np.zeros((len(self.rotation), len(tile.z)))
        variances: list[tuple[Array, float]] = []
        known = []
        for f, (grouping, own) in enumerate(zip(groupings, codes, strict=True)):
            columns = np.nan_to_num(tile.times(grouping.columns))
            of_new = ((columns @ self.roots[f]) ** 2).sum(axis=1) * (own < 0) * counts_new
            variances.append((self.variance * of_new, len(grouping.levels) - 1))
            known.append(_sparse_columns(columns, own, len(grouping.levels)))
            if known[-1].nnz:
                shift += np.einsum(
                    "ia,aki->ki", columns * (own >= 0)[:, None], self._by_fixed[f].take(own, axis=2)
                )
        if any(each.nnz for each in known):
            given_data = self.variance * self._elimination.conditional_variances(known)
            variances.append((given_data, max(len(each.levels) for each in groupings) - 1))
        return RandomDoubt(shift, variances)

    def covariances(self) -> list[Array]:
        """That of each factor's effects, in the user's units."""
        pairs = zip(self.system.groupings, self.roots, strict=True)
        roots = (grouping.to_user @ root * self.variance**0.5 for grouping, root in pairs)
        return [root @ root.T for root in roots]

    def table(self, plan: Plan) -> "pl.DataFrame":
        """The frame of `Fit.random_effects`."""
        import polars as pl

        slopes = self._elimination.back(np.zeros((self.system.rank + 1,) * 2))
        frames = []
        for f, grouping in enumerate(self.system.groupings):
            to_user = grouping.to_user
            squares = np.einsum("ab,bcl,ac->al", to_user, slopes[f].own, to_user) * self.variance
            order = _in_order(grouping.levels)
            labels = as_text(grouping.levels).str.replace_all(JOINER, ":", literal=True)
            terms = np.tile(np.arange(grouping.size), len(order))
            columns = {
                "level": labels.gather(order.repeat(grouping.size)),
                "term": pl.Series(grouping.names).gather(terms),
                "effect": (to_user @ self.means[f]).T[order].ravel(),
                "sd": np.sqrt(abs(squares)).T[order].ravel(),
            }
            group = pl.lit(group_name(plan, f)).alias("group")
            frames.append(pl.DataFrame(columns).select(group, pl.all()))
        return pl.concat(frames)


def group_name(plan: Plan, factor: int) -> str:
    return ":".join(part.column or part.text for part in plan.groupings[factor].parts)


def _in_order(levels: "pl.Series") -> Array:
    """The positions of the levels, by value if they are all numbers and otherwise by their text."""
    import polars as pl

    text = as_text(levels)
    numbers = text.cast(pl.Float64, strict=False)
    return (text if numbers.has_nulls() else numbers).arg_sort().to_numpy()


def _sparse_columns(columns: Array, codes: Array, n_levels: int) -> Any:
    """One factor's part of Z, with its effects one after another. A new level has no entries."""
    count, size = columns.shape
    rows = np.flatnonzero(codes >= 0)
    places = codes[rows, None] + np.arange(size) * n_levels
    entries = columns[rows].ravel(), (rows.repeat(size), places.ravel())
    return sparse.csr_array(entries, (count, size * n_levels))
