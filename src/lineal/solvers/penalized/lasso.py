"""Lasso and elastic-net coefficients.

Coordinate descent finds which coefficients are not 0, but crawls where columns are collinear.
Newton steps among those coefficients then finish the job (the feature-sign search of Lee, Battle,
Raina and Ng 2007): first in float64, and last in double-double.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, backend, dd
from lineal.kernels.coordinate_descent import coordinate_descent, duality_gap
from lineal.solvers.penalized.newton import (
    Quick,
    descent_at,
    factor_exactly,
    factor_quickly,
    is_negligible,
)
from lineal.solvers.penalized.quadratic import Quadratic

GAP = 1e-12
"""The duality gap to reach, as a share of the target's mean square."""
_JITTER = 1e-11
_SWEEPS, _ROUNDS = 4, 30


class Minimum(NamedTuple):
    """Where a search for the least objective ended."""

    theta: DoubleDouble
    gap: float
    """The duality gap, as a share of the target's mean square."""
    iterations: int

    @property
    def converged(self) -> bool:
        return self.gap <= GAP


def lasso(quadratic: Quadratic, l1: Array, l2: Array, positive: bool) -> Minimum:
    """The minimum, to all the digits that the summary holds."""
    search = _Search(quadratic, positive)
    if search.is_trivial:
        return Minimum(np.zeros((2, quadratic.size)), 0.0, 1)
    # Where the minimum is not unique, whole sweeps lead to the one that other tools find.
    rough = search.run(l1, l2, np.zeros(quadratic.size), 500 if backend.native else 50, period=1)
    return _finish(quadratic, l1, l2, positive, rough)


def lasso_path(
    quadratic: Quadratic, alphas: Array, l1_ratio: float, positive: bool
) -> tuple[DoubleDouble, float]:
    """A column of θ for each of the falling alphas, to within the gap; and the worst gap."""
    l1, l2, _ = quadratic.strengths(alphas, l1_ratio)
    search, thetas, worst = _Search(quadratic, positive), np.zeros((2, *l1.shape)), 0.0
    for i in range(0 if search.is_trivial else len(alphas)):
        start = thetas[0, max(i - 1, 0)].copy()
        if i > 1 and 0 < alphas[i - 1] - alphas[i] <= alphas[i - 2] - alphas[i - 1]:
            # The lasso's path is a straight line until a coefficient enters or leaves.
            share = (alphas[i - 1] - alphas[i]) / (alphas[i - 2] - alphas[i - 1])
            start += share * (start - thetas[0, i - 2])
            start[start * np.sign(thetas[0, i - 1]) <= 0] = 0
        found = search.run(l1[i], l2[i], start, _SWEEPS if backend.native else 1)
        if not found.converged:
            found = _finish(quadratic, l1[i], l2[i], positive, found)
        thetas[:, i], worst = found.theta, max(worst, found.gap)
    return thetas.swapaxes(1, 2), worst


class _Search:
    """Sweeps and Newton steps in turn, in float64. A factor is kept for as long as it serves."""

    def __init__(self, quadratic: Quadratic, positive: bool) -> None:
        self._quadratic, self._positive = quadratic, positive
        self._factor: tuple[bytes, Quick] | None = None
        self.is_trivial = not quadratic.cross[-1] or not quadratic.size

    def run(self, l1: Array, l2: Array, theta: Array, most: int, period: int = 16) -> Minimum:
        """From `theta`, which is overwritten, with `most` sweeps between Newton steps."""
        gram, cross, count = self._quadratic.gram, self._quadratic.cross, 0
        for _ in range(_ROUNDS):
            gap, sweeps = coordinate_descent(
                gram, cross, l1, l2, theta,
                positive=self._positive, tolerance=GAP * cross[-1], most=most, period=period,
            )  # fmt: skip
            count += sweeps
            if gap <= GAP * cross[-1] or not self._leap(l1, l2, theta):
                break
        return Minimum(dd.promote(theta), gap / cross[-1], count)

    def _leap(self, l1: Array, l2: Array, theta: Array) -> bool:
        """Go to the minimum with θ's signs, dropping those that reach 0. False if float64 fails."""
        quadratic = self._quadratic
        while len(active := theta.nonzero()[0]):
            key = active.tobytes() + l2.tobytes()
            if self._factor is None or self._factor[0] != key:
                self._factor = key, factor_quickly(quadratic, l2, active, _JITTER)
            if self._factor[1].failed:
                return False
            descent = (
                quadratic.cross[:-1] - quadratic.gram @ theta - l2 * theta - l1 * np.sign(theta)
            )
            now, step = theta[active], self._factor[1].solve(descent[active])
            crossing = ((now + step) * np.sign(now) < 0).nonzero()[0]
            if not len(crossing):
                theta[active] = now + step
                break
            distances = -now[crossing] / step[crossing]
            moved = now + distances.min() * step
            moved[crossing[distances.argmin()]] = 0
            theta[active] = np.where(moved * np.sign(now) > 0, moved, 0.0)
        return True


def gap_at(quadratic: Quadratic, l1: Array, l2: Array, positive: bool, theta: Array) -> float:
    """The duality gap of coefficients that were rounded to float64."""
    descent, rss = descent_at(quadratic, l2, dd.promote(theta))
    return duality_gap(rss, theta, descent[0], l1, 2.0**-49 * (1 + abs(theta).sum()), positive)


def _finish(quadratic: Quadratic, l1: Array, l2: Array, positive: bool, rough: Minimum) -> Minimum:
    theta, error_bound, steps = rough.theta.copy(), quadratic.error_bound, 0
    signs = np.sign(theta[0])
    barred = quadratic.gram.diagonal() == 0
    while True:
        descent, rss = descent_at(quadratic, l2, theta)
        # What the summary's rounding, and the penalty's own, leave unknown about the gradient.
        noise = error_bound[:-1] * (error_bound[:-1] @ abs(theta[0]) + error_bound[-1]) + 1e-15 * l1
        if steps:
            excess = np.where(
                (signs != 0) | barred, 0, (descent[0] if positive else abs(descent[0])) - l1
            )
            if not (excess > 4 * noise).any() or steps > 200 + 20 * quadratic.size:
                break
            entering = int((excess - 4 * noise).argmax())
            signs[entering] = np.sign(descent[0, entering])
        before, is_first = theta[0].copy(), not steps
        steps += _descend(quadratic, l1, l2, theta, signs, noise)
        if not is_first:  # an entry that changes nothing was rounding, and would recur for ever
            barred[entering] |= np.array_equal(before, theta[0])
    allowance = 4 * noise + 1e-17 * (1 + abs(theta[0]).sum())
    gap = duality_gap(rss, theta[0], descent[0], l1, allowance, positive) / quadratic.cross[-1]
    found = Minimum(theta, gap, rough.iterations + steps)
    return rough if rough.converged and not found.converged else found


def _descend(
    quadratic: Quadratic, l1: Array, l2: Array, theta: DoubleDouble, signs: Array, noise: Array
) -> int:
    """Minimise with the `signs` fixed, dropping each coefficient that reaches 0. Works in place."""
    steps, attempts, exact = 0, 0, None
    while len(active := np.flatnonzero(signs)):
        steps += 1
        descent = dd.add(descent_at(quadratic, l2, theta)[0], dd.promote(-l1 * signs))[:, active]
        if (abs(descent[0]) <= noise[active]).all() or attempts == 14:
            break
        if attempts == 0:
            quick, exact = factor_quickly(quadratic, l2, active, _JITTER), None
        if exact is None and (attempts == 8 or quick.failed):
            exact = factor_exactly(quadratic, l2, active)
        attempts += 1
        step, reach = (exact or quick).step(descent), 1.0
        if exact is not None:
            # Along a redundant direction the objective is linear: go until a coefficient is 0.
            null = exact.mixes[:, ~exact.kept]
            slopes = dd.Sparse.of(null).times(descent)[0] if null.size else np.zeros(0)
            for i in np.flatnonzero(abs(slopes) > 4 * abs(null[0]) @ noise[active]):
                direction = null[:, i] * np.sign(slopes[i])
                if (direction[0] * signs[active] < -1e-13 * abs(direction[0]).max()).any():
                    step, reach = direction, np.inf
                    break
        shrinking = np.flatnonzero(step[0] * signs[active] < 0)
        with np.errstate(over="ignore"):
            distances = abs(theta[0, active[shrinking]] / step[0, shrinking])
        length = min(reach, distances.min(initial=np.inf))
        theta[:, active] = dd.add(
            theta[:, active], dd.multiply(step, dd.promote(np.full(1, length)))
        )
        if len(leaving := active[shrinking[distances <= length]]):
            theta[:, leaving], signs[leaving], attempts = 0, 0, 0
        elif is_negligible(step, theta):
            break
    return max(steps, 1)
