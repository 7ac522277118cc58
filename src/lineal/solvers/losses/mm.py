"""Yohai's MM-estimate (1987): the S-estimate, which resists nearly half the rows, made efficient.

The S-estimate has the least scale. The search for it narrows: many subsets of a few rows, the best
of those on the sample, and the best of those on all the rows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers.losses.bisquare import Goal, descend
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.huber_held import HeldHuber
from lineal.solvers.losses.pieces import Piece
from lineal.solvers.losses.robust import EFFICIENT, Bisquare, RobustAnswer, zero_scale
from lineal.solvers.losses.sample import Start, sample_of, spread_of, start_of
from lineal.solvers.losses.subsets import candidates

_RESISTANT = Bisquare(1.54764)
"""Its ρ averages one half over standard normal errors."""
_SEARCHED_ROWS = 600
_SEARCHED_FOR_EACH_COLUMN = 15
_BEST = 10
_UNLIKE = 5
"""Beside the best candidates, so many more that lie a whole scale from all of those."""
_SAME_MINIMUM = 0.01
"""Fits that differ by this share of the scale are taken for one."""
_CHANCE = 6.0
"""Over m rows, a scale within this over √m of the least may be the least over all the rows."""
_ON_HELD = Goal(Bisquare(EFFICIENT), tolerance=1e-9)
_ON_PASSES = Goal(Bisquare(EFFICIENT), tolerance=1e-5)
"""The last descent. After Newton's step, about the square of its length is left."""
_FOR_THE_SCALE = 3e-6
"""The scale is least at the S-estimate, so missing that by this share changes it by its square."""
_FOR_A_START = 3e-4


def mm_start(passes: Passes, columns: Columns) -> Start:
    return start_of(passes, columns, size=1.5 * passes.row_counts.used ** (2 / 3), tames=True)


def fit_mm(start: Start, seed: int) -> tuple[Start, RobustAnswer]:
    """The answer, and the start in whose columns it is."""
    resistant = _s_estimate(start, seed)
    if start.columns.limits is None:
        answer = descend(start, start.sample, resistant.plane, resistant.scale, _ON_HELD)
        if not start.is_whole:
            answer = descend(start, start.rows, answer.plane, answer.scale, _ON_PASSES, True)
    else:
        start = _with_sound_rows_restored(start, resistant)
        resistant = _refined(start, resistant)
        goal = _ON_HELD if start.is_whole else _ON_PASSES
        answer = descend(start, start.everything, resistant.plane, resistant.scale, goal)
    return start, answer._replace(converged=answer.converged and resistant.converged)


def _with_sound_rows_restored(start: Start, answer: RobustAnswer) -> Start:
    """A row with wild predictors that lies on the fit does dominate it, and so should in q."""

    def robust_weights(piece: Piece) -> Array:
        return _ON_HELD.psi.weight(piece.rooted(piece.tile.times(answer.plane)) / answer.scale)

    limits = start.columns.limits
    assert limits is not None
    return replace(start, columns=start.columns.tamed(start.rows.passes, limits, robust_weights))


def _s_estimate(start: Start, seed: int) -> RobustAnswer:
    columns = start.columns
    size = max(_SEARCHED_ROWS, _SEARCHED_FOR_EACH_COLUMN * columns.rank)
    few = sample_of(start.sample, columns, len(start.sample), size, seed=1)
    minima = _minima_of(start, few, _promising_planes(start, few, seed))
    if len(few) < len(start.sample):
        planes = [each.plane for each in _contenders(minima, len(few))]
        minima = _minima_of(start, start.sample, planes)
    minima = [_refined(start, each) for each in _contenders(minima, len(start.sample))]
    return min(minima, key=lambda each: each.scale)


def _refined(start: Start, near: RobustAnswer) -> RobustAnswer:
    """The nearby minimum of the scale over all the rows."""
    n = start.columns.summary.n
    goal = Goal(_RESISTANT, _FOR_THE_SCALE * math.sqrt(n), loss=(n - start.columns.rank) / 2)
    return descend(start, start.everything, near.plane, near.scale, goal, is_near=True)


def _wanted_loss(start: Start, rows: Piece) -> float:
    """The part of (n - K) / 2 that falls to these rows."""
    return float(rows.repeats.sum()) * (1 - start.columns.rank / start.columns.summary.n) / 2


def _promising_planes(start: Start, rows: Piece, seed: int) -> list[Array]:
    """The best of the subsets' fits, and a fit that is near the median regression.

    With many levels hardly a subset is clean in all of them, and that last one does better.
    """
    columns = start.columns
    x = rows.rooted(rows.tile.times(columns.to_q))
    e = rows.rooted(rows.tile.times(columns.level_plane))
    if not e.any():
        raise zero_scale()
    steps, scales = candidates(x, e, rows.repeats, _RESISTANT, _wanted_loss(start, rows), seed)
    order = np.argsort(scales, kind="stable")
    steps = steps[order]
    reach = scales[order[0]] * math.sqrt(columns.summary.n)
    chosen = list(steps[:_BEST])
    is_unlike = np.ones(len(steps), dtype=bool)
    for position in range(_BEST + _UNLIKE - 1):
        is_unlike &= np.linalg.norm(steps - chosen[position], axis=1) > reach
        if position == len(chosen) - 1:
            if not is_unlike.any():
                break
            chosen.append(steps[is_unlike.argmax()])

    chosen.append(_like_the_median(x, e, rows.repeats))
    if columns.limits is not None:
        chosen.append(_like_the_median(x, e, rows.repeats * columns.shares(rows)))
    return [columns.moved(columns.level_plane, step) for step in chosen]


def _like_the_median(x: Array, e: Array, counts: Array) -> Array:
    """The step to Huber's fit at a threshold that is well inside the residuals."""
    solver = HeldHuber(x, e, counts)
    threshold = spread_of(e)
    for _ in range(4):
        solver.minimize(threshold)
        threshold = max(spread_of(solver.residuals) / 2, threshold / 1e3)
    return solver.step


def _minima_of(start: Start, rows: Piece, planes: Sequence[Array]) -> list[RobustAnswer]:
    """The different minima of the scale that these planes lead to, from the least."""
    loss = _wanted_loss(start, rows)
    goal = Goal(_RESISTANT, _FOR_A_START * math.sqrt(start.columns.summary.n), loss, is_trial=True)
    found = []
    for plane in planes:
        e = rows.rooted(rows.tile.times(plane))
        scale = _exact_scale(e, rows.repeats, loss, start.least_scale(plane))
        found.append(descend(start, rows, plane, scale, goal))
    distinct: list[RobustAnswer] = []
    for each in sorted(found, key=lambda each: each.scale):
        gaps = (abs(rows.rooted(rows.tile.times(each.plane - other.plane))) for other in distinct)
        if all(gap.mean() > _SAME_MINIMUM * each.scale for gap in gaps):
            distinct.append(each)
    return distinct


def _contenders(minima: Sequence[RobustAnswer], rows: int) -> list[RobustAnswer]:
    """Those whose scales, on so many rows, cannot be told from the least."""
    limit = minima[0].scale * (1 + _CHANCE / math.sqrt(rows))
    return [each for each in minima if each.scale <= limit]


def _exact_scale(e: Array, counts: Array, loss: float, least: float) -> float:
    """The scale at which Σ count ρ(e / scale) equals `loss`."""

    def excess(log_scale: float) -> float:
        return float(counts @ (1 - _RESISTANT.room(e / math.exp(log_scale)) ** 3)) - loss

    if not loss or excess(math.log(least)) <= 1e-9 * loss:
        raise zero_scale()
    most = abs(e).max() * math.sqrt(3 * counts.sum() / loss)
    return math.exp(brentq(excess, math.log(least), math.log(most), xtol=1e-6))
