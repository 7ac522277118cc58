"""LSMR (Fong and Saunders 2011), on centred and scaled columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import sweep
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.iterative.checking import refined_solution
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.matrix.coordinates import Coordinates, standardized, with_ridge
from lineal.solvers.matrix.design_matrix import DesignMatrix, design_matrix
from lineal.solvers.matrix.whitening import whitened

_TOLERANCE = 1e-10
"""The distance from the exact answer that it aims for, in standard errors. The check decides."""
_ROUNDING = 2e-16
"""Past this share of the target, a singular problem would drift along its null space."""
_MOST_RUNS = 4
_LONG_RUN = 50
"""After more steps than this, the recurrence's gradient may have drifted from the true one."""
MOST_STEPS = 20_000


@dataclass(frozen=True)
class Lsmr:
    """A step costs one reading of the stored entries. For sparse and very wide problems."""

    reason: str = "It was asked for."
    ridge: FittedPenalty | None = None
    least_norm: bool = False
    """Whether to scale all columns alike, which leads to the least norm in the user's units."""

    def rereads(self) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        """Minimises RSS / (2 Σw), plus any ridge."""
        ridge = self.ridge
        alpha = ridge.alpha if ridge else 0
        with design_matrix(problem, "lsmr", thorough=not alpha, all_levels=bool(ridge)) as matrix:
            if ridge and alpha:
                design = with_ridge(standardized(matrix), alpha, ridge.standardize, rescale=True)
            elif self.least_norm:
                design = _evenly_scaled(matrix)
            else:
                design = whitened(standardized(matrix))[0]
            recorder = Recorder(matrix.coding)
            theta = _minimize(design, recorder)
            history = recorder.history(start=design.coef(0 * theta)[0], contours=design.contours())
            info = SolverInfo("lsmr", self.reason, iterations=recorder.count, history=history)
            return refined_solution(design, theta, info, self.least_norm)


def _evenly_scaled(matrix: DesignMatrix) -> Coordinates:
    """The centred columns, all with the scale of the longest."""
    design = standardized(matrix)
    scale = design.scaling.scale
    is_slope = design.active & (np.arange(len(scale)) > 0)
    ratio = np.divide(scale[is_slope].min(initial=1), scale, np.ones_like(scale), where=is_slope)
    scaling = design.scaling._replace(scale=scale * ratio)
    return replace(design, scaling=scaling, means=design.means * ratio)


class _Iterate(NamedTuple):
    """An iterate, with its mean squared residual."""

    theta: Array
    squares: float
    gradient: float
    """‖Aᵀr‖."""
    flattest: float
    """An estimate, from above, of A's least singular value."""


def _minimize(design: Coordinates, recorder: Recorder) -> Array:
    """In standard errors, ‖A(θ - θ*)‖ / σ ≤ ‖Aᵀr‖ / (σ times A's least singular value).

    The recurrence's ‖Aᵀr‖ drifts from the true one, so a long run starts again from its answer.
    """
    theta = np.zeros(len(design.means))
    damping = np.zeros(len(theta)) if design.ridge is None else np.sqrt(design.ridge)
    rows = max(design.matrix.n, design.matrix.chunks.rows)
    floor = _ROUNDING * math.sqrt(design.total)
    for _ in range(_MOST_RUNS):
        before = recorder.count
        for step in _steps(design, damping, theta):
            theta = step.theta
            coef = design.coef(theta)[:1] if recorder.wants_coef else None
            recorder.add([design.loss(step.squares)], coef)
            sigma = math.sqrt(step.squares / rows)
            if step.gradient <= max(_TOLERANCE * sigma * min(step.flattest, 1), floor):
                break
            if recorder.count >= MOST_STEPS:
                return theta
        if recorder.count - before <= _LONG_RUN:
            break
    return theta


def _bidiagonal(
    design: Coordinates, damping: Array, start: Array
) -> Iterator[tuple[float, float, Array]]:
    """Golub and Kahan's β, α and v for A = (√W U, damping), each from one reading of the rows."""
    matrix, v, beta = design.matrix, np.zeros(len(start)), 1.0
    forward, target, keep, tail = -start, 1.0, 0.0, np.zeros(len(start))
    while True:
        # u is stored without its division by β, which is known only after the pass.
        vector, tail = design.vector(forward, target), damping * forward + keep * tail
        sums, squares = np.zeros(len(v)), _length(tail) ** 2
        for chunk, u in matrix.chunks.with_carried():
            part = sweep(chunk, design.scaling, vector, u, keep, matrix.threads)
            sums, squares = sums + part[0], squares + part[1]
        beta = math.sqrt(squares)
        v = (design.transposed(sums) + damping * tail) / beta - beta * v if beta else 0 * v
        alpha = _length(v)
        forward = v = v / (alpha or 1)
        yield beta, alpha, v
        target, keep = 0.0, -alpha / beta


def _steps(design: Coordinates, damping: Array, theta: Array) -> Iterator[_Iterate]:
    """The recurrences of Fong and Saunders, with their estimate of ‖r‖, in their notation."""
    process = _bidiagonal(design, damping, theta)
    beta, alpha, h = next(process)
    zeta_bar, alpha_bar, h_bar = alpha * beta, alpha, np.zeros(len(h))
    rho = rho_bar = c_bar = rho_dot = 1.0
    s_bar = beta_dot = tau_tilde = theta_tilde = zeta = 0.0
    beta_ddot, flattest = beta, math.inf
    while zeta_bar:
        beta, alpha, v = next(process)
        rho_old, rho_bar_old, zeta_old = rho, rho_bar, zeta
        c, s, rho = _rotation(alpha_bar, beta)
        theta_new, alpha_bar, theta_bar = s * alpha, c * alpha, s_bar * rho
        flattest = min(flattest, abs(c_bar * rho))
        c_bar, s_bar, rho_bar = _rotation(c_bar * rho, theta_new)
        zeta, zeta_bar = c_bar * zeta_bar, -s_bar * zeta_bar

        h_bar = h - (theta_bar * rho / (rho_old * rho_bar_old)) * h_bar
        theta = theta + (zeta / (rho * rho_bar)) * h_bar
        h = v - (theta_new / rho) * h

        beta_hat, beta_ddot = c * beta_ddot, -s * beta_ddot
        c_tilde, s_tilde, rho_tilde = _rotation(rho_dot, theta_bar)
        tau_tilde = (zeta_old - theta_tilde * tau_tilde) / rho_tilde
        theta_tilde, rho_dot = s_tilde * rho_bar, c_tilde * rho_bar
        beta_dot = c_tilde * beta_hat - s_tilde * beta_dot
        tau_dot = (zeta - theta_tilde * tau_tilde) / rho_dot
        yield _Iterate(theta, (beta_dot - tau_dot) ** 2 + beta_ddot**2, abs(zeta_bar), flattest)


def _rotation(a: float, b: float) -> tuple[float, float, float]:
    length = math.hypot(a, b)
    return a / length, b / length, length


def _length(vector: Array) -> float:
    return math.sqrt(np.square(vector).sum())
