"""Goes over the fitted rows again, for their influence and the diagnostics."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Rows
from lineal.errors import OptionError, UnavailableError, warn
from lineal.fitting.covariances import GIVEN_LABELS, estimate_covariance
from lineal.fitting.reopening import open_fitted_rows
from lineal.inference import Check, Cluster, ResidualPass, Vcov
from lineal.inference.diagnostics import diagnosis
from lineal.inference.diagnostics.influence import Influence, Measures
from lineal.inference.residual_pass import require_leverages
from lineal.inference.statistics import checked_factorization
from lineal.kernels import Array
from lineal.messages import advice, option
from lineal.model import Model
from lineal.passes import Feed, Passes

if TYPE_CHECKING:
    import polars as pl

    from lineal.inference.wild import WildTest

_MOST_DRAWS = 100_000_000


@contextmanager
def _fitted(
    model: Model, data: Any, weights: Any, vcov: Vcov, what: str
) -> Iterator[tuple[Model, Passes, ResidualPass, Any]]:
    """The model under `vcov`, its rows, their residuals, and any absorbed effects' system."""
    if not model.plan.absorbed:
        with open_fitted_rows(model, data, weights, vcov=vcov, replay=vcov != "iid") as feed:
            covariance = estimate_covariance(vcov, model.solution, feed)
            yield replace(model, covariance=covariance), feed, ResidualPass.of(model.solution), None
        return
    from lineal.fitting import panels

    with panels.refitted(model, data, weights, vcov, what) as (joint, again):
        assert joint.absorber is not None
        residual_pass = replace(ResidualPass.of(again.solution), absorbed=joint.absorbed)
        yield again, joint.passes, residual_pass, joint.absorber.system


def wild_test(
    model: Model, hypothesis: Any, data: Any, draws: Any, seed: Any, cluster: Any, weights: Any
) -> "WildTest":
    from lineal.inference import wild

    checked_factorization(model.solution, "hypothesis tests")
    if model.instrumented is not None:
        raise UnavailableError(
            "The wild bootstrap redraws one equation's residuals, and a fit with instruments has "
            "two. Test the reduced form instead: the response on the instruments and other terms."
        )
    for name, value, least in (("draws", draws, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise OptionError(option(name, value) + f" is not a whole number, {least} or more.")
    if draws > _MOST_DRAWS:
        raise OptionError(option("draws", draws) + f" is past the limit of {_MOST_DRAWS:,}.")
    own = model.covariance.columns if model.covariance.name == "cluster" else ()
    if cluster is None and (len(own) != 1 or own[0] == GIVEN_LABELS):
        raise OptionError(
            "The wild bootstrap needs clusters by one column. "
            + advice(
                "fit with " + option("cluster", text="vcov=lineal.Cluster(column)"),
                "give the column or its labels as " + option("wild_cluster", text="cluster="),
            )
        )
    vcov = Cluster(own[0] if cluster is None else cluster)
    with _fitted(model, data, weights, vcov, "The bootstrap") as (model, passes, rows, system):
        fitted = model.solution, model.covariance
        return wild.wild_test(*fitted, passes, rows, system, hypothesis, int(draws), int(seed))


def influence_frame(model: Model, data: Any, weights: Any) -> "pl.DataFrame":
    """A row for each input row; null for those that the fit did not use."""
    import polars as pl

    checked_factorization(model.solution, "influence measures")
    require_leverages(model.plan, "Influence")
    with _fitted(model, data, weights, "iid", "Influence") as (model, passes, residual_pass, _):
        influence = Influence.of(model.solution, residual_pass)

        def step(rows: Rows) -> list[tuple[Array, Array, Check]]:
            return [(rows.source_rows(), *influence.of_batch(rows))]

        parts = passes.reduce(step, list.__add__, numbered=True)
    table, check = np.full((len(Measures._fields), passes.row_counts.read), np.nan), Check()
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
