"""What the rest of the package may ask of anything that holds some members' models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.rescaling import Rescaling
from lineal.fitting.predicting.steps import BatchAnswers
from lineal.kernels import Array
from lineal.model import Model

COUNTS = ("n", "n_dropped", "rank", "df_resid")
STATISTICS = (*COUNTS, "rss", "sigma", "r2", "adj_r2", "f", "f_p", "loglik", "aic", "bic")
"""The members of `Fit` that `Fits.statistics` gives."""

StatisticOf = Callable[[Model, str], float | None]
"""Gives one of the `STATISTICS` of one model, or None if the model has no such thing."""

Shortcut = Callable[[Rows, Array], BatchAnswers]
"""Predicts a batch without making any `Model`, given each row's member as an int32."""

IN_DOUBT = -1
"""The status that a `Shortcut` gives to a row which it leaves to the member's own model."""


class StackedCoefficients(NamedTuple):
    """The coefficients of some members, end to end."""

    names: Sequence[str | None]
    """The names of the terms."""
    terms: Array
    """For each coefficient, the position of its name, as a uint32."""
    coef: Array
    se: Array
    """NaN where a fit has no standard errors."""
    sizes: Array
    """For each member, its number of coefficients."""
    df: Array
    """For each member, the degrees of freedom of its t statistics."""
    term_df: Array | None = None
    """For each coefficient its own, where they differ within a member."""

    @classmethod
    def of_same_terms(
        cls, names: Sequence[str], *, coef: Array, se: Array, df: Array
    ) -> "StackedCoefficients":
        """For members that all have these terms. `coef` and `se` have a row for each."""
        count, size = coef.shape
        return cls(
            names=names,
            terms=np.tile(np.arange(size, dtype=np.uint32), count),
            coef=coef.ravel(),
            se=se.ravel(),
            sizes=np.full(count, size),
            df=df,
        )


class Holder(ABC):
    """Keeps the models of some members. Every array that it gives follows `members`."""

    members: Array
    """The numbers of the members that it keeps."""

    @abstractmethod
    def model(self, member: int) -> Model:
        """One member's model."""

    @abstractmethod
    def statuses(self) -> Array:
        """Positions in `model.fit_status.STATUSES`."""

    @abstractmethod
    def coefficients(self) -> StackedCoefficients:
        """All that the table of coefficients needs."""

    @abstractmethod
    def models_to_warn_of(self) -> Iterator[tuple[int, Model]]:
        """Each member that may have a caution, with a model that has it among its notes."""

    def statistics(self, statistic_of: StatisticOf) -> dict[str, Array]:
        """Each of the `STATISTICS`, with NaN where a fit has none."""
        columns = {name: np.empty(len(self.members)) for name in STATISTICS}
        for position, member in enumerate(self.members.tolist()):
            model = self.model(member)
            for name, column in columns.items():
                column[position] = statistic_of(model, name)
        return columns

    def shortcut(self, request: PredictionRequest, rescaling: Rescaling) -> Shortcut | None:
        """A quicker way to predict rows of many groups, if it has one for this request.

        `rescaling` is that of any one member.
        """
        return None


def errors_and_df(model: Model) -> tuple[Array, float]:
    """A model's standard errors and their degrees of freedom; NaN and 0 if it has none."""
    solution = model.solution
    if solution.refusal is not None:
        return np.full(len(solution.coef), np.nan), 0.0
    return model.se, float(model.covariance.df(solution))
