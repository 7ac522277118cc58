"""Finds the terms of an event study among a model's: ``sunab``, and those written with ``i()``."""

from dataclasses import dataclass

import numpy as np

from lineal.design import Coded
from lineal.formula.staggering import Cell, Staggering
from lineal.kernels import Array
from lineal.moments import Coding


@dataclass(frozen=True, eq=False)
class CohortTerm:
    """A model's ``sunab`` term. Each array has an entry for each of its cells."""

    name: str
    """Such as ``sunab(adopted, year)``."""
    staggering: Staggering
    """Its arguments."""
    columns: Array
    """The position of the cell's coefficient."""
    cohorts: Array
    """The period of its first treatment."""
    relatives: Array
    """The time since then."""


def cohort_term(coding: Coding) -> CohortTerm | None:
    """The model's ``sunab`` term, if it has one."""
    plan = coding.basis.plan
    for t, factor in event_terms(coding).items():
        if staggering := Staggering.of(plan.categories[factor.category].expression.node):
            labels = coding.basis.levels[factor.category]
            cells = [cell for label in labels if (cell := Cell.of_label(label))]
            return CohortTerm(
                name=plan.terms[t].name,
                staggering=staggering,
                columns=np.array(coding.spans[t]),
                cohorts=np.array([cell.cohort for cell in cells]),
                relatives=np.array([cell.relative for cell in cells]),
            )
    return None


def event_terms(coding: Coding) -> dict[int, Coded]:
    """The positions of the terms written with ``i()`` or ``sunab``, each with its category."""
    plan = coding.basis.plan
    found = {}
    for t, term in enumerate(plan.terms if plan.categories else ()):
        first, *others = term.factors
        if isinstance(first, Coded) and plan.categories[first.category].omitted is not None:
            has_one_category = not any(isinstance(other, Coded) for other in others)
            if has_one_category and coding.spans[t]:
                found[t] = first
    return found
