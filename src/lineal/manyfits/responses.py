"""Fits several responses to the same terms, from one summary of the rows."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from lineal.design import Plan
from lineal.design.planning import make_plan
from lineal.fitting.combining import summary_problem
from lineal.fitting.options import Options
from lineal.fitting.single import checked_fitter, fit_model, fit_with
from lineal.formula import parse_formula
from lineal.formula.tokens import Tokens
from lineal.kinds.registry import asked_for
from lineal.manyfits.collection import Collection, of_responses
from lineal.manyfits.holders.interface import Holder
from lineal.manyfits.holders.joint_responses import Example, JointResponses
from lineal.manyfits.holders.separate_models import SeparateModels
from lineal.model import Model
from lineal.model.fit_status import OK, status_of
from lineal.model.record import remembered, requiring
from lineal.passes import Feed
from lineal.solvers import Problem, Solver
from lineal.solvers.auto import Auto
from lineal.solvers.penalized.in_float64 import in_float64
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.penalized_solver import Penalized
from lineal.solvers.routing.router import Aim, Route, routes_for, shape_of

_FEW = 16
"""Up to this many responses, each is fitted on its own."""
_MOST_TOGETHER = 512
_IN_A_PART = 192
"""A summary has room for every two responses, so past the first number they go in parts."""
_LEAST_LEFT = 1e-4
"""A residual sum of squares of this share of the total keeps 11 digits in float64."""


def fit_responses(feed: Feed, options: Options, names: Sequence[str] | None = None) -> Collection:
    """A model for each response, under its name. `names` are those of an array's columns."""
    joint = Problem(feed, options.extended)
    names = names or feed.plan.response_names
    holders: list[Holder] = []
    example = None
    done = 0
    for part in _parts(joint):
        own = names[done : done + len(part.plan.responses)]
        if together := _fit_jointly(part, options, own, done, example):
            example = together.example
            holders.append(together)
        else:
            holders.append(SeparateModels(dict(enumerate(_fit_each(part, options, own), done))))
        done += len(own)
    return of_responses(feed.plan.formula, names, holders, feed.row_counts.dropped)


def _parts(joint: Problem) -> list[Problem]:
    """The problem, in parts if one summary of all its responses would be vast."""
    plan = joint.plan
    count = len(plan.responses)
    if not plan.from_arrays or count <= max(_MOST_TOGETHER, plan.n_predictors):
        return [joint]
    runs = np.array_split(np.arange(count), -(-count // max(_IN_A_PART, plan.n_predictors)))
    sizes = list(map(len, runs))
    plans = {size: plan.with_response(*map(str, range(size))) for size in set(sizes)}
    return joint.in_parts([plans[size] for size in sizes])


def _fit_jointly(
    joint: Problem, options: Options, names: Sequence[str], first: int, example: Example | None
) -> JointResponses | None:
    """Many responses of dense arrays by one factorization; None unless they are all easy.

    `first` is the number of the first among all the responses, and `example` that of any earlier
    part.
    """
    plan = joint.plan
    passes = joint.passes
    is_dense_matrix = plan.from_arrays and plan.n_predictors > 0 and passes.nonzeros is None
    is_plain = options.vcov == "iid" and not options.extended
    if len(names) <= _FEW or not is_dense_matrix or not is_plain:
        return None
    alpha = _ridge_alpha(options.solver)
    if alpha is None and not isinstance(options.solver, Auto):
        return None
    aim = Aim.ORDINARY if alpha is None else Aim.RIDGE
    itinerary = routes_for(shape_of(joint, aim)._replace(coefficients_only=True), aim)
    if itinerary.routes[0] is not Route.FLOAT64:
        return None

    summary = joint.summary()
    alphas = None if alpha is None else np.full(len(names), alpha)
    solved = in_float64(summary, alphas, PenaltySpec(), itinerary.reason)
    if solved is None or solved.squares is None:
        return None
    rss, totals = solved.squares
    if not (rss > _LEAST_LEFT * totals).all():
        return None

    # `make_model` outlives the call, so it takes what it needs and leaves the user's arrays.
    selection = remembered(passes.selection, passes.row_counts)
    counts = passes.row_counts
    threads = passes.running.asked
    solver = options.solver

    @cache
    def make_model(index: int) -> Model:
        own = summary.for_response(index, plan.with_response(names[index]))
        return fit_model(summary_problem(own, selection, counts, threads), solver)

    example = example or Example(make_model(0), float(rss[0]))
    if status_of(example.model) != OK:
        return None
    return JointResponses(make_model, first, example, coef=solved.coef, rss=rss)


def _ridge_alpha(solver: Solver) -> float | None:
    """The alpha of a ridge that has a number for it, and no other setting."""
    if not isinstance(solver, Penalized) or solver != Penalized(solver.alpha, PenaltySpec()):
        return None
    return solver.alpha if isinstance(solver.alpha, float) else None


def _fit_each(joint: Problem, options: Options, names: Sequence[str]) -> list[Model]:
    """Each response as `fit` would. They share the joint summary, and so its passes."""
    if joint.plan.from_arrays:
        plans = list(map(joint.plan.with_response, names))
    else:
        plans = list(_formula_plans(joint.plan))
    if any(kind.projects for kind in asked_for(joint.plan, options.solver)):
        fitter = checked_fitter(joint, options.solver, options.vcov)
        return [fit_with(fitter, plan, options.vcov) for plan in plans]
    models = []
    for index, plan in enumerate(plans):
        model = fit_model(joint.for_response(index, plan), options.solver, options.vcov)
        models.append(requiring(model, joint.plan))
    return models


def _formula_plans(joint: Plan) -> Iterator[Plan]:
    """Each response's plan, made from a formula of its own, as it will be again when loaded."""
    response_columns = parse_formula(joint.formula).response_columns
    dot = [name for name in joint.dot if name not in response_columns]
    knots = {spline.name: spline.knots for spline in joint.splines}
    for formula in _one_response_each(joint.formula):
        parsed = parse_formula(formula)
        used = {*joint.predictor_columns, *parsed.response_columns}
        columns = [column for column in joint.columns if column.name in used]
        yield make_plan(parsed.expand(dot), columns, knots, dot, joint.timeline)


def _one_response_each(formula: str) -> list[str]:
    """A formula for each response, in the user's own spelling.

    >>> _one_response_each("a + log(b + 1) ~ x")
    ['a ~ x', 'log(b + 1) ~ x']
    """
    tokens = Tokens(formula, "formula")
    responses = []
    start = 0
    depth = 0
    while True:
        token = tokens.take()
        if token.text == "(":
            depth += 1
        elif token.text == ")":
            depth -= 1
        elif depth == 0 and token.text in ("+", "~"):
            responses.append(formula[start : token.start].strip())
            start = token.end
            if token.text == "~":
                terms = formula[start:].strip()
                return [f"{response} ~ {terms}" for response in responses]
