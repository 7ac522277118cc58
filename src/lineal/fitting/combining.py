"""Makes one model from several, or from one and more rows, by adding their summaries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from lineal.design import Plan, RowCounts, Selection
from lineal.errors import UnavailableError
from lineal.fitting.options import read_running
from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.single import fit_model
from lineal.linalg.precision import summarize_for_good
from lineal.messages import advice, option
from lineal.model import Model
from lineal.moments import Summary, merge
from lineal.passes import NoRowsError, PastRows
from lineal.solvers import Problem
from lineal.solvers.choice import solver_for_merged


def update(model: Model, data: Any, weights: Any) -> Model:
    """The model of the old rows and the new together."""
    summary, solver = summary_of(model), solver_for_merged([model.solution])
    if model.plan.absorbed:
        from lineal.fitting.panel_combining import update_panel

        return update_panel(model, data, weights)
    with open_fitted_rows(model, data, weights, joint=True) as feed, suppress(NoRowsError):
        summary = merge(summary, summarize_for_good(feed))
    counts = model.row_counts + feed.row_counts
    return fit_model(summary_problem(summary, model.selection, counts, model.threads), solver)


def summary_problem(
    summary: Summary,
    selection: Selection,
    counts: RowCounts,
    threads: int | None,
    extended: bool = False,
) -> Problem:
    """The problem of rows that are gone, and have left only this summary."""
    rows = PastRows(summary.plan, selection, read_running(threads), counts)
    return Problem(rows, extended, lambda _: summary)


def merge_models(models: Sequence[Model]) -> Model:
    """The model of all these models' rows. It keeps their `where` only if all have the same."""
    summaries = list(map(summary_of, models))
    for number, other in enumerate(models[1:], 2):
        _check_alike(models[0], other, number)
    solver = solver_for_merged([model.solution for model in models])
    plan = max((model.joint_plan for model in models), key=lambda plan: plan.precisions.sum())
    selection = models[0].selection
    if any(model.selection.where != selection.where for model in models):
        selection = replace(selection, where=None)
    counts = sum((model.row_counts for model in models), RowCounts())
    threads = min((model.threads for model in models if model.threads), default=None)
    if plan.absorbed:
        from lineal.fitting.panel_combining import merge_panels

        return merge_panels(models, PastRows(plan, selection, read_running(threads), counts))
    summary = reduce(merge, (replace(s, basis=replace(s.basis, plan=plan)) for s in summaries))
    return fit_model(summary_problem(summary, selection, counts, threads), solver)


def summary_of(model: Model) -> Summary:
    """The model's summary, if more rows can be added to it."""
    summary, plan = model.solution.summary, model.plan
    if len(plan.absorbed) + bool(plan.n_instrumented) > 1:
        raise UnavailableError(
            "New rows would change the absorbed effects of the old ones, which are not kept. "
            "Only a fit with one absorbed factor and no instruments can take more. Fit all again."
        )
    if model.instrumented is not None:
        summary = model.instrumented.summary
    if summary is None or not summary.crossed:
        raise UnavailableError(
            f"A fit by {model.solution.info.name} keeps no summary to add rows to. "
            + advice("fit all the rows again", "fit each part with " + option("solver", "normal"))
        )
    if model.covariance.name != "iid":
        raise UnavailableError(
            "Robust errors need the old rows, which a fit does not keep. Update or merge "
            'fit.with_vcov("iid"), then call with_vcov(vcov, data) with all the rows.'
        )
    return summary


def _check_alike(first: Model, other: Model, number: int) -> None:
    a, b = first.joint_plan, other.joint_plan
    if _shape(a) != _shape(b):
        cause, remedy = f"{a.formula!r} and {b.formula!r} have different terms", "one formula"
        if a.formula == b.formula:
            cause, remedy = "their columns differ in name, order or type", "the same columns"
    elif a.splines != b.splines:
        cause = "their spline knots, or the ends of their ranges, differ"
        remedy = "poly(), or fit all the rows at once, or update one fit with the others' rows"
    elif (first.selection.weights, first.selection.frequency) != (
        other.selection.weights,
        other.selection.frequency,
    ):
        cause, remedy = "they are weighted differently", "the same weights and repeat counts"
    else:
        return
    raise UnavailableError(
        f"Fits 1 and {number} cannot be merged: {cause}. Fit each with {remedy}."
    )


def _shape(plan: Plan) -> tuple[Any, ...]:
    """What two plans must share for their summaries to be added."""
    variables = [variable.name for variable in plan.variables]
    categories = [
        (category.name, category.reference, category.omitted) for category in plan.categories
    ]
    times = {c.name: c.kind for c in plan.columns if c.kind in ("date", "datetime", "duration")}
    return (
        plan.from_arrays,
        plan.intercept,
        plan.terms,
        plan.responses,
        plan.offsets,
        variables,
        categories,
        times,
        plan.absorbed,
        plan.structural and plan.structural.terms,
        plan.n_instrumented,
    )
