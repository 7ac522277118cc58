"""Sums of a tile's columns within groups, added in place, with its categories left as codes."""

from collections.abc import Sequence

import numpy as np

from lineal.design.tiles import Tile
from lineal.kernels import Array
from lineal.kernels.levels import add_by_level, add_pairs, table_width


def add_grouped_sums(
    tile: Tile, weights: Array | None, codes: Sequence[Array], starts: Sequence[int], table: Array
) -> None:
    """As `add_by_level`, for all the basis columns."""
    z = tile.z
    if tile.cells:  # Without these zeros, the kernel would add the last column to the first cells.
        z = np.zeros((len(z), table_width(z.shape[1])), order="F")
        z[:, : tile.z.shape[1]] = tile.z
    add_by_level(z, weights, codes, starts, table)
    for columns, values in tile.entries():
        terms = weights
        if values is not None:
            terms = np.ascontiguousarray(values if weights is None else values * weights)
        for own, start in zip(codes, starts, strict=False):
            add_pairs(own, columns.astype(np.int32, copy=False), terms, table[start:])
