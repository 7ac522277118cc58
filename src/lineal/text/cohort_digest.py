"""Puts the average effect in a summary, in place of the many cells of ``sunab``."""

import math
from contextlib import suppress
from dataclasses import replace

from lineal.errors import UnavailableError
from lineal.fitting.options import DEFAULT_LEVEL
from lineal.model import Model
from lineal.model.event_terms import cohort_term
from lineal.support.messages import Front, as_keyword, counted, number, option, spell
from lineal.text.digest import Digest, digest, inference_cells

AVERAGE = "ATT"


def cell_names(model: Model) -> set[str]:
    """The coefficients of the model's ``sunab`` term, if it has one."""
    coding = model.solution.coding
    term = cohort_term(coding)
    return set() if term is None else {coding.names[j] for j in term.columns}


def average_in_table(model: Model) -> list[float] | None:
    """The average's estimate, se, t, p and limits; None if there is no such average."""
    if not cell_names(model):
        return None
    from lineal.fitting.answers.treatment import average_effects

    with suppress(UnavailableError):
        _, *figures = average_effects(model, None, DEFAULT_LEVEL).row(0)
        return [math.nan if each is None else each for each in figures]
    return None


def shown_digest(model: Model, front: Front = as_keyword, level: float = DEFAULT_LEVEL) -> Digest:
    """The model's `digest`, with one row for the cells of any such term."""
    parts = digest(model, front, level)
    coding = model.solution.coding
    term = cohort_term(coding)
    if term is None:
        return parts
    from lineal.fitting.answers.treatment import average_effects

    cells = cell_names(model)
    others = [row for row in parts.table if row[0] not in cells]
    try:
        _, estimate, *inference = average_effects(model, None, level).row(0)
    except UnavailableError as error:
        return replace(parts, notes=[*parts.notes, f"There is no average effect. {error}"])
    average = [AVERAGE, number(estimate), *inference_cells(*inference)]
    if "df" in parts.header:
        average.insert(parts.header.index("df"), "")
    hidden = coding.size - len(cells) - len(others)
    whole = spell(option("table", text="table()"), front)
    note = (
        f"{AVERAGE} is the average effect on the treated. {term.name} has "
        f"{counted(len(cells), 'cell')}, each a cohort in a period, which {whole} lists. "
        'att("period") and att("cohort") average them, and pretrends() tests those before '
        "treatment."
    )
    return replace(
        parts,
        table=[average, *others],
        omitted=f"… and {counted(hidden, 'more term')}; {whole} gives them all" if hidden else "",
        notes=[note, *parts.notes],
    )
