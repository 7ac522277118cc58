"""Notices a two-way fit on a treatment that units adopt at different times.

Its coefficient then compares late adopters with units that are already treated, and can have the
wrong sign when effects change over time (Goodman-Bacon 2021).
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Numeric, Plan, Rows
from lineal.design.labels import as_text
from lineal.design.rows import Labels
from lineal.kernels import Array
from lineal.passes import Feed
from lineal.solvers import Solution
from lineal.support.messages import Note

_GLANCE = 20_000
"""So many rows nearly always show a column switching off, which saves reading the rest."""


class _Suspect(NamedTuple):
    """A column that may be a treatment, with a guess at which factors are the unit and the time."""

    variable: int
    """Its position in `Plan.variables`."""
    unit: int
    """A position in `Plan.absorbed`."""
    time: int
    """Another."""


def adoption_notes(solution: Solution, feed: Feed) -> Iterator[Note]:
    """It reads the rows only as long as some 0/1 term has never been seen to switch off."""
    plan = feed.plan
    if not (feed.replayable and feed.is_ordered) or plan.structural is not None:
        return
    spells: dict[_Suspect, list[pl.DataFrame]] = {each: [] for each in _suspects(solution)}
    if not spells:
        return
    with closing(feed.walk("The check for staggered treatment")) as batches:  # type: ignore[type-var]
        for rows in batches:
            glance = rows.take(slice(0, _GLANCE))
            for suspect in list(spells):
                found = _spells(glance, suspect)
                if found is not None and rows.count > glance.count:
                    found = _spells(rows, suspect)
                if found is None:
                    del spells[suspect]
                else:
                    spells[suspect].append(found)
            if not spells:
                return
    for suspect, parts in spells.items():
        if _is_staggered(parts):
            yield _note(plan, suspect)
            return


def _suspects(solution: Solution) -> Iterator[_Suspect]:
    """Each estimated term that runs from 0 to 1, with each pair of factors."""
    coding = solution.coding
    basis = coding.basis
    plan = basis.plan
    if any(category.omitted is not None for category in plan.categories):  # an event study already
        return
    pairs = permutations(range(len(plan.absorbed)), 2)
    pairs_with_time = [(unit, time) for unit, time in pairs if len(plan.absorbed[time].parts) == 1]
    for term, span in zip(plan.terms, coding.spans, strict=True):
        factor, *others = term.factors
        if others or not isinstance(factor, Numeric) or factor.kind != "linear":
            continue
        variable = factor.variable
        is_switch = basis.low[variable] == 0 and basis.high[variable] == 1
        if is_switch and not np.isnan(solution.coef[span.start]):
            yield from (_Suspect(variable, unit, time) for unit, time in pairs_with_time)


def _spells(rows: Rows, suspect: _Suspect) -> pl.DataFrame | None:
    """For each unit, when it was last off and first on. None if these rows clear the suspect."""
    values = _variable(rows, suspect.variable)
    is_on = values == 1
    is_off = values == 0
    if not (is_on | is_off).all() or (times := _times(rows.absorbed[suspect.time])) is None:
        return None
    codes, names = rows.absorbed[suspect.unit]
    last_off = np.full(len(names), -np.inf)
    first_on = np.full(len(names), np.inf)
    np.maximum.at(last_off, codes, np.where(is_off, times, -np.inf))
    np.minimum.at(first_on, codes, np.where(is_on, times, np.inf))
    if (last_off >= first_on).any():
        return None
    return pl.DataFrame({"unit": names, "last_off": last_off, "first_on": first_on})


def _variable(rows: Rows, position: int) -> Array:
    """One variable's values. A spline's several come as one matrix."""
    columns = [each for array in rows.values for each in array.reshape(rows.count, -1).T]
    return columns[position]


def _times(labels: Labels) -> Array | None:
    """Each row's label as a number; None if the labels are neither numbers nor dates."""
    names = labels.names
    if names.dtype.is_temporal():
        names = names.to_physical()
    numbers = names.cast(pl.Float64, strict=False)
    if numbers.has_nulls() and names.dtype == pl.String:
        numbers = names.str.to_date("%Y-%m-%d", strict=False).to_physical().cast(pl.Float64)
    return None if numbers.has_nulls() else numbers.to_numpy()[labels.codes]


def _is_staggered(parts: list[pl.DataFrame]) -> bool:
    """Whether no unit switches off, and one is still off when another has switched on."""
    units = parts[0]
    if len(parts) > 1:
        alike = [part.with_columns(as_text(part["unit"])) for part in parts]
        units = pl.concat(alike).group_by("unit").agg(pl.max("last_off"), pl.min("first_on"))
    last_off = units["last_off"].to_numpy()
    first_on = units["first_on"].to_numpy()
    switches = np.isfinite(last_off) & np.isfinite(first_on)
    if (last_off >= first_on).any() or not switches.any():
        return False
    return bool(last_off[switches].max() >= first_on[switches].min())


def _note(plan: Plan, suspect: _Suspect) -> Note:
    name = plan.variables[suspect.variable].name
    unit = plan.absorbed[suspect.unit].name
    time = plan.absorbed[suspect.time].parts[0].text
    return Note(
        f"{name} switches on at different times for different levels of {unit}, and stays on. Its "
        "coefficient then uses units that are already treated as controls, and misleads if the "
        f"effect changes over time. Use sunab(adopted, {time}) in its place, where adopted is the "
        "period in which the unit switched on."
    )
