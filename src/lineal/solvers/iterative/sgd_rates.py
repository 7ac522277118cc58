"""Chooses the learning rate of stochastic descent, and changes it from epoch to epoch."""

import math

import numpy as np

from lineal.solvers.iterative.objectives import curvature
from lineal.solvers.iterative.sgd_state import SgdState
from lineal.solvers.iterative.stopping import StoppingRule

DECAYS = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse": 1.0, "adaptive": 0.0}
"""For each schedule, the power of the epoch's number by which the rate is divided."""

_ORTHONORMAL_CEILING = 0.25
"""A stable rate for a batch's mean gradient, where no eigenvalue is above 4."""
_WARM_UP_REACH = 6
"""A warm-up at the rate γ takes this over γ rows, which cuts the error by about e to this power."""
_LEAST_EPOCH_REACH = 4
"""A rate at which a whole epoch has less reach than this gets no warm-up."""
_SLOW_FALL = 0.7
"""Where an epoch should cut the error by far more than half, one that leaves this much is noise."""
_LEAST_REACH = 0.01
"""An epoch whose rates add up to less hardly moves, so lineal's own rate is halved no further."""
_STEADY_EPOCHS = 8
"""So many falls in a row are a flat direction showing through the noise, which can go faster."""


def own_rate(rule: StoppingRule, state: SgdState, standardize: bool, shuffle: bool) -> float:
    """The best rate for one averaged epoch. It comes down to that by short runs at higher ones.

    On p unit columns, a rate γ adds about γ p / 2 of the estimator's variance as noise, and
    1 / (γ n) by weighting an epoch's two ends unevenly. The sum is least at √(2 / (p n)).
    """
    design = rule.design
    rows = design.matrix.chunks.rows
    columns = max(1, int(design.active.sum()))
    if standardize and state.batch == 1:
        ceiling = math.inf
    elif standardize and rule.orthonormal:
        ceiling = _ORTHONORMAL_CEILING
    else:
        ceiling = 1 / curvature(design)
    mean_square = 1.0
    if not standardize:
        mean_square = float(np.square(state.lengths[design.active]).sum()) / columns or 1.0

    def for_batches(rate: float) -> float:
        """A rate for single rows of unit columns, as one for these batches of these columns."""
        return min(rate * state.batch / mean_square, ceiling)

    highest = 0.5 / columns  # A row's squared length is about p, so no typical step overshoots.
    best = math.sqrt(2 / (columns * rows))
    rate = highest
    while shuffle and rate > best and _LEAST_EPOCH_REACH / rate < rows:
        state.warm_up(for_batches(rate), rows=int(_WARM_UP_REACH / rate))
        rate /= 2
    return for_batches(min(highest, best))


class RateSchedule:
    """The rate of each epoch.

    An epoch has `steps` steps, and its *reach* is the sum of their rates. `is_own` says that lineal
    chose the first rate, and `is_orthonormal` that the steps are on nearly orthonormal columns.
    """

    def __init__(
        self, name: str, first: float, steps: float, is_own: bool, is_orthonormal: bool
    ) -> None:
        self._name = name
        self._first = first
        self._steps = steps
        self._is_own = is_own
        self._is_orthonormal = is_orthonormal
        self.base = first
        """The rate before any decay."""
        self._falls_in_a_row = 0
        self._last_squares = math.inf
        self._last_distance = math.inf

    def rate(self, epoch: int) -> float:
        return self.base / epoch ** DECAYS[self._name]

    def adapt(self, squares: float, distance: float) -> None:
        """Takes in how an epoch ended. Only the adaptive schedule changes its rate by that."""
        if self._name != "adaptive":
            return
        reach = self.base * self._steps
        should_fall_fast = self._is_own and self._is_orthonormal and reach > 1
        is_noise = should_fall_fast and distance > _SLOW_FALL * self._last_distance
        if squares >= self._last_squares or is_noise:
            self._falls_in_a_row = 0
            if not self._is_own or reach > _LEAST_REACH:
                self.base /= 2
        else:
            self._falls_in_a_row += 1
            if self._is_own and self._falls_in_a_row >= _STEADY_EPOCHS:
                self.base = min(2 * self.base, self._first)
                self._falls_in_a_row = 0
        self._last_squares = squares
        self._last_distance = distance
