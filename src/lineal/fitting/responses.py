"""Fits several responses from one summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lineal.design import Plan, Rows
from lineal.design.planning import make_plan
from lineal.fitting.options import Options
from lineal.fitting.single import fit_model
from lineal.formula import parse_formula
from lineal.formula.tokens import Tokens
from lineal.model import Model
from lineal.model.record import requiring
from lineal.passes import Feed
from lineal.solvers import Problem


def fit_responses(
    feed: Feed, options: Options, names: Sequence[str] | None = None
) -> dict[str, Model]:
    """A model for each response, under its name. `names` are those of an array's columns."""
    joint, models = Problem(feed, options.extended), {}
    plans = _formula_plans(feed.plan)
    if feed.plan.from_arrays:
        plans = map(feed.plan.with_response, names or [y.name for y in feed.plan.responses])
    if feed.plan.is_panel:
        from lineal.fitting import panels

        shared = panels.open_joint(joint, options.solver, options.vcov)
        return {p.responses[0].name: panels.fit_panel(shared, p, options.vcov) for p in plans}
    for index, plan in enumerate(plans):
        model = fit_model(one_response(joint, index, plan), options.solver, options.vcov)
        models[plan.responses[0].name] = model if plan.from_arrays else requiring(model, feed.plan)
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
