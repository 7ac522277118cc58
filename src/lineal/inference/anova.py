"""Sums of squares and variance inflation for each term, from the summary alone."""

import math
from typing import Any

import numpy as np

from lineal.design import Coded
from lineal.errors import OptionError, UnavailableError
from lineal.inference import statistics
from lineal.inference.answers import type3
from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize
from lineal.linalg.rank import own_floors
from lineal.solvers import Solution


def anova(solution: Solution, kind: int) -> dict[str, list[Any]]:
    """Type 1 adds the terms in order. Type 2 adds each after all that do not contain it."""
    if kind not in (1, 2, 3):
        raise OptionError(f"anova(type={kind!r}) is not known. Choose type=1, 2 or 3.")
    statistics.require_ordinary(solution, "analysis of variance")
    if kind == 3:
        return _table(solution, *type3.sums_of_squares(solution))
    factorization = statistics.checked_factorization(solution, "analysis of variance")
    terms, spans = solution.coding.basis.plan.terms, solution.coding.spans
    parts = [{getattr(f, "name", None) or f[0] for f in term.factors} for term in terms]
    interactions = [i for i, term in enumerate(terms) if len(term.factors) > 1]
    df, sums = [], []
    is_apart, is_replaceable = _roles(solution, factorization)
    for i, span in enumerate(spans):
        relatives = [j for k in interactions if parts[i] < parts[k] for j in spans[k]]
        found, own = factorization, slice(span.start, span.stop)
        if kind == 2 and span and not relatives:
            is_category = all(isinstance(factor, Coded) for factor in terms[i].factors)
            if is_apart[own].all() and (len(span) == 1 or is_category):
                # Wald's form: the effects' projection on the directions that the term alone has.
                shares = np.linalg.qr(factorization.inverse[:, own]).Q.T
                shares = shares @ factorization.effects[factorization.kept]
                df.append(len(span))
                sums.append(float(shares @ shares))
                continue
            if len(span) == 1 and is_replaceable[span.start]:
                df.append(0)
                sums.append(0.0)
                continue
        if kind == 2 and span:
            found = _entered_last(solution, np.array(span), np.array(relatives, dtype=int))
            own = slice(-len(span), None)
        df.append(int(found.kept[own].sum()))
        sums.append(float(found.effects[own] @ found.effects[own]))
    return _table(solution, df, sums)


def _roles(solution: Solution, factorization: Factorization) -> tuple[Array, Array]:
    """The columns that are plainly in no redundancy, and those that others plainly make up."""
    kept, summary = factorization.kept, solution.summary
    if kept.all():
        return kept, ~kept
    assert summary is not None
    floors = abs(factorization.remainders[~kept]) @ (factorization.noise + summary.error_bound)
    floors = np.maximum(floors, own_floors(summary, solution.coding)[~kept])[:, None]
    # How long each redundant column's remainder would be without each kept column.
    lost = abs(factorization.mixes[~kept]) / np.sqrt(np.where(kept, factorization.variances, 1))
    lost *= kept
    return kept & (lost <= floors / 2).all(axis=0), ~kept | (lost > 100 * floors).any(axis=0)


def _table(solution: Solution, df: list[int], sums: list[float]) -> dict[str, list[Any]]:
    terms = solution.coding.basis.plan.terms
    variance, df_resid = statistics.error_variance(solution), statistics.df_resid(solution)
    f = [
        statistics.ratio(s / d, variance) if d else math.nan for s, d in zip(sums, df, strict=True)
    ]
    p = [statistics.f_p_value(value, d, df_resid) for value, d in zip(f, df, strict=True)]
    return {
        "term": [*(term.name for term in terms), "Residuals"],
        "df": [*df, df_resid],
        "sum_sq": statistics.sum_of_squares(solution, np.array([*sums, solution.rss])).tolist(),
        "f": [*f, math.nan],
        "p": [*p, math.nan],
    }


def _entered_last(solution: Solution, columns: Array, without: Array) -> Factorization:
    others = np.setdiff1d(np.arange(solution.coding.size), np.append(columns, without))
    return _refactored(solution, np.append(others, columns))


def _refactored(solution: Solution, columns: Array) -> Factorization:
    assert solution.summary is not None
    return factorize(solution.summary, solution.coding.select(columns))


def vif(solution: Solution) -> dict[str, list[Any]]:
    """The generalised VIF (Fox and Monette 1992), over the columns that were kept.

    It is the determinant of a term's Gram matrix after the intercept, over that after all the other
    columns. Each determinant is a product of squared remainders.
    """
    factorization = statistics.checked_factorization(solution, "variance inflation factors")
    summary, coding = solution.summary, solution.coding
    assert summary is not None
    plan = summary.plan
    if not plan.terms:
        raise UnavailableError("Variance inflation is about terms, and this model has none.")
    first, left_out = np.arange(int(plan.intercept)), np.flatnonzero(~factorization.kept)
    gvif, df = [], []
    for span in coding.spans:
        columns = np.array([j for j in span if factorization.kept[j]], dtype=int)
        df.append(len(columns))
        if not len(columns):
            gvif.append(math.nan)
            continue
        if plan.is_plain and plan.intercept:
            j, gram = span.start, summary.gram()[0]
            alone = np.array([gram[j, j] - gram[0, j] ** 2 / gram[0, 0]])
        else:
            alone = _refactored(solution, np.append(first, columns)).norms[len(first) :]
        if len(columns) == 1:
            last = 1 / (factorization.inverse[:, columns] ** 2).sum(axis=0)
        else:
            last = _entered_last(solution, columns, left_out).norms[-len(columns) :]
        with np.errstate(over="ignore", divide="ignore"):
            gvif.append(float(np.log(alone / last).sum()))
    with np.errstate(over="ignore"):
        return {
            "term": [term.name for term in plan.terms],
            "gvif": np.exp(gvif).tolist(),
            "df": df,
            "gvif_adj": np.exp(np.array(gvif) / (2 * np.maximum(df, 1))).tolist(),
        }
