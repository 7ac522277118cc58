"""Notices units that were dropped whole, because the time of their treatment is missing.

In an event study those are the units that were never treated, and so the controls.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lineal.design import Plan
from lineal.design.labels import as_text
from lineal.formula import Expression
from lineal.passes import Feed
from lineal.support.messages import Note, counted, listing

_MOSTLY = 0.5
"""Whole units must hold this share of the gaps. Gaps at random may empty a small unit too."""


def lost_unit_notes(feed: Feed) -> Iterator[Note]:
    """It takes a pass, but only if rows of a panel were dropped for a term that times an event."""
    plan = feed.plan
    names = [factor.name for factor in plan.absorbed] + [each.name for each in plan.categories]
    for expression, filler in _timings(plan):
        column = next((c for c in expression.columns if c in feed.row_counts.missing), None)
        if column is None or len(names) < 2 or not feed.replayable:
            continue
        for name, units in zip(names, _tallies(feed, column), strict=True):
            lost = units.filter(pl.col("present") == 0, pl.col("missing") > 1)
            if len(lost) and lost["missing"].sum() >= _MOSTLY * float(units["missing"].sum()):
                spelled = Expression.of_column(column).text
                filled = f"ifelse(is_missing({spelled}), {filler}, {expression.text})"
                yield Note(
                    f"{column} is missing in every row of {counted(len(lost), 'level')} of {name} "
                    f"({listing(lost['level'].to_list())}), so these whole units were dropped. If "
                    "they were never treated, they are the controls. To keep them, write "
                    f"{filled} in place of {expression.text}.",
                    warn=True,
                )
                break


def _timings(plan: Plan) -> Iterator[tuple[Expression, str]]:
    """What may tell the time from an event, each with the value that stands for no treatment."""
    for category in plan.categories:
        references = category.omitted or (category.reference,)
        is_event = category.omitted is not None or bool(plan.absorbed)
        if is_event and category.by_value and references[0] is not None:
            yield category.expression, references[0]
    for variable in plan.variables[: plan.n_predictors] if plan.absorbed else ():
        if variable.expression and len(variable.expression.compared_columns) > 1:
            yield variable.expression, "0"  # as in I(year >= adopted)


def _tallies(feed: Feed, column: str) -> list[pl.DataFrame]:
    """For each absorbed factor and each category: its levels' rows with the column, and without."""
    parts = []
    for batch in feed.batches():
        rows = batch.rows
        is_missing = batch.gaps(np.arange(rows.count))[column]
        is_wanted = True if batch.condition is None else batch.condition != 0
        tables = []
        for codes, names in (*rows.absorbed, *rows.categories):
            counts = {
                name: np.bincount(codes[(codes >= 0) & is_wanted & which], minlength=len(names))
                for name, which in (("present", ~is_missing), ("missing", is_missing))
            }
            tables.append(pl.DataFrame({"level": as_text(names), **counts}))
        parts.append(tables)
    return [
        pl.concat(own).group_by("level", maintain_order=True).sum()
        for own in zip(*parts, strict=True)
    ]
