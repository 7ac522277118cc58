"""The residuals and scores of rows less their effects, and what those effects mean for clusters."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Rows
from lineal.design.labels import as_text, codes_among
from lineal.design.tiles import Tile
from lineal.errors import UnavailableError
from lineal.formula import Expression
from lineal.inference import ResidualPass
from lineal.inference.residual_pass import ResidualTile
from lineal.kernels import Array
from lineal.kernels.levels import add_pairs, level_table
from lineal.kinds.absorbed.coded_residuals import CodedResiduals
from lineal.passes import Passes
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.levels import accumulate
from lineal.solvers.panel.slope_system import SlopeSystem
from lineal.solvers.panel.system import LevelSystem
from lineal.solvers.panel.within import within_tile

if TYPE_CHECKING:
    import polars as pl

_MOST_CELLS = 100_000_000
"""Clusters times levels, where effects cross the clusters. Each table of them takes 800 MB."""
_LEAST_LENGTH = 1e-4
"""The effects on a column are solved to a share of its length, but no finer than on this share of
the longest: a cluster without residuals would never converge."""
_NO_RESIDUAL = 1e-6
"""A residual under this share of σ is what the solve for the effects left of 0."""
_RESTS_ON = 0.2
"""The terms' part in a leverage of 1 is at least a quarter: that of two units in two periods."""


@dataclass(frozen=True, kw_only=True)
class WithinResiduals(ResidualPass):
    """Each row loses its levels' effects first. The rows must be coded by those levels."""

    absorbed: Absorbed
    """With the effects on every column."""
    system: LevelSystem | SlopeSystem | None
    """Finds the effects on other columns. It is None on a worker."""
    keeps_codes: bool = False
    """Whether the effects leave so much of each dummy that they may be taken from its sums."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"system": None}  # It is large, and no step of a pass needs it.

    def columns_and_residuals(self, rows: Rows, tile: Tile) -> tuple[Tile, Array]:
        within = within_tile(self.absorbed, rows, tile, exactly=self.cancels)
        return within, within.times(self.residual[0])

    def for_sums(self) -> ResidualPass:
        if self.cancels or not self.keeps_codes:
            return self
        return CodedResiduals(
            self.basis, self.residual, self.orthonormal, cancels=False, absorbed=self.absorbed
        )

    def added_leverage(self, rows: Rows, window: slice) -> Array | float:
        """For one factor, (1 + Σ u²) / the level's weight. Several have no closed form."""
        assert self.absorbed.weights is not None
        if len(rows.absorbed) > 1:
            return 0.0
        codes = rows.absorbed[0].codes[window]
        slopes = self.absorbed.slope_columns(self.basis.plan, rows, window, [codes])
        squares = len(self.absorbed.with_effects) + sum(column.values**2 for column in slopes)
        return squares / self.absorbed.weights[codes]

    def pinned_by_terms(self, part: ResidualTile, sigma: float) -> Array:
        """The rows without a residual on which the terms rest, as they do not on a singleton.

        The residual stands in for the whole leverage, which several factors do not give.
        """
        of_terms = part.leverages - part.own_weights * self.added_leverage(
            part.batch, part.tile.window
        )
        is_exact = abs(part.residuals) * np.sqrt(part.own_weights) < _NO_RESIDUAL * sigma
        return is_exact & (of_terms > _RESTS_ON) & self.pins_rows

    def df_within_clusters(self, passes: Passes, clusters: Sequence[int]) -> int:
        """Factors that are nested in the clusters cost just one between them, as in fixest.

        Their slopes all count.
        """
        nested = _nested_factors(self.absorbed, passes, clusters)
        return max(self.absorbed.rank_of_effects(nested) - 1, 0)

    def refitted_across_clusters(
        self, passes: Passes, clusters: "pl.Series", direction: Array, distance: float
    ) -> tuple[Array, Array] | None:
        """The sums of w h by level, times the effects on each cluster's u, as two factors.

        Effects that lie within the clusters add nothing, since a sign changes all their rows alike.
        So the rank is at most the number of the other levels, such as a panel's years.
        """
        absorbed = self.absorbed
        assert absorbed.weights is not None and self.system is not None
        count = len(clusters)
        nested = _nested_factors(absorbed, passes, [count])
        crossing = [f for f in range(len(absorbed.levels)) if f not in nested]
        if not crossing:
            return None
        for factor in (passes.plan.absorbed[f] for f in crossing):
            if factor.slopes:
                raise UnavailableError(
                    f"The wild bootstrap does not refit absorbed slopes that cross the clusters, "
                    f"as those of {factor.name} do. Write them as terms, or use test()."
                )
        levels = np.concatenate([np.arange(*absorbed.starts[f : f + 2]) for f in crossing])
        starts = np.cumsum([0, *(len(absorbed.levels[f]) for f in crossing)])
        rank = min(len(levels), count)
        if max(len(levels) * count, absorbed.size * rank) > _MOST_CELLS:
            raise UnavailableError(
                f"Effects that cross the clusters need a number for each of {count:,} clusters "
                f"and {len(levels):,} levels, and the limit is {_MOST_CELLS:,}. With hundreds of "
                "clusters, test() is as good."
            )
        to_h = self.orthonormal @ direction

        def add(tables: Array, rows: Rows) -> Array:
            columns = codes_among(rows.keys[0], clusters)
            for part in self.tiles(rows, with_q=False):
                window = part.tile.window
                h = part.tile.times(to_h)
                u = part.residuals + distance * h
                for table, values in zip(tables, (h, u), strict=True):
                    weighted = part.weights * values
                    for f, first in zip(crossing, starts, strict=False):
                        codes = rows.absorbed[f].codes[window]
                        add_pairs(codes, columns[window], weighted, table[first:])
            return tables

        of_h, of_u = accumulate(
            passes, lambda: np.zeros((2, len(levels), count)), add, operator.add
        )
        span = np.linalg.qr(of_u.T)[0] if rank < count else np.eye(count)
        sums = level_table(absorbed.size, rank + 1)
        own = slice(1, rank + 1)  # The system keeps the first column.
        sums[levels, own] = of_u @ span if rank < count else of_u
        lengths = np.sqrt((1 / absorbed.weights) @ sums[: absorbed.starts[-1]] ** 2)
        effects, _ = self.system.solve(sums, np.maximum(lengths, _LEAST_LENGTH * lengths.max()))
        return of_h.T @ effects[levels, own], span.T


def _nested_factors(absorbed: Absorbed, passes: Passes, clusters: Sequence[int]) -> list[int]:
    """The factors each of whose levels lies within one cluster, of one of the rows' first keys.

    A factor made from the clusters' own column is nested, and one with fewer levels than there are
    clusters is not. The others take a pass.
    """
    keys = passes.selection.keys[: len(clusters)]
    names = {key.column for key in keys if isinstance(key, Expression)} - {None}
    nested = {
        f
        for f, factor in enumerate(passes.plan.absorbed)
        if any(part.column in names for part in factor.parts)
    }
    doubtful = [
        (f, k)
        for f, levels in enumerate(absorbed.levels)
        for k, count in enumerate(clusters)
        if f not in nested and len(levels) >= count
    ]

    def step(rows: Rows) -> list[Array]:
        """For each level, the least hash of its clusters' labels, and of their negatives."""
        tables = [np.full((2, len(absorbed.levels[f])), np.inf) for f, _ in doubtful]
        for table, (f, k) in zip(tables, doubtful, strict=True):
            codes, labels = rows.keys[k]
            hashes = as_text(labels).hash().to_numpy().astype(float).take(codes)
            np.minimum.at(table[0], rows.absorbed[f].codes, hashes)
            np.minimum.at(table[1], rows.absorbed[f].codes, -hashes)
        return tables

    if doubtful:
        tables = passes.reduce(step, lambda a, b: list(map(np.minimum, a, b)))
        for (f, _), (least, negated_greatest) in zip(doubtful, tables, strict=True):
            if np.array_equal(least, -negated_greatest):
                nested.add(f)
    return sorted(nested)
