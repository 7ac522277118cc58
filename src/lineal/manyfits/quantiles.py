"""Fits several quantiles of one response, in shared passes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from lineal.errors import FormulaError, OptionError
from lineal.fitting.options import Options
from lineal.fitting.single import checked_fitter, model_of
from lineal.inference.covariances import estimator_for
from lineal.kinds.losses.quantile import QuantileFitter
from lineal.manyfits.collection import Collection, of_responses
from lineal.manyfits.holders.separate_models import SeparateModels
from lineal.passes import Feed
from lineal.solvers import Problem
from lineal.solvers.losses.options import Quantile

_MOST = 999
"""Each holds a band of rows in memory during a pass."""
_TOGETHER = 20
"""How many share their passes."""


def read_quantiles(given: Any) -> list[float]:
    """The argument of `fit_quantiles`, checked."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    quantiles = [Quantile(q).q for q in several]
    if not 0 < len(quantiles) <= _MOST or len(set(quantiles)) < len(quantiles):
        raise OptionError(f"Give from 1 to {_MOST} different quantiles, such as [0.05, 0.5, 0.95].")
    return quantiles


def fit_each_quantile(feed: Feed, options: Options, quantiles: list[float]) -> Collection:
    """`options` ask for any one of the quantiles."""
    if len(feed.plan.responses) > 1:
        raise FormulaError("The formula has several responses. Fit the quantiles of each in turn.")
    fitter = checked_fitter(Problem(feed, options.extended), options.solver, options.vcov)
    assert isinstance(fitter, QuantileFitter)
    models = []
    for first in range(0, len(quantiles), _TOGETHER):
        results = fitter.fit_each(quantiles[first : first + _TOGETHER], estimator_for(options.vcov))
        models += [model_of(result.estimates, feed) for result in results]
    holder = SeparateModels(dict(enumerate(models)))
    names = list(map(str, quantiles))
    collection = of_responses(feed.plan.formula, names, [holder], feed.row_counts.dropped)
    return replace(collection, keys=pl.DataFrame({"quantile": quantiles}))
