"""A sample of the rows, the same however they are batched, from which another loss starts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.check import EPSILON
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.pieces import AllRows, Piece, Sweep, joined
from lineal.support.memory import require_memory

LEAST_SAMPLE = 4_000
ROWS_FOR_EACH_COLUMN = 40
_COVERED = 0.5
"""A sample must have this share of the data's information in every direction, and at most its
reciprocal. One that misses a rare level has none in that direction."""
_FAR_ORIGIN = 1e3
"""An origin this many spreads from the median, where a wild value has drawn it, costs digits."""
_WILD = 1e3
"""A predictor this many spreads from the median would dominate its column."""
_COPIES = 16
"""The sample and the rows near its plane, each in several forms, take about so many samples."""


class Start(NamedTuple):
    """What every other loss begins with."""

    columns: Columns
    rows: AllRows
    sample: Piece
    """Each of its counts says how many rows of the data it stands for."""
    n_rows: int
    """The usable rows of the data, without their repeats."""

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all the data."""
        return len(self.sample) == self.n_rows

    @property
    def everything(self) -> Sweep:
        """All the rows, which need not be read again if they are held."""
        return self.sample if self.is_whole else self.rows

    def rounding(self, plane: Array) -> float:
        """The size of a typical residual's rounding, which includes that of the response."""
        basis = self.columns.basis
        z = self.sample.tile.z[:: len(self.sample) // 500 + 1]
        origins = abs(basis.origin * basis.scale) @ abs(plane[1 : 1 + len(basis.origin)])
        return 4 * EPSILON * float(np.median(abs(z) @ abs(plane)) + origins)


def start_of(passes: Passes, columns: Columns, size: float, tames: bool = False) -> Start:
    """Draws about `size` rows. If it `tames`, wild predictors do not dominate the columns."""
    n_rows = passes.row_counts.used
    size = max(size, LEAST_SAMPLE, ROWS_FOR_EACH_COLUMN * columns.rank)
    require_memory(
        _COPIES * 8 * min(size, n_rows) * columns.basis.size,
        f"This loss, with {columns.rank:,} columns,",
        "Use fewer.",
    )

    def drawn(columns: Columns) -> Start:
        rows = AllRows(passes, columns.basis)
        return Start(columns, rows, sample_of(rows, columns, n_rows, size), n_rows)

    start = drawn(columns)
    basis = columns.basis
    variables = start.sample.tile.z[:: len(start.sample) // 1_000 + 1, 1 : 1 + len(basis.origin)]
    medians = np.sort(variables, axis=0)[len(variables) // 2]
    spreads = np.array([spread_of(column) for column in (variables - medians).T])
    if (is_far := (abs(medians) > _FAR_ORIGIN * spreads) & (spreads > 0)).any():
        start = drawn(columns.about(basis.origin + is_far * medians / basis.scale))
    limits = np.where(spreads > 0, _WILD * spreads, np.inf)[: basis.plan.n_predictors]
    reaches = ((basis.high - basis.low) * basis.scale)[: len(limits)]
    if tames and (reaches > 2 * limits).any():
        start = drawn(start.columns.tamed(passes, limits))
    return start


def spread_of(values: Array) -> float:
    """The median size of the values that are not 0; or 0, if they all are."""
    sizes = abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) else 0.0


def sample_of(rows: Sweep, columns: Columns, n_rows: int, size: float, seed: int = 0) -> Piece:
    """About `size` of the `n_rows`, or all of them if that is not many more.

    Each row has the same chance, unless that leaves some direction poorly covered. Then a row's
    chance grows with its leverage, so that rare levels and heavy rows are sure to be there.
    """
    if n_rows <= 2 * size:
        return joined(rows.reduce(lambda piece: [piece], numbered=True))

    def draw(piece: Piece, chances: Array) -> list[Piece]:
        positions = np.flatnonzero(lots_of(piece, seed) < chances)
        chosen = piece.take(positions)
        return [replace(chosen, counts=chosen.counted(1 / chances[positions]))]

    def evenly(piece: Piece) -> list[Piece]:
        return draw(piece, np.broadcast_to(size / n_rows, len(piece)))

    def by_leverage(piece: Piece) -> list[Piece]:
        q = piece.tile.times(columns.to_q)
        leverages = np.einsum("ik,ik->i", q, q) * piece.masses * columns.shares(piece)
        return draw(piece, np.minimum(size * (1 / n_rows + leverages / columns.rank), 1))

    sample = joined(rows.reduce(evenly, numbered=True))
    q = sample.tile.times(columns.to_q) * np.sqrt(sample.masses * columns.shares(sample))[:, None]
    covered = np.linalg.eigvalsh(q.T @ q)
    if ((covered > _COVERED) & (covered < 1 / _COVERED)).all():
        return sample
    return joined(rows.reduce(by_leverage, numbered=True))


def lots_of(piece: Piece, seed: int) -> Array:
    """A number from 0 to 1 for each row, which looks random but depends only on its place.

    It is the mixing function of SplitMix64 (Steele, Lea and Flood 2014).
    """
    assert piece.numbers is not None
    bits = piece.numbers.astype(np.uint64) + np.uint64(1 + (seed << 40))
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits >> np.uint64(11)).view(np.int64) * 2.0**-53
