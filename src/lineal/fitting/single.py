"""From open data to one `Model`: the fitter's passes, and then the covariance's."""

from dataclasses import replace

from lineal.design import Plan
from lineal.errors import warn
from lineal.inference import Estimates, Vcov
from lineal.inference.covariances import estimator_for
from lineal.kinds import Fitter
from lineal.kinds.ordinary import open_fitter
from lineal.model.record import Model, assemble, requiring
from lineal.passes import Feed, Passes
from lineal.solvers import Problem, Solver
from lineal.support.messages import Note


def fit_model(problem: Problem, solver: Solver, vcov: Vcov = "iid") -> Model:
    """The model of a problem, of whichever kinds its formula and its solver ask for."""
    return fit_with(checked_fitter(problem, solver, vcov), problem.plan, vcov)


def checked_fitter(problem: Problem, solver: Solver, vcov: Vcov) -> Fitter:
    """The problem's fitter. A covariance that cannot be had is refused now, not after the fit."""
    estimator = estimator_for(vcov)
    if estimator.needs_order:
        problem.passes.require_order(estimator.title)
    return open_fitter(problem, solver, estimator)


def fit_with(fitter: Fitter, plan: Plan, vcov: Vcov = "iid") -> Model:
    """The model of one plan. A fitter that projects may be given one for each response."""
    estimates = fitter.fit(plan, estimator_for(vcov)).estimates
    passes = fitter.problem.passes
    if plan.categories or plan.absorbed:
        estimates = _noting_lost_units(estimates, passes)
    if len(plan.absorbed) > 1:
        estimates = _noting_adoption(estimates, passes)
    return model_of(estimates, fitter.passes)


def _noting_lost_units(estimates: Estimates, passes: Passes) -> Estimates:
    """The note comes first, since it is the likely cause of any on redundant terms."""
    if not (isinstance(passes, Feed) and passes.row_counts.dropped):
        return estimates
    from lineal.fitting.lost_units import lost_unit_notes

    if not (notes := tuple(lost_unit_notes(passes))):
        return estimates
    solution = estimates.solution
    return replace(estimates, solution=replace(solution, notes=(*notes, *solution.notes)))


def _noting_adoption(estimates: Estimates, passes: Passes) -> Estimates:
    if not isinstance(passes, Feed):
        return estimates
    from lineal.fitting.adoption import adoption_notes

    solution = estimates.solution
    if not (notes := tuple(adoption_notes(solution, passes))):
        return estimates
    return replace(estimates, solution=replace(solution, notes=(*solution.notes, *notes)))


def model_of(estimates: Estimates, passes: Passes) -> Model:
    """The estimates, with what is to be remembered of the rows that they came from."""
    model = assemble(
        estimates.solution,
        estimates.covariance,
        passes.selection,
        passes.row_counts,
        threads=passes.running.asked,
    )
    return requiring(model, passes.plan)


def announce(notes: tuple[Note, ...]) -> None:
    """Give the notes that call for it as warnings."""
    for note in notes:
        if note.warn:
            warn(note.text)
