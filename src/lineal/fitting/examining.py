"""Examines a model on its fitted rows: the wild bootstrap, influence and the diagnostics."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Rows
from lineal.errors import DataError, LinealWarning, OptionError, warn
from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.revisiting import revisited
from lineal.inference import Cluster, RowCheck
from lineal.inference.covariances.base import GIVEN_LABELS
from lineal.inference.diagnostics import diagnosis
from lineal.inference.diagnostics.influence import Influence, InfluenceMeasures
from lineal.kernels import Array
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.passes import Feed
from lineal.support.messages import Front, advice, as_keyword, option

if TYPE_CHECKING:
    import polars as pl

    from lineal.inference.wild import WildTest

_MOST_DRAWS = 100_000_000
"""Far more than any p-value needs. A larger number is more likely a slip than a wish to wait."""


def wild_test(
    model: Model, hypothesis: Any, data: Any, *, draws: Any, seed: Any, cluster: Any, weights: Any
) -> "WildTest":
    """Checks the options of `Fit.wild_test`, clusters the model as they say, and runs it."""
    from lineal.inference import wild

    require(Feature.WILD_TEST, model.solution)
    for name, value, least in (("draws", draws, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise OptionError(option(name, value) + f" is not a whole number, {least} or more.")
    if draws > _MOST_DRAWS:
        raise OptionError(option("draws", draws) + f" is past the limit of {_MOST_DRAWS:,}.")
    vcov = Cluster(_own_clusters(model) if cluster is None else cluster)
    with revisited(model, data, weights, vcov, purpose="The bootstrap", replay=True) as revisit:
        return wild.wild_test(
            revisit.model.estimates,
            revisit.passes,
            revisit.residuals(),
            hypothesis=hypothesis,
            draws=int(draws),
            seed=int(seed),
        )


def _own_clusters(model: Model) -> str:
    """The one column that the model is clustered on."""
    columns = model.covariance.columns if model.covariance.name == "cluster" else ()
    if len(columns) != 1 or columns[0] == GIVEN_LABELS:
        raise OptionError(
            "The wild bootstrap needs clusters by one column. "
            + advice(
                "fit with " + option("cluster", text="vcov=lineal.Cluster(column)"),
                "give the column or its labels as " + option("wild_cluster", text="cluster="),
            )
        )
    return columns[0]


def influence_frame(model: Model, data: Any, weights: Any) -> "pl.DataFrame":
    """A row for each input row; null for those that the fit did not use."""
    import polars as pl

    require(Feature.INFLUENCE, model.solution, "Influence")
    with revisited(model, data, weights, "iid", purpose="Influence") as (model, passes, residuals):
        influence = Influence.of(model.solution, residuals())

        def step(rows: Rows) -> list[tuple[Array, Array, RowCheck]]:
            return [(rows.source_rows(), *influence.of_batch(rows))]

        parts = passes.reduce(step, list.__add__, numbered=True)
    table = np.full((len(InfluenceMeasures._fields), passes.row_counts.read), np.nan)
    check = RowCheck()
    for numbers, measures, counted in parts:
        for column, values in zip(table, measures, strict=True):
            column[numbers] = values
        check = check.plus(counted)
    if cause := check.mismatch(model.solution):
        warn(
            f"This is not the whole of the data that was fitted: {cause}. The measures mean "
            "something only for rows that were in the fit."
        )
    columns = zip(InfluenceMeasures._fields, table, strict=True)
    return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])


def diagnose(
    model: Model, data: Any, weights: Any, front: Front = as_keyword
) -> diagnosis.Diagnosis:
    """The checks of the model's assumptions, from one pass over the fitted rows."""
    with open_fitted_rows(in_time(model), data, weights) as feed:
        return diagnose_rows(model, feed, data, front)


def in_time(model: Model) -> Model:
    """The model, made to open its rows with their places if it has a timeline."""
    if model.plan.timeline is None or model.selection.frequency is not None:
        return model
    return replace(model, selection=replace(model.selection, placed=True))


def diagnose_rows(
    model: Model, feed: Feed, data: Any, front: Front = as_keyword
) -> diagnosis.Diagnosis:
    """The same for rows that are open. The advice names options as `front` spells them."""
    require(Feature.DIAGNOSTICS, model.solution)
    return diagnosis.diagnose(
        model.solution,
        model.covariance,
        feed,
        front,
        places=partial(places, feed),
        first_batch=partial(_first_batch, feed, data),
    )


def _first_batch(feed: Feed, data: Any) -> "pl.DataFrame | None":
    """The start of a table in memory or of files, with the columns that the model does not use.

    None for data that may not give the same rows twice, or whose other columns cannot be read.
    """
    are_files = bool(feed.paths) and all(path.is_file() for path in feed.paths)
    if feed.plan.from_arrays or not (are_files or feed.n_rows is not None):
        return None
    from lineal.sources import Wanted, open_source

    # The model's columns are named, since they tell which line of a file is its header.
    wanted = Wanted(tuple(column.name for column in feed.plan.columns), everything=True)
    with suppress(DataError), warnings.catch_warnings():
        warnings.simplefilter("ignore", LinealWarning)  # They are about columns that are not used.
        with open_source(data, wanted) as source:
            return next((batch.frame for batch in source.batches()), None)
    return None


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
