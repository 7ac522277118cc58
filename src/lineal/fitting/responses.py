"""Fits several responses from one summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from lineal.design import MAX_COLUMNS, Plan, Rows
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
from lineal.solvers.penalized.by_gram import ByGram
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.solver import Penalized

_FEW = 16


def fit_responses(feed: Feed, options: Options, names: Sequence[str] | None = None) -> Collection:
    """A model for each response, under its name. `names` are those of an array's columns."""
    joint, names = Problem(feed, options.extended), names or [y.name for y in feed.plan.responses]
    models = _together(joint, options, names) or dict(enumerate(_each(joint, options, names)))
    return of_responses(feed.plan.formula, names, models, feed.row_counts.dropped)


def _together(joint: Problem, options: Options, names: Sequence[str]) -> Together | None:
    """For many responses of arrays whose least squares or ridge is easy: by one factorization."""
    plan, passes, solver = joint.plan, joint.passes, options.solver
    alpha = 0.0 if isinstance(solver, Auto) else None
    if isinstance(solver, Penalized) and (solver.spec, solver.solver) == (PenaltySpec(), "auto"):
        alpha = solver.alpha if isinstance(solver.alpha, float) else None
    is_plain = options.vcov == "iid" and not options.extended and passes.nonzeros is None
    is_tall = plan.n_predictors <= MAX_COLUMNS and plan.n_predictors < (passes.n_rows or 0)
    if not (plan.from_arrays and is_plain and is_tall and len(names) > _FEW and plan.n_predictors):
        return None
    if alpha is None or (found := ByGram(joint, PenaltySpec()).if_easy(alpha)) is None:
        return None
    summary, coef, squares = found
    rows = remembered(passes.selection, passes.row_counts), passes.row_counts, passes.running.asked

    def model(index: int) -> Model:
        own = summary.for_response(index, plan.with_response(names[index]))
        return fit_model(summary_problem(own, *rows), options.solver)

    together = Together(cache(model), coef, np.sqrt(squares / squares[0]))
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
        model = fit_model(one_response(joint, index, plan), options.solver, options.vcov)
        models.append(model if plan.from_arrays else requiring(model, feed.plan))
    return models


def one_response(joint: Problem, index: int, plan: Plan) -> Problem:
    """One response's problem. It shares the joint summary, so that each pass serves them all."""
    narrow = partial(_narrowed, index, len(joint.plan.responses), plan.from_arrays)
    return Problem(
        joint.passes.mapped(narrow, plan),
        joint.extended,
        lambda extended: joint.summary(extended).for_response(index, plan),
    )


def _narrowed(index: int, count: int, from_arrays: bool, rows: Rows) -> Rows:
    if from_arrays:
        matrix, responses = rows.values
        return replace(rows, values=(matrix, responses.reshape(rows.count, -1)[:, index]))
    return replace(rows, values=(*rows.values[:-count], rows.values[index - count]))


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
