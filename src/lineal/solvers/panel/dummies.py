"""Takes absorbed effects out of a category's many dummies, without forming their columns.

For dummies Z with the sums by level S and the effects A, the products of what is left are
ZᵀWZ - SᵀA. Unlike products that are formed row by row, that difference feels the error in A, and
the rounding in S, at first order. So a few random combinations of the dummies, the *probes*, go
through the rows beside the numeric columns, and show how far off it is.
"""

from typing import NamedTuple

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import Tile, tiles
from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.cross_products import rounding
from lineal.kernels.levels import add_by_level, level_table, subtract_effects
from lineal.moments import Summary
from lineal.passes import Passes
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.levels import accumulate
from lineal.solvers.panel.products import products_of

_FEWEST_DUMMIES = 24
"""Fewer are as quickly formed as columns."""
_PROBES = 4
"""All of so many probes hardly ever miss an error by much."""
_MOST_LOSS = 10
"""Products whose error may be more times that of columns formed row by row are not used."""
_Totals = tuple[DoubleDouble, DoubleDouble, Array]
"""Of some rows: the numeric columns' products, and the sums by cell and by level."""


def has_many_dummies(basis: Basis) -> bool:
    """Whether the categories give only dummies, and enough to be worth keeping as codes."""
    are_dummies = all(block.monomials == (0,) for block in basis.plan.blocks)
    return are_dummies and basis.size - basis.plan.width >= _FEWEST_DUMMIES


class Combinations(NamedTuple):
    """Some combinations of the basis columns, with the effects on them."""

    matrix: Array
    """A column for each combination."""
    effects: Array
    """A table."""
    starts: list[int]

    @classmethod
    def of(cls, absorbed: Absorbed, matrix: Array) -> "Combinations":
        """The constant has no part in them, since the effects hold it."""
        assert absorbed.means is not None
        matrix = matrix.copy()
        matrix[0] = 0
        effects = level_table(absorbed.size, matrix.shape[1])
        effects[:, : matrix.shape[1]] = absorbed.means[:, : len(matrix)] @ matrix
        return cls(matrix, effects, absorbed.starts)

    def within(self, rows: Rows, tile: Tile) -> Array:
        """Their values in a tile as it was read, less their effects."""
        values = np.asfortranarray(tile.times(self.matrix))
        codes = [labels.codes[tile.window] for labels in rows.absorbed]
        subtract_effects(values, None, codes, self.starts, self.effects)
        return values


class DummyProducts(NamedTuple):
    """The products of all the columns less their effects."""

    products: DoubleDouble
    bound: Array
    """That of their rounding, as `Summary.error_bound`."""


def products_with_dummies(
    passes: Passes, raw: Summary, absorbed: Absorbed, explained: Array
) -> DummyProducts | None:
    """The products, given SᵀA as `explained`; None if they would cost digits."""
    basis = raw.basis
    width = basis.plan.width
    own = slice(width, basis.size)
    lengths = raw.norms[own]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(lengths), _PROBES))
    probes = signs / np.where(lengths > 0, lengths, np.inf)[:, None]
    matrix = np.zeros((basis.size, width + _PROBES))
    matrix[:width, :width] = np.eye(width)
    matrix[own, width:] = probes
    numeric, with_dummies = _products_by_rows(passes, basis, absorbed, matrix)

    products = np.zeros((2, basis.size, basis.size))
    products[:, :width, :width] = numeric
    products[:, own, :width] = with_dummies[:, :, :width]
    products[:, :width, own] = with_dummies[:, :, :width].swapaxes(1, 2)
    symmetric = (explained + explained.T)[own, own] / 2
    products[:, own, own] = dd.add(raw.gram()[:, own, own], dd.promote(-symmetric))

    # A probe's miss adds up a whole row of errors, so it is about as large as any of them.
    misses = abs(products[0, own, own] @ probes - with_dummies[0, :, width:]).max(axis=1)
    squares = products[0].diagonal()
    errors = rounding(False) * squares
    errors[own] = np.maximum(rounding(False) * lengths**2, misses * lengths)
    if (errors <= _MOST_LOSS * rounding(False) * squares).all():
        return DummyProducts(products, np.sqrt(errors))
    return None


def _products_by_rows(
    passes: Passes, basis: Basis, absorbed: Absorbed, matrix: Array
) -> tuple[DoubleDouble, DoubleDouble]:
    """A pass over the combinations v in `matrix`, which start with the numeric columns.

    It gives those columns' products, and each dummy's with every v, all less their effects.
    """
    width = basis.plan.width
    count = matrix.shape[1]
    n_dummies = basis.size - width
    combinations = Combinations.of(absorbed, matrix)
    starts = absorbed.starts
    threads = passes.running.threads

    def start() -> _Totals:
        by_level = level_table(absorbed.size, count)
        return np.zeros((2, width, width)), np.zeros((2, n_dummies, count)), by_level

    def add(totals: _Totals, rows: Rows) -> _Totals:
        numeric, by_cell, by_level = totals
        for tile in tiles(basis, rows, count, least=4 * n_dummies):
            v = combinations.within(rows, tile)
            numeric = dd.add(numeric, products_of(v[:, :width], tile.weights, False, threads))
            by_cell = dd.add(by_cell, _sums_by_cell(tile, v))
            codes = [labels.codes[tile.window] for labels in rows.absorbed]
            add_by_level(v, tile.weights, codes, starts, by_level)
        return numeric, by_cell, by_level

    def plus(a: _Totals, b: _Totals) -> _Totals:
        return dd.add(a[0], b[0]), dd.add(a[1], b[1]), a[2] + b[2]

    numeric, by_cell, by_level = accumulate(passes, start, add, plus)
    # What v still sums to within levels is the error in its effects, which this takes out.
    assert absorbed.means is not None
    of_effects = (absorbed.means.T @ by_level)[width : basis.size, :count]
    return numeric, dd.add(by_cell, dd.promote(-of_effects))


def _sums_by_cell(tile: Tile, v: Array) -> DoubleDouble:
    """Σ w v over each dummy's rows.

    Each term is split into a multiple of one power of two, whose sums are exact, and a small rest.
    """
    basis = tile.basis
    starts = [start - basis.plan.width for start in basis.starts]
    terms = v if tile.weights is None else v * tile.weights[:, None]
    pivots = np.ldexp(4.0, np.frexp(abs(terms).sum(axis=0))[1])
    coarse = (terms + pivots) - pivots
    sums = []
    for part in (coarse, terms - coarse):
        table = level_table(starts[-1], v.shape[1])
        add_by_level(part, None, tile.cells, starts, table)
        sums.append(dd.promote(table[:, : v.shape[1]]))
    return dd.add(*sums)
