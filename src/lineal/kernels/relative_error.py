"""Holds bounds on errors against their coefficients, in units that no one column can dominate.

A slope's *effect* is its size times the length of its column. A slope is measured against itself
or, if it is near 0, against a *floor*: the slope that would have the typical effect.
"""

from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_TINY = 1e-280
"""Keeps a response of zeros, whose errors are 0 too, from dividing by 0."""
_LOST_IN_ROUNDING = 1e-15
"""A typical effect below this share of ‖y‖ is the rounding of y: the fit is perfect."""
_PERFECT_YARDSTICK = 1e-8
"""In a perfect fit, the share of ‖y‖ that stands for the typical effect."""
_SAMPLED = 200
"""Of many effects, about this many evenly spaced ones give the quartile."""


class Intercept(NamedTuple):
    """The intercept, the mean of y - Xb. Each figure is times the constant column's length."""

    effect: Any
    means: Array
    """Each column's mean: how far the effect moves for a unit of that slope."""
    error: Any = 0.0
    """The error of the effect that the slopes' errors do not account for."""
    follows_slopes: bool = True
    """Whether the slopes' errors pass on to it. If not, `error` is all of its error."""


class Evidence(NamedTuple):
    """A proposed answer, and bounds on its errors. For several responses, a row or entry each."""

    slopes: Array
    errors: Array
    """A bound on each slope's error."""
    lengths: Array
    """Of the columns, with any ridge as extra rows. One row may serve all the responses."""
    units: Array
    """What turns each slope into the user's units, or any one multiple of those."""
    residual: Any
    """‖r‖."""
    target: Any
    """‖y‖, about its mean if there is an intercept."""
    rows: int
    intercept: Intercept | None = None
    l1: Array | None = None
    """The l1 penalty on each slope, where the loss is ‖r‖² / 2."""


def relative_error(evidence: Evidence) -> Any:
    """The greatest of error / max(abs(coefficient), its floor), for each response."""
    slopes, intercept = evidence.slopes, evidence.intercept
    worst = np.empty(slopes.shape[:-1])
    figures = np.zeros((4, worst.size))
    figures[0] = evidence.residual
    figures[1] = evidence.target
    if intercept is not None:
        figures[2] = intercept.effect
        figures[3] = intercept.error
    run = backend.native.relative_error if backend.native else _relative_error
    run(
        slopes,
        evidence.errors,
        evidence.lengths,
        evidence.units,
        intercept and intercept.means,
        evidence.l1,
        figures,
        float(evidence.rows),
        intercept is not None and intercept.follows_slopes,
        worst.reshape(-1),
    )
    return worst[()]


def _relative_error(
    slopes: Array,
    errors: Array,
    lengths: Array,
    units: Array,
    means: Array | None,
    l1: Array | None,
    figures: Array,
    rows: float,
    follows_slopes: bool,
    worst: Array,
) -> None:
    shape = len(worst), len(units)
    for k, (residual, target, level, level_error) in enumerate(figures.T):
        live = np.broadcast_to(lengths, shape)[k] != 0
        sizes, error, length, unit = (
            abs(np.broadcast_to(each, shape)[k, live]) for each in (slopes, errors, lengths, units)
        )
        typical = _typical_effect(sizes * length, residual, target, rows - (means is not None))
        floors = typical / length
        # For a very short column that would allow any slope at all, so the largest slope caps it.
        if largest := (sizes * unit).max(initial=0):
            floors = np.divide(largest, unit, out=floors, where=largest < floors * unit)
        if l1 is not None:
            # A slope that has only just entered a lasso is a difference of two such shrinkages.
            shrinkages = l1.reshape(shape)[k, live] / length
            floors = np.maximum(floors, np.minimum(shrinkages, residual / rows**0.5) / length)
        worst[k] = (error / (np.maximum(sizes, floors) + _TINY)).max(initial=0)
        if means is not None:
            moved = np.linalg.norm(means[live] * error) if follows_slopes else 0
            floor = (abs(means[live]) * floors)[sizes != 0].max(initial=typical)
            of_intercept = (level_error + moved) / (np.maximum(abs(level), floor) + _TINY)
            worst[k] = np.maximum(worst[k], of_intercept)


def _typical_effect(effects: Array, residual: float, target: float, rows: float) -> float:
    """The lower quartile of the effects that are not 0, or the residuals' deviation if it is less.

    In these units, no standard error is below that deviation.
    """
    effects = effects[effects > 0]
    sample = np.sort(effects[:: len(effects) // _SAMPLED | 1])
    typical = sample[len(sample) // 4] if len(sample) else 0.0
    if (df_resid := rows - len(effects)) > 0:
        sigma = residual / df_resid**0.5
        typical = min(typical, sigma) if len(effects) else sigma
    return _PERFECT_YARDSTICK * target if typical <= _LOST_IN_ROUNDING * target else typical
