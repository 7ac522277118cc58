"""What every solver returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_quickly
from lineal.moments import Coding, DeferredSummary, Summary
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo
from lineal.support.messages import Note

if TYPE_CHECKING:
    from lineal.kinds import Kind

_LARGEST_EXPONENT = 1020
"""float64 ends at 2**1024, and loses digits below 2**-1022."""
_CHEAP_COLUMNS = 500
"""Up to so many, a factorization in any precision takes no time that a user would notice."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's answer.

    Apart from `coef`, numbers are in solved units: those of the coding and its basis.
    """

    coding: Coding
    """The model's columns, written in the basis z."""
    coef: Array
    """In the user's units. NaN marks a term that was left out as redundant."""
    residual: DoubleDouble
    """A row's residual is its z times this."""
    rss: float
    ess: float
    """The total sum of squares (about the mean, if there is an intercept) less `rss`."""
    n: int
    """The rows used, each as often as its frequency."""
    info: SolverInfo
    source: Summary | DeferredSummary | None = None
    """Needed, crossed or not, by any plan that is not plain: the coding is rebuilt from it."""
    factors: Factorization | Callable[["Solution"], Factorization | None] | None = None
    """The `factorization`, or what makes it on first use."""
    digits: float | None = None
    """A cautious count of the correct digits in the least accurate coefficient."""
    refusal: str | None = None
    """Why there are no standard errors, and the remedy. Or None, with a `factorization`."""
    penalty: FittedPenalty | None = None
    notes: tuple[Note, ...] = ()
    known_rank: int | None = None
    """The rank, where it was found without a `factorization`, or counts absorbed effects."""
    gap: float = 0.0
    """The duality gap, as a share of the mean square of the target. It is not saved."""
    kinds: "tuple[Kind, ...]" = ()
    """What each kind of model adds, such as absorbed effects. Only `lineal.kinds` fills it."""
    variance: float | None = None
    """σ², where a kind does not take it from `rss`. That kind saves it."""

    @property
    def summary(self) -> Summary | None:
        return self.source.summary() if isinstance(self.source, DeferredSummary) else self.source

    @cached_property
    def factorization(self) -> Factorization | None:
        return self.factors(self) if callable(self.factors) else self.factors

    @property
    def rank(self) -> int | None:
        if self.known_rank is not None:
            return self.known_rank
        return None if self.factorization is None else self.factorization.rank

    @cached_property
    def fitted(self) -> Array:
        """A row's prediction is its z times this."""
        response = self.coding.response.dense(self.coding.basis.size)[:, 0]
        return dd.add(response, -self.residual)[0]

    @property
    def exponent(self) -> int:
        """The response's unit is 2 to this power."""
        return int(self.coding.exponents[-1])

    @property
    def squares_exponent(self) -> int:
        """The unit of a weighted sum of squares, such as `rss`, is 2 to this power."""
        return 2 * self.exponent + self.coding.basis.weight_exponent


def in_user_units(coding: Coding, coef: Array) -> Array:
    """Solved coefficients times their powers of two, refusing any that float64 cannot hold."""
    exponents = np.frexp(coef)[1] + coding.coef_exponents
    # For the few coefficients of a small fit, Python's max is faster than NumPy's.
    if max(map(abs, exponents.tolist()), default=0) > _LARGEST_EXPONENT:
        beyond = (abs(exponents) > _LARGEST_EXPONENT) & (abs(coef) > 0)
        if beyond.any():
            j = int(beyond.argmax())
            raise DataError(
                f"The coefficient of {coding.names[j]!r} is about "
                f"1e{exponents[j] * math.log10(2):.0f}, which float64 cannot hold. Change the "
                "units of that term or of the response."
            )
    return np.ldexp(coef, coding.coef_exponents)


def factorize_later(solution: Solution) -> Factorization | None:
    """The factorization of a solution whose solver made none; None if there is none to be had.

    A penalised fit does not need its rank, so with many columns that is found only if it is cheap.
    """
    summary, coding = solution.summary, solution.coding
    if summary is None or not summary.crossed:
        return None
    if solution.penalty is None or coding.size <= _CHEAP_COLUMNS:
        return factorize(summary, coding)
    return factorize_quickly(summary, coding) if summary.n > coding.size else None
