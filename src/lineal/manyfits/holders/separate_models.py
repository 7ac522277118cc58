"""The plain holder: a finished `Model` for each member."""

from collections.abc import Iterator, Mapping

import numpy as np

from lineal.kernels import Array
from lineal.manyfits.holders.interface import Holder, StackedCoefficients, errors_and_df
from lineal.model import Model
from lineal.model.fit_status import status_of


class SeparateModels(Holder):
    """Models that were fitted one by one. Their terms may differ, as groups' levels do."""

    def __init__(self, models: Mapping[int, Model]) -> None:
        self._models = models
        self.members = np.array(list(models), dtype=np.int64)

    def model(self, member: int) -> Model:
        return self._models[member]

    def statuses(self) -> Array:
        return np.array([status_of(model) for model in self._models.values()], dtype=np.uint8)

    def coefficients(self) -> StackedCoefficients:
        names: list[str] = []
        coef = [np.empty(0)]
        se = [np.empty(0)]
        sizes = np.empty(len(self.members), dtype=np.int64)
        df = np.empty(len(self.members))
        for position, model in enumerate(self._models.values()):
            own_se, df[position] = errors_and_df(model)
            names += model.solution.coding.names
            coef.append(model.solution.coef)
            se.append(own_se)
            sizes[position] = len(own_se)
        term_df = None
        if any(model.covariance.has_own_df for model in self._models.values()):
            term_df = np.concatenate([model.estimates.df for model in self._models.values()])
        return StackedCoefficients(
            names=names,
            terms=np.arange(len(names), dtype=np.uint32),
            coef=np.concatenate(coef),
            se=np.concatenate(se),
            sizes=sizes,
            df=df,
            term_df=term_df,
        )

    def models_to_warn_of(self) -> Iterator[tuple[int, Model]]:
        return iter(self._models.items())
