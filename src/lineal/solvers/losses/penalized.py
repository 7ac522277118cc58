"""scikit-learn's penalised Huber and quantile objectives, for arrays in memory.

A penalty becomes made-up rows, each with a response of 0 and one column that is not 0.
"""

import math
from dataclasses import replace

import numpy as np

from lineal.design import RowCounts, Rows, Selection
from lineal.design.plan import array_plan
from lineal.kernels import Array, dd, side_by_side
from lineal.moments import code
from lineal.passes import PastRows
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.direct.normal import least_squares
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.huber_held import HeldHuber
from lineal.solvers.losses.pieces import AllRows, joined
from lineal.solvers.losses.quantile import fit_quantiles, quantile_start
from lineal.solvers.losses.sample import spread_of
from lineal.support.memory import require_memory
from lineal.support.messages import advice, option

_LEAST_SCALE = 1e-13
"""As a share of the response's spread. Where most rows fit exactly, the scale falls to this."""
_ROUNDING = 1e-14
"""A term with this share of the size of the fit is the rounding of 0."""
_NO_ERRORS = "The estimators do not compute them. " + advice(
    "for errors, use lineal.fit with " + option("loss")
)


def penalized_quantile(problem: Problem, q: float, alpha: float) -> Solution:
    """The minimum of Σ w ρ(e) / Σ w + alpha ‖b‖₁. Since ρ(b) + ρ(-b) is ‖b‖₁, it takes two rows."""
    size = problem.plan.n_predictors
    penalty_rows = np.vstack([np.eye(size), -np.eye(size)]) if alpha else np.empty((0, size))
    longer = _with_rows(problem, penalty_rows, alpha * problem.summary().weight)
    columns = Columns.of(least_squares(longer, SolverInfo("simplex", "")))
    if not columns.rank:
        return _solution(problem, np.zeros(size), SolverInfo("simplex", "X is 0."))
    start = quantile_start(longer.passes, columns, [q])
    [answer] = fit_quantiles(start, [q])
    info = SolverInfo("simplex", "It ends on an exact vertex.", answer.converged, answer.iterations)
    coef = _coefficients(start.columns, answer.plane)
    # The plane goes through the made-up rows of the columns that the penalty leaves out.
    basis = start.columns.basis
    terms = abs(coef) * np.maximum(abs(basis.low), abs(basis.high))[:-1]
    coef[terms <= _ROUNDING * max(terms.max(), start.spread / basis.scale[-1])] = 0
    return _solution(problem, coef, info)


def penalized_huber(problem: Problem, epsilon: float, alpha: float) -> tuple[Solution, float]:
    """The minimum of Σ w σ (1 + H(e / σ)) + alpha ‖b‖², and its σ (Owen 2007).

    At a fixed σ it is Huber's loss with a ridge of alpha σ. The best σ makes the mean of
    min(e / σ, epsilon)² equal to 1.
    """
    size = problem.plan.n_predictors
    usual_scale = math.sqrt(problem.summary().response_variance) or 1.0
    penalty_rows = np.eye(size) if alpha else np.empty((0, size))
    longer = _with_rows(problem, penalty_rows, alpha * usual_scale)
    columns = Columns.of(least_squares(longer, SolverInfo("newton", "")))
    rows = joined(AllRows(longer.passes, columns.basis).reduce(lambda piece: [piece]))
    real = slice(len(rows) - len(penalty_rows))
    made_up = slice(real.stop, None)
    x = rows.tile.times(columns.to_q)
    masses = rows.masses
    unit = math.ldexp(1, int(columns.coding.exponents[-1]))
    plane = columns.level_plane
    spread = spread_of(rows.tile.times(plane)[real]) or 1.0

    def scale_of(residuals: Array, trial: float) -> float:
        clipped = residuals.clip(-epsilon * trial, epsilon * trial)
        return math.sqrt(np.average(clipped**2, weights=masses[real]))

    e = rows.tile.times(plane)
    weighted = x[made_up].T * (masses[made_up] * unit / (usual_scale * epsilon))

    def ridge(threshold: float) -> tuple[Array, Array]:
        return threshold * weighted @ e[made_up], threshold * weighted @ x[made_up]

    solver = HeldHuber(x[real], e[real], masses[real], ridge)
    scale = solver.settle(epsilon, scale_of, spread, _LEAST_SCALE * spread)
    reason = "The loss is piecewise quadratic, so Newton's steps end at its minimum."
    info = SolverInfo("newton", reason, solver.converged, solver.iterations)
    coef = _coefficients(columns, columns.moved(plane, solver.step))
    return _solution(problem, coef, info), scale * unit


def _with_rows(problem: Problem, made_up: Array, weight: float) -> Problem:
    """The problem with those rows of X after its own, each of that weight.

    They have no part in the intercept, which so becomes a column of X.
    """
    plan = problem.plan
    first = int(plan.intercept)
    width = first + plan.n_predictors
    count = problem.summary().n + len(made_up)
    require_memory(32 * count * width, "This estimator", "Use lineal.fit, which holds few rows.")
    batches = [rows.densified() for rows in problem.passes.walk("This estimator")]
    table = np.zeros((count, width + 1))
    weights = np.full(count, weight)
    done = 0
    for rows in batches:
        own = slice(done, done + rows.count)
        table[own, :first] = 1
        table[own, first:] = side_by_side(rows.values)
        weights[own] = 1 if rows.weights is None else rows.weights
        done = own.stop
    table[done:, first:-1] = made_up
    longer = Rows((table[:, :-1], table[:, -1]), count, weights=weights)
    passes = PastRows(
        plan=array_plan(width, intercept=False),
        selection=Selection(),
        running=problem.passes.running,
        counts=RowCounts(count),
        read=lambda: iter([longer]),
    )
    return Problem(passes)


def _coefficients(columns: Columns, plane: Array) -> Array:
    info = SolverInfo("", "")
    return np.nan_to_num(columns.solution(plane, rss=0, variance=0, doubt=0, info=info).coef)


def _solution(problem: Problem, coef: Array, info: SolverInfo) -> Solution:
    """The solution of the problem as it was given, at these coefficients."""
    summary = problem.summary()
    coding = code(summary)
    residual = coding.residual(dd.promote(np.ldexp(coef, -coding.coef_exponents)))
    target = coding.residual(np.zeros((2, coding.size)))[0]
    gram = summary.gram()[0]
    if summary.plan.intercept:
        target[0] = -(gram[0, 1:] @ target[1:]) / gram[0, 0]
    rss = max(float(residual[0] @ gram @ residual[0]), 0.0)
    solution = Solution(coding, coef, residual, rss, 0.0, summary.n, info, refusal=_NO_ERRORS)
    return replace(solution, ess=float(target @ gram @ target) - rss)
