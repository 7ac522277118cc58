"""Notes on what the data did to a model of any kind: odd levels, units of time, a perfect fit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from lineal.design import Plan
from lineal.design.lookalikes import lookalike
from lineal.design.plan import Spline, Variable
from lineal.formula.staggering import Staggering, spell_period
from lineal.inference.statistics import is_perfect
from lineal.model.event_terms import cohort_term
from lineal.model.implied_constant import r2_about_mean
from lineal.solvers import Solution
from lineal.support.messages import Note, listing, number

MANY_LEVELS = 100
"""From so many, a category gets a note, and the summary folds its dummies away."""
_UNITS = {
    "date": ("days since 1970", "day"),
    "datetime": ("seconds since 1970", "second"),
    "duration": ("seconds", "second"),
}
"""For each kind of time: what its number counts, and what a slope on it is per."""


def notes_on(solution: Solution) -> list[Note]:
    plan = solution.coding.basis.plan
    notes = [*_constant_notes(solution), *_perfection_notes(solution)]
    if plan.from_arrays:  # They have no levels and no times.
        return notes
    return [*_level_notes(solution), *_cohort_notes(solution), *_unit_notes(plan), *notes]


def _constant_notes(solution: Solution) -> Iterator[Note]:
    if (r2 := r2_about_mean(solution)) is not None:
        yield Note(
            "There is no intercept, so R² and F are measured about zero. But the terms add up to "
            f"a constant, so those count the mean as explained. About the mean, R² is "
            f"{number(round(r2, 12), 4)}."
        )


def _level_notes(solution: Solution) -> Iterator[Note]:
    basis = solution.coding.basis
    for category, levels in zip(basis.plan.categories, basis.levels, strict=True):
        if Staggering.of(category.expression.node):  # Its levels are not the user's labels.
            continue
        if len(levels) == 1:
            yield Note(
                f"{category.name} has only one level, {levels[0]}, so there is nothing to compare."
            )
        is_a_term = any(term.name == category.name for term in basis.plan.terms)
        if len(levels) >= MANY_LEVELS and is_a_term and solution.refusal is None:
            yield Note(
                f"{category.name} has {len(levels):,} levels. If they are only to be controlled "
                f"for, absorb them by ending the formula with | {category.expression.text}. That "
                "is faster, and clusters by the convention for panels."
            )
        if note := lookalike(category, levels):
            yield note
        yield from _spelling_notes(category.name, levels)


def _cohort_notes(solution: Solution) -> Iterator[Note]:
    """Warns of cohorts whose rows end before their treatment, though other rows go on."""
    term = cohort_term(solution.coding)
    if term is None:
        return
    treated = term.cohorts[term.relatives >= 0]
    if unseen := sorted(set(term.cohorts).difference(treated)):
        yield Note(
            f"In {term.name}, no row shows the treatment that starts in "
            f"{listing(list(map(spell_period, unseen)))}. Those units have cells of their own, so "
            "are not among the controls. To make them controls, leave their cohort missing.",
            warn=True,
        )


def _spelling_notes(name: str, levels: tuple[str, ...]) -> Iterator[Note]:
    """Warns of levels that are probably one, spelled in two ways."""
    alike = defaultdict(list)
    for level in levels:
        alike[_meaning(level)].append(level)
    if clashes := [group for group in alike.values() if len(group) > 1]:
        shown = listing([" / ".join(map(ascii, group)) for group in clashes], 3)
        yield Note(
            f"{name} has labels that differ only in letter case, spaces, a final stop, Unicode "
            f"form or the way a number is written, and are separate levels: {shown}. If they mean "
            "the same, spell them alike.",
            warn=True,
        )


def _meaning(label: str) -> str:
    """What is left of a label without the accidents of its spelling: True, 1 and 1.0 are alike."""
    plain = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".,;\0")
    return {"true": "1", "false": "0"}.get(plain) or re.sub(r"^(-?\d+)\.0+$", r"\1", plain)


def _unit_notes(plan: Plan) -> Iterator[Note]:
    """Says what a time counts, since that is the unit of its coefficient."""
    times = {column.name: column.kind for column in plan.columns if column.kind in _UNITS}
    parts: list[Variable | Spline] = [*plan.variables, *plan.splines]
    used_as_numbers: dict[str, str] = {}
    for expression in filter(None, (part.expression for part in parts)):
        if getattr(expression.node, "function", None) == "date":
            used_as_numbers[expression.text] = "date"
        for name in expression.columns:
            if name in times and (name == expression.column or name in expression.numeric_columns):
                used_as_numbers[name] = times[name]
    responses = {plan.variables[response.variable].name for response in plan.responses}
    for name, kind in used_as_numbers.items():
        count, unit = _UNITS[kind]
        slope = "" if name in responses else f", so a slope on it is per {unit}"
        yield Note(f"{name} is counted in {count}{slope}.")


def _perfection_notes(solution: Solution) -> Iterator[Note]:
    """Says why a fit without residuals has no errors worth reading."""
    if solution.refusal is not None or solution.rank is None:
        return
    if solution.n <= solution.rank:
        yield Note(
            "There are as many coefficients as rows, so the fit is exact, there are no residual "
            "degrees of freedom, and there are no standard errors."
        )
    elif solution.rss == 0 and solution.ess == 0:
        yield Note("The response is constant, so the fit is perfect and R² is undefined.")
    elif is_perfect(solution):
        yield Note(
            f"The fit is perfect{', up to the rounding of the data' if solution.rss else ''}, so "
            "the standard errors and p-values say nothing."
        )
