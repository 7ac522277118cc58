"""The list of kinds, and the questions that are put to all the kinds of one fit together."""

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from lineal.design import Plan
from lineal.inference import Estimates
from lineal.inference.covariances import CovarianceEstimator
from lineal.kinds.base import Kind, LevelEffects, RandomEffects, Wording
from lineal.kinds.penalized import PenalizedKind
from lineal.solvers import Solution, Solver
from lineal.solvers.losses.options import MM, Huber, Quantile
from lineal.solvers.method import method_of

if TYPE_CHECKING:
    from lineal.kinds.statistics import FitStatistics


class Registration(NamedTuple):
    """What is known of a kind before its code is imported."""

    name: str
    home: str
    """Its class, as ``module:name``."""
    key: str
    """Of its part of the model file."""
    is_asked: Callable[[Plan, Solver | None], bool]
    """Whether the formula, or the solver that the options made, calls for it."""
    projects: bool = False
    """Whether its fitter serves every response of a formula from one projection."""

    def load(self) -> type[Kind]:
        module, _, name = self.home.partition(":")
        return getattr(import_module(module), name)


KINDS = [
    Registration(
        name="absorbed",
        home="lineal.kinds.absorbed.kind:AbsorbedKind",
        key="absorbed",
        is_asked=lambda plan, solver: bool(plan.absorbed),
        projects=True,
    ),
    Registration(
        name="instrumented",
        home="lineal.kinds.instrumented.kind:InstrumentedKind",
        key="instruments",
        is_asked=lambda plan, solver: bool(plan.n_instrumented),
        projects=True,
    ),
    Registration(
        name="robust",
        home="lineal.kinds.losses.robust:RobustKind",
        key="robust",
        is_asked=lambda plan, solver: isinstance(method_of(solver).loss, Huber | MM),
    ),
    Registration(
        name="quantile",
        home="lineal.kinds.losses.quantile:QuantileKind",
        key="quantile",
        is_asked=lambda plan, solver: isinstance(method_of(solver).loss, Quantile),
    ),
    Registration(
        name="mixed",
        home="lineal.kinds.mixed.kind:MixedKind",
        key="mixed",
        is_asked=lambda plan, solver: bool(plan.random),
    ),
    Registration(
        name="serial",
        home="lineal.kinds.serial.kind:SerialKind",
        key="serial",
        is_asked=lambda plan, solver: method_of(solver).is_serial,
    ),
]
"""In the order in which they compose: each one's fitter is built on that of those before it.

A penalised fit is not here, because its solver does all the fitting: see `kinds_of`.
"""
_NO_EFFECTS = LevelEffects()


def asked_for(plan: Plan, solver: Solver | None = None) -> list[Registration]:
    """The kinds that a fit will have."""
    return [each for each in KINDS if each.is_asked(plan, solver)]


def kinds_of(solution: Solution) -> tuple[Kind, ...]:
    """The kinds that a fit has. An ordinary one has none."""
    if solution.penalty is None:
        return solution.kinds
    return (*solution.kinds, PenalizedKind(solution.penalty))


def model_plan(reading_plan: Plan) -> Plan:
    """The plan of the model's own terms: the reverse of `Kind.reading_plan`."""
    return reading_plan.structural or reading_plan


def level_effects(solution: Solution) -> LevelEffects:
    """The effects that a fit has beside its coefficients. At most one of its kinds has any."""
    for kind in solution.kinds:
        if (effects := kind.level_effects(solution)) is not None:
            return effects
    return _NO_EFFECTS


def random_effects(solution: Solution) -> RandomEffects | None:
    return next(filter(None, (kind.random_effects() for kind in solution.kinds)), None)


def own_estimator(solution: Solution, asked: CovarianceEstimator) -> CovarianceEstimator:
    """What a value of ``vcov=`` means for this fit."""
    return reduce(lambda each, kind: kind.estimator(each), solution.kinds, asked)


def statistics_of(solution: Solution) -> "FitStatistics":
    """As the outermost kind that has its own defines them, or else as least squares does."""
    from lineal.kinds.statistics import FitStatistics

    defined = (kind.statistics for kind in reversed(solution.kinds) if kind.statistics)
    return next(defined, FitStatistics)(solution)


def wording_of(estimates: Estimates) -> Wording:
    parts = (kind.wording(estimates) for kind in kinds_of(estimates.solution))
    return reduce(Wording.plus, parts, Wording())
