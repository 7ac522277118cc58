"""From open data to a model: the solver's passes, then the covariance's."""

from dataclasses import replace
from typing import Any

from lineal.engine.feed import Feed
from lineal.engine.options import Options, cluster_keys
from lineal.engine.problems import FeedProblem
from lineal.engine.reopening import open_fitted_rows
from lineal.errors import warn
from lineal.inference.covariance import Covariance
from lineal.inference.statistics import checked_factors
from lineal.inference.vcov import Cluster, NeweyWest, Vcov
from lineal.model.record import Model, remembered
from lineal.solvers.problem import Passes
from lineal.solvers.solution import Note, Solution

_CLASSICAL = Covariance()


def fit_model(feed: Feed, options: Options) -> Model:
    if isinstance(options.vcov, NeweyWest):
        feed.walk("NeweyWest")  # a Dask frame refuses now, not after the fit
    solution = options.solver.solve(FeedProblem(feed, options.extended))
    covariance = estimate_covariance(options.vcov, solution, feed)
    assert feed.tally is not None
    return Model(solution, covariance, remembered(feed.selection, feed.tally), feed.tally)


def estimate_covariance(vcov: Vcov, solution: Solution, passes: Passes) -> Covariance:
    if vcov == "iid":
        return _CLASSICAL
    from lineal.inference import clusters, sandwich

    checked_factors(solution, "standard errors, robust or not")
    if isinstance(vcov, Cluster):
        names = (c if isinstance(c, str) else "the labels given" for c in vcov.columns)
        return clusters.clustered(tuple(names), solution, passes)
    if isinstance(vcov, NeweyWest):
        return sandwich.newey_west(vcov.lags, solution, passes)
    return sandwich.heteroskedastic(vcov, solution, passes)


def with_covariance(model: Model, vcov: Vcov, data: Any, weights: Any) -> Model:
    if vcov == "iid":
        return replace(model, covariance=_CLASSICAL, saved_se=None)
    with open_fitted_rows(model, data, weights, keys=cluster_keys(vcov)) as feed:
        covariance = estimate_covariance(vcov, model.solution, feed)
    return replace(model, covariance=covariance, saved_se=None)


def announce(notes: tuple[Note, ...]) -> None:
    for note in notes:
        if note.warn:
            warn(note.text)
