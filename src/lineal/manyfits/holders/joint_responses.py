"""The holder of many responses that were solved by one factorization."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.manyfits.holders.interface import Holder, StackedCoefficients, errors_and_df
from lineal.model import Model
from lineal.model.fit_status import OK


class Example(NamedTuple):
    """The model of one response, which stands for all those that have the same terms."""

    model: Model
    rss: float
    """In the user's units."""


class JointResponses(Holder):
    """Responses with the same rows and terms, none of them redundant, and classical errors.

    They share XᵀX, so their standard errors differ only by the factor sigma, and whatever is true
    of the example's terms is true of all.
    """

    def __init__(
        self,
        make_model: Callable[[int], Model],
        first: int,
        example: Example,
        coef: Array,
        rss: Array,
    ) -> None:
        """`make_model` counts from 0, and the members from `first`.

        `coef` has a row for each response, and `rss` an entry.
        """
        self.members = first + np.arange(len(coef))
        self.example = example
        self._make_model = make_model
        self._coef = coef
        self._rss = rss

    def model(self, member: int) -> Model:
        return self._make_model(member - int(self.members[0]))

    def statuses(self) -> Array:
        return np.full(len(self.members), OK)

    def coefficients(self) -> StackedCoefficients:
        model = self.example.model
        se, df = errors_and_df(model)
        return StackedCoefficients.of_same_terms(
            model.solution.coding.names,
            coef=self._coef,
            se=np.outer(np.sqrt(self._rss / self.example.rss), se),
            df=np.full(len(self.members), df),
        )

    def models_to_warn_of(self) -> Iterator[tuple[int, Model]]:
        model = self.example.model
        if any(note.warn for note in model.notes):
            yield from ((member, model) for member in self.members.tolist())
