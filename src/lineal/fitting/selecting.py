"""Fits the best subset of a formula's terms, from the one summary of them all."""

from dataclasses import replace

import numpy as np

from lineal.design import Plan
from lineal.design.planning import make_plan
from lineal.errors import FormulaError
from lineal.fitting.options import Options
from lineal.fitting.single import checked_fitter, fit_with
from lineal.formula import Expression, Factor, Formula, Term, parse_formula
from lineal.inference import statistics
from lineal.kernels import Array
from lineal.kinds import Feature, require
from lineal.kinds.offers import error_of
from lineal.kinds.projection import ProjectionFitter
from lineal.model import Model
from lineal.model.subsets import SEARCH_CAUTION, Subsets
from lineal.passes import Feed
from lineal.solvers import Problem, criteria
from lineal.solvers.auto import Auto
from lineal.solvers.direct.normal import Normal
from lineal.solvers.panel.joint import Joint
from lineal.solvers.subsets.choosing import FOLDS, Criterion, Search, folds_for
from lineal.solvers.subsets.search import MOST_EXACT, Proof
from lineal.support.messages import Note, counted, listing

_NAMES = {"aic": "AIC", "bic": "BIC", "cv": f"{FOLDS}-fold cross-validation"}


def require_selectable(plan: Plan, options: Options) -> None:
    """Refuse any fit but exact least squares."""
    require(Feature.SUBSETS, plan, "search for the best terms", options.solver)
    if not isinstance(options.solver, Auto | Normal):
        raise error_of(Feature.SUBSETS, "penalized")


def select_model(feed: Feed, options: Options, by: Criterion) -> Model:
    """The chosen model, on the rows that are complete in all the terms."""
    plan = feed.plan
    if len(plan.responses) > 1:
        raise FormulaError("The formula has several responses. Choose the terms of one at a time.")
    require_selectable(plan, options)
    if by == "cv":
        require(Feature.CROSS_VALIDATION, plan)
    problem = Problem(feed, options.extended)
    folds = folds_for(problem, by)
    problem = problem if folds is None else folds.whole
    fitter = checked_fitter(problem, options.solver, options.vcov)
    if not isinstance(fitter, ProjectionFitter):
        fitter = ProjectionFitter(problem, Joint(problem))
    search = Search(fitter.joint.solve(plan).solution, by)
    scores = search.scores(by, folds)

    formula = parse_formula(plan.formula).expand(plan.dot)
    terms = [_terms_of(search, formula, subset.members) for subset in search.subsets.values()]
    first = 0 if plan.has_constant or len(terms) == 1 else 1  # A model needs some column.
    best = first + int(scores[first:].argmin())
    model = fit_with(fitter, _plan_of(terms[best], formula, plan), options.vcov)
    choice = _choice(search, formula, list(search.subsets.values())[best].members)
    notes = (*model.solution.notes, *_notes(search, by, choice))
    subsets = _table(search, terms, scores if by == "cv" else None)
    return replace(model, solution=replace(model.solution, notes=notes), subsets=subsets)


def _terms_of(search: Search, formula: Formula, members: tuple[int, ...]) -> list[Term]:
    """In the formula's order, with each polynomial at the highest degree that is among them."""
    terms = {}
    for member in (search.candidates.members[i] for i in sorted(members)):
        term = formula.terms[member.term]
        factor = term.factors[0]
        if member.degree not in (None, factor.degree):
            name = f"poly({factor.expression.text}, {member.degree}{', raw=True' * factor.raw})"
            term = Term((replace(factor, name=name, source=name),))
        terms[member.term] = term
    return list(terms.values())


def _plan_of(terms: list[Term], formula: Formula, whole: Plan) -> Plan:
    """The plan of a formula that has just these terms, as it will be again when it is loaded."""

    def written(text: str) -> Term:
        return Term((Factor(text, "plain", Expression.of_column(text), source=text),))

    offsets = [written(f"offset({offset.text})") for offset in formula.offsets]
    smaller = replace(formula, terms=(*terms, *offsets) or (written("1"),))
    parsed = parse_formula(smaller.first_stage(formula.responses[0].source)).expand()
    columns = [column for column in whole.columns if column.name in parsed.columns]
    knots = {spline.name: spline.knots for spline in whole.splines}
    return make_plan(parsed, columns, knots, timeline=whole.timeline)


def _table(search: Search, terms: list[list[Term]], held_out: Array | None) -> Subsets:
    """For the sizes from 1 up."""
    solution = search.solution
    subsets = list(search.subsets.values())[1:]
    rss = np.array([each.rss for each in subsets])
    ranks = np.array([each.rank for each in subsets])
    parameters = (solution.rank or 0) - ranks.max(initial=0) + ranks + 1
    logliks = np.array([statistics.loglik(replace(solution, rss=own)) for own in rss])
    return Subsets(
        sizes=tuple(search.subsets)[1:],
        terms=tuple(tuple(term.name for term in each) for each in terms[1:]),
        rss=np.ldexp(rss, solution.squares_exponent),
        aic=criteria.aic(logliks, parameters),
        bic=criteria.bic(logliks, parameters, solution.n),
        cv=None if held_out is None else np.ldexp(held_out[1:], 2 * solution.exponent),
    )


def _choice(search: Search, formula: Formula, members: tuple[int, ...]) -> str:
    """``3 of 5 terms``, and the degree of each polynomial among them."""
    chosen = [search.candidates.members[i] for i in sorted(members)]
    highest = {member.term: member.degree for member in chosen}
    degrees = [
        f"degree {degree} for {formula.terms[t].name}" for t, degree in highest.items() if degree
    ]
    offered = len(search.solution.coding.basis.plan.terms)
    if degrees and offered == 1:
        return degrees[0]
    count = f"{len(highest):,} of {counted(offered, 'term')}"
    return f"{count}, with {listing(degrees)}" if degrees else count


def _notes(search: Search, by: Criterion, choice: str) -> list[Note]:
    notes = [Note(f"{_NAMES[by]} chose {choice}. {SEARCH_CAUTION}")]
    if len(search.candidates.members) > MOST_EXACT:
        text = f"Past {MOST_EXACT} terms the search is stepwise, so it may miss a better subset."
        notes.append(Note(text))
    elif search.proof is Proof.CHOICE:
        text = (
            f"No subset has a lower {_NAMES[by]}. But the search reached its limit of work on the "
            "other sizes, so the subsets listed for those may not be the best."
        )
        notes.append(Note(text))
    elif search.proof is Proof.NOTHING:
        text = "The search reached its limit of work, so it may have missed a better subset."
        notes.append(Note(text, warn=True))
    return notes
