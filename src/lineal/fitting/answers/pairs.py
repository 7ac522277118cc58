"""Which means ``pairs=`` compares, and how a family of such comparisons is adjusted."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lineal.errors import OptionError
from lineal.fitting.options import is_boolean
from lineal.inference import Estimates
from lineal.inference.answers import delta_method, families
from lineal.kernels import Array
from lineal.support.messages import advice, option

Adjustment = Literal["holm", "tukey", "dunnett"]
_NAMED: tuple[Adjustment, ...] = ("tukey", "dunnett")

ONLY_P_IS_ADJUSTED = (
    "Only p is adjusted for the number of pairs, by Holm's method; the limits hold for each pair "
    "alone. " + advice("to adjust both, use " + option("tukey", text='pairs="tukey"'))
)


_NUMBERS_AT_ONCE = 1_000_000


class Gradients(NamedTuple):
    """The gradients of estimates that are averages, or differences of two, in the basis.

    They are sparse, because two levels of a category differ in only a few columns.
    """

    averages: csr_array
    """A row for each, and last a row of zeros."""
    plus: Array
    minus: Array
    """For each estimate, the row that is added, and the row that is subtracted or else -1."""

    @classmethod
    def of(cls, averages: Array, plus: Array, minus: Array) -> "Gradients":
        rows = csr_array(averages)
        rows.resize(len(averages) + 1, averages.shape[1])
        return cls(rows, plus, minus)

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.plus)

    def within(self, chosen: Array | slice) -> "Gradients":
        return Gradients(self.averages, self.plus[chosen], self.minus[chosen])

    def pieces(self) -> Iterator[csr_array]:
        """A row for each estimate, a few at a time: all the pairs' directions take gigabytes."""
        step = max(1, _NUMBERS_AT_ONCE // self.averages.shape[1])
        for start in range(0, self.count, step):
            own = slice(start, start + step)
            yield self.averages[self.plus[own]] - self.averages[self.minus[own]]


def read_pairs(pairs: Any) -> Adjustment | None:
    """The option ``pairs``, checked; None asks for the means themselves."""
    if is_boolean(pairs):
        return "holm" if pairs else None
    for name in _NAMED:
        if isinstance(pairs, str) and pairs.casefold() == name:
            return name
    raise OptionError(
        option("pairs", pairs) + " is not known. Choose True, False, 'tukey' or 'dunnett'."
    )


def count_pairs(n_means: int, adjustment: Adjustment) -> int:
    return n_means - 1 if adjustment == "dunnett" else math.comb(n_means, 2)


def pairs_of(n_means: int, adjustment: Adjustment) -> tuple[Array, Array]:
    """For each pair, the mean that is subtracted and the other one. The reference is number 0."""
    if adjustment == "dunnett":
        return np.zeros(n_means - 1, dtype=np.int64), np.arange(1, n_means)
    first, second = np.triu_indices(n_means, 1)
    return first, second


def adjust(
    family: dict[str, Array],
    adjustment: Adjustment,
    *,
    estimates: Estimates,
    gradients: Gradients,
    level: float,
) -> None:
    """Overwrite the p-values of one family of comparisons and, except for Holm's, the limits.

    Each comparison has an entry in `gradients`. One that has no test is no part of the family.
    """
    if adjustment == "holm":
        family["p"][:] = families.holm(family["p"])
        return
    tested = np.flatnonzero(~np.isnan(family["p"]) & (family["se"] > 0))
    if len(tested) < 2:
        return

    def directions() -> Iterator[Array]:
        pieces = gradients.within(tested).pieces()
        return (delta_method.directions_of(estimates, piece) for piece in pieces)

    df = min(float(np.min(estimates.df_along(piece))) for piece in directions())
    largest_t: families.Tukey | families.Dunnett
    if adjustment == "tukey":
        means = np.union1d(gradients.plus[tested], gradients.minus[tested])
        largest_t = families.Tukey(n_means=len(means), df=df)
    else:
        largest_t = families.Dunnett(estimates.correlation_along(np.hstack([*directions()])), df)
    margin = family["se"][tested] * largest_t.multiple(level)
    family["p"][tested] = largest_t.p_values(family["t"][tested])
    family["lower"][tested] = family["estimate"][tested] - margin
    family["upper"][tested] = family["estimate"][tested] + margin
