"""What a fit says, in a few plain sentences for the top of a report."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lineal.design import Coded, Numeric, Plan, PlanTerm
from lineal.inference import statistics
from lineal.messages import number
from lineal.model import Model
from lineal.model.estimates import estimates
from lineal.plots.fit_plot import is_transformed, response_name

_STEPS = {"number": "unit", "float32": "unit", "date": "day"}


def headline(model: Model) -> str:
    solution, plan = model.solution, model.plan
    name, r2 = response_name(plan), statistics.r2(solution)
    rows = f"{solution.n:,} row{'s' * (solution.n != 1)}"
    if not plan.terms:
        return f"The model has no predictors: it fits one constant to {name}, over {rows}."
    if plan.offsets:
        name += " less its offset"
    if math.isnan(r2):
        return f"{name} does not vary over the {rows}, so there is nothing to explain."
    if r2 < 0:
        return f"The model predicts {name} worse than a constant would, over {rows}."
    about = "" if plan.intercept else " (measured about zero, as there is no intercept)"
    return f"The model explains {_share(r2)} of the variation in {name}{about}, over {rows}."


def sentences(model: Model, anova: dict[str, list[Any]] | None) -> Iterator[str]:
    solution, plan = model.solution, model.plan
    exact = solution.rss <= 1e-28 * max(solution.ess, 0)
    if not exact:
        exponent = solution.exponent + solution.coding.basis.weight_exponent // 2
        miss = float(np.ldexp(math.sqrt(solution.rss / solution.n), exponent))
        row = "row" if model.selection.weights is None else "row of weight 1"
        scale = ", on the transformed scale" if is_transformed(plan) else ""
        yield f"It misses a typical {row} by {number(miss, 3)} (root mean square{scale})."
    if exact or anova is None or not plan.terms:
        return
    best = int(np.argmax(anova["sum_sq"][:-1]))
    total = float(statistics.sum_of_squares(solution, solution.ess + solution.rss))
    if len(plan.terms) > 1 and 0 < total < math.inf:
        share = _share(anova["sum_sq"][best] / total)
        name = anova["term"][best]
        yield f"{name} adds the most beyond the other terms: {share} of the variation."
    values = estimates(model)
    if step := _step(plan, plan.terms[best]):
        j = solution.coding.spans[best].start
        if np.isfinite(values.lower[j]):
            coef, low, high = (number(v[j], 4) for v in (values.coef, values.lower, values.upper))
            yield (
                f"{step} goes with a change of {coef} in {response_name(plan)} (95% interval {low} "
                f"to {high}){', other terms being equal' if len(plan.terms) > 1 else ''}."
            )
    p = values.p[int(plan.intercept) :]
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


def _step(plan: Plan, term: PlanTerm) -> str | None:
    """What the term's coefficient is the effect of, if its column enters the model nowhere else."""
    factor = term.factors[0]
    if len(term.factors) > 1 or not isinstance(factor, Numeric) or factor.kind != "linear":
        return None
    name = plan.variables[factor.variable].name
    unit = next((_STEPS.get(column.kind) for column in plan.columns if column.name == name), None)
    others = [f for other in plan.terms if other is not term for f in other.factors]
    parts = [
        plan.categories[f.category] if isinstance(f, Coded) else plan.variables[f.variable]
        for f in others
    ]
    parts += [plan.variables[offset] for offset in plan.offsets]
    expressions = [part.expression for part in parts] + [s.expression for s in plan.splines]
    if unit is None or any(e is not None and name in e.columns for e in expressions):
        return None
    return f"One more {unit} of {name}"
