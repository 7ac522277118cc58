"""Descends to a local minimum of the bisquare loss, at a fixed scale or with the S-scale."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.pieces import Piece, Sweep
from lineal.solvers.losses.robust import Bisquare, RobustAnswer, zero_scale
from lineal.solvers.losses.sample import Start

_NEAR = 0.05
"""Newton's steps begin once reweighting moves the rows by less than this share of the scale.
From further off they might leap to another minimum."""
_DAMPING = 1e-12
"""Keeps a step finite where every row of some level has been rejected."""
_AFTER_A_FAILURE = 3
"""How many reweightings come before Newton's step is tried again."""
_SLOWNESS = 100
"""Reweighting is taken to be so many of its steps from the minimum."""
_MOST_STEPS = 1_000
_MOST_ON_TRIAL = 100
_ROUNDING = 1e-13


class Goal(NamedTuple):
    """What a descent is to reach."""

    psi: Bisquare
    tolerance: float
    """The step that ends it, in units of the scale: roughly, in standard errors."""
    loss: float | None = None
    """For an S-estimate, the Σ ρ that the scale must give. Without it the scale is fixed."""
    is_trial: bool = False
    """Whether it is one of many descents, and so not worth many steps."""


class _Sums(NamedTuple):
    """Over the rows, with x = √w q and u = √w e / scale."""

    loss: float
    """Σ ρ(u)."""
    last_loss: float
    """The same for the last plane, at this scale; 0 if none was given."""
    descent: Array
    """Σ ψ x."""
    gram: Array
    """Σ ψ′ x xᵀ for Newton's step, or else Σ (ψ / u) x xᵀ."""
    by_scale: Array
    """Σ ψ′ u x: how `descent` falls as the scale's logarithm grows."""
    loss_by_scale: float
    """Σ ψ u, to which the same for `loss` is proportional."""


def descend(
    start: Start, rows: Sweep, plane: Array, scale: float, goal: Goal, is_near: bool = False
) -> RobustAnswer:
    """Reweighted least squares, which always lowers the loss, and Newton's steps where they do.

    If the plane `is_near` its minimum already, Newton's steps are tried first.
    """
    columns = start.columns
    root_n = math.sqrt(columns.summary.n)
    steepness = 6 / goal.psi.c**2  # ρ′ is this times ψ.
    before_newton = None
    """The last plane, if the step from it was Newton's, which may have raised the loss."""
    curvature = np.eye(columns.rank)
    length = math.inf
    reweightings_owed = 0
    for iteration in range(1, (_MOST_ON_TRIAL if goal.is_trial else _MOST_STEPS) + 1):
        is_newton = is_near and not reweightings_owed
        sums = _sums(rows, columns.to_q, plane, before_newton, scale, goal.psi, is_newton)
        if before_newton is not None and sums.loss > sums.last_loss * (1 + _ROUNDING):
            plane, before_newton, reweightings_owed = before_newton, None, _AFTER_A_FAILURE
            continue
        before_newton = None
        damped = sums.gram + np.diag(_DAMPING * (1 + abs(sums.gram.diagonal())))
        if is_newton:
            curvature = sums.gram
            if np.linalg.eigvalsh(damped).min() <= 0:
                reweightings_owed = _AFTER_A_FAILURE
                continue
        step, by_scale = np.linalg.solve(damped, np.column_stack([sums.descent, sums.by_scale])).T
        growth = 0.0
        if goal.loss is not None and is_newton and sums.loss_by_scale:
            excess = sums.loss - steepness * (sums.descent @ step) / 2 - goal.loss
            growth = float(np.clip(excess / (steepness * sums.loss_by_scale), -0.5, 0.5))
            step = step - growth * by_scale
        elif goal.loss is not None:
            growth = math.log(max(sums.loss / goal.loss, 1e-2)) / 2
        before_newton = plane if is_newton else None
        plane = columns.moved(plane, scale * step)
        scale *= math.exp(growth)
        if scale <= start.least_scale(plane):
            raise zero_scale()
        length = max(float(np.linalg.norm(step)), abs(growth) * root_n)
        if length <= max(goal.tolerance, columns.rounding(plane) / scale):
            if not is_newton:
                curvature = _sums(rows, columns.to_q, plane, None, scale, goal.psi, True).gram
            doubt = scale * (length**2 if is_newton else _SLOWNESS * length)
            return RobustAnswer(plane, scale, curvature, doubt, iteration, converged=True)
        is_near = length < _NEAR * root_n
        reweightings_owed = max(reweightings_owed - 1, 0)
    return RobustAnswer(plane, scale, curvature, _SLOWNESS * scale * length, iteration, False)


def _sums(
    rows: Sweep,
    to_q: Array,
    plane: Array,
    last_plane: Array | None,
    scale: float,
    psi: Bisquare,
    is_newton: bool,
) -> _Sums:
    def loss_of(piece: Piece, room: Array) -> float:
        return piece.total(1 - room * room * room)

    def step(piece: Piece) -> _Sums:
        u = piece.rooted(piece.tile.times(plane / scale)).clip(-psi.c, psi.c)
        x = piece.rooted_across(to_q)
        room = psi.room(u)
        weights = piece.counted(room * room)
        slopes = piece.counted(room * (5 * room - 4))
        pulls = weights * u
        last_loss = 0.0
        if last_plane is not None:
            last_loss = loss_of(piece, psi.room(piece.rooted(piece.tile.times(last_plane / scale))))
        return _Sums(
            loss=loss_of(piece, room),
            last_loss=last_loss,
            descent=x @ pulls,
            gram=(x * (slopes if is_newton else weights)) @ x.T,
            by_scale=x @ (slopes * u),
            loss_by_scale=float(pulls @ u),
        )

    return rows.reduce(step)
