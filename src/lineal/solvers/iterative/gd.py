"""Batch gradient descent on RSS / (2 Σw)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lineal.design import TooWideError
from lineal.errors import DivergenceError, OptionError
from lineal.kernels import Array
from lineal.messages import Note, advice, listing, option
from lineal.moments import Coding
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.solvers.iterative.checking import digits_at
from lineal.solvers.iterative.objectives import Objective, RowObjective, SummaryObjective
from lineal.solvers.iterative.rates import LEARNING_RATE, rate_option, rounded_down, stable_rate
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.matrix.coordinates import raw, standardized, with_ridge
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.settings import check_count, check_number, check_switches

_TOLERANCE = 1e-6
_BLOWN_UP = 1e6
"""How many times its first value the loss may grow before an unstable descent is stopped."""


@dataclass(frozen=True)
class GradientDescent(Pickled):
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
    ridge: FittedPenalty | None = None

    def rereads(self) -> bool:
        return True  # a category's levels may prove too many for a summary

    def solve(self, problem: Problem) -> Solution:
        settings, own_rate = self.settings, self.settings.learning_rate is None
        standardize = own_rate if settings.standardize is None else settings.standardize
        if self.ridge is not None:
            return self._on_rows(problem, standardize)
        try:
            exact = least_squares(problem, SolverInfo("gd", "It was asked for."))
        except TooWideError:
            return self._on_rows(problem, standardize)
        exact, start = with_redundancy_notes(exact), _start(settings, exact.coding)
        excess_loss = ExcessLoss(exact)
        if not len(excess_loss.kept):
            return exact
        objective = SummaryObjective(excess_loss, start, standardize, anchored=own_rate)
        info, notes = _descend(objective, settings, exact.coding)
        solution = replace(
            excess_loss.solution(objective.coef), info=info, notes=(*notes, *exact.notes)
        )
        if info.converged:
            return solution
        refusal = (
            "Its descent stopped before it converged, and they hold only at the exact answer. "
            + advice("let it converge", "use " + option("solver", "normal"))
        )
        return replace(solution, refusal=refusal, digits=None)

    def _on_rows(self, problem: Problem, standardize: bool) -> Solution:
        ridge, purpose = self.ridge, "gd with a penalty, or on more columns than a summary holds,"
        options = {"shifted": standardize, "thorough": not ridge, "all_levels": bool(ridge)}
        with design_matrix(problem, purpose, **options) as matrix:
            design = standardized(matrix) if standardize else raw(matrix)
            if ridge is not None:
                design = with_ridge(design, ridge.alpha, ridge.standardize, rescale=standardize)
            objective = RowObjective(design, _start(self.settings, matrix.coding))
            info, notes = _descend(objective, self.settings, matrix.coding)
            solution = design.solution(objective.theta, objective.squares, info, notes)
            digits = digits_at(design, objective.theta) if info.converged else None
            return replace(solution, digits=digits)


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
    """v = β v + rate × descent, then b += v, for the negative gradient `descent`.

    Nesterov's method takes the gradient at b + β v, which is linear in the last two. Its β grows
    as k / (k + 3), and starts again when a step goes uphill (O'Donoghue and Candès 2015).
    """

    def __init__(self, rate: float, momentum: float | bool, descent: Array) -> None:
        self.rate, self.momentum = rate, momentum
        self._velocity, self._before, self._age = np.zeros(len(descent)), descent, 0

    def run(self, objective: Objective, descent: Array, count: int) -> Array:
        """The displacement after each of `count` steps."""
        trail, at = np.empty((count, len(descent))), np.zeros(len(descent))
        rate, momentum, velocity = self.rate, self.momentum, self._velocity
        for k in range(count):
            if momentum is True:
                share = self._age / (self._age + 3)
                ahead, self._before = descent + share * (descent - self._before), descent
                velocity = share * velocity + rate * ahead
                self._age = self._age + 1 if ahead.dot(velocity) > 0 else 0
            else:
                velocity = momentum * velocity + rate * descent if momentum else rate * descent
            trail[k] = at = at + velocity
            descent = objective.descent(at)
        self._velocity = velocity
        return trail


def _descend(
    objective: Objective, settings: GradientDescent, coding: Coding
) -> tuple[SolverInfo, tuple[Note, ...]]:
    rate = settings.learning_rate or 1 / objective.curvature
    momentum = settings.learning_rate is None if settings.momentum is None else settings.momentum
    tol = _TOLERANCE if settings.tol is None else settings.tol
    limit = settings.max_iter or int(np.clip(20_000_000_000 // objective.cost, 2_000, 100_000))
    unstable = rate * objective.curvature > (4 / 3 if momentum is True else 2 * (1 + momentum))
    recorder, descent = Recorder(coding, settings.keep_coef), objective.move(None)
    stepper, converged = _Stepper(rate, momentum, descent), False
    first = lowest = loss = float(objective.measure(np.zeros((1, len(descent)))).losses[0])
    while not converged and recorder.count < limit:
        count = min(max(16, recorder.count // 4), objective.longest_run, limit - recorder.count)
        with np.errstate(all="ignore"):
            trail = stepper.run(objective, descent, count)
            losses, distances = objective.measure(trail)
            done, blown = distances < tol, ~(losses <= _BLOWN_UP * first) & unstable
            last = int((done | blown).argmax()) if (done | blown).any() else count - 1
            trail, converged, loss = trail[: last + 1], bool(done[last]), float(losses[last])
            recorder.add(
                losses[: last + 1], objective.coefs(trail) if recorder.wants_coef else None
            )
        lowest = min(lowest, float(losses[: last + 1].min()))
        if blown[last]:
            raise _diverged(objective, rate, recorder)
        descent = objective.move(trail[last])
    if unstable and loss > min(first, 2 * lowest):
        raise _diverged(objective, rate, recorder)

    info = SolverInfo(
        "gd", "It was asked for.", converged, recorder.count, objective.history(recorder)
    )
    if converged:
        return info, ()
    more = "raise " + option("max_iter", text="max_iter")
    remedy: str = advice(more, "remove nearly redundant terms")
    if unstable:
        remedy = "This rate is too large for it ever to converge. " + _stable_rate(objective)[1]
    elif settings.learning_rate is not None:
        remedy = advice(more, "leave out " + LEARNING_RATE + " so that it scales and accelerates")
    if not tol:
        text = f"Gradient descent ran the {recorder.spent} that " + option("tol", 0) + " asks for."
        return info, (Note(text + " " + remedy if unstable else text),)
    stopped = (
        f"Gradient descent did not converge in {recorder.spent}: it stopped about "
        f"{distances[last]:.2g} standard errors from the answer. "
    )
    return info, (Note(stopped + remedy, warn=True),)


def _stable_rate(objective: Objective) -> tuple[float, str]:
    """A rate that works, and a sentence that offers it."""
    rate = rounded_down(1 / objective.curvature)
    return rate, "On these columns " + stable_rate(rate)


def _diverged(objective: Objective, rate: float, recorder: Recorder) -> DivergenceError:
    suggested, remedy = _stable_rate(objective)
    growing = f" the loss was growing at step {recorder.count:,}. "
    text = "Gradient descent diverged: with " + rate_option(rate) + growing + remedy
    return DivergenceError(text, rate, suggested, objective.history(recorder))
