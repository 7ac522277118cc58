"""Lasso and elastic-net coefficients.

Coordinate descent finds which coefficients are not 0, but crawls where columns are collinear.
Newton steps among those coefficients then finish the job (the feature-sign search of Lee, Battle,
Raina and Ng 2007), in double-double.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, Wide
from lineal.kernels.coordinate_descent import coordinate_descent, duality_gap
from lineal.solvers.newton import factor_exactly, factor_quickly, is_negligible, pull_at
from lineal.solvers.quadratic import Quadratic

GAP = 1e-12
"""The duality gap to reach, as a share of the target's mean square."""
_JITTER = 1e-11


class Minimum(NamedTuple):
    theta: Wide
    gap: float
    """The duality gap, as a share of the target's mean square."""
    iterations: int

    @property
    def converged(self) -> bool:
        return self.gap <= GAP


def lasso(
    quadratic: Quadratic,
    l1: Array,
    l2: Array,
    positive: bool,
    start: "Array | None" = None,
    exact: bool = True,
) -> Minimum:
    """Without `exact`, it stops as soon as the gap is reached."""
    theta, total = np.zeros(quadratic.size) if start is None else start.copy(), quadratic.cross[-1]
    if not total or not quadratic.size:
        return Minimum(np.zeros((2, quadratic.size)), 0.0, 1)
    # About as many sweeps as the Newton steps would cost.
    most = (1000 if backend.native else 30) * (1 if start is not None else 5)
    gap, sweeps = coordinate_descent(
        quadratic.gram, quadratic.cross, l1, l2, theta,
        positive=positive, tolerance=GAP * total, most=most,
    )  # fmt: skip
    found = Minimum(dd.widen(theta), gap / total, sweeps)
    return found if found.converged and not exact else _finish(quadratic, l1, l2, positive, found)


def lasso_path(
    quadratic: Quadratic, alphas: Array, l1_ratio: float, positive: bool
) -> tuple[Wide, float]:
    """A column of θ for each of the falling alphas, each started from the last; the worst gap."""
    l1, l2, _ = quadratic.strengths(alphas, l1_ratio)
    thetas, theta, worst = np.zeros((2, quadratic.size, len(alphas))), np.zeros(quadratic.size), 0.0
    for i in range(len(alphas)):
        found = lasso(quadratic, l1[i], l2[i], positive, theta, exact=False)
        thetas[:, :, i], theta, worst = found.theta, found.theta[0], max(worst, found.gap)
    return thetas, worst


def gap_at(quadratic: Quadratic, l1: Array, l2: Array, positive: bool, theta: Array) -> float:
    """The duality gap of coefficients that were rounded to float64."""
    pull, rss = pull_at(quadratic, l2, dd.widen(theta))
    return duality_gap(rss, theta, pull[0], l1, 2.0**-49 * (1 + abs(theta).sum()), positive)


def _finish(quadratic: Quadratic, l1: Array, l2: Array, positive: bool, rough: Minimum) -> Minimum:
    theta, slack, steps = rough.theta.copy(), quadratic.slack, 0
    signs = np.sign(theta[0])
    barred = quadratic.gram.diagonal() == 0
    while True:
        pull, rss = pull_at(quadratic, l2, theta)
        # What the summary's rounding, and the penalty's own, leave unknown about each pull.
        noise = slack[:-1] * (slack[:-1] @ abs(theta[0]) + slack[-1]) + 1e-15 * l1
        if steps:
            excess = np.where(
                (signs != 0) | barred, 0, (pull[0] if positive else abs(pull[0])) - l1
            )
            if not (excess > 4 * noise).any() or steps > 200 + 20 * quadratic.size:
                break
            entering = int((excess - 4 * noise).argmax())
            signs[entering] = np.sign(pull[0, entering])
        before, is_first = theta[0].copy(), not steps
        steps += _descend(quadratic, l1, l2, theta, signs, noise)
        if not is_first:  # an entry that changes nothing was rounding, and would recur for ever
            barred[entering] |= np.array_equal(before, theta[0])
    allowance = 4 * noise + 1e-17 * (1 + abs(theta[0]).sum())
    gap = duality_gap(rss, theta[0], pull[0], l1, allowance, positive) / quadratic.cross[-1]
    found = Minimum(theta, gap, rough.iterations + steps)
    return rough if rough.converged and not found.converged else found


def _descend(
    quadratic: Quadratic, l1: Array, l2: Array, theta: Wide, signs: Array, noise: Array
) -> int:
    """Minimise with the `signs` fixed, dropping each coefficient that reaches 0. Works in place."""
    steps, attempts, exact = 0, 0, None
    while len(active := np.flatnonzero(signs)):
        steps += 1
        pull = dd.add(pull_at(quadratic, l2, theta)[0], dd.widen(-l1 * signs))[:, active]
        if (abs(pull[0]) <= noise[active]).all() or attempts == 14:
            break
        if attempts == 0:
            quick, exact = factor_quickly(quadratic, l2, active, _JITTER), None
        if exact is None and (attempts == 8 or not quick.least):
            exact = factor_exactly(quadratic, l2, active)
        attempts += 1
        step, reach = (exact or quick).step(pull), 1.0
        if exact is not None:
            # Along a redundant direction the objective is linear: go until a coefficient is 0.
            null = exact.mixes[:, ~exact.kept]
            slopes = dd.Sparse.of(null).times(pull)[0] if null.size else np.zeros(0)
            for i in np.flatnonzero(abs(slopes) > 4 * abs(null[0]) @ noise[active]):
                direction = null[:, i] * np.sign(slopes[i])
                if (direction[0] * signs[active] < -1e-13 * abs(direction[0]).max()).any():
                    step, reach = direction, np.inf
                    break
        shrinking = np.flatnonzero(step[0] * signs[active] < 0)
        with np.errstate(over="ignore"):
            distances = abs(theta[0, active[shrinking]] / step[0, shrinking])
        length = min(reach, distances.min(initial=np.inf))
        theta[:, active] = dd.add(theta[:, active], dd.multiply(step, dd.widen(np.full(1, length))))
        if len(leaving := active[shrinking[distances <= length]]):
            theta[:, leaving], signs[leaving], attempts = 0, 0, 0
        elif is_negligible(step, theta):
            break
    return max(steps, 1)
