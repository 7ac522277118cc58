"""The holder of many responses that were solved by one factorization."""

from collections.abc import Callable, Iterator

import numpy as np

from lineal.kernels import Array
from lineal.manyfits.holders.interface import Holder, StackedCoefficients, errors_and_df
from lineal.model import Model
from lineal.model.fit_status import OK


class JointResponses(Holder):
    """Responses with the same rows and terms, none of them redundant, and classical errors.

    They share XᵀX, so their standard errors differ only by the factor sigma, and whatever is true
    of the first response's terms is true of all.
    """

    def __init__(
        self, make_model: Callable[[int], Model], first: int, coef: Array, sigmas: Array
    ) -> None:
        """`make_model` counts from 0, and the members from `first`.

        `coef` has a row for each response. `sigmas` are multiples of the first response's.
        """
        self.members = first + np.arange(len(coef))
        self._make_model = make_model
        self._coef = coef
        self._sigmas = sigmas

    def model(self, member: int) -> Model:
        return self._make_model(member - int(self.members[0]))

    def statuses(self) -> Array:
        return np.full(len(self.members), OK)

    def coefficients(self) -> StackedCoefficients:
        first = self._make_model(0)
        se, df = errors_and_df(first)
        return StackedCoefficients.of_same_terms(
            first.solution.coding.names,
            coef=self._coef,
            se=np.outer(self._sigmas, se),
            df=np.full(len(self.members), df),
        )

    def models_to_warn_of(self) -> Iterator[tuple[int, Model]]:
        first = self._make_model(0)
        return ((member, first) for member in self.members.tolist())
