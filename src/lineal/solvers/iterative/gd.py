"""Batch gradient descent on RSS / (2 Σw)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lineal.design.basis import TooWideError
from lineal.errors import DivergenceError, OptionError
from lineal.kernels.arrays import Array
from lineal.messages import Note, listing
from lineal.moments.coding import Coding
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.solvers.info import SolverInfo
from lineal.solvers.iterative.objectives import Objective, RowObjective, SummaryObjective
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.iterative.settings import (
    check_count,
    check_number,
    check_switches,
    rounded_down,
)
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.matrix.design_operator import raw, standardized
from lineal.solvers.problem import Problem
from lineal.solvers.solution import Solution

_TOLERANCE = 1e-6
_BLOWN_UP = 1e6
"""How many times its first value the loss may grow before an unstable descent is stopped."""


@dataclass(frozen=True)
class GradientDescent:
    """Settings for batch gradient descent. One plain step is ``b += rate * X.T @ (y - X @ b) / n``.

    With no `learning_rate` it standardises the columns, finds its own step and accelerates. With
    one, it is the textbook's plain descent, unless `standardize` or `momentum` is given too.

    - `max_iter`: the most steps; by default 100,000, and fewer where a step is costly.
    - `tol`: it stops this many standard errors from the exact answer. 0 runs all `max_iter` steps.
    - `momentum`: a heavy ball's share of its last step, from 0 to below 1; or True for Nesterov's
      acceleration with restarts.
    - `start`: the first coefficients, in the order of ``fit.terms``; by default zeros.
    - `keep_coef`: whether ``fit.solver.history.coef`` holds every step's coefficients.

    >>> import lineal
    >>> one_step = lineal.GradientDescent(learning_rate=0.002, max_iter=1, tol=0)
    >>> lineal.fit_arrays([1, 2, 3], [6, 11, 16], solver=one_step).coef.round(7)
    array([0.022    , 0.0506667])
    """

    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = _TOLERANCE
    standardize: bool | None = None
    momentum: float | bool | None = None
    start: Sequence[float] | None = None
    keep_coef: bool = False

    def __post_init__(self) -> None:
        check_number(self, "learning_rate", "a number above 0")
        check_number(self, "tol", "a number, 0 or more", zero=True)
        check_count(self, "max_iter")
        check_switches(self, "standardize", "keep_coef")
        if not isinstance(self.momentum, bool):
            check_number(self, "momentum", "True, or from 0 to below 1", zero=True, below=1)
        if self.start is not None:
            try:
                start = np.array(self.start, dtype=np.float64, ndmin=1)
            except (TypeError, ValueError):
                start = np.array(np.nan)
            if start.ndim != 1 or not np.isfinite(start).all():
                raise OptionError(
                    "GradientDescent(start=...) is not a list of finite numbers. Give one for each "
                    "term, the intercept first."
                )
            object.__setattr__(self, "start", tuple(start.tolist()))


@dataclass(frozen=True)
class Gd:
    """For watching a descent. It iterates on the summary if there can be one."""

    settings: GradientDescent = field(default_factory=GradientDescent)

    def rereads(self) -> bool:
        return True  # a category's levels may prove too many for a summary

    def solve(self, problem: Problem) -> Solution:
        settings, own_rate = self.settings, self.settings.learning_rate is None
        standardize = own_rate if settings.standardize is None else settings.standardize
        try:
            exact = least_squares(problem, SolverInfo("gd", "It was asked for."))
        except TooWideError:
            return self._on_rows(problem, standardize)
        exact, start = with_redundancy_notes(exact), _start(settings, exact.coding)
        bowl = ExcessLoss(exact)
        if not len(bowl.kept):
            return exact
        surface = SummaryObjective(bowl, start, standardize, anchored=own_rate)
        info, notes = _descend(surface, settings, exact.coding)
        solution = replace(bowl.solution(surface.coef), info=info, notes=(*notes, *exact.notes))
        if info.converged:
            return solution
        refusal = (
            "Its descent stopped before it converged, and they hold only at the exact answer."
            ' Let it converge, or use solver="normal".'
        )
        return replace(solution, refusal=refusal)

    def _on_rows(self, problem: Problem, standardize: bool) -> Solution:
        with design_matrix(
            problem, "gd on more columns than a summary holds", shifted=standardize
        ) as stored:
            working = standardized(stored) if standardize else raw(stored)
            surface = RowObjective(working, _start(self.settings, stored.coding))
            info, notes = _descend(surface, self.settings, stored.coding)
            return working.solution(surface.theta, surface.squares, info, notes)


def _start(settings: GradientDescent, coding: Coding) -> Array:
    """In solved units."""
    if settings.start is None:
        return np.zeros(coding.size)
    if len(settings.start) != coding.size:
        raise OptionError(
            f"start= has {len(settings.start):,} numbers, but the model has {coding.size:,} "
            f"coefficients: {listing(coding.names)}. Give one for each, in that order."
        )
    return np.ldexp(settings.start, -coding.coef_exponents)


class _Stepper:
    """v = β v + rate × pull, then b += v.

    Nesterov's method takes the pull at b + β v, which is linear in the last two pulls. Its β grows
    as k / (k + 3), and starts again when a step goes uphill (O'Donoghue and Candès 2015).
    """

    def __init__(self, rate: float, momentum: float | bool, pull: Array) -> None:
        self.rate, self.momentum = rate, momentum
        self._velocity, self._before, self._age = np.zeros(len(pull)), pull, 0

    def run(self, surface: Objective, pull: Array, count: int) -> Array:
        """The displacement after each of `count` steps."""
        trail, at = np.empty((count, len(pull))), np.zeros(len(pull))
        rate, momentum, velocity = self.rate, self.momentum, self._velocity
        for k in range(count):
            if momentum is True:
                share = self._age / (self._age + 3)
                ahead, self._before = pull + share * (pull - self._before), pull
                velocity = share * velocity + rate * ahead
                self._age = self._age + 1 if ahead.dot(velocity) > 0 else 0
            else:
                velocity = momentum * velocity + rate * pull if momentum else rate * pull
            trail[k] = at = at + velocity
            pull = surface.pull(at)
        self._velocity = velocity
        return trail


def _descend(
    surface: Objective, settings: GradientDescent, coding: Coding
) -> tuple[SolverInfo, tuple[Note, ...]]:
    rate = settings.learning_rate or 1 / surface.curvature
    momentum = settings.learning_rate is None if settings.momentum is None else settings.momentum
    tol = _TOLERANCE if settings.tol is None else settings.tol
    limit = settings.max_iter or int(np.clip(20_000_000_000 // surface.cost, 2_000, 100_000))
    unstable = rate * surface.curvature > (4 / 3 if momentum is True else 2 * (1 + momentum))
    recorder, pull = Recorder(coding, settings.keep_coef), surface.move(None)
    stepper, converged = _Stepper(rate, momentum, pull), False
    first = lowest = loss = float(surface.measure(np.zeros((1, len(pull)))).losses[0])
    while not converged and recorder.count < limit:
        count = min(max(16, recorder.count // 4), surface.longest_run, limit - recorder.count)
        with np.errstate(all="ignore"):
            trail = stepper.run(surface, pull, count)
            losses, distances = surface.measure(trail)
            done, blown = distances < tol, ~(losses <= _BLOWN_UP * first) & unstable
            last = int((done | blown).argmax()) if (done | blown).any() else count - 1
            trail, converged, loss = trail[: last + 1], bool(done[last]), float(losses[last])
            recorder.add(losses[: last + 1], surface.coefs(trail) if recorder.wants_coef else None)
        lowest = min(lowest, float(losses[: last + 1].min()))
        if blown[last]:
            raise _diverged(surface, rate, recorder)
        pull = surface.move(trail[last])
    if unstable and loss > min(first, 2 * lowest):
        raise _diverged(surface, rate, recorder)

    info = SolverInfo(
        "gd", "It was asked for.", converged, recorder.count, surface.history(recorder)
    )
    if converged:
        return info, ()
    remedy = "Raise max_iter, or remove nearly redundant terms."
    if unstable:
        remedy = f"This rate is too large for it ever to converge. {_stable_rate(surface)[1]}"
    elif settings.learning_rate is not None:
        remedy = "Raise max_iter, or leave out learning_rate so that it scales and accelerates."
    text = (
        f"Gradient descent did not converge in {recorder.spent} (max_iter): it stopped "
        f"about {distances[last]:.2g} standard errors from the answer. {remedy}"
    )
    if not tol:
        text = f"Gradient descent ran the {recorder.spent} that tol=0 asks for."
        if unstable:
            text += f" {remedy}"
    return info, (Note(text, warn=tol > 0),)


def _stable_rate(surface: Objective) -> tuple[float, str]:
    """A rate that works, and a sentence that offers it."""
    rate = rounded_down(1 / surface.curvature)
    return rate, (
        f"On these columns learning_rate={rate:g} is stable; or leave it out, and lineal scales "
        "the columns and finds its own step."
    )


def _diverged(surface: Objective, rate: float, recorder: Recorder) -> DivergenceError:
    suggested, remedy = _stable_rate(surface)
    return DivergenceError(
        f"Gradient descent diverged: with learning_rate={rate:g} the loss was growing at step "
        f"{recorder.count:,}. {remedy}",
        rate,
        suggested,
        surface.history(recorder),
    )
