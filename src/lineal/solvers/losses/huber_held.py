"""Huber's minimum for rows that are held in memory, together with the scale that it implies."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from lineal.kernels import Array
from lineal.solvers.check import EPSILON

Rest = Callable[[float], tuple[Array, Array]]
"""What rows that are not held add, at a threshold: g and H, whose pull at a step θ is g - H θ."""

EXACT = 1e-14
"""The tolerance at which a scale has all its digits."""
_DAMPING = 1e-10
"""Added to a curvature that is near the identity, and singular if too few rows are inside."""
_MOST_STEPS = 500
_MOST_WIDENINGS = 200


class HeldHuber:
    """Minimises Σ count ρ(e - x θ) over the step θ, where ρ is quadratic up to a threshold.

    The loss is piecewise quadratic, so Newton's method ends exactly once it has the right rows
    inside the threshold. Each minimum starts from the last.
    """

    def __init__(self, x: Array, e: Array, counts: Array, rest: Rest | None = None) -> None:
        self._x = x
        self._e = e
        self._counts = counts
        size = x.shape[1]
        self._rest = rest or (lambda threshold: (np.zeros(size), np.zeros((size, size))))
        self._inside = np.zeros(len(e), dtype=bool)
        self._held_curvature = np.zeros((size, size))
        self.step = np.zeros(size)
        self.residuals = e
        self.curvature = self._held_curvature
        self.iterations = 0
        self.converged = True

    def minimize(self, threshold: float) -> None:
        """Moves `step` and `residuals` to the minimum."""
        pull, bend = self._rest(threshold)
        for _ in range(_MOST_STEPS + 10 * len(pull)):
            of_rest = pull - bend @ self.step
            clipped = self.residuals.clip(-threshold, threshold)
            descent = (self._counts * clipped) @ self._x + of_rest
            self.curvature = self._curvature_at(threshold) + bend
            size = math.sqrt(self._counts @ clipped**2) + abs(pull).sum() + abs(self.step).sum()
            if not abs(descent).max(initial=0) > 16 * EPSILON * size:
                self.converged = True
                return
            damping = np.diag(_DAMPING * (1 + abs(self.curvature.diagonal())))
            direction = np.linalg.solve(self.curvature + damping, descent)
            change = self._x @ direction
            length = self._best_length(
                change, threshold, of_rest @ direction, direction @ bend @ direction
            )
            self.step = self.step + length * direction
            self.residuals = self._e - self._x @ self.step
            self.iterations += 1
            if length * abs(direction).max() <= 4 * EPSILON * size:
                self.converged = True
                return
        self.converged = False

    def _curvature_at(self, threshold: float) -> Array:
        """Σ count x xᵀ over the rows inside, brought up to date by those that have crossed."""
        inside = abs(self.residuals) <= threshold
        crossed = np.flatnonzero(inside != self._inside)
        signed = np.where(inside[crossed], 1, -1) * self._counts[crossed]
        x = self._x[crossed]
        self._held_curvature = self._held_curvature + (x.T * signed) @ x
        self._inside = inside
        return self._held_curvature

    def _best_length(self, change: Array, threshold: float, pull: float, bend: float) -> float:
        """How much of Newton's step to take: all of it, unless that overshoots by much."""
        pushes = self._counts * change

        def descent_at(length: float) -> float:
            clipped = (self.residuals - length * change).clip(-threshold, threshold)
            return float(pushes @ clipped + pull - length * bend)

        first = descent_at(0)
        if first <= 0:
            return 0.0
        if descent_at(1) >= -0.01 * first:
            return 1.0
        return brentq(descent_at, 0, 1, xtol=1e-300, rtol=1e-6, maxiter=1_000, disp=False)

    def settle(
        self,
        k: float,
        scale_of: Callable[[Array, float], float],
        scale: float,
        least: float,
        tolerance: float = EXACT,
    ) -> float:
        """Moves to the minimum whose threshold is k times its own scale, and returns that scale.

        `scale_of` takes the residuals and the scale that led to them. The search starts at
        `scale`, and returns `least` if it falls that far. `tolerance` is a share of the scale.
        """
        known: dict[float, float] = {}

        def excess(log_ratio: float) -> float:
            """How far the scale that comes out is above the one that went in, in logarithms."""
            if log_ratio not in known:
                trial = scale * math.exp(log_ratio)
                self.minimize(k * trial)
                known[log_ratio] = math.log(max(scale_of(self.residuals, trial), least / 2) / trial)
            return known[log_ratio]

        floor = math.log(least / scale)
        near = 0.0
        stride = excess(near)
        for _ in range(_MOST_WIDENINGS):
            if abs(excess(near)) <= tolerance / 10:
                break
            far = max(near + stride, floor)
            if excess(far) * stride <= 0:
                near = brentq(excess, near, far, xtol=tolerance, disp=False)
                break
            near = far
            if near == floor:
                self.minimize(k * least)
                return least
            stride = math.copysign(min(2 * abs(stride), 2), stride)
        self.minimize(k * scale * math.exp(near))
        return scale * math.exp(near)
