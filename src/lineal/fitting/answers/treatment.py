"""The answers of an event study: average effects on the treated, and the test of pre-trends."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Coded
from lineal.errors import UnavailableError
from lineal.fitting.options import one_of
from lineal.formula.staggering import spell_period
from lineal.inference import Estimates, statistics
from lineal.inference.answers.delta_method import tested
from lineal.inference.wald import SINGULAR, WaldTest
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.event_terms import CohortTerm, cohort_term, event_terms
from lineal.support.messages import counted, listing

_PLAINLY_WEIGHTED = ("absorbed", "instrumented")
"""The kinds of fit whose summary keeps each row's own weight, which the cells' shares come from."""


class _Averages(NamedTuple):
    """Some averages of coefficients."""

    values: Array
    """Each one's estimate."""
    directions: Array
    """A column for each: its direction in q."""


def average_effects(model: Model, by: str | None, level: float) -> pl.DataFrame:
    """Σ Wₖ bₖ / Σ Wₖ over cells k, where Wₖ is the weight of a cell's rows (Sun and Abraham 2021).

    By period it takes every cell, and otherwise those from treatment on. The errors take the
    weights as fixed.
    """
    one_of("by", by, (None, "period", "cohort"))
    term = cohort_term(model.solution.coding)
    if term is None:
        raise UnavailableError(
            "The average effect on the treated needs a term such as sunab(adopted, year), where "
            "adopted is the period in which the row's unit was first treated. This fit has none."
        )
    is_treated = term.relatives >= 0
    if by == "period":
        levels = np.unique(term.relatives)
        members = term.relatives == levels[:, None]
    elif not is_treated.any():
        raise UnavailableError(f"No row of {term.name} is treated, so there is no effect.")
    elif by == "cohort":
        levels = np.unique(term.cohorts[is_treated])
        members = (term.cohorts == levels[:, None]) & is_treated
    else:
        levels = None
        members = is_treated[None, :]

    estimates = model.estimates
    values, directions = _cell_averages(model, term, members)
    se = estimates.errors_along(directions)
    figures = tested(values, se, estimates.df_along(directions), level)
    return pl.DataFrame({"level": _level_column(levels), **figures})


def pretrends(model: Model) -> WaldTest:
    """The joint test of the periods before treatment, or of the levels before the reference."""
    term = cohort_term(model.solution.coding)
    if term is None:
        return _joint_test(model.estimates, _earlier_levels(model))
    before = np.unique(term.relatives[term.relatives < 0])
    if not len(before):
        raise UnavailableError(
            f"{term.name} has no period before treatment but its reference, so there is no "
            "trend to test."
        )
    members = term.relatives == before[:, None]
    return _joint_test(model.estimates, _cell_averages(model, term, members))


def _level_column(levels: Array | None) -> pl.Series:
    """Integers where the periods are whole, and one null for the overall effect."""
    if levels is None:
        return pl.Series([None], dtype=pl.Int64)
    are_whole = (levels % 1 == 0).all()
    return pl.Series(levels.astype(np.int64) if are_whole else levels)


def _cell_averages(model: Model, term: CohortTerm, members: Array) -> _Averages:
    """For each row of `members`, the weighted average of the cells that it marks."""
    solution = model.solution
    is_estimable = _estimable(model)[term.columns]
    if any(kind.name not in _PLAINLY_WEIGHTED for kind in solution.kinds):
        raise UnavailableError(
            f"The cells of {term.name} are averaged only in a fit by least squares, with or "
            "without absorbed effects and instruments."
        )
    if (term.cohorts > term.staggering.last).any():
        raise UnavailableError(
            f"Rows that were added to the fit show the treatment of a cohort that {term.name} "
            "had taken for never treated. Fit all the rows afresh."
        )
    if (lacking := members.any(axis=0) & ~is_estimable).any():
        cohorts = np.unique(term.cohorts[lacking])
        raise UnavailableError(
            f"{term.name} has {counted(int(lacking.sum()), 'cell')} that cannot be told from the "
            f"other terms and effects, in the cohort{'s' if len(cohorts) > 1 else ''} "
            f"{listing(list(map(spell_period, cohorts)))}, so any average would be arbitrary. "
            "Each cohort needs rows at the reference period, each period needs units that are "
            "never treated, and no other term may mark the treatment."
        )
    assert solution.summary is not None
    # An indicator's squared norm is the weight of its rows.
    weights = solution.summary.raw_norms[solution.coding.leads[term.columns]] ** 2
    shares = members * weights
    shares /= shares.sum(axis=1, keepdims=True)
    return _averages(model.estimates, term.columns, shares)


def _estimable(model: Model) -> Array:
    """Which coefficients no redundancy touches. Any other depends on which term was left out."""
    factorization = statistics.checked_factorization(model.solution, "tests of treatment effects")
    if factorization.rank == len(factorization.kept):
        return factorization.kept
    return factorization.kept & factorization.estimable


def _averages(estimates: Estimates, columns: Array, shares: Array) -> _Averages:
    contrasts = np.zeros((len(shares), len(estimates.values)))
    contrasts[:, columns] = shares
    return _Averages(
        values=contrasts @ np.nan_to_num(estimates.values),
        directions=np.column_stack([estimates.direction_of(each) for each in contrasts]),
    )


def _earlier_levels(model: Model) -> _Averages:
    """The coefficients of the one ``i()`` term that has levels before its reference."""
    coding = model.solution.coding
    found = {
        model.plan.terms[t].name: columns
        for t, factor in event_terms(coding).items()
        if len(columns := _columns_before_reference(model, t, factor))
    }
    if not found:
        raise UnavailableError(
            "The test of pre-trends needs sunab(adopted, year), or a term such as i(period, "
            "treated, reference=-1) with numbers, dates or ordered levels, some of them before "
            "the reference. This fit has neither."
        )
    if len(found) > 1:
        raise UnavailableError(
            f"{listing(list(found))} each have levels before their reference, so it is not clear "
            "which is the event. Name the coefficients in test()."
        )
    [columns] = found.values()
    if len(lacking := columns[~_estimable(model)[columns]]):
        raise UnavailableError(
            f"{listing([coding.names[j] for j in lacking])} cannot be told from the other terms "
            "and effects, so the trend cannot be tested. Without units that are never treated, "
            "an event study needs a second reference."
        )
    return _averages(model.estimates, columns, np.eye(len(columns)))


def _columns_before_reference(model: Model, t: int, factor: Coded) -> Array:
    """Of several references the latest counts, but not a code for never, beyond every period."""
    coding = model.solution.coding
    category = model.plan.categories[factor.category]
    term = model.plan.terms[t]
    columns = np.array(coding.spans[t])
    if not (category.by_value or category.order):  # The alphabet says nothing of time.
        return columns[:0]
    # Positions among the levels: of each coefficient, and of the levels that have none.
    estimated = np.array([parts[0][1] for parts in coding.parts(term)])
    everything = np.arange(len(coding.basis.levels[factor.category]))
    references = np.setdiff1d(everything, estimated)
    if not len(references):
        return columns[:0]
    followed = references[references < estimated.max()]
    reference = followed.max() if len(followed) else references.min()
    return columns[estimated < reference]


def _joint_test(estimates: Estimates, averages: _Averages) -> WaldTest:
    """F = tᵀ R⁻¹ t / k, for k averages with the statistics t and the correlations R."""
    values, directions = averages
    count = len(values)
    se = estimates.errors_along(directions)
    df2 = estimates.joint_df(directions)
    if df2 <= 0 or not (se > 0).all():
        return WaldTest(math.nan, count, df2, math.nan, estimate=values, se=se)
    correlations = estimates.correlation_along(directions)
    sizes = np.linalg.eigvalsh(correlations)
    if sizes[0] <= SINGULAR * sizes[-1]:
        raise UnavailableError(
            f"The fit's robust covariance is singular for the {count} periods before treatment, "
            "as with too few clusters. Fit fewer periods, or choose another kind of standard error."
        )
    t = values / se
    f = float(t @ np.linalg.solve(correlations, t)) / count
    return WaldTest(f, count, df2, statistics.f_p_value(f, count, df2), estimate=values, se=se)
