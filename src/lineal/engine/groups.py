"""Fits each group of rows, in one pass over the data.

Least squares needs only each group's sums. Any other solver or covariance is run on the group's
own rows, which the pass sets aside.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design.group_screening import GroupScreen
from lineal.design.grouping import Grouping
from lineal.engine.feed import Feed
from lineal.engine.fitting import fit_model
from lineal.engine.group_rows import GroupFeed, GroupRows
from lineal.engine.options import Options
from lineal.errors import LinealError
from lineal.model.collection import NO_ROWS, REFUSED, Collection, status_of


class Grouped(NamedTuple):
    collection: Collection
    keyless: int


def fit_each_group(feed: Feed, options: Options, by: Sequence[str], from_sums: bool) -> Grouped:
    grouping, screen = Grouping(len(by)), GroupScreen(feed.plan, feed.selection)
    models = {}
    with closing(GroupRows(feed, len(by))) as kept:
        for batch in feed.every_row():
            codes, groups = grouping.add(batch.rows.keys[-len(by) :])
            grouped, places = screen.add(batch, codes, groups), kept.places(codes, groups)
            if grouped.rows.count:
                kept.add(grouped, places)
        statuses = np.full(grouping.count, NO_ROWS)
        for group in np.flatnonzero(screen.used(grouping.count)).tolist():
            try:
                models[group] = fit_model(
                    GroupFeed(feed, kept, group, screen.tally(group), len(by)), options
                )
                statuses[group] = status_of(models[group])
            except LinealError as error:
                screen.refusals[group], statuses[group] = error, REFUSED
    keys = pl.DataFrame([k.rename(n) for k, n in zip(grouping.keys(), by)])
    order = keys.select(pl.arg_sort_by(list(by))).to_series().to_numpy()
    return Grouped(
        Collection(
            feed.plan.formula,
            keys[order],
            order,
            statuses,
            screen.total.dropped,
            models,
            screen.refusals,
        ),
        screen.keyless,
    )
