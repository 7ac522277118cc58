"""What a fit says, in a few plain sentences for the top of a report."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.errors import LinealError, OptionError, UnavailableError
from lineal.fitting.answers.effects import Question, is_zero_one
from lineal.fitting.answers.importance import importance
from lineal.formula import Expression
from lineal.formula.nodes import Call
from lineal.inference import statistics
from lineal.inference.answers.scales import LOG_OF_BASE
from lineal.kernels import Array
from lineal.kinds import wording_of
from lineal.model import Model
from lineal.model.implied_constant import r2_about_mean
from lineal.passes import Feed
from lineal.plots.fit_plot import is_transformed, response_name
from lineal.plots.scenes import quantile_of
from lineal.solvers.subsets.shapley import Shares
from lineal.support.messages import advice, counted, listing, number, option

_UNITS = {"date": "day", "text": "day", "datetime": "second", "duration": "second"}
"""What one more of a column is. Text has a slope only as a date."""
_MOST_COLUMNS = 5
"""How many columns get a sentence. The table of coefficients has the rest."""
_MOST_LEVELS = 3
"""How many levels of one category get a sentence."""
_NEARLY_LEVEL = 0.8
"""A share over this part of the largest is no clear second: other rows or terms may swap them."""


class _Logarithm(NamedTuple):
    """An expression that is the logarithm of something."""

    of: str
    log_of_base: float
    """The natural logarithm of its base."""


def headline(model: Model) -> str:
    """One sentence on what the model does, and how well."""
    plan = model.plan
    name = response_name(plan)
    rows = counted(model.solution.n, "row")
    effects = model.level_effects
    about_mean = r2_about_mean(model.solution)
    r2 = model.statistics.r2 if about_mean is None else round(about_mean, 12)
    if aims := wording_of(model.estimates).aims:
        return f"The model {aims[-1]} {name}, over {rows}."
    if not plan.terms and not effects.factors:
        return f"The model has no predictors: it fits one constant to {name}, over {rows}."
    if plan.offsets:
        name += " less its offset"
    if math.isnan(r2):
        return f"{name} does not vary over the {rows}, so there is nothing to explain."
    if r2 < 0:
        return f"The model predicts {name} worse than a constant would, over {rows}."
    has_constant = plan.has_constant or about_mean is not None
    about = "" if has_constant else " (measured about zero, as there is no intercept)"
    if (within := effects.r2_within) is not None:
        about = f" with the effects of {listing([factor.name for factor in effects.factors])}"
        about += f", and {_share(within)} of what those leave" if within > 0 else ""
    return f"The model explains {_share(r2)} of the variation in {name}{about}, over {rows}."


def shares_of(model: Model) -> Shares | None:
    """The terms' shares of R², for a fit with an analysis of variance, if they can rank them."""
    if not _can_rank(model):
        return None
    try:
        return importance(model)
    except LinealError:  # The model is too wide, or its terms cannot be taken apart.
        return None


def sentences(
    model: Model, anova: dict[str, list[Any]] | None, shares: Shares | None, feed: Feed
) -> Iterator[str]:
    """What follows the headline. `anova` is of type 2, if the fit has one."""
    is_perfect = statistics.is_perfect(model.solution)
    if not is_perfect and model.statistics.has_f:
        yield from _typical_miss(model)
    if _is_chance(model):
        yield _about_chances(model)
    if is_perfect or not model.estimates.has_errors or not model.plan.terms:
        return
    if anova is None:  # Nothing ranks the terms, so they come in the formula's order.
        yield from _effects(model, feed, range(len(model.plan.terms)))
        return
    sums = np.array(anova["sum_sq"][:-1])
    if shares is not None:
        sums = shares.values
        of = "what the effects leave" if model.plan.absorbed else "the variation"
        yield _leading(
            anova["term"],
            sums,
            alone=f"matters most: its share is {_share(sums.max())} of {of}",
            together=f"have the largest shares of {of}",
        )
    elif _can_rank(model):
        parts = sums / _total(model)
        yield _leading(
            anova["term"],
            parts,
            alone=f"adds the most beyond the other terms: {_share(parts.max())} of the variation",
            together="add the most to the variation explained, each beyond the other terms",
        )
    yield from _effects(model, feed, np.argsort(sums, kind="stable")[::-1])
    yield from _how_many_differ(model)


def _total(model: Model) -> float:
    """The sum of squares that there is to explain."""
    solution = model.solution
    return float(statistics.sum_of_squares(solution, solution.ess + solution.rss))


def _can_rank(model: Model) -> bool:
    """Not where the terms make up the constant, as what each then adds is mostly the mean."""
    if len(model.plan.terms) < 2 or r2_about_mean(model.solution) is not None:
        return False
    return 0 < _total(model) < math.inf


def _leading(names: list[str], shares: Array, alone: str, together: str) -> str:
    """Names the term with the largest share, or all those that are nearly level with it."""
    ranked = np.argsort(-shares, kind="stable")
    close = [t for t in ranked if shares[t] >= _NEARLY_LEVEL * shares[ranked[0]]]
    if len(close) < 2:
        return f"{names[ranked[0]]} {alone}."
    named = listing([f"{names[t]} ({_share(shares[t])})" for t in close])
    return f"{named} {together}. None of them is clearly ahead."


def _typical_miss(model: Model) -> Iterator[str]:
    """√(Σ w e² / Σ w), which does not depend on the weights' unit."""
    solution = model.solution
    if model.selection.weights is None:
        miss = np.ldexp(math.sqrt(solution.rss / solution.n), solution.squares_exponent // 2)
        measure = "root mean square"
    elif solution.summary is not None:
        miss = np.ldexp(math.sqrt(solution.rss / solution.summary.total_weight), solution.exponent)
        measure = "weighted root mean square"
    else:
        return
    scale = ", on the transformed scale" if is_transformed(model.plan) else ""
    yield f"It misses a typical row by {number(float(miss), 3)} ({measure}{scale})."


def _about_chances(model: Model) -> str:
    text = (
        f"{response_name(model.plan)} is always 0 or 1, so the model predicts the chance of a 1, "
        "and can stray outside 0 to 1. The errors of such a response have unequal variances"
    )
    if model.covariance.is_classical:
        remedy = advice("use " + option("vcov", "HC3"))
        return f"{text}, so its standard errors should be robust. " + remedy
    return f"{text}, which the fit's robust standard errors allow for."


def _how_many_differ(model: Model) -> Iterator[str]:
    intercept = model.plan.intercept
    p = model.estimates.p[int(intercept) :]
    tested = int(np.isfinite(p).sum())
    if tested > 1:
        clear = int((p < 0.05).sum())
        which = "coefficients beside the intercept" if intercept else "coefficients"
        verb = "differs" if clear == 1 else "differ"
        yield f"{clear:,} of the {tested:,} {which} {verb} clearly from zero (p < 0.05)."


def _share(share: float) -> str:
    """A percentage that is never rounded to all or nothing."""
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _is_chance(model: Model) -> bool:
    """Whether the response is always 0 or 1, so that a prediction is a probability."""
    response = model.plan.responses[0]
    if not model.statistics.has_f:  # Only a mean of 0s and 1s is a chance.
        return False
    return response.kind == "linear" and is_zero_one(model.solution, response.variable)


def _logarithm(expression: Expression | None) -> _Logarithm | None:
    call = expression and expression.node
    if not isinstance(call, Call) or call.function not in LOG_OF_BASE:
        return None
    inner = Expression.of_node(call.operand)
    name = inner.column or inner.text
    of = f"1 + {name}" if call.function == "log1p" else name
    return _Logarithm(of, LOG_OF_BASE[call.function])


def _response_logarithm(model: Model) -> _Logarithm | None:
    response = model.plan.responses[0]
    is_shifted = response.kind in ("linear", "center")
    return _logarithm(model.plan.variables[response.variable].expression) if is_shifted else None


def _followed(model: Model, response: str) -> str:
    """What the coefficients are changes in: the response, or one quantile of it."""
    q = quantile_of(model.solution)
    if q is None:
        return response
    return f"the median of {response}" if q == 0.5 else f"the {q:g} quantile of {response}"


def _change(model: Model, *values: float) -> str:
    """An estimate and its limits, as the change in the response that a reader thinks in."""
    name = response_name(model.plan)
    if logarithm := _response_logarithm(model):
        name = _followed(model, logarithm.of)
        with np.errstate(over="ignore"):
            shares = 100 * np.expm1(np.array(values) * logarithm.log_of_base)
        size, low, high = (f"{number(share, 3)}%" for share in shares)
        return f"a change of {size} in {name} (95% interval {low} to {high})"
    if _is_chance(model):
        size, low, high = (number(100 * value, 3) for value in values)
        size = f"{size} percentage points"
        name = f"the chance that {name} is 1"
    else:
        size, low, high = (number(value, 4) for value in values)
        name = _followed(model, name)
    return f"a change of {size} in {name} (95% interval {low} to {high})"


def _effects(model: Model, feed: Feed, ranked: Any) -> Iterator[str]:
    """What goes with a change in each of the columns whose terms explain the most."""
    plan = model.plan
    question = Question(model, feed)
    terms_of: dict[str, list[int]] = {}
    for t in ranked:
        for name in question.columns_of(plan.terms[t]):
            if name not in question.grouping_columns:
                terms_of.setdefault(name, []).append(t)
    names = list(terms_of)[:_MOST_COLUMNS]
    logged = {name: _of_logarithm(model, question, terms_of, name) for name in names}
    others = ", other terms being equal" if len(plan.predictor_columns) > 1 else ""
    rows = []
    references = {}
    stepped = set()
    with suppress(OptionError, UnavailableError):  # too many levels to put in words
        answer = question.effects([name for name in names if not logged[name]])
        rows = answer.frame.drop_nulls("lower").sort(-abs(pl.col("estimate"))).to_dicts()
        references = answer.references
        stepped = question.stepped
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
            lead = f"On average over the rows, {step}"
            if is_constant:
                lead = step[0].upper() + step[1:]
            change = _change(model, row["estimate"], row["lower"], row["upper"])
            yield f"{lead} goes with {change}{others}."


def _of_logarithm(
    model: Model, question: Question, terms_of: dict[str, list[int]], name: str
) -> str | None:
    """The sentence for a column that enters only as its logarithm, in a term of its own."""
    plan = model.plan
    (t, *more) = terms_of[name]
    factor: Any = plan.terms[t].factors[0]
    inputs = question.averager.users[name].inputs
    is_alone = not more and len(plan.terms[t].factors) == 1 and len(inputs) == 1
    if not is_alone or getattr(factor, "kind", None) not in ("linear", "center"):
        return None
    expression = plan.variables[factor.variable].expression
    if not (own := _logarithm(expression)) or question.columns_of(plan.terms[t]) != [name]:
        return None
    values = model.estimates.table()
    j = model.solution.coding.spans[t].start
    per_log = np.array([values.coef[j], values.lower[j], values.upper[j]]) / own.log_of_base
    if not np.isfinite(per_log).all():
        return None
    if not (logarithm := _response_logarithm(model)):
        return f"1% more {own.of} goes with {_change(model, *per_log * math.log(1.01))}"
    size, low, high = (number(value, 3) for value in per_log * logarithm.log_of_base)
    response = _followed(model, logarithm.of)
    return (
        f"1% more {own.of} goes with a change of about {size}% in {response}: an elasticity "
        f"of {size} (95% interval {low} to {high})"
    )
