"""The finding on neighbouring rows: why their errors are related, and what allows for that."""

import math
from collections.abc import Callable

import numpy as np

from lineal.inference.covariance import Covariance
from lineal.inference.covariances import describe
from lineal.inference.covariances.calls import cluster_call, driscoll_kraay_call, newey_west_call
from lineal.inference.diagnostics.finding import SIGNIFICANT, Finding, not_found
from lineal.inference.diagnostics.remedies import Remedies
from lineal.inference.diagnostics.residual_tests import DurbinWatson
from lineal.inference.diagnostics.runs import FirstRows, Group
from lineal.kernels import Array
from lineal.support.messages import advice, option

_TOPIC = "Serial correlation"
_MATTERS = 0.1
"""The correlation from which errors are wrong by a tenth."""
_ENOUGH = 2 / 3
"""With this share of the true variance, or more, a 95% interval still covers about 90%."""
_AMPLE = 0.9
"""The share that advice on the lags aims for."""
_MOST_LAGS = 10_000
_DICKEY_FULLER = 21.8
"""For a random walk less a trend, n (1 - ρ) is under this 95% of the time (Fuller 1976)."""
_WANDERS = {False: 0.8, True: 0.9}
"""In a short series that is true of any ρ, so it must also be above this."""
_MOSTLY = 2 / 3
"""Clusters of two rows part half of all neighbours, so parting them means more than that."""


def serial_finding(
    test: DurbinWatson,
    covariance: Covariance,
    remedies: Remedies,
    first_rows: Callable[[], FirstRows | None],
) -> Finding:
    """It is minor only if the fit's covariance is seen to allow for the correlation."""
    n = remedies.solution.n
    rho = test.effect
    figures = f"Durbin-Watson {test.statistic:.2f}"
    if (p := _p_value(rho, n)) >= SIGNIFICANT:
        return not_found(_TOPIC, "neighbouring rows' errors are related", p, figures)
    text = f"Neighbouring rows' residuals have a correlation of {rho:.2f} ({figures})."
    if abs(rho) < _MATTERS:
        return Finding(_TOPIC, "minor", f"{text} That is too little to matter.")

    first = first_rows()
    group = first.group(remedies.response_columns) if first and rho > 0 else None
    if group:
        text += f" The rows lie in runs of {group.name}, whose errors go together."
    errors = f"The fit's errors, {describe(covariance).in_summary},"
    parts_neighbours = _parts_neighbours(covariance, first, group)
    if covariance.columns and parts_neighbours is False:
        return Finding(_TOPIC, "minor", f"{text} {errors} allow for that.")
    if covariance.lags is not None:
        periods = covariance.clusters[0] if covariance.clusters else n
        share = float(captured_share(rho, covariance.lags, periods))
        # Lags fade with distance, as the errors of one group need not.
        mixes_groups = group is not None and not covariance.columns
        if covariance.lags and _ENOUGH <= share <= 1 / _ENOUGH and not mixes_groups:
            return Finding(_TOPIC, "minor", f"{text} {errors} allow for most of that.")
        if mixes_groups:
            text += f" {errors} take all the rows for one series."
        elif _best_lags(rho, periods) is None:
            text += f" {errors} cannot allow for that: the series is too short, whatever the lags."
        else:
            many = covariance.lags > (_best_lags(rho, periods) or 0)
            text += f" {errors} have too {'many' if many else 'few'} lags for that."
    elif covariance.columns and parts_neighbours is None:
        return Finding(_TOPIC, "minor", f"{text} {errors} allow for that only within a cluster.")
    elif covariance.columns:
        text += f" {errors} do not allow for that, as these neighbours are in different clusters."
    else:
        text += " The standard errors assume none."
    if group:
        return Finding(_TOPIC, "problem", text, _group_advice(group, covariance, remedies, first))
    return Finding(_TOPIC, "problem", text, _series_advice(rho, covariance, remedies, first))


def _p_value(rho: float, pairs: int) -> float:
    """Without serial correlation the estimate is near 0, with a standard error of 1 / √n."""
    return math.erfc(abs(rho) * math.sqrt(pairs / 2))


def looks_like_random_walk(rho: float, n: int, is_fitted: bool = False) -> bool:
    """Whether so high a correlation, in a series of n, cannot be told from 1.

    That of residuals falls short of the truth, and one that `is_fitted` by its likelihood does not.
    """
    return rho > _WANDERS[is_fitted] and n * (1 - rho) < _DICKEY_FULLER


def captured_share(rho: float, lags: int | Array, n: int) -> Array:
    """The share of an estimate's variance that so many lags find, if errors are AR(1).

    With M = lags + 1, Bartlett's weights keep 1 - 2ρ(1 - ρᴹ) / (M(1 - ρ²)) of the long-run
    variance. Fitting a level and a trend takes about (1 - M/n)² of that out of the residuals.
    """
    width = np.asarray(lags) + 1
    kept = 1 - 2 * rho * (1 - rho**width) / (width * max(1 - rho * rho, 1 / n**2))
    return kept * (1 - width / n) ** 2


def _best_lags(rho: float, n: int) -> int | None:
    """The fewest lags that are ample, or else the best; None if even those are not enough."""
    lags = np.arange(1, min(max(n // 2, 2), _MOST_LAGS))
    shares = captured_share(rho, lags, n)
    closeness = np.where(shares > 1, 1 / np.maximum(shares, 1), shares)
    best = int(np.argmax(np.minimum(closeness, _AMPLE)))
    return int(lags[best]) if closeness[best] >= _ENOUGH else None


def _parts_neighbours(
    covariance: Covariance, first: FirstRows | None, group: Group | None
) -> bool | None:
    """Whether the covariance's labels part the neighbours that are related; None if not known."""
    if first is None or not covariance.columns:
        return None
    if not set(covariance.columns) <= set(first.frame.columns):
        return None
    parted = np.logical_and.reduce([first.changes(name) for name in covariance.columns])
    if parted.mean() > _MOSTLY:
        return True
    if group is None:
        return False
    parted &= ~first.changes(group.name)  # The clusters may be only parts of the groups.
    rho = first.correlation(parted)
    return rho >= _MATTERS and _p_value(rho, int(parted.sum())) < SIGNIFICANT


def _group_advice(
    group: Group, covariance: Covariance, remedies: Remedies, first: FirstRows | None
) -> str:
    if group.is_few and (term := remedies.with_category(group.name)):
        return advice(term)
    assert first is not None
    # A cluster that cuts across the groups is kept, and one that lies within them is replaced.
    kept = [
        name
        for name in (covariance.columns if covariance.lags is None else ())
        if name in first.frame.columns and first.changes(name).mean() > _MOSTLY
    ]
    clustered = "use " + cluster_call(*kept[:1], group.name)
    if not covariance.is_classical:  # A mixed model would not take the fit's vcov.
        return advice(clustered)
    mixed = remedies.with_random_term(group.name, first.varying_within(group.name))
    return advice(clustered, "for a mixed model " + mixed)


def _series_advice(
    rho: float, covariance: Covariance, remedies: Remedies, first: FirstRows | None
) -> str:
    is_by_period = covariance.lags is not None and bool(covariance.columns)
    periods = covariance.clusters[0] if is_by_period else remedies.solution.n
    lags = _best_lags(rho, periods)
    plan = remedies.plan
    if looks_like_random_walk(rho, periods) and not (plan.timeline and plan.timeline.unit):
        return (
            "In time order, such residuals look like a random walk, and unrelated series then seem "
            "related. " + advice(remedies.differenced())
        )
    in_time_order = "" if plan.timeline else "if the rows are in time order, "
    ar1 = option("errors", "ar1") + ("" if covariance.is_classical else " in place of those errors")
    if lags is None:
        text = "" if covariance.lags is not None else "Newey-West errors need a longer series. "
        text += advice(in_time_order + "use " + ar1)
    elif is_by_period:
        text = advice("use " + driscoll_kraay_call(covariance.columns[0], lags))
    else:
        text = advice(in_time_order + "use " + newey_west_call(lags), "use " + ar1)
    if plan.timeline:
        return text
    if rho < 0:
        text += " If they are not, look for a column that alternates, and add it as a term."
    if first is None and not covariance.columns:
        text += " If they are sorted by a group, cluster on that."
    return text
