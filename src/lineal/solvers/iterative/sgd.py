"""Stochastic gradient descent, row by row or in mini-batches."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lineal.errors import DivergenceError, OptionError
from lineal.history import History
from lineal.messages import Note, advice, option
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Problem, Solution, SolverInfo
from lineal.solvers.iterative.deflation import find_deflation
from lineal.solvers.iterative.objectives import curvature
from lineal.solvers.iterative.rates import LEARNING_RATE, rate_option, rounded_down, stable_rate
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.iterative.sgd_state import SgdState
from lineal.solvers.iterative.stopping import StoppingRule
from lineal.solvers.matrix.coordinates import raw, standardized, with_ridge
from lineal.solvers.matrix.design_matrix import design_matrix
from lineal.solvers.matrix.whitening import whitened
from lineal.solvers.settings import check_count, check_number, check_switches

_DECAYS = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse": 1.0, "adaptive": 0.0}
_SMALL_CELLS = 1_000_000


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
        if self.schedule not in (None, *_DECAYS):
            raise OptionError(
                f"SGD(schedule={self.schedule!r}) is not known. Choose "
                f"{' or '.join(map(repr, _DECAYS))}."
            )


@dataclass(frozen=True)
class Sgd:
    """An epoch costs O(np). For an answer near the exact one from very many rows and columns."""

    settings: SGD = field(default_factory=SGD)
    ridge: FittedPenalty | None = None

    def rereads(self) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        settings, own_rate = self.settings, self.settings.learning_rate is None
        standardize = own_rate if settings.standardize is None else settings.standardize
        ridge = self.ridge
        options = {"shifted": standardize, "thorough": not ridge, "all_levels": bool(ridge)}
        with design_matrix(problem, "sgd", far=2.0, **options) as matrix:
            if ridge is not None:
                penalized = partial(with_ridge, alpha=ridge.alpha, standardize=ridge.standardize)
                plain = standardized(matrix, centre_sparse=False) if standardize else raw(matrix)
                standard = penalized(standardized(matrix), rescale=True)
                rule = StoppingRule(penalized(plain, rescale=standardize), standard, False)
                return _descend(rule, settings, standardize)
            standard, orthonormal = whitened(standardized(matrix))
            if not standardize:
                design = raw(matrix)
            elif own_rate and not standard.means.any():
                design = standard
            else:
                design = standardized(matrix, centre_sparse=False)
                design = whitened(design)[0] if own_rate else design
            return _descend(StoppingRule(design, standard, orthonormal), settings, standardize)


def _descend(rule: StoppingRule, settings: SGD, standardize: bool) -> Solution:
    design, own_rate = rule.design, settings.learning_rate is None
    chunks = design.matrix.chunks
    random = np.random.default_rng(settings.seed) if settings.shuffle else None
    state = SgdState(design, settings.batch_size, own_rate, random)
    schedule = settings.schedule or ("adaptive" if own_rate else "constant")
    averaged = own_rate if settings.average is None else settings.average
    tol = (0.1 if chunks.cells <= _SMALL_CELLS else 0.35) if settings.tol is None else settings.tol
    stops = settings.epochs is None or settings.tol is not None
    limit = settings.epochs or int(np.clip(5_000_000_000 // chunks.cells, 100, 2_000))
    base = settings.learning_rate or _own_rate(rule, state, standardize, settings.shuffle)
    steps, highest, streak = chunks.rows / state.batch, base, 0
    deflation = find_deflation(design) if own_rate and standardize else None

    recorder = Recorder(design.matrix.coding, settings.keep_coef, "epoch")
    first, before = float(state.lengths[design.target]) ** 2, (math.inf, math.inf)
    for epoch in range(1, limit + 1):
        rate = base / epoch ** _DECAYS[schedule]
        finished = state.epoch(rate)
        with np.errstate(all="ignore"):
            if deflation is not None:
                state.move(deflation.step(state.theta(averaged)))
            theta = state.theta(averaged)
            squares, descent = rule.gradient(theta)
            loss = design.loss(squares) if squares < math.inf else math.inf
            recorder.add([loss], design.coef(theta)[:1] if recorder.wants_coef else None)
        grown = squares > (1e4 if epoch < limit else 10) * first
        if not finished or loss == math.inf or (grown and rate > 2 * state.safe_rate()):
            raise _diverged(rule, state, base, recorder)
        distance = rule.distance(descent, tol if stops or epoch == limit else 0)
        if distance < tol and stops:
            break
        # Where an epoch should cut the error by far more than half, what is left is noise.
        noisy = own_rate and rule.orthonormal and standardize and rate * steps > 1
        stalled = squares >= before[0] or (noisy and distance > 0.7 * before[1])
        streak = 0 if stalled else streak + 1
        if schedule == "adaptive" and stalled and (not own_rate or rate * steps > 0.01):
            base /= 2
        elif schedule == "adaptive" and own_rate and streak >= 8:
            # A long, steady fall is a flat direction showing through the noise, and can go faster.
            base, streak = min(2 * base, highest), 0
        before = squares, distance

    converged = distance < tol
    info = SolverInfo("sgd", "It was asked for.", converged, epoch, _history(rule, recorder))
    remedies = ["raise " + option("epochs", text="epochs"), "use " + option("solver", "lsmr")]
    text: str = (
        f"Stochastic descent did not converge in {recorder.spent}: it stopped {distance:.2g} "
        "standard errors or more from the answer. "
    ) + advice(*([] if own_rate else ["leave out " + LEARNING_RATE]), *remedies)
    if not tol:
        text = (
            f"Stochastic descent ran the {recorder.spent} that " + option("tol", 0) + " asks for."
        )
    notes = () if converged else (Note(text, warn=tol > 0),)
    shared = tuple(note for note in rule.standard.notes if note not in design.notes)
    return design.solution(theta, squares, info, (*notes, *(() if standardize else shared)))


def _own_rate(rule: StoppingRule, state: SgdState, standardize: bool, shuffle: bool) -> float:
    """Comes down to the best rate for one averaged epoch, by short runs at higher ones.

    On p unit columns, a rate γ adds about γ p / 2 of the estimator's variance as noise, and
    1 / (γ n) by weighting an epoch's two ends unevenly. The sum is least at √(2 / (p n)).
    """
    design = rule.design
    rows, size = design.matrix.chunks.rows, max(1, int(design.active.sum()))
    ceiling = math.inf
    if not standardize or state.batch > 1:
        ceiling = 0.25 if rule.orthonormal and standardize else 1 / curvature(design)
    mean_square = 1.0
    if not standardize:
        mean_square = float(np.square(state.lengths[design.active]).sum()) / size or 1.0
    rate, best = 0.5 / size, math.sqrt(2 / (size * rows))
    while shuffle and rate > best and 4 / rate < rows:
        state.warm_up(min(rate * state.batch / mean_square, ceiling), int(6 / rate))
        rate /= 2
    return min(min(0.5 / size, best) * state.batch / mean_square, ceiling)


def _history(rule: StoppingRule, recorder: Recorder) -> History:
    design = rule.design
    if design.matrix.coding.size != 2:
        return recorder.history()
    start = design.coef(np.zeros(len(design.means)))[0]
    return recorder.history(start=start, contours=standardized(design.matrix).contours())


def _diverged(
    rule: StoppingRule, state: SgdState, rate: float, recorder: Recorder
) -> DivergenceError:
    with np.errstate(all="ignore"):
        suggested = rounded_down(state.safe_rate())
    blew_up = f" the loss blew up in epoch {recorder.count:,}. On these rows "
    text = "Stochastic descent diverged: with " + rate_option(rate) + blew_up
    return DivergenceError(text + stable_rate(suggested), rate, suggested, _history(rule, recorder))
