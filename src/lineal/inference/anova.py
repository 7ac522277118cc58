"""Sums of squares and variance inflation for each term, from the summary alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Coded
from lineal.errors import OptionError, UnavailableError
from lineal.inference import statistics
from lineal.inference.answers import type3
from lineal.inference.covariance import Covariance
from lineal.kernels import Array, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize
from lineal.linalg.rank import own_floors
from lineal.solvers import Solution


class TermSum(NamedTuple):
    """What adding one term takes from the RSS, in solved units."""

    df: int
    sum_sq: float
    columns: Array | None = None
    """A row's z times this gives the orthonormal columns that the term adds."""


def anova(
    solution: Solution, kind: int, covariance: Covariance | None = None
) -> dict[str, list[Any]]:
    """The table of each term's sum of squares and F test, as columns.

    Type 1 adds the terms in order. Type 2 adds each after all that do not contain it, and type 3
    after all the others. The `covariance` matters only if it has its own degrees of freedom.
    """
    if isinstance(kind, bool | np.bool_) or kind not in (1, 2, 3):
        raise OptionError(f"anova(type={kind!r}) is not known. Choose type=1, 2 or 3.")
    factorization = statistics.checked_factorization(solution, "analysis of variance")
    if kind == 1:
        spans = solution.coding.spans
        sums = [_sum_of(factorization, slice(span.start, span.stop)) for span in spans]
    elif kind == 2:
        sums = list(_type2_sums(solution, factorization))
    else:
        sums = [TermSum(*each) for each in type3.sums_of_squares(solution)]
    table = _table(solution, sums)
    if covariance is None or not covariance.has_own_df:
        return table
    table = {name: values[:-1] for name, values in table.items()}
    spans = solution.coding.spans
    df2 = [_own_df(solution, covariance, *pair) for pair in zip(sums, spans, strict=True)]
    return table | {"p": list(map(statistics.f_p_value, table["f"], table["df"], df2)), "df2": df2}


def _own_df(solution: Solution, covariance: Covariance, term: TermSum, span: range) -> float:
    """Those of a term's test, written as one hypothesis for each of its coefficients."""
    factorization = solution.factorization
    summary = solution.summary
    assert factorization is not None and summary is not None
    if not term.df or term.columns is None:
        return math.nan
    images = dd.Sparse.of(dd.promote(term.columns.T)).times(summary.gram())[0]
    directions = (images @ factorization.orthonormal).T
    kept = factorization.kept
    if kept[span.start : span.stop].sum() == term.df > 1:
        contrasts = np.zeros((len(kept), term.df))
        contrasts[kept] = np.linalg.solve(factorization.inverse[:, kept], directions)
        directions = directions @ np.linalg.pinv(contrasts[[j for j in span if kept[j]]])
    return covariance.joint_df(solution, directions)


def _sum_of(factorization: Factorization, columns: slice) -> TermSum:
    """What these columns add to those before them."""
    effects = factorization.effects[columns]
    places = np.cumsum(factorization.kept)[columns][factorization.kept[columns]] - 1
    return TermSum(len(places), float(effects @ effects), factorization.orthonormal[:, places])


def _type2_sums(solution: Solution, factorization: Factorization) -> Iterator[TermSum]:
    """In general a term needs a factorization in which it comes last. Most can do without."""
    terms = solution.coding.basis.plan.terms
    spans = solution.coding.spans
    factors = [
        {each.category if isinstance(each, Coded) else each.name for each in term.factors}
        for term in terms
    ]
    interactions = [i for i, term in enumerate(terms) if len(term.factors) > 1]
    is_apart, is_replaceable = _roles(solution, factorization)
    for term, own_factors, span in zip(terms, factors, spans, strict=True):
        containing = [j for k in interactions if own_factors < factors[k] for j in spans[k]]
        own = slice(span.start, span.stop)
        is_simple = len(span) == 1 or all(isinstance(factor, Coded) for factor in term.factors)
        if not span:
            yield TermSum(0, 0.0)
        elif not containing and is_simple and is_apart[own].all():
            # Wald's form: the effects' projection on the directions that the term alone has.
            directions = np.linalg.qr(factorization.inverse[:, own]).Q
            shares = directions.T @ factorization.effects[factorization.kept]
            yield TermSum(len(span), float(shares @ shares), factorization.orthonormal @ directions)
        elif not containing and len(span) == 1 and is_replaceable[span.start]:
            yield TermSum(0, 0.0)
        else:
            last = _entered_last(solution, np.array(span), without=np.array(containing, dtype=int))
            yield _sum_of(last, slice(-len(span), None))


def _roles(solution: Solution, factorization: Factorization) -> tuple[Array, Array]:
    """The columns that are plainly in no redundancy, and those that others plainly make up."""
    kept = factorization.kept
    summary = solution.summary
    if kept.all():
        return kept, ~kept
    assert summary is not None
    # How long a redundant column's remainder may be, and still count as rounding.
    floors = abs(factorization.remainders[~kept]) @ (factorization.noise + summary.error_bound)
    floors = np.maximum(floors, own_floors(summary, solution.coding)[~kept])[:, None]
    # How long each redundant column's remainder would be without each kept column.
    lost = abs(factorization.mixes[~kept]) / np.sqrt(np.where(kept, factorization.variances, 1))
    lost *= kept
    # Between these margins a column is in doubt, and is neither.
    is_apart = kept & (lost <= floors / 2).all(axis=0)
    is_replaceable = ~kept | (lost > 100 * floors).any(axis=0)
    return is_apart, is_replaceable


def _table(solution: Solution, sums: list[TermSum]) -> dict[str, list[Any]]:
    terms = solution.coding.basis.plan.terms
    variance = statistics.error_variance(solution)
    df_resid = statistics.df_resid(solution)
    f = [statistics.ratio(sum_sq / df, variance) if df else math.nan for df, sum_sq, _ in sums]
    p = [statistics.f_p_value(value, own.df, df_resid) for value, own in zip(f, sums, strict=True)]
    solved = np.array([*(own.sum_sq for own in sums), solution.rss])
    return {
        "term": [*(term.name for term in terms), "Residuals"],
        "df": [*(own.df for own in sums), df_resid],
        "sum_sq": statistics.sum_of_squares(solution, solved).tolist(),
        "f": [*f, math.nan],
        "p": [*p, math.nan],
    }


def _entered_last(solution: Solution, columns: Array, without: Array) -> Factorization:
    """The factorization in which these `columns` come last, and those `without` are left out."""
    others = np.setdiff1d(np.arange(solution.coding.size), np.append(columns, without))
    return _refactored(solution, np.append(others, columns))


def _refactored(solution: Solution, columns: Array) -> Factorization:
    assert solution.summary is not None
    return factorize(solution.summary, solution.coding.select(columns))


def vif(
    solution: Solution, groups: Mapping[str, Sequence[int]] | None = None
) -> dict[str, list[Any]]:
    """The generalised VIF (Fox and Monette 1992), over the columns that were kept.

    It is the determinant of a term's Gram matrix after the intercept, over that after all the other
    columns. Each determinant is a product of squared remainders. Named `groups` of columns may
    stand in the place of the terms.
    """
    factorization = statistics.checked_factorization(solution, "variance inflation factors")
    summary = solution.summary
    coding = solution.coding
    assert summary is not None
    plan = summary.plan
    if not plan.terms:
        raise UnavailableError("Variance inflation is about terms, and this model has none.")
    first = np.arange(int(plan.intercept))
    left_out = np.flatnonzero(~factorization.kept)
    logs = []
    df = []
    names = [term.name for term in plan.terms] if groups is None else list(groups)
    for span in coding.spans if groups is None else groups.values():
        columns = np.array([j for j in span if factorization.kept[j]], dtype=int)
        df.append(len(columns))
        if not len(columns):
            logs.append(math.nan)
            continue
        if plan.is_plain and plan.intercept:
            j = span[0]
            gram = summary.gram()[0]
            alone = np.array([gram[j, j] - gram[0, j] ** 2 / gram[0, 0]])
        else:
            alone = _refactored(solution, np.append(first, columns)).norms[len(first) :]
        if len(columns) == 1:
            last = 1 / (factorization.inverse[:, columns] ** 2).sum(axis=0)
        else:
            last = _entered_last(solution, columns, left_out).norms[-len(columns) :]
        with np.errstate(over="ignore", divide="ignore"):
            logs.append(float(np.log(alone / last).sum()))
    with np.errstate(over="ignore"):
        return {
            "term": names,
            "gvif": np.exp(logs).tolist(),
            "df": df,
            "gvif_adj": np.exp(np.array(logs) / (2 * np.maximum(df, 1))).tolist(),
        }
