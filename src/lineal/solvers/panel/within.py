"""Takes the absorbed effects out of every column, and summarises what is left.

One pass sums the columns within each level, which gives the effects. Another subtracts them from
each row and sums the products of the rest. An error in the effects lies among the dummies, and so
at right angles to that rest: it enters only squared, and large effects cancel no digits.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.design import Plan, Rows
from lineal.design.tiles import Tile, tiles
from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd, side_by_side
from lineal.kernels.cross_products import pack_extended, rounding
from lineal.kernels.levels import level_table, subtract_effects
from lineal.moments import Projected
from lineal.moments.tile_sums import add_grouped_sums
from lineal.passes import Passes
from lineal.solvers.panel.dummies import has_many_dummies, products_with_dummies
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.levels import accumulate, find_levels, meanwhile
from lineal.solvers.panel.orthogonalizing import with_slopes
from lineal.solvers.panel.pairs import Pairs
from lineal.solvers.panel.products import all_products, products_of
from lineal.solvers.panel.slope_system import SlopeSystem, StripProducts
from lineal.solvers.panel.slopes import SlopeColumn
from lineal.solvers.panel.system import LevelSystem

if TYPE_CHECKING:
    import polars as pl

MAX_CELLS = 1_000_000_000
"""Levels times columns."""
_SMALL = 2_000_000
"""Rows times squared columns up to which the effects are always refined."""
_OF_SUBTRACTING = 1e-13
"""The error of effects that were not refined, as a share of their column's length."""
_MOST_ROUNDS = 5
"""Of refining the effects. One or two are usual."""


class Within(NamedTuple):
    """The summary of the columns less their effects, and those effects."""

    summary: Projected
    absorbed: Absorbed


def within_tile(absorbed: Absorbed, rows: Rows, tile: Tile, exactly: bool = False) -> Tile:
    """The tile less its effects, with a column for every dummy. `rows` are coded by the levels.

    `exactly` also makes up for the rounding of the tile's own numbers.
    """
    assert absorbed.means is not None
    z = np.asfortranarray(tile.dense())
    low = None
    if exactly:
        values = side_by_side([array[tile.window] for array in rows.values])
        high, lower = pack_extended(values, tile.basis.packing)
        z, low = (np.asfortranarray(replace(tile, z=part).dense()) for part in (high, lower))
        low[:, tile.basis.monomial_of == 0] = 0
    codes = [labels.codes[tile.window] for labels in rows.absorbed]
    subtract_effects(z, low, codes, absorbed.starts, absorbed.means)
    plan = tile.basis.plan
    for start, own, u in absorbed.slope_columns(plan, rows, tile.window, codes):
        of_levels = absorbed.means[start:].take(own, axis=0)[:, : z.shape[1]]
        z -= np.multiply(of_levels, u[:, None], order="F")
    if plan.absorbs_constant:
        z[:, 0] = 0
    return Tile(tile.basis, tile.window, z, [], tile.weights)


def _add_level_sums(
    absorbed: Absorbed, rows: Rows, tile: Tile, slopes: list[SlopeColumn], sums: Array
) -> None:
    """Adds the tile's part of DᵀW z. `slopes` are the columns of the whole batch."""
    codes = [labels.codes[tile.window] for labels in rows.absorbed]
    add_grouped_sums(tile, tile.weights, codes, absorbed.starts, sums)
    for start, own, values in slopes:
        u = values[tile.window]
        weighted = u if tile.weights is None else u * tile.weights
        add_grouped_sums(tile, weighted, [own[tile.window]], [start], sums)


def _slopes_of_batch(absorbed: Absorbed, plan: Plan, rows: Rows) -> list[SlopeColumn]:
    codes = [labels.codes for labels in rows.absorbed]
    return absorbed.slope_columns(plan, rows, slice(None), codes)


class Absorber:
    """Absorbs the effects from some rows, as precisely as it is asked to."""

    def __init__(self, passes: Passes, known: "pl.Series | None" = None) -> None:
        """Finds the levels and the effects on every column. `known` is as for `find_levels`."""
        absorbed, self.passes, self._raw = find_levels(passes, known)
        self.growth = 1.0
        """By how much the slopes' columns magnify the rounding of a row."""
        if any(factor.slopes for factor in passes.plan.absorbed):
            absorbed, self.growth = with_slopes(absorbed, self.passes, self._raw.basis)
        n_levels = absorbed.size
        n_columns = self._raw.basis.size
        if n_levels * n_columns > MAX_CELLS:
            raise DataError(
                f"The effects have {n_levels:,} levels and the model {n_columns:,} columns, and "
                f"their product is limited to {MAX_CELLS:,}. Move categories to after the '|'."
            )
        sums, pairs = self._sum_by_level(absorbed)
        weights = sums[: absorbed.starts[-1], 0].copy()  # The first column is the constant.
        self.system: LevelSystem | SlopeSystem
        if isinstance(pairs, StripProducts):
            self.system = SlopeSystem(pairs, absorbed, weights)
            means, self._errors = self._solve(sums, self._raw.norms)
            null = self.system.null(absorbed.size)
            absorbed = replace(absorbed, known_rank=self.system.rank)
        else:
            self.system = LevelSystem(pairs, absorbed.starts, weights, passes.running.threads)
            means, self._errors = self._solve(sums, self._raw.norms)
            # The constant needs no effects, so the system returns `Absorbed.null` in its place.
            has_null = len(absorbed.levels) > 2 and self.system.converged
            null = means[:, 0].copy() if has_null else None
            absorbed = replace(absorbed, links=pairs.links())
        self._first = int(passes.plan.absorbs_constant)
        """The first column of which the effects leave anything."""
        means[:, : self._first] = 0
        self._absorbed = replace(absorbed, weights=weights, means=means, null=null)
        self._found: Within | None = None
        self._explained: Array | None = None
        """The products of the columns' effects, if the dummies may stay codes."""
        if has_many_dummies(self._raw.basis) and not (absorbed.slopes or self._is_small):
            self._explained = (sums.T @ means)[:n_columns, :n_columns]
        self.keeps_codes = False
        """Whether the last summary was made without forming the dummies."""

    @property
    def _is_small(self) -> bool:
        return self._raw.n * self._raw.basis.size**2 <= _SMALL

    def _sum_by_level(self, absorbed: Absorbed) -> tuple[Array, Pairs | StripProducts]:
        """The pass for each column's weighted sum in each level, and the pairs of levels."""
        basis = self._raw.basis
        starts = absorbed.starts
        counts = np.split(absorbed.counts, starts[1:-1])
        threads = self.passes.running.threads
        selection = self.passes.selection
        weighted = selection.weights is not None or selection.frequency is not None

        def start() -> tuple[Array, Any]:
            pairs = StripProducts(absorbed) if absorbed.slopes else Pairs(counts, weighted)
            return level_table(absorbed.size, basis.size), pairs

        def add(total: tuple[Array, Any], rows: Rows) -> tuple[Array, Any]:
            sums, pairs = total
            codes = [labels.codes for labels in rows.absorbed]
            weights = None if rows.weights is None else rows.weights * basis.packing.weight_scale
            slopes = _slopes_of_batch(absorbed, basis.plan, rows)
            tabulate = partial(pairs.add, codes, weights)
            with meanwhile(partial(tabulate, slopes) if slopes else tabulate, rows, threads):
                for tile in tiles(basis, rows):
                    _add_level_sums(absorbed, rows, tile, slopes, sums)
            return total

        return accumulate(self.passes, start, add, lambda a, b: (a[0] + b[0], a[1].plus(b[1])))

    def within(self, extended: bool) -> Within:
        """If `extended`, the products are in double-double, and the effects are refined."""
        if self._found is not None and (self._found.summary.extended or not extended):
            return self._found
        extended = extended or self._is_small
        from_codes = None if extended else self._from_codes()
        self.keeps_codes = from_codes is not None
        self._found = from_codes or self._from_columns(extended)
        return self._found

    def _from_codes(self) -> Within | None:
        """In float64, with the dummies left as codes; None if that is slower or less precise."""
        if self._explained is None:
            return None
        raw = self._raw
        found = products_with_dummies(self.passes, raw, self._absorbed, self._explained)
        if found is None:
            return None
        bound = found.bound + self._errors + _OF_SUBTRACTING * raw.norms
        bound[0] = 0
        return Within(Projected.of(raw, found.products, bound, extended=False), self._absorbed)

    def _from_columns(self, extended: bool) -> Within:
        """From each row less its effects, with a column for every dummy."""
        raw = self._raw
        errors = self._errors
        rounded = self.growth * raw.norms
        for _ in range(_MOST_ROUNDS):
            products, sums = self._within_products(extended)
            norms = np.sqrt(products[0].diagonal())
            absorbed = self._absorbed
            if not extended:
                break
            # What the columns still sum to within levels shows the error, and corrects it.
            correction, unsolved = self._solve(sums, norms)
            errors = np.sqrt(abs(np.einsum("ij,ij->j", correction, sums)))[: len(norms)] + unsolved
            # Either 14 digits of what is left, or as near as float64 can hold the effects.
            is_enough = (errors <= 1e-14 * norms + 3e-16 * rounded)[self._first :].all()
            if is_enough or not self.system.converged:
                break
            correction[:, : self._first] = 0
            correction += absorbed.means
            self._absorbed = replace(absorbed, means=correction)
        # The rounding of the products, the error in the effects, and that of subtracting them.
        of_subtracting = (1e-16 if extended else _OF_SUBTRACTING) * rounded
        bound = norms * rounding(extended) ** 0.5 + errors + of_subtracting
        bound[: self._first] = 0
        return Within(Projected.of(raw, products, bound, extended), absorbed)

    def _solve(self, sums: Array, norms: Array) -> tuple[Array, Array]:
        """The effects that have these sums by level, and each column's error.

        The table of sums may have spare columns, which pad its rows for the kernels.
        """
        spare = sums.shape[1] - len(norms)
        effects, errors = self.system.solve(sums, np.pad(norms, (0, spare), "edge"))
        return effects, errors[: len(norms)]

    def _within_products(self, extended: bool) -> tuple[DoubleDouble, Array]:
        """The products of the columns less their effects and, if `extended`, their level sums."""
        basis = self._raw.basis
        absorbed = self._absorbed
        threads = self.passes.running.threads
        size = basis.size
        multiply = products_of if self._first else all_products

        def start() -> tuple[DoubleDouble, Array]:
            return np.zeros((2, size, size)), level_table(absorbed.size if extended else 0, size)

        def add(total: tuple[DoubleDouble, Array], rows: Rows) -> tuple[DoubleDouble, Array]:
            products, sums = total
            slopes = _slopes_of_batch(absorbed, basis.plan, rows) if extended else []
            for tile in tiles(basis, rows, size - basis.plan.width, least=max(512, 2 * size)):
                within = within_tile(absorbed, rows, tile, extended)
                products = dd.add(products, multiply(within.z, tile.weights, extended, threads))
                if extended:
                    _add_level_sums(absorbed, rows, within, slopes, sums)
            return products, sums

        return accumulate(self.passes, start, add, lambda a, b: (dd.add(a[0], b[0]), a[1] + b[1]))
