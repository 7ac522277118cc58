"""Huber's M-estimate, whose scale is the median size of its own residuals over 0.6745.

The loss is quadratic in the rows inside the threshold and linear in the others, so sums stand for
both. A pass keeps only the rows near the threshold or near the median, and the problem is solved
in memory. If its answer is too close to have moved any other row across, it is exact. One plain
Newton's step comes first, after which few rows need to be kept.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.huber_held import EXACT, HeldHuber
from lineal.solvers.losses.order_statistics import at_ranks
from lineal.solvers.losses.pieces import Kept, Piece, lengths_of
from lineal.solvers.losses.robust import NORMAL_MEDIAN, RobustAnswer, zero_scale
from lineal.solvers.losses.sample import Start, spread_of, start_of

_FIRST_RADIUS = 0.2
"""In standard errors of the sample's fit. Wider would keep more rows, and narrower need passes."""
_FOR_A_START = 1e-3
"""The tolerance of the sample's scale."""
_WINDOW = 0.1
"""The rows within this share of the median size give the density there."""
_PLAUSIBLE = 10
"""A step over so many times as long as was expected is not taken on trust."""
_PROGRESS = 0.6
"""A step that is not under this share of the last one calls for a wider band."""
_DRIFT = 3.0
"""The median size may move by this plus √K of the typical moves of a row along one direction."""
_MOST_PASSES = 60
_SETTLED = 1e-3
"""A step that moves the rows by over 1,000 scales cancels digits, so another follows it."""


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
    standard_error = answer.scale * math.sqrt(start.n_rows / len(start.sample))
    answer = _after_newtons_step(start, answer, k, standard_error)
    radius = _FIRST_RADIUS * standard_error
    last_length = math.inf
    for passes in range(1, _MOST_PASSES + 1):
        answer, length, is_exact = _improved(start, answer, k, radius)
        if is_exact:
            return answer._replace(iterations=passes)
        if length > min(_PROGRESS * last_length, _PLAUSIBLE * radius) or length <= radius:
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
        least = start.least_scale(plane)
        if scale <= least:
            raise zero_scale()
        solver = HeldHuber(x, e, rows.repeats)
        scale = solver.settle(k, scale_of, scale, least, EXACT if start.is_whole else _FOR_A_START)
        plane = columns.moved(plane, solver.step)
        iterations += solver.iterations
        if np.linalg.norm(solver.step) * _SETTLED <= scale * math.sqrt(total):
            break
    if scale <= start.least_scale(plane):
        raise zero_scale()
    return RobustAnswer(
        plane, scale, solver.curvature, _doubt(solver), iterations, solver.converged
    )


def _doubt(solver: HeldHuber) -> float:
    return 1e-14 * float(np.linalg.norm(solver.step))


def _after_newtons_step(
    start: Start, last: RobustAnswer, k: float, standard_error: float
) -> RobustAnswer:
    """A nearer answer, from a pass that keeps no rows."""
    columns = start.columns
    to_q = columns.to_q
    threshold = k * last.scale
    edges = NORMAL_MEDIAN * last.scale * np.array([1 - _WINDOW, 1, 1 + _WINDOW])

    def step(piece: Piece) -> tuple[Array, Array, Array, Array]:
        r = piece.rooted(piece.tile.times(last.plane))
        sizes = abs(r)
        positions = np.flatnonzero(sizes > threshold)
        outside = piece.take(positions)
        x = outside.rooted_across(to_q)
        repeated = outside.counted(x.T)
        return (
            piece.tile.sums(piece.counted(piece.rooted(r.clip(-threshold, threshold)))),
            np.sign(r[positions]) @ repeated,
            x @ repeated,
            np.array([piece.total(sizes < edge) for edge in edges]),
        )

    pull, signs, left_out, below = start.rows.reduce(step)
    scale = float(np.interp(columns.summary.n / 2, below, edges)) / NORMAL_MEDIAN
    descent = pull @ to_q + (k * scale - threshold) * signs
    change = np.linalg.lstsq(np.eye(columns.rank) - left_out, descent)[0]
    if np.linalg.norm(change) > _PLAUSIBLE * standard_error * math.sqrt(columns.rank):
        return last
    return last._replace(plane=columns.moved(last.plane, change), scale=scale)


def _improved(
    start: Start, last: RobustAnswer, k: float, radius: float
) -> tuple[RobustAnswer, float, bool]:
    """The answer from one pass, the length of its step, and whether it is exact.

    A step within the `radius` moves a row's residual by at most that times the length of its x.
    """
    columns = start.columns
    n = columns.summary.n
    slack = (
        radius * (_DRIFT + math.sqrt(columns.rank)) / math.sqrt(n)
    )  # for the threshold and the median
    threshold = k * last.scale
    median = NORMAL_MEDIAN * last.scale
    to_q = columns.to_q

    def step(piece: Piece) -> _Band:
        r = piece.rooted(piece.tile.times(last.plane))
        x = piece.rooted_across(to_q)
        sizes = abs(r)
        reach = radius * lengths_of(x) + slack
        is_kept = np.minimum(abs(sizes - threshold), abs(sizes - median)) <= reach
        is_summed = ~is_kept
        is_inside = (sizes < threshold) & is_summed
        others = np.flatnonzero(~is_inside)
        left_out = x.take(others, axis=1).T
        repeated = left_out if piece.counts is None else left_out * piece.counts[others, None]
        signs = np.sign(r[others]) * is_summed[others]
        return _Band(
            kept=Kept.of(piece, is_kept),
            pull=x @ piece.counted(r * is_inside),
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
    least = start.least_scale(last.plane)
    scale = solver.settle(k, scale_of, last.scale, least)
    if scale <= least:
        raise zero_scale()
    length = float(np.linalg.norm(solver.step))
    middle = at_ranks(abs(solver.residuals), kept.repeats, ranks)
    drift = max(abs(middle - median).max(), abs(k * scale - threshold))
    is_exact = length <= radius and drift <= slack
    # Far past the radius the sums no longer stand for their rows, and may pull without end.
    trusted = _PLAUSIBLE * radius * math.sqrt(columns.rank)
    answer = RobustAnswer(
        plane=columns.moved(last.plane, solver.step * (trusted / max(length, trusted))),
        scale=scale,
        curvature=solver.curvature,
        doubt=_doubt(solver) + 1e-15 * scale * math.sqrt(n),
        iterations=0,
        converged=solver.converged,
    )
    return answer, length, is_exact
