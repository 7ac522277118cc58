"""The record of many fits: their keys, their statuses, and who holds each one's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from lineal.kernels import Array
from lineal.manyfits.holders.interface import Holder
from lineal.model import Model
from lineal.model.fit_status import NO_ROWS


@dataclass(frozen=True, eq=False)
class Collection:
    """The fits of one formula to several groups or responses.

    Members are numbered from 0 in the order in which they were met, which for groups need not be
    the order of their keys.
    """

    formula: str
    keys: pl.DataFrame
    """A row for each member, in the order in which they are shown."""
    members: Array
    """The member that has each row of `keys`."""
    statuses: Array
    """For each member, a position in `model.fit_status.STATUSES`."""
    holders: tuple[Holder, ...]
    """Every member that has a fit is in exactly one."""
    n_dropped: int
    """All the rows that were left out for missing values."""
    refusals: Mapping[int, str] = field(default_factory=dict)
    """For each member whose rows `fit` would refuse, the error's message."""
    threads: int = 1
    of_responses: bool = False
    """Whether the keys are responses or quantiles, and not groups of rows."""

    @property
    def of_quantiles(self) -> bool:
        return self.of_responses and self.keys.columns == ["quantile"]

    @cached_property
    def has_fit(self) -> Array:
        """For each member, whether it has a model."""
        return self.statuses < NO_ROWS

    def model(self, member: int) -> Model:
        """The model of a member that has one."""
        return self.holders[self._holder_of[member]].model(member)

    def first_model(self) -> Model:
        """The model of the first key that has one. All of them read the same columns."""
        first_row = self.has_fit[self.members].argmax()
        return self.model(int(self.members[first_row]))

    @cached_property
    def _holder_of(self) -> Array:
        """For each member, a position in `holders`."""
        positions = np.zeros(len(self.members), dtype=np.int32)
        for position, holder in enumerate(self.holders[1:], start=1):
            positions[holder.members] = position
        return positions


def of_responses(
    formula: str, names: Sequence[str], holders: Sequence[Holder], n_dropped: int
) -> Collection:
    """Models that share their rows and terms, numbered in the order of their responses' `names`."""
    return Collection(
        formula=formula,
        keys=pl.DataFrame({"response": names}, {"response": pl.String}),
        members=np.arange(len(names)),
        statuses=np.concatenate([holder.statuses() for holder in holders]),
        holders=tuple(holders),
        n_dropped=n_dropped,
        of_responses=True,
    )
