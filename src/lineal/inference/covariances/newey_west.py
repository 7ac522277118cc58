"""The covariance for a series whose errors may be related to those of the rows just before."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lineal.errors import OptionError, UnavailableError
from lineal.formula.functions import DATE_PARTS
from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description, corrected
from lineal.inference.covariances.calls import cluster_call
from lineal.inference.residual_pass import ResidualPass, RowCheck
from lineal.inference.statistics import df_resid, ratio
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.support.messages import Note, advice, option

_MOST_SEASONS = 31
"""A category with more levels than a month has days is more likely a panel's units."""
_CALENDAR = {*DATE_PARTS, "day", "week", "season"}
"""A factor that has one of these names, or calls such a function, is no panel's unit."""


class NeweyWestErrors(CovarianceEstimator):
    """meat = Σⱼ (1 - abs(j) / (L + 1)) Σₜ sₜ sₜ₋ⱼᵀ, times n / df (Newey and West 1987).

    That equals Σₜ mₜ mₜᵀ / (L + 1), where mₜ is the sum of L + 1 consecutive scores, so the cost
    does not grow with the lags.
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
        if lags >= solution.n:
            raise OptionError(
                f"NeweyWest({lags}) has too many lags for {solution.n:,} rows. Use fewer."
            )
        sparse = residual_pass.keeps_sparse(lags + 1)
        if sparse:
            sums: _MovingSums = _SparseMovingSums(lags, residual_pass.basis.size)
        else:
            sums = _MovingSums(lags, residual_pass.orthonormal.shape[1])
        check = RowCheck()
        for rows in passes.walk("NeweyWest"):
            if rows.frequency is not None:
                raise UnavailableError(self.refusal_of_repeats())
            for part in residual_pass.tiles(rows, least=max(512, lags), sparse=sparse):
                sums.add(part.scores(part.weights * part.residuals))
                check = check.plus(part.check())
        sums.run_out()
        check.verify(solution, "Robust errors")
        factor = ratio(solution.n, df_resid(solution)) / (lags + 1)
        meat = corrected(solution, residual_pass.in_q(sums.products), factor)
        notes = tuple(_panel_notes(solution)) if lags else ()
        return Covariance("newey_west", meat, lags=int(lags), notes=notes)

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        return Description(
            in_summary=f"Newey-West, lags = {covariance.lags}",
            in_table=f"Newey-West ({covariance.lags})",
        )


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
                "for a panel, use " + cluster_call(units[0]),
                by_period + " if the units move together",
            ),
            warn=True,
        )


class _MovingSums:
    """Σ mₜ mₜᵀ over the scores so far, where mₜ is the sum of score t and the `lags` before it."""

    def __init__(self, lags: int, width: int) -> None:
        self._lags = lags
        self._width = width
        self._recent = self._zeros(lags + 1)
        self.products = self._zeros(width)

    def add(self, scores: Any) -> None:
        moving, self._recent = self._advance(scores)
        self.products = self.products + moving.T @ moving

    def run_out(self) -> None:
        """Adds the sums that hold the last scores, and end past them."""
        if self._lags:
            self.add(self._zeros(self._lags))

    def _zeros(self, rows: int) -> Any:
        return np.zeros((rows, self._width))

    def _advance(self, scores: Any) -> tuple[Array, Array]:
        """The mₜ that ends at each of these scores, and the scores to keep for the next ones."""
        length = self._lags + 1
        window = np.concatenate([self._recent, scores])
        running = np.cumsum(window, axis=0)
        return running[length:] - running[: len(scores)], window[-length:]


class _SparseMovingSums(_MovingSums):
    """The same for sparse scores, whose cumulative sums would be dense."""

    def _zeros(self, rows: int) -> Any:
        from scipy.sparse import csr_array

        return csr_array((rows, self._width))

    def _advance(self, scores: Any) -> tuple[Any, Any]:
        from scipy.sparse import diags_array, vstack

        length = self._lags + 1
        window = vstack([self._recent, scores], "csr")
        shape = scores.shape[0], window.shape[0]
        band = diags_array([1.0] * length, offsets=range(1, length + 1), shape=shape, format="csr")
        return band @ window, window[-length:]
