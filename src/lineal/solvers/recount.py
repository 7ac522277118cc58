"""The residual sum of squares from the rows, for a fit too nearly perfect for its summary.

A summary gives that sum to about 1e-31 of the response's, which is few digits of 1e-26. Residuals
formed row by row in double-double do not square the cancellation.
"""

import operator

import numpy as np

from lineal.design.basis import Basis
from lineal.design.rows import Rows
from lineal.design.tiles import tiles
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Wide, side_by_side
from lineal.kernels.cross_products import pack_extended
from lineal.solvers.problem import Passes


def recount_rss(basis: Basis, residual: Wide, passes: Passes) -> float:
    """Σ w (z · residual)², in solved units."""
    dense = dd.Sparse.of(residual[:, None, : basis.plan.width])

    def step(rows: Rows) -> float:
        rss = 0.0
        for tile in tiles(basis, rows):
            z = pack_extended(
                side_by_side(rows.take(tile.window).densified().values), basis.packing
            )
            errors = dense.times(z.swapaxes(1, 2))[:, 0]
            monomials = (i for block in basis.plan.blocks for i in block.monomials)
            for (columns, _), i in zip(tile.entries(), monomials, strict=True):
                errors = dd.add(errors, dd.multiply(residual[:, columns], z[:, :, i]))
            rss += float(np.sum(errors[0] ** 2 * (1 if tile.weights is None else tile.weights)))
        return rss

    return passes.fold(step, operator.add)
