"""Adds rows, or other fits, to a fit that absorbed one factor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from lineal.errors import UnavailableError
from lineal.fitting.panels import fit_panel
from lineal.fitting.reopening import open_fitted_rows
from lineal.messages import advice, counted, option
from lineal.model import Model
from lineal.moments import Projected
from lineal.passes import NoRowsError, PastRows
from lineal.solvers import Problem
from lineal.solvers.panel.joint import Joint
from lineal.solvers.panel.levels import SingletonsOnlyError
from lineal.solvers.panel.merging import merge_within
from lineal.solvers.panel.within import Absorber, Within


def update_panel(model: Model, data: Any, weights: Any) -> Model:
    within = _within(model)
    with open_fitted_rows(model, data, weights, replay=True) as feed:
        try:
            within = merge_within(within, Absorber(feed, within.absorbed.levels[0]).within(True))
        except SingletonsOnlyError as error:
            within = within._replace(absorbed=replace(within.absorbed, n_singletons=error.count))
        except NoRowsError:
            pass
    rows = PastRows(model.plan, model.selection, feed.running, model.row_counts + feed.row_counts)
    return fit_panel(Joint(Problem(rows), within), model.plan, "iid")


def merge_panels(models: Sequence[Model], rows: PastRows) -> Model:
    within = reduce(merge_within, map(_within, models))
    if len({model.selection.singletons for model in models}) > 1:
        rows.selection = replace(rows.selection, singletons="keep")
    return fit_panel(Joint(Problem(rows), within), within.summary.plan, "iid")


def _within(model: Model) -> Within:
    summary, absorbed = model.solution.summary, model.solution.absorbed
    assert isinstance(summary, Projected) and absorbed is not None
    if absorbed.n_singletons:
        raise UnavailableError(
            f"The fit dropped {counted(absorbed.n_singletons, 'singleton', 'singletons')}, which "
            "other rows might join, and it keeps no rows. "
            + advice("fit each part with " + option("singletons", "keep"))
        )
    return Within(summary, absorbed)
