"""Stochastic gradient descent, row by row or in mini-batches."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lineal.errors import DivergenceError, OptionError
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.history import History
from lineal.solvers.iterative.deflation import find_deflation
from lineal.solvers.iterative.rate_advice import (
    LEARNING_RATE,
    UNSCALED,
    rate_option,
    rounded_down,
    stable_rate,
    standardize_first,
)
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.iterative.sgd_rates import DECAYS, RateSchedule, own_rate
from lineal.solvers.iterative.sgd_state import SgdState
from lineal.solvers.iterative.stopping import StoppingRule, in_standard_errors
from lineal.solvers.matrix.coordinates import raw, standardized, with_ridge
from lineal.solvers.matrix.design_matrix import DesignMatrix, design_matrix
from lineal.solvers.matrix.whitening import whitened
from lineal.solvers.settings import check_count, check_number, check_switches
from lineal.support.messages import Note, advice, option

_TOLERANCE = 0.35
"""The default distance, in standard errors. It adds about an eighth to the estimate's variance."""
_SMALL_TOLERANCE = 0.1
_SMALL_CELLS = 1_000_000
"""The default for data of up to so many numbers, where more epochs cost next to nothing."""
_BUDGET = 5_000_000_000
"""The numbers to be read, some seconds' worth, that set the default number of epochs."""
_EPOCH_LIMITS = (100, 2_000)
"""That default is never outside these."""
_GROWN = 1e4
_GROWN_AT_END = 10
"""At an unsafe rate, a loss so many times the first has diverged. Earlier, it may yet recover."""
_MARGIN = 0.02
"""At this share of the greatest safe rate, the steps' own noise is small beside the errors."""
_FAR = 2.0
"""A sparse column so many standard deviations from 0 is stored dense, for steps to centre it."""


@dataclass(frozen=True)
class SGD(Pickled):
    """Settings for stochastic descent. A step is the rate times its batch's mean gradient.

    With no `learning_rate` it standardises and decorrelates the columns, finds and adapts its rate,
    and averages. With one, it is the textbook's plain descent from zero, unless told otherwise.

    - `schedule`: the rate in epoch k is the first one (``"constant"``), that over √k
      (``"inverse_sqrt"``) or over k (``"inverse"``), or is halved at a stall (``"adaptive"``).
    - `epochs`: how many to run; with `tol` too, the most. By default it runs until it converges.
    - `average`: whether the answer is the mean of the last epoch's iterates, or the last of them.
    - `shuffle`, `seed`: whether each epoch takes the rows in a new random order, and which.
    - `tol`: it has converged about this many standard errors from the exact answer. The default
      is 0.35, or 0.1 for small data. 0 runs all the epochs, without a warning.
    - `keep_coef`: whether ``fit.solver.history.coef`` holds every epoch's coefficients.

    >>> import lineal
    >>> x = [0, 100, 200, 300]
    >>> fit = lineal.fit_arrays(x, [5, 205, 405, 605], solver=lineal.SGD(seed=1))
    >>> fit.coef.round(6)
    array([5., 2.])
    """

    learning_rate: float | None = None
    schedule: str | None = None
    batch_size: int = 1
    epochs: int | None = None
    average: bool | None = None
    shuffle: bool = True
    seed: int = 0
    tol: float | None = None
    standardize: bool | None = None
    keep_coef: bool = False

    def __post_init__(self) -> None:
        check_number(self, "learning_rate", "a number above 0")
        check_number(self, "tol", "a number, 0 or more", zero=True)
        check_count(self, "batch_size", optional=False)
        check_count(self, "epochs")
        check_count(self, "seed", least=0, optional=False)
        check_switches(self, "average", "shuffle", "standardize", "keep_coef")
        if self.schedule not in (None, *DECAYS):
            raise OptionError(
                f"SGD(schedule={self.schedule!r}) is not known. Choose "
                f"{' or '.join(map(repr, DECAYS))}."
            )


@dataclass(frozen=True)
class Sgd:
    """The solver, for a near answer from very many rows and columns. An epoch costs O(np)."""

    settings: SGD = field(default_factory=SGD)
    """The user's choices."""
    ridge: FittedPenalty | None = None
    """The penalty, if there is one."""

    def rereads(self) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        standardize = self.settings.standardize
        if standardize is None:
            standardize = self.settings.learning_rate is None
        with design_matrix(
            problem,
            purpose="sgd",
            shifted=standardize,
            thorough=not self.ridge,
            all_levels=bool(self.ridge),
            far=_FAR,
        ) as matrix:
            return _descend(self._stopping_rule(matrix, standardize), self.settings, standardize)

    def _stopping_rule(self, matrix: DesignMatrix, standardize: bool) -> StoppingRule:
        """Chooses the coordinates of the steps, and those in which their distance is judged.

        A step never centres a sparse column, since it would then touch every coefficient.
        """
        if self.ridge is not None:
            penalized = partial(
                with_ridge, alpha=self.ridge.alpha, standardize=self.ridge.standardize
            )
            plain = standardized(matrix, centre_sparse=False) if standardize else raw(matrix)
            return StoppingRule(
                design=penalized(plain, rescale=standardize),
                standard=penalized(standardized(matrix), rescale=True),
                orthonormal=False,
            )
        standard, orthonormal = whitened(standardized(matrix))
        if not standardize:
            design = raw(matrix)
        elif self.settings.learning_rate is not None:
            design = standardized(matrix, centre_sparse=False)
        elif standard.means.any():
            design, _ = whitened(standardized(matrix, centre_sparse=False))
        else:
            design = standard
        return StoppingRule(design, standard, orthonormal)


def _descend(rule: StoppingRule, settings: SGD, standardize: bool) -> Solution:
    """Runs epochs until it converges or runs out. Raises `DivergenceError` if the loss blows up."""
    design = rule.design
    chunks = design.matrix.chunks
    has_own_rate = settings.learning_rate is None
    averaged = has_own_rate if settings.average is None else settings.average
    tol = settings.tol
    if tol is None:
        tol = _SMALL_TOLERANCE if chunks.cells <= _SMALL_CELLS else _TOLERANCE
    stops_early = settings.epochs is None or settings.tol is not None
    limit = settings.epochs or int(np.clip(_BUDGET // chunks.cells, *_EPOCH_LIMITS))

    random = np.random.default_rng(settings.seed) if settings.shuffle else None
    state = SgdState(design, settings.batch_size, damped=has_own_rate, random=random)
    schedule = RateSchedule(
        name=settings.schedule or ("adaptive" if has_own_rate else "constant"),
        first=settings.learning_rate or own_rate(rule, state, standardize, settings.shuffle),
        steps=chunks.rows / state.batch,
        is_own=has_own_rate,
        is_orthonormal=rule.orthonormal and standardize,
    )
    deflation = find_deflation(design) if has_own_rate and standardize else None
    recorder = Recorder(design.matrix.coding, settings.keep_coef, unit="epoch")
    first_squares = float(state.lengths[design.target]) ** 2
    for epoch in range(1, limit + 1):
        is_last = epoch == limit
        rate = schedule.rate(epoch)
        has_finished = state.epoch(rate)
        with np.errstate(all="ignore"):
            if deflation is not None:
                state.move(deflation.step(state.theta(averaged)))
            theta = state.theta(averaged)
            squares, descent = rule.loss_at(theta)
            loss = design.loss(squares) if squares < math.inf else math.inf
            recorder.add([loss], design.coef(theta)[:1] if recorder.wants_coef else None)
        has_grown = squares > (_GROWN_AT_END if is_last else _GROWN) * first_squares
        if not has_finished or loss == math.inf or (has_grown and rate > 2 * state.safe_rate()):
            raise _diverged(rule, state, schedule.base, recorder, standardize)
        # A careful distance costs readings of the rows, and is needed only where it may stop.
        distance = rule.distance(descent, tol if stops_early or is_last else 0)
        if distance < tol and stops_early:
            break
        schedule.adapt(squares, distance)

    converged = distance < tol
    info = SolverInfo(
        name="sgd",
        reason="It was asked for.",
        converged=converged,
        iterations=epoch,
        history=_history(rule, recorder),
    )
    notes = [] if converged else [_unconverged_note(recorder, distance, tol, has_own_rate)]
    if not standardize:  # Only the standardised columns show which are redundant.
        notes += [note for note in rule.standard.notes if note not in design.notes]
    return design.solution(theta, squares, info, tuple(notes))


def _unconverged_note(recorder: Recorder, distance: float, tol: float, has_own_rate: bool) -> Note:
    if not tol:
        ran = f"Stochastic descent ran the {recorder.spent} that "
        return Note(ran + option("tol", 0) + " asks for.")
    remedies = ["raise " + option("epochs", text="epochs"), "use " + option("solver", "lsmr")]
    if not has_own_rate:
        remedies.insert(0, "leave out " + LEARNING_RATE)
    stopped = (
        f"Stochastic descent did not converge in {recorder.spent}: it stopped "
        f"{in_standard_errors(distance)} or more from the answer. "
    )
    return Note(stopped + advice(*remedies), warn=True)


def _history(rule: StoppingRule, recorder: Recorder) -> History:
    """The recorded epochs; for two coefficients, with what a picture of their path needs."""
    design = rule.design
    if design.matrix.coding.size != 2:
        return recorder.history()
    start = design.coef(np.zeros(len(design.means)))[0]
    return recorder.history(start=start, contours=standardized(design.matrix).contours())


def _diverged(
    rule: StoppingRule, state: SgdState, rate: float, recorder: Recorder, standardize: bool
) -> DivergenceError:
    with np.errstate(all="ignore"):
        suggested = rounded_down(state.safe_rate())
    remedy = "On these rows " + stable_rate(suggested)
    if not standardize and rule.design.stretch > UNSCALED:
        columns = standardized(rule.design.matrix, centre_sparse=False)
        on_those = SgdState(columns, state.batch, damped=False, random=None)
        remedy = standardize_first(suggested, rounded_down(_MARGIN * on_those.safe_rate()))
    blew_up = f" the loss blew up in epoch {recorder.count:,}. "
    text = "Stochastic descent diverged: with " + rate_option(rate) + blew_up + remedy
    return DivergenceError(text, rate, suggested, _history(rule, recorder))
