"""How far each row moves the fit, in closed form (Belsley, Kuh and Welsch 1980)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.errors import UnavailableError
from lineal.inference.residual_pass import FULL_LEVERAGE, ResidualPass, ResidualTile, RowCheck
from lineal.inference.statistics import checked_rank, df_resid, error_variance
from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.support.messages import option


class InfluenceMeasures(NamedTuple):
    """The influence measures of some rows, as R defines them."""

    residual: Array
    leverage: Array
    standardized: Array
    studentized: Array
    cooks_d: Array
    dffits: Array


@dataclass(frozen=True)
class Influence:
    """What measures the influence of a tile's rows. It is small enough to send to a worker."""

    residual_pass: ResidualPass
    exponent: int
    """The response's unit is 2 to this power."""
    sigma: float
    df: int
    rank: int

    @classmethod
    def of(cls, solution: Solution, residual_pass: ResidualPass | None = None) -> "Influence":
        rank = checked_rank(solution, "influence measures")
        sigma = error_variance(solution) ** 0.5 or np.nan
        residual_pass = residual_pass or ResidualPass.of(solution)
        return cls(residual_pass, solution.exponent, sigma, df_resid(solution), rank)

    def measures(self, part: ResidualTile) -> InfluenceMeasures:
        """r = √w e / (σ √(1 - h)), and from it the rest. They are NaN for a row of leverage 1.

        Leaving a row out turns r into t = r √((df - 1) / (df - r²)). Cook's distance is
        r² h / (rank (1 - h)), and DFFITS is t √(h / (1 - h)).
        """
        if part.repeats is not None:
            raise UnavailableError(
                "Influence and the diagnostics ask what leaving out one row does, which has no "
                "clear meaning with repeat counts ("
                + option("frequency")
                + "). Repeat the rows themselves."
            )
        pinned = part.leverages > FULL_LEVERAGE
        leverage = np.where(pinned, 1, part.leverages)
        free = np.where(pinned, np.nan, 1 - leverage)
        with np.errstate(all="ignore"):
            r = part.residuals * np.sqrt(part.weights / free) / self.sigma
            squared = r * r
            odds = leverage / free
            t = r * np.sqrt(((self.df - 1) or np.nan) / np.maximum(self.df - squared, 0))
            return InfluenceMeasures(
                residual=np.ldexp(part.residuals, self.exponent),
                leverage=leverage,
                standardized=r,
                studentized=t,
                cooks_d=squared * odds / self.rank,
                dffits=t * np.sqrt(odds),
            )

    def of_batch(self, rows: Rows) -> tuple[Array, RowCheck]:
        """The measures as the rows of one array."""
        table = np.empty((len(InfluenceMeasures._fields), rows.count))
        check = RowCheck()
        for part in self.residual_pass.tiles(rows):
            for row, measure in zip(table, self.measures(part), strict=True):
                row[part.tile.window] = measure
            check = check.plus(part.check())
        return table, check
