"""The exact minimum of a quantile's loss, by Portnoy and Koenker's preprocessing (1997).

The loss is linear in the rows that stay on one side of the plane, so their sum can stand for them.
A pass keeps the *band* of rows near the sample's plane, and sums the others. Summing can only
lower the loss, so if no summed row changes its side, the small problem's minimum is the true one.
Several quantiles share each pass.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.check import EPSILON
from lineal.solvers.losses.approach import approach
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.interior_point import interior_point
from lineal.solvers.losses.order_statistics import at_ranks
from lineal.solvers.losses.pieces import Kept, Piece, added, held_piece, joined, lengths_of, merged
from lineal.solvers.losses.sample import Start, lots_of, spread_of, start_of
from lineal.solvers.losses.simplex import best_vertex

_STANDARD_ERRORS = 3.5
"""How far each side of the sample's plane the first band reaches."""
_TIE_BITS = 10
"""Rows on the plane are summed by the signs of so many of their q, if they are too many to keep."""
_JITTER = 1e-14
"""As a share of the response's spread."""
_MOST_REPAIRS = 6
_FEW_STRAYS = 4
"""After so few, pivots reach the new minimum sooner than the interior point method does."""
_FEW_COLUMNS = 64
"""With so few, they do from any start, and that method is not needed."""
_CANCELS = 100
"""A step that shrinks the residuals by this factor leaves its rounding in them."""
_MOST_APPROACHES = 8


class QuantileAnswer(NamedTuple):
    """One quantile's fit, in solved units."""

    plane: Array
    rounding: float
    """A residual up to this size is 0."""
    is_unique: bool
    doubt: float
    """The length of the step that rounding may have left."""
    iterations: int
    converged: bool


def quantile_start(passes: Passes, columns: Columns, quantiles: Sequence[float]) -> Start:
    """The sample for which its own fit and the band's cost least together."""
    variance = max(q * (1 - q) for q in quantiles)
    reach = _STANDARD_ERRORS * math.sqrt(variance * columns.rank)
    return start_of(passes, columns, size=(passes.row_counts.used * reach) ** (2 / 3))


def fit_quantiles(start: Start, quantiles: Sequence[float]) -> list[QuantileAnswer]:
    """An answer for each of the quantiles."""
    sample = merged(start.sample)
    answers = {}
    plane = start.columns.level_plane
    for q in sorted(quantiles):
        answers[q] = _of_held(start, sample, q, plane)
        plane = answers[q].plane
    if not start.is_whole:
        bands = [_band(start, q, answers[q], _STANDARD_ERRORS) for q in quantiles]
        while bands:
            found, bands = _from_bands(start, bands)
            answers |= found
    return [answers[q] for q in quantiles]


def _of_held(
    start: Start, rows: Piece, q: float, plane: Array, is_near: bool = False
) -> QuantileAnswer:
    """The minimum for rows in memory, from a plane. If that `is_near`, a few pivots reach it."""
    columns = start.columns
    x = rows.tile.across(columns.to_q).T
    spread = start.spread
    jitter = _JITTER * spread
    masses = rows.masses
    iterations = 0
    for _ in range(_MOST_APPROACHES):
        e = rows.tile.times(plane)
        size = float(np.minimum(abs(e), 10 * spread_of(e)).mean())
        if not is_near and size > jitter:
            if columns.rank <= _FEW_COLUMNS:
                step = approach(x, e, masses, q, jitter)
            else:
                step, count = interior_point(x, e, masses, q, size)
                iterations += count
            plane = columns.moved(plane, step)
            e = rows.tile.times(plane)
        vertex = best_vertex(x, e, masses, q, jitter)
        iterations += vertex.pivots
        z = rows.tile.z[vertex.rows]
        inverse = np.linalg.inv(x[vertex.rows])
        for _ in range(3):
            plane = columns.moved(plane, inverse @ (z @ plane))
        left = float(np.median(abs(rows.tile.times(plane))))
        if np.median(abs(e)) <= _CANCELS * max(left, jitter):
            break
        is_near = True
    terms = abs(z * plane)
    # A slope that is only rounding is 0, as it often is for a discrete response.
    is_noise = (terms <= EPSILON * np.maximum(terms.sum(axis=1, keepdims=True), spread)).all(axis=0)
    plane = np.where(is_noise & z.any(axis=0) & (columns.level_plane == 0), 0, plane)
    return QuantileAnswer(
        plane=plane,
        rounding=4 * max(start.rounding(plane), jitter),
        is_unique=vertex.is_unique,
        doubt=EPSILON * float(np.linalg.norm(inverse * terms.sum(axis=1))),
        iterations=iterations,
        converged=vertex.converged,
    )


class _Summed(NamedTuple):
    """The small problem: the rows that are kept, and Σ mass z for each group of the others."""

    kept: Kept
    sums: Array


@dataclass(frozen=True, eq=False)
class _Band:
    """Which rows are kept for one quantile, and how the others are summed."""

    q: float
    about: QuantileAnswer
    """The sample's fit."""
    width: float
    """In standard errors of that."""
    low: float
    high: float
    """The limits of a residual over the length of its row's q."""
    kept_ties: float
    """The share that is kept of the rows on the plane."""
    tried: tuple[QuantileAnswer, ...] = ()
    """Earlier answers. A row that changed its side at one of them has been kept since."""
    last_strays: int = 0
    """How many changed their side at the last of those."""

    def sides(self, answer: QuantileAnswer, piece: Piece) -> Array:
        """-1, 0 or 1 for each row."""
        r = piece.tile.times(answer.plane)
        return (r > answer.rounding).view(np.int8) - (r < -answer.rounding).view(np.int8)

    def split(self, piece: Piece, q_of_rows: Array, lengths: Array) -> tuple[Array, Array]:
        """Which rows are kept, and the sums of the rest: below, above, and any on the plane."""
        r = piece.tile.times(self.about.plane)
        rounding = self.about.rounding
        is_below = r < np.minimum(self.low * lengths, -rounding)
        is_above = r > np.maximum(self.high * lengths, rounding)
        sides = (piece.weighted(piece.counted(1.0 * side)) for side in (is_below, is_above))
        sums = np.array([piece.tile.sums(side) for side in sides])
        is_kept = ~(is_below | is_above)
        if self.kept_ties < 1:
            is_tie = (abs(r) <= rounding) & (lots_of(piece.numbers, seed=2) >= self.kept_ties)
            signs = q_of_rows[-_TIE_BITS:].T > 0
            groups = signs @ (1 << np.arange(signs.shape[1]))
            of_ties = piece.tile.grouped_sums(piece.masses * is_tie, groups, 1 << signs.shape[1])
            return is_kept & ~is_tie, np.vstack([sums, of_ties])
        return is_kept, sums

    def strays(self, piece: Piece, to_q: Array) -> tuple[Piece, Array]:
        """The summed rows that change their side at the last answer, and their part of the sums."""
        first = self.sides(self.about, piece)

        def has_changed(answer: QuantileAnswer, rows: Piece, first: Array) -> Array:
            sides = self.sides(answer, rows)
            return (sides != first) & (sides != 0)

        positions = np.flatnonzero(has_changed(self.tried[-1], piece, first))
        for earlier in self.tried[:-1]:
            positions = positions[~has_changed(earlier, piece.take(positions), first[positions])]
        changed = piece.take(positions)
        is_kept, sums = self.split(changed, *_q_and_lengths(changed, to_q))
        return changed.take(np.flatnonzero(~is_kept)), sums


def _q_and_lengths(piece: Piece, to_q: Array) -> tuple[Array, Array]:
    q = piece.tile.across(to_q)
    return q, lengths_of(q) + 1e-150


def _share_near(start: Start, q: float, width: float) -> float:
    """The share of the rows that lie within so many standard errors of the sample's plane."""
    return width * math.sqrt(q * (1 - q) * max(start.columns.rank, 1) / len(start.sample))


def _band(start: Start, q: float, about: QuantileAnswer, width: float) -> _Band:
    sample = start.sample
    r = sample.tile.times(about.plane)
    ratios = r / _q_and_lengths(sample, start.columns.to_q)[1]
    reach = _share_near(start, q, width)
    below = sample.masses @ (r < 0) / sample.masses.sum()
    centre = q if start.columns.basis.plan.intercept else below
    ranks = np.array([centre - reach, centre + reach]) * sample.masses.sum()
    low, high = at_ranks(ratios, sample.masses, ranks)
    ties = sample.take(np.flatnonzero(abs(r) <= about.rounding))
    # Ties that repeat one another are merged anyway.
    tied_share = len(ties) / len(sample) if 2 * len(merged(ties)) > len(ties) else 0.0
    kept_ties = 2 * reach / tied_share if tied_share > 4 * reach else 1.0
    return _Band(q, about, width, min(low, 0), max(high, 0), kept_ties)


def _from_bands(
    start: Start, bands: list[_Band]
) -> tuple[dict[float, QuantileAnswer], list[_Band]]:
    """The answers that these bands prove, and wider bands for the other quantiles."""
    to_q = start.columns.to_q
    numbered = any(band.kept_ties < 1 for band in bands)

    def collect(piece: Piece) -> tuple[_Summed, ...]:
        shared = _q_and_lengths(piece, to_q)
        splits = (band.split(piece, *shared) for band in bands)
        return tuple(_Summed(Kept.of(piece, is_kept), sums) for is_kept, sums in splits)

    waiting = list(zip(bands, start.rows.reduce(collect, numbered), strict=True))
    answers = {}
    too_narrow = []
    while waiting:
        solved = []
        for band, summed in waiting:
            last = band.tried[-1] if band.tried else band.about
            rows = _small_problem(start, summed)
            answer = _of_held(
                start, rows, band.q, last.plane, is_near=0 < band.last_strays <= _FEW_STRAYS
            )
            answer = answer._replace(iterations=answer.iterations + last.iterations)
            band = replace(band, tried=(*band.tried, answer))
            if _is_hopeless(start, band):
                too_narrow.append(_band(start, band.q, band.about, 2 * band.width))
            else:
                solved.append((band, summed))
        waiting = []
        for (band, summed), strays in zip(solved, _strays(start, solved, numbered), strict=True):
            if strays.kept.size:
                waiting.append((replace(band, last_strays=strays.kept.size), added(summed, strays)))
            else:
                answers[band.q] = band.tried[-1]
    return answers, too_narrow


def _small_problem(start: Start, summed: _Summed) -> Piece:
    """The kept rows, and the mean row of each group with the group's whole mass."""
    masses = summed.sums[:, 0]
    is_filled = masses > 1e-13 * masses.sum()
    means = summed.sums[is_filled] / masses[is_filled, None]
    return joined(
        [summed.kept.piece(), held_piece(start.columns.basis, means, None, masses[is_filled])]
    )


def _is_hopeless(start: Start, band: _Band) -> bool:
    """Whether the sample shows so many strays that keeping them too would not do."""
    strays, _ = band.strays(start.sample, start.columns.to_q)
    are_many = len(strays) > _share_near(start, band.q, band.width) * len(start.sample) / 2
    return are_many or len(band.tried) > _MOST_REPAIRS


def _strays(
    start: Start, solved: list[tuple[_Band, _Summed]], numbered: bool
) -> tuple[_Summed, ...]:
    """For each band, what moves its strays from the sums to the kept rows."""
    bands = [band for band, _ in solved]
    to_q = start.columns.to_q

    def step(piece: Piece) -> tuple[_Summed, ...]:
        found = (band.strays(piece, to_q) for band in bands)
        return tuple(_Summed(Kept((rows,), len(rows)), -sums) for rows, sums in found)

    return start.rows.reduce(step, numbered) if bands else ()
