"""A covariance for panels whose units move together, and whose shocks last."""

from typing import TYPE_CHECKING

import numpy as np

from lineal.errors import DataError, OptionError
from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description, corrected
from lineal.inference.covariances.score_sums import score_sums
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.statistics import df_resid, ratio
from lineal.inference.vcov import DriscollKraay
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

    from lineal.formula.stored import ValueLabels


class DriscollKraayErrors(CovarianceEstimator):
    """Newey-West on the T periods' score sums, times T / (T - 1) (n - 1) / df.

    Driscoll and Kraay (1998). Periods are neighbours if no other lies between them. Only the
    periods are sorted, so the rows may come in any order.
    """

    def __init__(self, option: DriscollKraay) -> None:
        super().__init__(option)
        self.labels = (option.time,)

    def estimate(
        self, solution: Solution, passes: Passes, residual_pass: ResidualPass
    ) -> Covariance:
        (time,) = self.label_names
        lags = self.option.lags
        (periods,), sums = score_sums(solution, passes, residual_pass)
        count = len(sums)
        if lags >= count or count < 2:
            raise OptionError(
                f"Driscoll-Kraay errors need two periods or more, and more than their {lags} "
                f"lags. {time} has {count:,}."
            )
        # Every sum of lags + 1 consecutive periods, with zeros before the first and past the last.
        margin = np.zeros((lags + 1, sums.shape[1]))
        in_order = sums[_time_order(periods, time, passes.value_labels(time))]
        running = np.vstack([margin, in_order, margin[1:]]).cumsum(axis=0)
        moving = running[lags + 1 :] - running[: -lags - 1]
        factor = count / (count - 1) * ratio(solution.n - 1, df_resid(solution)) / (lags + 1)
        meat = corrected(solution, moving.T @ moving, factor)
        return Covariance("driscoll_kraay", meat, columns=(time,), clusters=(count,), lags=lags)

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        over = f"{covariance.columns[0]} ({covariance.clusters[0]:,} periods)"
        return Description(
            in_summary=f"Driscoll-Kraay over {over}, lags = {covariance.lags}",
            in_table=f"Driscoll-Kraay ({covariance.lags})",
        )


def _time_order(periods: "pl.Series", name: str, labels: "ValueLabels | None") -> Array:
    """The positions of the periods, from the earliest to the latest. `labels` are the column's."""
    import polars as pl

    if labels is not None and labels.are_numbers:
        return labels.numbers(periods).arg_sort().to_numpy()
    if periods.dtype == pl.String:
        if not (numbers := periods.cast(pl.Float64, strict=False)).has_nulls():
            return numbers.arg_sort().to_numpy()
        # Text that starts with its year, and is laid out alike throughout, sorts by time.
        shapes = periods.str.replace_all(r"\d", "0").unique()
        if len(shapes) > 1 or not shapes[0].startswith("0000"):
            raise DataError(
                f"{name} holds text such as {periods[0]!r}, whose order in time is not known. Give "
                "the periods as numbers or dates, or as text like 2020-01 or 2020Q1."
            )
    return periods.arg_sort().to_numpy()
