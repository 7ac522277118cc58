"""Sums of scores for a fit with many dummies, which lose their effects once they are summed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.design import Rows
from lineal.design.tiles import Tile
from lineal.inference import ResidualPass
from lineal.inference.residual_pass import ResidualTile
from lineal.kernels import Array
from lineal.kernels.levels import level_table, list_pairs, subtract_effects
from lineal.solvers.panel.dummies import Combinations
from lineal.solvers.panel.effects import Absorbed

_GROUPS_AT_ONCE = 4_096
"""The effects in so many groups' sums take little memory."""


@dataclass(frozen=True, kw_only=True)
class CodedResiduals(ResidualPass):
    """Its tiles have the numeric columns less their effects, and the dummies as they were read."""

    absorbed: Absorbed
    """With the effects on every column."""

    @cached_property
    def _on_numeric(self) -> Array:
        assert self.absorbed.means is not None
        width = self.basis.plan.width
        table = level_table(self.absorbed.size, width)
        table[:, :width] = self.absorbed.means[:, :width]
        return table

    @cached_property
    def _of_residual(self) -> Combinations:
        return self._combinations(self.residual[0][:, None])

    def _combinations(self, matrix: Array) -> Combinations:
        """With the effects on only their dummies, as the numeric columns have lost theirs."""
        of_dummies = matrix.copy()
        of_dummies[: self.basis.plan.width] = 0
        return Combinations.of(self.absorbed, of_dummies)._replace(matrix=matrix)

    def columns_and_residuals(self, rows: Rows, tile: Tile) -> tuple[Tile, Array]:
        z = np.asfortranarray(tile.z)
        codes = [labels.codes[tile.window] for labels in rows.absorbed]
        subtract_effects(z, None, codes, self.absorbed.starts, self._on_numeric)
        z[:, 0] = 0
        within = Tile(tile.basis, tile.window, z, tile.cells, tile.weights)
        return within, self._of_residual.within(rows, within)[:, 0]

    def times(self, matrix: Array) -> Callable[[ResidualTile], Array]:
        combinations = self._combinations(matrix)
        return lambda part: combinations.within(part.batch, part.tile)

    def complete_sums(self, table: Array, rows: Rows, groups: Array, terms: list[Array]) -> None:
        """Takes E A from the dummies' sums, where E totals the terms by group and level."""
        absorbed = self.absorbed
        assert absorbed.means is not None
        own = slice(self.basis.plan.width, self.basis.size)
        all_terms = np.concatenate(terms)
        for f, labels in enumerate(rows.absorbed):
            shape = len(table), len(absorbed.levels[f])
            totals = list_pairs(groups, labels.codes, all_terms, shape, np.float64)
            effects = absorbed.means[absorbed.span(f)]
            for start in range(0, len(table), _GROUPS_AT_ONCE):
                some = slice(start, start + _GROUPS_AT_ONCE)
                table[some, own] -= (totals[some] @ effects)[:, own]
