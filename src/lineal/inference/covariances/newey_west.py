"""The covariance for a series whose errors may be related to those of the rows just before."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lineal.design import Rows
from lineal.errors import OptionError, UnavailableError
from lineal.formula.functions import DATE_PARTS
from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description, corrected
from lineal.inference.covariances.calls import cluster_call
from lineal.inference.covariances.moving_sums import MovingSums
from lineal.inference.residual_pass import ResidualPass, RowCheck
from lineal.inference.statistics import df_resid, ratio
from lineal.passes import Passes
from lineal.passes.series.walking import FIRST, Stretch, walk_series
from lineal.solvers import Solution
from lineal.support.messages import Note, advice, option

_BARTLETT = 1.1447
"""Andrews' constant for the bandwidth of Bartlett's weights."""
_MOST_RHO = 0.97
"""Nearer 1 the rule has no limit, so Andrews and Monahan (1992) stop here."""
_MOST_SEASONS = 31
"""A category with more levels than a month has days is more likely a panel's units."""
_CALENDAR = {*DATE_PARTS, "day", "week", "season"}
"""A factor that has one of these names, or calls such a function, is no panel's unit."""


class NeweyWestErrors(CovarianceEstimator):
    """meat = Σⱼ (1 - abs(j) / (L + 1)) Σₜ sₜ sₜ₋ⱼᵀ, times n / df (Newey and West 1987).

    That equals Σₜ mₜ mₜᵀ / (L + 1), where mₜ is the sum of L + 1 consecutive scores, so the cost
    does not grow with the lags. With a timeline, j is the distance in steps within one unit.
    """

    needs_order = True

    @property
    def title(self) -> str:
        return option("newey_west", text="NeweyWest")

    def refusal_of_repeats(self) -> str:
        return (
            self.title
            + " needs the rows in time order, which repeat counts do not give. Repeat the rows "
            "themselves in place of "
            + option("frequency")
            + ", or choose another kind of standard error."
        )

    def estimate(
        self, solution: Solution, passes: Passes, residual_pass: ResidualPass
    ) -> Covariance:
        lags = self.option.lags
        if lags is None:
            scores = _Scores(residual_pass, self.refusal_of_repeats(), is_sparse=False)
            has_intercept = solution.coding.basis.plan.intercept
            lags = _andrews_lags(walk_series(passes, scores, self.title), has_intercept)
        if lags >= solution.n:
            raise OptionError(
                f"NeweyWest({lags}) has too many lags for {solution.n:,} rows. Use fewer."
            )
        follows_time = passes.plan.timeline is not None
        is_sparse = residual_pass.keeps_sparse(lags + 1) and not follows_time  # Sorting is dense.
        scores = _Scores(residual_pass, self.refusal_of_repeats(), is_sparse, least=max(512, lags))
        sums = MovingSums(lags)
        for stretch in walk_series(passes, scores, self.title):
            sums.add(stretch.values, stretch.gaps)
        sums.run_out()
        scores.check.verify(solution, "Robust errors")
        factor = ratio(solution.n, df_resid(solution)) / (lags + 1)
        meat = corrected(solution, residual_pass.in_q(sums.products), factor)
        notes = tuple(_panel_notes(solution)) if lags and not follows_time else ()
        return Covariance("newey_west", meat, lags=int(lags), notes=notes)

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        return Description(
            in_summary=f"Newey-West, lags = {covariance.lags}",
            in_table=f"Newey-West ({covariance.lags})",
        )


@dataclass
class _Scores:
    """Gives a batch's scores, a tile at a time, and keeps count of the rows that it has seen."""

    residual_pass: ResidualPass
    refusal_of_repeats: str
    is_sparse: bool
    least: int = 512
    check: RowCheck = field(default_factory=RowCheck)

    def __call__(self, rows: Rows) -> Iterator[Any]:
        if rows.frequency is not None:
            raise UnavailableError(self.refusal_of_repeats)
        for part in self.residual_pass.tiles(rows, least=self.least, sparse=self.is_sparse):
            self.check = self.check.plus(part.check())
            yield part.scores(part.weights * part.residuals)


def _panel_notes(solution: Solution) -> Iterator[Note]:
    """Warns if the model has effects for what seem to be units, whose series the lags would mix."""
    basis = solution.coding.basis
    factors = basis.plan.absorbed_labels + [
        category.expression
        for category, levels in zip(basis.plan.categories, basis.levels, strict=True)
        if len(levels) > _MOST_SEASONS
    ]
    units = [
        factor.columns[0]
        for factor in factors
        if factor.columns and _CALENDAR.isdisjoint([*factor.functions, factor.text.casefold()])
    ]
    if units:
        by_period = option("driscoll_kraay", text="vcov=lineal.DriscollKraay(time, lags)")
        yield Note(
            "Newey-West errors follow the order of the rows, as if they were one series. If each "
            f"{units[0]} has a series of its own, the lags cross from one to another, and the "
            "errors change when the rows are sorted. "
            + advice(
                "for a panel, give " + option("unit", units[0]) + " and " + option("time"),
                "use " + cluster_call(units[0]),
                by_period + " if the units move together",
            ),
            warn=True,
        )


def _andrews_lags(stretches: Iterable[Stretch], has_intercept: bool) -> int:
    """The lags that suit Bartlett's weights if each score is AR(1) (Andrews 1991).

    The scores are those of the orthonormal columns, so the terms' units do not matter. That of the
    intercept counts only if it is alone. No lag is longer than the longest series.
    """
    sums: Any = 0
    last: Any = 0
    n = span = longest = 0
    for scores, gaps in stretches:
        previous = np.roll(scores, 1, axis=0)
        previous[0] = last
        last = scores[-1]
        previous[gaps != 1] = 0
        pairs = ((scores, scores), (scores, previous), (previous, previous))
        sums = sums + np.array([np.einsum("ij,ij->j", *pair) for pair in pairs])
        n += len(gaps)
        since_start = span + np.cumsum(np.where(gaps == FIRST, 0, gaps))
        spans = since_start - np.maximum.accumulate(np.where(gaps == FIRST, since_start, 0))
        span = int(spans[-1])
        longest = max(longest, int(spans.max()))
    squares, crossed, lagged = sums[:, 1:] if has_intercept and sums.shape[1] > 1 else sums
    rho = np.divide(crossed, lagged, out=np.zeros_like(crossed), where=lagged > 0)
    rho = rho.clip(-_MOST_RHO, _MOST_RHO)
    long_run = squares * (1 + rho) / (1 - rho)
    if not long_run.any():
        return 0
    shares = (long_run / long_run.max()) ** 2
    alpha = shares @ (2 * rho / (1 - rho**2)) ** 2 / shares.sum()
    return min(int(_BARTLETT * (alpha * n) ** (1 / 3)), longest, n - 1)
