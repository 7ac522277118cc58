"""F tests between nested models."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from lineal.errors import OptionError, UnavailableError, warn
from lineal.formula import Expression
from lineal.inference import statistics
from lineal.inference.answers.nesting import is_nested, same_rows, same_weights
from lineal.messages import advice, option
from lineal.model import Model


def nested_tests(models: Sequence[Model]) -> dict[str, Any]:
    """F = (fall in RSS / fall in df) / σ², with the σ² of the last model, as in R."""
    solutions = [model.solution for model in models]
    for solution in solutions:
        statistics.checked_factorization(solution, "F tests")
        statistics.require_ordinary(solution, "F test against another fit")
    absorbed = [{frozenset(each.parts) for each in model.plan.absorbed} for model in models]
    for i, (small, big) in enumerate(itertools.pairwise(models)):
        _check_rows(small, big, f"Fits {i + 1} and {i + 2}")
        _check_nesting(small, big, absorbed[i], absorbed[i + 1])
    if any(model.covariance.name != "iid" for model in models):
        warn(
            "These F tests are classical, and ignore the fits' robust errors. For a robust test, "
            "name the added terms in the larger fit's test()."
        )
    df_resid = list(map(statistics.df_resid, solutions))
    rss = [float(statistics.sum_of_squares(solution, solution.rss)) for solution in solutions]
    variance = rss[-1] / df_resid[-1] if df_resid[-1] > 0 else math.nan
    df = [a - b for a, b in itertools.pairwise(df_resid)]
    falls = [
        max(a - b, 0.0) if d else 0.0 for d, (a, b) in zip(df, itertools.pairwise(rss), strict=True)
    ]
    f = [
        statistics.ratio(s / d, variance) if d else math.nan for s, d in zip(falls, df, strict=True)
    ]
    p = [statistics.f_p_value(value, d, df_resid[-1]) for value, d in zip(f, df, strict=True)]
    return {
        "formula": [model.plan.formula for model in models],
        "df_resid": df_resid,
        "rss": rss,
        "df": [None, *df],
        "sum_sq": [None, *falls],
        "f": [None, *f],
        "p": [None, *p],
    }


def _check_rows(small: Model, big: Model, which: str) -> None:
    a, b = small.solution, big.solution
    names = [model.plan.responses[0].name for model in (small, big)]
    if names[0] != names[1] and not (small.plan.from_arrays or big.plan.from_arrays):
        raise UnavailableError(
            f"{which} have different responses, {names[0]} and {names[1]}, so they are not nested. "
            "Fit both to one response."
        )
    if a.n == b.n and not same_weights(a, b):
        raise UnavailableError(
            f"{which} have different weights, or used different rows. Give both the same."
        )
    if not same_rows(a, b):
        counts = f"{a.n:,} and {b.n:,}" if a.n != b.n else f"{a.n:,} each, with different values"
        gaps = [
            f"not is_missing({column.text})"
            for name in sorted(small.row_counts.missing.keys() ^ big.row_counts.missing.keys())
            if not name.startswith("(") and (column := Expression.of_column(name))
        ]
        raise UnavailableError(
            f"{which} used different rows ({counts}), and an F test needs the same. "
            + advice(
                "fit both with " + option("where", " and ".join(gaps))
                if gaps
                else "fit both to the same data, with the same " + option("where")
            )
        )


def _is_coarser(inner: set[Any], outer: set[Any]) -> bool:
    """Whether each absorbed factor is one of the others, or a part of one, as a is of a^b."""
    return all(any(parts <= theirs for theirs in outer) for parts in inner)


def _check_nesting(small: Model, big: Model, inner: set[Any], outer: set[Any]) -> None:
    a, b = small.solution, big.solution
    rss = [float(statistics.sum_of_squares(each, each.rss)) for each in (a, b)]
    slack = 1e-9 * rss[1] + 1e-14 * float(statistics.sum_of_squares(b, b.rss + b.ess))
    could_be = statistics.df_resid(a) >= statistics.df_resid(b) and rss[0] >= rss[1] - slack
    if could_be and _is_coarser(inner, outer) and is_nested(a, b, bool(outer)):
        return
    if not could_be and _is_coarser(outer, inner) and is_nested(b, a, bool(inner)):
        raise OptionError(
            f"{big.plan.formula} is nested in {small.plan.formula}, which comes before it. Give "
            "the fits from the smallest to the largest."
        )
    raise UnavailableError(
        f"{small.plan.formula} is not nested in {big.plan.formula}, so no F test compares them. "
        "Compare their aic or their cross-validated errors. If the data makes them nested, as "
        "regions are in states, add the first formula's terms to the second."
    )
