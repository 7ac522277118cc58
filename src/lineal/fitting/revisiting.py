"""Goes back to a model's fitted rows, for their residuals or for another covariance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.single import checked_fitter, model_of
from lineal.inference import ResidualPass, RowCheck, Vcov
from lineal.inference.covariances import estimator_for
from lineal.kinds import Feature, require
from lineal.kinds.registry import own_estimator
from lineal.model import Model
from lineal.passes import Passes
from lineal.solvers import Problem, Solution
from lineal.solvers.direct.normal import Normal


class Revisit(NamedTuple):
    """A model under some covariance, while its fitted rows are open."""

    model: Model
    passes: Passes
    residuals: Callable[[], ResidualPass]


@contextmanager
def revisited(
    model: Model, data: Any, weights: Any, vcov: Vcov, *, purpose: str, replay: bool = False
) -> Iterator[Revisit]:
    """Opens the fitted rows, and estimates `vcov` on them. A refusal of others names `purpose`.

    Ask for `replay` if there will be a further pass after the covariance's. A kind that keeps too
    little to give its residuals is fitted again, and the model is then that new one.
    """
    solution = model.solution
    estimator = own_estimator(solution, estimator_for(vcov))
    kept = (
        solution.kinds[-1].residual_pass(solution) if solution.kinds else ResidualPass.of(solution)
    )
    if kept is not None:
        with open_fitted_rows(model, data, weights, vcov=vcov, replay=replay) as feed:
            covariance = estimator.covariance(solution, feed, lambda: kept)
            yield Revisit(replace(model, covariance=covariance, saved_se=None), feed, lambda: kept)
        return
    with open_fitted_rows(model, data, weights, vcov=vcov, replay=True, to_refit=True) as feed:
        fitter = checked_fitter(Problem(feed), Normal(), vcov)
        estimates, residuals = fitter.fit(feed.plan, estimator)
        again = estimates.solution
        RowCheck(again.n, _in_units_of(solution, again, again.rss)).verify(solution, purpose)
        yield Revisit(model_of(estimates, fitter.passes), fitter.passes, residuals)


def with_covariance(model: Model, vcov: Vcov, data: Any, weights: Any) -> Model:
    """The model under another covariance. If that needs rows, `data` must be the fitted ones."""
    solution = model.solution
    estimator = own_estimator(solution, estimator_for(vcov))
    if estimator.needs_leverages:
        require(Feature.LEVERAGE_ERRORS, solution, estimator.title)
    if estimator.needs_rows:
        with revisited(model, data, weights, vcov, purpose="Robust errors") as revisit:
            again = revisit.model
        meat = _in_units_of(solution, again.solution, again.covariance.meat)
        covariance = replace(again.covariance, meat=meat)
        pairs = zip(solution.kinds, again.solution.kinds, strict=True)
        kinds = tuple(kind.under_covariance(new) for kind, new in pairs)
    else:
        covariance = estimator.known()
        kinds = tuple(kind.under_covariance(None) for kind in solution.kinds)
    if kinds:
        solution = replace(solution, kinds=kinds)
    return replace(model, solution=solution, covariance=covariance, saved_se=None)


def _in_units_of(solution: Solution, other: Solution, squares: Any) -> Any:
    """The other's sums of squares. Rows in another order may have been solved in other units."""
    return np.ldexp(squares, other.squares_exponent - solution.squares_exponent)
