"""What every solver returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorization import Factorization
from lineal.messages import Note
from lineal.moments import Coding, Summary
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's answer.

    Apart from `coef`, numbers are in solved units: those of the coding and its basis.
    """

    coding: Coding
    coef: Array
    """In the user's units. NaN marks a term that was left out as redundant."""
    residual: DoubleDouble
    """A row's residual is its z times this."""
    rss: float
    ess: float
    """The total sum of squares (about the mean, if there is an intercept) less `rss`."""
    n: int
    info: SolverInfo
    summary: Summary | None = None
    """Needed, crossed or not, by any plan that is not plain: the coding is rebuilt from it."""
    factorization: Factorization | None = None
    digits: float | None = None
    refusal: str | None = None
    """Why there are no standard errors, and the remedy. Or None, with a `factorization`."""
    penalty: FittedPenalty | None = None
    notes: tuple[Note, ...] = ()

    @cached_property
    def fitted(self) -> Array:
        """A row's prediction is its z times this."""
        response = self.coding.response.dense(self.coding.basis.size)[:, 0]
        return dd.add(response, -self.residual)[0]

    @property
    def exponent(self) -> int:
        """The response's unit is 2 to this power."""
        return int(self.coding.exponents[-1])


def in_user_units(coding: Coding, coef: Array) -> Array:
    """Solved coefficients times their powers of two, refusing any that float64 cannot hold."""
    sizes = np.frexp(coef)[1] + coding.coef_exponents
    if (
        max(map(abs, sizes.tolist())) > 1020
        and (beyond := (abs(sizes) > 1020) & (abs(coef) > 0)).any()
    ):
        j = int(beyond.argmax())
        raise DataError(
            f"The coefficient of {coding.names[j]!r} is about 1e{sizes[j] * 0.30103:.0f}, which "
            "float64 cannot hold. Change the units of that term or of the response."
        )
    return np.ldexp(coef, coding.coef_exponents)
