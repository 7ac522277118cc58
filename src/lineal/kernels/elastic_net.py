"""Minimises ‖y - Xb‖² / 2 + Σ l1 abs(b) + Σ l2 b² / 2, for columns of length near 1."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, compressed

_ROUNDING = 2.0**-49
"""The error of an entry of the gradient, for each unit of 1 + Σ abs(b)."""
_MOST_SWEEPS_FIRST = 50
"""The twin sweeps in Python, slowly, so it turns to Newton steps after this many at the latest."""
_MOST_ROUNDS = 100
"""Rounds of a sweep and Newton steps. Each changes the nonzero set, and a few nearly always do."""
_DAMPING = 1e-11
"""The share added to the diagonal for a Newton step, so that equal columns can be solved."""


class Minima(NamedTuple):
    """The solutions for a sequence of penalties."""

    coef: Array
    """A row of coefficients for each penalty."""
    gaps: Array
    """The duality gap that each reached."""
    iterations: int
    """Sweeps and steps, over all the penalties."""


def on_gram(
    gram: Array,
    cross: Array,
    l1: Array,
    l2: Array,
    start: Array,
    positive: bool,
    tolerance: float,
    sweeps: int = 1,
) -> Minima:
    """For each row of `l1` and `l2` in turn, until the duality gap is within `tolerance`.

    `gram` is XᵀX, and `cross` is Xᵀy followed by yᵀy. Coordinate descent (Friedman, Hastie and
    Tibshirani 2010) makes at least `sweeps` sweeps, and goes on while it is cheap. It crawls where
    columns are collinear, so Newton steps among the nonzero coefficients finish the job: the
    feature-sign search of Lee, Battle, Raina and Ng (2007), on an updated Cholesky factor.
    """
    coef = np.empty(l1.shape)
    coef[0] = start
    gaps = np.empty(len(l1))
    kernel = backend.native.elastic_net if backend.native else _elastic_net
    iterations = kernel(gram, cross, l1, l2, positive, tolerance, sweeps, coef, gaps)
    return Minima(coef, gaps, iterations)


def on_columns(
    matrix: Any,
    means: Array,
    root: Array,
    target: Array,
    l1: Array,
    l2: Array,
    start: Array,
    positive: bool,
    tolerance: float,
    most: int,
) -> Minima:
    """For one penalty, by at most about `most` sweeps of coordinate descent.

    X is `matrix` (CSC, or dense by columns) less `root` times `means`. `root` has length 1, or is
    0, and X and the `target` are orthogonal to it.
    """
    coef = start.copy()
    residual = target - matrix @ start
    rows: Array | None
    if isinstance(matrix, np.ndarray):
        n, p = matrix.shape
        starts = n * np.arange(p + 1)
        rows = None  # Each column has every row.
        values = matrix.ravel("F")
    else:
        starts, rows, values = compressed(matrix)
    kernel = backend.native.column_descent if backend.native else _column_descent
    gap, sweeps = kernel(
        starts, rows, values, means, root, l1, l2, positive, tolerance, most, coef, residual
    )
    return Minima(coef[None], np.array([gap]), sweeps)


def duality_gap(
    rss: float, coef: Array, descent: Array, l1: Array, allowance: "Array | float", positive: bool
) -> float:
    """(1 - s)² RSS / 2 + Σ l1 abs(b) - s bᵀ descent: the most that the objective can still fall.

    `descent` is the negative gradient, Xᵀr - l2 b. The ridge part counts as extra rows, so `rss`
    includes Σ l2 b². The dual point is the residual times the largest s ≤ 1 that keeps each entry
    of `descent` within its l1, but for an `allowance` for rounding.
    """
    bound = l1 + allowance
    size = descent if positive else abs(descent)
    over = size > bound
    s = float((bound[over] / size[over]).min(initial=1))
    return (1 - s) ** 2 * abs(rss) / 2 + abs(float(l1 @ abs(coef) - s * (coef @ descent)))


def _allowance(coef: Array) -> float:
    return _ROUNDING * (1 + abs(coef).sum())


def _shrunk(descent: float, l1: float, curvature: float, positive: bool) -> float:
    """Soft thresholding: the best value of one coefficient, given the `descent` where it is 0."""
    excess = (descent if positive else abs(descent)) - l1
    return math.copysign(excess, descent) / curvature if excess > 0 else 0.0


def _elastic_net(
    gram: Array,
    cross: Array,
    l1s: Array,
    l2s: Array,
    positive: bool,
    tolerance: float,
    sweeps: int,
    coefs: Array,
    gaps: Array,
) -> int:
    """The twin of `on_gram`. It fills `coefs` and `gaps`, and returns the number of sweeps."""
    squares = gram.diagonal()
    xy, yy = cross[:-1], cross[-1]
    sweeps = min(sweeps, _MOST_SWEEPS_FIRST)
    count = 0
    for i, (l1, l2, coef) in enumerate(zip(l1s, l2s, coefs, strict=True)):
        coef[:] = coefs[max(i - 1, 0)]  # Each penalty starts from the last one's answer.
        for done in range(1, sweeps + _MOST_ROUNDS):
            slope = xy - gram @ coef
            for j in np.flatnonzero(squares).tolist():
                new = _shrunk(slope[j] + squares[j] * coef[j], l1[j], squares[j] + l2[j], positive)
                if new != coef[j]:
                    slope = slope - (new - coef[j]) * gram[j]
                    coef[j] = new
            count += 1
            descent = slope - l2 * coef
            rss = float(yy - coef @ (xy + descent))
            gaps[i] = duality_gap(rss, coef, descent, l1, _allowance(coef), positive)
            if gaps[i] <= tolerance:
                break
            if done >= sweeps:
                _newton_steps(gram, xy, l1, l2, coef)
    return count


def _newton_steps(gram: Array, xy: Array, l1: Array, l2: Array, coef: Array) -> None:
    """Minimise among the nonzero coefficients. One that would change sign stops at 0 instead."""
    while len(active := coef.nonzero()[0]):
        descent = xy - gram @ coef - l2 * coef - l1 * np.sign(coef)
        ridge = np.diag(l2[active] + _DAMPING * (gram.diagonal() + l2)[active])
        step = np.linalg.solve(gram[np.ix_(active, active)] + ridge, descent[active])
        now = coef[active]
        changes_sign = (now + step) * now < 0
        lengths = np.divide(-now, step, np.ones_like(now), where=changes_sign)
        length = lengths.min()
        reaches_zero = (lengths == length) & (lengths < 1)
        coef[active] = np.where(reaches_zero, 0, now + length * step)
        if length == 1:
            return


def _column_descent(
    starts: Array,
    rows: Array | None,
    values: Array,
    means: Array,
    root: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    tolerance: float,
    most: int,
    coef: Array,
    residual: Array,
) -> tuple[float, int]:
    """The twin of `on_columns`. It updates `coef` and `residual`, and gives the gap and sweeps."""
    spans = [slice(start, end) for start, end in itertools.pairwise(starts)]
    columns = [(slice(None) if rows is None else rows[span], values[span]) for span in spans]
    gap = math.inf
    sweeps = 0
    while sweeps < most and gap > tolerance:
        sweeps += 1
        # The columns are centred through this one number, so that they stay sparse.
        level = root @ residual
        for j, (at, x) in enumerate(columns):
            new = _shrunk(x @ residual[at] - means[j] * level + coef[j], l1[j], 1 + l2[j], positive)
            change = new - coef[j]
            residual[at] -= change * x
            level -= change * means[j]
            coef[j] = new
        descent = np.array([x @ residual[at] for at, x in columns]) - means * level - l2 * coef
        rss = float(residual @ residual - level * level + l2 @ coef**2)
        gap = duality_gap(rss, coef, descent, l1, _allowance(coef), positive)
    return gap, sweeps
