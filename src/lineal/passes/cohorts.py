"""The pass before a fit with ``sunab``, which finds the first and the last period.

What it learns goes into the formula, as ``last=``, and into the condition on the rows. So every
later pass, a prediction and the model file have it too.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lineal.design import Plan, Rows, Selection
from lineal.design.plan import ColumnType
from lineal.design.planning import make_plan
from lineal.errors import DataError, FormulaError, warn
from lineal.formula import Expression, Factor, Formula, Term, parse_expression, parse_formula
from lineal.formula.nodes import Chain, Constant, Level
from lineal.formula.spelling import spell
from lineal.formula.staggering import SUNAB, Cell, Staggering, spell_period
from lineal.formula.tokens import Tokens
from lineal.passes.feed import Feed
from lineal.support.messages import listing, option

_CALL = re.compile(rf"\b{SUNAB}\s*\(")


@dataclass(frozen=True)
class _Survey:
    """What some usable rows hold."""

    first: float
    """The least period."""
    last: float
    """The greatest."""
    labels: frozenset[str]
    """Those of the cells, and one more if some rows have no cohort."""

    def __add__(self, other: "_Survey") -> "_Survey":
        first = min(self.first, other.first)
        last = max(self.last, other.last)
        return _Survey(first, last, self.labels | other.labels)


def may_have_cohorts(text: str) -> bool:
    """Whether the formula seems to call ``sunab``."""
    return _CALL.search(text) is not None


def settle_cohorts(
    formula: Formula,
    columns: Sequence[ColumnType],
    dot: Sequence[str],
    selection: Selection,
    open_feed: Callable[[Plan], Feed],
) -> tuple[Formula, Selection]:
    """The formula with its last period, and the selection without the always treated."""
    factor = _only_factor(formula)
    if factor is None:
        return formula, selection
    staggering = Staggering.of(factor.expression.node)
    assert staggering is not None
    plan = make_plan(_surveyed_formula(formula, factor, staggering), columns, {})
    survey = open_feed(plan).reduce(_survey, _Survey.__add__)

    last = staggering.last
    if math.isinf(last):
        last = survey.last
        formula = parse_formula(_with_last(formula.text, last)).expand(dot)
    if last < survey.last:
        raise DataError(
            f"{factor.name} has last={spell_period(last)}, but the periods go on to "
            f"{spell_period(survey.last)}. Leave last out."
        )
    cells = [cell for label in survey.labels if (cell := Cell.of_label(label))]
    treated = [cell for cell in cells if survey.first < cell.cohort <= last]
    always = sorted({cell.cohort for cell in cells if cell.cohort <= survey.first})
    _check_treated(factor, staggering, treated, survey)
    if always:
        _warn_of_always_treated(staggering, always, survey.first)
        selection = replace(selection, where=_without(staggering, always, selection.where))
    lacks_cohort = len(cells) < len(survey.labels)
    if not lacks_cohort and all(cell.cohort <= last for cell in cells):
        _warn_of_no_controls(staggering, treated)
    return formula, selection


def _only_factor(formula: Formula) -> Factor | None:
    """The call of ``sunab``, if there is one. It must be a term of its own."""
    found = [factor for factor in formula.factors if Staggering.of(factor.expression.node)]
    if not found:
        return None
    is_alone = Term((found[0],)) in formula.terms[formula.n_instrumented :]
    if len(found) > 1 or len(_closings(formula.text)) > 1 or not is_alone:
        raise FormulaError(
            "sunab() can stand once in a formula, as a term of its own: not in an interaction, a "
            "random term or the part for instruments. To compare groups, fit each of them."
        )
    return found[0]


def _surveyed_formula(formula: Formula, factor: Factor, staggering: Staggering) -> Formula:
    """A formula that leaves out the same incomplete rows as the fit.

    Its first variable is the period. Its first category has a level for every cell.
    """
    every_cell = replace(staggering, references=(), last=math.inf)
    cells = replace(factor, expression=Expression.of_node(every_cell.call))
    as_number = Chain(Level.SUM, (staggering.period, Constant(0)), ("+",))
    period = Factor("period", "plain", Expression.of_node(as_number))
    # A spline has no knots yet, and any other function of its x lacks the same rows.
    others = [
        Factor(each.name, "center", each.expression) if each.kind == "bs" else each
        for each in dict.fromkeys(formula.factors)
        if each != factor
    ]
    return replace(
        formula,
        terms=tuple(Term((each,)) for each in (period, cells, *others)),
        n_instrumented=0,
        instruments=(),
        random=tuple(replace(each, terms=()) for each in formula.random),
    )


def _survey(rows: Rows) -> _Survey:
    periods = rows.values[0]
    codes, names = rows.categories[0]
    used = np.flatnonzero(np.bincount(codes))
    return _Survey(float(periods.min()), float(periods.max()), frozenset(names.gather(used)))


def _closings(text: str) -> list[tuple[int, bool]]:
    """For each call of ``sunab``: where its last argument ends, and whether a comma is there."""
    tokens = Tokens(text, "formula")
    found = []
    while tokens.current.kind != "end":
        if tokens.take().text != SUNAB or not tokens.accept("("):
            continue
        depth = 1
        before = tokens.previous
        while depth:
            before = tokens.previous
            depth += {"(": 1, ")": -1}.get(tokens.take().text, 0)
        found.append((before.end, before.text == ","))
    return found


def _with_last(text: str, last: float) -> str:
    """The formula, with the last period as an option of ``sunab``.

    >>> _with_last("y ~ sunab(g, year(day)) | id", 2010.0)
    'y ~ sunab(g, year(day), last=2010) | id'
    """
    [(end, has_comma)] = _closings(text)
    comma = "" if has_comma else ","
    return f"{text[:end]}{comma} last={spell_period(last)}{text[end:]}"


def _without(
    staggering: Staggering, cohorts: Sequence[float], where: Expression | None
) -> Expression:
    """The condition, which now also leaves out these cohorts."""
    cohort = spell(staggering.cohort, Level.SUM)
    listed = ", ".join(map(spell_period, cohorts))
    text = f"is_missing({cohort}) or {cohort} not in [{listed}]"
    return parse_expression(text if where is None else f"({where.text}) and ({text})")


def _check_treated(
    factor: Factor, staggering: Staggering, treated: Sequence[Cell], survey: _Survey
) -> None:
    """Refuse data in which no cohort is seen to start its treatment, or none at the reference."""
    if not treated:
        raise DataError(
            f"In {factor.name}, no cohort is first treated after period "
            f"{spell_period(survey.first)} and by period {spell_period(survey.last)}, so there is "
            "no effect to estimate. The first argument is the period in which the row's unit was "
            "first treated, and the second is the row's own period."
        )
    seen = {cell.relative for cell in treated}
    before = sorted((each for each in seen if each < 0), reverse=True)
    for reference in staggering.references:
        if reference not in seen:
            choices = listing(list(map(spell_period, before)))
            raise DataError(
                f"In {factor.name}, no usable row is at the reference period "
                f"{spell_period(reference)}. "
                + (f"Choose reference= among {choices}." if before else "None precedes treatment.")
            )


def _warn_of_always_treated(staggering: Staggering, cohorts: Sequence[float], first: float) -> None:
    cohort = spell(staggering.cohort, Level.SUM)
    warn(
        f"The rows where {cohort} is {listing(list(map(spell_period, cohorts)))} were dropped. "
        f"Those units were treated in or before the first period, {spell_period(first)}, so are "
        "never seen untreated. But 0 often means never treated: if so, leave it missing, or "
        f"put it after the last period, as in ifelse({cohort} == 0, 1e9, {cohort})."
    )


def _warn_of_no_controls(staggering: Staggering, treated: Sequence[Cell]) -> None:
    cohorts = {cell.cohort for cell in treated}
    latest = spell_period(max(cohorts))
    message = (
        f"Every unit is treated by period {latest}, so there are no untreated rows to compare "
        "with, and the effects cannot be told from those of the periods."
    )
    if len(cohorts) == 1:
        warn(message)
        return
    condition = f"{spell(staggering.period, Level.SUM)} < {latest}"
    warn(message + " To make the last cohort the controls, use " + option("where", condition) + ".")
