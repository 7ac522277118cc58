"""Eliminates a few columns exactly, so that an iteration need only deal with the rest.

The usual hard case is many indicators beside a few large columns, such as a price or two nearly
equal timestamps. Scaling the columns would hide how nearly equal those are, and would change which
answer has the least norm. Orthogonalising them does neither.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.rank import TAU
from lineal.solvers.matrix.operator import Operator

_MOST_COLUMNS = 64
_MOST_CELLS = 50_000_000
"""The eliminated columns are held dense, and so are their products with all the others."""
_FAR_OUT = 1e3
"""A column this many times as long, or as short, as the median one is eliminated."""
_OUT = 30.0
_MOST_OUT = 4
"""So are up to this many that are only `_OUT` times as long or as short."""


class Elimination(NamedTuple):
    """An orthonormal basis Q of some columns, each with its ridge as an extra row."""

    columns: Array
    to_coef: Array
    """Those columns times this matrix are Q."""
    products: Array
    """QᵀX for the other columns, and 0 for its own."""
    null: Array
    """The combinations of its columns that are 0, within the rounding of the data."""


def outlying_columns(operator: Operator, lengths: Array) -> Array:
    """The columns whose `lengths` are furthest from the usual, as many as are worth holding."""
    live = np.flatnonzero(operator.norms)
    if not len(live):
        return live
    sample = np.sort(lengths[live[:: len(live) // 999 | 1]])
    ratios = lengths[live] / sample[len(sample) // 2]
    ratios = np.maximum(ratios, 1 / ratios)
    candidates = np.flatnonzero(ratios > _OUT)
    wanted = max(int(np.count_nonzero(ratios[candidates] > _FAR_OUT)), _MOST_OUT)
    affordable = min(_MOST_COLUMNS, _MOST_CELLS // (operator.n + len(lengths)))
    furthest = candidates[np.argsort(-ratios[candidates], kind="stable")]
    return np.sort(live[furthest[: min(wanted, affordable)]])


def eliminate(operator: Operator, ridges: Array, columns: Array) -> Elimination:
    """Orthogonalises the columns by a singular value decomposition, each at length 1."""
    width = len(operator.norms)
    if not len(columns):
        return Elimination(columns, np.zeros((0, 0)), np.zeros((0, width)), np.zeros((0, 0)))
    own_ridges = ridges[columns]
    lengths = np.sqrt(operator.norms[columns] ** 2 + own_ridges)
    stacked = np.vstack([operator.take(columns), np.diag(np.sqrt(own_ridges))]) / lengths
    basis, sizes, directions = np.linalg.svd(stacked, full_matrices=False)
    # A ridge is exact, so it separates columns that the rounding of the data could not.
    noise = np.where(own_ridges > 0, TAU, operator.precisions[columns])
    floors = abs(directions) @ noise
    is_real = sizes > floors

    products = np.zeros((int(is_real.sum()), width))
    if len(columns) < np.count_nonzero(operator.norms):
        products = np.ascontiguousarray(operator.rmatvec(basis[: operator.n, is_real]).T)
        products[:, columns] = 0
    null = _reduced(directions[~is_real], floors.max() / sizes[is_real].min(initial=1))
    to_coef = directions[is_real].T / sizes[is_real] / lengths[:, None]
    return Elimination(columns, to_coef, products, null.T / lengths[:, None])


def _reduced(null: Array, noise: float) -> Array:
    """Rows that span the same, each with a column of its own, and with their `noise` removed.

    Noise on a short column would count for much in the coefficients' units.
    """
    if not len(null):
        return null
    from scipy import linalg

    own = linalg.qr(null, mode="r", pivoting=True)[1][: len(null)]
    reduced = np.linalg.solve(null[:, own], null)
    return np.where(abs(reduced) > noise, reduced, 0.0)
