"""What a fit says, in a few plain sentences for the top of a report."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers.effects import Question, is_zero_one
from lineal.formula import Expression
from lineal.formula.nodes import Call
from lineal.inference import statistics
from lineal.inference.answers.scales import LOG_OF_BASE
from lineal.messages import advice, listing, number, option
from lineal.model import Model
from lineal.model.estimates import estimates
from lineal.passes import Feed
from lineal.plots.fit_plot import is_transformed, response_name

_UNITS = {"date": "day", "text": "day", "datetime": "second", "duration": "second"}
"""What one more of a column is. Text has a slope only as a date."""
_MOST_COLUMNS, _MOST_LEVELS = 5, 3


def headline(model: Model) -> str:
    solution, plan = model.solution, model.plan
    name, r2 = response_name(plan), statistics.r2(solution)
    rows = f"{solution.n:,} row{'s' * (solution.n != 1)}"
    if plan.n_instrumented:
        terms = listing([term.name for term in plan.terms[: plan.n_instrumented]])
        return f"The model uses instruments to estimate how {terms} moves {name}, over {rows}."
    if not plan.terms and not plan.absorbed:
        return f"The model has no predictors: it fits one constant to {name}, over {rows}."
    if plan.offsets:
        name += " less its offset"
    if math.isnan(r2):
        return f"{name} does not vary over the {rows}, so there is nothing to explain."
    if r2 < 0:
        return f"The model predicts {name} worse than a constant would, over {rows}."
    about = "" if plan.has_constant else " (measured about zero, as there is no intercept)"
    if (within := statistics.r2_within(solution)) is not None:
        effects = listing([factor.name for factor in plan.absorbed])
        about = f" with the effects of {effects}"
        about += f", and {_share(within)} of what those leave" if within > 0 else ""
    return f"The model explains {_share(r2)} of the variation in {name}{about}, over {rows}."


def sentences(model: Model, anova: dict[str, list[Any]] | None, feed: Feed) -> Iterator[str]:
    solution, plan = model.solution, model.plan
    exact = solution.rss <= 1e-28 * max(solution.ess, 0)
    if not exact:
        exponent = solution.exponent + solution.coding.basis.weight_exponent // 2
        miss = float(np.ldexp(math.sqrt(solution.rss / solution.n), exponent))
        row = "row" if model.selection.weights is None else "row of weight 1"
        scale = ", on the transformed scale" if is_transformed(plan) else ""
        yield f"It misses a typical {row} by {number(miss, 3)} (root mean square{scale})."
    if _is_chance(model):
        yield (
            f"{response_name(plan)} is always 0 or 1, so the model predicts the chance of a 1, and "
            "can stray outside 0 to 1. The errors of such a response have unequal variances"
        ) + (
            ", so its standard errors should be robust. " + advice("use " + option("vcov", "HC3"))
            if model.covariance.name == "iid"
            else ", which the fit's robust standard errors allow for."
        )
    if plan.n_instrumented and not exact:
        yield from _effects(model, feed, range(len(plan.terms)))
    if exact or anova is None or not plan.terms:
        return
    best = int(np.argmax(anova["sum_sq"][:-1]))
    total = float(statistics.sum_of_squares(solution, solution.ess + solution.rss))
    if len(plan.terms) > 1 and 0 < total < math.inf:
        share = _share(anova["sum_sq"][best] / total)
        name = anova["term"][best]
        yield f"{name} adds the most beyond the other terms: {share} of the variation."
    yield from _effects(model, feed, np.argsort(anova["sum_sq"][:-1], kind="stable")[::-1])
    p = estimates(model).p[int(plan.intercept) :]
    if (tested := int(np.isfinite(p).sum())) > 1:
        clear = int((p < 0.05).sum())
        yield (
            f"{clear:,} of the {tested:,} coefficients{' beside the intercept' * plan.intercept} "
            f"{'differs' if clear == 1 else 'differ'} clearly from zero (p < 0.05)."
        )


def _share(share: float) -> str:
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _is_chance(model: Model) -> bool:
    response = model.plan.responses[0]
    return response.kind == "linear" and is_zero_one(model.solution, response.variable)


def _logarithm(expression: Expression | None) -> tuple[str, float] | None:
    """What the expression is the logarithm of, and the natural logarithm of its base."""
    call = expression and expression.node
    if not isinstance(call, Call) or call.function not in LOG_OF_BASE:
        return None
    inner = Expression.of_node(call.operand)
    name = inner.column or inner.text
    return f"1 + {name}" if call.function == "log1p" else name, LOG_OF_BASE[call.function]


def _response_logarithm(model: Model) -> tuple[str, float] | None:
    response = model.plan.responses[0]
    is_shifted = response.kind in ("linear", "center")
    return _logarithm(model.plan.variables[response.variable].expression) if is_shifted else None


def _change(model: Model, *values: float) -> str:
    """An estimate and its limits, as the change in the response that a reader thinks in."""
    name = response_name(model.plan)
    if logarithm := _response_logarithm(model):
        with np.errstate(over="ignore"):
            shares = 100 * np.expm1(np.array(values) * logarithm[1])
        size, low, high = (f"{number(share, 3)}%" for share in shares)
        return f"a change of {size} in {logarithm[0]} (95% interval {low} to {high})"
    if _is_chance(model):
        size, low, high = (number(100 * value, 3) for value in values)
        size, name = f"{size} percentage points", f"the chance that {name} is 1"
    else:
        size, low, high = (number(value, 4) for value in values)
    return f"a change of {size} in {name} (95% interval {low} to {high})"


def _effects(model: Model, feed: Feed, ranked: Any) -> Iterator[str]:
    """What goes with a change in each of the columns whose terms explain the most."""
    plan, question = model.plan, Question(model, feed)
    terms_of: dict[str, list[int]] = {}
    for t in ranked:
        for name in question.columns_of(plan.terms[t]):
            if name not in question.absorbed:
                terms_of.setdefault(name, []).append(t)
    names = list(terms_of)[:_MOST_COLUMNS]
    logged = {name: _of_logarithm(model, question, terms_of, name) for name in names}
    others = ", other terms being equal" if len(plan.predictor_columns) > 1 else ""
    rows, references, stepped = [], {}, set()
    with suppress(OptionError, UnavailableError):  # too many levels to put in words
        answer = question.effects([name for name in names if not logged[name]])
        rows = answer.frame.drop_nulls("lower").sort(-abs(pl.col("estimate"))).to_dicts()
        references, stepped = answer.references, question.stepped
    units = {column.name: _UNITS.get(column.kind, "unit") for column in plan.columns}
    for name in names:
        if logged[name]:
            yield f"{logged[name]}{others}."
        factors = [factor for t in terms_of[name] for factor in plan.terms[t].factors]
        # Alone in one straight term, or as one category, its effect is the same in every row.
        is_constant = len(factors) == 1 and getattr(factors[0], "name", name) == name
        for row in [row for row in rows if row["column"] == name][:_MOST_LEVELS]:
            if name in references:
                step = f"moving {name} from {references[name]} to {row['level']}"
            elif name in stepped:
                continue
            else:
                step = f"one more {units[name]} of {name}"
            lead = (
                step[0].upper() + step[1:] if is_constant else f"On average over the rows, {step}"
            )
            change = _change(model, row["estimate"], row["lower"], row["upper"])
            yield f"{lead} goes with {change}{others}."


def _of_logarithm(
    model: Model, question: Question, terms_of: dict[str, list[int]], name: str
) -> str | None:
    """The sentence for a column that enters only as its logarithm, in a term of its own."""
    plan, (t, *more) = model.plan, terms_of[name]
    factor: Any = plan.terms[t].factors[0]
    is_alone = (
        not more and len(plan.terms[t].factors) == len(question.averager.users[name].operands) == 1
    )
    if not is_alone or getattr(factor, "kind", None) not in ("linear", "center"):
        return None
    expression = plan.variables[factor.variable].expression
    if not (own := _logarithm(expression)) or question.columns_of(plan.terms[t]) != [name]:
        return None
    values, j = estimates(model), model.solution.coding.spans[t].start
    per_log = np.array([values.coef[j], values.lower[j], values.upper[j]]) / own[1]
    if not np.isfinite(per_log).all():
        return None
    if not (logarithm := _response_logarithm(model)):
        return f"1% more {own[0]} goes with {_change(model, *per_log * math.log(1.01))}"
    size, low, high = (number(value, 3) for value in per_log * logarithm[1])
    return (
        f"1% more {own[0]} goes with a change of about {size}% in {logarithm[0]}: an elasticity "
        f"of {size} (95% interval {low} to {high})"
    )
