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
"""How often it may start afresh from its own answer, counting the first time."""
_LONG_RUN = 50
"""After more steps than this, the recurrence's gradient may have drifted from the true one."""
MOST_STEPS = 20_000
"""In all its runs. The check then refines the answer, or warns."""


@dataclass(frozen=True)
class Lsmr:
    """A step costs one reading of the stored entries. For sparse and very wide problems."""

    reason: str = "It was asked for."
    """Why this solver is used, for ``fit.solver``."""
    ridge: FittedPenalty | None = None
    """The penalty, if there is one."""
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
            start = design.coef(np.zeros_like(theta))[0]
            history = recorder.history(start=start, contours=design.contours())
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
    """Where one step ends, with the estimates that the recurrences give there for free."""

    theta: Array
    """The coefficients of the working columns."""
    squares: float
    """‖r‖², the mean squared residual with any penalty."""
    gradient: float
    """‖Aᵀr‖."""
    flattest: float
    """An estimate, from above, of A's least singular value."""


def _minimize(design: Coordinates, recorder: Recorder) -> Array:
    """The θ of least loss, to within `_TOLERANCE`.

    Its distance in standard errors, ‖A(θ - θ*)‖ / σ, is at most ‖Aᵀr‖ / (σ times A's least singular
    value). The recurrence's ‖Aᵀr‖ drifts from the true one, so a long run is followed by another.
    """
    theta = np.zeros(len(design.means))
    damping = np.zeros(len(theta)) if design.ridge is None else np.sqrt(design.ridge)
    rows = max(design.matrix.n, design.matrix.chunks.rows)
    floor = _ROUNDING * math.sqrt(design.total)
    for _ in range(_MOST_RUNS):
        steps_before = recorder.count
        for step in _steps(design, damping, theta):
            theta = step.theta
            coef = design.coef(theta)[:1] if recorder.wants_coef else None
            recorder.add([design.loss(step.squares)], coef)
            sigma = math.sqrt(step.squares / rows)
            if step.gradient <= max(_TOLERANCE * sigma * min(step.flattest, 1), floor):
                break
            if recorder.count >= MOST_STEPS:
                return theta
        if recorder.count - steps_before <= _LONG_RUN:
            break
    return theta


def _bidiagonal(
    design: Coordinates, damping: Array, start: Array
) -> Iterator[tuple[float, float, Array]]:
    """Golub and Kahan's β, α and v for A = (√W U, damping), each from one reading of the rows.

    The first β u is the residual at `start`. After that, β u = A v - α u, and α v = Aᵀu - β v.
    u is stored without its division by β, which is known only after the pass.
    """
    matrix = design.matrix
    v = np.zeros(len(start))
    # The next u is A `forward`, plus `target` times y, plus `keep` times the stored u.
    forward = -start
    target = 1.0
    keep = 0.0
    u_of_damping = np.zeros(len(start))
    while True:
        vector = design.vector(forward, target)
        u_of_damping = damping * forward + keep * u_of_damping
        sums = np.zeros(len(v))
        squares = _length(u_of_damping) ** 2
        for chunk, u in matrix.chunks.with_carried():
            own_sums, own_squares = sweep(chunk, design.scaling, vector, u, keep, matrix.threads)
            sums += own_sums
            squares += own_squares
        beta = math.sqrt(squares)
        v = (design.transposed(sums) + damping * u_of_damping) / beta - beta * v if beta else 0 * v
        alpha = _length(v)
        v = v / (alpha or 1)
        yield beta, alpha, v
        forward = v
        target = 0.0
        keep = -alpha / beta


def _steps(design: Coordinates, damping: Array, theta: Array) -> Iterator[_Iterate]:
    """The iterates from `theta` on, by the recurrences of Fong and Saunders, in their notation."""
    process = _bidiagonal(design, damping, theta)
    beta, alpha, h = next(process)
    zeta_bar = alpha * beta
    alpha_bar = alpha
    beta_ddot = beta
    h_bar = np.zeros(len(h))
    rho = rho_bar = c_bar = rho_dot = 1.0
    s_bar = beta_dot = tau_tilde = theta_tilde = zeta = 0.0
    flattest = math.inf
    while zeta_bar:
        beta, alpha, v = next(process)
        rho_old = rho
        rho_bar_old = rho_bar
        zeta_old = zeta

        # The first rotation makes the lower bidiagonal matrix an upper one.
        c, s, rho = _rotation(alpha_bar, beta)
        theta_new = s * alpha
        alpha_bar = c * alpha

        # The second does the same for the transpose of that.
        theta_bar = s_bar * rho
        flattest = min(flattest, abs(c_bar * rho))
        c_bar, s_bar, rho_bar = _rotation(c_bar * rho, theta_new)
        zeta = c_bar * zeta_bar
        zeta_bar = -s_bar * zeta_bar

        # The step itself.
        h_bar = h - (theta_bar * rho / (rho_old * rho_bar_old)) * h_bar
        theta = theta + (zeta / (rho * rho_bar)) * h_bar
        h = v - (theta_new / rho) * h

        # A third rotation gives ‖r‖ without a reading of the rows.
        beta_hat = c * beta_ddot
        beta_ddot = -s * beta_ddot
        c_tilde, s_tilde, rho_tilde = _rotation(rho_dot, theta_bar)
        tau_tilde = (zeta_old - theta_tilde * tau_tilde) / rho_tilde
        theta_tilde = s_tilde * rho_bar
        rho_dot = c_tilde * rho_bar
        beta_dot = c_tilde * beta_hat - s_tilde * beta_dot
        tau_dot = (zeta - theta_tilde * tau_tilde) / rho_dot
        squares = (beta_dot - tau_dot) ** 2 + beta_ddot**2
        yield _Iterate(theta, squares, gradient=abs(zeta_bar), flattest=flattest)


def _rotation(a: float, b: float) -> tuple[float, float, float]:
    """The cosine and sine of the Givens rotation that turns (a, b) into (r, 0), and r."""
    length = math.hypot(a, b)
    return a / length, b / length, length


def _length(vector: Array) -> float:
    """The Euclidean length. BLAS would leave threads spinning, in the way of the next sweep's."""
    return math.sqrt(np.square(vector).sum())
