"""Makes one model from several, or from one and more rows, by adding their totals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from lineal.design import Plan, RowCounts, Selection
from lineal.design.timeline import evaluated
from lineal.errors import UnavailableError
from lineal.fitting.options import read_running
from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.single import fit_with
from lineal.kinds import Feature, require
from lineal.kinds.base import KeptTotals
from lineal.kinds.ordinary import SummaryTotals
from lineal.kinds.registry import model_plan
from lineal.model import Model
from lineal.model.subsets import SEARCH_CAUTION
from lineal.moments import Summary
from lineal.passes import NoRowsError, PastRows
from lineal.solvers import Problem
from lineal.solvers.choice import solver_for_merged
from lineal.support.messages import Note, advice, option


def update(model: Model, data: Any, weights: Any) -> Model:
    """The model of the old rows and the new together."""
    _require_addable(model)
    expressions = (*model.reading_plan.expressions, *model.selection.expressions())
    if any(expression.counts_rows for expression in expressions):
        raise UnavailableError(
            "This fit uses row(), which would count the new rows from 1 again. Fit all the rows "
            "together, or fit the new ones apart and merge the fits."
        )
    solver = solver_for_merged([model.solution])
    totals = _totals(model)
    feed = open_fitted_rows(model, data, weights, replay=totals.rereads, to_refit=True)
    with feed, suppress(NoRowsError):
        totals = totals.plus_rows(feed)
    counts = model.row_counts + feed.row_counts
    rows = PastRows(totals.plan, model.selection, read_running(model.threads), counts)
    return _with_search_caution(fit_with(totals.fitter(rows, solver), totals.plan), [model])


def _with_search_caution(whole: Model, parts: Sequence[Model]) -> Model:
    """The model, with a note if the terms of any of its parts were chosen by a search."""
    if not any(SEARCH_CAUTION in note.text for part in parts for note in part.solution.notes):
        return whole
    note = Note(f"A search on some of these rows chose the terms. {SEARCH_CAUTION}")
    return replace(whole, solution=replace(whole.solution, notes=(*whole.solution.notes, note)))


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
    """The model of all these models' rows."""
    for model in models:
        _require_addable(model)
    for number, other in enumerate(models[1:], 2):
        _require_alike(models[0], other, number)
    solver = solver_for_merged([model.solution for model in models])
    # If any part's column was float32, the whole has only that precision.
    plan = max((model.reading_plan for model in models), key=lambda plan: plan.precisions.sum())
    parts = [_totals(model).with_plan(plan) for model in models]
    totals = reduce(lambda total, part: total.plus(part), parts)
    counts = sum((model.row_counts for model in models), RowCounts())
    threads = min((model.threads for model in models if model.threads), default=None)
    rows = PastRows(totals.plan, _shared_selection(models), read_running(threads), counts)
    return _with_search_caution(fit_with(totals.fitter(rows, solver), totals.plan), models)


def _shared_selection(models: Sequence[Model]) -> Selection:
    """The first model's, without any rule for leaving rows out that the others do not share."""
    selection = models[0].selection
    if any(model.selection.where != selection.where for model in models):
        selection = replace(selection, where=None)
    if any(model.selection.singletons != selection.singletons for model in models):
        selection = replace(selection, singletons="keep")
    return selection


def summary_of(model: Model) -> Summary:
    """The summary of an ordinary or penalised model, if more rows can be added to it."""
    _require_addable(model)
    assert model.solution.summary is not None
    return model.solution.summary


def _totals(model: Model) -> KeptTotals:
    """Those of the model's outermost kind that has its own, or else its summary."""
    solution = model.solution
    for kind in reversed(solution.kinds):
        if (totals := kind.totals(solution)) is not None:
            return totals
    return SummaryTotals(summary_of(model))


def _require_addable(model: Model) -> None:
    """Refuse a model whose kind, solver or covariance has no way to take more rows."""
    require(Feature.UPDATE, model.solution)
    expressions = (*evaluated(model.reading_plan, True), *model.selection.expressions())
    if any(each.shifted_reads for each in expressions):
        raise UnavailableError(
            "A fit with lags cannot take more rows, since their lags may lie among the old ones, "
            "which it does not keep. Fit all the rows again."
        )
    summary = model.solution.summary
    if summary is None or not summary.crossed:
        raise UnavailableError(
            f"A fit by {model.solution.info.name} keeps no summary to add rows to. "
            + advice("fit all the rows again", "fit each part with " + option("solver", "normal"))
        )
    if not model.covariance.is_classical:
        raise UnavailableError(
            "Robust errors need the old rows, which a fit does not keep. Update or merge "
            'fit.with_vcov("iid"), then call with_vcov(vcov, data) with all the rows.'
        )


def _require_alike(first: Model, other: Model, number: int) -> None:
    """Refuse to merge `other`, which is that `number` in the list, unless it is the same model."""
    a, b = first.reading_plan, other.reading_plan
    ours, theirs = first.selection, other.selection
    if _shape(a) != _shape(b):
        if a.formula == b.formula:
            cause, remedy = "their columns differ in name, order or type", "the same columns"
        else:
            cause, remedy = f"{a.formula!r} and {b.formula!r} have different terms", "one formula"
    elif a.splines != b.splines:
        cause = "their spline knots, or the ends of their ranges, differ"
        remedy = "poly(), or fit all the rows at once, or update one fit with the others' rows"
    elif ours.weights != theirs.weights or ours.frequency != theirs.frequency:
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
        model_plan(plan).terms,
        plan.n_instrumented,
    )
