"""The holder of groups that were solved side by side, which keeps only their sums."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.design import Rows
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.rescaling import Rescaling
from lineal.fitting.predicting.steps import BatchAnswers, rescaled
from lineal.kernels import Array
from lineal.kernels.backend import usable_cores
from lineal.manyfits.holders.centered_groups import CenteredGroups
from lineal.manyfits.holders.interface import Holder, Shortcut, StackedCoefficients, StatisticOf
from lineal.manyfits.models_from_sums import ModelsFromSums
from lineal.model import Model
from lineal.model.fit_status import ALIASED, NO_RESIDUAL_DF, OK

_DROPPED = -1
"""The column of `GroupCounts.fates` that counts the rows with missing values."""


@dataclass(frozen=True, eq=False)
class BulkGroups(Holder):
    """Least squares with classical errors, on the same terms in every group.

    There may be millions of groups, so the table, the statistics and the predictions come from
    arrays, which have a row for each member.
    """

    members: Array
    terms: tuple[str, ...]
    coef: Array
    se: Array
    df: Array
    """The residual degrees of freedom."""
    ranks: Array
    source: ModelsFromSums
    """It has the sums of every group, whether that is a member here or not."""

    def model(self, member: int) -> Model:
        return self.source.model(member)

    def statuses(self) -> Array:
        by_rank = np.where(self.ranks < len(self.terms), ALIASED, OK)
        return np.where(self.df > 0, by_rank, NO_RESIDUAL_DF)

    def coefficients(self) -> StackedCoefficients:
        return StackedCoefficients.of_same_terms(self.terms, coef=self.coef, se=self.se, df=self.df)

    def models_to_warn_of(self) -> Iterator[tuple[int, Model]]:
        """None, since a group that is near to needing a caution is fitted on its own."""
        return iter(())

    def statistics(self, statistic_of: StatisticOf) -> dict[str, Array]:
        dropped = self.source.group_counts.fates[self.members, _DROPPED]
        return self._centered.statistics(self.members, self.ranks) | {"n_dropped": dropped}

    def shortcut(self, request: PredictionRequest, rescaling: Rescaling) -> Shortcut | None:
        if request.with_residual or not len(self.members):
            return None
        df = self._by_group(self.df)
        sigmas = None
        if rescaling.needs_weights:
            sigmas = self._by_group(self._centered.sigmas(self.members, self.df))

        def answer(rows: Rows, members: Array) -> BatchAnswers:
            predicted = self._centered.predict(rows, members, df, request)
            # The response learns nothing from the rows here, so only sigma is a group's own.
            own = rescaling if sigmas is None else rescaling._replace(sigma=sigmas[members])
            return rescaled(predicted, rows.weights, own, request)

        return answer

    @cached_property
    def _centered(self) -> CenteredGroups:
        return CenteredGroups(self.source.sums, self.source.threads or usable_cores())

    def _by_group(self, values: Array) -> Array:
        """The members' values, each at its group's number."""
        spread = np.zeros(int(self.members.max()) + 1)
        spread[self.members] = values
        return spread
