"""Coordinate descent for the elastic net, on a Gram matrix."""

import math

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array


def coordinate_descent(
    gram: Array,
    cross: Array,
    l1: Array,
    l2: Array,
    coef: Array,
    *,
    positive: bool,
    tolerance: float,
    most: int,
    period: int = 16,
) -> tuple[float, int]:
    """Move `coef` (b) to the least (yᵀy - 2 bᵀXᵀy + bᵀXᵀXb) / 2 + Σ l1 abs(b) + Σ l2 b² / 2.

    `gram` is XᵀX, and `cross` is Xᵀy followed by yᵀy, for columns of about unit length. A sweep
    of every coefficient, at least once in a `period`, alternates with sweeps of those that are
    not 0 (Friedman, Hastie and Tibshirani 2010), until the duality gap is within `tolerance` or
    `most` sweeps are made. Returns that gap and the number of sweeps.
    """
    slope = cross[:-1] - gram @ coef
    run = backend.native.coordinate_descent if backend.native else _coordinate_descent
    return run(gram, cross, l1, l2, positive, tolerance, most, period, coef, slope)


def duality_gap(
    rss: float, coef: Array, descent: Array, l1: Array, allowance: "Array | float", positive: bool
) -> float:
    """(1 - s)² RSS / 2 + Σ l1 abs(b) - s bᵀ descent: the most that the objective can still fall.

    `descent` is the negative gradient, Xᵀr - l2 b. The ridge part counts as extra rows, so `rss`
    includes Σ l2 b². The dual point is the residual times the largest s ≤ 1 that keeps each entry
    of `descent` within its l1, but for an `allowance` for rounding.
    """
    bound, size = l1 + allowance, descent if positive else abs(descent)
    over = size > bound
    shrink = float((bound[over] / size[over]).min(initial=1))
    return (1 - shrink) ** 2 * abs(rss) / 2 + abs(float(l1 @ abs(coef) - shrink * (coef @ descent)))


def _coordinate_descent(
    gram: Array,
    cross: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    tolerance: float,
    most: int,
    period: int,
    coef: Array,
    slope: Array,
) -> tuple[float, int]:
    squares = gram.diagonal()
    gap, first, sweeps, every = math.inf, 0.0, 0, True
    while sweeps < most and gap > tolerance:
        largest = 0.0
        for j in np.flatnonzero(squares if every else coef).tolist():
            descent = slope[j] + squares[j] * coef[j]
            excess = (descent if positive else abs(descent)) - l1[j]
            new = math.copysign(excess, descent) / (squares[j] + l2[j]) if excess > 0 else 0.0
            if step := new - coef[j]:
                coef[j] = new
                slope -= step * gram[j]
                largest = max(largest, abs(step))
        if every:
            first, descents = largest, slope - l2 * coef
            rss = float(cross[-1] - coef @ (cross[:-1] + descents))
            gap = duality_gap(rss, coef, descents, l1, 2.0**-49 * (1 + abs(coef).sum()), positive)
        sweeps += 1
        every = largest <= 0.1 * first or sweeps % period == 0
    return gap, sweeps
