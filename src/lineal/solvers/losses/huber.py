"""Huber's M-estimate, whose scale is the median size of its own residuals over 0.6745.

The loss is quadratic in the rows inside the threshold and linear in the others, so sums stand for
both. A pass keeps only the rows near the threshold or near the median, and the problem is solved
in memory. If its answer is too close to have moved any other row across, it is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.huber_held import HeldHuber
from lineal.solvers.losses.order_statistics import at_ranks
from lineal.solvers.losses.pieces import Kept, Piece
from lineal.solvers.losses.robust import NORMAL_MEDIAN, RobustAnswer, zero_scale
from lineal.solvers.losses.sample import Start, spread_of, start_of

_FIRST_RADIUS = 0.8
"""In standard errors of the sample's fit. Wider would keep more rows, and narrower need passes."""
_PROGRESS = 0.6
"""A step that is not under this share of the last one calls for a wider band."""
_MOST_PASSES = 60
_SETTLED = 1e-3
"""A step that moves the rows by over 1,000 scales cancels digits, so another follows it."""
_CLEAR_OF_ROUNDING = 16
"""A scale within so many roundings of a residual is 0."""


class _Band(NamedTuple):
    """What a pass finds."""

    kept: Kept
    pull: Array
    """Σ r x over the other rows inside the threshold, where x is √w q."""
    signs: Array
    """Σ sign(r) x over the other rows outside it."""
    left_out: Array
    """Σ x xᵀ over the rows that are kept or outside."""
    below: float
    """How many of the other rows are below the median."""


def huber_start(passes: Passes, columns: Columns) -> Start:
    return start_of(passes, columns, size=1.5 * passes.row_counts.used ** (2 / 3))


def fit_huber(start: Start, k: float) -> RobustAnswer:
    answer = huber_of_held(start, start.sample, k)
    if start.is_whole:
        return answer
    radius = _FIRST_RADIUS * answer.scale * math.sqrt(start.n_rows / len(start.sample))
    last_length = math.inf
    for passes in range(1, _MOST_PASSES + 1):
        answer, length, is_exact = _improved(start, answer, k, radius)
        if is_exact:
            return answer._replace(iterations=passes)
        if length > _PROGRESS * last_length or length <= radius:
            radius *= 2
        last_length = length
    return answer._replace(iterations=passes, converged=False, doubt=length)


def huber_of_held(start: Start, rows: Piece, k: float) -> RobustAnswer:
    """The fit to rows in memory. It starts level, since least squares may be wildly far off."""
    columns = start.columns
    x = rows.rooted(rows.tile.times(columns.to_q))
    plane = columns.level_plane
    total = float(rows.repeats.sum())
    ranks = np.array([total / 2 - 0.5, total / 2])

    def scale_of(residuals: Array, trial: float) -> float:
        return float(at_ranks(abs(residuals), rows.repeats, ranks).mean()) / NORMAL_MEDIAN

    iterations = 0
    scale = 0.0
    for _ in range(4):
        e = rows.rooted(rows.tile.times(plane))
        scale = scale or spread_of(e) / NORMAL_MEDIAN
        least = least_scale(start, plane, e)
        if scale <= least:
            raise zero_scale()
        solver = HeldHuber(x, e, rows.repeats)
        scale = solver.settle(k, scale_of, scale, least)
        plane = columns.moved(plane, solver.step)
        iterations += solver.iterations
        if np.linalg.norm(solver.step) * _SETTLED <= scale * math.sqrt(total):
            break
    if scale <= least_scale(start, plane, e):
        raise zero_scale()
    return RobustAnswer(
        plane, scale, solver.curvature, _doubt(solver), iterations, solver.converged
    )


def least_scale(start: Start, plane: Array, e: Array) -> float:
    """The scale that cannot be told from 0, for residuals that were as large as e on the way."""
    weights = start.sample.weights
    root = 1.0 if weights is None else math.sqrt(np.median(weights))
    return _CLEAR_OF_ROUNDING * max(root * start.rounding(plane), 1e-15 * spread_of(e))


def _doubt(solver: HeldHuber) -> float:
    return 1e-14 * float(np.linalg.norm(solver.step))


def _improved(
    start: Start, last: RobustAnswer, k: float, radius: float
) -> tuple[RobustAnswer, float, bool]:
    """The answer from one pass, the length of its step, and whether it is exact.

    A step within the `radius` moves a row's residual by at most that times the length of its x.
    """
    columns = start.columns
    n = columns.summary.n
    slack = radius * math.sqrt(max(columns.rank, 1) / n)  # for the threshold and the median
    threshold = k * last.scale
    median = NORMAL_MEDIAN * last.scale
    to_q = columns.to_q

    def step(piece: Piece) -> _Band:
        r = piece.rooted(piece.tile.times(last.plane))
        x = piece.rooted(piece.tile.times(to_q))
        sizes = abs(r)
        reach = radius * np.sqrt(np.einsum("ik,ik->i", x, x)) + slack
        is_kept = np.minimum(abs(sizes - threshold), abs(sizes - median)) <= reach
        is_summed = ~is_kept
        is_inside = (sizes < threshold) & is_summed
        others = np.flatnonzero(~is_inside)
        left_out = x[others]
        repeated = left_out if piece.counts is None else left_out * piece.counts[others, None]
        signs = np.sign(r[others]) * is_summed[others]
        return _Band(
            kept=Kept.of(piece, is_kept),
            pull=piece.counted(r * is_inside) @ x,
            signs=signs @ repeated,
            left_out=left_out.T @ repeated,
            below=piece.total((sizes < median) & is_summed),
        )

    band = start.rows.reduce(step)
    kept = band.kept.piece()
    # The columns are orthonormal, so the rows inside have all that the others leave.
    inside = np.eye(columns.rank) - band.left_out
    ranks = np.array([n / 2 - 0.5, n / 2]) - band.below
    limits = max(median - 2 * slack, 0), median + 2 * slack  # for a median that is not in the band

    def rest(threshold: float) -> tuple[Array, Array]:
        return band.pull + threshold * band.signs, inside

    def scale_of(residuals: Array, trial: float) -> float:
        middle = at_ranks(abs(residuals), kept.repeats, ranks)
        return float(middle.clip(*limits).mean()) / NORMAL_MEDIAN

    e = kept.rooted(kept.tile.times(last.plane))
    solver = HeldHuber(kept.rooted(kept.tile.times(to_q)), e, kept.repeats, rest)
    least = least_scale(start, last.plane, e)
    scale = solver.settle(k, scale_of, last.scale, least)
    if scale <= least:
        raise zero_scale()
    length = float(np.linalg.norm(solver.step))
    middle = at_ranks(abs(solver.residuals), kept.repeats, ranks)
    drift = max(abs(middle - median).max(), abs(k * scale - threshold))
    is_exact = length <= radius and drift <= slack
    answer = RobustAnswer(
        plane=columns.moved(last.plane, solver.step),
        scale=scale,
        curvature=solver.curvature,
        doubt=_doubt(solver) + 1e-15 * scale * math.sqrt(n),
        iterations=0,
        converged=solver.converged,
    )
    return answer, length, is_exact
