"""From open data to a model: the solver's passes, then the covariance's."""

from dataclasses import replace
from typing import Any

from lineal.errors import warn
from lineal.fitting.covariances import CLASSICAL, estimate_covariance
from lineal.fitting.reopening import open_fitted_rows
from lineal.inference import NeweyWest, Vcov
from lineal.messages import Note, option
from lineal.model.record import Model, assemble, require_distinct_names
from lineal.solvers import Problem, Solver


def fit_model(problem: Problem, solver: Solver, vcov: Vcov = "iid") -> Model:
    """Solves the problem and estimates the covariance. Every fit of any kind is made here."""
    passes = problem.passes
    if isinstance(vcov, NeweyWest):  # A Dask frame refuses now, not after the fit.
        passes.require_order(option("newey_west", text="NeweyWest"))
    if problem.plan.is_panel:
        from lineal.fitting import panels

        return panels.fit_panel(panels.open_joint(problem, solver, vcov), problem.plan, vcov)
    solution = solver.solve(problem)
    require_distinct_names(solution)
    covariance = estimate_covariance(vcov, solution, passes)
    threads = passes.running.asked
    return assemble(solution, covariance, passes.selection, passes.row_counts, threads=threads)


def with_covariance(model: Model, vcov: Vcov, data: Any, weights: Any) -> Model:
    """The model under another covariance, for which `data` must be the fitted rows."""
    if model.plan.is_panel:
        from lineal.fitting import panels

        return panels.with_covariance(model, vcov, data, weights)
    if vcov == "iid":
        return replace(model, covariance=CLASSICAL, saved_se=None)
    with open_fitted_rows(model, data, weights, vcov=vcov) as feed:
        covariance = estimate_covariance(vcov, model.solution, feed)
    return replace(model, covariance=covariance, saved_se=None)


def announce(notes: tuple[Note, ...]) -> None:
    """Give the notes that call for it as warnings."""
    for note in notes:
        if note.warn:
            warn(note.text)
