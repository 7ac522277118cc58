"""Residuals in double-double, for a fit too nearly perfect for its summary or for float64.

A summary gives their sum of squares to about 1e-31 of the response's, which is few digits of 1e-26.
Residuals formed row by row do not square the cancellation.
"""

import operator

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import Tile, tiles
from lineal.kernels import Array, DoubleDouble, dd, side_by_side
from lineal.kernels.cross_products import pack_extended
from lineal.passes import Passes


def exact_residuals(rows: Rows, tile: Tile, residual: DoubleDouble) -> Array:
    """z · residual for one tile of the rows, rounded only at the end."""
    plan = tile.basis.plan
    values = side_by_side(rows.take(tile.window).densified().values)
    z = pack_extended(values, tile.basis.packing)
    # First the numeric columns, and then each row's own cell in every block of categories.
    errors = dd.Sparse.of(residual[:, None, : plan.width]).times(z.swapaxes(1, 2))[:, 0]
    monomials = (i for block in plan.blocks for i in block.monomials)
    for (columns, _), i in zip(tile.entries(), monomials, strict=True):
        errors = dd.add(errors, dd.multiply(residual[:, columns], z[:, :, i]))
    return errors[0]


def recount_rss(basis: Basis, residual: DoubleDouble, passes: Passes) -> float:
    """Σ w (z · residual)², in solved units."""

    def step(rows: Rows) -> float:
        rss = 0.0
        for tile in tiles(basis, rows):
            squares = exact_residuals(rows, tile, residual) ** 2
            rss += float(np.sum(_weighted(squares, tile)))
        return rss

    return passes.reduce(step, operator.add)


def residual_products(basis: Basis, residual: DoubleDouble, rows: Rows) -> Array:
    """Σ w z (z · residual) over a batch, in solved units."""
    sums = np.zeros(basis.size)
    for tile in tiles(basis, rows):
        errors = _weighted(exact_residuals(rows, tile, residual), tile)
        one_group = np.zeros(len(errors), np.intp)
        sums += tile.grouped_sums(errors, one_group, 1)[0]
    return sums


def _weighted(values: Array, tile: Tile) -> Array:
    return values if tile.weights is None else values * tile.weights
