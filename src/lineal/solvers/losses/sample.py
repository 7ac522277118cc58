"""A sample of the rows, the same however they are batched, from which another loss starts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.check import EPSILON
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.pieces import AllRows, Piece, Sweep, joined, lengths_of
from lineal.support.memory import require_memory

LEAST_SAMPLE = 4_000
ROWS_FOR_EACH_COLUMN = 40
_COVERED = 0.5
"""A sample must have this share of the data's information in every direction, and at most its
reciprocal. One that misses a rare level has none in that direction."""
_FAR_ORIGIN = 1e3
"""An origin this many spreads from the median, where a wild value has drawn it, costs digits."""
_WILD = 30.0
"""A column whose root mean square is this many spreads is dominated by a few wild rows."""
_TAME = 5.0
"""How many spreads from the median such rows are then shrunk to."""
_MOST_MOVES = 3
"""From a far origin the median is itself rounded, so the move to it may have to be repeated."""
_TYPICAL_ROWS = 501
_CLEAR_OF_ROUNDING = 16
"""A scale within so many roundings of a residual is 0."""
_COPIES = 16
"""The sample and the rows near its plane, each in several forms, take about so many samples."""


@dataclass(frozen=True, eq=False)
class Start:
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

    @cached_property
    def typical_rows(self) -> Array:
        """The z of some of the sample's rows, each of which stands for as much of the data."""
        ends = np.cumsum(self.sample.repeats)
        count = min(_TYPICAL_ROWS, round(ends[-1]))
        return self.sample.tile.z[
            np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        ]

    @cached_property
    def typical_root(self) -> float:
        """The root of a typical row's weight."""
        return 1.0 if self.sample.weights is None else math.sqrt(np.median(self.sample.weights))

    @cached_property
    def spread(self) -> float:
        """The typical distance of the response from its median, among the rows that differ."""
        y = self.sample.tile.times(self.columns.level_plane)
        return spread_of(y - np.partition(y, len(y) // 2)[len(y) // 2]) or spread_of(y) or 1.0

    def rounding(self, plane: Array) -> float:
        """The size of the rounding that computing a typical residual adds."""
        sizes = np.einsum("ij,j->i", abs(self.typical_rows), abs(plane))
        return 4 * EPSILON * float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])

    def noise(self, plane: Array) -> float:
        """The size of the rounding that a residual has from data that lies far from 0."""
        basis = self.columns.basis
        origins = abs(basis.origin * basis.scale)
        return EPSILON * float(origins @ abs(plane[1 : 1 + len(origins)]))

    def least_scale(self, plane: Array) -> float:
        """The scale of √w e that cannot be told from 0."""
        rounding = max(self.rounding(plane) + self.noise(plane), 4 * EPSILON * self.spread)
        return _CLEAR_OF_ROUNDING * self.typical_root * rounding


def start_of(passes: Passes, columns: Columns, size: float, tames: bool = False) -> Start:
    """Draws about `size` rows. If it `tames`, wild predictors do not dominate the columns."""
    n_rows = passes.row_counts.used
    size = sample_size(size, columns.rank)
    require_memory(
        _COPIES * 8 * min(size, n_rows) * columns.basis.size,
        f"This loss, with {columns.rank:,} columns,",
        "Use fewer.",
    )

    def drawn(columns: Columns) -> Start:
        rows = AllRows(passes, columns.basis)
        return Start(columns, rows, sample_of(rows, columns, n_rows, size), n_rows)

    start = drawn(columns)
    for _ in range(_MOST_MOVES):
        origin = _better_origin(start)
        if np.array_equal(origin, start.columns.basis.origin):
            break
        start = drawn(start.columns.about(origin))
    if tames and (limits := _limits_if_wild(start)) is not None:
        start = drawn(start.columns.tamed(passes, limits))
    return start


def _medians_and_deviations(start: Start) -> tuple[Array, Array]:
    """Each variable's median in z, and a row of typical deviations from that."""
    variables = start.typical_rows[:, 1 : 1 + len(start.columns.basis.origin)].T
    medians = np.sort(variables)[:, variables.shape[1] // 2]
    return medians, abs(variables - medians[:, None])


def _better_origin(start: Start) -> Array:
    """The origin, moved to the median wherever wild values have drawn it far from most rows."""
    basis = start.columns.basis
    medians, deviations = _medians_and_deviations(start)
    at_medians = basis.origin + medians / basis.scale
    spreads = np.median(deviations, axis=1)
    # Most values may look equal only because taking the origin from them rounded them all off.
    may_vary = (spreads > 0) | (abs(at_medians) < abs(basis.origin) / 2)
    return np.where(may_vary & (abs(medians) > _FAR_ORIGIN * spreads), at_medians, basis.origin)


def _limits_if_wild(start: Start) -> Array | None:
    """The size to which each predictor in z is to be shrunk; None if none needs it."""
    summary = start.columns.summary
    count = summary.plan.n_predictors
    medians, deviations = _medians_and_deviations(start)
    spreads = np.array([spread_of(each) or np.inf for each in deviations[:count]])
    spreads += abs(medians[:count])
    sizes = np.sqrt(summary.dense[0].diagonal()[1 : 1 + count] / summary.total_weight)
    return _TAME * spreads if (sizes > _WILD * spreads).any() else None


def sample_size(wanted: float, rank: int) -> float:
    return max(wanted, LEAST_SAMPLE, ROWS_FOR_EACH_COLUMN * rank)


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
        positions = np.flatnonzero(lots_of(piece.numbers, seed) < chances)
        chosen = piece.take(positions)
        return [replace(chosen, counts=chosen.counted(1 / chances[positions]))]

    def evenly(piece: Piece) -> list[Piece]:
        return draw(piece, np.broadcast_to(size / n_rows, len(piece)))

    views = [columns] if columns.untamed is None else [columns, columns.untamed]

    def by_leverage(piece: Piece) -> list[Piece]:
        leverages = sum(lengths_of(_weighted_q(piece, view)) ** 2 for view in views)
        return draw(piece, np.minimum(size * (1 / n_rows + leverages / columns.rank), 1))

    def is_drawn(numbers: Array) -> Array:
        return lots_of(numbers, seed) < size / n_rows

    drawn = replace(rows, chosen=is_drawn) if isinstance(rows, AllRows) else rows
    sample = joined(drawn.reduce(evenly, numbered=True))
    each_q = (_weighted_q(sample, view) for view in views)
    covered = np.linalg.eigvalsh([q @ q.T for q in each_q])
    if ((covered > _COVERED) & (covered < 1 / _COVERED)).all():
        return sample
    return joined(rows.reduce(by_leverage, numbered=True))


def _weighted_q(piece: Piece, columns: Columns) -> Array:
    """A column for each row. Over all the data, their outer products sum to the identity."""
    return piece.tile.across(columns.to_q) * np.sqrt(piece.masses * columns.shares(piece))


def lots_of(numbers: Array | None, seed: int) -> Array:
    """A number from 0 to 1 for each row, which looks random but depends only on its place.

    It is the mixing function of SplitMix64 (Steele, Lea and Flood 2014).
    """
    assert numbers is not None
    bits = numbers.astype(np.uint64)
    bits += np.uint64(1 + (seed << 40))
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits >>= np.uint64(11)
    return bits.view(np.int64) * 2.0**-53
