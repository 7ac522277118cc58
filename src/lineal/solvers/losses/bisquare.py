"""Descends to a local minimum of the bisquare loss, at a fixed scale or with the S-scale."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.pieces import Piece, Sweep
from lineal.solvers.losses.robust import Bisquare, RobustAnswer, zero_scale

_NEAR = 0.05
"""Newton's steps begin once reweighting moves the rows by less than this share of the scale.
From further off they might leap to another minimum."""
_DAMPING = 1e-12
"""Keeps a step finite where every row of some level has been rejected."""
_MOST_STEPS = 1_000
_ROUNDING = 1e-13


class Goal(NamedTuple):
    """What a descent is to reach."""

    psi: Bisquare
    tolerance: float
    """The step that ends it, in units of the scale: roughly, in standard errors."""
    loss: float | None = None
    """For an S-estimate, the Σ ρ that the scale must give. Without it the scale is fixed."""
    least_scale: float = 0.0


class _Sums(NamedTuple):
    """Over the rows, with x = √w q and u = √w e / scale."""

    loss: float
    """Σ ρ(u)."""
    last_loss: float
    """The same for the last plane, at this scale."""
    descent: Array
    """Σ ψ x."""
    reweighted: Array
    """Σ (ψ / u) x xᵀ."""
    curvature: Array
    """Σ ψ′ x xᵀ."""
    by_scale: Array
    """Σ ψ′ u x: how `descent` falls as the scale's logarithm grows."""
    loss_by_scale: float
    """The same for `loss`."""


def descend(rows: Sweep, columns: Columns, plane: Array, scale: float, goal: Goal) -> RobustAnswer:
    """Reweighted least squares, which always lowers the loss, and Newton's steps where they do."""
    root_n = math.sqrt(columns.summary.n)
    damping = _DAMPING * np.eye(columns.rank)
    last_plane = plane
    safe_plane = None
    """Where reweighting would have gone, if the last step was Newton's."""
    for iteration in range(1, _MOST_STEPS + 1):
        sums = _sums(rows, columns.to_q, np.column_stack([plane, last_plane]), scale, goal.psi)
        if safe_plane is not None and sums.loss > sums.last_loss * (1 + _ROUNDING):
            plane, safe_plane = safe_plane, None
            continue
        last_plane = plane
        step = np.linalg.solve(sums.reweighted + damping, sums.descent)
        plane = columns.moved(last_plane, scale * step)
        growth = 0.0
        if goal.loss is not None:
            growth = math.log(max(sums.loss / goal.loss, 1e-2)) / 2
        is_near = np.linalg.norm(step) < _NEAR * root_n and abs(growth) < _NEAR
        is_newton = is_near and np.linalg.eigvalsh(sums.curvature + damping).min(initial=1) > 0
        safe_plane = plane if is_newton else None
        if is_newton:
            if goal.loss is not None and sums.loss_by_scale:
                growth = float(np.clip((sums.loss - goal.loss) / sums.loss_by_scale, -0.5, 0.5))
            step = np.linalg.solve(sums.curvature + damping, sums.descent - growth * sums.by_scale)
            plane = columns.moved(last_plane, scale * step)
        scale *= math.exp(growth)
        if scale <= goal.least_scale:
            raise zero_scale()
        length = max(float(np.linalg.norm(step)), abs(growth) * root_n)
        if length <= max(goal.tolerance, root_n * goal.least_scale / scale):
            doubt = scale * (length**2 if is_newton else 100 * length)
            return RobustAnswer(plane, scale, sums.curvature, doubt, iteration, converged=True)
    return RobustAnswer(plane, scale, sums.curvature, 100 * scale * length, iteration, False)


def _sums(rows: Sweep, to_q: Array, planes: Array, scale: float, psi: Bisquare) -> _Sums:
    """`planes` has the present one in its first column, and the last one in its second."""
    present, last = np.ascontiguousarray(planes.T / scale)

    def step(piece: Piece) -> _Sums:
        u = piece.rooted(piece.tile.times(present)).clip(-psi.c, psi.c)
        x = np.ascontiguousarray(piece.rooted(piece.tile.times(to_q)).T)
        room = psi.room(u)
        last_room = psi.room(piece.rooted(piece.tile.times(last)))
        weights = piece.counted(room * room)
        slopes = piece.counted(room * (5 * room - 4))
        pulls = weights * u
        return _Sums(
            loss=piece.total(1 - room * room * room),
            last_loss=piece.total(1 - last_room * last_room * last_room),
            descent=x @ pulls,
            reweighted=(x * weights) @ x.T,
            curvature=(x * slopes) @ x.T,
            by_scale=x @ (slopes * u),
            loss_by_scale=6 / psi.c**2 * float(pulls @ u),
        )

    return rows.reduce(step)
