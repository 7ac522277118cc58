"""Fits several responses from one summary."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from lineal.design import Plan
from lineal.design.planning import make_plan
from lineal.fitting.combining import summary_problem
from lineal.fitting.options import Options
from lineal.fitting.single import fit_model
from lineal.formula import parse_formula
from lineal.formula.tokens import Tokens
from lineal.model import Model
from lineal.model.collection import OK, Collection, Together, of_responses, status_of
from lineal.model.record import remembered, requiring
from lineal.passes import Feed
from lineal.solvers import Problem
from lineal.solvers.auto import Auto
from lineal.solvers.penalized.in_float64 import in_float64
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.penalized_solver import Penalized
from lineal.solvers.routing.router import Aim, Route, routes_for, shape_of

_FEW = 16
"""Up to this many responses, each is fitted on its own."""
_LEAST_LEFT = 1e-4
"""A residual sum of squares of this share of the total keeps 11 digits in float64."""


def fit_responses(feed: Feed, options: Options, names: Sequence[str] | None = None) -> Collection:
    """A model for each response, under its name. `names` are those of an array's columns."""
    joint, names = Problem(feed, options.extended), names or [y.name for y in feed.plan.responses]
    models = _together(joint, options, names) or dict(enumerate(_each(joint, options, names)))
    return of_responses(feed.plan.formula, names, models, feed.row_counts.dropped)


def _together(joint: Problem, options: Options, names: Sequence[str]) -> Together | None:
    """For many responses of arrays whose least squares or ridge is easy: by one factorization."""
    plan, passes, solver = joint.plan, joint.passes, options.solver
    is_plain = options.vcov == "iid" and not options.extended and passes.nonzeros is None
    if not (plan.from_arrays and is_plain and len(names) > _FEW and plan.n_predictors):
        return None
    if isinstance(solver, Auto):
        aim, alphas = Aim.ORDINARY, None
    elif isinstance(solver, Penalized) and solver == Penalized(solver.alpha, PenaltySpec()):
        if not isinstance(solver.alpha, float):
            return None
        aim, alphas = Aim.RIDGE, np.full(len(names), solver.alpha)
    else:
        return None
    itinerary = routes_for(shape_of(joint, aim)._replace(coefficients_only=True), aim)
    if itinerary.routes[0] is not Route.FLOAT64:
        return None
    summary = joint.summary()
    solved = in_float64(summary, alphas, PenaltySpec(), itinerary.reason)
    if solved is None or solved.squares is None:
        return None
    rss, totals = solved.squares
    if not (rss > _LEAST_LEFT * totals).all():
        return None
    selection = remembered(passes.selection, passes.row_counts)
    counts, threads = passes.row_counts, passes.running.asked

    def model(index: int) -> Model:
        own = summary.for_response(index, plan.with_response(names[index]))
        return fit_model(summary_problem(own, selection, counts, threads), solver)

    together = Together(cache(model), solved.coef, np.sqrt(rss / rss[0]))
    return together if status_of(together[0]) == OK else None


def _each(joint: Problem, options: Options, names: Sequence[str]) -> list[Model]:
    feed, models = joint.passes, []
    plans = _formula_plans(feed.plan)
    if feed.plan.from_arrays:
        plans = map(feed.plan.with_response, names)
    if feed.plan.is_panel:
        from lineal.fitting import panels

        shared = panels.open_joint(joint, options.solver, options.vcov)
        return [panels.fit_panel(shared, plan, options.vcov) for plan in plans]
    for index, plan in enumerate(plans):
        model = fit_model(joint.for_response(index, plan), options.solver, options.vcov)
        models.append(model if plan.from_arrays else requiring(model, feed.plan))
    return models


def _formula_plans(joint: Plan) -> Iterator[Plan]:
    """Each is made from a formula of its own, as it will be again when it is loaded."""
    responses = parse_formula(joint.formula).response_columns
    dot = [name for name in joint.dot if name not in responses]
    knots = {spline.name: spline.knots for spline in joint.splines}
    for text in _split(joint.formula):
        parsed = parse_formula(text)
        used = {*joint.predictor_columns, *parsed.response_columns}
        columns = [column for column in joint.columns if column.name in used]
        yield make_plan(parsed.expand(dot), columns, knots, dot)


def _split(formula: str) -> list[str]:
    """``a + log(b + 1) ~ x`` as ``a ~ x`` and ``log(b + 1) ~ x``."""
    tokens, depth, start, lefts = Tokens(formula, "formula"), 0, 0, []
    while True:
        token = tokens.take()
        depth += (token.text == "(") - (token.text == ")")
        if not depth and token.text in ("+", "~"):
            lefts.append(formula[start : token.start].strip())
            start = token.end
            if token.text == "~":
                return [f"{left} ~ {formula[start:].strip()}" for left in lefts]
