"""Lasso and elastic-net coefficients from a summary: in float64, then to its last digits."""

import math

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.elastic_net import Minima, duality_gap, on_gram
from lineal.solvers.matrix.standard_gram import StandardGram
from lineal.solvers.peeling import left_after_peeling
from lineal.solvers.penalized.newton import (
    LEAST_FOR_FLOAT64,
    Doubt,
    ExactSteps,
    Minimum,
    RoundedSteps,
    Steps,
    descent_at,
    is_negligible,
)
from lineal.solvers.penalized.sharing import redundant_levels

GAP = 1e-12
"""The duality gap that a search in float64 reaches, as a share of the target's mean square."""
_SWEEPS = 500
"""Where the minimum is not unique, so many whole sweeps lead to the one that other tools find."""
_JITTER = 1e-11
"""Added to a unit diagonal, so that redundant columns have a factor too."""
_ROUNDED_STEPS = 8
"""Steps by a float64 factor that are tried before those in double-double."""
_MOST_STEPS = 14
"""Steps of both sorts, after which the same columns will get no better."""
_CLEARLY = 4.0
"""A gradient of this many times its rounding is real."""
_FEW = 4
"""Up to this many columns enter one by one. For more, a new search is quicker."""
_MOST_SEARCHES = 6
_L1_ROUNDING = 1e-15
_THETA_ROUNDING = 1e-17
_NO_PART = 1e-13
"""The share of a null vector below which a column has no part in it."""


def search(
    gram: StandardGram, l1: Array, l2: Array, positive: bool, target: int = 0, sweeps: int = 1
) -> Minima:
    """In float64, for each row of `l1` and `l2`. The gaps are shares of the target's squares."""
    total = gram.totals[target]
    if not total or not gram.size:
        return Minima(np.zeros(l1.shape), np.zeros(len(l1)), 0)
    cross = np.append(gram.cross[target], total)
    found = on_gram(gram.matrix, cross, l1, l2, np.zeros(gram.size), positive, GAP * total, sweeps)
    return found._replace(gaps=found.gaps / total)


def lasso(
    gram: StandardGram, l1: Array, l2: Array, positive: bool, start: Array | None = None
) -> Minimum:
    """The minimum, to all the digits that the summary holds. `start` is what a `search` found."""
    if not gram.totals[0] or not gram.size:
        return Minimum(np.zeros((2, gram.size)), digits=15.0, iterations=1)
    iterations = 0
    if start is None:
        [start], _, iterations = search(gram, l1[None], l2[None], positive, sweeps=_SWEEPS)
    found = _SignSearch(gram, l1, l2, positive, start).minimum()
    return found._replace(iterations=iterations + found.iterations)


class _SignSearch:
    """Newton's steps with the signs fixed, between which one sign changes (Lee and others 2007).

    The gradient is in double-double throughout.
    """

    def __init__(
        self, gram: StandardGram, l1: Array, l2: Array, positive: bool, start: Array
    ) -> None:
        self._gram = gram
        self._l1 = l1
        self._l2 = l2
        self._positive = positive
        self._steps = 0
        self._move_to(dd.promote(start))

    def minimum(self) -> Minimum:
        is_barred = ~self._gram.is_live[:-1]
        searches = 0
        self._descend()
        while self._steps <= 200 + 20 * self._gram.size:
            clear_excess = (self._excess() - _CLEARLY * self._noise) * ~is_barred
            wanting = np.count_nonzero(clear_excess > 0)
            if not wanting:
                break
            if wanting > _FEW and searches < _MOST_SEARCHES:
                searches += 1
                self._search_again()
                self._descend()
                continue
            entering = int(clear_excess.argmax())
            self._signs[entering] = np.sign(self._descent[0, entering])
            before = self._theta.copy()
            self._descend()
            # An entry that changes nothing would recur for ever.
            is_barred[entering] |= np.array_equal(before, self._theta)
        return Minimum(self._theta, self._digits(), self._gap(), self._steps)

    def _move_to(self, theta: DoubleDouble) -> None:
        self._theta = theta
        self._signs = np.sign(theta[0])
        self._measure()

    def _measure(self) -> None:
        """Takes the gradient, and what rounding in the summary and in l1 leaves unknown."""
        self._descent, self._mean_square = descent_at(self._gram, self._l2, self._theta)
        bound = self._gram.error_bound
        of_residual = bound[:-1] @ abs(self._theta[0]) + bound[-1]
        self._noise = bound[:-1] * of_residual + _L1_ROUNDING * self._l1

    def _excess(self) -> Array:
        """How far each column that is not in use is pulled past its penalty; 0 for the others."""
        pulls = self._descent[0] if self._positive else abs(self._descent[0])
        return (pulls - self._l1) * (self._signs == 0)

    def _search_again(self) -> None:
        """Moves to what float64 finds from here, once the large effects are peeled off."""
        gram, theta, l2 = self._gram, self._theta, self._l2
        lengths = gram.lengths(l2)
        left = left_after_peeling(theta[0], lengths, math.sqrt(abs(self._mean_square)))
        fixed = dd.add(theta, dd.promote(-left)) * (left != theta[0])
        slope, total = gram.slope(fixed)
        if not total > 0:
            return
        size = math.sqrt(total)
        cross = np.append(slope[0] / size, 1.0)
        l1 = (self._l1 + l2 * abs(fixed[0])) / size
        found = on_gram(gram.matrix, cross, l1[None], l2[None], left / size, self._positive, GAP)
        self._steps += found.iterations
        theta = dd.add(fixed, dd.promote(found.coef[0] * size))
        self._move_to(theta * (theta[0] > 0) if self._positive else theta)

    def _descend(self) -> None:
        """Minimises with the signs fixed, dropping each coefficient that reaches 0."""
        gram, before = self._gram, self._steps
        attempts = 0
        while len(active := np.flatnonzero(self._signs)):
            self._steps += 1
            descent = self._with_l1(self._signs)[:, active]
            if (abs(descent[0]) <= self._noise[active]).all() or attempts == _MOST_STEPS:
                break
            if attempts == 0:
                rounded = RoundedSteps(gram, self._l2, active, _JITTER)
                steps: Steps = rounded
            if steps is rounded and (attempts == _ROUNDED_STEPS or not rounded.least):
                steps = ExactSteps(gram, self._l2, active)
            attempts += 1
            slide = self._slide(steps, active, descent) if isinstance(steps, ExactSteps) else None
            step = steps.step(descent) if slide is None else slide
            if self._advance(active, step, reach=1.0 if slide is None else np.inf):
                attempts = 0
            elif is_negligible(step, self._theta):
                break
        self._steps = max(self._steps, before + 1)

    def _with_l1(self, signs: Array) -> DoubleDouble:
        return dd.add(self._descent, dd.promote(-self._l1 * signs))

    def _slide(self, steps: ExactSteps, active: Array, descent: Array) -> DoubleDouble | None:
        """A redundant direction in which the objective falls, until some coefficient is 0."""
        if not steps.null.size:
            return None
        slopes = dd.Sparse.of(steps.null).times(descent)[0]
        for i in np.flatnonzero(abs(slopes) > _CLEARLY * abs(steps.null[0]) @ self._noise[active]):
            direction = steps.null[:, i] * np.sign(slopes[i])
            if (direction[0] * self._signs[active] < -_NO_PART * abs(direction[0]).max()).any():
                return direction
        return None

    def _advance(self, active: Array, step: DoubleDouble, reach: float) -> bool:
        """Goes up to `reach` times the step. True if a coefficient reached 0 first, and left."""
        theta = self._theta
        shrinking = np.flatnonzero(step[0] * self._signs[active] < 0)
        with np.errstate(over="ignore"):
            distances = abs(theta[0, active[shrinking]] / step[0, shrinking])
        length = min(reach, distances.min(initial=np.inf))
        move = dd.multiply(step, dd.promote(np.full(1, length)))
        theta[:, active] = dd.add(theta[:, active], move)
        leaving = active[shrinking[distances <= length]]
        theta[:, leaving] = 0
        self._signs[leaving] = 0
        self._measure()
        return bool(len(leaving))

    def _digits(self) -> float:
        """The check, of the columns in use and of any others that rounding may be keeping out."""
        gram, l2 = self._gram, self._l2
        is_unused = (self._signs == 0) & gram.is_live[:-1]
        tied = np.flatnonzero(is_unused & (self._excess() > -_CLEARLY * self._noise))
        signs = self._signs.copy()
        signs[tied] = 1 if self._positive else np.where(self._descent[0, tied] < 0, -1, 1)
        descent = self._with_l1(signs)
        columns = np.append(np.flatnonzero(self._signs), tied)
        if (checking := _steps_for_check(gram, l2, columns)) is None:
            return 0.0
        steps, checked = checking
        # Any share will do for a redundant column, if it is at its minimum and has no ridge.
        idle = np.setdiff1d(columns, checked[steps.kept])
        if l2[idle].any() or (abs(descent[0, idle]) > self._spread_noise(columns)).any():
            return 0.0
        pull = self._l1 * signs + l2 * self._theta[0]
        doubt = Doubt.of(gram, steps, checked, self._theta, descent[:, checked], pull)
        return doubt.digits(gram, self._l1, l2, self._theta, self._mean_square)

    def _spread_noise(self, columns: Array) -> float:
        """The rounding of a redundant column's gradient, which is a sum of the others'."""
        return _CLEARLY * float(self._noise[columns].sum())

    def _gap(self) -> float:
        theta = self._theta[0]
        gap = duality_gap(
            rss=self._mean_square + float(self._l2 * theta @ theta),
            coef=theta,
            descent=self._descent[0],
            l1=self._l1,
            allowance=_CLEARLY * self._noise + _THETA_ROUNDING * (1 + abs(theta).sum()),
            positive=self._positive,
        )
        return gap / float(self._gram.totals[0])


def _steps_for_check(gram: StandardGram, l2: Array, columns: Array) -> tuple[Steps, Array] | None:
    """A way to solve among the columns, and which of them it has. None if float64 cannot tell."""
    steps = RoundedSteps(gram, l2, columns)
    if steps.least <= LEAST_FOR_FLOAT64 and not l2.any():
        columns = columns[~redundant_levels(gram)[columns]]
        steps = RoundedSteps(gram, l2, columns)
    if steps.least > LEAST_FOR_FLOAT64:
        return steps, columns
    return (ExactSteps(gram, l2, columns), columns) if gram.summary.extended else None
