"""Minimises ‖y - Xb‖² / 2 + Σ l1 abs(b) + Σ l2 b² / 2, for columns of length near 1."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, compressed


class Minima(NamedTuple):
    """A row of coefficients, and the duality gap that it reached, for each penalty."""

    coef: Array
    gaps: Array
    iterations: int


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
    coef, gaps = np.empty(l1.shape), np.empty(len(l1))
    coef[0] = start
    run = backend.native.elastic_net if backend.native else _elastic_net
    return Minima(coef, gaps, run(gram, cross, l1, l2, positive, tolerance, sweeps, coef, gaps))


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
    coef, residual, (n, p) = start.copy(), target - matrix @ start, matrix.shape
    if isinstance(matrix, np.ndarray):
        parts: Any = n * np.arange(p + 1), None, matrix.ravel("F")
    else:
        parts = compressed(matrix)
    run = backend.native.column_descent if backend.native else _column_descent
    gap, sweeps = run(
        parts[0], parts[1], parts[2], means, root, l1, l2, positive, tolerance, most, coef, residual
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
    bound, size = l1 + allowance, descent if positive else abs(descent)
    over = size > bound
    shrink = float((bound[over] / size[over]).min(initial=1))
    return (1 - shrink) ** 2 * abs(rss) / 2 + abs(float(l1 @ abs(coef) - shrink * (coef @ descent)))


def _shrunk(descent: float, l1: float, curvature: float, positive: bool) -> float:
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
    squares, count = gram.diagonal(), 0
    for i, (l1, l2, coef) in enumerate(zip(l1s, l2s, coefs, strict=True)):
        coef[:] = coefs[max(i - 1, 0)]
        for done in range(1, min(sweeps, 50) + 100):
            slope = cross[:-1] - gram @ coef
            for j in np.flatnonzero(squares).tolist():
                new = _shrunk(slope[j] + squares[j] * coef[j], l1[j], squares[j] + l2[j], positive)
                if new != coef[j]:
                    slope, coef[j] = slope - (new - coef[j]) * gram[j], new
            count, descent = count + 1, slope - l2 * coef
            rss = float(cross[-1] - coef @ (cross[:-1] + descent))
            gaps[i] = duality_gap(
                rss, coef, descent, l1, 2.0**-49 * (1 + abs(coef).sum()), positive
            )
            if gaps[i] <= tolerance:
                break
            while done >= min(sweeps, 50) and len(active := coef.nonzero()[0]):
                wanted = cross[:-1] - gram @ coef - l2 * coef - l1 * np.sign(coef)
                ridge = np.diag(l2[active] + 1e-11 * (squares + l2)[active])
                step = np.linalg.solve(gram[np.ix_(active, active)] + ridge, wanted[active])
                now = coef[active]
                lengths = np.divide(-now, step, np.ones_like(now), where=(now + step) * now < 0)
                coef[active] = np.where(
                    (lengths == lengths.min()) & (lengths < 1), 0, now + lengths.min() * step
                )
                if lengths.min() == 1:
                    break
    return count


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
    spans = [slice(start, end) for start, end in itertools.pairwise(starts)]
    columns = [(slice(None) if rows is None else rows[span], values[span]) for span in spans]
    gap, sweeps = math.inf, 0
    while sweeps < most and gap > tolerance:
        level, sweeps = root @ residual, sweeps + 1
        for j, (at, x) in enumerate(columns):
            new = _shrunk(x @ residual[at] - means[j] * level + coef[j], l1[j], 1 + l2[j], positive)
            residual[at] -= (new - coef[j]) * x
            level, coef[j] = level - (new - coef[j]) * means[j], new
        descent = np.array([x @ residual[at] for at, x in columns]) - means * level - l2 * coef
        rss = float(residual @ residual - level * level + l2 @ coef**2)
        gap = duality_gap(rss, coef, descent, l1, 2.0**-49 * (1 + abs(coef).sum()), positive)
    return gap, sweeps
