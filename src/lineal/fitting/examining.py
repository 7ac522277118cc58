"""Goes over the fitted rows again, for their influence and the diagnostics."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Rows
from lineal.errors import warn
from lineal.fitting.reopening import open_fitted_rows
from lineal.inference import Check
from lineal.inference.diagnostics import diagnosis
from lineal.inference.diagnostics.influence import Influence, Measures
from lineal.kernels import Array
from lineal.model import Model
from lineal.passes import Feed

if TYPE_CHECKING:
    import polars as pl


def influence_frame(model: Model, data: Any, weights: Any) -> "pl.DataFrame":
    """A row for each input row; null for those that the fit did not use."""
    import polars as pl

    influence = Influence.of(model.solution)

    def step(rows: Rows) -> list[tuple[Array, Array, Check]]:
        return [(rows.source_rows(), *influence.of_batch(rows))]

    with open_fitted_rows(model, data, weights) as feed:
        parts = feed.reduce(step, list.__add__, numbered=True)
    table, check = np.full((len(Measures._fields), feed.row_counts.read), np.nan), Check()
    for numbers, measures, counted in parts:
        for column, values in zip(table, measures, strict=True):
            column[numbers] = values
        check = check.plus(counted)
    if cause := check.mismatch(model.solution):
        warn(
            f"This is not the whole of the data that was fitted: {cause}. The measures mean "
            "something only for rows that were in the fit."
        )
    columns = zip(Measures._fields, table, strict=True)
    return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])


def diagnose(model: Model, data: Any, weights: Any) -> diagnosis.Diagnosis:
    """The checks of the model's assumptions, from one pass over the fitted rows."""
    with open_fitted_rows(model, data, weights) as feed:
        return diagnosis.diagnose(
            model.solution, model.covariance, feed, places=partial(places, feed)
        )


def places(feed: Feed, rows: Sequence[int]) -> list[str]:
    """The line or sheet row of some rows of files, which are read again as far as the last."""
    if not (feed.paths and feed.replayable):
        return []
    found: dict[int, str] = {}
    for batch in feed.batches():
        start = batch.rows.start
        found |= {r: batch.locate(r - start) for r in rows if 0 <= r - start < batch.rows.count}
        if len(found) == len(rows):
            break
    # A report is shared, and so names no folder.
    for path in sorted(map(str, feed.paths), key=len, reverse=True):
        found = {row: place.replace(path, os.path.basename(path)) for row, place in found.items()}
    return [found[row] for row in rows if row in found]
