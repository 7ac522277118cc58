"""A confidence set for an instrumented term, which holds however weak the instruments are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.errors import DataError, UnavailableError
from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.single import checked_fitter
from lineal.inference import Covariance, Estimates, RowCheck, Vcov, statistics
from lineal.inference.covariances import estimator_for
from lineal.inference.covariances.base import GIVEN_LABELS
from lineal.inference.vcov import Cluster, DriscollKraay, NeweyWest
from lineal.kinds.instrumented.confidence_set import accepted_intervals, f_statistic
from lineal.kinds.instrumented.fitter import TwoStageFitter
from lineal.kinds.instrumented.kind import InstrumentedKind
from lineal.kinds.offers import own_kind
from lineal.model import Model
from lineal.pickles import Pickled
from lineal.solvers import Problem
from lineal.solvers.direct.normal import Normal
from lineal.support.messages import listing, number, printable
from lineal.support.output import for_console

_SAME_ERROR = 1e-4
"""The share by which a standard error may differ, when the same rows are fitted again."""


@dataclass(frozen=True, repr=False)
class AndersonRubin(Pickled):
    """The values of an instrumented term's coefficient that the data do not reject.

    A value b is tested by fitting y - b d on the instruments and the other terms. If b is right,
    the instruments have no effect there, whether they are weak or strong.
    """

    term: str
    level: float
    intervals: list[tuple[float, float]]
    """In increasing order. An end may be infinite, and the list is empty if no value fits."""
    f: float
    """It follows F(`df1`, `df2`) if the coefficient is 0."""
    df1: int
    df2: int
    p: float
    """That of the test that the coefficient is 0."""

    def __repr__(self) -> str:
        shown = " and ".join(map(_interval_text, self.intervals)) or "empty"
        lines = [
            f"Anderson-Rubin {100 * self.level:.10g}% set for {printable(self.term)}: {shown}",
            f"Test of 0: F = {statistics.f_in_words(self.f, self.df1, self.df2)}",
        ]
        if not self.intervals:
            lines.append("Every value is rejected: the instruments contradict one another.")
        elif math.isinf(self.intervals[-1][1]):
            lines.append("It is unbounded: the instruments are too weak to rule out large effects.")
        return for_console("\n".join(lines))


def _interval_text(interval: tuple[float, float]) -> str:
    lower, upper = interval
    start = "(-inf" if math.isinf(lower) else f"[{number(lower)}"
    end = "inf)" if math.isinf(upper) else f"{number(upper)}]"
    return f"{start}, {end}"


def anderson_rubin(model: Model, data: Any, level: float, weights: Any) -> AndersonRubin:
    """The set of `Fit.anderson_rubin`, under the model's covariance. `data` has the fitted rows."""
    term = _only_term(model)
    if not model.solution.rss or statistics.df_resid(model.solution) <= 0:
        raise UnavailableError("The fit has no residuals, so its coefficient cannot be tested.")
    vcov = _option_of(model.covariance)
    with open_fitted_rows(model, data, weights, vcov=vcov, replay=True, to_refit=True) as feed:
        fitter = checked_fitter(Problem(feed), Normal(), vcov)
        assert isinstance(fitter, TwoStageFitter)
        again, form = fitter.with_reduced_form(feed.plan, estimator_for(vcov))
    _require_same_fit(model, again, term)
    if form.df <= 0:
        raise UnavailableError(
            "The instruments and the other terms fit every row, which leaves nothing to test by. "
            "Use fewer instruments."
        )
    intervals = accepted_intervals(form, level)
    f = f_statistic(form, 0.0)
    count = form.effects.shape[1]
    p = statistics.f_p_value(f, count, form.df)
    return AndersonRubin(term, level, intervals, f=f, df1=count, df2=form.df, p=p)


def _only_term(model: Model) -> str:
    terms = list(own_kind(model.solution, InstrumentedKind).first_stages)
    if len(terms) != 1:
        has = f"{len(terms)}: {listing(terms)}" if terms else "none that is not redundant"
        raise UnavailableError(
            f"The Anderson-Rubin set is for one instrumented term, and this fit has {has}."
        )
    return terms[0]


def _option_of(covariance: Covariance) -> Vcov:
    """The ``vcov=`` that gives this covariance again, with any lags as they were chosen."""
    if GIVEN_LABELS in covariance.columns:
        raise UnavailableError(
            "The fit's errors were given their labels as an array, which it does not keep. Put "
            "the labels in a column of the data, and name that in with_vcov()."
        )
    if covariance.repair:
        raise UnavailableError(
            "The Anderson-Rubin set cannot follow repair=True, which would change the covariance "
            "in another way for each value that is tested. Leave that out, through with_vcov()."
        )
    if covariance.name == "cluster":
        return Cluster(*covariance.columns)
    if covariance.lags is None:
        return covariance.name
    if covariance.name == "newey_west":
        return NeweyWest(covariance.lags)
    return DriscollKraay(covariance.columns[0], covariance.lags)


def _require_same_fit(model: Model, again: Estimates, term: str) -> None:
    """Refuse other rows. The standard error also tells of other clusters, or of another order."""
    solution = model.solution
    exponent = again.solution.squares_exponent - solution.squares_exponent
    check = RowCheck(again.solution.n, math.ldexp(again.solution.rss, exponent))
    check.verify(solution, "Anderson-Rubin sets")
    own = model.se[model.estimates.names.index(term)]
    found = again.se[again.names.index(term)] if term in again.names else math.inf
    if not np.isclose(found, own, rtol=_SAME_ERROR, atol=0, equal_nan=True):
        raise DataError(
            f"This is not the data that was fitted: it gives {term} another standard error. Give "
            "the same rows, with the same clusters or in the same order."
        )
