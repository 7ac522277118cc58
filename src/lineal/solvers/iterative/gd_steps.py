"""The loop of batch gradient descent: steps until it converges, diverges or runs out."""

from typing import TYPE_CHECKING

import numpy as np

from lineal.errors import DivergenceError
from lineal.kernels import Array
from lineal.moments import Coding
from lineal.solvers import SolverInfo
from lineal.solvers.iterative.objectives import DescentObjective
from lineal.solvers.iterative.rate_advice import (
    LEARNING_RATE,
    rate_option,
    rounded_down,
    stable_rate,
    standardize_first,
)
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.iterative.stopping import in_standard_errors
from lineal.support.messages import Note, advice, option

if TYPE_CHECKING:
    from lineal.solvers.iterative.gd import GradientDescent

TOLERANCE = 1e-6
"""The default distance from the exact answer, in standard errors, at which it stops."""
_BLOWN_UP = 1e6
"""How many times its first value the loss may grow before an unstable descent is stopped."""
_BUDGET = 20_000_000_000
"""The multiplications, some seconds' worth, that set the default number of steps."""
_STEP_LIMITS = (2_000, 100_000)
"""That default is never outside these."""
_SHORTEST_RUN = 16
"""Steps are measured in runs of at least so many, or a quarter of all so far, to save calls."""


class _Stepper:
    """Takes steps: v = β v + rate × descent, then b += v, for the negative gradient `descent`.

    Nesterov's method takes the gradient at b + β v, which is linear in the last two. Its β grows
    as k / (k + 3), and starts again when a step goes uphill (O'Donoghue and Candès 2015).
    """

    def __init__(self, rate: float, momentum: float | bool, descent: Array) -> None:
        self._rate = rate
        self._momentum = momentum
        self._velocity = np.zeros(len(descent))
        self._last_descent = descent
        self._age = 0
        """k, the steps since Nesterov's method last started."""

    def is_unstable(self, curvature: float) -> bool:
        """Whether these steps must diverge, on a loss with that greatest curvature."""
        bound = 4 / 3 if self._momentum is True else 2 * (1 + self._momentum)
        return self._rate * curvature > bound

    def run(self, objective: DescentObjective, descent: Array, count: int) -> Array:
        """The displacement from the objective's centre after each of `count` steps."""
        rate = self._rate
        momentum = self._momentum
        velocity = self._velocity
        trail = np.empty((count, len(descent)))
        displacement = np.zeros(len(descent))
        for k in range(count):
            if momentum is True:
                share = self._age / (self._age + 3)
                ahead = descent + share * (descent - self._last_descent)
                self._last_descent = descent
                velocity = share * velocity + rate * ahead
                self._age = self._age + 1 if ahead.dot(velocity) > 0 else 0
            elif momentum:
                velocity = momentum * velocity + rate * descent
            else:
                velocity = rate * descent
            displacement = displacement + velocity
            trail[k] = displacement
            descent = objective.descent(displacement)
        self._velocity = velocity
        return trail


def descend(
    objective: DescentObjective, settings: "GradientDescent", coding: Coding
) -> tuple[SolverInfo, tuple[Note, ...]]:
    """Moves the objective's centre to the minimum, and says how that went.

    Raises `DivergenceError` if the rate is unstable and the loss shows it.
    """
    has_own_rate = settings.learning_rate is None
    rate = settings.learning_rate or 1 / objective.curvature
    momentum = has_own_rate if settings.momentum is None else settings.momentum
    tol = TOLERANCE if settings.tol is None else settings.tol
    limit = settings.max_iter or int(np.clip(_BUDGET // objective.cost, *_STEP_LIMITS))

    recorder = Recorder(coding, settings.keep_coef)
    descent = objective.move(None)
    stepper = _Stepper(rate, momentum, descent)
    is_unstable = stepper.is_unstable(objective.curvature)
    first_loss = float(objective.measure(np.zeros((1, len(descent)))).losses[0])
    lowest_loss = loss = first_loss
    converged = False
    while not converged and recorder.count < limit:
        count = max(_SHORTEST_RUN, recorder.count // 4)
        count = min(count, objective.longest_run, limit - recorder.count)
        with np.errstate(all="ignore"):
            trail = stepper.run(objective, descent, count)
            losses, distances = objective.measure(trail)
            has_arrived = distances < tol
            has_blown_up = ~(losses <= _BLOWN_UP * first_loss) & is_unstable
            # The run counts only up to the first step that ends the descent.
            has_ended = has_arrived | has_blown_up
            last = int(has_ended.argmax()) if has_ended.any() else count - 1
            trail = trail[: last + 1]
            losses = losses[: last + 1]
            recorder.add(losses, objective.coefs(trail) if recorder.wants_coef else None)
        converged = bool(has_arrived[last])
        loss = float(losses[last])
        lowest_loss = min(lowest_loss, float(losses.min()))
        if has_blown_up[last]:
            raise _diverged(objective, coding, rate, recorder)
        descent = objective.move(trail[last])
    if is_unstable and loss > min(first_loss, 2 * lowest_loss):
        raise _diverged(objective, coding, rate, recorder)

    info = SolverInfo(
        name="gd",
        reason="It was asked for.",
        converged=converged,
        iterations=recorder.count,
        history=objective.history(recorder),
    )
    if converged:
        return info, ()
    remedy = _remedy(objective, coding, is_unstable=is_unstable, has_own_rate=has_own_rate)
    if not tol:
        text = f"Gradient descent ran the {recorder.spent} that " + option("tol", 0) + " asks for."
        return info, (Note(text + " " + remedy if is_unstable else text),)
    stopped = (
        f"Gradient descent did not converge in {recorder.spent}: it stopped about "
        f"{in_standard_errors(distances[last])} from the answer. "
    )
    return info, (Note(stopped + remedy, warn=True),)


def _remedy(
    objective: DescentObjective, coding: Coding, is_unstable: bool, has_own_rate: bool
) -> str:
    """What to do about a descent that ran out of steps."""
    if is_unstable:
        return "This rate is too large for it ever to converge. " + _way_out(objective, coding)
    more = "raise " + option("max_iter", text="max_iter")
    if has_own_rate:
        return advice(more, "remove nearly redundant terms")
    if objective.is_unscaled:
        return _way_out(objective, coding)
    return advice(more, "leave out " + LEARNING_RATE + " so that it scales and accelerates")


def _way_out(objective: DescentObjective, coding: Coding) -> str:
    """Offers a rate that works, with standardised columns if it needs those."""
    stable = rounded_down(1 / objective.curvature)
    if not objective.is_unscaled:
        return "On these columns " + stable_rate(stable)
    # The curvatures of p standardised columns add up to p, so none is greater.
    return standardize_first(stable, standardized=rounded_down(1 / coding.size))


def _diverged(
    objective: DescentObjective, coding: Coding, rate: float, recorder: Recorder
) -> DivergenceError:
    suggested = rounded_down(1 / objective.curvature)
    remedy = _way_out(objective, coding)
    growing = f" the loss was growing at step {recorder.count:,}. "
    text = "Gradient descent diverged: with " + rate_option(rate) + growing + remedy
    return DivergenceError(text, rate, suggested, objective.history(recorder))
