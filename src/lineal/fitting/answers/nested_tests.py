"""Classical F tests between nested models: several fits, or one without each of its terms."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from lineal.errors import OptionError, UnavailableError, warn
from lineal.formula import Expression
from lineal.inference import statistics
from lineal.inference.anova import anova
from lineal.inference.answers.nesting import is_nested, same_rows, same_weights
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.solvers import Solution
from lineal.support.messages import advice, option


def term_tests(model: Model, kind: Any) -> dict[str, Any]:
    """The table of `Fit.anova`, whose sums of squares are of this `kind`: type 1, 2 or 3."""
    require(Feature.ANOVA, model.solution)
    table = anova(model.solution, kind, model.covariance)
    if not model.covariance.is_classical and model.plan.terms:
        _warn_of_robust_errors("the fit's", "a term in " + _example_of_test(model))
    return table


def _example_of_test(model: Model) -> str:
    """A call that tests the last term whose coefficients all have errors, if any does."""
    identified = model.estimates.identified
    terms = zip(model.plan.terms, model.solution.coding.spans, strict=True)
    testable = [term.name for term, span in terms if span and identified[span].all()]
    return f"test(), as in test({testable[-1]!r})" if testable else "test()"


def _warn_of_robust_errors(whose: str, what_to_name: str) -> None:
    warn(
        f"These F tests are classical, and ignore {whose} robust errors. "
        + advice("for a robust test, name " + option("test", text=what_to_name))
    )


def nested_tests(models: Sequence[Model]) -> dict[str, Any]:
    """F = (fall in RSS / fall in df) / σ², with the σ² of the last model, as in R."""
    solutions = [model.solution for model in models]
    for solution in solutions:
        statistics.checked_factorization(solution, "F tests")
        require(Feature.ANOVA, solution, "F test against another fit")
    for i, (small, big) in enumerate(itertools.pairwise(models)):
        check_rows(small, big, f"Fits {i + 1} and {i + 2}")
        _check_nesting(small, big)
    if not all(model.covariance.is_classical for model in models):
        _warn_of_robust_errors("the fits'", "the added terms in the larger fit's test()")
    df_resid = list(map(statistics.df_resid, solutions))
    rss = list(map(_rss, solutions))
    variance = rss[-1] / df_resid[-1] if df_resid[-1] > 0 else math.nan
    tests: dict[str, list[Any]] = {name: [None] for name in ("df", "sum_sq", "f", "p")}
    for i in range(1, len(models)):
        df = df_resid[i - 1] - df_resid[i]
        fall = max(rss[i - 1] - rss[i], 0.0) if df else 0.0
        f = statistics.ratio(fall / df, variance) if df else math.nan
        tests["df"].append(df)
        tests["sum_sq"].append(fall)
        tests["f"].append(f)
        tests["p"].append(statistics.f_p_value(f, df, df_resid[-1]))
    formulas = [model.plan.formula for model in models]
    return {"formula": formulas, "df_resid": df_resid, "rss": rss, **tests}


def _rss(solution: Solution) -> float:
    return float(statistics.sum_of_squares(solution, solution.rss))


def check_rows(small: Model, big: Model, which: str) -> None:
    """Refuse two models, which a message calls `which`, unless they used the same rows."""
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
        gappy = sorted(small.row_counts.missing.keys() ^ big.row_counts.missing.keys())
        conditions = [
            f"not is_missing({Expression.of_column(name).text})"
            for name in gappy
            if not name.startswith("(")  # an array, such as "(weights)"
        ]
        remedy = "fit both to the same data, with the same " + option("where")
        if conditions:
            remedy = "fit both with " + option("where", " and ".join(conditions))
        raise UnavailableError(
            f"{which} used different rows ({counts}), and a test between them needs the same. "
            + advice(remedy)
        )


def _is_special_case(small: Model, big: Model) -> bool:
    """Whether `big` can give every prediction that `small` can.

    Each factor with effects must be one of the other's, or a part of one, as a is of a^b.
    """
    theirs = [set(factor.parts) for factor in big.level_effects.factors]
    for factor in small.level_effects.factors:
        if not any(parts.issuperset(factor.parts) for parts in theirs):
            return False
    return is_nested(small.solution, big.solution, has_constant=bool(theirs))


def _check_nesting(small: Model, big: Model) -> None:
    """Refuse two models unless the first is a special case of the second."""
    a, b = small.solution, big.solution
    total = float(statistics.sum_of_squares(b, b.rss + b.ess))
    rounding = 1e-9 * _rss(b) + 1e-14 * total  # by which an equal RSS may seem smaller
    could_be = statistics.df_resid(a) >= statistics.df_resid(b) and _rss(a) >= _rss(b) - rounding
    if could_be and _is_special_case(small, big):
        return
    if not could_be and _is_special_case(big, small):
        raise OptionError(
            f"{big.plan.formula} is nested in {small.plan.formula}, which comes before it. Give "
            "the fits from the smallest to the largest."
        )
    raise UnavailableError(
        f"{small.plan.formula} is not nested in {big.plan.formula}, so no F test compares them. "
        "Compare their aic or their cross-validated errors. If the data makes them nested, as "
        "regions are in states, add the first formula's terms to the second."
    )
