"""The sums behind Powell's sandwich, which estimates the errors' density at a quantile."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.order_statistics import Ranking, order_statistics
from lineal.solvers.losses.pieces import Piece
from lineal.solvers.losses.quantile import QuantileAnswer
from lineal.solvers.losses.sample import Start

_NORMAL_IQR = 1.34
_KERNEL_REACH = 9
"""Past so many bandwidths the normal kernel is lost in rounding."""


class ResidualFigures(NamedTuple):
    """Sums over the rows at one quantile's fit. The first two are of w e and its square."""

    total: float
    squares: float
    rss: float
    loss: float
    level_loss: float
    """That of the best constant."""
    below: float
    ties: float


def sandwiches(
    start: Start, quantiles: Sequence[float], answers: Sequence[QuantileAnswer]
) -> list[tuple[ResidualFigures, Array, Array]]:
    """For each quantile: its sums, Σ f w² q qᵀ, and Σ w² q qᵀ (Powell 1991).

    Each f is a normal kernel at the row's w e. They are all 0 if there is no bandwidth.
    """
    columns = start.columns
    ranges, levels = _ranges_and_levels(start, quantiles, answers)
    level_plane = columns.level_plane
    to_q = columns.to_q
    is_weighted = start.sample.weights is not None

    def with_widths(
        widths: Sequence[float],
    ) -> tuple[Array, tuple[tuple[ResidualFigures, Array], ...]]:
        def step(piece: Piece) -> tuple[Array, tuple[tuple[ResidualFigures, Array], ...]]:
            x = piece.tile.across(to_q)
            if piece.weights is not None:
                x *= piece.weights
            y = piece.tile.times(level_plane)
            each = zip(levels, quantiles, answers, widths, strict=True)
            found = tuple(_of_piece(piece, x, y - at, q, fit, width) for at, q, fit, width in each)
            return (x * piece.repeats) @ x.T if is_weighted else np.zeros(()), found

        return start.everything.reduce(step)

    n = columns.summary.n
    factors = [_bandwidth(q, n) for q in quantiles]
    # The same pass finds the standard deviation. Only if that is the less is another needed.
    widths = [factor * size / _NORMAL_IQR for factor, size in zip(factors, ranges, strict=True)]
    products, found = with_widths(widths)
    deviations = [math.sqrt(max(s.squares - s.total**2 / n, 0) / max(n - 1, 1)) for s, _ in found]
    narrower = [min(w, f * sd) for w, f, sd in zip(widths, factors, deviations, strict=True)]
    if narrower != widths:
        products, found = with_widths(narrower)
    products = products if is_weighted else np.eye(columns.rank)
    return [(spread, density, products) for spread, density in found]


def _of_piece(
    piece: Piece, x: Array, about_level: Array, q: float, answer: QuantileAnswer, width: float
) -> tuple[ResidualFigures, Array]:
    e = piece.tile.times(answer.plane)
    scaled = piece.weighted(e)

    def loss_of(weighted: Array) -> float:
        return piece.total(abs(weighted)) / 2 + (q - 0.5) * piece.total(weighted)

    spread = ResidualFigures(
        total=piece.total(scaled),
        squares=float(piece.counted(scaled) @ scaled),
        rss=float(piece.counted(scaled) @ e),
        loss=loss_of(scaled),
        level_loss=loss_of(piece.weighted(about_level)),
        below=piece.total(e < -answer.rounding),
        ties=piece.total(abs(e) <= answer.rounding),
    )
    if not width:
        return spread, np.zeros((len(x), len(x)))
    near = np.flatnonzero(abs(scaled) < _KERNEL_REACH * width)
    kernel = np.exp(-0.5 * (scaled[near] / width) ** 2) / (width * math.sqrt(math.tau))
    rooted = x.take(near, axis=1) * np.sqrt(kernel * piece.repeats[near])
    return spread, rooted @ rooted.T


def _ranges_and_levels(
    start: Start, quantiles: Sequence[float], answers: Sequence[QuantileAnswer]
) -> tuple[list[float], list[float]]:
    """For each quantile: the interquartile range of w e, and the best constant."""
    columns = start.columns
    n = columns.summary.n
    places = (n - 1) * np.array([0.25, 0.75])
    neighbours = [np.minimum(np.floor(place) + np.arange(2), n - 1) for place in places]

    def scaled_residuals(plane: Array, piece: Piece) -> Array:
        return piece.weighted(piece.tile.times(plane))

    rankings = [
        Ranking(partial(scaled_residuals, each.plane), lambda piece: piece.repeats, n, neighbours)
        for each in answers
    ]
    level_plane = columns.level_plane
    weight = columns.summary.total_weight
    if columns.basis.plan.intercept:
        ranks = [np.array([q * weight]) for q in quantiles]
        rankings.append(
            Ranking(lambda piece: piece.tile.times(level_plane), lambda p: p.masses, weight, ranks)
        )
    found = order_statistics(start, rankings)
    ranges = []
    for answer, pairs in zip(answers, found, strict=False):
        lower, upper = (a + (b - a) * (at % 1) for (a, b), at in zip(pairs, places, strict=True))
        rounding = (answer.rounding + 4 * start.noise(answer.plane)) * start.typical_root**2
        ranges.append(float(upper - lower) if upper - lower > 2 * rounding else 0.0)
    if not columns.basis.plan.intercept:
        return ranges, [0.0] * len(quantiles)
    return ranges, [float(level[0]) for level in found[-1]]


def _bandwidth(q: float, n: int) -> float:
    """Hall and Sheather's (1988) at 95%, as a distance between quantiles of a standard normal."""
    from scipy.special import ndtri

    z = ndtri(q)
    density = math.exp(-z * z / 2) / math.sqrt(math.tau)
    share = (ndtri(0.975) ** 2 * 1.5 * density**2 / ((2 * z * z + 1) * n)) ** (1 / 3)
    while not 0 < q - share < q + share < 1 and share:
        share /= 2
    return float(ndtri(q + share) - ndtri(q - share))
